"""Users' text in a form that shows every character and controls nothing."""

import itertools
import re
import unicodedata
from collections.abc import Iterator

# Unicode counts these as letters, marks or symbols, and they are drawn as nothing.
_BLANK = re.compile("[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]")


def runs(text: str) -> Iterator[tuple[str, bool]]:
    """The text in runs, and whether each is the escape codes of control, bidirectional or invisible characters."""
    for is_hidden, characters in itertools.groupby(text, _is_hidden):
        run = "".join(characters)
        yield run.encode("unicode_escape").decode() if is_hidden else run, is_hidden


def visible(text: str) -> str:
    return "".join(run for run, _ in runs(text))


def shortened(text: str, most: int) -> str:
    """Keeps both ends, as names and paths that begin alike often end differently."""
    half = (most - 3) // 2
    return text if len(text) <= most else f"{text[:half]}...{text[-half:]}"


def width(text: str) -> int:
    """The columns that a terminal gives to visible text."""
    spacing = (character for character in text if unicodedata.category(character) not in ("Mn", "Me"))
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in spacing)


def _is_hidden(character: str) -> bool:
    return not character.isprintable() or _BLANK.match(character) is not None
