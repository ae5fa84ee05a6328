"""The figures that follow from a run's examples: accuracies, intervals, bounds and histograms."""

import abc
import bisect
import dataclasses
import math
from collections import Counter
from collections.abc import Sequence
from typing import Any, Literal, get_args

from robustnlp._texts import parts_of
from robustnlp.results._alignment import respelt_words
from robustnlp.results._examples import AttackedExample, CertifiedExample, Missed, Outcome, Verdict, has_class

Interval = tuple[float, float]

_Z = 1.959963984540054  # 95%, two-sided.
_LONGEST_FLAT_CURVE = 1000
# Histograms have a bin for each power of two. These are the last bin of encodings, "more", and the first of lengths.
_MORE_ENCODINGS = 15
_FEWEST_WORDS = 3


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


@dataclasses.dataclass(frozen=True, kw_only=True)
class AttackedClass:
    """How one class fares. A figure is None where it has no examples to count, or where the class was not attacked.

    Attributes:
        support: The number of examples of the class (without labels, of those predicted to be).
        clean_recall: The share of them that the model finds in clean text.
        attacked_recall: The share that it finds in the clean text and in the counterexample, if there is one.
    """

    support: int
    clean_recall: float | None
    attacked_recall: float | None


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


@dataclasses.dataclass(frozen=True, kw_only=True)
class LengthFigures:
    """The attacked examples in one range of lengths, and the number and share of them that are unknown."""

    examples: int
    unknown: int
    share: float


class Findings(abc.ABC):
    """A run's examples, settings and figures. The views read these, and `Result` adds saving and showing to them."""

    examples: tuple[Any, ...]
    classes: tuple[str, ...]
    protect: tuple[str, ...] | None

    @property
    def labelled(self) -> bool:
        return self.examples[0].label is not None

    @property
    def clean_accuracy(self) -> float | None:
        """Accuracy with no attacker, through any defence. None without labels."""
        return _mean([example.label == example.prediction for example in self.examples]) if self.labelled else None

    @property
    def clean_interval(self) -> Interval | None:
        """Its 95% (Wilson) interval, taking the examples as a random sample."""
        return _interval([example.label == example.prediction for example in self.examples]) if self.labelled else None

    @property
    @abc.abstractmethod
    def counts(self) -> dict[str, int]: ...

    @property
    def breaking_words(self) -> dict[str, int]:
        """How many counterexamples change each word, in lower case, most often first."""
        return respelt_words((e.text, e.counterexample) for e in self.examples if e.counterexample is not None)

    def _split_by_class(self, index: int) -> tuple[list[Any], list[Any]]:
        """The examples of a class, and the others. Without labels, an example's class is the predicted one."""
        inside: list[Any] = []
        outside: list[Any] = []
        for example in self.examples:
            truth = example.prediction if example.label is None else example.label
            (inside if has_class(truth, index) else outside).append(example)
        return inside, outside

    def _share_predicted(self, examples: Sequence[Any], index: int) -> float | None:
        return _mean([has_class(example.prediction, index) for example in examples]) if self.labelled else None

    def _is_attacked(self, index: int) -> bool:
        return self.protect is None or self.classes[index] in self.protect


