import itertools
import math

import pytest

import robustnlp as rn
from tests.reference.text import attacks
from tests.worlds import figure_two, random_text, random_world


def assert_reach_is_exact(encoder, text, surface):
    costs = attacks(text, surface)
    cheapest = {}
    for encoding, cost in zip(encoder.encode(list(costs)), costs.values(), strict=True):
        cheapest[encoding] = min(cost, cheapest.get(encoding, cost))
    for budget in (None, 0, 1, 2):
        reach = encoder.reach(text, budget, surface=surface)
        members = list(reach.members())
        expected = {encoding: cost for encoding, cost in cheapest.items() if budget is None or cost <= budget}
        assert {member.encoding for member in members} == expected.keys()
        assert [member.encoding for member in members] == encoder.encode([m.spelling for m in members]) == list(reach)
        assert [member.cost for member in members] == sorted(member.cost for member in members)
        assert all(costs[member.spelling] <= member.cost for member in members)
        assert reach.count == len(members)
        # Only a surface that adds or removes spaces can spell one encoding in two ways.
        if surface._threat().native:
            assert [(member.encoding, member.cost) for member in members] == [(e, expected[e]) for e in reach]
            assert reach.count == len(expected)


@pytest.mark.parametrize("seed", range(400))
def test_reach_equals_encoding_every_attack(seed):
    generator, weights, encoder, surface = random_world(seed)
    for _ in range(3):
        assert_reach_is_exact(encoder, random_text(generator, weights, surface), surface)
    assert_reach_is_exact(encoder, tuple(random_text(generator, weights, surface, 40) for _ in range(2)), surface)


@pytest.mark.parametrize(
    "text",
    ["rock'n'roll", "BİT", "cafe\u0301s", "ΣΑΣ", "a'b'a''a'b'a", "ww.at.at", "at.at@at", "htp://at at", "bit-bat"],
)
@pytest.mark.parametrize("built_for", [rn.ED1(), rn.ED1("whitespace"), rn.Permutation()])
@pytest.mark.parametrize("split", ["words", "whitespace"])
def test_edits_that_change_the_split_or_the_case(text, built_for, split):
    words = ["rock", "roll", "bat", "bit", "cafes", "σασ", "a", "at", "www"]
    encoder = rn.Encoder.build(dict.fromkeys(words, 1), surface=built_for, gamma=1)
    assert_reach_is_exact(encoder, text, rn.ED1(split, alphabet="aw"))


@pytest.mark.parametrize("length", range(5, 10))
@pytest.mark.parametrize("surface", [rn.ED1(alphabet="a"), rn.Permutation("whitespace")])
def test_words_around_the_length_past_which_nothing_has_an_owner(length, surface):
    encoder = rn.Encoder.build({"aaaaa": 1, "a": 1})
    assert_reach_is_exact(encoder, "a" * length, surface)
    assert_reach_is_exact(encoder, "a'a'" + "a" * (length - 4), surface)


def test_a_deletion_can_split_a_word():
    assert "rock''roll" in rn.Encoder.build({"rock": 1, "roll": 1}).reach("rock'n'roll")


def test_an_astronomical_reach_is_counted_and_listed_lazily():
    encoder, text = figure_two(), "abet " * 100
    assert encoder.reach(text).count == 2**100
    assert encoder.reach(text, budget=3).count == sum(math.comb(100, k) for k in range(4))
    assert [member.count("about") for member in itertools.islice(encoder.reach(text), 102)] == [0] + [1] * 100 + [2]


def test_permutations_are_never_enumerated_for_a_permutation_encoder():
    word = "abcdefghijklmnopqrstuvwxyz"
    anagram = "a" + word[-2:0:-1] + "z"
    apart = rn.Encoder.build({word: 2, anagram: 1}, surface=rn.Permutation(), gamma=1)
    assert [(m.encoding, m.spelling) for m in apart.reach(word.upper()).members()] == [
        (word, word.upper()),
        (anagram, anagram.upper()),
    ]
    joined = rn.Encoder.build({word: 2, anagram: 1, "σας": 1}, surface=rn.Permutation(), gamma=0)
    assert joined.reach(f"{anagram} ΣΑΣ it's rock'n'roll").count == 1


@pytest.mark.parametrize("text", ["abcde", "acbde", "adcbe", "abdce"], ids=["best", "middle", "worst", "no word"])
def test_every_anagram_is_reached_whatever_its_rank(text):
    encoder = rn.Encoder.build({"abcde": 3, "acbde": 2, "adcbe": 1}, surface=rn.Permutation(), gamma=1)
    assert_reach_is_exact(encoder, text, encoder.surface)


def test_a_word_of_a_million_characters_reaches_only_the_unknown_token():
    assert list(figure_two().reach("ab" * 500_000)) == ["[MASK]"]


def test_a_reach_that_would_take_too_long_is_refused_not_cut_short():
    word = "abcdefghijklmnopqrstuvwxyz"
    with pytest.raises(ValueError, match="too many spellings"):
        rn.Encoder.build({word: 1}).reach(word, surface=rn.Permutation())

    class Endless(rn.Surface):
        def spellings(self, word):
            return (f"{word}{number}" for number in itertools.count())

    with pytest.raises(ValueError, match="too many spellings"):
        figure_two().reach("at", surface=Endless())


def test_a_surface_with_bad_spans_is_refused():
    class Overlapping(rn.ED1):
        def spans(self, text):
            return [(0, 2), (1, 3)]

    with pytest.raises(ValueError, match="no overlap"):
        figure_two().reach("aunt", surface=Overlapping())
