"""From a path to lines of text: pipes, compression, character sets and line ends."""

import codecs
import contextlib
import gzip
import io
import os
import re
import shutil
import sys
import tarfile
import tempfile
import warnings
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from robustnlp._files import PathLike

WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_BLOCK = 1 << 18


@dataclass(frozen=True)
class Source:
    """A plain file that can be read many times, and the name by which the user knows it."""

    name: str
    path: Path

    @property
    def suffix(self) -> str:
        return Path(self.name.lower().removesuffix(".gz")).suffix

    def head(self, size: int) -> bytes:
        with open(self.path, "rb") as stream:
            return stream.read(size)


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
            source = spooled(source.name, stack.enter_context(open(path, "rb")))
        if source.head(2) == b"\x1f\x8b":
            try:
                source = spooled(source.name, stack.enter_context(gzip.open(source.path)))
            except (EOFError, zlib.error, gzip.BadGzipFile) as error:
                raise ValueError(f"{source.name} is a damaged gzip file ({error}); fetch it again") from None
        if tarfile.is_tarfile(source.path):
            raise ValueError(f"{source.name} is an archive: unpack it")
        yield source


@dataclass(frozen=True)
class TextFile(Source):
    charset: str
    line_end: str

    def lines(self, any_line_end: bool = False) -> Iterator[str]:
        """Yield the lines with their ends. A stray CR in a file of LFs is part of a text, unless `any_line_end`."""
        with open(self.path, encoding=self.charset, newline="" if any_line_end else self.line_end) as lines:
            yield from lines


@dataclass(frozen=True)
class Sheet(Source):
    title: str
    rows: list[list[str]]


def open_text(source: Source, charset: str | None = None, has_flags: bool = True) -> TextFile:
    """Settle the character set and the line ends. Unicode overrules `charset`, which may be meant for another file."""
    cure = "save it as UTF-8 text" + ", or name its character set, as in --charset cp1251" * has_flags
    try:
        is_wide = source.head(8).decode(charset or "utf-8", "replace").count("\0") > 2
    except LookupError:
        raise ValueError(f"--charset {charset} is not a character set; try one such as cp1252 or shift_jis") from None
    # UTF-8 is not left to charset-normalizer, which takes a text with a zero-width space for Windows-1252.
    bad_line, was_ascii = _check(source, "utf-8")
    if is_wide or (charset is None and bad_line and was_ascii):
        import charset_normalizer

        # Given every code page, it takes short Western files for something else.
        charsets = ["utf_16", "utf_32", *(["utf_16_le", "utf_16_be"] if is_wide else ["cp1252"])]
        if (match := charset_normalizer.from_path(source.path, cp_isolation=charsets).best()) is None:
            raise ValueError(f"{source.name} is not UTF-8 (see line {bad_line or 1}), nor plainly another set; {cure}")
        charset, bad_line = match.encoding.replace("_", "-"), None
        if charset == "cp1252":  # Mac Roman passes for it, and so do a few lines of other sets.
            warnings.warn(f"{source.name}: read as cp1252; if letters come out wrong, {cure}", stacklevel=2)
    elif charset is None or not (bad_line or was_ascii):
        charset = "utf-8-sig" if source.head(3) == codecs.BOM_UTF8 else "utf-8"
    else:
        bad_line, _ = _check(source, charset)
    if bad_line:
        raise ValueError(f"{source.name}, line {bad_line}, is not valid {charset}; mend it, {cure}")
    start = source.head(_BLOCK).decode(charset, "replace")
    ends_in_returns = len(re.findall(r"\r[^\r\n]", start)) > start.count("\n") or ("\n" not in start and "\r" in start)
    return TextFile(source.name, source.path, charset, "\r" if ends_in_returns else "\n")


def _check(source: Source, charset: str) -> tuple[int | None, bool]:
    """Return the first line that is not valid in this character set, if any, and whether all before it is ASCII."""
    line, is_ascii = 1, True
    with open(source.path, "rb") as stream:
        try:
            for text in codecs.iterdecode(iter(lambda: stream.read(_BLOCK), b""), charset):
                line, is_ascii = line + text.count("\n"), is_ascii and text.isascii()
        except UnicodeDecodeError as error:
            before = error.object[: error.start]
            return line + before.count(b"\n"), is_ascii and before.isascii()
    return None, is_ascii
