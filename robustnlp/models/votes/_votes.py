"""What both kinds of vote offer a classifier and its proofs."""

import abc
import dataclasses
from collections.abc import Hashable, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from robustnlp._texts import Input
from robustnlp.models._backend import Backend, Scores
from robustnlp.results.views._report import visible
from robustnlp.surfaces._surface import Surface, Threat

# Votes are stored as whole numbers of this part of a score, so that sums and ties are exact.
UNIT = 1024
_SHOWN_VOTES = 10


@dataclasses.dataclass(frozen=True, repr=False)
class VoteExplanation:
    """Why a text got its class.

    Attributes:
        prediction: The name of the class that won.
        runner_up: That of the next.
        margin: By how much it won: `bias`, and all of the `votes`.
        bias: The margin of an empty text.
        votes: Each word or piece that voted, and what it added to the margin in all, the largest in size first.
            One-sided votes give those of the best stretch, and its length as one more entry, such as ``(12 letters)``.
    """

    prediction: str
    runner_up: str
    margin: float
    bias: float
    votes: tuple[tuple[str, float], ...]

    def __repr__(self) -> str:
        rows, rest = list(self.votes[:_SHOWN_VOTES]), self.votes[_SHOWN_VOTES:]
        rows += [(f"({len(rest):,} more)", sum(vote for _, vote in rest))] if rest else []
        lines = [f"{vote:+8.2f}  {visible(voter)}" for voter, vote in (*rows, ("(bias)", self.bias))]
        return "\n".join([visible(f"{self.prediction}, ahead of {self.runner_up} by {self.margin:.2f}"), *lines])


class Votes(Backend):
    """A table of votes. A subclass is a dataclass with these fields, which never change."""

    tolerance = 0.0
    classes: tuple[str, ...]
    surface: Surface
    biases: tuple[int, ...]

    @abc.abstractmethod
    def totals(self, texts: tuple[str, ...]) -> NDArray[np.int64]:
        """A row of scores for each text, in units."""

    @abc.abstractmethod
    def covers(self, threat: Threat) -> bool:
        """Whether `radii` holds against this attacker."""

    @abc.abstractmethod
    def radii(self, texts: tuple[str, ...], threat: Threat) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Each text's class, and a cost up to which no attack changes it, or -1."""

    @abc.abstractmethod
    def break_text(self, text: str, threat: Threat, most: int) -> tuple[str, int] | None:
        """A text of another class and its cost, which is at most `most`, if one is found. It is not yet checked."""

    @abc.abstractmethod
    def voters(self, text: str, winner: int, rival: int) -> list[tuple[str, int]]:
        """Each word or piece that votes, and what it adds to the margin in all."""

    @abc.abstractmethod
    def with_biases(self, biases: tuple[int, ...]) -> Self: ...

    def requests(self, inputs: Sequence[Input]) -> list[Hashable]:
        return list(single_texts(inputs))

    def run(self, requests: Sequence[str]) -> Scores:
        return self.totals(tuple(requests)) / UNIT

    def winner(self, text: str) -> int:
        return int(self.totals((text,))[0].argmax())

    def explain(self, text: str) -> VoteExplanation:
        (totals,) = self.totals((text,))
        winner, rival = np.argsort(-totals, kind="stable")[:2].tolist()
        voters = sorted(self.voters(text, winner, rival), key=lambda voter: (-abs(voter[1]), voter[0]))
        return VoteExplanation(
            prediction=self.classes[winner],
            runner_up=self.classes[rival],
            margin=int(totals[winner] - totals[rival]) / UNIT,
            bias=(self.biases[winner] - self.biases[rival]) / UNIT,
            votes=tuple((voter, vote / UNIT) for voter, vote in voters if vote),
        )

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "native"}


def single_texts(inputs: Sequence[Any]) -> tuple[str, ...]:
    if tuple in set(map(type, inputs)):
        raise ValueError("a VoteClassifier reads single texts, not pairs: join the two, or use another kind of model")
    return tuple(inputs)
