import math
import pickle
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import robustnlp as rn
from tests.reference import text as reference
from tests.worlds import Mischief

SURFACES = [
    rn.ED1(alphabet="ab"),
    rn.ED1("whitespace", alphabet="aé"),
    rn.Permutation(),
    rn.Permutation("whitespace"),
]
short_texts = st.text("aabéB'’ -😀", max_size=7)


def test_known_counts():
    counts = {"a": 1, "at": 27, "the": 78, "good": 128, "movie": 182, "miserable": 390}
    assert {word: len(rn.ED1().spellings(word)) for word in counts} == counts
    assert rn.ED1().count("the movie was miserable") == 431_842_320
    assert rn.ED1().count(("the movie", "was miserable")) == 431_842_320
    assert rn.ED1().count("miserable " * 50) == 390**50
    assert rn.Permutation().count("xmississippix") == 34_650


@pytest.mark.parametrize("surface", SURFACES)
@settings(max_examples=300)
@given(short_texts)
def test_enumeration_and_counting_equal_their_twin(surface, text):
    expected, listed = reference.attacks(text, surface), surface.spellings(text)
    assert listed[0] == text
    assert sorted(listed) == sorted(expected)
    assert surface.count(text) == len(expected)


@pytest.mark.parametrize("surface", [*SURFACES, Mischief()])
@settings(max_examples=150)
@given(short_texts, st.integers(0, 1000))
def test_allows_equals_its_twin_on_near_misses(surface, text, seed):
    costs = reference.attacks(text, surface)
    near = {edited for member in sorted(costs)[seed % 3 :: 3][:4] for edited in reference.ed1(f"<{member}>", "abz'")}
    for candidate in {*costs, *(edited[1:-1] for edited in near)}:
        assert surface.allows(text, candidate) == (candidate in costs)
        assert surface.allows(text, candidate, budget=1) == (costs.get(candidate, 2) <= 1)


def test_a_budget_covers_both_texts_of_a_pair():
    assert rn.ED1().allows(("good", "film"), ("god", "flim"), budget=2)
    assert not rn.ED1().allows(("good", "film"), ("god", "flim"), budget=1)
    assert not rn.ED1().allows(("good", "film"), "good")


def test_neither_split_contains_the_other():
    words, tokens = rn.ED1(), rn.ED1("whitespace")
    assert (words.allows("great!", "greax!"), tokens.allows("great!", "greax!")) == (False, True)
    assert (words.allows("well-made", "wxll-mxde"), tokens.allows("well-made", "wxll-mxde")) == (True, False)


@pytest.mark.parametrize("surface", [*SURFACES, Mischief()])
def test_samples_are_uniform_over_distinct_spellings(surface):
    expected = reference.attacks("aab'bé", surface)
    counts = Counter(surface.sample(["aab'bé"] * (400 * len(expected)), seed=1))
    assert counts.keys() == expected.keys()
    assert all(abs(count - 400) < 5 * math.sqrt(400) for count in counts.values())


def test_a_seed_fixes_the_sample_and_separators_survive():
    texts = ["  A fine\tfilm,\0 truly!\n", "", ("one text", "and another")]
    sampled = rn.ED1().sample(texts, seed=7)
    assert sampled == rn.ED1().sample(texts, seed=7) != rn.ED1().sample(texts, seed=8)
    assert sampled[0] == rn.ED1().sample(texts[0], seed=7)
    assert all(map(rn.ED1().allows, texts, sampled))
    assert rn.ED1().sample("miserable " * 9) != rn.ED1().sample("miserable " * 9)


@pytest.mark.parametrize("container", [tuple, iter, np.array, pd.Series])
def test_texts_may_come_in_any_ordered_container(container):
    texts = ["good film", "bad film", "no film"]
    assert rn.ED1().sample(container(texts), seed=0) == rn.ED1().sample(texts, seed=0)


def test_a_word_of_a_million_characters():
    word = "ab" * 500_000
    assert rn.ED1().count(word) == 1 + 25 * 999_998 + 999_997 + 999_998 + 26 + 25 * 999_998
    for surface in (rn.ED1(), rn.Permutation()):
        assert surface.allows(word, surface.sample(word, seed=0))
        with pytest.raises(ValueError, match="too many spellings"):
            surface.spellings(word)
    assert rn.Permutation().count(word[:20_002]) == math.comb(20_000, 10_000)


def test_a_subclass_is_held_to_its_own_spellings():
    class Wider(rn.ED1):
        def spellings(self, word):
            return [*super().spellings(word), word[1:]]

    assert Wider().count("at") == 28
    assert Wider().allows("at", "t")
    assert "Wider" in Wider().description
    assert "[MASK]" in rn.Encoder.build({"at": 1}).reach("at", surface=Wider())


def test_surfaces_are_values():
    assert pickle.loads(pickle.dumps(rn.ED1(alphabet="ba"))) == rn.ED1(alphabet="ab") != rn.ED1()
    assert len({rn.ED1(), rn.ED1("words"), rn.Permutation()}) == 2


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rn.ED1(split="lines"), "split must be"),
        (lambda: rn.ED1(alphabet=""), "from 1 to 256"),
        (lambda: rn.ED1().count(None), "not a text"),
        (lambda: rn.ED1().sample(["fine", float("nan")]), r"texts\[1\] is nan"),
        (lambda: rn.ED1().sample("fine", seed=-1), "seed"),
        (lambda: rn.ED1().sample({"a", "b"}), "not set"),
        (lambda: rn.ED1().sample(pd.DataFrame({"text": ["a"]})), "whole table"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
