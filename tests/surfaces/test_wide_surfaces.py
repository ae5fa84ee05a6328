import copy
import functools
import itertools
import pickle
import random
import string
import sys
import unicodedata
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

import robustnlp as rn
from robustnlp.surfaces._disguise_table import fold_for
from robustnlp.surfaces._languages import LANGUAGES, letters_of
from tests.reference import text as reference

ALL = sys.maxunicode + 1 - 2048
EVERY_CHARACTER = "".join(chr(point) for point in range(sys.maxunicode + 1) if not 0xD800 <= point < 0xE000)


@functools.cache
def reducing_fold(language):
    return rn.Encoder.build({"a": 1}, surface=rn.Disguises(rn.Edits(1)), language=language)._stages.content.reading.fold


def strings_up_to(length, characters):
    return ["".join(letters) for n in range(length + 1) for letters in itertools.product(characters, repeat=n)]


@pytest.mark.parametrize("alphabet", ["a", "s. ", "keyboard"])
@pytest.mark.parametrize(("first", "last"), list(itertools.product([False, True], repeat=2)))
def test_ed1_with_options_equals_its_twin(alphabet, first, last):
    surface = rn.ED1("whitespace", alphabet=alphabet, edit_first=first, edit_last=last)
    others = strings_up_to(4, "asP.")
    for word in [*strings_up_to(3, "asP.")[1:], "aass", "Pass"]:
        expected = reference.ed1(word, alphabet, first, last)
        assert sorted(surface.spellings(word)) == sorted(expected)
        assert surface.count(word) == len(expected)
        assert {other for other in (*expected, *others[::3]) if surface.allows(word, other)} == expected
    drawn = Counter(surface.sample(["aas"] * 20_000, seed=0))
    assert set(drawn) == reference.ed1("aas", alphabet, first, last)
    assert max(drawn.values()) < 1.5 * min(drawn.values())


def test_every_key_has_its_neighbours():
    surface = rn.ED1(alphabet="keyboard", edit_first=True, edit_last=True)
    for key in string.ascii_lowercase:
        near = {spelling for spelling in surface.spellings(key) if len(spelling) == 1}
        assert near == reference.keys_near(key) == {c for c in string.ascii_lowercase if surface.allows(key, c)}
    assert reference.keys_near("s") == set("sadwezx")


def test_any_character():
    surface = rn.ED1(alphabet="any", edit_first=True)
    assert all(surface.allows("idiot", typo) for typo in ("1diot", "id iot", "idiоt", "idi\u200bot", "diot"))
    assert not surface.allows("idiot", "idio7")
    assert surface.count("ab") == 1 + (ALL - 1) + 1 + ALL + (ALL - 1)
    assert all(surface.allows("ab c", typo) for typo in surface.sample(["ab c"] * 50, seed=0))
    assert rn.ED1(alphabet="any").sample("a", seed=0) == "a"
    with pytest.raises(ValueError, match="too many spellings"):
        surface.spellings("ab")
    assert len(rn.ED1(alphabet="yan").spellings("bb")) == 4


@given(st.text("ab c", max_size=5), st.text("ab", max_size=2), st.sampled_from(["a", "b ", "xy"]), st.integers(1, 3))
def test_edits_equal_their_twin(text, second, alphabet, k):
    surface, expected = rn.Edits(k, alphabet=alphabet), reference.edits(text, alphabet, k)
    assert sorted(surface.spellings(text)) == sorted(expected)
    assert surface.count(text) == len(expected)
    assert surface.count((text, second)) == len(reference.attacks((text, second), surface))
    nearby = random.Random(0).choices(sorted(reference.edits(text, "abx ", min(k + 1, 3))), k=40)
    assert [surface.allows(text, other) for other in nearby] == [other in expected for other in nearby]
    assert surface.sample(text, seed=k) in expected


def test_edits_with_any_character():
    assert rn.Edits(1).count("ab") == 1 + 2 + 2 * (ALL - 1) + (3 * ALL - 2)
    assert rn.Edits(1).allows("you idiot", "youidiot")
    assert not rn.Edits(1).allows("idiot", "idoit")
    assert not rn.Edits(1).allows(("a", "b"), ("x", "y"))
    assert rn.Edits(2).allows(("a", "b"), ("x", "y"))


