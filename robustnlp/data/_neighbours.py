"""Read a table of words and their substitutes. Whatever is lost here, a certificate does not cover."""

import re
from typing import Literal, NamedTuple

from robustnlp.data._columns import is_number, name_key
from robustnlp.data._labels import QUOTED, unquoted
from robustnlp.data._word_rows import Line, WordRows, counts_up, is_word_name

FORM = "write a word, a tab, and its neighbours with spaces or commas between"
_EXACT_FORM = 'a list such as ["half wit", "k|ll"] is read exactly'
_NAME = re.compile(
    r"(neighbou?r|synonym|candidate|substitut(e|ion)|replacement|alternative|variant|target)(word|list)?s?\d*|to|word2"
)
_SPARE_NAME = re.compile(
    r"(score|similarity|weight|count|frequency|rank|id|index|unnamed|no|pos|note|comment|remark|)s?\d*"
)
# Not the comma of "1,000".
_MARK = r"(?<!\d),|,(?!\d)|(?<=\S)\s*;(?!\S)|(?<=\w\w)\s[|/]\s(?=\w)|[\n，；、]"
_QUOTED_LIST = re.compile(rf"(?:c\(|[\[({{])?\s*(?:(?:{QUOTED})[\s,;]*)+[\])}}]?|\[\]")
_LEFT_OVER = re.compile(r"\w[;|/]\w\w|\w\w[;|]\w|(?<!\S)[\[({\"]+'?\w\w|\w\w'?[\])}\"]+(?!\S)|[:( ]\d\.\d")


class _Entry(NamedTuple):
    line: int
    word: str
    items: list[str]
    kind: Literal["quoted", "listed", "spaced"]  # "spaced" is one item with spaces: a phrase, or several words


def read_neighbours(rows: WordRows, as_surface: bool) -> dict[str, list[str]]:
    header = _header(rows, as_surface)
    lines = list(rows)
    word_at = next((at for at, name in enumerate(header) if is_word_name(name)), 0)
    spare = {word_at, *_spare_columns(rows, header, word_at, lines)}
    marks = _MARK + _tight_marks(rows, lines)
    entries: list[_Entry] = []
    for line, cells in lines:
        word = "".join(cells[word_at : word_at + 1])
        shifted = word_at > 0 and len(cells) == word_at + 1 and cells[0].isalpha() and not _is_name(header[0])
        title = not entries and not header and len(cells) == 1 and rows.separator and not word.islower()
        if shifted or title or len(word.split()) != 1 or re.search(r"[^\W\d][,;|]|\w:$", word):
            raise ValueError(f"{rows.name}, line {line}, is not one word and its neighbours; {FORM}")
        others = [cell for at, cell in enumerate(cells) if at not in spare and cell]
        entries.append(_entry(line, word, others if rows.separator else [" ".join(others)], marks))
    as_phrase, as_words = _reading_of_spaces(rows, header, entries, as_surface)
    table: dict[str, list[str]] = {}
    for _, word, items, kind in entries:
        found = items * as_phrase + items[0].split() * as_words if kind == "spaced" else items
        table.setdefault(word, []).extend(found)
    for line, _, items, kind in entries:
        if kind != "quoted" and (odd := next(filter(_LEFT_OVER.search, items), None)):
            rows.warn(f"kept the punctuation in {odd[:40]!r} on line {line}, and any like it; {_EXACT_FORM}")
            break
    if not any(table.values()):
        raise ValueError(f"{rows.name} has no neighbours; {FORM}")
    return table


def _tight_marks(rows: WordRows, lines: list[Line]) -> str:
    """The mark in "fine;great" parts two words, and that in "id|ot" does not. Most of the lists must have it."""
    cells = [cell for _, row in lines for cell in row[1:] if not _QUOTED_LIST.fullmatch(cell)]
    for mark in ";|":
        marked = [bool(re.search(rf"\w\w[{mark}]\w\w", cell)) for cell in cells if re.search(r"\w[ ,;|]", cell)]
        if 2 * sum(marked) > len(marked):
            rows.warn(f"split the lists at {mark!r}; if it is part of a substitute, {_EXACT_FORM}")
            return f"|[{mark}]"
    return ""


def _entry(line: int, word: str, cells: list[str], marks: str) -> _Entry:
    """Cut a word's cells into items: a list as Python, NumPy or R prints it, or one with marks between."""
    if quoted := _QUOTED_LIST.fullmatch(", ".join(cells)):
        return _Entry(line, word, [unquoted(item) for item in re.findall(QUOTED, quoted[0])], "quoted")
    inner = (re.sub(r"^\[([^\[\]]{2,})\]$", r"\1", cell) for cell in cells)
    items = [item for cell in inner for part in re.split(marks, cell) if (item := " ".join(part.split()))]
    return _Entry(line, word, items, "spaced" if len(items) == 1 and " " in items[0] else "listed")


