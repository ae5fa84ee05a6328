"""The encodings that an attacker can reach from one text or pair."""

import copy
import functools
import itertools
import random
import reprlib
import sys
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

from robustnlp import _core
from robustnlp._counting import count_choices
from robustnlp._texts import Input, from_parts, parts_of
from robustnlp.encoding._decoding import Decoding
from robustnlp.surfaces._surface import Surface

# How much of one word's spellings is read from a surface written in Python.
_MAX_LISTED_CHARACTERS = 1 << 21
_DECODED_AT_ONCE = 32


class Slot(NamedTuple):
    """A stretch of the clean encoding, in bytes of UTF-8, and what the attacker can put there, with each one's cost."""

    part: int
    start: int
    end: int
    complete: bool
    variants: list[tuple[str, int]]


class Member(NamedTuple):
    """An encoding, a text that the attacker can type to get it, and how many words that respells (no fewer will do)."""

    encoding: Input
    spelling: Input
    cost: int


class Reach:
    """The set of encodings, lazily: the clean one first, and then by the number of words that must be respelt.

    The public methods decode them, as `Encoder.encode` does. The private ones do not.
    """

    def __init__(
        self,
        encoder: _core.Encoder,
        decoding: Decoding | None,
        unknown: str,
        surface: Surface,
        text: Input,
        budget: int | None,
    ) -> None:
        self._decoding = decoding
        self._budget = sys.maxsize if budget is None else min(budget, sys.maxsize)
        parts = tuple((part, surface._native or list_typos(surface, part)) for part in parts_of(text))
        self._native = _core.Reach(encoder, unknown, parts, self._budget)
        self._slots = [Slot(*slot) for slot in self._native.slots()]
        self._varies = [True] * len(self._slots)

    def __iter__(self) -> Iterator[Input]:
        return (encoding for encoding, _, _ in self._decoded_choices())

    def __repr__(self) -> str:
        return f"<Reach of {reprlib.repr(self._clean)}>"

    @property
    def count(self) -> int:
        """The number of encodings, which can be astronomical."""
        return self._count(self._budget)

    def members(self) -> Iterator[Member]:
        """Each encoding with a misspelt text that leads to it."""
        return (Member(encoding, self._spelling(choice), cost) for encoding, cost, choice in self._decoded_choices())

    @property
    def _complete(self) -> bool:
        """False if some word had too many spellings to try, so that members may be missing."""
        return all(slot.complete for slot in self._varying_slots())

    @functools.cached_property
    def _clean(self) -> Input:
        return from_parts(self._native.write(b"", False))

    def _varying_slots(self) -> list[Slot]:
        return [slot for slot, varies in zip(self._slots, self._varies, strict=True) if varies]

    def _count(self, budget: int) -> int:
        costs = [[cost for _, cost in slot.variants] for slot in self._varying_slots()]
        return count_choices(costs, min(budget, self._budget))

    def _choices(self) -> Iterator[tuple[Input, int, bytes]]:
        for parts, cost, choice in self._native.members(bytes(self._varies), self._budget):
            yield from_parts(parts), cost, choice

    def _decoded_choices(self) -> Iterator[tuple[Input, int, bytes]]:
        choices = self._choices()
        while some := list(itertools.islice(choices, _DECODED_AT_ONCE)):
            encodings = [encoding for encoding, _, _ in some]
            decoded = encodings if self._decoding is None else self._decoding.inputs(encodings)
            yield from ((text, cost, choice) for text, (_, cost, choice) in zip(decoded, some, strict=True))

    def _draw(self, generator: random.Random) -> Input:
        """A member at random: uniformly, unless a budget cuts the draw short."""
        chosen, spare = {}, self._budget
        for index in generator.sample(range(len(self._slots)), len(self._slots)):
            variants = [variant for variant in self._slots[index].variants if variant[1] <= spare]
            if (drawn := generator.randrange(len(variants) + 1)) < len(variants):
                chosen[index], cost = variants[drawn]
                spare -= cost
        parts = [part.encode() for part in parts_of(self._clean)]
        for index in sorted(chosen, reverse=True):
            slot = self._slots[index]
            parts[slot.part] = parts[slot.part][: slot.start] + chosen[index].encode() + parts[slot.part][slot.end :]
        return from_parts([part.decode() for part in parts])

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
