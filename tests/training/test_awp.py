import contextlib
import copy
import weakref

import pytest
import torch
from torch import nn

import robustnlp as rn
from robustnlp.training._weights import WeightPerturbation
from tests.small_transformers import small_model, small_tokenizer
from tests.training.support import (
    LSTM,
    METHODS,
    adversarial_gradient,
    assert_close,
    attached,
    differs,
    flat_gradient,
    flat_weights,
    harmless,
    hook_count,
    make_batch,
    plain_gradient,
    recorded_step,
    rows_of,
    tiny,
)
from tests.training.tasks import task
from tests.worlds import FICKLE_WEIGHTS, fickle_texts


def moved(model, batch, radius, delta=None):
    """A copy of the model, stepped as the textbook says."""
    model = copy.deepcopy(model)
    plain_gradient(model, batch, delta)
    with torch.no_grad():
        for weight in model.parameters():
            if weight.grad is not None and weight.grad.any():
                weight += radius * weight.norm() * weight.grad / weight.grad.norm()
    return model


@contextlib.contextmanager
def weights_in_each_pass(model):
    seen = []
    with model.get_input_embeddings().register_forward_pre_hook(lambda *_: seen.append(flat_weights(model))):
        yield seen


@pytest.mark.parametrize("name", ["classes", "tagging", "causal-lora", "answering", "regression"])
def test_it_gives_the_gradient_at_the_stepped_weights_where_the_loss_is_higher(device, name):
    model, batch = task(name, device)
    before, stepped = flat_weights(model), moved(model, batch, 0.01)
    statistics = rn.AWP(radius=0.01).attach(model).backward(batch)
    assert_close(flat_gradient(model), plain_gradient(stepped, batch))
    assert model(**batch).loss.item() < statistics.loss == pytest.approx(stepped(**batch).loss.item(), rel=1e-5)
    assert torch.equal(flat_weights(model), before)


def test_around_pgd_the_weights_climb_at_the_end_of_its_attack():
    model, batch = tiny(), make_batch()
    delta = recorded_step(rn.PGD(2, 0.3, 0), model, batch)[-1]
    expected = plain_gradient(moved(model, batch, 0.02, delta), batch, delta)
    assert_close(adversarial_gradient(rn.AWP(rn.PGD(2, 0.3, 0), radius=0.02), model, batch), expected)


@pytest.mark.parametrize("method", METHODS)
def test_it_adds_one_pass_to_any_method_and_at_radius_zero_nothing_else(method):
    found = []
    for adversary in (method(), harmless(rn.AWP, inner=method(), radius=0), rn.AWP(method(), radius=0.05)):
        model = tiny(dropout=0.1)
        with weights_in_each_pass(model) as seen:
            found.append((adversarial_gradient(adversary, model, make_batch()), len(seen)))
        assert torch.equal(flat_weights(model), flat_weights(tiny()))
    (alone, passes), (still, _), (attacked, more_passes) = found
    assert_close(still, alone)
    assert differs(attacked, alone)
    assert more_passes == passes + 1


def test_accumulated_gradients_are_added_to_and_do_not_steer_the_step():
    model, adversary = tiny(), rn.AWP(radius=0.05)
    halves = [rows_of(make_batch(), rows) for rows in (slice(2), slice(2, 4))]
    expected = sum(plain_gradient(moved(model, half, 0.05), half) for half in halves) / 2
    adversary.attach(model)
    for half in halves:
        adversary.backward(half, accumulate=2)
    assert_close(flat_gradient(model), expected)


def test_infoberts_critic_is_trained_and_saved_under_accumulation():
    model, adversary = tiny(), rn.AWP(inner := rn.InfoBERT(2, anchor=1))
    optimizer, before = attached(adversary, model, rate=1), flat_weights(inner.critic)
    for _ in range(5):
        adversary.backward(make_batch(), accumulate=5)
    optimizer.step()
    assert differs(flat_weights(inner.critic), before)
    assert_close(adversary.state_dict(), inner.state_dict())


def test_under_autocast_each_pass_sees_the_weights_as_they_are(device):
    model, batch = tiny(device=device), make_batch(device)
    # Only the linear layers, whose low-precision copies autocast keeps.
    for module in model.modules():
        module.requires_grad_(isinstance(module, nn.Linear))
    expected = rn.AWP(radius=0.1).attach(model).backward(batch).loss
    with torch.autocast(device, torch.bfloat16):
        clean = model(**batch).loss.item()
        attacked = rn.AWP(radius=0.1).attach(model).backward(batch).loss
        assert model(**batch).loss.item() == clean
    assert clean + 0.2 < attacked == pytest.approx(expected, rel=0.03)


