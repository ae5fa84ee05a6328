import pytest
import torch

import robustnlp as rn
from tests.reference.consistency import objective
from tests.training.support import (
    adversarial_gradient,
    assert_close,
    differs,
    flat_gradient,
    make_batch,
    plain_gradient,
    tiny,
)
from tests.training.tasks import task

TARGETS = [[1.0, 0, 1], [0, 0, 1], [1, 1, 0], [0, 1, 0]]


@pytest.mark.parametrize(
    ("problem", "labels"),
    [
        ("single_label_classification", [0, 1, 2, 0]),
        ("single_label_classification", [0, -100, 2, 0]),
        ("multi_label_classification", TARGETS),
        ("regression", TARGETS),
    ],
)
def test_a_step_has_the_gradient_of_its_definition(device, problem, labels):
    model = tiny(device=device, problem_type=problem)
    batch = make_batch(device) | {"labels": torch.tensor(labels, device=device)}
    found = adversarial_gradient(rn.Consistency(0.2, weight=3), model, batch)
    assert differs(found, plain_gradient(model, batch))
    model.zero_grad()
    objective(model, batch, 0.2, 3).backward()
    assert_close(found, flat_gradient(model))


@pytest.mark.parametrize("scale", [0.01, 1, 30])
def test_the_step_follows_the_embeddings_scale_and_the_loss_is_the_clean_one(device, scale):
    model, batch = tiny(device=device), make_batch(device)
    model.get_input_embeddings().weight.data *= scale
    statistics = rn.Consistency(0.07).attach(model).backward(batch)
    assert statistics.relative_norm == pytest.approx(0.07, rel=1e-4)
    assert statistics.losses == pytest.approx([model(**batch).loss.item()])


@pytest.mark.parametrize("name", ["classes", "tagging"])
def test_a_batch_without_labels_adds_nothing(name):
    model, batch = task(name)
    batch["labels"][:] = -100
    rn.Consistency().attach(model).backward(batch, accumulate=float("inf"))
    assert not flat_gradient(model).any()


def test_a_closure_that_hides_its_logits_is_refused_before_any_gradient():
    model, batch = tiny(), make_batch()
    with pytest.raises(ValueError, match=r"Consistency compares logits.*\(loss, logits\)"):
        rn.Consistency().attach(model).backward(lambda: model.forward(**batch).loss, mask=batch["attention_mask"])
    assert not flat_gradient(model).any()


def test_the_recommended_preset_is_the_default():
    assert repr(rn.Consistency.preset("recommended")) == repr(rn.Consistency())
