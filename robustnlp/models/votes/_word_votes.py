"""One bounded vote for each word. csrc/core/voting/ has the proofs."""

import bisect
import dataclasses
import hashlib
import itertools
import string
from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np
from numpy.typing import NDArray

from robustnlp import _core
from robustnlp._once import cached_property
from robustnlp._texts import digest
from robustnlp.models.votes._votes import Votes
from robustnlp.surfaces._surface import Surface, Threat

# Of a longer word, only the ends are edited in the search for a counterexample.
_LONGEST_EDITED = 64
# A word longer still is passed over, so that the verdict may be unknown.
_LONGEST_SPAN = 1000


@dataclasses.dataclass(eq=False, repr=False, kw_only=True)
class WordVotes(Votes):
    """`votes` has a row for each of the `words`, and a column for each class. `characters` says what a letter is."""

    classes: tuple[str, ...] = dataclasses.field()
    surface: Surface = dataclasses.field()
    biases: tuple[int, ...]
    words: tuple[str, ...]
    votes: NDArray[np.int16]
    characters: NDArray[np.int32]

    has_vocabulary = True

    @cached_property
    def native(self) -> _core.WordVotes:
        return _core.WordVotes(self.characters, self.words, self.votes.reshape(-1), np.array(self.biases, np.int64))

    @property
    def name_or_path(self) -> str:
        return f"the votes of {len(self.words):,} words"

    def fingerprint(self) -> str:
        tables = hashlib.sha256(self.votes.tobytes() + self.characters.tobytes()).hexdigest()
        return digest([self.words, self.biases, tables])

    def with_biases(self, biases: tuple[int, ...]) -> Self:
        return dataclasses.replace(self, biases=biases)

    def totals(self, texts: tuple[str, ...]) -> NDArray[np.int64]:
        return self.native.scores(texts)

    def read_back(self, texts: Sequence[str]) -> list[str]:
        return [" ".join(self.words[row - 1] for row in self.native.rows(text).tolist() if row) for text in texts]

    def knows_a_word(self, texts: Sequence[str]) -> list[bool]:
        has_votes: list[bool] = (self.totals(tuple(texts)) != self.biases).any(axis=1).tolist()
        return has_votes

    def covers(self, threat: Threat) -> bool:
        return threat.inner is threat and threat.unit in ("word edit", "edit")

    def radii(self, texts: tuple[str, ...], threat: Threat) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        winners, radii = self.native.radii(texts, threat.unit == "edit").T
        return winners, radii

    def voters(self, text: str, winner: int, rival: int) -> list[tuple[str, int]]:
        uses = np.bincount(self.native.rows(text), minlength=len(self.words) + 1)[1:]
        gains = uses * (self.votes[:, winner].astype(np.int64) - self.votes[:, rival])
        return [(self.words[row], int(gains[row])) for row in np.flatnonzero(uses).tolist()]

    def break_text(self, text: str, threat: Threat, most: int) -> tuple[str, int] | None:
        winner, found = self.winner(text), None
        attack = self._typos if threat.unit == "edit" else self._word_edits
        for rival in np.argsort(-self.totals((text,))[0], kind="stable")[1:].tolist():
            for cost, changed in zip(range(1, most + 1), attack(text, threat, winner, rival), strict=False):
                if self.winner(changed) != winner:
                    found, most = (changed, cost), cost - 1
                    break
        return found

    @cached_property
    def _alphabet(self) -> str:
        """A character for each thing that writing one can do: the last two make a word unknown, and a gap."""
        known = set("".join(self.words))
        strange = (c for c in (*string.ascii_lowercase, *map(chr, range(0x4E00, 0xA000))) if c not in known)
        return "".join(sorted(known)) + next(strange, "") + " "

    def _gains(self, text: str, winner: int, rival: int) -> NDArray[np.int64]:
        rows = self.native.rows(text).astype(np.int64)
        gains, votes = np.zeros(len(rows), np.int64), self.votes[rows[rows > 0] - 1].astype(np.int64)
        gains[rows > 0] = votes[:, winner] - votes[:, rival]
        return gains

    def _word_edits(self, text: str, threat: Threat, winner: int, rival: int) -> Iterator[str]:
        """The text after each of the worst edits in turn, which `rn_word_radius` adds up."""
        harms = self.votes[:, rival].astype(np.int64) - self.votes[:, winner]
        worst = self.words[harms.argmax()] if harms.max(initial=0) > 0 else ""
        spans, gains = threat.spans(text), self._gains(text, winner, rival)
        cuts = [0, *(end for span in spans for end in span), len(text)]
        pieces = [text[start:end] for start, end in itertools.pairwise(cuts)]
        for index in np.argsort(-gains, kind="stable")[: np.count_nonzero(gains > 0)]:
            pieces[2 * index + 1] = worst
            yield "".join(pieces)
        while worst:
            pieces.append(f" {worst}")
            yield "".join(pieces)

    def _typos(self, text: str, threat: Threat, winner: int, rival: int) -> Iterator[str]:
        """The text after the worst single edit, again and again."""
        letters = ["", *(self._alphabet if threat.writes_any_character else threat.alphabet)]
        spans, losses = threat.spans(text), self._losses(text, winner, rival)
        while True:
            edits = []
            for start, end in _weak_spans(len(text), spans, losses):
                if end - start > _LONGEST_SPAN:
                    continue
                old = text[start:end]
                for at in (at for at in range(len(old) + 1) if min(at, len(old) - at) <= _LONGEST_EDITED):
                    typos = tuple(old[:at] + new + old[at + gone :] for new in letters for gone in (1, 0))
                    totals = self.totals((old, *typos))
                    margins = totals[:, winner] - totals[:, rival]
                    best = int(margins[1:].argmin())
                    edits.append((int(margins[best + 1] - margins[0]), start, end, typos[best]))
            change, start, end, typo = min(edits, key=lambda edit: edit[:3], default=(0, 0, 0, ""))
            if change >= 0:
                return
            text = text[:start] + typo + text[end:]
            yield text
            # Only the edited words, and the one after them, have new losses. One more is read before them.
            spans = threat.spans(text)
            first = max(bisect.bisect(spans, (start, start)) - 2, 0)
            last = min(bisect.bisect(spans, (start + len(typo), len(text))) + 1, len(spans))
            fresh = self._losses(text[spans[first][0] : spans[last - 1][1]] if spans else "", winner, rival)
            kept = first + (first > 0)
            losses = np.concatenate([losses[:kept], fresh[kept - first :], losses[len(losses) - len(spans) + last :]])

    def _losses(self, text: str, winner: int, rival: int) -> NDArray[np.int32]:
        """For each word, what the winner's margin can lose by one edit of it, and by joining it to the word before."""
        return self.native.typo_losses(text, winner).reshape(-1, 2, len(self.classes))[:, :, rival]


def _weak_spans(length: int, spans: list[tuple[int, int]], losses: NDArray[np.int32]) -> Iterator[tuple[int, int]]:
    """Where one edit does most: to a word, by joining two, and by writing one where there is room."""
    if not spans or spans[0][0] > 0:
        yield 0, 0
    elif spans[-1][1] < length:
        yield length, length
    else:
        gaps = itertools.pairwise(spans)
        yield from [(end + 1, end + 1) for (_, end), (start, _) in gaps if start - end > 1][:1]
    if spans:
        alone, joined = losses.argmax(axis=0).tolist()
        yield spans[alone]
        if joined:
            yield spans[joined - 1][0], spans[joined][1]
