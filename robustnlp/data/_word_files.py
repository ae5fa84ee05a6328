"""Read files that have a row for each word: its count, its vector, or its synonyms."""

import math
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from robustnlp._files import PathLike
from robustnlp.data._columns import MISSING_NUMBER, name_key
from robustnlp.data._neighbours import FORM, read_neighbours
from robustnlp.data._word_rows import Line, WordRows, composed, counts_up, is_entry, is_word_name, open_words

_COUNT_NAME = re.compile(r"(?!.*(log|rank))(.*(count|freq|weight|probab|occurr).*|n)")
_VECTORS_FORM = "write a word and its numbers on each line, as in: the 0.41 -0.25 0.02"
_NUMERIC = re.compile(r"[-+\[ ]*\.?\d[-+\d.,'’eE%\]\s]*")
# For each decimal mark, a number whose thousands may be set apart by the other mark, a space or an apostrophe.
_NOTATIONS = {
    mark: re.compile(rf"\+?(?=[.,]?\d)([1-9]\d{{0,2}}([{other}'’\s]\d{{3}})+|\d*)([{mark}]\d*)?([eE][-+]?\d+)?")
    for mark, other in (".,", ",.")
}


def read_weights(path: PathLike) -> dict[str, float]:
    """Return each word's weight. The columns may come in any order, and a repeated word's weights add up."""
    with open_words(path, "write a word and its count on each line, as in: the 120") as rows:
        header = _header(rows)
        word_at, count_at, width = _weight_columns(rows, header)
        lines = list(rows)
    if not lines:
        raise ValueError(f"{rows.name} has no words; {rows.form}")
    for line, cells in lines:
        if not max(word_at, count_at) < len(cells) <= width or not cells[word_at]:
            raise rows.error(line, "is not a word and a count")
    if len(lines) > 2 and not any(map(_is_count_name, header)) and counts_up([row[count_at] for _, row in lines]):
        raise rows.error(lines[0][0], "begins 1, 2, 3 as ranks do", "give each word a count, under the header 'count'")
    weights: dict[str, float] = {}
    for (_, cells), count in zip(lines, _counts(rows, lines, count_at), strict=True):
        word = composed(cells[word_at])
        weights[word] = weights.get(word, 0.0) + count
    return _without_total(weights)


def read_vectors(path: PathLike) -> dict[str, NDArray[np.float32]]:
    """Read a word and its numbers from each row: a table, or the text format of GloVe, word2vec and fastText."""
    with open_words(path, _VECTORS_FORM) as rows:
        return _vectors(rows)


def read_synonyms(path: PathLike, *, as_surface: bool = False) -> dict[str, Any]:
    """Each word's neighbours, in the file's order, or its vector if most rows end in numbers, unless `as_surface`."""
    with open_words(path, FORM) as rows:
        numeric = sum(len(cells) > 1 and all(map(_NUMERIC.fullmatch, cells[1:][-2:])) for _, cells in rows.sample)
        return read_neighbours(rows) if as_surface or 2 * numeric <= len(rows.sample) else _vectors(rows)


def _has_number(cells: list[str]) -> bool:
    return any(map(_NUMERIC.fullmatch, cells))


def _is_count_name(cell: str) -> bool:
    return _COUNT_NAME.fullmatch(name_key(cell)) is not None


def _header(rows: WordRows) -> list[str]:
    """The last row of names above the numbers, or a row in which pandas has numbered the columns."""
    names = None
    for _, cells in rows.sample:
        numbers = [cell for cell in cells if cell and not is_word_name(cell)]
        if cells == ["", "0"] or (len(cells) > 2 and counts_up(numbers)):
            return rows.take_header(cells.__eq__)
        if _has_number(cells) and (names or is_entry(cells) or len(cells) > 2):
            break
        is_names = not is_entry(cells) or any(is_word_name(cell) or _is_count_name(cell) for cell in cells[1:])
        if is_names and not _has_number(cells) and not any(map(MISSING_NUMBER.fullmatch, cells)):
            names = cells
    return rows.take_header(lambda cells: cells is names)


