"""A classifier's folder: the model, its tokenizer, and the settings that neither holds."""

import copy
import re
from pathlib import Path
from typing import Any

from robustnlp._files import PathLike
from robustnlp.classifier import _stored, _tokenizer_files
from robustnlp.classifier._folders import updating

_SETTINGS_FILE = "robustnlp.json"
_VERSION = 1
_FIELDS = {"classes": list | None, "thresholds": list | None, "tolerance": float | int | None}
_CONFIG_FILE = "config.json"
KEYSTONES = (_CONFIG_FILE, *_tokenizer_files.KEYSTONES)
_ADAPTER_FILE = "adapter_config.json"
_WEIGHTS = re.compile(r"model(-\d{5}-of-\d{5})?\.safetensors(\.index\.json)?")


def save(
    folder: PathLike,
    model: Any,
    tokenizer: Any,
    classes: tuple[str, ...],
    thresholds: tuple[float, ...] | None,
    tolerance: float | None,
) -> None:
    if not hasattr(model, "save_pretrained"):
        raise ValueError(f"{type(model).__name__} has no save_pretrained: save its weights and the encoder apart")
    if Path(folder, _ADAPTER_FILE).exists():
        raise ValueError(f"{folder} holds an adapter, which would be loaded on top of the model: use another folder")
    weights = [path.name for path in Path(folder).glob("model*") if _WEIGHTS.fullmatch(path.name)]
    with updating(folder, [*weights, *_tokenizer_files.obsolete_in(folder)], KEYSTONES) as staging:
        model.save_pretrained(staging)
        if (staging / _ADAPTER_FILE).exists():
            raise ValueError("the model saves only its adapter: merge that in first, with merge_and_unload()")
        tokenizer.save_pretrained(staging)
        has_one_output = model.config.num_labels == 1
        if not has_one_output:
            _describe_outputs(staging / _CONFIG_FILE, classes, thresholds is not None)
        settings = {
            "version": _VERSION,
            "classes": classes if has_one_output else None,
            "thresholds": thresholds,
            "tolerance": None if tolerance is None else float(tolerance),
        }
        _stored.write_json(staging / _SETTINGS_FILE, settings)


def read_settings(name: str) -> dict[str, Any]:
    """The constructor's arguments that `save` stored: none, for a model that was saved in another way."""
    path = _stored.find(name, _SETTINGS_FILE)
    return {} if path is None else _stored.checked(_stored.read_json(path), _VERSION, _FIELDS, path)


def plain_to_save(tokenizer: Any) -> Any:
    """A copy that saves every setting that changes its ids. transformers saves only those given to the constructor."""
    tokenizer = copy.copy(tokenizer)
    tokenizer.init_kwargs = tokenizer.init_kwargs | {
        name: getattr(tokenizer, name) for name in _tokenizer_files.SETTINGS
    }
    return tokenizer


def _describe_outputs(path: Path, classes: tuple[str, ...], has_thresholds: bool) -> None:
    """Make a pipeline show the classifier's names, and the scores that its thresholds apply to."""
    config = _stored.read_json(path)
    config["id2label"] = dict(enumerate(classes))
    config["label2id"] = {name: index for index, name in enumerate(classes)}
    if has_thresholds and not config.get("problem_type"):
        config["problem_type"] = "multi_label_classification"
    _stored.write_json(path, config)
