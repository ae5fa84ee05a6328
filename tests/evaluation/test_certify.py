import json
import math
import warnings
from collections import Counter

import datasets
import numpy as np
import pandas as pd
import pytest

import robustnlp as rn
from tests.worlds import figure_two


def counting_abouts(enough, asked=None):
    """Class 1 if the text, or the two of a pair, have `enough` times the word "about"."""

    def model(items):
        if asked is not None:
            asked.extend(items)
        return [[0.0, 1.0] if str(item).count("about") >= enough else [1.0, 0.0] for item in items]

    return rn.Classifier(model, encoder=figure_two(), classes=["few", "many"])


def certify(*arguments, **options):
    return rn.certify(*arguments, progress=False, **options)


def test_each_verdict_and_the_figures():
    texts = ["aunt", "abet abet abet", "at", "abet" + " at" * 3, "abet " * 5 + "about about"]
    result = certify(counting_abouts(2), texts, ["few", "few", "many", "few", "many"], limit=8)
    assert [example.verdict for example in result.examples] == [
        "certified",
        "broken",
        "misclassified",
        "certified",
        "unknown",
    ]
    assert [example.encodings for example in result.examples] == [1, 8, 1, 2, 32]
    assert (result.clean_accuracy, result.certified_accuracy) == (0.8, 0.4)
    assert result.certified_interval == pytest.approx((0.1176, 0.7693), abs=1e-4)
    assert result.accuracy_by_budget == [0.8, 0.8, 0.4]
    assert vars(result.bounds) == {
        "lower": 0.4,
        "upper": 0.6,
        "single_encoding": 0.2,
        "stable_prediction": 0.4,
        "second_moment": None,
    }
    assert result.examples[1].words_changed == 2
    assert result.examples[4].reason == "more encodings than the limit"
    assert "ED1" in result.surface


def test_the_second_moment_bound_needs_whole_sets():
    result = certify(counting_abouts(1), ["abet"] + ["at"] * 99, [0] * 100, exhaustive=True)
    assert result.examples[0].changed_share == 0.5
    assert result.bounds.second_moment == pytest.approx(1 - math.sqrt((4 + 99) / 100 * 0.25 / 100))


def test_both_texts_of_a_pair_are_attacked_within_one_budget():
    pair = [("abet", "abet")]
    assert certify(counting_abouts(2), pair, [0], budget=1).examples[0].verdict == "certified"
    broken = certify(counting_abouts(2), pair, [0], budget=2).examples[0]
    assert figure_two().encode([broken.counterexample]) == [("about", "about")]


def test_a_pair_is_not_remembered_by_its_joined_text():
    classifier = rn.Classifier(lambda pairs: [[len(a), len(b)] for a, b in pairs], encoder=figure_two())
    result = certify(classifier, [("at at", " at"), ("at", " at at")], [0, 1])
    assert result.certified_accuracy == 1


def test_without_labels_the_prediction_is_what_is_certified():
    result = certify(counting_abouts(1), ["abet", "about abet"])
    assert [example.verdict for example in result.examples] == ["broken", "certified"]
    assert result.clean_accuracy is None


def test_protect_makes_the_attacker_one_sided():
    result = certify(counting_abouts(1), ["abet", "about"], ["few", "many"], protect=["many"])
    assert [(example.verdict, example.attacked) for example in result.examples] == [
        ("certified", False),
        ("certified", True),
    ]
    assert (result.per_class["many"].certified_recall, result.per_class["few"].certified_recall) == (1, None)


def test_each_distinct_input_is_asked_once():
    asked = []
    texts = [f"abet abet {number % 50}" for number in range(200)] + ["aunt abet 0"]
    certify(counting_abouts(9, asked), texts, [0] * 201)
    assert len(set(asked)) == 200
    # A few are repeated on purpose, to see whether the model is random.
    assert Counter(Counter(asked).values()).keys() <= {1, 2}
    assert len(asked) <= 200 + 8


def test_an_example_stops_at_its_first_break_unless_exhaustive():
    early, whole = [], []
    certify(counting_abouts(1, early), ["abet " * 10], [0])
    certify(counting_abouts(1, whole), ["abet " * 10], [0], exhaustive=True)
    assert len(set(early)) <= 3
    assert len(set(whole)) == 2**10


def test_an_astronomical_example_ends_quickly_and_its_result_is_json():
    asked = []
    result = certify(counting_abouts(101, asked), ["abet " * 100, "abet " * 20_000], [0, 0], limit=400)
    assert [example.verdict for example in result.examples] == ["unknown", "unknown"]
    assert [example.certified_budget for example in result.examples] == [1, 0]
    assert len(asked) < 700
    assert json.loads(json.dumps(result.to_dict()))["examples"][1]["log10_encodings"] == pytest.approx(6020.6)
    assert certify(counting_abouts(2), ["abet " * 100], [0]).examples[0].verdict == "broken"


def test_a_reach_that_was_cut_short_is_never_certified():
    word = "abcdefghijklmnopqrstuvwxyz"
    classifier = rn.Classifier(lambda texts: [[1, 0]] * len(texts), encoder=rn.Encoder.build({word: 1}))
    example = certify(classifier, [word], [0], surface=rn.Permutation()).examples[0]
    assert (example.verdict, example.reason) == ("unknown", "a word with too many spellings to try")
    assert (example.encodings, example.certified_budget, example.certified_classes) == (None, 0, ())


