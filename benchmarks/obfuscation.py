"""What the encoder for obfuscations costs, and what it stops.

    python benchmarks/obfuscation.py DATA_FOLDER MODELS_FOLDER [STEP ...]

The data folder holds sst2/, agnews/, noisyhate/, zeroe/, wild/tweeteval_offensive/ and wild/germeval2018/. Trained
models are kept in the other. Figures go to results/obfuscation.json, and a step that is already there is skipped.
benchmarks/obfuscation_page.py then writes them into the docs.
"""

import argparse
import dataclasses
import functools
import json
import random
import statistics
import time
import warnings
from pathlib import Path

import numpy as np

import robustnlp as rn
from benchmarks.support.evasions import EVASIONS, UNPROVED, evaded
from robustnlp.encoding._encoder import no_encoder

RESULTS = Path(__file__).parent / "results" / "obfuscation.json"
DISTILBERT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
SEED = 0
# The model, the language, the most rows to train and to test on, and the recipe.
_BRIEFLY = {"epochs": 1, "batch_size": 16, "learning_rate": 1e-4}
TASKS = {
    "sst2": (MINILM, "en", 3000, 872, {"epochs": 2}),
    "agnews": (MINILM, "en", 1500, 1000, _BRIEFLY),
    "tweeteval": (MINILM, "en", 3000, 860, _BRIEFLY),
    "germeval": (MULTILINGUAL, "de", 1200, 1000, _BRIEFLY),
}
EDITED_SAMPLE, ATTACKED_SAMPLE = 30, 30
WITH_AN_EDIT = rn.Obfuscations(rn.Edits(1))


def lines(path):
    return path.read_text(encoding="utf-8").removesuffix("\n").split("\n")


def table(path):
    return [line.split("\t") for line in lines(path)[1:]]


def rows(data, task, part):
    """Texts and class numbers, drawn with the seed if there are more than the task takes."""
    if task == "tweeteval":
        folder = data / "wild" / "tweeteval_offensive"
        found = zip(lines(folder / f"{part}_text.txt"), lines(folder / f"{part}_labels.txt"), strict=True)
    elif task == "germeval":
        path = data / "wild" / "germeval2018" / f"germeval2018.{'training' if part == 'train' else part}.txt"
        found = [(text, label == "OFFENSE") for text, label, _ in (line.split("\t") for line in lines(path))]
    else:
        name = {"train": "train_sentences", "test": "dev"}[part] if task == "sst2" else part
        found = table(data / task / f"{name}.tsv")
    return drawn([(text, int(label)) for text, label in found], TASKS[task][2 if part == "train" else 3])


def drawn(examples, most):
    chosen = examples if len(examples) <= most else random.Random(SEED).sample(examples, most)
    return [text for text, _ in chosen], np.array([label for _, label in chosen])


def percent(hits):
    return round(100 * float(np.mean(hits)), 1)


def macro_f1(labels, predictions):
    scores = [
        2 * np.sum((labels == c) & (predictions == c)) / (np.sum(labels == c) + np.sum(predictions == c))
        for c in np.unique(labels)
    ]
    return 100 * float(np.mean(scores))


def accuracy(labels, predictions):
    return 100 * float(np.mean(labels == predictions))


def compared(measure, labels, bare, defended):
    """With a 95% interval for the difference, from resampling the test rows in pairs."""
    draws = np.random.default_rng(SEED).integers(len(labels), size=(2000, len(labels)))
    gaps = [measure(labels[i], defended[i]) - measure(labels[i], bare[i]) for i in draws]
    return {
        "measure": measure.__name__,
        "test rows": len(labels),
        "bare": round(measure(labels, bare), 1),
        "defended": round(measure(labels, defended), 1),
        "interval of the difference": np.percentile(gaps, [2.5, 97.5]).round(1).tolist(),
    }


def trained(data, models, task, defended):
    """Bare and defended models have the same rows, seed and recipe. The bare one's encoder copies its texts."""
    folder = models / f"{task}-{'defended' if defended else 'bare'}"
    name, language, _, _, recipe = TASKS[task]
    if not folder.exists():
        texts, labels = rows(data, task, "train")
        watched = tuple(column[:32] for column in rows(data, task, "test"))
        options = {"surface": rn.Obfuscations(), "language": language} if defended else {"encoder": no_encoder()}
        options |= recipe | {"held_out": watched, "samples": 1, "seed": SEED, "progress": False}
        classifier = rn.harden(name, texts, labels, **options)
        (classifier if defended else classifier.with_encoder(None)).save(folder)
    return rn.Classifier.from_pretrained(folder)


def certified_predictions(classifier, texts, labels):
    result = rn.certify(classifier, texts, labels, progress=False)
    return np.array([example.prediction for example in result.examples]), result


def untrained(data, _):
    texts, labels = rows(data, "sst2", "test")
    bare = rn.Classifier.from_pretrained(DISTILBERT)
    defended = bare.with_encoder(rn.Encoder.build(surface=rn.Obfuscations()))
    predictions, result = certified_predictions(defended, texts, labels)
    figures = compared(accuracy, labels, bare.predict(texts), predictions)
    return {"model": DISTILBERT, **figures, "certified": round(100 * result.certified_accuracy, 1)}


