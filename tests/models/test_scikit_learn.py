import math
import pickle

import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, LinearSVC

import robustnlp as rn
from tests.models.families import small_encoder
from tests.models.test_serving import sentences

TEXTS = sentences(80, range(2, 6))
NEW = sentences(30, range(2, 6), seed=1)


def fitted(last, labels):
    return make_pipeline(TfidfVectorizer(), last).fit(TEXTS, labels)


@pytest.mark.parametrize("last", [LogisticRegression(C=10), LinearSVC()])
@pytest.mark.parametrize("names", [["spam", "ham"], [7, 2, 1]])
def test_a_pipeline_is_certified_as_it_predicts(last, names):
    pipeline = fitted(last, [names[min(len(names) - 1, t.count("good") + t.count("awful"))] for t in TEXTS])
    classifier = pickle.loads(pickle.dumps(rn.Classifier(pipeline, encoder=small_encoder(gamma=1))))
    own = list(map(str, pipeline.predict(NEW)))
    assert [classifier.classes[index] for index in classifier.predict(NEW)] == own
    result = rn.certify(classifier, NEW, own, progress=False)
    assert result.clean_accuracy == 1
    assert result.counts["certified"] > 0 < result.counts["broken"]
    for example, answer in zip(result.examples, own, strict=True):
        answers = set(map(str, pipeline.predict(list(classifier.encoder.reach(example.text)))))
        assert (answers == {answer}) == (example.verdict == "certified")


def test_one_with_a_threshold_of_its_own_is_refused_until_that_is_the_cutoff():
    pipeline = fitted(FixedThresholdClassifier(LogisticRegression(), threshold=0.2), ["good" in t for t in TEXTS])
    with pytest.raises(ValueError, match="does not always choose its highest score"):
        rn.Classifier(pipeline).predict(NEW)
    assert rn.Classifier(pipeline, cutoff=0.2).predict(NEW).tolist() == pipeline.predict(NEW).tolist()


def test_several_labels_need_thresholds():
    pipeline = fitted(OneVsRestClassifier(LogisticRegression(C=10)), [["good" in t, "the" in t] for t in TEXTS])
    with pytest.raises(ValueError, match="give thresholds="):
        rn.Classifier(pipeline).predict(NEW)
    assert rn.Classifier(pipeline, thresholds=0.5).predict(NEW).tolist() == pipeline.predict(NEW).tolist()


def test_one_that_is_not_fitted():
    with pytest.raises(ValueError, match="fit it first"):
        rn.Classifier(make_pipeline(TfidfVectorizer(), LogisticRegression()))


def test_a_support_vector_machine_keeps_its_ties_and_the_order_of_its_margins():
    texts = sentences(300, range(2, 6), seed=2)
    several = fitted(SVC(), [sum(map(ord, text)) % 5 for text in TEXTS])
    assert (several.decision_function(texts).argmax(1) != several.predict(texts)).any()
    assert rn.Classifier(several).predict(texts).tolist() == several.predict(texts).tolist()
    two = fitted(SVC(kernel="linear", C=10), ["good" in text for text in TEXTS])
    flagged = rn.Classifier(two, cutoff=0.8).predict(TEXTS)
    assert flagged.tolist() == (two.decision_function(TEXTS) >= math.log(4)).tolist()
