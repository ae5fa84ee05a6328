"""Reaches that are no product of independent words, and so are held as lists."""

import bisect
import itertools
import random
from collections.abc import Iterator, Sequence
from typing import Any

from robustnlp import _core
from robustnlp._texts import Input, from_parts, parts_of
from robustnlp.encoding._reach import Gap, Reach
from robustnlp.encoding._stages import Stages
from robustnlp.surfaces._disguises import Disguises
from robustnlp.surfaces._edits import Edits

_END_OF_PART = b"\xff"
_TRIED_DISGUISES = 64
_TRIED_WITHOUT_DISGUISE = 192


class ListedReach(Reach):
    """Each member is an encoding, a spelling and a cost. Texts are bytes, until they are asked for."""

    _listed: Sequence[tuple[bytes, bytes, int]]

    @property
    def count(self) -> int:
        return len(self._listed)

    @property
    def _clean(self) -> Input:
        return self._encoding(0)

    def _count(self, budget: int) -> int:
        return bisect.bisect_right(self._listed, budget, key=lambda member: member[2])

    def _choices(self) -> Iterator[tuple[Input, int, Any]]:
        return ((self._encoding(index), cost, index) for index, (_, _, cost) in enumerate(self._listed))

    def _draw(self, generator: random.Random) -> Input:
        return self._encoding(generator.randrange(self.count))

    def _spelling(self, choice: int) -> Input:
        return from_parts(_parts(self._listed[choice][1]))

    def _encoding(self, index: int) -> Input:
        return self._trimmed(_parts(self._listed[index][0]))


class EditReach(ListedReach):
    def __init__(self, encoder: Stages, unknown: str, surface: Edits, text: Input, most: int) -> None:
        super().__init__(encoder, unknown)
        self._listed, missing_from = _core.edit_reach(
            encoder._native, unknown, parts_of(text), surface.alphabet, surface.k, most
        )
        if missing_from:
            is_full = sum(len(encoding) + len(spelling) for encoding, spelling, _ in self._listed) > _core.MEMBER_BYTES
            cause = Gap.TOO_MANY_MEMBERS if self.count >= most else Gap.TOO_LONG if is_full else Gap.TOO_MANY_SPELLINGS
            self._gap = (missing_from, cause)


class ExposedReach(ListedReach):
    """Some of the endless encodings, where an encoder does not undo the disguises: enough to look for a break."""

    def __init__(self, encoder: Stages, unknown: str, surface: Disguises, text: Input, inner: Reach) -> None:
        super().__init__(encoder, unknown)
        self._gap = (0, Gap.OPEN_TO_DISGUISES)
        generator = random.Random(0)
        # The lightest come first, as they make the clearest counterexamples.
        spellings = [
            (
                from_parts(
                    [surface._disguised(part, (step / _TRIED_DISGUISES) ** 2, generator) for part in parts_of(text)]
                ),
                0,
            )
            for step in range(_TRIED_DISGUISES + 1)
        ]
        for _, cost, choice in itertools.islice(inner._choices(), 1, _TRIED_WITHOUT_DISGUISE):
            spellings.append((inner._spelling(choice), cost))
        found: dict[bytes, tuple[bytes, int]] = {}
        for spelling, cost in spellings:
            encoding = encoder._native.encode(parts_of(spelling), unknown)
            found.setdefault(_joined(encoding), (_joined(parts_of(spelling)), cost))
        self._listed = [(encoding, *rest) for encoding, rest in found.items()]


def _parts(joined: bytes) -> list[str]:
    return [part.decode() for part in joined.split(_END_OF_PART)[:-1]]


def _joined(parts: Sequence[str]) -> bytes:
    return b"".join(part.encode() + _END_OF_PART for part in parts)
