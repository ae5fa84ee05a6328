"""Results as JSON files, which are checked as they are read: first the types, then that nothing is contradictory."""

import json
import math
import os
import re
import reprlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from robustnlp._core import MAX_EDITS, MAX_WORD_EDITS
from robustnlp._files import PathLike, replacing
from robustnlp._texts import parts_of
from robustnlp.results._examples import AttackedExample, CertifiedExample, Prediction
from robustnlp.results._statistics import AttackFindings, CertificationFindings, Findings

_Result = TypeVar("_Result", bound=Findings)


def check_json_name(path: PathLike) -> None:
    # A browser would run whatever markup the texts hold.
    if Path(path).suffix.lower() in (".html", ".htm"):
        raise ValueError(f"{os.fspath(path)} would hold JSON: for a page, use save_html or --html")


def write(data: dict[str, Any], path: PathLike) -> None:
    check_json_name(path)
    with replacing(path) as stream:
        stream.write(json.dumps(data, allow_nan=False).encode() + b"\n")


def read(path: PathLike, cls: type[_Result], kind: str, version: int) -> _Result:
    name = os.fspath(path)
    try:
        data = json.loads(Path(path).read_bytes())
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{name} is damaged, or is not a saved result: it is not JSON ({error})") from None
    if not isinstance(data, dict) or data.get("kind") != kind:
        raise ValueError(f"{name} is not a saved {kind} result")
    found = data.get("format_version")
    if type(found) is not int or found < 1:
        raise ValueError(f"{name} is damaged: its format_version is {reprlib.repr(found)}")
    if found > version:
        raise ValueError(f"{name} has format {found}, newer than the {version} that this robustnlp reads: upgrade it")
    try:
        result = msgspec.convert(data, cls)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise ValueError(f"{name} is damaged: {_type_fault(str(error))}") from None
    for fault in _faults(result, data.get("counts")):
        raise ValueError(f"{name} is damaged: {fault}")
    return result


def _type_fault(message: str) -> str:
    """Puts the field first. msgspec's message is like "Expected `bool`, got `int` - at `$.examples[1].attacked`"."""
    problem, _, place = message.partition(" - at `$.")
    place = place.removesuffix("`").removesuffix("[...]")
    if missing := re.fullmatch(r"Object missing required field `(\w+)`", problem):
        return f"{place}.{missing[1]} is missing".removeprefix(".")
    return f"{place:.100} cannot be read ({problem:.100})" if place else problem


def _faults(result: Findings, stored_counts: Any) -> Iterator[str]:
    """What cannot be true of a result whose types are right. Each check relies on those before it having passed."""
    if not result.examples:
        yield "it has no examples"
    if not set(result.protect or ()) <= set(result.classes):
        yield "protect names a class that the model lacks"
    for index, example in enumerate(result.examples):
        for fault in _example_faults(example, result.examples[0], len(result.classes)):
            yield f"examples[{index}] has {fault}"
    if isinstance(result, CertificationFindings) and (result.limit < 1 or (result.budget or 0) < 0):
        yield "its limit or its budget is out of range"
    if isinstance(result, CertificationFindings):
        recovered, words = result.words_recovered or (0, 0)
        if not 0 <= recovered <= words <= 2**53:
            yield "its count of words recovered is out of range"
    if isinstance(result, AttackFindings):
        if result.max_queries is not None and result.max_queries < max(e.queries for e in result.examples):
            yield "an example has more queries than max_queries"
        if (result.budget or 0) < 0 or result.seed < 0:
            yield "its budget or its seed is out of range"
    if stored_counts != result.counts:
        yield "its counts are not those of its examples"


def _example_faults(example: CertifiedExample | AttackedExample, first: Any, classes: int) -> Iterator[str]:
    answers = ((example.label, 0), (example.prediction, -1), (example.counterexample_prediction, -1))
    if not all(_is_known(answer, least, first.prediction, classes) for answer, least in answers):
        yield "a class that the model lacks"
    if (example.label is None) != (first.label is None):
        yield "a label where others have none, or none where others have one"
    if example.counterexample is not None and type(example.counterexample) is not type(example.text):
        yield "a counterexample of another shape than its text"
    yield from _verdict_faults(example, classes) if isinstance(example, CertifiedExample) else _outcome_faults(example)


def _verdict_faults(example: CertifiedExample, classes: int) -> Iterator[str]:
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
        or (example.radius not in (None, example.certified_budget) and example.verdict != "certified")
    ):
        yield "a verdict that its evidence contradicts"
    most_cost = sum(map(len, parts_of(example.text))) + max(MAX_EDITS, MAX_WORD_EDITS)
    if not (
        all(
            0 <= (words or 0) <= most_cost
            for words in (example.words_changed, example.certified_budget, example.radius)
        )
        and (example.encodings is None or 1 <= example.encodings <= 2**53)
        and 0 <= (example.log10_encodings or 0) < math.inf
        and 0 <= (example.changed_share or 0) <= 1
    ):
        yield "a number that is out of range"


def _outcome_faults(example: AttackedExample) -> Iterator[str]:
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


def _is_known(prediction: Prediction | None, least: int, like: Prediction, classes: int) -> bool:
    """Whether it is an index or a tuple, as `like` is, and names only the model's classes."""
    if prediction is None:
        return True
    if isinstance(prediction, int):
        return isinstance(like, int) and least <= prediction < classes
    has_shape = isinstance(like, tuple) and len(prediction) == classes
    return has_shape and all(least <= output <= 1 for output in prediction)
