import itertools
import math

import pytest
import torch
from torch import nn

import robustnlp as rn
from tests.training.support import LSTM, flat_weights, harmless, hook_count, make_batch, recording, rows_of, tiny

LENGTHS = (30, 3, 5, 29, 4, 4, 12, 3, 6)


def textbook_path(model, batch, steps, step_size, radius):
    """Per point and example, the loss and whether the prediction is right."""
    model.eval()
    delta = torch.zeros_like(model.get_input_embeddings()(batch["input_ids"]))
    losses, right = [], []
    for _ in range(steps + 1):
        delta = delta.detach().requires_grad_()
        with model.get_input_embeddings().register_forward_hook(lambda _, __, output, delta=delta: output + delta):
            logits = model(**batch).logits
        loss = nn.functional.cross_entropy(logits, batch["labels"], reduction="none")
        losses.append(loss.detach())
        right.append((logits.argmax(1) == batch["labels"]).float())
        gradient = torch.autograd.grad(loss.sum(), delta)[0] * batch["attention_mask"][..., None]
        delta = delta + step_size * gradient / gradient.norm(dim=(1, 2), keepdim=True)
        delta = delta * (radius / delta.norm(dim=(1, 2), keepdim=True)).clamp(max=1)
    return torch.stack(losses), torch.stack(right)


@pytest.mark.parametrize("last_iterate", [False, True])
@pytest.mark.parametrize(("name", "left"), [("bert", False), ("bert", True), ("llama", False), ("fnet", False)])
def test_it_equals_the_textbook_attack_averaged_over_examples(device, name, left, last_iterate):
    # FNet reads its padding, so it also shows that padding is cut only where that changes nothing.
    model, batch = tiny(name, device, dropout=0.2), make_batch(device, LENGTHS, left=left, width=40)
    losses, right = textbook_path(model, batch, 3, 1.5, 2.0)
    attack = rn.PGD(3, 1.5, 0, 2.0, last_iterate=last_iterate, flood=50)
    scores = rn.robust_loss(model.train(), [rows_of(batch, slice(7)), rows_of(batch, slice(7, 9))], attack)
    loss, accuracy = (losses[-1], right[-1]) if last_iterate else (losses.amax(0), right.amin(0))
    expected = [values.mean().item() for values in (loss, accuracy, losses[0], right[0])]
    assert [scores.loss, scores.accuracy, scores.clean_loss, scores.clean_accuracy] == pytest.approx(expected, rel=2e-3)
    assert scores.examples == 9


def test_an_attack_that_overshoots_is_scored_at_its_worst_point(device):
    model, batch = tiny(device=device), make_batch(device, LENGTHS)
    worst, last = (rn.robust_loss(model, [batch], rn.PGD(3, 10, 0, 10, last_iterate=flag)) for flag in (False, True))
    assert worst.loss > last.loss + 0.01


def test_padding_is_not_computed():
    model = tiny()
    with recording(model) as deltas:
        rn.robust_loss(model, [make_batch(lengths=LENGTHS, width=60)])
    assert sum(delta.shape[0] * delta.shape[1] for delta in deltas) < 11 * 2 * sum(LENGTHS)


def labelled_as_predicted(model, batch):
    return batch | {"labels": model(**batch).logits.argmax(1)}


def test_more_steps_are_never_kinder(device):
    model = tiny(device=device)
    batch = labelled_as_predicted(model, make_batch(device, LENGTHS))
    results = [rn.robust_loss(model, [batch], rn.PGD(steps, 0.08, 0)) for steps in (1, 2, 4, 12)]
    for fewer, more in itertools.pairwise(results):
        assert more.loss >= fewer.loss > fewer.clean_loss
        assert more.accuracy <= fewer.accuracy <= fewer.clean_accuracy == 1
    assert results[-1].accuracy < results[0].accuracy


def test_the_clean_input_counts_when_the_start_is_random(device):
    model, batch = tiny(device=device), make_batch(device, (5,))
    attack = harmless(rn.PGD, steps=1, step_size=0, init=1)
    results = [rn.robust_loss(model, [batch], attack, seed=seed) for seed in range(8)]
    assert min(result.loss for result in results) == results[0].clean_loss
    assert max(result.loss for result in results) > results[0].clean_loss
    assert rn.robust_loss(model, [batch], attack, seed=3) == results[3]


