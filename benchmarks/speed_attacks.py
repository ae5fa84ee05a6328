"""DeepWordBug on DistilBERT and sst2/dev.tsv, here and in TextAttack, with one thread each. Use an idle machine.

Each contender is a process of its own. TextAttack needs an environment of its own, in build/textattack:

    python -m venv build/textattack
    build/textattack/bin/pip install textattack==0.3.11 transformers==4.57.6 flair==0.15.1 "huggingface-hub<1" torch

Its stock wrapper pads every text to 512 tokens, which is so slow that it gets only the row of few examples.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.support.data_sets import SEED, columns, shuffled
from benchmarks.support.running import ROOT, main
from benchmarks.support.speed_inputs import MODEL

TEXTATTACK = ROOT / "build/textattack/bin/python"


def ours(texts, labels):
    import robustnlp as rn

    classifier = rn.Classifier.from_pretrained(MODEL, device="cpu")
    classifier.predict(["a first call is slower"])

    def run():
        result = rn.attack(classifier, texts, labels, rn.DeepWordBug(), seed=SEED, progress=False)
        return [example.outcome == "success" for example in result.examples]

    return classifier.model, run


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
    success = textattack.attack_results.SuccessfulAttackResult
    return model, lambda: [isinstance(result, success) for result in map(attack.attack, texts, labels)]


def contend(name, path):
    """Runs in the contender's process, and prints its figures."""
    texts, labels = zip(*((text, int(label)) for text, label in columns(Path(path))), strict=True)
    model, run = ours(list(texts), labels) if name == "ours" else theirs(texts, labels, padded=name == "stock")
    forward, in_model = type(model).forward, []

    def timed(*arguments, **fields):
        started = time.perf_counter()
        output = forward(*arguments, **fields)
        in_model.append(time.perf_counter() - started)
        return output

    type(model).forward, started = timed, time.perf_counter()
    broken = sum(run())
    seconds = time.perf_counter() - started
    print(json.dumps({"broken": broken, "attack seconds": seconds, "share in the model": sum(in_model) / seconds}))


def process(command, **options):
    """The last line of its output, which is JSON, and its time and peak memory."""
    started = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, **options) as child:
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise subprocess.CalledProcessError(status, command)
    cost = {"process seconds": time.perf_counter() - started, "peak MB": usage.ru_maxrss * 1024 / 1e6}
    return json.loads(output.splitlines()[-1]), cost


def compared(data, count, peers):
    from robustnlp.evaluation.attacks._greedy import DEEPWORDBUG_STOP_WORDS

    with tempfile.TemporaryDirectory() as scratch:
        # What TextAttack would otherwise download: a marker, and NLTK's stop words.
        Path(scratch, "post_install_check_3").touch()
        Path(scratch, "corpora/stopwords").mkdir(parents=True)
        Path(scratch, "corpora/stopwords/english").write_text("\n".join(sorted(DEEPWORDBUG_STOP_WORDS)))
        rows = [("text", "label"), *shuffled(columns(data / "sst2/dev.tsv"))[:count]]
        (path := Path(scratch, "sample.tsv")).write_text("".join("\t".join(row) + "\n" for row in rows), "utf-8")
        settings = {"OMP_NUM_THREADS": "1", "RAYON_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""}
        environment = os.environ | settings | dict.fromkeys(("TA_CACHE_DIR", "NLTK_DATA"), scratch)
        found = {"examples": count}
        for name in ("ours", *peers):
            code = f"from benchmarks.speed_attacks import contend; contend({name!r}, {str(path)!r})"
            figures, cost = process([sys.executable if name == "ours" else TEXTATTACK, "-c", code], env=environment)
            found[name] = figures | cost
        flags = ["--model", MODEL, "--data", path, "--method", "deepwordbug", "--json"]
        result, cost = process([sys.executable, "-m", "robustnlp", "attack", *flags], env=environment)
    return found | {"command": {"broken": result["counts"]["success"]} | cost}


def few(data):
    return compared(data, 2, ["unpadded", "stock"])


def many(data):
    return compared(data, 50, ["unpadded"])


if __name__ == "__main__":
    main([few, many])
