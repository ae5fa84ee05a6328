"""What the formats have in common: a table that can be read, or copied with its texts changed."""

import abc
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import BinaryIO, NamedTuple

from robustnlp.data._source import TextFile

SAMPLE_ROWS = 1000
_BATCH_ROWS = 4096
_BATCH_CHARACTERS = 1 << 20

Transform = Callable[[list[str]], list[str]]


@dataclass(frozen=True)
class Layout:
    """What the user has said about a file. Whatever is left out is found from the file itself."""

    text_columns: tuple[str, ...] = ()
    label_columns: tuple[str, ...] = ()
    header: bool | None = None
    separator: str | None = None  # "" for one text a line
    quoted: bool | None = None
    charset: str | None = None


class Row(NamedTuple):
    number: int
    cells: list[object] | None  # None for an empty row


class Table(abc.ABC):
    name: str
    format: str
    columns: list[str]  # "" where a column has no name
    sample: list[list[object]]  # the first rows that are not empty, each with a cell for every column
    doubts: list[str]  # what the user should be warned of, if this reading of the file is used
    unit = "line"

    @abc.abstractmethod
    def rows(self, columns: Sequence[int]) -> Iterator[Row]:
        """Yield these columns of every row."""

    @abc.abstractmethod
    def rewrite(self, columns: Sequence[int], transform: Transform, output: BinaryIO) -> None:
        """Copy the file, with the texts in these columns transformed and all else as it was."""

    def place(self, number: int) -> str:
        return f"{self.name}, {self.unit} {number}"

    def title(self, column: int) -> str:
        return repr(self.columns[column]) if self.columns[column] else f"column {column + 1}"

    def require_rows(self) -> None:
        if not self.sample:
            raise ValueError(f"{self.name} ({self.format}) has no rows of data")

    def warn(self) -> None:
        for doubt in dict.fromkeys(self.doubts):
            warnings.warn(f"{self.name}: {doubt}", stacklevel=2)
        self.doubts.clear()

    def text(self, cell: object, number: int) -> str:
        """A missing value is an empty text, as it is in CSV; a number is a text that was typed as one."""
        if cell is None or cell != cell:
            return ""
        if not isinstance(cell, str | int | float):
            raise ValueError(f"{self.place(number)}, has a {type(cell).__name__} for a text; give --text-column")
        return str(cell)


class Slot(NamedTuple):
    """Where a text lies in a piece of a file, and how to write another in its place."""

    start: int
    end: int
    text: str
    spell: Callable[[str], str]


Piece = tuple[str, list[Slot]]


def splice(pieces: Iterable[Piece], transform: Transform) -> Iterator[str]:
    """Yield the pieces, a bounded batch at a time, with the text of each slot transformed."""
    for batch in _batches(pieces):
        texts = iter(transform([slot.text for _, slots in batch for slot in slots]))
        parts = []
        for raw, slots in batch:
            position = 0
            for slot in slots:
                parts += [raw[position : slot.start], slot.spell(next(texts))]
                position = slot.end
            parts.append(raw[position:])
        yield "".join(parts)


def write_spliced(file: TextFile, pieces: Iterable[Piece], transform: Transform, output: BinaryIO) -> None:
    output.write(file.byte_order_mark)
    for part in splice(pieces, transform):
        try:
            output.write(part.encode(file.charset))
        except UnicodeEncodeError as error:
            raise ValueError(
                f"{file.source.name} is in {file.charset}, which has no {part[error.start]!r}; save it as UTF-8"
            ) from None


def _batches(pieces: Iterable[Piece]) -> Iterator[list[Piece]]:
    batch: list[Piece] = []
    size = 0
    for piece in pieces:
        batch.append(piece)
        size += len(piece[0])
        if len(batch) == _BATCH_ROWS or size >= _BATCH_CHARACTERS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
