"""The paired difference of two results."""

import dataclasses
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence

from robustnlp.results._examples import class_names
from robustnlp.results._result import AttackResult, CertificationResult
from robustnlp.results._statistics import Interval, paired_interval
from robustnlp.results.views import _html, _terminal
from robustnlp.results.views._report import Report, counted, points
from robustnlp.results.views._wording import comparison_report

_Result = CertificationResult | AttackResult


@dataclasses.dataclass(frozen=True, kw_only=True, repr=False)
class Comparison:
    """Two results on the same examples. A difference is a's share less b's, as a fraction.

    Attributes:
        a: The first result.
        b: The second.
        difference: The difference in certified accuracy or, for an attack's result, in accuracy under attack.
        interval: Its 95% interval, taking the examples as a random sample.
        only_a: The number of examples that hold (are certified, or survive the attack) in a and not in b.
        only_b: The number that hold in b and not in a.
        clean_difference: The difference in clean accuracy. None without labels.
        clean_interval: Its 95% interval.
        warnings: Reasons not to put the difference down to robustness.
    """

    a: _Result
    b: _Result
    difference: float
    interval: Interval
    only_a: int
    only_b: int
    clean_difference: float | None
    clean_interval: Interval | None
    warnings: tuple[str, ...]

    def __repr__(self) -> str:
        return _terminal.summary(self._report())

    def _repr_html_(self) -> str:
        return _html.fragment(self._report())

    def _report(self) -> Report:
        differences = [(self.difference, self.interval)]
        if self.clean_difference is not None and self.clean_interval is not None:
            differences.append((self.clean_difference, self.clean_interval))
        return comparison_report(self.a, self.b, differences, (self.only_a, self.only_b), self.warnings)


def compare(a: _Result, b: _Result) -> Comparison:
    """The paired difference, a less b, of two results on the same examples in the same order.

    Each is a result of `certify` or of `attack`. Warns if they were not reached against the same attacker.
    """
    for result in (a, b):
        if not isinstance(result, _Result):
            raise ValueError(f"compare takes results of certify, attack or load, not a {type(result).__name__}")
    _check_same_examples(a, b)
    mismatches = list(_mismatches(a, b))
    for mismatch in mismatches:
        warnings.warn(mismatch, stacklevel=2)
    count = len(a.examples)
    only_a, only_b = _disagreements(_holds(a), _holds(b))
    clean_a, clean_b = _disagreements(*([e.label == e.prediction for e in result.examples] for result in (a, b)))
    return Comparison(
        a=a,
        b=b,
        difference=(only_a - only_b) / count,
        interval=paired_interval(only_a, only_b, count),
        only_a=only_a,
        only_b=only_b,
        clean_difference=(clean_a - clean_b) / count if a.labelled else None,
        clean_interval=paired_interval(clean_a, clean_b, count) if a.labelled else None,
        warnings=(*mismatches, *_doubts(a, b)),
    )


def _disagreements(a: Sequence[bool], b: Sequence[bool]) -> tuple[int, int]:
    pairs = Counter(zip(a, b, strict=True))
    return pairs[True, False], pairs[False, True]


def _holds(result: _Result) -> list[bool]:
    if isinstance(result, AttackResult):
        return [example.survived for example in result.examples]
    return [example.verdict == "certified" for example in result.examples]


def _check_same_examples(a: _Result, b: _Result) -> None:
    refusal = "the results are not on the same examples"
    first, second = ([example.text for example in result.examples] for result in (a, b))
    if len(first) != len(second):
        raise ValueError(f"{refusal}: a has {len(first):,} and b has {len(second):,}")
    if first != second:
        cause = "their order differs" if Counter(first) == Counter(second) else "the texts differ"
        raise ValueError(f"{refusal}: {cause} at {_first_difference(first, second)}")
    if a.labelled != b.labelled:
        raise ValueError("one result has labels and the other has none, so they measure different things")
    labels = _label_names(a), _label_names(b)
    if labels[0] != labels[1] and not _share_class_names(a, b):
        labels = [example.label for example in a.examples], [example.label for example in b.examples]
    if labels[0] != labels[1]:
        raise ValueError(f"{refusal}: labels differ at {_first_difference(*labels)}")


def _share_class_names(a: _Result, b: _Result) -> bool:
    """Models may order the same names differently, or give the same indices different names, such as LABEL_0."""
    return {name.casefold() for name in a.classes} == {name.casefold() for name in b.classes}


def _label_names(result: _Result) -> Sequence[object]:
    classes = [name.casefold() for name in result.classes]
    return [None if e.label is None else set(class_names(e.label, classes) or ()) for e in result.examples]


def _first_difference(first: Sequence[object], second: Sequence[object]) -> str:
    return f"examples[{next(index for index, item in enumerate(first) if item != second[index])}]"


def _mismatches(a: _Result, b: _Result) -> Iterator[str]:
    settings = {
        "surfaces": a.surface != b.surface,
        "budgets": a.budget != b.budget,
        "protected classes": _protected(a, b) != _protected(b, a),
    }
    if isinstance(a, AttackResult) and isinstance(b, AttackResult):
        settings["methods"] = a.method != b.method
        settings["resources"] = a.method == b.method and a.resources != b.resources
        settings["limits on queries"] = a.max_queries != b.max_queries
    for name, differ in settings.items():
        if differ:
            yield f"the {name} differ, so a and b did not face the same attacker"


def _protected(result: _Result, other: _Result) -> set[str | int]:
    if _share_class_names(result, other):
        return {name.casefold() for name in result.protect or ()}
    return {result.classes.index(name) for name in result.protect or ()}


def _doubts(a: _Result, b: _Result) -> Iterator[str]:
    if isinstance(a, CertificationResult) and isinstance(b, CertificationResult):
        yield from _unknowns(a, b)
    elif type(a) is not type(b):
        lower, upper = "ab" if isinstance(a, CertificationResult) else "ba"
        yield f"{lower} is a certificate, a lower bound, and {upper} is an attack's figure, an upper bound"
    for name, result in (("a", a), ("b", b)):
        yield from (f"in {name}, {warning}" for warning in result.warnings)


def _unknowns(a: CertificationResult, b: CertificationResult) -> Iterator[str]:
    unknown_a, unknown_b = a.counts["unknown"], b.counts["unknown"]
    if unknown_a or unknown_b:
        first, second = a.bounds, b.bounds
        limits = "" if a.limit == b.limit else f" (with limits of {a.limit:,} and {b.limit:,})"
        yield (
            f"a leaves {counted(unknown_a, 'example')} unknown and b {unknown_b:,}{limits}, so the true worst cases on "
            f"these examples differ by {points(first.lower - second.upper)} to {points(first.upper - second.lower)} "
            "points"
        )
