"""Training texts as arrays: the pieces that may vote, and where they stand."""

import collections
import dataclasses
from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np
from numpy.typing import NDArray

from robustnlp.surfaces._skeleton import Skeleton

LONGEST = 5
# Of each length, the commonest are kept. This bounds the memory that does not go with the number of letters.
_MOST_PIECES = 150_000
_BLOCK = 1 << 18
_MOST_LETTERS = 1 << 30


@dataclasses.dataclass(frozen=True)
class PieceCorpus:
    """The pieces are those of the flagged texts, shortest first, after an empty one.

    A piece without its first letter is a piece too. So the longest that ends at a letter tells of all that do.
    """

    pieces: list[str]
    lengths: NDArray[np.uint8]
    shorter: NDArray[np.uint32]
    """For each piece, the one without its first letter."""
    longest: NDArray[np.uint32]
    """For each letter: of the flagged texts, the harmless ones, and the distinct words, with a gap before each."""
    flagged: NDArray[np.int64]
    """The gap before each flagged text, and the one after the last. So too for the next two."""
    harmless: NDArray[np.int64]
    words: NDArray[np.int64]
    word_counts: NDArray[np.int64]

    @classmethod
    def of(cls, flagged: Sequence[str], harmless: Sequence[str], skeleton: Skeleton) -> Self:
        texts = [*flagged, *harmless]
        words = collections.Counter(word for text in texts for word in text.split())
        letters, gaps = _laid_end_to_end(skeleton.apply([*texts, *words]), skeleton.names)
        parts = gaps[: len(flagged) + 1], gaps[len(flagged) : len(texts) + 1], gaps[len(texts) :]
        found = _find_pieces(letters, int(gaps[len(flagged)]), " " + skeleton.names)
        return cls(*found, *parts, np.fromiter(words.values(), np.int64, len(words)))

    def uses(self, gaps: NDArray[np.int64], weights: NDArray[np.int64] | None = None) -> NDArray[np.float64]:
        """How often each piece stands between these gaps, with each text counted as often as `weights` says."""
        uses = np.zeros(len(self.pieces))
        for block in _blocks(int(gaps[0]), int(gaps[-1])):
            places = np.arange(block.start, block.stop)
            counts = None if weights is None else weights[gaps.searchsorted(places, "right") - 1]
            uses += np.bincount(self.longest[block], counts, len(uses))
        for length in range(LONGEST, 1, -1):
            pieces = np.flatnonzero(self.lengths == length)
            uses += np.bincount(self.shorter[pieces], uses[pieces], len(uses))
        return uses


def _laid_end_to_end(skeletons: list[str], names: str) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
    """The letters as numbers from 1, with a 0 for each gap, and the places of the gaps."""
    gaps = np.cumsum([0, *(len(letters) + 1 for letters in skeletons)])
    if gaps[-1] > _MOST_LETTERS:
        raise ValueError(
            f"one-sided votes learn from at most {_MOST_LETTERS:,} letters: train on a sample of the texts"
        )
    numbers = {ord(name): number for number, name in enumerate(" " + names)}
    return np.frombuffer(" ".join(["", *skeletons, ""]).translate(numbers).encode("ascii"), np.uint8), gaps


def _find_pieces(
    letters: NDArray[np.uint8], counted: int, names: str
) -> tuple[list[str], NDArray[np.uint8], NDArray[np.uint32], NDArray[np.uint32]]:
    """Grows the pieces of the first `counted` letters leftwards, one letter at a time."""
    pieces, shorter, longest = ["", *names[1:]], [0] * len(names), letters.astype(np.uint32)
    first = 1  # Of the pieces that were found last.

    def grown(block: slice, length: int) -> NDArray[np.int64]:
        """For each letter, a number for the piece of this length that ends there. Gaps are in no piece."""
        ends: NDArray[np.int64] = (longest[block].astype(np.int64) - first + 1).clip(0)
        return ends * len(names) + letters[block.start - length + 1 : block.stop - length + 1]

    for length in range(2, LONGEST + 1):
        counts = np.zeros((len(pieces) - first + 1, len(names)), np.int32)
        for block in _blocks(length - 1, counted):
            np.add.at(counts.reshape(-1), grown(block, length), np.int32(1))
        counts[0] = counts[:, 0] = 0
        kept = np.flatnonzero(counts)
        kept = np.sort(kept[np.argsort(-counts.flat[kept], kind="stable")[:_MOST_PIECES]])
        numbers = np.zeros(counts.size, np.uint32)
        numbers[kept] = np.arange(len(pieces), len(pieces) + len(kept))
        for block in _blocks(length - 1, len(letters)):
            np.maximum(longest[block], numbers[grown(block, length)], out=longest[block])
        ends, starts = (kept // len(names) + first - 1).tolist(), (kept % len(names)).tolist()
        first = len(pieces)
        pieces += [names[start] + pieces[end] for start, end in zip(starts, ends, strict=True)]
        shorter += ends
    return pieces, np.array(list(map(len, pieces)), np.uint8), np.array(shorter, np.uint32), longest


def _blocks(start: int, stop: int) -> Iterator[slice]:
    return (slice(at, min(at + _BLOCK, stop)) for at in range(start, stop, _BLOCK))
