import pytest
import torch
from torch.distributions import Bernoulli, Categorical, kl_divergence

import robustnlp as rn
from robustnlp.training.adversaries._methods import symmetric_divergence, training_divergence
from tests.training.support import assert_close, flat_gradient, make_batch, recorded_step, tiny

PROBLEMS = [None, "multi_label_classification", "regression"]


@pytest.mark.parametrize("divergence", [symmetric_divergence, training_divergence])
@pytest.mark.parametrize("problem", PROBLEMS)
def test_the_distance_is_positive_symmetric_and_zero_at_the_clean_output(divergence, problem):
    torch.manual_seed(0)
    first, second = torch.randn(2, 5, 3)
    if problem == "regression":
        expected = (first - second).square().mean()
    else:
        p, q = ((Bernoulli if problem else Categorical)(logits=logits) for logits in (first, second))
        expected = (kl_divergence(p, q) + kl_divergence(q, p)).mean()
    assert expected > 0
    assert_close(divergence(first, second, problem), expected)
    assert_close(divergence(second, first, problem), expected)
    assert divergence(first, first, problem) == 0


def test_a_step_has_the_gradient_of_the_papers_objective(device):
    model, batch = tiny(device=device), make_batch(device)
    clean, start, end = recorded_step(rn.SMART(step_size=0.3, init=0.5, weight=4), model, batch)
    found = flat_gradient(model)
    model.zero_grad()
    assert not clean.any()

    def output_at(delta):
        embedded = model.get_input_embeddings()(batch["input_ids"]) + delta
        return model(inputs_embeds=embedded, attention_mask=batch["attention_mask"], labels=batch["labels"])

    def kl(first, second):
        return kl_divergence(Categorical(logits=first), Categorical(logits=second)).mean()

    output = output_at(clean)
    p, q = output.logits, output_at(start.requires_grad_()).logits
    gradient = torch.autograd.grad(kl(p.detach(), q) + kl(q, p.detach()), start)[0]
    assert_close(end, start + 0.3 * gradient / gradient.norm(dim=(1, 2), keepdim=True), 1e-4)
    q = output_at(end).logits
    (output.loss + 4 * (kl(p.detach(), q) + kl(q.detach(), p))).backward()
    assert_close(found, flat_gradient(model))


def test_labels_play_no_part_in_the_attack(device):
    model, batch = tiny(device=device), make_batch(device)
    relabelled = batch | {"labels": (batch["labels"] + 1) % 3}
    assert_close(recorded_step(rn.SMART(), model, batch)[-1], recorded_step(rn.SMART(), model, relabelled)[-1], 1e-7)


def test_a_model_with_one_output_is_attacked_too(device):
    # A softmax over one logit is constant, and would leave nothing to climb.
    batch = make_batch(device) | {"labels": torch.rand(4, device=device)}
    _, start, end = recorded_step(rn.SMART(step_size=0.1), tiny(device=device, num_labels=1), batch)
    assert (end - start).norm(dim=(1, 2)).tolist() == pytest.approx([0.1] * 4, rel=1e-3)
