"""Texts, a model and a clock for audits."""

import functools
import random
import subprocess
import warnings

import wordfreq

import robustnlp as rn
from robustnlp.workflows.audit import _clock

SIGNS = {"ham": ["lunch", "thanks", "mother", "garden"], "spam": ["prize", "bonus", "claim", "winner"]}
FILLERS = ["about", "today", "which", "there", "people", "small", "under", "world", "every", "place"]
SYNONYMS = {"prize": ["reward"], "bonus": ["extra"], "lunch": ["meal"], "thanks": ["cheers"]}
CLASSES = list(SIGNS)


def messages(count, signs=4, fillers=4, spam_share=0.5):
    generator = random.Random(0)
    labels = [CLASSES[generator.random() < spam_share] for _ in range(count)]
    words = [generator.choices(SIGNS[label], k=signs) + generator.choices(FILLERS, k=fillers) for label in labels]
    return [" ".join(generator.sample(one, len(one))) for one in words], labels


def count_signs(texts):
    """It knows each word only as it is spelt, and takes a text with none for ham."""
    rows = [(text if isinstance(text, str) else " ".join(text)).replace(".", "").replace(",", "") for text in texts]
    return [[sum(map(row.split().count, SIGNS[name])) + 0.5 * (name == "ham") for name in CLASSES] for row in rows]


class Time:
    """A clock that only the model moves."""

    def __init__(self, monkeypatch):
        self.now, self.asked = 0.0, 0
        monkeypatch.setattr(_clock, "monotonic", lambda: self.now)
        monkeypatch.setattr(_clock, "_REFERENCE_ITEMS", 0)

    def model(self, seconds=lambda text: 0, scores=count_signs, **options):
        def timed(texts):
            self.now += sum(map(seconds, texts))
            self.asked += len(texts)
            return scores(texts)

        return rn.Classifier(timed, **{"classes": CLASSES} | options)


_build = rn.Encoder.build
_WEIGHTS = dict.fromkeys([*FILLERS, *SIGNS["ham"], *SIGNS["spam"]], 1)


@functools.cache
def _built(surface, corpus, language):
    return _build(_WEIGHTS, surface=surface, corpus=corpus, language=language)


def use_few_words(monkeypatch):
    """Encoders know only these texts' words, and each is built once."""

    def build(corpus=None, surface=None, language="en"):
        return _built(surface, corpus and tuple(corpus), language)

    monkeypatch.setattr(rn.Encoder, "build", build)
    monkeypatch.setattr(wordfreq, "top_n_list", lambda *_, **__: FILLERS)


def audit(classifier, texts, labels, minutes=5, **options):
    with warnings.catch_warnings(action="ignore"):
        return rn.audit(classifier, texts, labels, minutes, **{"substitutions": SYNONYMS, "progress": False} | options)


def run_advice(result, **names):
    """What the recommended code prints."""
    printed = []
    exec(result.recommendation.command, {"rn": rn, "print": printed.append, "substitutions": SYNONYMS, **names})
    return printed[0]


def as_the_shell_reads(line):
    words = subprocess.run(["bash", "-c", f"printf '%s\\0' {line}"], capture_output=True, check=True).stdout
    return words.decode().split("\0")[1:-1]
