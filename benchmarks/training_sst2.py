"""Does `robustnlp train` make a model more robust? Trains on SST-2's sentences and attacks the development set.

    python benchmarks/training_sst2.py FOLDER_WITH_SST2 [RUN ...]

The folder holds train_sentences.tsv and dev.tsv. Each run's figures go to results/training_sst2.json as it ends. The
epoch to keep is chosen on rows held out of the training file; the development set is only scored.
"""

import argparse
import csv
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import torch
import transformers

import robustnlp as rn

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
RUNS = {
    "plain": ["--method", "plain"],
    "flooding": ["--method", "plain", "--flood", "0.1"],
    "freelb-flooding": ["--method", "freelb", "--flood", "0.1"],
}
RESULTS = Path(__file__).parent / "results" / "training_sst2.json"


def development_batches(path, tokenizer):
    with open(path, encoding="utf-8", newline="") as stream:
        rows = list(csv.DictReader(stream, delimiter="\t", quoting=csv.QUOTE_NONE))
    for start in range(0, len(rows), 64):
        some = rows[start : start + 64]
        batch = tokenizer([row["sentence"] for row in some], padding=True, return_tensors="pt")
        yield {**batch, "labels": torch.tensor([int(row["label"]) for row in some])}


def measure(folder, flags, seed):
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch) / "model"
        files = ["--model", MODEL, "--data", folder / "train_sentences.tsv", "--output", output]
        subprocess.run([sys.executable, "-m", "robustnlp", "train", *files, *flags, "--seed", str(seed)], check=True)

        model = transformers.AutoModelForSequenceClassification.from_pretrained(output)
        batches = development_batches(folder / "dev.tsv", transformers.AutoTokenizer.from_pretrained(output))
        scores = rn.robust_loss(model, batches, rn.PGD.preset("zhu2023"))
        curves = json.loads((output / "curves.json").read_text())
    return {
        "model": MODEL,
        "flags": " ".join(flags),
        "seed": seed,
        "threads": torch.get_num_threads(),
        "development": vars(scores),
        "curves": curves,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("runs", nargs="*", metavar="RUN", help=f"some of {', '.join(RUNS)} (default: all)")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    if unknown := set(arguments.runs) - set(RUNS):
        parser.error(f"no such run: {', '.join(unknown)}")
    for name in arguments.runs or RUNS:
        result = measure(arguments.folder, RUNS[name], arguments.seed)
        results = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
        RESULTS.write_text(json.dumps(results | {f"{name}, seed {arguments.seed}": result}, indent=1) + "\n")
        print(name, result["development"])


if __name__ == "__main__":
    main()
