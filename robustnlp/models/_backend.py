"""What a classifier needs from a model. Only a backend knows the runtime behind it."""

import abc
import contextlib
import sys
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from robustnlp._texts import Input, as_whole_number, length_of
from robustnlp.encoding._encoder import Encoder
from robustnlp.encoding._reach import Encodings
from robustnlp.encoding._stages import UNKNOWN
from robustnlp.surfaces._surface import Surface

Scores = NDArray[np.floating[Any]]
RuleKind = Literal["highest", "cutoff", "thresholds"]

# A batch's make-up moves DistilBERT's logits by about 2e-6 in float32 and 0.06 in bfloat16.
FULL_PRECISION_TOLERANCE = 1e-4
REDUCED_PRECISION_TOLERANCE = 0.25

SINGLE_LABEL = "single_label_classification"
MULTI_LABEL = "multi_label_classification"
REGRESSION = "regression"


def are_close(first: Scores, second: Scores, tolerance: float) -> bool:
    return np.allclose(first, second, rtol=tolerance / 100, atol=tolerance, equal_nan=True)


def as_limits(max_length: Any, batch_size: Any) -> tuple[int | None, int | None]:
    return (
        None if max_length is None else as_whole_number(max_length, "max_length", 1),
        None if batch_size is None else as_whole_number(batch_size, "batch_size", 1),
    )


class Backend(abc.ABC):
    """Scores texts that have been encoded. It holds no decision rule, so several classifiers can share one."""

    kind: str | None = None
    """Its row in the table of serving/_opening.py, which names the module that saves and loads it."""
    model: Any = None
    """The user's own object, if there is one."""
    unknown_token: str = UNKNOWN
    classes: tuple[str, ...] | None = None
    """The name of each output."""
    tolerance: float = FULL_PRECISION_TOLERANCE
    """A margin below this could change sign with a text's batch mates."""
    gives_logits: bool = False
    has_vocabulary: bool = False
    """Whether it passes over every word that it was not trained on, where a tokenizer would spell the word out."""
    is_int8: bool = False
    """Its weights were rounded, so what was proved or tuned for the original does not hold for it."""
    tokenizer: Any = None
    """A PyTorch model's tokenizer from transformers. No other backend has one."""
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

    @property
    def name(self) -> str:
        model = self if self.model is None else self.model
        return str(getattr(model, "name_or_path", None) or getattr(model, "__name__", None) or type(model).__name__)

    @property
    def problem_type(self) -> str | None:
        """`SINGLE_LABEL`, `MULTI_LABEL` or `REGRESSION`, if the model says which it is for."""
        return None

    def for_rule(self, rule: RuleKind) -> "Backend":
        """The same model, with the scores that suit this kind of decision rule."""
        return self

    def fills_window(self, request: Any) -> bool:
        """If not, the input that it came from was not truncated."""
        return False

    def truncated(self, inputs: Sequence[Input]) -> list[bool]:
        return [False] * len(inputs)

    def read_back(self, texts: Sequence[str]) -> list[str]:
        """What is left of each text in the model's input: without unknown tokens, and before any cut."""
        return list(texts)

    def knows_a_word(self, texts: Sequence[str]) -> list[bool]:
        """For a model with a vocabulary. It may say no in error, which only costs time."""
        return [bool(read.strip()) for read in self.read_back(texts)]

    def visible(self, reach: Encodings) -> Encodings:
        """A part of the reach that gives every request that the whole gives, at no higher cost."""
        return reach

    def served_model(self) -> Any:
        """What `Classifier.model` is."""
        return self if self.model is None else self.model

    def served_tokenizer(self, encoder: Encoder | None) -> Any:
        """A tokenizer that gives `served_model` the ids that were certified, if the model takes ids."""
        return None

    def to_onnx(self, int8: bool) -> "Backend":
        """The model on ONNX Runtime. It is another model if `is_int8` has changed."""
        raise ValueError(
            f"only a Hugging Face model can be exported to ONNX, and {self.name} is none: serve it as it is"
        )


class FunctionBackend(Backend):
    def __init__(self, function: Callable[[list[Any]], Any], batch_size: int | None) -> None:
        self.model = function
        self._batch_size = batch_size or 256

    def requests(self, inputs: Sequence[Input]) -> list[Hashable]:
        return list(inputs)

    def run(self, requests: Sequence[Input]) -> Scores:
        order = np.argsort([length_of(request) for request in requests], kind="stable")
        with self._ready() as (function, size):
            batches = [
                self._call(function, [requests[index] for index in order[start : start + size]])
                for start in range(0, len(order), size)
            ]
        if len({batch.shape[1] for batch in batches}) > 1:
            raise ValueError("the model returned different numbers of classes for different batches")
        scores: Scores = np.concatenate(batches)[np.argsort(order)]
        return scores

    def fingerprint(self) -> str:
        return str(getattr(self.model, "__qualname__", type(self.model).__qualname__))

    @contextlib.contextmanager
    def _ready(self) -> Iterator[tuple[Callable[[list[Any]], Any], int]]:
        """The function to call, with any dropout off, and the most texts to give it at once."""
        torch, model = sys.modules.get("torch"), self.model
        if torch is None or not isinstance(model, torch.nn.Module):
            yield model, self._batch_size
            return
        from robustnlp._devices import is_quantized
        from robustnlp.models._twin import evaluating_twin, is_training

        # A user's own module may count or cache its calls, so it is run itself wherever it can be.
        with torch.no_grad(), evaluating_twin(model) if is_training(model) else contextlib.nullcontext(model) as run:
            yield run, 1 if is_quantized(model) else self._batch_size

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
    """Only a name, under which release 2cb1234 pickled a scikit-learn model. See _old_pickles.py."""
