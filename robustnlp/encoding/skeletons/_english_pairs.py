"""Which of the lexicon's English words follow which."""

import math
from collections.abc import Mapping

import numpy as np

from robustnlp.encoding.skeletons import _english
from robustnlp.encoding.skeletons._speech_model import END, START, Pairs, SpeechModel, read_model
from robustnlp.encoding.skeletons._tables import BIT, EDGE, NUMBER, Floats, Integers, costs

# More of them recover a few more words, and slow the search.
_MOST_PAIRS = 400_000
# How much of the start of a sentence follows `!`, and how many of the ends are one.
_AFTER_EXCLAMATION, _EXCLAIMED = 0.8, 0.04
# A contraction that is rarer than this in the model has too few pairs of its own.
_WELL_KNOWN = 1e-5
_USUAL_BACKOFF, _LN_2 = 0.3, 0.6931471805599453
# People break off in the middle of a sentence when they speak, and seldom when they write. A word that ends a sentence
# less often than this is taken to do so less often still.
_OFTEN_LAST = 0.1
# `I like` and `like` have one skeleton, and only in speech does a sentence often start with the second.
_FIRST_PERSON = 2.5


def english_pairs(numbers: Mapping[str, int], chances: Floats, needs: Floats) -> tuple[Pairs, Pairs]:
    """The pairs that tell the most, and the rest. One may come more than once.

    `needs` says, for each word, how much its pairs count for.
    """
    model = read_model()
    first, second, chance = model.pairs
    ends = second == model.numbers[END]
    chance[ends] *= np.minimum(chance[ends] / _OFTEN_LAST, 1)
    chance[(first == model.numbers[START]) & (second == model.numbers["i"])] *= _FIRST_PERSON
    rows, first, shares = _translated(first, *_links(model, numbers, chances, is_first=True))
    second, chance = second[rows], chance[rows] * shares
    rows, second, shares = _translated(second, *_links(model, numbers, chances, is_first=False))
    pairs = Pairs(first[rows], second, chance[rows] * shares)
    # A pair is worth its part in the divergence of the model with it from the model without. The backoff is only
    # guessed here, so a common pair is worth something in any case.
    alone = (_USUAL_BACKOFF * chances)[pairs.second]
    surprise = costs(alone / pairs.chances) * (_LN_2 / BIT)
    worth = (chances * needs)[pairs.first] * needs[pairs.second] * (pairs.chances * (surprise - 0.5) + alone)
    is_kept = worth > (np.partition(worth, -_MOST_PAIRS)[-_MOST_PAIRS] if len(worth) > _MOST_PAIRS else 0)
    return pairs.rows(is_kept), pairs.rows(~is_kept)


def _links(
    model: SpeechModel, numbers: Mapping[str, int], chances: Floats, is_first: bool
) -> tuple[Integers, Integers, Floats]:
    """The model's words, ascending; ours that stand in their places; and the share of a pair that each gets."""
    known, in_model = model.numbers, model.chances
    stands_for = {word: full for word, full in _english.STANDS_FOR.items() if word in numbers}
    for word in (word for word in numbers if "'" in word and not word.endswith("'s")):
        full = _english.written_out(word)[is_first]
        if full in known and (word not in known or in_model[known[word]] < _WELL_KNOWN):
            stands_for[word] = (full,)
    links = [(known[word], number, 1.0) for word, number in numbers.items() if word in known and word not in stands_for]
    links.append((known[START if is_first else END], EDGE, 1.0))
    if "!" in numbers:
        links.append((links[-1][0], numbers["!"], _AFTER_EXCLAMATION if is_first else _EXCLAIMED))
    for number, forms in [(NUMBER, _english.NUMBER_WORDS), *((numbers[w], full) for w, full in stands_for.items())]:
        total = math.fsum(in_model[known[form]] for form in forms)
        links += [(known[f], number, (in_model[known[f]] if is_first else chances[number]) / total) for f in forms]
    theirs, ours, shares = zip(*sorted(links), strict=True)
    return np.array(theirs), np.array(ours), np.array(shares)


def _translated(words: Integers, theirs: Integers, ours: Integers, shares: Floats) -> tuple[Integers, Integers, Floats]:
    """For each link of each of the words: the word's place, and the link's word of ours and share."""
    counts = np.bincount(theirs, minlength=words.max() + 1)
    starts, repeats = (counts.cumsum() - counts)[words], counts[words]
    rows = np.repeat(np.arange(len(words)), repeats)
    links = np.arange(len(rows)) + (starts - (repeats.cumsum() - repeats))[rows]
    return rows, ours[links], shares[links]
