"""Training's speed, as ratios to a peer timed in the same run."""

import functools
import statistics
import subprocess
import sys
import tempfile
import time

import torch
import transformers

import robustnlp as rn
from benchmarks.support import data_sets, paper_training, running, timing
from robustnlp import _core
from robustnlp.training._ascent import Ascent, AscentRule

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
BATCH = 32
SIZES = {"small": 200, "large": 800}


def race(contenders, rounds, prepare=lambda: None):
    """Each contender's seconds in each round, after a round of warming up. The order is reversed every round."""
    seconds = {name: [] for name in contenders}
    for index in range(rounds + 1):
        for name in list(contenders)[:: -1 if index % 2 else 1]:
            prepare()
            started = time.perf_counter()
            contenders[name]()
            seconds[name].append(time.perf_counter() - started)
    return {name: values[1:] for name, values in seconds.items()}


def summary(seconds, ratios):
    """Median milliseconds, and for each pair the quartiles of the rounds' own ratios."""
    result = {f"{name}, ms": round(1000 * statistics.median(values), 3) for name, values in seconds.items()}
    for over, under in ratios:
        each = [first / second for first, second in zip(seconds[over], seconds[under], strict=True)]
        quartiles = statistics.quantiles(each, method="inclusive")
        result[f"{over} / {under}, quartiles"] = [round(value, 3) for value in quartiles]
    return result


def usual_step(delta, gradient, mask, step_size, radius):
    """The L2 step in the fewest PyTorch operations, in place, with no care for tiny or non-finite gradients."""
    gradient = gradient * mask[..., None]
    delta.addcmul_(gradient, step_size / gradient.norm(dim=(1, 2), keepdim=True).clamp(min=1e-8))
    delta.mul_((radius / delta.norm(dim=(1, 2), keepdim=True)).clamp(max=1))


def ascent_step(_):
    # No padding for the C step to skip, and a radius that every example crosses: the most work that it can have.
    rule = AscentRule(step_size=0.1, init=0.2, radius=0.1, norm="l2")
    ascent = Ascent(torch.ones(64, 40, dtype=torch.bool), 768, rule)
    start, gradient = ascent.run(0, None).clone(), torch.randn(64, 40, 768)
    contenders = {
        "C": lambda: _core.ascent_step(ascent.for_core(), gradient.numpy()),
        "portable C": lambda: _core.ascent_step(ascent.for_core(portable=True), gradient.numpy()),
        "PyTorch, same step": lambda: ascent.step_in_torch(gradient),
        "PyTorch, unguarded": lambda: usual_step(ascent.delta, gradient, ascent.mask, rule.step_size, rule.radius),
    }
    ends = []
    for contender in contenders.values():
        ascent.delta.copy_(start)
        contender()
        ends.append(ascent.delta.clone())
        torch.testing.assert_close(ends[-1], ends[0], rtol=1e-4, atol=1e-7)

    seconds = race(contenders, 200, lambda: ascent.delta.copy_(start))
    return {"rows": _core.ROW_KERNELS, **summary(seconds, [(name, "C") for name in list(contenders)[1:]])}


def sentences(data, count):
    rows = data_sets.shuffled(data_sets.columns(data / "sst2" / "train_sentences.tsv"))[:count]
    return [(text, int(label)) for text, label in rows]


def load():
    torch.manual_seed(0)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(MODEL)
    return model, transformers.AutoTokenizer.from_pretrained(MODEL)


def steps(data):
    """Whole steps, from raw texts to the update, on 12 batches of like length, as `train` makes them."""
    (model, tokenizer), rows = load(), sentences(data, 12 * BATCH)
    optimizer = torch.optim.AdamW(model.train().parameters(), 1e-5, fused=True)
    swaps = rn.WordSwaps(synonyms(data)).attach(model)
    padding, collate = paper_training.padding(tokenizer, 512), swaps.collator(tokenizer)
    backward = {
        "plain": lambda group: model(**padding(group)).loss.backward(),
        "WordSwaps": lambda group: swaps.backward(collate(group)),
        "Consistency": lambda group: rn.Consistency().attach(model).backward(padding(group)),
    }

    def step(name, group):
        backward[name](group)
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()

    groups = paper_training.in_groups(sorted(rows, key=lambda row: len(row[0].split())), BATCH)
    step("plain", groups[0])
    each = [timing.median_seconds(1, **{name: functools.partial(step, name, g) for name in backward}) for g in groups]
    seconds = {name: statistics.fmean(found[name] for found in each) for name in backward}
    return {"seconds": seconds, "plain steps": {name: value / seconds["plain"] for name, value in seconds.items()}}


