"""Tagging, language models, question answering, multiple choice and regression, in a plain loop."""

import contextlib
import math

import pytest
import torch
import transformers
from torch import nn

import robustnlp as rn
from tests.training.support import (
    METHODS,
    adversarial_gradient,
    assert_close,
    attached,
    flat_gradient,
    harmless,
    hook_count,
    make_batch,
    recorded_step,
    recording,
    rows_of,
    tiny,
    unit_of_radius,
)
from tests.training.tasks import TASKS, prompt, task

ATTACK = rn.PGD(2, 0.05, 0)


@pytest.mark.parametrize("name", TASKS)
def test_an_adversary_raises_the_loss_and_without_one_the_gradient_is_the_models_own(name):
    model, batch = task(name)
    (loss := model(**batch).loss).backward()
    expected = flat_gradient(model)
    assert_close(adversarial_gradient(harmless(rn.FreeLB, steps=2, radius=0), model, batch), expected)
    clean, once, twice = rn.FreeLB(3, 0.01, 0).attach(model).backward(batch).losses
    assert twice > once > clean == pytest.approx(loss.item(), rel=1e-5)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("name", ["tagging", "causal-lora", "seq2seq-bart", "answering", "choice", "regression"])
def test_every_method_lowers_the_loss(name, method):
    (model, batch), adversary = task(name), method()
    optimizer, before = attached(adversary, model, rate=0.002), model(**batch).loss
    assert adversary.backward(batch).relative_norm > 0
    optimizer.step()
    assert model(**batch).loss < before


def test_accumulating_by_labelled_tokens_gives_the_whole_batchs_gradient():
    model, batch = task("tagging")
    expected = adversarial_gradient(adversary := rn.FreeLB(2, init=0), model, batch)
    model.zero_grad()
    counts = (batch["labels"] != -100).sum(1)
    for row, count in enumerate(counts):
        adversary.backward(rows_of(batch, [row]), accumulate=counts.sum() / count)
    assert_close(flat_gradient(model), expected)


@pytest.mark.parametrize("name", TASKS)
def test_the_clean_loss_is_the_models_own_however_the_data_is_split(name):
    model, batch = task(name)
    whole = rn.robust_loss(model, [batch], ATTACK)
    apart = rn.robust_loss(model, (rows_of(batch, [row]) for row in (2, 1, 0, 3)), ATTACK)
    assert vars(apart) == pytest.approx(vars(whole), rel=1e-4, nan_ok=True)
    assert whole.loss > whole.clean_loss == pytest.approx(model(**batch).loss.item(), rel=1e-5)
    assert math.isnan(whole.accuracy) if name == "regression" else whole.accuracy <= whole.clean_accuracy


@pytest.mark.parametrize("name", ["tagging", "causal", "seq2seq", "answering"])
def test_the_robust_loss_is_the_loss_that_the_same_attack_trains_on(device, name):
    model, batch = task(name, device)
    attack = rn.PGD(2, 0.05, 0, last_iterate=True)
    expected = attack.attach(model).backward(batch).loss
    assert rn.robust_loss(model, [batch], attack).loss == pytest.approx(expected, rel=1e-4)


def test_accuracy_counts_labelled_tokens_and_survives_overconfidence():
    model, batch = task("tagging")
    batch["labels"] = model(**batch).logits.argmax(2).masked_fill(batch["labels"] == -100, -100)
    batch["labels"][0, :3] = (batch["labels"][0, :3] + 1) % 3
    scores = rn.robust_loss(model, [batch], rn.PGD(4, 0.5, 0))
    assert (scores.clean_accuracy, scores.examples) == (pytest.approx(15 / 18), 3)
    assert scores.accuracy < scores.clean_accuracy
    with torch.no_grad():
        model.classifier.weight *= 1e5
    assert rn.robust_loss(model, [rows_of(batch, [2, 3])], rn.PGD(4, 0.5, 0)).accuracy < 1


def test_an_answer_is_right_only_if_both_ends_are():
    model, batch = task("answering")
    output = model(**batch)
    batch |= {"start_positions": output.start_logits.argmax(1), "end_positions": output.end_logits.argmax(1)}
    batch["end_positions"][0] = (batch["end_positions"][0] + 1) % 8
    assert rn.robust_loss(model, [batch], ATTACK).clean_accuracy == 0.75


def test_a_module_of_the_users_own_that_shifts_and_labels_that_are_already_shifted():
    class Own(nn.Module):
        def __init__(self, inner):
            super().__init__()
            self.inner = inner

        def forward(self, **batch):
            return self.inner(**batch)

    model, batch = task("causal")
    expected = rn.robust_loss(model, [batch], ATTACK)
    assert rn.robust_loss(Own(model), [batch], ATTACK) == expected
    moved = nn.functional.pad(batch["labels"][:, 1:], (0, 1), value=-100)
    assert rn.robust_loss(model, [batch | {"shift_labels": moved}], ATTACK) == expected


def test_the_monitor_does_not_prefer_a_tagger_that_always_gives_the_commonest_tag():
    model, batch = task("tagging")
    constant, _ = task("tagging")
    with torch.no_grad():
        batch["labels"] = model(**batch).logits.argmax(2).masked_fill(batch["labels"] == -100, -100)
        constant.classifier.weight *= 1e-3
        constant.classifier.bias[batch["labels"][batch["labels"] >= 0].mode().values] = 9
    monitor = rn.Monitor([batch], [batch, rows_of(batch, (slice(None), slice(5)))], rn.PGD(4, 2.0, 0))
    steady, useful = monitor.record(constant), monitor.record(model)
    assert steady["held_out_robust_accuracy"] > useful["held_out_robust_accuracy"]
    assert monitor.best is useful