@pytest.mark.parametrize("scale", [2.0**16, 2.0**127])
def test_a_loss_scale_cancels_and_an_overflow_moves_nothing(scale):
    model, batch, scaler = tiny(), make_batch(), torch.amp.GradScaler("cpu", init_scale=scale)
    expected = adversarial_gradient(adversary := rn.AWP(radius=0.05), model, batch)
    model.zero_grad()
    with weights_in_each_pass(model) as seen:
        adversary.backward(batch, scaler=scaler, accumulate=1 if scale < 1e9 else 1e-3)
    if scale < 1e9:
        assert_close(flat_gradient(model) / scale, expected)
    else:
        assert torch.equal(*seen)


@pytest.mark.parametrize("error", [RuntimeError("out of memory"), KeyboardInterrupt()])
@pytest.mark.parametrize("failing_pass", [0, 1, 2])
@pytest.mark.parametrize("in_backward", [False, True])
def test_the_weights_are_restored_when_a_pass_raises(error, failing_pass, in_backward):
    model, (ids, mask, labels) = LSTM(), make_batch().values()
    adversary, before, passes = rn.AWP(rn.FGM(), radius=0.3).attach(model), flat_weights(model), iter(range(9))

    def fail(*_):
        assert torch.equal(flat_weights(model), before) == (failing_pass == 0)
        raise error

    def loss():
        logits = model(ids, mask)
        if next(passes) == failing_pass:
            logits.register_hook(fail) if in_backward else fail()
        return nn.functional.cross_entropy(logits, labels)

    with pytest.raises(type(error)):
        adversary.backward(loss, mask=mask)
    assert torch.equal(flat_weights(model), before)
    assert hook_count(model) == 0
    assert adversary.backward(loss, mask=mask).relative_norm > 0


def test_each_saved_weight_takes_the_place_of_a_gradient(monkeypatch):
    model, copies = LSTM(), []
    perturbation = WeightPerturbation(model, 0.1)
    gradients = [torch.ones_like(weight) for weight in perturbation.weights]
    alive, clone = [weakref.ref(gradient) for gradient in gradients], torch.Tensor.clone

    def counted(tensor):
        alive.append(weakref.ref(made := clone(tensor)))
        copies.append(sum(reference() is not None for reference in alive))
        return made

    monkeypatch.setattr(torch.Tensor, "clone", counted)
    perturbation.climb(gradients)
    assert copies == [len(perturbation.weights)] * len(perturbation.weights)
    perturbation.restore()
    assert not any(reference() is not None for reference in alive)


def test_sparse_gradients():
    dense, sparse, (ids, mask, labels) = LSTM(), LSTM(), make_batch().values()
    sparse.words.sparse = True
    losses = [
        rn.AWP()
        .attach(model)
        .backward(lambda m=model: nn.functional.cross_entropy(m(ids, mask), labels), mask=mask)
        .loss
        for model in (dense, sparse)
    ]
    assert losses[0] == pytest.approx(losses[1])


@pytest.mark.parametrize("adversary", [rn.AWP(rn.FGM(), flood=9), rn.AWP(rn.FGM(flood=9))])
def test_flooding_turns_the_gradient_round_and_not_the_step(adversary):
    expected = adversarial_gradient(rn.AWP(rn.FGM()), tiny(), make_batch())
    with pytest.warns(UserWarning, match="every pass is flooded"):
        assert_close(adversarial_gradient(adversary, tiny(), make_batch()), -expected)


def test_reentrant_checkpointing_is_refused_even_behind_frozen_embeddings():
    model, batch = task("causal-lora")
    expected = adversarial_gradient(rn.AWP(), model, batch)
    model.activation_checkpointing_enable({"use_reentrant": False})
    assert_close(adversarial_gradient(rn.AWP(), model, batch), expected)
    model.activation_checkpointing_enable({"use_reentrant": True})
    with pytest.raises(ValueError, match="'use_reentrant': False"):
        adversarial_gradient(rn.AWP(), model, batch)


def test_it_runs_inside_worst_case_and_not_around_it():
    encoder = rn.Encoder.build(FICKLE_WEIGHTS, gamma=0.85)
    model = small_model(hidden_dropout_prob=0.0, attention_probs_dropout_prob=0.0)
    plain, attacked = (rn.WorstCase(encoder, inner).attach(model) for inner in (None, rn.AWP()))
    batch = plain.collator(small_tokenizer())([(text, 0) for text in fickle_texts(2, 3)])
    assert attacked.backward(batch).loss > plain.backward(batch).loss
    with pytest.raises(ValueError, match=r"WorstCase\(encoder, AWP\(\)\)"):
        rn.AWP(plain)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"inner": rn.PGD}, "embedding-space method"),
        ({"inner": rn.AWP()}, "embedding-space method"),
        ({"radius": -1}, "radius"),
        ({"inner": rn.PGD(flood=0.1), "flood": 0.2}, "two flood levels"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(ValueError, match=message):
        rn.AWP(**settings)
