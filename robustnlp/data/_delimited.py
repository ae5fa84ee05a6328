"""CSV, TSV and plain text, which is a table of one column."""

import csv
import functools
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import BinaryIO

from robustnlp.data._columns import is_number, name_key
from robustnlp.data._dialect import find_dialect, find_header
from robustnlp.data._layout import Layout
from robustnlp.data._records import Record, read_records, sample_records
from robustnlp.data._rewrite import Piece, Slot, rewrite_file
from robustnlp.data._source import Sheet, TextFile
from robustnlp.data._table import Row, Table, Transform, transformed_rows

_SEPARATOR_NAMES = {"\t": "tab", ",": "comma", ";": "semicolon", " ": "space"}
_FORMULA = re.compile(r'[\s"]*[-+=@]')


class DelimitedTable(Table):
    def __init__(self, file: TextFile, layout: Layout) -> None:
        self.name = file.name
        self._file = file
        self.unit = "row" if isinstance(file, Sheet) else "line"
        self._dialect, self.doubts = find_dialect(file, layout)
        sample, bad_quoting = sample_records(file, self._dialect)
        if bad_quoting and len(sample) < 2:
            raise bad_quoting
        header, doubts = find_header(self.name, sample, self._dialect, layout)
        self.doubts += doubts
        self._header = None if header is None else sample[header]
        body = sample if header is None else sample[header + 1 :]
        widths = Counter(len(record.cells) for record in body)
        self._usual_width = widths.most_common(1)[0][0] if body else 1
        names = self._header.cells if self._header else [""] * self._usual_width
        if self._header and _has_row_names(self._header, body):
            names = ["", *names]
        self.columns = [name.strip().lstrip("\ufeff") for name in names]
        width = len(self.columns)
        self.sample = [[*record.cells[:width], *[""] * (width - len(record.cells))] for record in body]
        self.format = self._describe(title_rows=header or 0)

    def _describe(self, title_rows: int) -> str:
        separator = self._dialect.separator
        parts = [f"{_SEPARATOR_NAMES.get(separator, repr(separator))}-separated" if separator else "plain text"]
        if separator == "\t":
            parts.append("quoted" if self._dialect.quoted else "unquoted")
        parts = [f"sheet {self._file.title!r}"] if isinstance(self._file, Sheet) else [*parts, self._file.charset]
        if self._header is not None and title_rows:
            parts.append(f"skipped the title above the header on {self.unit} {self._header.line}")
        elif self._header is None and separator:
            parts.append("no header")
        return ", ".join(parts)

    def _records(self, columns: Sequence[int]) -> Iterator[tuple[Record, bool]]:
        """Yield every record, and whether it is data (or empty) as opposed to a title or a header."""
        header = self._header
        width, last_used = len(self.columns), max(columns, default=0)
        named_width = max((index + 1 for index, name in enumerate(self.columns) if name), default=width)
        keys = [name_key(name) for name in self.columns]
        oddities: dict[str, list[int]] = {}  # for each, how many rows have it and the line of the first
        for record in read_records(self._file, self._dialect):
            cells = record.cells
            oddity = None
            is_data = header is None or record.line > header.line
            if is_data and not record.is_empty:
                if len(cells) <= last_used or any(cell.strip() for cell in cells[width:]):
                    raise ValueError(
                        f"{self.place(record.line)}, has {len(cells)} cell(s) where {width} are expected "
                        f"({self.format}); mend the row (a text with a separator or a line break needs quotes), "
                        "or give --separator or --quoting"
                    )
                if header and width > 1 and all(map(_is_named, cells, keys)):
                    is_data, oddity = False, "repeat the header, and were skipped"
                elif len(cells) < named_width or len(cells) > max(width, self._usual_width):
                    oddity = "have more or fewer cells than the table; check that their columns have not shifted"
                elif last_used < named_width and any(cell.strip() for cell in cells[named_width:]):
                    oddity = "have cells in columns without a name; if a text spilled into them, that part is left out"
            if oddity:
                oddities.setdefault(oddity, [0, record.line])[0] += 1
            yield record, is_data
        self.doubts += [f"{n:,} row(s), first on {self.unit} {line}, {what}" for what, (n, line) in oddities.items()]

    def rows(self, columns: Sequence[int]) -> Iterator[Row]:
        for record, is_data in self._records(columns):
            if is_data:
                yield Row(record.line, None if record.is_empty else [record.cells[column] for column in columns])

    def rewrite(self, columns: Sequence[int], transform: Transform, output: BinaryIO) -> None:
        if not isinstance(self._file, Sheet):
            rewrite_file(self._file, self._pieces(columns), transform, output)
            return
        # A workbook comes out as CSV, where nothing but an apostrophe marks a cell such as "=1+1" as text.
        records = list(self._records(columns))
        rows = [record.cells for record, is_data in records if is_data and not record.is_empty]
        new_rows = transformed_rows(transform, [[cells[column] for column in columns] for cells in rows])
        for cells, texts in zip(rows, new_rows, strict=True):
            for column, text in zip(columns, texts, strict=True):
                cells[column] = text
        stream = io.StringIO()
        csv.writer(stream).writerows([self._inert("", cell) for cell in record.cells] for record, _ in records)
        output.write(stream.getvalue().encode("utf-8-sig"))

    def _pieces(self, columns: Sequence[int]) -> Iterator[Piece]:
        for record, is_data in self._records(columns):
            slots, start = {}, 0
            for column, cell in enumerate(record.cells if is_data and not record.is_empty else ()):
                while self._dialect.padded and record.raw.startswith(" ", start):
                    start += 1
                quoted = self._dialect.quoted and record.raw.startswith('"', start)
                end = start + len(cell) + (2 + cell.count('"') if quoted else 0)
                if column in columns:
                    slots[column] = Slot(start, end, cell, functools.partial(self._escape, record.line, quoted, cell))
                start = end + 1
            yield record.raw, [slots[column] for column in columns if column in slots]

    def _escape(self, line: int, was_quoted: bool, old: str, text: str) -> str:
        separator = self._dialect.separator
        if separator or self._file.suffix in (".csv", ".tsv"):
            text = self._inert(old, text)
        if separator and len(self.columns) == 1 and not text.strip():
            return f'"{text}"'  # Other programs skip a blank line.
        breaks_row = self._file.line_end in text or bool(separator and separator in text)
        if self._dialect.quoted:
            needs_quotes = breaks_row or text.startswith('"') or "\r" in text or "\n" in text
            return (
                '"' + text.replace('"', '\\"' if self._dialect.backslashed else '""') + '"'
                if was_quoted or needs_quotes
                else text
            )
        if breaks_row:
            raise ValueError(f"{self.place(line)}: the new text has a separator or a line break; give --quoting csv")
        return text

    def _inert(self, old: str, text: str) -> str:
        """Keep a spreadsheet from taking for a formula what was none."""
        start = _FORMULA.match(text)
        if not start or old.startswith(start[0]) or is_number(text):
            return text
        if (doubt := "put ' before cells that a spreadsheet would otherwise run as formulas") not in self.doubts:
            self.doubts.append(doubt)
        return f"'{text}"


def _has_row_names(header: Record, body: list[Record]) -> bool:
    """R begins each row with a name, quoted or counting from 1, and gives that column no place in the header."""
    if not all(len(record.cells) == len(header.cells) + 1 for record in body) or not any(r.cells[-1] for r in body):
        return False
    names = [record.cells[0] for record in body]
    if all(record.raw.startswith('"') for record in (header, *body)):
        return len(set(names)) == len(names)
    return len(names) > 2 and names == [str(number) for number in range(1, len(names) + 1)]


def _is_named(cell: str, key: str) -> bool:
    """Whether a cell is this column's name. The test of length spares a long text the slower one."""
    return len(cell) < 2 * len(key) + 20 and name_key(cell) == key
