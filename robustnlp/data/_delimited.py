"""CSV, TSV, a workbook's sheet, and plain text, which is a table of one column."""

import functools
import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO

from robustnlp.data._columns import is_number, name_key
from robustnlp.data._dialect import QUOTED_NAMES, Dialect, find_dialect, is_empty, read_records, sample_records
from robustnlp.data._header import find_header
from robustnlp.data._layout import Layout
from robustnlp.data._source import Sheet, TextFile
from robustnlp.data._table import Change, Piece, Row, Table

_SEPARATOR_NAMES = {"\t": "tab", ",": "comma", ";": "semicolon", " ": "space"}
_FORMULA = re.compile(r'[\s"]*[-+=@]')
_CSV = Dialect(",", quoted=True)


class DelimitedTable(Table):
    def __init__(self, file: TextFile | Sheet, layout: Layout) -> None:
        super().__init__(file.name)
        self._file, self._dialect = file, find_dialect(file, layout)
        self.unit = "row" if isinstance(file, Sheet) else "line"
        separator = self._dialect.separator
        sample, bad_quoting = sample_records(file, self._dialect)
        if bad_quoting and len(sample) < 2:
            raise bad_quoting
        self._header_line = find_header(self, sample, not separator, layout) or 0
        body = [cells for line, cells in sample.items() if line > self._header_line]
        usual_width = Counter(map(len, body)).most_common(1)[0][0] if body else 0
        self._header = [name.strip().lstrip("\ufeff") for name in sample.get(self._header_line, ())]
        self.columns = [""] * self._has_row_names(body) + self._header or [""] * max(usual_width, 1)
        self._width = max(len(self.columns), usual_width)
        self.sample = [[*cells, *[""] * len(self.columns)][: len(self.columns)] for cells in body]
        kind = f"{_SEPARATOR_NAMES.get(separator, repr(separator))}-separated" if separator else "plain text"
        kind += (", quoted" if self._dialect.quoted else ", unquoted") * (separator == "\t")
        self.format = f"sheet {file.title!r}" if isinstance(file, Sheet) else f"{kind}, {file.charset}"
        if self._header_line > min(sample, default=0):
            self.format += f", skipped the title above the header on {self.unit} {self._header_line}"
        elif separator and not self._header:
            self.format += ", no header"

    def _has_row_names(self, body: list[list[str]]) -> bool:
        """R begins each row with a name, quoted or counting from 1, and gives that column no place in the header."""
        if not self._header or set(map(len, body)) != {len(self._header) + 1} or not any(row[-1] for row in body):
            return False
        names = [cells[0] for cells in body]
        if isinstance(self._file, TextFile) and QUOTED_NAMES.fullmatch(next(self._file.lines())):
            return len(set(names)) == len(names)
        return len(names) > 2 and names == [str(number) for number in range(1, len(names) + 1)]

    def _records(self, columns: Sequence[int]) -> Iterator[tuple[int, list[str], int, str]]:
        """Yield every record with its kind: "title", "header", "empty" or "data"."""
        width, last_used, keys = len(self.columns), max(columns, default=0), list(map(name_key, self._header))
        named = max((at + 1 for at, name in enumerate(self.columns) if name), default=width)
        last_name = self._header[-1].lower() if len(keys) > 1 else None
        spilled = 0
        for line, cells, end in read_records(self._file, self._dialect):
            if line <= self._header_line:
                yield line, cells, end, "title" if line < self._header_line else "header"
            elif not (cells and cells[0].strip()) and is_empty(cells):
                yield line, cells, end, "empty"
            elif cells[-1].strip().lower() == last_name and _are_names(cells, keys):
                yield line, cells, end, "header"  # Files that were joined end to end repeat it.
            elif len(cells) != width and (not last_used < len(cells) <= self._width or "".join(cells[width:]).strip()):
                raise ValueError(
                    f"{self.place(line)}, has {len(cells)} cell(s) where {width} are expected ({self.format}); mend "
                    "the row (a text with a separator or a line break needs quotes), or give --separator or --quoting"
                )
            else:
                if last_used < named < width and not spilled and "".join(cells[named:]).strip():
                    spilled = line
                    self.doubts.append(f"left out cells in columns without a name, first on {self.unit} {line}")
                yield line, cells, end, "data"

    def rows(self, columns: Sequence[int]) -> Iterator[Row]:
        for line, cells, _, kind in self._records(columns):
            if kind in ("data", "empty"):
                yield line, tuple([cells[column] for column in columns]) if kind == "data" else None

    def rewrite(self, change: Change, output: BinaryIO) -> None:
        """A sheet comes out as CSV, and so does plain text that gains columns."""
        self.refuse_taken(self.columns, change)
        if isinstance(self._file, Sheet) or (change.added and not self._dialect.separator):
            dialect, charset, pieces = _CSV, "utf-8-sig", self._pieces(change, _CSV, None)
        else:
            dialect, charset = self._dialect, self._file.charset
            pieces = self._pieces(change, dialect, self._file.lines(any_line_end=dialect.quoted))
        self.write(pieces, change, functools.partial(self._written, change, dialect), charset, output)

    def _pieces(self, change: Change, dialect: Dialect, lines: Iterator[str] | None) -> Iterator[Piece]:
        if change.added and not self._header and not self._dialect.separator:
            yield ",".join(["text", *change.added]) + "\r\n", None, None
        for line, cells, end, kind in self._records(change.columns):
            if lines is None:
                raw = ",".join([self._escaped(cell, dialect, line) for cell in cells]) + "\r\n"
            else:
                raw = next(lines) if end == line + 1 else "".join(itertools.islice(lines, end - line))
            if kind == "header" and change.added:
                unnamed = [""] * (len(self.columns) - len(self._header))
                raw = self._written(change, dialect, raw, (), (line, unnamed + cells), list(change.added))
            yield raw, [cells[column] for column in change.columns] if kind == "data" else None, (line, cells)

    def _written(
        self, change: Change, dialect: Dialect, raw: str, _: object, record: tuple[int, list[str]], new: Sequence[Any]
    ) -> str:
        """A row as it was, with the new values after its cells or in place of its texts."""
        (line, cells), row = record, raw.rstrip("\r\n")
        if change.added:
            added = [self._escaped(value, dialect, line) if isinstance(value, str) else _shown(value) for value in new]
            return dialect.separator.join([row, *[""] * (self._width - len(cells)), *added]) + raw[len(row) :]
        parts = _cell_pattern(dialect).findall(row) if dialect.quoted else [("", cell) for cell in cells]
        for column, text in zip(change.columns, new, strict=True):
            padding, old = parts[column]
            parts[column] = padding, self._escaped(text, dialect, line, old)
        return dialect.separator.join(map("".join, parts)) + raw[len(row) :]

    def _escaped(self, text: str, dialect: Dialect, line: int, old: str = "") -> str:
        """A text as a cell. Nothing but an apostrophe keeps a spreadsheet from taking "=1+1" for a formula."""
        separator, start = dialect.separator, _FORMULA.match(text)
        is_new_formula = start and not old.removeprefix('"' * dialect.quoted).startswith(start[0])
        if is_new_formula and not is_number(text) and (separator or self._file.suffix in (".csv", ".tsv")):
            text = f"'{text}"
            if (doubt := "put ' before cells that a spreadsheet would otherwise run as formulas") not in self.doubts:
                self.doubts.append(doubt)
        if separator and not text.strip() and (separator == " " or (old and len(self.columns) == 1)):
            return '""'  # Other programs skip a blank line, or a run of spaces.
        breaks_row = "\n" in text or bool(separator and separator in text)
        if dialect.quoted and (breaks_row or old.startswith('"') or '"' in text or "\r" in text):
            return '"' + text.replace('"', '\\"' if dialect.backslashed else '""') + '"'
        if breaks_row:
            raise ValueError(f"{self.place(line)}: the new text has a separator or a line break; give --quoting csv")
        return text


def _are_names(cells: list[str], keys: list[str]) -> bool:
    return len(cells) == len(keys) and all(name_key(cell) == key for cell, key in zip(cells, keys, strict=True))


def _shown(value: object) -> str:
    return "" if value is None else str(value).lower()


@functools.cache
def _cell_pattern(dialect: Dialect) -> re.Pattern[str]:
    """Finds each cell of a row as it is written, and the spaces before it."""
    separator, inside = re.escape(dialect.separator), r'[^"\\]++|\\"?' if dialect.backslashed else '[^"]++'
    return re.compile(rf'(?:^|{separator})({" *" * dialect.padded})("(?:{inside}|"")*+"|[^{separator}]*)')
