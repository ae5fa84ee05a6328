"""From a path to lines of text: pipes, compression, character sets and line ends."""

import codecs
import contextlib
import gzip
import io
import math
import os
import re
import shutil
import sys
import tempfile
import warnings
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import charset_normalizer

from robustnlp._files import PathLike

_BLOCK = 1 << 18
_SAMPLE_BLOCK = 1 << 14
# In order of preference. Given every code page, charset-normalizer takes short Western files for something else.
_GUESSED_CHARSETS = ["utf_8", "cp1252", "latin_1", "utf_16_le", "utf_16_be"]
# charset-normalizer's measure of disorder: up to about 2 for unusual text, and 4 if every other character is NUL.
_GARBLED = 3
# UTF-32's little-endian mark begins with UTF-16's, so it comes first.
_MARKED_CHARSETS = ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be", "utf-8")
_UNREADABLE = {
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
    """Open a file for several passes. A pipe ("-" is standard input) or a gzip file is first copied to disk."""
    source = Source(os.fspath(path), Path(path))
    with contextlib.ExitStack() as stack:

        def spooled(name: str, stream: io.BufferedIOBase) -> Source:
            # A folder, as Windows cannot open a temporary file a second time.
            copy = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="robustnlp-")), "copy")
            with open(copy, "wb") as target:
                shutil.copyfileobj(stream, target)
            return Source(name, copy)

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
class TextFile(Source):
    charset: str
    byte_order_mark: bytes
    line_end: str

    def lines(self, any_line_end: bool = False) -> Iterator[str]:
        """Yield the lines with their ends. A stray CR in a file of LFs is part of a text, unless `any_line_end`."""
        with open(self.path, "rb") as stream:
            stream.seek(len(self.byte_order_mark))
            with io.TextIOWrapper(stream, self.charset, newline="" if any_line_end else self.line_end) as lines:
                yield from lines


@dataclass(frozen=True)
class Sheet(TextFile):
    """A sheet of a workbook, in place of the CSV file that it would be saved as."""

    title: str
    rows: list[list[str]]

    def lines(self, any_line_end: bool = False) -> Iterator[str]:
        """None: its cells need no parsing."""
        return iter(())


def open_text(source: Source, charset: str | None = None, has_flags: bool = True) -> TextFile:
    """Settle the character set and the line ends. A byte-order mark or valid UTF-8 overrules `charset`."""
    cure = "save the file as UTF-8" + ", or name its character set, as in --charset cp1251" * has_flags
    head = source.head()
    mark = b""
    if marked := next((name for name in _MARKED_CHARSETS if head.startswith("\ufeff".encode(name))), None):
        charset, mark = marked, "\ufeff".encode(marked)
    else:
        charset = _guess_charset(source, cure) if charset is None else _given_charset(source, charset)
    if (line := _first_bad_line(source, charset)) is not None:
        raise ValueError(f"{source.name}, line {line}, is not valid {charset}; mend it{f' or {cure}' * (not mark)}")
    start = codecs.getincrementaldecoder(charset)().decode(head)
    lone_returns = len(re.findall(r"\r[^\r\n]", start))
    ends_in_returns = lone_returns > start.count("\n") or ("\r" in start and "\n" not in start)
    return TextFile(source.name, source.path, charset, mark, "\r" if ends_in_returns else "\n")


def _guess_charset(source: Source, cure: str) -> str:
    # Unusual text is this library's subject, so no reading is ruled out for its disorder.
    matches = charset_normalizer.from_bytes(
        _sample(source), cp_isolation=_GUESSED_CHARSETS, threshold=math.inf, preemptive_behaviour=False
    )
    match = max((reading for group in matches for reading in (group, *group.submatch)), key=_preference)
    charset = match.encoding.replace("_", "-")
    if not charset.startswith("utf") or match.chaos > _GARBLED:
        doubt = f"guessed that the character set is {charset}; if letters come out wrong, {cure}"
        warnings.warn(f"{source.name}: {doubt}", stacklevel=2)
    return charset


def _preference(match: charset_normalizer.CharsetMatch) -> tuple[float, float, int]:
    """Rank a reading by its share of spaces, separators and line ends, then by its share of printable ASCII.

    charset-normalizer's own ranking can put "½ × ¾" in UTF-8 below the Chinese that the same bytes make in UTF-16.
    """
    text = str(match)
    separators, printable = (len(re.findall(kind, text)) / max(len(text), 1) for kind in ("[ \r\n\t,;]", "[ -~]"))
    return separators, printable, -_GUESSED_CHARSETS.index(match.encoding)


def _sample(source: Source) -> bytes:
    """The blocks in which some byte value first occurs: few, yet they include a lone "é" on the last line."""
    sample = seen = b""
    with open(source.path, "rb") as stream:
        while block := bytearray(stream.read(_SAMPLE_BLOCK)):
            # Never end inside a character of UTF-8, or a surrogate pair of UTF-16.
            while (block[-1] > 0x7F or 0xD8 in (byte & 0xFC for byte in block[-2:])) and (more := stream.read(2)):
                block += more
            if new := block.translate(None, seen):
                sample += block
                seen += bytes(set(new))
    return sample


def _given_charset(source: Source, name: str) -> str:
    try:
        "a".encode(name)
    except (LookupError, UnicodeError):
        raise ValueError(f"--charset {name} is not a character set; try one such as cp1252 or shift_jis") from None
    if not all(block.isascii() for block in source.blocks()) and _first_bad_line(source, "utf-8") is None:
        return "utf-8"
    # These would look for, and write, a byte-order mark that the file does not have.
    unmarked = {"utf-8-sig": "utf-8", "utf-16": "utf-16-le", "utf-32": "utf-32-le"}
    return unmarked.get(codecs.lookup(name).name, name)


def _first_bad_line(source: Source, charset: str) -> int | None:
    line = 1
    try:
        for text in codecs.iterdecode(source.blocks(), charset):
            line += text.count("\n")
    except UnicodeDecodeError as error:
        return line + error.object[: error.start].decode(charset, "replace").count("\n")
    return None
