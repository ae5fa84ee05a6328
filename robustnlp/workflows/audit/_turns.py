"""Shares the time out. Each figure takes turns at the next rows of one random order, until the time is up.

A row that was started always counts, so no figure leans towards the rows that finish quickly. Whatever is decided by
the clock is decided from numbers that the processes have exchanged, so they all decide alike.
"""

import contextlib
import dataclasses
import itertools
import math
import warnings
from collections.abc import Iterable
from typing import Any

from robustnlp.evaluation._checkpoint import Checkpoint, Record
from robustnlp.evaluation._runner import Processes
from robustnlp.workflows.audit._clock import Clock, OutOfTime, Pace
from robustnlp.workflows.audit._job import Job
from robustnlp.workflows.audit._parts import NO_TIME, Measure, Paced, Part, Skipped

ROWS_FOR_TIMING = 128

# Shares of the whole time: what one turn aims at, and the most for timing the model before anything else.
_TURN = 0.015
_TIMING = 0.01
# Stands for the record of a row whose step was deleted from the checkpoint.
_LOST: Record = {}


@dataclasses.dataclass(eq=False)
class Series:
    """The measurement of one figure."""

    name: str
    rows: list[int]
    weight: float
    """Its share of the time, beside the others'."""
    parts: tuple[Part, ...]
    """Those that must be ready first, in order."""
    measure: Measure
    records: list[Record | None] = dataclasses.field(default_factory=list)
    """For its first rows. None is for one that the end of the time cut short."""
    seconds: float = 0
    """Of all the processes together."""


