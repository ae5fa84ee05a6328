"""What must hold of the perturbations and gradients of every method, on every path."""

import itertools

import pytest
import torch
from torch import nn

import robustnlp as rn
from tests.training.support import (
    METHODS,
    WIDTH,
    WORDS,
    adversarial_gradient,
    assert_close,
    attached,
    differs,
    flat_gradient,
    harmless,
    make_batch,
    norms,
    plain_gradient,
    recorded_step,
    recording,
    rows_of,
    tiny,
    unit_of_radius,
)

WITHOUT_A_RANDOM_START = [
    (rn.PGD, {"steps": 3, "init": 0}),
    (rn.FGM, {}),
    (rn.FreeLB, {"steps": 3, "init": 0}),
    (rn.Consistency, {}),
]
ONE_STEP, ONLY_L2 = (rn.FGM, rn.Consistency), (rn.TAVAT, rn.Consistency)


@pytest.mark.parametrize("left", [False, True])
@pytest.mark.parametrize(
    ("method", "norm"),
    [(method, norm) for method in METHODS for norm in (["l2"] if method in ONLY_L2 else ["l2", "linf"])],
)
def test_perturbations_stay_in_the_ball_and_off_the_padding(device, method, norm, left):
    settings = {} if method in ONE_STEP else {"steps": 4, "step_size": 0.2, "init": 0.9}
    adversary = method(radius=0.3, **settings, **({} if method in ONLY_L2 else {"norm": norm}))
    model, batch = tiny(device=device), make_batch(device, left=left)
    deltas = recorded_step(adversary, model, batch)
    sizes = torch.stack([norms(delta) if norm == "l2" else delta.abs().amax((1, 2)) for delta in deltas])
    assert (sizes / unit_of_radius(method, model, batch)).max().item() == pytest.approx(0.3, abs=1e-5)
    assert not torch.stack(deltas)[:, batch["attention_mask"] == 0].any()


@pytest.mark.parametrize("scale", [1.0, 1e-12, 1e6])
@pytest.mark.parametrize("method", [rn.PGD, rn.FreeLB])
def test_a_step_is_as_long_as_the_step_size_whatever_the_losss_scale(device, method, scale):
    model, batch = tiny(device=device), make_batch(device)
    adversary = method(steps=3, step_size=0.07).attach(model)
    with recording(model) as deltas:
        adversary.backward(lambda: scale * model(**batch).loss, mask=batch["attention_mask"])
    for before, after in itertools.pairwise(deltas):
        assert norms(after - before).tolist() == pytest.approx([0.07] * 4, rel=1e-4)


@pytest.mark.parametrize(("method", "settings"), WITHOUT_A_RANDOM_START)
def test_a_perturbation_depends_on_neither_batch_mates_nor_padding(device, method, settings):
    model, batch = tiny(device=device), make_batch(device)
    alone = {name: value[1:2, :4] if value.dim() == 2 else value[1:2] for name, value in batch.items()}
    together = recorded_step(method(**settings), model, batch)[-1]
    assert together[1].any()
    assert_close(recorded_step(method(**settings), model, alone)[-1][0], together[1, :4])


class LinearMargin(nn.Module):
    def __init__(self):
        super().__init__()
        self.words = nn.Embedding(WORDS, WIDTH)
        self.direction = nn.Parameter(0.1 * torch.randn(7, WIDTH))

    def forward(self, ids, mask):
        self.margin = (self.words(ids) * self.direction).sum((1, 2))
        return torch.stack([self.margin, torch.zeros_like(self.margin)], dim=1)


@pytest.mark.parametrize(("norm", "dual"), [("l2", 2), ("linf", 1)])
def test_pgd_finds_the_exact_worst_case_of_a_linear_model(device, norm, dual):
    torch.manual_seed(0)
    model, (ids, mask, labels) = LinearMargin().to(device), make_batch(device).values()
    labels = torch.zeros_like(labels)
    clean = model(ids, mask)[:, 0]
    expected = clean - 0.25 * (mask[..., None] * model.direction).flatten(1).norm(dual, dim=1)
    attack = rn.PGD(steps=4, step_size=0.1, init=0, radius=0.25, norm=norm)

    attack.attach(model).backward(lambda: nn.functional.cross_entropy(model(ids, mask), labels), mask=mask)
    assert_close(model.margin, expected)
    scores = rn.robust_loss(model, [(ids, mask, labels)], attack)
    assert scores.loss == pytest.approx(nn.functional.softplus(-expected).mean().item(), rel=1e-4)
    assert scores.accuracy == (expected > 0).float().mean().item()


@pytest.mark.parametrize("dropout", [0.0, 0.2])
@pytest.mark.parametrize(
    ("method", "settings", "factor"),
    [
        (rn.FreeLB, {"steps": 1, "init": 0}, 1),
        (rn.FreeLB, {"steps": 4, "step_size": 0, "init": 0}, 1),
        (rn.PGD, {"radius": 0, "init": 0}, 1),
        (rn.FGM, {"radius": 0}, 2),
        (rn.Consistency, {"radius": 0}, 1),
        (rn.Consistency, {"weight": 0}, 1),
        (rn.TAVAT, {"radius": 0, "init": 0}, 1),
        (rn.InfoBERT, {"radius": 0, "init": 0, "bottleneck": 0, "anchor": 0}, 1),
    ],
)
def test_with_the_attack_off_the_gradient_is_plain_trainings(device, method, settings, factor, dropout):
    model, batch = tiny(device=device, dropout=dropout), make_batch(device)
    gradient = adversarial_gradient(harmless(method, **settings), model, batch)
    assert model.get_input_embeddings().weight.grad.any()
    torch.manual_seed(1)
    assert_close(gradient, factor * plain_gradient(model, batch))


