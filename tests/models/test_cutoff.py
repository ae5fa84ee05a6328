import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import robustnlp as rn
from robustnlp.cli import main
from robustnlp.models._decision import Cutoff, Rule
from tests.models.families import make_classifier, small_encoder
from tests.models.test_serving import sentences

pytestmark = pytest.mark.filterwarnings("ignore:the model (is constant|does no better)")


def reads_scores(texts):
    return [json.loads(text) for text in texts]


def predicted(rows, **options):
    return rn.Classifier(reads_scores, **options).predict([json.dumps(row) for row in rows]).tolist()


def test_the_flagged_class_wins_from_the_cutoff_up():
    assert predicted([[0.3, 0.7], [0.2, 0.8], [0.21, 0.79], [0, 1], [1, 0]], cutoff=0.8) == [0, 1, 0, 1, 0]
    assert predicted([[0.1, 0.9], [0.09, 0.91]], cutoff=0.1, flag=0) == [0, 1]
    assert predicted([[0.8], [0.79]], cutoff=0.8) == [1, 0]
    rows = [[0.3, 0.6, 0.1], [0.1, 0.6, 0.3], [0.1, 0.7, 0.2]]
    assert predicted(rows, cutoff=0.7, flag="b", classes=["a", "b", "c"]) == [0, 2, 1]
    assert predicted([[0.048, 0.953], [0.1, 0.89]], cutoff=0.8) == [1, 1]
    infinite = np.array([[-np.inf, 3], [3, -np.inf], [np.nan, 1], [-np.inf, -np.inf]])
    assert Rule(None, Cutoff(1, 0.8, True)).decide(infinite, 0)[0].ravel().tolist() == [1, 0, -1, -1]


@given(st.lists(st.floats(-30, 30), min_size=2, max_size=4), st.floats(0.01, 0.99), st.data())
def test_logits_go_through_a_softmax(logits, cutoff, data):
    flag = data.draw(st.integers(0, len(logits) - 1))
    chance = np.exp(logits[flag]) / np.exp(logits).sum()
    others = [index for index in range(len(logits)) if index != flag]
    if abs(chance - cutoff) > 1e-9:
        expected = flag if chance >= cutoff else max(others, key=logits.__getitem__)
        assert Rule(None, Cutoff(flag, cutoff, True)).decide(np.array([logits]), 0)[0].tolist() == [[expected]]


def test_proofs_and_attacks_follow_the_cutoff():
    def model(texts):
        chances = [{"great": 0.9, "about": 0.85, "at": 0.80001}.get(text, 0.6 + 0.22 * ("o" in text)) for text in texts]
        return [[1 - chance, chance] for chance in chances]

    texts, classifier = ["great", "about", "at"], rn.Classifier(model, cutoff=0.8)
    options = {"surface": rn.Permutation(), "progress": False}
    assert [e.verdict for e in rn.certify(rn.Classifier(model), texts, **options).examples] == ["certified"] * 3
    result = rn.certify(classifier, texts, **options)
    assert [example.verdict for example in result.examples] == ["broken", "certified", "unknown"]
    assert "cutoff of 0.8" in str(result)
    attacked = rn.attack(classifier, texts, method=rn.BeamSearch(rn.Permutation()), progress=False)
    assert [example.outcome for example in attacked.examples] == ["success", "failure", "failure"]


@pytest.mark.parametrize("config", [{"id2label": {0: "2", 1: "0", 2: "1"}}, {"num_labels": 1}])
def test_it_is_saved(config, tmp_path):
    flag = "0" if "id2label" in config else None
    texts = sentences(60)
    classifier = make_classifier(config=config, encoder=small_encoder(), cutoff=0.5, flag=flag)
    classifier = classifier.with_false_positive_rate(0.3, texts)
    classifier.save(tmp_path)
    loaded = rn.Classifier.from_pretrained(tmp_path)
    assert (loaded.cutoff, loaded.flag) == (classifier.cutoff, flag or "LABEL_1")
    assert loaded.predict(texts).tolist() == classifier.predict(texts).tolist()
    assert 15 <= (loaded.predict(texts) == 1).sum() <= 17
    assert rn.Classifier.from_pretrained(tmp_path, cutoff=0.25).cutoff == 0.25
    assert rn.Classifier.from_pretrained(tmp_path, classes=list("abc"[: len(loaded.classes)])).flag == "b"


def test_the_rate_holds_on_new_texts():
    # Scores are uniform, so the true rate at a cutoff is one less the cutoff.
    generator, classifier = np.random.default_rng(0), rn.Classifier(reads_scores, thresholds=0.5)
    draws = ([f"[{chance}]" for chance in generator.random(99)] for _ in range(300))
    rates = [1 - classifier.with_false_positive_rate(0.05, texts).cutoff for texts in draws]
    assert np.mean(rates) == pytest.approx(0.05, abs=0.004)


def test_ties_and_labels_in_choosing_it():
    classifier = rn.Classifier(reads_scores, classes=["spam", "ham"])
    harmless = ["[0.9, 0.1]"] + ["[0.7, 0.3]"] * 5 + ["[0.1, 0.9]"] * 13
    chosen = classifier.with_false_positive_rate(0.2, [*harmless, *["[1, 0]"] * 9], ["ham"] * 19 + ["spam"] * 9, flag=0)
    assert (chosen.flag, classifier.cutoff, chosen.predict(harmless).tolist()) == ("spam", None, [0] + [1] * 18)
    with pytest.raises(ValueError, match=r"^19 harmless texts .* give 99 or more"):
        chosen.with_false_positive_rate(0.01, harmless)
    with pytest.raises(ValueError, match="certain of more than"):
        chosen.with_false_positive_rate(0.1, ["[1, 0]"] * 30)
    with pytest.raises(ValueError, match="there are none"):
        chosen.with_false_positive_rate(0.1, ["[1, 0]"], ["spam"])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: predicted([[0, 1]], cutoff=80), "between 0 and 1"),
        (lambda: predicted([[0, 1]], flag=1), "give cutoff="),
        (lambda: predicted([[0, 1]], cutoff=0.5, thresholds=0.5), "only the one that fits"),
        (lambda: predicted([[0, 1]], cutoff=0.5, flag="spam"), "give classes="),
        (lambda: predicted([[0, 1]], cutoff=0.5, flag=2), "has 2 classes"),
        (lambda: predicted([[0, 1, 0]], cutoff=0.5), "name one of them as flag="),
        (lambda: predicted([[3.0]], cutoff=0.5), "must return probabilities"),
        (lambda: predicted([[1.0, 3.0]], cutoff=0.5), "must return probabilities"),
        (lambda: make_classifier(config={"num_labels": 3}, cutoff=0.5), "name it with flag="),
        (lambda: make_classifier(config={"problem_type": "multi_label_classification"}, cutoff=0.5), "multi-label"),
    ],
)
def test_a_mistake_is_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_on_the_command_line(tmp_path, capsys):
    make_classifier(config={"id2label": {0: "ham", 1: "spam"}}, encoder=small_encoder()).save(tmp_path)
    (tmp_path / "texts.csv").write_text("\n".join(["text", *sentences(8)]))
    flags = ["--model", str(tmp_path), "--data", str(tmp_path / "texts.csv"), "--json", "--cutoff", "1e-9"]
    for flag, index in (("ham", 0), ("spam", 1)):
        assert main(["certify", *flags, "--flag", flag]) == 0
        assert {example["prediction"] for example in json.loads(capsys.readouterr().out)["examples"]} == {index}
