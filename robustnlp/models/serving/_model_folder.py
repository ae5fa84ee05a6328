"""Saving and loading a classifier's folder: the model, its tokenizer, and the settings that neither holds."""

import copy
import os
import re
import shutil
import warnings
from pathlib import Path
from typing import Any

import torch
import transformers

from robustnlp._devices import choose_device
from robustnlp._files import PathLike
from robustnlp._quiet import first_line
from robustnlp.models._scorer import Scorer
from robustnlp.models._twin import evaluating_twin
from robustnlp.models.serving import _stored, _tokenizer_files
from robustnlp.models.serving._defended import DefendedTokenizer
from robustnlp.models.serving._folder_update import notice_in, updating
from robustnlp.models.serving._tokenizer_files import WINDOWED_FOLDER

_SETTINGS_FILE = "robustnlp.json"
_FIELDS = {"classes": list | None, "thresholds": list | None, "tolerance": float | int | None}
# Only a classifier with a cutoff needs the second, and one with windows the third. An older release then refuses it.
_VERSIONS = {
    1: _FIELDS,
    2: _FIELDS | {"cutoff": float, "flag": str},
    3: _FIELDS | {"cutoff": float | None, "flag": str | None, "window": int, "combine": str},
}
_CONFIG_FILE = "config.json"
KEYSTONES = (_CONFIG_FILE, *_tokenizer_files.KEYSTONES)
_ADAPTER_FILE = "adapter_config.json"
_WEIGHTS = re.compile(r"model(-\d{5}-of-\d{5})?\.safetensors(\.index\.json)?")
_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")


def save(folder: PathLike, scorer: Scorer, tokenizer: Any, thresholds: tuple[float, ...] | None) -> None:
    model, classes, tolerance, cutoff = scorer.model, scorer.classes or (), scorer.tolerance, scorer.rule.cutoff
    if not hasattr(model, "save_pretrained"):
        raise ValueError(f"{type(model).__name__} has no save_pretrained: save its weights and the encoder apart")
    if Path(folder, _ADAPTER_FILE).exists():
        raise ValueError(f"{folder} holds an adapter, which would be loaded on top of the model: use another folder")
    weights = [path.name for path in Path(folder).glob("model*") if _WEIGHTS.fullmatch(path.name)]
    with updating(folder, [*weights, *_tokenizer_files.obsolete_in(folder)], KEYSTONES) as staging:
        with evaluating_twin(model) as twin:  # Saving writes to a model's configuration.
            twin.save_pretrained(staging)
        if (staging / _ADAPTER_FILE).exists():
            raise ValueError("the model saves only its adapter: merge that in first, with merge_and_unload()")
        if scorer.windows is None:
            tokenizer.save_pretrained(staging)
        else:
            tokenizer.save_pretrained(staging / WINDOWED_FOLDER)
            _tokenizer_files.write_windows_notice(staging)
        has_one_output = model.config.num_labels == 1
        if not has_one_output:
            _describe_outputs(staging / _CONFIG_FILE, classes, thresholds is not None)
        settings: dict[str, Any] = {
            "version": 1,
            "classes": classes if has_one_output else None,
            "thresholds": thresholds,
            "tolerance": None if tolerance is None else float(tolerance),
        }
        rule = {"cutoff": cutoff and cutoff.probability, "flag": None if scorer.flag is None else classes[scorer.flag]}
        if scorer.windows is not None:
            settings |= {"version": 3, **rule, "window": scorer.windows.words, "combine": scorer.windows.combine}
        elif cutoff is not None:
            settings |= {"version": 2, **rule}
        _stored.write_json(staging / _SETTINGS_FILE, settings)
    if scorer.windows is None:
        shutil.rmtree(Path(folder, WINDOWED_FOLDER), ignore_errors=True)


def read_settings(name: str) -> dict[str, Any]:
    """The constructor's arguments that `save` stored: none, for a model that was saved in another way."""
    path = _stored.find(name, _SETTINGS_FILE)
    return {} if path is None else _stored.checked(_stored.read_json(path), _VERSIONS, path)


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


def load(name: PathLike, device: str | None) -> tuple[Any, Any, dict[str, Any]]:
    """The model, its tokenizer, and the settings that `Classifier.save` stored with them."""
    name, chosen = os.fspath(name), choose_device(device)
    try:
        _check_place(name)
        model, report = transformers.AutoModelForSequenceClassification.from_pretrained(
            name, dtype=torch.float32, output_loading_info=True
        )
        settings = read_settings(name)
        if "window" in settings:
            _tokenizer_files.check_windows_notice(name)
        tokenizer = load_tokenizer(name, **tokenizer_place(model, "window" in settings))
    except Exception as error:  # Damaged files raise many kinds, down to a bare Exception.
        raise ValueError(f"cannot load the model {name}: {_cause(name, error)}") from error
    if report["missing_keys"]:
        warnings.warn(
            f"{name} has no weights for {min(report['missing_keys'])}, so its answers are random: fine-tune it first",
            stacklevel=3,
        )
    return model.to(chosen), tokenizer, settings


def tokenizer_place(model: Any, has_windows: bool) -> dict[str, Any]:
    """The options with which AutoTokenizer finds a folder's tokenizer."""
    return {"subfolder": WINDOWED_FOLDER, "config": model.config} if has_windows else {}


def load_tokenizer(name: str, **place: Any) -> Any:
    """As AutoTokenizer, but never the empty one that it makes of missing files, nor a plain one beside an encoder."""
    missing = ValueError("it has no tokenizer files: save the model's tokenizer beside it, with save_pretrained")
    subfolder = place.get("subfolder", "")
    try:
        tokenizer: Any = transformers.AutoTokenizer.from_pretrained(name, **place)
    except Exception as error:
        if os.path.isdir(name) and not _tokenizer_files.holds_tokenizer(Path(name, subfolder)):
            raise missing from error
        raise
    # An empty SentencePiece vocabulary still has its mark for a space.
    if len(tokenizer.get_vocab().keys() - tokenizer.get_added_vocab().keys() - set(tokenizer.all_special_tokens)) <= 1:
        raise missing
    is_plain = not isinstance(tokenizer, DefendedTokenizer)
    if is_plain and _stored.find(name, _tokenizer_files.ENCODER_FILE, subfolder=subfolder):
        raise ValueError(
            "a plain tokenizer was saved over its defended one: save the defended one again, or delete "
            f"{_tokenizer_files.ENCODER_FILE} to use the model undefended"
        )
    return tokenizer


def _check_place(name: str) -> None:
    if os.path.isfile(name):
        raise ValueError("it is a file: name the folder that holds the model")
    if os.path.isdir(name):
        for keystone in KEYSTONES:
            if notice := notice_in(Path(name, keystone)):
                raise ValueError(notice)
        if not any(os.path.exists(os.path.join(name, file)) for file in ("config.json", "adapter_config.json")):
            raise ValueError("the folder has no config.json: name the one that save or save_pretrained wrote")
    elif not _HUB_NAME.fullmatch(name):
        raise ValueError("there is no such folder: check the path")


def _cause(name: str, error: Exception) -> str:
    reason = first_line(error)
    if isinstance(error, OSError) and not os.path.isdir(name):
        return f"there is no such folder, and the Hub did not give it: check the name and your access ({reason})"
    return reason
