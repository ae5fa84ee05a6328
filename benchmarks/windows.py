"""What windows prove of long reviews, and how the cost of that proof grows."""

import functools

from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import robustnlp as rn
from benchmarks.support.data_sets import columns, shuffled
from benchmarks.support.running import main, table
from benchmarks.support.timing import cost, median_run

TRAINING_REVIEWS, TESTED_REVIEWS, LIMIT = 2600, 200, 2000
WINDOWS = {"whole": None, "16": 16, "32": 32}


@functools.cache
def trained(data):
    texts, labels = zip(*shuffled(columns(data / "imdb/train.tsv"))[:TRAINING_REVIEWS], strict=True)
    encoder = rn.Encoder.build(corpus=texts)
    model = make_pipeline(TfidfVectorizer(sublinear_tf=True), LogisticRegression(C=10))
    return model.fit(encoder.encode(list(texts), for_training=True), labels), encoder


def reviews(window, data):
    model, encoder = trained(data)
    texts, labels = zip(*shuffled(columns(data / "imdb/test.tsv"))[:TESTED_REVIEWS], strict=True)
    result = rn.certify(rn.Classifier(model, encoder=encoder, window=window), list(texts), labels, limit=LIMIT)
    return {"clean": result.clean_accuracy, "certified": result.certified_accuracy, "unknown": result.counts["unknown"]}


def _one_text(words):
    """Every word can be changed, and half of them must be."""
    classifier = rn.Classifier(
        lambda texts: [[text.count("bad"), text.count("good") + 0.3] for text in texts], window=4
    )
    surface = rn.Substitutions({"good": ["bad"]})
    return cost(lambda: rn.certify(classifier, ["good " * words], surface=surface, limit=10**7, progress=False))[1]


def growth(_):
    return {words: median_run(1, _one_text, words) for words in (20_000, 60_000, 600_000)}


def report(results):
    rows = (
        [name, f"{100 * one['clean']:.1f}", f"{100 * one['certified']:.1f}", one["unknown"]]
        for name in WINDOWS
        if (one := results.get(name))
    )
    return table(["Window, in words", "Clean", "Certified", "Reviews undecided"], rows)


if __name__ == "__main__":
    main({name: functools.partial(reviews, words) for name, words in WINDOWS.items()} | {"growth": growth}, report)
