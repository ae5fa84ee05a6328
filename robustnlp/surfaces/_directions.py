"""Unicode's bidirectional classes, as csrc/core/text/levels.h takes them."""

import functools
from importlib import resources

import numpy as np

# In the order of the C enum. The core knows the direction controls by their code points.
_CLASSES = ("L", "R", "AL", "EN", "AN", "ES", "CS", "ET", "NSM", "BN", "B", "S", "WS", "ON")
_LETTERS_AND_DIGITS = ("L", "R", "AL", "EN", "AN")
_LEFT_TO_RIGHT_MARK = 0x200E


@functools.cache
def direction_table(right_to_left: bool) -> bytes:
    """A right-to-left language's table is a mirror image, in which L is the language's own direction.

    Its readers turn round for a number or a Latin word, so those are met in the order in which they are stored.
    """
    lines = resources.files(__package__).joinpath("directions.tsv").read_text(encoding="utf-8").splitlines()
    rows = []
    for first, name, *bracket in (line.split("\t") for line in lines if not line.startswith("#")):
        if right_to_left and name in _LETTERS_AND_DIGITS:
            name = "R" if int(first, 16) == _LEFT_TO_RIGHT_MARK else "L"
        pair = 2 * int(bracket[1], 16) + (bracket[0] == "opens") if bracket else 0
        rows.append((int(first, 16), _CLASSES.index(name if name in _CLASSES else "ON"), pair))
    return np.array(rows, "<u4").tobytes()
