"""Votes for a text's best stretch, by the descent in csrc/core/voting/fit_stretches.h."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from robustnlp import _core
from robustnlp.models.votes._piece_corpus import PieceCorpus
from robustnlp.models.votes._votes import UNIT

JOINED = 10
"""So many harmless texts make a long one."""

_ROW = np.dtype([("start", "u4"), ("end", "u4"), ("target", "f4"), ("edits", "u4")])
_EPOCHS, _AVERAGED_EPOCHS = 5, 3
_RATE = 0.2
_HIGHEST_VOTE = 2
_THRESHOLD, _THRESHOLD_RATE = 8, 0.3
# Added to a piece's counts, so that a rare one is not taken at its word.
_SMOOTHING = 2
# A piece that only ever stands across two words learns at this share of the rate. Most such pieces are accidents.
_ACROSS_WORDS = 0.3
# Each edit in training is one more pass over the text.
_MOST_EDITS = 6
# By one edit of an English text, at most.
_LETTERS_WRITTEN = 5
# The descent holds 140 bytes for each letter of a row.
_LONGEST_ROW = 100_000


class StretchSettings(NamedTuple):
    drift: float
    lowest_vote: float
    """Negative votes let a harmless word undo a piece inside it. An edit can write them too, so they cost radius."""
    edits: int
    """A flagged text is trained on after up to so many of the worst edits, which spreads its votes."""


def stretch_settings(edits: int) -> list[StretchSettings]:
    """The usual ones come first."""
    edits = min(max(edits, 1), _MOST_EDITS)
    return [
        StretchSettings(0.1, 0, edits),
        StretchSettings(0.05, 0, edits),
        StretchSettings(0.2, 0, edits),
        StretchSettings(0.1, 0, edits // 2),
        StretchSettings(0.1, -2, 0),
    ]


def learning_rates(corpus: PieceCorpus) -> NDArray[np.float64]:
    """A piece learns as fast as its counts favour the flagged class, and not at all if chance could explain them."""
    flagged, harmless = corpus.uses(corpus.flagged), corpus.uses(corpus.harmless)
    share = corpus.flagged[-1] / corpus.harmless[-1]
    odds = np.log((flagged / share + 2 * _SMOOTHING) / (harmless / (1 - share) + 2 * _SMOOTHING))
    error = np.sqrt(1 / (flagged + _SMOOTHING) + 1 / (harmless + _SMOOTHING))
    inside = corpus.uses(corpus.words, corpus.word_counts) / np.maximum(flagged + harmless, 1)
    rates = _RATE * (odds + 0.1) * (_ACROSS_WORDS + (1 - _ACROSS_WORDS) * inside.clip(max=1))
    return np.where((odds >= error) & (corpus.lengths > 1), rates, 0)


def fit_stretches(
    corpus: PieceCorpus, rates: NDArray[np.float64], settings: StretchSettings, seed: int
) -> tuple[tuple[str, ...], NDArray[np.int16]]:
    """The pieces that vote, and their votes."""
    generator, rows = np.random.default_rng(seed), _rows(corpus)
    state = np.stack([np.zeros_like(rates), rates, np.ones_like(rates)], axis=1).astype(np.float32).reshape(-1)
    state[:2] = _THRESHOLD, _THRESHOLD_RATE
    limits = (settings.drift, settings.lowest_vote, _HIGHEST_VOTE, _LETTERS_WRITTEN * settings.drift)
    total = np.zeros(len(rates))
    for epoch in range(_EPOCHS):
        rows = rows[generator.permutation(len(rows))]
        rows["edits"] = rows["target"] * generator.integers(settings.edits + 1, size=len(rows))
        state = _core.fit_stretches(corpus.shorter, corpus.lengths, corpus.longest, rows.view("u4"), state, limits)
        total += state[::3] * (epoch >= _EPOCHS - _AVERAGED_EPOCHS)
    votes = np.rint(total * (rates > 0) * UNIT / _AVERAGED_EPOCHS).astype(np.int16)
    voting = np.flatnonzero(votes)
    return tuple(corpus.pieces[piece] for piece in voting.tolist()), votes[voting]


def _rows(corpus: PieceCorpus) -> NDArray[np.void]:
    """Each text, and the harmless ones again in long runs, which teach that length is no evidence."""
    parts = (corpus.flagged, corpus.harmless, corpus.harmless[::JOINED])
    rows = np.zeros(sum(len(gaps) - 1 for gaps in parts), _ROW)
    rows["start"] = np.concatenate([gaps[:-1] + 1 for gaps in parts])
    rows["end"] = np.minimum(np.concatenate([gaps[1:] for gaps in parts]), rows["start"] + _LONGEST_ROW)
    rows["target"][: len(corpus.flagged) - 1] = 1
    return rows
