"""The user's model as a guard's views need it: one that chooses a class, so that a cutoff applies."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from robustnlp._texts import Input
from robustnlp.models._backend import Backend, Scores


class OneChoice(Backend):
    """All of a model's outputs or, of a multi-label model, one. Its scores are logits, or else probabilities.

    With `remembered`, which it fills, the model is asked only once about each request.
    """

    def __init__(
        self, whole: Backend, output: int | None, gives_logits: bool, remembered: dict[Hashable, Scores] | None = None
    ) -> None:
        self.whole, self.output, self.gives_logits, self._remembered = whole, output, gives_logits, remembered
        self.model, self.unknown_token, self.tolerance = whole.model, whole.unknown_token, whole.tolerance
        self.has_vocabulary = whole.has_vocabulary

    @property
    def name(self) -> str:
        return self.whole.name

    def requests(self, inputs: Sequence[Input]) -> list[Hashable]:
        return self.whole.requests(inputs)

    def run(self, requests: Sequence[Any]) -> Scores:
        if self._remembered is None:
            return self._run(requests)
        if new := [request for request in dict.fromkeys(requests) if request not in self._remembered]:
            self._remembered.update(zip(new, self._run(new), strict=True))
        return np.array([self._remembered[request] for request in requests])

    def fingerprint(self) -> str:
        return f"{self.whole.fingerprint()}, output {self.output}"

    def fills_window(self, request: Any) -> bool:
        return self.whole.fills_window(request)

    def truncated(self, inputs: Sequence[Input]) -> list[bool]:
        return self.whole.truncated(inputs)

    def read_back(self, texts: Sequence[str]) -> list[str]:
        return self.whole.read_back(texts)

    def _run(self, requests: Sequence[Any]) -> Scores:
        scores = self.whole.run(requests)
        self.tolerance, self.was_random = self.whole.tolerance, self.whole.was_random
        return scores if self.output is None else scores[:, [self.output]]
