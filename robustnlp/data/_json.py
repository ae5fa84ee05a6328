"""JSON Lines, and a JSON array of objects."""

import functools
import itertools
import json
import re
from collections.abc import Iterator, Sequence
from typing import BinaryIO

from robustnlp.data._columns import name_key
from robustnlp.data._rewrite import Piece, Slot, rewrite_file
from robustnlp.data._source import TextFile
from robustnlp.data._table import SAMPLE_ROWS, Row, Table, Transform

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
        if len(first) == 1 and all(isinstance(value, list | dict) for value in first[0].values()):
            raise ValueError(
                f"{self.name} is one nested object; write an object for each row (pandas: orient='records')"
            )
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
            self.doubts.append(f"read halves of surrogate pairs, first on line {number}, as U+FFFD")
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
                for index in sorted(self._find(members, column, line) for column in columns):
                    cell = _plain(members[index][1])
                    if (text := self.text(cell, line)) and isinstance(cell, str):
                        slots.append(Slot(*spans[index], text, escape))
            yield raw, slots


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