class Turns:
    def __init__(self, job: Job, clock: Clock, processes: Processes, checkpoint: Checkpoint | None) -> None:
        """Every process learns every record, so only the first needs the checkpoint."""
        self._job, self._clock, self._processes, self._checkpoint = job, clock, processes, checkpoint
        stored = processes.exchange(checkpoint.resume() if checkpoint else {})[0]
        self._steps = [step for _, step in sorted(stored.items())]
        self._next_step = max(stored, default=-1) + 1
        self.elapsed: float = self._steps[-1]["elapsed"] if self._steps else 0
        self.prepared: dict[str, Record] = {step["part"]: step for step in self._steps if "part" in step}
        """For each part: its size, the seconds that it took, its settings and its warnings."""
        self.skipped: dict[str, str] = {}
        self._ready: set[str] = set()

    def run(self, waiting: list[Series], bar: Any) -> None:
        """The first is the model's answers with no attacker, which show how fast it is."""
        timed, parts = waiting[0], {part.name: part for series in waiting for part in series.parts}
        self.skipped = {name: reason for name, part in parts.items() if (reason := part.obstacle())}
        self._restore(waiting)
        self._clock.add_earlier_runs(self.elapsed)
        self._slowness, now = map(max, zip(*self._exchange(self._clock.slowness()), strict=True))
        for series in waiting:
            self._redo_lost_rows(series, self._pace(timed))
        # A checkpoint that has nothing left to do gives the result that it gave before.
        if not self._steps or (now < self._clock.seconds and any(self._unfinished(waiting))):
            self.elapsed = max(self.elapsed, now)
        else:
            waiting = []
        while self._left > 0 and (waiting := list(self._unfinished(waiting))):
            is_timed = (
                len(timed.records) >= min(ROWS_FOR_TIMING, len(timed.rows))
                or timed.seconds > _TIMING * self._clock.seconds
            )
            series = min(waiting, key=lambda s: s.seconds / s.weight) if is_timed else waiting[0]
            if part := self._next_to_prepare(series):
                # Nothing moves during a build, so the bar must say so beforehand.
                bar.set_postfix_str(f"preparing {part.name}")
                self._prepare(part, self._pace(timed), part.most_of_the_time_left * self._left)
            else:
                bar.set_postfix_str(series.name, refresh=False)
                self._take_turn(series, self._pace(timed))
            bar.update(min(int(self.elapsed), bar.total) - bar.n)
        failures = {step["failed"]: step["reason"] for step in self._steps if "failed" in step}
        self.skipped |= {name: reason for name, reason in failures.items() if name not in self.prepared}

    def why_skipped(self, series: Series) -> str | None:
        return next((self.skipped[part.name] for part in series.parts[::-1] if part.name in self.skipped), None)

    @property
    def _left(self) -> float:
        return self._clock.seconds - self.elapsed

    def _restore(self, all_series: list[Series]) -> None:
        by_name = {series.name: series for series in all_series if not self.why_skipped(series)}
        sized = set()
        for step in self._steps:
            sized.add(step.get("part"))
            series = by_name.get(step.get("series", ""))
            # Given more time, a turn that the end cut short is taken again.
            if series is None or (self._left > 0 and None in step["records"]):
                continue
            start, records = step["start"], step["records"]
            if all(part.name in sized for part in series.parts):
                series.seconds += step["seconds"]
            else:  # Without its size a part cannot be made again, so what was measured of it does not count.
                records = [_LOST] * len(records)
            series.records += [_LOST] * (start - len(series.records))
            series.records[start : start + len(records) if step.get("redone") else None] = records

    def _redo_lost_rows(self, series: Series, pace: Pace) -> None:
        """Whatever time is left: later rows stand on them, and they took little before."""
        while _LOST in series.records and not self.why_skipped(series) and (part := self._next_to_prepare(series)):
            self._prepare(part, pace, math.inf)
        if self.why_skipped(series):
            series.records.clear()
        while _LOST in series.records:
            start = series.records.index(_LOST)
            count = len(list(itertools.takewhile(lambda record: record is _LOST, series.records[start:])))
            self._measure(series, start, count, lambda ask: ask, redone=True)

    def _next_to_prepare(self, series: Series) -> Part | None:
        return next((part for part in series.parts if part.name not in self._ready), None)

    def _unfinished(self, waiting: list[Series]) -> Iterable[Series]:
        return (s for s in waiting if len(s.records) < len(s.rows) and not self.why_skipped(s))

    def _pace(self, timed: Series) -> Pace:
        rows = timed.rows[: len(timed.records)]
        per_text, per_character = (timed.seconds / max(n, 1) for n in (len(rows), self._job.characters_in(rows)))
        return Pace(self._clock.seconds, self._slowness, per_text, per_character)

    def _take_turn(self, series: Series, pace: Pace) -> None:
        done, count = len(series.records), self._processes.count
        # At most twice as many as before, as a few rows say little of what the next will take.
        size = max(done // count, 1)
        if series.seconds:
            # A figure with a large share takes longer turns, whose fuller batches can halve the time for a text.
            seconds = min(_TURN * max(series.weight, 1) * self._clock.seconds, self._left)
            size = max(1, min(size, int(seconds * done / series.seconds)))
        self._measure(series, done, size * count, lambda ask: self._clock.paced(ask, pace))

    def _measure(self, series: Series, start: int, count: int, paced: Paced, **marks: bool) -> None:
        rows, processes = series.rows[start : start + count], self._processes
        before, found = self._clock.elapsed, {}
        with contextlib.suppress(OutOfTime):
            for row, record in series.measure(rows[processes.rank :: processes.count], paced):
                found[row] = record
        shares, times = zip(*self._exchange((found, self._clock.elapsed - before)), strict=True)
        found = {row: record for share, _ in shares for row, record in share.items()}
        records, seconds = [found.get(row) for row in rows], sum(seconds for _, seconds in shares)
        series.records[start : start + count] = records
        series.seconds += seconds
        self._keep({"series": series.name, "start": start, "records": records, "seconds": seconds} | marks, max(times))

    def _prepare(self, part: Part, pace: Pace, most_seconds: float) -> None:
        try:
            size = self.prepared[part.name]["size"] if part.name in self.prepared else part.size_for(pace)
            if part.seconds_for(size, pace) > most_seconds:
                raise Skipped(NO_TIME)
        except Skipped as reason:
            self.skipped[part.name] = str(reason)
            return
        before, failure = self._clock.elapsed, None
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            try:
                part.prepare(size)
            except Skipped as reason:
                failure = str(reason)
        outcomes, times = zip(*self._exchange((failure, self._clock.elapsed - before)), strict=True)
        if failure := next(filter(None, (failure for failure, _ in outcomes)), None):
            self.skipped[part.name] = failure
            self._keep({"failed": part.name, "reason": failure}, max(times))
            return
        messages = list(dict.fromkeys(str(warning.message) for warning in caught if warning.category is UserWarning))
        step = {"part": part.name, "size": size, "seconds": max(s for _, s in outcomes), "warnings": messages}
        step |= part.settings()
        self.prepared[part.name] = step
        self._ready.add(part.name)
        self._keep(step, max(times))

    def _exchange(self, value: Any) -> list[tuple[Any, float]]:
        """Every process's value, with the time on its clock."""
        return self._processes.exchange((value, self._clock.elapsed))

    def _keep(self, step: Record, elapsed: float) -> None:
        self.elapsed = elapsed
        if self._checkpoint:
            self._checkpoint.add(self._next_step, step | {"elapsed": elapsed})
            self._next_step += 1
