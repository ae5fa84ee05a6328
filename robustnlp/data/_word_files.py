"""Read files that have a row for each word: its count, its vector, or its synonyms."""

import itertools
import math
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from robustnlp._files import PathLike
from robustnlp.data._columns import name_key
from robustnlp.data._neighbours import FORM, read_neighbours
from robustnlp.data._word_rows import WordRows, counts_up, is_word_name, open_words

_COUNT_NAME = re.compile(r"(?!.*(log|rank))(.*(count|freq|weight|probab|occurr).*|n)")
_WEIGHTS_FORM = "write a word and its count on each line, as in: the 120"
_VECTORS_FORM = "write a word and its numbers on each line, as in: the 0.41 -0.25 0.02"
_NUMERIC = re.compile(r"[-+\[ ]*\.?\d[-+\d.,'’eE%\]\s]*")
# For each decimal mark, a number whose thousands may be set apart by the other mark, a space or an apostrophe.
_NOTATIONS = {
    mark: re.compile(rf"\+?(?=\S*\d)([1-9]\d{{0,2}}([{other}'’\s]\d{{3}})+|\d*)([{mark}]\d*)?([eE][-+]?\d+)?")
    for mark, other in (".,", ",.")
}


def read_weights(path: PathLike) -> dict[str, float]:
    """Return each word's weight. The columns may come in any order, and a repeated word's weights add up."""
    with open_words(path, _WEIGHTS_FORM) as rows:
        header = rows.take_header(_names_counts, _has_number) or _unknown_header(rows)
        word_at, count_at, width = _weight_columns(rows, header)
        lines = list(rows)
    for line, cells in lines:
        if not max(word_at, count_at) < len(cells) <= width or not cells[word_at]:
            raise ValueError(f"{rows.name}, line {line}, is not a word and a count; {_WEIGHTS_FORM}")
    counts = [(line, cells[count_at]) for line, cells in lines]
    named = any(map(_is_count_name, header))
    if not named and len(counts) > 2 and counts_up([count for _, count in counts]):
        doubt = "its numbers go 1, 2, 3 as ranks do; give each word a count, under the header 'count'"
        if count_at < word_at:
            raise ValueError(f"{rows.name}: {doubt}")
        rows.warn(doubt)
    weights: dict[str, float] = {}
    for (_, cells), count in zip(lines, _counts(rows, counts), strict=True):
        weights[cells[word_at]] = weights.get(cells[word_at], 0.0) + count
    if len(weights) > 2 and lines[-1][1][word_at].casefold() in ("total", "sum"):
        last = weights[lines[-1][1][word_at]]
        if last == max(weights.values()):
            rows.warn(f"took line {lines[-1][0]} for a word; if it is the sum of the others, remove it")
    if not weights:
        raise ValueError(f"{rows.name} has no words; {_WEIGHTS_FORM}")
    return weights


def read_vectors(path: PathLike) -> dict[str, NDArray[np.float32]]:
    """Read a word and its numbers from each row: a table, or the text format of GloVe, word2vec and fastText."""
    with open_words(path, _VECTORS_FORM) as rows:
        return _vectors(rows)


def read_synonyms(path: PathLike, *, as_surface: bool = False) -> dict[str, Any]:
    """Each word's neighbours, in the file's order, or its vector if most rows end in numbers alone.

    With `as_surface`, the file is always neighbours and nothing that could be an entry is taken for a title, because
    an entry that was dropped from a surface would make its certificates false.
    """
    with open_words(path, FORM) as rows:
        numeric = sum(len(cells) > 1 and all(map(_NUMERIC.fullmatch, cells[1:][-2:])) for _, cells in rows.sample)
        return read_neighbours(rows, as_surface) if as_surface or 2 * numeric <= len(rows.sample) else _vectors(rows)


def _has_number(cells: list[str]) -> bool:
    return any(map(_NUMERIC.fullmatch, cells))


def _names_counts(cells: list[str]) -> bool:
    if not cells[0] and cells[1] == "0":  # pandas' name for a column that has none
        return True
    numbers = any(_is_count_name(cell) or name_key(cell) == "rank" for cell in cells)
    return numbers and any(map(is_word_name, cells)) and not _has_number(cells)


def _is_count_name(cell: str) -> bool:
    return _COUNT_NAME.fullmatch(name_key(cell)) is not None


def _unknown_header(rows: WordRows) -> list[str]:
    """Take the rows above the first number for a title and a header, whatever their words."""
    above = list(itertools.takewhile(lambda row: not _has_number(row[1]), rows.sample))
    if not above or len(above) == len(rows.sample):
        return []
    line, names = above[-1]
    if len(above) > 1 or not (_is_count_name(names[-1]) and len(names) == 2):
        rows.warn(f"took line {line} ({', '.join(names)[:60]!r}){' and those above' * (len(above) > 1)} for a header")
    header = rows.take_header(lambda cells: cells is names, _has_number)
    return header if rows.sample and len(header) == len(rows.sample[0][1]) else []


