"""What `encode` and `predict` share: a table goes in, and a changed copy of it comes out."""

import contextlib
import gzip
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, cast

from robustnlp._files import replacing
from robustnlp.data._columns import text_columns
from robustnlp.data._dataset import describe_texts
from robustnlp.data._formats import open_table
from robustnlp.data._layout import Layout
from robustnlp.data._table import Table

_FORMATS = {
    **{".csv": "CSV", ".tsv": "TSV", ".parquet": "Parquet"},
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), "workbook"),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), "JSON"),
}


@contextlib.contextmanager
def rewriting(path: str, layout: Layout, output_path: str | None) -> Iterator[tuple[Table, list[int], BinaryIO]]:
    """Yield the table, its text columns and the stream for its copy, and say on standard error how it was read."""
    with open_table(path, layout) as table:
        _check_formats(table, path, output_path)
        columns = text_columns(table, layout.text_columns) if table.sample else []
        choice = describe_texts(table, columns) if columns else "no rows"
        print(f"robustnlp: {table.name} ({table.format}): {choice}", file=sys.stderr)
        table.warn()
        with writing(output_path) as output:
            yield table, columns, output
        table.warn()


def _check_formats(table: Table, path: str, output_path: str | None) -> None:
    old, new = format_of(path), format_of(output_path or "")
    if "workbook" in (old, new) and new not in (None, "CSV"):
        raise ValueError(
            f"a sheet is written as CSV, and no workbooks are written, so --output cannot be {output_path}"
        )
    if table.format == "Parquet" or table.format.startswith("JSON"):
        old = "Parquet" if table.format == "Parquet" else "JSON"
    elif old is None and new in ("Parquet", "JSON"):
        old = "text"
    if old and new and old not in (new, "workbook"):
        raise ValueError(f"the copy keeps the format, so give --output the name of a {old} file, not {output_path}")
    if old == "Parquet" and output_path is None and sys.stdout.isatty():
        raise ValueError(f"{table.name} is Parquet, which a terminal cannot show; give --output")


def format_of(path: str) -> str | None:
    return _FORMATS.get(Path(path.lower().removesuffix(".gz")).suffix)


@contextlib.contextmanager
def writing(path: str | None) -> Iterator[BinaryIO]:
    """Standard output, or a file that appears whole or not at all."""
    if path is None or path == "-":
        yield sys.stdout.buffer
        return
    with replacing(path) as stream:
        if path.lower().endswith(".gz"):
            # Without a name and a time, the same input gives the same bytes.
            with gzip.GzipFile("", "wb", compresslevel=6, fileobj=stream, mtime=0) as packed:
                yield cast(BinaryIO, packed)
        else:
            yield stream
