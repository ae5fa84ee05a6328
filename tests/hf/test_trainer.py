import json
from unittest import mock

import peft
import pytest
import torch
import transformers
from torch import nn

import robustnlp as rn
from tests.hf.support import arguments, examples, trained
from tests.training.staircase import LEVEL, stairs
from tests.training.support import (
    METHODS,
    assert_close,
    attached,
    differs,
    flat_weights,
    harmless,
    recording,
    tiny,
)


def looped(model, adversary, count=16, accumulate=1, **keywords):
    """The weights after the same training in a plain loop."""
    torch.manual_seed(42)
    optimizer = attached(adversary, model)
    batches = list(torch.utils.data.DataLoader(examples(count), 4))
    for start in range(0, len(batches), accumulate):
        together = batches[start : start + accumulate]
        for batch in together:
            adversary.backward(batch, accumulate=len(together), **keywords)
        optimizer.step()
        optimizer.zero_grad()
    return flat_weights(model)


def deterministic(method, **settings):
    return method(**settings) if method in (rn.FGM, rn.Consistency) else method(init=0, **settings)


def test_the_stock_trainer_multiplies_a_classifiers_gradient_by_the_accumulation_count(tmp_path):
    """If this fails, transformers has mended it, and the docs should no longer warn of it."""
    start, moves = flat_weights(tiny()), []
    for size, accumulate in [(16, 1), (4, 4)]:
        settings = arguments(tmp_path, per_device_train_batch_size=size, gradient_accumulation_steps=accumulate)
        transformers.Trainer(model := tiny(), settings, train_dataset=examples()).train()
        moves.append(flat_weights(model) - start)
    assert_close(moves[1], 4 * moves[0])


@pytest.mark.parametrize("name", ["bert", "llama"])
@pytest.mark.parametrize("method", [None, rn.PGD, rn.FGM, rn.FreeLB, rn.Consistency])
def test_accumulation_equals_a_larger_batch(tmp_path, name, method):
    whole = trained(tiny(name), method and deterministic(method), tmp_path, per_device_train_batch_size=8)
    halves = trained(tiny(name), method and deterministic(method), tmp_path, gradient_accumulation_steps=2)
    assert_close(flat_weights(halves.model), flat_weights(whole.model))
    assert halves.state.log_history[-1]["train_loss"] == pytest.approx(whole.state.log_history[-1]["train_loss"])


@pytest.mark.parametrize("method", [rn.PGD, rn.FGM, rn.FreeLB, rn.TAVAT, rn.Consistency])
@pytest.mark.parametrize("flood", [0.6, 9])
def test_it_equals_a_plain_loop_with_flooding_and_a_short_last_group(tmp_path, method, flood):
    trainer = trained(tiny(), deterministic(method, flood=flood), tmp_path, count=20, gradient_accumulation_steps=3)
    assert_close(flat_weights(trainer.model), looped(tiny(), deterministic(method, flood=flood), 20, 3))


@pytest.mark.parametrize("inner", [None, rn.TAVAT])
def test_awp_equals_a_plain_loop_and_resumes(tmp_path, inner):
    def run(**settings):
        adversary = rn.AWP(inner and inner(init=0), radius=0.05)
        return flat_weights(trained(tiny(), adversary, tmp_path, gradient_accumulation_steps=2, **settings).model)

    weights = run(save_strategy="steps", save_steps=1)
    assert_close(weights, looped(tiny(), rn.AWP(inner and inner(init=0), radius=0.05), accumulate=2))
    assert torch.equal(run(resume=tmp_path / "checkpoint-1"), weights)
    assert 0 < (run(bf16=True) - weights).norm() < 0.2 * (weights - flat_weights(tiny())).norm()


def test_with_the_attack_off_it_is_the_stock_trainer_and_with_it_on_it_is_not(tmp_path):
    settings = {"optim": "adamw_torch", "learning_rate": 0.01, "max_grad_norm": 0.5, "adam_epsilon": 1e-4}
    transformers.Trainer(stock := tiny(dropout=0.1), arguments(tmp_path, **settings), train_dataset=examples()).train()
    off = trained(tiny(dropout=0.1), harmless(rn.FreeLB, init=0, step_size=0), tmp_path, **settings)
    on = trained(tiny(dropout=0.1), rn.FreeLB(init=0), tmp_path, **settings)
    assert_close(flat_weights(off.model), flat_weights(stock))
    assert differs(flat_weights(on.model), flat_weights(stock))


@pytest.mark.parametrize("method", METHODS)
def test_checkpointing_changes_nothing_and_bfloat16_little(tmp_path, method):
    start = flat_weights(tiny())
    expected = flat_weights(trained(tiny(dropout=0.1), method(), tmp_path, count=4).model)
    checkpointed = trained(tiny(dropout=0.1), method(), tmp_path, count=4, activation_checkpointing=True)
    assert checkpointed.model.is_activation_checkpointing
    assert_close(flat_weights(checkpointed.model), expected)
    halved = trained(tiny(dropout=0.1), method(), tmp_path, count=4, bf16=True)
    assert 0 < (flat_weights(halved.model) - expected).norm() < 0.15 * (expected - start).norm()


