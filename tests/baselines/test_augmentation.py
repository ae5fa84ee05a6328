import collections

import pytest

import robustnlp as rn


def test_the_originals_come_first_and_each_copy_has_its_own_typos():
    texts, labels = ["a wonderful movie!", ("quite dull", "very dull")], ["good", "bad"]
    more_texts, more_labels = rn.augment(texts, labels, copies=3)
    assert (more_texts[:2], more_labels, len(set(more_texts))) == (texts, labels * 4, 8)
    assert all(map(rn.ED1().allows, texts * 4, more_texts))
    assert rn.augment(texts, labels, copies=3) == (more_texts, more_labels) != rn.augment(texts, labels, 3, seed=1)
    assert rn.augment(texts, labels, copies=0) == (texts, labels)


def test_spellings_are_uniform_over_distinct_strings():
    surface = rn.ED1(alphabet="ab")
    counts = collections.Counter(rn.augment(["aaab"], [0], copies=9000, surface=surface)[0])
    assert set(counts) == set(surface.spellings("aaab"))
    assert max(counts.values()) < 1.25 * min(counts.values())


@pytest.mark.parametrize("change", [{"labels": [0, 1]}, {"copies": -1}, {"surface": "ed1"}])
def test_bad_arguments(change):
    with pytest.raises(ValueError, match=next(iter(change))):
        rn.augment(**{"texts": ["a"], "labels": [0]} | change)
