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
def rewriting(
    path: str, layout: Layout, output_path: str | None, adds: bool = False
) -> Iterator[tuple[Table, list[int], BinaryIO]]:
    """Yield the table, its text columns and the stream for its copy, which gains columns if `adds`."""
    with open_table(path, layout) as table:
        _check_formats(table, output_path, adds)
        columns = text_columns(table, layout.text_columns) if table.sample else []
        choice = describe_texts(table, columns) if columns else "no rows"
        print(f"robustnlp: {table.name} ({table.format}): {choice}", file=sys.stderr)
        table.warn()
        with writing(output_path) as output:
            yield table, columns, output
        table.warn()


def _check_formats(table: Table, output_path: str | None, adds: bool) -> None:
    """The name of the output must not promise another format than it gets."""
    kind, named = table.format.split(",")[0].split()[0], format_of(output_path or "")
    if kind == "sheet":
        formats = ["CSV"]
    elif kind == "plain" and adds:
        formats = ["CSV", "JSON"]
    elif kind in ("JSON", "Parquet"):
        formats = [kind]
    else:
        formats = [own] if (own := format_of(table.name)) in ("CSV", "TSV") else ["CSV", "TSV"]
    if named is not None and named not in formats:
        rule = "a sheet is written as CSV, as no workbooks are" if kind == "sheet" else "the copy keeps the format"
        raise ValueError(f"{rule}, so give --output the name of a {' or '.join(formats)} file, not {output_path}")
    if kind == "Parquet" and output_path is None and sys.stdout.isatty():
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
