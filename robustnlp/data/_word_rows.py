"""Cut a file that has a row for each word into its header and its rows, less any title, row numbers and remarks."""

import contextlib
import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator

from robustnlp._files import PathLike
from robustnlp.data._columns import name_key
from robustnlp.data._dialect import QuotingError, declared_separator, find_dialect, read_records
from robustnlp.data._formats import open_file
from robustnlp.data._header import LONGEST_TITLE
from robustnlp.data._json import is_json
from robustnlp.data._layout import Layout
from robustnlp.data._source import Sheet, TextFile
from robustnlp.data._table import SAMPLE_ROWS, Table

Line = tuple[int, list[str]]  # a row's number, and its cells up to the last that is filled

_WORD_NAME = re.compile(r"(head|key|source|original)?(word|term|token)s?|word1|key|lemma|source|original|from")
_SPARE_NAME = re.compile(r"(id|idx|index|unnamed|no|rank|pos|note|comment|remark)s?\d*")
_ARROW = re.compile(r"\s*(?:[-=]>|→|(?<=\S):(?=\s)|(?<=\s)[=–—-](?=\s))\s*")


class WordRows:
    """`separator` is "" for spaces. `form` says how to write such a file, as no flag describes one."""

    def __init__(self, name: str, form: str, separator: str, lines: Iterator[Line]) -> None:
        self.name, self.form, self.separator = name, form, separator
        self._rest = ((line, cells) for line, row in lines if (cells := _trimmed(row)))
        self.sample = list(itertools.islice(self._rest, SAMPLE_ROWS))
        if margin := min((next(at for at, cell in enumerate(row) if cell) for _, row in self.sample), default=0):
            self._change(lambda cells: cells if any(cells[:margin]) else cells[margin:])

    def __iter__(self) -> Iterator[Line]:
        return itertools.chain(self.sample, self._rest)

    def error(self, line: int, doubt: str, cure: str = "") -> ValueError:
        return ValueError(f"{self.name}, line {line}, {doubt}; {cure or self.form}")

    def take_header(self, is_header: Callable[[list[str]], bool]) -> list[str]:
        """Remove the header and any title, and return the names, or none. The words become the first column."""
        top = self.sample[: LONGEST_TITLE + 1]
        if (index := next((at for at, (_, cells) in enumerate(top) if is_header(cells)), None)) is None:
            return []
        (line, names), self.sample = top[index], self.sample[index + 1 :]
        if entry := next((above for above, cells in top[:index] if cells[1:] and is_entry(cells)), None):
            raise self.error(line, f"looks like a header, but line {entry} like an entry", "put the header first")
        is_numbered = bool(self.sample) and all(cells[0].isdecimal() and cells[1:] for _, cells in self.sample)
        # R gives its row numbers no place in the header, and pandas no name.
        header = [""] * (is_numbered and {len(row) for _, row in self.sample} == {len(names) + 1}) + names
        kept = [at for at, name in enumerate(header) if not _SPARE_NAME.fullmatch(name_key(name))]
        kept = kept[1:] if is_numbered and len(header) > 2 and not header[0] else kept
        kept.sort(key=lambda at: not is_word_name(header[at]))
        self._change(lambda cells: [] if cells == names else _chosen(cells, kept, len(header)))
        return [header[at] for at in kept]

    def _change(self, change: Callable[[list[str]], list[str]]) -> None:
        self.sample = [(line, cells) for line, row in self.sample if (cells := change(row))]
        self._rest = ((line, cells) for line, row in self._rest if (cells := change(row)))


def is_word_name(cell: str) -> bool:
    return _WORD_NAME.fullmatch(name_key(cell)) is not None


def is_entry(cells: list[str]) -> bool:
    """Whether a row begins with one word in lower case, as no title does."""
    return cells[0].islower() and len(cells[0].split()) == 1 and not is_word_name(cells[0])


def counts_up(cells: list[str]) -> bool:
    """Whether these are 0, 1, 2 or 1, 2, 3, and so on."""
    return len(cells) > 1 and any(cells == [str(n + start) for n in range(len(cells))] for start in (0, 1))


def composed(word: str) -> str:
    """With its accents joined to their letters, as texts have them."""
    return word if word.isascii() else min(word, unicodedata.normalize("NFC", word), key=len)


@contextlib.contextmanager
def open_words(path: PathLike, form: str) -> Iterator[WordRows]:
    with open_file(path, None) as file:
        if isinstance(file, Table):
            body = file.rows(range(len(file.columns)))
            texts = ((line, ["" if cell is None else str(cell) for cell in cells or ()]) for line, cells in body)
            yield WordRows(file.name, form, ",", itertools.chain([(0, file.columns)], texts))
        elif isinstance(file, Sheet):
            yield WordRows(file.name, form, ",", enumerate(file.rows, start=1))
        elif is_json(file) or re.match(r'\s*(\[\s*\["|[{\[]\s*$)', next(file.lines(), "")):
            raise ValueError(f"{file.name} looks like JSON; {form}, or in Python pass the loaded mapping")
        else:
            separator = declared_separator(file) or _separator(file)
            yield WordRows(file.name, form, separator, _lines(file, separator))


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
    return max(votes, key=lambda mark: (votes[mark], mark == "\t", mark != ":", mark != ""), default="")


def _lines(file: TextFile, separator: str) -> Iterator[Line]:
    try:
        records = read_records(file, find_dialect(file, Layout(separator=separator.strip(":"))))
        for line, cells, _ in itertools.islice(records, bool(declared_separator(file)), None):
            if cells and separator == ":":
                cells = _ARROW.split(cells[0], maxsplit=1)
            elif cells and not separator:
                words = list(filter(None, cells[0].replace("\t", " ").split(" ")))  # A no-break space may be a word.
                cells = words if len(words) != 1 else words[0].split()
            yield line, cells
    except QuotingError as error:
        raise ValueError(f"{str(error).rpartition(';')[0]}; mend it, or save it as CSV from a spreadsheet") from None


def _trimmed(row: list[str]) -> list[str]:
    cells = [cell.strip() or cell.strip(" \t") for cell in row]
    while cells and not cells[-1].strip():
        cells.pop()
    return cells


def _chosen(cells: list[str], kept: list[int], width: int) -> list[str]:
    """These columns, and any beyond the header. A row that lacks its number is left without a word."""
    is_shifted = kept[:1] == [1] and 0 not in kept and len(cells) == 2 and cells[0].isalpha()
    return (
        ["", *cells] if is_shifted else _trimmed([cells[at] if at < len(cells) else "" for at in kept] + cells[width:])
    )
