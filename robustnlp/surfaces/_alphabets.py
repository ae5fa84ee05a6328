"""What an attacker may write."""

import re
import string
import sys
from typing import Any

from robustnlp import _core
from robustnlp._texts import as_text
from robustnlp.surfaces._languages import Unset

ANY = "any"
KEYBOARD = "keyboard"
A_TO_Z = Unset(string.ascii_lowercase)
_LIKE_NAMES = (ANY, KEYBOARD, "all", "ascii", "qwerty", "unicode")
# Surrogates are not characters.
ALL_CHARACTERS = sys.maxunicode + 1 - 0x800


def as_alphabet(value: Any) -> str:
    if isinstance(value, Unset) or as_text(value, "alphabet") in (ANY, KEYBOARD):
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
    return ordered[::-1] if ordered == ANY else ordered


def describe(alphabet: str) -> str:
    names = {ANY: "any character", KEYBOARD: "a neighbouring key of a QWERTY keyboard", A_TO_Z: "a-z"}
    return names.get(alphabet, f"one of {alphabet!r}")
