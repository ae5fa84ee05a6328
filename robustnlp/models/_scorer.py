"""The inside of a classifier: from texts or encodings to scores and decisions."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, NamedTuple, Self, cast

import numpy as np
from numpy.typing import NDArray

from robustnlp._texts import Input, as_text, length_of, map_texts
from robustnlp.encoding._encoder import Encoder, stages_of
from robustnlp.encoding._reach import Encodings
from robustnlp.models._backend import REGRESSION, Backend, Scores
from robustnlp.models._decision import NO_DECISION, Rule
from robustnlp.models._settings import Settings
from robustnlp.models._windows import Windows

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

    backend: Backend
    settings: Settings
    rule: Rule
    """This and `windows` are made from the settings."""
    windows: Windows | None
    """With these, a request is a tuple of windows, each a tuple of the backend's requests."""
    encoder: Encoder | None
    corrector: Corrector | None

    @classmethod
    def of(
        cls, backend: Backend, settings: Settings, encoder: Encoder | None = None, corrector: Corrector | None = None
    ) -> Self:
        """From settings as a user gives them, which it checks."""
        backend = backend.for_rule(settings.rule_kind)
        return cls(backend, *settings.checked(backend), encoder, corrector)

    @property
    def classes(self) -> tuple[str, ...] | None:
        return self.settings.classes

    @property
    def model(self) -> Any:
        return self.backend.model

    @property
    def tolerance(self) -> float | None:
        """The user's own, if they gave one. See `least_margin`."""
        return self.settings.tolerance

    def scores(self, inputs: list[Input]) -> Scores:
        blocks = [self.run(self._requests_for_texts(block)) for block in in_blocks(inputs)]
        return np.concatenate(blocks) if blocks else np.empty((0, len(self.backend.classes or self.classes or ())))

    def encode(self, inputs: list[Input]) -> list[Input]:
        """The texts that the model reads, if it reads them whole."""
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
        if self.windows is None:
            return [request for block in self._decoded(encodings) for request in self.backend.requests(block)]
        texts = [self.windows.cut(encoding) for encoding in encodings]
        distinct = list(dict.fromkeys(itertools.chain.from_iterable(texts)))
        requests = (tuple(request for _, request in pieces) for pieces in self._pieces(self.windows, distinct))
        by_window = dict(zip(distinct, requests, strict=True))
        return [tuple(by_window[window] for window in text) for text in texts]

    def run(self, requests: Sequence[Any]) -> Scores:
        if self.windows is None:
            return self._run_model(requests)
        windows = list(itertools.chain.from_iterable(requests))
        rows: dict[Hashable, int] = {}
        order = [rows.setdefault(piece, len(rows)) for window in windows for piece in window]
        scores = self.windows.combined(self._run_model(list(rows))[order], map(len, windows), self.rule)
        return self.windows.combined(scores, map(len, requests), self.rule)

    def visible(self, reach: Encodings) -> Encodings:
        """As the backend's, except that with windows no typo lies past the end of what is read."""
        return self.backend.visible(reach) if self.windows is None else reach

    def fills_input(self, request: Any) -> bool:
        """If not, the text that it came from was not truncated."""
        pieces = [request] if self.windows is None else itertools.chain.from_iterable(request)
        return any(map(self.backend.fills_window, pieces))

    def is_truncated(self, text: Input) -> bool:
        """With windows, only if one character takes more tokens than the model can read."""
        if self.windows is None:
            return self.backend.truncated(self.encode([text]))[0]
        windows = self._pieces(self.windows, self.windows.cut(self.undecoded([text])[0]))
        return any(self.backend.truncated([piece for pieces in windows for piece, _ in pieces]))

    def decide(self, scores: Scores) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
        return self.rule.decide(scores, self.least_margin)

    def served(self, scores: Scores) -> NDArray[np.int64]:
        """The decisions, if every text has one. A missing one would be read as the last class."""
        decisions = self.rule.decisions(self.rule.leads(scores))
        if (undecided := decisions[:, 0] == NO_DECISION).any():
            raise ValueError(
                f"the model's scores for texts[{undecided.argmax()}] hold NaN, so it has no class: mend the model, or "
                "find all such texts with classifier.scores"
            )
        return decisions

    def shown(self, scores: Scores) -> Scores:
        """A column for each class, as people read them: logits become probabilities, and other scores stay."""
        scores, has_one = scores.astype(np.float64), scores.shape[1] == 1
        if not self.backend.gives_logits or self.backend.problem_type == REGRESSION:
            # Only under a cutoff is a function's one score known to be a probability.
            return np.hstack([scores if self.rule.cutoff is None else 1 - scores, scores]) if has_one else scores
        scores = np.hstack([np.zeros_like(scores), scores]) if has_one else scores
        is_softmax = has_one or self.rule.cuts is None
        with np.errstate(invalid="ignore"):
            total = np.logaddexp.reduce(scores, axis=1, keepdims=True) if is_softmax else np.logaddexp(0, scores)
            chances: Scores = np.exp(scores - total)
        return chances

    @property
    def least_margin(self) -> float:
        return float(self.backend.tolerance if self.tolerance is None else self.tolerance)

    @property
    def flag(self) -> int | None:
        """The class that a cutoff is for, or that one window can raise."""
        if self.windows is not None and self.windows.flag is not None:
            return self.windows.flag.column
        return None if self.rule.cutoff is None else self.rule.cutoff.flag

    def identity(self) -> dict[str, Any]:
        """What a checkpoint holds of the model and the rule, beside the thresholds."""
        cutoff = self.rule.cutoff and [self.rule.cutoff.flag, self.rule.cutoff.probability]
        return {
            "model": self.backend.fingerprint(),
            "tokenizer": self.backend.tokenizer_fingerprint(),
            "cutoff": cutoff,
            "window": self.windows and [self.windows.words, self.windows.combine, self.flag],
        }

    @property
    def name(self) -> str:
        name = self.backend.name
        flagged = self.flag if self.classes is None or self.flag is None else self.classes[self.flag]
        if self.windows is not None:
            rule = "their mean" if self.windows.flag is None else f"any can flag {flagged!r}"
            name += f", in windows of {self.windows.words:,} word{'s' * (self.windows.words != 1)} ({rule})"
        if (cutoff := self.rule.cutoff) is None:
            return name
        return f"{name}, with a cutoff of {cutoff.probability:.6g} for {flagged!r}"

    @property
    def defence(self) -> str | None:
        if self.encoder is not None:
            return f"an encoder: {stages_of(self.encoder).description} ({self.encoder.fingerprint[:8]})"
        return None if self.corrector is None else describe_corrector(self.corrector)

    def _requests_for_texts(self, inputs: list[Input]) -> list[Hashable]:
        if self.windows is None:
            return self.backend.requests(self.encode(inputs))
        return self.requests(self.undecoded(inputs))

    def _decoded(self, encodings: Sequence[Input]) -> Iterator[list[Input]]:
        if self.encoder is not None:
            encodings = stages_of(self.encoder).decode(encodings, self.backend.unknown_token)
        return in_blocks(list(encodings))

    def _pieces(self, windows: Windows, undecoded: list[str]) -> Iterator[list[tuple[str, Hashable]]]:
        for block in self._decoded(undecoded):
            yield from windows.pieces(cast(list[str], block), self.backend)

    def _run_model(self, requests: Sequence[Any]) -> Scores:
        scores = self.backend.run(requests)
        if self.classes is not None and len(self.classes) != max(2, scores.shape[1]):
            raise ValueError(f"classes has {len(self.classes)} names, and the model has {max(2, scores.shape[1])}")
        return scores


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
        # A proof starts by asking about its text's own encoding, which need not be decoded and tokenized again.
        self._of_last_texts: dict[Input, Reply] = {}

    def for_texts(self, inputs: list[Input]) -> list[Reply]:
        encodings, self._of_last_texts = self.scorer.undecoded(inputs), {}
        replies = self.for_encodings(encodings)
        self._of_last_texts = dict(zip(encodings, replies, strict=True))
        return replies

    def for_encodings(self, encodings: list[Input]) -> list[Reply]:
        if all(encoding in self._of_last_texts for encoding in encodings):
            return [self._of_last_texts[encoding] for encoding in encodings]
        if (windows := self.scorer.windows) is None:
            return [reply for block in in_blocks(encodings) for reply in self._for_block(block)]
        return [reply for block in in_blocks(encodings) for reply in self._by_windows(windows, block)]

    def _by_windows(self, windows: Windows, encodings: list[Input]) -> Iterator[Reply]:
        """It is windows that are remembered, so texts that differ in one cost the model only that one."""
        texts = [windows.cut(item) for item in encodings]
        replies = self._for_block([window for text in texts for window in text])
        rule, tolerance = self.scorer.rule, self.scorer.least_margin  # A backend learns its precision as it runs.
        each, counts = np.array([reply.scores for reply in replies]), [len(text) for text in texts]
        starts, scores = np.cumsum([0, *counts[:-1]]), windows.combined(each, counts, rule)
        least = np.maximum.reduceat(rule.least_margins(each, tolerance), starts)
        decisions, unsure = (map(tuple, column.tolist()) for column in rule.decide(scores, tolerance, least))
        fills = np.logical_or.reduceat([reply.fills_window for reply in replies], starts)
        return map(Reply, scores, decisions, unsure, fills.tolist())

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
        return map(Reply, scores, decisions, unsure, map(self.scorer.fills_input, requests))
