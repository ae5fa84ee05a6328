"""DeepWordBug and Charmer."""

import string

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rapidfuzz.distance import OSA, Levenshtein

import robustnlp as rn
from tests.evaluation.attacks.support import Recorder, counting, hashed, one, questions, run

short_texts = st.text("ab c", max_size=9)


def always_gaining(original):
    """Never fooled, and always nearer to it the further a text is from the original."""
    return lambda texts: [[Levenshtein.distance(text, original), 999] for text in texts]


def test_deepwordbug_ranks_by_unk_and_starts_with_the_word_that_matters():
    model = Recorder(counting("superb"))
    example = one(model, "the cast was superb , The end", rn.DeepWordBug())
    assert set(model.batches[1]) == {
        "the [UNK] was superb , The end",
        "the cast was [UNK] , The end",
        "the cast was superb , [UNK] end",
        "the cast was superb , The [UNK]",
    }
    assert (example.words_changed, example.words, example.queries) == (1, 6, 1 + 4 + 4)


def test_deepwordbug_makes_one_typo_of_each_kind_anywhere_in_the_word():
    drawn = [set(questions("1234", rn.DeepWordBug(), seed=seed)) - {"[UNK]"} for seed in range(60)]
    assert all(sorted(map(len, typos)) == [3, 4, 4, 5] for typos in drawn)
    seen = set().union(*drawn)
    assert all(OSA.distance(typo, "1234") == 1 for typo in seen)
    assert {"2134", "1243", "234", "123"} <= seen
    assert not any(len(typo) == 5 and typo.startswith("1234") for typo in seen)
    assert {character.isupper() for character in "".join(seen) if character.isalpha()} == {True, False}
    assert questions("x", rn.DeepWordBug()) == ["[UNK]"]


def test_deepwordbug_stays_within_thirty_edits():
    text = " ".join(f"word{number}" for number in range(40))
    asked = questions(text, rn.DeepWordBug(), always_gaining(text))
    assert max(Levenshtein.distance(text, question) for question in asked) == 30


def test_a_probe_that_fools_the_model_is_no_success():
    assert one(lambda texts: [["UNK" in text, 0.5] for text in texts], "word", rn.DeepWordBug()).outcome == "failure"


@settings(max_examples=40)
@given(short_texts)
def test_charmer_with_one_edit_and_every_slot_is_brute_force(text):
    edits = {
        text[:at] + new + text[at + cut :] for at in range(len(text) + 1) for cut in (0, 1) for new in ("", *"ab ")
    }
    method, classifier = rn.Charmer(max_edits=1, positions=None, alphabet="ab "), rn.Classifier(hashed)
    assert {text, *questions(text, method)} == edits
    example = run(classifier, [text], [1], method).examples[0]
    assert example.survived == classifier.predict(sorted(edits)).all()
    if example.outcome == "success":
        assert hashed([example.counterexample]) == [max(hashed(edits))]


@settings(max_examples=25)
@given(short_texts, st.integers(1, 4))
def test_charmer_stays_within_its_edits(text, most):
    asked = questions(text, rn.Charmer(max_edits=most, positions=None, alphabet="xy "), always_gaining(text))
    assert max(Levenshtein.distance(text, question) for question in asked) == most


def test_charmer_probes_with_spaces_and_tries_the_best_slots():
    model = Recorder(lambda texts: [[text == "ab", 2] for text in texts])
    one(model, "a b", rn.Charmer(max_edits=1, positions=1, alphabet="x"))
    assert set(model.batches[1]) == {" a b", "  b", "a  b", "ab", "a  ", "a b "}
    assert model.batches[2:] == [["axb"]]


def test_charmer_locks_a_substituted_character():
    def model(texts):
        return [[{"x": 1}.get(text, 0), 9] for text in texts]

    recorder = Recorder(model)
    example = one(recorder, "a", rn.Charmer(max_edits=2, positions=None, alphabet="xy"))
    assert set(recorder.batches[2]) == {"xx", "yx", "xy"}
    assert example.queries == 1 + len(["", "a", "x", "y", "xa", "ya", "ax", "ay"]) + len(["x", "xx", "yx", "xy"])


def test_charmer_takes_its_alphabet_from_the_attacked_texts():
    model = Recorder(counting(bar=-1))
    result = run(model, [("Q", "ab"), ("Q", "c")], None, rn.Charmer(max_edits=1))
    assert result.resources == {"alphabet": "' abc'"}
    assert {first for first, _ in model.asked} == {"Q"}
    assert ("Q", "ac") in model.asked
    assert ("", "ab") in questions(("Q", "ab"), rn.Charmer(max_edits=1, second_only=False))


@pytest.mark.parametrize(
    ("constraint", "expected"),
    [
        ({"min_word_length": 2}, "a b|a c|a xc|a bx|a xbc|a bxc|a bcx"),
        ({"edit_first": False}, "ax bc|a b|a bx|a bxc|a bcx"),
        ({"edit_last": False}, "xa bc|a c|a xc|a xbc|a bxc"),
    ],
)
def test_charmers_constraints(constraint, expected):
    method = rn.Charmer(max_edits=1, alphabet="x", **constraint)
    assert set(questions("a bc", method)) == set(expected.split("|"))


def test_one_edit_per_word_holds_for_a_word_that_was_split():
    asked = questions("abcd", rn.Charmer(alphabet=" x", one_edit_per_word=True), counting("abcd", bar=-5))
    assert {Levenshtein.distance("abcd", question) for question in asked} == {1}


@settings(max_examples=25)
@given(st.text("ab .", max_size=14))
def test_charmer_with_every_constraint_stays_inside_ed1(text):
    constraints = {"one_edit_per_word": True, "edit_first": False, "edit_last": False}
    method = rn.Charmer(positions=None, alphabet="xy", **constraints)
    assert all(method.surface.allows(text, question) for question in questions(text, method, always_gaining(text)))
    assert rn.Charmer(alphabet=string.ascii_lowercase + " ", **constraints).surface is None
