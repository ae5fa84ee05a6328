"""The step from an encoding, made of representatives, to the text that a model reads."""

import abc
import hashlib
import itertools
import math
import operator
import pickle
import secrets
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, cast

from robustnlp import _core
from robustnlp._texts import Input

# A lattice takes a hundred times the memory of its text. The number is even, so that no pair is parted.
_LATTICES_AT_ONCE = 2048


class Piece(NamedTuple):
    """A stretch of text: what may stand there, best-ranked first, and the n-gram decoder's probability for each."""

    options: tuple[str, ...]
    probabilities: tuple[float, ...]


Block = tuple[Piece, ...]
Chosen = tuple[Piece, int | None]


class Decoder(abc.ABC):
    """Chooses from context which member of each word's cluster to write. Pass one to `Encoder.build` as `decoder`.

    It is shown the clusters and never the spelling, so certificates stand, provided that the same pieces always get the
    same answer. An encoder with a decoder of your own can be pickled, but neither saved nor certified with a
    checkpoint, as a file holds no code.
    """

    @abc.abstractmethod
    def choose(self, pieces: Sequence[Piece]) -> Sequence[int | None]:
        """For each piece the index of an option or, where there are several, None to write the word as unknown.

        Joined, the pieces are a text, or up to 64 words of a long one. The texts of a pair come one at a time, and a
        cluster that they share is then written as the word that was chosen for it most often.
        """

    def _choose_all(self, blocks: Sequence[Block], confidence: float) -> list[Sequence[int | None]]:
        # One block at a time, so that no answer can depend on its batch mates.
        return [self._checked(self.choose(block), block) for block in blocks]

    def _checked(self, chosen: Any, block: Block) -> list[int | None]:
        try:
            indices = [None if index is None else operator.index(index) for index in chosen]
            counts = zip(indices, (len(piece.options) for piece in block), strict=True)
            if all(count > 1 if index is None else 0 <= index < count for index, count in counts):
                return indices
        except (TypeError, ValueError):
            pass
        raise ValueError(
            f"{type(self).__name__}.choose must return the index of an option for each of the {len(block)} pieces, "
            f"not {chosen!r:.80}"
        )

    def _stored(self) -> dict[str, Any] | None:
        """What an encoder's file holds of it, if a file can."""
        return None

    def _open(self, folder: str) -> None:  # noqa: B027
        """Get ready, after being read from a file in this folder."""

    def _identity(self) -> str:
        try:
            return hashlib.sha256(pickle.dumps(self)).hexdigest()
        except (pickle.PicklingError, AttributeError, TypeError):
            return secrets.token_hex()

    @property
    def _description(self) -> str:
        return type(self).__name__


