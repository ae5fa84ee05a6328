import copy
import functools
import math
import random
from pathlib import Path

import pytest
import safetensors.torch
import torch
from torch import nn

import robustnlp as rn
from robustnlp.training import _epochs
from robustnlp.training._epochs import Epochs, fingerprints
from tests.training.staircase import BATCHES, FIRST_FLOODED, LEVEL, Scripted, play, stairs
from tests.training.support import METHODS, attached, make_batch, tiny

FIXTURES = Path(__file__).parent / "fixtures"


def auto(method=rn.FGM, **settings):
    return method(flood="auto", **settings).attach(Scripted())


def noisy(curve, spread):
    generator = random.Random(0)
    return lambda time: curve(time) * generator.gauss(1, spread)


@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
def test_the_level_is_a_fifth_above_the_third_epochs_loss_whatever_the_scale(scale):
    levels = [step.flood_level for step in play(auto(), lambda time: scale * stairs(time), range(FIRST_FLOODED + 2))]
    assert levels[:FIRST_FLOODED] == [0] * FIRST_FLOODED
    assert levels[FIRST_FLOODED:] == pytest.approx([scale * LEVEL] * 2, rel=1e-4)


def test_the_level_stays_as_it_was_chosen():
    assert play(auto(), stairs, range(5 * BATCHES))[-1].flood_level == pytest.approx(LEVEL)


def test_small_steps_add_up():
    steps = play(auto(), noisy(lambda time: 0.92 ** int(time), 0.01), range(6 * BATCHES))
    assert steps[5 * BATCHES].flood_level == 0
    assert steps[-1].flood_level == pytest.approx(1.2 * 0.92**4, rel=0.02)


def test_the_first_drop_after_a_slow_start_is_not_taken_for_memorising():
    steps = play(auto(), lambda time: min(1, 4 * stairs(time + 1)), range(5 * BATCHES))
    assert steps[4 * BATCHES].flood_level == 0
    assert steps[-1].flood_level == pytest.approx(LEVEL)


@pytest.mark.parametrize(
    "curve",
    [
        pytest.param(noisy(lambda time: 1e4 * 0.1**time, 0.05), id="steady learning"),
        pytest.param(noisy(lambda time: 0.1 + 1 / (1 + math.exp(8 * (time - 2))), 0.05), id="a late breakthrough"),
        pytest.param(lambda time: 0.05 + 1 / (1 + math.exp(6 * (time - 1.9))), id="a breakthrough as an epoch ends"),
        pytest.param(lambda time: stairs(time) * 0.1 ** max(time - 2, 0), id="learning after a step"),
        pytest.param(noisy(lambda time: 1, 0.3), id="noise"),
        pytest.param(lambda time: stairs(time) * (0.01, 0.01, 0.01, 4)[int(time * BATCHES) % 4], id="steps in noise"),
        pytest.param(lambda time: 1 + time % 1, id="the easiest rows first"),
        pytest.param(lambda time: 2 - time % 1, id="the hardest rows first"),
        pytest.param(lambda time: -1 / stairs(time), id="a negative loss"),
        pytest.param(lambda time: 0, id="no loss"),
    ],
)
def test_it_does_not_flood_without_signs_of_memorising(curve):
    assert not any(step.flood_level for step in play(auto(), curve, range(4 * BATCHES)))


def test_a_fall_is_no_step_unless_rows_come_round_again():
    adversary = rn.FGM(flood="auto").attach(model := Scripted())
    for step in range(4 * BATCHES):
        ids = torch.arange(4 * step, 4 * step + 4)[:, None]
        closure = functools.partial(model, ids, stairs(step / BATCHES))
        assert adversary.backward(closure, mask=ids >= 0).flood_level == 0


def test_a_loss_that_overflowed_is_left_out():
    steps = play(auto(), lambda time: math.inf if time == 2.75 else stairs(time), range(4 * BATCHES))
    assert steps[-1].flood_level == pytest.approx(LEVEL)


def test_accumulation_counts_updates_and_epochs_of_too_few_warn_once():
    with pytest.warns(UserWarning, match="epochs of at least 16 updates") as caught:
        assert play(auto(), stairs, range(5 * BATCHES), accumulate=2)[-1].flood_level == 0
    assert len(caught) == 1


@pytest.mark.parametrize("method", [*METHODS, rn.AWP])
def test_every_method_floods_as_it_would_at_that_fixed_level(method):
    chosen = safetensors.torch.load_file(FIXTURES / "auto-flood-format-1.safetensors")
    chosen["flood.level"] = torch.tensor(9.0, dtype=torch.float64)
    found = []
    for flood in ("auto", 9.0):
        attached(adversary := method(flood=flood), tiny())
        adversary.load_state_dict(adversary.state_dict() | chosen)
        found.append(adversary.backward(make_batch()))
    assert found[0] == found[1]
    assert (found[0].flooded, found[0].flood_level) == (1, 9)


