"""The parts that must be made ready before anything is measured with them."""

import abc
import math
from collections.abc import Callable, Iterator

from robustnlp._texts import Input
from robustnlp.evaluation._checkpoint import Record
from robustnlp.evaluation._runner import Task, schedule
from robustnlp.models._classifier import Classifier, scorer_of
from robustnlp.models._decision import Cutoff
from robustnlp.models._scorer import Cache, Reply
from robustnlp.workflows.audit._clock import Ask, Pace
from robustnlp.workflows.audit._job import Job

NO_TIME = "there was not enough time"
TOO_SMALL = "the data is too small: a cutoff needs a few hundred rows, harmless ones and others"

_AT_ONCE = 32
# Shares of the whole time: for one search or proof on a text of the usual length, and for setting one cutoff.
_ROW_SHARE = 0.025
_CUTOFF_SHARE = 0.12
# A cutoff that only a few texts lie above is mostly chance, and so is the recall at it.
_WANTED_ABOVE_A_CUTOFF = 20
_HIGHEST_RATE = 0.5
# Fewer harmless rows can show no rate under 5%.
_FEWEST_FOR_A_RATE = 19

Paced = Callable[[Ask], Ask]
Measure = Callable[[list[int], Paced], Iterator[tuple[int, Record]]]
"""Yields each of the rows with its record. It may end in `OutOfTime`."""


class Skipped(Exception):
    """Why a part cannot be tried."""


class Part(abc.ABC):
    """Its size is chosen once, from the clock, and a resumed audit keeps to it."""

    name: str
    most_of_the_time_left = 1 / 3
    """The share that `prepare` may be expected to take. It can take three times as long."""

    def __init__(self, job: Job) -> None:
        self.job = job

    def obstacle(self) -> str | None:
        """What rules it out for this model or data, however much time there is."""
        return None

    @abc.abstractmethod
    def size_for(self, pace: Pace) -> list[int]:
        """The numbers that `prepare` takes, or `Skipped`."""

    def seconds_for(self, size: list[int], pace: Pace) -> float:
        """How long `prepare` should take. With 0 it is never skipped for time."""
        return 0

    @abc.abstractmethod
    def prepare(self, size: list[int]) -> None:
        """Load or build it, or raise `Skipped`. Its warnings go into the report."""

    def settings(self) -> Record:
        """Once it is prepared: what the report and the command need to know, even of a checkpoint that is finished."""
        return {}


class OperatingPoint(Part):
    """The false-positive rate: the user's, for which the model gets a cutoff, or else the model's own.

    Its size is how many harmless rows each cutoff is set on.
    """

    name = "the false-positive rate"
    rate: float
    texts: list[Input]

    def obstacle(self) -> str | None:
        return TOO_SMALL if self.job.rate is None and len(self.job.for_cutoffs) < _FEWEST_FOR_A_RATE else None

    def size_for(self, pace: Pace) -> list[int]:
        fewest = self.job.fewest_for_cutoffs
        rows = min(max(pace.texts_in(_CUTOFF_SHARE), fewest), _WANTED_ABOVE_A_CUTOFF * (fewest + 1))
        return [min(int(rows), len(self.job.for_cutoffs))]

    def prepare(self, size: list[int]) -> None:
        job = self.job
        self.texts = job.texts_of(job.for_cutoffs[: size[0]])
        if job.rate is not None:
            self.rate = job.rate
            job.classifier = self.set_on(job.model)
            return
        flagged = sum(job.is_protected([answer]) for answer in job.model.predict(self.texts).tolist())
        # At this rate a cutoff flags as many of these texts as the model does. It is rounded up, to be printed.
        self.rate = min(math.ceil(10_000 * (flagged + 1) / (len(self.texts) + 1)) / 10_000, _HIGHEST_RATE)

    def settings(self) -> Record:
        return {"rate": self.rate, "model": scorer_of(self.job.classifier).name}

    def set_on(self, classifier: Classifier) -> Classifier:
        return classifier.with_false_positive_rate(self.rate, self.texts, flag=self.job.flag)


def questions_for_one_row(pace: Pace, least: int, most: int, enough: float = math.inf) -> int:
    """The same for every row, so that no row's outcome depends on when it was tried.

    Past `enough` it grows more slowly than the time, so that more minutes reach more rows too.
    """
    fitting = pace.texts_in(_ROW_SHARE)
    return round(int(min(max(fitting if fitting <= enough else math.sqrt(fitting * enough), least), most)), -1)


def run_tasks(rows: list[int], start: Callable[[int], Task], ask: Ask) -> Iterator[tuple[int, Record]]:
    return schedule(((row, start(row)) for row in rows), ask, _AT_ONCE)


def answers_of(classifier: Callable[[], Classifier], texts_of: Callable[[list[int]], list[Input]]) -> Measure:
    """The answers with no attacker. They are timed, so nothing is remembered from before."""

    def measure(rows: list[int], paced: Paced) -> Iterator[tuple[int, Record]]:
        scorer = scorer_of(classifier())
        replies = paced(Cache(scorer).for_texts)(texts_of(rows))
        return ((row, _answer_in(reply, scorer.rule.cutoff)) for row, reply in zip(rows, replies, strict=True))

    return measure


def _answer_in(reply: Reply, cutoff: Cutoff | None) -> Record:
    """A flag comes with its chance, and with the class that a higher cutoff would give."""
    record: Record = {"answer": list(reply.decisions)}
    if cutoff is not None and reply.decisions == (cutoff.flag,):
        scores = reply.scores[None]
        leads = cutoff.leads(scores)[0]
        leads[cutoff.flag] = -math.inf
        record |= {"chance": float(cutoff.chances(scores)[0]), "unflagged": [int(leads.argmax())]}
    return record
