"""Trains and certifies the VoteClassifiers of docs/votes.md.

    python benchmarks/votes.py DATA_FOLDER [ROW ...]

Each is trained with seed 0 and no setting but its surface, and certified on a whole test set. A sample of that is then
attacked, and no certified example may break. Models and checkpoints are kept under --models, and figures go to
results/votes.json as they come. A row that is there already is passed over, unless it is named.
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np

import robustnlp as rn
from benchmarks.support.data_sets import columns, shuffled, sms

RESULTS = Path(__file__).resolve().parent / "results" / "votes.json"
EVASION = rn.Padding(rn.Obfuscations(rn.Edits(3)))
LENGTHS = ((0, 10), (11, 20), (21, 40), (41, 1000))


def split(name):
    return lambda data: (columns(data / name / "train.tsv"), columns(data / name / "test.tsv"))


def tweets(data):
    def lines(name):
        return (data / "wild/tweeteval_offensive" / name).read_text(encoding="utf-8").rstrip("\n").split("\n")

    return [list(zip(lines(f"{p}_text.txt"), lines(f"{p}_labels.txt"), strict=True)) for p in ("train", "test")]


# The data, the arguments of train, and the attack with its number of examples.
ROWS = {
    "agnews-words": (split("agnews"), {"surface": rn.WordEdits(3)}, rn.BeamSearch(), 200),
    "imdb": (split("imdb"), {"surface": rn.WordEdits(5)}, rn.BeamSearch(), 50),
    "imdb-three-words": (split("imdb"), {"surface": rn.WordEdits(3)}, rn.BeamSearch(), 50),
    "sms": (sms, {"surface": EVASION, "protect": "spam", "false_positive_rate": 0.01}, rn.Charmer(max_edits=3), 300),
    "agnews-edits": (split("agnews"), {"surface": rn.Edits(2)}, rn.Charmer(max_edits=2), 50),
    "agnews-five-words": (split("agnews"), {"surface": rn.WordEdits(5)}, rn.BeamSearch(), 50),
    "tweeteval": (
        tweets,
        {"surface": EVASION, "protect": "1", "false_positive_rate": 0.1},
        rn.Charmer(max_edits=3),
        50,
    ),
}


def false_positives(examples):
    """Of the harmless texts, by their number of words: how many are flagged, and how many there are."""
    found = np.array([(len(e.text.split()), e.prediction != e.label) for e in examples if not e.attacked])
    groups = {f"{low}-{high}": found[(found[:, 0] >= low) & (found[:, 0] <= high), 1] for low, high in LENGTHS}
    return {name: [int(flags.sum()), len(flags)] for name, flags in groups.items()}


def padded_false_positives(classifier, examples, count):
    """The share flagged when harmless texts are joined, this many at a time."""
    harmless = [example for example in examples if not example.attacked]
    joined = [" ".join(e.text for e in harmless[at : at + count]) for at in range(0, len(harmless) - count + 1, count)]
    return float((classifier.predict(joined) != harmless[0].label).mean())


def measure(row, data, models):
    task, options, method, attacked = ROWS[row]
    train, test = task(data)
    texts, labels = map(list, zip(*shuffled(test), strict=True))
    if not (path := models / f"{row}.votes").exists():
        started = time.process_time()
        rn.VoteClassifier.train(*map(list, zip(*train, strict=True)), **options).save(path)
        path.with_suffix(".seconds").write_text(f"{time.process_time() - started:.1f}")
    classifier = rn.VoteClassifier.load(path)
    result = rn.certify(classifier, texts, labels, checkpoint=models / f"{row}.checkpoint", progress=False)
    result.plot(models / f"{row}.png")
    attack = rn.attack(classifier, texts[:attacked], labels[:attacked], method, progress=False)
    pairs = [(c.verdict, a.survived) for c, a in zip(result.examples, attack.examples, strict=False) if c.attacked]
    assert ("certified", False) not in pairs, "a certified example was broken"
    whole = result.to_dict()
    figures = {
        "trained_on": len(train),
        "tested_on": len(test),
        "training_processor_seconds": float(path.with_suffix(".seconds").read_text()),
        "file_bytes": path.stat().st_size,
        **{name: whole[name] for name in ("model", "surface", "counts", "clean_accuracy", "mean_radius", "per_class")},
        "accuracy_by_radius": result.accuracy_by_radius[:11],
        "attack": {
            "method": attack.method,
            "examples": len(pairs),
            "certified": sum(verdict == "certified" for verdict, _ in pairs),
            "survived": sum(survived for _, survived in pairs),
        },
    }
    if classifier.flag is not None:
        figures["false_positives_by_words"] = false_positives(result.examples)
        figures["false_positives_joined"] = {n: padded_false_positives(classifier, result.examples, n) for n in (3, 10)}
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"some of {', '.join(ROWS)}")
    parser.add_argument("--models", type=Path, default=Path("build/models"))
    arguments = parser.parse_intermixed_args()
    if unknown := set(arguments.rows) - set(ROWS):
        parser.error(f"no such row: {', '.join(unknown)}")
    arguments.models.mkdir(parents=True, exist_ok=True)
    results = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
    for row in arguments.rows or [row for row in ROWS if row not in results]:
        results[row] = measure(row, arguments.data, arguments.models)
        RESULTS.write_text(json.dumps(results, indent=1) + "\n")
        print(row, results[row], flush=True)


if __name__ == "__main__":
    main()
