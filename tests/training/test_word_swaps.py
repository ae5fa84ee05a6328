import pickle

import numpy as np
import peft
import pytest
import torch

import robustnlp as rn
from robustnlp.training._swap_choice import NO_SWAP, Options, choose_swaps
from tests.small_transformers import small_tokenizer
from tests.training.support import (
    METHODS,
    adversarial_gradient,
    assert_close,
    differs,
    flat_gradient,
    hook_count,
    plain_gradient,
)
from tests.training.swaps import TABLE, best_swaps, examples, inputs_seen, model, unpadded

FIELDS = ["input_ids", "token_type_ids", "attention_mask"]
TOKENIZER = small_tokenizer()
pytestmark = pytest.mark.filterwarnings("ignore:every pass is flooded")


def batch_for(adversary, rows=None, tokenizer=TOKENIZER, device="cpu", **options):
    return {
        name: value.to(device) for name, value in adversary.collator(tokenizer, **options)(rows or examples()).items()
    }


def passes_of(adversary, network, batch, **options):
    with inputs_seen(network) as seen:
        statistics = adversary.attach(network).backward(batch, **options)
    return seen, statistics


def for_model(batch):
    return {name: value for name, value in batch.items() if name != "members"}


@pytest.mark.parametrize("pairs", [False, True])
@pytest.mark.parametrize("kind", ["wordpiece", "bytes", "sentencepiece"])
def test_the_swaps_are_the_tables_best_and_raise_the_loss(device, kind, pairs):
    tokenizer, network = small_tokenizer(kind, model_input_names=FIELDS), model(device=device)
    adversary, rows = rn.WordSwaps(TABLE, share=0.3), examples(pairs=pairs)
    (clean, swapped), statistics = passes_of(adversary, network, batch_for(adversary, rows, tokenizer, device))
    expected = [tokenizer(*best_swaps(network, tokenizer, text, label, 0.3)) for text, label in rows]
    for name in FIELDS:
        assert unpadded(swapped, name) == [row[name] for row in expected]
    assert list(map(len, unpadded(swapped))) != list(map(len, unpadded(clean)))
    assert statistics.losses[1] > statistics.losses[0]
    assert hook_count(network) == 0


def test_the_kernel_and_the_device_agree_with_a_slow_twin(device):
    generator = np.random.default_rng(0)
    for width in (1, 16, 37):
        # Small whole numbers make sums exact, and ties common.
        gradient, table = generator.integers(-2, 3, (5, 12, width)), 12 * generator.integers(-2, 3, (9, width))
        places = [(e, s, s + generator.integers(1, 4)) for e in (0, 1, 3, 4) for s in (0, 3, 6, 9)]
        words = [[generator.integers(0, 9, generator.integers(1, 5)) for _ in range(n)] for n in [2, 5, 1, 9] * 4]
        flat, budgets = [option for word in words for option in word], np.array([4, 2, 1, 0, 9])
        bounds = [np.cumsum([0, *map(len, items)]) for items in (words, flat)]
        gradient = gradient.astype(np.float32)
        gradient[4, 3, 0] = np.nan

        gains = [
            [(table[option].mean(0) - table[word[0]].mean(0)) @ gradient[e, s:end].sum(0) for option in word]
            for (e, s, end), word in zip(places, words, strict=True)
        ]
        expected = [NO_SWAP] * len(words)
        for example, budget in enumerate(budgets):
            own = [word for word, place in enumerate(places) if place[0] == example and max(gains[word]) > 0]
            for word in sorted(own, key=lambda word: -max(gains[word]))[:budget]:
                expected[word] = bounds[0][word] + np.argmax(gains[word])
        tensors = (torch.tensor(values, dtype=torch.float32, device=device) for values in (gradient, table))
        found = choose_swaps(Options(np.array(places), *bounds, np.concatenate(flat)), budgets, *tensors)
        assert found.tolist() == expected


