"""From a path to lines of text: pipes, compression, character sets and line ends."""

import codecs
import contextlib
import gzip
import io
import os
import re
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from robustnlp._files import PathLike

_BLOCK = 1 << 18
# UTF-32's little-endian mark begins with UTF-16's, so it comes first.
_MARKED_CHARSETS = ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be", "utf-8")
_UNREADABLE = {
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": "a workbook or a zip archive: save the sheet as CSV UTF-8, or unpack it",
    rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|(?s:.{257})ustar[\0 ][0 ][0\0]": "an archive: unpack it",
    rb"ARROW1|\xff\xff\xff\xff": "an Arrow file: save it as Parquet",
    rb"%PDF-|\x89PNG|\xff\xd8\xff|\x93NUMPY|\x80[\x04\x05]\x95|SQLite format 3\0": "not text: export it as CSV",
}


@dataclass(frozen=True)
class Source:
    """A plain file that can be read many times, and the name by which the user knows it."""

    name: str
    path: Path

    @property
    def suffix(self) -> str:
        return Path(self.name.lower().removesuffix(".gz")).suffix

    def head(self, size: int = _BLOCK) -> bytes:
        with open(self.path, "rb") as stream:
            return stream.read(size)

    def blocks(self) -> Iterator[bytes]:
        with open(self.path, "rb") as stream:
            while block := stream.read(_BLOCK):
                yield block


@contextlib.contextmanager
def open_source(path: PathLike) -> Iterator[Source]:
    """Finding a layout takes several passes, so a pipe ("-" is standard input) or a gzip file is copied to disk."""
    source = Source(os.fspath(path), Path(path))
    with contextlib.ExitStack() as stack:

        def spooled(name: str, stream: io.BufferedIOBase) -> Source:
            copy = stack.enter_context(tempfile.NamedTemporaryFile(prefix="robustnlp-"))
            shutil.copyfileobj(stream, copy)
            copy.flush()
            return Source(name, Path(copy.name))

        if source.name == "-":
            source = spooled("standard input", sys.stdin.buffer)  # type: ignore[arg-type]
        elif not source.path.is_file():
            with open(path, "rb") as pipe:
                source = spooled(source.name, pipe)
        if source.head(2) == b"\x1f\x8b":
            try:
                with gzip.open(source.path) as unpacked:
                    source = spooled(source.name, unpacked)
            except (EOFError, zlib.error, gzip.BadGzipFile) as error:
                raise ValueError(f"{source.name} is a damaged gzip file ({error}); fetch it again") from None
        for signature, cause in _UNREADABLE.items():
            if re.match(signature, source.head(512)):
                raise ValueError(f"{source.name} is {cause}")
        yield source


@dataclass(frozen=True)
class TextFile:
    source: Source
    charset: str
    byte_order_mark: bytes
    line_end: str

    def lines(self, any_line_end: bool = False) -> Iterator[str]:
        """Yield the lines with their ends. A stray CR in a file of LFs is part of a text, unless `any_line_end`."""
        with open(self.source.path, "rb") as stream:
            stream.seek(len(self.byte_order_mark))
            with io.TextIOWrapper(stream, self.charset, newline="" if any_line_end else self.line_end) as lines:
                yield from lines


def open_text(source: Source, charset: str | None = None) -> TextFile:
    """Find how the whole file decodes. `charset` yields to a file that shows itself to be Unicode."""
    head = source.head()
    mark = b""
    if marked := next((name for name in _MARKED_CHARSETS if head.startswith("\ufeff".encode(name))), None):
        charset, mark = marked, "\ufeff".encode(marked)
    elif charset is not None:
        charset = _checked_charset(charset)
        if not all(block.isascii() for block in source.blocks()) and _first_bad_line(source, "utf-8") is None:
            charset = "utf-8"
    else:
        charset = _unmarked_utf16(head) or "utf-8"
        if charset == "utf-8" and (line := _first_bad_line(source, charset)) is not None:
            charset = _western_charset(source, line)
    if (line := _first_bad_line(source, charset)) is not None:
        raise ValueError(f"{source.name}, line {line}, is not valid {charset}; mend it, or give another --charset")
    start = codecs.getincrementaldecoder(charset)().decode(head)
    lone_returns = len(re.findall(r"\r[^\r\n]", start))
    ends_in_returns = lone_returns > start.count("\n") or ("\r" in start and "\n" not in start)
    return TextFile(source, charset, mark, "\r" if ends_in_returns else "\n")


def _checked_charset(name: str) -> str:
    try:
        "a".encode(name)
    except (LookupError, UnicodeError):
        raise ValueError(f"--charset {name} is not a character set; try one such as cp1252 or shift_jis") from None
    # These would look for, and write, a byte-order mark that the file does not have.
    unmarked = {"utf-8-sig": "utf-8", "utf-16": "utf-16-le", "utf-32": "utf-32-le"}
    return unmarked.get(codecs.lookup(name).name, name)


def _unmarked_utf16(head: bytes) -> str | None:
    """Spaces, digits and Latin letters put many zero bytes in UTF-16, nearly all on the same side."""
    if re.search(rb"[^\0]\n[^\0]", head) and head.count(b"\n") > 2 * (head.count(b"\n\0") + head.count(b"\0\n")):
        return None
    even, odd = head[0::2].count(0), head[1::2].count(0)
    if max(even, odd) < max(3, len(head) // 20, 10 * min(even, odd)):
        return None
    return "utf-16-le" if odd > even else "utf-16-be"


def _first_bad_line(source: Source, charset: str) -> int | None:
    decoder = codecs.getincrementaldecoder(charset)()
    line = 1
    try:
        for block in source.blocks():
            line += decoder.decode(block).count("\n")
        decoder.decode(b"", final=True)
    except UnicodeDecodeError as error:
        return line + error.object[: error.start].decode(charset, "replace").count("\n")
    return None


def _western_charset(source: Source, bad_line: int) -> str:
    """Any bytes decode as Latin-1, so first rule out the files that this would turn into nonsense."""
    decoder = codecs.getincrementaldecoder("utf-8")("surrogateescape")
    valid = invalid = high = high_in_runs = letters = 0
    for block in source.blocks():
        text = decoder.decode(block)
        valid += len(re.findall("[^\0-\x7f\udc80-\udcff]", text))
        invalid += len(re.findall("[\udc80-\udcff]", text))
        high += len(re.findall(rb"[\x80-\xff]", block))
        high_in_runs += sum(map(len, re.findall(rb"[\x80-\xff]{3,}", block)))
        letters += sum(map(len, re.findall(rb"[A-Za-z]+", block)))
    other_script = high_in_runs > high / 2 and high > letters / 10
    if valid >= invalid or (valid > invalid / 10 and not other_script):
        raise ValueError(
            f"{source.name} has UTF-8 text, but line {bad_line} is not UTF-8; mend that line, or give --charset"
        )
    if other_script:
        raise ValueError(
            f"{source.name} is neither UTF-8 (see line {bad_line}) nor Western European text; "
            "save it as UTF-8, or name its character set, as in --charset cp1251"
        )
    # What people call Latin-1 is nearly always Windows' superset of it, which leaves five bytes undefined.
    return "cp1252" if _first_bad_line(source, "cp1252") is None else "latin-1"
