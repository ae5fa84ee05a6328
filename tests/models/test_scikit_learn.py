import json
import math
import pickle

import numpy as np
import pytest
import skops.io
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import HashingVectorizer, TfidfVectorizer
from sklearn.feature_selection import SelectKBest, chi2
from sklearn.linear_model import LogisticRegression, RidgeClassifier, SGDClassifier
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import ClassifierChain, MultiOutputClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, Normalizer
from sklearn.svm import SVC, LinearSVC

import robustnlp as rn
from robustnlp.cli import main
from robustnlp.models.serving import _manifest
from tests.models.families import small_encoder
from tests.models.test_serving import sentences

TEXTS = sentences(80, range(2, 6))
NEW = sentences(30, range(2, 6), seed=1)
MANY = sentences(300, range(1, 6), seed=2)
LABEL_SETS = np.array([["good" in text, "the" in text, len(text) % 2] for text in TEXTS], dtype=int)
SHOUTED = []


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


def same_answers(pipeline, classifier, texts=MANY):
    return [classifier.classes[index] for index in classifier.predict(texts)] == list(map(str, pipeline.predict(texts)))


@pytest.mark.parametrize(
    "last",
    [
        OneVsRestClassifier(LinearSVC()),
        MultiOutputClassifier(LinearSVC()),
        MultiOutputClassifier(LogisticRegression(C=10)),
        ClassifierChain(LogisticRegression(C=10)),
        RidgeClassifier(),
        RandomForestClassifier(4, random_state=0),  # Its votes often tie.
        KNeighborsClassifier(2),
    ],
    ids=str,
)
def test_a_threshold_of_a_half_gives_a_multi_label_models_own_answers(last):
    pipeline = fitted(last, LABEL_SETS)
    assert rn.Classifier(pipeline, thresholds=0.5).predict(MANY).tolist() == pipeline.predict(MANY).tolist()
    with pytest.raises(ValueError, match="give thresholds="):
        rn.Classifier(pipeline)
    with pytest.raises(ValueError, match="only the one that fits"):
        rn.Classifier(pipeline, cutoff=0.5, flag=1)


def test_an_output_that_never_changed_and_one_of_three_classes():
    pipeline = fitted(RandomForestClassifier(3, random_state=0), [[int("good" in text), 0, 1] for text in TEXTS])
    assert rn.Classifier(pipeline, thresholds=0.5).predict(NEW).tolist() == pipeline.predict(NEW).tolist()
    with pytest.raises(ValueError, match="more than two classes"):
        rn.Classifier(fitted(RandomForestClassifier(3), [[len(text) % 3, len(text) % 2] for text in TEXTS]))


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("wrapped", [lambda svm: svm, lambda svm: GridSearchCV(svm, {"C": [1, 2]}, cv=2)])
def test_a_cutoff_is_on_a_support_vector_machines_probabilities(wrapped, tmp_path):
    pipeline = fitted(wrapped(SVC(probability=True, random_state=0)), ["good" in text for text in TEXTS])
    chances = pipeline.predict_proba(MANY)[:, 1]
    assert rn.Classifier(pipeline, cutoff=0.8).predict(MANY).tolist() == (chances >= 0.8).tolist()
    assert ((chances >= 0.8) != (pipeline.decision_function(MANY) >= math.log(4))).any()
    assert same_answers(pipeline, rn.Classifier(pipeline))
    chosen = rn.Classifier(pipeline).with_false_positive_rate(0.1, MANY)
    assert chosen.predict(MANY).tolist() == (chances >= chosen.cutoff).tolist()
    rn.Classifier(pipeline).save(tmp_path)
    assert rn.Classifier.from_pretrained(tmp_path, cutoff=0.8).predict(MANY).tolist() == (chances >= 0.8).tolist()


def test_probabilities_that_tie_follow_predict_and_are_not_certified():
    pipeline = fitted(SGDClassifier(loss="modified_huber", random_state=0), [len(text) % 4 for text in TEXTS])
    tied = [
        text
        for text, chances, answer in zip(MANY, pipeline.predict_proba(MANY), pipeline.predict(MANY), strict=True)
        if chances.argmax() != answer
    ]
    assert tied
    assert same_answers(pipeline, rn.Classifier(pipeline))
    assert not any(
        answer.certified for answer in rn.verify(rn.Classifier(pipeline), tied, rn.Substitutions({"z": ["y"]}))
    )


@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(TfidfVectorizer(), FunctionTransformer(np.sqrt), "passthrough", LinearSVC()),
        make_pipeline(HashingVectorizer(n_features=64), LogisticRegression(C=10)),
        make_pipeline(TfidfVectorizer(), make_pipeline(Normalizer(), SVC())),
        GridSearchCV(make_pipeline(TfidfVectorizer(), SVC()), {"svc__C": [1, 9]}, scoring="f1_macro", cv=2),
        make_pipeline(TfidfVectorizer(), SelectKBest(chi2, k=8), CalibratedClassifierCV(LinearSVC(), cv=2)),
        make_pipeline(make_union(TfidfVectorizer(), TfidfVectorizer(analyzer="char")), RandomForestClassifier(4)),
    ],
)
def test_pipelines_of_many_shapes_answer_alike_and_are_saved(model, tmp_path):
    model.fit(TEXTS, ["abcd"[len(text) % 4] for text in TEXTS])
    classifier = rn.Classifier(model)
    assert same_answers(model, classifier)
    classifier.save(tmp_path)
    loaded = rn.Classifier.from_pretrained(tmp_path)
    assert np.array_equal(loaded.scores(MANY), classifier.scores(MANY))
    assert same_answers(loaded.model, classifier)


def test_a_folder_keeps_the_encoder_and_the_cutoff_and_the_commands_take_it(tmp_path, capsys):
    pipeline = fitted(LinearSVC(), ["spam" if "good" in text else "ham" for text in TEXTS])
    classifier = rn.Classifier(pipeline, encoder=small_encoder()).with_false_positive_rate(0.2, NEW, flag="spam")
    classifier.save(folder := tmp_path / "saved")
    loaded = rn.Classifier.from_pretrained(folder)
    assert (loaded.encoder, loaded.cutoff, loaded.flag) == (classifier.encoder, classifier.cutoff, "spam")
    (tmp_path / "texts.csv").write_text("\n".join(["text", *NEW]))
    assert main(["certify", "--model", str(folder), "--data", str(tmp_path / "texts.csv"), "--json"]) == 0
    examples = json.loads(capsys.readouterr().out)["examples"]
    assert [example["prediction"] for example in examples] == classifier.predict(NEW).tolist()
    with pytest.raises(ValueError, match="only a Hugging Face model can be exported"):
        loaded.to_onnx()


def shout(text):
    SHOUTED.append(text)
    return text.upper()


def test_a_folder_neither_takes_nor_runs_code(tmp_path):
    pipeline = make_pipeline(TfidfVectorizer(preprocessor=shout), LinearSVC()).fit(TEXTS, ["good" in t for t in TEXTS])
    with pytest.raises(ValueError, match=r"holds \S*shout, and a folder may hold no code"):
        rn.Classifier(pipeline).save(tmp_path / "saved")
    assert not (tmp_path / "saved").exists()
    # Checksums do not help here, as whoever wrote the file could write them too.
    skops.io.dump({"estimator": pipeline, "only_margins": True}, tmp_path / "model.skops")
    _manifest.write(tmp_path, "scikit-learn", {})
    SHOUTED.clear()
    with pytest.raises(ValueError, match=r"cannot load .* holds \S*shout"):
        rn.Classifier.from_pretrained(tmp_path).predict(NEW)
    assert SHOUTED == []
