import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.cells import cell_len as width

from robustnlp.results._examples import CLOSE_CALL, TOO_MANY_SPELLINGS
from robustnlp.results.views._report import percent, visible

SUMMARY = """\
Certification of 10 examples

Certified accuracy  50.0%  95% interval 23.7% to 76.3%
Clean accuracy      90.0%  95% interval 59.6% to 98.2%; through the encoder

Verdicts    5 certified, 2 broken, 1 misclassified, 2 unknown
Unknown     not counted as certified: 2 with more encodings than the limit of 10,000
Certified   the prediction is right for all spellings within this surface and budget; other attacks
            are not covered
Surface     some typos
Budget      every word may be respelt at once
Model       a model
Encoder     an encoder
By budget   0 words: 90.0%, 1: 70.0%, 2: 50.0%, all: 50.0%
Encodings   60.0% of the attacked examples have just one; median 1, largest 20,000
Unknown in  0-8 words: 20.0%
Broken at   good (2)
Bounds      the worst case on these examples is 50.0% to 70.0%; weaker lower bounds: single encoding
            50.0%, stable prediction 50.0%

Class  Examples  Certified recall    95% interval  Clean recall  Others taken for it
bad           0                 -               -             -                10.0%
good         10             50.0%  23.7% to 76.3%         90.0%                    -"""


def flat(result):
    return " ".join(str(result).split())


def test_summary(mixed):
    assert str(mixed) == SUMMARY


def test_every_kind_of_run_states_its_surface_within_100_columns(real):
    assert real.surface in flat(real)
    assert max(map(len, str(real).splitlines())) <= 100
    assert "None" not in str(real)
    assert ("Warning: the model is random" in flat(real)) == (real.model == "_random")


def test_a_share_is_never_rounded_to_all_or_none():
    assert [percent(share) for share in (0, 1e-4, 0.999, 0.9999, 1)] == ["0.0%", "<0.1%", "99.9%", ">99.9%", "100.0%"]


def test_without_labels_nothing_is_called_accuracy_or_recall(result, example):
    text = flat(result(example(label=None), example("broken", label=None)))
    assert "Certified unchanged 50.0%" in text
    assert "right or wrong" in text
    assert not any(word in text.lower() for word in ("accuracy", "recall", "misclassified"))


def test_examples_that_were_not_attacked_are_set_apart(result, example):
    spared = example(label=0, prediction=0, attacked=False, certified_classes=())
    text = flat(result(*[spared] * 8, "certified", "broken", protect=("good",)))
    assert "Certified accuracy 90.0% 95% interval 59.6% to 98.2%; 8 examples scored with no attack" in text
    assert "Certified among those attacked 50.0%" in text
    assert "only tries to escape good" in text
    assert "bad 8 not attacked - 100.0%" in text
    assert "1 example scored with no attack" in flat(result(spared, protect=("good",)))


def test_a_multi_label_certificate_says_which_classes_it_covers(result, example):
    both = example(label=(1, 1), prediction=(1, 1))
    assert "every class is right for all spellings" in flat(result(both))
    assert "that was predicted stays (others may change)" in flat(result(both, protect=("good",)))


def test_budgets(result, example):
    assert "no word respelt, as the budget is 0" in flat(result("certified", budget=0))
    assert "at most 1 word respelt in each example, over both" in flat(result(example(text=("a", "b")), budget=1))
    assert "By budget 0 words: 100.0%, 1: 50.0%, 5,000: 50.0% " in flat(result("certified", "broken", budget=5000))
    long = flat(result(*(example("broken", certified_budget=budget) for budget in range(100))))
    assert "3: 97.0%, 19: 81.0%," in long
    assert "100: 0.0%, all: 0.0%" in long


def test_doubts_are_all_shown(result, example):
    close = example("unknown", reason=CLOSE_CALL, truncated=True)
    uncounted = example("unknown", reason=TOO_MANY_SPELLINGS, encodings=None)
    huge = example("unknown", encodings=None, log10_encodings=6020.6)
    text = flat(result(close, close, uncounted, huge, warnings=("the model is constant",), exhaustive=True))
    for phrase in (
        "Warning: the model is constant",
        f"2 with {CLOSE_CALL}; 1 with {TOO_MANY_SPELLINGS}",
        "read only a part of 2 examples",
        "largest about 10^6021, leaving out 1 that could not be counted",
        "second moment 0.0%",
    ):
        assert phrase in text


def test_of_100_classes_the_weakest_are_shown(result, example):
    examples = [example(label=index, prediction=index, certified_classes=(index,)) for index in range(99)]
    text = str(
        result(*examples, example("broken", label=99, prediction=99), classes=tuple(map("c{}".format, range(100))))
    )
    assert [line.split()[0] for line in text.splitlines()[-11:-9]] == ["c99", "c0"]
    assert "The 10 classes of 100 with the lowest" in text


@pytest.mark.parametrize("character", "\x1b\x00\r\n\x7f\x9b\u202e\u2066\u200b\u2028\u3164\ufe0f\U000e0041\udc80")
def test_hidden_characters_are_shown_as_codes(character):
    assert visible(f"é{character}字") == f"é{ascii(character)[1:-1]}字"


@settings(max_examples=40)
@given(st.text("a 字\u0301\x1b\r\n\u202e", min_size=1, max_size=8), st.integers(1, 40))
def test_users_text_controls_nothing_and_fits(result, example, text, repeats):
    text *= repeats
    broken = example("broken", text=f"x{text}x", counterexample="y")
    settings = {"classes": ("bad", text), "protect": (text,), "warnings": (text,), "model": text, "surface": text}
    for line in str(result(broken, **settings)).split("\n"):
        assert line.isprintable()
        assert len(line) + line.count("字") - line.count("\u0301") == width(line) <= 100
