"""Read files that have a line for each word: its count, its vector, or its synonyms."""

import itertools
import math
import re
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from robustnlp._files import PathLike
from robustnlp.data._dialect import find_dialect
from robustnlp.data._layout import Layout
from robustnlp.data._records import read_records
from robustnlp.data._source import TextFile, open_source, open_text
from robustnlp.data._table import SAMPLE_ROWS

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_COUNT_NAMES = ("count", "counts", "frequency", "freq", "weight", "weights", "n", "probability")
_ENDS_IN_A_NUMBER = re.compile(rf"[\s,;]{_NUMBER.pattern}$")
_HEADING = re.compile(r"(neighbou?r|synonym|candidate|substitute)s?[ _]?\d*", re.IGNORECASE)
_COULD_BE_A_SYNONYM = re.compile(r"[a-z]*[^s\d]", re.IGNORECASE)  # "synonym", but not "synonyms" or "synonym1".
_KEY_HEADING = re.compile(r"(head ?)?word|term|key|token|source|original", re.IGNORECASE)
_LIST_COMMA = re.compile(r"(?<!\d),|,(?!\d)")  # The comma in "big,large", but not the one in "1,000".
_FORM = "write a word, a tab, and its neighbours with spaces between"


def read_weights(path: PathLike) -> dict[str, float]:
    """Return each word's weight. The two columns may come in either order, and a repeated word's weights add up."""
    with open_source(path) as source:
        file = open_text(source)
        # Words may be punctuation, so the separator is the one that leaves two cells on the most lines.
        lines = list(itertools.islice(file.lines(), SAMPLE_ROWS))
        scores = {separator: sum(line.strip().count(separator) == 1 for line in lines) for separator in "\t;,"}
        scores[""] = sum(len(line.split()) == 2 and not line.split()[0][1:].endswith((",", ";")) for line in lines)
        rows = _rows(file, max(scores, key=scores.__getitem__))
    rows = [(line, cells[:2] + list(filter(None, cells[2:]))) for line, cells in rows]
    numeric = [sum(1 for _, cells in rows if len(cells) == 2 and _NUMBER.fullmatch(cells[at])) for at in (0, 1)]
    weight_at = 0 if numeric[0] > numeric[1] else 1
    if rows and len(header := rows[0][1]) == 2 and not re.search(r"\d", header[weight_at]):
        line = rows.pop(0)[0]
        if header[weight_at].casefold() not in _COUNT_NAMES:
            warnings.warn(f"{source.name}: took line {line} ({', '.join(header)}) for a header", stacklevel=2)
    weights: dict[str, float] = {}
    for line, cells in rows:
        if len(cells) != 2 or not cells[1 - weight_at]:
            raise ValueError(
                f"{source.name}, line {line}, is not a word and a count; write two columns, as in: the 120"
            )
        word, count = cells[1 - weight_at], cells[weight_at]
        if not _NUMBER.fullmatch(count) or not 0 <= float(count) < math.inf:
            raise ValueError(
                f"{source.name}, line {line}, has the count {count[:40]!r}; write a number from 0 up, as in 1200 or 0.5"
            )
        weights[word] = weights.get(word, 0.0) + float(count)
    if not weights:
        raise ValueError(f"{source.name} has no words; write a word and its count on each line")
    return weights


def read_vectors(path: PathLike) -> dict[str, NDArray[np.float32]]:
    """Read the text format of GloVe, word2vec and fastText: a word and its numbers on each line.

    The first line may instead give how many words there are, and how many numbers each has.
    """
    with open_source(path) as source:
        return _vectors(open_text(source))


def read_synonyms(path: PathLike, *, as_surface: bool = False) -> dict[str, Any]:
    """Each word's neighbours, in the file's order, or its vector if most lines end in a number.

    With `as_surface`, the file is always neighbours and only its first row can be a header, because an entry that
    was dropped from a surface would make its certificates false.
    """
    with open_source(path) as source:
        file = open_text(source)
        lines = list(itertools.islice(filter(None, map(str.strip, file.lines())), SAMPLE_ROWS))
        if lines and lines[0].startswith(("{", "[")):
            raise ValueError(f"{source.name} looks like JSON; {_FORM}, or pass the loaded mapping")
        if as_surface or 2 * sum(_ENDS_IN_A_NUMBER.search(line) is not None for line in lines) <= len(lines):
            return _neighbours(file, lines, as_surface)
        return _vectors(file)


