import copy
import math
from pathlib import Path

import pytest
import safetensors.torch
import torch
from torch import nn

import robustnlp as rn
from tests.training.support import METHODS, attached, flat_weights, make_batch, tiny

FIXTURES = Path(__file__).parent / "fixtures"


def start(method, device, seed):
    model, adversary = tiny(device=device, dropout=0.1), method()
    torch.manual_seed(seed)
    optimizer = torch.optim.Adam(model.parameters(), 0.01)
    return model, optimizer, adversary.attach(model, optimizer)


def train(model, optimizer, adversary):
    torch.manual_seed(5)
    for seed in range(2):
        adversary.backward(make_batch(model.device, (9, 8, 9, 7), seed=seed))
        optimizer.step()
        optimizer.zero_grad()


@pytest.mark.parametrize("method", METHODS)
def test_a_resumed_run_is_the_run_that_was_never_stopped(device, method):
    first, second = start(method, device, 1), start(method, device, 2)
    train(*first)
    for saved, resumed in zip(first, second, strict=True):
        resumed.load_state_dict(copy.deepcopy(saved.state_dict()))
    torch.testing.assert_close(second[2].state_dict(), first[2].state_dict(), rtol=0, atol=0)
    train(*first)
    train(*second)
    tolerance = {"rtol": 0, "atol": 0 if device == "cpu" else 1e-3}
    torch.testing.assert_close(flat_weights(second[0]), flat_weights(first[0]), **tolerance)
    torch.testing.assert_close(second[2].state_dict(), first[2].state_dict(), **tolerance)


@pytest.mark.parametrize(("method", "name"), [(rn.TAVAT, "vocabulary"), (rn.InfoBERT, "critic.0.weight")])
def test_the_state_is_a_copy(method, name):
    model, optimizer, adversary = start(method, "cpu", 0)
    state = adversary.state_dict()
    train(model, optimizer, adversary)
    assert not torch.equal(adversary.state_dict()[name], state[name])


@pytest.mark.parametrize("method", [rn.TAVAT, rn.InfoBERT])
def test_format_1_is_still_read(method):
    saved = safetensors.torch.load_file(FIXTURES / f"{method.__name__.lower()}-format-1.safetensors")
    attached(adversary := method(), nn.Sequential(nn.Embedding(3, 1), nn.Linear(1, 2)))
    adversary.load_state_dict(saved)
    torch.testing.assert_close(adversary.state_dict(), saved, rtol=0, atol=0)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format_version": torch.tensor(2)}, "has format 2"),
        ({"vocabulary": torch.zeros(40, 16)}, "another method"),
        ({"critic.2.bias": torch.zeros(2)}, "another model"),
        ({"critic.2.bias": torch.tensor([math.nan])}, "not finite"),
        ({"critic.2.bias": [0.0]}, "dict of tensors"),
    ],
)
def test_a_state_that_does_not_fit_changes_nothing(changes, message):
    adversary = start(rn.InfoBERT, "cpu", 1)[2]
    before = adversary.state_dict()
    with pytest.raises(ValueError, match=message):
        adversary.load_state_dict(start(rn.InfoBERT, "cpu", 2)[2].state_dict() | changes)
    torch.testing.assert_close(adversary.state_dict(), before, rtol=0, atol=0)


def test_state_needs_a_model():
    with pytest.raises(ValueError, match="attach"):
        rn.TAVAT().state_dict()
