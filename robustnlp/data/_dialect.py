"""Find how a delimited file is written, its separator and its quoting, and cut it into records of cells."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from robustnlp.data._columns import USUAL_NAMES, filled, is_number, looks_like_labels, name_key
from robustnlp.data._header import named_header
from robustnlp.data._layout import Layout
from robustnlp.data._source import Sheet, TextFile
from robustnlp.data._table import SAMPLE_ROWS

QUOTED_NAMES = re.compile(r'"[^"]*"(?:([ \t,;])"[^"]*")*\s*')
_QUOTED_CELL = re.compile(r'"(?:[^"]++|"")*+"')
_TABLE_SUFFIXES = {".csv": ",", ".tsv": "\t", ".tab": "\t"}
# Without a limit, one quote that never closes would draw the rest of the file into memory.
_LONGEST_QUOTED_CELL = 1 << 24
_SAMPLE_CHARACTERS = 1 << 22

Record = tuple[int, list[str], int]
"""The number of its first line, its cells, and the number of the line after it."""


class Dialect(NamedTuple):
    separator: str  # "" for one text a line
    quoted: bool = False
    padded: bool = False  # a space follows each separator
    backslashed: bool = False  # a quote inside a cell is \", as R writes it, and not ""


class QuotingError(ValueError):
    """A quoted cell is not closed where it should be, or may be plain text. The cure follows the last semicolon."""


def read_records(file: TextFile | Sheet, dialect: Dialect) -> Iterator[Record]:
    """Yield every record, empty ones too."""
    if isinstance(file, Sheet):
        yield from zip(itertools.count(1), file.rows, itertools.count(2))
    elif not dialect.quoted:
        for line, raw in enumerate(file.lines(), start=1):
            text = raw.rstrip("\r\n")
            yield line, text.split(dialect.separator or "\n") if text else [], line + 1
    else:
        line, lines = 1, file.lines(any_line_end=True)
        lines = (raw.replace('\\"', '""') for raw in lines) if dialect.backslashed else lines
        csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_QUOTED_CELL))
        reader = csv.reader(lines, delimiter=dialect.separator, skipinitialspace=dialect.padded, strict=True)
        try:
            for cells in reader:
                yield line, cells, (line := reader.line_num + 1)
        except csv.Error as error:
            raise QuotingError(
                f"{file.name}, line {line}, has a quote that is not closed at the end of its cell ({error!s:.50}); "
                "mend it, or give --quoting none if quotes are plain text"
            ) from None


def is_empty(cells: list[str]) -> bool:
    """A lone "" is how a file of one column holds an empty text, so that row is not empty."""
    return cells != [""] and not "".join(cells).strip()


def sample_records(file: TextFile | Sheet, dialect: Dialect) -> tuple[dict[int, list[str]], QuotingError | None]:
    """Return the first records that are not empty, by their lines, and the error if bad quoting cut them short."""
    sample, size = {}, 0
    try:
        for line, cells, _ in read_records(file, dialect):
            if not is_empty(cells):
                sample[line], size = cells, size + sum(map(len, cells))
            if len(sample) == SAMPLE_ROWS or (size > _SAMPLE_CHARACTERS and len(sample) > 4):
                break
    except QuotingError as error:
        return sample, error
    return sample, None


def find_dialect(file: TextFile | Sheet, layout: Layout) -> Dialect:
    if isinstance(file, Sheet):
        return Dialect(",", quoted=True)
    separator = _find_separator(file, layout) if layout.separator is None else layout.separator
    if not separator or layout.quoted is False:
        return Dialect(separator)
    # R's write.table quotes its header, and puts a backslash before a quote in a text.
    usual, backslashed = Dialect(separator, quoted=True), Dialect(separator, quoted=True, backslashed=True)
    has_escapes = QUOTED_NAMES.fullmatch(next(file.lines(), "")) and any('\\"' in line for line in file.lines())
    if has_escapes and not _widths(file, usual) and _widths(file, backslashed):
        return backslashed
    if separator in "\t ":
        return Dialect(separator, quoted=separator == " " or layout.quoted or _tabs_are_quoted(file))
    rows = sample_records(file, Dialect(separator))[0].values()
    seconds = [cell for cells in rows for cell in cells[1:2] if cell and not cell.startswith('"')]
    return Dialect(separator, quoted=True, padded=bool(seconds) and all(cell[0] == " " for cell in seconds))


def declared_separator(file: TextFile) -> str:
    """The separator on Excel's ``sep=`` line, or ""."""
    declared = re.fullmatch(r'"?sep=(.)"?[\r\n]*', next(file.lines(), ""))
    return declared[1] if declared else ""


