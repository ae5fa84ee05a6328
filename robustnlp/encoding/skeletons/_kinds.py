"""Kinds of word, by which the word finder judges a pair that it has never seen."""

import functools
import itertools
from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from robustnlp.encoding.skeletons import _english
from robustnlp.encoding.skeletons._tables import BIT, KINDS, costs, is_plain

_OWN_KINDS = 120
_EDGE, _NAME, _NUMBER, _JOINED = "<edge>", "<name>", "<number>", "<joined>"
_SIGNS = "-!$@"
_SMOOTHING = 3.0
# Kinds are rough, so they count for less than they claim.
_TRUST, _LEAST, _MOST = 0.75, -BIT, 4 * BIT


def word_kinds(words: Sequence[str], language: str) -> NDArray[np.int64]:
    """What each word enters and leaves as, after the three with no spelling.

    The commonest words are kinds of their own. The rest go by part of speech in English, and otherwise by ending.
    """
    is_english = language == "en"
    tag = _english.tagger() if is_english else lambda word: word[-2:]
    own = dict.fromkeys(itertools.islice(filter(is_plain, words), _OWN_KINDS))
    own |= dict.fromkeys(("too", "off", "its") if is_english else ())

    @functools.cache
    def kind(word: str) -> str:
        return word if word in own else _NUMBER if word[0].isdigit() else f"<{tag(word) or 'name'}>"

    def sides(word: str) -> tuple[str, str]:
        first, last = _english.written_out(word) if is_english else (word, word)
        return _JOINED if word[0] in _SIGNS else kind(first), _JOINED if word[-1] in _SIGNS else kind(last)

    pairs = [(_EDGE, _EDGE), (_NAME, _NAME), (_NUMBER, _NUMBER), *map(sides, words)]
    common = (name for name, _ in Counter(itertools.chain.from_iterable(pairs)).most_common())
    numbers = {name: number for number, name in enumerate(dict.fromkeys([_EDGE, _NAME, _NUMBER, *own, *common]))}
    return np.array([(numbers[first], numbers[last]) for first, last in pairs]).clip(max=KINDS - 1)


def affinities(counts: NDArray[np.int64]) -> NDArray[np.int64]:
    """For each pair of kinds, the cost of how much more often it is met than chance would have it."""
    met = counts.reshape(KINDS, KINDS)
    by_chance = np.outer(met.sum(1), met.sum(0)) / max(met.sum(), 1)
    found = np.rint(_TRUST * costs((met + _SMOOTHING) / (by_chance + _SMOOTHING))).astype(np.int64)
    return np.asarray(found.clip(_LEAST, _MOST).reshape(-1))
