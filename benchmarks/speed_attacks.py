"""DeepWordBug on DistilBERT and sst2/dev.tsv, here and in TextAttack, with one thread each. Use an idle machine.

Each contender is a process of its own. TextAttack needs an environment of its own, in build/textattack:

    python -m venv build/textattack
    build/textattack/bin/pip install textattack==0.3.11 transformers==4.57.6 flair==0.15.1 "huggingface-hub<1" torch

Its stock wrapper pads every text to 512 tokens, which is far slower. Here it is given one that does not.
"""

import json
import os
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.support.data_sets import SEED, columns, shuffled
from benchmarks.support.running import ROOT, main
from benchmarks.support.speed_inputs import MODEL
from benchmarks.support.timing import command, process

TEXTATTACK = ROOT / "build/textattack/bin/python"
EXAMPLES = 16


def ours(texts, labels):
    import robustnlp as rn

    classifier = rn.Classifier.from_pretrained(MODEL, device="cpu")
    classifier.predict(["a first call is slower"])

    def run():
        result = rn.attack(classifier, texts, labels, rn.DeepWordBug(), seed=SEED, progress=False)
        return [example.outcome == "success" for example in result.examples]

    return classifier.model, run


def theirs(texts, labels):
    import textattack
    import torch
    import transformers

    class Unpadded(textattack.models.wrappers.HuggingFaceModelWrapper):
        def __call__(self, batch):
            with torch.no_grad():
                return self.model(**self.tokenizer(batch, padding=True, truncation=True, return_tensors="pt")).logits

    model = transformers.AutoModelForSequenceClassification.from_pretrained(MODEL).eval()
    wrapper = Unpadded(model, transformers.AutoTokenizer.from_pretrained(MODEL))
    wrapper(["a first call is slower"])
    attack = textattack.attack_recipes.DeepWordBugGao2018.build(wrapper)
    textattack.shared.utils.set_seed(SEED)
    success = textattack.attack_results.SuccessfulAttackResult
    return model, lambda: [isinstance(result, success) for result in map(attack.attack, texts, labels)]


def contend(name, path):
    """Runs in the contender's process, and prints its figures."""
    texts, labels = zip(*((text, int(label)) for text, label in columns(Path(path))), strict=True)
    model, run = (ours if name == "ours" else theirs)(list(texts), labels)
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


def deepwordbug(data):
    from robustnlp.evaluation.attacks._greedy import DEEPWORDBUG_STOP_WORDS

    with tempfile.TemporaryDirectory() as scratch:
        # What TextAttack would otherwise download: a marker, and NLTK's stop words.
        Path(scratch, "post_install_check_3").touch()
        Path(scratch, "corpora/stopwords").mkdir(parents=True)
        Path(scratch, "corpora/stopwords/english").write_text("\n".join(sorted(DEEPWORDBUG_STOP_WORDS)))
        rows = [("text", "label"), *shuffled(columns(data / "sst2/dev.tsv"))[:EXAMPLES]]
        (path := Path(scratch, "sample.tsv")).write_text("".join("\t".join(row) + "\n" for row in rows), "utf-8")
        settings = {"OMP_NUM_THREADS": "1", "RAYON_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""}
        environment = os.environ | settings | dict.fromkeys(("TA_CACHE_DIR", "NLTK_DATA"), scratch)
        found = {"examples": EXAMPLES}
        for name in ("ours", "TextAttack"):
            code = f"from benchmarks.speed_attacks import contend; contend({name!r}, {str(path)!r})"
            output, cost = process([sys.executable if name == "ours" else TEXTATTACK, "-c", code], env=environment)
            found[name] = json.loads(output.splitlines()[-1]) | cost
        flags = ["--model", MODEL, "--data", path, "--method", "deepwordbug", "--json"]
        output, cost = command("attack", *flags, env=environment)
    return found | {"command": {"broken": json.loads(output)["counts"]["success"]} | cost}


if __name__ == "__main__":
    main([deepwordbug])
