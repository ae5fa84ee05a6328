"""Asks the model about each distinct input once."""

from collections.abc import Hashable, Sequence

import numpy as np

from robustnlp._texts import Input
from robustnlp.classifier._backend import Scores
from robustnlp.classifier._classifier import Classifier
from robustnlp.jobs._inputs import length

# About how many bytes each of the memory's two generations may take.
_GENERATION = 1 << 27
_ENTRY_OVERHEAD = 400
_BYTES_PER_CHARACTER = 3


class Victim:
    """Remembers by what the model is given, so the typos that a defence or the tokenizer undoes cost nothing."""

    def __init__(self, classifier: Classifier) -> None:
        self.classifier = classifier
        self._recent: dict[Hashable, Scores] = {}
        self._older: dict[Hashable, Scores] = {}
        self._size = 0

    def scores(self, inputs: Sequence[Input]) -> Scores:
        if self._size > _GENERATION:
            self._recent, self._older, self._size = {}, self._recent, 0
        requests = self._requests(list(inputs))
        missing = {key: item for key, item in zip(requests, inputs, strict=True) if key not in self._recent}
        self._recent.update((key, self._older[key]) for key in missing if key in self._older)
        if new := [key for key in missing if key not in self._older]:
            self._recent.update(zip(new, self.classifier._run(new), strict=True))
        rows = [self._recent[key] for key in requests]
        self._size += sum(
            _ENTRY_OVERHEAD + rows[0].nbytes + _BYTES_PER_CHARACTER * length(item) for item in missing.values()
        )
        if len({len(row) for row in rows}) > 1:
            raise ValueError("the model returned different numbers of classes for different batches")
        return np.array(rows)

    def _requests(self, inputs: list[Input]) -> list[Hashable]:
        """Behind an encoder most of an attack's texts are encoded alike, and those are decoded and tokenized once."""
        classifier, backend, encoder = self.classifier, self.classifier._backend, self.classifier.encoder
        encoded = classifier._encode(inputs) if encoder is None else encoder._undecoded(inputs, backend.unknown_token)
        distinct = list(dict.fromkeys(encoded))
        requests = backend.requests(distinct) if encoder is None else classifier._requests(distinct)
        request_for = dict(zip(distinct, requests, strict=True))
        return [request_for[item] for item in encoded]
