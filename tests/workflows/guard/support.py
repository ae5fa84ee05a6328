"""Messages, models and small guards."""

import random
import warnings
import zlib
from unittest import mock

import numpy as np

import robustnlp as rn

SIGNS = {"ham": ["lunch", "thanks", "mother", "garden"], "spam": ["prize", "bonus", "claim", "winner"]}
FILLERS = ["about", "today", "which", "there", "people", "small", "under", "world", "every", "place"]
WORDS = dict.fromkeys([*FILLERS, *SIGNS["ham"], *SIGNS["spam"], "lottery"], 1)
CLASSES = list(SIGNS)


def messages(count, seed=0, spam_share=0.3):
    """One word in twenty is from the other class, so no model is right on all."""
    generator = random.Random(seed)
    labels = [CLASSES[generator.random() < spam_share] for _ in range(count)]

    def message(label):
        signs = [generator.choice(SIGNS[generator.choice([label] * 9 + CLASSES)]) for _ in range(3)]
        words = signs + generator.choices(FILLERS, k=generator.randint(2, 6))
        return " ".join(generator.sample(words, len(words)))

    return list(map(message, labels)), labels


def logits(texts):
    """It knows words only as they are spelt, a few that no message has, and reads the first 100 words alone."""

    def spam(text):
        words = text.replace(".", " ").replace(",", " ").split()[:100]
        signs = sum(word in SIGNS["spam"] for word in words) + 5 * sum(word in ("lottery", "中奖") for word in words)
        return signs - 1.5 + zlib.crc32(" ".join(words).encode()) / 2**32

    return np.array([[0, spam(text)] for text in texts])


def build(model=None, rows=600, **options):
    """Its encoder knows only these messages' words."""
    texts, labels = messages(rows)
    model = rn.Classifier(logits, classes=CLASSES) if model is None else model
    defaults = {"texts": texts, "labels": labels, "protect": "spam", "false_positive_rate": 0.05, "progress": False}
    with few_words(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "the cutoff was set on rows|the model (is constant|does no better)")
        return rn.Guard.build(model, **defaults | options)


_build = rn.Encoder.build


def few_words():
    return mock.patch.object(rn.Encoder, "build", lambda **options: _build(WORDS, **options))


def in_tags(text):
    return "".join(chr(0xE0000 + ord(character)) for character in text)
