"""How one view's scores are compared with another's: by their rank among harmless texts."""

from typing import Self

import msgspec
import numpy as np

from robustnlp.models._backend import Scores

_KNOTS = 24
# Past the highest harmless score nothing is known. The highest flagged one is taken to be this much rarer.
_RARER = 20
# Ties get a slope, so that a higher score always has a higher level.
_LEAST_SLOPE = 1e-3


class Scale(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A rising line through these points, from a view's score to its level, and at a slope of 1 beyond them.

    A level is in the model's own log-odds, so the text as typed needs no scale.
    """

    scores: tuple[float, ...] = (0.0,)
    levels: tuple[float, ...] = (0.0,)

    def __post_init__(self) -> None:
        points = np.array([self.scores, self.levels])
        if not (points.size and np.isfinite(points).all() and (np.diff(points) > 0).all()):
            raise ValueError("a scale must rise")

    @classmethod
    def fitted(cls, scores: Scores, typed: Scores, is_flagged: np.ndarray, weight: float) -> Self:
        """At any level, the view flags `weight` times as many harmless texts as the model does as typed."""
        least = 1 / (_RARER * (np.count_nonzero(~is_flagged) + 1))
        shares = np.geomspace(0.5 / max(weight, 1), least / min(weight, 1) / 2, _KNOTS)
        own, levels = _passing(scores, is_flagged, weight * shares), _passing(typed, is_flagged, shares)
        return cls(tuple(own.tolist()), tuple(levels.tolist()))

    def lowered(self, amount: float) -> Self:
        return type(self)(self.scores, tuple(level - amount for level in self.levels))

    def level_of(self, scores: Scores) -> Scores:
        return _along(scores, self.scores, self.levels)

    def score_at(self, level: float) -> float:
        return float(_along(np.array(level), self.levels, self.scores))


def _passing(scores: Scores, is_flagged: np.ndarray, shares: Scores) -> Scores:
    """The scores that these shares of new harmless texts exceed."""
    harmless = np.sort(scores[~is_flagged])[::-1]
    rarities = -np.log(np.array([1 / _RARER, *range(1, len(harmless) + 1)]) / (len(harmless) + 1))
    ranked = np.array([scores.max(), *harmless])
    found: Scores = np.interp(-np.log(shares), rarities[::-1], ranked[::-1]) - _LEAST_SLOPE * np.log(shares)
    return found


def _along(values: Scores, given: tuple[float, ...], found: tuple[float, ...]) -> Scores:
    line: Scores = np.interp(values, given, found) + (values - np.clip(values, given[0], given[-1]))
    return line