class Decoding:
    """The n-gram decoder alone or, with a `chooser`, that decoder's choice among the n-gram decoder's candidates.

    With a `pair_confidence`, the texts of a pair are decoded together: see csrc/core/decoding/pairs.h.
    """

    def __init__(
        self,
        ngram: _core.Decoder,
        chooser: Decoder | None,
        confidence: float,
        pair_confidence: float | None,
        unknown: str,
    ) -> None:
        self._ngram, self._chooser, self.unknown = ngram, chooser, unknown
        self._confidence, self._pair_confidence = confidence, pair_confidence

    @property
    def pools_pairs(self) -> bool:
        return self._pair_confidence is not None

    def inputs(
        self,
        items: Sequence[Input],
        encode: Callable[[tuple[str, ...]], Sequence[str]] = tuple,
        without: Sequence[Input] | None = None,
    ) -> list[Input]:
        """Decode encodings, or texts that `encode` makes them from.

        `without` has, in the shape of each item, the texts of the corpus whose counts are left out, or empty ones.
        """
        is_pair = [not isinstance(item, str) for item in items]
        if not any(is_pair):
            texts = cast(tuple[str, ...], tuple(items))
            return list(self._decoded(tuple(encode(texts)), cast(Any, without and tuple(without)) or None, False))
        if all(is_pair):
            halves = tuple(encode(tuple(itertools.chain.from_iterable(items))))
            left_out = tuple(itertools.chain.from_iterable(without or ()))
            decoded = self._decoded(halves, left_out or None, self.pools_pairs)
            return list(zip(decoded[::2], decoded[1::2], strict=True))
        kinds = {}
        for kind in (False, True):
            wanted = [found == kind for found in is_pair]
            some = without and list(itertools.compress(without, wanted))
            kinds[kind] = iter(self.inputs(list(itertools.compress(items, wanted)), encode, some))
        return [next(kinds[kind]) for kind in is_pair]

    def blocks(self, encoding: str, *without: str) -> list[Block]:
        return [tuple(map(Piece._make, block)) for block in self._ngram.lattice(encoding, self.unknown, *without)]

    def options(self, encoding: str) -> list[tuple[str, ...]]:
        """Whatever its context, an encoding is decoded as one of each of these, in order."""
        pieces = (piece.options for block in self.blocks(encoding) for piece in block)
        return [options if len(options) == 1 else (*options, self.unknown) for options in pieces]

    def end_of_block(self, encoding: str, position: int) -> int:
        """Nothing from the returned byte on can change how the encoding is decoded up to byte `position`.

        Nor can it change the other text of a pair, which reads this one's first block.
        """
        return self._ngram.end_of_block(encoding, max(position, 1))

    def _decoded(self, encodings: tuple[str, ...], without: tuple[str, ...] | None, together: bool) -> list[str]:
        """If `together`, each two encodings are a pair."""
        confidence = (self._pair_confidence or 0.0) if together else self._confidence
        if self._chooser is None:
            decode = self._ngram.decode_pairs if together else self._ngram.decode
            return decode(encodings, confidence, self.unknown, without)
        without, written = without or ("",) * len(encodings), []
        for start in range(0, len(encodings), _LATTICES_AT_ONCE):
            lattices = [
                self.blocks(encodings[index], without[index], without[index ^ 1] if together else "")
                for index in range(start, min(start + _LATTICES_AT_ONCE, len(encodings)))
            ]
            distinct = list(dict.fromkeys(block for lattice in lattices for block in lattice))
            choices = dict(zip(distinct, self._chooser._choose_all(distinct, confidence), strict=True))
            texts = [[list(zip(block, choices[block], strict=True)) for block in lattice] for lattice in lattices]
            if together:
                texts = [text for pair in zip(texts[::2], texts[1::2], strict=True) for text in _agreed(*pair)]
            written += ["".join(map(self._written, itertools.chain.from_iterable(text))) for text in texts]
        return written

    def _written(self, chosen: Chosen) -> str:
        piece, index = chosen
        return self.unknown if index is None else piece.options[index]


def _agreed(*texts: list[list[Chosen]]) -> Iterator[list[list[Chosen]]]:
    """The two texts, with one choice for each cluster that the other's first block has.

    The choices in both first blocks vote, and the n-gram decoder's probabilities there break a tie. The decoder saw
    each block by itself, so nothing here depends on batch mates, and its memory of a block stays good in any pair.
    """
    places: list[dict[tuple[str, ...], list[Chosen]]] = [{}, {}]
    for found, text in zip(places, texts, strict=True):
        for piece, index in text[0] if text else ():
            if len(piece.options) > 1:
                found.setdefault(_cluster_of(piece), []).append((piece, index))
    winners = {
        cluster: _winner(places[0].get(cluster, []) + places[1].get(cluster, [])) for cluster in places[0] | places[1]
    }
    for text, shared in zip(texts, reversed(places), strict=True):
        yield [
            [
                (piece, winners[cluster] if (cluster := _cluster_of(piece)) in shared else index)
                for piece, index in block
            ]
            for block in text
        ]


def _cluster_of(piece: Piece) -> tuple[str, ...]:
    return tuple(map(str.lower, piece.options))


def _winner(places: list[Chosen]) -> int | None:
    votes = Counter(index for _, index in places)

    def support(index: int | None) -> tuple[int, float, int]:
        if index is None:
            return votes[index], -1.0, 0
        return votes[index], math.fsum(piece.probabilities[index] for piece, _ in places), -index

    return max(votes, key=support)
