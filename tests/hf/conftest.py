import gc
import os
from unittest import mock

import pytest
from accelerate.state import AcceleratorState


@pytest.fixture(autouse=True)
def fresh_accelerator():
    """accelerate keeps its device and precision in the process and its environment."""
    with mock.patch.dict(os.environ):
        yield
    AcceleratorState._reset_state(reset_partial_state=True)


@pytest.fixture(autouse=True)
def quick_garbage_collection():
    """Each run of a Trainer collects garbage. Walking the objects of every library takes longer than a tiny run."""
    gc.freeze()
    yield
    gc.unfreeze()
