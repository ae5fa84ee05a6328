"""Read word vectors from the text format of GloVe, word2vec and fastText."""

import numpy as np
from numpy.typing import NDArray

from robustnlp._files import PathLike
from robustnlp.data._source import open_source, open_text


def read_vectors(path: PathLike) -> dict[str, NDArray[np.float32]]:
    """Each line is a word and its numbers. The first may be the number of words and of numbers."""
    vectors: dict[str, NDArray[np.float32]] = {}
    width, stated_count, count = 0, None, 0
    with open_source(path) as source:
        for number, line in enumerate(open_text(source).lines(), start=1):
            # Only these separate: some files have a no-break space for a word.
            cells = [cell for cell in line.rstrip("\r\n").replace("\t", " ").split(" ") if cell]
            if not cells:
                continue
            if not width and len(cells) == 2 and all(cell.isdecimal() and len(cell) < 12 for cell in cells):
                stated_count, width = map(int, cells)
                continue
            width, count = width or len(cells) - 1, count + 1
            if (vector := _numbers(cells, width)) is None:
                raise ValueError(
                    f"{source.name}, line {number}, is not a word and {width or 'some'} finite numbers; write them "
                    "with spaces between, as in: the 0.41 -0.25 0.02"
                )
            vectors.setdefault(" ".join(cells[:-width]), vector)
    if not vectors:
        raise ValueError(f"{source.name} has no vectors; write a word and its numbers on each line")
    if stated_count not in (None, count):
        raise ValueError(f"{source.name} says that it has {stated_count:,} vectors, and has {count:,}; copy it again")
    return vectors


def _numbers(cells: list[str], width: int) -> NDArray[np.float32] | None:
    """The last `width` cells. A few of GloVe's words have spaces in them, but none ends in a number."""
    if not 0 < width < len(cells) or (len(cells) > width + 1 and _parsed(cells[-width - 1 : -width]) is not None):
        return None
    return _parsed(cells[-width:])


def _parsed(cells: list[str]) -> NDArray[np.float32] | None:
    try:
        with np.errstate(over="ignore"):
            vector = np.array(cells, dtype=np.float32)
    except ValueError:
        return None
    return vector if np.isfinite(vector).all() else None
