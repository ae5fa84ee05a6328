"""How good a clustering is."""

import dataclasses
import re
from typing import TYPE_CHECKING

import numpy as np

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
    reach_sizes = encoder._native.survey(thread_count(None))[1]
    if isinstance(encoder.surface, ED1) and encoder.surface.split == "words":
        # The survey reads each typo as one word, but deleting the n of rock'n'roll leaves two.
        for word in re.findall(r"(?m)^.*'.'.*$", encoder._content.words.decode()):
            reach_sizes[encoder._lexicon.owner(word)] = encoder.reach(word).count
    cluster_weights = np.bincount(representatives, weights)[representatives]
    fidelity = float(weights @ (1 - weights / cluster_weights))
    stability = float(weights @ reach_sizes)
    return Objective(encoder.gamma * fidelity + (1 - encoder.gamma) * stability, fidelity, stability)