def _reading_of_spaces(rows: WordRows, header: list[str], entries: list[_Entry], as_surface: bool) -> tuple[bool, bool]:
    """Whether a lone cell such as "half wit" is a phrase, and whether it is words. In doubt, a surface takes both."""
    names = list(filter(_is_name, header))
    spaced = [entry for entry in entries if entry.kind == "spaced"]
    if len(names) > 1 or not spaced:
        return True, False
    listed = sum(len(entry.items) > 1 for entry in entries)
    singular = bool(names) and names[0][-1] not in "sS"
    repeats = len(entries) - len({entry.word for entry in entries})
    phrases = (len(entries) - len(spaced) if singular else listed + repeats) >= len(spaced)
    if phrases or listed:
        reading = "several substitutes" if not phrases else "a phrase, and as words too" if as_surface else "a phrase"
        rows.warn(f"read {spaced[0].items[0][:40]!r} on line {spaced[0].line} as {reading}; {_EXACT_FORM}")
    return phrases, as_surface or not phrases


def _header(rows: WordRows, as_surface: bool) -> list[str]:
    if not as_surface and len(rows.sample) > 1 and _is_header(second := rows.sample[1][1]):
        rows.warn("took the first two rows for a header; if they are entries, move them down")
        return rows.take_header(lambda cells: cells is second, lambda cells: False)
    header = rows.take_header(_is_header, lambda cells: len(cells) > 1 and len(cells[0].split()) == 1)
    # "key, target" may be a header or an entry, unlike "word, synonyms" and "word, synonym, score".
    names = [name for name in header if is_word_name(name) or _is_name(name) or name.isdecimal()]
    plain = (
        all(re.fullmatch(r"(?i)[a-z]*[a-rt-z]", name) for name in names if not is_word_name(name)) or header[0] == "0"
    )
    if len(names) > 1 and header[0] and plain and not {"score", "similarity", "cosine"} & set(map(name_key, header)):
        shown = " and ".join(map(name_key, names))
        rows.warn(f"took the first row, {shown}, for a header; if it is an entry, move it down")
    doubtful = [
        line for at, (line, cells) in enumerate(rows.sample) if cells == header or (at < 3 and _is_header(cells))
    ]
    if not header and len(rows.sample) > 1:
        line, (word, *others) = rows.sample[0]
        capitals = not word.islower() and all(cells[0].islower() for _, cells in rows.sample[1:])
        if capitals or is_word_name(word) or any(_is_name(cell) and cell[-1] in "sS" for cell in others[:1]):
            doubtful.append(line)
    if doubtful:
        rows.warn(f"took line {doubtful[0]} for an entry; if it is a header or a title, remove it")
    if not header and counts_up([cells[0] for _, cells in rows.sample]):
        rows.warn("took the numbers in the first column for words; if they number the rows, remove them")
    return header


def _is_name(cell: str) -> bool:
    return _NAME.fullmatch(name_key(cell)) is not None


def _is_header(cells: list[str]) -> bool:
    """Names such as "word, synonyms", or the numbers that pandas gives to columns."""
    names = [cell for cell in cells if not _SPARE_NAME.fullmatch(name_key(cell))]
    if len(names) > 1:
        return (is_word_name(names[0]) and _is_name(names[1])) or (
            _is_name(names[0]) and names[0][-1] in "sS" and is_word_name(names[1])
        )
    if not cells[0]:
        return all(map(_is_name, names))
    return counts_up(cells[1:]) if is_word_name(cells[0]) else cells[0] == "0" and counts_up(cells)


def _spare_columns(rows: WordRows, header: list[str], word_at: int, lines: list[Line]) -> list[int]:
    """The columns of scores and remarks. Whole numbers may be substitutes, as "2" is for "to", so they stay."""
    spare = []
    width = max((len(cells) for _, cells in rows.sample), default=0)
    for at, name in enumerate(header + [""] * (width - len(header))):
        values = ["".join(cells[at : at + 1]) for _, cells in lines if len(cells) >= at]
        numbers = list(filter(is_number, values))
        if at == word_at or _is_name(name):
            continue
        if name and not name.isdecimal():
            if not _SPARE_NAME.fullmatch(name_key(name)) and len(numbers) < len(list(filter(None, values))):
                raise ValueError(
                    f"{rows.name} has a column {name[:40]!r}, which may or may not be neighbours: remove it, "
                    "or name it 'synonyms'"
                )
            spare.append(at)
        elif at > word_at and width > 2 and 2 * len(numbers) >= len(values) and numbers:
            scores = len(numbers) == len(values) and any(re.search(r"\.|^0,", number) for number in numbers)
            spare += [at] * scores
            doubt = "scores; if they are substitutes" if scores else "substitutes; if they are scores"
            rows.warn(f"took the numbers in column {at + 1} for {doubt}, add a header that says so")
    return spare