def _weight_columns(rows: WordRows, header: list[str]) -> tuple[int, int, int]:
    """Return the column of the words, that of their counts, and how many there may be."""
    words, counts = ([at for at, name in enumerate(header) if test(name)] for test in (is_word_name, _is_count_name))
    if len(words) == 1 and counts and "word2" not in map(name_key, header):
        if len(counts) > 1:
            rows.warn(f"took the counts from {header[counts[0]]!r}; remove that column to use the next")
        return words[0], counts[0], len(header)
    if any("rank" in name.casefold() for name in header):
        raise ValueError(f"{rows.name} has ranks and no counts; {_WEIGHTS_FORM}")
    ranks = [int(cells[0]) for _, cells in rows.sample if len(cells) == 3 and re.fullmatch(r"\d{1,9}", cells[0])]
    if len(rows.sample) == len(ranks) > 1 and ranks == sorted(set(ranks)):
        return 1, 2, 3
    first, second = (sum(_has_number(cells[at : at + 1]) for _, cells in rows.sample) for at in (0, 1))
    return (1, 0, 2) if first > second else (0, 1, 2)


def _counts(rows: WordRows, counts: list[tuple[int, str]]) -> list[float]:
    """Read a column of numbers in one notation. Where both fit, as in "1.200" beside "30", name the doubt."""
    point, comma = ([_number(count, mark) for _, count in counts] for mark in ".,")
    best = min(point, comma, key=lambda numbers: numbers.count(None))
    if None in best:
        line, count = counts[best.index(None)]
        raise ValueError(
            f"{rows.name}, line {line}, has the count {count[:40]!r}; write a number from 0 up, as in 1200 or 0.5"
        )
    if None not in point + comma and point != comma:
        unclear = [(line, count) for (line, count), a, b in zip(counts, point, comma, strict=True) if a != b]
        line, count = unclear[0]
        doubt = f"{count!r}, whose mark may set apart thousands or decimals; write 1200, or 1.2000"
        # A program that writes 30 beside decimals would write 1.2, and never 1.200.
        likely = rows.separator == ";" or any(re.search(r"\.\d\d0", count) for _, count in unclear)
        if (likely and len(unclear) < len(counts)) if "." in count else rows.separator != ",":
            raise ValueError(f"{rows.name}, line {line}, has the count {doubt}")
        if "." in count and rows.separator != ",":
            rows.warn(f"read decimals on line {line}, in {doubt}")
    return [number or 0.0 for number in best]


def _number(cell: str, decimal_mark: str) -> float | None:
    if not _NOTATIONS[decimal_mark].fullmatch(cell) or not re.match(r"\+?[.,]?\d", cell):
        return None
    number = float(re.sub(rf"[^-+\deE{decimal_mark}]", "", cell).replace(",", "."))
    return number if number < math.inf else None


def _vectors(rows: WordRows) -> dict[str, NDArray[np.float32]]:
    if rows.separator == "\t":  # The first line, with the sizes, may have spaces all the same.
        rows.sample = [(line, row if row[1:] else row[0].split()) for line, row in rows.sample]
    header = rows.take_header(_names_dimensions, _has_number) or _unknown_header(rows)
    if len(header) == 3 and header[0] and header[1].isdecimal():
        rows.warn(f"took {', '.join(header)!r} for a header; if it is a vector, move it down")
    vectors: dict[str, NDArray[np.float32]] = {}
    width, stated_count, count = 0, None, 0
    for line, cells in rows:
        has_gap = "" in cells or (len(header) > 2 and len(cells) < len(header) and bool(rows.separator))
        if rows.separator:
            # One cell may hold the whole vector, and a number may have a decimal comma.
            cells = [cells[0], *re.sub(r"[\[\]]|, ", " ", " ".join(cells[1:])).replace(",", ".").split()]
        if not width and len(cells) == 2 and all(cell.isdecimal() and len(cell) < 12 for cell in cells):
            stated_count, width = map(int, cells)
            continue
        width, count = width or len(cells) - 1, count + 1
        vector = _numbers(cells[-width:]) if 0 < width < len(cells) and not has_gap else None
        # A few of GloVe's words have spaces in them, but none of those ends in a number.
        if vector is None or (len(cells) > width + 1 and _numbers([cells[-width - 1]]) is not None):
            raise ValueError(
                f"{rows.name}, line {line}, is not a word and {width or 'some'} finite numbers; {_VECTORS_FORM}"
            )
        vectors.setdefault(" ".join(cells[:-width]), vector)
    if not vectors:
        raise ValueError(f"{rows.name} has no vectors; {_VECTORS_FORM}")
    if all(map(_NUMERIC.fullmatch, vectors)):
        raise ValueError(f"{rows.name} has numbers and no words; {_VECTORS_FORM}")
    if stated_count not in (None, count):
        rows.warn(
            f"its first line says that it has {stated_count:,} vectors, and it has {count:,}; if it was cut short or "
            "added to on purpose, remove that line, and otherwise copy it again"
        )
    return vectors


def _names_dimensions(cells: list[str]) -> bool:
    """A row such as "word, 0, 1, 2" or "word, dim1, dim2"."""
    names = cells[1:] if cells[0] or not is_word_name(cells[1]) else cells[2:]
    unnamed = not cells[0] or is_word_name(cells[0])
    return (unnamed and bool(names) and (counts_up(names) or not _has_number(names))) or (
        len(cells) > 2 and cells[0] == "0" and counts_up(cells)
    )


def _numbers(cells: list[str]) -> NDArray[np.float32] | None:
    try:
        with np.errstate(over="ignore"):
            vector = np.array(cells, dtype=np.float32)
    except ValueError:
        return None
    return vector if np.isfinite(vector).all() else None
