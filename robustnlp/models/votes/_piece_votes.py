"""One-sided votes, cast by the pieces of a text's skeleton. csrc/core/voting/pieces.h has the proof."""

import bisect
import dataclasses
import functools
import hashlib
from collections.abc import Iterator
from typing import Self

import numpy as np
from numpy.typing import NDArray

from robustnlp import _core
from robustnlp._once import cached_property
from robustnlp._texts import digest
from robustnlp.models.votes._votes import Votes
from robustnlp.surfaces._skeleton import Skeleton, without_controls
from robustnlp.surfaces._surface import Surface, Threat

_WEAK_LETTERS = 4


@dataclasses.dataclass(eq=False, repr=False, kw_only=True)
class PieceVotes(Votes):
    """Each of the `pieces` adds its vote to the class `protect`, and nothing adds to the other.

    A text with direction controls is read twice, as it is shown and as it is stored, and the higher sum counts. No
    obfuscation changes the first, and no control that an edit or the padding writes changes the second.
    """

    classes: tuple[str, ...] = dataclasses.field()
    surface: Surface = dataclasses.field()
    biases: tuple[int, ...]
    protect: int = dataclasses.field()
    pieces: tuple[str, ...]
    votes: NDArray[np.uint16]
    skeleton: Skeleton

    def __post_init__(self) -> None:
        fold = self.skeleton.fold
        # An accent that was also a letter could be swallowed by what the attacker writes before it.
        if any(fold.images.get(mark, mark) for mark in fold.marks):
            raise ValueError("one-sided votes need a fold in which no accent is also a character of its own")

    @cached_property
    def native(self) -> _core.PieceVotes:
        return _core.PieceVotes(self.pieces, self.votes)

    @property
    def name_or_path(self) -> str:
        return f"the one-sided votes of {len(self.pieces):,} pieces for {self.classes[self.protect]!r}"

    def fingerprint(self) -> str:
        fold = self.skeleton.fold
        tables = hashlib.sha256(self.votes.tobytes() + fold.entries + fold.pairs).hexdigest()
        return digest([self.pieces, self.biases, self.protect, self.skeleton.classes, tables])

    def with_biases(self, biases: tuple[int, ...]) -> Self:
        return dataclasses.replace(self, biases=biases)

    def totals(self, texts: tuple[str, ...]) -> NDArray[np.int64]:
        totals = np.tile(np.array(self.biases, np.int64), (len(texts), 1))
        totals[:, self.protect] += self.native.totals(self._strongest_skeletons(texts))[:, 0]
        return totals

    def covers(self, threat: Threat) -> bool:
        attack = threat.unpadded
        is_undone = attack.inner is attack or (attack.skeleton is not None and self.skeleton.undoes(attack.skeleton))
        return is_undone and attack.unit in ("edit", None)

    def radii(self, texts: tuple[str, ...], threat: Threat) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        is_shown = threat.unpadded.skeleton is not None
        skeletons = self.skeleton.apply(texts if is_shown else [without_controls(text) for text in texts])
        if threat.is_padded and self.skeleton.fold.marks:
            # Padding that starts with an accent can change the last letter.
            skeletons = [letters[:-1] for letters in skeletons]
        # A tie goes to the first class.
        least = self.biases[1 - self.protect] - self.biases[self.protect] + self.protect
        radii = self.native.radii(tuple(skeletons), np.array([self._width(text) for text in texts], np.uint8), least)
        return self.totals(texts).argmax(axis=1), radii[:, 0].clip(max=0) if threat.unit is None else radii[:, 0]

    def voters(self, text: str, winner: int, rival: int) -> list[tuple[str, int]]:
        (letters,) = self._strongest_skeletons((text,))
        grid, sign = self._grid(letters), 1 if winner == self.protect else -1
        return [(letters[at : at + more + 1], sign * int(grid[at, more])) for at, more in np.argwhere(grid).tolist()]

    def break_text(self, text: str, threat: Threat, most: int) -> tuple[str, int] | None:
        if threat.unpadded.skeleton is not None:
            text = self.skeleton.shown(text)
        inner = threat.inner
        letters = self.skeleton.names + " " if inner.writes_any_character else without_controls(inner.alphabet)
        cost = 0
        while self.winner(text) == self.protect:
            typos = tuple(self._typos(text, letters)) if cost < most else ()
            if not typos:
                return None
            text, cost = typos[self.totals(typos)[:, self.protect].argmin()], cost + 1
        return text, cost

    def _width(self, text: str) -> int:
        """The most letters that one edit can spoil: those of a character and, by an accent, the letter before it."""
        wide = _wide_characters(self.skeleton)
        return max(map(wide.__getitem__, wide.keys() & set(text)), default=1) + bool(self.skeleton.fold.marks)

    def _strongest_skeletons(self, texts: tuple[str, ...]) -> tuple[str, ...]:
        skeletons = self.skeleton.apply(texts)
        for index, text in enumerate(texts):
            if not text.isascii() and (stored := without_controls(text)) != text:
                both = (skeletons[index], *self.skeleton.apply([stored]))
                skeletons[index] = both[self.native.totals(both).argmax()]
        return tuple(skeletons)

    def _grid(self, letters: str) -> NDArray[np.int64]:
        return self.native.grid(letters).reshape(-1, _core.LONGEST_PIECE).astype(np.int64)

    def _typos(self, text: str, letters: str) -> Iterator[str]:
        """Single edits at the letters that the heaviest pieces hold."""
        grid = self._grid(self.skeleton.apply([text])[0])
        loads = np.zeros(len(grid) + _core.LONGEST_PIECE, np.int64)
        for offset in range(_core.LONGEST_PIECE):
            loads[offset : offset + len(grid)] += grid[:, offset:].sum(axis=1)

        def letters_in(length: int) -> int:
            return len(self.skeleton.apply([text[:length]])[0])

        for letter in np.argsort(-loads[: len(grid)], kind="stable")[:_WEAK_LETTERS].tolist():
            at = bisect.bisect_right(range(1, len(text)), letter, key=letters_in)
            yield from (text[:at] + new + text[at + gone :] for new in ("", *letters) for gone in (1, 0))


@functools.lru_cache(maxsize=64)
def _wide_characters(skeleton: Skeleton) -> dict[str, int]:
    """Those that fold to several letters, and to how many."""
    letters = {*skeleton.class_of, *(base for base, _ in skeleton.fold.composed)}
    counts = {c: sum(part in letters for part in image) for c, image in skeleton.fold.images.items()}
    return {character: count for character, count in counts.items() if count > 1}
