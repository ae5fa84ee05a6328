import cProfile

import numpy as np
import pandas as pd
import pytest

from robustnlp.data._labels import infer_classes, match_label_sets, match_labels

STARS = ["1", "2", "3", "4", "5"]
KINDS = ["toxic", "insult", "identity hate"]


@pytest.mark.parametrize(
    "labels",
    [
        [1, 0],
        [True, False],
        [1.0, 0.0],
        ["1", " 0.0"],
        ["TRUE", "false"],
        ["SPAM", "Not-Spam"],
        ["ｓpam.", "not spam"],
        np.array([1, 0], dtype=np.uint8),
        np.array([1, 0], dtype=np.float32),
        np.array([True, False]),
        np.array(["spam", "not_spam"]),
        pd.Series([1, 0], index=[5, 3], dtype="Int64"),
    ],
)
def test_labels_of_any_type(labels):
    assert match_labels(labels, ["not_spam", "spam"]) == [1, 0]


@pytest.mark.parametrize("label", [None, float("nan"), pd.NA, "", "eggs", 2, -1, 0.5, float("inf"), [0, 1], b"ham"])
def test_a_bad_label_names_its_row_and_the_classes(label):
    with pytest.raises(ValueError, match=r"row 2 has .*'ham', 'spam'"):
        match_labels([0, label], ["ham", "spam"])


def test_names_are_never_guessed_for_a_model_without_any():
    with pytest.raises(ValueError, match=r"row 1 has the label 'ham'.*'LABEL_0', 'LABEL_1'.*--classes"):
        match_labels(["ham", "spam"], ["LABEL_0", "LABEL_1"])


def test_a_string_is_not_a_list_of_labels():
    with pytest.raises(ValueError, match="not a str"):
        match_labels("01", ["a", "b"])


def test_classes_that_are_numbers():
    assert match_labels([1, 5], STARS) == [0, 4]
    assert match_labels(["1", "5"], ["1 star", *(f"{n} stars" for n in STARS[1:])]) == [0, 4]
    assert match_labels([-1, 1], ["-1", "1"]) == [0, 1]
    assert match_labels([1, 0], ["0", "1"]) == [1, 0]
    assert match_labels(["1", "4"], STARS) == [0, 3]
    assert match_labels([0, 4], STARS) == [0, 4]
    with pytest.raises(ValueError, match="a name or an index"):
        match_labels(["1", "4"], [f"{n} stars" for n in STARS])
    with pytest.raises(ValueError, match="a name or an index"):
        match_labels([1, 4], STARS)
    with pytest.raises(ValueError, match="row 1 has the label 0"):
        match_labels([0, 5], STARS)


def test_classes_that_differ_in_case_only():
    assert match_labels(["us", "US"], ["US", "us"]) == [1, 0]
    with pytest.raises(ValueError, match="several classes"):
        match_labels(["Us"], ["US", "us"])


@pytest.mark.parametrize(
    ("labels", "classes", "indices"),
    [
        (["10", 2, "-1"], ["-1", "2", "10"], [2, 1, 0]),
        (["spam", "Ham", "ham", "ham", "SPAM "], ["ham", "spam"], [1, 0, 0, 0, 1]),
        (["négatif", "ne\u0301gatif", "NA", "NA"], ["NA", "négatif"], [1, 1, 0, 0]),
        (["A-", "A", "A+"], ["A", "A+", "A-"], [2, 0, 1]),
        ([True, False], ["False", "True"], [1, 0]),
    ],
)
def test_inferred_classes_match_their_own_labels(labels, classes, indices):
    assert infer_classes(labels) == classes
    assert match_labels(labels, classes) == indices


@pytest.mark.parametrize(
    ("labels", "message"),
    [(["a", "A"], "two classes"), (["1", "0.25"], "a score"), (["a", ""], "row 2"), (["0", "1", "#N/A"], "row 3")],
)
def test_classes_that_cannot_be_inferred(labels, message):
    with pytest.raises(ValueError, match=message):
        infer_classes(labels)


def test_a_class_of_one_row_is_warned_of():
    with pytest.warns(UserWarning, match="'spma' in row 3"):
        assert infer_classes(["ham", "ham", "spma"]) == ["ham", "spma"]


@pytest.mark.parametrize(
    "labels",
    [
        [[1, 1, 0], [0, 0, 0], [0, 0, 1]],
        np.array([[1.0, 1, 0], [0, 0, 0], [0, 0, 1]]),
        pd.DataFrame([[1, 1, 0], [0, 0, 0], [0, 0, 1]]),
        pd.DataFrame({"identity_hate": [0, 0, 1], "insult": [1, 0, 0], "toxic": [1, 0, 0]}),
        [{"Toxic", "insult"}, (), ["identity_hate"]],
        [[0, 1], [], [2]],
        ["toxic, insult", "", "identity hate"],
        ["toxic|insult", " ", "2"],
        ["toxic insult", "", "identity_hate"],
        ["0,1", "", "2"],
        ["1,1,0", "0,0,0", "0,0,1"],
        ["[1. 1. 0.]", "[0 0 0]", "[false, false, true]"],
        ["['toxic' 'insult']", "[]", '["identity hate"]'],
    ],
)
def test_label_sets_in_any_form(labels):
    matched = match_label_sets(labels, KINDS)
    assert matched.dtype == bool
    assert matched.tolist() == [[1, 1, 0], [0, 0, 0], [0, 0, 1]]


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["toxic", "toxic,rude"], "row 2 has the label 'rude'"),
        (["toxic", None], "row 2 has no label"),
        ([[0, 0, 1], [0, 1]], "row 2 .* 0/1 vector"),
        ([[0, 1], [1, 0]], "row 1 .* 0/1 vector"),
        ([[0, 1, 0, 0]], "row 1 .* 0/1 vector"),
        ([[0.3, 0.9, 0.1]], "row 1 has the label 0.3"),
    ],
)
def test_bad_label_sets(labels, message):
    with pytest.raises(ValueError, match=message):
        match_label_sets(labels, KINDS)


@pytest.mark.parametrize("match", [match_labels, match_label_sets])
def test_the_work_of_matching_grows_in_step_with_the_classes(match):
    def calls(count):
        with cProfile.Profile() as profile:
            found = match([f"Intent-no{index}" for index in range(count)], [f"intent_no{n}" for n in range(count)])
        assert len(found) == count
        return sum(entry.callcount for entry in profile.getstats())

    assert calls(400) < 4.5 * calls(100)
