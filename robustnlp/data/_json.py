"""JSON Lines, and a JSON array of objects."""

import itertools
import json
import re
from collections.abc import Iterator, Sequence
from typing import BinaryIO, NamedTuple

from robustnlp.data._names import name_key
from robustnlp.data._source import TextFile
from robustnlp.data._table import SAMPLE_ROWS, Piece, Row, Slot, Table, Transform, write_spliced

_SUFFIXES = (".json", ".jsonl", ".ndjson")
_GAP = re.compile(r"[\s\ufeff]*")
_ARRAY_GAP = re.compile(r"[\s\ufeff,\[\]]*")
_MEMBER_GAP = re.compile(r"\s*[{:,]\s*")
_SURROGATE = re.compile("[\ud800-\udfff]")
_LONGEST_OBJECT = 1 << 24  # characters, where an object takes several lines


class _Members(list[tuple[str, object]]):
    """An object as it was written: a dict would hide a key that comes twice."""


_DECODER = json.JSONDecoder(object_pairs_hook=_Members, strict=False)


class _Object(NamedTuple):
    line: int
    members: _Members | None  # None for what lies between objects
    raw: str


def is_json(file: TextFile) -> bool:
    if file.source.suffix in _SUFFIXES:
        return True
    start = "".join(line[:200] for line in itertools.islice(file.lines(), 20))
    return re.match(r'\s*(\[\s*)?\{\s*"[^"\n]*"\s*:', start) is not None


class JsonTable(Table):
    def __init__(self, file: TextFile) -> None:
        self.name = file.source.name
        self.doubts = []
        self._file = file
        self._has_surrogates = False
        self._is_array = next((line.lstrip()[0] for line in file.lines() if line.strip()), "") == "["
        self.format = f"{'JSON' if self._is_array else 'JSON Lines'}, {file.charset}"
        objects = (dict(item.members) for item in self._objects() if item.members)
        first = [_abridged(item) for item in itertools.islice(objects, SAMPLE_ROWS)]
        if len(first) == 1 and all(isinstance(value, list | dict) for value in first[0].values()):
            raise ValueError(
                f"{self.name} is one nested object; write an object for each row (pandas: orient='records')"
            )
        self.columns = list(dict.fromkeys(key for item in first for key in item))
        self.sample = [[item.get(key) for key in self.columns] for item in first]

    def _objects(self) -> Iterator[_Object]:
        """An object may take part of a line or several, as it does in an array."""
        gap = _ARRAY_GAP if self._is_array else _GAP
        lines = self._file.lines()
        number, depth = 1, 0
        for buffer in lines:
            position = 0
            while position < len(buffer):
                members = None
                end = _skip(gap, buffer, position)
                if end == position:
                    members, buffer, position, end = self._decode(buffer, position, lines, number)
                raw = buffer[position:end]
                if members is None:
                    depth += raw.count("[") - raw.count("]")
                yield _Object(number, members, raw)
                number += raw.count(self._file.line_end)
                position = end
        if depth:
            raise ValueError(f"{self.name} ends before its JSON array does, so rows may be lost; fetch it again")

    def _decode(self, buffer: str, start: int, lines: Iterator[str], number: int) -> tuple[_Members, str, int, int]:
        """Return the object at `start`, the buffer with any further lines that it took, and its span there."""
        while True:
            try:
                value, end = _DECODER.raw_decode(buffer, start)
            except json.JSONDecodeError as error:
                unfinished = not buffer[error.pos :].strip() and len(buffer) - start < _LONGEST_OBJECT
                # Doubling keeps a long object from being parsed once for each of its lines.
                count = buffer.count(self._file.line_end, start) if unfinished else 0
                if more := "".join(itertools.islice(lines, count)):
                    buffer, start = buffer[start:] + more, 0
                    continue
                raise ValueError(f"{self.place(number)}, is not valid JSON ({error.msg}); mend it") from None
            except (RecursionError, ValueError):
                raise ValueError(f"{self.place(number)}, has too deep a value or too long a number; mend it") from None
            if not isinstance(value, _Members):
                raise ValueError(f'{self.place(number)}, is not an object; write each row as {{"text": ...}}')
            return value, buffer, start, end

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
            self.doubts.append(f"read halves of surrogate pairs, first on line {number}, as U+FFFD")
        return text

    def rows(self, columns: Sequence[int]) -> Iterator[Row]:
        for line, members, _ in self._objects():
            if members is not None:
                cells = [_plain(members[self._find(members, column, line)][1]) for column in columns if members]
                yield Row(line, cells or None)

    def rewrite(self, columns: Sequence[int], transform: Transform, output: BinaryIO) -> None:
        write_spliced(self._file, self._pieces(columns), transform, output)

    def _pieces(self, columns: Sequence[int]) -> Iterator[Piece]:
        for line, members, raw in self._objects():
            slots = []
            if members:
                spans = list(_value_spans(raw, len(members)))
                for index in sorted(self._find(members, column, line) for column in columns):
                    cell = _plain(members[index][1])
                    if (text := self.text(cell, line)) and isinstance(cell, str):
                        slots.append(Slot(*spans[index], text, json.dumps if raw.isascii() else _unescaped))
            yield raw, slots


def _skip(gap: re.Pattern[str], text: str, position: int) -> int:
    found = gap.match(text, position)
    return found.end() if found else position


def _value_spans(raw: str, count: int) -> Iterator[tuple[int, int]]:
    """Replacing a value where it lies keeps the rest exact, which loading and dumping would not (1.10, 1e400)."""
    end = 0
    for _ in range(count):
        _, end = _DECODER.raw_decode(raw, _skip(_MEMBER_GAP, raw, end))
        start = _skip(_MEMBER_GAP, raw, end)
        _, end = _DECODER.raw_decode(raw, start)
        yield start, end


def _plain(value: object) -> object:
    return dict(value) if isinstance(value, _Members) else value


def _abridged(item: dict[str, object]) -> dict[str, object]:
    """The start of a value is enough to tell what kind of column it is in."""
    return {
        key: value[:200] if isinstance(value, str | list) and not isinstance(value, _Members) else _plain(value)
        for key, value in item.items()
    }


def _unescaped(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
