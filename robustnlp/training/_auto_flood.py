"""``flood="auto"``: the level at which the training loss begins to fall by memorising.

Within an epoch each row comes once, so the loss falls only by what carries over from other rows.
Where the next epoch begins, each row has been trained on once more, and the loss steps down by what was memorised. The
level is the middle of the first steps that are both large and certain. Only ratios of losses matter.
"""

import math
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Self

import numpy as np
import torch
from torch import Tensor

from robustnlp.training._epochs import Epochs

_LEAST_FALL = math.log(4 / 3)
_MOST_RISE = 1.5
_STANDARD_ERRORS = 2.5
_MOST_STEPS_ADDED = 8
# With fewer in an epoch, a model that is still learning is too often taken for one that memorises.
_FEWEST_UPDATES = 16
_NEAREST = 4
_ROUNDING = 1e-6
_PREFIX = "flood."
_COUNTERS = tuple(each.name for each in fields(Epochs) if each.name not in ("starts", "visits"))


@dataclass
class AutoFlood:
    level: float = 0.0
    """0 until it is chosen. It never changes afterwards."""
    weights: list[float] = field(default_factory=list)
    """Each batch's share of an update."""
    losses: list[float] = field(default_factory=list)
    epochs: Epochs = field(default_factory=Epochs)
    is_due: bool = False
    """Whether the latest epoch's step is yet to be measured."""
    _has_warned = False

    def see(self, rows: list[int], weight: float, loss: float) -> None:
        """Take a batch's fingerprints and mean loss. One that has no weight is counted only for its rows."""
        self.is_due |= self.epochs.begins_with(rows, len(self.losses))
        if weight:
            self.weights.append(weight)
            self.losses.append(loss)
        starts = self.epochs.starts
        if self.is_due and len(self.losses) - starts[-1] >= (starts[-1] - starts[-2]) // 2:
            self.is_due = False
            self.level = self._choose()
            if self.level:
                self.weights, self.losses, self.epochs = [], [], Epochs()

    def state(self) -> dict[str, Tensor]:
        tensors = {
            "level": torch.tensor(self.level, dtype=torch.float64),
            "batches": torch.tensor([self.weights, self.losses], dtype=torch.float64),
            "starts": torch.tensor(self.epochs.starts),
            "visits": torch.tensor([list(self.epochs.visits), list(self.epochs.visits.values())], dtype=torch.int64),
            "counters": torch.tensor([int(self.is_due), *(int(getattr(self.epochs, name)) for name in _COUNTERS)]),
        }
        return {_PREFIX + name: tensor for name, tensor in tensors.items()}

    @classmethod
    def from_state(cls, state: Mapping[str, Tensor]) -> Self | None:
        """None if the state was saved with a fixed level."""
        saved = {name.removeprefix(_PREFIX): tensor for name, tensor in state.items() if is_flood_state(name)}
        if not saved:
            return None
        try:
            (weights, losses), (is_due, *counters) = saved["batches"].tolist(), saved["counters"].tolist()
            starts, visits = saved["starts"].tolist(), dict(zip(*saved["visits"].tolist(), strict=True))
            epochs = Epochs(starts, visits=visits, **dict(zip(_COUNTERS, counters, strict=True)))
            found = cls(float(saved["level"]), weights, losses, epochs, bool(is_due))
            is_sound = (
                all(tensor.isfinite().all() for tensor in saved.values())
                and found.level >= 0
                and epochs.stride > 0
                and all(weight > 0 for weight in weights)
                and starts == sorted(starts)
                and 0 == starts[0] <= starts[-1] <= len(losses)
                and len(starts) > is_due
            )
        except (KeyError, IndexError, TypeError, ValueError, RuntimeError):
            is_sound = False
        if not is_sound:
            raise ValueError('the adversary\'s state is damaged: its record of flood="auto" cannot be read')
        return found

    def _choose(self) -> float:
        """Steps that are too small or too noisy alone are added to those before them."""
        edges = [*self.epochs.starts, math.inf]
        steps: list[_Step] = []
        for epoch in range(len(edges) - 2, 0, -1)[:_MOST_STEPS_ADDED]:
            start = self.epochs.starts[epoch]
            half = int(min(start - edges[epoch - 1], edges[epoch + 1] - start)) // 2
            # Rounding may leave the sum of the shares just short of a whole number.
            if sum(self.weights[self.epochs.starts[epoch - 1] : start]) < _FEWEST_UPDATES - 0.01:
                self._warn_of_short_epochs()
                break
            before, after = self._line(slice(start - half, start), -1), self._line(slice(start, start + half), 1)
            if before is None or after is None or not _Step(before, after).is_abrupt:
                break
            steps.append(_Step(before, after))
            if fall := _certain_fall(steps, self.epochs.is_shuffled):
                return steps[0].after.at_edge * min(math.exp(fall / 2), _MOST_RISE)
        return 0.0

    def _line(self, batches: slice, direction: int) -> "_Line | None":
        return _Line.through(np.array(self.weights[batches][::direction]), np.array(self.losses[batches][::direction]))

    def _warn_of_short_epochs(self) -> None:
        # One or two short epochs may be an illusion, made by duplicate rows.
        if len(self.epochs.starts) > 3 and not self._has_warned:
            self._has_warned = True
            warnings.warn(
                f'flood="auto" is not flooding: it needs epochs of at least {_FEWEST_UPDATES} updates, and the rows '
                "come round sooner. Use smaller batches, or give a level such as flood=0.1",
                stacklevel=1,
            )


