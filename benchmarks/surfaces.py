"""Certifies small models against the wider surfaces.

    python benchmarks/surfaces.py DATA_FOLDER [ROW ...]

Each row trains the first layers of a MiniLM behind an encoder built for its surface, and certifies a seeded sample.
Models and checkpoints are kept under --models, so a run resumes. Figures go to results/surfaces.json as they come.
"""

import argparse
import dataclasses
import functools
import json
from collections import Counter
from pathlib import Path

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

import robustnlp as rn
from benchmarks.support.data_sets import SEED, columns, shuffled, sms

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
RESULTS = Path(__file__).resolve().parent / "results" / "surfaces.json"


TASKS = {
    "agnews": lambda data: (columns(data / "agnews/train.tsv"), columns(data / "agnews/test.tsv")),
    "sst2": lambda data: (columns(data / "sst2/train_sentences.tsv"), columns(data / "sst2/dev.tsv")),
    "sms": sms,
    "german": lambda data: tuple(
        columns(data / f"wild/germeval2018/germeval2018.{part}.txt", skip=0) for part in ("training", "test")
    ),
}


def synonyms(data):
    table = columns(data / "synonyms/counterfitted_neighbors.tsv")
    return rn.Substitutions({word: neighbours.split() for word, neighbours in table})


@dataclasses.dataclass(frozen=True)
class Model:
    task: str
    surface: object
    layers: int
    epochs: int
    encoder: dict = dataclasses.field(default_factory=dict)
    base: str = ENGLISH
    samples: int = 1


MODELS = {
    "agnews-edits": Model("agnews", lambda _: rn.Edits(1), 1, 2, {"size": 30_000}),
    "sst2-edits": Model("sst2", lambda _: rn.Edits(1), 2, 3, {"size": 30_000}),
    "sms-edits": Model("sms", lambda _: rn.Edits(1), 1, 4, {"size": 30_000}, samples=2),
    "sst2-ends": Model("sst2", lambda _: rn.ED1(edit_first=True, edit_last=True), 2, 3, {"size": 30_000}),
    "sst2-synonyms": Model("sst2", synonyms, 2, 3),
    "german": Model("german", lambda _: rn.Disguises(rn.ED1()), 2, 3, {"language": "de"}, MULTILINGUAL),
}
# The model, the size of the sample, and the arguments of certify.
ROWS = {
    "sms-edits": ("sms-edits", None, {"protect": ["spam"]}),
    "agnews-edits": ("agnews-edits", 300, {}),
    "sst2-edits": ("sst2-edits", 200, {}),
    "sst2-two-edits": ("sst2-edits", 40, {"surface": rn.Edits(2)}),
    "sst2-ends": ("sst2-ends", 100, {"budget": 2, "limit": 5000}),
    "sst2-synonyms": ("sst2-synonyms", 300, {"limit": 2000}),
    "german": ("german", 1000, {"limit": 2000}),
}


@functools.cache
def defended(name, data, models):
    model = MODELS[name]
    texts, labels = map(list, zip(*TASKS[model.task](data)[0], strict=True))
    if not (models / name).exists():
        classes = sorted(set(labels))
        torch.manual_seed(SEED)
        network = AutoModelForSequenceClassification.from_pretrained(
            model.base, num_hidden_layers=model.layers, id2label=dict(enumerate(classes))
        )
        if model.base == MULTILINGUAL:
            network.get_input_embeddings().requires_grad_(False)  # Its 250,000 rows would take most of each step.
        rn.harden(
            rn.Classifier(network, AutoTokenizer.from_pretrained(model.base), max_length=128),
            texts,
            labels,
            held_out=8,
            output=models / name,
            samples=model.samples,
            epochs=model.epochs,
            learning_rate=3e-4,
            seed=SEED,
            surface=model.surface(data),
            **model.encoder,
        )
    return rn.Classifier.from_pretrained(models / name)


def sample(row, data):
    name, size, _ = ROWS[row]
    return map(list, zip(*shuffled(TASKS[MODELS[name].task](data)[1])[:size], strict=True))


def certified(row, data, models):
    name, _, options = ROWS[row]
    classifier = defended(name, data, models)
    return classifier, rn.certify(classifier, *sample(row, data), checkpoint=models / f"{row}.checkpoint", **options)


def figures(result):
    whole = result.to_dict()
    names = ("surface", "encoder", "budget", "limit", "counts", "clean_accuracy", "certified_accuracy")
    return {
        **{name: whole[name] for name in (*names, "certified_interval", "accuracy_by_budget", "per_class")},
        "unknown_because": Counter(example.reason for example in result.examples if example.reason),
    }


def under_charmer(classifier, certificate, checkpoint):
    texts, labels = zip(*((example.text, example.label) for example in certificate.examples), strict=True)
    result = rn.attack(
        classifier, list(texts), labels, method=rn.Charmer(max_edits=1), seed=SEED, checkpoint=checkpoint
    )
    outcomes = Counter((c.verdict, a.outcome) for c, a in zip(certificate.examples, result.examples, strict=True))
    assert not outcomes["certified", "success"], "a certified example was broken"
    return {"accuracy": result.attacked_accuracy, **{", ".join(key): count for key, count in outcomes.items()}}


def record(name, found):
    results = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
    RESULTS.write_text(json.dumps(results | {name: found}, indent=1) + "\n")
    print(name, found, flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"some of {', '.join(ROWS)} (default: all)")
    parser.add_argument("--models", type=Path, default=Path("build/models"))
    arguments = parser.parse_intermixed_args()
    if unknown := set(arguments.rows) - set(ROWS):
        parser.error(f"no such row: {', '.join(unknown)}")
    arguments.models.mkdir(parents=True, exist_ok=True)
    for row in arguments.rows or ROWS:
        classifier, result = certified(row, arguments.data, arguments.models)
        record(row, figures(result))
        if row == "agnews-edits":
            record(f"{row}-charmer", under_charmer(classifier, result, arguments.models / f"{row}-charmer.checkpoint"))


if __name__ == "__main__":
    main()
