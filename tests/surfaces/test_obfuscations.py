import pickle
import random
import unicodedata

import bidi
import pytest

import robustnlp as rn
from robustnlp.surfaces import _frontier
from robustnlp.surfaces._classes import earlier_skeleton_for
from robustnlp.surfaces._languages import letters_of
from robustnlp.surfaces._matching import SkeletonTarget
from robustnlp.surfaces._skeleton import without_controls
from tests.obfuscation import hard_text, table_of
from tests.reference import skeleton as twin
from tests.reference.text import edits

SURFACE = rn.Obfuscations()


@pytest.mark.parametrize(
    "evasion",
    [
        *("fr33 ca$h", "f r e e  c a s h", "f.r.e.e c-a-s-h", "freeeee cassssh", "freecash", "FRЕЕ ϲаѕh"),
        *("f🔥r🔥e🔥e cash", "free\u2800cash", "free\u3164cash", "free\u2060cash", "\u202ehsac eerf"),
        "free \u202ehsac\u202c",
        "fre\U000e0078\U000e0079e cash",
        "\u202d\u2066\u202e\u2066r\u2069\u2066f\u2069\u202c\u2069\u202cee cash",
    ],
)
def test_what_evaders_write_is_allowed(evasion):
    assert SURFACE.skeleton(evasion) == "frecash"
    assert SURFACE.allows("free cash", evasion)


@pytest.mark.parametrize("evasion", ["fr*e c*sh", "fre csah", "f!r!e!e cash", "free kash", "\u202efree cash", ""])
def test_what_stays_open_is_not(evasion):
    assert not SURFACE.allows("free cash", evasion)


def test_capital_i_is_l_and_rn_is_not_m():
    assert SURFACE.allows("a really lovely film", "a reaIIy IoveIy fiIm")
    assert not SURFACE.allows("charming", "charrning")


@pytest.mark.parametrize("language", ["en", "de", "he"])
def test_the_skeleton_is_its_twins(language):
    generator, surface = random.Random(language), rn.Obfuscations(language=language)
    table, earlier = table_of(surface), earlier_skeleton_for(language, ())
    for _ in range(1500):
        text = hard_text(generator, 14)
        text = text.translate(str.maketrans("tbn", "תבנ")) if language == "he" else text
        assert earlier.shown(text) == twin.earlier_order(text, earlier)
        assert surface.skeleton(text) == twin.skeleton(text, table) == surface.skeleton(table.shown(text))


@pytest.mark.parametrize(
    "characters", ["abcdef \t\n", "abc145 \t$.+!", "ab1()[] \u200f", "ab15וסا٥ \t\u200f\u200e,$", "abc \t\u200b\u0301"]
)
def test_the_order_is_that_of_unicodes_algorithm(characters):
    generator = random.Random(characters)
    for _ in range(4000):
        kinds = generator.choices([characters, twin.CONTROLS], [2, 1], k=generator.randint(1, 18))
        text = "".join(map(generator.choice, [*kinds, twin.CONTROLS]))
        on_screen = without_controls(bidi.get_display(text, base_dir="L"))
        assert SURFACE.skeleton(text) == SURFACE.skeleton(on_screen), ascii(text)


def test_a_right_to_left_language_is_ordered_as_in_a_mirror():
    generator, surface = random.Random(0), rn.Obfuscations(language="he")
    for _ in range(4000):
        text = (
            "".join(generator.choices("אבגדהו \t.\u200e\u200f" + twin.CONTROLS.replace(twin.FSI, ""), k=14)) + twin.PDF
        )
        on_screen = without_controls(bidi.get_display(text, base_dir="R"))
        assert surface.skeleton(text) == surface.skeleton(on_screen[::-1]), ascii(text)
    assert surface.allows("בשנת 2468", "\u202bבשנת 2468\u202c")


def test_tabs_and_isolates_do_not_hide_a_word():
    assert SURFACE.allows("loan", "\u202el\to\ta\tn")
    assert SURFACE.allows("loan", "\u2067\u2066an\u2069 \u2066lo\u2069\u2069")


