import math

import pytest
import torch

import robustnlp as rn
from robustnlp.training._embedding import WordEmbedding
from robustnlp.training.adversaries import _infobert
from robustnlp.training.adversaries._infobert import Features
from tests.training.support import (
    LSTM,
    adversarial_gradient,
    assert_close,
    attached,
    differs,
    flat_gradient,
    flat_weights,
    make_batch,
    recording,
    tiny,
)


def test_without_its_two_terms_it_is_freelb(device):
    model, batch = tiny(device=device, dropout=0.2), make_batch(device)
    settings = {"steps": 3, "step_size": 0.04, "init": 0.08}
    freelb = adversarial_gradient(rn.FreeLB(**settings), model, batch)
    assert_close(adversarial_gradient(rn.InfoBERT(bottleneck=0, anchor=0, **settings), model, batch), freelb)
    assert differs(adversarial_gradient(rn.InfoBERT(bottleneck=0, anchor=5, **settings), model, batch), freelb)
    assert differs(adversarial_gradient(rn.InfoBERT(bottleneck=1, anchor=0, **settings), model, batch), freelb)


def test_the_bottleneck_is_the_mean_over_all_ordered_pairs():
    tokens = torch.randn(9, 5)
    assert_close(_infobert.bottleneck(tokens), (torch.cdist(tokens, tokens) ** 2 / 2).mean())


def textbook_info_nce(critic, tokens, summaries):
    def score(token, summary):
        return critic(torch.cat([token, summary]))[0]

    terms = [
        score(token, summary) - torch.stack([score(other, summary) for other in tokens]).exp().mean().log()
        for token, summary in zip(tokens, summaries, strict=True)
    ]
    return torch.stack(terms).mean()


def test_info_nce_is_the_mean_over_chunks_of_the_textbook_bound():
    torch.manual_seed(0)
    critic, tokens, summaries = _infobert.new_critic(5, 3), 5 * torch.randn(7, 5), 5 * torch.randn(7, 3)
    chunks = [textbook_info_nce(critic, tokens[rows], summaries[rows]) for rows in (slice(4), slice(4, 7))]
    assert_close(_infobert.info_nce(critic, tokens, summaries, 4), sum(chunks) / 2)
    assert _infobert.info_nce(critic, tokens[:0], summaries[:0], 4) == 0


def test_info_nce_rises_to_the_log_of_the_chunk_and_is_zero_for_a_constant_critic():
    torch.manual_seed(0)
    critic, tokens = _infobert.new_critic(4, 4), torch.eye(4)
    optimizer = torch.optim.Adam(critic.parameters(), 0.02, maximize=True)
    for _ in range(80):
        optimizer.zero_grad()
        (bound := _infobert.info_nce(critic, tokens, tokens, 4)).backward()
        optimizer.step()
        assert bound <= math.log(4) + 1e-6
    assert bound > 0.9 * math.log(4)
    torch.nn.init.zeros_(critic[2].weight)
    assert _infobert.info_nce(critic, tokens, tokens, 4).item() == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize("left", [False, True])
@pytest.mark.parametrize("scale", [1, 1e-30])
def test_anchors_are_chosen_by_rank_among_real_tokens(device, left, scale):
    mask = make_batch(device, (10, 1), left=left, width=12)["attention_mask"].bool()
    gradient = torch.full((2, 12, 3), 4.5, device=device)
    ranks = torch.randperm(10).to(device)
    gradient[0, mask[0]] = ranks[:, None] + 1.0
    kept = _infobert.anchors(gradient * scale, mask, (0.5, 0.9))
    assert sorted(ranks[kept[0, mask[0]]].tolist()) == [5, 6, 7, 8]
    assert kept.sum() == 4


