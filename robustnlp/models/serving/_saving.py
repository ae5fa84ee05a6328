"""Saving any kind of classifier into a folder, in place of the one that is there."""

import contextlib
import re
import warnings
from pathlib import Path
from typing import NamedTuple

from robustnlp._files import PathLike
from robustnlp.encoding._encoder import Encoder
from robustnlp.models._backend import Backend
from robustnlp.models._settings import Settings
from robustnlp.models.serving import _manifest, _opening
from robustnlp.models.serving._folder_update import notice_in, updating
from robustnlp.models.serving._stored import (
    ADAPTER_FILE,
    CONFIG_FILE,
    ENCODER_FILE,
    TOKENIZER_CONFIG_FILE,
    VOCABULARY_FILE,
)
from robustnlp.models.votes._vote_file import NAME_IN_FOLDER as VOTES_FILE

LOADER_FILE = "tokenization_robustnlp.py"
SEALED_FOLDER = "robustnlp.tokenizer"
"""Where a PyTorch model's tokenizer is kept if a pipeline would give other answers, so that none finds it."""
_WEIGHTS = re.compile(r"model(-\d{5}-of-\d{5})?\.safetensors(\.index\.json)?")
_PLAIN_TOKENIZER_FILES = (
    *("added_tokens.json", "special_tokens_map.json", "chat_template.jinja", "vocab.txt", "vocab.json", "merges.txt"),
    *("sentencepiece.bpe.model", "spiece.model", "spm.model", "tokenizer.model", "tekken.json"),
)


class Written(NamedTuple):
    is_sealed: bool = True
    """Only robustnlp can load the files, and each has a checksum. If not, they are transformers' usual ones."""
    warnings: tuple[str, ...] = ()


def replacing_model(folder: PathLike) -> contextlib.AbstractContextManager[Path]:
    """Yield an empty folder, whose files replace any model in `folder` if the block ends without an exception."""
    if Path(folder, ADAPTER_FILE).exists():
        raise ValueError(f"{folder} holds an adapter, which would be loaded on top of the model: use another folder")
    obsolete = [f"{SEALED_FOLDER}/", VOTES_FILE, TOKENIZER_CONFIG_FILE, *tokenizer_files_in(folder)]
    if weights := [path.name for path in Path(folder).glob("model*") if _WEIGHTS.fullmatch(path.name)]:
        obsolete += [*weights, CONFIG_FILE]
    with contextlib.suppress(ValueError):  # Saving again is the cure for a damaged folder.
        if Path(folder).is_dir() and (earlier := _manifest.read(str(folder))) is not None:
            obsolete += ["".join(file.partition("/")[:2]) for file in earlier.files]
    return updating(folder, obsolete, _manifest.KEYSTONES)


def write_model(
    folder: Path, backend: Backend, settings: Settings | None = None, encoder: Encoder | None = None
) -> Written:
    """Into a new or empty folder, which `open_model` opens. With no settings it is a part that no pipeline loads."""
    if backend.kind is None:
        raise ValueError(
            "a classifier made from a function cannot be saved, as a folder holds no code of yours: save the "
            "encoder with encoder.save(path), and rebuild it with Classifier(function, encoder=Encoder.load(path))"
        )
    folder.mkdir(exist_ok=True)
    written: Written = _opening.folder_module(backend.kind).write(folder, backend, settings, encoder)
    _manifest.write(folder, backend.kind, settings or Settings(), written.is_sealed)
    return written


def warn_of(written: Written) -> None:
    for warning in written.warnings:
        warnings.warn(warning, stacklevel=3)


def holds_tokenizer(folder: PathLike) -> bool:
    return any(Path(folder, name).exists() for name in (TOKENIZER_CONFIG_FILE, VOCABULARY_FILE))


def tokenizer_files_in(folder: PathLike) -> tuple[str, ...]:
    """Those of the tokenizer that was saved here before. Without a plain one, a vocab.txt is the user's own."""
    if Path(folder, ENCODER_FILE).exists() or notice_in(Path(folder, TOKENIZER_CONFIG_FILE)):
        return (VOCABULARY_FILE, ENCODER_FILE, LOADER_FILE)
    return (VOCABULARY_FILE, *_PLAIN_TOKENIZER_FILES) if holds_tokenizer(folder) else ()
