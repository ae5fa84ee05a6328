"""The examples that `train` and `harden` are given, and which of them are trained on, scored or kept for a cutoff."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from robustnlp._texts import Input, as_batch, as_whole_number, parts_of
from robustnlp.data._labels import class_indices, label_rows, match_label_sets, match_labels
from robustnlp.data._split import Part, split, without_copies
from robustnlp.models._classifier import Classifier, scorer_of
from robustnlp.models._decision import as_probability

HeldOut = int | tuple[Iterable[Any], Iterable[Any] | None]
# A class's index or, for a multi-label model, a 0 or a 1 for each class.
Truth = int | tuple[int, ...]

_LARGEST_HELD_OUT_SHARE = 0.1
_LARGEST_CUTOFF_SHARE = 0.25
# With this many false positives expected among its rows, a cutoff gives the wanted rate to within about a third.
_EXPECTED_FALSE_POSITIVES = 10


class WantedCutoff(NamedTuple):
    """The class to flag, and the share of harmless texts that may be flagged."""

    flag: int
    rate: float

    @classmethod
    def of(cls, student: Classifier, rate: float | None, flag: str | int | None, own_rate: float | None) -> Self | None:
        """None if the trained model is to have no cutoff. `own_rate` is what the student's was chosen for, if known."""
        own, classes = scorer_of(student).rule.cutoff, student.classes or ()
        rate = own_rate if rate is None and own is not None else rate
        if rate is None:
            if own is not None:
                raise ValueError(
                    "the model has a cutoff, which will not fit its scores after training: give false_positive_rate= "
                    "(--false-positive-rate) to choose it anew"
                )
            if flag is not None:
                raise ValueError("flag is for a cutoff: give false_positive_rate= (--false-positive-rate) too")
            return None
        rate = as_probability(rate, "false_positive_rate")
        if student.thresholds is not None:
            raise ValueError("a false-positive rate is for a model that chooses one class: give thresholds= instead")
        if flag is not None:
            return cls(min(class_indices([flag], classes, "flag")), rate)
        if own is not None:
            return cls(own.flag, rate)
        if classes not in (("0", "1"), ("LABEL_0", "LABEL_1")):
            raise ValueError(f"a false-positive rate is for one class: name one of {list(classes)} in flag= (--flag)")
        return cls(1, rate)


@dataclass(frozen=True)
class Examples:
    """The training texts, then any that were given as held out, then any that were given as unlabelled."""

    texts: list[Input]
    labels: list[Any] | None
    training_end: int
    held_out_end: int
    to_draw: int
    """How many training rows to hold out, if none were given."""

    @classmethod
    def read(cls, texts: Any, labels: Any, held_out: HeldOut, unlabelled: Any = None) -> Self:
        sets, to_draw = [("texts", texts, labels)], 0
        if not isinstance(held_out, tuple | list):
            to_draw = as_whole_number(held_out, "held_out", 1)
        elif len(held_out) != 2 or isinstance(held_out[0], str) or (held_out[1] is None) != (labels is None):
            raise ValueError(
                "held_out is a number of rows, or (texts, labels), with labels if the training set has them"
            )
        else:
            sets.append(("held-out texts", held_out[0], held_out[1]))
        all_texts: list[Input] = []
        all_labels, ends = [], []
        for name, some_texts, some_labels in sets:
            inputs = as_batch(some_texts)
            if not inputs:
                raise ValueError(f"there are no {name}")
            if some_labels is not None:
                some_labels = label_rows(some_labels)
                if len(some_labels) != len(inputs):
                    raise ValueError(f"there are {len(inputs):,} {name} and {len(some_labels):,} labels")
                all_labels += some_labels
            all_texts += inputs
            ends.append(len(all_texts))
        all_texts += [] if unlabelled is None else as_batch(unlabelled)
        if len({len(parts_of(text)) for text in all_texts}) > 1:
            raise ValueError("there are both single texts and pairs: give one kind")
        return cls(all_texts, None if labels is None else all_labels, ends[0], ends[-1], to_draw)

    @property
    def training_labels(self) -> list[Any] | None:
        return None if self.labels is None else self.labels[: self.training_end]

    def truths(self, student: Classifier) -> list[Truth]:
        """The labels, in the student's classes. Empty if there are none."""
        if self.labels is None:
            return []
        truths = _matched(self.labels[: self.training_end], student)
        try:
            # Together, so that a number means the same class in both.
            truths = truths if self.to_draw else _matched(self.labels, student)
        except ValueError as error:
            raise ValueError(f"the held-out labels, counted from row {self.training_end + 1}: {error}") from None
        if len(set(truths[: self.training_end])) < 2:
            raise ValueError(f"every label is {self.labels[0]!r}, and training needs two classes or more")
        return truths


