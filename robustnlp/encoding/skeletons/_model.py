"""From words, their pairs and a corpus to the word finder's tables.

Every step is exactly rounded and in a fixed order, so that any machine builds the same tables. The constants here and
in the modules beside this one were chosen on the training sets of SST-2, AG News and TweetEval.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from robustnlp.encoding.skeletons import _english, _tables
from robustnlp.encoding.skeletons._counts import EDGE_WORD, NO_MARK, CorpusCounts
from robustnlp.encoding.skeletons._kinds import affinities, word_kinds
from robustnlp.encoding.skeletons._letters import letter_model
from robustnlp.encoding.skeletons._tables import BIT, EDGE, FIRST_LISTED, KINDS, MARKS, UNLISTED, Search, Tables, costs
from robustnlp.encoding.skeletons._words import Lexicon
from robustnlp.surfaces._skeleton import Skeleton

# Of the end of a text, an unlisted word, and a number.
_UNSPELT_CHANCES = (0.005, 1.5e-3, 3e-4)
_MOST_REPAIRABLE, _SHORTEST_REPAIRABLE = 15_000, 4
# The general pairs are the commonest of a text that is taken to be so many times as long as the first is frequent.
_GENERAL_LENGTH = 110
_GENERAL_SHARE, _UNLISTED_PAIRS = 0.8, 0.15
_DISCOUNT, _STRENGTH = 0.8, 5.0
# A word leans as the whole corpus does, by as much as if it had been met so often.
_MARK_STRENGTH = 4.0
_ENDS_AFTER_EXCLAMATION = 0.6

Integers = NDArray[np.int64]


class _Pairs(NamedTuple):
    first: Integers
    second: Integers
    general: NDArray[np.float64]
    """Each one's share of all pairs in the language at large."""
    seen: NDArray[np.float64]
    """And its count in the corpus."""


def tables(
    skeleton: Skeleton, language: str, lexicon: Lexicon, general: Iterable[tuple[str, str, int]], corpus: CorpusCounts
) -> Tables:
    words = list(lexicon.chances)
    numbers = {word: number for number, word in enumerate(words, FIRST_LISTED)} | {EDGE_WORD: EDGE}
    numbers |= {word: numbers[heir] for word, heir in lexicon.heirs.items()}
    chances = np.array([*_UNSPELT_CHANCES, *lexicon.chances.values()])
    known = [(numbers[a], numbers[b], count) for a, b, count in general if a in numbers and b in numbers]
    gaps = [(numbers.get(a, UNLISTED), numbers.get(b, UNLISTED), m, n) for (a, b, m), n in corpus.gaps.items()]
    gap_rows = np.array(gaps, np.int64).reshape(-1, 4)
    pairs = _merged(np.array(known, np.int64).reshape(-1, 3), gap_rows, len(chances), numbers.get("!"), chances)

    rows = np.zeros((len(chances), _tables.COLUMNS), np.int64)
    rows[:, _tables.COST] = np.maximum(costs(chances), 0)
    rows[:, [_tables.ENTERS_AS, _tables.LEAVES_AS]] = word_kinds(words, language)
    rows[FIRST_LISTED:, _tables.FLAGS] = [_flags(word, rank) for rank, word in enumerate(words)]
    if gaps:
        _learn_marks(rows, gap_rows)
    else:
        _guess_marks(rows, numbers, language)
    cells = rows[pairs.first, _tables.LEAVES_AS] * KINDS + rows[pairs.second, _tables.ENTERS_AS]
    affinity = affinities(cells, (2 * (pairs.general > 0) + np.minimum(pairs.seen, 2)).astype(np.int64))
    if language == "en" and not gaps:
        # The general pairs say nothing of how a text ends.
        last = [numbers[word] for word in _english.SELDOM_LAST if word in numbers]
        affinity[rows[last, _tables.LEAVES_AS] * KINDS + rows[EDGE, _tables.ENTERS_AS]] = 6 * BIT
    rows[:, _tables.BACKOFF], pair_costs = _smoothed(pairs, chances, affinity[cells])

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


def _flags(word: str, rank: int) -> int:
    is_repairable = rank < _MOST_REPAIRABLE and len(word) >= _SHORTEST_REPAIRABLE and _tables.is_plain(word)
    return (
        _tables.REPAIRABLE * is_repairable
        + _tables.JOINS_LEFT * (word[0] in "-!")
        + _tables.JOINS_RIGHT * (word[-1] == "-" or word in ("$", "@"))
    )


def _merged(
    known: Integers, gaps: Integers, count: int, exclamation: int | None, chances: NDArray[np.float64]
) -> _Pairs:
    shares = known[:, 2] / (_GENERAL_LENGTH * known[:, 2].max(initial=1))
    keys = known[:, 0] * count + known[:, 1]
    if exclamation is not None:
        keys = np.append(keys, exclamation * count + EDGE)
        shares = np.append(shares, _ENDS_AFTER_EXCLAMATION * _UNLISTED_PAIRS * chances[exclamation])
    distinct, where = np.unique(np.concatenate([keys, gaps[:, 0] * count + gaps[:, 1]]), return_inverse=True)
    general = np.bincount(where[: len(keys)], shares, len(distinct)).astype(np.float64)
    seen = np.bincount(where[len(keys) :], gaps[:, 3], len(distinct)).astype(np.float64)
    return _Pairs(distinct // count, distinct % count, general, seen)


def _smoothed(pairs: _Pairs, chances: NDArray[np.float64], affinity: Integers) -> tuple[Integers, Integers]:
    """The costs of each word's backoff and of each pair: the corpus, over the general pairs, over the words alone."""
    first, second, count = pairs.first, pairs.second, len(chances)
    leaving = np.bincount(first, pairs.general, count)
    alone = np.maximum(leaving, np.bincount(second, pairs.general, count)) + _UNLISTED_PAIRS * chances
    backoff = 1 - _GENERAL_SHARE * leaving / alone
    unpaired = chances[second] * _tables.chances(affinity)
    general = _GENERAL_SHARE * pairs.general / alone[first] + backoff[first] * unpaired
    discounted, totals = np.maximum(pairs.seen - _DISCOUNT, 0), np.bincount(first, pairs.seen, count) + _STRENGTH
    rest = 1 - np.bincount(first, discounted, count) / totals
    return costs(backoff * rest), np.maximum(costs(discounted / totals[first] + rest[first] * general), 0)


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
