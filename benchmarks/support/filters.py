"""The data sets and the models of the guard's benchmarks."""

import dataclasses
import functools
import shelve

import numpy as np

import robustnlp as rn
from benchmarks.support.data_sets import SEED, columns, shuffled, sms
from benchmarks.support.running import MODELS
from robustnlp.models._classifier import scorer_of

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
CLASSES = ["harmless", "flagged"]


@dataclasses.dataclass
class Filter:
    """Each part is texts, and a 1 for each that should be flagged. No text is in two parts."""

    training: tuple
    held_out: tuple
    test: tuple


def _filter(rows, test, training, held_out=()):
    def part(some):
        return [text for text, _ in some], [int(label in ("1", "spam")) for _, label in some]

    scored = {text for text, _ in test}
    rows = shuffled([row for row in dict(rows).items() if row[0] not in scored])
    return Filter(part(rows[:training]), part([*rows[training:], *held_out]), part(test))


def _tweets(data, name):
    folder = data / "wild/tweeteval_offensive"
    files = (folder / f"{name}_{kind}.txt" for kind in ("text", "labels"))
    return list(zip(*(file.read_text(encoding="utf-8").rstrip("\n").split("\n") for file in files), strict=True))


def _two_files(folder, training):
    return _filter(columns(folder / "train.tsv"), columns(folder / "test.tsv"), training)


DATA = {
    "jigsaw": lambda data: _two_files(data / "toxic_jigsaw_sentences", 10_000),
    "tweets": lambda data: _filter(_tweets(data, "train"), _tweets(data, "test"), 8000, _tweets(data, "val")),
    "sms": lambda data: _filter(*sms(data), 2500),
    "injections": lambda data: _two_files(data / "injection_safeguard", 3200),
}


def minilm(data, name):
    """Fine-tuned plainly on the rows that the guard learns from."""
    folder = MODELS / f"filter-{name}"
    if not folder.exists():
        texts, labels = DATA[name](data).training
        rn.train(MINILM, texts, labels, adversary=None, held_out=50, classes=CLASSES, seed=SEED).save(folder)
    return rn.Classifier.from_pretrained(folder)


def remembering(classifier, name):
    """Keeps the model's answers on disk, so that a run resumes."""
    backend, store = scorer_of(classifier).backend, _store(name)
    run = backend.run

    def run_new(requests):
        keys = [repr(request) for request in requests]
        if new := {key: request for key, request in zip(keys, requests, strict=True) if key not in store}:
            store.update(zip(new, run(list(new.values())), strict=True))
        return np.array([store[key] for key in keys])

    backend.run = run_new
    return classifier


@functools.cache
def _store(name):
    return shelve.open(MODELS / f"answers-{name}")
