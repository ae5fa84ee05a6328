"""Makes the runs that have no result yet, and keeps each result as one JSON file."""

import argparse
import concurrent.futures
import dataclasses
import fnmatch
import json
import multiprocessing
import os
import sys
import time
import traceback
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from benchmarks.papers import pages

ROOT = Path(__file__).resolve().parents[2]

Result = dict[str, Any]
Measure = Callable[[], Result]


def main(
    paper: str,
    description: str | None,
    profiles: Mapping[str, Any],
    measures: Callable[[Any, Path], Mapping[str, Measure]],
    report: Callable[[Mapping[str, Result], Any], pages.Blocks],
) -> None:
    arguments = _parse(description, paper)
    profile = profiles[arguments.profile].trial() if arguments.trial else profiles[arguments.profile]
    runs = measures(profile, arguments.data)
    _make_missing(runs, profile, arguments)
    results = stored(arguments.results)
    if missing := runs.keys() - results.keys():
        print(f"{len(missing)} runs are left to make before there are tables")
        return
    is_documented = arguments.results.resolve() == documented_results(paper)
    page = ROOT / "docs" / f"{paper}.md" if is_documented else arguments.results / "report.md"
    pages.write(report(results, profile), paper, page, keep_prose=is_documented)
    print(f"the tables and figures are in {page}")


def documented_results(paper: str) -> Path:
    return ROOT / "benchmarks" / "results" / paper / "cpu"


def _parse(description: str | None, paper: str) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder that holds a folder for each task")
    parser.add_argument("patterns", nargs="*", metavar="PATTERN", help="the runs to make, such as '*sst2*seed0'")
    parser.add_argument("--profile", choices=("cpu", "paper"), default="cpu", help="either uses a GPU if there is one")
    parser.add_argument("--workers", type=int, default=1, help="runs at a time")
    parser.add_argument("--trial", action="store_true", help="a few steps and examples of each run, kept under build/")
    parser.add_argument("--list", action="store_true", help="name the runs that have no result, and stop")
    parser.add_argument("--results", type=Path, help="by default under benchmarks/results/")
    arguments = parser.parse_intermixed_args()
    if not arguments.data.is_dir():
        parser.error(f"{arguments.data} is not a folder")
    if arguments.workers < 1:
        parser.error("--workers must be 1 or more")
    parent = ROOT / ("build/trials" if arguments.trial else "benchmarks/results")
    arguments.results = arguments.results or parent / paper / arguments.profile
    return arguments


def stored(folder: Path) -> dict[str, Result]:
    return {path.stem: json.loads(path.read_text()) for path in sorted(folder.glob("*.json"))}


def _make_missing(runs: Mapping[str, Measure], profile: Any, arguments: argparse.Namespace) -> None:
    """In the order of the patterns. A run that fails does not stop the others, but is an error at the end."""
    settings, done = json.loads(json.dumps(dataclasses.asdict(profile))), stored(arguments.results)
    if other := [name for name, result in done.items() if result["profile"] != settings]:
        sys.exit(f"{other[0]} in {arguments.results} was made with other settings: give an empty folder as --results")
    matches = {pattern: fnmatch.filter(runs, pattern) for pattern in arguments.patterns or ["*"]}
    if unknown := [pattern for pattern, names in matches.items() if not names]:
        sys.exit(f"no run matches {unknown[0]!r}: see --list, with an empty folder as --results")
    missing = list(dict.fromkeys(name for names in matches.values() for name in names if name not in done))
    if arguments.list:
        print(*missing, sep="\n")
        sys.exit()
    arguments.results.mkdir(parents=True, exist_ok=True)
    jobs = [(runs[name], settings, arguments.results / f"{name}.json") for name in missing]
    if arguments.workers == 1:
        made = [_make(*job) for job in jobs]
    else:
        threads = str(max(1, (os.cpu_count() or 1) // arguments.workers))
        os.environ.update(OMP_NUM_THREADS=threads, RAYON_NUM_THREADS=threads)
        with concurrent.futures.ProcessPoolExecutor(arguments.workers, multiprocessing.get_context("spawn")) as pool:
            made = [future.result() for future in [pool.submit(_make, *job) for job in jobs]]
    if not all(made):
        sys.exit(f"{made.count(False)} of {len(made)} runs failed")


def _make(measure: Measure, settings: Result, path: Path) -> bool:
    import torch

    started = time.monotonic()
    try:
        result = measure()
    except Exception:
        print(f"{path.stem} failed:\n{traceback.format_exc()}", file=sys.stderr, flush=True)
        return False
    finally:
        torch.cuda.empty_cache()
    device = torch.cuda.get_device_name() if torch.cuda.is_available() else "CPU"
    seconds = round(time.monotonic() - started)
    whole = {"profile": settings, "device": device, "torch": torch.__version__, "seconds": seconds, **_rounded(result)}
    lines = ",\n".join(f" {json.dumps(key)}: {json.dumps(value)}" for key, value in whole.items())
    unfinished = path.with_suffix(".part")
    unfinished.write_text(f"{{\n{lines}\n}}\n")
    unfinished.replace(path)
    print(f"{path.stem}: {seconds} s", flush=True)
    return True


def _rounded(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _rounded(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_rounded(item) for item in value]
    return round(value, 5) if isinstance(value, float) else value
