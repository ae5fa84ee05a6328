"""Copy a text file or a stream with its texts transformed, and every other byte as it was."""

import io
from collections.abc import Callable, Iterable, Iterator
from typing import BinaryIO, NamedTuple

from robustnlp.data._source import TextFile
from robustnlp.data._table import Transform, transformed_rows

_BATCH_ROWS = 4096
_BATCH_CHARACTERS = 1 << 20
_BLOCK = 1 << 18


class Slot(NamedTuple):
    """Where a text lies in a piece of a file, and how to quote or escape the text that replaces it."""

    start: int
    end: int
    text: str
    escape: Callable[[str], str]


Piece = tuple[str, list[Slot]]
"""A pair's two slots are in the pair's order, which need not be the file's."""


def rewrite_file(file: TextFile, pieces: Iterable[Piece], transform: Transform, output: BinaryIO) -> None:
    """Write the pieces of a file in its own character set."""
    output.write(file.byte_order_mark)
    for part in _splice(pieces, transform):
        try:
            output.write(part.encode(file.charset))
        except UnicodeEncodeError as error:
            raise ValueError(
                f"{file.name} is in {file.charset}, which has no {part[error.start]!r}; save it as UTF-8"
            ) from None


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
        for part in _splice(map(_line_piece, io.StringIO(text, newline="\n")), transform):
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


def _line_piece(raw: str) -> Piece:
    start, end = int(raw.startswith("\ufeff")), len(raw.rstrip("\r\n"))
    return raw, [Slot(start, end, raw[start:end], str)]


def _splice(pieces: Iterable[Piece], transform: Transform) -> Iterator[str]:
    """Yield the pieces, a bounded batch at a time, with the text of each slot transformed."""
    for batch in _batches(pieces):
        rows = transformed_rows(transform, [[slot.text for slot in slots] for _, slots in batch])
        parts = []
        for (raw, slots), texts in zip(batch, rows, strict=True):
            position = 0
            for slot, text in sorted(zip(slots, texts, strict=True), key=lambda filled: filled[0].start):
                parts += [raw[position : slot.start], slot.escape(text)]
                position = slot.end
            parts.append(raw[position:])
        yield "".join(parts)


def _batches(pieces: Iterable[Piece]) -> Iterator[list[Piece]]:
    batch: list[Piece] = []
    size = 0
    for piece in pieces:
        batch.append(piece)
        size += len(piece[0])
        if len(batch) == _BATCH_ROWS or size >= _BATCH_CHARACTERS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
