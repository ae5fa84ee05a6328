"""A defended tokenizer's files, which no other tokenizer can load. docs/serving.md gives the layout.

transformers falls back on a plain tokenizer for a class that it does not know, and on an empty one for missing files.
So both files that it reads hold a notice where a version is expected: either alone stops it, and the error quotes it.
"""

import json
from pathlib import Path
from typing import Any, NamedTuple

import tokenizers

from robustnlp._files import PathLike
from robustnlp.encoding._encoder import Encoder, load_in_folder
from robustnlp.models.serving import _stored
from robustnlp.models.serving._folder_update import notice_in

ENCODER_FILE = "robustnlp.encoder"
_CONFIG_FILE = "tokenizer_config.json"
KEYSTONES = (_CONFIG_FILE,)
WINDOWED_FOLDER = "robustnlp.tokenizer"
"""Where a classifier with windows keeps its tokenizer, so that no pipeline finds one beside the model."""
_VOCABULARY_FILE = "tokenizer.json"
_LOADER_FILE = "tokenization_robustnlp.py"
_PLAIN_FILES = (
    *("added_tokens.json", "special_tokens_map.json", "chat_template.jinja", "vocab.txt", "vocab.json", "merges.txt"),
    *("sentencepiece.bpe.model", "spiece.model", "spm.model", "tokenizer.model", "tekken.json"),
)

_VERSION = 1
_TOKENIZERS_VERSION = "1.0"
_NOTICE = "This tokenizer is defended against typos: import robustnlp.hf, then load it with AutoTokenizer or pipeline"
_WINDOWS_NOTICE = (
    "This model reads texts in windows, which only robustnlp can do: open the folder with Classifier.from_pretrained, "
    "and if that is what fails, upgrade robustnlp"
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
    (folder / _LOADER_FILE).write_text(_LOADER, encoding="utf-8")
    # Padding and truncation here are only what the last call asked for.
    vocabulary = json.loads(parts.backend.to_str()) | {"version": _NOTICE, "padding": None, "truncation": None}
    (folder / _VOCABULARY_FILE).write_text(json.dumps(vocabulary, ensure_ascii=False) + "\n", encoding="utf-8")
    config = {
        "tokenizer_class": "DefendedTokenizer",
        # Without this, AutoTokenizer overrules tokenizer_class for some models, such as ModernBERT.
        "auto_map": {"AutoTokenizer": [None, f"{Path(_LOADER_FILE).stem}.DefendedTokenizer"]},
        "fast_tokenizer_files": [f"tokenizer.{_NOTICE}.json"],
        "robustnlp": {"version": _VERSION, "encoder": parts.encoder.fingerprint, **parts.settings},
    }
    _stored.write_json(folder / _CONFIG_FILE, config)


def write_windows_notice(folder: Path) -> None:
    """In place of a tokenizer."""
    _stored.write_json(folder / _VOCABULARY_FILE, {"version": _WINDOWS_NOTICE})
    _stored.write_json(folder / _CONFIG_FILE, {"fast_tokenizer_files": [f"tokenizer.{_WINDOWS_NOTICE}.json"]})


def check_windows_notice(name: str) -> None:
    """A tokenizer that was saved in its place would be served by a pipeline, and passed over by the classifier."""
    path = _stored.find(name, _VOCABULARY_FILE)
    if path is not None and "model" in _stored.read_json(path):
        raise ValueError(
            "a tokenizer was saved over a classifier with windows, whose settings are still there: save the "
            "classifier again, or delete robustnlp.json to use the new tokenizer without them"
        )


def read(name: str, **hub_options: Any) -> Parts:
    def required(file: str) -> Path:
        path = _stored.find(name, file, **hub_options)
        if path is None:
            raise ValueError(f"{file} is missing from {name}: copy the whole folder again, or save it again")
        return path

    config_path = required(_CONFIG_FILE)
    config = _stored.read_json(config_path)
    if "robustnlp" not in config:
        raise ValueError(f"{name} has a plain tokenizer: load it with AutoTokenizer, and pass it to hf.defend")
    fields = {"encoder": str, **SETTINGS, **SPECIAL_TOKENS}
    settings = _stored.checked(config["robustnlp"], {_VERSION: fields}, config_path)
    path = required(ENCODER_FILE)
    # Each save replaces the windowed folder whole, so what a user adds belongs beside the model.
    folder = path.parent.parent if path.parent.name == WINDOWED_FOLDER else path.parent
    encoder = load_in_folder(path, str(folder))
    if encoder.fingerprint != settings.pop("encoder"):
        raise ValueError(
            f"{ENCODER_FILE} in {name} is not the encoder that the tokenizer was saved with: put that one back, "
            "or save the folder again"
        )
    return Parts(_read_backend(required(_VOCABULARY_FILE)), encoder, settings)


def holds_tokenizer(folder: PathLike) -> bool:
    return any(Path(folder, name).exists() for name in (_CONFIG_FILE, _VOCABULARY_FILE))


def obsolete_in(folder: PathLike) -> tuple[str, ...]:
    """The files of the tokenizer that was saved here before. Without a plain one, a vocab.txt is the user's own."""
    if Path(folder, ENCODER_FILE).exists() or notice_in(Path(folder, _CONFIG_FILE)):
        return (_VOCABULARY_FILE, ENCODER_FILE, _LOADER_FILE)
    return (_VOCABULARY_FILE, *_PLAIN_FILES) if holds_tokenizer(folder) else ()


def _read_backend(path: Path) -> Any:
    vocabulary = _stored.read_json(path)
    if vocabulary.get("version") == _TOKENIZERS_VERSION:
        raise ValueError(f"{path.name} was replaced by a plain tokenizer's: put the old one back, or save it again")
    try:
        return tokenizers.Tokenizer.from_str(json.dumps(vocabulary | {"version": _TOKENIZERS_VERSION}))
    except Exception as error:  # tokenizers raises nothing narrower.
        raise _stored.damaged(path) from error
