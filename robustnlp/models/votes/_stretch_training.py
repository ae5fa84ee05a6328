"""From texts to one-sided votes: the choice of settings on held-out rows, and the last fit."""

import dataclasses
import math
from collections.abc import Callable, Iterator, Sequence
from random import Random

import numpy as np
from numpy.typing import NDArray

from robustnlp.data._split import Part, split
from robustnlp.models.votes._piece_corpus import PieceCorpus
from robustnlp.models.votes._piece_votes import PieceVotes
from robustnlp.models.votes._stretch_fitting import (
    JOINED,
    StretchSettings,
    fit_stretches,
    learning_rates,
    stretch_settings,
)
from robustnlp.models.votes._votes import UNIT
from robustnlp.surfaces._classes import skeleton_for
from robustnlp.surfaces._surface import Surface, threat_of

_HELD_OUT = Part(0.3, 4000)
# With fewer held-out texts of either class, a choice would follow the noise, so the usual settings are taken.
_FEWEST_TO_CHOOSE_BY = 30
# The settings are chosen on a sample of a larger set.
_MOST_CHARACTERS_TO_CHOOSE_ON = 2_000_000
# Votes fit the harmless texts that they learnt from too well, so new ones need more drift for length not to count.
_DRIFT_MARGIN = 1.4
# One cutoff would rest on a few harmless texts, so recall is averaged over these multiples of the rate.
_RATE_FACTORS = (0.5, 0.7, 1, 1.4, 2)


def fit_stretch_votes(
    texts: Sequence[str],
    flagged: Sequence[bool] | NDArray[np.bool_],
    surface: Surface,
    seed: int,
    *,
    rate: float = 0.02,
    classes: tuple[str, ...] = ("harmless", "flagged"),
    protect: int = 1,
    progress: Callable[[float], object] = lambda share: None,
) -> PieceVotes:
    """One-sided votes from all of these rows. They flag nothing until `with_threshold` gives them a threshold.

    Args:
        texts, flagged: One text of each kind at least.
        surface: `Padding`, `Obfuscations` and `Edits`, nested in that order, or any of them.
        seed: For the held-out rows, and the order of the descent.
        rate: The false-positive rate near which the settings should do best.
        classes, protect: The names of the two classes, and the index of the flagged one.
        progress: Called after each fit, with the share of the work that is done.
    """
    threat = threat_of(surface)
    empty = PieceVotes(
        classes=classes,
        surface=surface,
        biases=(0, 0),
        protect=protect,
        pieces=(),
        votes=np.zeros(0, np.int16),
        skeleton=threat.unpadded.skeleton or skeleton_for("en"),
    ).with_threshold(1 << 47)
    if not empty.covers(threat):
        raise ValueError(
            f"one-sided votes are trained for Padding(Obfuscations(Edits(k))) or a part of it, not {surface!r:.80}: "
            "for WordEdits, leave protect= (--protect) out"
        )
    if all(flagged) or not any(flagged):
        raise ValueError("one-sided votes learn from texts to flag and from harmless ones: give some of each")

    def by_class(rows: Sequence[int]) -> list[list[str]]:
        shuffled = Random(seed).sample(rows, len(rows))
        return [[texts[row] for row in shuffled if flagged[row] == kind] for kind in (True, False)]

    def fits(rows: Sequence[int], choices: list[StretchSettings]) -> Iterator[PieceVotes]:
        to_flag, harmless = by_class(rows)
        rates = learning_rates(corpus := PieceCorpus.of(to_flag, harmless, empty.skeleton))
        for settings in choices:
            pieces, votes = fit_stretches(corpus, rates, settings, seed)
            yield dataclasses.replace(
                empty, pieces=pieces, votes=votes, drift=round(_DRIFT_MARGIN * settings.drift * UNIT)
            )

    choices, merits = stretch_settings(threat.most_cost(None) or 0), []
    share = min(1, _MOST_CHARACTERS_TO_CHOOSE_ON / (1 + sum(map(len, texts))))
    sample = sorted(Random(seed).sample(range(len(texts)), math.ceil(share * len(texts))))
    rows, held_out = split(texts, list(flagged), [_HELD_OUT], seed, sample)
    if min(map(len, scored := by_class(held_out))) >= _FEWEST_TO_CHOOSE_BY:
        for votes in fits(rows, choices):
            merits.append(_merit(votes, scored[0], scored[1], rate))
            progress(len(merits) / (len(choices) + 1))
    (votes,) = fits(range(len(texts)), [choices[merits.index(max(merits)) if merits else 0]])
    progress(1)
    return votes


def _merit(votes: PieceVotes, flagged: list[str], harmless: list[str], rate: float) -> float:
    """Certified recall, half of it with no edit and half over the surface's edits.

    The cutoff must hold the rate on single texts, and on long ones flag no more than their parts would by chance.
    """
    threat = threat_of(votes.surface)
    edits = threat.most_cost(None) or 0
    joined = [" ".join(harmless[at : at + JOINED]) for at in range(0, len(harmless) - JOINED + 1, JOINED // 2)]
    single, long = votes.stretch_scores(harmless), votes.stretch_scores(joined)
    merit = 0.0
    for factor in _RATE_FACTORS:
        passed = 1 - min(rate * factor, 1)
        cutoff = max(np.quantile(single, passed), np.quantile(long, passed**JOINED))
        _, radii = votes.with_threshold(int(cutoff) + 1).radii(tuple(flagged), threat)
        merit += (radii >= 0).mean() + radii.clip(0, edits).mean() / max(edits, 1)
    return merit
