"""Cut a text file into records of cells, given its dialect."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from robustnlp.data._source import Sheet, TextFile
from robustnlp.data._table import SAMPLE_ROWS

# Without a limit, one quote that never closes would draw the rest of the file into memory.
_LONGEST_QUOTED_CELL = 1 << 24
_SAMPLE_CHARACTERS = 1 << 22


@dataclass(frozen=True)
class Dialect:
    separator: str  # "" for one text a line
    quoted: bool = False
    padded: bool = False  # a space follows each separator
    backslashed: bool = False  # a quote inside a cell is \", as R writes it, and not ""


class Record(NamedTuple):
    line: int
    cells: list[str]
    raw: str

    @property
    def is_empty(self) -> bool:
        # A lone "" is how a file of one column holds an empty text.
        return not any(cell.strip() for cell in self.cells) and not (len(self.cells) == 1 and '"' in self.raw)


class QuotingError(ValueError):
    """A quoted cell is not closed where it should be."""


def read_records(file: TextFile, dialect: Dialect) -> Iterator[Record]:
    """Yield every record, empty ones too, so that joining their `raw` gives back the file."""
    if isinstance(file, Sheet):
        yield from (Record(number, cells, "") for number, cells in enumerate(file.rows, start=1))
    elif dialect.quoted:
        yield from _quoted_records(file, dialect)
    else:
        for number, raw in enumerate(file.lines(), start=1):
            line = raw.rstrip("\r\n")
            yield Record(number, line.split(dialect.separator) if dialect.separator else [line], raw)


def _quoted_records(file: TextFile, dialect: Dialect) -> Iterator[Record]:
    consumed: list[str] = []

    def lines() -> Iterator[str]:
        for line in file.lines(any_line_end=True):
            consumed.append(line)
            yield line.replace('\\"', '""') if dialect.backslashed else line

    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_QUOTED_CELL))
    number = 1
    try:
        for cells in csv.reader(lines(), delimiter=dialect.separator, skipinitialspace=dialect.padded, strict=True):
            yield Record(number, cells, "".join(consumed))
            number += len(consumed)
            consumed.clear()
    except csv.Error as error:
        cause = "a quote that is not closed at the end of its cell"
        if "limit" in str(error):
            cause = f"a quote that is not closed, or a cell of over {_LONGEST_QUOTED_CELL:,} characters"
        raise QuotingError(
            f"{file.name}, line {number}, has {cause}; mend it, or give --quoting none if quotes are plain text"
        ) from None


def sample_records(file: TextFile, dialect: Dialect) -> tuple[list[Record], QuotingError | None]:
    """Return the first records that are not empty, and the error if bad quoting cut them short."""
    sample: list[Record] = []
    size = 0
    try:
        for record in read_records(file, dialect):
            if not record.is_empty:
                sample.append(record)
                size += len(record.raw)
            if len(sample) == SAMPLE_ROWS or (size > _SAMPLE_CHARACTERS and len(sample) > 4):
                break
    except QuotingError as error:
        return sample, error
    return sample, None