def test_an_overconfident_model_is_still_attacked(device):
    model = tiny(device=device, num_labels=2)
    batch = labelled_as_predicted(model, make_batch(device, LENGTHS) | {"labels": None})
    expected = rn.robust_loss(model, [batch], rn.PGD(5, 0.2, 0)).accuracy
    with torch.no_grad():
        model.classifier.weight *= 1e5
    assert rn.robust_loss(model, [batch], rn.PGD(5, 0.2, 0)).accuracy == expected < 1


@pytest.mark.parametrize("fails", [False, True])
@pytest.mark.parametrize("context", [torch.enable_grad, torch.no_grad, torch.inference_mode])
def test_the_model_is_left_as_it_was_found(device, context, fails):
    model = tiny(device=device, dropout=0.1)
    model.bert.pooler.eval()
    model.classifier.bias.grad = torch.ones_like(model.classifier.bias)
    computed = []
    model.classifier.weight.register_hook(computed.append)

    def snapshot():
        gradients = [None if p.grad is None else p.grad.tolist() for p in model.parameters()]
        flags = [module.training for module in model.modules()], [p.requires_grad for p in model.parameters()]
        return flat_weights(model).tolist(), gradients, flags, hook_count(model), torch.get_rng_state().tolist()

    def loader():
        yield make_batch(device)
        if fails:
            raise KeyboardInterrupt

    before = snapshot()
    with context():
        batches = loader() if fails else list(loader())
        if fails:
            with pytest.raises(KeyboardInterrupt):
                rn.robust_loss(model, batches)
        else:
            scores = rn.robust_loss(model, batches)
            assert scores.loss > scores.clean_loss
    assert snapshot() == before
    assert not computed


def test_tuple_batches_and_batches_of_any_other_form(device):
    model, (ids, mask, labels) = LSTM().to(device), make_batch().values()
    scores = rn.robust_loss(model, [(ids, mask, labels)])
    clean = nn.functional.cross_entropy(model(ids.to(device), mask.to(device)), labels.to(device)).item()
    assert scores.loss > scores.clean_loss == pytest.approx(clean, rel=1e-4)
    assert rn.robust_loss(model, [(labels, ids)], unpack=lambda b: ((b[1], b[1] > 0), b[1] > 0, b[0])) == scores


@pytest.mark.parametrize("problem", ["multi_label_classification", "regression"])
def test_other_losses_are_the_models_own(problem):
    model = tiny(problem_type=problem)
    batch = make_batch()
    batch["labels"] = (model(batch["input_ids"], batch["attention_mask"]).logits > 0).float()
    batch["labels"][0, 0] = 1 - batch["labels"][0, 0]
    scores = rn.robust_loss(model, [batch])
    assert scores.loss > scores.clean_loss == pytest.approx(model(**batch).loss.item(), rel=1e-5)
    assert math.isnan(scores.accuracy) if problem == "regression" else scores.clean_accuracy == 0.75


def test_ignored_labels_do_not_count():
    model, batch, attack = tiny(), make_batch(), rn.PGD(init=0)
    expected = rn.robust_loss(model, [rows_of(batch, slice(1, 4))], attack)
    batch["labels"][0] = -100
    assert vars(rn.robust_loss(model, [batch], attack)) == pytest.approx(vars(expected), rel=1e-5)


def test_a_diverged_model_is_not_robust():
    model = tiny()
    nn.init.constant_(model.classifier.bias, math.nan)
    scores = rn.robust_loss(model, [make_batch()])
    assert math.isnan(scores.loss)
    assert scores.accuracy == 0


@pytest.mark.parametrize(
    ("loader", "attack", "message"),
    [
        ([], None, "no labelled examples"),
        (make_batch(), None, "a batch must be"),
        ([make_batch()], rn.FreeLB(), "must be a PGD"),
        ([{"input_ids": torch.ones(1, 2).long()}], None, "needs `labels`"),
        ([make_batch() | {"labels": torch.tensor([0, 1, 2, 7])}], None, "label 7"),
        ([make_batch() | {"labels": torch.tensor([0, 1])}], None, "4 examples but 2 labels"),
        ([make_batch() | {"labels": torch.rand(4)}], None, "do not fit"),
        ([(torch.ones(1, 2), torch.ones(1))], None, "unpack="),
    ],
)
def test_bad_input(loader, attack, message):
    with pytest.raises(ValueError, match=message):
        rn.robust_loss(tiny(), loader, attack)


def test_an_embedding_that_is_never_called():
    model, batch = tiny("bart"), make_batch(pad=1, width=12)
    with pytest.raises(ValueError, match="never called"):
        rn.robust_loss(model, [batch], embedding="model.shared")
    scores = rn.robust_loss(model, [batch])
    assert scores.loss > scores.clean_loss
