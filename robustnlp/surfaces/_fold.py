"""A table that undoes disguises. csrc/core/text/fold.h says how it is applied."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np

from robustnlp import _core
from robustnlp._once import cached_property

IMAGE_LENGTH = 3
_NO_POINT = 2**32 - 1


@dataclasses.dataclass(frozen=True)
class Fold:
    """`entries` and `pairs` are as in an encoder's file. With an `alphabet`, the fold also reduces a text to that."""

    entries: bytes = dataclasses.field(repr=False)
    pairs: bytes = dataclasses.field(repr=False)
    alphabet: str = ""

    @classmethod
    def of(cls, images: Mapping[str, str], composed: Mapping[tuple[str, str], str]) -> Self:
        entries = [
            [ord(character), *map(ord, image), *[_NO_POINT] * (IMAGE_LENGTH - len(image))]
            for character, image in sorted(images.items())
        ]
        pairs = sorted((ord(mark), ord(base), ord(letter)) for (base, mark), letter in composed.items())
        return cls(np.array(entries, "<u4").tobytes(), np.array(pairs, "<u4").tobytes())

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.entries, self.pairs, self.alphabet)

    @cached_property
    def native(self) -> _core.Fold:
        return _core.Fold(np.frombuffer(self.entries, "<u4"), np.frombuffer(self.pairs, "<u4"), self.alphabet)

    @cached_property
    def images(self) -> dict[str, str]:
        """Of the characters that do not stay as they are."""
        rows = np.frombuffer(self.entries, "<u4").reshape(-1, 1 + IMAGE_LENGTH).tolist()
        return {chr(point): "".join(chr(part) for part in image if part != _NO_POINT) for point, *image in rows}

    @cached_property
    def composed(self) -> dict[tuple[str, str], str]:
        rows = np.frombuffer(self.pairs, "<u4").reshape(-1, 3).tolist()
        return {(chr(base), chr(mark)): chr(letter) for mark, base, letter in rows}

    @cached_property
    def marks(self) -> frozenset[str]:
        return frozenset(mark for _, mark in self.composed)

    @cached_property
    def look_alikes(self) -> dict[str, list[str]]:
        """For each image, the other characters that fold to it in every context."""
        found: dict[str, list[str]] = {}
        for character, image in self.images.items():
            if character not in self.marks:
                found.setdefault(image, []).append(character)
        return found

    @cached_property
    def stand_ins(self) -> str:
        """One character for each set of those that a reducing fold treats alike, wherever they stand."""
        return self.representatives(self.alphabet, {"'": "'"} | dict.fromkeys("0123456789", "0"))

    def representatives(self, told_apart: Iterable[str], groups: Mapping[str, str]) -> str:
        """One character from each set of characters that are alike once they are folded.

        After the fold, each character of `told_apart` is unlike any other, those that `groups` maps to one value are
        alike, and so are all the remaining ones.
        """
        distinct = {*told_apart, *(base for base, _ in self.composed)}
        # This one stands for every character that no table mentions.
        rest = next(c for c in map(chr, range(32, 0xD800)) if not (c in distinct or c in groups or c in self.images))
        kinds: dict[tuple[object, ...], str] = {}
        for character in (*sorted(distinct), *groups, rest, *self.images, *sorted(self.marks)):
            image = self.images.get(character, character)
            seen = tuple(part if part in distinct else (groups.get(part),) for part in image)
            kinds.setdefault((seen, character if character in self.marks else None), character)
        return "".join(sorted(kinds.values()))

    def without_ligatures(self) -> Self:
        """Folds a ligature to its first letter alone, so that one edit cannot write two letters."""
        return self.of({character: image[:1] for character, image in self.images.items()}, self.composed)

    def apply(self, texts: Sequence[str]) -> list[str]:
        return self.native.apply(tuple(texts))

    def undoes(self, other: "Fold") -> bool:
        """Whether texts that the other folds alike are folded alike by this one."""
        return (self.entries, self.pairs) == (other.entries, other.pairs) and not other.alphabet
