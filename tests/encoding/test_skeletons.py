"""The encoder for obfuscations: its word finder, its file and its reach."""

import dataclasses
import pickle
import random
import time
from pathlib import Path

import numpy as np
import pocketsphinx
import pytest

import robustnlp as rn
from robustnlp.encoding._encoder import stages_of
from robustnlp.encoding._reach import Gap
from robustnlp.encoding.skeletons import _speech_model, _tables
from tests.obfuscation import CHARACTERS, CORPUS, WEIGHTS, hard_text, small_encoder, table_of
from tests.reference import skeleton as twin
from tests.reference.text import attacks, edits

FIXTURES = Path(__file__).parents[1] / "fixtures"
WITH_AN_EDIT = rn.Obfuscations(rn.Edits(1), "de")


@pytest.fixture(scope="module")
def english():
    return rn.Encoder.build(surface=rn.Obfuscations(), size=20_000, keep=["zorblax", "meat"])


@pytest.mark.parametrize("seed", range(6))
def test_the_finder_is_its_twin(seed):
    generator, stages = random.Random(seed), stages_of(small_encoder())
    changes = {"window": generator.choice([16, 23, 4096]), "beam": generator.randrange(90)}
    changes |= {name: generator.randrange(-40, 60) for name in ("word_slack", "repair_slack", "doubt")}
    changes |= {name: generator.randrange(60) for name in ("missing", "extra", "wrong", "swapped")}
    settings = _tables.Search(**changes if seed else {})
    tables = dataclasses.replace(stages.content.tables, settings=np.array(settings, np.int16))
    fast, slow = tables.finder(stages.skeleton), twin.Finder(stages.skeleton, tables, settings)
    for _ in range(25):
        text = rn.Edits(2, alphabet="atbu").sample(hard_text(generator, 16), generator.randrange(99))
        assert fast.find(text) == slow.find(text)
        assert fast.encode((text,), 1) == [slow.encode(text)]


def test_any_obfuscation_has_its_texts_encoding():
    generator, encoder = random.Random(0), small_encoder()
    texts = [hard_text(generator, 20) for _ in range(600)]
    assert encoder.encode(encoder.surface.sample(texts, seed=1)) == encoder.encode(texts)
    assert encoder.encode(list(map(encoder.surface.skeleton, texts))) == encoder.encode(texts)
    assert {encoder.reach(text).count for text in texts} == {1}


def test_threads_change_nothing():
    generator, finder = random.Random(0), stages_of(small_encoder()).finder
    texts = tuple(hard_text(generator, 60) for _ in range(1500))
    assert finder.encode(texts, 4) == finder.encode(texts, 1) == [finder.encode((text,), 1)[0] for text in texts]


def test_costs_are_the_logarithms_rounded():
    chances = np.random.default_rng(0).random(5000) ** 8
    assert np.abs(_tables.costs(chances) + 8 * np.log2(chances)).max() <= 0.5 + 1e-9
    assert np.array_equal(_tables.costs(_tables.chances(np.arange(-20, 300))), np.arange(-20, 300))


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("G3t fr33 c a s h n.o.w", "get free cash now."),
        ("I want to go, but not too far!", "i want to go, but not too far!"),
        ("it doesn't matter", "it doesn't matter."),
        ("born in 1984", "born in 1984."),
        ("you f*cking stpuid man", "you fucking stupid man."),
        ("buy Z0RBLAX today", "buy zorblax today."),
        ("", ""),
        ("... 🔥 ...", ""),
    ],
)
def test_english_comes_back(english, text, encoding):
    assert english.encode(text) == encoding


@pytest.fixture(scope="module")
def default():
    return rn.Encoder.build(surface=rn.Obfuscations())


@pytest.mark.parametrize(
    "text",
    [
        *("can you pls call me", "it's hit or miss", "sales hit a record", "a bit cheaper now", "a pen is in the box"),
        *("the shiite mosque", "i lost it", "thx for ur msg", "see you at 9 in room 286", "it is too long"),
        *("this song is shit", "what an ass", "move your ass", "that's a load of crap", "you piss me off"),
    ],
)
def test_a_coarse_word_is_written_where_one_was_typed_and_nowhere_else(default, text):
    assert default.encode(text) == f"{text}."