def test_odd_texts_are_ordinary():
    result = certify(counting_abouts(1), ["", "\0", "😀", "a" * 1_000_000, ("", "")], [0] * 5)
    assert result.certified_accuracy == 1


@pytest.mark.parametrize("text", ["about", "abet"])
def test_a_margin_too_small_to_trust_is_unknown(text):
    def model(texts):
        return [[1.0, 1 - 1e-6] if "about" in text else [1.0, 0.0] for text in texts]

    example = certify(rn.Classifier(model, encoder=figure_two()), [text], [0]).examples[0]
    assert (example.verdict, example.reason) == ("unknown", "a margin too small to trust")
    assert certify(rn.Classifier(model, encoder=figure_two(), tolerance=0), [text], [0]).certified_accuracy == 1


@pytest.mark.parametrize("labels", [[0, 0], None])
def test_nan_is_never_a_right_answer(labels):
    classifier = rn.Classifier(lambda texts: [[np.nan if "about" in t else 1, 0] for t in texts], encoder=figure_two())
    with pytest.warns(UserWarning, match="NaN"):
        result = certify(classifier, ["about", "abet"], labels)
    assert [example.verdict for example in result.examples] == ["misclassified", "broken"]


def test_a_random_model_gets_a_warning_and_no_certificate():
    noise = np.random.default_rng(0)
    classifier = rn.Classifier(lambda texts: noise.normal([5, 0], 0.1, (len(texts), 2)), encoder=figure_two())
    with pytest.warns(UserWarning, match="random"):
        result = certify(classifier, ["at", "abet"], [0, 0])
    assert result.counts["unknown"] == 2
    assert result.per_class["0"].certified_recall == 0


def test_a_model_whose_scores_depend_on_their_place_in_a_batch_is_random_too():
    classifier = rn.Classifier(lambda texts: [[9, place] for place in range(len(texts))], encoder=figure_two())
    with pytest.warns(UserWarning, match="random"):
        assert certify(classifier, ["at", "at at", "at at at"], [0, 0, 0]).certified_accuracy == 0


def test_a_break_that_does_not_replay_exposes_a_model_that_depends_on_its_batch():
    def model(texts):
        return [[0, 1] if "about" in text and len(texts) > 1 else [1, 0] for text in texts]

    with pytest.warns(UserWarning, match="random"):
        result = certify(rn.Classifier(model, encoder=figure_two()), ["abet abet", "at"], [0, 0])
    assert result.counts["unknown"] == 2


def test_constant_and_guessing_models_get_a_warning_and_a_good_one_none():
    texts = ["at", "about"] * 20
    with pytest.warns(UserWarning, match="constant"):
        certify(counting_abouts(9), texts, [0, 1] * 20)
    with pytest.warns(UserWarning, match="no better than random"):
        certify(counting_abouts(1), texts, [0, 0, 1, 1] * 10)
    with warnings.catch_warnings(action="error"):
        assert certify(counting_abouts(1), texts, [0, 1] * 20).warnings == ()


def test_a_counterexample_outside_the_surface_is_an_error_not_a_verdict():
    class Fickle(rn.Surface):
        calls = 0

        def spellings(self, word):
            self.calls += 1
            return ["about"] if self.calls == 1 else []

    with pytest.raises(RuntimeError, match="does not check out"):
        certify(counting_abouts(1), ["at"], [0], surface=Fickle())


def test_columns_of_every_kind():
    table = {"text": ["abet", "about", "at"], "label": [0, 1, 0]}
    expected = certify(counting_abouts(1), *table.values())
    arrays = {name: np.array(column) for name, column in table.items()}
    for source in (arrays, pd.DataFrame(table, index=[7, 3, 5]), datasets.Dataset.from_dict(table)):
        assert certify(counting_abouts(1), source["text"], source["label"]) == expected


def test_the_progress_bar_goes_to_standard_error(capsys):
    rn.certify(counting_abouts(1), ["at"], [0])
    output = capsys.readouterr()
    assert (output.out, "1/1" in output.err) == ("", True)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"texts": ["at", None]}, r"texts\[1\] is None"),
        ({"texts": pd.Series(["at", np.nan])}, r"texts\[1\] is nan"),
        ({"texts": ("at", "at")}, "ambiguous"),
        ({"texts": [], "labels": []}, "no texts"),
        ({"labels": [0]}, "2 texts and 1 labels"),
        ({"labels": [0, 2]}, "not among the model's classes"),
        ({"labels": [0, -1]}, "not among the model's classes"),
        ({"labels": [0, "spam"]}, "not among the model's classes"),
        ({"labels": [0, None]}, "no label"),
        ({"budget": -1}, "budget"),
        ({"budget": 1.5}, "budget"),
        ({"limit": 0}, "limit"),
        ({"protect": ["spam"]}, "protect"),
        ({"protect": []}, "protect is empty"),
        ({"surface": rn.ED1}, "surface must be"),
        ({"classifier": len}, "takes a Classifier"),
        ({"classifier": rn.Classifier(len)}, "no encoder"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(ValueError, match=message):
        certify(**{"classifier": counting_abouts(1), "texts": ["at", "at"], "labels": [0, 0], **change})
