"""One-sided votes, cast by the pieces of a text's skeleton. csrc/core/voting/stretches.h has the proof."""

import bisect
import copy
import dataclasses
import functools
import hashlib
from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np
from numpy.typing import NDArray

from robustnlp import _core
from robustnlp._once import cached_property
from robustnlp._texts import digest
from robustnlp.models.votes._votes import Votes
from robustnlp.surfaces._skeleton import Skeleton, without_controls
from robustnlp.surfaces._surface import Surface, Threat

_WEAK_LETTERS = 3
# Characters on each side of an edit, by which the search for a counterexample chooses what to write.
_CONTEXT = 24
_BLOCK = 1 << 16


@dataclasses.dataclass(eq=False, repr=False, kw_only=True)
class PieceVotes(Votes):
    """The class `protect` scores as the text's best stretch does: its `pieces`' votes, less `drift` for each letter.

    A text with direction controls is read twice, as it is shown and as it is stored, and the higher score counts. No
    obfuscation changes the first, and no control that an edit or the padding writes changes the second.
    """

    classes: tuple[str, ...] = dataclasses.field()
    surface: Surface = dataclasses.field()
    biases: tuple[int, ...]
    protect: int = dataclasses.field()
    pieces: tuple[str, ...]
    votes: NDArray[np.int16]
    skeleton: Skeleton
    drift: int = 0

    def __post_init__(self) -> None:
        fold = self.skeleton.fold
        # An accent that was also a letter could be swallowed by what the attacker writes before it.
        if any(fold.images.get(mark, mark) for mark in fold.marks):
            raise ValueError("one-sided votes need a fold in which no accent is also a character of its own")
        if any(len(fold.images.get(chr(point), "")) > 1 for point in range(128)):
            raise ValueError("one-sided votes need a fold in which no ASCII character is several letters")

    @cached_property
    def native(self) -> _core.PieceVotes:
        # A pickle of release 2cb1234 has unsigned votes.
        return _core.PieceVotes(self.pieces, self.votes.astype(np.int16), self.drift)

    @property
    def name_or_path(self) -> str:
        return f"the one-sided votes of {len(self.pieces):,} pieces for {self.classes[self.protect]!r}"

    @property
    def threshold(self) -> int:
        """The least of `stretch_scores` that is flagged. A tie goes to the first class."""
        return self.biases[1 - self.protect] - self.biases[self.protect] + self.protect

    def fingerprint(self) -> str:
        fold = self.skeleton.fold
        tables = hashlib.sha256(self.votes.tobytes() + fold.entries + fold.pairs + self.skeleton.directions).hexdigest()
        # Without a drift, it is what stored checkpoints know the votes by.
        drift = [self.drift] if self.drift else []
        return digest([self.pieces, self.biases, self.protect, self.skeleton.classes, tables, *drift])

    def with_biases(self, biases: tuple[int, ...]) -> Self:
        moved = copy.copy(self)
        vars(moved).update(vars(self), biases=biases)
        return moved

    def with_threshold(self, least: int) -> Self:
        """The same votes, which flag from this score up."""
        return self.with_biases((0, 1 - least) if self.protect else (-least, 0))

    def stretch_scores(self, texts: Sequence[str]) -> NDArray[np.int64]:
        """The score of each text's best stretch, in units and without the biases. It is zero or more."""
        return self.native.stretches(self._strongest_skeletons(texts))[:, 0]

    def totals(self, texts: tuple[str, ...]) -> NDArray[np.int64]:
        totals = np.tile(np.array(self.biases, np.int64), (len(texts), 1))
        totals[:, self.protect] += self.stretch_scores(texts)
        return totals

    def read_back(self, texts: Sequence[str]) -> list[str]:
        return self.skeleton.apply(texts)

    def covers(self, threat: Threat) -> bool:
        attack = threat.unpadded
        is_undone = attack.inner is attack or (attack.skeleton is not None and self.skeleton.undoes(attack.skeleton))
        return is_undone and attack.unit in ("edit", None)

    def radii(self, texts: tuple[str, ...], threat: Threat) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        winners = self.totals(texts).argmax(axis=1)
        rows, radii = np.flatnonzero(winners == self.protect), np.full(len(texts), -1)
        radii[rows] = self._radii([texts[row] for row in rows.tolist()], threat)
        return winners, radii.clip(max=0) if threat.unit is None else radii

    def voters(self, text: str, winner: int, rival: int) -> list[tuple[str, int]]:
        (letters,) = skeletons = self._strongest_skeletons((text,))
        ((_, start, end),), uses = self.native.stretches(skeletons).tolist(), np.zeros(len(self.pieces) + 1, np.int64)
        for at in range(start, end, _BLOCK):
            before = min(at - start, _core.LONGEST_PIECE)
            found = self._pieces_in(letters[at - before : min(at + _BLOCK, end)])[before:]
            uses += np.bincount(found.reshape(-1), minlength=len(uses))
        cast = [(self.pieces[p], int(uses[p + 1]) * int(self.votes[p])) for p in np.flatnonzero(uses[1:]).tolist()]
        cast.append((f"({end - start:,} letters)", -self.drift * (end - start)))
        return [(voter, vote if winner == self.protect else -vote) for voter, vote in cast]

    def break_text(self, text: str, threat: Threat, most: int) -> tuple[str, int] | None:
        if threat.unpadded.skeleton is not None:
            text = self.skeleton.shown(text)
        inner = threat.inner
        letters = self.skeleton.names + " " if inner.writes_any_character else without_controls(inner.alphabet)
        cost = 0
        while self.winner(text) == self.protect:
            typos = list(self._typos(text, letters)) if cost < most else []
            if not typos:
                return None
            radii = self._radii(typos, threat)
            best = np.lexsort((self.stretch_scores(typos), radii))[0]
            text, cost = typos[best], cost + 1
            if radii[best] >= most - cost:
                return None
        return text, cost

    def _radii(self, texts: Sequence[str], threat: Threat) -> NDArray[np.int64]:
        is_shown, has_marks = threat.unpadded.skeleton is not None, bool(self.skeleton.fold.marks)
        skeletons = self.skeleton.apply(texts if is_shown else [without_controls(text) for text in texts])
        if threat.is_padded and has_marks:
            # Padding that starts with an accent can change the last letter.
            skeletons = [letters[:-1] for letters in skeletons]
        wide = _wide_characters(self.skeleton)
        # An edit spoils the letters of one character and, by an accent, the letter before it.
        widths = [1 if text.isascii() else max(wide.get(character, 1) for character in set(text)) for text in texts]
        spoilt = np.array(widths, np.uint8) + np.uint8(has_marks)
        # It writes as many for the new character, and leaves part of a run on each side: `aa` becomes `afia`.
        written = max(wide.values(), default=1) + has_marks + 2
        return self.native.radii(tuple(skeletons), spoilt, written, self.threshold)[:, 0]

    def _strongest_skeletons(self, texts: Sequence[str]) -> tuple[str, ...]:
        skeletons = self.skeleton.apply(texts)
        for index, text in enumerate(texts):
            if not text.isascii() and (stored := without_controls(text)) != text:
                both = (skeletons[index], *self.skeleton.apply([stored]))
                skeletons[index] = both[self.native.stretches(both)[:, 0].argmax()]
        return tuple(skeletons)

    def _pieces_in(self, letters: str) -> NDArray[np.uint32]:
        """For each letter, the piece of each length that ends there, counted from 1."""
        return self.native.find(letters).reshape(-1, _core.LONGEST_PIECE)

    def _votes_in(self, letters: str) -> NDArray[np.int64]:
        found = self._pieces_in(letters)
        votes = np.zeros(found.shape, np.int64)
        votes[found > 0] = self.votes[found[found > 0] - 1]
        return votes

    def _typos(self, text: str, letters: str) -> Iterator[str]:
        """For each weak letter, the text after the edit there that leaves the fewest votes around it."""

        def letters_in(length: int) -> int:
            return len(self.skeleton.apply([text[:length]])[0])

        for letter in self._weak_letters(self.skeleton.apply([text])[0]):
            at = bisect.bisect_right(range(1, len(text)), letter, key=letters_in)
            edits = [(new, at + gone) for new in ("", *letters) for gone in (1, 0)]
            nearby = [text[max(at - _CONTEXT, 0) : at] + new + text[rest : at + _CONTEXT] for new, rest in edits]
            skeletons = self.skeleton.apply(nearby)
            starts = np.cumsum([0, *(len(found) + 1 for found in skeletons[:-1])])
            gains = self._votes_in(" ".join(skeletons) + " ").sum(axis=1) - self.drift
            new, rest = edits[np.add.reduceat(gains, starts).argmin()]
            yield text[:at] + new + text[rest:]

    def _weak_letters(self, letters: str) -> list[int]:
        """Those that bear the most votes: in the best stretch, and where a stretch first reaches the threshold."""
        ((_, start, end),) = self.native.stretches((letters,)).tolist()
        ((_, _, reached),) = self.native.stretches((letters,), self.threshold).tolist()
        weak = []
        for first, last in ((start, end), (max(reached - _core.LONGEST_PIECE, 0), reached)):
            votes = self._votes_in(letters[first : last + _core.LONGEST_PIECE])
            loads = votes.sum(axis=1)
            for back in range(1, _core.LONGEST_PIECE):
                loads[:-back] += votes[back:, back:].sum(axis=1)
            weak += (first + np.argsort(-loads[: last - first], kind="stable")[:_WEAK_LETTERS]).tolist()
        return list(dict.fromkeys(weak))


@functools.lru_cache(maxsize=64)
def _wide_characters(skeleton: Skeleton) -> dict[str, int]:
    """Those that fold to several letters, and to how many."""
    letters = {*skeleton.class_of, *(base for base, _ in skeleton.fold.composed)}
    counts = {c: sum(part in letters for part in image) for c, image in skeleton.fold.images.items()}
    return {character: count for character, count in counts.items() if count > 1}
