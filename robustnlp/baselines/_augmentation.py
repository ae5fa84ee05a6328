"""Typo augmentation of a training set."""

from collections.abc import Iterable
from typing import Any

from robustnlp._texts import Input, as_batch, as_list, as_whole_number
from robustnlp.surfaces._surface import Surface
from robustnlp.surfaces._typos import ED1


def augment(
    texts: Iterable[Any], labels: Iterable[Any], copies: int = 1, *, surface: Surface | None = None, seed: int = 0
) -> tuple[list[Input], list[Any]]:
    """The texts, followed by copies in which every word has a uniformly random spelling, and the labels of them all.

    Args:
        texts: Texts, or pairs of texts.
        labels: One for each, of any kind. They are repeated as they are.
        copies: How many misspelt copies of the whole set to add.
        surface: Where the spellings come from. By default `ED1()`; Jones et al. (2020) used ``ED1("whitespace")``.
        seed: Fixes the spellings.
    """
    inputs, labels, copies = as_batch(texts), as_list(labels, "labels"), as_whole_number(copies, "copies", 0)
    if len(labels) != len(inputs):
        raise ValueError(f"there are {len(inputs):,} texts and {len(labels):,} labels")
    if surface is not None and not isinstance(surface, Surface):
        raise ValueError(f"surface must be a Surface, such as ED1(), not {surface!r:.60}")
    return inputs + (surface or ED1()).sample(inputs * copies, seed), labels * (1 + copies)
