"""The map that forgets obfuscations. csrc/core/text/skeleton.h says how it is applied."""

import dataclasses
import itertools
import string
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from robustnlp import _core
from robustnlp._once import cached_property
from robustnlp.surfaces._fold import Fold

DIRECTION_CONTROLS = "\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069"
# Each closes every override that is open.
PARAGRAPH_ENDS = "\n\r\x1c\x1d\x1e\x85\u2029"
_WITHOUT_CONTROLS = dict.fromkeys(map(ord, DIRECTION_CONTROLS))


@dataclasses.dataclass(frozen=True)
class Skeleton:
    """Each of the `classes` is some folded characters, of which the first is written for all.

    `directions` is the table of csrc/core/text/direction.h. What the first releases stored has none.
    """

    fold: Fold
    classes: tuple[str, ...]
    right_to_left: bool
    directions: bytes = dataclasses.field(default=b"", repr=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.fold, self.classes, self.right_to_left, self.directions)

    @cached_property
    def native(self) -> _core.Skeleton:
        members = sorted((ord(c), number) for number, members in enumerate(self.classes, 1) for c in members)
        table = np.array(members, np.uint32).reshape(-1)
        directions = np.frombuffer(self.directions, "<u4")
        return _core.Skeleton(self.fold.native, table, self.names, self.right_to_left, directions)

    @property
    def names(self) -> str:
        return "".join(members[0] for members in self.classes)

    @cached_property
    def class_of(self) -> Mapping[str, str]:
        """For each folded character that is not noise."""
        return {character: members[0] for members in self.classes for character in members}

    @property
    def reversing(self) -> str:
        """The override that shows what follows it backwards."""
        return "\u202d" if self.right_to_left else "\u202e"

    @cached_property
    def stand_ins(self) -> str:
        """One character for each set of those that do the same to the skeleton of a text with no direction controls.

        Those are left out.
        """
        fold, special = self.fold, DIRECTION_CONTROLS + PARAGRAPH_ENDS
        bases = {base for base, _ in fold.composed}
        listed = {*self.class_of, *bases, *fold.images, *fold.marks, *special}
        noise = next(c for c in map(chr, itertools.count(32)) if c not in listed)
        kinds: dict[tuple[object, ...], str] = {}
        # What is easiest to read comes first, and the ends of paragraphs last: they stand in for nothing else.
        for character in (noise, *self.names, "\u200b", *sorted(listed.difference(special)), *PARAGRAPH_ENDS):
            image = fold.images.get(character, character)
            seen = tuple((part,) if part in bases else self.class_of.get(part) for part in image)
            kinds.setdefault((seen, character if character in fold.marks else None), character)
        return "".join(kinds.values())

    @cached_property
    def signs(self) -> Mapping[str, list[str]]:
        """For each letter, the digits and signs of its class, if it has any."""
        found = ((letter, [c for c in members if not c.isalpha()]) for members in self.classes for letter in members)
        return {letter: signs for letter, signs in found if signs and letter.isalpha()}

    def is_local(self, text: str) -> bool:
        """Whether it has nothing that changes its neighbours. The skeleton of such texts follows from theirs."""
        return self.fold.marks.isdisjoint(text) and without_controls(text) == text

    def apply(self, texts: Sequence[str]) -> list[str]:
        return self.native.apply(tuple(texts))

    def shown(self, text: str) -> str:
        """In the order in which it is shown, and without direction controls. That keeps its skeleton."""
        return self.native.shown((text,))[0]

    def undoes(self, other: "Skeleton") -> bool:
        """Whether texts to which the other gives one skeleton are given one by this too."""
        return self is other or (
            (self.fold, self.right_to_left, self.directions) == (other.fold, other.right_to_left, other.directions)
            and self.class_of.keys() <= other.class_of.keys()
            and all(len({self.class_of.get(character) for character in members}) == 1 for members in other.classes)
        )

    def digit_of(self, name: str) -> str:
        """The first digit in a class, if it has one."""
        return next((digit for digit in string.digits if self.class_of.get(digit) == name), "")


def without_controls(text: str) -> str:
    return text.translate(_WITHOUT_CONTROLS)
