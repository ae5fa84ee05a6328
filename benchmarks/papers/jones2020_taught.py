"""`harden` against the method of Jones et al. (2020), when both have the same teacher and the same training time.

    python -m benchmarks.papers.jones2020_taught DATA_FOLDER [PATTERN ...]

It makes the runs that benchmarks/results/jones2020_taught.json lacks, such as 'report qnli * 0', and puts the tables in
docs/hardening.md. "choice" runs are scored on rows held out of the training files. Teachers are kept under --models.
"""

import argparse
import fnmatch
import json
import time
from pathlib import Path
from statistics import fmean

import numpy as np
import torch
import transformers

import robustnlp as rn
from benchmarks.papers import loop, pages, tasks
from benchmarks.papers.jones2020_plan import PROFILES, SEEDS, TASKS, TYPOS
from benchmarks.papers.jones2020_report import compared, paired_gains

RESULTS = Path(__file__).parents[1] / "results" / "jones2020_taught.json"
PAGE = Path(__file__).parents[2] / "docs" / "hardening.md"
PROFILE = PROFILES["cpu"]
TRAINING_ROWS = 2000
SCORED_ROWS = {"report": 400, "choice": 500}
# On a CPU, the attention's dropout masks are slow.
CHEAP_ATTENTION = {"attention_probs_dropout_prob": 0.0}
# On the clean encodings, so that an update costs the same for both methods.
OURS = {"surface": TYPOS, "samples": 1}
METHODS = {
    "paper": ("The paper's method", {"preset": "jones2020", "corpus": None, "samples": 1}),
    "ours": ("Ours", OURS),
    "no-forms": ("Ours, with no punctuated forms", OURS | {"punctuated": False}),
    "no-teacher": ("Ours, on the labels alone", OURS | {"teacher": False}),
    "worst-case": ("Ours, on the worst of 4 encodings", OURS | {"samples": 4}),
    "gamma": ("`gamma=0.4`", OURS | {"gamma": 0.4}),
    "coarse": ("`gamma=0.1`", OURS | {"gamma": 0.1}),
    "guessing": ("`confidence=0`", OURS | {"confidence": 0.0}),
}
PARTS, PART_TASKS = ("ours", "no-forms", "no-teacher", "worst-case"), ("sst2", "qqp")
CHOICES = ("ours", "gamma", "guessing", "no-teacher")
PAIR_CHOICES, PAIR_TASKS = ("ours", "coarse"), ("qqp", "mnli", "qnli")


def training_rows(data, task):
    return tasks.training_set(data, task, PROFILE.whole_sentences)


def spare_last_layer(model):
    """The classifier reads only the first token, so the others need no last feed-forward pass."""
    model.bert.encoder.layer[-1].attention.register_forward_hook(first_token_only)
    return model


def first_token_only(module, inputs, output):
    return output[0][:, :1], *output[1:]


def train_teacher(training, folder):
    """Saves the undefended model, with its probabilities for the rows that it was trained on."""
    model, tokenizer = loop.load(PROFILE.model, training, 0, **CHEAP_ATTENTION)
    spare_last_layer(model)
    collate = loop.padding(tokenizer, PROFILE.max_length)
    for _ in loop.epochs(model, loop.Plain(), training, collate, PROFILE.schedule):
        pass
    order = sorted(range(len(training)), key=lambda row: len("".join(training.texts[row])))
    with torch.no_grad():
        batches = loop.batches(training, collate, loop.in_groups(order, 32))
        logits = [model(**{name: rows.to(model.device) for name, rows in batch.items()}).logits for batch in batches]
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    np.save(folder / "chances.npy", torch.cat(logits).softmax(1).cpu().numpy()[np.argsort(order)])


def teacher_for(training, scored, folder):
    """The model, and a stand-in that looks up its answers, so that no run has to ask for them again."""
    if not (folder / "chances.npy").exists():
        train_teacher(training, folder)
    network, tokenizer = loop.load(folder, training, 0, **CHEAP_ATTENTION)
    model = rn.Classifier(spare_last_layer(network), tokenizer, max_length=PROFILE.max_length)
    chances = np.load(folder / "chances.npy")
    # harden trains on no held-out row, whatever is said of it.
    known = dict.fromkeys(scored.texts, chances[0]) | dict(zip(training.texts, chances, strict=True))
    return model, rn.Classifier(lambda texts: np.array([known[text] for text in texts]), classes=model.classes)


