"""The interface of an attack."""

import abc
import dataclasses
from collections.abc import Generator, Iterable, Sequence
from random import Random
from typing import Any, NamedTuple

from robustnlp._synonyms import word_spans
from robustnlp._texts import Input
from robustnlp.surfaces._surface import Surface


class Answer(NamedTuple):
    """What the classifier made of one text.

    Attributes:
        text: The text or pair that was asked about.
        fooled: Whether the prediction is one that the attacker wants.
        margin: The true class's score less the best other's or, with thresholds, the least distance to one.
        log_odds: Of the true class. It ranks texts as that class's probability does, and never rounds to certainty.
    """

    text: Input
    fooled: bool
    margin: float
    log_odds: float


Search = Generator[Sequence[Input], list[Answer], Input | None]


class Run(NamedTuple):
    """What an attack may need to know before it starts."""

    inputs: list[Input]
    seed: int
    encoder_surface: Surface | None


class Attack(abc.ABC):
    """A search for a text that fools a classifier. To write your own, define `search`."""

    surface: Surface | None = None
    """The surface that the attack stays inside, if any. Each of its counterexamples is checked against it."""

    _budget: int | None = None

    @abc.abstractmethod
    def search(self, clean: Answer, random: Random) -> Search:
        """A generator that attacks one example, and returns its counterexample, or None.

        ``answers = yield texts`` asks the classifier about a list of texts (or of pairs). Each answer, like `clean`,
        has `text`, `fooled`, `margin` and `log_odds`; the attacker wants the last two low. Those past `max_queries`
        are not fooled and have infinite margins, and the search ends at its next question. Draw only from `random`,
        and keep no state on `self`: many searches run at once.
        """

    @property
    def description(self) -> str:
        """The attack and its settings. Reports show it, and checkpoints and `compare` tell attacks apart by it."""
        return repr(self) if dataclasses.is_dataclass(self) else type(self).__name__

    def _for_run(self, run: Run) -> "Attack":
        """The attack with every setting that depends on the run filled in."""
        return self

    def _resources(self) -> dict[str, str]:
        """The data and models that the outcome depends on, by their role."""
        return {}

    def _warnings(self) -> list[str]:
        return []

    def _behaviour(self, probes: list[Input]) -> Iterable[Any]:
        """Plain data that changes when the attack does in a way that its description does not show."""
        return ()

    def _spans(self, text: str) -> list[tuple[int, int]]:
        """The words that the result counts."""
        return word_spans(text)


def strongest(answers: Iterable[Answer]) -> Answer:
    """The first with the lowest margin. At a margin of 0 some may be fooled and others not."""
    return min(answers, key=lambda answer: (not answer.fooled, answer.margin))
