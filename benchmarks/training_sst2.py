"""Does `robustnlp train` make a model more robust? Trains on SST-2's sentences and attacks the development set.

    python benchmarks/training_sst2.py FOLDER_WITH_SST2 [RUN ...] [--synonyms TABLE] [--examples 200]

The folder holds train_sentences.tsv and dev.tsv. An epoch is chosen only on rows held out of the training file; the
development set is only scored. With --synonyms, TextFooler attacks the sample of attacks_sst2.py, and each run is
compared with the plain one. Models and whole results are kept under --work, so a run resumes.
Figures go to results/training_sst2.json as they come.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

import torch
import transformers
from attacks_sst2 import read

import robustnlp as rn

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
RUNS = {
    "plain": ["--method", "plain", "--bf16", "--keep-best", "none"],
    "recommended": ["--method", "recommended", "--bf16"],
    "freelb-flooding": ["--method", "freelb", "--flood", "0.1"],
}
FIGURES = ("resources", "counts", "clean_accuracy", "attacked_accuracy", "attacked_interval", "mean_queries")
RESULTS = Path(__file__).parent / "results" / "training_sst2.json"


def development_batches(path, tokenizer):
    rows = sorted(zip(*read(path), strict=True), key=lambda row: len(row[0]))
    for start in range(0, len(rows), 64):
        texts, labels = zip(*rows[start : start + 64], strict=True)
        yield {**tokenizer(list(texts), padding=True, return_tensors="pt"), "labels": torch.tensor(labels)}


def trained(name, arguments):
    output = arguments.work / f"{name}-{arguments.seed}"
    if not output.exists():
        files = ["--model", MODEL, "--data", arguments.folder / "train_sentences.tsv", "--output", output]
        flags = [*RUNS[name], "--seed", str(arguments.seed)]
        subprocess.run([sys.executable, "-m", "robustnlp", "train", *files, *flags], check=True)
    return output


def under_pgd(name, arguments):
    output = trained(name, arguments)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(output)
    batches = development_batches(arguments.folder / "dev.tsv", transformers.AutoTokenizer.from_pretrained(output))
    return {
        "model": MODEL,
        "flags": " ".join(RUNS[name]),
        "seed": arguments.seed,
        "threads": torch.get_num_threads(),
        "development": vars(rn.robust_loss(model, batches, rn.PGD.preset("zhu2023"))),
    }


def attacked(name, arguments):
    output = trained(name, arguments)
    saved = Path(f"{output}-textfooler-{arguments.examples}.json")
    if not saved.exists():
        texts, labels = read(arguments.folder / "dev.tsv", arguments.examples)
        classifier, method = rn.Classifier.from_pretrained(output), rn.TextFooler(arguments.synonyms)
        rn.attack(classifier, texts, labels, method, checkpoint=saved.with_suffix(".checkpoint")).save(saved)
    return rn.AttackResult.load(saved)


def under_textfooler(name, arguments):
    result = attacked(name, arguments)
    found = {"examples": arguments.examples} | {figure: getattr(result, figure) for figure in FIGURES}
    if name != "plain":
        plain = attacked("plain", arguments)
        comparison = rn.compare(result, plain)
        found |= {"gain": comparison.difference, "gain_interval": comparison.interval}
        # A model that only misleads the search would fall to the texts that were found for another.
        both = zip(result.examples, plain.examples, strict=True)
        borrowed = [other for own, other in both if own.survived and other.counterexample is not None]
        classifier = rn.Classifier.from_pretrained(trained(name, arguments))
        predictions = classifier.predict([example.counterexample for example in borrowed])
        broken = sum(int(answer != example.label) for answer, example in zip(predictions, borrowed, strict=True))
        found["plain_counterexamples_on_survivors"] = {"tried": len(borrowed), "broken": broken}
    return {"textfooler": found}


def record(key, found):
    results = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
    RESULTS.write_text(json.dumps(results | {key: results.get(key, {}) | found}, indent=1) + "\n")
    print(key, found.get("development", found), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("runs", nargs="*", metavar="RUN", help=f"some of {', '.join(RUNS)} (default: all)")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--synonyms", type=Path, help="the neighbour table for TextFooler (default: only PGD-10)")
    parser.add_argument("--examples", type=int, default=200)
    parser.add_argument("--work", type=Path, default=Path("build/training"))
    arguments = parser.parse_intermixed_args()
    if unknown := set(arguments.runs) - set(RUNS):
        parser.error(f"no such run: {', '.join(unknown)}")
    arguments.work.mkdir(parents=True, exist_ok=True)
    for name in arguments.runs or RUNS:
        key = f"{name}, seed {arguments.seed}"
        record(key, under_pgd(name, arguments))
        if arguments.synonyms is not None:
            record(key, under_textfooler(name, arguments))


if __name__ == "__main__":
    main()
