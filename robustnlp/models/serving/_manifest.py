"""robustnlp.json: what a saved folder holds, with which settings, and the checksums of its files."""

import hashlib
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec

from robustnlp.encoding._encoder import Encoder
from robustnlp.models._settings import Settings
from robustnlp.models.serving import _stored

FILE = "robustnlp.json"
KEYSTONES = (_stored.CONFIG_FILE, _stored.TOKENIZER_CONFIG_FILE, FILE)
"""While a save moves files, these hold a notice that stops any loader."""
PYTORCH = "pytorch"
_VERSION = 4
# Releases 5a13cd1 and 2cb1234 stored only the settings, and only of PyTorch models.
_FIELDS = {"classes": list | None, "thresholds": list | None, "tolerance": float | int | None}
_EARLIER_VERSIONS = {
    1: _FIELDS,
    2: _FIELDS | {"cutoff": float, "flag": str},
    3: _FIELDS | {"cutoff": float | None, "flag": str | None, "window": int, "combine": str},
}
_VERSIONS = _EARLIER_VERSIONS | {_VERSION: {"kind": str, "settings": dict, "files": dict, "checksum": str}}
# A name from the file is read, and is removed by the next save, so it must lie inside the folder.
_Name = Annotated[str, msgspec.Meta(pattern=r"\A\w[\w.+-]*(/\w[\w.+-]*)*\Z")]
_T = TypeVar("_T")


class Manifest(msgspec.Struct, frozen=True):
    kind: str
    settings: dict[str, Any]
    files: dict[_Name, str]
    """Each file's SHA-256. There are none if the files are transformers' usual ones, which other tools may replace."""

    def settings_as(self, kind: type[_T]) -> _T:
        try:
            return msgspec.convert(self.settings, kind)
        except msgspec.ValidationError:
            raise _stored.damaged(Path(FILE)) from None


def write(folder: Path, kind: str, settings: Any, is_sealed: bool = True) -> None:
    """Call it last. `settings` is a struct, a dataclass or plain data."""
    files = {path.relative_to(folder).as_posix(): _checksum(path) for path in _files_in(folder)} if is_sealed else {}
    record = json.loads(json.dumps(msgspec.to_builtins(Manifest(kind, msgspec.to_builtins(settings), files))))
    _stored.write_json(folder / FILE, {"version": _VERSION, **record, "checksum": _checksum_of_record(record)})


def read(name: str) -> Manifest | None:
    """None for a model that was saved in another way."""
    if (path := _stored.find(name, FILE)) is None:
        return None
    stored = _stored.read_json(path)
    record = _stored.checked(stored, _VERSIONS, path)
    if stored["version"] in _EARLIER_VERSIONS:
        settings = Manifest(PYTORCH, record, {}).settings_as(Settings).from_an_earlier_release()
        return Manifest(PYTORCH, msgspec.to_builtins(settings), {})
    if record.pop("checksum") != _checksum_of_record(record):
        raise ValueError(
            f"{FILE} was edited or damaged: put the saved one back. To change a setting, give it to from_pretrained"
        )
    try:
        return msgspec.convert(record, Manifest)
    except msgspec.ValidationError:
        raise _stored.damaged(path) from None


def local_folder(name: str) -> Path:
    """The folder itself, or a copy of one that is on the Hub."""
    if os.path.isdir(name):
        return Path(name)
    import huggingface_hub

    return Path(huggingface_hub.snapshot_download(name))


def check_files(folder: Path, manifest: Manifest) -> None:
    for file, checksum in manifest.files.items():
        if not (folder / file).is_file():
            raise ValueError(f"{file} is missing: copy the whole folder again, or save it again")
        if _checksum(folder / file) != checksum:
            raise ValueError(f"{file} is not the file that was saved with {FILE}: put that back, or save again")


def encoder_in(folder: Path, manifest: Manifest) -> Encoder | None:
    return Encoder.load(folder / _stored.ENCODER_FILE) if _stored.ENCODER_FILE in manifest.files else None


def _files_in(folder: Path) -> Iterator[Path]:
    """A subfolder that has checksums of its own is covered by those, when it is opened."""
    for path in sorted(folder.iterdir()):
        if not path.is_dir():
            yield path
        elif (inner := read(str(path))) is not None and inner.files:
            yield path / FILE
        else:
            yield from _files_in(path)


def _checksum(path: Path) -> str:
    with open(path, "rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _checksum_of_record(record: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(record, sort_keys=True).encode()).hexdigest()
