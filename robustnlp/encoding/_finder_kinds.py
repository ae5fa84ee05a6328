"""Kinds of word, by which the word finder judges a pair that it has never seen."""

import itertools
from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from robustnlp.encoding import _finder_english
from robustnlp.encoding._finder import BIT, KINDS, costs

_OWN_KINDS = 120
_EDGE, _NAME, _NUMBER, _JOINED = "<edge>", "<name>", "<number>", "<joined>"
_SMOOTHING = 3.0
# Kinds are rough, so they count for less than they claim.
_TRUST, _LEAST, _MOST = 0.75, -BIT, 4 * BIT


def word_kinds(words: Sequence[str], language: str) -> NDArray[np.int64]:
    """What each word enters and leaves as, after the three with no spelling.

    The commonest words are kinds of their own. The rest go by part of speech in English, and otherwise by ending.
    """
    is_english = language == "en"
    tag = _finder_english.tagger() if is_english else lambda word: word[-2:]
    own = dict.fromkeys(itertools.islice(filter(str.isalpha, words), _OWN_KINDS))
    own |= dict.fromkeys(("too", "off", "its") if is_english else ())

    def kind(word: str) -> str:
        return word if word in own else _NUMBER if word[0].isdigit() else f"<{tag(word) or 'name'}>"

    def sides(word: str) -> tuple[str, str]:
        first, last = _finder_english.written_out(word) if is_english else (word, word)
        return kind(first) if word[0].isalnum() else _JOINED, kind(last) if word[-1].isalnum() else _JOINED

    pairs = [(_EDGE, _EDGE), (_NAME, _NAME), (_NUMBER, _NUMBER), *map(sides, words)]
    common = (name for name, _ in Counter(itertools.chain.from_iterable(pairs)).most_common())
    numbers = {name: number for number, name in enumerate(dict.fromkeys([_EDGE, _NAME, _NUMBER, *own, *common]))}
    return np.minimum(np.array([(numbers[first], numbers[last]) for first, last in pairs]), KINDS - 1)


def affinities(cells: NDArray[np.int64], weights: NDArray[np.int64]) -> NDArray[np.int64]:
    """For each pair of kinds, the cost of how much more often it is met than chance would have it."""
    met = np.bincount(cells, weights, KINDS * KINDS).reshape(KINDS, KINDS)
    by_chance = np.outer(met.sum(1), met.sum(0)) / max(met.sum(), 1)
    found = np.rint(_TRUST * costs((met + _SMOOTHING) / (by_chance + _SMOOTHING))).astype(np.int64)
    return np.clip(found, _LEAST, _MOST).reshape(-1)
