"""Cut a text file into records of cells, given its dialect."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from robustnlp.data._source import TextFile

# Without a limit, one quote that never closes would draw the rest of the file into memory.
LONGEST_QUOTED_CELL = 1 << 24


@dataclass(frozen=True)
class Dialect:
    separator: str  # "" for one text a line
    quoted: bool = False
    padded: bool = False  # a space follows each separator


class Record(NamedTuple):
    line: int
    cells: list[str]
    raw: str

    @property
    def is_empty(self) -> bool:
        return not any(cell.strip() for cell in self.cells)


class QuotingError(ValueError):
    pass


def read_records(file: TextFile, dialect: Dialect) -> Iterator[Record]:
    """The `raw` of the records add up to the whole file."""
    if dialect.quoted:
        yield from _quoted_records(file, dialect)
        return
    for number, raw in enumerate(file.lines(), start=1):
        line = raw.rstrip("\r\n")
        yield Record(number, line.split(dialect.separator) if dialect.separator else [line], raw)


def _quoted_records(file: TextFile, dialect: Dialect) -> Iterator[Record]:
    consumed: list[str] = []

    def lines() -> Iterator[str]:
        for line in file.lines(any_line_end=True):
            consumed.append(line)
            yield line

    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_QUOTED_CELL))
    number = 1
    try:
        for cells in csv.reader(lines(), delimiter=dialect.separator, skipinitialspace=dialect.padded, strict=True):
            yield Record(number, cells, "".join(consumed))
            number += len(consumed)
            consumed.clear()
    except csv.Error as error:
        cause = "a quote that is not closed at the end of its cell"
        if "limit" in str(error):
            cause = f"a quote that is not closed, or a cell of over {LONGEST_QUOTED_CELL:,} characters"
        raise QuotingError(
            f"{file.source.name}, line {number}, has {cause}; mend it, or give --quoting none if quotes are plain text"
        ) from None


def cell_spans(record: Record, dialect: Dialect) -> Iterator[tuple[int, int]]:
    """Yield where each cell lies in the raw record, with its quotes."""
    start = 0
    for cell in record.cells:
        while dialect.padded and record.raw.startswith(" ", start):
            start += 1
        end = start + len(cell)
        if dialect.quoted and record.raw.startswith('"', start):
            end += 2 + cell.count('"')
        yield start, end
        start = end + 1
