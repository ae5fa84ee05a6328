"""The rows and splits that several benchmarks share."""

import csv
import random

SEED = 0


def columns(path, skip=1):
    return [tuple(line.split("\t")[:2]) for line in path.read_text(encoding="utf-8").rstrip("\n").split("\n")[skip:]]


def shuffled(rows):
    return random.Random(SEED).sample(rows, len(rows))


def sms(data):
    """Repeats are dropped, and a fifth is kept for the test."""
    with open(data / "wild/sms_spam/spam.csv", encoding="latin-1", newline="") as stream:
        rows = shuffled(list({text: label for label, text, *_ in list(csv.reader(stream))[1:]}.items()))
    return rows[len(rows) // 5 :], rows[: len(rows) // 5]
