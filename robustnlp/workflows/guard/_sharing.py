"""Sharing one false-positive rate among the views. A weak view would spend its share and add little."""

import itertools

import numpy as np

from robustnlp.models._backend import Scores
from robustnlp.models.guard._scale import Scale

# How many harmless texts a view may flag for each one that the model flags as typed.
_SKELETON_WEIGHTS = (0.25, 0.5, 1, 2)
_STRETCH_WEIGHTS = (0.05, 0.1, 0.2, 0.35, 0.6, 1, 2)
# A few harmless texts decide any one cutoff, so several rates around the user's are judged.
_RATES = np.geomspace(0.6, 1.6, 7)
# What a point of recall is worth: with no attacker, under obfuscation, and with padding too.
_WORTH = np.array([2, 1, 0.5])
# The stretches know only the training rows' words, so on other traffic they may not make up for what the model gives
# away. Past the first two points, that loss counts by itself too.
_FREE_LOSS, _COST_OF_LOSS = 0.02, 2


def best_scales(scores: Scores, is_flagged: np.ndarray, rate: float) -> tuple[Scale, Scale]:
    """From labelled rows, with a column of scores for each view."""
    typed, skeleton, stretches = scores.T

    def recall(levels: Scores, served: Scores) -> float:
        """Of these levels, at the cutoffs that give the rates to the levels that are served."""
        cutoffs = np.quantile(served[~is_flagged], 1 - (rate * _RATES).clip(max=1))
        return float((levels[is_flagged, None] > cutoffs).mean())

    alone = recall(typed, typed)

    def worth(scales: tuple[Scale, Scale]) -> float:
        read, padded = scales[0].level_of(skeleton), scales[1].level_of(stretches)
        by_model, proved = np.maximum(typed, read), np.maximum(read, padded)
        served = np.maximum(by_model, padded)
        loss = max(0, alone - recall(by_model, served) - _FREE_LOSS)
        return float(_WORTH @ [recall(levels, served) for levels in (served, proved, padded)]) - _COST_OF_LOSS * loss

    return max(
        itertools.product(
            [Scale.fitted(skeleton, typed, is_flagged, weight) for weight in _SKELETON_WEIGHTS],
            [Scale.fitted(stretches, typed, is_flagged, weight) for weight in _STRETCH_WEIGHTS],
        ),
        key=worth,
    )
