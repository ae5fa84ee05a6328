import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import robustnlp as rn
from robustnlp.evaluation import _knapsack

VALUES = st.integers(-9, 9).map(float)
TABLES = st.builds(lambda free, rest: {0: free} | rest, VALUES, st.dictionaries(st.integers(1, 4), VALUES, max_size=3))


@pytest.mark.parametrize("most_steps", [0, 10**6], ids=["greedy", "exact"])
@given(st.lists(TABLES, min_size=1, max_size=4), st.integers(1, 16))
def test_against_every_way_to_spend(most_steps, tables, budget):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_knapsack, "_MOST_EXACT_STEPS", most_steps)
        floors, sums, split = _knapsack.least_sums(tables, budget)
    ways = [(sum(costs), sum(map(dict.get, tables, costs))) for costs in itertools.product(*tables)]
    assert all(floors[total] <= value + 1e-9 for total, value in ways if total <= budget)
    for total in np.flatnonzero(np.isfinite(sums)).tolist():
        assert (sum(split(total)), sum(map(dict.get, tables, split(total)))) == (total, sums[total])
        assert sums[total] == min(value for spent, value in ways if spent == total) == pytest.approx(floors[total])


def test_a_text_of_very_many_windows_is_broken_within_a_window_of_the_least_cost():
    classifier = rn.Classifier(lambda texts: [[text.count("no"), text.count("yes") + 0.3] for text in texts], window=2)
    options = {"surface": rn.Substitutions({"yes": ["no"]}), "limit": 10**5, "progress": False}
    (example,) = rn.certify(classifier, ["yes " * 3010], **options).examples
    # Each word that changes takes 2 from a lead of 3,010 + 0.3 * 1,505.
    assert (example.verdict, example.certified_budget) == ("broken", 1730)
    assert example.words_changed <= 1730 + 2
