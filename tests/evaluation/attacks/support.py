"""Models that are plain functions, and one attack of each kind that needs no download."""

import zlib

import robustnlp as rn
from robustnlp._texts import parts_of

SYNONYMS = {"good": ["fine", "decent", "nice"], "movie": ["film", "picture"], "plot": ["story"], "the": ["this"]}
TEXTS = ["a good movie", "the plot, the Movie!", "good  plot\tand a good cast", "about an aunt", "at", "", "x", "?!"]


def hashed(texts):
    """Arbitrary, but a function of the text, and hard enough to fool that searches run for several steps."""
    return [[zlib.crc32(repr(text).encode()) % 1000 / 1000, 0.93] for text in texts]


def counting(*words, bar=0.5):
    """Class 1 while the text holds more than `bar` of the words."""

    def model(texts):
        tokens = [" ".join(parts_of(text)).split() for text in texts]
        return [[bar, sum(map(found.count, words))] for found in tokens]

    return model


class Recorder:
    def __init__(self, model):
        self.model, self.batches = model, []

    def __call__(self, texts):
        self.batches.append(list(texts))
        return self.model(texts)

    @property
    def asked(self):
        return [text for batch in self.batches for text in batch]


def textfooler(synonyms=SYNONYMS, **options):
    return rn.TextFooler(synonyms, **{"sentence_encoder": None, "part_of_speech": False} | options)


METHODS = {
    "beam": rn.BeamSearch(),
    "permutations": rn.BeamSearch(rn.Permutation()),
    "deepwordbug": rn.DeepWordBug(),
    "charmer": rn.Charmer(max_edits=2, positions=2, alphabet="ab "),
    "textfooler": textfooler(),
}


def run(model, texts, labels=None, method=None, **options):
    classifier = model if isinstance(model, rn.Classifier) else rn.Classifier(model)
    return rn.attack(classifier, texts, labels, method, progress=False, **options)


def one(model, text, method, **options):
    return run(model, [text], None, method, **options).examples[0]


def questions(text, method, model=None, **options):
    """Every text that the model is given after the clean one, in an attack that by default cannot succeed."""
    recorder = Recorder(model or counting(bar=-1))
    one(recorder, text, method, **options)
    return recorder.asked[1:]
