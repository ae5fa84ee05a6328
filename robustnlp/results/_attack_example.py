"""What an attack found for one example."""

import dataclasses
from collections.abc import Iterator
from typing import Any, Literal, Self

from robustnlp._texts import Input, parts_of
from robustnlp.results._consistency import is_known
from robustnlp.results._example import Prediction

Outcome = Literal["success", "failure", "skipped", "spared"]
OUTCOMES: tuple[Outcome, ...] = ("success", "failure", "skipped", "spared")

# Why an attack failed.
SEARCH_ENDED = "the search ended"
OUT_OF_QUERIES = "out of queries"
NOT_REPLAYED = "predict was not fooled"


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

    @classmethod
    def _from_json(cls, fields: dict[str, Any]) -> Self:
        values: dict[str, Any] = {k: tuple(v) if isinstance(v, list) else v for k, v in fields.items()}
        return cls(**values)

    def _faults(self, first: Self, classes: int) -> Iterator[str]:
        """What is wrong with one that was read from a file, beyond its types."""
        answers = ((self.label, 0), (self.prediction, -1), (self.counterexample_prediction, -1))
        if not all(is_known(answer, least, first.prediction, classes) for answer, least in answers):
            yield "a class that the model lacks"
        if (self.label is None) != (first.label is None):
            yield "a label where others have none, or none where others have one"
        evidence = (self.counterexample, self.counterexample_prediction, self.words_changed)
        if (
            (self.label is not None and (self.label != self.prediction) != (self.outcome == "skipped"))
            or any((item is not None) != (self.outcome == "success") for item in evidence)
            or (self.reason is not None) != (self.outcome == "failure")
            or self.counterexample_prediction == self.prediction
        ):
            yield "an outcome that its evidence contradicts"
        if self.counterexample is not None and type(self.counterexample) is not type(self.text):
            yield "a counterexample of another shape than its text"
        characters = sum(map(len, parts_of(self.text)))
        if not (1 <= self.queries <= 2**53 and 0 <= (self.words_changed or 0) <= self.words <= characters):
            yield "a number that is out of range"
