"""The encodings that an attacker can reach from one text or pair."""

import abc
import bisect
import copy
import enum
import itertools
import reprlib
import sys
from collections.abc import Iterable, Iterator, Sequence
from random import Random
from typing import Any, NamedTuple, Self

import numpy as np

from robustnlp import _core
from robustnlp._once import cached_property
from robustnlp._texts import Input, from_parts, parts_of
from robustnlp.encoding.decoders._decoder import Decoding
from robustnlp.surfaces._surface import Threat, product

_DECODED_AT_ONCE = 32
# How much of one word's spellings is read from a surface written in Python.
_MAX_LISTED_CHARACTERS = 1 << 21
_TRIED_FREE_CHANGES = 64
_END_OF_PART = b"\xff"

Choice = tuple[Input, int, Any]
"""An encoding, its cost, and what `Encodings.spelling` takes."""


class Gap(enum.Enum):
    """Why members may be missing."""

    TOO_MANY_SPELLINGS = "has a word with too many spellings to try them all"
    TOO_MANY_MEMBERS = "has too many encodings to list"
    TOO_LONG = "is too long for its encodings to be listed"
    OPEN_TO_ANY_CHARACTER = "has too many encodings to list, as the encoder was not built for any character"
    OPEN_TO_DISGUISES = "has endless encodings, as the encoder was not built for these disguises: use encoder.surface"
    OPEN_TO_OBFUSCATIONS = (
        "has endless encodings, as the encoder was not built for these obfuscations: use encoder.surface"
    )


class Member(NamedTuple):
    """An encoding, a text that the attacker can type to get it, and the fewest words (or `Edits`) that it takes."""

    encoding: Input
    spelling: Input
    cost: int


class Query(NamedTuple):
    """Which reach is wanted, and the parts of the encoder that give it. One that is listed stops at `most` members."""

    text: Input
    budget: int | None
    most: int
    encoder: _core.Encoder
    unknown: str
    decoding: Decoding | None
    ends_in_space: bool


class Encodings(abc.ABC):
    """A reach before decoding: the clean encoding first, and then the others by cost."""

    gap: tuple[int, Gap] | None = None

    def __init__(self, decoding: Decoding | None, ends_in_space: bool) -> None:
        self.decoding, self._ends_in_space = decoding, ends_in_space

    @property
    def missing(self) -> tuple[int, Gap] | None:
        """The least cost at which members may be missing, and why. None if they are all here."""
        return self.gap

    @property
    def count(self) -> int:
        return self.count_within(sys.maxsize)

    @cached_property
    def clean(self) -> Input:
        return next(self.choices())[0]

    @abc.abstractmethod
    def count_within(self, budget: int) -> int: ...

    @abc.abstractmethod
    def choices(self) -> Iterator[Choice]: ...

    @abc.abstractmethod
    def spelling(self, choice: Any) -> Input:
        """A text that the attacker can type to get this member."""

    @abc.abstractmethod
    def draw(self, generator: Random) -> Input:
        """A member at random."""

    def _trimmed(self, parts: Sequence[str]) -> Input:
        return from_parts([part.removesuffix(" ") for part in parts] if self._ends_in_space else parts)