def is_flood_state(name: str) -> bool:
    return name.startswith(_PREFIX)


@dataclass(frozen=True)
class _Line:
    """The least-squares line through the losses on one side of an epoch's start."""

    at_edge: float
    variance: float
    """Of ``at_edge``."""
    mean: float
    degrees_of_freedom: int
    nearest: float
    """The mean of the few batches at the edge."""
    nearest_variance: float

    @classmethod
    def through(cls, weights: np.ndarray, losses: np.ndarray) -> Self | None:
        """The batch at the edge comes first. None if there are too few, or the losses have no ratios."""
        if len(losses) <= _NEAREST or losses.min() < 0:
            return None
        places = weights.cumsum() - weights / 2
        (_, at_edge), covariance = np.polyfit(places, losses, 1, w=np.sqrt(weights), cov=True)
        mean, nearest = (float(np.average(losses[:end], weights=weights[:end])) for end in (None, _NEAREST))
        # Differences between neighbours show the noise without the trend.
        noise = float(np.mean(np.diff(losses) ** 2)) / 2
        line = cls(float(at_edge), float(covariance[1, 1]), mean, len(losses) - 2, nearest, noise / _NEAREST)
        return line if min(line.at_edge, nearest) > 0 else None


@dataclass(frozen=True)
class _Step:
    before: _Line
    after: _Line

    @property
    def fall(self) -> float:
        return math.log(self.before.at_edge / self.after.at_edge)

    @property
    def error(self) -> float:
        return math.sqrt(sum(line.variance / line.at_edge**2 for line in (self.before, self.after))) + _ROUNDING

    @property
    def is_abrupt(self) -> bool:
        """Memorising shows from one batch to the next. A model that happens to learn fast just then takes longer."""
        shortfall = (self.before.at_edge - self.after.at_edge) - (self.before.nearest - self.after.nearest)
        error = math.sqrt(self.before.nearest_variance + self.after.nearest_variance)
        return shortfall <= _STANDARD_ERRORS * error + _ROUNDING * self.before.at_edge


def _certain_fall(steps: list[_Step], is_shuffled: bool) -> float:
    """The logarithm of the factor by which these steps, the latest first, lowered the loss. 0 if that is in doubt."""
    # Stouffer's sum of the steps' scores. In a fixed order, the same rows err the same way in every epoch.
    score = sum(step.fall / step.error for step in steps) / (math.sqrt(len(steps)) if is_shuffled else len(steps))
    freedom = sum(step.before.degrees_of_freedom + step.after.degrees_of_freedom for step in steps)
    # Stricter than Student's t for short epochs, as an optimiser's momentum ties neighbouring batches together.
    is_certain = (freedom - 4) * score > _STANDARD_ERRORS * freedom
    fall = sum(step.fall for step in steps)
    # A model whose loss falls as far in the half epochs beside the steps is still learning. A line's mean is half way.
    before = 2 * sum(math.log(step.before.mean / step.before.at_edge) for step in steps)
    after = 2 * sum(math.log(step.after.at_edge / step.after.mean) for step in steps)
    lasting = min(fall, math.log(steps[-1].before.mean / steps[0].after.mean))
    return lasting if is_certain and fall > max(before, after, before + after) and lasting >= _LEAST_FALL else 0.0
