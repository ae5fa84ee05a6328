"""What does WordSwaps buy against word attacks, and for how much clean accuracy?

A row is TASK_RECIPE_MEASURE. Each model is MiniLM-L6 after one epoch of `train`, and is kept for the rows that follow.
Attacks take the first rows of one seeded order of the test set. Times are processor seconds, so use one thread.
"""

import functools
import math
import random
import statistics
import time
from typing import NamedTuple

import torch
import transformers

import robustnlp as rn
from benchmarks.support import paper_training
from benchmarks.support.data_sets import SEED, columns
from benchmarks.support.running import MODELS, main, table

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
TABLES = {"counterfitted": "counterfitted_neighbors.tsv", "wordnet": "wordnet.tsv"}
SMALL_SAMPLE = 100


class Task(NamedTuple):
    file: str
    held_out: int
    """The first rows of the file. Settings are chosen on these."""
    rows: int
    words: int | None
    """Texts are cut after so many."""
    batch_size: int
    attacked: int


TASKS = {"sst2": Task("train_sentences", 700, 6220, None, 32, 400), "agnews": Task("train", 32, 800, 20, 16, 100)}


def examples(data, task, part, count, start=0):
    rows = columns(data / task / f"{part}.tsv")
    random.Random(SEED).shuffle(rows)
    rows = rows[start : start + count]
    return [" ".join(text.split()[: TASKS[task].words]) for text, _ in rows], [int(label) for _, label in rows]


def training(data, task, count):
    return examples(data, task, TASKS[task].file, count, TASKS[task].held_out)


def synonyms(data, name):
    return data / "synonyms" / TABLES[name]


def textfooler(data, name):
    """With no sentence filter, which makes it stronger and cheaper."""
    return rn.TextFooler(synonyms(data, name), sentence_encoder=None)


def fit(data, model, texts, labels, adversary, **settings):
    """Returns the last epoch's classifier, and each epoch's figures under swaps from the counter-fitted table."""
    monitor = rn.Monitor(attack=rn.WordSwaps(synonyms(data, "counterfitted")), train_examples=64, keep_best=None)
    return rn.train(model, texts, labels, adversary=adversary, monitor=monitor, seed=SEED, **settings), monitor.history


def trained(data, task, recipe):
    """`recipe` is "plain", "consistency", or the table for WordSwaps."""
    if not (folder := MODELS / f"training_words-{task}-{recipe}").exists():
        without_table = {"plain": None, "consistency": rn.Consistency.preset("recommended")}
        adversary = rn.WordSwaps(synonyms(data, recipe)) if recipe in TABLES else without_table[recipe]
        file, held_out, rows, _, batch_size, _ = TASKS[task]
        settings = {"epochs": 1, "batch_size": batch_size, "held_out": examples(data, task, file, held_out)}
        fit(data, MODEL, *training(data, task, rows), adversary, output=folder, **settings)
    return rn.Classifier.from_pretrained(folder)


def marks(answers):
    """One digit an example, so that two models can be compared on the same examples."""
    return "".join(str(int(answer)) for answer in answers)


def attacked(classifier, data, task, count, method, name):
    checkpoint = MODELS / f"training_words-{task}-{name}.checkpoint"
    result = rn.attack(classifier, *examples(data, task, "test", count), method, seed=SEED, checkpoint=checkpoint)
    result.save(checkpoint.with_suffix(".json"))
    right = marks(example.survived for example in result.examples)
    return {"method": result.method, "resources": result.resources, "queries": result.mean_queries, "right": right}


def clean(task, recipe, data):
    texts, labels = examples(data, task, "test", 2000)
    return {"right": marks(trained(data, task, recipe).predict(texts) == labels)}


def under_textfooler(name, task, recipe, data):
    method = textfooler(data, name)
    return attacked(trained(data, task, recipe), data, task, TASKS[task].attacked, method, f"{recipe}-{name}")


def beam(task, recipe, data):
    """Every word may take any of its synonyms, with no filter."""
    surface = rn.Substitutions({word: others.split() for word, others in columns(synonyms(data, "counterfitted"))})
    method = rn.BeamSearch(surface, width=2)
    return attacked(trained(data, task, recipe), data, task, SMALL_SAMPLE, method, f"{recipe}-beam")


def batches(classifier, texts, labels):
    rows = sorted(zip(texts, labels, strict=True), key=lambda row: len(row[0]))
    return list(map(paper_training.padding(classifier.tokenizer, 512), paper_training.in_groups(rows, 32)))


def calibrated(task, recipe, data):
    """TextFooler, once the logits are scaled to the least loss on the development set."""
    classifier = trained(data, task, recipe)
    model, development = classifier.model, batches(classifier, *examples(data, task, "dev", 400))
    with torch.no_grad():
        logits = torch.cat([model(**batch).logits for batch in development])
        labels = torch.cat([batch["labels"] for batch in development])
        scale = min(torch.arange(0.2, 5, 0.01), key=lambda x: torch.nn.functional.cross_entropy(x * logits, labels))
        for parameter in model.classifier.parameters():
            parameter *= scale
    scaled, method = rn.Classifier(model, classifier.tokenizer), textfooler(data, "counterfitted")
    return {"scale": scale.item(), **attacked(scaled, data, task, SMALL_SAMPLE, method, f"{recipe}-calibrated")}


