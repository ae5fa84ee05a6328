"""The commands from start to end, each in a new process, and hardening beside plain training. Use an idle machine.

The model is MiniLM, fine-tuned on SMS spam as for benchmarks/guard.py. Every core is used.
"""

import random
import sys
import tempfile
from pathlib import Path

from benchmarks.support.data_sets import SEED, sms
from benchmarks.support.running import MODELS, main
from benchmarks.support.timing import command, cost, median_run, process

MODEL = MODELS / "filter-sms"
GUARDED_ROWS, TRAINED_ROWS, HELD_OUT_ROWS, CERTIFIED_ROWS = 10_000, 320, 64, 300


def messages(data, count):
    """Past the file's 5,169 different messages, they come again with their words shuffled."""
    if not MODEL.exists():
        code = f"from benchmarks.support.filters import *; import pathlib; minilm(pathlib.Path({str(data)!r}), 'sms')"
        process([sys.executable, "-c", code])
    rows = [
        (" ".join(text.split()), "flagged" if label == "spam" else "harmless") for p in sms(data) for text, label in p
    ]
    generator = random.Random(SEED)
    rows += [(" ".join(generator.sample(words := text.split(), len(words))), label) for text, label in rows]
    return rows[:count]


def on_a_file(rows, *words):
    with tempfile.TemporaryDirectory() as scratch:
        lines = ["text\tlabel", *map("\t".join, rows)]
        Path(scratch, "rows.tsv").write_text("\n".join(lines) + "\n", encoding="utf-8")
        return {"rows": len(rows)} | command(*words, "--data", "rows.tsv", "--quoting", "none", cwd=scratch)[1]


def start_up(_):
    """The least of three runs."""
    with tempfile.TemporaryDirectory() as scratch:
        programs = {
            "import robustnlp": ["-c", "import robustnlp"],
            "robustnlp --help": ["-m", "robustnlp", "--help"],
            "robustnlp build": ["-m", "robustnlp", "build", "--output", f"{scratch}/english.encoder"],
        }
        runs = {name: [process([sys.executable, *words])[1] for _ in range(3)] for name, words in programs.items()}
    return {name: min(some, key=lambda run: run["process seconds"]) for name, some in runs.items()}


def certify(data):
    return on_a_file(messages(data, CERTIFIED_ROWS), "certify", "--model", MODEL, "--limit", 20)


def votes(data):
    rows, words = messages(data, 5000), ("train", "--method", "votes", "--output", "votes")
    return {"words": on_a_file(rows, *words), "one-sided": on_a_file(rows, *words, "--protect", "flagged")}


def guard(data):
    return on_a_file(messages(data, GUARDED_ROWS), "guard", "--model", MODEL, "--protect", "flagged", "--output", "out")


def _training(data, is_hardened):
    import robustnlp as rn

    texts, labels = map(list, zip(*messages(data, TRAINED_ROWS + HELD_OUT_ROWS), strict=True))
    train, options = (rn.harden, {"limit": 20}) if is_hardened else (rn.train, {"adversary": None})
    return cost(lambda: train(MODEL, texts, labels, held_out=HELD_OUT_ROWS, epochs=1, progress=False, **options))[1]


def harden(data):
    """One epoch, with the loading of the model and the figures on held-out rows."""
    return {"harden": median_run(1, _training, data, True), "plain": median_run(1, _training, data, False)}


if __name__ == "__main__":
    main([start_up, certify, votes, guard, harden])
