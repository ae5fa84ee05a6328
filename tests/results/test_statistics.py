import itertools
import math

import pytest

from robustnlp.results._statistics import LengthFigures, paired_interval, wilson_interval


@pytest.mark.parametrize(("successes", "trials"), [(81, 263), (15, 148), (1, 29), (1, 2)])
def test_wilson_limits_are_where_the_score_test_just_rejects(successes, trials):
    scores = [(successes / trials - p) / math.sqrt(p * (1 - p) / trials) for p in wilson_interval(successes, trials)]
    assert scores == pytest.approx([1.959964, -1.959964])


def test_wilson_interval_reaches_the_ends_exactly_and_keeps_a_width():
    assert wilson_interval(0, 20) == (0, pytest.approx(0.1611, abs=1e-4))
    assert wilson_interval(20, 20) == (pytest.approx(0.8389, abs=1e-4), 1)


@pytest.mark.parametrize("pairs", [1, 5, 20, 60])
def test_paired_interval_covers_the_true_difference(pairs):
    outcomes = [
        (a, b, math.comb(pairs, a) * math.comb(pairs - a, b), *paired_interval(a, b, pairs))
        for a in range(pairs + 1)
        for b in range(pairs + 1 - a)
    ]
    assert all(-1 <= low <= (a - b) / pairs <= high <= 1 for a, b, _, low, high in outcomes)
    coverages = [
        sum(
            ways * p**a * q**b * (1 - p - q) ** (pairs - a - b)
            for a, b, ways, low, high in outcomes
            if low <= p - q <= high
        )
        for p, q in itertools.product([0, 0.01, 0.05, 0.1, 0.2, 0.3, 0.45], repeat=2)
    ]
    assert min(coverages) > 0.92
    assert sum(coverages) / len(coverages) > 0.95


def test_paired_interval_is_no_wider_than_the_large_sample_one():
    spread = 1.96 * math.sqrt((0.3 + 0.1 - 0.2**2) / 10_000)
    assert paired_interval(3000, 1000, 10_000) == pytest.approx((0.2 - spread, 0.2 + spread), abs=1e-4)


def test_only_certified_examples_count_as_certified(mixed):
    assert mixed.counts == {"certified": 5, "broken": 2, "misclassified": 1, "unknown": 2}
    assert (mixed.clean_accuracy, mixed.certified_accuracy) == (0.9, 0.5)
    assert (mixed.clean_interval, mixed.certified_interval) == (wilson_interval(9, 10), wilson_interval(5, 10))


def test_accuracy_by_budget(mixed, result):
    assert mixed.accuracy_by_budget == [0.9, 0.7, 0.5]
    assert result("certified", "broken", budget=3).accuracy_by_budget == [1, 0.5, 0.5, 0.5]
    assert result("certified", budget=0).accuracy_by_budget == [1]
    assert len(result("certified", budget=10**12).accuracy_by_budget) == 1001


def test_bounds(mixed, result, example):
    assert vars(mixed.bounds) == {
        "lower": 0.5,
        "upper": 0.7,
        "single_encoding": 0.5,
        "stable_prediction": 0.5,
        "second_moment": None,
    }
    exhaustive = result(*["certified"] * 9, example("broken", changed_share=0.25), exhaustive=True)
    assert exhaustive.bounds.second_moment == pytest.approx(1 - math.sqrt((9 + 4**2) / 10 * 0.25**2 / 10))
    assert result("certified", example("unknown", encodings=None), exhaustive=True).bounds.second_moment == 0


def test_no_lower_bound_exceeds_the_certified_share(real):
    bounds = real.bounds
    assert max(bounds.single_encoding, bounds.stable_prediction, bounds.second_moment or 0) <= bounds.lower
    assert real.accuracy_by_budget[-1] == bounds.lower <= bounds.upper


def test_class_figures(result, example):
    spared = example(label=0, prediction=0, attacked=False, certified_classes=())
    false_alarm = example("misclassified", label=0, prediction=1, attacked=False)
    figures = result("certified", "broken", "broken", "misclassified", spared, false_alarm, protect=("good",)).per_class
    assert list(vars(figures["good"]).values()) == [4, 0.75, 0.25, wilson_interval(1, 4), 0.5]
    assert list(vars(figures["bad"]).values()) == [2, 0.5, None, None, 0.25]


def test_a_class_with_no_examples_has_no_recall(result):
    assert list(vars(result("certified").per_class["bad"]).values()) == [0, None, None, None, 0]


def test_encoding_counts_leave_out_examples_that_were_not_attacked(result, example):
    sizes = result(*(example(encodings=n) for n in (1, 2, 3, 4, 5, None)), example(attacked=False)).encodings
    assert {label: n for label, n in sizes.histogram.items() if n} == {"1": 1, "2": 1, "3-4": 2, "5-8": 1, "more": 1}
    assert (sizes.share_with_one, sizes.log10_median, sizes.log10_largest) == (1 / 6, math.log10(3), math.log10(5))


def test_unknown_by_length(result, example):
    examples = [
        example("unknown", text="w " * 100),
        example(text=""),
        example(text="w " * 8),
        example("unknown", text=("w " * 4, "w " * 5)),
        example(text="w " * 16),
        example(text="w " * 16, attacked=False),
    ]
    assert list(result(*examples).unknown_by_length.items()) == [
        ("0-8", LengthFigures(examples=2, unknown=0, share=0)),
        ("9-16", LengthFigures(examples=2, unknown=1, share=0.5)),
        ("65-128", LengthFigures(examples=1, unknown=1, share=1)),
    ]