def pgd(task, recipe, data):
    classifier = trained(data, task, recipe)
    scores = rn.robust_loss(classifier.model, batches(classifier, *examples(data, task, "test", 2 * SMALL_SAMPLE)))
    return {"rows": 2 * SMALL_SAMPLE, "accuracy": scores.accuracy, "loss": scores.loss}


def augmentation(data):
    """One more epoch for the plain model: with WordSwaps, or with TextFooler's counterexamples added to the rows."""
    plain, method = trained(data, "sst2", "plain"), textfooler(data, "counterfitted")
    texts, labels = training(data, "sst2", 192)
    swaps = rn.WordSwaps(synonyms(data, "counterfitted"))
    # The monitor scores one batch, so that the time is the epoch's.
    settings = {"epochs": 1, "batch_size": 16, "held_out": examples(data, "sst2", "dev", 16)}

    def with_counterexamples():
        fooled = [e for e in rn.attack(plain, texts, labels, method, seed=SEED).examples if e.counterexample]
        more_texts, more_labels = [e.counterexample for e in fooled], [e.label for e in fooled]
        return fit(data, plain, texts + more_texts, labels + more_labels, None, **settings)

    def with_swaps():
        return fit(data, plain, texts, labels, swaps, **settings)

    found = {}
    for name, epoch in (("WordSwaps", with_swaps), ("TextFooler's examples", with_counterexamples)):
        started = time.process_time()
        classifier, _ = epoch()
        found[name] = {"rows": len(texts), "seconds": time.process_time() - started}
        found[name] |= attacked(classifier, data, "sst2", SMALL_SAMPLE, method, epoch.__name__)
    return found


def overfitting(flood, data):
    """The model that was trained with swaps goes on, over few of its rows, so that it can memorise them."""
    model, swaps = trained(data, "sst2", "counterfitted"), rn.WordSwaps(synonyms(data, "counterfitted"), flood=flood)
    settings = {"epochs": 6, "batch_size": 16, "held_out": examples(data, "sst2", "dev", 192)}
    _, history = fit(data, model, *training(data, "sst2", 256), swaps, **settings)
    return {column: [record[column] for record in history] for column in history[0]}


MEASURES = {"clean": clean, **{name: functools.partial(under_textfooler, name) for name in TABLES}}
ROWS = {
    f"{task}_{recipe}_{name}": functools.partial(measure, task, recipe)
    for task, recipes, measures in (
        ("sst2", ("plain", "counterfitted"), MEASURES | {"beam": beam, "calibrated": calibrated, "pgd": pgd}),
        ("sst2", ("consistency",), MEASURES | {"pgd": pgd}),
        ("agnews", ("plain", "counterfitted"), MEASURES),
    )
    for name, measure in measures.items()
    for recipe in recipes
}
ROWS["augmentation"] = augmentation
ROWS |= {f"overfitting_flood{flood}": functools.partial(overfitting, flood) for flood in (0, 0.3)}


def percent(row):
    accuracy = statistics.fmean(map(int, row["right"])) if "right" in row else row["accuracy"]
    return f"{100 * accuracy:.1f}"


def gain(row, baseline):
    """In points, with the half-width of its 95% interval over the same examples."""
    each = [100 * (int(ours) - int(theirs)) for ours, theirs in zip(row["right"], baseline["right"], strict=True)]
    return f"{statistics.fmean(each):+.1f} ± {1.96 * statistics.stdev(each) / math.sqrt(len(each)):.1f}"


def report(results):
    lines = []
    for name, row in results.items():
        task, recipe, measure = [*name.split("_"), "", ""][:3]
        if task in TASKS and recipe != "plain":
            plain = results[f"{task}_plain_{measure}"]
            size, difference = (len(row["right"]), gain(row, plain)) if "right" in row else (row["rows"], "")
            lines.append([task, recipe, measure, size, percent(plain), percent(row), difference])
    epochs = [[name, f"{row['seconds']:.0f}", percent(row)] for name, row in results.get("augmentation", {}).items()]
    curves = [
        [name, *(" ".join(f"{loss:.2f}" for loss in row[f"{split}_robust_loss"]) for split in ("train", "held_out"))]
        for name, row in results.items()
        if name.startswith("overfitting")
    ]
    return "\n\n".join(
        [
            table(["Task", "Trained with", "Measure", "Rows", "Plain", "Trained", "Gain"], lines),
            table(["One more epoch", "Seconds", "Under TextFooler"], epochs),
            table(["Loss under swaps, by epoch", "Training", "Held-out"], curves),
        ]
    )


if __name__ == "__main__":
    transformers.logging.set_verbosity_error()
    main(ROWS, report)