def test_roman_numerals_and_generated_fonts_are_letters():
    for numeral in map(chr, range(0x2160, 0x2180)):
        assert SURFACE.allows(unicodedata.normalize("NFKC", numeral), numeral)
    assert SURFACE.allows("six knots of vile wine", "sⅨ k№ts of ⅵle ωιηє")
    assert SURFACE.allows("send cards", "ᔕEᑎᗪ ᑕᗩᖇᗪᔕ")
    assert SURFACE.allows("murder", "мυЯ∂Єя")
    assert rn.Obfuscations(language="ru").skeleton("ящик") == "ящик"


@pytest.mark.parametrize("language", ["en", "de", "ru"])
def test_the_skeletons_fold_goes_on_from_that_of_disguises(language):
    disguises, table = rn.Disguises(language=language), table_of(rn.Obfuscations(language=language))
    characters = list(table.fold.images)
    assert table.apply(characters) == table.apply(list(map(disguises.fold, characters)))


def test_a_pickle_keeps_its_tables():
    earlier = rn.Obfuscations.__new__(rn.Obfuscations)
    earlier.__setstate__(vars(SURFACE))  # All that a pickle held at first.
    for surface, skeleton in ((earlier, "ba"), (SURFACE, "viab")):
        assert pickle.loads(pickle.dumps(surface)).skeleton("ⅵ\u202ea\tb") == skeleton


def test_a_right_to_left_language_is_reversed_by_the_other_override():
    surface = rn.Obfuscations(language="he")
    assert surface.allows("שלום", "\u202dםולש")
    assert surface.allows("שלום", "\u202eשלום")


def test_an_accent_stays_with_its_letter():
    german = rn.Obfuscations(language="de")
    assert {german.skeleton(text) for text in ("übel", "u\u200b\u0308bel", "\u202elebu\u0308", "Ü b 3 1")} == {"übei"}
    assert german.skeleton("u \u0308bel") == "ubei"


# One of each script, and the most letters. A fold takes a third of a second to make.
@pytest.mark.parametrize("language", ["ar", "bn", "el", "fr", "hi", "ru", "ta", "tr", "vi"])
def test_a_language_keeps_its_letters_and_samples_inside_the_surface(language):
    surface, generator = rn.Obfuscations(language=language), random.Random(0)
    letters = letters_of(language)
    assert all(map(surface.skeleton, letters))
    texts = [" ".join("".join(generator.choices(letters, k=5)) for _ in range(6)) for _ in range(8)]
    samples = surface.sample(texts, seed=0)
    assert all(map(surface.allows, texts, samples))
    assert sum(map(str.__ne__, texts, samples)) >= 6
    assert rn.ED1(alphabet=table_of(surface).stand_ins + twin.CONTROLS + twin.ENDS)


@pytest.mark.parametrize("inner", [None, rn.Edits(2), rn.ED1(alphabet="any"), rn.Substitutions({"at": ["\u202eto"]})])
def test_samples_are_allowed_and_repeatable(inner):
    generator, surface = random.Random(1), rn.Obfuscations(inner, "de")
    texts = [hard_text(generator, 6) for _ in range(40)]
    samples = surface.sample(texts, seed=3)
    assert samples == pickle.loads(pickle.dumps(surface)).sample(texts, seed=3)
    assert all(map(surface.allows, texts, samples))


@pytest.mark.parametrize("k", [1, 2])
def test_allows_with_edits_is_brute_forces(k):
    generator, alphabet = random.Random(k), "tu \u0308ﬆ"
    surface = rn.Obfuscations(rn.Edits(k, alphabet=alphabet), "de")
    for _ in range(40):
        text = hard_text(generator, 3)
        shown = table_of(surface).shown(text)
        reached = set(map(surface.skeleton, edits(shown, alphabet, k)))
        for candidate in [rn.Edits(generator.randint(1, 3), alphabet=alphabet).sample(shown, n) for n in range(12)]:
            assert surface.allows(text, candidate) == (surface.skeleton(candidate) in reached)


