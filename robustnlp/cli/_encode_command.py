"""Encode texts, or the text columns of a file of any size."""

import argparse
import contextlib
import functools
import gzip
import io
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, cast

from robustnlp._files import replacing
from robustnlp._texts import Input
from robustnlp.cli._data_options import add_data_arguments, layout_from
from robustnlp.data._columns import text_columns
from robustnlp.data._dataset import describe_texts
from robustnlp.data._formats import open_table
from robustnlp.data._layout import Layout
from robustnlp.data._rewrite import rewrite_lines
from robustnlp.data._table import Transform
from robustnlp.encoding._encoder import Encoder

_FORMATS = {
    **{".csv": "CSV", ".tsv": "TSV", ".parquet": "Parquet"},
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), "workbook"),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), "JSON"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("texts", nargs="*", metavar="TEXT", help="without these or --data, lines of standard input")
    parser.add_argument("--encoder", metavar="FILE", help="made by `robustnlp build` (default: the English encoder)")
    parser.add_argument(
        "--data", metavar="FILE", help="workbook, CSV, TSV, JSON, Parquet or text; - for standard input"
    )
    parser.add_argument(
        "--output", metavar="FILE", help="in the input's format, or CSV for a workbook (default: standard output)"
    )
    parser.add_argument(
        "--for-training", action="store_true", help="decode a text of the encoder's corpus as if it were new"
    )
    add_data_arguments(parser, labels=False)


def run(arguments: argparse.Namespace) -> None:
    layout = layout_from(arguments)
    if arguments.texts and (arguments.data is not None or layout != Layout()):
        raise ValueError("give either texts, or --data with the flags for its layout, but not both")

    # Building takes seconds, so a mistake in the data or the output path is reported first.
    @functools.cache
    def encoder() -> Encoder:
        return Encoder.build() if arguments.encoder is None else Encoder.load(arguments.encoder)

    def encode(texts: list[Input]) -> list[Input]:
        return encoder().encode(texts, for_training=arguments.for_training)

    if arguments.texts:
        _encode_arguments(arguments.texts, encode, arguments.output)
    elif arguments.data is not None or layout != Layout():
        _encode_file("-" if arguments.data is None else arguments.data, layout, encode, arguments.output)
    else:
        if sys.stdin.isatty():
            print("robustnlp: type one text a line, and Ctrl-D to end", file=sys.stderr)
        with _writing(arguments.output) as output:
            rewrite_lines(cast(io.BufferedIOBase, sys.stdin.buffer), encode, output)


def _encode_arguments(texts: list[str], encode: Transform, output_path: str | None) -> None:
    for text in texts:
        if _format_of(text) and Path(text).is_file():
            raise ValueError(f"{text} is a file; give --data {text} to encode what it holds")
    with _writing(output_path) as output:
        output.write("".join(f"{text}\n" for text in encode(texts)).encode())


def _encode_file(path: str, layout: Layout, encode: Transform, output_path: str | None) -> None:
    old, new = _format_of(path), _format_of(output_path or "")
    if "workbook" in (old, new) and new not in (None, "CSV"):
        raise ValueError(f"encode writes a sheet as CSV, and no workbooks, so --output cannot be {output_path}")
    if old and new and old not in (new, "workbook"):
        raise ValueError(f"encode keeps the format, so give --output the name of a {old} file, not {output_path}")
    with open_table(path, layout) as table:
        if table.format == "Parquet" and output_path is None and sys.stdout.isatty():
            raise ValueError(f"{table.name} is Parquet, which a terminal cannot show; give --output")
        columns = text_columns(table, layout.text_columns) if table.sample else []
        choice = describe_texts(table, columns) if columns else "no rows"
        print(f"robustnlp: {table.name} ({table.format}): {choice}", file=sys.stderr)
        table.warn()
        with _writing(output_path) as output:
            table.rewrite(columns, encode, output)
        table.warn()


def _format_of(path: str) -> str | None:
    return _FORMATS.get(Path(path.lower().removesuffix(".gz")).suffix)


@contextlib.contextmanager
def _writing(path: str | None) -> Iterator[BinaryIO]:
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