def hardened(task, data, models):
    texts, labels = rows(data, task, "test")
    bare = trained(data, models, task, False).predict(texts)
    defended, result = certified_predictions(trained(data, models, task, True), texts, labels)
    figures = compared(accuracy if task in ("sst2", "agnews") else macro_f1, labels, bare, defended)
    return {"model": TASKS[task][0], "training rows": TASKS[task][2], **figures, "verdicts": result.counts}


def evasions(data, models):
    """The share of offensive tweets that are flagged, and of the others."""
    texts, labels = rows(data, "tweeteval", "test")
    columns = {"none": texts} | {name: evaded(texts, name, SEED) for name in EVASIONS}
    columns |= {f"{name}, three words": evaded(texts, name, SEED, most=3) for name in UNPROVED}
    surface, found = rn.Obfuscations(), {}
    for name, column in columns.items():
        found[name] = {"inside the surface": percent(list(map(surface.allows, texts, column)))}
    for side in ("bare", "defended"):
        classifier = trained(data, models, "tweeteval", side == "defended")
        everything = [text for column in columns.values() for text in column]
        if side == "defended":  # One call of `verify` asks the model about each encoding once.
            predictions = [answer.prediction for answer in rn.verify(classifier, everything)]
        else:
            predictions = classifier.predict(everything)
        for name, flags in zip(columns, np.reshape(predictions, (len(columns), -1)) == 1, strict=True):
            found[name][side] = {"recall": percent(flags[labels == 1]), "false positives": percent(flags[labels == 0])}
    return found


def coverage(data, _):
    """The share of pairs whose noisy text each surface allows."""
    groups = {"NoisyHate": [(clean, noisy) for noisy, clean, *_ in table(data / "noisyhate" / "pairs.tsv")]}
    for noisy, clean, kind in table(data / "zeroe" / "pairs.tsv"):
        groups.setdefault(f"Zéroe: {kind}", []).append((clean, noisy))
    surfaces = {"Obfuscations()": rn.Obfuscations(), "Obfuscations(Edits(1))": WITH_AN_EDIT}
    return {
        group: {"pairs": len(pairs)}
        | {name: percent([s.allows(*pair) for pair in pairs]) for name, s in surfaces.items()}
        for group, pairs in groups.items()
    }


def edit_reach(data, _):
    """How many of SST-2's sentences have a reach that `certify` tries whole, under its default limit."""
    encoder = rn.Encoder.build(surface=WITH_AN_EDIT)
    sizes = [encoder.reach(text).count for text in rows(data, "sst2", "test")[0]]
    return {
        "within the limit": percent(np.array(sizes) <= 10_000),
        "median": statistics.median(sizes),
        "most": max(sizes),
    }


def edit_certificate(data, models):
    texts, labels = drawn(list(zip(*rows(data, "sst2", "test"), strict=True)), EDITED_SAMPLE)
    classifier = trained(data, models, "sst2", True)
    surface = dataclasses.replace(classifier.encoder.surface, surface=rn.Edits(1))  # With the stored encoder's tables.
    result = rn.certify(classifier, texts, labels, surface, progress=False)
    figures = {"clean": result.clean_accuracy, "certified": result.certified_accuracy}
    return {"model": MINILM, "verdicts": result.counts} | {
        name: round(100 * share, 1) for name, share in figures.items()
    }


def beam_search(data, models):
    texts, labels = drawn(list(zip(*rows(data, "sst2", "test"), strict=True)), ATTACKED_SAMPLE)
    found = {"model": MINILM, "test rows": len(texts)}
    surface = trained(data, models, "sst2", True).encoder.surface  # With the stored encoder's tables.
    for side in ("bare", "defended"):
        classifier = trained(data, models, "sst2", side == "defended")
        result = rn.attack(classifier, texts, labels, rn.BeamSearch(surface), progress=False)
        found[side] = {
            "clean": round(100 * result.clean_accuracy, 1),
            "attacked": round(100 * result.attacked_accuracy, 1),
        }
    return found


STEPS = {step.__name__: step for step in (untrained, coverage, edit_reach)}
STEPS |= {task: functools.partial(hardened, task) for task in TASKS}
STEPS |= {step.__name__: step for step in (evasions, beam_search, edit_certificate)}


def stored():
    return json.loads(RESULTS.read_text(encoding="utf-8")) if RESULTS.exists() else {}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("models", type=Path)
    parser.add_argument("steps", nargs="*", default=list(STEPS))
    arguments = parser.parse_args()
    if unknown := set(arguments.steps) - set(STEPS):
        parser.error(f"no such step: {', '.join(unknown)}")
    arguments.models.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("once")
    for name in arguments.steps:
        if name not in stored():
            started = time.process_time()
            figures = STEPS[name](arguments.data, arguments.models)
            print(name, figures, f"{time.process_time() - started:.0f} s of processor time", flush=True)
            RESULTS.write_text(json.dumps(stored() | {name: figures}, indent=2, ensure_ascii=False) + "\n", "utf-8")


if __name__ == "__main__":
    main()