class Reach:
    """The set of encodings, as `Encoder.encode` writes them: the clean one first, and then by cost."""

    def __init__(self, encodings: Encodings) -> None:
        self._encodings = encodings

    def __iter__(self) -> Iterator[Input]:
        return (encoding for encoding, _, _ in self._decoded_choices())

    def __repr__(self) -> str:
        return f"<Reach of {reprlib.repr(self._encodings.clean)}>"

    def __setstate__(self, state: dict[str, Any]) -> None:
        # A pickle from release 5a13cd1 holds the list itself.
        self._encodings = state.get("_encodings") or ListedEncodings(None, state["_ends_in_space"], state["_listed"])

    @property
    def count(self) -> int:
        """The number of encodings, which can be astronomical."""
        return self._encodings.count

    def members(self) -> Iterator[Member]:
        """Each encoding with a misspelt text that leads to it."""
        spelling = self._encodings.spelling
        return (Member(encoding, spelling(choice), cost) for encoding, cost, choice in self._decoded_choices())

    def _decoded_choices(self) -> Iterator[Choice]:
        choices, decoding = self._encodings.choices(), self._encodings.decoding
        while some := list(itertools.islice(choices, _DECODED_AT_ONCE)):
            encodings = [encoding for encoding, _, _ in some]
            decoded = encodings if decoding is None else decoding.inputs(encodings)
            yield from ((text, cost, choice) for text, (_, cost, choice) in zip(decoded, some, strict=True))


class Slot(NamedTuple):
    """A stretch of the clean encoding, in bytes of UTF-8, and what the attacker can put there, with each one's cost."""

    part: int
    start: int
    end: int
    complete: bool
    variants: list[tuple[str, int]]


class WordEncodings(Encodings):
    """Against a surface that respells each word by itself: a product of slots, which is never listed whole."""

    def __init__(self, query: Query, threat: Threat) -> None:
        super().__init__(query.decoding, query.ends_in_space)
        self._budget = sys.maxsize if query.budget is None else min(query.budget, sys.maxsize)
        parts = tuple((part, threat.native or list_typos(threat, part)) for part in parts_of(query.text))
        self._native = _core.Reach(query.encoder, query.unknown, parts, self._budget)
        self.slots = [Slot(*slot) for slot in self._native.slots()]
        self._varies = [True] * len(self.slots)

    @property
    def missing(self) -> tuple[int, Gap] | None:
        is_whole = all(slot.complete for slot in itertools.compress(self.slots, self._varies))
        return self.gap or (None if is_whole else (1, Gap.TOO_MANY_SPELLINGS))

    @cached_property
    def clean(self) -> Input:
        return self._trimmed(self._native.write(b"", False))

    def count_within(self, budget: int) -> int:
        costs = [[cost for _, cost in slot.variants] for slot in itertools.compress(self.slots, self._varies)]
        return count_choices(costs, min(budget, self._budget))

    def choices(self) -> Iterator[Choice]:
        for parts, cost, choice in self._native.members(bytes(self._varies), self._budget):
            yield self._trimmed(parts), cost, choice

    def spelling(self, choice: bytes) -> Input:
        return from_parts(self._native.write(choice, True))

    def draw(self, generator: Random) -> Input:
        """Uniformly, unless a budget cuts the draw short."""
        starts = np.cumsum([0, *(len(slot.variants) for slot in self.slots)])
        chosen, spare = [], self._budget
        for index in generator.sample(range(len(self.slots)), len(self.slots)):
            affordable = [(place, cost) for place, (_, cost) in enumerate(self.slots[index].variants) if cost <= spare]
            if (drawn := generator.randrange(len(affordable) + 1)) < len(affordable):
                place, cost = affordable[drawn]
                chosen.append(starts[index] + place)
                spare -= cost
        return self.chosen(chosen)[0]

    def chosen(self, variants: Iterable[int]) -> tuple[Input, bytes]:
        """The member with these variants, which are numbered through all of the slots, and what `spelling` takes."""
        choice = np.array(sorted(variants), np.uintp).tobytes()
        return self._trimmed(self._native.write(choice, False)), choice

    def before(self, ends: Sequence[int]) -> Self:
        """The members that differ from the clean encoding only in slots that start before each part's given byte."""
        restricted = copy.copy(self)
        restricted._varies = [slot.start < ends[slot.part] for slot in self.slots]
        return restricted


