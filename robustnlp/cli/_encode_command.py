"""Encode texts, or the text columns of a file of any size."""

import argparse
import functools
import io
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO, cast

from robustnlp._texts import from_parts, parts_of
from robustnlp.cli._data_options import add_data_arguments, layout_from
from robustnlp.cli._rewriting import format_of, rewriting, writing
from robustnlp.data._layout import Layout
from robustnlp.data._table import Change
from robustnlp.encoding._encoder import Encoder

USAGE = "%(prog)s [TEXT ... | --data FILE --output FILE] [options]"
EXAMPLE = """\
robustnlp encode "the mvie was misreable"
robustnlp encode --encoder task.encoder --data reviews.csv --output encoded.csv"""

_BLOCK = 1 << 18


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("texts", nargs="*", metavar="TEXT", help="without these or --data, lines of standard input")
    add("--encoder", metavar="FILE", help="made by `robustnlp build` (default: the English encoder)")
    add("--data", metavar="FILE", help="workbook, CSV, TSV, JSON, Parquet or text; - for standard input")
    add("--output", metavar="FILE", help="in the input's format, or CSV for a workbook (default: standard output)")
    add("--for-training", action="store_true", help="decode a text of the encoder's corpus as if it were new")
    add_data_arguments(parser, labels=False)


def run(arguments: argparse.Namespace) -> None:
    layout = layout_from(arguments)
    is_table = arguments.data is not None or layout != Layout()
    if arguments.texts and is_table:
        raise ValueError("give either texts, or --data with the flags for its layout, but not both")
    for text in arguments.texts:
        if format_of(text) and Path(text).is_file():
            raise ValueError(f"{text} is a file; give --data {text} to encode what it holds")

    # Building takes seconds, so a mistake in the data or the output path is reported first.
    @functools.cache
    def encoder() -> Encoder:
        return Encoder.build() if arguments.encoder is None else Encoder.load(arguments.encoder)

    def encode(texts: list[Any]) -> list[Any]:
        return encoder().encode(texts, for_training=arguments.for_training) if texts else []

    def encode_rows(rows: list[Sequence[str]]) -> Iterator[Sequence[str]]:
        return map(parts_of, encode(list(map(from_parts, rows))))

    if is_table:
        with rewriting("-" if arguments.data is None else arguments.data, layout, arguments.output) as (
            table,
            columns,
            output,
        ):
            table.rewrite(Change(columns, encode_rows, {}), output)
        return
    if not arguments.texts and sys.stdin.isatty():
        print("robustnlp: type one text a line, and Ctrl-D to end", file=sys.stderr)
    with writing(arguments.output) as output:
        if arguments.texts:
            output.write("".join(f"{text}\n" for text in encode(arguments.texts)).encode())
        else:
            encode_lines(cast(io.BufferedIOBase, sys.stdin.buffer), encode, output)


def encode_lines(stream: io.BufferedIOBase, encode: Callable[[list[str]], list[str]], output: BinaryIO) -> None:
    """Write one line for each line of UTF-8, with the same line end, without waiting for more input."""
    lines_done = 0
    for block in _whole_lines(stream):
        try:
            lines = list(io.StringIO(block.decode(), newline="\n"))
        except UnicodeDecodeError as error:
            line = lines_done + block.count(b"\n", 0, error.start) + 1
            raise ValueError(f"standard input, line {line}, is not UTF-8; --data - finds the character set") from None
        lines_done += len(lines)
        texts = [line.removeprefix("\ufeff").rstrip("\r\n") for line in lines]
        written = (line.replace(old, new, 1) for line, old, new in zip(lines, texts, encode(texts), strict=True))
        output.write("".join(written).encode())
        output.flush()


def _whole_lines(stream: io.BufferedIOBase) -> Iterator[bytes]:
    unfinished: list[bytes] = []
    while block := stream.read1(_BLOCK):
        whole, line_end, rest = block.rpartition(b"\n")
        if line_end:
            yield b"".join([*unfinished, whole, line_end])
            unfinished.clear()
        unfinished.append(rest)
    yield b"".join(unfinished)