def test_the_gradient_is_that_of_both_losses_and_the_divergence():
    adversary, network, twin = rn.WordSwaps(TABLE, weight=2), model(), model()
    batch = batch_for(adversary)
    clean, swapped = (twin(**inputs, labels=batch["labels"]) for inputs in passes_of(adversary, network, batch)[0])
    distance = torch.nn.functional.kl_div(
        swapped.logits.log_softmax(1), clean.logits.softmax(1).detach(), reduction="batchmean"
    )
    (clean.loss + swapped.loss + 2 * distance).backward()
    assert_close(flat_gradient(network), flat_gradient(twin))


def test_an_empty_table_changes_no_text():
    adversary, network = rn.WordSwaps({}), model()
    batch = batch_for(adversary)
    clean, swapped = passes_of(adversary, network, batch)[0]
    torch.testing.assert_close(swapped, clean)
    assert_close(flat_gradient(network), 2 * plain_gradient(model(), for_model(batch)))


def test_flooding_turns_the_losses_round_and_leaves_the_swaps():
    adversary, flooded = rn.WordSwaps(TABLE, weight=0), rn.WordSwaps(TABLE, weight=0, flood=9)
    batch = batch_for(adversary)
    assert_close(adversarial_gradient(flooded, model(), batch), -adversarial_gradient(adversary, model(), batch))


def test_auto_flooding_knows_a_row_by_its_clean_text():
    adversary = rn.WordSwaps(TABLE, flood="auto")
    adversary.attach(network := model())
    batch = batch_for(adversary, [("at about wa", 0)])
    for label in range(3):
        adversary.backward(batch | {"labels": torch.tensor([label])})
    assert adversary.state_dict()["flood.visits"][1].tolist() == [3]
    assert flat_gradient(network).any()


def test_two_accumulated_halves_give_the_whole_batchs_gradient():
    adversary, network, rows = rn.WordSwaps(TABLE), model(), examples()
    for half in (rows[:6], rows[6:]):
        adversary.attach(network).backward(batch_for(adversary, half), accumulate=2)
    assert_close(flat_gradient(network), adversarial_gradient(adversary, model(), batch_for(adversary)))


def test_mixed_precision_and_a_scaler():
    adversary, network, scaler = rn.WordSwaps(TABLE), model(), torch.amp.GradScaler("cpu", 1024)
    with torch.autocast("cpu", torch.bfloat16):
        adversary.attach(network).backward(batch_for(adversary), scaler=scaler)
    expected = adversarial_gradient(adversary, model(), batch_for(adversary))
    assert (flat_gradient(network) / 1024 - expected).norm() < 0.3 * expected.norm()


def test_lora_gets_the_swaps_of_the_model_under_it():
    adversary = rn.WordSwaps(TABLE)
    adapted = peft.get_peft_model(model(), peft.LoraConfig(target_modules=["query", "value"]))
    found, expected = (adversary.attach(m).backward(batch_for(adversary)).losses for m in (adapted, model()))
    assert found == pytest.approx(expected)
    assert flat_gradient(adapted).any()


@pytest.mark.parametrize("method", [*METHODS, rn.AWP])
def test_an_inner_method_runs_on_the_swapped_texts_and_gets_the_divergence(method):
    batch, network = batch_for(rn.WordSwaps(TABLE)), model()
    swapped = passes_of(rn.WordSwaps(TABLE), model(), batch)[0][1]
    with inputs_seen(network) as seen:
        gradient = adversarial_gradient(rn.WordSwaps(TABLE, method()), network, batch)
    assert len(seen) > 2
    assert all(torch.equal(inputs["input_ids"], swapped["input_ids"]) for inputs in seen[1:])
    assert differs(gradient, adversarial_gradient(rn.WordSwaps(TABLE, method(), weight=0), model(), batch))


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("pairs", [False, True])
def test_longer_synonyms_are_cut_and_padded_as_the_tokenizer_would(side, pairs):
    tokenizer = small_tokenizer(padding_side=side, truncation_side=side, model_input_names=FIELDS)
    rows = [(("aa aa ba aa aa", "aa") if pairs else "aa aa ba aa aa", 0), (("ba", "aa") if pairs else "ba", 0)]
    limit = 9 if pairs else 7
    batch = batch_for(rn.WordSwaps(TABLE), rows, tokenizer, max_length=limit)
    swapped, _ = batch["members"].swapped(batch, batch["members"].options.first_options[:-1] + 1)
    columns = [["aa aa wabaa aa aa", "wabaa"], *[["aa", "aa"]] * pairs]
    expected = tokenizer(*columns, padding=True, truncation=True, max_length=limit, return_tensors="pt")
    torch.testing.assert_close({name: swapped[name] for name in FIELDS}, dict(expected))


