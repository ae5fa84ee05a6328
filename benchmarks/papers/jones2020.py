"""Reproduces Jones et al. (2020), Robust Encodings, and compares our recipe with theirs.

    python -m benchmarks.papers.jones2020 DATA_FOLDER [--profile paper]

It makes the runs that have no result, and then the tables and figures. docs/jones2020.md describes the data.
"""

import functools
from pathlib import Path

from benchmarks.papers import jones2020_plan as plan
from benchmarks.papers import jones2020_report, jones2020_runs, runner


def measures(profile: plan.Profile, data: Path) -> dict[str, runner.Measure]:
    counts = {
        f"encodings_{key}_{task}": functools.partial(jones2020_runs.count_encodings, defence, task, profile, data)
        for key, defence in plan.DEFENCES.items()
        if defence.encoder is not None
        for task in plan.TASKS
    }
    runs = {name: functools.partial(jones2020_runs.measure, run, profile, data) for name, run in plan.runs().items()}
    return runs | counts


if __name__ == "__main__":
    runner.main("jones2020", __doc__, plan.PROFILES, measures, jones2020_report.blocks)
