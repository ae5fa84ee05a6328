"""What a classifier needs from a model, and the backends for plain functions and scikit-learn."""

import abc
import contextlib
import re
import sys
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from robustnlp._texts import Input, length_of
from robustnlp.encoding._reach import Encodings
from robustnlp.encoding._stages import UNKNOWN
from robustnlp.surfaces._surface import Surface

Scores = NDArray[np.floating[Any]]

# A batch's make-up moves DistilBERT's logits by about 2e-6 in float32 and 0.06 in bfloat16.
FULL_PRECISION_TOLERANCE = 1e-4
REDUCED_PRECISION_TOLERANCE = 0.25


def are_close(first: Scores, second: Scores, tolerance: float) -> bool:
    return np.allclose(first, second, rtol=tolerance / 100, atol=tolerance, equal_nan=True)


class Backend(abc.ABC):
    """Scores texts that have been encoded."""

    unknown_token: str = UNKNOWN
    classes: tuple[str, ...] | None = None
    tolerance: float = FULL_PRECISION_TOLERANCE
    """A margin below this could change sign with a text's batch mates."""
    gives_logits: bool = False
    tokenizer: Any = None
    max_length: int | None = None
    was_random: bool = False
    """Whether the model has been seen to give one batch two sets of scores."""
    surface: Surface | None = None
    """What the model itself was built to withstand, if it needs no encoder."""
    protect: int | None = None
    """The one class that it defends, if it leaves the others open."""

    @abc.abstractmethod
    def requests(self, inputs: Sequence[Input]) -> list[Hashable]:
        """What the model would be given for each input. Equal requests get equal scores."""

    @abc.abstractmethod
    def run(self, requests: Sequence[Any]) -> Scores:
        """One row of scores for each request, of which there is at least one."""

    @abc.abstractmethod
    def fingerprint(self) -> str:
        """Changes when the model does, as far as can be told without running it."""

    def tokenizer_fingerprint(self) -> str | None:
        return None

    def fills_window(self, request: Any) -> bool:
        """If not, the input that it came from was not truncated."""
        return False

    def truncated(self, inputs: Sequence[Input]) -> list[bool]:
        return [False] * len(inputs)

    def visible(self, reach: Encodings) -> Encodings:
        """A part of the reach that gives every request that the whole gives, at no higher cost."""
        return reach


class FunctionBackend(Backend):
    def __init__(self, function: Callable[[list[Any]], Any], batch_size: int | None) -> None:
        self._function = function
        self._batch_size = batch_size or 256

    def requests(self, inputs: Sequence[Input]) -> list[Hashable]:
        return list(inputs)

    def run(self, requests: Sequence[Input]) -> Scores:
        order = np.argsort([length_of(request) for request in requests], kind="stable")
        with _without_dropout(self._function) as function:
            batches = [
                self._call(function, [requests[index] for index in order[start : start + self._batch_size]])
                for start in range(0, len(order), self._batch_size)
            ]
        if len({batch.shape[1] for batch in batches}) > 1:
            raise ValueError("the model returned different numbers of classes for different batches")
        scores: Scores = np.concatenate(batches)[np.argsort(order)]
        return scores

    def fingerprint(self) -> str:
        return str(getattr(self._function, "__qualname__", type(self._function).__qualname__))

    def _call(self, function: Callable[[list[Any]], Any], batch: list[Input]) -> Scores:
        count, output = len(batch), function(batch)
        if "float16" in str(getattr(output, "dtype", "")):
            self.tolerance = REDUCED_PRECISION_TOLERANCE
        if hasattr(output, "detach"):
            output = output.detach().cpu().double()
        try:
            scores = np.array(output.numpy() if hasattr(output, "numpy") else output, dtype=np.float64)
        except (TypeError, ValueError):
            raise ValueError(
                f"the model must return numbers, a row for each text and a column for each class, not {output!r:.80}"
            ) from None
        if scores.ndim not in (1, 2) or len(scores) != count or scores.size == 0:
            raise ValueError(f"the model returned shape {scores.shape} for {count} texts, not ({count}, classes)")
        return scores.reshape(count, -1)


class Estimator:
    """A fitted scikit-learn classifier or pipeline, as a function whose highest score is the estimator's `predict`."""

    def __init__(self, estimator: Any, checks_decisions: bool) -> None:
        if not hasattr(estimator, "classes_"):
            raise ValueError(f"the {type(estimator).__name__} has no classes: fit it first, as a classifier")
        if not (hasattr(estimator, "predict_proba") or hasattr(estimator, "decision_function")):
            raise ValueError(f"the {type(estimator).__name__} has neither predict_proba nor decision_function")
        self._estimator, self._checks_decisions = estimator, checks_decisions
        last = estimator[-1] if hasattr(estimator, "steps") else estimator
        # A support vector machine's probabilities come from another fit than its decisions.
        self.gives_margins = not hasattr(last, "predict_proba") or getattr(last, "probability", None) is True
        # What a checkpoint knows it by: its settings, without the addresses that change from run to run.
        self.__qualname__ = re.sub(r"\s+|at 0x\w+", "", repr(estimator))

    def __call__(self, texts: list[Input]) -> Scores:
        last, features = self._estimator, texts
        if len(getattr(last, "steps", ())) > 1:
            last, features = last[-1], last[:-1].transform(texts)
        scores = np.array(last.decision_function(features) if self.gives_margins else last.predict_proba(features))
        if scores.ndim == 1:
            scores = np.stack([np.zeros_like(scores), scores], axis=1)
        if self._checks_decisions:
            self._follow(scores, np.asarray(last.predict(features)))
        return scores

    def _follow(self, scores: Scores, predicted: NDArray[Any]) -> None:
        if predicted.ndim > 1:
            raise ValueError("the estimator gives several labels for a text: give thresholds=, as 0.5")
        is_chosen, best = predicted[:, None] == np.asarray(self._estimator.classes_), scores.max(axis=1)
        if self.gives_margins and scores.shape[1] > 2 and is_chosen.sum() == len(scores):
            # An SVC breaks a tie of votes in its own way. Its choice wins, by too little to be certified.
            scores[is_chosen] = np.where(scores.argmax(1) == is_chosen.argmax(1), best, np.nextafter(best, np.inf))
        if is_chosen.sum() != len(scores) or (scores[is_chosen] < best).any():
            raise ValueError(
                "the estimator's predict does not always choose its highest score, so a certificate would not hold "
                "for it: if it has a threshold of its own, give that as cutoff=, and serve the Classifier"
            )


@contextlib.contextmanager
def _without_dropout(function: Any) -> Iterator[Any]:
    torch = sys.modules.get("torch")
    if torch is None or not isinstance(function, torch.nn.Module):
        yield function
        return
    from robustnlp.models._twin import evaluating_twin, is_training

    # A user's own module may count or cache its calls, so it is run itself wherever it can be.
    with (
        torch.no_grad(),
        evaluating_twin(function) if is_training(function) else contextlib.nullcontext(function) as run,
    ):
        yield run
