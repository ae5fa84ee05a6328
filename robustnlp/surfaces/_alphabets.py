"""Characters: those that an attacker may write, and the pinned table of letters, spaces and case that splits a text."""

import functools
import re
import string
import sys
from importlib import resources
from typing import Any

import numpy as np
from numpy.typing import NDArray

from robustnlp import _core
from robustnlp._texts import as_text
from robustnlp.surfaces._languages import Unset

ANY = "any"
KEYBOARD = "keyboard"
A_TO_Z = Unset(string.ascii_lowercase)
_LIKE_NAMES = (ANY, KEYBOARD, "all", "ascii", "qwerty", "unicode")
_SPACE = 1  # RN_SPACE, in the table of characters.
# Surrogates are not characters.
ALL_CHARACTERS = sys.maxunicode + 1 - 0x800


def as_alphabet(value: Any) -> str:
    if isinstance(value, Unset) or (value := as_text(value, "alphabet")) in (ANY, KEYBOARD):
        return value  # type: ignore[no-any-return]
    if re.search(r"[^\W_]-[^\W_]", value) or value.lower() in _LIKE_NAMES:
        raise ValueError(
            f"alphabet={value!r} would mean just those characters. Write out each one, with any hyphen first, "
            f"or give {ANY!r} or {KEYBOARD!r}"
        )
    if not 0 < len(set(value)) <= _core.MAX_ALPHABET:
        raise ValueError(f"alphabet needs from 1 to {_core.MAX_ALPHABET} characters, or to be {ANY!r} or {KEYBOARD!r}")
    return listed(value)


def listed(characters: Any) -> str:
    """The characters as an alphabet. The letters a, n and y are written backwards, or they would mean "any"."""
    ordered = "".join(sorted(set(characters)))
    return ordered[::-1] if ordered.lower() == ANY else ordered


def describe(alphabet: str) -> str:
    names = {ANY: "any character", KEYBOARD: "a neighbouring key of a QWERTY keyboard", A_TO_Z: "a-z"}
    return names.get(alphabet, f"one of {alphabet!r}")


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


def spaces_of(table: NDArray[np.int32]) -> list[tuple[int, int]]:
    """The ranges of the code points at which a table of characters ends a word."""
    starts, kinds = table.reshape(-1, 4)[:, :2].T.tolist()
    ends = [*starts[1:], sys.maxunicode + 1]
    return [(start, end) for start, end, kind in zip(starts, ends, kinds, strict=False) if kind == _SPACE]
