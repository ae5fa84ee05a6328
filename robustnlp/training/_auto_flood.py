"""``flood="auto"``: a level just above the loss of the first epoch that owes its low loss to memorising.

Within an epoch each row comes once, so the loss falls only by what carries over from other rows: that is learning.
Where the next epoch begins, each row has been trained on once more, and the loss steps down by what was memorised.
Only ratios of losses matter.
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

_LEVEL_OVER_LOSS = 1.2
# Memorising must have brought the loss down to this share of what it was.
_SHARE_LEFT = 0.75
# Until the loss is this far below the first epoch's, a drop is more likely the model's first grasp of the task.
_SHARE_OF_FIRST_EPOCH = 0.8
_STANDARD_ERRORS = 3
_MOST_STEPS_ADDED = 8
# With fewer in an epoch, a model that is still learning is too often taken for one that memorises.
_FEWEST_UPDATES = 16
# The first three are needed to see a model get going, and then memorise.
_UNFLOODED_EPOCHS = 3
_ROUNDING = 1e-6
_PREFIX = "flood."
_COUNTERS = tuple(each.name for each in fields(Epochs) if each.name not in ("starts", "visits"))


@dataclass(frozen=True)
class _Half:
    """The mean loss of half an epoch."""

    mean: float
    relative_variance: float

    @classmethod
    def of(cls, weights: np.ndarray, losses: np.ndarray) -> Self | None:
        """None if the losses have no spread or no ratios."""
        if len(losses) < 2 or losses.min() < 0 or losses.max() == 0:
            return None
        mean = float(np.average(losses, weights=weights))
        return cls(mean, float(np.average((losses / mean - 1) ** 2, weights=weights)) / (len(losses) - 1))

    def fall_to(self, later: Self) -> float:
        return math.log(self.mean / later.mean)


@dataclass
class AutoFlood:
    level: float = 0.0
    """0 until it is chosen. It never changes afterwards."""
    weights: list[float] = field(default_factory=list)
    """Each batch's share of an update."""
    losses: list[float] = field(default_factory=list)
    epochs: Epochs = field(default_factory=Epochs)
    _has_warned = False

    def see(self, rows: list[int], weight: float, loss: float) -> None:
        """Take a batch's fingerprints and mean loss. One that has no weight is counted only for its rows."""
        is_new_epoch = self.epochs.begins_with(rows, len(self.losses))
        if weight:
            self.weights.append(weight)
            self.losses.append(loss)
        if is_new_epoch and (level := self._choose()):
            self.level, self.weights, self.losses, self.epochs = level, [], [], Epochs()

    def state(self) -> dict[str, Tensor]:
        tensors = {
            "level": torch.tensor(self.level, dtype=torch.float64),
            "batches": torch.tensor([self.weights, self.losses], dtype=torch.float64),
            "starts": torch.tensor(self.epochs.starts),
            "visits": torch.tensor([list(self.epochs.visits), list(self.epochs.visits.values())], dtype=torch.int64),
            "counters": torch.tensor([getattr(self.epochs, name) for name in _COUNTERS]),
        }
        return {_PREFIX + name: tensor for name, tensor in tensors.items()}

    @classmethod
    def from_state(cls, state: Mapping[str, Tensor]) -> Self | None:
        """None if the state was saved with a fixed level."""
        saved = {name.removeprefix(_PREFIX): tensor for name, tensor in state.items() if is_flood_state(name)}
        if not saved:
            return None
        try:
            (weights, losses), counters = saved["batches"].tolist(), saved["counters"].tolist()
            starts, visits = saved["starts"].tolist(), dict(zip(*saved["visits"].tolist(), strict=True))
            epochs = Epochs(starts, visits, **dict(zip(_COUNTERS, counters, strict=True)))
            found = cls(float(saved["level"]), weights, losses, epochs)
            is_sound = (
                all(tensor.isfinite().all() for tensor in saved.values())
                and found.level >= 0
                and epochs.stride > 0
                and all(weight > 0 for weight in weights)
                and starts == sorted(starts)
                and 0 == starts[0] <= starts[-1] <= len(losses)
            )
        except (KeyError, IndexError, TypeError, ValueError, RuntimeError):
            is_sound = False
        if not is_sound:
            raise ValueError('the adversary\'s state is damaged: its record of flood="auto" cannot be read')
        return found

    def _choose(self) -> float:
        """Judges the epoch that has just ended. A step too small or too noisy alone is added to those before it."""
        latest = len(self.epochs.starts) - 2
        if latest + 1 < _UNFLOODED_EPOCHS:
            return 0.0
        # Rounding may leave the sum of the shares just short of a whole number.
        if max(sum(self.weights[self._batches(epoch)]) for epoch in (latest - 1, latest)) < _FEWEST_UPDATES - 0.01:
            self._warn_of_short_epochs()
            return 0.0
        first, previous, last = map(self._halves, (0, latest - 1, latest))
        if not (first and previous and last) or previous[1].mean > _SHARE_OF_FIRST_EPOCH * first[1].mean:
            return 0.0
        after, steps, learnt, variance = last, 0.0, 0.0, 0.0
        for epoch in range(latest)[::-1][:_MOST_STEPS_ADDED]:
            if (before := self._halves(epoch)) is None:
                break
            # Each of these falls takes half an epoch, so steady learning makes them equal.
            steps += before[1].fall_to(after[0])
            learnt += after[0].fall_to(after[1])
            variance += before[1].relative_variance + after[0].relative_variance
            is_certain = steps - max(learnt, 0) > _STANDARD_ERRORS * math.sqrt(variance) + _ROUNDING
            if is_certain and steps > 2 * learnt and last[1].mean <= _SHARE_LEFT * before[1].mean:
                return _LEVEL_OVER_LOSS * (last[0].mean + last[1].mean) / 2
            after = before
        return 0.0

    def _batches(self, epoch: int) -> slice:
        return slice(*self.epochs.starts[epoch : epoch + 2])

    def _halves(self, epoch: int) -> tuple[_Half, _Half] | None:
        batches = self._batches(epoch)
        early, late = np.array_split(np.array([self.weights[batches], self.losses[batches]]), 2, axis=1)
        first, second = _Half.of(*early), _Half.of(*late)
        return (first, second) if first and second else None

    def _warn_of_short_epochs(self) -> None:
        if not self._has_warned:
            self._has_warned = True
            warnings.warn(
                f'flood="auto" is not flooding: it needs epochs of at least {_FEWEST_UPDATES} updates, and the rows '
                "come round sooner. Use smaller batches, or give a level such as flood=0.1",
                stacklevel=1,
            )


def check_can_flood(flood: float | str, epochs: float, updates: float = math.inf) -> None:
    """For a loop that knows how many epochs it will run, and how many `updates` each has."""
    if flood == "auto" and epochs <= _UNFLOODED_EPOCHS:
        raise ValueError(
            f'flood="auto" watches {_UNFLOODED_EPOCHS} epochs before it floods, and the run has {epochs:g}: train for '
            "more epochs, or give a level such as 0.1"
        )
    if flood == "auto" and updates < _FEWEST_UPDATES:
        raise ValueError(
            f'flood="auto" needs epochs of at least {_FEWEST_UPDATES} updates, and these have {updates:g}: use smaller '
            "batches, or give a level such as 0.1"
        )


def is_flood_state(name: str) -> bool:
    return name.startswith(_PREFIX)
