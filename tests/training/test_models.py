"""Every method trains every kind of model."""

import copy

import pytest
import torch
import transformers
from torch import nn

import robustnlp as rn
from tests.training.support import (
    LSTM,
    METHODS,
    adversarial_gradient,
    assert_close,
    differs,
    flat_gradient,
    harmless,
    make_batch,
    plain_gradient,
    recorded_step,
    tiny,
    unit_of_radius,
)

ARCHITECTURES = ["bert", "roberta", "distilbert", "deberta-v2", "deberta-v3", "modernbert", "llama", "albert"]


def check_that_it_learns(model, adversary, step, loss):
    optimizer = torch.optim.Adam(model.parameters(), 0.02)
    adversary.attach(model, optimizer)
    before = loss().item()
    for _ in range(12):
        assert step().relative_norm > 0
        optimizer.step()
        optimizer.zero_grad()
    assert loss() < 0.6 * before


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("name", ARCHITECTURES)
def test_a_transformer_learns(device, name, method):
    model, adversary = tiny(name, device), method(flood=0.01)
    batch = make_batch(device, pad=model.config.pad_token_id)
    check_that_it_learns(model, adversary, lambda: adversary.backward(batch), lambda: model(**batch).loss)


@pytest.mark.parametrize("method", METHODS)
def test_a_plain_lstm_learns_from_tuple_batches(device, method):
    model, adversary = LSTM().to(device), method(flood=0.01)
    ids, mask, labels = make_batch(device).values()

    def loss():
        return nn.functional.cross_entropy(model(ids, mask), labels)

    check_that_it_learns(model, adversary, lambda: adversary.backward(loss, mask=mask), loss)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("problem", ["multi_label_classification", "regression"])
def test_other_losses_than_cross_entropy(method, problem):
    model, adversary = tiny(problem_type=problem), method()
    batch = make_batch() | {"labels": torch.tensor([[1.0, 0, 1], [0, 0, 1], [1, 1, 0], [0, 1, 0]])}
    check_that_it_learns(model, adversary, lambda: adversary.backward(batch), lambda: model(**batch).loss)


@pytest.mark.parametrize("left", [False, True])
@pytest.mark.parametrize("name", ARCHITECTURES)
def test_the_hook_changes_nothing_else_about_the_model(name, left):
    model = tiny(name)
    batch = make_batch(left=left, pad=model.config.pad_token_id)
    unchanged = copy.deepcopy(batch)
    assert_close(adversarial_gradient(harmless(rn.FreeLB, radius=0), model, batch), plain_gradient(model, batch))
    torch.testing.assert_close(batch, unchanged)


@pytest.mark.parametrize("method", METHODS)
def test_a_multiple_choice_batch_is_perturbed_per_sequence(method):
    model = tiny(task=transformers.AutoModelForMultipleChoice)
    batch = {name: value.reshape(2, 2, -1) for name, value in make_batch().items()} | {"labels": torch.tensor([0, 1])}
    delta = recorded_step(method(radius=0.01), model, batch)[-1]
    assert_close(delta.norm(dim=(1, 2)), 0.01 * unit_of_radius(method, model, batch), 1e-5)


@pytest.mark.parametrize("method", METHODS)
def test_frozen_embeddings_are_attacked_all_the_same(method):
    model, batch = tiny(), make_batch()
    expected = recorded_step(method(), model, batch)[-1]
    model = tiny()
    model.bert.embeddings.requires_grad_(False)
    assert_close(recorded_step(method(), model, batch)[-1], expected)
    assert model.get_input_embeddings().weight.grad is None


@pytest.mark.parametrize("method", METHODS)
def test_a_closure_gives_what_a_batch_gives(device, method):
    model, batch = tiny(device=device), make_batch(device)
    expected = adversarial_gradient(method(), model, batch)
    model, adversary = tiny(device=device), method()
    adversary.attach(model, torch.optim.SGD(model.parameters()))
    torch.manual_seed(1)
    adversary.backward(lambda: model(**batch).loss, mask=batch["attention_mask"])
    assert_close(flat_gradient(model), expected)


class Weighted(transformers.BertForSequenceClassification):
    def forward(self, labels=None, **inputs):
        logits = super().forward(**inputs).logits
        return {"loss": nn.functional.cross_entropy(logits, labels, torch.tensor([1.0, 5, 9])), "logits": logits}


def test_a_models_own_loss_is_never_replaced():
    subclass, batch = Weighted(tiny().config), make_batch()
    replaced = tiny("llama")
    replaced.loss_function = lambda pooled_logits, **_: pooled_logits.square().mean()
    for model in (subclass, replaced):
        gradient = adversarial_gradient(harmless(rn.FreeLB, radius=0), model, batch)
        model.zero_grad()
        model(**batch)["loss"].backward()
        assert_close(gradient, flat_gradient(model))


def test_a_batch_without_a_mask_has_no_padding():
    batch = make_batch(lengths=(5, 5))
    del batch["attention_mask"]
    assert recorded_step(rn.FGM(), tiny(), batch)[-1].any(2).all()


def test_a_module_of_the_users_own_around_an_encoder():
    class Own(nn.Module):
        def __init__(self):
            super().__init__()
            self.encoder, self.head = tiny(task=transformers.AutoModel), nn.Linear(16, 3)

        def forward(self, ids, mask):
            return self.head(self.encoder(ids, mask).last_hidden_state[:, 0])

    model, adversary, (ids, mask, labels) = Own(), rn.InfoBERT(), make_batch().values()

    def loss():
        return nn.functional.cross_entropy(model(ids, mask), labels)

    check_that_it_learns(model, adversary, lambda: adversary.backward(loss, mask=mask), loss)


class Noise(rn.Adversary):
    """A researcher's own method: the sign of the gradient, from a random point."""

    def passes(self, step):
        delta = 0.01 * step.zeros().normal_() * step.mask[..., None]
        step.train(delta + 0.02 * step.gradient(delta).sign() * step.mask[..., None])


def test_an_adversary_of_the_users_own_gets_flooding_and_statistics():
    model, batch = tiny(), make_batch()
    deltas = recorded_step(Noise(flood=50), model, batch)
    gradient = flat_gradient(model)
    assert differs(deltas[1], deltas[0])
    assert_close(gradient, -plain_gradient(model, batch, deltas[1]))
    assert Noise(flood=50).attach(model).backward(batch).flooded == 1
