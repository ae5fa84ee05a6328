"""How good a clustering is."""

import dataclasses
import re
from typing import TYPE_CHECKING

import numpy as np

from robustnlp import _core
from robustnlp.encoding._build import thread_count
from robustnlp.encoding._weights import shares
from robustnlp.surfaces._typos import ED1

if TYPE_CHECKING:
    from robustnlp.encoding._encoder import Encoder


@dataclasses.dataclass(frozen=True)
class Objective:
    """What clustering lowers: ``value = gamma * fidelity + (1 - gamma) * stability``.

    `fidelity` is the chance that two draws from a cluster are different words: 0 when nothing is merged. `stability` is
    the mean number of encodings that a word's typos reach: 1 when no typo matters. Both weigh words by frequency.
    """

    value: float
    fidelity: float
    stability: float


def objective_of(encoder: "Encoder") -> Objective:
    weights, representatives = shares(encoder._content.weights), encoder._content.representatives
    surface, words = encoder._word_surface, encoder._content.words.decode()
    if encoder._content.reading.typos._core_arguments()[0] in (_core.ED1, _core.PERMUTATION):
        reach_sizes = encoder._native.survey(thread_count(None))[1]
        # The survey reads each typo as one word, but deleting the n of rock'n'roll leaves two.
        unsurveyed = (
            re.findall(r"(?m)^.*'.'.*$", words) if isinstance(surface, ED1) and surface.split == "words" else []
        )
    else:
        reach_sizes, unsurveyed = np.ones(len(weights), np.uint32), words.split()
    for word in unsurveyed:
        reach_sizes[encoder._lexicon.owner(word)] = encoder.reach(word, surface=surface).count
    cluster_weights = np.bincount(representatives, weights)[representatives]
    fidelity = float(weights @ (1 - weights / cluster_weights))
    stability = float(weights @ reach_sizes)
    return Objective(encoder.gamma * fidelity + (1 - encoder.gamma) * stability, fidelity, stability)
