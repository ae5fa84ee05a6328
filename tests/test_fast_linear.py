import pytest
import torch
from torch.nn.functional import linear

from robustnlp import _fast_linear

pytestmark = pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="this PyTorch has no oneDNN")

LAYERS = {
    "plain": lambda x, w, b: linear(x, w, b[:8]),
    "no bias": lambda x, w, b: linear(x, w),
    "changed in place": lambda x, w, b: linear(x, w, b[:8]).relu_(),
    "strided bias": lambda x, w, b: linear(x, w, b[::2]),
    "expanded bias": lambda x, w, b: linear(x, w, b[:1].expand(8)),
    "strided input": lambda x, w, b: linear(x.transpose(0, 1), w),
    "transposed weight": lambda x, w, b: linear(x, w.t()),
    "weight from the input": lambda x, w, b: linear(x, w * x.mean()),
}


@pytest.mark.parametrize("name", LAYERS)
def test_values_and_input_gradients_are_pytorchs_own(monkeypatch, name):
    monkeypatch.setattr(_fast_linear, "_pays", lambda: True)
    torch.manual_seed(0)
    inputs, weight, bias = torch.randn(5, 9, 8, requires_grad=True), torch.randn(8, 8), torch.randn(16)

    def run():
        output = LAYERS[name](inputs, weight, bias)
        return output, *torch.autograd.grad(output.sin().sum(), inputs)

    with _fast_linear.fast_linear():
        found = run()
    torch.testing.assert_close(found, run(), atol=1e-4, rtol=1e-4)


def test_it_is_really_used(monkeypatch):
    monkeypatch.setattr(_fast_linear, "_pays", lambda: True)
    monkeypatch.setattr(_fast_linear, "_product", lambda inputs, weight, bias: torch.full((len(inputs), 8), 7.0))
    with _fast_linear.fast_linear():
        assert (torch.nn.Linear(8, 8)(torch.ones(40, 8)) == 7).all()
