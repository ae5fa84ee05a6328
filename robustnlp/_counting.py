"""Counts that overflow any machine word."""

import math
from collections.abc import Sequence


def product(factors: Sequence[int]) -> int:
    """Multiplies halves, as a running product takes quadratic time on a long text."""
    if len(factors) <= 32:
        return math.prod(factors)
    middle = len(factors) // 2
    return product(factors[:middle]) * product(factors[middle:])


def count_choices(slots: Sequence[Sequence[int]], budget: int | None) -> int:
    """The ways to take at most one option from each slot, where a slot lists its options' costs."""
    if budget is None or budget >= sum(max(costs, default=0) for costs in slots):
        return product([len(costs) + 1 for costs in slots])
    ways = [1] + [0] * budget
    for costs in slots:
        for total in range(budget, 0, -1):
            ways[total] += sum(ways[total - cost] for cost in costs if cost <= total)
    return sum(ways)
