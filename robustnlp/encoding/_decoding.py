"""The step from an encoding, made of representatives, to the text that a model reads."""

from collections.abc import Sequence

from robustnlp import _core
from robustnlp._texts import Input, map_texts
from robustnlp.encoding._decoder import Block, Decoder, Piece

# A lattice takes a hundred times the memory of its text.
_LATTICES_AT_ONCE = 2048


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
