import copy
import itertools
import random
from collections import Counter

import pytest
import torch
from torch.utils.data import DataLoader

import robustnlp as rn
from tests.reference.text import attacks
from tests.small_transformers import small_model, small_tokenizer
from tests.worlds import FICKLE_WEIGHTS, fickle_texts

pytestmark = pytest.mark.filterwarnings("ignore:the model (is constant|does no better)")
NO_DROPOUT = {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}


@pytest.fixture(scope="module")
def encoder():
    return rn.Encoder.build(FICKLE_WEIGHTS, surface=rn.ED1(alphabet="ab"), gamma=0.85)


def gradients(model):
    return torch.cat([parameter.grad.flatten() for parameter in model.parameters() if parameter.grad is not None])


def worst_losses(model, encoder, examples, budget=None):
    """By running the model on everything that the attacker can write."""
    tokenizer, worst = rn.hf.defend(small_tokenizer(), encoder), []
    for text, label in examples:
        spellings = [typo for typo, cost in attacks(text, encoder.surface).items() if budget is None or cost <= budget]
        columns = [spellings] if isinstance(text, str) else map(list, zip(*spellings, strict=True))
        logits = model(**tokenizer(*columns, padding=True, return_tensors="pt")).logits
        worst.append(-logits.log_softmax(1)[:, label].min())
    return torch.stack(worst)


@pytest.mark.parametrize(
    ("budget", "pairs", "flood"), [(None, False, 0), (1, False, 0), (None, True, 0), (None, False, 9)]
)
def test_the_gradient_is_that_of_the_worst_misspelling(encoder, budget, pairs, flood):
    texts = list(zip(fickle_texts(6, 1), fickle_texts(6, 1)[::-1], strict=True)) if pairs else fickle_texts(6, 2)
    examples = list(zip(texts, itertools.cycle([0, 1]), strict=False))
    model = small_model(**NO_DROPOUT).train()
    twin = copy.deepcopy(model)
    adversary = rn.WorstCase(encoder, samples=999, budget=budget, flood=flood).attach(model)
    batch = adversary.collator(small_tokenizer())(examples)
    statistics = adversary.backward(batch)

    loss = worst_losses(twin, encoder, examples, budget).mean()
    rn.flood(loss, flood).backward()
    assert statistics.loss == pytest.approx(loss.item(), abs=1e-4)
    assert statistics.flooded == bool(flood)
    assert statistics.loss > worst_losses(twin, encoder, examples, 0).mean() + 1e-3
    assert torch.allclose(gradients(model), gradients(twin), atol=1e-4)
    assert model.training


def test_an_inner_method_attacks_the_worst_encoding(encoder):
    examples = [(text, 1) for text in fickle_texts(6, 2)]
    model = small_model(**NO_DROPOUT)
    adversary = rn.WorstCase(encoder, rn.FreeLB(steps=2, init=0, step_size=0.05), samples=999).attach(model)
    statistics = adversary.backward(adversary.collator(small_tokenizer())(examples))
    assert statistics.losses[0] == pytest.approx(worst_losses(model, encoder, examples).mean().item(), abs=1e-4)
    assert statistics.losses[1] > statistics.losses[0]


@pytest.mark.parametrize("budget", [None, 1])
def test_a_large_set_is_sampled_from_its_members(encoder, budget):
    text, generator = "abet, abet abet", random.Random(0)
    reach = encoder._stages.reach(text, budget, encoder.surface, "?")
    drawn = Counter(reach.draw(generator) for _ in range(100 * reach.count))
    assert set(drawn) == {member for member, _, _ in reach.choices()}
    assert budget or max(drawn.values()) < 2 * min(drawn.values())

    collator = rn.WorstCase(encoder, samples=4, budget=budget).collator(small_tokenizer())
    batches = []
    for seed in (0, 0, 1):
        torch.manual_seed(seed)
        batches.append(collator([("abet " * 9, 0)])["members"].inputs["input_ids"].tolist())
    assert batches[0] == batches[1] != batches[2]
    assert all(0 < len(batch) <= 3 for batch in batches)


