"""Figures that follow from the examples."""

import dataclasses
import math
from collections import Counter
from collections.abc import Sequence

from robustnlp._texts import parts_of
from robustnlp.results._example import CertifiedExample, Prediction

Interval = tuple[float, float]

_Z = 1.959963984540054  # 95%, two-sided.


def wilson_interval(successes: int, trials: int) -> Interval:
    centre = (successes + _Z**2 / 2) / (trials + _Z**2)
    spread = _Z * math.sqrt(successes * (trials - successes) / trials + _Z**2 / 4) / (trials + _Z**2)
    return 0.0 if successes == 0 else centre - spread, 1.0 if successes == trials else centre + spread


def paired_interval(only_first: int, only_second: int, pairs: int) -> Interval:
    """Bonett and Price's interval for a difference of paired shares, which keeps its width when few pairs disagree."""
    first, second = (only_first + 1) / (pairs + 2), (only_second + 1) / (pairs + 2)
    spread = _Z * math.sqrt((first + second - (first - second) ** 2) / (pairs + 2))
    return max(-1.0, first - second - spread), min(1.0, first - second + spread)


@dataclasses.dataclass(frozen=True, kw_only=True)
class ClassFigures:
    """How one class fares. A figure is None where it has no examples to count, or where the class was not attacked.

    Attributes:
        support: The number of examples of the class (without labels, of those predicted to be).
        clean_recall: The share of them that the model finds in clean text.
        certified_recall: The share that it finds whatever the attacker does.
        certified_recall_interval: The 95% interval of that.
        false_positive_rate: The share of the other examples that it puts in the class, in clean text.
    """

    support: int
    clean_recall: float | None
    certified_recall: float | None
    certified_recall_interval: Interval | None
    false_positive_rate: float | None


def has_class(prediction: Prediction, index: int) -> bool:
    return prediction == index if isinstance(prediction, int) else prediction[index] == 1


def class_figures(examples: Sequence[CertifiedExample], index: int, attacked: bool) -> ClassFigures:
    inside: list[CertifiedExample] = []
    outside: list[CertifiedExample] = []
    for example in examples:
        truth = example.prediction if example.label is None else example.label
        (inside if has_class(truth, index) else outside).append(example)

    def share_predicted(group: list[CertifiedExample]) -> float | None:
        if not group or group[0].label is None:
            return None
        return sum(has_class(example.prediction, index) for example in group) / len(group)

    certified = sum(index in example.certified_classes for example in inside)
    return ClassFigures(
        support=len(inside),
        clean_recall=share_predicted(inside),
        certified_recall=certified / len(inside) if inside and attacked else None,
        certified_recall_interval=wilson_interval(certified, len(inside)) if inside and attacked else None,
        false_positive_rate=share_predicted(outside),
    )


@dataclasses.dataclass(frozen=True, kw_only=True)
class Bounds:
    """Bounds on the true worst-case accuracy on these examples. The last three are those of Jones et al., cut off at 0.

    Attributes:
        lower: The certified share.
        upper: The certified and unknown shares together.
        single_encoding: Clean accuracy less the share of examples with more than one encoding.
        stable_prediction: Clean accuracy less the share whose prediction is not known to be fixed.
        second_moment: Clean accuracy less sqrt(E[encodings²] E[share wrong²]). Only from an exhaustive run.
    """

    lower: float
    upper: float
    single_encoding: float
    stable_prediction: float
    second_moment: float | None


def bounds(examples: Sequence[CertifiedExample], exhaustive: bool) -> Bounds:
    count = len(examples)
    right = [example for example in examples if example.verdict != "misclassified"]
    # An example whose one encoding is a close call is no safer than one with several.
    several = sum(example.encodings != 1 or example.verdict == "unknown" for example in examples)
    return Bounds(
        lower=sum(example.verdict == "certified" for example in examples) / count,
        upper=sum(example.verdict in ("certified", "unknown") for example in examples) / count,
        single_encoding=max(0, len(right) - several) / count,
        stable_prediction=max(0, len(right) - sum(not example.stable for example in examples)) / count,
        second_moment=max(0.0, len(right) - _second_moment_penalty(examples, right)) / count if exhaustive else None,
    )


def _second_moment_penalty(examples: Sequence[CertifiedExample], right: list[CertifiedExample]) -> float:
    shares = [0 if e.stable else 1 if e.changed_share is None else e.changed_share for e in right]
    if not any(shares):
        return 0.0
    sizes = [math.inf if example.encodings is None else example.encodings for example in examples]
    return math.hypot(*sizes) * math.hypot(*shares)


@dataclasses.dataclass(frozen=True, kw_only=True)
class EncodingCounts:
    """How many encodings the attacker can reach, over the attacked examples.

    Attributes:
        share_with_one: The share of examples that no typo can change.
        log10_median: The logarithm of the median number, over those that could be counted.
        log10_largest: The logarithm of the largest.
        histogram: How many examples have 1 encoding, 2, 3 to 4, 5 to 8 and so on, by that label.
    """

    share_with_one: float | None
    log10_median: float | None
    log10_largest: float | None
    histogram: dict[str, int]


_LARGEST_POWER = 14


def encoding_counts(examples: Sequence[CertifiedExample]) -> EncodingCounts:
    attacked = [example for example in examples if example.attacked]
    logarithms = sorted(example.log10_encodings for example in attacked if example.log10_encodings is not None)
    powers = [
        _LARGEST_POWER + 1
        if example.encodings is None
        else min((example.encodings - 1).bit_length(), _LARGEST_POWER + 1)
        for example in attacked
    ]
    return EncodingCounts(
        share_with_one=powers.count(0) / len(attacked) if attacked else None,
        log10_median=logarithms[len(logarithms) // 2] if logarithms else None,
        log10_largest=logarithms[-1] if logarithms else None,
        histogram={_bin_label(power): powers.count(power) for power in range(max(powers, default=-1) + 1)},
    )


def _bin_label(power: int) -> str:
    if power > _LARGEST_POWER:
        return "more"
    return str(2**power) if power < 2 else _doubling(power)


def _doubling(power: int) -> str:
    return f"{2 ** (power - 1) + 1}-{2**power}"


@dataclasses.dataclass(frozen=True, kw_only=True)
class LengthFigures:
    """The attacked examples in one range of lengths, and the number and share of them that are unknown."""

    examples: int
    unknown: int
    share: float


_SHORTEST_POWER = 3


def unknown_by_length(examples: Sequence[CertifiedExample]) -> dict[str, LengthFigures]:
    totals: Counter[int] = Counter()
    unknown: Counter[int] = Counter()
    for example in examples:
        if example.attacked:
            words = sum(len(part.split()) for part in parts_of(example.text))
            power = max((words - 1).bit_length(), _SHORTEST_POWER)
            totals[power] += 1
            unknown[power] += example.verdict == "unknown"
    return {
        f"0-{2**power}" if power == _SHORTEST_POWER else _doubling(power): LengthFigures(
            examples=total, unknown=unknown[power], share=unknown[power] / total
        )
        for power, total in sorted(totals.items())
    }