@pytest.mark.parametrize(("method", "settings"), [(rn.PGD, {"radius": 0}), (rn.SMART, {"weight": 0})])
def test_a_random_start_that_counts_for_nothing_is_plain_training(device, method, settings):
    model, batch = tiny(device=device), make_batch(device)
    assert_close(adversarial_gradient(harmless(method, **settings), model, batch), plain_gradient(model, batch))


@pytest.mark.parametrize("method", METHODS)
def test_with_the_attack_on_the_gradient_is_not_plain_trainings(device, method):
    model, batch = tiny(device=device), make_batch(device)
    gradient, plain = adversarial_gradient(method(), model, batch), plain_gradient(model, batch)
    assert differs(gradient / gradient.norm(), plain / plain.norm())


@pytest.mark.parametrize(
    ("adversary", "weights"),
    [
        (rn.FreeLB(steps=4), [0.25] * 4),
        (rn.TAVAT(steps=4), [0.25] * 4),
        (rn.PGD(steps=2), [0, 0, 1]),
        (rn.FGM(), [1, 1]),
    ],
    ids=["FreeLB", "TAVAT", "PGD", "FGM"],
)
def test_the_gradient_is_a_weighted_sum_of_plain_gradients_along_the_path(device, adversary, weights):
    model, batch = tiny(device=device), make_batch(device)
    deltas = recorded_step(adversary, model, batch)
    gradient = flat_gradient(model)
    parts = [weight * plain_gradient(model, batch, delta) for weight, delta in zip(weights, deltas, strict=True)]
    assert_close(gradient, sum(parts))


@pytest.mark.parametrize(
    ("method", "calls"),
    [(rn.FreeLB, 3), (rn.TAVAT, 3), (rn.InfoBERT, 3), (rn.PGD, 4), (rn.FGM, 2), (rn.SMART, 5), (rn.Consistency, 2)],
)
def test_the_number_of_forward_calls(device, method, calls):
    adversary = method() if method in ONE_STEP else method(steps=3)
    assert len(recorded_step(adversary, tiny(device=device), make_batch(device))) == calls


@pytest.mark.parametrize(("method", "settings"), WITHOUT_A_RANDOM_START)
def test_two_accumulated_halves_make_one_batch(device, method, settings):
    model, batch, adversary = tiny(device=device), make_batch(device), method(**settings)
    whole = adversarial_gradient(adversary, model, batch)
    model.zero_grad()
    for half in (slice(0, 2), slice(2, 4)):
        adversary.backward(rows_of(batch, half), accumulate=2)
    assert_close(flat_gradient(model), whole)


@pytest.mark.parametrize("method", METHODS)
def test_accumulation_divides_every_term_and_adds_to_what_is_there(device, method):
    model, batch = tiny(device=device), make_batch(device)
    torch.manual_seed(0)
    alone = adversarial_gradient(method(flood=5), model, batch)
    for parameter in model.parameters():
        parameter.grad = torch.ones_like(parameter)
    torch.manual_seed(0)
    attached(adversary := method(flood=5), model)
    torch.manual_seed(1)
    adversary.backward(batch, accumulate=4)
    assert_close(flat_gradient(model), 1 + alone / 4)


@pytest.mark.parametrize("share", [True, False])
def test_the_passes_of_a_batch_share_dropout_masks_and_batches_do_not(device, share):
    model, batch, logits = tiny(device=device, dropout=0.3), make_batch(device), []
    model.register_forward_hook(lambda _, __, output: logits.append(output.logits.detach()))
    adversary = harmless(rn.FreeLB, steps=3, step_size=0, init=0, share_dropout=share).attach(model)
    adversary.backward(batch)
    adversary.backward(batch)
    equal_to_next = [torch.equal(first, second) for first, second in itertools.pairwise(logits)]
    assert equal_to_next == [share, share, False, share, share]


def test_each_batch_gets_a_new_random_start(device):
    model, batch = tiny(device=device), make_batch(device)
    adversary = rn.FreeLB(steps=2).attach(model)
    with recording(model) as deltas:
        adversary.backward(batch)
        adversary.backward(batch)
    assert differs(deltas[0], deltas[2])


@pytest.mark.parametrize("method", [rn.FreeLB, rn.TAVAT])
def test_the_statistics_describe_the_passes(device, method):
    model, batch = tiny(device=device), make_batch(device)
    adversary = method(steps=3).attach(model)
    with recording(model) as deltas:
        statistics = adversary.backward(batch)
    clean = model.get_input_embeddings()(batch["input_ids"])
    others = {name: value for name, value in batch.items() if name != "input_ids"}
    losses = [model(inputs_embeds=clean + delta, **others).loss.item() for delta in deltas]
    assert statistics.losses == pytest.approx(losses, rel=1e-5)
    assert statistics.loss == pytest.approx(sum(losses) / 3, rel=1e-5)
    assert losses == sorted(losses)
    ratios = norms(deltas[-1]) / norms(clean * batch["attention_mask"][..., None])
    assert statistics.relative_norm == pytest.approx(ratios.mean().item(), rel=1e-4)
