"""The step from an encoding, made of representatives, to the text that a model reads."""

from collections.abc import Sequence

from robustnlp import _core
from robustnlp._texts import Input, map_texts
from robustnlp.encoding._decoder import Block, Decoder, Piece

# A lattice takes a hundred times the memory of its text.
_LATTICES_AT_ONCE = 2048


class Decoding:
    """The n-gram decoder alone or, with a `chooser`, that decoder's choice among the n-gram decoder's candidates."""

    def __init__(self, ngram: _core.Decoder, chooser: Decoder | None, unknown: str) -> None:
        self._ngram, self._chooser, self._unknown = ngram, chooser, unknown

    def texts(self, encodings: tuple[str, ...], without: str = "") -> list[str]:
        """`without` is a text of the corpus whose counts are to be left out."""
        if self._chooser is None:
            return self._ngram.decode(encodings, self._unknown, without)
        if len(encodings) > _LATTICES_AT_ONCE:
            starts = range(0, len(encodings), _LATTICES_AT_ONCE)
            return [
                text for start in starts for text in self.texts(encodings[start : start + _LATTICES_AT_ONCE], without)
            ]
        lattices = [self.blocks(encoding, without) for encoding in encodings]
        distinct = list(dict.fromkeys(block for lattice in lattices for block in lattice))
        written = {
            block: "".join(piece.options[index] for piece, index in zip(block, chosen, strict=True))
            for block, chosen in zip(distinct, self._chooser._choose_all(distinct), strict=True)
        }
        return ["".join(written[block] for block in lattice) for lattice in lattices]

    def inputs(self, encodings: Sequence[Input]) -> list[Input]:
        decoded: list[Input] = map_texts(self.texts, list(encodings))
        return decoded

    def blocks(self, encoding: str, without: str = "") -> list[Block]:
        return [tuple(map(Piece._make, block)) for block in self._ngram.lattice(encoding, self._unknown, without)]

    def end_of_block(self, encoding: str, position: int) -> int:
        """Nothing from the returned byte on can change how the encoding is decoded up to byte `position`."""
        return self._ngram.end_of_block(encoding, position)
