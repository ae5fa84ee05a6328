"""Read a table of each word's neighbours, or tell that a file holds word vectors instead."""

import itertools
import os
import re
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
_KEY_HEADING = re.compile(r"(head ?)?word|term|key|token|source|original", re.IGNORECASE)
# Not the one in 1,000.
_LIST_COMMA = re.compile(r"(?<!\d),|,(?!\d)")
_FORM = "write a word, a tab, and its neighbours with spaces between"


def read_synonyms(path: PathLike, *, or_vectors: bool = True) -> dict[str, Any]:
    """Each word's neighbours, in the file's order; `or_vectors`, if most lines end in a number."""
    with open_source(path) as source:
        file = open_text(source)
        lines = list(itertools.islice(filter(None, map(str.strip, file.lines())), _SAMPLE))
        if lines and lines[0].startswith(("{", "[")):
            raise ValueError(f"{source.name} looks like JSON; {_FORM}, or pass the loaded mapping")
        if not or_vectors or 2 * sum(_ENDS_IN_A_NUMBER.search(line) is not None for line in lines) <= len(lines):
            return _read_table(file, lines)
        # A pipe cannot be read twice, and a file's own name is better in a message than a copy's.
        return read_vectors(path if os.path.isfile(path) else source.path)


def _read_table(file: TextFile, sample: list[str]) -> dict[str, list[str]]:
    name = file.source.name
    separator = next((mark for mark in "\t;," if 2 * sum(mark in line for line in sample) > len(sample)), "")
    dialect = find_dialect(file, Layout(separator=separator))[0]
    table: dict[str, list[str]] = {}
    for row, record in enumerate(record for record in read_records(file, dialect) if not record.is_empty):
        word, *rest = record.cells if separator else record.cells[0].split()
        if len(word.split()) != 1 or (separator and not rest):
            raise ValueError(f"{name}, line {record.line}, is not one word and its neighbours; {_FORM}")
        if row > 0 or not (rest and _KEY_HEADING.fullmatch(word.strip()) and _HEADING.fullmatch(rest[0].strip())):
            table.setdefault(word.strip(), []).extend(_LIST_COMMA.sub(" ", " ".join(rest)).split())
        elif other := next((cell for cell in map(str.strip, rest) if cell and not _HEADING.fullmatch(cell)), None):
            raise ValueError(f"{name} has a column {other!r:.40}, which would be read as neighbours: remove it")
    if not any(table.values()):
        raise ValueError(f"{name} has no neighbours; {_FORM}")
    return table
