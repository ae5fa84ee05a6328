import dataclasses
import hashlib
import pickle
import random
import re
from pathlib import Path

import pytest
import wordfreq

import robustnlp as rn
from robustnlp.encoding import _encoder_file
from robustnlp.surfaces._fold import Fold
from robustnlp.surfaces._languages import LANGUAGES, letters_of
from tests.reference.text import ed1

WEIGHTS = {"you": 9, "idiot": 5, "good": 4, "fine": 3, "don't": 2, "00": 1}
LETTERS_ONLY = {word: weight for word, weight in WEIGHTS.items() if word != "00"}
SYNONYMS = rn.Substitutions({"good": ["fine", "great", "not bad"], "fine": ["good"]})
SURFACES = [
    rn.ED1(edit_first=True),
    rn.ED1(alphabet="keyboard"),
    rn.ED1(alphabet="any"),
    rn.Edits(2),
    SYNONYMS,
    rn.Disguises(),
    rn.Disguises(rn.Permutation()),
    rn.Disguises(rn.Edits(1)),
    rn.Disguises(SYNONYMS),
]
TEXT = "You 1diоt, it’s GREAT… 42 id iot!"


@pytest.mark.parametrize(
    ("surface", "expected"),
    [
        (rn.Edits(1), "you idiot [MASK] [MASK] 00 [MASK] [MASK]"),
        (rn.Disguises(), "you 1diot, it's great… 42 id iot!"),
        (SYNONYMS, "you 1diоt, it’s good… 42 id iot!"),
    ],
)
def test_what_each_writes(surface, expected):
    weights = WEIGHTS if isinstance(surface, rn.Edits) else LETTERS_ONLY
    assert rn.Encoder.build(weights, surface=surface, gamma=0, decoder=None).encode(TEXT) == expected


@pytest.mark.parametrize("seed", range(20))
def test_owners_equal_their_twin_when_ends_are_edited(seed):
    generator = random.Random(seed)
    words = list(dict.fromkeys("".join(generator.choices("abc", k=generator.randint(1, 5))) for _ in range(12)))
    ends = generator.choice([(True, True), (True, False), (False, True)])
    surface = rn.ED1(alphabet="ab", edit_first=ends[0], edit_last=ends[1])
    encoder = rn.Encoder.build({word: 100 - rank for rank, word in enumerate(words)}, surface=surface)
    for typed in {typo for word in words for typo in ed1(word, "abc", True, True)} - {""}:
        owners = [word for word in words if typed in ed1(word, "ab", *ends)]
        assert encoder.encode(typed) == (typed if typed in words else owners[0] if owners else "[MASK]")


def test_synonyms_merge_when_that_lowers_the_objective():
    surface, weights = rn.Substitutions({"good": ["fine"], "fine": ["good"]}), {"good": 1, "fine": 1}
    # Merging costs half of gamma, and saves one encoding for each word.
    assert rn.Encoder.build(weights, surface=surface, gamma=0.66).clusters() == [["fine", "good"]]
    apart = rn.Encoder.build(weights, surface=surface, gamma=0.67)
    assert apart.clusters() == [["fine"], ["good"]]
    assert apart.objective.stability == 2


@pytest.mark.parametrize("language", ["en", "de"])
@pytest.mark.parametrize("surface", SURFACES, ids=repr)
def test_each_is_saved_pickled_and_explained(surface, language, tmp_path):
    encoder = rn.Encoder.build(LETTERS_ONLY, surface=surface, language=language, corpus=["So good, YOU"], gamma=0.2)
    encoder.save(tmp_path / "encoder")
    for copy in (rn.Encoder.load(tmp_path / "encoder"), pickle.loads(pickle.dumps(encoder))):
        assert (copy, copy.surface, copy.language) == (encoder, encoder.surface, language)
        assert copy.encode(TEXT) == encoder.encode(TEXT)
    assert [word.output for word in encoder.explain("you idiot")] == encoder.encode("you idiot").split()
    assert encoder.objective.stability >= 1 - 1e-9
    assert "idiot" in encoder.cluster("IDIOT")


