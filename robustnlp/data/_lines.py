"""Transform a stream of lines as they arrive, for a filter in a pipeline or at a terminal."""

import io
from collections.abc import Iterator
from typing import BinaryIO

from robustnlp.data._table import Piece, Slot, Transform, splice

_BLOCK = 1 << 18


def rewrite_lines(stream: io.BufferedIOBase, transform: Transform, output: BinaryIO) -> None:
    """Write one line for each line of UTF-8, with the same line end, without waiting for more input."""
    lines_done = 0
    for block in _whole_lines(stream):
        try:
            text = block.decode()
        except UnicodeDecodeError as error:
            line = lines_done + block.count(b"\n", 0, error.start) + 1
            raise ValueError(f"standard input, line {line}, is not UTF-8; --data - finds the character set") from None
        lines_done += block.count(b"\n")
        for part in splice(map(_piece, io.StringIO(text, newline="\n")), transform):
            output.write(part.encode())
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


def _piece(raw: str) -> Piece:
    start, end = int(raw.startswith("\ufeff")), len(raw.rstrip("\r\n"))
    return raw, [Slot(start, end, raw[start:end], str)]
