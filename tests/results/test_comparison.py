import dataclasses

import pytest

import robustnlp as rn
from robustnlp.results._statistics import paired_interval

pytestmark = pytest.mark.filterwarnings("error")


def test_the_difference_is_paired_and_a_less_b(result, parse):
    a = result("certified", "certified", "certified", "broken", "certified")
    b = result("broken", "misclassified", "broken", "certified", "certified", model="<other>")
    comparison = rn.compare(a, b)
    assert (comparison.only_a, comparison.only_b, comparison.warnings) == (3, 1, ())
    assert (comparison.difference, comparison.interval) == (0.4, paired_interval(3, 1, 5))
    assert (comparison.clean_difference, comparison.clean_interval) == (0.2, paired_interval(1, 0, 5))
    assert rn.compare(b, a).difference == -0.4
    for view in (str(comparison), parse(comparison._repr_html_()).text):
        for phrase in ("+40.0 points", "a 80.0%, b 40.0%", "some typos", "Model (b)", "<other>"):
            assert phrase in view


def test_agreement_does_not_prove_equality(real):
    comparison = rn.compare(real, real)
    assert comparison.interval[0] < comparison.difference == 0 < comparison.interval[1]
    assert (comparison.clean_difference is not None) == ("Clean accuracy" in str(comparison)) == real.labelled


def test_other_examples_are_refused(result, example):
    other = example(text="another")
    a = result("certified", other)
    for b, message in [
        (result("certified"), "a has 2 and b has 1"),
        (result("certified", "certified"), r"texts differ at examples\[1\]"),
        (result(other, "certified"), "order differs"),
        (result(example(label=0, prediction=0), other), r"labels differ at examples\[0\]"),
        (result("certified", other, classes=("GOOD", "BAD")), "labels differ"),
        (result(example(label=None), example(text="another", label=None)), "has none"),
        ("result.json", "not a str"),
    ]:
        with pytest.raises(ValueError, match=message):
            rn.compare(a, b)


def test_classes_may_be_renamed_or_reordered(result, example):
    a = result("certified", protect=("good",))
    renamed = result("certified", classes=("LABEL_0", "LABEL_1"), protect=("LABEL_1",))
    reordered = result(example(label=0, prediction=0), classes=("GOOD", "BAD"), protect=("GOOD",))
    assert rn.compare(a, renamed).warnings == rn.compare(a, reordered).warnings == ()


@pytest.mark.parametrize(
    ("change", "name", "fact"),
    [
        ({"surface": "more typos"}, "surfaces", "Surface (b)"),
        ({"budget": 1}, "budgets", "Budget (b)"),
        ({"protect": ("good",)}, "protected classes", "Protected (b)"),
    ],
)
def test_another_attacker_is_warned_of(result, change, name, fact):
    a = result("certified")
    with pytest.warns(UserWarning, match=f"the {name} differ"):
        comparison = rn.compare(a, dataclasses.replace(a, **change))
    assert f"Warning: the {name} differ" in str(comparison)
    assert fact in str(comparison)


def test_unknown_examples_and_doubted_models_qualify_the_difference(result):
    a, b = result("certified", "broken"), result("unknown", "unknown", limit=5, warnings=("the model is constant",))
    unknown, doubt = rn.compare(a, b).warnings
    assert "limits of 10,000 and 5" in unknown
    assert "differ by -50.0 to +50.0 points" in unknown
    assert doubt == "in b, the model is constant"
