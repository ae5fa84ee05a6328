"""What the attacker wants of one example, and how near a row of scores comes to it."""

import dataclasses
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from robustnlp._texts import Input
from robustnlp.attacks._interface import Answer
from robustnlp.classifier._backend import Scores
from robustnlp.classifier._decision import NO_DECISION, Rule

_SUM_TOLERANCE = 1e-6
_MOST_REMEMBERED = 64


@dataclasses.dataclass(frozen=True)
class Goal:
    """To change the decision `truth` at any of `outputs`. Only a multi-label model has more than one."""

    rule: Rule
    truth: tuple[int, ...]
    outputs: list[int]
    _judged: dict[bytes, tuple[bool, float, float]] = dataclasses.field(default_factory=dict, compare=False)

    def is_met(self, decisions: NDArray[np.int64]) -> NDArray[np.bool_]:
        met: NDArray[np.bool_] = np.any(decisions[:, self.outputs] != np.array(self.truth)[self.outputs], axis=1)
        return met

    def answers(self, texts: Sequence[Input], scores: Scores) -> list[Answer]:
        """Behind an encoder a few rows of scores come again and again, so the last few are remembered."""
        rows = [row.tobytes() for row in scores.astype(np.float64)]
        if not self._judged.keys() >= set(rows):
            if len(self._judged) > _MOST_REMEMBERED:
                self._judged.clear()
            self._judged.update(zip(rows, self._judge(scores), strict=True))
        return [Answer(text, *self._judged[row]) for text, row in zip(texts, rows, strict=True)]

    def _judge(self, scores: Scores) -> Iterable[tuple[bool, float, float]]:
        decisions, _ = self.rule.decide(scores, 0)
        with np.errstate(invalid="ignore", divide="ignore"):
            distances = np.array(self._distances(scores.astype(np.float64)))
        # Infinity less infinity is a tie, and scores with a NaN are as wrong as can be.
        distances[np.isnan(distances)] = 0
        distances[:, decisions[:, 0] == NO_DECISION] = -np.inf
        return zip(self.is_met(decisions).tolist(), *distances.tolist(), strict=True)

    def _distances(self, scores: Scores) -> tuple[Scores, Scores]:
        """Margins and log-odds."""
        if self.rule.cuts is not None:
            signed = (scores - self.rule.cuts) * (2 * np.array(self.truth) - 1)
            margins = signed[:, self.outputs].min(axis=1)
            return margins, margins
        (label,) = self.truth
        # As in TextAttack, a row that is a distribution already gets no softmax.
        is_distribution = (scores >= 0).all(axis=1) & (abs(scores.sum(axis=1) - 1) <= _SUM_TOLERANCE)
        logits = np.where(is_distribution[:, None], np.log(scores), scores)
        return (
            scores[:, label] - np.delete(scores, label, axis=1).max(axis=1),
            logits[:, label] - np.logaddexp.reduce(np.delete(logits, label, axis=1), axis=1),
        )


def goal_for(rule: Rule, truth: tuple[int, ...], protect: frozenset[int] | None) -> Goal | None:
    """None if the example has no class that the attacker wants to escape."""
    if len(truth) == 1:
        outputs = [0] if protect is None or truth[0] in protect else []
    else:
        outputs = [index for index, has in enumerate(truth) if protect is None or (has and index in protect)]
    return Goal(rule, truth, outputs) if outputs else None