def test_a_step_has_the_gradient_of_the_papers_objective(device):
    # Three anchors in all, so that they make one chunk and their order does not matter.
    model, batch = tiny(device=device), make_batch(device, (4, 5, 4, 1))
    adversary = rn.InfoBERT(steps=2, step_size=0.1, init=0, bottleneck=0.3, anchor=20, quantiles=(0.5, 0.75))
    attached(adversary, model)
    with recording(model) as deltas:
        adversary.backward(batch)
    found = [flat_gradient(part) for part in (model, adversary.critic)]
    model.zero_grad()
    adversary.critic.zero_grad()

    real, delta = batch["attention_mask"].bool(), torch.zeros_like(deltas[0])
    for recorded in deltas:
        assert_close(recorded, delta)
        embedded = model.get_input_embeddings()(batch["input_ids"]) + delta
        output = model(inputs_embeds=embedded, attention_mask=real, labels=batch["labels"], output_hidden_states=True)
        tokens, summaries = output.hidden_states[0], output.hidden_states[-1][:, 0]
        attacked = output.loss + 0.3 * tokens[real].var(0, correction=0).sum()
        gradient = torch.autograd.grad(attacked, embedded, retain_graph=True)[0] * real[..., None]
        chosen = [gradient[row, real[row]].norm(dim=1).argsort()[rank] for row, rank in enumerate([2, 3, 2])]
        information = textbook_info_nce(adversary.critic, tokens[[0, 1, 2], chosen], summaries[:3])
        ((attacked - 20 * information) / 2).backward()
        delta = delta + 0.1 * gradient / gradient.norm(dim=(1, 2), keepdim=True)
    assert_close(found[0], flat_gradient(model), 1e-4)
    assert_close(found[1], flat_gradient(adversary.critic), 1e-4)


@pytest.mark.parametrize(
    ("name", "left", "positions"),
    [("bert", False, [0, 0]), ("bert", True, [0, 2]), ("llama", False, [4, 2]), ("llama", True, [4, 4])],
)
def test_the_summary_is_the_token_that_stands_for_the_text(name, left, positions):
    model, batch = tiny(name), make_batch(lengths=(5, 3), left=left)
    features = Features(model, WordEmbedding(model, None), None)
    with features:
        states = model(**batch).hidden_states
        tokens, summaries = features.take(None, batch["attention_mask"].bool())
    assert torch.equal(tokens, states[0])
    assert torch.equal(summaries, states[-1][[0, 1], positions])


def test_the_critic_is_trained_under_a_scheduler_that_was_made_first(device):
    model = tiny(device=device)
    optimizer = torch.optim.AdamW(model.named_parameters(), 0.01)
    scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: 0 if step else 1)
    adversary = rn.InfoBERT().attach(model, optimizer).attach(model, optimizer)
    weights = [flat_weights(adversary.critic)]
    for _ in range(2):
        adversary.backward(make_batch(device))
        optimizer.step()
        scheduler.step()
        weights.append(flat_weights(adversary.critic))
    assert differs(weights[1], weights[0])
    assert torch.equal(weights[2], weights[1])
    assert len(optimizer.param_groups[0]["params"]) == len(list(model.parameters())) + 4


@pytest.mark.parametrize("set_to_none", [True, False])
def test_clearing_the_models_gradients_clears_the_critics(set_to_none):
    model, adversary = tiny(), rn.InfoBERT(init=0)
    attached(adversary, model)
    batch = make_batch()
    adversary.backward(batch)
    adversary.critic[0].weight.grad.fill_(math.inf)
    adversary.backward(batch)
    assert not flat_gradient(adversary.critic).isfinite().all()
    model.zero_grad(set_to_none)
    adversary.backward(batch)
    assert flat_gradient(adversary.critic).isfinite().all()


def test_a_critic_without_an_optimiser_is_refused():
    with pytest.raises(ValueError, match=r"attach\(model, optimizer\)"):
        rn.InfoBERT().attach(tiny())


@pytest.mark.parametrize("fused", [False, True])
def test_a_critic_in_an_optimiser_that_the_loop_does_not_step_is_found_out(fused):
    model, adversary = tiny(), rn.InfoBERT()
    attached(adversary, model)
    other = torch.optim.AdamW(model.parameters(), fused=fused)

    def train():
        for _ in range(4):
            adversary.backward(make_batch())
            other.step()
            other.zero_grad()

    with pytest.raises(ValueError, match="critic is not"):
        train()
    adversary.attach(model, other)
    train()


def test_a_head_that_is_no_linear_layer_is_refused():
    with pytest.raises(ValueError, match=r"head= must name.*'head'"):
        attached(rn.InfoBERT(head="lstm"), LSTM())