def _weight_columns(rows: WordRows, header: list[str]) -> tuple[int, int, int]:
    """Return the column of the words, that of their counts, and how many there may be."""
    counts = [at for at, name in enumerate(header) if _is_count_name(name)]
    counts = [at for at in counts if name_key(header[at]) == "count"] or counts
    if len(counts) > 1:
        raise ValueError(f"{rows.name} has counts in {[header[at] for at in counts]}; name the one to use 'count'")
    if counts and sum(map(is_word_name, header)) == 1 and "word2" not in map(name_key, header):
        return 0, counts[0], len(header)
    if len(header) == 1 and {len(cells) for _, cells in rows.sample} == {1}:
        raise ValueError(f"{rows.name} has no column of counts, and ranks will not do; {rows.form}")
    ranks = [int(cells[0]) for _, cells in rows.sample if len(cells) == 3 and re.fullmatch(r"\d{1,9}", cells[0])]
    if len(rows.sample) == len(ranks) > 1 and ranks == sorted(set(ranks)):
        return 1, 2, 3
    first, second = (sum(_has_number(cells[at : at + 1]) for _, cells in rows.sample) for at in (0, 1))
    return (1, 0, 2) if first > second else (0, 1, 2)


def _counts(rows: WordRows, lines: list[Line], at: int) -> list[float]:
    """Read a column of numbers in one notation. Where both fit, as in "1.200" beside "30", name the doubt."""
    point, comma = ([_number(cells[at], mark) for _, cells in lines] for mark in ".,")
    best = min(point, comma, key=lambda numbers: numbers.count(math.inf))
    is_unclear = math.inf not in point + comma and rows.separator != ","
    for (line, cells), count, other in zip(lines, best, comma, strict=True):
        if count == math.inf:
            raise rows.error(line, f"has the count {cells[at][:40]!r}", "write a number from 0 up, as in 1200 or 0.5")
        if is_unclear and count != other:
            doubt = f"has the count {cells[at]!r}, whose mark may set apart thousands or decimals"
            raise rows.error(line, doubt, "write 1200, or 1.2000")
    return best


def _number(cell: str, decimal_mark: str) -> float:
    """Infinity, if it is no number in this notation."""
    if not cell.isdecimal() and not _NOTATIONS[decimal_mark].fullmatch(cell):
        return math.inf
    return float(cell if cell.isdecimal() else re.sub(rf"[^-+\deE{decimal_mark}]", "", cell).replace(",", "."))


def _without_total(table: dict[str, Any]) -> dict[str, Any]:
    """Leave out a spreadsheet's last row, if it is the sum of the others."""
    *words, last = table
    is_total = words[1:] and last.lower() in ("total", "sum")
    if is_total and np.allclose(table[last], sum(table[word] for word in words), rtol=1e-3, atol=0):
        del table[last]
    return table


def _vectors(rows: WordRows) -> dict[str, NDArray[np.float32]]:
    rows.form = _VECTORS_FORM
    sizes = re.fullmatch(r"(\d{1,11}) (\d{1,11})", " ".join(rows.sample[0][1])) if rows.sample else None
    rows.sample = rows.sample[bool(sizes) :]
    header, width = ([], int(sizes[2])) if sizes else (_header(rows), 0)
    vectors, count = dict[str, NDArray[np.float32]](), 0
    for line, cells in rows:
        has_gap = "" in cells or (len(header) > 2 and len(cells) < len(header) and bool(rows.separator))
        if rows.separator:
            # One cell may hold the whole vector, and a number may have a decimal comma.
            cells = [cells[0], *re.sub(r"[\[\]]|, ", " ", " ".join(cells[1:])).replace(",", ".").split()]
        width, count = width or len(cells) - 1, count + 1
        vector = _numbers(cells[-width:]) if 0 < width < len(cells) and not has_gap else None
        # A few of GloVe's words have spaces in them, but none of those ends in a number.
        if vector is None or (len(cells) > width + 1 and _numbers([cells[-width - 1]]) is not None):
            raise rows.error(line, f"is not a word and {width or 'some'} finite numbers")
        vectors.setdefault(composed(" ".join(cells[:-width])), vector)
    if all(map(_NUMERIC.fullmatch, vectors)):
        raise ValueError(f"{rows.name} has {'numbers and no words' if vectors else 'no vectors'}; {rows.form}")
    if sizes and int(sizes[1]) != count:
        cure = "if it was cut short or added to on purpose, remove that line, and otherwise copy it again"
        raise rows.error(1, f"says that there are {int(sizes[1]):,} vectors, and there are {count:,}", cure)
    return _without_total(vectors)


def _numbers(cells: list[str]) -> NDArray[np.float32] | None:
    try:
        with np.errstate(over="ignore"):
            vector = np.array(cells, dtype=np.float32)
    except ValueError:
        return None
    return vector if np.isfinite(vector).all() else None
