import gc
import os
import shutil
import signal
import sys
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# A shell starts a background job with Ctrl-C ignored, and the tests that send it would then never end.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def fresh_accelerator():
    """accelerate keeps its device and precision in the process and its environment. Any Trainer sets them, and which
    tests share a process differs from run to run."""
    with mock.patch.dict(os.environ):
        yield
    if state := sys.modules.get("accelerate.state"):
        state.AcceleratorState._reset_state(reset_partial_state=True)


@pytest.fixture
def no_garbage_collection():
    """A collection runs finalizers and Hypothesis's callback at any moment, even inside a call into the core. They drop
    references, handle signals that the core ignored, and swallow the exception that a handler raises."""
    gc.disable()
    yield
    gc.enable()


@pytest.fixture(scope="module")
def own_logging():
    """For code that silences transformers for good, which would hide its noise from later tests."""
    from robustnlp._quiet import quiet_transformers

    with quiet_transformers():
        yield


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real data sets, which is not part of the repository."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real data sets are not in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def english():
    """The default encoder."""
    import robustnlp

    return robustnlp.Encoder.build()


@pytest.fixture(scope="session")
def masked_model(tmp_path_factory):
    """The folder of a small, random masked language model."""
    from tests.small_transformers import save_masked_model

    folder = tmp_path_factory.mktemp("masked_model")
    save_masked_model(folder)
    return folder


@pytest.fixture(params=["ngram", "neural", "own"])
def decoder(request):
    """Each kind in turn."""
    import robustnlp
    from tests.worlds import ByNeighbours

    if request.param == "neural":
        return robustnlp.NeuralDecoder(request.getfixturevalue("masked_model"))
    return ByNeighbours() if request.param == "own" else "ngram"


@pytest.fixture(scope="session")
def stand_ins(tmp_path_factory):
    from tests.stand_ins import fill

    folder = tmp_path_factory.mktemp("stand_ins")
    fill(folder)
    return folder


@pytest.fixture
def among_stand_ins(stand_ins, tmp_path, monkeypatch):
    """Works in a copy of the small models and files that the docs name, with a short list of words."""
    from tests.stand_ins import shorten_word_lists

    monkeypatch.chdir(shutil.copytree(stand_ins, tmp_path / "work"))
    shorten_word_lists(monkeypatch)
