"""From words, their pairs and a corpus to the word finder's tables.

Every step is exactly rounded and in a fixed order, so that any machine builds the same tables. The constants here and
in the modules beside this one were chosen on other rows than benchmarks/obfuscation.py reports.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from robustnlp.encoding.skeletons import _english, _tables
from robustnlp.encoding.skeletons._coarse_words import coarse_odds
from robustnlp.encoding.skeletons._counts import EDGE_WORD, NO_MARK, CorpusCounts
from robustnlp.encoding.skeletons._english_pairs import english_pairs
from robustnlp.encoding.skeletons._kinds import affinities, word_kinds
from robustnlp.encoding.skeletons._letters import letter_model
from robustnlp.encoding.skeletons._speech_model import Pairs
from robustnlp.encoding.skeletons._tables import (
    BIT,
    EDGE,
    FIRST_LISTED,
    KINDS,
    MARKS,
    UNLISTED,
    Floats,
    Integers,
    Search,
    Tables,
    costs,
)
from robustnlp.encoding.skeletons._words import Lexicon, unlikely_pairs
from robustnlp.surfaces._skeleton import Skeleton

# Of the end of a text, an unlisted word, and a number.
_UNSPELT_CHANCES = (0.03, 2.5e-4, 5e-4)
_MOST_REPAIRABLE, _SHORTEST_REPAIRABLE = 15_000, 4
# Any word may follow where a sentence ends and the text goes on, as this share of them do, and now and then elsewhere.
_TEXT_GOES_ON, _ANY_WORD = 0.4, 0.04
_MOST_IN_PAIRS, _LEAST_UNCOVERED, _NEVER = 0.97, 0.2, 1e-12
_MOST_RIVALRY, _COARSE_NEED = 5, 16
_DISCOUNT, _STRENGTH = 0.8, 5.0
# A word leans as the whole corpus does, by as much as if it had been met so often.
_MARK_STRENGTH = 4.0
_ENDS_AFTER_EXCLAMATION = 0.5


class _Pairs(NamedTuple):
    first: Integers
    second: Integers
    general: Floats
    """Each one's chance in the language at large, as in `Pairs`."""
    seen: Floats
    """And its count in the corpus."""


def tables(skeleton: Skeleton, language: str, lexicon: Lexicon, corpus: CorpusCounts) -> Tables:
    words = list(lexicon.chances)
    numbers = {word: number for number, word in enumerate(words, FIRST_LISTED)} | {EDGE_WORD: EDGE}
    numbers |= {word: numbers[heir] for word, heir in lexicon.heirs.items()}
    chances = np.array([*_UNSPELT_CHANCES, *lexicon.chances.values()])
    general = pruned = Pairs(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0))
    coarse = coarse_odds(lexicon.chances, lexicon.kept) if language == "en" else {}
    odds = np.ones((len(chances), 2))
    for word, both in coarse.items():
        odds[numbers[word]] = both
    if language == "en":
        needs = _need_of_pairs(skeleton, words, chances) * np.where(odds[:, 0] > 1, _COARSE_NEED, 1)
        general, pruned = english_pairs(numbers, chances, needs)
    rules = [(numbers[a], numbers[b], _NEVER) for a, b in unlikely_pairs(lexicon.chances, coarse, language)]
    rules += [(numbers["!"], EDGE, _ENDS_AFTER_EXCLAMATION)] if "!" in numbers else []
    gaps = [(numbers.get(a, UNLISTED), numbers.get(b, UNLISTED), m, n) for (a, b, m), n in corpus.gaps.items()]
    gap_rows = np.array(gaps, np.int64).reshape(-1, 4)
    pairs = _merged(general, rules, gap_rows, len(chances))
    chances /= odds[:, 0]

    rows = np.zeros((len(chances), _tables.COLUMNS), np.int64)
    rows[:, _tables.COST] = np.maximum(costs(chances), 0)
    rows[:, [_tables.ENTERS_AS, _tables.LEAVES_AS]] = word_kinds(words, language)
    rows[FIRST_LISTED:, _tables.FLAGS] = [_flags(word, rank) for rank, word in enumerate(words)]
    if gaps:
        _learn_marks(rows, gap_rows)
    else:
        _guess_marks(rows, numbers, language)
    # The kinds judge the pairs that are not listed, so they learn from rare ones.
    leaves, enters = rows[:, _tables.LEAVES_AS] * KINDS, rows[:, _tables.ENTERS_AS]
    cells = leaves[pairs.first] + enters[pairs.second]
    met = np.bincount(cells, np.minimum(pairs.seen, 2), KINDS * KINDS).astype(np.int64)
    affinity = affinities(met + np.bincount(leaves[pruned.first] + enters[pruned.second], minlength=len(met)))
    rows[:, _tables.BACKOFF], pair_costs = _smoothed(pairs, chances, affinity[cells], odds[:, 1])

    letters = letter_model(skeleton, words)
    return Tables(
        spellings="\n" * FIRST_LISTED + "".join(f"{word.strip('-') or word}\n" for word in words),
        fragments=letters.fragments,
        settings=np.array(Search(), np.int16),
        words=rows.astype(np.int16).reshape(-1),
        pairs=np.stack([pairs.first, pairs.second, pair_costs], axis=1).astype(np.uint32).reshape(-1),
        affinities=affinity.astype(np.int8),
        letter_costs=letters.letter_costs,
        letter_spellings=letters.letter_spellings,
        digits=letters.digits,
    )


