"""Parquet. This module is imported only when such a file is met, as pyarrow is slow to load."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from robustnlp.data._source import Source
from robustnlp.data._table import Row, Table, Transform, transformed_rows

_BATCH_ROWS = 8192
_BATCH_BYTES = 1 << 22
_SAMPLE_ROWS = 200


class ParquetTable(Table):
    format = "Parquet"
    unit = "row"

    def __init__(self, source: Source) -> None:
        self.name = source.name
        self.doubts = []
        self._source = source
        with self._open() as file:
            self.columns = list(file.schema_arrow.names)
            first = next(self._batches(file), None)
            columns = [] if first is None else first.slice(0, _SAMPLE_ROWS).columns
            self.sample = [list(cells) for cells in zip(*map(_sample_cells, columns), strict=True)]

    @contextlib.contextmanager
    def _open(self) -> Iterator[Any]:
        try:
            # With a buffer, a row group is read a part at a time.
            with pq.ParquetFile(self._source.path, buffer_size=1 << 20, pre_buffer=False) as file:
                yield file
        except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
            if isinstance(error, OSError) and error.errno is not None:
                raise
            cause = repr(" ".join(str(error).split()))
            raise ValueError(f"{self.name} cannot be read as Parquet ({cause}); save it again") from None

    def _batches(self, file: Any) -> Iterator[Any]:
        for index in range(file.num_row_groups):
            group = file.metadata.row_group(index)
            rows = _BATCH_BYTES * group.num_rows // max(group.total_byte_size, 1)
            yield from file.iter_batches(max(1, min(rows, _BATCH_ROWS)), row_groups=[index], use_threads=False)

    def rows(self, columns: Sequence[int]) -> Iterator[Row]:
        number = 0
        with self._open() as file:
            for batch in self._batches(file):
                for index, cells in enumerate(zip(*(_cells(batch.column(at)) for at in columns), strict=True)):
                    number += 1
                    is_empty = all(cell is None for cell in cells) and not any(
                        column[index].is_valid for column in batch.columns
                    )
                    yield Row(number, None if is_empty else list(cells))

    def rewrite(self, columns: Sequence[int], transform: Transform, output: BinaryIO) -> None:
        with self._open() as file, pq.ParquetWriter(output, file.schema_arrow) as writer:
            for batch in self._batches(file):
                arrays = batch.columns
                cells = [_cells(arrays[column]) for column in columns]
                for column, texts in zip(columns, cells, strict=True):
                    if not all(isinstance(text, str | None) for text in texts):
                        raise ValueError(f"{self.name}: {self.title(column)} does not hold text; give --text-column")
                rows = transformed_rows(transform, list(zip(*cells, strict=True)))
                for place, column in enumerate(columns):
                    arrays[column] = pa.array([row[place] for row in rows], arrays[column].type)
                writer.write_batch(pa.RecordBatch.from_arrays(arrays, schema=file.schema_arrow))


def _cells(array: Any) -> list[Any]:
    # Some writers store text as bytes.
    if pa.types.is_binary(array.type) or pa.types.is_large_binary(array.type):
        array = array.cast(pa.large_string())
    return list(array.to_pylist())


def _sample_cells(array: Any) -> list[Any]:
    """A spare column that Python cannot hold, such as an image or a time in nanoseconds, must not stop the read."""
    try:
        return [None] * len(array) if pa.types.is_temporal(array.type) else _cells(array)
    except (ValueError, OverflowError):
        return [None] * len(array)
