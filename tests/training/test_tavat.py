import math

import pytest
import torch

import robustnlp as rn
from robustnlp.training._ascent import Ascent, AscentRule
from tests.training.support import WIDTH, WORDS, assert_close, harmless, make_batch, recording, tiny


def test_the_scaling_index_keeps_the_largest_row_and_enlarges_none(device):
    mask = make_batch(device)["attention_mask"].bool()
    ascent = Ascent(mask, WIDTH, AscentRule(0, 0, math.inf, "l2"), with_tokens=True)
    before = ascent.tokens.normal_().mul_(mask[..., None]).norm(dim=2)
    ascent.run(1, lambda: torch.ones_like(ascent.delta))
    after = ascent.tokens.norm(dim=2)
    assert_close(after.amax(1), before.amax(1))
    assert (after <= before + 1e-6).all()
    assert (after < before - 1e-6).sum() == mask.sum() - len(mask)


def test_the_vocabulary_has_the_tables_shape_and_starts_uniform():
    assert rn.TAVAT().attach(tiny("albert")).vocabulary.shape == (WORDS, 8)
    vocabulary = rn.TAVAT(init=0.2).attach(tiny()).vocabulary
    assert 0.99 * 0.05 < vocabulary.abs().max() <= 0.05
    assert vocabulary.std().item() == pytest.approx(0.05 / math.sqrt(3), rel=0.1)


@pytest.mark.parametrize("write_back", ["overwrite", "accumulate"])
@pytest.mark.parametrize("left", [False, True])
def test_only_the_rows_of_words_in_the_batch_change(device, write_back, left):
    batch = make_batch(device, left=left)
    adversary = rn.TAVAT(write_back=write_back).attach(tiny(device=device))
    before = adversary.vocabulary.clone()
    adversary.backward(batch)
    changed = (adversary.vocabulary != before).any(1).nonzero()[:, 0]
    assert changed.tolist() == batch["input_ids"][batch["attention_mask"] == 1].unique().tolist()


def tavat_without_a_random_start(model, **settings):
    adversary = harmless(rn.TAVAT, init=0, radius=None, **settings).attach(model)
    adversary.vocabulary.normal_(0, 0.02)
    return adversary, adversary.vocabulary.clone()


def test_overwriting_stores_the_mean_over_a_words_occurrences(device):
    model, batch = tiny(device=device), make_batch(device)
    ids, real = batch["input_ids"], batch["attention_mask"][..., None]
    adversary, before = tavat_without_a_random_start(model, steps=2, step_size=0.05)
    with recording(model) as deltas:
        adversary.backward(batch)
    assert_close(deltas[0], before[ids] * real)

    start = (model.get_input_embeddings()(ids) + deltas[0]).detach().requires_grad_()
    loss = model(inputs_embeds=start, attention_mask=batch["attention_mask"], labels=batch["labels"]).loss
    gradient = torch.autograd.grad(loss, start)[0] * real
    tokens = deltas[1] - 0.05 * gradient / gradient.norm(dim=(1, 2), keepdim=True)
    assert (ids == 3).sum() == 4
    for word in ids[real[..., 0] == 1].unique():
        assert_close(adversary.vocabulary[word], tokens[ids == word].mean(0))


def test_accumulating_divides_by_one_norm_and_adds_every_occurrence(device):
    model, batch = tiny(device=device), make_batch(device)
    ids = batch["input_ids"]
    adversary, before = tavat_without_a_random_start(model, steps=1, write_back="accumulate")
    with recording(model) as deltas:
        adversary.backward(batch)
    rows = before[ids] * batch["attention_mask"][..., None]
    assert_close(deltas[0], rows / rows.norm())
    assert_close(adversary.vocabulary, before.index_add(0, ids.flatten(), deltas[0].flatten(0, 1)))


def test_attaching_again_keeps_the_vocabulary_and_another_model_gets_a_new_one():
    model = tiny()
    adversary = rn.TAVAT().attach(model)
    fresh = adversary.vocabulary.clone()
    adversary.backward(make_batch())
    learnt = adversary.vocabulary.clone()
    assert torch.equal(adversary.attach(model).vocabulary, learnt)
    assert torch.equal(adversary.attach(tiny()).vocabulary, fresh)