@pytest.mark.parametrize("method", METHODS)
def test_lora_with_frozen_embeddings_checkpointing_and_bfloat16(tmp_path, method):
    model = peft.get_peft_model(tiny(), peft.LoraConfig(task_type="SEQ_CLS", r=2, target_modules=["value"]))
    before = {name: value.clone() for name, value in model.named_parameters()}
    with recording(model) as deltas:
        trained(model, method(), tmp_path, bf16=True, activation_checkpointing=True, gradient_accumulation_steps=2)
    assert (deltas[-1] - deltas[-2]).norm(dim=(1, 2)).min() > 0.01
    for name, value in model.named_parameters():
        assert torch.equal(value, before[name]) != value.requires_grad


def weighted(logits, labels):
    return nn.functional.cross_entropy(logits, labels, torch.tensor([1.0, 2, 4]), reduction="none")


class WeightedTrainer(rn.hf.Trainer):
    def compute_loss(self, model, inputs, return_outputs=False, num_items_in_batch=None):
        labels = inputs.pop("labels")
        return weighted(model(**inputs).logits, labels).mean()


def weighted_sum(outputs, labels, num_items_in_batch):
    return weighted(outputs.logits, labels).sum() / num_items_in_batch


def smoothed(logits, labels):
    return nn.functional.cross_entropy(logits, labels, label_smoothing=0.3)


@pytest.mark.parametrize(
    ("settings", "loss"),
    [
        ({"kind": WeightedTrainer}, weighted),
        ({"extras": {"compute_loss_func": weighted_sum}}, weighted),
        ({"label_smoothing_factor": 0.3}, smoothed),
    ],
)
def test_the_users_loss_is_the_one_attacked_and_flooded(tmp_path, settings, loss):
    def compute_loss(model, batch):
        return loss(model(**batch).logits, batch["labels"]).mean()

    trainer = trained(tiny(), rn.FreeLB(init=0, flood=0.8), tmp_path, gradient_accumulation_steps=2, **settings)
    expected = looped(tiny(), rn.FreeLB(init=0, flood=0.8), accumulate=2, compute_loss=compute_loss)
    assert_close(flat_weights(trainer.model), expected)


def test_logs_hold_the_raw_loss_and_the_attacks_statistics(tmp_path):
    first, *_ = trained(tiny(), rn.FreeLB(init=0, flood=9), tmp_path, logging_steps=1).state.log_history
    expected = rn.FreeLB(init=0, flood=9).attach(tiny()).backward(torch.utils.data.default_collate(examples()[:4]))
    assert [first["loss"], first["flooded"], first["relative_norm"]] == pytest.approx(
        [expected.loss, 1, expected.relative_norm]
    )


RESUMABLE = {"optim": "adamw_torch", "learning_rate": 0.01, "num_train_epochs": 2, "save_strategy": "steps"}


@pytest.mark.parametrize("step", [2, 4])
@pytest.mark.parametrize("method", [rn.FreeLB, rn.TAVAT, rn.InfoBERT])
def test_a_resumed_run_is_the_run_that_was_never_stopped(tmp_path, method, step):
    def run(folder, resume=None):
        extras = {"monitor": rn.Monitor(attack=rn.PGD(1), keep_best=None), "eval_dataset": examples(4, seed=1)}
        return trained(tiny(dropout=0.1), method(), folder, resume=resume, extras=extras, save_steps=2, **RESUMABLE)

    whole = run(tmp_path / "whole")
    resumed = run(tmp_path / "resumed", tmp_path / "whole" / f"checkpoint-{step}")
    assert torch.equal(flat_weights(resumed.model), flat_weights(whole.model))
    torch.testing.assert_close(resumed.adversary.state_dict(), whole.adversary.state_dict(), rtol=0, atol=0)
    assert resumed.monitor.history == whole.monitor.history


def test_a_checkpoint_without_the_adversarys_state_is_refused(tmp_path):
    trained(tiny(), rn.TAVAT(), tmp_path, save_steps=4, **RESUMABLE)
    folder = tmp_path / "checkpoint-4"
    with pytest.raises(ValueError, match="another method"):
        trained(tiny(), rn.InfoBERT(), tmp_path, resume=folder, **RESUMABLE)
    (folder / "adversary.safetensors").write_bytes(b"damaged")
    with pytest.raises(ValueError, match="cannot resume from"):
        trained(tiny(), rn.TAVAT(), tmp_path, resume=folder, **RESUMABLE)
    (folder / "adversary.safetensors").unlink()
    with pytest.raises(ValueError, match="is missing"):
        trained(tiny(), rn.TAVAT(), tmp_path, resume=folder, **RESUMABLE)
    assert trained(tiny(), rn.FreeLB(), tmp_path, resume=folder, **RESUMABLE).state.global_step == 8


