"""Spending a budget where it lowers a sum most. Each table gives one part of the sum, by what is spent on it."""

import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

# The exact answer takes a step for each table and each total. A text of 10,000 words needs about this many.
_MOST_EXACT_STEPS = 1 << 22


class Spending(NamedTuple):
    """By the total that is spent. The two arrays are equal, unless there are very many tables."""

    floors: NDArray[np.float64]
    """No way to spend that total gives a lower sum."""
    sums: NDArray[np.float64]
    """What `split` gives, or infinity where no way was found."""
    split: Callable[[int], list[int]]
    """What to spend on each table."""


def least_sums(tables: list[dict[int, float]], budget: int) -> Spending:
    """Each table has a value for a cost of 0."""
    budget = min(budget, sum(map(max, tables)))
    return (_exact if len(tables) * budget <= _MOST_EXACT_STEPS else _greedy)(tables, budget)


def _exact(tables: list[dict[int, float]], budget: int) -> Spending:
    sums, picks = np.zeros(1), []
    for table in tables:
        options = np.full((max(table) + 1, min(len(sums) + max(table), budget + 1)), np.inf)
        for cost, value in table.items():
            reached = options[cost, cost : cost + len(sums)]
            reached[:] = sums[: len(reached)] + value
        sums = options.min(axis=0)
        picks.append(options.argmin(axis=0).astype(np.min_scalar_type(max(table))))

    def split(total: int) -> list[int]:
        shares = []
        for pick in reversed(picks):
            shares.append(int(pick[total]))
            total -= shares[-1]
        return shares[::-1]

    return Spending(sums, sums, split)


def _greedy(tables: list[dict[int, float]], budget: int) -> Spending:
    """Takes the steepest steps of the tables' convex hulls first.

    That is exact where a step ends, and a floor in between, as if a part of a step could be bought.
    """
    steps = sorted(
        ((table[end] - table[start]) / (end - start), end, start, index)
        for index, table in enumerate(tables)
        for start, end in itertools.pairwise(_falling_hull(table))
    )
    totals = np.cumsum([0, *(end - start for _, end, start, _ in steps)])
    changes = (tables[index][end] - tables[index][start] for _, end, start, index in steps)
    reached = np.cumsum([sum(table[0] for table in tables), *changes])
    sums = np.full(budget + 1, np.inf)
    sums[totals[totals <= budget]] = reached[totals <= budget]

    def split(total: int) -> list[int]:
        shares = [0] * len(tables)
        for _, end, _, index in steps[: np.searchsorted(totals, total)]:
            shares[index] = end
        return shares

    return Spending(np.interp(np.arange(budget + 1), totals, reached), sums, split)


def _falling_hull(table: dict[int, float]) -> list[int]:
    """The costs at the corners of the lower convex hull, for as long as it falls."""

    def slope(start: int, end: int) -> float:
        return (table[end] - table[start]) / (end - start)

    corners = [0]
    for cost in sorted(table):
        if table[cost] < table[corners[-1]]:
            while len(corners) > 1 and slope(corners[-2], corners[-1]) > slope(corners[-1], cost):
                corners.pop()
            corners.append(cost)
    return corners
