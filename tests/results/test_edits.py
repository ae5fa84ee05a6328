import pytest
from hypothesis import given
from hypothesis import strategies as st

import robustnlp as rn
from robustnlp.results._alignment import align
from robustnlp.results.views._html import Gap, excerpt

TEXTS = st.text("ab'-, \né\u0301", max_size=30)


def edits(text, changed):
    return [(old, new) for old, new in align(text, changed) if old != new]


@pytest.mark.parametrize(
    ("text", "changed", "expected"),
    [
        ("a good film", "a godo flim", [("good", "godo"), ("film", "flim")]),
        ('"well-made,fun"', '"wlel-made,fn"', [("well", "wlel"), ("fun", "fn")]),
        ("rock'n'roll!", "rock''roll!", [("rock'n'roll", "rock''roll")]),
        ("well-made", "wellmade", [("well-made", "wellmade")]),
        ("यह किताब है", "यह कतिाब है", [("किताब", "कतिाब")]),
        ("so good a film", "so go od a flm", [("good", "go od"), ("film", "flm")]),
    ],
)
def test_edited_words(text, changed, expected):
    assert edits(text, changed) == expected


@given(TEXTS, TEXTS)
def test_pieces_spell_both_texts(text, changed):
    pieces = align(text, changed)
    assert ("".join(old for old, _ in pieces), "".join(new for _, new in pieces)) == (text, changed)


@given(st.text("abcd ,-", max_size=40), st.integers(0, 99))
def test_edits_are_the_words_that_the_surface_respelt(text, seed):
    surface = rn.ED1()
    changed = surface.sample(text, seed)
    words = ([spelling[start:end] for start, end in surface.spans(spelling)] for spelling in (text, changed))
    assert edits(text, changed) == [(old, new) for old, new in zip(*words, strict=True) if old != new]


@given(TEXTS, TEXTS, TEXTS, st.integers(1, 400))
def test_an_excerpt_is_short_and_accounts_for_every_character(kept, old, new, repeats):
    texts = (kept * repeats + old) * 3 + old * repeats, (kept * repeats + new) * 3 + new * repeats
    pieces = excerpt(*texts)
    for side, text in enumerate(texts):
        position = 0
        for piece in pieces:
            assert isinstance(piece, Gap) or text.startswith(piece[side], position)
            position += piece.lengths[side] if isinstance(piece, Gap) else len(piece[side])
        assert position == len(text)
        assert sum(len(piece[side]) for piece in pieces if not isinstance(piece, Gap)) < 1500
    assert any(p[0] != p[1] for p in pieces if not isinstance(p, Gap)) == (texts[0] != texts[1])


def test_breaking_words_count_once_an_example_in_lower_case(result, example):
    broken = [
        example("broken", text="Film, good film", counterexample="Flim, good flm"),
        example("broken", text=("a film", "good"), counterexample=("a film", "god")),
        "broken",
    ]
    assert list(result(*broken, "certified").breaking_words.items()) == [("good", 2), ("film", 1)]


def test_a_text_inside_long_padding_is_shown_as_kept():
    text, before, after = "claim your prize", "see you at lunch " * 150, " thanks mother" * 150
    assert align(text, before + text + after) == [("", before), (text, text), ("", after)]
    assert (text, text) in excerpt(text, before + text + after)
