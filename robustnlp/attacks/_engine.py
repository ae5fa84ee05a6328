"""Advances many attempts at once, so that their questions share batches."""

import collections
from collections.abc import Iterator
from typing import NamedTuple

from robustnlp._texts import Input
from robustnlp.attacks._attempt import Attempt
from robustnlp.attacks._victim import Victim
from robustnlp.jobs._checkpoint import Record
from robustnlp.jobs._inputs import length

# A round is large enough to fill batches of equal length, and small enough to show progress.
_ROUND_QUESTIONS = 2048
_ROUND_CHARACTERS = 60_000
# A first question is one text, and the next may be thousands: this bounds what is held, and what a kill loses.
_MOST_ACTIVE = 128


class _Turn(NamedTuple):
    number: int
    attempt: Attempt
    questions: list[Input]


def attempt_all(victim: Victim, attempts: Iterator[tuple[int, Attempt]]) -> Iterator[tuple[int, Record]]:
    waiting = (_Turn(number, attempt, next(attempt.steps)) for number, attempt in attempts)
    active: collections.deque[_Turn] = collections.deque()
    while turns := _next_round(active, waiting):
        scores = victim.scores([question for turn in turns for question in turn.questions])
        continuing, finished = [], {}
        for number, attempt, questions in turns:
            own, scores = scores[: len(questions)], scores[len(questions) :]
            try:
                continuing.append(_Turn(number, attempt, attempt.steps.send(own)))
            except StopIteration:
                finished[number] = attempt
        # Those that have started go first, so that they finish early.
        active.extendleft(reversed(continuing))
        _replay(victim, [attempt for attempt in finished.values() if attempt.claim is not None])
        yield from ((number, attempt.record) for number, attempt in finished.items())


def _next_round(active: collections.deque[_Turn], waiting: Iterator[_Turn]) -> list[_Turn]:
    turns: list[_Turn] = []
    questions = characters = 0
    while questions < _ROUND_QUESTIONS and characters < _ROUND_CHARACTERS and len(turns) < _MOST_ACTIVE:
        if (turn := active.popleft() if active else next(waiting, None)) is None:
            break
        turns.append(turn)
        questions += len(turn.questions)
        characters += sum(map(length, turn.questions))
    return turns


def _replay(victim: Victim, attempts: list[Attempt]) -> None:
    """Past the cache, by the path that serves."""
    decisions = victim.classifier.predict([attempt.claim for attempt in attempts])
    for attempt, decided in zip(attempts, decisions, strict=True):
        attempt.confirm(decided)
