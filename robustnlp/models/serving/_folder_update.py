"""Changing several files of a folder together."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from robustnlp._files import PathLike, naming
from robustnlp._platform import flush_to_disk

_NOTICE = "a save into this folder has not finished."
_LONGEST_NOTICE = 1 << 20


@contextlib.contextmanager
def updating(folder: PathLike, obsolete: Iterable[str], keystones: Sequence[str]) -> Iterator[Path]:
    """Yield an empty folder, whose files move into `folder` once the block has ended without an exception.

    `obsolete` files, and folders that are named with a slash at the end, are removed. All others are left alone.
    After an exception, `folder` is as it was. While files
    move, the `keystones` hold a notice in place of their JSON, so a process that is killed just then leaves no mixture
    that loads. Taking them away would not do: transformers makes up what is missing.
    """
    target = Path(folder)
    if not os.fspath(folder) or (target.exists() and not target.is_dir()):
        raise ValueError(f"cannot save in {os.fspath(folder)!r}, which is not a folder: name a new or existing folder")
    is_new = not target.exists()
    target.mkdir(parents=True, exist_ok=True)
    # Inside the folder, since it may be a mount point, and files cannot be renamed across one.
    scratch = Path(tempfile.mkdtemp(prefix=".robustnlp-", suffix=".tmp", dir=target))
    update = _Update(target, scratch, keystones)
    try:
        update.new.mkdir()
        update.old.mkdir()
        yield update.new
        _finish(update.new, target)
        update.apply(obsolete)
    except BaseException as error:
        update.undo()  # Should this fail too, the scratch folder stays, with the old files in it.
        shutil.rmtree(scratch, ignore_errors=True)
        if is_new:
            with contextlib.suppress(OSError):
                target.rmdir()
        if isinstance(error, OSError) and error.errno is not None:
            raise OSError(error.errno, error.strerror, update.place_of(error.filename)) from None
        raise
    shutil.rmtree(scratch, ignore_errors=True)


def notice_in(keystone: Path) -> str | None:
    """What a save that was killed left there, which says how to get the old files back."""
    if not keystone.is_file():
        return None
    with open(keystone, encoding="utf-8", errors="replace") as stream:
        text = stream.read(_LONGEST_NOTICE)
    return text.strip() if text.startswith(_NOTICE) else None


class _Update:
    def __init__(self, target: Path, scratch: Path, keystones: Sequence[str]) -> None:
        self.new, self.old, self._draft = scratch / "new", scratch / "old", scratch / "draft"
        self._target, self._keystones = target, keystones
        self._names: list[str] = []
        self._added: list[str] = []

    def apply(self, obsolete: Iterable[str]) -> None:
        target, arriving = self._target, set(os.listdir(self.new))
        for name in sorted(arriving):
            if (target / name).is_dir() and not (self.new / name).is_dir():
                raise ValueError(f"cannot write {target / name}, which is a folder: move it away")
        names = arriving.union(name.rstrip("/") for name in obsolete if (target / name).is_dir() == name.endswith("/"))
        keystones = [name for name in self._keystones if name in arriving]
        others = names.difference(keystones)
        self._names = [*sorted(others), *keystones]
        self._added = [name for name in sorted(arriving) if not os.path.lexists(target / name)]
        for name in keystones:
            if name not in self._added:
                shutil.copyfile(target / name, self._draft, follow_symlinks=False)
                with contextlib.suppress(OSError):
                    shutil.copymode(target / name, self._draft, follow_symlinks=False)
                os.replace(self._draft, self.old / name)
            self._draft.write_text(self._notice(), encoding="utf-8")
            os.replace(self._draft, target / name)
        for name in self._names:
            if name in others:
                with contextlib.suppress(FileNotFoundError):
                    os.replace(target / name, self.old / name)
            if name in arriving:
                os.replace(self.new / name, target / name)

    def undo(self) -> None:
        for name in self._names:
            path = self._target / name
            if name in self._added or os.path.lexists(self.old / name):
                if path.is_dir() and not path.is_symlink():
                    shutil.rmtree(path)
                if name in self._added:
                    path.unlink(missing_ok=True)
                else:
                    os.replace(self.old / name, path)

    def place_of(self, file: Any) -> str:
        """Where a file that could not be written was to go."""
        path = self.new if file is None else Path(os.fsdecode(file))
        return str(self._target / path.relative_to(self.new) if path.is_relative_to(self.new) else path)

    def _notice(self) -> str:
        cure = f"move what is in its {self.old.relative_to(self._target)} back into it"
        if self._added:
            cure += f", and delete these if they are there: {', '.join(self._added)}"
        return f"{_NOTICE} If it was killed, save again. To get back what the folder held, {cure}\n"


def _finish(new: Path, target: Path) -> None:
    for path in new.rglob("*"):
        if path.is_file():
            # safetensors writes for the owner alone, and a service often runs as someone else.
            earlier = target / path.relative_to(new)
            mode = (earlier if earlier.is_file() else new).stat().st_mode & 0o666
            with naming(path):
                flush_to_disk(path)
            with contextlib.suppress(OSError):  # Some mounted file systems have no permissions.
                path.chmod(mode)