def test_training_text_is_decoded_without_its_own_counts():
    encoder = rn.Encoder.build({"at": 40, "aunt": 1, "wa": 9}, corpus=["wa aunt wa aunt wa"], gamma=0, confidence=0)
    tokenizer = small_tokenizer()
    batch = rn.WorstCase(encoder).collator(tokenizer)([("wa aunt wa aunt wa", 0)])
    assert encoder.encode("wa aunt wa aunt wa") == "wa aunt wa aunt wa"
    assert batch["input_ids"][0].tolist() == tokenizer("wa at wa at wa")["input_ids"]

    model, collator = small_model(), rn.WorstCase(encoder).collator(tokenizer)
    record = rn.Monitor([batch], [batch], False, collator=collator).record(model)
    served = torch.tensor(rn.Classifier(model, tokenizer, encoder=encoder).scores(batch["members"].texts))
    assert record["held_out_clean_loss"] == pytest.approx(-served.log_softmax(1)[0, 0].item(), abs=1e-5)
    assert record["held_out_clean_loss"] != record["train_clean_loss"]


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_workers_make_the_same_batches(encoder, start):
    rows = [{"sentence": text, "label": 0, "idx": 7} for text in fickle_texts(4, 2)]
    collator = rn.WorstCase(encoder, samples=999).collator(small_tokenizer())
    (batch,) = DataLoader(rows, 4, collate_fn=collator, num_workers=1, multiprocessing_context=start, timeout=120)
    assert torch.equal(batch["members"].inputs["input_ids"], collator(rows)["members"].inputs["input_ids"])


def test_the_monitor_finds_what_certify_and_brute_force_find(encoder):
    texts, model = fickle_texts(40, 2), small_model(seed=3)
    classifier = rn.Classifier(model, small_tokenizer(), encoder=encoder)
    labels = [1 - label if row % 9 == 0 else label for row, label in enumerate(classifier.predict(texts).tolist())]
    examples = list(zip(texts, labels, strict=True))
    collator = rn.WorstCase(encoder, samples=2).collator(small_tokenizer())
    monitor = rn.Monitor(
        *(DataLoader(rows, 7, collate_fn=collator) for rows in ([("abet " * 30, 0), ("at", 0)], examples))
    )
    record = monitor.record(model.train())
    assert model.training

    result = rn.certify(classifier, texts, labels, progress=False)
    assert result.counts["broken"] > 0
    assert record["held_out_certified_accuracy"] == pytest.approx(result.certified_accuracy)
    assert record["held_out_clean_accuracy"] == pytest.approx(result.clean_accuracy)
    assert record["held_out_certified_loss"] == pytest.approx(
        worst_losses(model.eval(), encoder, examples).mean().item(), abs=1e-4
    )
    assert (record["held_out_unknown_share"], record["train_unknown_share"]) == (0, 0.5)
    assert record["train_certified_accuracy"] <= 0.5
    assert record["held_out_robust_loss"] > record["held_out_clean_loss"]
    assert "held-out, certified" in [line.get_label() for line in monitor.plot().axes[0].lines]


@pytest.mark.parametrize("columns", [("text", "text_pair"), ("Sentence1", "Sentence2"), ("premise", "hypothesis")])
def test_a_pair_is_found_by_its_usual_names(encoder, columns):
    row = dict(zip(columns, ("at", "wa"), strict=True), label=0)
    assert rn.WorstCase(encoder).collator(small_tokenizer())([row])["members"].texts == [("at", "wa")]


def test_mistakes_are_named(encoder):
    adversary = rn.WorstCase(encoder).attach(small_model())
    other = rn.WorstCase(rn.Encoder.build({"at": 1}))
    collator = adversary.collator(small_tokenizer())
    batch = collator([("at", 0)])
    for message, mistake in {
        "needs the raw texts": lambda: adversary.backward({"input_ids": batch["input_ids"], "labels": batch["labels"]}),
        "another encoder": lambda: adversary.backward(other.collator(small_tokenizer())([("at", 0)])),
        "defended by another": lambda: other.collator(collator.tokenizer),
        "keep the raw text": lambda: collator([{"input_ids": [1], "label": 0}]),
        "class indices": lambda: collator([("at", "spam")]),
        "both single texts and pairs": lambda: collator([("at", 0), (("at", "at"), 0)]),
        "two flood levels": lambda: rn.WorstCase(encoder, rn.FreeLB(flood=0.1), flood=0.2),
        "give collator=": lambda: rn.Monitor([batch], [batch], False).record(small_model()),
    }.items():
        with pytest.raises(ValueError, match=message):
            mistake()


def test_flood_auto_knows_a_text_again_whichever_encoding_is_worst(encoder):
    adversary = rn.WorstCase(encoder, flood="auto")
    texts = list({encoder.encode(text): text for text in fickle_texts(12, 3)}.values())
    batch = adversary.collator(small_tokenizer())([(text, 0) for text in texts])
    adversary.attach(model := small_model()).backward(batch)
    adversary.backward(batch | {"labels": batch["labels"] + 1})
    resumed = rn.WorstCase(encoder, flood="auto").attach(model)
    resumed.load_state_dict(adversary.state_dict())
    _, visits = resumed.state_dict()["flood.visits"]
    assert visits.tolist() == [2] * len(batch["input_ids"].unique(dim=0))