def test_long_and_repetitive_texts_are_matched_under_padding(monkeypatch):
    monkeypatch.setattr(_frontier, "_BLOCK", 128)
    edits, words = rn.Padding(rn.Obfuscations(rn.Edits(2))), rn.Padding(rn.WordEdits(1))
    assert edits.allows("no " * 150 + "k", "well " + "no " * 300 + "bye")
    assert not edits.allows("no " * 150 + "kvkvkvkvk", "no " * 300)
    monkeypatch.setattr(_frontier, "_MOST_STEPS", 500)
    prose = [f"w{number}" for number in range(3000)]
    assert words.allows(" ".join(prose), " ".join(["hi", *prose[:900], "so", *prose[901:], "bye"]))
    assert not words.allows(" ".join(prose), " ".join(["hi", *prose[:900], "so", *prose[902:], "bye"]))
    assert edits.allows(" ".join(prose[:300]), " ".join(["hi", *prose[:90], "k", *prose[90:400]]))
    for surface in (edits, words, rn.Padding(rn.ED1())):
        with pytest.raises(ValueError, match="repeat themselves"):
            surface.allows("no " * 400 + "k v k", "no " * 700)
    with pytest.raises(ValueError, match="too long"):
        edits.allows("no " * 30_000 + "k", "no " * 60_000)


@pytest.mark.parametrize("language", ["en", "de", "tr"])
def test_only_characters_that_lead_nowhere_are_passed_over(language):
    generator, table = random.Random(0), table_of(rn.Obfuscations(language=language))
    for _ in range(30):
        target = SkeletonTarget(table.apply([hard_text(generator, 4)])[0], table, padded=True)
        near = target.worth_writing(table.stand_ins)
        for state in ((count, last) for count, _ in target.starts() for last in {"", *dict(list(table.fold.composed))}):
            assert {c for c in table.stand_ins if target.after(state, c)} <= set(near(state))


def test_an_edit_writes_no_override_and_may_write_a_ligature():
    surface = rn.Obfuscations(rn.Edits(1))
    assert not surface.allows("free cash", "free \u202ecash")
    assert surface.allows("a b", "a fi b")
    assert surface.allows(("free", "cash"), ("fr33", "c*$h"))
    assert not surface.allows(("free", "cash"), ("f*33", "c*$h"))
    assert "no direction controls" in surface.description


def test_the_table_can_be_changed():
    changed = rn.Obfuscations(classes={"b": "8", "I": "1l", "?": "", "": "2"})
    assert changed.skeleton("8ad!! 1l2? 4") == "badi?a"
    assert "b8" in changed.description
    assert hash(changed) == hash(pickle.loads(pickle.dumps(changed)))
    assert rn.Obfuscations(classes={}) == SURFACE != changed
    assert rn.Obfuscations(classes={"e": "3a"}).skeleton("b4d") == "bed"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"classes": ["b8"]}, "must map"),
        ({"classes": {"rn": "m"}}, "single characters"),
        ({"classes": {"b": "8", "g": "8"}}, "two classes"),
        ({"classes": {"b": " "}}, "cannot be in a class"),
        ({"classes": {"b": "\u200b"}}, "cannot be in a class"),
        ({"classes": {chr(0x4E00 + n): "" for n in range(120)}}, "from 1 to 127"),
        ({"language": "zh"}, "not supported"),
        ({"surface": rn.Disguises()}, "takes another surface"),
        ({"surface": "edits"}, "takes another surface"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        rn.Obfuscations(**options)


def test_they_cannot_be_listed_counted_or_disguised():
    for call in (SURFACE.spellings, SURFACE.count, lambda _: rn.Disguises(SURFACE)):
        with pytest.raises(ValueError, match=r"obfuscations|another surface"):
            call("word")


def test_the_deepest_overrides_and_brackets_are_ordered():
    assert SURFACE.skeleton("\u202e\u202d" * 200 + "ab" * 100_000 + "\u202c" * 400) == "ba" * 100_000
    assert SURFACE.skeleton("\u2068" * 100_000 + "(" * 70 + "a(b)" * 50_000) == "ab" * 50_000


@pytest.mark.parametrize(("text", "folded"), [("ᴄᴏɴғɪʀᴍ", "confirm"), ("\U0001ccd6\U0001ccd7", "ab"), ("ΎΉ", "yh")])
def test_disguises_know_small_capitals_and_recent_unicode(text, folded):
    assert rn.Disguises().fold(text) == folded
