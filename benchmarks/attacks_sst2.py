"""How do DistilBERT and its defences fare under attack on SST-2?

    python benchmarks/attacks_sst2.py FOLDER_WITH_SST2 [ROW ...] [--synonyms TABLE] [--examples 200]

The folder holds train_sentences.tsv and dev.tsv. Every row attacks the same seeded sample of the development set.
Checkpoints, whole results and the scRNN are kept under --work, so a run resumes. Figures go to
results/attacks_sst2.json as they come.
"""

import argparse
import functools
import json
import random
from importlib import resources
from pathlib import Path

from symspellpy import SymSpell, Verbosity

import robustnlp as rn

MODEL = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
SURFACE = rn.ED1("whitespace")
SEED = 0
TEXTFOOLER = {"textfooler": {}, "textfooler-2-hops": {"hops": 2}, "textfooler-no-tagger": {"part_of_speech": False}}
ROWS = ("bare", "symspellpy", "scrnn", "encoder", *TEXTFOOLER)
FIGURES = ("clean_accuracy", "attacked_accuracy", "attacked_interval", "success_rate", "mean_queries")
SETTINGS = ("model", "defence", "method", "surface", "resources", "seed")
RESULTS = Path(__file__).resolve().parent / "results" / "attacks_sst2.json"


def read(path, count=None):
    rows = [line.split("\t") for line in path.read_text(encoding="utf-8").splitlines()[1:]]
    if count is not None:
        # A larger sample begins with the smaller.
        rows = random.Random(SEED).sample(rows, len(rows))[:count]
    return [text for text, _ in rows], [int(label) for _, label in rows]


def spell_checker():
    """symspellpy with its own dictionary and its default distance of 2. Tokens that are not all letters stay."""
    checker = SymSpell()
    checker.load_dictionary(resources.files("symspellpy") / "frequency_dictionary_en_82_765.txt", 0, 1)

    @functools.cache
    def correct(word):
        return checker.lookup(word, Verbosity.TOP, include_unknown=True)[0].term if word.isalpha() else word

    def symspellpy(text):
        return " ".join(map(correct, text.split()))

    return symspellpy


def scrnn(corpus, work):
    path = work / "scrnn.safetensors"
    if not path.exists():
        rn.ScRNN.train(corpus, epochs=20, learning_rate=0.01, seed=SEED).save(path)
    return rn.ScRNN.load(path)


def defence(row, arguments):
    corpus, _ = read(arguments.folder / "train_sentences.tsv")
    if row == "encoder":
        return {"encoder": rn.Encoder.build(corpus=corpus, surface=SURFACE)}
    if row == "scrnn":
        return {"corrector": scrnn(corpus, arguments.work)}
    return {"corrector": spell_checker()} if row == "symspellpy" else {}


def measure(row, arguments):
    texts, labels = read(arguments.folder / "dev.tsv", arguments.examples)
    classifier = rn.Classifier.from_pretrained(MODEL, **defence(row, arguments))
    method = rn.TextFooler(arguments.synonyms, **TEXTFOOLER[row]) if row in TEXTFOOLER else rn.BeamSearch(SURFACE)
    stem = arguments.work / f"{row}-{len(texts)}"
    result = rn.attack(classifier, texts, labels, method, seed=SEED, checkpoint=f"{stem}.checkpoint")
    result.save(f"{stem}.json")
    found = {name: getattr(result, name) for name in (*SETTINGS, "counts", *FIGURES, "mean_share_changed")}
    if classifier.encoder is not None:
        certificate = rn.certify(classifier, texts, labels)
        both = zip(certificate.examples, result.examples, strict=True)
        found["certified_accuracy"] = certificate.certified_accuracy
        found["certified_and_broken"] = sum(a.verdict == "certified" and not b.survived for a, b in both)
    return {"examples": len(texts), **found}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"some of {', '.join(ROWS)} (default: all)")
    parser.add_argument("--synonyms", type=Path, help="the neighbour table, for the rows of TextFooler")
    parser.add_argument("--examples", type=int, default=200)
    parser.add_argument("--work", type=Path, default=Path("build/attacks"))
    arguments = parser.parse_intermixed_args()
    rows = arguments.rows or ROWS
    if unknown := set(rows) - set(ROWS):
        parser.error(f"no such row: {', '.join(unknown)}")
    if TEXTFOOLER.keys() & set(rows) and arguments.synonyms is None:
        parser.error("the rows of TextFooler need --synonyms")
    arguments.work.mkdir(parents=True, exist_ok=True)
    for row in rows:
        found = measure(row, arguments)
        results = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
        RESULTS.write_text(json.dumps(results | {row: found}, indent=1) + "\n")
        print(row, found, flush=True)


if __name__ == "__main__":
    main()
