"""Loading Hugging Face models."""

import os
import re
import warnings
from pathlib import Path
from typing import Any

import torch
import transformers

from robustnlp._devices import choose_device
from robustnlp._files import PathLike
from robustnlp._quiet import first_line
from robustnlp.classifier import _saving, _stored, _tokenizer_files
from robustnlp.classifier._defended import DefendedTokenizer
from robustnlp.classifier._folders import notice_in

_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")


def load(name: PathLike, device: str | None) -> tuple[Any, Any, dict[str, Any]]:
    """The model, its tokenizer, and the settings that `Classifier.save` stored with them."""
    name, chosen = os.fspath(name), choose_device(device)
    try:
        _check_place(name)
        model, report = transformers.AutoModelForSequenceClassification.from_pretrained(
            name, dtype=torch.float32, output_loading_info=True
        )
        tokenizer, settings = load_tokenizer(name), _saving.read_settings(name)
    except Exception as error:  # Damaged files raise many kinds, down to a bare Exception.
        raise ValueError(f"cannot load the model {name}: {_cause(name, error)}") from error
    if report["missing_keys"]:
        warnings.warn(
            f"{name} has no weights for {min(report['missing_keys'])}, so its answers are random: fine-tune it first",
            stacklevel=3,
        )
    return model.to(chosen), tokenizer, settings


def load_tokenizer(name: str) -> Any:
    """As AutoTokenizer, but never the empty one that it makes of missing files, nor a plain one beside an encoder."""
    missing = ValueError("it has no tokenizer files: save the model's tokenizer beside it, with save_pretrained")
    try:
        tokenizer: Any = transformers.AutoTokenizer.from_pretrained(name)
    except Exception as error:
        if os.path.isdir(name) and not _tokenizer_files.holds_tokenizer(name):
            raise missing from error
        raise
    # An empty SentencePiece vocabulary still has its mark for a space.
    if len(tokenizer.get_vocab().keys() - tokenizer.get_added_vocab().keys() - set(tokenizer.all_special_tokens)) <= 1:
        raise missing
    if not isinstance(tokenizer, DefendedTokenizer) and _stored.find(name, _tokenizer_files.ENCODER_FILE):
        raise ValueError(
            "a plain tokenizer was saved over its defended one: save the defended one again, or delete "
            f"{_tokenizer_files.ENCODER_FILE} to use the model undefended"
        )
    return tokenizer


def _check_place(name: str) -> None:
    if os.path.isfile(name):
        raise ValueError("it is a file: name the folder that holds the model")
    if os.path.isdir(name):
        for keystone in _saving.KEYSTONES:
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
