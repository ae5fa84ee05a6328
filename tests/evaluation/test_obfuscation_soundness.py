"""Certificates, attacks, serving and the command line, behind an encoder for obfuscations."""

import pickle
import random
import zlib
from pathlib import Path

import numpy as np
import pytest
import transformers

import robustnlp as rn
from robustnlp.cli import main
from robustnlp.surfaces._surface import threat_of
from tests.obfuscation import CORPUS, WEIGHTS, hard_text, small_encoder, table_of
from tests.reference.text import edits
from tests.small_transformers import small_model, small_tokenizer

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
ALPHABET = "tuab \u0308"


def fickle(rarity):
    """Changes its mind for one text in so many."""
    return lambda texts: np.array([[1.0, 2.0 * (zlib.crc32(repr(text).encode()) % rarity == 0)] for text in texts])


def check_verdicts(classifier, texts):
    surface = rn.Obfuscations(rn.Edits(1, alphabet=ALPHABET), "de")
    result = rn.certify(classifier, texts, surface=surface, progress=False)
    for text, example in zip(texts, result.examples, strict=True):
        edited = list(edits(table_of(surface).shown(text), ALPHABET, 1))
        answers = classifier.predict([text, *rn.Obfuscations(language="de").sample(edited, seed=0)])
        assert example.verdict == ("certified" if len(set(answers.tolist())) == 1 else "broken")
    return {example.verdict for example in result.examples}


def test_verdicts_with_an_edit_are_brute_forces():
    generator = random.Random(0)
    texts = [hard_text(generator, 6) for _ in range(40)]
    assert check_verdicts(rn.Classifier(fickle(60), encoder=small_encoder()), texts) == {"certified", "broken"}


def test_and_where_the_model_truncates():
    generator = random.Random(0)
    texts = [" ".join(generator.choices(list(WEIGHTS), k=3)) for _ in range(16)]
    classifier = rn.Classifier(small_model().eval(), small_tokenizer(), encoder=small_encoder(), max_length=4)
    assert "certified" in check_verdicts(classifier, texts[:4])
    # The line between the classes is put just past one text, so that others can be pushed over it.
    margins = np.sort(np.diff(classifier.scores(texts)).ravel())
    classifier.model.classifier.bias.data[1] -= float(margins[0] + margins[margins > margins[0] + 0.01][0]) / 2
    assert "broken" in check_verdicts(classifier, texts[:4])


def test_a_proof_takes_one_encoding():
    generator, classifier = random.Random(1), rn.Classifier(fickle(2), encoder=small_encoder())
    texts = [(hard_text(generator, 9), hard_text(generator, 9)) for _ in range(30)]
    result = rn.certify(classifier, texts, progress=False)
    assert {(example.verdict, example.encodings) for example in result.examples} == {("certified", 1)}
    assert "obfuscations of German letters" in " ".join(str(result).split())
    reasons = [example.missed for example in result.examples]
    answers = [(answer.reason, answer.covers_originals) for answer in rn.verify(classifier, texts)]
    assert answers == [(reason, reason is None) for reason in reasons]
    assert reasons.count(None) >= 5
    assert rn.attack(classifier, texts, progress=False).attacked_accuracy == 1


@pytest.mark.parametrize(
    "surface", [rn.Disguises(language="de"), rn.Obfuscations(None, "de", {"b": "8"}), rn.Obfuscations()]
)
def test_what_the_skeleton_does_not_forget_is_never_certified(surface):
    classifier = rn.Classifier(fickle(2), encoder=small_encoder())
    result = rn.certify(classifier, [f"a boat {word}" for word in WEIGHTS], surface=surface, progress=False)
    assert result.counts["certified"] == 0 < result.counts["broken"]


@pytest.mark.parametrize("layer", [rn.Obfuscations, rn.Disguises])
def test_a_surface_does_not_take_the_encoders_language(layer):
    surface = layer()
    encoder = rn.Encoder.build(WEIGHTS, language="de", surface=surface)
    classifier = rn.Classifier(lambda texts: [[0.5, "ü" in text] for text in texts], encoder=encoder)
    assert encoder.surface == layer(language="de")
    assert surface.allows("tute", "tüte")
    assert not encoder.surface.allows("tute", "tüte")
    assert [rn.verify(classifier, ["tut"], named)[0].certified for named in (surface, None)] == [False, True]


def test_a_stored_encoder_is_certified_for_its_own_tables_alone():
    encoder = rn.Encoder.load(Path(__file__).parents[1] / "fixtures" / "encoder-v2.bin")
    classifier, today = rn.Classifier(fickle(2**40), encoder=encoder), rn.Obfuscations(language="de")
    assert today.allows("at", "\u202ea\tt")
    assert encoder.encode("at") != encoder.encode("\u202ea\tt")
    assert [rn.verify(classifier, ["at"], named)[0].certified for named in (today, None)] == [False, True]
    assert threat_of(encoder.surface).has_older_tables
    assert not threat_of(today).has_older_tables


@pytest.mark.parametrize("inner", [None, rn.Edits(1)])
def test_a_bare_model_is_broken_or_unknown(inner):
    texts = ["a tall boat", "\u202etaob a"]
    for rarity, verdict in ((3, "broken"), (2**40, "unknown")):
        result = rn.certify(rn.Classifier(fickle(rarity)), texts, surface=rn.Obfuscations(inner), progress=False)
        assert {example.verdict for example in result.examples} == {verdict}