@pytest.mark.parametrize("method", METHODS)
def test_only_the_chosen_tokens_are_perturbed(device, method):
    (model, batch), adversary = task("causal", device), method()
    attached(adversary, model)
    with recording(model) as deltas:
        adversary.backward(batch, perturb=prompt)
    assert torch.equal(deltas[-1].any(2), prompt(batch) & (batch["attention_mask"] == 1))
    assert flat_gradient(model).isfinite().all()


@pytest.mark.parametrize("name", ["causal", "choice", "classes"])
def test_the_monitor_attacks_only_the_chosen_tokens(name):
    model, batch = task(name)
    monitor = rn.Monitor([batch], [batch], ATTACK, perturb=lambda given: given["attention_mask"].cumsum(-1) == 1)
    with recording(model) as deltas:
        record = monitor.record(model)
    assert any(delta[:, 0].any() for delta in deltas)
    assert not any(delta[:, 1:].any() for delta in deltas)
    assert record["held_out_clean_loss"] < record["held_out_robust_loss"] < rn.robust_loss(model, [batch], ATTACK).loss


def test_slips_in_choosing_tokens():
    model, batch = task("seq2seq")
    adversary = rn.TAVAT().attach(model)
    with pytest.raises(ValueError, match=r"the input's shape, \(4, 8\), not shape \(4, 5\)"):
        adversary.backward(batch, perturb=prompt)
    with pytest.raises(ValueError, match="takes a function"):
        adversary.backward(batch, perturb=batch["attention_mask"])
    with pytest.raises(ValueError, match="let mask= mark"):
        adversary.backward(lambda: model(**batch), mask=batch["attention_mask"], perturb=prompt)
    with pytest.warns(UserWarning, match="marks no real token"):
        assert adversary.backward(batch, perturb=lambda given: given["attention_mask"] == 0).relative_norm == 0


@contextlib.contextmanager
def inputs_of(layer):
    seen = []
    with layer.register_forward_pre_hook(lambda _, args: seen.append(args[0].detach())):
        yield seen


@pytest.mark.parametrize("one_module", [False, True])
@pytest.mark.parametrize("name", ["seq2seq", "seq2seq-bart"])
def test_the_encoders_input_is_perturbed_and_the_decoders_is_not(name, one_module):
    model, batch = task(name)
    if one_module:
        model.set_input_embeddings(model.get_input_embeddings())
    encoder, decoder = model.get_encoder(), model.get_decoder()
    assert (encoder.embed_tokens is decoder.embed_tokens) == one_module
    first = [part.block[0] if name == "seq2seq" else part.layers[0] for part in (encoder, decoder)]
    model(**batch)
    hooks = hook_count(model)
    with inputs_of(first[0]) as encoded, inputs_of(first[1]) as decoded:
        rn.FGM().attach(model).backward(batch)
    assert (torch.equal(*encoded), torch.equal(*decoded), hook_count(model)) == (False, True, hooks)
    attached(adversary := rn.InfoBERT(2), model)
    assert adversary.backward(batch).relative_norm > 0


@pytest.mark.parametrize("adversary", [rn.SMART(step_size=1), rn.Consistency()], ids=["SMART", "Consistency"])
def test_a_distance_compares_the_targets_tokens_and_not_its_padding(adversary):
    model, batch = task("seq2seq")
    padded = batch | {"labels": nn.functional.pad(batch["labels"], (0, 3), value=-100)}
    assert padded["labels"].shape == batch["input_ids"].shape
    assert_close(*(adversarial_gradient(adversary, model, given) for given in (padded, batch)))


def test_a_closure_may_look_the_encoders_input_up_in_the_shared_table():
    model, batch = task("seq2seq")
    expected = rn.FGM().attach(model).backward(batch)
    ids = batch.pop("input_ids")

    def loss():
        return model(inputs_embeds=model.get_input_embeddings()(ids), **batch).loss

    assert rn.FGM().attach(model).backward(loss, mask=batch["attention_mask"]) == expected


@pytest.mark.parametrize("name", ["bart", "t5"])
def test_bart_and_t5_classifiers_need_no_embedding_named(name):
    model = tiny(name)
    clean, attacked = rn.FGM(0.01).attach(model).backward(make_batch(pad=model.config.pad_token_id)).losses
    assert attacked > clean


@pytest.mark.parametrize("lengths", [(4, 2, 3, 4), (6, 2, 3, 4)])
@pytest.mark.parametrize("method", METHODS)
def test_xlnet_is_perturbed_per_example_at_every_shape(method, lengths):
    model, batch = tiny("xlnet"), make_batch(lengths=lengths, left=True)
    delta = recorded_step(method(radius=0.01), model, batch)[-1].transpose(0, 1)
    assert torch.equal(delta.any(2), batch["attention_mask"] == 1)
    assert_close(delta.norm(dim=(1, 2)), 0.01 * unit_of_radius(method, model, batch), 1e-5)


def test_xlnets_robust_loss_does_not_depend_on_the_shape():
    model = tiny("xlnet", task=transformers.AutoModelForSequenceClassification)
    batch = make_batch(lengths=(4, 2, 3, 4), left=True)
    apart = rn.robust_loss(model, [rows_of(batch, slice(1)), rows_of(batch, slice(1, 4))], ATTACK)
    assert vars(rn.robust_loss(model, [batch], ATTACK)) == pytest.approx(vars(apart), rel=1e-4)
