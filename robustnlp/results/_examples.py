"""What certification or an attack found for one example, as plain data."""

import dataclasses
from collections.abc import Sequence
from typing import Any, Final, Literal

from robustnlp._texts import Input

Verdict = Literal["certified", "broken", "misclassified", "unknown"]
Outcome = Literal["success", "failure", "skipped", "spared"]

# A class index or, for a multi-label model, a 0 or 1 for each class.
Prediction = int | tuple[int, ...]

# Why an example is unknown.
OVER_LIMIT = "more encodings than the limit"
TOO_MANY_SPELLINGS = "a word with too many spellings to try"
TOO_LONG = "a text too long for its encodings to be listed"
CLOSE_CALL = "a margin too small to trust"
OPEN_TO_ANY_CHARACTER = "no encoder that was built for any character"
OPEN_TO_DISGUISES = "no encoder that was built for these disguises"
OPEN_TO_OBFUSCATIONS = "no encoder that was built for these obfuscations"
LOOSE_BOUND = "a bound that fell short, and no counterexample"
NO_VIEW = "no view that proves the flag"
RANDOM_MODEL = "a random model"

# How the model missed a message: it was cut off; dropped, hidden or misread; or shown in another order than is stored.
Missed = Literal["truncated", "unread", "direction"]
TRUNCATED: Final = "truncated"
UNREAD: Final = "unread"
DIRECTION: Final = "direction"

# Why an attack failed.
SEARCH_ENDED = "the search ended"
OUT_OF_QUERIES = "out of queries"
NOT_REPLAYED = "predict was not fooled"


def as_prediction(decisions: tuple[int, ...]) -> Prediction:
    return decisions[0] if len(decisions) == 1 else decisions


def example_fields(text: Input, truth: tuple[int, ...] | None, record: dict[str, Any]) -> dict[str, Any]:
    """An example's fields, from a job's record. A record from a checkpoint has lists in place of tuples."""
    found = {name: tuple(value) if isinstance(value, list) else value for name, value in record.items()}
    return {"text": text, "label": truth and as_prediction(truth), **found}


def has_class(prediction: Prediction, index: int) -> bool:
    return prediction == index if isinstance(prediction, int) else prediction[index] == 1


def class_names(prediction: Prediction, classes: Sequence[str]) -> tuple[str, ...] | None:
    """The classes in a label or a prediction. None if the scores held NaN."""
    if isinstance(prediction, int):
        return None if prediction < 0 else (classes[prediction],)
    return None if -1 in prediction else tuple(name for name, has in zip(classes, prediction, strict=True) if has)


@dataclasses.dataclass(frozen=True, kw_only=True)
class CertifiedExample:
    """One example's verdict, and the evidence for it.

    Attributes:
        text: The text or pair, as given.
        label: Its class index (a 0 or 1 for each class, if the model is multi-label), or None without labels.
        prediction: The model's answer for the clean text, in the same form; -1 if its scores held NaN.
        verdict: ``"certified"``: right whatever the attacker does. ``"broken"``: right when clean, and wrong on
            `counterexample`. ``"misclassified"``: wrong when clean. ``"unknown"``: not decided, for `reason`.
        reason: Why it is unknown.
        attacked: False if `protect` left it to be scored clean only.
        stable: Whether it was proved that no attack changes the prediction, right or wrong.
        counterexample: A misspelling that the surface allows, and that `predict` gets wrong.
        counterexample_prediction: The model's answer for that.
        words_changed: How many words that respells or, against `Edits` and `WordEdits`, how many edits it makes.
        certified_budget: For a broken or unknown example, the largest budget at which it is certified, if any.
        certified_classes: The attacked classes that it has, and that the model finds whatever the attacker does.
        encodings: How many encodings the attacker can reach. None past 2**53, or if they could not be counted.
        log10_encodings: The logarithm of that number, however large. None if they could not be counted.
        changed_share: The share of them that change the prediction, or nearly. Only from an exhaustive run.
        truncated: Whether the model read only a part of the clean text.
        radius: The certified radius, in the result's `unit`: no attack of at most this cost changes the answer. It is
            `certified_budget` where there is one. If the example is certified, it is all that the surface and the
            budget allow, or more if votes prove more. None if it is wrong, was not attacked, or nothing is proved.
        missed: ``"truncated"``, ``"unread"`` or ``"direction"`` if the model missed the message, as in `verify`. The
            verdict holds all the same, and says nothing of that message.
    """

    text: Input
    label: Prediction | None
    prediction: Prediction
    verdict: Verdict
    reason: str | None
    attacked: bool
    stable: bool
    counterexample: Input | None
    counterexample_prediction: Prediction | None
    words_changed: int | None
    certified_budget: int | None
    certified_classes: tuple[int, ...]
    encodings: int | None
    log10_encodings: float | None
    changed_share: float | None
    truncated: bool
    radius: int | None = None
    missed: Missed | None = None


@dataclasses.dataclass(frozen=True, kw_only=True)
class AttackedExample:
    """One example's outcome, and the evidence for it.

    Attributes:
        text: The text or pair, as given.
        label: Its class index (a 0 or 1 for each class, if the model is multi-label), or None without labels.
        prediction: The model's answer for the clean text, in the same form; -1 if its scores held NaN.
        outcome: ``"success"``: right when clean, and wrong on `counterexample`. ``"failure"``: it survived, for
            `reason`. ``"skipped"``: wrong when clean. ``"spared"``: right, and outside the classes of `protect`.
        reason: Why the attack failed.
        counterexample: The adversarial text, which `predict` got wrong.
        counterexample_prediction: The model's answer for that.
        queries: How many texts were asked about, counting the clean one and those answered from memory.
        words: How many words the text has, as the attack finds them.
        words_changed: How many of them the counterexample has not kept.
    """

    text: Input
    label: Prediction | None
    prediction: Prediction
    outcome: Outcome
    reason: str | None
    counterexample: Input | None
    counterexample_prediction: Prediction | None
    queries: int
    words: int
    words_changed: int | None

    @property
    def attacked(self) -> bool:
        return self.outcome in ("success", "failure")

    @property
    def survived(self) -> bool:
        """Whether it counts towards accuracy under attack."""
        return self.outcome in ("failure", "spared")
