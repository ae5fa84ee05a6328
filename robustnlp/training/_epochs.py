"""Telling where an epoch begins from the token ids alone, as an adversary knows nothing of the loop that calls it."""

from dataclasses import dataclass, field
from statistics import median_low

import numpy as np
from torch import Tensor

_MOST_ROWS_REMEMBERED = 16_384
# Fewer could be the data's own duplicates.
_ROWS_THAT_CONFIRM = 32


def fingerprints(ids: Tensor, real: Tensor) -> list[int]:
    """A hash of each row's real tokens, however it is padded. It has 52 bits, so a float64 holds it exactly."""
    mask = real.cpu().numpy() > 0
    tokens = ids.reshape(real.shape).long().cpu().numpy().astype(np.uint64)
    mixed = tokens << np.uint64(32) | mask.cumsum(1, dtype=np.uint64)
    for multiplier in (0x9E3779B97F4A7C15, 0xD6E8FEB86659FD93):
        mixed *= np.uint64(multiplier)
        mixed ^= mixed >> np.uint64(32)
    hashes: list[int] = ((mixed * mask).sum(1) >> np.uint64(12)).tolist()
    return hashes


@dataclass
class Epochs:
    """An epoch begins where most rows come round once more. Of a large data set, it follows only a sample of rows."""

    starts: list[int] = field(default_factory=lambda: [0])
    """The place of each epoch's first batch."""
    visits: dict[int, int] = field(default_factory=dict)
    stride: int = 1
    """It follows the rows whose fingerprints are multiples of this."""
    # The batches since `candidate_start` belong to a new epoch, if enough rows confirm it.
    candidate_start: int = 0
    candidate_rows: int = 0

    def begins_with(self, rows: list[int], place: int) -> bool:
        """Counts the batch at ``place``. True if it confirms a new epoch, which may have begun a few batches before."""
        rows = [row for row in rows if row % self.stride == 0]
        if not rows:
            return False
        is_later = median_low(self.visits.get(row, 0) for row in rows) >= len(self.starts)
        self._count(rows)
        if not is_later:
            self.candidate_rows = 0
            return False
        if self.candidate_rows == 0:
            self.candidate_start = place
        self.candidate_rows += len(rows)
        if self.candidate_rows < _ROWS_THAT_CONFIRM:
            return False
        self.starts.append(self.candidate_start)
        self.candidate_rows = 0
        return True

    def _count(self, rows: list[int]) -> None:
        for row in rows:
            self.visits[row] = self.visits.get(row, 0) + 1
        if len(self.visits) > _MOST_ROWS_REMEMBERED:
            self.stride *= 2
            self.visits = {row: count for row, count in self.visits.items() if row % self.stride == 0}
