"""JSON Lines, a JSON array of objects, and a table that is one JSON object."""

import functools
import itertools
import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO

from robustnlp.data._columns import USUAL_NAMES, name_key
from robustnlp.data._source import TextFile
from robustnlp.data._table import SAMPLE_ROWS, Change, Piece, Row, Table

_LONGEST_OBJECT = 1 << 24  # characters, where an object takes several lines
# An object is decoded as a tuple of keys and values, because a dict would hide a key that comes twice.
_Members = tuple[tuple[str, object], ...]
_decode = json.JSONDecoder(object_pairs_hook=tuple, strict=False).raw_decode
_KEY: Any = re.compile(r'\s*[{,]\s*"(?:[^"\\]++|\\.)*+"\s*:\s*')


def is_json(file: TextFile) -> bool:
    start = "".join(line[:200] for line in itertools.islice(file.lines(), 20))
    return file.suffix in (".json", ".jsonl", ".ndjson") or bool(re.match(r'\s*(\[\s*)?\{\s*"[^"\n]*"\s*:', start))


def json_table(file: TextFile) -> Table:
    table = JsonTable(file)
    is_nested = len(table.sample) == 1 and all(isinstance(value, list | tuple) for value in table.sample[0])
    return NestedJsonTable(file) if is_nested else table


class JsonTable(Table):
    def __init__(self, file: TextFile) -> None:
        super().__init__(file.name)
        self._file = file
        self._is_array = next((line.lstrip()[0] for line in file.lines() if line.strip()), "") == "["
        self.format = f"{'JSON' if self._is_array else 'JSON Lines'}, {file.charset}"
        objects = itertools.islice((members for _, members, _ in self._objects() if members), SAMPLE_ROWS)
        # The start of a value is enough to tell what kind of column it is in.
        first = [{key: cell[:200] if isinstance(cell, str | list) else cell for key, cell in row} for row in objects]
        self.columns = list(dict.fromkeys(key for row in first for key in row))
        self.sample = [[row.get(key) for key in self.columns] for row in first]

    def _objects(self) -> Iterator[tuple[int, _Members | None, str]]:
        """Yield each object's line, members, and text with the gap after it. A gap alone has None for members.

        An object may take part of a line or several, as it does in an array.
        """
        gap: Any = re.compile(r"[\s\ufeff,\[\]]*" if self._is_array else r"[\s\ufeff]*")
        lines, number, depth = self._file.lines(), 1, 0
        for buffer in lines:
            start = 0
            while start < len(buffer):
                try:
                    members, end = _decode(buffer, start) if buffer[start] == "{" else (None, start)
                except json.JSONDecodeError as error:
                    rest = buffer[start:]
                    # Doubling keeps a long object from being parsed once for each of its lines.
                    more = "".join(itertools.islice(lines, rest.count(self._file.line_end)))
                    if buffer[error.pos :].strip() or not more or len(rest) > _LONGEST_OBJECT:
                        raise ValueError(f"{self.place(number)}, is not valid JSON ({error.msg}); mend it") from None
                    buffer, start = rest + more, 0
                    continue
                except (RecursionError, ValueError):
                    raise ValueError(f"{self.place(number)}, has too deep a value or too long a number") from None
                if (after := gap.match(buffer, end).end()) == start:
                    raise ValueError(f'{self.place(number)}, is not a JSON object; write each row as {{"text": ...}}')
                if self._is_array:
                    depth += buffer.count("[", end, after) - buffer.count("]", end, after)
                yield number, members, buffer[start:after]
                number, start = number + buffer.count(self._file.line_end, start, after), after
        if depth:
            raise ValueError(f"{self.name} ends before its JSON array does, so rows may be lost; fetch it again")

    def _find(self, members: _Members, column: int, line: int) -> int:
        wanted = self.columns[column]
        found = [at for at, (key, _) in enumerate(members) if key == wanted]
        found = found or [at for at, (key, _) in enumerate(members) if name_key(key) == name_key(wanted)]
        if len(found) != 1:
            cure = "remove one" if found else "add it (a class that does not apply takes 0), or remove the row"
            raise ValueError(f"{self.place(line)}, has {'more than one' if found else 'no'} key {wanted!r}; {cure}")
        return found[0]

    def rows(self, columns: Sequence[int]) -> Iterator[Row]:
        for line, members, _ in self._objects():
            if members is not None:
                yield line, tuple([members[self._find(members, at, line)][1] for at in columns if members]) or None

    def rewrite(self, change: Change, output: BinaryIO) -> None:
        written = functools.partial(_with_members, list(change.added)) if change.added else _with_texts
        self.write(self._pieces(change), change, written, self._file.charset, output)

    def _pieces(self, change: Change) -> Iterator[Piece]:
        for line, members, raw in self._objects():
            if members and change.added:
                self.refuse_taken([key for key, _ in members], change)
            found = [self._find(members, column, line) for column in change.columns if members]
            yield raw, [self.text(members[at][1], line) for at in found if members], found


