"""A defended tokenizer's files, which no other tokenizer can load. docs/serving.md gives the layout.

transformers falls back on a plain tokenizer for a class that it does not know, and on an empty one for missing files.
So both files that it reads hold a notice where a version is expected: either alone stops it, and the error quotes it.
"""

import json
from pathlib import Path
from typing import Any, NamedTuple

import tokenizers

from robustnlp.encoding._encoder import Encoder, load_in_folder
from robustnlp.models.serving import _saving, _stored
from robustnlp.models.serving._stored import ENCODER_FILE, TOKENIZER_CONFIG_FILE, VOCABULARY_FILE

KEYSTONES = (TOKENIZER_CONFIG_FILE,)

_VERSION = 1
_TOKENIZERS_VERSION = "1.0"
_NOTICE = "This tokenizer is defended against typos: import robustnlp.hf, then load it with AutoTokenizer or pipeline"
_SEALED_NOTICE = (
    "A pipeline would not give the certified answers of this model, because {}: open the folder with robustnlp's "
    "Classifier.from_pretrained, and if that is what fails, upgrade robustnlp"
)
_LOADER = """\
# Lets trust_remote_code=True load the tokenizer.
from robustnlp.hf import DefendedTokenizer  # noqa: F401
"""

SETTINGS = {
    "model_max_length": int,
    "truncation_side": str,
    "model_input_names": list,
    "split_special_tokens": bool,
    "clean_up_tokenization_spaces": bool,
}
SPECIAL_TOKENS = {
    **{f"{role}_token": str | None for role in ("bos", "eos", "unk", "sep", "pad", "cls", "mask")},
    "extra_special_tokens": list,
}


class Parts(NamedTuple):
    backend: Any
    encoder: Encoder
    settings: dict[str, Any]


def write(folder: Path, parts: Parts) -> None:
    parts.encoder.save(folder / ENCODER_FILE)
    _stored.write_text(folder / _saving.LOADER_FILE, _LOADER)
    # Padding and truncation here are only what the last call asked for.
    vocabulary = json.loads(parts.backend.to_str()) | {"version": _NOTICE, "padding": None, "truncation": None}
    _stored.write_text(folder / VOCABULARY_FILE, json.dumps(vocabulary, ensure_ascii=False) + "\n")
    config = {
        "tokenizer_class": "DefendedTokenizer",
        # Without this, AutoTokenizer overrules tokenizer_class for some models, such as ModernBERT.
        "auto_map": {"AutoTokenizer": [None, f"{Path(_saving.LOADER_FILE).stem}.DefendedTokenizer"]},
        "fast_tokenizer_files": [f"tokenizer.{_NOTICE}.json"],
        "robustnlp": {"version": _VERSION, "encoder": parts.encoder.fingerprint, **parts.settings},
    }
    _stored.write_json(folder / TOKENIZER_CONFIG_FILE, config)


def write_seal(folder: Path, reason: str) -> None:
    """In place of a tokenizer."""
    notice = _SEALED_NOTICE.format(reason)
    _stored.write_json(folder / VOCABULARY_FILE, {"version": notice})
    _stored.write_json(folder / TOKENIZER_CONFIG_FILE, {"fast_tokenizer_files": [f"tokenizer.{notice}.json"]})


def has_seal(name: str) -> bool:
    path = _stored.find(name, TOKENIZER_CONFIG_FILE)
    return path is not None and set(_stored.read_json(path)) == {"fast_tokenizer_files"}


def read(name: str, **hub_options: Any) -> Parts:
    def required(file: str) -> Path:
        path = _stored.find(name, file, **hub_options)
        if path is None:
            raise ValueError(f"{file} is missing from {name}: copy the whole folder again, or save it again")
        return path

    config_path = required(TOKENIZER_CONFIG_FILE)
    config = _stored.read_json(config_path)
    if "robustnlp" not in config:
        raise ValueError(f"{name} has a plain tokenizer: load it with AutoTokenizer, and pass it to hf.defend")
    fields = {"encoder": str, **SETTINGS, **SPECIAL_TOKENS}
    settings = _stored.checked(config["robustnlp"], {_VERSION: fields}, config_path)
    path = required(ENCODER_FILE)
    # Each save replaces the tokenizer's own folder whole, so what a user adds belongs beside the model.
    folder = path.parent.parent if path.parent.name == _saving.SEALED_FOLDER else path.parent
    encoder = load_in_folder(path, str(folder))
    if encoder.fingerprint != settings.pop("encoder"):
        raise ValueError(
            f"{ENCODER_FILE} in {name} is not the encoder that the tokenizer was saved with: put that one back, "
            "or save the folder again"
        )
    return Parts(_read_backend(required(VOCABULARY_FILE)), encoder, settings)


def _read_backend(path: Path) -> Any:
    vocabulary = _stored.read_json(path)
    if vocabulary.get("version") == _TOKENIZERS_VERSION:
        raise ValueError(f"{path.name} was replaced by a plain tokenizer's: put the old one back, or save it again")
    try:
        return tokenizers.Tokenizer.from_str(json.dumps(vocabulary | {"version": _TOKENIZERS_VERSION}))
    except Exception as error:  # tokenizers raises nothing narrower.
        raise _stored.damaged(path) from error
