"""Timing and peak memory. Memory is measured on Linux with glibc."""

import ctypes
import itertools
import multiprocessing
import os
import re
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path


def median_seconds(rounds, **contenders):
    """The contenders take turns, so that a drift in the machine's speed falls on all of them."""
    seconds = defaultdict(list)
    for _, (name, call) in itertools.product(range(rounds), contenders.items()):
        started = time.perf_counter()
        call()
        seconds[name].append(time.perf_counter() - started)
    return {name: statistics.median(values) for name, values in seconds.items()}


def _megabytes(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e6


def cost(call):
    """What the call returns; and its time, the process's peak memory during it, and how much of that it added."""
    ctypes.CDLL(None).malloc_trim(0)  # Or the call could reuse, unseen, what was freed before it.
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before, started = _megabytes("VmRSS"), time.perf_counter()
    result = call()
    seconds, peak = time.perf_counter() - started, _megabytes("VmHWM")
    return result, {"seconds": seconds, "peak MB": peak, "added MB": peak - before}


def median_run(rounds, measure, *arguments):
    """The figures of the round with the median "seconds". Each has a new process, and so finds nothing warm."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        runs = [pool.submit(measure, *arguments).result() for _ in range(rounds)]
    return sorted(runs, key=lambda run: run["seconds"])[rounds // 2]


def process(words, **options):
    """Its output; and its time and peak memory. The peak is at least this process's size, so call it while small."""
    started = time.perf_counter()
    with subprocess.Popen(words, stdout=subprocess.PIPE, **options) as child:
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise subprocess.CalledProcessError(status, words)
    return output, {"process seconds": time.perf_counter() - started, "peak MB": usage.ru_maxrss * 1024 / 1e6}


def command(*words, **options):
    """As `process`, for one of robustnlp's commands."""
    return process([sys.executable, "-m", "robustnlp", *map(str, words)], **options)
