"""The paired difference of two results."""

import dataclasses
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence

from robustnlp.results import _attack_report, _html, _text
from robustnlp.results._attack import AttackResult
from robustnlp.results._certification import CertificationResult
from robustnlp.results._certification_report import attack_facts, figure_name
from robustnlp.results._example import class_names
from robustnlp.results._report import Fact, Headline, Report, counted, percent
from robustnlp.results._statistics import Interval, paired_interval
from robustnlp.results._visible import shortened

_LONGEST_NAME = 200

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
        return _text.summary(_report(self))

    def _repr_html_(self) -> str:
        return _html.fragment(_report(self))


def compare(a: _Result, b: _Result) -> Comparison:
    """The paired difference, a less b, of two results on the same examples in the same order.

    Each is a result of `certify` or of `attack`. Warns if they were not reached against the same attacker.
    """
    for result in (a, b):
        if not isinstance(result, _Result):
            raise ValueError(f"compare takes results of certify, attack or load, not a {type(result).__name__}")
    _check_same_texts(a, b)
    _check_same_labels(a, b)
    mismatches = list(_mismatches(a, b))
    for mismatch in mismatches:
        warnings.warn(mismatch, stacklevel=2)
    count = len(a.examples)
    only_a, only_b = _disagreements(a, b, ("certified", "failure", "spared"))
    clean_a, clean_b = _disagreements(a, b, ("certified", "broken", "unknown", "success", "failure", "spared"))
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


def _disagreements(a: _Result, b: _Result, successes: Sequence[str]) -> tuple[int, int]:
    pairs = Counter((x in successes, y in successes) for x, y in zip(_findings(a), _findings(b), strict=True))
    return pairs[True, False], pairs[False, True]


def _findings(result: _Result) -> list[str]:
    if isinstance(result, AttackResult):
        return [example.outcome for example in result.examples]
    return [example.verdict for example in result.examples]


def _check_same_texts(a: _Result, b: _Result) -> None:
    first, second = ([example.text for example in result.examples] for result in (a, b))
    if len(first) != len(second):
        raise ValueError(f"the results are not on the same examples: a has {len(first):,} and b has {len(second):,}")
    if first != second:
        cause = "their order differs" if Counter(first) == Counter(second) else "the texts differ"
        raise ValueError(f"the results are not on the same examples: {cause} at {_first_difference(first, second)}")


def _check_same_labels(a: _Result, b: _Result) -> None:
    if a.labelled != b.labelled:
        raise ValueError("one result has labels and the other has none, so they measure different things")
    first, second = _label_names(a), _label_names(b)
    if first == second:
        return
    if not _share_class_names(a, b):
        first, second = ([example.label for example in result.examples] for result in (a, b))
    if first != second:
        raise ValueError(
            f"the results are not on the same examples: labels differ at {_first_difference(first, second)}"
        )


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
            f"these examples differ by {_points(first.lower - second.upper)} to {_points(first.upper - second.lower)} "
            "points"
        )


def _report(comparison: Comparison) -> Report:
    a, b = comparison.a, comparison.b
    (name_a, share_a), (name_b, share_b) = _figure(a), _figure(b)
    name = name_a if name_a == name_b else f"{name_a} less {name_b.lower()}"
    headlines = [_headline(name, comparison.difference, comparison.interval, share_a, share_b)]
    if comparison.clean_difference is not None and comparison.clean_interval is not None:
        clean = a.clean_accuracy, b.clean_accuracy
        headlines.append(_headline("Clean accuracy", comparison.clean_difference, comparison.clean_interval, *clean))
    held = "Held" if isinstance(a, AttackResult) or isinstance(b, AttackResult) else "Certified"
    facts = [Fact(held, f"{comparison.only_a:,} by a alone, {comparison.only_b:,} by b alone")]
    first, second = (_settings(result) for result in (a, b))
    if type(a) is not type(b):  # What an attack calls the defence is a certificate's encoder.
        first, second = ({"Defence" if k == "Encoder" else k: v for k, v in side.items()} for side in (first, second))
    for name in first | second:
        if first.get(name) == second.get(name):
            facts.append(Fact(name, first[name]))
        else:
            # No word of protected classes means all of them. Any other setting that is missing does not apply.
            unsaid = "all" if name == "Protected" else None
            sides = {"a": first.get(name, unsaid), "b": second.get(name, unsaid)}
            facts += [Fact(f"{name} ({side})", text) for side, text in sides.items() if text is not None]
    title = f"Comparison on {counted(len(a.examples), 'example')}: a less b"
    return Report(title=title, headlines=headlines, warnings=comparison.warnings, facts=facts)


def _figure(result: _Result) -> tuple[str, float]:
    if isinstance(result, AttackResult):
        return _attack_report.figure_name(result), result.attacked_accuracy
    return figure_name(result), result.certified_accuracy


def _settings(result: _Result) -> dict[str, str]:
    if isinstance(result, AttackResult):
        return dict(_attack_report.setting_facts(result))
    settings = dict(attack_facts(result))
    if result.protect is not None:
        spared = sum(not example.attacked for example in result.examples)
        settings["Protected"] += f"; {counted(spared, 'example')} scored with no attack"
    encoder = "none" if result.encoder == "none" else f"{result.encoder} ({result.encoder_fingerprint[:8]})"
    return settings | {"Model": shortened(result.model, _LONGEST_NAME), "Encoder": shortened(encoder, _LONGEST_NAME)}


def _headline(name: str, difference: float, interval: Interval, a: float | None, b: float | None) -> Headline:
    remark = f"95% interval {_points(interval[0])} to {_points(interval[1])}; a {percent(a)}, b {percent(b)}"
    return Headline(name, f"{_points(difference)} points", remark)


def _points(difference: float) -> str:
    return f"{100 * difference:+.1f}" if abs(difference) >= 0.001 or not difference else f"{100 * difference:+.1g}"