class ListedEncodings(Encodings):
    """Where words are not independent. Each entry is an encoding, a spelling and a cost; texts are bytes until used."""

    def __init__(
        self, decoding: Decoding | None, ends_in_space: bool, listed: Sequence[tuple[bytes, bytes, int]]
    ) -> None:
        super().__init__(decoding, ends_in_space)
        self._listed = listed

    @classmethod
    def of_edits(cls, query: Query, alphabet: str, edits: int) -> Self:
        parts = parts_of(query.text)
        listed, missing_from = _core.edit_reach(query.encoder, query.unknown, parts, alphabet, edits, query.most)
        found = cls(query.decoding, query.ends_in_space, listed)
        if missing_from:
            is_full = sum(len(encoding) + len(spelling) for encoding, spelling, _ in listed) > _core.MEMBER_BYTES
            cause = Gap.TOO_LONG if is_full else Gap.TOO_MANY_SPELLINGS
            found.gap = (missing_from, Gap.TOO_MANY_MEMBERS if len(listed) >= query.most else cause)
        return found

    @classmethod
    def of_spellings(cls, query: Query, spellings: Iterable[tuple[Input, int]], gap: tuple[int, Gap]) -> Self:
        """Only the encodings of these spellings, given in order of cost: enough to look for a break, and no proof."""
        first: dict[bytes, tuple[bytes, int]] = {}
        for spelling, cost in spellings:
            encoding = query.encoder.encode(parts_of(spelling), query.unknown)
            first.setdefault(joined(encoding), (joined(parts_of(spelling)), cost))
        found = cls(query.decoding, query.ends_in_space, [(encoding, *rest) for encoding, rest in first.items()])
        found.gap = gap
        return found

    def count_within(self, budget: int) -> int:
        return bisect.bisect_right(self._listed, budget, key=lambda member: member[2])

    def choices(self) -> Iterator[Choice]:
        return ((self._trimmed(_parts(encoding)), cost, spelling) for encoding, spelling, cost in self._listed)

    def spelling(self, choice: bytes) -> Input:
        return from_parts(_parts(choice))

    def draw(self, generator: Random) -> Input:
        return self._trimmed(_parts(self._listed[generator.randrange(len(self._listed))][0]))


def exposing_spellings(threat: Threat, text: Input) -> list[Input]:
    """Some of the endless texts that cost nothing. The lightest come first, as the clearest counterexamples."""
    generator, shares = Random(0), [(step / _TRIED_FREE_CHANGES) ** 2 for step in range(1, _TRIED_FREE_CHANGES + 1)]
    changed = ([threat.free_changes(part, share, generator) for part in parts_of(text)] for share in [0, *shares])
    return [text, *map(from_parts, changed)]


def list_typos(threat: Threat, text: str) -> tuple[tuple[int, int, tuple[str, ...], bool], ...]:
    """For the C core: each word's range in bytes, its typos, and whether those are all of them."""
    words, copied, offset = [], 0, 0
    for start, end in threat.spans(text):
        word, typos, room = text[start:end], [], _MAX_LISTED_CHARACTERS
        for typo in threat.typos(word):
            room -= len(typo) + 1
            if room < 0:
                break
            typos.append(typo)
        first_byte = offset + len(text[copied:start].encode())
        copied, offset = end, first_byte + len(word.encode())
        words.append((first_byte, offset, tuple(typos), room >= 0))
    return tuple(words)


def count_choices(slots: Sequence[Sequence[int]], budget: int) -> int:
    """The ways to take at most one option from each slot, where a slot lists its options' costs."""
    if budget >= sum(max(costs, default=0) for costs in slots):
        return product([len(costs) + 1 for costs in slots])
    ways = [1] + [0] * budget
    for costs in slots:
        for total in range(budget, 0, -1):
            ways[total] += sum(ways[total - cost] for cost in costs if cost <= total)
    return sum(ways)


def _parts(joined: bytes) -> list[str]:
    return [part.decode() for part in joined.split(_END_OF_PART)[:-1]]


def joined(parts: Sequence[str]) -> bytes:
    return b"".join(part.encode() + _END_OF_PART for part in parts)
