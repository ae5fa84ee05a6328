"""A classifier in the form that TextAttack attacks, in this process or in another Python environment."""

import contextlib
import functools
import json
import os
import subprocess
import sys
import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from robustnlp._files import PathLike
from robustnlp._quiet import quiet_transformers
from robustnlp.models._classifier import Classifier, scorer_of

_PROGRAM = "import sys; from robustnlp.evaluation.attacks._textattack import serve; serve(sys.argv[1])"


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


def class_scores(classifier: Classifier, inputs: list[Any]) -> list[list[float]]:
    """For each input, a score for each class, of which the highest is the classifier's own decision."""
    rule = scorer_of(classifier).rule
    scores, cuts = classifier.scores(inputs), rule.cuts
    scores = rule.leads(scores) if len(scores) else scores
    if cuts is not None:
        if scores.shape[1] > 1:
            raise ValueError("TextAttack takes one class for each text: attack a multi-label model with attack()")
        # A score at the threshold is a yes, where a tie would go to the first column.
        above = np.where(scores == cuts, 1e-6, scores - cuts)
        scores = np.hstack([-above / 2, above / 2])
    rows: list[list[float]] = scores.tolist()
    return rows


class Worker:
    """A classifier in another process, asked with a line of JSON for each batch. The process ends with this object."""

    def __init__(self, python: PathLike, model: PathLike) -> None:
        self._python = os.fspath(python)
        command = [self._python, "-c", _PROGRAM, os.fspath(model)]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self._stop = weakref.finalize(self, _stop, self._process)
        self.ask([])

    def ask(self, inputs: list[Any]) -> list[list[float]]:
        assert self._process.stdin is not None
        assert self._process.stdout is not None
        request = json.dumps(inputs)
        try:
            print(request, file=self._process.stdin, flush=True)
            reply = json.loads(self._process.stdout.readline())
        except (OSError, ValueError):
            self._stop()
            raise ValueError(f"{self._python} gave no answer: is robustnlp installed there?") from None
        except KeyboardInterrupt:
            self._stop()  # Its late reply would be taken for the next batch's.
            raise
        if "error" in reply:
            raise ValueError(reply["error"])
        rows: list[list[float]] = reply["scores"]
        return rows


def serve(model: str) -> None:
    # Whatever a library prints must stay out of the replies.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    classifier = None
    for line in sys.stdin:
        reply: dict[str, Any]
        try:
            with quiet_transformers():
                classifier = classifier or Classifier.from_pretrained(model)
            reply = {"scores": class_scores(classifier, json.loads(line))}
        except ValueError as error:
            reply = {"error": str(error)}
        print(json.dumps(reply), file=replies, flush=True)


def _stop(process: "subprocess.Popen[str]") -> None:
    with contextlib.suppress(BrokenPipeError), process:
        process.kill()
