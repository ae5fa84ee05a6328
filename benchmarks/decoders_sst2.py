"""What do decoders and worst-case training buy? Certifies a model on SST-2 with each.

    python benchmarks/decoders_sst2.py FOLDER_WITH_SST2 [ROW ...] [--test] [--time]

The folder holds train_sentences.tsv, dev.tsv and test.tsv. Each row's defended model is kept under --models, and is
made only if it is not there. Figures go to results/decoders_sst2.json as they come. Use --time on an idle machine.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

import robustnlp as rn

DISTILBERT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
MPNET = "sentence-transformers/all-mpnet-base-v2"
ROBERTA = "FacebookAI/roberta-base"
UNTOUCHED = f"certify --model {DISTILBERT} --data dev.tsv"
WITH_CORPUS = f"{UNTOUCHED} --corpus train_sentences.tsv --split whitespace"
RETRAINED = "train --data train_sentences.tsv --split whitespace --bf16"
ROWS = {
    "default": f"{UNTOUCHED} --gamma 0.3",
    "none": f"{WITH_CORPUS} --decoder none",
    "ngram": WITH_CORPUS,
    "distilbert": f"{WITH_CORPUS} --decoder distilbert/distilbert-base-uncased",
    "roberta": f"{WITH_CORPUS} --decoder {ROBERTA}",
    "encoded": f"{RETRAINED} --model {DISTILBERT} --method encoded --decoder none",
    "worst-case": f"{RETRAINED} --model {DISTILBERT} --method worst-case",
    "best": f"{RETRAINED} --model {MPNET} --method worst-case --gamma 0.4 --confidence 0 --decoder {ROBERTA}",
}
RESULTS = Path(__file__).resolve().parent / "results" / "decoders_sst2.json"


def robustnlp(folder, *arguments):
    command = [sys.executable, "-m", "robustnlp", *map(str, arguments)]
    return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout


def figures(output):
    result = json.loads(output)
    verdicts = [example["verdict"] for example in result["examples"]]
    counts = {verdict: verdicts.count(verdict) for verdict in ("certified", "broken", "misclassified", "unknown")}
    return {
        "clean": 1 - counts["misclassified"] / len(verdicts),
        "certified": counts["certified"] / len(verdicts),
        "counts": counts,
    }


def development(folder, command, model):
    if not model.exists():
        if command.startswith("certify"):
            return figures(robustnlp(folder, *command.split(), "--save", model, "--json"))
        robustnlp(folder, *command.split(), "--output", model)
    return figures(robustnlp(folder, "certify", "--model", model, "--data", "dev.tsv", "--json"))


def untrained(folder, command):
    """A row's model and encoder. Training would change the weights, and not the time that they take."""
    parser = argparse.ArgumentParser(allow_abbrev=False)
    for flag in ("--model", "--data", "--method", "--corpus"):
        parser.add_argument(flag)
    parser.add_argument("--bf16", action="store_true")
    row, encoder_flags = parser.parse_known_args(command.split()[1:])
    corpus = row.data if row.method else row.corpus
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "encoder"
        robustnlp(folder, "build", *encoder_flags, *(["--corpus", corpus] if corpus else []), "--output", path)
        encoder = rn.Encoder.load(path)
    model = AutoModelForSequenceClassification.from_pretrained(row.model)
    return rn.Classifier(model, AutoTokenizer.from_pretrained(row.model), encoder=encoder)


def milliseconds_per_text(folder, command):
    """Of `predict` on 200 development texts in one call, with the encoder and without."""
    texts = [line.split("\t")[0] for line in (folder / "dev.tsv").read_text(encoding="utf-8").splitlines()[1:201]]
    defended, found = untrained(folder, command), {"threads": torch.get_num_threads()}
    defended.predict(["a first call is slower"])
    for name, classifier in (("defended", defended), ("bare", defended.with_encoder(None))):
        started = time.perf_counter()
        classifier.predict(texts)
        found[name] = round(1000 * (time.perf_counter() - started) / len(texts), 2)
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"some of {', '.join(ROWS)} (default: all)")
    parser.add_argument("--models", type=Path, default=Path("build/models"))
    parser.add_argument("--test", action="store_true", help="score the kept models on the test set instead")
    parser.add_argument("--time", action="store_true", help="time each row instead")
    arguments = parser.parse_intermixed_args()
    if unknown := set(arguments.rows) - set(ROWS):
        parser.error(f"no such row: {', '.join(unknown)}")
    for name in arguments.rows or ROWS:
        folder, model = arguments.folder, arguments.models.resolve() / name
        if arguments.time:
            found = {"milliseconds": milliseconds_per_text(folder, ROWS[name])}
        elif arguments.test:
            found = {"test": figures(robustnlp(folder, "certify", "--model", model, "--data", "test.tsv", "--json"))}
        else:
            found = {"command": f"robustnlp {ROWS[name]}", "development": development(folder, ROWS[name], model)}
        results = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
        RESULTS.write_text(json.dumps(results | {name: results.get(name, {}) | found}, indent=1) + "\n")
        print(name, found, flush=True)


if __name__ == "__main__":
    main()