def test_perturb_chooses_the_words_that_may_be_swapped():
    adversary, tokenizer = rn.WordSwaps(TABLE, share=1), small_tokenizer(model_input_names=FIELDS)
    batch = batch_for(adversary, examples(pairs=True), tokenizer)
    seen, _ = passes_of(adversary, model(), batch, perturb=lambda batch: batch["token_type_ids"] == 1)
    for part, is_kept in ((0, True), (1, False)):
        clean, swapped = (x["input_ids"][(x["token_type_ids"] == part) & (x["attention_mask"] > 0)] for x in seen)
        assert torch.equal(clean, swapped) == is_kept


def test_the_robust_loss_under_swaps_is_each_texts_worse_one():
    adversary, network, rows = rn.WordSwaps(TABLE), model(), examples()
    loader = torch.utils.data.DataLoader(rows, 5, collate_fn=adversary.collator(TOKENIZER))

    def loss(parts, label):
        return network(**TOKENIZER(*parts, return_tensors="pt"), labels=torch.tensor([label])).loss.item()

    worst = [
        max(loss([t], label), loss(best_swaps(network, TOKENIZER, t, label, adversary.share), label))
        for t, label in rows
    ]
    record = rn.Monitor(loader, loader, adversary).record(network)
    assert record["held_out_robust_loss"] == pytest.approx(np.mean(worst), rel=1e-4)
    assert record["held_out_robust_loss"] > record["held_out_clean_loss"]
    assert not flat_gradient(network).any()


def test_synonyms_come_from_a_file_or_vectors_and_survive_a_pickle(tmp_path):
    (tmp_path / "table.tsv").write_text("at\tabout\nabout\tabet\n")
    vectors = {"at": [1.0, 0.0], "about": [1.0, 0.1], "wa": [0.0, 1.0]}
    for adversary, words in [
        (rn.WordSwaps(tmp_path / "table.tsv"), "at about"),
        (rn.WordSwaps(tmp_path / "table.tsv", hops=2), "at about abet"),
        (rn.WordSwaps(vectors), "at about"),
    ]:
        batch = pickle.loads(pickle.dumps(batch_for(pickle.loads(pickle.dumps(adversary)), [("at wa", 0)])))
        assert batch["members"].options.tokens.tolist() == TOKENIZER(words, add_special_tokens=False)["input_ids"]


def test_mistakes_are_named():
    adversary = rn.WordSwaps(TABLE).attach(model())
    batch, encoder = batch_for(adversary), rn.Encoder.build({"at": 2, "wa": 1})
    for message, mistake in {
        "needs the raw texts": lambda: adversary.backward(for_model(batch)),
        "takes no mask": lambda: adversary.backward(batch, mask=batch["attention_mask"]),
        "made for other synonyms": lambda: adversary.backward(batch_for(rn.WordSwaps({"at": ["wa"]}))),
        "cut or padded": lambda: adversary.backward(batch | {"input_ids": batch["input_ids"][:2]}),
        "behind an encoder": lambda: adversary.collator(rn.hf.defend(TOKENIZER, encoder)),
        "at most 1": lambda: rn.WordSwaps(TABLE, share=40),
        "must be a file": lambda: rn.WordSwaps(["at", "about"]),
        "goes outside": lambda: rn.AWP(adversary),
        "embedding-space method": lambda: rn.WorstCase(encoder, adversary),
    }.items():
        with pytest.raises(ValueError, match=message):
            mistake()
