"""Rows to measure on, and others to build on."""

from collections.abc import Sequence
from random import Random

from robustnlp._texts import Input


def split_rows(texts: Sequence[Input], measured: int, seed: int) -> tuple[list[int], list[int]]:
    """That many rows, and the rest less any copies of their texts. The first rows of each list are a random sample."""
    order = Random(seed).sample(range(len(texts)), len(texts))
    taken = {texts[row] for row in order[:measured]}
    return order[:measured], [row for row in order[measured:] if texts[row] not in taken]
