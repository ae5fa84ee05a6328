"""What must hold of examples that were read from a file, beyond their types."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from robustnlp._core import MAX_EDITS
from robustnlp._texts import parts_of
from robustnlp.results._attack_example import AttackedExample
from robustnlp.results._example import CertifiedExample, Prediction

Either = CertifiedExample | AttackedExample
Example = TypeVar("Example", bound=Either)


def check_examples(examples: Sequence[Example], classes: int, faults: Callable[[Example, int], Iterator[str]]) -> None:
    for index, example in enumerate(examples):
        for fault in itertools.chain(_shared_faults(example, examples[0], classes), faults(example, classes)):
            raise ValueError(f"examples[{index}] has {fault}")


def certification_faults(example: CertifiedExample, classes: int) -> Iterator[str]:
    if not all(0 <= index < classes for index in example.certified_classes):
        yield "a class that the model lacks"
    if example.label is not None and (example.label != example.prediction) != (example.verdict == "misclassified"):
        yield "a verdict that its label and prediction contradict"

    evidence = (example.counterexample, example.counterexample_prediction, example.words_changed)
    if (
        any((item is not None) != (example.verdict == "broken") for item in evidence)
        or (example.reason is not None) != (example.verdict == "unknown")
        or (example.verdict == "certified" and not example.stable)
        or (example.certified_budget is not None and example.verdict not in ("broken", "unknown"))
    ):
        yield "a verdict that its evidence contradicts"
    most_cost = sum(map(len, parts_of(example.text))) + MAX_EDITS
    if not (
        all(0 <= (words or 0) <= most_cost for words in (example.words_changed, example.certified_budget))
        and (example.encodings is None or 1 <= example.encodings <= 2**53)
        and (example.log10_encodings or 0) >= 0
        and 0 <= (example.changed_share or 0) <= 1
    ):
        yield "a number that is out of range"


def attack_faults(example: AttackedExample, _classes: int) -> Iterator[str]:
    evidence = (example.counterexample, example.counterexample_prediction, example.words_changed)
    if (
        (example.label is not None and (example.label != example.prediction) != (example.outcome == "skipped"))
        or any((item is not None) != (example.outcome == "success") for item in evidence)
        or (example.reason is not None) != (example.outcome == "failure")
        or example.counterexample_prediction == example.prediction
    ):
        yield "an outcome that its evidence contradicts"
    characters = sum(map(len, parts_of(example.text)))
    if not (1 <= example.queries <= 2**53 and 0 <= (example.words_changed or 0) <= example.words <= characters):
        yield "a number that is out of range"


def _shared_faults(example: Either, first: Either, classes: int) -> Iterator[str]:
    answers = ((example.label, 0), (example.prediction, -1), (example.counterexample_prediction, -1))
    if not all(_is_known(answer, least, first.prediction, classes) for answer, least in answers):
        yield "a class that the model lacks"
    if (example.label is None) != (first.label is None):
        yield "a label where others have none, or none where others have one"
    if example.counterexample is not None and type(example.counterexample) is not type(example.text):
        yield "a counterexample of another shape than its text"


def _is_known(prediction: Prediction | None, least: int, like: Prediction, classes: int) -> bool:
    """Whether it has the form of `like`, and only the model's classes."""
    if prediction is None:
        return True
    if isinstance(prediction, int):
        return isinstance(like, int) and least <= prediction < classes
    has_shape = isinstance(like, tuple) and len(prediction) == classes
    return has_shape and all(least <= output <= 1 for output in prediction)
