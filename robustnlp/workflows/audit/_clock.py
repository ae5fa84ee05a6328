"""The time that an audit has, and how fast its model and its machine are."""

import math
import numbers
import statistics
from collections.abc import Callable, Iterator
from time import monotonic
from typing import Any, NamedTuple

from robustnlp._texts import Input, length_of
from robustnlp.models._scorer import Reply

Ask = Callable[[list[Input]], list[Reply]]

# Shares of the whole time: the model's work between two looks at the clock, and where unfinished examples are cut off.
_SLICE = 0.01
_CUT_OFF = 1.08
# However fast the model is, an encoder takes about this long.
ENCODING_SECONDS_A_CHARACTER = 1e-6
# A small job, and what it takes on the core for which the costs of building are stated.
_REFERENCE_ITEMS = 100_000
_REFERENCE_SECONDS = 0.045


class OutOfTime(Exception):
    pass


class Pace(NamedTuple):
    """What decides how much work fits. Every process has the same."""

    seconds: float
    """The whole audit's."""
    slowness: float
    """How many times as long as usual a build will take here, now."""
    text_seconds: float
    character_seconds: float

    def texts_in(self, share: float) -> float:
        """How many texts of the usual length the model answers in this share of the time."""
        return share * self.seconds / self.text_seconds if self.text_seconds else math.inf


class Clock:
    """It starts when it is made."""

    def __init__(self, minutes: Any) -> None:
        if isinstance(minutes, bool) or not isinstance(minutes, numbers.Real) or not 0 < float(minutes) < math.inf:
            raise ValueError(f"minutes must be a number above 0, such as 5, not {minutes!r}")
        self.minutes = float(minutes)
        self.seconds = 60 * self.minutes
        self._start = monotonic()

    @property
    def elapsed(self) -> float:
        return monotonic() - self._start

    def add_earlier_runs(self, seconds: float) -> None:
        self._start -= seconds

    def slowness(self) -> float:
        """A build cannot be interrupted, so its time is foreseen from that of a small job.

        One pause of the machine must not rule the builds out, so the job is done three times.
        """
        return statistics.median(self._time_small_job() for _ in range(3)) / _REFERENCE_SECONDS

    def _time_small_job(self) -> float:
        before = self.elapsed
        set(map(str, range(_REFERENCE_ITEMS)))
        return self.elapsed - before

    def paced(self, ask: Ask, pace: Pace) -> Ask:
        """One round of questions can be hours of work, so it is asked in slices, with the clock read between them."""

        def in_slices(questions: list[Input]) -> list[Reply]:
            # Only texts of one length share a batch, so those of like lengths share a slice.
            order = sorted(range(len(questions)), key=lambda at: length_of(questions[at]))
            replies = []
            for part in _slices([questions[at] for at in order], pace):
                if self.elapsed > _CUT_OFF * self.seconds:
                    raise OutOfTime
                replies += ask(part)
            by_place = dict(zip(order, replies, strict=True))
            return [by_place[at] for at in range(len(questions))]

        return in_slices


def _slices(questions: list[Input], pace: Pace) -> Iterator[list[Input]]:
    """A model's time may go by the text or by its length, so each question is charged the more of the two."""
    start, seconds = 0, 0.0
    a_character = pace.character_seconds + ENCODING_SECONDS_A_CHARACTER * pace.slowness
    for end, question in enumerate(questions, start=1):
        seconds += max(pace.text_seconds, a_character * length_of(question))
        if end == len(questions) or seconds >= _SLICE * pace.seconds:
            yield questions[start:end]
            start, seconds = end, 0.0
