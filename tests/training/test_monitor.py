import json
import math
from pathlib import Path

import pytest
import safetensors.torch
import torch
from torch import nn

import robustnlp as rn
from robustnlp.training._robust_loss import RobustLoss
from tests.training.support import LSTM, flat_weights, make_batch, tiny

ATTACK = rn.PGD(steps=2)
FIXTURE = Path(__file__).parent / "fixtures" / "monitor-format-1.safetensors"


def test_a_record_holds_robust_losss_figures_for_both_sets():
    model, train, held_out = tiny(), [make_batch(seed=1)], [make_batch(seed=2)]
    record = rn.Monitor(train, held_out, ATTACK).record(model)
    expected = {"epoch": 1}
    for split, batches in [("train", train), ("held_out", held_out)]:
        scores = rn.robust_loss(model, batches, ATTACK)
        expected |= {f"{split}_robust_loss": scores.loss, f"{split}_robust_accuracy": scores.accuracy}
        expected |= {f"{split}_clean_loss": scores.clean_loss, f"{split}_clean_accuracy": scores.clean_accuracy}
    assert record == expected


def test_every_epoch_scores_the_same_sample_and_the_run_is_not_disturbed():
    model = LSTM()
    data = torch.utils.data.TensorDataset(*make_batch(lengths=[5] * 40).values())
    loader, state = torch.utils.data.DataLoader(data, 4, shuffle=True), torch.get_rng_state()
    monitor = rn.Monitor(loader, iter([data[:3]]), ATTACK, train_examples=7)
    assert monitor.record(model) | {"epoch": 2} == monitor.record(model)
    assert len(monitor.train) == 2
    assert torch.equal(torch.get_rng_state(), state)


def scripted(monkeypatch, scores, **settings):
    """A monitor after epochs with these held-out (loss, accuracy), in each of which the model's bias was the epoch."""
    model, monitor = nn.Linear(1, 1), rn.Monitor([make_batch()], [make_batch()], **settings)
    for epoch, (loss, accuracy) in enumerate(scores, 1):
        result = RobustLoss(loss, accuracy, 0.125, 1.0, 4)
        monkeypatch.setattr("robustnlp.training._monitor.robust_loss", lambda *_, result=result, **__: result)
        nn.init.constant_(model.bias, epoch)
        monitor.record(model)
    return model, monitor


SCORES = [(math.nan, 0.9), (0.5, 0.6), (0.9, 0.8), (0.7, 0.8), (1.5, 0.7)]


@pytest.mark.parametrize(
    ("keep_best", "scores", "epoch"),
    [("accuracy", SCORES, 4), ("loss", SCORES, 2), ("accuracy", [(2, math.nan), (1, math.nan), (3, math.nan)], 2)],
)
def test_the_best_epochs_weights_are_kept(monkeypatch, keep_best, scores, epoch):
    model, monitor = scripted(monkeypatch, scores, keep_best=keep_best)
    monitor.restore_best(model)
    assert model.bias.item() == monitor.best["epoch"] == epoch


def test_a_constant_model_is_not_the_best_however_robust():
    model, (ids, mask, _) = LSTM(2), make_batch(lengths=[3] * 10).values()
    with torch.no_grad():
        margins = model(ids, mask).diff()[:, 0].sort().values
        model.head.bias[0] += margins[7:9].mean()
    labels = model(ids, mask).argmax(1)
    monitor = rn.Monitor([(ids, mask, labels)], [(ids, mask, labels)], rn.PGD(5, 1.0))
    learnt = monitor.record(model)
    with torch.no_grad():
        model.head.bias[0] += 100
    assert monitor.record(model)["held_out_robust_accuracy"] == 0.8 > learnt["held_out_robust_accuracy"]
    assert monitor.best is learnt


def test_frozen_weights_are_not_copied_and_running_statistics_are():
    model = LSTM()
    model.words.requires_grad_(False)
    model.head = nn.Sequential(nn.BatchNorm1d(12), model.head)
    batches = [tuple(make_batch().values())]
    (monitor := rn.Monitor(batches, batches, ATTACK)).record(model)
    assert "weights.words.weight" not in monitor.state_dict()
    assert "weights.head.0.running_mean" in monitor.state_dict()


def test_the_state_restores_history_and_weights(monkeypatch):
    _, monitor = scripted(monkeypatch, SCORES[1:])
    for state in (monitor.state_dict(), safetensors.torch.load_file(FIXTURE)):
        resumed, model = rn.Monitor(), nn.Linear(1, 1)
        resumed.load_state_dict(state)
        resumed.restore_best(model)
        assert (resumed.history, resumed.best, model.bias.item()) == (monitor.history, monitor.best, 3)
    with pytest.raises(ValueError, match="damaged"):
        resumed.load_state_dict(state | {"best": torch.tensor(9)})
    other = nn.Linear(2, 1)
    before = flat_weights(other)
    with pytest.raises(ValueError, match="another model"):
        resumed.restore_best(other)
    assert torch.equal(flat_weights(other), before)


def test_the_curves_as_json_and_as_a_plot(monkeypatch, tmp_path):
    _, monitor = scripted(monkeypatch, SCORES)
    monitor.save(tmp_path / "curves.json")
    curves = json.loads((tmp_path / "curves.json").read_text())
    assert (curves["format"], curves["best_epoch"], curves["history"][1:]) == (1, 4, monitor.history[1:])
    assert curves["history"][0]["held_out_robust_loss"] is None

    figure = monitor.plot(tmp_path / "curves.svg")
    assert b"<svg" in (tmp_path / "curves.svg").read_bytes()
    for axes, expected in zip(figure.axes, zip(*SCORES[1:], strict=True), strict=True):
        lines = {line.get_label(): line for line in axes.lines}
        assert tuple(lines["held-out, under attack"].get_ydata()[1:]) == expected
        assert len(lines) == 5


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rn.Monitor([], [make_batch()]), "training loader is empty"),
        (lambda: rn.Monitor([make_batch()], [("text", 1)]), "unpack="),
        (lambda: rn.Monitor(keep_best="last"), "keep_best"),
        (lambda: rn.Monitor(attack=rn.FGM()), "must be a PGD"),
        (lambda: rn.Monitor().record(tiny()), "both loaders"),
        (lambda: rn.Monitor().restore_best(tiny()), "no weights were kept"),
        (lambda: rn.Monitor().plot(), "nothing to plot"),
    ],
)
def test_misuse(call, message):
    with pytest.raises(ValueError, match=message):
        call()