def _with_members(names: list[str], raw: str, _: object, __: object, values: Sequence[Any]) -> str:
    end = len(raw[: raw.rindex("}")].rstrip())
    return f"{raw[:end]}, {json.dumps(dict(zip(names, values, strict=True)))[1:-1]}{raw[end:]}"


def _with_texts(raw: str, _: object, places: list[int], texts: Sequence[str]) -> str:
    """Replace strings in place, because loading and dumping the object would turn 1.10 into 1.1."""
    end, is_ascii = 0, raw.isascii()
    for at in range(max(places) + 1):
        start = _KEY.match(raw, end).end()
        value, end = _decode(raw, start)
        if at in places and isinstance(value, str):
            new = json.dumps(texts[places.index(at)], ensure_ascii=is_ascii)
            raw, end = raw[:start] + new + raw[end:], start + len(new)
    return raw


class NestedJsonTable(Table):
    """One object that holds the whole table, as pandas' `to_json` writes it: by columns, by rows, or under "data"."""

    unit = "row"

    def __init__(self, file: TextFile) -> None:
        super().__init__(file.name)
        self.format = f"JSON, {file.charset}"
        try:
            self._whole = json.loads("".join(file.lines()), object_pairs_hook=_unique, strict=False)
            self._orient, self._rows = _rows_of(self._whole)
            self.columns = list(dict.fromkeys(name for row in self._rows for name in row))
            self.sample = [[row.get(name) for name in self.columns] for row in self._rows[:SAMPLE_ROWS]]
        except (AttributeError, LookupError, TypeError, ValueError):
            raise ValueError(
                f"{self.name} is one nested object, but not a table whose keys are distinct and whose columns have "
                "one length; write an object for each row (pandas: orient='records')"
            ) from None

    def rows(self, columns: Sequence[int]) -> Iterator[Row]:
        for number, row in enumerate(self._rows, start=1):
            is_filled = any(cell is not None for cell in row.values())
            yield number, [row.get(self.columns[column]) for column in columns] if is_filled else None

    def rewrite(self, change: Change, output: BinaryIO) -> None:
        self.refuse_taken(self.columns, change)
        whole, rows, names = self._whole, self._rows, [self.columns[column] for column in change.columns]
        texts: Any = [[self.text(row.get(name), at) for name in names] for at, row in enumerate(rows, start=1)]
        for row, values in zip(rows, change.convert(texts), strict=True):
            new = zip(change.added or names, values, strict=True)
            row.update((name, value) for name, value in new if change.added or isinstance(row.get(name), str))
        if self._orient == "split":
            whole |= {"columns": [*whole["columns"], *change.added], "data": [list(row.values()) for row in rows]}
        elif self._orient == "columns":
            keys = next(iter(whole.values()))
            for name in change.added or names:
                cells = [row[name] for row in rows]
                whole[name] = dict(zip(keys, cells, strict=True)) if isinstance(keys, dict) else cells
        elif "schema" in whole:
            whole["schema"]["fields"] += [{"name": name, "type": "any"} for name in change.added]
        output.write(json.dumps(whole).encode() + b"\n")


def _unique(members: list[tuple[str, object]]) -> dict[str, object]:
    if len(found := dict(members)) < len(members):
        raise KeyError
    return found


def _rows_of(whole: Any) -> tuple[str, list[dict[str, Any]]]:
    """How the object holds its table, in pandas' words, and the rows. Those of "records" are parts of the object."""
    if "columns" in whole and "data" in whole:
        return "split", [_unique(list(zip(map(str, whole["columns"]), row, strict=True))) for row in whole["data"]]
    first = next(iter(whole.values()))
    rows = whole.get("data", first) if len(whole) == 1 or "schema" in whole else None
    if isinstance(first, dict) and not isinstance(rows, list) and _as_names(first) > _as_names(whole):
        rows = list(whole.values())
    if isinstance(rows, list) and all(isinstance(row, dict) for row in rows):
        return "records", rows
    if len(set(map(len, whole.values()))) > 1:
        raise KeyError
    keys = first if isinstance(first, dict) else range(len(first))
    return "columns", [{name: cells[key] for name, cells in whole.items()} for key in keys]


def _as_names(keys: dict[str, Any]) -> tuple[int, bool]:
    """How well these keys would do as the names of columns, and not of rows."""
    return len(USUAL_NAMES.intersection(map(name_key, keys))), not all(map(str.isdecimal, keys))
