"""WordEdits and Padding, against brute force."""

import itertools
import pickle
from random import Random

import pytest

import robustnlp as rn
from tests.reference.votes import by_distance
from tests.vote_worlds import strings

INNER = [
    None,
    rn.ED1(),
    rn.Edits(1),
    rn.Edits(2, alphabet="a "),
    rn.WordEdits(1),
    rn.WordEdits(2),
    rn.Disguises(),
    rn.Obfuscations(),
    rn.Obfuscations(rn.Edits(1)),
]


def test_word_edits_allow_exactly_the_texts_within_k_words():
    words = ("a", "b-c", "a")
    levels = by_distance(words, [("a",), ("b-c",), ("b",)], 3)
    for k, (cost, level) in itertools.product((1, 2), enumerate(levels)):
        assert {rn.WordEdits(k).allows(" ".join(words), " \n".join(found)) for found in level} == {cost <= k}


def test_a_pair_shares_its_word_edits():
    assert [rn.WordEdits(k).allows(("a b", "c"), ("a", "d")) for k in (1, 2)] == [False, True]


@pytest.mark.parametrize("inner", INNER, ids=repr)
def test_padding_allows_exactly_the_texts_with_a_stretch_that_the_inner_surface_allows(inner):
    random, texts = Random(0), strings("abc ", (0, 3, 5, 6))
    for _ in range(12 if "Obfuscations" in repr(inner) else 150):
        text, candidate = random.choice(texts), random.choice(texts)
        stretches = {candidate[a:b] for b in range(len(candidate) + 1) for a in range(b + 1)}
        expected = text in stretches if inner is None else any(inner.allows(text, found) for found in stretches)
        assert rn.Padding(inner).allows(text, candidate) == expected, (text, candidate)


@pytest.mark.parametrize("surface", [rn.WordEdits(2), *map(rn.Padding, INNER)], ids=repr)
def test_samples_are_seeded_and_allowed(surface):
    texts = ["free cash", "", "win a  prize"]
    samples = surface.sample(texts, seed=1)
    assert samples == pickle.loads(pickle.dumps(surface)).sample(texts, seed=1) != texts
    assert all(map(surface.allows, texts, samples))


def test_a_budget_limits_the_attack_inside_the_padding():
    allowed = [rn.Padding(rn.ED1()).allows("free cash", "hi frxe csah bye", budget) for budget in (1, 2)]
    assert allowed == [False, True]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rn.WordEdits(0), "whole number"),
        (lambda: rn.WordEdits(1001), "the most is 1000"),
        (lambda: rn.WordEdits(1).allows("a", "b", 1), "limit of its own"),
        (lambda: rn.WordEdits(1).count("a"), "cannot be counted"),
        (lambda: rn.Padding().spellings("a"), "cannot be listed"),
        (lambda: rn.Padding(rn.Padding()), "takes another surface"),
        (lambda: rn.Padding(3), "takes another surface"),
        (lambda: rn.Obfuscations(rn.Padding()), "takes another surface"),
        (lambda: rn.Disguises(rn.WordEdits(1)), "any words already"),
        (lambda: rn.Encoder.build({"a": 1}, surface=rn.WordEdits(1)), "an encoder is built for"),
        (lambda: rn.Encoder.build({"a": 1}).reach("", surface=rn.Padding()), "cannot be listed"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