def _need_of_pairs(skeleton: Skeleton, words: Sequence[str], chances: Floats) -> Floats:
    """A word is told by its neighbours if it is short, or has the skeleton of a commoner one."""
    keys = skeleton.apply(words)
    commonest = dict(zip(keys[::-1], chances[: FIRST_LISTED - 1 : -1].tolist(), strict=True))
    rivals = np.array([*chances[:FIRST_LISTED], *map(commonest.__getitem__, keys)])
    lengths = np.array([*[0] * FIRST_LISTED, *map(len, words)])
    return np.asarray(np.minimum(rivals / chances, _MOST_RIVALRY) / np.maximum(lengths, 3))


def _flags(word: str, rank: int) -> int:
    is_repairable = rank < _MOST_REPAIRABLE and len(word) >= _SHORTEST_REPAIRABLE and _tables.is_plain(word)
    return (
        _tables.REPAIRABLE * is_repairable
        + _tables.JOINS_LEFT * (word[0] in "-!")
        + _tables.JOINS_RIGHT * (word[-1] == "-" or word in ("$", "@"))
    )


def _merged(known: Pairs, rules: Sequence[tuple[int, int, float]], gaps: Integers, count: int) -> _Pairs:
    keys = np.append(known.first * count + known.second, np.array([a * count + b for a, b, _ in rules], np.int64))
    shares = np.append(known.chances, [chance for _, _, chance in rules])
    distinct, where = np.unique(np.concatenate([keys, gaps[:, 0] * count + gaps[:, 1]]), return_inverse=True)
    general = np.bincount(where[: len(keys)], shares, len(distinct)).astype(np.float64)
    seen = np.bincount(where[len(keys) :], gaps[:, 3], len(distinct)).astype(np.float64)
    return _Pairs(distinct // count, distinct % count, general, seen)


def _smoothed(pairs: _Pairs, chances: Floats, affinity: Integers, odds: Floats) -> tuple[Integers, Integers]:
    """The costs of each word's backoff and of each pair: the corpus, over the general pairs, over the words alone."""
    first, second, count = pairs.first, pairs.second, len(chances)
    is_inner, is_known = second != EDGE, pairs.general > 0
    loose = _ANY_WORD + _TEXT_GOES_ON * np.minimum(np.bincount(first, pairs.general * ~is_inner, count), 1)
    in_pairs = np.bincount(first, pairs.general * is_inner, count)
    scale = (1 - loose) / np.maximum(in_pairs / _MOST_IN_PAIRS, 1)
    # As in Katz's backoff, what the pairs leave over goes to the words that are in none.
    uncovered = 1 - np.bincount(first, chances[second] * (is_inner & is_known), count)
    backoff = np.minimum(loose + (1 - loose - scale * in_pairs) / np.maximum(uncovered, _LEAST_UNCOVERED), 1)
    alone = chances[second] * _tables.chances(affinity)
    paired = scale[first] * pairs.general / odds[second] + loose[first] * alone * (is_inner & (pairs.general > _NEVER))
    general = np.where(is_known, paired, backoff[first] * alone)
    discounted, totals = np.maximum(pairs.seen - _DISCOUNT, 0), np.bincount(first, pairs.seen, count) + _STRENGTH
    rest = 1 - np.bincount(first, discounted, count) / totals
    in_corpus = discounted / totals[first] / odds[second]
    return costs(backoff * rest), np.maximum(costs(in_corpus + rest[first] * general), 0)


def _learn_marks(rows: Integers, gaps: Integers) -> None:
    """The odds of a mark against a space, by naive Bayes from the words on its two sides."""
    kinds = NO_MARK + 1
    overall = (np.bincount(gaps[:, 2], gaps[:, 3], kinds) + 0.01) / gaps[:, 3].sum()
    for side, columns in ((0, _tables.AFTER), (1, _tables.BEFORE)):
        counts = np.bincount(gaps[:, side] * kinds + gaps[:, 2], gaps[:, 3], len(rows) * kinds).reshape(-1, kinds)
        smoothed = counts + _MARK_STRENGTH * overall
        rows[:, columns] = -costs(smoothed[:, :NO_MARK] / smoothed[:, NO_MARK:])
    rows[:, _tables.AFTER] += costs(overall[:NO_MARK] / overall[NO_MARK])


def _guess_marks(rows: Integers, numbers: Mapping[str, int], language: str) -> None:
    def lean(words: Sequence[str], columns: slice, mark: str, amount: int) -> None:
        rows[[numbers[word] for word in words if word in numbers], columns.start + MARKS.index(mark)] = amount

    if language == "en":
        lean(_english.COMMA_BEFORE, _tables.BEFORE, ",", BIT)
        lean(_english.COMMA_AFTER, _tables.AFTER, ",", BIT)
        lean(_english.HYPHEN_AFTER, _tables.AFTER, "-", BIT)
    lean([EDGE_WORD], _tables.BEFORE, ".", 2 * BIT)
    for mark in MARKS:
        lean(["!"], _tables.AFTER, mark, -4 * BIT)
