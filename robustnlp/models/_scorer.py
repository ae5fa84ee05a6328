"""The inside of a classifier: from texts or encodings to scores and decisions."""

import dataclasses
import functools
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from robustnlp._texts import Input, as_text, length_of, map_texts
from robustnlp.encoding._encoder import Encoder, stages_of
from robustnlp.models._backend import Backend, Scores
from robustnlp.models._decision import Rule

Corrector = Callable[[str], str]

# A tokenizer takes over a hundred bytes for each character that it is given at once.
_BLOCK_TEXTS = 8192
_BLOCK_CHARACTERS = 1 << 20
# About how many bytes each of a cache's two generations may take.
_GENERATION = 1 << 27
_ENTRY_OVERHEAD = 500
_BYTES_PER_CHARACTER = 3


@functools.singledispatch
def corrected(corrector: Corrector, inputs: list[Input]) -> list[Input]:
    """Our own correctors register a way that takes whole batches."""

    def one_by_one(texts: tuple[str, ...]) -> list[str]:
        return [as_text(corrector(text), "what the corrector returned") for text in texts]

    return cast(list[Input], map_texts(one_by_one, inputs))


@functools.singledispatch
def describe_corrector(corrector: Corrector) -> str:
    """Without the address that a default repr has, as a checkpoint compares it from run to run."""
    return f"the corrector {getattr(corrector, '__name__', type(corrector).__name__)}"


def in_blocks(inputs: list[Input]) -> Iterator[list[Input]]:
    start = characters = 0
    for end, item in enumerate(inputs, start=1):
        characters += length_of(item)
        if end == len(inputs) or end - start == _BLOCK_TEXTS or characters >= _BLOCK_CHARACTERS:
            yield inputs[start:end]
            start, characters = end, 0


@dataclasses.dataclass(frozen=True, eq=False)
class Scorer:
    """What a `Classifier` holds, from `scorer_of`. Serving, proofs and attacks all take this one path."""

    model: Any
    backend: Backend
    rule: Rule
    classes: tuple[str, ...] | None
    tolerance: float | None
    encoder: Encoder | None
    corrector: Corrector | None

    def scores(self, inputs: list[Input]) -> Scores:
        blocks = [self.run(self.backend.requests(self.encode(block))) for block in in_blocks(inputs)]
        return np.concatenate(blocks) if blocks else np.empty((0, len(self.backend.classes or self.classes or ())))

    def encode(self, inputs: list[Input]) -> list[Input]:
        """The texts that the model reads."""
        if self.encoder is None:
            return self.undecoded(inputs)
        return cast(list[Input], stages_of(self.encoder).encode(inputs, self.backend.unknown_token))

    def undecoded(self, inputs: list[Input]) -> list[Input]:
        """The first half of the defence: the bottleneck, or the corrector's output."""
        if self.encoder is not None:
            return cast(list[Input], stages_of(self.encoder).undecoded(inputs, self.backend.unknown_token))
        return inputs if self.corrector is None else corrected(self.corrector, inputs)

    def requests(self, encodings: Sequence[Input]) -> list[Hashable]:
        """The second half: what the model is given for encodings that are not yet decoded."""
        if self.encoder is not None:
            encodings = stages_of(self.encoder).decode(encodings, self.backend.unknown_token)
        return [request for block in in_blocks(list(encodings)) for request in self.backend.requests(block)]

    def run(self, requests: Sequence[Any]) -> Scores:
        scores = self.backend.run(requests)
        if self.classes is not None and len(self.classes) != max(2, scores.shape[1]):
            raise ValueError(f"classes has {len(self.classes)} names, and the model has {max(2, scores.shape[1])}")
        return scores

    def decide(self, scores: Scores) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
        return self.rule.decide(scores, self.least_margin)

    @property
    def least_margin(self) -> float:
        return float(self.backend.tolerance if self.tolerance is None else self.tolerance)

    def identity(self) -> dict[str, Any]:
        """What a checkpoint holds of the model and the rule, beside the thresholds."""
        cutoff = self.rule.cutoff and [self.rule.cutoff.flag, self.rule.cutoff.probability]
        return {
            "model": self.backend.fingerprint(),
            "tokenizer": self.backend.tokenizer_fingerprint(),
            "cutoff": cutoff,
        }

    @property
    def name(self) -> str:
        name = getattr(self.model, "name_or_path", None) or getattr(self.model, "__name__", None)
        name = str(name or type(self.model).__name__)
        if (cutoff := self.rule.cutoff) is None:
            return name
        flagged = cutoff.flag if self.classes is None else self.classes[cutoff.flag]
        return f"{name}, with a cutoff of {cutoff.probability:.6g} for {flagged!r}"

    @property
    def defence(self) -> str | None:
        if self.encoder is not None:
            return f"an encoder: {stages_of(self.encoder).description} ({self.encoder.fingerprint[:8]})"
        return None if self.corrector is None else describe_corrector(self.corrector)


class Reply(NamedTuple):
    """The model's answer to one input. There is one decision, unless the model is multi-label."""

    scores: Scores
    decisions: tuple[int, ...]
    unsure: tuple[bool, ...]
    """Whether each decision was too close to trust."""
    fills_window: bool


class Cache:
    """Asks the model about each distinct input once. One run has one, so that threads share nothing that changes.

    It remembers by what the model is given, so the typos that a defence or the tokenizer undoes cost nothing.
    """

    def __init__(self, scorer: Scorer) -> None:
        self.scorer = scorer
        self._recent: dict[Hashable, Reply] = {}
        self._older: dict[Hashable, Reply] = {}
        self._size = 0
        self._outputs: int | None = None

    def for_texts(self, inputs: list[Input]) -> list[Reply]:
        return self.for_encodings(self.scorer.undecoded(inputs))

    def for_encodings(self, encodings: list[Input]) -> list[Reply]:
        return [reply for block in in_blocks(encodings) for reply in self._for_block(block)]

    def _for_block(self, encodings: list[Input]) -> list[Reply]:
        if self._size > _GENERATION:
            self._recent, self._older, self._size = {}, self._recent, 0
        distinct = list(dict.fromkeys(encodings))
        requests = dict(zip(distinct, self.scorer.requests(distinct), strict=True))
        missing = {request: item for item, request in requests.items() if request not in self._recent}
        self._recent.update((request, self._older[request]) for request in missing if request in self._older)
        if new := [request for request in missing if request not in self._older]:
            self._recent.update(zip(new, self._replies(new), strict=True))
        for request, item in missing.items():
            self._size += _ENTRY_OVERHEAD + 3 * self._recent[request].scores.nbytes
            self._size += _BYTES_PER_CHARACTER * length_of(item)
        return [self._recent[requests[item]] for item in encodings]

    def _replies(self, requests: list[Hashable]) -> Iterator[Reply]:
        scores = self.scorer.run(requests)
        if self._outputs not in (None, scores.shape[1]):
            raise ValueError("the model returned different numbers of classes for different batches")
        self._outputs = scores.shape[1]
        decisions, unsure = (map(tuple, column.tolist()) for column in self.scorer.decide(scores))
        return map(Reply, scores, decisions, unsure, map(self.scorer.backend.fills_window, requests))