def _rows(file: TextFile, separator: str) -> list[tuple[int, list[str]]]:
    """The line and the stripped cells of each row that is not empty. With no separator, spaces separate."""
    dialect, _ = find_dialect(file, Layout(separator=separator))
    return [
        (record.line, [cell.strip() for cell in record.cells] if separator else record.cells[0].split())
        for record in read_records(file, dialect)
        if not record.is_empty
    ]


def _vectors(file: TextFile) -> dict[str, NDArray[np.float32]]:
    vectors: dict[str, NDArray[np.float32]] = {}
    width, stated_count, count = 0, None, 0
    for number, line in enumerate(file.lines(), start=1):
        # Only spaces and tabs separate, because in some files a no-break space is a word.
        cells = [cell for cell in line.rstrip("\r\n").replace("\t", " ").split(" ") if cell]
        if not cells:
            continue
        if not width and len(cells) == 2 and all(cell.isdecimal() and len(cell) < 12 for cell in cells):
            stated_count, width = map(int, cells)
            continue
        width, count = width or len(cells) - 1, count + 1
        vector = _numbers(cells[-width:]) if 0 < width < len(cells) else None
        # A few of GloVe's words have spaces in them, but none of those ends in a number.
        if vector is None or (len(cells) > width + 1 and _numbers([cells[-width - 1]]) is not None):
            raise ValueError(
                f"{file.name}, line {number}, is not a word and {width or 'some'} finite numbers; write them "
                "with spaces between, as in: the 0.41 -0.25 0.02"
            )
        vectors.setdefault(" ".join(cells[:-width]), vector)
    if not vectors:
        raise ValueError(f"{file.name} has no vectors; write a word and its numbers on each line")
    if stated_count not in (None, count):
        raise ValueError(f"{file.name} says that it has {stated_count:,} vectors, and has {count:,}; copy it again")
    return vectors


def _numbers(cells: list[str]) -> NDArray[np.float32] | None:
    try:
        with np.errstate(over="ignore"):
            vector = np.array(cells, dtype=np.float32)
    except ValueError:
        return None
    return vector if np.isfinite(vector).all() else None


def _neighbours(file: TextFile, sample: list[str], as_surface: bool) -> dict[str, list[str]]:
    separator = next((mark for mark in "\t;," if 2 * sum(mark in line for line in sample) > len(sample)), "")
    rows = _rows(file, separator)
    if as_surface and len(rows) > 1 and _is_heading(rows[1][1]):
        warnings.warn(f"{file.name}: took line {rows[1][0]} for an entry; if it is a header, remove it", stacklevel=2)
    table: dict[str, list[str]] = {}
    header_rows = _header_rows(file.name, *(cells for _, cells in rows[: 1 if as_surface else 2]))
    for line, (word, *rest) in rows[header_rows:]:
        if len(word.split()) != 1 or (separator and not rest):
            raise ValueError(f"{file.name}, line {line}, is not one word and its neighbours; {_FORM}")
        table.setdefault(word, []).extend(_LIST_COMMA.sub(" ", " ".join(rest)).split())
    if not any(table.values()):
        raise ValueError(f"{file.name} has no neighbours; {_FORM}")
    return table


def _header_rows(name: str, first: Sequence[str] = ("",), second: Sequence[str] = ("",)) -> int:
    """Count the header's rows: one such as "word, synonyms", perhaps with a title above or column numbers below."""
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


def _is_heading(cells: Sequence[str]) -> bool:
    return len(cells) > 1 and bool(_KEY_HEADING.fullmatch(cells[0]) and _HEADING.fullmatch(cells[1]))
