"""The pinned table of letters, spaces and case, and the ways to split a text with it."""

import functools
from importlib import resources

import numpy as np
from numpy.typing import NDArray

from robustnlp import _core


@functools.cache
def character_table() -> NDArray[np.int32]:
    lines = resources.files(__package__).joinpath("characters.tsv").read_text(encoding="utf-8").splitlines()
    table = np.array(" ".join(line for line in lines if not line.startswith("#")).split(), dtype=np.int32)
    table.flags.writeable = False
    return table


def split_code(split: str, edit_links: bool) -> int:
    if split == "whitespace":
        return _core.SPLIT_WHITESPACE
    if split == "words":
        return _core.SPLIT_WORDS if edit_links else _core.SPLIT_WORDS_OUTSIDE_LINKS
    raise ValueError(f"split must be 'words' or 'whitespace', not {split!r}")


@functools.lru_cache(maxsize=64)
def core_surface(kind: int, split: int, options: int, alphabet: str) -> _core.Surface:
    return _core.Surface(kind, split, options, alphabet, character_table())
