"""DeepWordBug here and in TextAttack, on the same model and examples, with one thread each.

    python -m venv build/textattack
    build/textattack/bin/pip install textattack==0.3.11 transformers==4.57.6 flair==0.15.1 "huggingface-hub<1" torch
    python -m benchmarks.speed_deepwordbug SST2_DEV_TSV build/textattack/bin/python [RUN ...]

Use an idle machine. Each run is a process of its own, and loading is not timed. TextAttack's stock wrapper pads every
text to 512 tokens, which is so slow that it gets only the first few examples. Figures go to
../results/speed_deepwordbug.json.
"""

import argparse
import json
import os
import platform
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

MODEL = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
SEED = 0
EXAMPLES = {"robustnlp": 100, "textattack_unpadded": 100, "robustnlp_few": 4, "textattack_stock_few": 4}
RESULTS = Path(__file__).resolve().parent / "results" / "speed_deepwordbug.json"


def ours(texts, labels):
    import robustnlp as rn

    classifier = rn.Classifier.from_pretrained(MODEL, device="cpu")
    classifier.predict(["a first call is slower"])

    def run():
        result = rn.attack(classifier, texts, labels, rn.DeepWordBug(), seed=SEED, progress=False)
        return [(example.outcome, example.queries) for example in result.examples]

    return run


def theirs(texts, labels, padded):
    import textattack
    import torch
    import transformers

    class Unpadded(textattack.models.wrappers.HuggingFaceModelWrapper):
        def __call__(self, batch):
            with torch.no_grad():
                return self.model(**self.tokenizer(batch, padding=True, truncation=True, return_tensors="pt")).logits

    model = transformers.AutoModelForSequenceClassification.from_pretrained(MODEL).eval()
    kind = textattack.models.wrappers.HuggingFaceModelWrapper if padded else Unpadded
    wrapper = kind(model, transformers.AutoTokenizer.from_pretrained(MODEL))
    wrapper(["a first call is slower"])
    attack = textattack.attack_recipes.DeepWordBugGao2018.build(wrapper)
    textattack.shared.utils.set_seed(SEED)
    outcomes = {"Successful": "success", "Failed": "failure", "Skipped": "skipped"}

    def run():
        results = map(attack.attack, texts, labels)
        return [(outcomes[type(r).__name__.removesuffix("AttackResult")], r.num_queries) for r in results]

    return run


def measure(name, data):
    rows = [line.split("\t") for line in data.read_text(encoding="utf-8").splitlines()[1:]]
    rows = random.Random(SEED).sample(rows, len(rows))[: EXAMPLES[name]]
    texts, labels = [text for text, _ in rows], [int(label) for _, label in rows]
    run = ours(texts, labels) if name.startswith("robustnlp") else theirs(texts, labels, "stock" in name)
    wall, cpu = time.perf_counter(), time.process_time()
    found = run()
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    counts = {outcome: sum(kind == outcome for kind, _ in found) for outcome in ("success", "failure", "skipped")}
    attacked = counts["success"] + counts["failure"]
    return {
        "examples": len(texts),
        "counts": counts,
        "success_rate": counts["success"] / attacked,
        "mean_queries": sum(queries for kind, queries in found if kind != "skipped") / attacked,
        "seconds": round(wall, 2),
        "cpu_seconds": round(cpu, 2),
    }


def environment(folder):
    """One thread, and what TextAttack would otherwise download: a marker, and NLTK's stop words."""
    from robustnlp.evaluation.attacks._greedy import DEEPWORDBUG_STOP_WORDS

    (folder / "post_install_check_3").touch()
    (folder / "corpora" / "stopwords").mkdir(parents=True)
    (folder / "corpora" / "stopwords" / "english").write_text("\n".join(sorted(DEEPWORDBUG_STOP_WORDS)))
    settings = {"OMP_NUM_THREADS": "1", "RAYON_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""}
    return os.environ | settings | dict.fromkeys(("TA_CACHE_DIR", "NLTK_DATA"), str(folder))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("python", help="the interpreter of TextAttack's environment")
    parser.add_argument("runs", nargs="*", metavar="RUN", help=f"some of {', '.join(EXAMPLES)} (default: all)")
    parser.add_argument("--here", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if unknown := set(arguments.runs) - set(EXAMPLES):
        parser.error(f"no such run: {', '.join(unknown)}")
    if arguments.here:
        print(json.dumps(measure(arguments.runs[0], arguments.data)))
        return
    for name in arguments.runs or EXAMPLES:
        python = sys.executable if name.startswith("robustnlp") else arguments.python
        command = [python, __file__, arguments.data, arguments.python, name, "--here"]
        with tempfile.TemporaryDirectory() as scratch:
            done = subprocess.run(command, env=environment(Path(scratch)), check=True, stdout=subprocess.PIPE)
        results = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
        results |= {"model": MODEL, "seed": SEED, "threads": 1, "machine": platform.machine()}
        results[name] = json.loads(done.stdout.splitlines()[-1])
        RESULTS.write_text(json.dumps(results, indent=1) + "\n")
        print(name, results[name], flush=True)


if __name__ == "__main__":
    main()