def test_a_model_that_memorises_random_labels_is_held_at_the_level():
    def last_epoch(flood):
        torch.manual_seed(0)
        model = nn.Sequential(nn.Embedding(512, 2), nn.Flatten())
        labels, optimizer = torch.randint(2, (512,)), torch.optim.SGD(model.parameters(), 8)
        adversary = rn.FGM(0.01, flood=flood).attach(model)

        def loss(rows):
            return nn.functional.cross_entropy(model(rows[:, None]), labels[rows])

        for _ in range(7):
            steps = []
            for rows in torch.randperm(512).split(16):
                steps.append(adversary.backward(functools.partial(loss, rows), mask=torch.ones(16, 1)))
                optimizer.step()
                optimizer.zero_grad()
        return sum(step.loss for step in steps) / len(steps), steps[-1].flood_level

    (unflooded, _), (held, level) = last_epoch(0), last_epoch("auto")
    assert held == pytest.approx(level, rel=0.25)
    assert held > 1.5 * unflooded


@pytest.mark.parametrize("stop", [5, 2 * BATCHES + 7, FIRST_FLOODED - 2, FIRST_FLOODED + 1])
@pytest.mark.parametrize(
    "make",
    [auto, lambda: auto(rn.AWP), lambda: rn.AWP(rn.FGM(flood="auto")).attach(Scripted())],
    ids=["FGM", "AWP", "inner"],
)
def test_it_resumes_before_and_after_the_choice(make, stop):
    first, second = make(), make()
    play(first, stairs, range(stop))
    second.load_state_dict(safetensors.torch.load(safetensors.torch.save(first.state_dict())))
    rest = range(stop, FIRST_FLOODED + 2)
    levels = [[step.flood_level for step in play(each, stairs, rest)] for each in (first, second)]
    assert levels[0] == levels[1]
    assert levels[1][-1] > 0


def test_the_stored_state_of_an_unfinished_choice_is_still_read():
    adversary = auto()
    adversary.load_state_dict(safetensors.torch.load_file(FIXTURES / "auto-flood-format-1.safetensors"))
    assert play(adversary, stairs, range(2 * BATCHES + 2, FIRST_FLOODED + 1))[-1].flood_level == pytest.approx(LEVEL)


def test_a_state_saved_with_a_fixed_level_loads_with_a_warning_and_a_new_model_starts_afresh():
    adversary = auto()
    assert play(adversary, stairs, range(4 * BATCHES))[-1].flood_level
    assert copy.deepcopy(adversary).attach(Scripted()).state_dict()["flood.level"] == 0
    with pytest.warns(UserWarning, match="the choice of a level starts now"):
        adversary.load_state_dict(rn.FGM(flood=0.1).state_dict())
    assert adversary.state_dict()["flood.level"] == 0


@pytest.mark.parametrize(
    "changes",
    [
        {"flood.level": torch.tensor(math.nan)},
        {"flood.level": torch.tensor(-1.0)},
        {"flood.starts": torch.tensor([0, 99])},
        {"flood.counters": torch.tensor([0])},
        {"flood.batches": torch.zeros(3)},
    ],
)
def test_a_damaged_state_changes_nothing(changes):
    play(adversary := auto(), stairs, range(3))
    before = adversary.state_dict()
    with pytest.raises(ValueError, match="damaged"):
        adversary.load_state_dict(before | changes)
    torch.testing.assert_close(adversary.state_dict(), before)


def test_slips():
    with pytest.raises(ValueError, match='a number or "auto"'):
        rn.FreeLB(flood="Auto")
    with pytest.raises(ValueError, match="two flood levels"):
        rn.AWP(rn.FGM(flood=0.1), flood="auto")
    with pytest.raises(ValueError, match="only an adversary"):
        rn.flood(torch.ones(()), "auto")


def test_a_fingerprint_ignores_padding_but_not_order():
    right, left = make_batch(), make_batch(left=True, width=12, pad=1)
    found = [fingerprints(batch["input_ids"], batch["attention_mask"]) for batch in (right, left)]
    assert found[0] == found[1]
    assert len(set(fingerprints(torch.tensor([[1, 2], [2, 1], [1, 0]]), torch.ones(3, 2)))) == 3


@pytest.mark.parametrize(("size", "remembered", "slack"), [(1, 9999, 0), (32, 9999, 0), (32, 200, 1)])
def test_epochs_are_found_despite_duplicates_and_dropped_rows(size, remembered, slack, monkeypatch):
    monkeypatch.setattr(_epochs, "_MOST_ROWS_REMEMBERED", remembered)
    generator, epochs = random.Random(0), Epochs()
    rows = [generator.getrandbits(52) for _ in range(900)]
    rows += rows[:100]
    length = len(rows) // size
    for epoch in range(4):
        generator.shuffle(rows)
        for at in range(length):
            epochs.begins_with(rows[at * size : (at + 1) * size], epoch * length + at)
    assert epochs.starts == pytest.approx([0, length, 2 * length, 3 * length], abs=slack + 2 * (size == 1))
    assert len(epochs.visits) <= remembered