def test_a_corpus_of_abuse_does_not_turn_a_name_into_it():
    corpus = [f"{who} is a dick" for who in ("he", "she", "that man", "your dad")]
    corpus += [f"what a {word} game this is, shite as ever" for word in ("dull", "slow", "poor", "sad", "bad")]
    taught = rn.Encoder.build(surface=rn.Obfuscations(), corpus=corpus)
    assert "shiite" in taught.encode("sunni and shiite muslims")
    assert "shite" in taught.encode("this is shite as ever")


def test_an_elided_word_does_not_stand_before_and():
    french = rn.Encoder.build(surface=rn.Obfuscations(), language="fr", size=5000)
    assert french.encode(["cet homme", "c'est l'homme"]) == ["cet homme.", "c'est l'homme."]


def test_the_speech_model_is_read_as_pocketsphinx_reads_it():
    theirs = pocketsphinx.NGramModel.readfile(pocketsphinx.get_model_path("en-us/en-us.lm.bin"))
    ours = _speech_model.read_model()
    words = list(ours.numbers)
    for row in random.Random(0).sample(range(len(ours.pairs.first)), 500):
        first, second, chance = (column[row] for column in ours.pairs)
        assert chance == pytest.approx(1.0001 ** theirs.prob([words[second], words[first]]), rel=0.05)


def test_a_corpus_teaches_words_and_punctuation():
    corpus = [f"@user {word}, Quuxbane is a well-known name?" for word in ("no", "yes", "well", "so", "oh", "hey")]
    taught = rn.Encoder.build({"name": 1}, corpus=corpus, language="nl", surface=rn.Obfuscations())
    assert taught.encode("@USER n0 quxb4ne is a wellknown name") == "@user no, quuxbane is a well-known name?"


def test_a_kept_word_is_written_for_its_skeleton():
    options = {"weights": {"god": 1, "good": 500, "day": 50}, "language": "nl", "surface": rn.Obfuscations()}
    assert rn.Encoder.build(**options).encode("god day") == "good day."
    assert rn.Encoder.build(**options, keep=["God"]).encode("good day") == "god day."