def textbook_attack(model, batch, attack):
    """The last iterate's loss and accuracy, by `loss.backward()` on the batch as it was padded."""
    others = {name: value for name, value in batch.items() if name != "input_ids"}
    delta = torch.zeros(*batch["input_ids"].shape, model.get_input_embeddings().embedding_dim)
    for _ in range(attack.steps):
        leaf = delta.detach().requires_grad_()
        model(inputs_embeds=model.get_input_embeddings()(batch["input_ids"]) + leaf, **others).loss.backward()
        usual_step(delta, leaf.grad, batch["attention_mask"], attack.step_size, attack.radius)
    model.zero_grad()
    with torch.no_grad():
        output = model(inputs_embeds=model.get_input_embeddings()(batch["input_ids"]) + delta, **others)
    return [output.loss.item(), (output.logits.argmax(1) == batch["labels"]).float().mean().item()]


def robust_loss(data):
    (model, tokenizer), (texts, labels) = load(), zip(*sentences(data, 32), strict=True)
    batch = tokenizer(list(texts), truncation=True, max_length=40, padding="max_length", return_tensors="pt")
    batch = {**batch, "labels": torch.tensor(labels)}
    # Without the random start, which the two would draw differently, their results can be compared.
    attack, found = rn.PGD.preset("zhu2023", init=0), {}

    def ours():
        scores = rn.robust_loss(model, [batch], attack)
        found["robust_loss"], found["clean"] = (
            [scores.loss, scores.accuracy],
            [scores.clean_loss, scores.clean_accuracy],
        )

    def textbook():
        found["textbook"] = textbook_attack(model.eval(), batch, attack)

    seconds = race({"robust_loss": ours, "textbook": textbook}, 3)
    torch.testing.assert_close(found["robust_loss"], found["textbook"], rtol=1e-4, atol=0)
    real = batch["attention_mask"].float().mean().item()
    timings = summary(seconds, [("textbook", "robust_loss")])
    return {"batch": [32, 40], "real tokens": round(real, 3), "loss and accuracy": found, **timings}


def stock_trainer(texts, labels):
    model, tokenizer = load()
    rows = [{**tokenizer(text), "label": label} for text, label in zip(texts, labels, strict=True)]
    with tempfile.TemporaryDirectory() as folder:
        settings = {"num_train_epochs": 1, "per_device_train_batch_size": BATCH, "save_strategy": "no"}
        arguments = transformers.TrainingArguments(folder, disable_tqdm=True, report_to="none", **settings)
        held_out = len(rows) // 10
        trainer = transformers.Trainer(model, arguments, train_dataset=rows[held_out:], processing_class=tokenizer)
        trainer.train()
        trainer.evaluate(rows[:held_out])


def workflow(name, size, data):
    """One epoch with a tenth held out, once everything is imported."""
    calls = {
        "trainer": stock_trainer,
        "train": functools.partial(rn.train, MODEL, adversary=None, epochs=1),
        "swaps": functools.partial(rn.train, MODEL, adversary=rn.WordSwaps(synonyms(data)), epochs=1),
        "harden": functools.partial(rn.harden, MODEL, epochs=1),
    }
    load()
    texts, labels = zip(*sentences(data, size), strict=True)
    return timing.cost(lambda: calls[name](texts, labels))[1]


def command(flags, size, data):
    """The same from a new process, start-up and saving included."""
    with tempfile.TemporaryDirectory() as folder:
        with open(f"{folder}/train.tsv", "w", encoding="utf-8") as stream:
            stream.writelines(f"{text}\t{label}\n" for text, label in [("text", "label"), *sentences(data, size)])
        files = ["--model", MODEL, "--data", stream.name, "--output", f"{folder}/model"]
        flags = [flag.format(synonyms(data)) for flag in flags]
        started = time.perf_counter()
        subprocess.run([sys.executable, "-m", "robustnlp", "train", *files, "--epochs", "1", *flags], check=True)
        seconds = time.perf_counter() - started
    return {"seconds": seconds}


def synonyms(data):
    return data / "synonyms" / "counterfitted_neighbors.tsv"


FLAGS = {"train": ["--method=plain"], "swaps": ["--synonyms={}"], "harden": ["--method=worst-case"]}
ROWS = {row.__name__: row for row in (ascent_step, steps, robust_loss)}
for label, size in SIZES.items():
    for name in ("trainer", *FLAGS):
        ROWS[f"{name}_{label}"] = functools.partial(timing.median_run, 1, workflow, name, size)
for name, flags in FLAGS.items():
    ROWS[f"{name}_command"] = functools.partial(command, flags, SIZES["small"])

if __name__ == "__main__":
    transformers.logging.set_verbosity_error()
    running.main(ROWS)
