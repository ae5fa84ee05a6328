"""A classifier in the form that TextAttack attacks."""

import functools
import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from robustnlp._files import PathLike
from robustnlp.attacks._worker import Worker, class_scores
from robustnlp.classifier._classifier import Classifier


def for_textattack(classifier: Classifier | PathLike, *, python: PathLike | None = None) -> Any:
    """Wrap a classifier, with its defence, as a TextAttack ``ModelWrapper`` for black-box attacks.

    TextAttack is imported by this call alone, and is not installed with robustnlp.

    Args:
        classifier: A `Classifier` or, with `python`, the name or folder of one.
        python: The interpreter of an environment with robustnlp and its dependencies, in which the classifier then
            runs. A Hugging Face model needs this, as TextAttack's transformers is older than robustnlp's.
    """
    if not isinstance(classifier, Classifier if python is None else str | os.PathLike):
        raise ValueError("for_textattack takes a Classifier, or a model's name or folder together with python=")
    try:
        from textattack.models.wrappers import ModelWrapper
    except ImportError as error:
        raise ImportError(f"for_textattack needs TextAttack, which cannot be imported: {error}") from error

    class Wrapper(ModelWrapper):  # type: ignore[misc]
        def __init__(self, model: Any, score: Any) -> None:
            # TextAttack requires `model`, though its base class does not say so.
            self.model, self._score = model, score

        def __call__(self, inputs: Sequence[Any]) -> NDArray[np.float32]:
            return np.array(self._score(list(inputs)), dtype=np.float32)

    if isinstance(classifier, Classifier):
        return Wrapper(classifier.model, functools.partial(class_scores, classifier))
    assert python is not None
    worker = Worker(python, classifier)
    return Wrapper(worker, worker.ask)
