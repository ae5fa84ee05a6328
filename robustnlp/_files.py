"""Writing that never leaves half a file, or half a new folder."""

import contextlib
import os
import re
import secrets
import shutil
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from robustnlp._platform import replace_empty_folder

PathLike = str | os.PathLike[str]


@contextlib.contextmanager
def naming(path: PathLike) -> Iterator[None]:
    """A write that fails, as on a full disk, names no file. And Rust's libraries raise errors of their own for it."""
    try:
        yield
    except OSError as error:
        if error.filename is None and error.errno is not None:
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        raise
    except Exception as error:
        if found := re.search(r"\(os error (\d+)\)", str(error)):
            raise OSError(int(found[1]), os.strerror(int(found[1])), os.fspath(path)) from None
        raise


@contextlib.contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """Yield a file that takes the place of ``path`` once the block has ended without an exception."""
    if os.path.exists(path) and not os.path.isfile(path):
        # A device or a pipe must be written to, not replaced; a folder gets the usual error.
        with naming(path), open(path, "wb") as stream:
            yield stream
        return
    target = Path(os.path.realpath(path))
    temporary = target.with_name(f".robustnlp-{secrets.token_hex(8)}.tmp")
    try:
        with naming(path), open(temporary, "xb") as stream:
            if target.exists():
                os.chmod(temporary, stat.S_IMODE(target.stat().st_mode))
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        os.replace(temporary, target)
    except OSError as error:
        if error.filename == str(temporary):
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        raise
    finally:
        with contextlib.suppress(OSError):
            temporary.unlink()


@contextlib.contextmanager
def new_folder(path: PathLike) -> Iterator[Path]:
    """Yield a folder that becomes ``path`` once the block has ended without an exception.

    Enter it before the long work, so that a path that is taken or cannot be written is refused at once.
    """
    target = Path(os.path.realpath(path))
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise ValueError(f"{path} exists and is not an empty folder: remove it, or choose another")
    if os.path.ismount(target) or target == Path.cwd():
        raise ValueError(f"{path} cannot be replaced, as it is in use as a folder: name a new folder inside it")
    temporary = target.with_name(f".robustnlp-{secrets.token_hex(8)}.tmp")
    try:
        temporary.mkdir(parents=True)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    try:
        yield temporary
    except BaseException:
        shutil.rmtree(temporary, ignore_errors=True)
        raise
    try:
        replace_empty_folder(temporary, target)
    except OSError as error:
        raise ValueError(f"{path} was taken in the meantime, so the result was left in {temporary}") from error
