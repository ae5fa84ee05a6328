"""What an attacker may write."""

import string
import sys
from typing import Any

from robustnlp import _core
from robustnlp._texts import as_text
from robustnlp.surfaces._languages import Unset

ANY = "any"
KEYBOARD = "keyboard"
A_TO_Z = Unset(string.ascii_lowercase)
# Surrogates are not characters.
ALL_CHARACTERS = sys.maxunicode + 1 - 0x800


def as_alphabet(value: Any) -> str:
    if isinstance(value, Unset) or as_text(value, "alphabet") in (ANY, KEYBOARD):
        return value  # type: ignore[no-any-return]
    if not 0 < len(set(value)) <= _core.MAX_ALPHABET:
        raise ValueError(f"alphabet needs from 1 to {_core.MAX_ALPHABET} characters, or to be {ANY!r} or {KEYBOARD!r}")
    return listed(value)


def listed(characters: Any) -> str:
    """These very characters, even if they are a, n and y."""
    ordered = "".join(sorted(set(characters)))
    return ordered[::-1] if ordered == ANY else ordered


def describe(alphabet: str) -> str:
    names = {ANY: "any character", KEYBOARD: "a neighbouring key of a QWERTY keyboard", A_TO_Z: "a-z"}
    return names.get(alphabet, f"one of {alphabet!r}")
