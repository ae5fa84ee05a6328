"""What an audit of a filter finds and recommends, and how long it takes.

An audit goes by the clock, so use an idle machine. Each row leaves its page in build/models/audits.
"""

import csv
import json

from benchmarks.support.data_sets import SEED, shuffled, sms
from benchmarks.support.running import MODELS, main
from benchmarks.support.timing import command

FOLDER = MODELS / "audits"
TRAINING_ROWS, MINUTES = 1500, 3


def written(name, rows):
    FOLDER.mkdir(exist_ok=True)
    with open(FOLDER / name, "w", encoding="utf-8", newline="") as stream:
        csv.writer(stream).writerows([("text", "label"), *rows])
    return name


def audited(name, *flags):
    FOLDER.mkdir(exist_ok=True)
    output, cost = command("audit", *flags, "--minutes", MINUTES, "--html", f"{name}.html", "--json", cwd=FOLDER)
    result = json.loads(output)
    found = {key: result[key] for key in ("rows", "minutes", "clean", "recall", "false_positives")} | cost
    found["attacked"] = {name: attacker["attacked"] for name, attacker in result["attackers"].items()}
    found["objections"] = {name: one["objection"] or one["skipped"] for name, one in result["defences"].items()}
    guard = result["defences"]["guard"]
    found["guard"] = {key: guard[key] for key in ("clean", "recall", "false_positives", "certified", "attacked")}
    return found | {"recommended": result["recommendation"]["defence"]}


def spam(data):
    """MiniLM has one epoch on the corpus."""
    import robustnlp as rn

    rows = [row for part in sms(data) for row in part]
    corpus, test = written("sms-train.csv", rows[:TRAINING_ROWS]), written("sms-test.csv", rows[TRAINING_ROWS:])
    if not (model := FOLDER / "minilm-sms").exists():
        texts, labels = rn.read_data(FOLDER / corpus)
        options = {"adversary": None, "epochs": 1, "seed": SEED, "output": model}
        rn.train("sentence-transformers/all-MiniLM-L6-v2", texts, labels, **options)
    flags = ["--model", model.name, "--data", test, "--corpus", corpus]
    return audited("spam", *flags, "--protect", "spam", "--false-positive-rate", "0.01")


def tweets(data):
    parts = (data / f"wild/tweeteval_offensive/train_{part}.txt" for part in ("text", "labels"))
    rows = list(zip(*(path.read_text(encoding="utf-8").rstrip("\n").split("\n") for path in parts), strict=True))
    flags = ["--model", "unitary/toxic-bert", "--data", written("tweets.csv", shuffled(rows)[:2000])]
    return audited("tweets", *flags, "--protect", "toxic", "--false-positive-rate", "0.05")


if __name__ == "__main__":
    main([spam, tweets])
