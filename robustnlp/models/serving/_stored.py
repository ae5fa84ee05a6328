"""Finding a saved model's files, here or on the Hub, and reading the versioned ones."""

import json
import os
from pathlib import Path
from typing import Any

from robustnlp._files import naming
from robustnlp.models.serving._folder_update import notice_in

ENCODER_FILE = "robustnlp.encoder"
CONFIG_FILE = "config.json"
ADAPTER_FILE = "adapter_config.json"
TOKENIZER_CONFIG_FILE = "tokenizer_config.json"
VOCABULARY_FILE = "tokenizer.json"


def find(name: str, file: str, subfolder: str = "", **hub_options: Any) -> Path | None:
    if os.path.isdir(name):
        return path if (path := Path(name, subfolder or "", file)).is_file() else None
    import huggingface_hub

    hub_options.pop("proxies", None)
    try:
        return Path(huggingface_hub.hf_hub_download(name, file, subfolder=subfolder or None, **hub_options))
    except huggingface_hub.errors.EntryNotFoundError:
        return None


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except (ValueError, RecursionError):
        content = None
    if not isinstance(content, dict):
        raise damaged(path)
    return content


def write_json(path: Path, content: dict[str, Any]) -> None:
    write_text(path, json.dumps(content, indent=2, sort_keys=True) + "\n")


def write_text(path: Path, text: str) -> None:
    with naming(path):
        path.write_text(text, encoding="utf-8")


def checked(record: Any, versions: dict[int, dict[str, Any]], path: Path) -> dict[str, Any]:
    """A record without its version. An unknown field could change the answers, so it is refused, not passed over.

    `versions` gives the fields of each version, with their types.
    """
    version = max(versions)
    found = record.get("version") if isinstance(record, dict) else None
    if isinstance(found, int) and found > version:
        raise ValueError(
            f"{path.name} has format version {found}, newer than this robustnlp's {version}: upgrade robustnlp"
        )
    if not isinstance(found, int) or (fields := versions.get(found)) is None or set(record) != {"version", *fields}:
        raise damaged(path)
    if not all(isinstance(record[name], kind) for name, kind in fields.items()):
        raise damaged(path)
    return {name: record[name] for name in fields}


def damaged(path: Path) -> ValueError:
    return ValueError(notice_in(path) or f"{path.name} is damaged: copy the whole folder again, or save it again")
