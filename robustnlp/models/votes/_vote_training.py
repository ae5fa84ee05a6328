"""From labelled texts to votes: the checks, the held-out rows, the choice of settings, and the threshold."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from robustnlp import _core
from robustnlp._texts import as_list
from robustnlp.data._labels import class_indices, infer_classes, match_truths
from robustnlp.data._split import Part, split, without_copies
from robustnlp.models._decision import as_probability, cutoff_for_rate, fewest_for_rate
from robustnlp.models.votes import _word_fitting
from robustnlp.models.votes._stretch_training import fit_stretch_votes
from robustnlp.models.votes._votes import Votes
from robustnlp.models.votes._word_votes import WordVotes
from robustnlp.surfaces._alphabets import character_table
from robustnlp.surfaces._edits import Edits
from robustnlp.surfaces._obfuscations import Obfuscations
from robustnlp.surfaces._padding import Padding
from robustnlp.surfaces._surface import Surface, threat_of
from robustnlp.surfaces._word_edits import WordEdits

_V = TypeVar("_V", bound=Votes)
Rows = NDArray[np.intp]

_DEFAULT_RATE = 0.01
_HELD_OUT = Part(0.15, 2000)
# Of the harmless texts. The second is taken if the first is too few to show the rate.
_THRESHOLD_SHARES = (0.3, 0.5)
# With so many past the threshold, the rate is known to a tenth of itself.
_ENOUGH_FALSE_POSITIVES = 100
# In the choice of settings, a point of clean accuracy is worth this many of certified accuracy.
_CLEAN_WORTH = 3


def train_votes(
    texts: tuple[str, ...], labels: Any, classes: Any, surface: Any, protect: Any, rate: Any, seed: int
) -> Votes:
    if not texts:
        raise ValueError("there are no texts to train on")
    labels = as_list(labels, "labels")
    names = tuple(infer_classes(labels) if classes is None else map(str, as_list(classes, "classes")))
    if not 2 <= len(names) == len(set(names)) <= _core.MAX_VOTED_CLASSES:
        raise ValueError(f"votes need from 2 to {_core.MAX_VOTED_CLASSES} different classes, not {list(names)!s:.200}")
    truths = np.array(match_truths(labels, len(texts), names, False)).reshape(-1)
    if len(set(truths.tolist())) < 2:
        raise ValueError(f"every label is {names[truths[0]]!r}, and training needs two classes or more")
    if surface is not None and not isinstance(surface, Surface):
        raise ValueError(f"surface must be a Surface such as WordEdits(3), not {surface!r:.80}")
    if protect is None:
        if rate is not None:
            raise ValueError("a false-positive rate is for one class: name it with protect= (--protect)")
        return _train_words(texts, truths, names, surface or WordEdits(3), seed)
    flag, *others = class_indices(protect, names, "protect")
    if others or len(names) > 2:
        raise ValueError("one-sided votes protect one class of two: merge the classes into the flagged and the rest")
    rate = _DEFAULT_RATE if rate is None else as_probability(rate, "the false-positive rate")
    surface = surface or Padding(Obfuscations(Edits(3)))
    # The rows that set the threshold have no part in anything else, or the rate would not hold for new texts.
    for_threshold = _threshold_rows(texts, np.flatnonzero(truths != flag).tolist(), rate, seed)
    rows = without_copies(texts, range(len(texts)), for_threshold)
    flagged = (truths[rows] == flag).tolist()
    votes = fit_stretch_votes(_at(texts, rows), flagged, surface, seed, rate=rate, classes=names, protect=flag)
    return with_rate(votes, flag, _at(texts, for_threshold), rate)


def with_rate(votes: _V, flag: int, harmless: tuple[str, ...], rate: float) -> _V:
    """The votes with the highest bias for `flag` that flags at most this share of new harmless texts, on average."""
    totals = votes.totals(harmless)
    leads = totals[:, flag] - np.delete(totals, flag, axis=1).max(axis=1)
    # Any increasing map into the probabilities gives the same choice.
    levels, ranks = np.unique(leads, return_inverse=True)
    cutoff = cutoff_for_rate((ranks + 1) / (len(levels) + 1), rate)
    highest_passed = int(levels[math.floor(cutoff * (len(levels) + 1)) - 1])
    # One more, as a tie could go to the flagged class.
    return votes.with_biases(tuple(b - (highest_passed + 1) * (c == flag) for c, b in enumerate(votes.biases)))


def _train_words(
    texts: tuple[str, ...], truths: Rows, classes: tuple[str, ...], surface: Surface, seed: int
) -> WordVotes:
    def table(words: Sequence[str], votes: NDArray[np.int16], biases: Iterable[int]) -> WordVotes:
        voting = np.flatnonzero(np.ptp(votes, axis=1))
        return WordVotes(
            classes=classes,
            surface=surface,
            biases=tuple(biases),
            words=tuple(words[row] for row in voting.tolist()),
            votes=votes[voting],
            characters=character_table(),
        )

    threat, empty = threat_of(surface), table((), np.zeros((0, len(classes)), np.int16), [0] * len(classes))
    if not empty.covers(threat):
        raise ValueError(
            f"votes are trained for WordEdits(k) or Edits(k), not {surface!r:.80}. For Padding or Obfuscations, name "
            "the class that the attacker wants to escape with protect= (--protect)"
        )
    edits = threat.most_cost(None) or 0
    words, bags = _word_fitting.bags_of(map(empty.native.keys, texts))

    def fit(rows: Rows, settings: _word_fitting.WordSettings) -> WordVotes:
        return table(words, *_word_fitting.fit_words(bags.of(rows), truths[rows], len(classes), settings))

    rows, held_out = split(texts, truths.tolist(), [_HELD_OUT], seed)

    def merit(settings: _word_fitting.WordSettings) -> float:
        predictions, radii = fit(np.array(rows), settings).radii(_at(texts, held_out), threat)
        return float(((predictions == truths[held_out]) * (_CLEAN_WORTH + (radii >= edits))).sum())

    return fit(np.arange(len(texts)), max(_word_fitting.word_settings(edits), key=merit))


def _threshold_rows(texts: tuple[str, ...], harmless: list[int], rate: float, seed: int) -> list[int]:
    needed = fewest_for_rate(rate)
    for share in _THRESHOLD_SHARES:
        _, rows = split(texts, None, [Part(share, math.ceil(_ENOUGH_FALSE_POSITIVES / rate))], seed, harmless)
        if len(rows) >= max(needed, 1):
            return rows
    raise ValueError(
        f"a false-positive rate of {rate:g} needs {2 * max(needed, 1):,} different harmless texts, half of them to set "
        "the threshold: give more, or a higher false_positive_rate= (--false-positive-rate)"
    )


def _at(texts: Sequence[str], rows: list[int]) -> tuple[str, ...]:
    return tuple(texts[row] for row in rows)
