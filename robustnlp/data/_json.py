"""JSON Lines, a JSON array of objects, and a table that is one JSON object."""

import functools
import itertools
import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO

from robustnlp.data._columns import USUAL_NAMES, name_key
from robustnlp.data._rewrite import Piece, Slot, rewrite_file
from robustnlp.data._source import TextFile
from robustnlp.data._table import SAMPLE_ROWS, Row, Table, Transform, transformed_rows

_SUFFIXES = (".json", ".jsonl", ".ndjson")
_GAP = re.compile(r"[\s\ufeff]*")
_ARRAY_GAP = re.compile(r"[\s\ufeff,\[\]]*")
_MEMBER_GAP = re.compile(r"\s*[{:,]\s*")
_SURROGATE = re.compile("[\ud800-\udfff]")
_LONGEST_OBJECT = 1 << 24  # characters, where an object takes several lines

# An object is decoded as a tuple of keys and values, because a dict would hide a key that comes twice.
_Members = tuple[tuple[str, object], ...]
_DECODER = json.JSONDecoder(object_pairs_hook=tuple, strict=False)


def is_json(file: TextFile) -> bool:
    if file.suffix in _SUFFIXES:
        return True
    start = "".join(line[:200] for line in itertools.islice(file.lines(), 20))
    return re.match(r'\s*(\[\s*)?\{\s*"[^"\n]*"\s*:', start) is not None


def json_table(file: TextFile) -> Table:
    table = JsonTable(file)
    is_nested = len(table.sample) == 1 and all(isinstance(value, list | dict) for value in table.sample[0])
    return NestedJsonTable(file) if is_nested else table


class JsonTable(Table):
    def __init__(self, file: TextFile) -> None:
        self.name = file.name
        self.doubts = []
        self._file = file
        self._has_surrogates = False
        self._is_array = next((line.lstrip()[0] for line in file.lines() if line.strip()), "") == "["
        self.format = f"{'JSON' if self._is_array else 'JSON Lines'}, {file.charset}"
        objects = (members for _, members, _ in self._objects() if members)
        first = [{key: _abridged(value) for key, value in item} for item in itertools.islice(objects, SAMPLE_ROWS)]
        self.columns = list(dict.fromkeys(key for item in first for key in item))
        self.sample = [[item.get(key) for key in self.columns] for item in first]

    def _objects(self) -> Iterator[tuple[int, _Members | None, str]]:
        """Yield the line, members and raw text of each object, and of each gap between them (whose members are None).

        An object may take part of a line or several, as it does in an array.
        """
        gap = _ARRAY_GAP if self._is_array else _GAP
        lines = self._file.lines()
        number, depth = 1, 0
        for buffer in lines:
            start = 0
            while start < len(buffer):
                members, end = None, _skip(gap, buffer, start)
                if end > start:
                    depth += buffer.count("[", start, end) - buffer.count("]", start, end)
                else:
                    try:
                        members, end = _DECODER.raw_decode(buffer, start)
                    except json.JSONDecodeError as error:
                        buffer, start = self._read_on(error, start, lines, number), 0
                        continue
                    except (RecursionError, ValueError):
                        cause = "has too deep a value or too long a number"
                        raise ValueError(f"{self.place(number)}, {cause}; mend it") from None
                    if not isinstance(members, tuple):
                        raise ValueError(f'{self.place(number)}, is not an object; write each row as {{"text": ...}}')
                yield number, members, buffer[start:end]
                number += buffer.count(self._file.line_end, start, end)
                start = end
        if depth:
            raise ValueError(f"{self.name} ends before its JSON array does, so rows may be lost; fetch it again")

    def _read_on(self, error: json.JSONDecodeError, start: int, lines: Iterator[str], number: int) -> str:
        """Return an unfinished object with more lines added, or raise if it is invalid and not just unfinished."""
        text = error.doc[start:]
        unfinished = not error.doc[error.pos :].strip() and len(text) < _LONGEST_OBJECT
        # Doubling keeps a long object from being parsed once for each of its lines.
        if unfinished and (more := "".join(itertools.islice(lines, text.count(self._file.line_end)))):
            return text + more
        raise ValueError(f"{self.place(number)}, is not valid JSON ({error.msg}); mend it") from None

    def _find(self, members: _Members, column: int, line: int) -> int:
        wanted = self.columns[column]
        found = [index for index, (key, _) in enumerate(members) if key == wanted]
        found = found or [index for index, (key, _) in enumerate(members) if name_key(key) == name_key(wanted)]
        if len(found) != 1:
            raise ValueError(
                f"{self.place(line)}, has {'more than one' if found else 'no'} key {wanted!r}; "
                "mend it, or give --text-column or --label-column"
            )
        return found[0]

    def text(self, cell: object, number: int) -> str:
        # A message that was cut short may end in half an emoji, which no encoder or tokenizer accepts.
        text, count = _SURROGATE.subn("\ufffd", super().text(cell, number))
        if count and not self._has_surrogates:
            self._has_surrogates = True
            self.doubts.append(f"read halves of surrogate pairs, first on {self.unit} {number}, as U+FFFD")
        return text

    def rows(self, columns: Sequence[int]) -> Iterator[Row]:
        for line, members, _ in self._objects():
            if members is not None:
                cells = [_plain(members[self._find(members, column, line)][1]) for column in columns if members]
                yield Row(line, cells or None)

    def rewrite(self, columns: Sequence[int], transform: Transform, output: BinaryIO) -> None:
        rewrite_file(self._file, self._pieces(columns), transform, output)

    def _pieces(self, columns: Sequence[int]) -> Iterator[Piece]:
        for line, members, raw in self._objects():
            slots = []
            if members:
                spans = list(_value_spans(raw, len(members)))
                escape = functools.partial(json.dumps, ensure_ascii=raw.isascii())
                for index in (self._find(members, column, line) for column in columns):
                    cell, (start, end) = _plain(members[index][1]), spans[index]
                    # A null or a number is copied, but it is still one text of its pair.
                    written = escape if isinstance(cell, str) else functools.partial(_copied, raw[start:end])
                    slots.append(Slot(start, end, self.text(cell, line), written))
            yield raw, slots