def test_a_stored_encoder_keeps_its_output_and_its_own_disguises():
    encoder = rn.Encoder.load(Path(__file__).parents[1] / "fixtures" / "encoder-v1-fold.bin")
    assert encoder.encode("Y0U, ιdiot: scho\u0308n 77") == "you idiot schön 00"
    assert encoder.surface == rn.Disguises(rn.Edits(1), language="de")
    assert encoder.surface.fold("ιο") == "iο"
    assert encoder.reach("you").count > 1
    with pytest.raises(ValueError, match="not built for these disguises"):
        encoder.reach("you", surface=rn.Disguises())


@pytest.mark.parametrize(
    "fold",
    [
        Fold.of({" ": ""}, {}),
        Fold.of({"\n": "a"}, {}),
        Fold.of({}, {(" ", "\u0308"): "a"}),
        Fold.of({"a": "\ud800"}, {}),
        Fold(b"\0" * 32, b""),
        Fold(b"\0" * 15, b""),
        Fold(b"", b"\0" * 8),
        Fold(b"", b"", "ba"),
    ],
)
def test_a_fold_that_would_void_certificates_is_refused(fold, tmp_path):
    content = rn.Encoder.build(LETTERS_ONLY, surface=rn.Disguises())._stages.content
    (tmp_path / "encoder").write_bytes(
        _encoder_file.to_bytes(dataclasses.replace(content, reading=dataclasses.replace(content.reading, fold=fold)))
    )
    with pytest.raises(ValueError, match="malformed"):
        rn.Encoder.load(tmp_path / "encoder")


@pytest.mark.parametrize(
    ("old", "new"), [(b'"Edits"', b'"Edist"'), (b'"k": 1', b'"k": 0'), (b'"de"', b'"xx"'), (b'"k"', b'"z"')]
)
def test_a_purpose_that_is_not_understood_is_refused(old, new, tmp_path):
    body = _encoder_file.to_bytes(rn.Encoder.build(WEIGHTS, surface=rn.Edits(1), language="de")._stages.content)[
        :-32
    ].replace(old, new)
    (tmp_path / "encoder").write_bytes(body + hashlib.sha256(body).digest())
    with pytest.raises(ValueError, match="malformed"):
        rn.Encoder.load(tmp_path / "encoder")


def test_every_language_of_wordfreq_is_served_or_refused_with_a_reason():
    for language in wordfreq.available_languages():
        if language in LANGUAGES:
            common = [word for word in wordfreq.top_n_list(language, 300, "small") if not re.search(r"[\d'.-]", word)]
            spelt = [word for word in common if set(word) <= set(letters_of(language))]
            assert len(spelt) >= 0.95 * len(common), language
        else:
            with pytest.raises(ValueError, match="spaces"):
                rn.Encoder.build(language=language)


@pytest.mark.parametrize(
    ("language", "typo", "word"),
    [("de", "Strüaße", "straße"), ("ru", "спасжбо", "спасибо"), ("el", "κόσψμος", "κόσμος")],
)
def test_a_language_brings_its_words_and_its_letters(language, typo, word):
    encoder = rn.Encoder.build(language=language, size=5000, gamma=1)
    assert encoder.encode(typo) == word
    assert encoder.surface.allows(word, typo.lower())
    assert "symspellpy" not in rn.Encoder.build({word: 1}, language=language).credit
    classifier = rn.Classifier(lambda texts: [[0, 1]] * len(texts), encoder=encoder)
    assert letters_of(language) in rn.certify(classifier, [word], progress=False).surface
    with pytest.warns(UserWarning, match="writes only a-z"):
        assert rn.certify(classifier, [word], surface=rn.ED1(), progress=False).surface == rn.ED1().description


def test_german_typos_under_disguises_stay_with_their_word():
    encoder = rn.Encoder.build({"wetter": 1}, surface=rn.Disguises(rn.ED1()), language="de")
    assert list(encoder.reach("Wetter")) == ["wetter"]
    assert encoder.surface.allows("Wetter", "WÄTTER")


def test_settings_that_contradict_each_other():
    with pytest.raises(ValueError, match="discards case"):
        rn.Encoder.build(WEIGHTS, surface=rn.Edits(1), case="keep")
    with pytest.raises(ValueError, match="build with that language too"):
        rn.Encoder.build(WEIGHTS, surface=rn.Disguises(language="ru"))
