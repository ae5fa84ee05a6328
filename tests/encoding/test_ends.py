"""An encoder that keeps an unknown word's first and last character: its output, its file, and its certificates."""

import functools
import pickle
from collections import Counter

import pytest

import robustnlp as rn
from robustnlp.encoding._encoder_file import CONTAINER
from tests.evaluation import test_soundness, test_window_soundness
from tests.models import test_truncation
from tests.reference.encoding import Lexicon
from tests.reference.text import attacks
from tests.small_transformers import small_tokenizer
from tests.worlds import random_text, random_world

pytestmark = pytest.mark.filterwarnings(
    "ignore:the model (is constant|does no better)", "ignore:.*(encoder's corpus|cannot read|hold NaN|hides or drops)"
)
WEIGHTS = {"at": 9, "rome": 5}


@pytest.fixture
def every_encoder_keeps_ends(monkeypatch):
    monkeypatch.setattr(rn.Encoder, "build", functools.partial(rn.Encoder.build, ends=True))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, "v[MASK]i, at é 1990 rome"),
        ({"case": "keep"}, "V[MASK]i, at É 1990 Rome"),
        ({"surface": rn.ED1("whitespace")}, "v[MASK], at é 1[MASK]0 rome"),
    ],
)
def test_what_is_written(options, expected):
    assert rn.Encoder.build(WEIGHTS, ends=True, **options).encode("Velletri, at É 1990 Rxme") == expected


@pytest.mark.usefixtures("every_encoder_keeps_ends")
def test_the_output_and_the_reach_are_those_of_the_slow_twin():
    for seed in range(300):
        generator, weights, encoder, surface = random_world(seed)
        twin, clusters = Lexicon(weights, encoder.surface), encoder.clusters()
        text = random_text(generator, weights, surface, 150)
        expected = {twin.encode(attack, clusters, encoder.case, ends=True) for attack in attacks(text, surface)}
        assert set(encoder.reach(text, surface=surface)) == expected, seed


def test_they_add_no_encodings_unless_the_attacker_may_edit_them():
    encoder = rn.Encoder.build(WEIGHTS, ends=True)
    for word in ("Velletri", "V" + "e" * 200 + "i"):
        assert list(encoder.reach(word)) == ["v[MASK]i"]
        assert {"x[MASK]i", "e[MASK]i"} < set(encoder.reach(word, surface=rn.ED1(edit_first=True)))
        assert "v[MASK]x" in encoder.reach(word, surface=rn.ED1(edit_last=True))


def test_an_explanation_shows_them_and_they_are_no_recovered_words():
    encoder = rn.Encoder.build({"a": 9, "rome": 5}, ends=True)
    assert [word.output for word in encoder.explain("Aosta, a Rome")] == ["a[MASK]a", "a", "rome"]
    classifier = rn.Classifier(lambda texts: [[1, 0]] * len(texts), encoder=encoder)
    assert rn.certify(classifier, ["Aosta, Rome"], progress=False).words_recovered == (1, 2)
    assert [answer.reason for answer in rn.verify(classifier, ["Aosta", "Rome", "Rome 你好吗"])] == [
        "unread",
        None,
        "unread",
    ]


@pytest.mark.parametrize(
    "surface",
    [rn.ED1(edit_first=True), rn.Edits(1), rn.Disguises(rn.ED1()), rn.Substitutions({"a": ["b"]}), rn.Obfuscations()],
)
def test_other_surfaces_refuse_them(surface):
    with pytest.raises(ValueError, match="ends=True needs a surface that keeps"):
        rn.Encoder.build(WEIGHTS, surface=surface, ends=True)


@pytest.mark.parametrize("decoder", [None, "ngram"])
def test_only_such_an_encoder_needs_format_4(decoder, tmp_path):
    encoder, plain = (rn.Encoder.build(WEIGHTS, decoder=decoder, ends=ends) for ends in (True, False))
    encoder.save(tmp_path / "file")
    for copy in (rn.Encoder.load(tmp_path / "file"), pickle.loads(pickle.dumps(encoder))):
        assert copy == encoder != plain
        assert copy.encode("Ostia") == "o[MASK]a"
    assert CONTAINER.version_of((tmp_path / "file").read_bytes()) == 4 > CONTAINER.version_of(plain.__getstate__())


@pytest.mark.parametrize(("surface", "ends"), [(rn.ED1(), False), (rn.ED1(), 1), (rn.Edits(1), True)])
def test_a_file_whose_ends_make_no_sense_is_refused(surface, ends, tmp_path):
    header, sections = CONTAINER.unpack(rn.Encoder.build(WEIGHTS, surface=surface).__getstate__())
    (tmp_path / "file").write_bytes(
        CONTAINER.pack(4, {"orthography": {}, "pairs": {}, **header, "ends": ends}, sections)
    )
    with pytest.raises(ValueError, match="header is malformed"):
        rn.Encoder.load(tmp_path / "file")


@pytest.mark.usefixtures("every_encoder_keeps_ends")
class TestAgainstBruteForce:
    def test_on_texts_and_pairs(self, decoder):
        verdicts = Counter()
        for seed in range(2000, 2050):
            verdicts.update(test_soundness.check_world(seed, decoder if seed % 2 else None))
        assert min(verdicts["certified"], verdicts["broken"]) >= 5

    def test_with_windows(self):
        verdicts = Counter()
        for seed in range(2000, 2080):
            verdicts.update(test_window_soundness.check_words(seed, "ngram" if seed % 2 else None))
        assert min(verdicts["certified"], verdicts["broken"]) >= 5

    @pytest.mark.parametrize("kind", test_truncation.KINDS)
    def test_with_truncation(self, kind):
        assert test_truncation.count_shortened_reaches(small_tokenizer(kind), range(150)) > 10
        test_truncation.test_verdicts_on_truncated_texts_agree_with_trying_every_attack(kind)
