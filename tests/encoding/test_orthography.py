"""Words are read as the word list wrote them, and every typo of such a word is still covered."""

import dataclasses
import functools
import json
import pickle
import random
import unicodedata
from collections import Counter
from pathlib import Path

import pytest
import wordfreq

import robustnlp as rn
from robustnlp.encoding import _encoder_file
from robustnlp.surfaces._languages import LANGUAGES
from tests.reference.text import attacks, ed1
from tests.sentences import FRENCH, SENTENCES
from tests.worlds import random_model

pytestmark = pytest.mark.filterwarnings("ignore:the model (is constant|does no better)", "ignore:.*hides or drops")
FIXTURE = Path(__file__).parents[1] / "fixtures" / "encoder-v3.bin"
WORDS = {"ami": 50, "amie": 9, "été": 40, "il": 90, "ai": 60, "a": 99, "lui": 70, "ému": 3, "la": 80, "l": 85}


@pytest.fixture
def unclustered(monkeypatch):
    """Builds from a list of the tokens that wordfreq makes of a text, as its own lists were made."""

    def build(language, text, **options):
        usual = unicodedata.normalize("NFC", text).replace("\u0301", "").replace("’", "'")
        listed = dict.fromkeys(wordfreq.lossy_tokenize(usual, language), 1e-4)
        monkeypatch.setattr(wordfreq, "get_frequency_dict", lambda *_, **__: listed)
        return rn.Encoder.build(language=language, gamma=1, **options), listed

    return build


def letters(text):
    return "".join(filter(str.isalpha, unicodedata.normalize("NFD", text.casefold())))


def test_every_language_has_its_sentences():
    assert set(SENTENCES) == set(LANGUAGES)


@pytest.mark.parametrize("language", LANGUAGES)
def test_no_word_is_lost_in_either_unicode_form(language, unclustered):
    text = SENTENCES[language]
    encoder, listed = unclustered(language, text)
    encodings = encoder.encode([text, *(unicodedata.normalize(form, text) for form in ("NFC", "NFD"))])
    assert "[MASK]" not in encodings[0]
    assert encodings[0] == encodings[1] == encodings[2]
    assert letters("".join(dict.fromkeys(wordfreq.lossy_tokenize(encodings[0], language)))) == letters("".join(listed))


@pytest.mark.parametrize("surface", [rn.ED1(), rn.Permutation(), rn.Edits(1), rn.Disguises(rn.ED1())], ids=repr)
def test_an_elided_word_shows_its_verb_on_every_surface(surface, unclustered):
    encoder, _ = unclustered("fr", " ".join(FRENCH), surface=surface)
    assert "[MASK]" not in " ".join(encoder.encode(FRENCH))
    liked, loathed = encoder.encode(["J'adore ce film", "J'abhorre ce film"])
    assert (liked[2:], loathed[2:]) == ("adore ce film", "abhorre ce film")


def test_the_default_french_encoder_tells_love_from_loathing():
    encoder = rn.Encoder.build(language="fr")
    assert "[MASK]" not in " ".join(encoder.encode(FRENCH))
    assert encoder.encode("J'adore ce film") != encoder.encode("J'abhorre ce film")


@pytest.mark.parametrize(
    ("language", "words"),
    [
        ("en", "it's i'm i've he's we'd i'll o'clock y'all ma'am"),
        ("fr", "c'est j'ai n'est d'un d'une qu'il s'est l'homme aujourd'hui"),
        ("it", "c'è l'ha un'altra dell'anno"),
        ("ca", "d'un s'ha l'any"),
        ("bn", "না করা কথা"),
    ],
)
def test_the_commonest_words_have_one_encoding(language, words):
    assert rn.Encoder.build(language=language, decoder=None, size=30_000).reach(words).count == 1


def test_a_contraction_that_the_corpus_sets_apart_has_one_encoding():
    encoder = rn.Encoder.build(corpus=["we ca n't go"] * 9, surface=rn.ED1("whitespace"), size=5000)
    assert list(encoder.reach("ca n't")) == ["ca n't"]


def test_only_a_much_commoner_word_takes_an_elision_for_its_typo():
    encoder = rn.Encoder.build({"c'est": 50, "et": 900, "t'aimme": 1, "aime": 900}, language="fr", gamma=1)
    assert encoder.encode("c'et t'aime") == "c'est t'aime"


def test_a_file_from_before_typos_came_first_still_cuts_at_the_apostrophe(tmp_path):
    content = rn.Encoder.build({"c'est": 50, "et": 900}, language="fr")._stages.content
    older = dataclasses.replace(content, orthography=dataclasses.replace(content.orthography, typos_first=False))
    (tmp_path / "encoder").write_bytes(_encoder_file.to_bytes(older))
    assert b"typos_first" not in (tmp_path / "encoder").read_bytes()
    assert rn.Encoder.load(tmp_path / "encoder").encode("c'et") == "c'et"


