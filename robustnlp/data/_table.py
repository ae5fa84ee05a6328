"""What the formats have in common: a table that can be read, or copied with its texts changed."""

import abc
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any, BinaryIO, NamedTuple

from robustnlp._texts import from_parts, parts_of

SAMPLE_ROWS = 1000

Transform = Callable[[list[Any]], list[Any]]
"""From texts and pairs to as many of the same shapes."""


class Row(NamedTuple):
    number: int
    cells: list[object] | None  # None for an empty row


class Table(abc.ABC):
    name: str
    format: str
    columns: list[str]  # "" where a column has no name
    sample: list[list[object]]  # the first rows that are not empty, each with a cell for every column
    doubts: list[str]  # warnings, held back until `warn` in case this reading of the file is not the one used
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
        """Return a cell as a text: a missing value is "", as it is in CSV, and the number 42 is "42"."""
        if cell is None or cell != cell:
            return ""
        if not isinstance(cell, str | int | float):
            raise ValueError(f"{self.place(number)}, has a {type(cell).__name__} for a text; give --text-column")
        return str(cell)


def transformed_rows(transform: Transform, rows: Sequence[Sequence[str | None]]) -> list[list[Any]]:
    """Each row's texts, transformed. Two in a row are a pair, which an encoder decodes together.

    None stays None, but is passed as "", as it is read: a pair that lacks a text is still decoded as a pair.
    """
    items = iter(transform([from_parts([text or "" for text in row]) for row in rows if row]))
    new_rows = (zip(row, parts_of(next(items)) if row else (), strict=True) for row in rows)
    return [[None if old is None else new for old, new in row] for row in new_rows]
