"""A classifier in another Python environment, asked through a pipe with a line of JSON for each batch."""

import contextlib
import json
import os
import subprocess
import sys
import weakref
from typing import Any

import numpy as np

from robustnlp._files import PathLike
from robustnlp._quiet import quiet_transformers
from robustnlp.classifier._classifier import Classifier

_PROGRAM = "import sys; from robustnlp.attacks._worker import serve; serve(sys.argv[1])"


def class_scores(classifier: Classifier, inputs: list[Any]) -> list[list[float]]:
    """For each input, a score for each class, of which the highest is the classifier's own decision."""
    scores, cuts = classifier.scores(inputs).astype(np.float64), classifier._rule.cuts
    if cuts is not None:
        if scores.shape[1] > 1:
            raise ValueError("TextAttack takes one class for each text: attack a multi-label model with attack()")
        # A score at the threshold is a yes, where a tie would go to the first column.
        above = np.where(scores == cuts, 1e-6, scores - cuts)
        scores = np.hstack([-above / 2, above / 2])
    rows: list[list[float]] = scores.tolist()
    return rows


class Worker:
    """The process ends with this object."""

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
