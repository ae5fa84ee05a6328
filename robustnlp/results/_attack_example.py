"""What an attack found for one example."""

import dataclasses
from typing import Literal

from robustnlp._texts import Input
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