class NestedJsonTable(JsonTable):
    """One object that holds the whole table, as pandas' `to_json` writes it: by columns, by rows, or under "data"."""

    unit = "row"

    def __init__(self, file: TextFile) -> None:
        super().__init__(file)
        self.format = f"JSON, {file.charset}"
        try:
            self._whole = json.loads("".join(file.lines()), object_pairs_hook=_unique, strict=False)
            self._places = _places(self._whole)
            self.columns = list(dict.fromkeys(name for row in self._places for name in row))
            self.sample = [self._cells(row, range(len(self.columns))) for row in self._places[:SAMPLE_ROWS]]
        except (AttributeError, LookupError, TypeError, ValueError):
            raise ValueError(
                f"{self.name} is one nested object, but not a table whose keys are distinct and whose columns have "
                "one length; write an object for each row (pandas: orient='records')"
            ) from None

    def _cells(self, row: dict[str, tuple[Any, Any]], columns: Sequence[int]) -> list[object]:
        places = (row.get(self.columns[column]) for column in columns)
        return [place[0][place[1]] if place else None for place in places]

    def rows(self, columns: Sequence[int]) -> Iterator[Row]:
        for number, row in enumerate(self._places, start=1):
            yield Row(
                number, self._cells(row, columns) if any(at[key] is not None for at, key in row.values()) else None
            )

    def rewrite(self, columns: Sequence[int], transform: Transform, output: BinaryIO) -> None:
        cells = [self._cells(row, columns) for row in self._places]
        texts = [[self.text(cell, number) for cell in row] for number, row in enumerate(cells, 1)]
        for row, old_cells, new_texts in zip(self._places, cells, transformed_rows(transform, texts), strict=True):
            for column, cell, text in zip(columns, old_cells, new_texts, strict=True):
                if isinstance(cell, str):
                    at, key = row[self.columns[column]]
                    at[key] = text
        output.write(json.dumps(self._whole).encode() + b"\n")


def _copied(raw: str, _: str) -> str:
    return raw


def _unique(members: list[tuple[str, object]]) -> dict[str, object]:
    if len(found := dict(members)) < len(members):
        raise KeyError
    return found


def _as_names(keys: dict[str, Any]) -> tuple[int, bool]:
    """How well these keys would do as the names of columns, and not of rows."""
    return len(USUAL_NAMES.intersection(map(name_key, keys))), not all(map(str.isdecimal, keys))


def _places(whole: Any) -> list[dict[str, tuple[Any, Any]]]:
    """For each row and column, the list or object that holds the cell, and the cell's key in it."""
    if "columns" in whole and "data" in whole:
        names = whole["columns"]
        return [
            {str(name): (row, at) for name, at in zip(names, range(len(row)), strict=True)} for row in whole["data"]
        ]
    first = next(iter(whole.values()))
    rows = whole.get("data", first) if len(whole) == 1 or "schema" in whole else None
    if isinstance(first, dict) and not isinstance(rows, list) and _as_names(first) > _as_names(whole):
        rows = list(whole.values())
    if isinstance(rows, list) and all(isinstance(row, dict) for row in rows):
        return [{name: (row, name) for name in row} for row in rows]
    keys = [list(cells) if isinstance(cells, dict) else list(range(len(cells))) for cells in whole.values()]
    if any(set(others) != set(keys[0]) for others in keys):
        raise KeyError
    return [{name: (cells, key) for name, cells in whole.items()} for key in keys[0]]


def _skip(gap: re.Pattern[str], text: str, position: int) -> int:
    found = gap.match(text, position)
    return found.end() if found else position


def _value_spans(raw: str, count: int) -> Iterator[tuple[int, int]]:
    """Yield where each value lies, to replace it in place: loading and dumping would turn 1.10 into 1.1."""
    end = 0
    for _ in range(count):
        _, end = _DECODER.raw_decode(raw, _skip(_MEMBER_GAP, raw, end))
        start = _skip(_MEMBER_GAP, raw, end)
        _, end = _DECODER.raw_decode(raw, start)
        yield start, end


def _plain(value: object) -> object:
    return dict(value) if isinstance(value, tuple) else value


def _abridged(value: object) -> object:
    """The start of a value is enough to tell what kind of column it is in."""
    return value[:200] if isinstance(value, str | list) else _plain(value)
