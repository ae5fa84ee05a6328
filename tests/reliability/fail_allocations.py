"""Fails each allocation in turn, and prints how many there were. test_memory.py runs it, and gives it a folder."""

import _testcapi
import array
import ctypes
import gc
import itertools
import json
import sys
from pathlib import Path

import robustnlp as rn
from tests.reliability.calls import core_calls, reference_counts, small_encoder
from tests.worlds import Mischief

process = ctypes.CDLL(None)
watching = ctypes.c_bool.in_dll(process, "watching")
allocations_left, held = (ctypes.c_long.in_dll(process, name) for name in ("allocations_left", "held"))


def fail_the_cores(action):
    """Every failure must be a MemoryError that leaves nothing held, and the run with none must be right."""
    watching.value = False
    expected = action()  # It also fills the caches.
    watching.value = True
    for failing in itertools.count():
        allocations_left.value = failing
        try:
            assert action() == expected
        except MemoryError:
            assert allocations_left.value < 0
        else:
            assert allocations_left.value >= 0, f"the failure of allocation {failing} was swallowed"
            break
        gc.collect()
        assert held.value == 0, f"the failure of allocation {failing} leaks"
    assert held.value == 0
    return failing


def attempt(function, arguments, failing):
    _testcapi.set_nomemory(failing, failing + 1)
    try:
        function(*arguments)
    except MemoryError:
        return False
    finally:
        _testcapi.remove_mem_hooks()
    return True


def fail_pythons(name, function, arguments):
    """The same for the objects that the binding makes."""

    def each_in_turn():
        # Python does without some memory that it is refused, so one success is not yet the end.
        outcomes = []
        while outcomes[-10:] != [True] * 10:
            gc.collect()  # Empties the free lists, from which objects come without an allocation.
            outcomes.append(attempt(function, arguments, len(outcomes)))
        return outcomes.count(False)

    allocations_left.value = -1
    failures = each_in_turn()
    references, blocks = reference_counts(function, arguments), array.array("q", [0] * 4)
    for turn in range(len(blocks)):
        each_in_turn()
        blocks[turn] = sys.getallocatedblocks()
    # A cache may grow once. A leak grows every time.
    assert any(after <= before for before, after in itertools.pairwise(blocks)), f"{name} leaks objects"
    assert (held.value, reference_counts(function, arguments)) == (0, references), f"{name} leaks"
    return failures


def main(path):
    encoder, folding = small_encoder(), small_encoder(surface=rn.Edits(1, alphabet="a "))
    folding.save(path)
    text, calls = ("Abt, aba", "wa"), core_calls()
    actions = {
        "build": lambda: small_encoder().fingerprint,
        "load": lambda: rn.Encoder.load(path).fingerprint,
        "encode": lambda: (encoder.encode([text]), folding.encode([text])),
        "reach": lambda: [list(encoder.reach(text, 1, surface=s).members()) for s in (None, Mischief())],
        "edit reach": lambda: list(folding.reach("at").members()),
        "objective": lambda: small_encoder(decoder=None).objective,
    }
    gc.freeze()
    failures = {name: fail_the_cores(action) for name, action in actions.items()}
    failures["other calls"] = sum(fail_the_cores(lambda f=f, a=a: type(f(*a))) for f, a in calls.values())
    failures["Python's"] = sum(fail_pythons(name, *call) for name, call in calls.items())
    print(json.dumps(failures))


if __name__ == "__main__":
    main(Path(sys.argv[1], "encoder"))
