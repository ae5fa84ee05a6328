"""Changing several files of a folder together."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from robustnlp._files import PathLike


@contextlib.contextmanager
def updating(folder: PathLike, obsolete: Iterable[str], keystone: str | None = None) -> Iterator[Path]:
    """Yield an empty folder, whose files move into `folder` once the block has ended without an exception.

    `obsolete` files are removed and all others are left alone. After an exception, `folder` is as it was. The
    `keystone` file is absent while files move, so a process that is killed just then leaves nothing that loads.
    """
    target = Path(folder)
    if not os.fspath(folder) or (target.exists() and not target.is_dir()):
        raise ValueError(f"cannot save in {os.fspath(folder)!r}, which is not a folder: name a new or existing folder")
    is_new = not target.exists()
    target.mkdir(parents=True, exist_ok=True)
    # Inside the folder, since it may be a mount point, and files cannot be renamed across one.
    scratch = Path(tempfile.mkdtemp(prefix=".robustnlp-", suffix=".tmp", dir=target))
    new, old = scratch / "new", scratch / "old"
    moves: list[tuple[Path, Path]] = []
    try:
        new.mkdir()
        old.mkdir()
        yield new
        _finish(new, target)
        for source, destination in _plan(target, new, old, obsolete, keystone):
            moves.append((source, destination))
            is_overwritten = destination.parent == old and source.name != keystone and (new / source.name).is_file()
            if not (is_overwritten and _linked(source, destination)):
                os.replace(source, destination)
    except BaseException:
        # Should this fail too, the scratch folder stays, with the old files in it.
        for source, destination in reversed(moves):
            if not os.path.lexists(source):
                os.replace(destination, source)
        shutil.rmtree(scratch, ignore_errors=True)
        if is_new:
            with contextlib.suppress(OSError):
                target.rmdir()
        raise
    shutil.rmtree(scratch, ignore_errors=True)


def _linked(source: Path, destination: Path) -> bool:
    """Keeps an old file in place until its successor arrives: transformers reads a missing vocabulary as empty."""
    try:
        os.link(source, destination, follow_symlinks=False)
    except (OSError, NotImplementedError):  # Some file systems have no hard links.
        return False
    return True


def _plan(target: Path, new: Path, old: Path, obsolete: Iterable[str], keystone: str | None) -> list[tuple[Path, Path]]:
    def retire(name: str) -> list[tuple[Path, Path]]:
        return [(target / name, old / name)] if os.path.lexists(target / name) else []

    names = set(os.listdir(new))
    moves = retire(keystone) if keystone else []
    for name in sorted(names - {keystone}):
        if (target / name).is_dir() and not (new / name).is_dir():
            raise ValueError(f"cannot write {target / name}, which is a folder: move it away")
        moves += [*retire(name), (new / name, target / name)]
    for name in sorted(set(obsolete) - names):
        moves += [] if (target / name).is_dir() else retire(name)
    return [*moves, (new / keystone, target / keystone)] if keystone else moves


def _finish(new: Path, target: Path) -> None:
    for path in new.rglob("*"):
        if path.is_file():
            # safetensors writes for the owner alone, and a service often runs as someone else.
            earlier = target / path.relative_to(new)
            mode = (earlier if earlier.is_file() else new).stat().st_mode & 0o666
            with open(path, "rb") as stream:
                os.fsync(stream.fileno())
            with contextlib.suppress(OSError):  # Some mounted file systems have no permissions.
                path.chmod(mode)
