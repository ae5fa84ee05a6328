"""Word vectors, as the clustering takes them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_NO_ROW = 2**32 - 1
_MAX_WIDTH = 4096


def no_vectors(word_count: int) -> tuple[NDArray[np.uint32], NDArray[np.float32]]:
    return np.full(word_count, _NO_ROW, np.uint32), np.empty((0, 0), np.float32)


def vector_table(vectors: Any, words: list[str]) -> tuple[NDArray[np.uint32], NDArray[np.float32]]:
    """Each word's row, and the rows, of length 1. A word whose vector is missing or zero has no row."""
    if not (hasattr(vectors, "keys") or hasattr(vectors, "key_to_index")):
        raise ValueError(f"vectors must map words to vectors, not be a {type(vectors).__name__}")
    rows, values = no_vectors(len(words))[0], list[NDArray[np.float32]]()
    for rank, word in enumerate(words):
        if word in vectors and (vector := _direction(word, vectors[word])) is not None:
            if values and len(vector) != len(values[0]):
                raise ValueError(f"the vector of {word!r} has {len(vector)} numbers, and others have {len(values[0])}")
            rows[rank] = len(values)
            values.append(vector)
    if not values:
        raise ValueError("vectors has none for any word of the lexicon, which is in lower case")
    return rows, np.stack(values)


def _direction(word: str, given: Any) -> NDArray[np.float32] | None:
    try:
        vector = np.asarray(given.tolist() if hasattr(given, "detach") else given, dtype=np.float64)
    except (TypeError, ValueError):
        vector = np.empty(0)
    if vector.ndim != 1 or not 0 < len(vector) <= _MAX_WIDTH or not np.isfinite(vector).all():
        raise ValueError(f"the vector of {word!r} is not a row of 1 to {_MAX_WIDTH:,} finite numbers: {given!r:.60}")
    if not vector.any():
        return None
    vector = vector / np.abs(vector).max()
    direction: NDArray[np.float32] = (vector / np.sqrt((vector * vector).sum())).astype(np.float32)
    return direction
