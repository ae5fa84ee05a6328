import json
import os
import platform
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from robustnlp import _core
from tests.reliability.calls import core_calls, reference_counts

HERE = Path(__file__).parent
CALLS = core_calls()


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="the failing allocator is written for glibc")
def test_each_failed_allocation_is_a_memory_error_and_leaks_nothing(tmp_path):
    pytest.importorskip("_testcapi")
    allocator = tmp_path / "allocator.so"
    flags = ["-std=c11", "-Wall", "-Wextra", "-Werror", "-O1", "-shared", "-fPIC"]
    subprocess.run(["cc", *flags, HERE / "failing_allocator.c", "-o", allocator, "-ldl"], check=True)
    run = subprocess.run(
        [sys.executable, "-m", "tests.reliability.fail_allocations", tmp_path],
        env=os.environ | {"LD_PRELOAD": str(allocator), "OPENBLAS_NUM_THREADS": "1"},
        cwd=HERE.parents[1],
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stderr
    print(run.stdout)
    assert min(json.loads(run.stdout).values()) >= 5


def test_every_function_of_the_text_core_is_among_the_calls():
    types = [value for value in vars(_core).values() if isinstance(value, type) and value is not _core.Members]
    names = {name for owner in (_core, *types) for name, value in vars(owner).items() if callable(value)}
    training = {"ascend", "ascent_step", "project_jointly", "choose_swaps", "flooded_cross_entropy"}
    assert {name for name in names if not name.startswith("_")} - training - {"Members"} == {
        name.rpartition(".")[2] for name in CALLS
    }


def spoilt(value):
    """Values of the wrong type, size or content to pass in place of one."""
    yield from (object(), -1, 2**70, "a\ud800")
    if isinstance(value, np.ndarray):
        yield from (value[:-1].copy(), value[::-1].copy(), np.full_like(value, 99), value.astype(complex))
    elif isinstance(value, str | bytes):
        yield value[::-1] * 3
    elif isinstance(value, tuple):
        for place, item in enumerate(value):
            yield from ((*value[:place], other, *value[place + 1 :]) for other in spoilt(item))


def is_refused(function, arguments):
    try:
        function(*arguments)
    except (TypeError, ValueError, OverflowError):
        return True
    return False


@pytest.mark.usefixtures("no_garbage_collection")
@pytest.mark.parametrize("name", CALLS)
def test_no_call_keeps_or_drops_a_reference_whether_it_fails_or_not(name):
    function, good = CALLS[name]
    cases = [good, (*good, None), *(case for case in spoilt(good) if isinstance(case, tuple))]
    before = reference_counts(function, *cases)
    refused = [is_refused(function, arguments) for arguments in cases]
    assert reference_counts(function, *cases) == before
    assert refused[:2] == [False, True]
