"""All that differs among systems, above the C core: locks, forks, processors, folders and the output's encoding."""

import contextlib
import io
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

if sys.platform == "win32":
    import msvcrt
else:
    import fcntl

SHELL_IS_CMD = sys.platform == "win32"

# Windows keeps readers out of the bytes that are locked, so the lock is on one that no file reaches.
_LOCKED_BYTE = 1 << 40


def try_lock(stream: BinaryIO) -> bool:
    """Lock a file until it is closed. False if it is locked already."""
    try:
        if sys.platform == "win32":
            position = os.lseek(stream.fileno(), 0, os.SEEK_CUR)
            os.lseek(stream.fileno(), _LOCKED_BYTE, os.SEEK_SET)
            try:
                msvcrt.locking(stream.fileno(), msvcrt.LK_NBLCK, 1)
            finally:
                os.lseek(stream.fileno(), position, os.SEEK_SET)
        else:
            fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        # Any other error is from a network file system that has no locks.
        return not isinstance(error, PermissionError if sys.platform == "win32" else BlockingIOError)
    return True


def flush_to_disk(path: Path) -> None:
    """Windows flushes only a file that is open for writing."""
    with open(path, "r+b" if sys.platform == "win32" else "rb") as stream:
        os.fsync(stream.fileno())


def replace_empty_folder(new: Path, target: Path) -> None:
    """Rename a folder, if the target is missing or empty. Windows renames over no folder, not even an empty one."""
    if sys.platform == "win32":
        with contextlib.suppress(FileNotFoundError):
            target.rmdir()
    os.replace(new, target)


def after_fork(in_child: Callable[[], object]) -> None:
    if sys.platform != "win32":
        os.register_at_fork(after_in_child=in_child)


def processor_count() -> int:
    """Those that this process may use, where the system tells."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def print_in_utf8() -> None:
    """Into a pipe or a file, Windows would print in a legacy character set, and fail on any letter outside it."""
    if sys.platform == "win32":
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(encoding="utf-8", errors=stream.errors)
