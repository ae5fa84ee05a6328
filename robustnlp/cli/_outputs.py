"""A command's output files. One that cannot be written is refused before the work starts, not after."""

import argparse
import errno
import os
import stat
import tempfile
from collections.abc import Sequence

from robustnlp.cli._flags import flag


def check_outputs(arguments: argparse.Namespace, outputs: Sequence[str], others: Sequence[str]) -> None:
    """Each of the `outputs` options must name a writable file, which none of the rest or of the `others` names."""
    paths = {name: path for name in (*outputs, *others) if (path := getattr(arguments, name)) is not None}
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
