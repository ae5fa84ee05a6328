"""The one place that decides what a name or a path holds, and opens it."""

import contextlib
import importlib
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, cast

from robustnlp._files import PathLike
from robustnlp._quiet import first_line, needing_packages
from robustnlp.encoding._encoder import Encoder
from robustnlp.models._backend import Backend, as_limits
from robustnlp.models._settings import Settings
from robustnlp.models.serving import _manifest
from robustnlp.models.serving._folder_update import notice_in
from robustnlp.models.serving._stored import ADAPTER_FILE, CONFIG_FILE
from robustnlp.models.votes._vote_file import holds_votes

# For each kind of backend, the module that has its `read` and `write`. Its runtime is imported only when needed.
_MODELS = {
    _manifest.PYTORCH: "robustnlp.models.serving._model_folder",
    "onnx": "robustnlp.models.serving._onnx_folder",
    "scikit-learn": "robustnlp.models.serving._scikit_learn_folder",
}
# The classes that open their own files, with `from_pretrained`.
_CLASSES = {
    "votes": ("robustnlp.models.votes._vote_classifier", "VoteClassifier"),
    "guard": ("robustnlp.workflows.guard._guard", "Guard"),
}
_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")


class Opened(NamedTuple):
    """A model as it was stored. The settings have not been checked, and need not give a decision rule."""

    backend: Backend
    encoder: Encoder | None
    settings: Settings


class Options(NamedTuple):
    """How a backend is to run."""

    device: str | None
    max_length: int | None
    batch_size: int | None


def kind_of(path: PathLike) -> str:
    """A key of `_MODELS` or of `_CLASSES`."""
    return _held_by(os.fspath(path))[0]


def class_for(kind: str) -> type[Any] | None:
    """The subclass of `Classifier` that opens this kind, or None if it is a plain model."""
    return getattr(importlib.import_module(_CLASSES[kind][0]), _CLASSES[kind][1]) if kind in _CLASSES else None


def open_any(path: PathLike, options: Options) -> Opened | type[Any]:
    """A plain model or, for any other kind, the subclass of `Classifier` that opens it."""
    kind, manifest = _held_by(name := os.fspath(path))
    if (own := class_for(kind)) is not None:
        return own
    with loading_errors(name):
        settings = Settings() if manifest is None else manifest.settings_as(Settings)
        if manifest is not None and manifest.files:
            _manifest.check_files(_manifest.local_folder(name), manifest)
    return cast(Opened, folder_module(kind).read(name, manifest, settings, options))


def open_model(
    path: PathLike, device: str | None = None, max_length: int | None = None, batch_size: int | None = None
) -> Opened:
    if isinstance(found := open_any(path, Options(device, *as_limits(max_length, batch_size))), Opened):
        return found
    raise ValueError(f"{os.fspath(path)} holds a {found.__name__}, where a plain model is needed")


def folder_module(kind: str) -> Any:
    with needing_packages(f"a model of the kind {kind!r}"):
        return importlib.import_module(_MODELS[kind])


def graphs_in(folder: Path) -> list[Path]:
    """The ONNX files of a folder that Optimum exported."""
    return sorted(folder.glob("*.onnx")) or sorted(folder.glob("onnx/*.onnx"))


@contextlib.contextmanager
def loading_errors(name: str) -> Iterator[None]:
    """Damaged files raise many kinds of error, down to a bare Exception. Each becomes one line."""
    try:
        with needing_packages("loading a model"):
            yield
    except ModuleNotFoundError:
        raise
    except Exception as error:
        reason = first_line(error)
        if not isinstance(error, ValueError) and not os.path.isdir(name):
            reason = f"there is no such folder, and the Hub did not give it: check the name and your access ({reason})"
        raise ValueError(f"cannot load the model {name}: {reason}") from error


def _held_by(name: str) -> tuple[str, _manifest.Manifest | None]:
    if holds_votes(name):
        return "votes", None
    with loading_errors(name):
        manifest = _manifest_of(name)
        return _kind(name, manifest), manifest


def _manifest_of(name: str) -> _manifest.Manifest | None:
    if os.path.isfile(name):
        raise ValueError("it is a file: name the folder that holds the model")
    if not os.path.isdir(name) and not _HUB_NAME.fullmatch(name):
        raise ValueError("there is no such folder: check the path")
    for keystone in _manifest.KEYSTONES:
        if notice := notice_in(Path(name, keystone)):
            raise ValueError(notice)
    return _manifest.read(name)


def _kind(name: str, manifest: _manifest.Manifest | None) -> str:
    if manifest is not None:
        if manifest.kind not in _MODELS and manifest.kind not in _CLASSES:
            raise ValueError(f"it holds a kind of model, {manifest.kind!r}, that this robustnlp lacks: upgrade it")
        return manifest.kind
    if os.path.isdir(name) and not any(Path(name, file).exists() for file in (CONFIG_FILE, ADAPTER_FILE)):
        raise ValueError(
            f"the folder has no {CONFIG_FILE} and no {_manifest.FILE}: name one that save or save_pretrained wrote, "
            "or copy the whole folder again"
        )
    has_weights = any(any(Path(name).glob(pattern)) for pattern in ("*.safetensors", "pytorch_model*.bin"))
    return "onnx" if graphs_in(Path(name)) and not has_weights else _manifest.PYTORCH
