"""What the encoder for obfuscations costs, which coarse words it writes, and what lies inside the surface.

The word finder's settings were chosen on the even rows of the SMS texts, the comments and TweetEval's training set, and
on SST-2's training and test sentences. None of those is scored here.
"""

import csv
import functools
import importlib.metadata
import re
import statistics
from collections import Counter

import numpy as np

import robustnlp as rn
from benchmarks.support.data_sets import SEED, columns
from benchmarks.support.running import main
from benchmarks.support.speed_inputs import MODEL, sentences

WITH_AN_EDIT = rn.Obfuscations(rn.Edits(1))
EDITED_SAMPLE = 100


@functools.cache
def encoder():
    return rn.Encoder.build(surface=rn.Obfuscations())


def percent(hits):
    return 100 * float(np.mean(hits))


def lines(path):
    return path.read_text(encoding="utf-8").removesuffix("\n").split("\n")


def words(text):
    return set(re.findall(r"[a-z']+", text.lower().replace("’", "'")))


def accuracy(data):
    texts, labels = sentences(data / "sst2/dev.tsv")
    bare = rn.Classifier.from_pretrained(MODEL)
    result = rn.certify(bare.with_encoder(encoder()), texts, labels, progress=False)
    return {
        "rows": len(texts),
        "bare": percent(bare.predict(texts) == labels),
        "certified": 100 * result.certified_accuracy,
    }


def coarse_words(data):
    """A word is coarse if better_profanity lists it, and at least two thirds of its training tweets are offensive.

    It is strong if TextBlob's old books lack it too, which leaves out `kill`, `hell` and `fat`.
    """
    folder = data / "wild/tweeteval_offensive"
    tweets, labels = lines(folder / "train_text.txt"), lines(folder / "train_labels.txt")
    every = Counter(word for text in tweets for word in words(text))
    offensive = Counter(
        word for text, label in zip(tweets, labels, strict=True) if label == "1" for word in words(text)
    )
    listed = importlib.metadata.distribution("better_profanity").locate_file("better_profanity/profanity_wordlist.txt")
    coarse = {word for word in lines(listed) if offensive[word] >= max(2, 2 / 3 * every[word])}
    books = importlib.metadata.distribution("textblob").locate_file("textblob/en/en-spelling.txt")
    strong = coarse - {line.split()[0] for line in lines(books)}
    with open(data / "wild/sms_spam/spam.csv", encoding="latin-1", newline="") as stream:
        sms = list(dict.fromkeys(text for label, text, *_ in csv.reader(stream) if label == "ham"))
    sets = {
        "harmless SMS": sms[1::2],
        "everyday comments": [text for text, _ in columns(data / "everyday_youtube/all.tsv")][1::2],
        "tweets": tweets[1::2] + lines(folder / "val_text.txt") + lines(folder / "test_text.txt"),
    }
    found = {"words": {"coarse": len(coarse), "strong": len(strong)}}
    for name, texts in sets.items():
        found[name], sides = {"rows": len(texts)}, (texts, encoder().encode(texts))
        for kind, chosen in (("coarse", coarse), ("strong", strong)):
            had, has = (np.array([bool(words(text) & chosen) for text in side]) for side in sides)
            found[name][kind] = {
                "gain one": percent(has & ~had),
                "had one": int(had.sum()),
                "keep one": percent(has[had]),
            }
    return found


def coverage(data):
    """The share of pairs whose noisy text each surface allows."""
    groups = {"NoisyHate": columns(data / "noisyhate/pairs.tsv"), "Wikipedia": columns(data / "typos/wikipedia.tsv")}
    for noisy, clean, kind in (line.split("\t") for line in lines(data / "zeroe/pairs.tsv")[1:]):
        if kind in ("visual", "intrude", "disemvowel"):
            groups.setdefault(f"Zéroe: {kind}", []).append((noisy, clean))
    surfaces = {"ED1()": rn.ED1(), "Disguises()": rn.Disguises(), "Obfuscations()": rn.Obfuscations()}
    surfaces["Obfuscations(Edits(1))"] = WITH_AN_EDIT
    return {
        group: {"pairs": len(pairs)}
        | {
            name: percent([surface.allows(clean, noisy) for noisy, clean in pairs])
            for name, surface in surfaces.items()
        }
        for group, pairs in groups.items()
    }


def edit_reach(data):
    """How many encodings one edit leads to. `certify` tries 10,000 by default."""
    texts = np.random.default_rng(SEED).choice(sentences(data / "sst2/dev.tsv")[0], EDITED_SAMPLE, replace=False)
    sizes = [encoder().reach(text, surface=WITH_AN_EDIT).count for text in texts.tolist()]
    return {"rows": len(sizes), "median": statistics.median(sizes), "most": max(sizes)}


if __name__ == "__main__":
    main([coarse_words, accuracy, coverage, edit_reach])
