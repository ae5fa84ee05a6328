"""The reach of a surface that respells each word by itself: a product of slots, which is never listed whole."""

import copy
import functools
import random
import sys
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from robustnlp import _core
from robustnlp._counting import count_choices
from robustnlp._texts import Input, from_parts, parts_of
from robustnlp.encoding._reach import Gap, Reach
from robustnlp.encoding._stages import Stages
from robustnlp.surfaces._surface import Surface

# How much of one word's spellings is read from a surface written in Python.
_MAX_LISTED_CHARACTERS = 1 << 21


class Slot(NamedTuple):
    """A stretch of the clean encoding, in bytes of UTF-8, and what the attacker can put there, with each one's cost."""

    part: int
    start: int
    end: int
    complete: bool
    variants: list[tuple[str, int]]


class WordReach(Reach):
    def __init__(self, encoder: Stages, unknown: str, surface: Surface, text: Input, budget: int | None) -> None:
        super().__init__(encoder, unknown)
        self._budget = sys.maxsize if budget is None else min(budget, sys.maxsize)
        parts = tuple((part, surface._native or list_typos(surface, part)) for part in parts_of(text))
        self._native = _core.Reach(encoder._native, unknown, parts, self._budget)
        self._slots = [Slot(*slot) for slot in self._native.slots()]
        self._varies = [True] * len(self._slots)

    @property
    def count(self) -> int:
        return self._count(self._budget)

    @property
    def _missing(self) -> tuple[int, Gap] | None:
        is_whole = all(slot.complete for slot in self._varying_slots())
        return self._gap or (None if is_whole else (1, Gap.TOO_MANY_SPELLINGS))

    @functools.cached_property
    def _clean(self) -> Input:
        return self._trimmed(self._native.write(b"", False))

    def _varying_slots(self) -> list[Slot]:
        return [slot for slot, varies in zip(self._slots, self._varies, strict=True) if varies]

    def _count(self, budget: int) -> int:
        costs = [[cost for _, cost in slot.variants] for slot in self._varying_slots()]
        return count_choices(costs, min(budget, self._budget))

    def _choices(self) -> Iterator[tuple[Input, int, Any]]:
        for parts, cost, choice in self._native.members(bytes(self._varies), self._budget):
            yield self._trimmed(parts), cost, choice

    def _draw(self, generator: random.Random) -> Input:
        """Uniformly, unless a budget cuts the draw short."""
        starts = np.cumsum([0, *(len(slot.variants) for slot in self._slots)])
        chosen, spare = [], self._budget
        for index in generator.sample(range(len(self._slots)), len(self._slots)):
            affordable = [(place, cost) for place, (_, cost) in enumerate(self._slots[index].variants) if cost <= spare]
            if (drawn := generator.randrange(len(affordable) + 1)) < len(affordable):
                place, cost = affordable[drawn]
                chosen.append(starts[index] + place)
                spare -= cost
        return self._trimmed(self._native.write(np.array(sorted(chosen), np.uintp).tobytes(), False))

    def _spelling(self, choice: bytes) -> Input:
        return from_parts(self._native.write(choice, True))

    def _before(self, ends: Sequence[int]) -> Self:
        """The members that differ from the clean encoding only in slots that start before each part's given byte."""
        restricted = copy.copy(self)
        restricted._varies = [slot.start < ends[slot.part] for slot in self._slots]
        return restricted


def list_typos(surface: Surface, text: str) -> tuple[tuple[int, int, tuple[str, ...], bool], ...]:
    words, copied, offset = [], 0, 0
    for start, end in surface._checked_spans(text):
        word, typos, room = text[start:end], [], _MAX_LISTED_CHARACTERS
        for typo in surface._typos(word):
            room -= len(typo) + 1
            if room < 0:
                break
            typos.append(typo)
        first_byte = offset + len(text[copied:start].encode())
        copied, offset = end, first_byte + len(word.encode())
        words.append((first_byte, offset, tuple(typos), room >= 0))
    return tuple(words)
