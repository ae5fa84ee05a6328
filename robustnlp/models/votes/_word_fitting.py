"""Gradient descent on the votes of words, in NumPy. Nothing here can make a certificate false."""

import collections
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from robustnlp.models.votes._votes import UNIT

Floats = NDArray[np.floating[Any]]
Indices = NDArray[np.intp]

_STEPS = 60
_WORD_RATE = 0.2
# A longer word is a link or a code, and would slow every search for typos.
_LONGEST_WORD = 40


class WordSettings(NamedTuple):
    margin: float
    """The lead that training asks for. A word adds at most 1 to a lead, so a word edit takes at most 2."""
    sharpness: float
    """How soon a word's counts alone drive its vote to the bound."""
    penalty: float
    """On moving away from that."""


def word_settings(edits: int) -> list[WordSettings]:
    needed = 2 * edits
    return [
        WordSettings(needed, 3, 0.2),
        WordSettings(0.6 * needed, 2, 0.3),
        WordSettings(1.4 * needed, 4, 0.1),
        WordSettings(1.2 * needed, 4, 0.3),
    ]


class Bags(NamedTuple):
    """For each distinct word of each text: the text's index, the word's, and how often it stands there."""

    texts: Indices
    words: Indices
    counts: Floats
    vocabulary: int

    def of(self, rows: Indices) -> "Bags":
        """`rows` ascend, and are numbered anew."""
        kept = np.isin(self.texts, rows)
        return Bags(np.searchsorted(rows, self.texts[kept]), self.words[kept], self.counts[kept], self.vocabulary)


def bags_of(texts: Iterable[list[str]]) -> tuple[list[str], Bags]:
    numbers: dict[str, int] = {}
    sizes, words, counts = list[int](), list[int](), list[int]()
    for keys in texts:
        bag = collections.Counter(key for key in keys if 0 < len(key) <= _LONGEST_WORD)
        sizes.append(len(bag))
        words += [numbers.setdefault(key, len(numbers)) for key in bag]
        counts += bag.values()
    rows = np.repeat(np.arange(len(sizes)), sizes)
    return list(numbers), Bags(rows, np.array(words, np.intp), np.array(counts, np.float64), len(numbers))


def fit_words(bags: Bags, truths: Indices, classes: int, settings: WordSettings) -> tuple[NDArray[np.int16], list[int]]:
    """A vote is tanh of the word's naive Bayes log-odds plus a learnt term. Arrays have a row for each class."""
    wanted = np.eye(classes)[:, truths]
    found = np.array([_sums(bags.words, row[bags.texts], bags.vocabulary) for row in wanted])
    shares = (found.sum(axis=1, keepdims=True) + 1) / (found.sum() / classes + 1)
    odds = np.log(found / shares + 1)
    # With its two likeliest classes on either side of zero, a word's vote tells those apart.
    prior = settings.sharpness * (odds - np.sort(odds, axis=0)[-2:].mean(axis=0))
    temperature = max(0.375 * settings.margin, 1)
    own, biases = _Adam(prior.shape, _WORD_RATE), _Adam((classes, 1), _WORD_RATE)
    for _ in range(_STEPS):
        votes = np.tanh(prior + own.value) / 2
        scores = np.array([_sums(bags.texts, row[bags.words] * bags.counts, len(truths)) for row in votes])
        logits = (scores + biases.value - settings.margin * wanted) / temperature
        chances = np.exp(logits - logits.max(axis=0))
        chances /= chances.sum(axis=0)
        # Generalised cross-entropy, which gives up on the texts that are far from right.
        errors = (chances - wanted) * np.sqrt((chances * wanted).sum(axis=0))
        pulls = np.array([_sums(bags.words, row[bags.texts] * bags.counts, bags.vocabulary) for row in errors])
        own.step(pulls * (0.5 - 2 * votes**2) + settings.penalty * own.value)
        biases.step(errors.sum(axis=1, keepdims=True))
    votes = np.tanh(prior + own.value) / 2
    return np.rint(votes.T * UNIT).astype(np.int16), [round(bias * UNIT) for bias in biases.value[:, 0].tolist()]


def _sums(indices: Indices, values: Floats, count: int) -> Floats:
    return np.bincount(indices, values, count).astype(np.float64, copy=False)


class _Adam:
    """Its rate falls to nothing over the second half of the steps."""

    def __init__(self, shape: tuple[int, ...], rate: float) -> None:
        self.value, self._mean, self._square = np.zeros(shape), np.zeros(shape), np.zeros(shape)
        self._rate, self._done = rate, 0

    def step(self, gradient: Floats) -> None:
        self._done += 1
        self._mean += 0.1 * (gradient - self._mean)
        self._square += 0.01 * (gradient**2 - self._square)
        rate = self._rate * min(1, 2.02 - 2 * self._done / _STEPS) / (1 - 0.9**self._done)
        self.value -= rate * self._mean / (np.sqrt(self._square / (1 - 0.99**self._done)) + 1e-8)
