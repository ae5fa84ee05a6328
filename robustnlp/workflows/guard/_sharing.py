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
_WORTH = np.array([3, 1, 0.5])


def best_scales(scores: Scores, is_flagged: np.ndarray, rate: float) -> tuple[Scale, Scale]:
    """From labelled rows, with a column of scores for each view."""
    typed, skeleton, stretches = scores.T

    def worth(scales: tuple[Scale, Scale]) -> float:
        padded = scales[1].level_of(stretches)
        proved = np.maximum(scales[0].level_of(skeleton), padded)
        levels = np.stack([np.maximum(typed, proved), proved, padded])
        cutoffs = np.quantile(levels[0, ~is_flagged], 1 - (rate * _RATES).clip(max=1))
        return float(_WORTH @ (levels[:, is_flagged, None] > cutoffs).mean(axis=(1, 2)))

    return max(
        itertools.product(
            [Scale.fitted(skeleton, typed, is_flagged, weight) for weight in _SKELETON_WEIGHTS],
            [Scale.fitted(stretches, typed, is_flagged, weight) for weight in _STRETCH_WEIGHTS],
        ),
        key=worth,
    )