@pytest.mark.parametrize(
    ("language", "text", "folded"),
    [
        ("en", "idiоt ІDΙΟΤ 𝐢𝐝𝐢𝐨𝐭 ｉｄｉｏｔ ïd\u200bı\u0301øt ɪᴅɪᴏᴛ 🅘🅓ⓘ🄾🇹", " ".join(["idiot"] * 7)),
        ("en", "I 1 l 0 O rn m", "i 1 l 0 o rn m"),
        ("en", "ﬁne, don’t\u00a0語😀½", "fine, don't 語😀½"),
        ("de", "SCHÖN scho\u0308n schon Straße café", "schön schön schon strasse cafe"),
        ("ru", "Идиoт PAK мой мои ё l", "идиот рак мой мои ё l"),
        ("tr", "IŞIK İyi", "ışık iyi"),
        ("el", "ΟΔΌΣ οδός oδός", "οδόσ οδόσ οδόσ"),
    ],
)
def test_known_folds(language, text, folded):
    surface = rn.Disguises(language=language)
    assert surface.fold(text) == folded
    assert surface.allows(text, folded)
    assert surface.allows(folded, text, budget=0)


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_fold_is_idempotent_and_keeps_its_language(language):
    surface, letters = rn.Disguises(language=language), letters_of(language)
    once = surface.fold(" ".join(fold_for(language).images) if language != "en" else EVERY_CHARACTER)
    assert surface.fold(once) == once
    assert unicodedata.normalize("NFC", surface.fold(" ".join(letters))) == " ".join(letters).casefold()
    for text in (letters, letters.upper()):
        assert surface.fold(unicodedata.normalize("NFD", text)) == surface.fold(text)
    if language != "tr":
        assert surface.fold((letters + string.ascii_letters).upper()) == surface.fold(letters + string.ascii_letters)


@given(st.text("aoAÄ\u0308\u0301\u200b\u0430ß' .7語", max_size=8), st.sampled_from(["en", "de"]), st.integers(0, 99))
def test_the_fold_equals_its_twin_and_samples_are_disguises(text, language, seed):
    surface = rn.Disguises(language=language)
    assert surface.fold(text) == reference.fold(text, fold_for(language)) == surface.fold(surface.sample(text, seed))
    reducing = reducing_fold(language)
    assert reducing.apply([text]) == [reference.fold(text, reducing)]


@pytest.mark.parametrize("kind", [rn.ED1, rn.Edits])
def test_edits_come_first_and_disguises_after(kind):
    alphabet, fold = "aos\u0308\u200b\u0430ßäö .", rn.Disguises(language="de").fold
    for surface in (rn.Disguises(kind(alphabet=each), language="de") for each in (alphabet, "any")):
        for text in ("aso", "Äs", "o\u0308a s"):
            folds = set(map(fold, reference.attacks(text, kind(alphabet=alphabet))))
            for other in [*sorted(folds)[::7], *strings_up_to(4, "asä")[::3]]:
                assert surface.allows(text, other.upper() + "\u200b") == (other in folds), (text, other)
    assert not rn.Disguises(rn.ED1()).allows("idiot", "\u200bxdiot")


def test_substitutions():
    surface = rn.Substitutions({"Good": ["fine", "not bad"], "good": {"fine"}, "fine": ["good"], "bad": []})
    assert surface.spellings("good") == ["good", "fine", "not bad"]
    assert surface.spellings("GOOD") == ["GOOD", "fine", "not bad", "FINE", "NOT BAD"]
    assert surface.count("Good, good and bad") == 15
    assert surface.allows("good, fine", "not bad, good")
    assert not surface.allows("good, fine", "not bad, good", budget=1)
    assert surface.description != rn.Substitutions({"good": ["ok"], "fine": ["good"]}).description
    assert pickle.loads(pickle.dumps(surface)) == surface


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: rn.Edits(0), "k must be"),
        (lambda: rn.Edits(33), "the most is 32"),
        (lambda: rn.Edits(alphabet="keyboard"), "a choice of ED1"),
        (lambda: rn.ED1(alphabet=EVERY_CHARACTER[:257]), "from 1 to 256"),
        (lambda: rn.ED1(alphabet="a-z"), "just those characters"),
        (lambda: rn.Edits(alphabet="All"), "just those characters"),
        (lambda: rn.Disguises("de"), "takes another surface"),
        (lambda: rn.Disguises(rn.Disguises()), "takes another surface"),
        (lambda: rn.Disguises(language="zh"), "no spaces between words"),
        (lambda: rn.Disguises().count("a"), "without end"),
        (lambda: rn.Substitutions(["good"]), "must map words"),
        (lambda: rn.Substitutions({"good": "fine"}), "must be a list"),
        (lambda: rn.Substitutions({"good": [None]}), "not a text"),
        (lambda: rn.Substitutions({"well-made": ["fine"]}), "would never match"),
        (lambda: rn.Substitutions({}), "no substitutes"),
    ],
)
def test_bad_arguments(make, message):
    with pytest.raises(ValueError, match=message):
        make()


@pytest.mark.parametrize("kind", [rn.Edits, rn.Disguises, rn.Substitutions])
def test_a_subclass_that_certification_would_ignore_is_refused(kind):
    with pytest.raises(TypeError, match="extend Surface"):
        type("Mine", (kind,), {})


def test_an_alphabet_that_spells_any_in_capitals_is_saved():
    encoder = rn.Encoder.build({"a": 1}, surface=rn.Edits(1, alphabet="NAY"))
    assert set(copy.copy(encoder).surface.alphabet) == set("NAY")
