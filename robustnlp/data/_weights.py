"""Read a list of words with their counts or frequencies."""

import itertools
import math
import re
import warnings

from robustnlp._files import PathLike
from robustnlp.data._dialect import find_dialect
from robustnlp.data._records import Dialect, Record, read_records
from robustnlp.data._source import TextFile, open_source, open_text
from robustnlp.data._table import Layout

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_COUNT_NAMES = ("count", "counts", "frequency", "freq", "weight", "weights", "n", "probability")


def read_weights(path: PathLike) -> dict[str, float]:
    """Return each word's weight. The two columns may come in either order, and a repeated word's weights add up."""
    with open_source(path) as source:
        file = open_text(source)
        dialect = _dialect(file)
        rows = [(record.line, _cells(record, dialect)) for record in read_records(file, dialect) if not record.is_empty]
    numeric = [sum(len(cells) == 2 and _is_number(cells[at]) for _, cells in rows) for at in (0, 1)]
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
        if not _is_number(count) or not 0 <= float(count) < math.inf:
            raise ValueError(
                f"{source.name}, line {line}, has the count {count[:40]!r}; write a number from 0 up, as in 1200 or 0.5"
            )
        weights[word] = weights.get(word, 0.0) + float(count)
    if not weights:
        raise ValueError(f"{source.name} has no words; write a word and its count on each line")
    return weights


def _is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def _dialect(file: TextFile) -> Dialect:
    """Words may be punctuation, so the separator is the one that leaves two cells on the most lines."""
    lines = list(itertools.islice(file.lines(), 1000))
    scores = {separator: sum(line.strip().count(separator) == 1 for line in lines) for separator in "\t;,"}
    scores[""] = sum(len(line.split()) == 2 and not line.split()[0][1:].endswith((",", ";")) for line in lines)
    return find_dialect(file, Layout(separator=max(scores, key=scores.__getitem__)))[0]


def _cells(record: Record, dialect: Dialect) -> list[str]:
    if not dialect.separator:
        return record.cells[0].split()
    cells = [cell.strip() for cell in record.cells]
    return cells[:2] + [cell for cell in cells[2:] if cell]
