"""Read a table of each word's neighbours, or tell that a file holds word vectors instead."""

import itertools
import os
import re
import warnings
from typing import Any

from robustnlp._files import PathLike
from robustnlp.data._dialect import find_dialect
from robustnlp.data._records import read_records
from robustnlp.data._source import TextFile, open_source, open_text
from robustnlp.data._table import Layout
from robustnlp.data._vectors import read_vectors

_SAMPLE = 1000
_ENDS_IN_A_NUMBER = re.compile(r"[\s,;][-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$")
_HEADING = re.compile(r"(neighbou?r|synonym|candidate|substitute)s?[ _]?\d*", re.IGNORECASE)
_COULD_BE_A_SYNONYM = re.compile(r"[a-z]*[^s\d]", re.IGNORECASE)  # A heading with no plural and no number.
_KEY_HEADING = re.compile(r"(head ?)?word|term|key|token|source|original", re.IGNORECASE)
# Not the one in 1,000.
_LIST_COMMA = re.compile(r"(?<!\d),|,(?!\d)")
_FORM = "write a word, a tab, and its neighbours with spaces between"


def read_synonyms(path: PathLike, *, as_surface: bool = False) -> dict[str, Any]:
    """Each word's neighbours, in the file's order, or its vector if most lines end in a number.

    A surface is never vectors, and has one row of header at most: an entry that it lost would make certificates false.
    """
    with open_source(path) as source:
        file = open_text(source)
        lines = list(itertools.islice(filter(None, map(str.strip, file.lines())), _SAMPLE))
        if lines and lines[0].startswith(("{", "[")):
            raise ValueError(f"{source.name} looks like JSON; {_FORM}, or pass the loaded mapping")
        if as_surface or 2 * sum(_ENDS_IN_A_NUMBER.search(line) is not None for line in lines) <= len(lines):
            return _read_table(file, lines, as_surface)
        # A pipe cannot be read twice, and a file's own name is better in a message than a copy's.
        return read_vectors(path if os.path.isfile(path) else source.path)


def _read_table(file: TextFile, sample: list[str], as_surface: bool) -> dict[str, list[str]]:
    name = file.source.name
    separator = next((mark for mark in "\t;," if 2 * sum(mark in line for line in sample) > len(sample)), "")
    dialect = find_dialect(file, Layout(separator=separator))[0]
    records = (record for record in read_records(file, dialect) if not record.is_empty)
    rows = [(record.line, record.cells if separator else record.cells[0].split()) for record in records]
    if as_surface and len(rows) > 1 and _is_heading([cell.strip() for cell in rows[1][1]]):
        warnings.warn(f"{name}: took line {rows[1][0]} for an entry; if it is a header, remove it", stacklevel=2)
    table: dict[str, list[str]] = {}
    for line, (word, *rest) in rows[_header_rows(name, [cells for _, cells in rows[: 1 if as_surface else 2]]) :]:
        if len(word.split()) != 1 or (separator and not rest):
            raise ValueError(f"{name}, line {line}, is not one word and its neighbours; {_FORM}")
        table.setdefault(word.strip(), []).extend(_LIST_COMMA.sub(" ", " ".join(rest)).split())
    if not any(table.values()):
        raise ValueError(f"{name} has no neighbours; {_FORM}")
    return table


def _header_rows(name: str, rows: list[list[str]]) -> int:
    """A row of usual names may have a title above it, or the columns' numbers below."""
    first, second = ([cell.strip() for cell in row] for row in (*rows, [""], [""])[:2])
    for row in filter(_is_heading, (first, second)):
        if other := next((cell for cell in row[1:] if cell and not _HEADING.fullmatch(cell)), None):
            raise ValueError(f"{name} has a column {other!r:.40}, which would be read as neighbours: remove it")
    is_numbering = (not second[0] or _KEY_HEADING.fullmatch(second[0])) and "".join(second[1:]).isdecimal()
    if _is_heading(second) or (_is_heading(first) and is_numbering):
        warnings.warn(
            f"{name}: took the first two rows for a header; if they are entries, move them down", stacklevel=2
        )
        return 2
    if _is_heading(first) and _COULD_BE_A_SYNONYM.fullmatch(first[1]):
        warnings.warn(
            f"{name}: took the first row, {first[0]} and {first[1]}, for a header; if it is an entry, move it down",
            stacklevel=2,
        )
    return int(_is_heading(first))


def _is_heading(cells: list[str]) -> bool:
    return len(cells) > 1 and bool(_KEY_HEADING.fullmatch(cells[0]) and _HEADING.fullmatch(cells[1]))