def test_a_typo_anywhere_in_an_elided_word_is_undone():
    encoder = rn.Encoder.build({"abhorre": 1, "ailleurs": 1}, language="fr", case="keep")
    assert list(encoder.reach("J'abhorre qu’ailleurs")) == ["J'abhorre qu'ailleurs"]
    assert encoder.encode("J'ABHORRE") == "J'ABHORRE"
    assert rn.Encoder.build({"est": 9000, "ast": 1, "art": 9}, language="fr", gamma=1).encode("c'ast l'art") == (
        "c'est l'art"
    )


def test_elisions_are_read_as_by_trying_every_pair_of_words():
    encoder = rn.Encoder.build(WORDS, language="fr", gamma=1, surface=rn.ED1(alphabet="aeilé"))
    typos = functools.partial(ed1, alphabet="aeilé")
    heads, vowel_words = encoder._stages.content.orthography.elided, [word for word in WORDS if word[0] in "aéi"]
    compounds = {f"{head}'{word}": WORDS[word] for head in heads for word in vowel_words}
    spellings = {word: typos(word) for word in WORDS | compounds}
    for typed in set().union(*(spellings[word] for word in compounds if word[0] in "lq")):
        listed, elided = ([word for word in words if typed in spellings[word]] for words in (WORDS, compounds))
        sources = [typed] if typed in spellings else listed or elided
        weights = WORDS | compounds
        assert weights[encoder.encode(typed)] == max(map(weights.get, sources)), typed


def test_a_corpus_is_counted_as_the_encoder_reads_it():
    corpus = ["l'e\u0301cureuil dort", "L'abricot d'Anne"]
    encoder = rn.Encoder.build({"about": 9, "l": 9}, language="fr", corpus=corpus, gamma=0, confidence=0)
    assert {"écureuil", "abricot", "anne"} <= {word for cluster in encoder.clusters() for word in cluster}
    assert encoder.encode("qu'écureuil") == "qu'écureuil"
    clusters, weights = [["all", "ail"], ["ami", "ai"]], {"all": 1, "ail": 9, "ami": 1, "ai": 9}
    shared = rn.Encoder.from_clusters(clusters, weights, language="it", decoder="ngram")
    assert shared.encode("all'ami") == "all'ai"
    assert rn.Encoder.build({"a": 1}, language="tr", corpus=["IŞIK İyi"]).encode("ışık iyi") == "ışık iyi"


def test_turkish_capitals_keep_their_dots_and_are_decoded():
    weights, corpus = {"iyi": 9, "iri": 1, "ışık": 1, "bir": 5}, ["bir iri", "bir iri ışık", "bir iri, bir iri"]
    encoder = rn.Encoder.build(weights, language="tr", corpus=corpus, case="keep", gamma=0, confidence=0)
    assert encoder.cluster("iri") == ["iyi", "iri"]
    assert encoder.encode("BİR İri Işık") == "BİR İri Işık"


def test_the_papers_preset_and_ones_own_english_words_are_read_as_typed(unclustered):
    assert unclustered("fr", "j'adore", preset="jones2020")[0].encode("j'adore") == "[MASK]"
    assert rn.Encoder.build({"café": 1, "all": 1}).encode("cafe\u0301 y'all") == "[MASK] [MASK]"


PIECES = {
    "fr": ("aeé", ["a", "e", "é", "e\u0301", "l", "l'", "qu’", "'", "\u0301", "É", "\u02bc"]),
    "de": ("sß", ["s", "ss", "ß", "o\u0308", "ö", "o", "S", "\u0323"]),
    "ar": ("اب", ["ا", "ب", "ل", "\u064e", "\u064e\u0651", "\u0640", "\u0654", "أ", "ﻻ"]),
    "tr": ("ıi", ["ı", "i", "I", "İ", "I\u0307", "a", "a'"]),
    "bn": ("\u09be\u09c7", ["ক", "\u09c7", "\u09be", "\u09cb", "\u09dc", "ড", "\u09bc"]),
    "sh": ("jl", ["l", "j", "љ", "ј", "ъ", "ь", "a"]),
    "el": ("σς", ["σ", "ς", "Σ", "α", "α\u0301", "ά"]),
}


def marked_world(seed):
    """Short words in the lexicon, so that texts are often too long for any owner until their marks are gone."""
    generator = random.Random(seed)
    language = generator.choice(["fr", *PIECES])
    alphabet, pieces = PIECES[language]

    def word(most):
        return "".join(generator.choices(pieces, k=generator.randint(1, most)))

    def surface():
        split = generator.choice(["words", "words", "whitespace"])
        return generator.choice([rn.Permutation(split), rn.ED1(split, alphabet=alphabet)])

    longest = generator.choice([2, 4])
    listed = (wordfreq.preprocess.preprocess_text(word(longest), language) for _ in range(12))
    weights = {entry: generator.randint(1, 5000) for entry in listed if entry.isalpha()} | {"a": 1}
    own = surface()
    options = {"gamma": generator.choice([0, 0.3, 1]), "case": generator.choice(["lower", "keep"]), "threads": 1}
    encoder = rn.Encoder.build(weights, language=language, surface=own, **options)
    return generator, word, list(weights), encoder, generator.choice([own, own, surface()])


