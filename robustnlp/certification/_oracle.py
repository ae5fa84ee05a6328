"""Decodes encodings, and asks the model about each distinct result once."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from robustnlp._texts import Input, parts_of
from robustnlp.classifier._backend import Scores
from robustnlp.classifier._classifier import Classifier

# Past this many characters of remembered inputs, hours of a model's work, the memory starts afresh.
_MAX_REMEMBERED = 1 << 28
_ENTRY_OVERHEAD = 200


class Answer(NamedTuple):
    """A decision for each output (there is one, unless the model is multi-label), and which were too close to trust."""

    decisions: tuple[int, ...]
    unsure: tuple[bool, ...]
    fills_window: bool


class Oracle:
    def __init__(self, classifier: Classifier) -> None:
        self.classifier = classifier
        self._known: dict[Hashable, Answer] = {}
        self._remembered = 0

    def ask(self, encodings: Sequence[Input]) -> list[Answer]:
        if self._remembered > _MAX_REMEMBERED:
            self._known, self._remembered = {}, 0
        requests = self.classifier._requests(encodings)
        new = {request: item for request, item in zip(requests, encodings, strict=True) if request not in self._known}
        if new:
            self._learn(list(new))
            self._remembered += sum(_ENTRY_OVERHEAD + sum(map(len, parts_of(item))) for item in new.values())
        return [self._known[request] for request in requests]

    def probe(self, encodings: Sequence[Input], repeats: int) -> tuple[Scores, bool]:
        """The scores of the distinct inputs, and whether the first few change when each is asked for alone."""
        asked = self.classifier._requests(encodings)
        requests = list(dict.fromkeys(asked))
        scores = self._learn(requests)
        alone = [self.classifier._run([request])[0] for request in requests[:repeats]]
        tolerance = max(self.classifier._least_margin, self.classifier._backend.tolerance)
        steady = all(
            again.shape == first.shape
            and np.allclose(again, first, rtol=tolerance / 100, atol=tolerance, equal_nan=True)
            for again, first in zip(alone, scores, strict=False)
        )
        decodes_alike = [self.classifier._requests([item])[0] for item in encodings[:repeats]] == asked[:repeats]
        return scores, not (steady and decodes_alike)

    def _learn(self, requests: list[Hashable]) -> Scores:
        scores = self.classifier._run(requests)
        decisions, unsure = self.classifier._decide(scores)
        for request, decided, close in zip(requests, decisions.tolist(), unsure.tolist(), strict=True):
            self._known[request] = Answer(tuple(decided), tuple(close), self.classifier._backend.fills_window(request))
        return scores
