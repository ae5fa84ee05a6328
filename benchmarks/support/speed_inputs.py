"""The model, texts and lexicons that the speed benchmarks share."""

import itertools
import random
import re
from collections import defaultdict

MODEL = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
_WORD = re.compile(r"[a-z]+('[a-z]+)?")


def sentences(path):
    rows = [line.split("\t") for line in path.read_text(encoding="utf-8").splitlines()[1:]]
    return [text for text, _ in rows], [int(label) for _, label in rows]


def english_weights():
    import wordfreq

    entries = [(w, f) for w, f in wordfreq.get_frequency_dict("en").items() if _WORD.fullmatch(w)]
    return dict(sorted(entries, key=lambda entry: (-entry[1], entry[0]))[:100_000])


def generated_words():
    """Endless words from a model of English's letter trigrams, seed 0."""
    following = defaultdict(list)
    for word in english_weights():
        padded = f"^^{word}$"
        for i in range(len(word) + 1):
            following[padded[i : i + 2]].append(padded[i + 2])
    generator = random.Random(0)
    while True:
        word = "^^"
        while not word.endswith("$"):
            word += generator.choice(following[word[-2:]])
        if len(word) <= 33 and _WORD.fullmatch(word[2:-1]):
            yield word[2:-1]


def zipf_weights(words, count):
    """The first distinct words, the nth with weight 1/n."""
    weights = {}
    for word in itertools.takewhile(lambda _: len(weights) < count, words):
        weights.setdefault(word, 1 / (len(weights) + 1))
    return weights
