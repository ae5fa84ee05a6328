"""CSV, TSV and plain text, which is a table of one column."""

import functools
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import BinaryIO

from robustnlp.data._dialect import find_dialect, sample_records
from robustnlp.data._header import find_header, named_header
from robustnlp.data._names import name_key
from robustnlp.data._records import Record, cell_spans, read_records
from robustnlp.data._source import TextFile
from robustnlp.data._table import Layout, Piece, Row, Slot, Table, Transform, write_spliced

_SEPARATOR_NAMES = {"\t": "tab", ",": "comma", ";": "semicolon", " ": "space"}


class DelimitedTable(Table):
    def __init__(self, file: TextFile, layout: Layout) -> None:
        self.name = file.source.name
        self._file = file
        self._dialect, self.doubts = find_dialect(file, layout)
        sample = sample_records(file, self._dialect)
        if len(sample) < 2:
            # Bad quoting may be why; a full read says so.
            for _ in read_records(file, self._dialect):
                pass
        header = self._find_header(sample, layout)
        self._header = None if header is None else sample[header]
        body = sample if header is None else sample[header + 1 :]
        widths = Counter(len(record.cells) for record in body)
        self._usual_width = widths.most_common(1)[0][0] if body else 1
        if self._header is not None:
            self.columns = [cell.strip().lstrip("\ufeff") for cell in self._header.cells]
        else:
            self.columns = [""] * self._usual_width
        width = len(self.columns)
        self.sample = [[*record.cells[:width], *[""] * (width - len(record.cells))] for record in body]
        self.format = self._describe(title_rows=header or 0)

    def _find_header(self, sample: list[Record], layout: Layout) -> int | None:
        if self._dialect.separator:
            header, doubts = find_header(self.name, sample, layout)
            self.doubts += doubts
            return header
        if layout.header is None and named_header(sample, layout) == 0:
            name = sample[0].cells[0].strip()
            self.doubts.append(f"took line {sample[0].line} ({name}) for a header; give --no-header if it is data")
            return 0
        return 0 if layout.header and sample else None

    def _describe(self, title_rows: int) -> str:
        separator = self._dialect.separator
        parts = [f"{_SEPARATOR_NAMES.get(separator, repr(separator))}-separated" if separator else "plain text"]
        if separator == "\t":
            parts.append("quoted" if self._dialect.quoted else "unquoted")
        parts.append(self._file.charset)
        if self._header is not None and title_rows:
            parts.append(f"skipped the title above the header on line {self._header.line}")
        elif self._header is None and separator:
            parts.append("no header")
        return ", ".join(parts)

    def _records(self, columns: Sequence[int]) -> Iterator[tuple[Record, bool]]:
        """Yield every record, and whether it is data (or empty) as opposed to a title or a header."""
        header = self._header
        width, last_used = len(self.columns), max(columns, default=0)
        named_width = max((index + 1 for index, name in enumerate(self.columns) if name), default=width)
        keys = [name_key(name) for name in self.columns]
        oddities: dict[str, list[int]] = {}  # a count, and the first line
        for record in read_records(self._file, self._dialect):
            cells = record.cells
            oddity = None
            is_data = header is None or record.line > header.line
            if is_data and not record.is_empty:
                if len(cells) <= last_used or any(cell.strip() for cell in cells[width:]):
                    raise self._wrong_width(record)
                if header and width > 1 and all(map(_is_named, cells, keys)):
                    is_data, oddity = False, "repeat the header, and were skipped"
                elif len(cells) < named_width or len(cells) > max(width, self._usual_width):
                    oddity = "have more or fewer cells than the table; check that their columns have not shifted"
                elif last_used < named_width and any(cell.strip() for cell in cells[named_width:]):
                    oddity = "have cells in columns without a name; if a text spilled into them, that part is left out"
            if oddity:
                oddities.setdefault(oddity, [0, record.line])[0] += 1
            yield record, is_data
        self.doubts += [f"{count:,} row(s), first on line {line}, {what}" for what, (count, line) in oddities.items()]

    def _wrong_width(self, record: Record) -> ValueError:
        return ValueError(
            f"{self.place(record.line)}, has {len(record.cells)} cell(s) where {len(self.columns)} are expected "
            f"({self.format}); mend the row (a text with a separator or a line break needs quotes), "
            "or give --separator or --quoting"
        )

    def rows(self, columns: Sequence[int]) -> Iterator[Row]:
        for record, is_data in self._records(columns):
            if is_data:
                yield Row(record.line, None if record.is_empty else [record.cells[column] for column in columns])

    def rewrite(self, columns: Sequence[int], transform: Transform, output: BinaryIO) -> None:
        write_spliced(self._file, self._pieces(sorted(columns)), transform, output)

    def _pieces(self, columns: list[int]) -> Iterator[Piece]:
        for record, is_data in self._records(columns):
            slots = []
            if is_data and not record.is_empty:
                spans = list(cell_spans(record, self._dialect))
                for column in columns:
                    (start, end), text = spans[column], record.cells[column]
                    spell = functools.partial(self._spell, record.line, end - start > len(text))
                    slots.append(Slot(start, end, text, spell))
            yield record.raw, slots

    def _spell(self, line: int, was_quoted: bool, text: str) -> str:
        separator = self._dialect.separator
        breaks_row = self._file.line_end in text or bool(separator and separator in text)
        if self._dialect.quoted:
            needs_quotes = breaks_row or text.startswith('"') or "\r" in text or "\n" in text
            return '"' + text.replace('"', '""') + '"' if was_quoted or needs_quotes else text
        if breaks_row:
            raise ValueError(f"{self.place(line)}: the new text has a separator or a line break; give --quoting csv")
        return text


def _is_named(cell: str, key: str) -> bool:
    return len(cell) < 2 * len(key) + 20 and name_key(cell) == key
