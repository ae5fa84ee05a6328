"""Votes of words, and one-sided votes, trained with seed 0 and certified on whole test sets.

A sample of each set is then attacked, and no certified example may break.
"""

import functools
import random
import time

import numpy as np

import robustnlp as rn
from benchmarks.support.data_sets import SEED, columns, shuffled
from benchmarks.support.evasions import evaded
from benchmarks.support.filters import DATA
from benchmarks.support.running import main, table

# The data, the surface, and the attack.
WORDS = {
    "agnews-words": ("agnews", rn.WordEdits(3), rn.BeamSearch()),
    "agnews-edits": ("agnews", rn.Edits(2), rn.Charmer(max_edits=2)),
    "imdb": ("imdb", rn.WordEdits(5), rn.BeamSearch()),
}
RATES = {"sms": 0.01, "injections": 0.01, "jigsaw": 0.05, "tweets": 0.05}
NO_VOWELS = {"": "aeiouy0134@!l|"}
ATTACKED, JOINED_TEXTS = 30, 2000


def attack_sample(classifier, texts, labels, method, certified):
    attack = rn.attack(classifier, texts[:ATTACKED], labels[:ATTACKED], method, progress=False)
    survived = np.array([example.survived for example in attack.examples])
    assert survived[certified[:ATTACKED]].all(), "a certified example was broken"
    return {"examples": ATTACKED, "certified": int(certified[:ATTACKED].sum()), "survived": int(survived.sum())}


def timed_training(*arguments, **options):
    started = time.process_time()
    return rn.VoteClassifier.train(*arguments, **options, seed=SEED), time.process_time() - started


def words(row, data):
    name, surface, method = WORDS[row]
    train, test = (columns(data / name / f"{part}.tsv") for part in ("train", "test"))
    classifier, seconds = timed_training(*map(list, zip(*train, strict=True)), surface)
    texts, labels = map(list, zip(*shuffled(test), strict=True))
    answers = zip(rn.verify(classifier, texts), labels, strict=True)
    radii = np.array([answer.radius if answer.label == label else -1 for answer, label in answers])
    return {
        "rows": [len(train), len(test)],
        "training processor seconds": seconds,
        "accuracy by radius": [float((radii >= radius).mean()) for radius in range(6)],
        "attack": attack_sample(classifier, texts, labels, method, radii >= surface.k),
    }


def one_sided(name, data):
    sets = DATA[name](data)
    texts, labels = (first + second for first, second in zip(sets.training, sets.held_out, strict=True))
    flagged, harmless = ([t for t, label in zip(*sets.test, strict=True) if label == own] for own in (1, 0))
    flagged, generator = shuffled(flagged), random.Random(SEED)
    others = {
        "false positives": harmless,
        "ten joined": [" ".join(generator.sample(harmless, 10)) for _ in range(JOINED_TEXTS)],
        "masked": evaded(flagged, "masks", SEED),
    }
    if name in ("jigsaw", "tweets"):
        others["NoisyHate"] = [noisy for noisy, _ in columns(data / "noisyhate/pairs.tsv")]
    figures = {"rows": [len(texts), len(flagged), len(harmless)]}
    for kind, inner in (("usual", rn.Obfuscations(rn.Edits(3))), ("no vowels", rn.Obfuscations(classes=NO_VOWELS))):
        votes, seconds = timed_training(texts, labels, rn.Padding(inner), protect=1, false_positive_rate=RATES[name])
        radii = np.array([-1 if answer.radius is None else answer.radius for answer in rn.verify(votes, flagged)])
        figures[kind] = {
            "training processor seconds": seconds,
            "recall by radius": [float((radii >= radius).mean()) for radius in range(4 if kind == "usual" else 1)],
            **{title: float(votes.predict(some).mean()) for title, some in others.items()},
        }
        if kind == "usual":
            figures["attack"] = attack_sample(votes, flagged, [1] * len(flagged), rn.Charmer(max_edits=3), radii >= 3)
    return figures


def report(results):
    def percent(*shares):
        return ["" if share is None else f"{100 * share:.1f}" for share in shares]

    def recall(name):
        usual, bare = results[name]["usual"], results[name]["no vowels"]
        return [
            *percent(usual["false positives"], usual["ten joined"], *usual["recall by radius"]),
            *(" / ".join(percent(usual.get(kind), bare.get(kind))) for kind in ("masked", "NoisyHate")),
            *percent(bare["false positives"]),
        ]

    by_word = ([row, *percent(*results[row]["accuracy by radius"])] for row in WORDS if row in results)
    header = ["Data", "False positives", "Ten joined", "Recall", "1 edit", 2, 3, "Masked", "NoisyHate", "No vowels: FP"]
    by_stretch = ([name, *recall(name)] for name in RATES if name in results)
    return f"{table(['Data', 'Clean', 'Radius 1', 2, 3, 4, 5], by_word)}\n\n{table(header, by_stretch)}"


if __name__ == "__main__":
    rows = {row: functools.partial(words, row) for row in WORDS}
    main(rows | {name: functools.partial(one_sided, name) for name in RATES}, report)
