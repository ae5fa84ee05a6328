"""Read a table of words and their substitutes. Whatever is lost here, a certificate does not cover."""

import re
from typing import NamedTuple

from robustnlp.data._columns import is_number, name_key
from robustnlp.data._labels import QUOTED, unquoted
from robustnlp.data._word_rows import Line, WordRows, composed, counts_up, is_word_name

FORM = "write a word, a tab, and its neighbours with spaces or commas between"
_EXACT_FORM = 'write a list such as ["half wit", "k|ll"], which is read exactly'
_HEADER_FORM = "begin the file with a header such as: word, synonyms, score"
_NAME = re.compile(
    r"(neighbou?r|synonym|candidate|substitut(e|ion)|replacement|alternative|variant|target)(word|list)?s?\d*|to|word2"
)
_SCORE_NAME = re.compile(r"(score|similarity|weight|count|frequency|)s?\d*")
# Not the comma of "1,000".
_MARK = r"(?<!\d),|,(?!\d)|(?<=\S)\s*;(?!\S)|(?<=\w\w)\s[|/]\s(?=\w)|[\n，；、]"
_QUOTED_LIST = re.compile(rf"(?:c\(|[\[({{])?\s*(?:(?:{QUOTED})[\s,;]*)+[\])}}]?|\[\]")
_LEFT_OVER = re.compile(r"\w[;|/]\w\w|\w\w[;|]\w|(?<!\S)[\[({\"]+'?\w\w|\w\w'?[\])}\"]+(?!\S)|[:( ]\d\.\d")


class _Entry(NamedTuple):
    line: int
    word: str
    items: list[str]
    is_exact: bool  # the items were in quotes


def read_neighbours(rows: WordRows) -> dict[str, list[str]]:
    header = _header(rows)
    lines = list(rows)
    spare, marks = _spare_columns(rows, header, lines), re.compile(_MARK + _tight_marks(lines))
    entries = []
    for line, (word, *cells) in lines:
        if len(word.split()) != 1 or re.search(r"[^\W\d][,;|]|\w:$", word):
            raise rows.error(line, "is not one word and its neighbours")
        cells = [cell for at, cell in enumerate(cells, start=1) if at not in spare and cell]
        cells = cells if rows.separator else [" ".join(cells)]
        if quoted := _QUOTED_LIST.fullmatch(", ".join(cells)):
            entries.append(_Entry(line, word, list(map(unquoted, re.findall(QUOTED, quoted[0]))), is_exact=True))
            continue
        inner = (re.sub(r"^\[([^\[\]]{2,})\]$", r"\1", cell) for cell in cells)
        items = [composed(item) for cell in inner for part in marks.split(cell) if (item := " ".join(part.split()))]
        if odd := next(filter(_LEFT_OVER.search, items), None):
            raise rows.error(line, f"has {odd[:40]!r}, whose punctuation may or may not be meant", _EXACT_FORM)
        if items:
            entries.append(_Entry(line, composed(word), items, is_exact=False))
    has_phrases, table = _has_phrases(rows, header, entries), dict[str, list[str]]()
    for _, word, items, is_exact in entries:
        table.setdefault(word, []).extend(items if is_exact or has_phrases else " ".join(items).split())
    if not any(table.values()):
        raise ValueError(f"{rows.name} has no neighbours; {FORM}")
    return table


def _tight_marks(lines: list[Line]) -> str:
    """The mark in "fine;great" parts two words, and that in "id|ot" does not. Most of the lists must have it."""
    lists = [(row[0], cell) for _, row in lines for cell in row[1:] if re.search(r"\w[ ,;|]", cell)]
    for mark in ";|":
        marked = [(word, cell) for word, cell in lists if mark in cell and re.search(rf"\w\w[{mark}]\w\w", cell)]
        respelt = [word for word, cell in marked if re.fullmatch(".?".join(map(re.escape, cell.split(mark))), word)]
        if 2 * len(marked) > len(lists) and not respelt:
            return f"|[{mark}]"
    return ""