def test_reach_is_what_every_spelling_encodes_to():
    sizes = Counter()
    for seed in range(250):
        generator, word, listed, encoder, surface = marked_world(seed)
        for _ in range(6):
            known = generator.choice(listed)
            text = generator.choice([word(5), f"qu'{known}", f"l'{known}", unicodedata.normalize("NFD", known)])[:7]
            if isinstance(surface, rn.ED1) and generator.random() < 0.3:
                marks = "\u064e" if encoder.language == "ar" else "\u0332"
                text = generator.choice(["", "lorsqu'"]) + known + marks * generator.randint(1, 20)
            reach = set(encoder.reach(text, surface=surface))
            assert reach == set(encoder.encode(list(attacks(text, surface)))), (seed, text)
            sizes[min(len(reach), 3)] += 1
    assert min(sizes[size] for size in (1, 2, 3)) > 50, sizes


def test_verdicts_on_marked_words_agree_with_trying_every_attack():
    verdicts = Counter()
    for seed in range(250, 330):
        generator, word, listed, encoder, surface = marked_world(seed)
        classifier = rn.Classifier(random_model(seed, 2, 0.4), encoder=encoder)
        texts = [f"{word(3)[:4]} l'{generator.choice(listed)[:2]}", (word(3)[:4], word(3)[:4])]
        budget = generator.choice([None, 1])
        for example in rn.certify(classifier, texts, surface=surface, budget=budget, progress=False).examples:
            typed = [text for text, cost in attacks(example.text, surface).items() if cost <= (budget or cost)]
            assert example.verdict == ("certified" if len(set(classifier.predict(typed))) == 1 else "broken"), seed
            verdicts[example.verdict] += 1
    assert min(verdicts["certified"], verdicts["broken"]) > 15


@pytest.mark.parametrize("extra", range(4))
def test_the_longest_words_that_have_an_owner_are_not_passed_over(extra):
    encoder = rn.Encoder.build({"avenue": 1}, language="it")
    text = f"ciascun'aven{'x' * extra}ue"
    assert set(encoder.reach(text)) == set(encoder.encode(list(attacks(text, encoder.surface))))


def test_long_words_still_need_no_listing_against_permutations():
    weights = {"straßenverkehrsordnung": 2, "anticonstitutionnellement": 1, "ışıklandırılmış": 1}
    texts = {"de": "Straßenverkehrsordnung", "fr": "l'anticonstitutionnellement", "tr": "Işıklandırılmış"}
    for language, text in texts.items():
        encoder = rn.Encoder.build(weights, language=language, surface=rn.Permutation())
        assert [encoding.casefold()[1:] for encoding in encoder.reach(text)] == [text.casefold()[1:]]
        assert list(encoder.reach("abcdefghijklmnopqrstuvwxyz" * 2)) == ["[MASK]"]


def test_a_version_3_file_gives_the_output_that_it_always_gave():
    encoder = rn.Encoder.load(FIXTURE)
    assert encoder.encode(["L'e\u0301te\u0301 qu'ixl", "un ami", ("un ami", "j'ai")]) == [
        "l'été qu'il",
        "un ami",
        ("un ai", "j'ai"),
    ]
    assert pickle.loads(pickle.dumps(encoder)).fingerprint == FIXTURE.read_bytes()[-32:].hex()


@pytest.mark.parametrize(
    "change",
    [
        {"pairs": {"decoded": "apart", "confidence": 0.0}},
        {"pairs": {"decoded": "together", "confidence": 2.0}},
        {"elided": ["l'"]},
        {"elided": ["toolongbyfar"]},
        {"elided": [""]},
        {"elided": [7]},
        {"forms": {"é": "four"}},
        {"forms": {"a": "b"}},
        {"forms": {"é": "\ud800"}},
        {"accents": {"e": "é"}},
        {"stems": True},
        {"typos_first": False},
    ],
    ids=json.dumps,
)
def test_a_version_3_setting_that_is_not_understood_is_refused(change, tmp_path):
    header, sections = _encoder_file.CONTAINER.unpack(FIXTURE.read_bytes())
    header |= change if "pairs" in change else {"orthography": header["orthography"] | change}
    (tmp_path / "encoder").write_bytes(_encoder_file.CONTAINER.pack(3, header, sections))
    with pytest.raises(ValueError, match=r"malformed|character table"):
        rn.Encoder.load(tmp_path / "encoder")


def test_a_file_without_an_orthography_reads_words_as_typed(tmp_path):
    content = dataclasses.replace(rn.Encoder.load(FIXTURE)._stages.content, orthography=None)
    (tmp_path / "encoder").write_bytes(_encoder_file.to_bytes(content))
    assert rn.Encoder.load(tmp_path / "encoder").encode("l'été") == "[MASK]"
