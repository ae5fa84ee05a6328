"""The result of attacking a data set."""

import dataclasses
import statistics
from collections.abc import Sequence
from typing import ClassVar

from robustnlp.results._attack_example import OUTCOMES, AttackedExample
from robustnlp.results._consistency import attack_faults, check_examples
from robustnlp.results._report import Detail, Report
from robustnlp.results._result import Result
from robustnlp.results._statistics import Interval, has_class, wilson_interval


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


@dataclasses.dataclass(frozen=True, kw_only=True, repr=False)
class AttackResult(Result):
    """An attack's outcomes for a data set, what they were reached under, and the figures. Shares are fractions.

    Attributes:
        examples: One for each text, in order.
        classes: The classes' names, by index.
        model: The model's name.
        defence: The encoder or corrector before it, in words, or None.
        method: The attack and its settings, in words.
        surface: The surface that it stayed inside, in words, or None if it was confined to none.
        budget: The most words that it could respell, if it had such a limit.
        resources: The synonyms, models and the like that it used, by their role. Others give other figures.
        max_queries: The most queries for one example, or None for no limit.
        protect: The classes that were attacked, or None for all.
        seed: The seed.
        warnings: Reasons to doubt the figures.
    """

    kind: ClassVar[str] = "attack"
    format_version: ClassVar[int] = 1
    _example_type: ClassVar[type] = AttackedExample
    _figures: ClassVar[tuple[str, ...]] = (
        "labelled",
        "clean_accuracy",
        "clean_interval",
        "attacked_accuracy",
        "attacked_interval",
        "success_rate",
        "mean_queries",
        "mean_share_changed",
        "counts",
        "denominators",
        "per_class",
        "breaking_words",
    )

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
    def counts(self) -> dict[str, int]:
        """The number of examples with each outcome."""
        return {outcome: sum(example.outcome == outcome for example in self.examples) for outcome in OUTCOMES}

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
    def attacked_accuracy(self) -> float:
        """Accuracy under this attack; without labels, the share of predictions that it left. An upper bound."""
        return self._survivors / len(self.examples)

    @property
    def attacked_interval(self) -> Interval:
        """Its 95% (Wilson) interval, taking the examples as a random sample."""
        return wilson_interval(self._survivors, len(self.examples))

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
    def per_class(self) -> dict[str, AttackedClass]:
        """Each class's recall, clean and under attack, by name."""
        return {name: self._class_figures(index) for index, name in enumerate(self.classes)}

    def _report(self, detail: Detail) -> Report:
        # That module reads this class.
        from robustnlp.results._attack_report import report

        return report(self, detail)

    def _check_stored(self) -> None:
        check_examples(self.examples, len(self.classes), attack_faults)
        if self.max_queries is not None and self.max_queries < max(e.queries for e in self.examples):
            raise ValueError("an example has more queries than max_queries")
        if (self.budget or 0) < 0 or self.seed < 0:
            raise ValueError("its budget or its seed is out of range")

    @property
    def _clean_count(self) -> int:
        return len(self.examples) - self.counts["skipped"]

    @property
    def _survivors(self) -> int:
        return sum(example.survived for example in self.examples)

    def _class_figures(self, index: int) -> AttackedClass:
        members = [e for e in self.examples if has_class(e.prediction if e.label is None else e.label, index)]
        answers = [(e.prediction, e.counterexample_prediction) for e in members]
        kept = [all(answer is None or has_class(answer, index) for answer in both) for both in answers]
        return AttackedClass(
            support=len(members),
            clean_recall=_mean([has_class(e.prediction, index) for e in members]) if self.labelled else None,
            attacked_recall=_mean(kept) if self.protect is None or self.classes[index] in self.protect else None,
        )


def _mean(values: Sequence[float]) -> float | None:
    return statistics.fmean(values) if values else None
