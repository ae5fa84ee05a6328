import math
import warnings
from html.parser import HTMLParser

import numpy as np
import pytest

import robustnlp as rn
from robustnlp.results._examples import OVER_LIMIT, CertifiedExample

_BY_VERDICT = {
    "certified": {"stable": True, "certified_classes": (1,), "encodings": 1},
    "misclassified": {"prediction": 0, "stable": True, "encodings": 1},
    "unknown": {"reason": OVER_LIMIT, "certified_budget": 1, "encodings": 20_000},
    "broken": {
        "counterexample": "a godo film",
        "counterexample_prediction": 0,
        "words_changed": 1,
        "certified_budget": 0,
        "encodings": 4,
    },
}


def _example(verdict="certified", **changes):
    fields = dict.fromkeys(CertifiedExample.__annotations__)
    fields |= {"text": "a good film", "label": 1, "prediction": 1, "verdict": verdict, "certified_classes": ()}
    fields |= {"attacked": True, "stable": False, "truncated": False} | _BY_VERDICT[verdict] | changes
    if fields["encodings"] is not None:
        fields["log10_encodings"] = math.log10(fields["encodings"])
    return CertifiedExample(**fields)


def _result(*examples, **changes):
    fields = {"classes": ("bad", "good"), "model": "a model", "encoder": "an encoder", "surface": "some typos"}
    fields |= {"encoder_fingerprint": "0123456789abcdef", "budget": None, "limit": 10_000, "protect": None}
    fields |= {"exhaustive": False, "warnings": ()} | changes
    return rn.CertificationResult(examples=tuple(_example(e) if isinstance(e, str) else e for e in examples), **fields)


@pytest.fixture(scope="session")
def example():
    """Makes an example with a verdict, and evidence that fits it."""
    return _example


@pytest.fixture(scope="session")
def result():
    """Makes a result from examples, or from their verdicts."""
    return _result


@pytest.fixture(scope="session")
def mixed():
    return _result(*["certified"] * 5, "broken", "broken", "misclassified", "unknown", "unknown")


_NOISE = np.random.default_rng(0)


def _sentiment(texts):
    return np.array([[0.5, str(text).count("good") - str(text).count("bad")] for text in texts])


def _topics(texts):
    return np.array([[float(word in str(text)) for word in ("good", "bad", "film")] for text in texts])


@pytest.fixture(scope="session")
def classifier():
    """Calls a text good if it says so. "gold" lies one typo from "good", in a cluster of its own."""
    words = {"a": 50, "gold": 40, "good": 30, "bad": 20, "film": 10, "firm": 5}
    return rn.Classifier(_sentiment, encoder=rn.Encoder.build(words, gamma=1, decoder=None), classes=["bad", "good"])


def _failing(texts):
    return np.where([["bad" in text] for text in texts], np.nan, _sentiment(texts))


def _random(texts):
    return _sentiment(texts) + _NOISE.random((len(texts), 1))


_MULTI_LABEL = {"model": _topics, "classes": ["praise", "blame", "cinema"], "thresholds": 0.5}
_RUNS = {
    "plain": {},
    "unlabelled": {"labels": None},
    "one example": {"texts": ["a good film"], "labels": [1]},
    "pairs": {"texts": [("a film", "so good!"), ("bad", ""), "good"], "labels": [1, 0, 1], "budget": 2},
    "protect": {"protect": ["good"]},
    "exhaustive": {"exhaustive": True},
    "limit": {"limit": 1},
    "no budget": {"budget": 0},
    "NaN": {"model": _failing},
    "NaN, unlabelled": {"model": _failing, "labels": None},
    "random": {"model": _random},
    "one logit": {"model": lambda texts: _topics(texts)[:, :1], "thresholds": 0.5},
    "multi-label": _MULTI_LABEL | {"labels": [[1, 0, 1], [0, 1, 1], [0, 0, 0], [1, 0, 0], [0, 0, 0]]},
    "multi-label, protect": _MULTI_LABEL | {"labels": None, "protect": ["praise"]},
}


@pytest.fixture(scope="session", params=_RUNS)
def real(request, classifier):
    """What `certify` returns for each kind of run."""
    options = {"texts": ["a good film", "a bad film", "", "Good, good, très good", "gold"], "labels": [1, 0, 0, 1, 1]}
    options |= _RUNS[request.param]
    rule = {"classes": options.pop("classes", classifier.classes), "thresholds": options.pop("thresholds", None)}
    classifier = rn.Classifier(options.pop("model", _sentiment), encoder=classifier.encoder, **rule)
    with warnings.catch_warnings(action="ignore"):
        return rn.certify(classifier, **options, progress=False)


class _Markup(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.source, self.tags, self.nodes, self._open = source, [], [], []
        self.feed(source)
        assert not self._open

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))
        if tag not in ("meta", "link"):
            self._open.append(tag)

    def handle_endtag(self, tag):
        assert self._open.pop() == tag

    def handle_data(self, data):
        self.nodes.append((tuple(self._open), data))

    def inside(self, tag):
        return [data for around, data in self.nodes if tag in around]

    @property
    def text(self):
        return "".join(data for around, data in self.nodes if "style" not in around)


@pytest.fixture(scope="session")
def parse():
    """Parses HTML, in which every tag must be closed in order."""
    return _Markup


@pytest.fixture(scope="session")
def page(tmp_path_factory):
    """Saves a result's page, and parses it."""
    path = tmp_path_factory.mktemp("pages") / "report.html"

    def saved(result):
        result.save_html(path)
        return _Markup(path.read_bytes().decode())

    return saved