def measure(data, models, stage, task, method, seed):
    rows = training_rows(data, task)
    training = rows[:TRAINING_ROWS]
    scored = rows[len(training) :] if stage == "choice" else tasks.read(data, task, TASKS[task]).shuffled()
    scored = scored[: SCORED_ROWS[stage]]
    model, teacher = teacher_for(training, scored, models / f"teacher-{task}")
    if method == "bare":
        return {"clean": float((model.predict(scored.texts) == scored.labels).mean())}
    certificate = rn.harden(
        model,
        training.texts,
        training.labels,
        held_out=(scored.texts, scored.labels),
        epochs=1,
        learning_rate=PROFILE.schedule.learning_rate,
        seed=seed,
        progress=False,
        **{"teacher": teacher} | METHODS[method][1],
    ).certificate
    return {
        "clean": certificate.clean_accuracy,
        "certified": certificate.certified_accuracy,
        "verdicts": "".join(example.verdict[0] for example in certificate.examples),
    }


def plan():
    yield from (("report", task, "bare", 0) for task in TASKS)
    yield from (("report", task, method, seed) for seed in SEEDS for task in TASKS for method in ("paper", "ours"))
    yield from (("report", task, method, 0) for task in PART_TASKS for method in PARTS)
    yield from (("choice", "sst2", method, 0) for method in CHOICES)
    yield from (("choice", task, method, 0) for task in PAIR_TASKS for method in PAIR_CHOICES)


def blocks(results):
    def by_task(method, seed=0):
        return [results[f"report {task} {method} {seed}"] for task in TASKS]

    def comparison():
        clean = [run["clean"] for run in by_task("bare")]
        seeds = [seed for seed in SEEDS if all(f"report {task} ours {seed}" in results for task in TASKS)] or SEEDS
        runs = {METHODS[method][0]: [by_task(method, seed) for seed in seeds] for method in ("paper", "ours")}
        rows = [["The teacher, on clean text", *map(pages.percent, [*clean, fmean(clean)])], *compared(runs)]
        return pages.table([f"{len(seeds)} of {len(SEEDS)} seeds", *map(tasks.TITLES.get, TASKS), "Mean"], rows)

    def variants(stage, some_tasks, methods):
        def cell(task, method):
            run, ours = (results[f"{stage} {task} {name} 0"] for name in (method, "ours"))
            figures = f"{pages.percent(run['clean'])} / {pages.percent(run['certified'])}"
            return figures if run is ours else f"{figures} ({paired_gains([[ours]], [[run]])[0]})"

        rows = [[METHODS[method][0], *(cell(task, method) for task in some_tasks)] for method in methods]
        return pages.table(["", *(tasks.TITLES[task] for task in some_tasks)], rows)

    return pages.made(
        {
            "taught": comparison,
            "parts": lambda: variants("report", PART_TASKS, PARTS),
            "defaults": lambda: variants("choice", ["sst2"], CHOICES),
            "pair-defaults": lambda: variants("choice", PAIR_TASKS, PAIR_CHOICES),
        }
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("patterns", nargs="*", default=["*"], metavar="PATTERN")
    parser.add_argument("--models", type=Path, default=Path("build/models"))
    arguments = parser.parse_intermixed_args()
    transformers.logging.disable_progress_bar()
    for run in plan():
        key = " ".join(map(str, run))
        if key in stored() or not any(fnmatch.fnmatch(key, pattern) for pattern in arguments.patterns):
            continue
        started = time.process_time()
        result = measure(arguments.data, arguments.models, *run)
        results = stored() | {key: result}
        lines = ",\n".join(f" {json.dumps(name)}: {json.dumps(results[name])}" for name in sorted(results))
        (unfinished := RESULTS.with_suffix(".part")).write_text(f"{{\n{lines}\n}}\n")
        unfinished.replace(RESULTS)
        print(key, result["clean"], result.get("certified"), f"in {time.process_time() - started:.0f} s", flush=True)
    pages.write(blocks(stored()), "hardening", PAGE, keep_prose=True)


def stored():
    return pages.Results(json.loads(RESULTS.read_text()) if RESULTS.exists() else {})


if __name__ == "__main__":
    main()
