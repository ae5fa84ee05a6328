"""What the formats have in common: a table that can be read, or copied with its texts replaced or columns added."""

import abc
import codecs
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, BinaryIO, NamedTuple

SAMPLE_ROWS = 1000
_BATCH_ROWS = 2048
_BATCH_CHARACTERS = 1 << 20
_SURROGATE = re.compile("[\ud800-\udfff]")

Row = tuple[int, Sequence[Any] | None]
"""A row's number, and its cells, or None if it is empty."""
Piece = tuple[str, Sequence[str] | None, Any]
"""A part of a text file, its texts if it is a row of data, and whatever else is needed to write it again."""


class Change(NamedTuple):
    """`convert` makes values of each row's texts. They fill the `added` columns, or if none, replace the texts."""

    columns: Sequence[int]
    convert: Callable[[list[Sequence[str]]], Iterable[Sequence[Any]]]
    added: Mapping[str, type]


class Table(abc.ABC):
    format: str
    columns: list[str]  # "" where a column has no name
    sample: list[list[Any]]  # the first rows that are not empty, each with a cell for every column
    unit = "line"

    def __init__(self, name: str) -> None:
        self.name = name
        self.doubts: list[str] = []  # warnings, held back in case this reading of the file is not the one used
        self.class_names: dict[str, list[str]] = {}  # for columns of indices, where the file names their classes

    @abc.abstractmethod
    def rows(self, columns: Sequence[int]) -> Iterator[Row]:
        """Yield these columns of every row."""

    @abc.abstractmethod
    def rewrite(self, change: Change, output: BinaryIO) -> None:
        """Copy the file, with this change and all else as it was."""

    def place(self, number: int) -> str:
        return f"{self.name}, {self.unit} {number}"

    def title(self, column: int) -> str:
        return repr(self.columns[column]) if self.columns[column] else f"column {column + 1}"

    def warn(self) -> None:
        for doubt in dict.fromkeys(self.doubts):
            warnings.warn(f"{self.name}: {doubt}", stacklevel=2)
        self.doubts.clear()

    def text(self, cell: object, number: int) -> str:
        """Return a cell as a text: a missing value is "", as it is in CSV, and the number 42 is "42"."""
        if isinstance(cell, str):
            # In JSON, a message that was cut short may end in half an emoji.
            return cell if cell.isascii() else _SURROGATE.sub("\ufffd", cell)
        if not isinstance(cell, int | float | None):
            raise ValueError(f"{self.place(number)}, has {cell!r:.40} for a text; give --text-column")
        return "" if cell is None or cell != cell else str(cell)

    def refuse_taken(self, names: Iterable[str], change: Change) -> None:
        added = set(map(str.lower, change.added))
        if taken := [name for name in names if name.lower() in added]:
            raise ValueError(f"{self.name} has a column {taken[0]!r} already; give the new columns a --prefix")

    def write(
        self, pieces: Iterable[Piece], change: Change, written: Callable[..., str], charset: str, output: BinaryIO
    ) -> None:
        """Write the pieces, a bounded batch at a time. A row of data becomes `written(*piece, its new values)`."""
        encoder = codecs.getincrementalencoder(charset)()
        for batch in _batches(pieces):
            values = iter(change.convert([texts for _, texts, _ in batch if texts]))
            text = "".join([written(*piece, next(values)) if piece[1] else piece[0] for piece in batch])
            try:
                output.write(encoder.encode(text))
            except UnicodeEncodeError as error:
                raise ValueError(f"{self.name}: {charset} has no {text[error.start]!r}; save it as UTF-8") from None


def _batches(pieces: Iterable[Piece]) -> Iterator[list[Piece]]:
    batch, size = [], 0
    for piece in pieces:
        batch.append(piece)
        size += len(piece[0])
        if len(batch) == _BATCH_ROWS or size >= _BATCH_CHARACTERS:
            yield batch
            batch, size = [], 0
    yield batch
