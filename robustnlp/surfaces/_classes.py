"""Which characters a skeleton reads as one letter."""

import functools
import string
from collections.abc import Mapping
from typing import Any

from robustnlp import _core
from robustnlp._texts import as_text
from robustnlp.surfaces._directions import direction_table
from robustnlp.surfaces._disguise_table import fold_for, folded_letters
from robustnlp.surfaces._drawn_letters import skeleton_fold
from robustnlp.surfaces._fold import Fold
from robustnlp.surfaces._skeleton import Skeleton

NOISE = ""
Changes = tuple[tuple[str, str], ...]

# A language takes the rows of its own letters. Capital I, l and 1 look alike in many fonts, so they are one letter.
_LEETSPEAK = {
    **{"a": "4@", "e": "3", "i": "1!|lı", "o": "0", "s": "5$", "t": "7"},
    **{"а": "@", "б": "6", "з": "3", "о": "0", "ч": "4", "і": "1!|"},
    **{"α": "4@", "ε": "3", "θ": "8", "ι": "1!|", "ο": "0", "τ": "7"},
}
_RIGHT_TO_LEFT = ("ar", "fa", "he", "ur")


def as_changes(classes: Any) -> Changes:
    if not isinstance(classes, Mapping):
        raise ValueError(
            f"classes must map a letter to the characters read as it, as {{'b': '8'}}, not {classes!r:.60}"
        )
    changes = {as_text(name, "a key of classes"): as_text(rest, f"classes[{name!r}]") for name, rest in classes.items()}
    for name in changes:
        if len(name) > 1:
            raise ValueError(f"classes has the key {name!r}, but a class is of single characters: give one, or ''")
    return tuple(sorted((name, "".join(sorted(set(rest)))) for name, rest in changes.items()))


@functools.lru_cache(maxsize=64)
def skeleton_for(language: str, changes: Changes = ()) -> Skeleton:
    fold, right_to_left = skeleton_fold(language), language in _RIGHT_TO_LEFT
    return Skeleton(fold, _classes(language, _folded(changes, fold)), right_to_left, direction_table(right_to_left))


def earlier_skeleton_for(language: str, changes: Changes) -> Skeleton:
    """What `Obfuscations` meant in the release whose pickles of it hold no tables."""
    fold = fold_for(language)
    return Skeleton(fold, _classes(language, _folded(changes, fold)), language in _RIGHT_TO_LEFT)


def _classes(language: str, wanted: dict[str, str]) -> tuple[str, ...]:
    letters = folded_letters(language)
    class_of = {character: character for character in letters + string.digits}
    for name, rest in _LEETSPEAK.items():
        if name in letters and name not in wanted.values():
            class_of |= {c: name for c in rest if c in letters or not c.isalpha()}
    # A letter that moves takes its class with it.
    class_of = {character: wanted.get(name, name) for character, name in class_of.items()} | wanted
    names = sorted(set(class_of.values()) - {NOISE})
    if not 0 < len(names) <= _core.MAX_CLASSES:
        raise ValueError(f"there would be {len(names)} classes, and there must be from 1 to {_core.MAX_CLASSES}")
    return tuple(name + "".join(sorted(c for c in class_of if class_of[c] == name != c)) for name in names)


def _folded(changes: Changes, fold: Fold) -> dict[str, str]:
    """The class that each character is to be in."""
    wanted: dict[str, str] = {}
    for name, rest in changes:
        for character in name + rest:
            (image,) = fold.apply([character])
            if len(image) != 1 or image.isspace():
                raise ValueError(f"{character!r} cannot be in a class: it is a space, invisible, or several letters")
            if wanted.setdefault(image, target := fold.apply([name])[0]) != target:
                raise ValueError(f"{character!r} is in two classes, and a character can be read in only one way")
    return wanted
