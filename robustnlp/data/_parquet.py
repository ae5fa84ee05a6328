"""Parquet. This module is imported only when such a file is met, as pyarrow is slow to load."""

import contextlib
import json
from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from robustnlp.data._source import Source
from robustnlp.data._table import Change, Row, Table

_BATCH_ROWS = 8192
_BATCH_BYTES = 1 << 22
_SAMPLE_ROWS = 200
_TYPES = {str: pa.string(), float: pa.float64(), bool: pa.bool_(), int: pa.int64()}


class ParquetTable(Table):
    format = "Parquet"
    unit = "row"

    def __init__(self, source: Source) -> None:
        super().__init__(source.name)
        self._source = source
        with self._open() as file:
            self._schema, first = file.schema_arrow, next(_batches(file), None)
            columns = [] if first is None else first.slice(0, _SAMPLE_ROWS).columns
            self.columns = list(self._schema.names)
            self.sample = [list(cells) for cells in zip(*map(_sample_cells, columns), strict=True)]
            # `datasets` stores a ClassLabel as an index, alone or in a list, and the names beside the table.
            info = json.loads((self._schema.metadata or {}).get(b"huggingface", "{}")).get("info", {})
        for name, feature in info.get("features", {}).items():
            inner = feature[0] if isinstance(feature, list) else feature.get("feature", feature)
            if isinstance(inner, dict) and inner.get("_type") == "ClassLabel":
                self.class_names[name] = inner.get("names") or []

    @contextlib.contextmanager
    def _open(self) -> Iterator[Any]:
        try:
            # With a buffer, a row group is read a part at a time.
            with pq.ParquetFile(self._source.path, buffer_size=1 << 20, pre_buffer=False) as file:
                yield file
        except (pa.ArrowException, OSError, UnicodeDecodeError, json.JSONDecodeError) as error:
            if isinstance(error, OSError) and error.errno is not None:
                raise
            cause = repr(" ".join(str(error).split()))
            raise ValueError(f"{self.name} cannot be read as Parquet ({cause}); save it again") from None

    def _read(self) -> Iterator[Any]:
        with self._open() as file:
            for batch in _batches(file):
                batch.validate(full=True)
                yield batch

    def rows(self, columns: Sequence[int]) -> Iterator[Row]:
        done = 0
        for batch in self._read():
            rows: list[Any] = list(zip(*(_cells(batch.column(column)) for column in columns), strict=True))
            if all(array.null_count for array in batch.columns):
                rows = [
                    row if any(array[at].is_valid for array in batch.columns) else None for at, row in enumerate(rows)
                ]
            yield from enumerate(rows, start=done + 1)
            done += len(batch)

    def rewrite(self, change: Change, output: BinaryIO) -> None:
        self.refuse_taken(self.columns, change)
        added = [pa.field(name, _TYPES[kind]) for name, kind in change.added.items()]
        schema = pa.schema([*self._schema, *added], self._schema.metadata)
        with pq.ParquetWriter(output, schema) as writer:
            for batch in self._read():
                arrays, old = batch.columns, [_cells(batch.column(column)) for column in change.columns]
                for column, texts in zip(change.columns, old, strict=True):
                    if not all(isinstance(text, str | None) for text in texts):
                        raise ValueError(f"{self.name}: {self.title(column)} does not hold text; give --text-column")
                rows: Any = list(zip(*([text or "" for text in texts] for texts in old), strict=True))
                for at, values in enumerate(zip(*change.convert(rows), strict=True)):
                    if added:
                        arrays.append(pa.array(values, added[at].type))
                    else:
                        texts = [None if was is None else text for was, text in zip(old[at], values, strict=True)]
                        arrays[change.columns[at]] = pa.array(texts, arrays[change.columns[at]].type)
                writer.write_batch(pa.RecordBatch.from_arrays(arrays, schema=schema))


def _batches(file: Any) -> Iterator[Any]:
    for index in range(file.num_row_groups):
        group = file.metadata.row_group(index)
        rows = _BATCH_BYTES * group.num_rows // max(group.total_byte_size, 1)
        yield from file.iter_batches(max(1, min(rows, _BATCH_ROWS)), row_groups=[index], use_threads=False)


def _cells(array: Any) -> list[Any]:
    # Some writers store text as bytes.
    is_bytes = pa.types.is_binary(array.type) or pa.types.is_large_binary(array.type)
    return list((array.cast(pa.large_string()) if is_bytes else array).to_pylist())


def _sample_cells(array: Any) -> list[Any]:
    """A spare column that Python cannot hold, such as an image or a time in nanoseconds, must not stop the read."""
    try:
        return [None] * len(array) if pa.types.is_temporal(array.type) else _cells(array)
    except (ValueError, OverflowError):
        return [None] * len(array)
