import gc

import pytest


@pytest.fixture(autouse=True)
def quick_garbage_collection():
    """Each run of a Trainer collects garbage. Walking the objects of every library takes longer than a tiny run."""
    gc.freeze()
    yield
    gc.unfreeze()
