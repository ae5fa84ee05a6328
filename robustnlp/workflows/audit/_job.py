"""What is audited, and the parts that must be made ready before they can be measured."""

import abc
import dataclasses
import statistics
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from robustnlp._once import cached_property
from robustnlp._texts import Input, length_of
from robustnlp.data._split import split_rows
from robustnlp.encoding._encoder import Encoder, stages_of
from robustnlp.encoding._losses import lost_word_doubts
from robustnlp.evaluation._checkpoint import Record
from robustnlp.evaluation._runner import Task, Workload, schedule
from robustnlp.evaluation.attacks._attempt import goal_for
from robustnlp.models._classifier import Classifier, scorer_of
from robustnlp.models._scorer import Cache
from robustnlp.surfaces._substitutions import Substitutions
from robustnlp.workflows.audit._clock import Ask, Pace

# How many characters, or words, the attackers that have a limit may change.
EDITS = 2
FEWEST_TRAINING_ROWS = 40
NO_TIME = "there was not enough time"

_MOST_MEASURED = 2000
# A third of the rows is measured, or up to half if that is needed to reach this many.
_WANTED_MEASURED = 200
_AT_ONCE = 32
_SAMPLED_TEXTS = 200
# The share of the whole time that one search or proof may take, on a text of the usual length.
_ROW_SHARE = 0.025

Paced = Callable[[Ask], Ask]
Measure = Callable[[list[int], Paced], Iterator[tuple[int, Record]]]
"""Yields each of the rows with its record. It may end in `OutOfTime`."""


class Skipped(Exception):
    """Why a part cannot be tried."""


@dataclasses.dataclass(frozen=True)
class Table:
    """The user's synonyms."""

    words: Mapping[str, Any]
    surface: Substitutions
    path: str | None
    """Their file, on the command line."""


class Job:
    def __init__(self, classifier: Classifier, workload: Workload, language: str, table: Table | None, seed: int):
        self.classifier, self.workload = classifier, workload
        self.language, self.table, self.seed = language, table, seed
        self.scorer, self.texts = scorer_of(classifier), workload.inputs
        self.truths = [truth or () for truth in workload.truths]
        count = len(self.texts)
        measured = min(max(count // 3, min(count // 2, _WANTED_MEASURED)), _MOST_MEASURED)
        self.measured, self.training = split_rows(
            self.texts, count if count < 2 * FEWEST_TRAINING_ROWS else measured, seed
        )
        self.attacked = [row for row in self.measured if self.is_protected(self.truths[row])]

    @cached_property
    def cache(self) -> Cache:
        """The attackers share it."""
        return Cache(self.scorer)

    @property
    def sample(self) -> list[Input]:
        """Of the measured texts."""
        return self.texts_of(self.measured[:_SAMPLED_TEXTS])

    @property
    def windows_in_a_text(self) -> float:
        windows = self.scorer.windows
        return 1 if windows is None else statistics.fmean(len(windows.cut(text)) for text in self.sample)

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

    def training_rows_within(self, characters: float) -> int:
        for count, row in enumerate(self.training):
            if (characters := characters - length_of(self.texts[row])) < 0:
                return count
        return len(self.training)


class Part(abc.ABC):
    """An attacker or a defence. Its size is chosen once, from the clock, and a resumed audit keeps to it."""

    name: str

    def __init__(self, job: Job) -> None:
        self.job = job

    def obstacle(self) -> str | None:
        """What rules it out for this model or data, however much time there is."""
        return None

    @abc.abstractmethod
    def size_for(self, pace: Pace) -> list[int]:
        """The numbers that `prepare` takes, or `Skipped`."""

    @abc.abstractmethod
    def seconds_for(self, size: list[int], pace: Pace) -> float:
        """How long `prepare` should take."""

    @abc.abstractmethod
    def prepare(self, size: list[int]) -> None:
        """Load or build it, or raise `Skipped`. Its warnings go into the report."""


def questions_for_one_row(pace: Pace, least: int, most: int) -> int:
    """The same for every row, so that no row's outcome depends on when it was tried."""
    return round(int(min(max(pace.texts_in(_ROW_SHARE), least), most)), -1)


def run_tasks(rows: list[int], start: Callable[[int], Task], ask: Ask) -> Iterator[tuple[int, Record]]:
    return schedule(((row, start(row)) for row in rows), ask, _AT_ONCE)


def answers_of(job: Job, classifier: Callable[[], Classifier]) -> Measure:
    """The answers with no attacker. They are timed, so nothing is remembered from before."""

    def measure(rows: list[int], paced: Paced) -> Iterator[tuple[int, Record]]:
        replies = paced(Cache(scorer_of(classifier())).for_texts)(job.texts_of(rows))
        return ((row, {"answer": list(reply.decisions)}) for row, reply in zip(rows, replies, strict=True))

    return measure
