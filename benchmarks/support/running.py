"""The one way to run a script: ``python -m benchmarks.NAME DATA_FOLDER [ROW ...]``."""

import argparse
import fcntl
import json
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
RESULTS = ROOT / "benchmarks" / "results"
MODELS = ROOT / "build" / "models"
"""For trained models and checkpoints, from which a row resumes."""


def results_of(name):
    path = RESULTS / f"{name}.json"
    return json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}


def main(rows, report=None):
    """Measures the rows that are named or, by default, those that the script's file of results lacks.

    Args:
        rows: By name, a function from the folder of data to JSON data. Or a list of functions, named as they are.
        report: A function from all of the results to the tables that the docs show. It may draw figures too.
    """
    script = sys.modules["__main__"]
    name = Path(script.__file__).stem
    rows = rows if isinstance(rows, dict) else {row.__name__.rstrip("_"): row for row in rows}
    parser = argparse.ArgumentParser(f"python -m benchmarks.{name}", description=script.__doc__)
    parser.add_argument("data", type=Path, metavar="DATA_FOLDER")
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"some of: {', '.join(rows)}")
    parser.add_argument("--report", action="store_true", help="measure nothing, and print the tables")
    arguments = parser.parse_intermixed_args()
    if unknown := set(arguments.rows) - set(rows):
        parser.error(f"no such row: {', '.join(unknown)}")
    MODELS.mkdir(parents=True, exist_ok=True)
    for row in () if arguments.report else arguments.rows or [row for row in rows if row not in results_of(name)]:
        figures = json.loads(json.dumps(rows[row](arguments.data)), parse_float=lambda x: float(f"{float(x):.5g}"))
        print(row, json.dumps(figures)[:2000], file=sys.stderr, flush=True)
        _record(name, row, figures)
    print(report(results_of(name)) if report else json.dumps(results_of(name), indent=1))


def _record(name, row, figures):
    """One line a row. Several processes may be measuring different rows."""
    with open(MODELS / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        results = results_of(name) | {row: figures}
        lines = (f" {json.dumps(key)}: {json.dumps(value)}" for key, value in results.items())
        (RESULTS / f"{name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


def table(header, rows):
    """In Markdown."""
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in (header, ["---"] * len(header), *rows))
