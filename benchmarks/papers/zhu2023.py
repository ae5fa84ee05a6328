"""Reproduces Zhu & Rao (2023), on robust overfitting and flooding, and answers two questions that they leave open.

    python -m benchmarks.papers.zhu2023 DATA_FOLDER [--profile paper]

It makes the runs that have no result, and then the tables and figures. docs/zhu2023.md describes the data.
"""

import functools
from pathlib import Path

from benchmarks.papers import runner, zhu2023_report, zhu2023_runs
from benchmarks.papers import zhu2023_plan as plan


def measures(profile: plan.Profile, data: Path) -> dict[str, runner.Measure]:
    return {
        run.name(seed): functools.partial(zhu2023_runs.measure, run, seed, profile, data)
        for seed in plan.SEEDS
        for runs in plan.experiments(profile).values()
        for run in runs.values()
    }


if __name__ == "__main__":
    runner.main("zhu2023", __doc__, plan.PROFILES, measures, zhu2023_report.blocks)
