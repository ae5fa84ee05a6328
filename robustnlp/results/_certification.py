"""The result of certifying a data set."""

import dataclasses
from typing import Any

from robustnlp.results import _statistics
from robustnlp.results._example import VERDICTS, CertifiedExample
from robustnlp.results._statistics import Bounds, ClassFigures, EncodingCounts, Interval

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
)


@dataclasses.dataclass(frozen=True, kw_only=True, repr=False)
class CertificationResult:
    """Verdicts for a data set, what they were reached under, and the figures that follow. Shares are fractions.

    Attributes:
        examples: One for each text, in order.
        classes: The classes' names, by index.
        model: The model's name.
        encoder: The encoder, in words.
        encoder_fingerprint: Its `Encoder.fingerprint`.
        surface: What the attacker could do, in words.
        budget: The most words that the attacker could respell, or None for all.
        limit: The most encodings that were tried for one example.
        protect: The classes that were attacked, or None for all.
        exhaustive: Whether the search went on past each first break.
        warnings: Reasons to doubt the model.
    """

    examples: tuple[CertifiedExample, ...]
    classes: tuple[str, ...]
    model: str
    encoder: str
    encoder_fingerprint: str
    surface: str
    budget: int | None
    limit: int
    protect: tuple[str, ...] | None
    exhaustive: bool
    warnings: tuple[str, ...]

    @property
    def labelled(self) -> bool:
        return self.examples[0].label is not None

    @property
    def counts(self) -> dict[str, int]:
        """The number of examples with each verdict."""
        return {verdict: sum(example.verdict == verdict for example in self.examples) for verdict in VERDICTS}

    @property
    def clean_accuracy(self) -> float | None:
        """Accuracy with no attacker, through the encoder. None without labels."""
        return self._clean_count / len(self.examples) if self.labelled else None

    @property
    def clean_interval(self) -> Interval | None:
        """Its 95% (Wilson) interval, taking the examples as a random sample."""
        return _statistics.wilson_interval(self._clean_count, len(self.examples)) if self.labelled else None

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
        held = [example.certified_budget for example in self.examples if example.certified_budget is not None]
        last = max(max(held, default=0) + 1, min(self.budget or 0, _LONGEST_FLAT_CURVE))
        certified = self.counts["certified"]
        return [
            (certified + sum(most >= budget for most in held)) / len(self.examples)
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

    def to_dict(self) -> dict[str, Any]:
        """Every attribute, by name, as data that `json` can write."""
        settings = [field.name for field in dataclasses.fields(self) if field.name != "examples"]
        return {name: _plain(getattr(self, name)) for name in (*_FIGURES, *settings, "examples")}

    def __repr__(self) -> str:
        from robustnlp.results._text import summary

        return summary(self)

    @property
    def _clean_count(self) -> int:
        return len(self.examples) - self.counts["misclassified"]


def _plain(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        value = vars(value)
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, tuple | list) else value