def test_beam_search_obfuscates_the_words_that_matter_first():
    def spam(texts):
        return np.array([[0.5, ("free" in text.split()) + ("cash" in text.split())] for text in texts], float)

    text, surface = "you can all get some free cash from us today", rn.Obfuscations()
    (example,) = rn.attack(rn.Classifier(spam), [text], [1], rn.BeamSearch(surface), progress=False).examples
    assert surface.allows(text, example.counterexample)
    assert example.counterexample.startswith("you can all get some ")
    assert example.counterexample.endswith(" from us today")


def test_it_is_hardened_saved_and_served(tmp_path):
    model = rn.Classifier(small_model().eval(), small_tokenizer())
    texts = [f"{word} {text}" for word in WEIGHTS for text in CORPUS[:2]]
    options = {"surface": rn.Obfuscations(), "language": "de", "weights": WEIGHTS, "epochs": 1, "progress": False}
    defended = rn.harden(model, texts, [0, 1] * len(WEIGHTS), output=tmp_path / "model", **options)
    assert defended.certificate.certified_accuracy == defended.certificate.clean_accuracy
    loaded = rn.Classifier.from_pretrained(tmp_path / "model")
    assert loaded.encoder == defended.encoder
    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path / "model", trust_remote_code=True)
    assert tokenizer("a b.0.4.t", "NOOOT")["input_ids"] == tokenizer("a boat", "not")["input_ids"]
    assert loaded.predict(["🔥", ""]).tolist() == defended.predict(["", ""]).tolist()


@pytest.mark.parametrize(
    ("flags", "surface"),
    [
        (["--surface", "obfuscations"], rn.Obfuscations(None, "de")),
        (["--edits", "1", "--obfuscations"], rn.Obfuscations(rn.Edits(1), "de")),
        (["--surface", "obfuscations", "--edits", "2"], rn.Obfuscations(rn.Edits(2), "de")),
        (
            ["--surface", "obfuscations", "--read-as", "b=8", "--read-as", "=2"],
            rn.Obfuscations(None, "de", {"b": "8", "": "2"}),
        ),
    ],
)
def test_the_flags_name_it(tmp_path, flags, surface):
    (tmp_path / "weights.tsv").write_text("".join(f"{word}\t{n}\n" for word, n in WEIGHTS.items() if word.isalpha()))
    main(
        [
            "build",
            "--weights",
            str(tmp_path / "weights.tsv"),
            "--language",
            "de",
            "--output",
            str(tmp_path / "e"),
            *flags,
        ]
    )
    assert rn.Encoder.load(tmp_path / "e").surface == surface


def test_the_command_certifies_with_it(tmp_path):
    small_model().save_pretrained(tmp_path / "model")
    small_tokenizer().save_pretrained(tmp_path / "model")
    small_encoder().save(tmp_path / "encoder")
    (tmp_path / "data.csv").write_text("text,label\na boat,0\nnot tall,1\n")
    files = {"model": "model", "encoder": "encoder", "data": "data.csv", "html": "out.html"}
    main(
        ["certify", *(f"--{name}={tmp_path / file}" for name, file in files.items()), "--edits", "1", "--obfuscations"]
    )
    assert "no direction controls" in (tmp_path / "out.html").read_text()


def test_a_checkpoint_tells_two_tables_apart(tmp_path):
    mine = rn.Obfuscations(classes={"🌊": ""})
    assert "These count as letters: 🌊" in mine.description
    encoder = rn.Encoder.build(WEIGHTS, surface=mine)
    classifier = rn.Classifier(lambda texts: [[0.5, "🌊" in text] for text in texts], encoder=encoder)
    options = {"texts": ["a tub"], "checkpoint": tmp_path / "run", "progress": False}
    assert rn.certify(classifier, **options).counts["certified"] == 1
    with pytest.raises(ValueError, match="was different"):
        rn.certify(classifier, surface=rn.Obfuscations(), **options)
    assert mine._threat().tables() != rn.Obfuscations()._threat().tables()


def test_an_encoder_with_a_large_table_of_substitutions_loads_again():
    surface = rn.Obfuscations(rn.Substitutions({"tub": [f"{number} " * 3000 for number in range(120)]}))
    encoder = rn.Encoder.build(WEIGHTS, surface=surface)
    assert pickle.loads(pickle.dumps(encoder)).surface == surface


def test_a_break_is_replayed_beside_a_word_with_too_many_orders_to_list():
    classifier = rn.Classifier(lambda texts: [[0.5, "tbua" in text] for text in texts])
    result = rn.certify(classifier, ["tuba incomprehensibilities"], surface=rn.Obfuscations(rn.Permutation()))
    assert result.counts["broken"] == 1


def test_verify_covers_the_originals_of_any_obfuscation():
    classifier = rn.Classifier(fickle(2), encoder=rn.Encoder.build(WEIGHTS, surface=rn.Obfuscations()))
    texts = [*CORPUS, (CORPUS[0], CORPUS[1])]
    answers = rn.verify(classifier, rn.Obfuscations().sample(texts, seed=0))
    assert [answer.prediction for answer in answers] == classifier.predict(texts).tolist()
    assert all(answer.certified and answer.covers_originals for answer in answers)