@pytest.mark.parametrize("unit", ["a", ".", "🔥", "ab", "qzx2", "\u202eab\n", "\u0308", "not a boat "])
def test_long_runs_take_linear_time(unit):
    def seconds(length):
        text, started = unit * (length // len(unit)), time.process_time()
        small_encoder().encode(text)
        return time.process_time() - started

    seconds(10)
    assert seconds(300_000) < 40 * seconds(30_000) + 0.05


def test_explain_shows_where_each_word_was_found(english):
    rows = english.explain("n0t  t.o g\u200bo Qzxkvj Brindlewhastikorn")
    assert [(row.word, row.output) for row in rows][:3] == [("n0t", "not"), ("t.o", "to"), ("g\u200bo", "go")]
    assert None in [row.owner for row in rows]
    assert "written as" in repr(rows)
    generator = random.Random(0)
    for text in (hard_text(generator, 12) for _ in range(200)):
        assert all(row.word and row.output in small_encoder().encode(text) for row in small_encoder().explain(text))


def test_it_describes_itself(english):
    assert english.cluster("g000d")[:2] == ["good", "god"]
    assert english.cluster("qzxkvj") == []
    assert (english.decoder, english.case, english.objective.stability) == ("ngram", "lower", 1)
    assert "Obfuscations" in repr(english)
    assert all(name in english.credit for name in ("wordfreq", "PocketSphinx", "Brill", "better_profanity"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"gamma": 0.3}, "gamma"),
        ({"decoder": None}, "leave decoder out"),
        ({"case": "keep"}, "discards case"),
        ({"keep": ["two words"]}, "not one word"),
        ({"keep": ["..."]}, "cannot be kept"),
        ({"weights": {"a": -1}}, "above zero"),
        ({"weights": {"語": 1}}, "no word has a letter"),
        ({"corpus": ["..."]}, "no words"),
        ({"surface": rn.Obfuscations(language="fr")}, "language"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        rn.Encoder.build(**{"weights": WEIGHTS, "language": "de", "surface": rn.Obfuscations()} | options)


def test_the_file_holds_the_table(tmp_path):
    surface = rn.Obfuscations(rn.Edits(1), classes={"b": "8"})
    encoder = rn.Encoder.build(WEIGHTS, corpus=CORPUS, language="de", surface=surface)
    encoder.save(tmp_path / "file")
    for copy in (rn.Encoder.load(tmp_path / "file"), pickle.loads(pickle.dumps(encoder))):
        assert copy == encoder
        assert copy.surface == dataclasses.replace(surface, language="de")
        assert copy.encode("a 8oat") == encoder.encode("a boat")


def test_a_stored_encoder_gives_what_it_gave():
    stored = rn.Encoder.load(FIXTURES / "encoder-v2.bin")
    assert stored.encode("a t4ll b o a t but n0t tooo tal!") == "a tall boat, but not to tail."


def test_substitutes_that_an_encoder_copies_are_named():
    with pytest.warns(UserWarning, match="2 of the substitutes, first 'f.r.e.e' for 'free'"):
        rn.Encoder.build({"free": 1}, surface=rn.Substitutions({"free": ["fr33", "f.r.e.e"]}), decoder=None)


def odd_characters(table):
    """Far more than the stand-ins, and chosen apart from them: every letter, and one character for each image."""
    by_image = {image: c for c, image in table.fold.images.items() if len(image) > 1 or image in table.class_of}
    return "".join({*CHARACTERS, *by_image.values(), *table.class_of, *table.fold.marks, "語"})


def cheapest(encoder, costs):
    found = {}
    for encoding, cost in zip(encoder.encode(list(costs)), costs.values(), strict=True):
        found[encoding] = min(cost, found.get(encoding, cost))
    return found


def check_reach(encoder, text, surface, costs, budget=None):
    members = list(encoder.reach(text, budget, surface=surface).members())
    assert {member.encoding: member.cost for member in members} == cheapest(encoder, costs)
    assert members[0].encoding == encoder.encode([text])[0]
    assert encoder.encode([member.spelling for member in members]) == [member.encoding for member in members]
    assert all(surface.allows(text, member.spelling) for member in members[:: len(members) // 12 + 1])


@pytest.mark.parametrize("seed", range(4))
def test_the_reach_of_an_edit_is_brute_forces(seed):
    generator, encoder = random.Random(seed), small_encoder()
    table = table_of(WITH_AN_EDIT)
    alphabet = odd_characters(table)
    fixed = ["au\u200bt tt", "u\u200b \u0308u", "a \u202etaob\nat", "\u202eu\u0308b\u2066at\u2069\u202co"][seed]
    for text in (fixed, *(hard_text(generator, 5) for _ in range(7))):
        check_reach(encoder, text, WITH_AN_EDIT, edits(table.shown(text), alphabet, 1))
        if set(text).isdisjoint(twin.CONTROLS):
            check_reach(encoder, text, rn.Edits(1), edits(text, alphabet + twin.CONTROLS + twin.ENDS + "\t\u200f", 1))


def test_an_edit_beside_a_direction_control_is_not_said_to_be_listed():
    """A tab does what no space does, and with two edits the attacker writes the control too."""
    encoder = small_encoder()
    assert encoder.encode("\u202etub\ta") != encoder.encode("\u202etub a")
    assert missing(encoder, "\u202etuba", rn.Edits(1)) == (1, Gap.OPEN_TO_ANY_CHARACTER)
    assert missing(encoder, "a", rn.Edits(2), 10**6) == (2, Gap.OPEN_TO_ANY_CHARACTER)
    assert missing(encoder, "\u202etuba", rn.Edits(1, alphabet="a\t")) is None


@pytest.mark.parametrize("seed", range(8))
def test_a_search_that_takes_up_another_finds_the_same_words(english, seed):
    generator, encoder = random.Random(seed), english if seed % 2 else small_encoder()
    words = [*WEIGHTS, "qzxkvj", "2689", "Brindlewhastikorn", "is", "this", "stpuid", "nevertheless"]
    text, inner = " ".join(generator.choices(words, k=14)), rn.Edits(1, alphabet="aeist 29ﬆ")
    surface = dataclasses.replace(encoder.surface, surface=inner)
    members = encoder.reach(text, surface=surface).members()
    assert {member.encoding: member.cost for member in members} == cheapest(encoder, attacks(text, inner))


@pytest.mark.parametrize("text", ["not to", ("at", "u\u0308"), ("", "tu")])
def test_the_reach_of_two_edits_is_brute_forces(text):
    inner = rn.Edits(2, alphabet="tu \u0308")
    check_reach(small_encoder(), text, rn.Obfuscations(inner, "de"), attacks(text, inner))


@pytest.mark.parametrize("budget", [None, 0, 1, 10**30])
@pytest.mark.parametrize("text", ["not tut at", ("tut at", "bu"), "\u202eat tut\u202c at"])
def test_the_reach_of_a_surface_of_words_is_brute_forces(text, budget):
    table = {"at": ["a.t", "4t", "to", ""], "tut": ["tu", "tu ", "t\u202eu"], "bu": ["\u0308b", "b"]}
    for surface in (rn.ED1(alphabet="tu"), rn.Substitutions(table), rn.Substitutions({"at": ["a.t", "to", "t0"]})):
        costs = {attack: cost for attack, cost in attacks(text, surface).items() if budget is None or cost <= budget}
        check_reach(small_encoder(), text, surface, costs, budget)


def test_spellings_with_one_skeleton_differ_before_an_accent():
    surface = rn.Substitutions({"tut": ["tu ", "tu"]}, "whitespace")

    class Touching(rn.Surface):
        spellings = staticmethod(surface.spellings)

        def spans(self, text):
            return [(0, 3)]

    assert set(small_encoder().reach("tut\u0308te", surface=Touching())) >= {small_encoder().encode("tüte")}


def missing(encoder, text, surface, most=10_000):
    return stages_of(encoder).reach(text, None, surface, "", most).missing


def test_a_reach_that_stops_says_so():
    encoder = small_encoder()
    whole = encoder.reach("a boat", surface=WITH_AN_EDIT).count
    assert missing(encoder, "a boat", WITH_AN_EDIT, whole + 1) is None
    assert missing(encoder, "a boat", WITH_AN_EDIT, whole - 1) == (1, Gap.TOO_MANY_MEMBERS)
    assert missing(encoder, "a boat", rn.Obfuscations(rn.Edits(2), "de"), whole + 1) == (2, Gap.TOO_MANY_MEMBERS)
    assert missing(encoder, "." * 50_000 + "a", WITH_AN_EDIT) == (1, Gap.TOO_LONG)
    assert missing(encoder, "abcdefghijklmnopqrs", rn.Permutation()) == (1, Gap.TOO_MANY_SPELLINGS)


def test_only_a_skeleton_that_forgets_as_much_undoes_obfuscations():
    def german(**classes):
        return rn.Obfuscations(language="de", classes=classes)

    encoder, open_to = small_encoder(), (0, Gap.OPEN_TO_OBFUSCATIONS)
    assert missing(encoder, "a boat", german(o="")) is None
    assert missing(encoder, "a boat", german(b="8")) == open_to
    assert missing(encoder, "a boat", german(i="1l")) == open_to
    assert missing(encoder, "a boat", rn.Obfuscations(language="nl")) == open_to
    assert missing(encoder, "a boat", rn.Disguises(language="de")) == (0, Gap.OPEN_TO_DISGUISES)
    for other in (rn.Disguises(), rn.Disguises(rn.Edits(1))):
        assert missing(rn.Encoder.build(WEIGHTS, language="de", surface=other), "a boat", german()) == open_to
