"""Refusing a flag that would be ignored, or an output that cannot be written, before the work starts."""

import argparse
import errno
import os
import stat
import tempfile
from collections.abc import Iterable, Sequence


def flag(name: str) -> str:
    """As the user typed it."""
    return f"--{name.replace('_', '-')}"


def not_for_method(method: str, name: str) -> ValueError:
    return ValueError(f"--method {method} has no {flag(name)}; leave it out")


def refuse_flags(arguments: argparse.Namespace, names: Iterable[str]) -> None:
    for name in names:
        if (value := getattr(arguments, name)) is not None and value is not False:
            raise not_for_method(arguments.method, name)


def check_outputs(arguments: argparse.Namespace, outputs: Sequence[str], others: Sequence[str]) -> None:
    """Each of the `outputs` options must name a writable file, which none of the rest or of the `others` names."""
    paths = {name: path for name in (*outputs, *others) if (path := getattr(arguments, name, None)) is not None}
    for name in filter(paths.__contains__, outputs):
        path = paths[name]
        if path == "-" or not os.path.basename(path):
            raise ValueError(f"{flag(name)} needs the name of a file, not {path!r}")
        for other, taken in paths.items():
            if other != name and os.path.realpath(taken) == os.path.realpath(path):
                raise ValueError(f"{flag(name)} would overwrite {path}, which is also {flag(other)}: rename one")
        try:
            _try_writing(path)
        except OSError as error:
            raise ValueError(f"{flag(name)} cannot write {path}: {error.strerror}") from None


def _try_writing(path: str) -> None:
    try:
        mode = os.stat(path).st_mode
    except FileNotFoundError:
        mode = stat.S_IFREG
    else:
        if stat.S_ISDIR(mode) or not os.access(path, os.W_OK):
            code = errno.EISDIR if stat.S_ISDIR(mode) else errno.EACCES
            raise OSError(code, os.strerror(code))
    if stat.S_ISREG(mode):
        # A file is written beside its place, and then renamed.
        tempfile.TemporaryFile(dir=os.path.dirname(os.path.realpath(path))).close()
