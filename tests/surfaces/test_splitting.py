import sys
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import robustnlp as rn
from tests.reference import text as reference

SPLITS = [rn.ED1(), rn.ED1(edit_links=True), rn.ED1("whitespace")]
PIECES = [
    "a",
    "w",
    "W",
    "www",
    "é",
    "\u0301",
    "1",
    "'",
    "’",
    ".",
    ".",
    "@",
    "://",
    "/",
    "-",
    "_",
    " ",
    "\u2003",
    "!",
    "😀",
    "\0",
]
awkward_texts = st.lists(st.sampled_from(PIECES), max_size=14).map("".join)


def words(text, surface):
    return [text[start:end] for start, end in surface.spans(text)]


@pytest.mark.parametrize("surface", SPLITS)
@settings(max_examples=600)
@given(awkward_texts)
def test_splitting_equals_its_twin(surface, text):
    assert surface.spans(text) == reference.spans(text, surface)


def test_the_two_splits():
    text = "'Tis well-made, isn’t it?  10/10 😀\n"
    assert words(text, rn.ED1()) == ["Tis", "well", "made", "isn’t", "it"]
    assert words(text, rn.ED1("whitespace")) == text.split()


def test_links_are_words_only_if_the_surface_says_so():
    text = "hey @bob_1, see https://t.co/abc or www.example.org, bit.ly/x and mail jo.doe@mail.com! b@stard end.Start"
    assert words(text, rn.ED1()) == ["hey", "see", "or", "and", "mail", "b", "stard", "end", "Start"]
    assert {"bob", "https", "example", "doe"} < set(words(text, rn.ED1(edit_links=True)))
    assert "are not attacked" in rn.ED1().description
    assert "can be attacked" in rn.ED1(edit_links=True).description


@settings(max_examples=600)
@given(awkward_texts, st.integers(0, 1000))
def test_no_typo_makes_or_unmakes_a_link(text, seed):
    def outside_words(text):
        characters = list(text)
        for start, end in rn.ED1().spans(text):
            characters[start:end] = [""] * (end - start)
        return "".join(characters).replace("'", "").replace("’", "")

    assert outside_words(rn.ED1(alphabet="aw").sample(text, seed)) == outside_words(text)


def test_the_pinned_table_agrees_with_python_on_every_character_that_both_know():
    old = unicodedata.ucd_3_2_0
    known = [chr(point) for point in range(sys.maxunicode + 1) if old.category(chr(point)) not in ("Cn", "Cs", "Co")]
    text = "!".join(known)
    for surface in SPLITS[1:]:
        assert surface.spans(text) == reference.spans(text, surface)
    visible = [character for character in known if not character.isspace()]
    lowered = rn.ED1("whitespace")._threat().core.lexicon_words(" ".join(visible))
    assert lowered == [reference.lower(character) for character in visible]
