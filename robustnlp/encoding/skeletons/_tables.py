"""The word finder's tables. csrc/core/decoding/finder.h explains them."""

import dataclasses
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from robustnlp import _core
from robustnlp._once import cached_property
from robustnlp.surfaces._skeleton import Skeleton

EDGE, UNLISTED, NUMBER, FIRST_LISTED = range(4)
REPAIRABLE, JOINS_LEFT, JOINS_RIGHT = 1, 2, 4
MARKS = ",.?-"
COST, BACKOFF, ENTERS_AS, LEAVES_AS, FLAGS = range(5)
BEFORE, AFTER, COLUMNS = slice(5, 9), slice(9, 13), 13
KINDS = 256
BIT = 8
"""What halving a probability adds to its cost."""

Integers = NDArray[np.int64]
Floats = NDArray[np.float64]


class Search(NamedTuple):
    """These were chosen on SST-2's training sentences, as they are and with typos."""

    window: int = 4096
    beam: int = 34
    word_slack: int = 0
    repair_slack: int = -7 * BIT
    doubt: int = 5 * BIT
    letter_doubt: int = 30
    missing: int = 60
    extra: int = 16 * BIT
    wrong: int = 16 * BIT
    swapped: int = 11 * BIT


@dataclasses.dataclass(frozen=True, eq=False)
class Tables:
    """The arrays are flat. The C core checks them when it is given them."""

    spellings: str
    fragments: str
    settings: NDArray[np.int16]
    words: NDArray[np.int16]
    pairs: NDArray[np.uint32]
    affinities: NDArray[np.int8]
    letter_costs: NDArray[np.uint8]
    letter_spellings: NDArray[np.uint16]
    digits: NDArray[np.uint8]

    @cached_property
    def listed(self) -> list[str]:
        """The lexicon, most frequent first."""
        return self.spellings.split("\n")[FIRST_LISTED:-1]

    def finder(self, skeleton: Skeleton) -> _core.Finder:
        return _core.Finder(skeleton.native, *(getattr(self, field.name) for field in dataclasses.fields(self)))


def costs(chances: ArrayLike) -> NDArray[np.int64]:
    """-8 log₂ of each, to the nearest integer. A library's logarithm can differ among machines, and a root cannot."""
    fractions, exponents = np.frexp(np.maximum(np.asarray(chances, np.float64), 2.0**-200))
    half_step = np.sqrt(np.sqrt(np.sqrt(np.sqrt(2.0))))
    borders = 0.5 * np.cumprod(np.full(2 * BIT, half_step))[::2]
    result: NDArray[np.int64] = BIT * (1 - exponents.astype(np.int64)) - np.searchsorted(borders, fractions)
    return result


def chances(given: NDArray[np.int64]) -> NDArray[np.float64]:
    """The other way."""
    steps = np.cumprod(np.array([1.0, *[np.sqrt(np.sqrt(np.sqrt(0.5)))] * (BIT - 1)]))
    return np.asarray(np.ldexp(steps[given % BIT], -(given // BIT).astype(np.int32)))


def is_plain(word: str) -> bool:
    """Whether it has no digit or sign. `isalpha` would refuse the vowel marks of Indian scripts."""
    return word.isalpha() or not any(character.isascii() and not character.isalpha() for character in word)
