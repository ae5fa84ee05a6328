"""Shares the time out. Each figure takes turns at the next rows of one random order, until the time is up.

A row that was started always counts, so no figure leans towards the rows that finish quickly. Whatever is decided by
the clock is decided from numbers that the processes have exchanged, so they all decide alike.
"""

import contextlib
import dataclasses
import warnings
from collections.abc import Iterable
from typing import Any

from robustnlp.evaluation._checkpoint import Checkpoint, Record
from robustnlp.evaluation._runner import Processes
from robustnlp.workflows.audit._clock import Clock, OutOfTime, Pace
from robustnlp.workflows.audit._job import NO_TIME, Job, Measure, Part, Skipped

# Shares of the whole time: what one turn aims at, and the most for timing the model before anything else.
_TURN = 0.015
_TIMING = 0.01
_ROWS_FOR_TIMING = 16
# The share of the time that is left that one build may be expected to take. It can take three times as long.
_MOST_FOR_A_BUILD = 1 / 3


@dataclasses.dataclass(eq=False)
class Series:
    """The measurement of one figure."""

    name: str
    rows: list[int]
    weight: float
    """Its share of the time, beside the others'."""
    part: Part | None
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
        """For each part: its size, the seconds that it took, and its warnings."""
        self.skipped: dict[str, str] = {}
        self._ready: set[str] = set()

    def run(self, clean: Series, others: list[Series], bar: Any) -> None:
        """`clean` is the model's answers with no attacker, which also show how fast it is."""
        waiting = [clean, *others]
        self._restore(waiting)
        parts = {series.part.name: series.part for series in waiting if series.part}
        self.skipped = {name: reason for name, part in parts.items() if (reason := part.obstacle())}
        self._clock.add_earlier_runs(self.elapsed)
        self._slowness, now = map(max, zip(*self._exchange(self._clock.slowness()), strict=True))
        # A checkpoint that has nothing left to do gives the result that it gave before.
        if not self._steps or (now < self._clock.seconds and any(self._unfinished(waiting))):
            self.elapsed = now
        else:
            waiting = []
        while self._left > 0 and (waiting := list(self._unfinished(waiting))):
            is_timed = len(clean.records) >= _ROWS_FOR_TIMING or clean.seconds > _TIMING * self._clock.seconds
            series = min(waiting, key=lambda s: s.seconds / s.weight) if is_timed else waiting[0]
            pace = self._pace(clean)
            if series.part is None or series.part.name in self._ready:
                bar.set_postfix_str(series.name, refresh=False)
                self._take_turn(series, pace)
            else:
                # Nothing moves during a build, so the bar must say so beforehand.
                bar.set_postfix_str(f"preparing {series.part.name}")
                self._prepare(series.part, pace)
            bar.update(min(int(self.elapsed), bar.total) - bar.n)
        failures = {step["failed"]: step["reason"] for step in self._steps if "failed" in step}
        self.skipped |= {name: reason for name, reason in failures.items() if name not in self.prepared}

    @property
    def _left(self) -> float:
        return self._clock.seconds - self.elapsed

    def _restore(self, all_series: list[Series]) -> None:
        by_name = {series.name: series for series in all_series}
        for step in self._steps:
            # After a line that was deleted as damaged, a series' later turns no longer follow on.
            if (series := by_name.get(step.get("series", ""))) and step["start"] <= len(series.records):
                # Given more time, a turn that the end cut short is taken again.
                if self._left > 0 and None in step["records"]:
                    continue
                series.records[step["start"] :] = step["records"]
                series.seconds += step["seconds"]

    def _unfinished(self, waiting: list[Series]) -> Iterable[Series]:
        return (s for s in waiting if len(s.records) < len(s.rows) and not (s.part and s.part.name in self.skipped))

    def _pace(self, clean: Series) -> Pace:
        rows = clean.rows[: len(clean.records)]
        per_text, per_character = (clean.seconds / max(n, 1) for n in (len(rows), self._job.characters_in(rows)))
        return Pace(self._clock.seconds, self._slowness, per_text, per_character)

    def _take_turn(self, series: Series, pace: Pace) -> None:
        done, rank, count = len(series.records), self._processes.rank, self._processes.count
        # At most twice as many as before, as a few rows say little of what the next will take.
        size = max(done // count, 1)
        if series.seconds:
            size = max(1, min(size, int(min(_TURN * self._clock.seconds, self._left) * done / series.seconds)))
        rows = series.rows[done : done + size * count]
        before, found = self._clock.elapsed, {}
        with contextlib.suppress(OutOfTime):
            for row, record in series.measure(rows[rank::count], lambda ask: self._clock.paced(ask, pace)):
                found[row] = record
        shares, times = zip(*self._exchange((found, self._clock.elapsed - before)), strict=True)
        found = {row: record for share, _ in shares for row, record in share.items()}
        records, seconds = [found.get(row) for row in rows], sum(seconds for _, seconds in shares)
        series.records += records
        series.seconds += seconds
        self._keep({"series": series.name, "start": done, "records": records, "seconds": seconds}, max(times))

    def _prepare(self, part: Part, pace: Pace) -> None:
        try:
            size = self.prepared[part.name]["size"] if part.name in self.prepared else part.size_for(pace)
            if part.seconds_for(size, pace) > _MOST_FOR_A_BUILD * self._left:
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
        doubts = list(dict.fromkeys(str(warning.message) for warning in caught if warning.category is UserWarning))
        step = {"part": part.name, "size": size, "seconds": max(s for _, s in outcomes), "warnings": doubts}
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