def _find_separator(file: TextFile, layout: Layout) -> str:
    if declared := declared_separator(file):
        return declared
    names = QUOTED_NAMES.fullmatch(next(file.lines(), ""))
    if names and names[1] and USUAL_NAMES & set(map(name_key, names[0].split('"')[1::2])):
        return names[1]
    expected, candidates, one_column = _TABLE_SUFFIXES.get(file.suffix, ""), [], []
    for separator, quoted in itertools.product(dict.fromkeys(expected + ";\t,|"), (True, False)):
        sample, bad_quoting = sample_records(file, Dialect(separator, quoted))
        width = max(
            sorted(widths := Counter(map(len, sample.values())), reverse=True), key=widths.__getitem__, default=1
        )
        share, header = widths[width] / max(len(sample), 1), named_header(sample, layout)
        named = header is not None and len(filled(sample[header])) > 1
        named = named and bool(expected or separator == "\t" or (width > 1 and share > 0.5))
        rows = [cells for cells in sample.values() if len(cells) == width > 1]
        if named or (
            rows and not bad_quoting and header is None and _is_table(rows, share, separator, expected, layout)
        ):
            # Punctuation in prose is followed by a space; a separator seldom is.
            tight = not any(cells[1].startswith(" ") for cells in rows[:20])
            candidates.append((named, round(share, 1) + tight / 4, separator == "\t", separator == expected, separator))
        elif expected and header is not None and set(widths) == {1}:
            one_column.append(separator)  # A spreadsheet that separates by ";" does not quote commas.
    return max(candidates)[-1] if candidates else [*one_column, expected][0]


def _is_table(rows: list[list[str]], share: float, separator: str, expected: str, layout: Layout) -> bool:
    """Tell a table without a known header from prose, which has commas too. This share of its lines are `rows`."""
    if separator == "\t":
        return share >= 0.5 and any(len(filled(cells)) > 1 for cells in rows)  # An indented line is not a row.
    if expected or layout.label_columns:
        return separator == expected or share > 0.5
    ends = ([cells[0] for cells in rows], [cells[-1] for cells in rows])
    spaced = any(cells[1].startswith(" ") or cells[-1].startswith(" ") for cells in rows)
    labelled = any(looks_like_labels(end) or all(map(is_number, end)) for end in ends)
    return share > 0.5 and len(rows) > 1 and labelled and not spaced


def _tabs_are_quoted(file: TextFile) -> bool:
    """Tell a spreadsheet's TSV from GLUE's, where a quote is a character like any other, by the whole file."""
    first = next((line.rstrip("\r\n").split("\t") for line in file.lines() if line.strip()), [])
    all_quoted = any(map(_QUOTED_CELL.fullmatch, first))
    all_quoted = all_quoted and all(_QUOTED_CELL.fullmatch(cell) or is_number(cell or "0") for cell in first)
    cells = (cell for line in file.lines() if '"' in line for cell in line.rstrip("\r\n").split("\t") if '"' in cell)
    kinds = Counter(map(_kind_of_quotes, cells))
    unclear = QuotingError(f"{file.name}: cannot tell whether quotes enclose cells; give --quoting csv or none")
    # A quoted cell that holds a tab or a line break mostly leaves rows of the wrong width when read unquoted.
    if kinds["unclosed"] and (quoted := _widths(file, Dialect("\t", quoted=True))):
        odd, odd_unquoted = (rows.total() - max(rows.values()) for rows in (quoted, _widths(file, Dialect("\t"))))
        if odd < odd_unquoted or set(quoted) == {1} or (all_quoted and not odd):
            return True
        if not odd:
            raise unclear
    # A program that quotes cells never leaves a quote in an unquoted cell, and quotes all texts or those that need it.
    if strays := kinds["unclosed"] + kinds["bare"]:
        if kinds["doubled"] > strays:
            raise unclear
        return False
    if kinds["doubled"] or not kinds["needless"]:
        return bool(kinds)
    return kinds.total() > 1 and (all_quoted or kinds.total() >= _widths(file, Dialect("\t")).total() - 1)


def _kind_of_quotes(cell: str) -> str:
    if not _QUOTED_CELL.fullmatch(cell):
        return "unclosed" if cell.startswith('"') else "bare"
    return "doubled" if '""' in cell else "around a comma" if "," in cell or ";" in cell else "needless"


def _widths(file: TextFile, dialect: Dialect) -> Counter[int]:
    """How many rows have each number of cells. There are none if the file does not fit the dialect."""
    try:
        return Counter(len(cells) for _, cells, _ in read_records(file, dialect) if not is_empty(cells))
    except QuotingError:
        return Counter()