@dataclasses.dataclass(frozen=True, kw_only=True, repr=False)
class CertificationFindings(Findings):
    """The fields and figures of a `CertificationResult`, which describes the fields. Each property is saved."""

    examples: tuple[CertifiedExample, ...]
    classes: tuple[str, ...]
    model: str
    encoder: str
    encoder_fingerprint: str
    surface: str
    unit: Literal["word", "edit", "word edit"] | None = "word"
    budget: int | None
    limit: int
    protect: tuple[str, ...] | None
    exhaustive: bool
    warnings: tuple[str, ...]
    words_recovered: tuple[int, int] | None = None
    proof: Literal["listing", "votes", "windows", "guard"] = "listing"

    @property
    def certified_accuracy(self) -> float:
        """The share of examples that are right whatever the attacker does; without labels, that cannot change."""
        return self.counts["certified"] / len(self.examples)

    @property
    def certified_interval(self) -> Interval:
        """Its 95% (Wilson) interval, taking the examples as a random sample."""
        return wilson_interval(self.counts["certified"], len(self.examples))

    @property
    def counts(self) -> dict[str, int]:
        """The number of examples with each verdict."""
        return {verdict: sum(e.verdict == verdict for e in self.examples) for verdict in get_args(Verdict)}

    @property
    def truncated(self) -> int:
        """The number of texts that the model read only a part of."""
        return sum(example.truncated for example in self.examples)

    @property
    def missed(self) -> dict[str, int]:
        """The number of texts whose message the model missed in each way. `verify` would not certify those."""
        return {way: sum(example.missed == way for example in self.examples) for way in get_args(Missed)}

    @property
    def accuracy_by_budget(self) -> list[float]:
        """Item b is certified accuracy if at most b words are respelt: up to `budget`, or until it stops falling."""
        held = sorted(example.certified_budget for example in self.examples if example.certified_budget is not None)
        last = max(max(held, default=0) + 1, min(self.budget or 0, _LONGEST_FLAT_CURVE))
        certified = self.counts["certified"]
        return [
            (certified + len(held) - bisect.bisect_left(held, budget)) / len(self.examples)
            for budget in range((last if self.budget is None else min(last, self.budget)) + 1)
        ]

    @property
    def accuracy_by_radius(self) -> list[float]:
        """Item r is the share of the attacked examples that is certified at radius r, for as far as that is known."""
        attacked = [example for example in self.examples if example.attacked]
        radii = [
            example.radius if example.certified_budget is None else example.certified_budget for example in attacked
        ]
        if self.proof not in ("votes", "guard"):
            # A listing stops at the budget, and a text with every word respelt has no more to fear from a larger one.
            most = max(radius or 0 for radius in (0, *radii)) if self.unit == "edit" else 0
            last = 0 if self.unit is None else max(most, len(self.accuracy_by_budget) - 1)
            radii = [last if e.verdict == "certified" else e.certified_budget for e in attacked]
        else:
            last = max(radius or 0 for radius in (0, *radii))
        held = sorted(radius for radius in radii if radius is not None)
        return [(len(held) - bisect.bisect_left(held, r)) / len(attacked) for r in range(last + 1 if attacked else 0)]

    @property
    def mean_radius(self) -> float | None:
        """Over the attacked examples, with 0 for one that is wrong or unproved. None if there is no radius to count."""
        attacked = [example for example in self.examples if example.attacked]
        # The results of some releases hold no radii.
        if not attacked or self.unit is None or any(e.verdict == "certified" and e.radius is None for e in attacked):
            return None
        return sum(example.radius or example.certified_budget or 0 for example in attacked) / len(attacked)

    @property
    def per_class(self) -> dict[str, ClassFigures]:
        """Each class's certified recall beside its clean false-positive rate, by name."""
        return {name: self._class_figures(index) for index, name in enumerate(self.classes)}

    @property
    def bounds(self) -> Bounds:
        counts, total = self.counts, len(self.examples)
        right = total - counts["misclassified"]
        # An example whose one encoding is a close call is no safer than one with several.
        several = sum(example.encodings != 1 or example.verdict == "unknown" for example in self.examples)
        return Bounds(
            lower=counts["certified"] / total,
            upper=(counts["certified"] + counts["unknown"]) / total,
            single_encoding=max(0, right - several) / total,
            stable_prediction=max(0, right - sum(not example.stable for example in self.examples)) / total,
            second_moment=max(0.0, right - self._second_moment_penalty()) / total if self.exhaustive else None,
        )

    @property
    def encodings(self) -> EncodingCounts:
        attacked = [example for example in self.examples if example.attacked]
        logarithms = sorted(example.log10_encodings for example in attacked if example.log10_encodings is not None)
        sizes = (example.encodings or 2**_MORE_ENCODINGS for example in attacked)
        bins = Counter(min(_bin(size), _MORE_ENCODINGS) for size in sizes)
        labels = ["1", "2", *map(_bin_label, range(2, _MORE_ENCODINGS)), "more"]
        return EncodingCounts(
            share_with_one=bins[0] / len(attacked) if attacked else None,
            log10_median=logarithms[len(logarithms) // 2] if logarithms else None,
            log10_largest=logarithms[-1] if logarithms else None,
            histogram={labels[power]: bins[power] for power in range(max(bins, default=-1) + 1)},
        )

    @property
    def unknown_by_length(self) -> dict[str, LengthFigures]:
        """The unknown share of the attacked examples, by their number of words: "0-8", "9-16" and so on."""
        bins: dict[int, list[bool]] = {}
        for example in self.examples:
            if example.attacked:
                words = sum(len(part.split()) for part in parts_of(example.text))
                bins.setdefault(max(_bin(words), _FEWEST_WORDS), []).append(example.verdict == "unknown")
        return {
            f"0-{2**power}" if power == _FEWEST_WORDS else _bin_label(power): LengthFigures(
                examples=len(unknown), unknown=sum(unknown), share=sum(unknown) / len(unknown)
            )
            for power, unknown in sorted(bins.items())
        }

    def _class_figures(self, index: int) -> ClassFigures:
        inside, outside = self._split_by_class(index)
        certified = [index in example.certified_classes for example in inside] if self._is_attacked(index) else []
        return ClassFigures(
            support=len(inside),
            clean_recall=self._share_predicted(inside, index),
            certified_recall=_mean(certified),
            certified_recall_interval=_interval(certified) if certified else None,
            false_positive_rate=self._share_predicted(outside, index),
        )

    def _second_moment_penalty(self) -> float:
        right = (example for example in self.examples if example.verdict != "misclassified")
        shares = [0 if e.stable else 1 if e.changed_share is None else e.changed_share for e in right]
        sizes = [example.encodings or math.inf for example in self.examples]
        return math.hypot(*sizes) * math.hypot(*shares) if any(shares) else 0.0


@dataclasses.dataclass(frozen=True, kw_only=True, repr=False)
class AttackFindings(Findings):
    """The fields and figures of an `AttackResult`, which describes the fields. Each property is saved."""

    examples: tuple[AttackedExample, ...]
    classes: tuple[str, ...]
    model: str
    defence: str | None
    method: str
    surface: str | None
    budget: int | None
    resources: dict[str, str]
    max_queries: int | None
    protect: tuple[str, ...] | None
    seed: int
    warnings: tuple[str, ...]

    @property
    def attacked_accuracy(self) -> float:
        """Accuracy under this attack; without labels, the share of predictions that it left. An upper bound."""
        return sum(example.survived for example in self.examples) / len(self.examples)

    @property
    def attacked_interval(self) -> Interval:
        """Its 95% (Wilson) interval, taking the examples as a random sample."""
        return _interval([example.survived for example in self.examples])

    @property
    def success_rate(self) -> float | None:
        """Successes, out of successes and failures. None if nothing was attacked."""
        return _mean([example.outcome == "success" for example in self.examples if example.attacked])

    @property
    def mean_queries(self) -> float | None:
        """Over successes and failures."""
        return _mean([example.queries for example in self.examples if example.attacked])

    @property
    def mean_share_changed(self) -> float | None:
        """The mean share of a text's words that were changed, over successes."""
        return _mean([e.words_changed / max(1, e.words) for e in self.examples if e.words_changed is not None])

    @property
    def counts(self) -> dict[str, int]:
        """The number of examples with each outcome."""
        return {outcome: sum(e.outcome == outcome for e in self.examples) for outcome in get_args(Outcome)}

    @property
    def denominators(self) -> dict[str, int]:
        """How many examples each figure is taken over, by the figure's name."""
        counts = self.counts
        return {
            **dict.fromkeys(("clean_accuracy", "attacked_accuracy"), len(self.examples)),
            **dict.fromkeys(("success_rate", "mean_queries"), counts["success"] + counts["failure"]),
            "mean_share_changed": counts["success"],
        }

    @property
    def per_class(self) -> dict[str, AttackedClass]:
        """Each class's recall, clean and under attack, by name."""
        return {name: self._class_figures(index) for index, name in enumerate(self.classes)}

    def _class_figures(self, index: int) -> AttackedClass:
        inside, _ = self._split_by_class(index)
        answers = [(example.prediction, example.counterexample_prediction) for example in inside]
        kept = [all(answer is None or has_class(answer, index) for answer in both) for both in answers]
        return AttackedClass(
            support=len(inside),
            clean_recall=self._share_predicted(inside, index),
            attacked_recall=_mean(kept) if self._is_attacked(index) else None,
        )


def _mean(values: Sequence[float]) -> float | None:
    return math.fsum(values) / len(values) if values else None


def _interval(successes: Sequence[bool]) -> Interval:
    return wilson_interval(sum(successes), len(successes))


def _bin(count: int) -> int:
    """The histogram's bin for a count: 3 for the counts from 5 to 8, as 8 is 2**3."""
    return (count - 1).bit_length()


def _bin_label(power: int) -> str:
    return f"{2 ** (power - 1) + 1}-{2**power}"
