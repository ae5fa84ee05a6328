"""For every kind of task, the update is that of the whole batch, however it is split."""

import pytest
import torch
import transformers
from torch import nn

import robustnlp as rn
from tests.hf.support import arguments, task_trainer
from tests.training.support import assert_close, attached, flat_weights, recording
from tests.training.tasks import TASKS, prompt, task


def update(name, folder, size, **settings):
    """The weights after one update on four rows, and the loss that was logged."""
    trainer = task_trainer(name, folder, size, 2 if size == 3 else 4 // size, **settings)
    assert trainer.train().global_step == 1
    return flat_weights(trainer.model), trainer.state.log_history[-1]["train_loss"]


@pytest.mark.parametrize("name", TASKS)
def test_without_an_adversary_every_split_is_the_stock_trainers_whole_batch(tmp_path, name):
    expected = update(name, tmp_path, 4, kind=transformers.Trainer)
    assert not torch.equal(expected[0], flat_weights(task(name)[0]))
    for size in (4, 3, 1):
        assert_close(update(name, tmp_path, size, adversary=None), expected)


@pytest.mark.parametrize("name", ["causal", "causal-gpt2"])
def test_it_is_the_stock_trainer_with_accumulation_where_that_is_right(tmp_path, name):
    assert_close(update(name, tmp_path, 1, adversary=None), update(name, tmp_path, 1, kind=transformers.Trainer))


@pytest.mark.parametrize(
    "method",
    [lambda _: rn.FreeLB(2, 0.05, 0), lambda weight: rn.Consistency(weight=weight)],
    ids=["FreeLB", "Consistency"],
)
@pytest.mark.parametrize("name", TASKS)
def test_with_an_adversary_every_split_is_the_plain_loops_whole_batch(tmp_path, name, method):
    model, batch = task(name)
    # The stock Trainer divides GPT-2's loss by a count that includes the first token of the two rows without a prompt.
    # That count does not divide a regulariser.
    divisor = 17 / 15 if name == "causal-gpt2" else 1
    optimizer = attached(adversary := method(divisor), model)
    loss = adversary.backward(batch, accumulate=divisor).loss / divisor
    optimizer.step()
    for size in (4, 1):
        assert_close(update(name, tmp_path, size, adversary=method(1)), (flat_weights(model), loss))


def summed(outputs, labels, num_items_in_batch):
    return (
        nn.functional.cross_entropy(outputs.logits.flatten(0, 1), labels.flatten(), reduction="sum")
        / num_items_in_batch
    )


@pytest.mark.parametrize("method", [None, rn.FGM])
@pytest.mark.parametrize("name", ["tagging", "causal"])
@pytest.mark.parametrize("loss", [{"label_smoothing_factor": 0.2}, {"extras": {"compute_loss_func": summed}}])
def test_label_smoothing_and_a_loss_function_of_the_users_own(tmp_path, loss, name, method):
    whole = {"adversary": method()} if method else {"kind": transformers.Trainer}
    split = update(name, tmp_path, 1, adversary=method and method(), **loss)
    assert_close(split, update(name, tmp_path, 4, **whole, **loss))


def test_the_flood_level_is_compared_with_the_mean_over_a_micro_batchs_tokens(tmp_path):
    model, batch = task("causal")
    rows = [model(**{name: value[[row]] for name, value in batch.items()}).loss.item() for row in range(4)]
    trainer = task_trainer("causal", tmp_path, 1, 4, adversary=rn.FGM(1e-6, flood=min(rows) - 0.01), logging_steps=1)
    trainer.train()
    assert trainer.state.log_history[0]["flooded"] == 0


@pytest.mark.parametrize("name", ["tagging", "causal-lora", "seq2seq", "answering", "choice", "regression"])
def test_the_monitor_and_evaluation_measure_the_models_own_loss(tmp_path, name, monkeypatch):
    monkeypatch.setattr(rn.Monitor, "plot", lambda *_: None)
    trainer = task_trainer(name, tmp_path, 4, 1, adversary=rn.FGM(), extras={"monitor": rn.Monitor(attack=rn.PGD(1))})
    trainer.train()
    (record,) = trainer.monitor.history
    assert record["held_out_robust_loss"] > record["held_out_clean_loss"]
    assert record["held_out_clean_loss"] == pytest.approx(trainer.evaluate()["eval_loss"], rel=1e-4)


def test_the_adversary_and_the_monitor_perturb_only_the_prompt_of_padded_rows(tmp_path):
    model, _ = task("causal")
    rows = [{"input_ids": list(range(4, 4 + length)), "labels": [-100] * 2 + [7] * (length - 2)} for length in (8, 4)]

    def collate(features):
        ids, labels = (
            nn.utils.rnn.pad_sequence([torch.tensor(row[name]) for row in features], True, padding)
            for name, padding in (("input_ids", 0), ("labels", -100))
        )
        return {"input_ids": ids, "attention_mask": (ids > 0).long(), "labels": labels}

    extras = {"adversary": rn.FreeLB(2), "monitor": rn.Monitor(attack=rn.PGD(1)), "perturb": prompt}
    with recording(model) as deltas:
        rn.hf.Trainer(model, arguments(tmp_path), collate, rows, rows, **extras).train()
    assert torch.stack(deltas).any(3).any(0).tolist() == [[True] * 2 + [False] * 6] * 2
