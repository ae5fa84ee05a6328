import pytest
import torch

import robustnlp as rn
from tests.training.support import (
    LSTM,
    METHODS,
    adversarial_gradient,
    assert_close,
    attached,
    flat_gradient,
    make_batch,
    plain_gradient,
    recorded_step,
    recording,
    tiny,
)

ABOVE_EVERY_LOSS = 50.0


@pytest.mark.parametrize(
    ("loss", "level", "value", "slope"),
    [(0.75, 0.5, 0.75, 1), (0.125, 0.5, 0.875, -1), (0.5, 0.5, 0.5, 1), (-1, 0, -1, 1)],
)
def test_flood_alone(loss, level, value, slope):
    loss = torch.tensor(float(loss), requires_grad=True)
    flooded = rn.flood(loss, level)
    flooded.backward()
    assert (flooded.item(), loss.grad.item()) == (value, slope)


@pytest.mark.parametrize(
    ("loss", "level", "message"),
    [(torch.ones(3), 0.1, "mean"), (0.3, 0.1, "not a float"), (torch.ones(()), -0.1, "zero or more")],
)
def test_flood_refuses_bad_input(loss, level, message):
    with pytest.raises(ValueError, match=message):
        rn.flood(loss, level)


def run(adversary, device, closure):
    """The gradient, the path and the statistics of one step, through the fused loss or through a closure."""
    model, batch = tiny(device=device), make_batch(device)
    attached(adversary, model)
    with recording(model) as deltas:
        work = (lambda: model(**batch).loss) if closure else batch
        statistics = adversary.backward(work, mask=batch["attention_mask"], accumulate=4)
    return flat_gradient(model), torch.stack(deltas), statistics


@pytest.mark.parametrize("method", METHODS)
def test_a_level_of_zero_or_below_the_loss_changes_nothing(device, method):
    unflooded = run(method(flood=None), device, False)[0]
    assert_close(run(method(flood=0), device, False)[0], unflooded, 1e-7)
    assert_close(run(method(flood=1e-3), device, False)[0], unflooded, 1e-7)


@pytest.mark.parametrize("closure", [False, True])
@pytest.mark.parametrize("method", [rn.FreeLB, rn.PGD, rn.FGM, rn.TAVAT])
def test_below_the_level_the_gradient_is_negated_and_the_attack_is_not(device, method, closure):
    gradient, path, statistics = run(method(), device, closure)
    flooded_gradient, flooded_path, flooded = run(method(flood=ABOVE_EVERY_LOSS), device, closure)
    assert_close(flooded_gradient, -gradient, 1e-7)
    assert_close(flooded_path, path, 1e-7)
    assert flooded.losses == pytest.approx(statistics.losses)
    assert (statistics.flooded, flooded.flooded) == (0, 1)


@pytest.mark.parametrize("closure", [False, True])
@pytest.mark.parametrize("method", [rn.FreeLB, rn.FGM, rn.TAVAT, rn.InfoBERT])
def test_the_published_variant_reverses_the_attack(device, method, closure):
    kept = run(method(flood=ABOVE_EVERY_LOSS), device, closure)[2].losses
    turned = run(method(flood=ABOVE_EVERY_LOSS, flood_reverses_attack=True), device, closure)[2].losses
    assert kept[0] == turned[0]
    assert list(kept) == sorted(set(kept))
    assert list(turned) == sorted(set(turned), reverse=True)


@pytest.mark.parametrize("closure", [False, True])
def test_the_level_is_compared_before_any_division(device, closure):
    gradient, _, statistics = run(rn.FreeLB(steps=5), device, closure)
    level = 0.9 * min(statistics.losses)
    assert level > max(statistics.losses) / 4
    assert_close(run(rn.FreeLB(steps=5, flood=level), device, closure)[0], gradient, 1e-7)


def test_each_pass_is_flooded_on_its_own(device):
    model, batch = tiny(device=device), make_batch(device)
    losses = run(rn.FreeLB(steps=4, init=0), device, False)[2].losses
    adversary = rn.FreeLB(steps=4, init=0, flood=(losses[0] + losses[1]) / 2)
    deltas = recorded_step(adversary, model, batch)
    gradient = flat_gradient(model)
    first, *rest = (plain_gradient(model, batch, delta) for delta in deltas)
    assert_close(gradient, (sum(rest) - first) / 4)
    assert adversary.backward(batch).flooded == 0.25


@pytest.mark.parametrize(
    ("method", "settings", "task_alone"),
    [
        (rn.SMART, {}, None),
        (rn.Consistency, {}, None),
        (
            rn.InfoBERT,
            {"step_size": 1e-9, "anchor": 0, "bottleneck": 0.5},
            {"step_size": 1e-9, "steps": 3, "init": 0.08},
        ),
    ],
)
def test_regularisers_are_not_flooded(device, method, settings, task_alone):
    model, batch = tiny(device=device), make_batch(device)
    task = adversarial_gradient(rn.FreeLB(**task_alone), model, batch) if task_alone else plain_gradient(model, batch)
    unflooded = adversarial_gradient(method(**settings), model, batch)
    flooded = adversarial_gradient(method(flood=ABOVE_EVERY_LOSS, **settings), model, batch)
    assert_close(flooded, unflooded - 2 * task)
    assert (unflooded - task).norm() > 0.01


def test_a_level_above_the_first_loss_warns_once():
    model, batch = tiny(num_labels=1), make_batch()
    batch["labels"] = model(batch["input_ids"], batch["attention_mask"]).logits[:, 0].detach() + 0.2
    adversary = rn.FGM(0.001, flood=0.1).attach(model)
    with pytest.warns(UserWarning, match=r"every pass is flooded: the loss, 0\.04.*level of 0\.1") as caught:
        assert [adversary.backward(batch).flooded for _ in range(3)] == [1] * 3
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("resumed", [False, True])
def test_later_on_only_a_long_run_of_flooded_steps_warns(resumed):
    model, (ids, mask, _) = LSTM(), make_batch().values()
    adversary = rn.FGM(flood=1).attach(model)

    def step(loss):
        adversary.backward(lambda: loss + 0 * model(ids, mask).sum(), mask=mask)

    adversary.load_state_dict(adversary.state_dict()) if resumed else step(2.0)
    for _ in range(49):
        step(0.5)
    with pytest.warns(UserWarning, match="every pass is flooded"):
        step(0.5)
