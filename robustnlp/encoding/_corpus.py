"""A corpus's texts, and the digests by which an encoder knows them again."""

import hashlib
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from robustnlp._texts import as_input, as_list, parts_of


def read_corpus(corpus: Any) -> list[str]:
    items = corpus if isinstance(corpus, Iterator) else as_list(corpus, "corpus")
    return [text for index, item in enumerate(items) for text in parts_of(as_input(item, f"corpus[{index}]"))]


def text_digest(text: str) -> int:
    """The same for texts that differ only in case or spacing."""
    return int.from_bytes(hashlib.blake2b(" ".join(text.lower().split()).encode(), digest_size=8).digest(), "little")


def distinct(texts: Iterable[str]) -> tuple[list[str], NDArray[np.uint64]]:
    """One copy of each text, so that leaving its counts out leaves none behind, and their digests in order."""
    by_digest = {text_digest(text): text for text in texts}
    return list(by_digest.values()), np.sort(np.array(list(by_digest), dtype=np.uint64))


def holds(digests: NDArray[np.uint64], text: str) -> bool:
    if not len(digests):
        return False
    wanted = np.uint64(text_digest(text))
    return bool(digests[min(int(np.searchsorted(digests, wanted)), len(digests) - 1)] == wanted)
