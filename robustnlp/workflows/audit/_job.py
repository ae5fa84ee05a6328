"""What is audited, and which rows serve what."""

import dataclasses
import itertools
import statistics
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from robustnlp._once import cached_property
from robustnlp._texts import Input, length_of
from robustnlp.data._split import split_rows, without_copies
from robustnlp.encoding._encoder import Encoder, stages_of
from robustnlp.encoding._losses import lost_word_doubts
from robustnlp.evaluation._runner import Workload
from robustnlp.evaluation.attacks._attempt import goal_for
from robustnlp.models._classifier import Classifier, scorer_of
from robustnlp.models._decision import fewest_for_rate
from robustnlp.models._scorer import Cache
from robustnlp.surfaces._substitutions import Substitutions

# How many characters, or words, the attackers that have a limit may change.
EDITS = 2
FEWEST_TRAINING_ROWS = 40
# How many harmless texts are joined to make a long one.
JOINED = 10

_MOST_MEASURED = 2000
# A third of the rows is measured, or up to half if that is needed to reach this many.
_WANTED_MEASURED = 200
_SAMPLED_TEXTS = 200
# Of the rows that are not measured, a filter holds out this share, or more if the rate needs it.
_HELD_OUT, _MOST_HELD_OUT = 0.4, 0.75
_ENOUGH_HELD_OUT = 5000
_USUAL_RATE = 0.01
# The share of the harmless held-out rows that set cutoffs. The others tune the guard.
_FOR_CUTOFFS = 0.7


@dataclasses.dataclass(frozen=True)
class Table:
    """The user's synonyms."""

    words: Mapping[str, Any]
    surface: Substitutions
    path: str | None
    """Their file, on the command line."""


class Examples(NamedTuple):
    """What a defence may learn from, in a random order. None of them is measured."""

    texts: list[Input]
    truths: Sequence[tuple[int, ...]] | None

    def characters_in(self, count: int) -> int:
        return sum(map(length_of, self.texts[:count]))

    def count_within(self, characters: float) -> int:
        return sum(total <= characters for total in itertools.accumulate(map(length_of, self.texts)))


@dataclasses.dataclass(eq=False, kw_only=True)
class Job:
    model: Classifier
    """As it was given, or as a filter of two classes."""
    workload: Workload
    rate: float | None
    """The false-positive rate that was asked for."""
    corpus: Examples | None
    in_corpus: frozenset[int]
    """The rows whose texts the corpus had too. The model was trained on them, so they set no cutoff."""
    language: str
    table: Table | None
    seed: int
    is_relabelled: bool
    """Whether the model's classes or the labels had to be read as a guard reads them."""

    def __post_init__(self) -> None:
        self.classifier = self.model
        """What is attacked: the model, once it has its cutoff for the rate."""
        self.scorer, self.texts = scorer_of(self.model), self.workload.inputs
        self.truths = [truth or () for truth in self.workload.truths]
        count = len(self.texts)
        measured = min(max(count // 3, min(count // 2, _WANTED_MEASURED)), _MOST_MEASURED)
        self.measured, self.others = split_rows(
            self.texts, count if count < 2 * FEWEST_TRAINING_ROWS else measured, self.seed
        )
        self.attacked = [row for row in self.measured if self.is_protected(self.truths[row])]
        self.harmless = [row for row in self.measured if not self.is_protected(self.truths[row])]
        self._hold_out()

    @property
    def flag(self) -> str | None:
        """A filter's one protected class, for which a cutoff can be set."""
        names = self.workload.protected_names
        return names[0] if names and len(names) == 1 and len(self.truths[0]) == 1 else None

    @property
    def fewest_for_cutoffs(self) -> int:
        return fewest_for_rate(self.rate or _USUAL_RATE)

    @property
    def has_pairs(self) -> bool:
        return any(isinstance(text, tuple) for text in self.texts)

    @property
    def has_labelled_corpus(self) -> bool:
        return self.corpus is not None and self.corpus.truths is not None

    @cached_property
    def cache(self) -> Cache:
        """The attackers share it."""
        return Cache(scorer_of(self.classifier))

    @property
    def sample(self) -> list[Input]:
        """Of the measured texts."""
        return self.texts_of(self.measured[:_SAMPLED_TEXTS])

    @property
    def windows_in_a_text(self) -> float:
        windows = self.scorer.windows
        return 1 if windows is None else statistics.fmean(len(windows.cut(text)) for text in self.sample)

    def to_learn_from(self, *, labelled: bool, before_held_out: bool) -> Examples:
        """The corpus, or else the rows that are not measured."""
        if self.corpus is not None and (self.has_labelled_corpus or not labelled):
            return self.corpus
        rows = self.others[: self._first_held_out if before_held_out else None]
        return Examples(self.texts_of(rows), [self.truths[row] for row in rows])

    def losses_through(self, encoder: Encoder) -> list[str]:
        """Warnings that it hides these texts from the model."""
        return lost_word_doubts(stages_of(encoder), self.sample, self.scorer.backend.unknown_token)

    def is_protected(self, answer: Iterable[int]) -> bool:
        """Whether a label or a prediction has a class that the attacker wants to escape."""
        return goal_for(self.scorer.rule, tuple(answer), self.workload.protect) is not None

    def texts_of(self, rows: list[int]) -> list[Input]:
        return [self.texts[row] for row in rows]

    def characters_in(self, rows: list[int]) -> int:
        return sum(map(length_of, self.texts_of(rows)))

    def joined(self, numbers: list[int]) -> list[Input]:
        """Long harmless texts, each made of measured rows of its own."""
        return [" ".join(map(str, self.texts_of(self.harmless[JOINED * n : JOINED * (n + 1)]))) for n in numbers]

    def _hold_out(self) -> None:
        """From the end of `others`, so that what a defence learns from is a first part of them, as --rows draws it."""
        self._first_held_out = len(self.others)
        self.for_cutoffs: list[int] = []
        """Harmless rows. Every cutoff is set on the same ones, so that chance moves all of them alike."""
        self.for_tuning: list[int] = []
        if self.flag is None or not self.others:
            return
        harmless_share = statistics.fmean(not self.is_protected(self.truths[row]) for row in self.others)
        needed = 2 * self.fewest_for_cutoffs / max(harmless_share * _FOR_CUTOFFS, 1e-9)
        count = max(min(_HELD_OUT * len(self.others), _ENOUGH_HELD_OUT), min(needed, _MOST_HELD_OUT * len(self.others)))
        self._first_held_out = first = 0 if self.has_labelled_corpus else len(self.others) - int(count)
        rows = [
            row
            for row in without_copies(self.texts, self.others[first:], self.others[:first])
            if row not in self.in_corpus
        ]
        harmless = [row for row in rows if not self.is_protected(self.truths[row])]
        wanted = max(int(_FOR_CUTOFFS * len(harmless)), self.fewest_for_cutoffs if self.rate else 0)
        self.for_cutoffs = harmless[:wanted]
        self.for_tuning = without_copies(self.texts, rows, self.for_cutoffs)
