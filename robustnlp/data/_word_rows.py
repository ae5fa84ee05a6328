"""Cut a file that has a row for each word into its header and its rows, less any title and row numbers."""

import contextlib
import itertools
import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from robustnlp._files import PathLike
from robustnlp.data._columns import ID_NAMES, name_key
from robustnlp.data._dialect import LONGEST_TITLE, declared_separator, find_dialect
from robustnlp.data._formats import open_file
from robustnlp.data._json import is_json
from robustnlp.data._layout import Layout
from robustnlp.data._records import QuotingError, read_records
from robustnlp.data._source import Sheet, TextFile
from robustnlp.data._table import SAMPLE_ROWS, Table

Line = tuple[int, list[str]]  # a row's number, and its cells up to the last that is filled

_WORD_NAME = re.compile(r"(head|key|source|original)?(word|term|token)s?|word1|key|lemma|source|original|from")
_ARROW = re.compile(r"\s*(?:[-=]>|→|(?<=\S):(?=\s)|(?<=\s)[=–—-](?=\s))\s*")


@dataclass
class WordRows:
    name: str
    separator: str  # "" for spaces
    sample: list[Line]  # the first rows
    rest: Iterator[Line]

    def __iter__(self) -> Iterator[Line]:
        return itertools.chain(self.sample, self.rest)

    def warn(self, doubt: str) -> None:
        warnings.warn(f"{self.name}: {doubt}", stacklevel=2)

    def take_header(self, is_header: Callable[[list[str]], bool], is_entry: Callable[[list[str]], bool]) -> list[str]:
        """Remove the header, if one comes before any entry, and the title above it. Return its names, or none.

        A first column that only numbers the rows goes too, as pandas, R and ranked lists write one.
        """
        for index, (_, header) in enumerate(self.sample[: LONGEST_TITLE + 1]):
            if is_header(header):
                del self.sample[: index + 1]
                break
            if is_entry(header):
                return []
        else:
            return []
        if self.sample and all(len(cells) == len(header) + 1 and cells[0].isdecimal() for _, cells in self.sample):
            header = ["", *header]
        numbered = all(cells[0].isdecimal() and len(cells) > 1 for _, cells in self.sample)
        if numbered and len(header) > 2 and name_key(header[0]) in ("", "rank", "no", *ID_NAMES):
            self.drop_columns(1)
            return header[1:]
        return header

    def drop_columns(self, count: int) -> None:
        self.sample = [(line, cells[count:]) for line, cells in self.sample]
        self.rest = ((line, row if row[0].strip("0123456789") else row[count:] or [""]) for line, row in self.rest)


def is_word_name(cell: str) -> bool:
    return _WORD_NAME.fullmatch(name_key(cell)) is not None


def counts_up(cells: list[str]) -> bool:
    """Whether these are 0, 1, 2 or 1, 2, 3, and so on."""
    return len(cells) > 1 and any(cells == [str(n + start) for n in range(len(cells))] for start in (0, 1))


@contextlib.contextmanager
def open_words(path: PathLike, form: str) -> Iterator[WordRows]:
    """`form` says how to write such a file. No flag describes one, so no message may name a flag."""
    with open_file(path, None) as file:
        lines: Iterator[Line]
        if isinstance(file, Table):
            body = ((row.number, row.cells or []) for row in file.rows(range(len(file.columns))))
            texts = ((line, ["" if cell is None else str(cell) for cell in cells]) for line, cells in body)
            separator, lines = ",", itertools.chain([(0, file.columns)], texts)
        elif is_json(file) or re.match(r'\s*(\[\s*\["|[{\[]\s*$)', next(file.lines(), "")):
            raise ValueError(f"{file.name} looks like JSON; {form}, or in Python pass the loaded mapping")
        else:
            separator = "," if isinstance(file, Sheet) else declared_separator(file) or _separator(file)
            lines = _lines(file, separator)
        filled = ((line, cells) for line, row in lines if (cells := _trimmed(row)))
        rows = WordRows(file.name, separator, list(itertools.islice(filled, SAMPLE_ROWS)), filled)
        if margin := min((next(at for at, cell in enumerate(row) if cell) for _, row in rows.sample), default=0):
            rows.drop_columns(margin)
        for line, cells in rows.sample:
            if len(unicodedata.normalize("NFC", text := " ".join(cells))) < len(text):
                rows.warn(f"line {line} has accents apart from their letters, unlike most texts; if in doubt, use NFC")
                break
        yield rows


def _separator(file: TextFile) -> str:
    """What ends the first cell on most lines. Words may be punctuation, and later cells may hold lists."""
    votes = Counter[str]()
    for line in itertools.islice(filter(None, map(str.strip, file.lines())), SAMPLE_ROWS):
        bare = re.sub(r'^"(?:[^"]|"")+"|(?<=\s)[-+]?\d[\d.,]*', "0", line[:200])
        mark = re.search(r"(?<=.)[,;|]|^[,;](?! )", bare)
        if "\t" in line:
            votes["\t"] += 1
        elif (arrow := _ARROW.search(bare, 1)) and (not mark or arrow.start() < mark.start()):
            votes[":"] += 1
        elif mark or " " in bare:
            votes[mark[0] if mark else " " if re.match(r'"[^"]+" ', line) else ""] += 1
    return max(
        votes,
        key=lambda separator: (votes[separator], separator == "\t", separator != ":", separator != ""),
        default="",
    )


def _lines(file: TextFile, separator: str) -> Iterator[Line]:
    dialect, doubts = find_dialect(file, Layout(separator="" if separator == ":" else separator))
    for doubt in doubts:
        warnings.warn(f"{file.name}: {doubt.partition(';')[0]}; if that is wrong, save it as CSV", stacklevel=2)
    try:
        for line, cells, _ in read_records(file, dialect):
            if line == 1 and declared_separator(file):
                continue
            if separator == ":":
                cells = _ARROW.split(cells[0], maxsplit=1)
            elif not separator:
                # In some files a no-break space is a word.
                cells = list(filter(None, cells[0].replace("\t", " ").split(" ")))
                cells = cells if len(cells) != 1 else cells[0].split()
            yield line, cells
    except QuotingError as error:
        raise ValueError(f"{str(error).rpartition(';')[0]}; mend it, or separate the cells with tabs") from None


def _trimmed(row: list[str]) -> list[str]:
    cells = [cell.strip() or cell.strip(" \t") for cell in row]
    while cells and not cells[-1].strip():
        cells.pop()
    return cells
