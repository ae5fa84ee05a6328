"""Words with punctuation attached, for the whitespace split.

There `river,` is one word. If the lexicon lacks it, it is lost; and if the lexicon has `rover,` from the corpus, a typo
can also turn it into that, so the text has more encodings.
"""

import unicodedata
from collections import Counter

import numpy as np

from robustnlp import _core
from robustnlp.encoding._lexicon import Ranking, rank, shares
from robustnlp.encoding._readings import Reading

_PATTERNS = 25
_FORMS_PER_WORD = 4
# A form is left out if it should be this many times rarer than the rarest word.
_RARER = 10
_POSSESSIVE = "'s"


def with_forms(reading: Reading, ranking: Ranking, corpus: list[str]) -> Ranking:
    """The words, and their likeliest forms with the punctuation that the corpus puts around words."""
    words, weights = ranking.word_list(), shares(ranking.weights)
    patterns, total = _patterns(reading, corpus, set(words))
    if not patterns:
        return ranking
    expected = np.outer([count / total for _, count in patterns], weights).ravel()
    likely = np.flatnonzero(expected >= weights[-1] / _RARER)
    likely = likely[np.argsort(-expected[likely], kind="stable")[: _FORMS_PER_WORD * len(words)]]
    forms = {}
    for place, weight in zip(likely.tolist(), expected[likely].tolist(), strict=True):
        (before, after), _ = patterns[place // len(words)]
        if len(form := before + words[place % len(words)] + after) <= _core.MAX_WORD_LENGTH:
            forms[form] = weight
    return rank(reading, forms | dict(zip(words, weights.tolist(), strict=True)), _core.MAX_WORDS)


def _patterns(reading: Reading, corpus: list[str], known: set[str]) -> tuple[list[tuple[tuple[str, str], int]], int]:
    """What most often stands before and after a known word, with its count; and the count of all known words."""
    tokens = Counter(token for text in corpus for token in reading.core.lexicon_words(text))
    marks = "".join(mark for mark in set().union(*tokens) if unicodedata.category(mark).startswith("P"))
    found: Counter[tuple[str, str]] = Counter()
    for token, count in tokens.items():
        if (word := token.strip(marks).removesuffix(_POSSESSIVE)) in known:
            before, _, after = token.partition(word)
            found[before, after] += count
    total = found.total()
    del found["", ""]
    return sorted(found.items(), key=lambda item: (-item[1], item[0]))[:_PATTERNS], total
