"""Autocast, loss scaling and gradients that are not finite."""

import math

import accelerate
import pytest
import torch

import robustnlp as rn
from tests.training.support import (
    METHODS,
    adversarial_gradient,
    assert_close,
    attached,
    flat_gradient,
    flat_weights,
    make_batch,
    norms,
    recording,
    tiny,
)


@pytest.mark.parametrize("method", METHODS)
def test_loss_scaling_changes_only_the_scale(device, method):
    batch = make_batch(device)
    expected = adversarial_gradient(method(flood=5), tiny(device=device), batch)
    model, adversary = tiny(device=device), method(flood=5)
    attached(adversary, model)
    torch.manual_seed(1)
    assert adversary.backward(batch, scaler=torch.amp.GradScaler(device, 1024.0)).flooded == 1
    assert_close(flat_gradient(model) / 1024, expected)


@pytest.mark.parametrize("method", METHODS)
def test_a_scaled_run_survives_overflow(device, method):
    model, batch, adversary = tiny(device=device), make_batch(device), method()
    optimizer, scaler = attached(adversary, model), torch.amp.GradScaler(device, 2.0**40, backoff_factor=2.0**-16)
    updated = []
    with recording(model) as deltas:
        for _ in range(4):
            before = flat_weights(model)
            with torch.autocast(device, torch.float16):
                adversary.backward(batch, scaler=scaler)
            scaler.step(optimizer)
            scaler.update()
            model.zero_grad()
            updated.append(not torch.equal(flat_weights(model), before))
    assert updated == [False, False, True, True]
    assert all(tensor.isfinite().all() for tensor in [*deltas, flat_weights(model), *adversary.state_dict().values()])


def test_ascents_are_scaled_too_or_half_precision_would_lose_them():
    model, batch = tiny(), make_batch()
    adversary = rn.PGD(steps=1, step_size=0.1, init=0).attach(model)

    class Owner:
        scaler = torch.amp.GradScaler("cpu", 2.0**36)

        def backward(self, loss):
            self.scaler.scale(loss).backward()

    def step_lengths(**keywords):
        with recording(model) as deltas, torch.autocast("cpu", torch.float16):
            adversary.backward(lambda: 1e-10 * model(**batch).loss, mask=batch["attention_mask"], **keywords)
        return norms(deltas[-1]).tolist()

    assert step_lengths() == [0] * 4
    assert step_lengths(scaler=Owner.scaler) == pytest.approx([0.1] * 4, rel=1e-3)
    assert step_lengths(backward=Owner().backward) == pytest.approx([0.1] * 4, rel=1e-3)


@pytest.mark.parametrize("method", METHODS)
def test_bfloat16_autocast_stays_near_single_precision(device, method):
    batch = make_batch(device)
    expected = adversarial_gradient(method(), tiny(device=device), batch)
    with torch.autocast(device, torch.bfloat16):
        gradient = adversarial_gradient(method(), tiny(device=device), batch)
    assert 0 < (gradient - expected).norm() < 0.15 * expected.norm()


def test_small_steps_are_not_rounded_away_under_autocast(device):
    model = tiny(device=device)
    with recording(model) as deltas, torch.autocast(device, torch.bfloat16):
        rn.PGD(steps=1, step_size=1e-4, init=0).attach(model).backward(make_batch(device))
    assert norms(deltas[-1]).tolist() == pytest.approx([1e-4] * 4, rel=0.01)


def test_half_precision_embeddings_train_with_a_warning():
    model = tiny().bfloat16()
    with pytest.warns(UserWarning, match="rounds small perturbations away"):
        assert adversarial_gradient(rn.FreeLB(), model, make_batch()).any()


@pytest.mark.parametrize("method", METHODS)
def test_a_double_precision_model(method):
    expected = adversarial_gradient(method(), tiny(), make_batch())
    assert_close(adversarial_gradient(method(), tiny().double(), make_batch()).float(), expected)


@pytest.mark.parametrize("poison", [math.nan, math.inf])
@pytest.mark.parametrize("method", METHODS)
def test_one_examples_bad_gradient_stops_only_that_example(device, method, poison):
    model, adversary = tiny(device=device), method(radius=5)
    factor = torch.tensor([1, poison, 1, 1], device=device)[:, None, None]

    def poison_the_gradient(module, args, output):
        output.register_hook(lambda gradient: gradient * factor)

    model.bert.embeddings.register_forward_hook(poison_the_gradient)
    attached(adversary, model)
    with recording(model) as deltas:
        adversary.backward(make_batch(device))
    assert (norms(deltas[-1] - deltas[-2]) > 1e-3).tolist() == [True, False, True, True]
    assert all(tensor.isfinite().all() for tensor in [*deltas, *adversary.state_dict().values()])


@pytest.mark.parametrize("method", METHODS)
def test_accelerates_backward_divides_by_its_own_count_once(method):
    batch = make_batch()
    expected = adversarial_gradient(method(flood=0.5), tiny(), batch)
    accelerator = accelerate.Accelerator(cpu=True, gradient_accumulation_steps=4)
    model, adversary = tiny(), method(flood=0.5)
    model, optimizer = accelerator.prepare(model, torch.optim.SGD(model.parameters()))
    adversary.attach(model, optimizer)
    torch.manual_seed(1)
    adversary.backward(batch, backward=accelerator.backward)
    assert_close(flat_gradient(model), expected / 4)
