import pytest
import torch

from robustnlp.training import _ascent

NEEDS_CUDA = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")


@pytest.fixture(params=["core", "torch", pytest.param("cuda", marks=NEEDS_CUDA)])
def device(request, monkeypatch):
    """Runs a test on the C core, on the PyTorch path with CPU tensors, and on a GPU."""
    if request.param == "torch":
        monkeypatch.setattr(_ascent, "runs_in_core", lambda tensor: False)
    return "cuda" if request.param == "cuda" else "cpu"
