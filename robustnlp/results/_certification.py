"""The result of certifying a data set."""

import bisect
import dataclasses
from typing import Any, ClassVar, Literal, Self

from robustnlp.results import _statistics
from robustnlp.results._consistency import certification_faults, check_examples
from robustnlp.results._example import VERDICTS, CertifiedExample
from robustnlp.results._report import Detail, Report
from robustnlp.results._result import Result
from robustnlp.results._statistics import Bounds, ClassFigures, EncodingCounts, Interval, LengthFigures

_LONGEST_FLAT_CURVE = 1000

_FIGURES = (
    "labelled",
    "clean_accuracy",
    "clean_interval",
    "certified_accuracy",
    "certified_interval",
    "counts",
    "truncated",
    "accuracy_by_budget",
    "per_class",
    "bounds",
    "encodings",
    "unknown_by_length",
    "breaking_words",
)


@dataclasses.dataclass(frozen=True, kw_only=True, repr=False)
class CertificationResult(Result):
    """Verdicts for a data set, what they were reached under, and the figures that follow. Shares are fractions.

    Attributes:
        examples: One for each text, in order.
        classes: The classes' names, by index.
        model: The model's name.
        encoder: The encoder, in words.
        encoder_fingerprint: Its `Encoder.fingerprint`.
        surface: What the attacker could do, in words.
        unit: What `accuracy_by_budget` and each example's costs count: words respelt or, against `Edits`, edits.
            None against disguises alone, which cost nothing.
        budget: The most words that the attacker could respell, or None for all.
        limit: The most encodings that were tried for one example.
        protect: The classes that were attacked, or None for all.
        exhaustive: Whether the search went on past each first break.
        warnings: Reasons to doubt the model.
    """

    kind: ClassVar[str] = "certification"
    format_version: ClassVar[int] = 1
    _example_type: ClassVar[type] = CertifiedExample
    _figures: ClassVar[tuple[str, ...]] = _FIGURES

    examples: tuple[CertifiedExample, ...]
    classes: tuple[str, ...]
    model: str
    encoder: str
    encoder_fingerprint: str
    surface: str
    unit: Literal["word", "edit"] | None = "word"
    budget: int | None
    limit: int
    protect: tuple[str, ...] | None
    exhaustive: bool
    warnings: tuple[str, ...]

    @property
    def counts(self) -> dict[str, int]:
        """The number of examples with each verdict."""
        return {verdict: sum(example.verdict == verdict for example in self.examples) for verdict in VERDICTS}

    @property
    def certified_accuracy(self) -> float:
        """The share of examples that are right whatever the attacker does; without labels, that cannot change."""
        return self.counts["certified"] / len(self.examples)

    @property
    def certified_interval(self) -> Interval:
        """Its 95% (Wilson) interval, taking the examples as a random sample."""
        return _statistics.wilson_interval(self.counts["certified"], len(self.examples))

    @property
    def truncated(self) -> int:
        """The number of texts that the model read only a part of."""
        return sum(example.truncated for example in self.examples)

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
    def per_class(self) -> dict[str, ClassFigures]:
        """Each class's certified recall beside its clean false-positive rate, by name."""
        return {
            name: _statistics.class_figures(self.examples, index, self.protect is None or name in self.protect)
            for index, name in enumerate(self.classes)
        }

    @property
    def bounds(self) -> Bounds:
        return _statistics.bounds(self.examples, self.exhaustive)

    @property
    def encodings(self) -> EncodingCounts:
        return _statistics.encoding_counts(self.examples)

    @property
    def unknown_by_length(self) -> dict[str, LengthFigures]:
        """The unknown share of the attacked examples, by their number of words: "0-8", "9-16" and so on."""
        return _statistics.unknown_by_length(self.examples)

    def _report(self, detail: Detail) -> Report:
        # That module reads this class.
        from robustnlp.results._certification_report import report

        return report(self, detail)

    @classmethod
    def _from_dict(cls, data: dict[str, Any]) -> Self:
        # Some files of format 1 have no unit.
        return super()._from_dict({"unit": "word"} | data)

    def _check_stored(self) -> None:
        if self.limit < 1 or (self.budget or 0) < 0:
            raise ValueError("its limit or its budget is out of range")
        check_examples(self.examples, len(self.classes), certification_faults)

    @property
    def _clean_count(self) -> int:
        return len(self.examples) - self.counts["misclassified"]
