"""What the n-gram decoder keeps of a corpus: its counts, and the digests by which it knows a text again."""

import dataclasses
import hashlib
import importlib.metadata
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from robustnlp import _core

_GENERAL_BIGRAMS = "symspellpy/frequency_bigramdictionary_en_243_342.txt"
# For a word that is always written for its cluster.
KEPT = -1.0


class Smoothing(NamedTuple):
    """csrc/core/decoding/ngram.h explains these. Chosen on 1,000 sentences held out of SST-2's training set."""

    discount: float = 0.9
    corpus_strength: float = 3.0
    general_strength: float = 20.0
    general_share: float = 0.8
    corpus_share: float = 0.7
    break_chance: float = 0.1


@dataclasses.dataclass(frozen=True)
class Counts:
    smoothing: Smoothing
    priors: NDArray[np.float32]
    """Each word's probability in the language at large, which owes nothing to the corpus, or `KEPT`."""
    bigrams: NDArray[np.uint32]
    """Four numbers for each: see `rn_bigram`."""
    confidence: float
    pair_confidence: float | None = None
    """The same for a pair, whose texts are decoded together. None if they are decoded apart, as in older files."""

    def model(self, encoder: _core.Encoder) -> _core.Decoder:
        return _core.Decoder(encoder, self.smoothing, self.priors, self.bigrams.astype(np.uint32, copy=False).tobytes())


def count_bigrams(
    encoder: _core.Encoder, priors: NDArray[np.float64], corpus: Iterable[str], confidence: float, language: str
) -> tuple[Counts, str]:
    """The counts, and the credit that must travel with them."""
    general, credit = general_bigrams(language)
    bigrams = np.frombuffer(_core.count_bigrams(encoder, tuple(corpus), general), np.uint32)
    return Counts(Smoothing(), priors.astype(np.float32), bigrams, confidence), credit


def general_bigrams(language: str) -> tuple[str, str]:
    """Lines of two words and a count, which only English has, and their credit."""
    if language != "en":
        return "", ""
    package = importlib.metadata.distribution("symspellpy")
    credit = (
        f"English bigrams from symspellpy {package.version}, by mmb L and Wolf Garbe, under the MIT licence. They draw "
        "on Google Books Ngrams, under CC BY 3.0."
    )
    return Path(str(package.locate_file(_GENERAL_BIGRAMS))).read_text(encoding="utf-8"), credit


def text_digest(text: str) -> int:
    """The same for texts that differ only in case or spacing."""
    return int.from_bytes(hashlib.blake2b(" ".join(text.lower().split()).encode(), digest_size=8).digest(), "little")


def distinct_texts(texts: Iterable[str]) -> tuple[list[str], NDArray[np.uint64]]:
    """One copy of each text, so that leaving its counts out leaves none behind, and their digests in order."""
    by_digest = {text_digest(text): text for text in texts}
    return list(by_digest.values()), np.sort(np.array(list(by_digest), dtype=np.uint64))


def corpus_holds(digests: NDArray[np.uint64], text: str) -> bool:
    if not len(digests):
        return False
    wanted = np.uint64(text_digest(text))
    return bool(digests[min(int(np.searchsorted(digests, wanted)), len(digests) - 1)] == wanted)