@pytest.mark.parametrize("own_optimizer", [False, True])
def test_the_critic_is_trained_and_its_gradients_do_not_pile_up(tmp_path, own_optimizer):
    model, adversary, steps = tiny(), rn.InfoBERT(anchor=1), []

    class Mark(transformers.TrainerCallback):
        def on_step_end(self, *_, **__):
            steps.append(flat_weights(adversary.critic))
            adversary.critic[2].bias.grad.fill_(1e6)

    extras = {"optimizers": (torch.optim.SGD(model.parameters(), 0.1), None)} if own_optimizer else {}
    trained(model, adversary, tmp_path, extras=extras | {"callbacks": [Mark()]})
    assert 0 < (steps[-1] - steps[0]).norm() < 10


def test_the_monitor_logs_each_epoch_and_the_best_weights_come_back(tmp_path):
    monitor = rn.Monitor(attack=rn.PGD(2), keep_best="loss", train_examples=6)
    held_out = [example | {"labels": (example["labels"] + 1) % 3, "text": "unused"} for example in examples()]
    extras = {"monitor": monitor, "eval_dataset": held_out}
    settings = {"num_train_epochs": 3, "logging_steps": 4, "optim": "adamw_torch", "learning_rate": 0.02}
    trainer = trained(tiny(), rn.FreeLB(2), tmp_path, extras=extras, **settings)

    assert [row["epoch"] for row in trainer.state.log_history if "held_out_robust_loss" in row] == [1, 2, 3]
    assert [row["epoch"] for row in trainer.state.log_history if "loss" in row] == [1, 2, 3]
    assert sum(len(batch["labels"]) for batch in monitor.train) == 6
    assert monitor.best["epoch"] < 3
    assert rn.robust_loss(trainer.model, monitor.held_out, monitor.attack).loss == monitor.best["held_out_robust_loss"]
    assert json.loads((tmp_path / "curves.json").read_text())["history"] == monitor.history
    assert (tmp_path / "curves.png").read_bytes().startswith(b"\x89PNG")
    trainer.train()
    assert len(monitor.history) == 3


def test_a_wrong_embedding_fails_before_the_first_step_for_the_adversary_and_for_the_monitor(tmp_path):
    model, wrong = tiny("bart"), {"embedding": "model.shared"}
    before = flat_weights(model)
    for adversary, extras in [(rn.FreeLB(), {}), (None, {"monitor": rn.Monitor(), "eval_dataset": examples(4)})]:
        with pytest.raises(ValueError, match="never called"):
            trained(model, adversary, tmp_path, extras=wrong | extras)
    assert torch.equal(flat_weights(model), before)
    trained(model, rn.FreeLB(), tmp_path)
    assert differs(flat_weights(model), before)


def test_the_devices_cache_is_emptied_as_often_as_asked(tmp_path):
    with mock.patch("robustnlp.hf._trainer.clear_device_cache") as clear:
        trained(tiny(), rn.FGM(), tmp_path, torch_empty_cache_steps=2)
    assert clear.call_count == 2


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"deepspeed": {"zero_optimization": {"stage": 2}}}, "untested with DeepSpeed"),
        ({"fsdp": True}, "untested with FSDP"),
        ({"_n_gpu": 2}, "DataParallel.*torchrun"),
        ({"optim": "lomo"}, "during each backward pass"),
        ({"load_best_model_at_end": True, "metric_for_best_model": "loss"}, "keep_best=None"),
    ],
)
def test_set_ups_that_cannot_work(tmp_path, changes, message):
    settings = arguments(tmp_path)
    vars(settings).update(changes)
    with pytest.raises(ValueError, match=message):
        rn.hf.Trainer(tiny(), settings, adversary=rn.FreeLB(), monitor=rn.Monitor())


def test_slips_in_the_arguments(tmp_path):
    with pytest.warns(UserWarning, match="plain training"):
        rn.hf.Trainer(tiny(), arguments(tmp_path))
    with pytest.raises(ValueError, match="takes an Adversary"):
        rn.hf.Trainer(tiny(), arguments(tmp_path), adversary=rn.FreeLB)
    with pytest.raises(ValueError, match="needs one eval_dataset"):
        rn.hf.Trainer(tiny(), arguments(tmp_path), train_dataset=examples(), adversary=None, monitor=rn.Monitor())


def test_a_chosen_flood_level_is_logged_and_resumed(tmp_path):
    class Memorising(rn.hf.Trainer):
        def compute_loss(self, model, inputs, **_):
            loss = model(**inputs).loss
            return loss - loss.detach() + stairs(self.state.global_step / 16)

    def levels(**options):
        settings = {"num_train_epochs": 4, "logging_steps": 1, "save_strategy": "steps", "save_steps": 50}
        split = {"count": 64, "per_device_train_batch_size": 2, "gradient_accumulation_steps": 2}
        trainer = trained(tiny(), rn.FGM(flood="auto"), tmp_path, kind=Memorising, **split, **settings, **options)
        return [entry["flood_level"] for entry in trainer.state.log_history[:-1]]

    expected = pytest.approx([0] * 56 + [LEVEL] * 8, rel=1e-4)
    assert levels() == expected
    assert levels(resume=tmp_path / "checkpoint-50") == expected