def _has_phrases(rows: WordRows, header: list[str], entries: list[_Entry]) -> bool:
    """Whether a lone cell such as "half wit" is one phrase, and not two words. The whole file is read one way."""
    names = list(filter(_is_name, header))
    lists = [entry.items for entry in entries if len(entry.items) > 1 or entry.is_exact]
    spaced = [one for one in entries if len(one.items) == 1 and " " in one.items[0] and not one.is_exact]
    one_to_a_row = bool(names) and names[0][-1] not in "sS" and len(entries) >= 2 * len(spaced)
    listed_phrases = len(lists) >= len(spaced) and any(" " in item for items in lists for item in items)
    if not spaced or len(names) > 1 or one_to_a_row or listed_phrases:
        return True
    if lists or len(entries) - len({entry.word for entry in entries}) >= len(spaced):
        doubt = f"has {spaced[0].items[0][:40]!r}, which may be a phrase or several words"
        raise rows.error(spaced[0].line, doubt, _EXACT_FORM)
    return False


def _header(rows: WordRows) -> list[str]:
    top, header = rows.sample[:1], rows.take_header(_is_header)
    if header and rows.sample and _is_header(rows.sample[0][1]):
        raise rows.error(rows.sample[0][0], "may be a second header or an entry", "remove it, or move it down")
    # Unlike "word, synonyms", the row "key, target" would do as an entry too.
    is_unclear = re.fullmatch(r"(key|token|term) [a-z]*[a-rt-z]", " ".join(header[:2]))
    if is_unclear or (not header and _needs_header([cells for _, cells in rows.sample])):
        raise rows.error(top[0][0], "may or may not be a word and its neighbours", _HEADER_FORM)
    return header


def _needs_header(sample: list[list[str]]) -> bool:
    """Whether the first row may be names of columns, the first column row numbers, or the third remarks."""
    if len(sample) < 2:
        return False
    (word, *others), words = sample[0], [cells[0] for cells in sample]
    is_named = is_word_name(word) or any(_is_name(cell) and cell.endswith("s") for cell in others[:1])
    stands_out = bool(others) and not word.islower() and all(map(str.islower, words[1:]))
    has_remarks = 2 * sum(len(cells) == 3 and " " in cells[1] and not is_number(cells[2]) for cells in sample) > len(
        sample
    )
    return is_named or stands_out or has_remarks or counts_up(words)


def _is_name(cell: str) -> bool:
    return _NAME.fullmatch(name_key(cell)) is not None


def _is_header(cells: list[str]) -> bool:
    """Names such as "word, synonyms", in any order, or the numbers that pandas gives to columns."""
    if any(map(_is_name, cells)):
        return "word" in map(name_key, cells) or not cells[0] or (is_word_name(cells[0]) and _is_name(cells[1]))
    return (counts_up(cells[1:]) and (not cells[0] or is_word_name(cells[0]))) or (cells[0] == "0" and counts_up(cells))


def _spare_columns(rows: WordRows, header: list[str], lines: list[Line]) -> set[int]:
    """The columns of scores. Whole numbers may be substitutes, as "2" is for "to"."""
    spare, width = set(), max((len(cells) for _, cells in rows.sample), default=0)
    for at, name in enumerate([*header, *[""] * (width - len(header))][1:], start=1):
        values = ["".join(cells[at : at + 1]) for _, cells in lines if len(cells) >= at]
        numbers = [] if _is_name(name) else list(filter(is_number, values))
        if name and not name.isdecimal() and not _is_name(name):
            if not _SCORE_NAME.fullmatch(name_key(name)) and len(numbers) < len(list(filter(None, values))):
                cure = "remove it, or name it 'synonyms'"
                raise ValueError(f"{rows.name} has a column {name[:40]!r}, which may or may not be neighbours: {cure}")
            spare.add(at)
        elif width > 2 and numbers and 2 * len(numbers) >= len(values):
            if len(numbers) < len(values) or not any(re.search(r"\.|^0,", number) for number in numbers):
                raise ValueError(f"{rows.name}: column {at + 1} may be scores or substitutes; {_HEADER_FORM}")
            spare.add(at)
    return spare
