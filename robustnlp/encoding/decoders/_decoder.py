"""The step from an encoding, made of representatives, to the text that a model reads."""

import abc
import hashlib
import operator
import pickle
import secrets
from collections.abc import Sequence
from typing import Any, NamedTuple

from robustnlp import _core
from robustnlp._texts import Input, map_texts

# A lattice takes a hundred times the memory of its text.
_LATTICES_AT_ONCE = 2048


class Piece(NamedTuple):
    """A stretch of text: what may stand there, best-ranked first, and the n-gram decoder's probability for each."""

    options: tuple[str, ...]
    probabilities: tuple[float, ...]


Block = tuple[Piece, ...]


class Decoder(abc.ABC):
    """Chooses from context which member of each word's cluster to write. Pass one to `Encoder.build` as `decoder`.

    It is shown the clusters and never the spelling, so certificates stand, provided that the same pieces always get the
    same answer. An encoder with a decoder of your own can be pickled, but neither saved nor certified with a
    checkpoint, as a file holds no code.
    """

    @abc.abstractmethod
    def choose(self, pieces: Sequence[Piece]) -> Sequence[int | None]:
        """For each piece the index of an option or, where there are several, None to write the word as unknown.

        Joined, the pieces are a text, or up to 64 words of a long one.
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
    """The n-gram decoder alone or, with a `chooser`, that decoder's choice among the n-gram decoder's candidates."""

    def __init__(self, ngram: _core.Decoder, chooser: Decoder | None, confidence: float, unknown: str) -> None:
        self._ngram, self._chooser, self._confidence, self.unknown = ngram, chooser, confidence, unknown

    def texts(self, encodings: tuple[str, ...], without: str = "") -> list[str]:
        """`without` is a text of the corpus whose counts are to be left out."""
        if self._chooser is None:
            return self._ngram.decode(encodings, self._confidence, self.unknown, without)
        if len(encodings) > _LATTICES_AT_ONCE:
            starts = range(0, len(encodings), _LATTICES_AT_ONCE)
            return [
                text for start in starts for text in self.texts(encodings[start : start + _LATTICES_AT_ONCE], without)
            ]
        lattices = [self.blocks(encoding, without) for encoding in encodings]
        distinct = list(dict.fromkeys(block for lattice in lattices for block in lattice))
        written = {
            block: "".join(
                self.unknown if index is None else piece.options[index]
                for piece, index in zip(block, chosen, strict=True)
            )
            for block, chosen in zip(distinct, self._chooser._choose_all(distinct, self._confidence), strict=True)
        }
        return ["".join(written[block] for block in lattice) for lattice in lattices]

    def inputs(self, encodings: Sequence[Input]) -> list[Input]:
        decoded: list[Input] = map_texts(self.texts, list(encodings))
        return decoded

    def blocks(self, encoding: str, without: str = "") -> list[Block]:
        return [tuple(map(Piece._make, block)) for block in self._ngram.lattice(encoding, self.unknown, without)]

    def options(self, encoding: str) -> list[tuple[str, ...]]:
        """Whatever its context, an encoding is decoded as one of each of these, in order."""
        pieces = (piece.options for block in self.blocks(encoding) for piece in block)
        return [options if len(options) == 1 else (*options, self.unknown) for options in pieces]

    def end_of_block(self, encoding: str, position: int) -> int:
        """Nothing from the returned byte on can change how the encoding is decoded up to byte `position`."""
        return self._ngram.end_of_block(encoding, position)
