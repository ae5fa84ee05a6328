import dataclasses
import json
from pathlib import Path

import pytest

import robustnlp as rn
from tests.evaluation.attacks.support import counting, run

FIXTURE = Path(__file__).parents[2] / "fixtures" / "attack-result-v1.json"
TEXTS = ["great <b>fun</b> x y", "a", "great", "dull", "great great great"]
LABELS = ["good", "bad", "bad", "bad", "good"]
CLASSIFIER = rn.Classifier(counting("great"), classes=["bad", "good"])


@pytest.fixture(scope="module")
def result():
    return run(CLASSIFIER, TEXTS, LABELS, rn.BeamSearch(rn.ED1("whitespace"), budget=1))


def test_each_figure_has_its_denominator(result):
    assert result.counts == {"success": 1, "failure": 3, "skipped": 1, "spared": 0}
    assert (result.clean_accuracy, result.attacked_accuracy, result.success_rate) == (4 / 5, 3 / 5, 1 / 4)
    assert result.mean_share_changed == 1 / 4
    assert result.mean_queries == (sum(example.queries for example in result.examples) - 1) / 4
    assert list(result.denominators.values()) == [5, 5, 4, 4, 1]
    assert dataclasses.astuple(result.per_class["good"]) == (2, 1, 0.5)
    for phrase in ("Accuracy under attack  60.0%  3 of 5", "1 of 4 attacked", "over 1 broken example", "upper bound"):
        assert phrase in str(result)


def test_no_view_says_robust_accuracy_or_lets_markup_through(result, tmp_path):
    result.save_html(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert "&lt;b&gt;fun" in page
    assert "<b>fun" not in page
    for view in (str(result), page, result._repr_html_(), json.dumps(result.to_dict())):
        assert "robust accuracy" not in view.lower().replace("_", " ")


def test_a_rate_of_nothing_is_undefined():
    result = run(CLASSIFIER, ["great"], ["bad"])
    assert result.success_rate is result.mean_queries is result.mean_share_changed is None
    assert "undefined" in str(result)


def test_without_labels_there_is_no_accuracy():
    result = run(CLASSIFIER, TEXTS, protect="good")
    assert (result.clean_accuracy, result.counts["spared"]) == (None, 2)
    assert "ccuracy" not in str(result)
    assert "not attacked" in str(result)


def test_saving_loading_and_tables(result, tmp_path):
    for saved in (result, run(CLASSIFIER, [("great", "a")], None, rn.Charmer())):
        saved.save(tmp_path / "result.json")
        assert rn.AttackResult.load(tmp_path / "result.json") == saved
        assert all(hasattr(saved, key) for key in saved.to_dict())
    assert result.to_pandas().loc[0, ["outcome", "counterexample_prediction"]].tolist() == ["success", "bad"]
    with pytest.raises(ValueError, match="not a saved certification result"):
        rn.CertificationResult.load(tmp_path / "result.json")


def test_format_1_still_loads():
    result = rn.AttackResult.load(FIXTURE)
    assert (result.attacked_accuracy, result.examples[0].words_changed, result.budget) == (0.6, 1, 1)


@pytest.mark.parametrize(
    ("top", "first", "message"),
    [
        ({"format_version": 2}, {}, "upgrade"),
        ({"examples": []}, {}, "no examples"),
        ({"resources": {"synonyms": 1}}, {}, "resources cannot be"),
        ({"counts": {}}, {}, "its counts"),
        ({"max_queries": 1}, {}, "more queries"),
        ({"protect": ["spam"]}, {}, "protect names"),
        ({}, {"label": 7}, "class that the model lacks"),
        ({}, {"counterexample": None}, "evidence contradicts"),
        ({}, {"counterexample": ["a", "b"]}, "another shape"),
        ({}, {"words_changed": 99}, "out of range"),
    ],
)
def test_a_damaged_file_is_refused(tmp_path, top, first, message):
    data = json.loads(FIXTURE.read_text())
    data["examples"][0] |= first
    (tmp_path / "result.json").write_text(json.dumps(data | top))
    with pytest.raises(ValueError, match=message):
        rn.AttackResult.load(tmp_path / "result.json")


def test_compare_takes_attacks_and_certificates(result):
    defended = CLASSIFIER.with_encoder(rn.Encoder.build({"great": 1}, surface=rn.ED1("whitespace")))
    comparison = rn.compare(run(defended, TEXTS, LABELS, rn.BeamSearch(budget=1)), result)
    assert (comparison.difference, comparison.only_a, comparison.clean_difference) == (0.2, 1, 0)
    assert comparison.warnings == ()
    assert "Accuracy under attack  +20.0 points" in str(comparison)
    assert "Defence (b)" in str(comparison)
    mixed = rn.compare(result, rn.certify(defended, TEXTS, LABELS, budget=1, progress=False))
    assert mixed.difference == -0.2
    assert mixed.warnings[0] == "b is a certificate, a lower bound, and a is an attack's figure, an upper bound"
    assert "Accuracy under attack less certified accuracy" in str(mixed)
    assert ("Defence (b)" in str(mixed), "Encoder (b)" in str(mixed)) == (True, False)
    with pytest.warns(UserWarning, match="the methods differ"):
        rn.compare(result, dataclasses.replace(result, method="another"))