def _matched(labels: list[Any], student: Classifier) -> list[Truth]:
    if student.thresholds is None:
        return [*match_labels(labels, student.classes or ())]
    return [*map(tuple, match_label_sets(labels, student.classes or ()).astype(int).tolist())]


class Division:
    """The rows of the examples by their use. No text has two uses."""

    def __init__(self, examples: Examples, truths: Sequence[Truth], cutoff: WantedCutoff | None, seed: int) -> None:
        texts, end = examples.texts, examples.training_end
        self._texts, self._cutoff, self._seed = texts, cutoff, seed
        # Sets of labels come in too many kinds to be kept in proportion.
        self._classes = truths if isinstance(truths[0], int) else None
        self.held_out = list(range(end, examples.held_out_end))
        if not self.held_out:
            self.held_out = self._drawn(range(end), Part(_LARGEST_HELD_OUT_SHARE, examples.to_draw))
        if not self.held_out:
            raise ValueError("no class has a row to spare for scoring; give more rows, or held-out ones (--held-out)")
        rows = without_copies(texts, [*range(end), *range(examples.held_out_end, len(texts))], self.held_out)
        self.for_cutoff: list[int] = []
        if cutoff is not None:
            harmless = [row for row in rows if row < end and truths[row] != cutoff.flag]
            wanted = math.ceil(_EXPECTED_FALSE_POSITIVES / cutoff.rate)
            self.for_cutoff = self._drawn(harmless, Part(_LARGEST_CUTOFF_SHARE, wanted))
            # Fewer cannot tell the rate from a higher one. It is better to learn that before the training.
            if len(self.for_cutoff) < (needed := math.ceil(1 / cutoff.rate) - 1):
                raise ValueError(
                    f"a false-positive rate of {cutoff.rate:g} is chosen on {needed:,} harmless texts or more, and "
                    f"only {len(self.for_cutoff):,}, a quarter of them, can be spared: give more, or a higher rate"
                )
            rows = without_copies(texts, rows, self.for_cutoff)
        self.training = rows
        self.labelled = [row for row in rows if row < end]
        """The training rows but those given as unlabelled."""
        if not self.labelled:
            raise ValueError("every training text is also a held-out one: give held-out texts that are new")
        self._copies = len(texts) - len(rows) - len(self.held_out) - len(self.for_cutoff)

    def __str__(self) -> str:
        uses = [f"{len(self.training):,} rows", f"{len(self.held_out):,} held out"]
        uses += [f"{len(self.for_cutoff):,} kept for the cutoff"] * bool(self.for_cutoff)
        uses += [f"{self._copies:,} left out as copies of held-out texts"] * bool(self._copies)
        return ", ".join(uses)

    def sample(self, rows: list[int], size: int) -> list[int]:
        """About this many of the rows, with the classes in proportion."""
        return rows if size >= len(rows) else self._drawn(rows, Part(1, size)) or rows

    def with_cutoff(self, trained: Classifier) -> Classifier:
        if self._cutoff is None:
            return trained
        harmless, flag = [self._texts[row] for row in self.for_cutoff], (trained.classes or ())[self._cutoff.flag]
        return trained.with_false_positive_rate(self._cutoff.rate, harmless, flag=flag)

    def _drawn(self, rows: Iterable[int], part: Part) -> list[int]:
        return split(self._texts, self._classes, [part], self._seed, rows)[1]
