"""Reads the English language model that comes with PocketSphinx. Its layout is that of src/lm/lm_trie.c there.

Unlike counts from books, it knows chat, contractions, swearing, and how sentences start and end.
"""

import importlib.metadata
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from robustnlp.encoding.skeletons._tables import BIT, Floats, Integers, chances

CREDIT = "English word pairs from PocketSphinx's language model, © Carnegie Mellon University, under the BSD licence."
START, END = "<s>", "</s>"

_PATH = "pocketsphinx/model/en-us/en-us.lm.bin"
_MAGIC = b"Trie Language Model\x03"
# A pair's chance and its backoff are each one of so many levels.
_LEVEL_BITS = 16
_WORD_ROW = np.dtype([("chance", "<f4"), ("backoff", "<f4"), ("first_pair", "<u4")])
_LOG2_OF_BASE = 0.00014426229109453834  # The model's logarithms are to the base 1.0001.


class Pairs(NamedTuple):
    first: Integers
    second: Integers
    chances: Floats
    """Of the second after the first."""

    def rows(self, chosen: NDArray[np.bool_]) -> "Pairs":
        return Pairs(self.first[chosen], self.second[chosen], self.chances[chosen])


class SpeechModel(NamedTuple):
    numbers: dict[str, int]
    chances: Floats
    pairs: Pairs


def read_model() -> SpeechModel:
    data = Path(str(importlib.metadata.distribution("pocketsphinx").locate_file(_PATH))).read_bytes()
    if not data.startswith(_MAGIC):
        raise ValueError(f"{_PATH} has a layout that robustnlp does not know: install pocketsphinx 5")
    word_count, pair_count, triple_count, _ = np.frombuffer(data, "<u4", 4, len(_MAGIC)).tolist()
    levels = np.frombuffer(data, "<f4", 3 << _LEVEL_BITS, start := len(_MAGIC) + 16)
    words = np.frombuffer(data, _WORD_ROW, word_count + 1, start := start + levels.nbytes)
    start += words.nbytes
    # Pairs and triples are packed bit by bit. A word's pairs are those that it ends.
    word_bits = word_count.bit_length()
    pair_bits = word_bits + 2 * _LEVEL_BITS + triple_count.bit_length()
    pair_bytes, triple_bytes = _packed_size(pair_count, pair_bits), _packed_size(triple_count, word_bits + _LEVEL_BITS)
    second = np.repeat(np.arange(word_count), np.diff(words["first_pair"]))
    places = np.arange(len(second)) * pair_bits
    eight_bytes_from = np.ndarray(pair_bytes - 7, "<i8", data, start, (1,))
    fields = eight_bytes_from[places >> 3] >> (places & 7)
    first, level = fields & ((1 << word_bits) - 1), (fields >> (word_bits + _LEVEL_BITS)) & ((1 << _LEVEL_BITS) - 1)
    alone = _chances(words["chance"][:-1])
    pairs = Pairs(first, second, _chances(levels)[level])
    spellings = data[start + pair_bytes + triple_bytes + 4 :].decode().split("\0")[:-1]
    return SpeechModel(dict(zip(spellings, range(word_count), strict=True)), alone, pairs)


def _packed_size(count: int, bits: int) -> int:
    return ((count + 1) * bits + 7) // 8 + 8


def _chances(logarithms: NDArray[np.float32]) -> Floats:
    return chances(np.rint(logarithms.astype(np.float64) * -BIT * _LOG2_OF_BASE).clip(max=100 * BIT).astype(np.int64))
