"""What an encoder loses is told: in a warning, once, and in the report. And what it should never write."""

import importlib.metadata
import random
import warnings

import pytest

import robustnlp as rn
from robustnlp.cli import main
from tests.stand_ins import shorten_word_lists

WEIGHTS = {"you": 5, "idiot": 1, "bad": 3, "bed": 2.9, "film": 2}
LOST = "hides or drops"


def constant(texts):
    return [[1, 0]] * len(texts)


def raised_by(call):
    with warnings.catch_warnings(record=True) as raised:
        warnings.simplefilter("always")
        call()
    return [str(warning.message) for warning in raised]


@pytest.mark.parametrize("use", ["encode", "certify"])
@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("𝐲𝐨𝐮 𝐢𝐝𝐢𝐨𝐭", {}),
        ("words that nobody listed", {}),
        ("bad bed bad", {"confidence": 1}),
        ("bad film, это ужас и мрак да", {"surface": rn.Edits(1)}),
        ("这部 电影 糟糕", {"surface": rn.Obfuscations(language="de"), "language": "de"}),
    ],
    ids=["another font", "unlisted", "hidden", "dropped", "no skeleton"],
)
def test_a_large_share_of_lost_words_is_warned_of_whatever_the_cause(use, text, options):
    encoder = rn.Encoder.build(WEIGHTS, **options)
    classifier = rn.Classifier(constant, encoder=encoder)
    call = {
        "encode": lambda: encoder.encode(text),
        "certify": lambda: rn.certify(classifier, [text], progress=False),
    }[use]
    (message,) = raised_by(call)
    assert LOST in message
    assert len(raised_by(call)) == (use == "certify"), "an encoder tells once, and every report"


@pytest.mark.parametrize("texts", [[], [""], ["zzz"], ["you bad zzz film"] * 3, ["[MASK] , [MASK] ."], ["12 :) 7"]])
def test_a_few_lost_words_are_no_cause_for_a_warning(texts):
    encoder = rn.Encoder.build(WEIGHTS | {"mask": 1})
    assert not raised_by(lambda: (encoder.encode(texts), rn.Classifier(constant, encoder=encoder).predict(texts)))


def test_the_report_says_how_many_words_came_back(tmp_path):
    classifier = rn.Classifier(constant, encoder=rn.Encoder.build(WEIGHTS, decoder=None))
    result = rn.certify(classifier, ["You bed, bad film!", ("zzz", "idiot")], progress=False)
    assert result.words_recovered == (4, 6)
    assert "66.7% of 6 checked" in str(result)
    result.save(tmp_path / "result.json")
    assert rn.CertificationResult.load(tmp_path / "result.json").words_recovered == (4, 6)
    assert rn.certify(classifier.with_encoder(None), ["a"], surface=rn.ED1(), progress=False).words_recovered is None


def test_training_texts_can_be_encoded_without_their_own_counts(tmp_path, capsys):
    generator = random.Random(0)
    words = [first + middle + "t" for first in "bcdfg" for middle in "aeiou"]
    corpus, new = ([" ".join(generator.choices(words, k=6)) for _ in range(40)] for _ in range(2))
    encoder = rn.Encoder.build(dict.fromkeys(words, 1), language="de", corpus=corpus, gamma=0, confidence=0)

    def recovered(texts, **options):
        pairs = zip(" ".join(texts).split(), " ".join(encoder.encode(texts, **options)).split(), strict=True)
        return sum(typed == written for typed, written in pairs) / 240

    assert not raised_by(lambda: (recovered(new), recovered(corpus, for_training=True)))
    with pytest.warns(UserWarning, match="for_training=True"):
        assert recovered(corpus) > recovered(new) + 0.2
    assert not raised_by(lambda: recovered(corpus))
    assert recovered(corpus, for_training=True) == pytest.approx(recovered(new), abs=0.1)
    assert encoder.encode(new, for_training=True) == encoder.encode(new)
    encoder.save(tmp_path / "encoder")
    main(["encode", "--encoder", str(tmp_path / "encoder"), "--for-training", *corpus])
    assert capsys.readouterr().out.splitlines() == encoder.encode(corpus, for_training=True)


def test_an_innocent_sentence_does_not_become_obscene(english):
    coarse = english.cluster("sat")[2]
    assert coarse[:2] + coarse[3:] == "sht"
    innocent = ["The cat sat on the mat and the dog ate my food.", "She sat and knitted.", "Folk songs, a fork."]
    assert not {coarse, english.cluster("folk")[0]} & set(" ".join(english.encode(innocent)).split())
    insult = f"{english.cluster('folk')[0]} you"
    assert english.encode(insult) == insult != "folk you"


def test_without_textblob_the_default_encoder_is_built_with_a_warning(monkeypatch):
    shorten_word_lists(monkeypatch)
    find = importlib.metadata.distribution
    monkeypatch.setattr(importlib.metadata, "distribution", lambda name: find(name.replace("textblob", "absent")))
    with pytest.warns(UserWarning, match="textblob"):
        assert rn.Encoder.build().encode("the") == "the"


def test_only_a_general_word_list_merges_less(monkeypatch):
    shorten_word_lists(monkeypatch)
    others = [{"corpus": ["a b"]}, {"weights": WEIGHTS}, {"preset": "jones2020"}, {"surface": rn.Permutation()}]
    assert [rn.Encoder.build(decoder=None, **options).gamma for options in [{}, *others]] == [0.4, 0.3, 0.3, 0.3, 0.3]


def test_a_name_that_holds_a_kept_word_needs_keeping_too():
    for keep, written in ((["moron"], "mrs moron"), (["moron", "moroni"], "mrs moroni")):
        encoder = rn.Encoder.build({"mrs": 9, "a": 9}, keep=keep, surface=rn.Edits(1))
        assert encoder.encode("Mrs Moroni") == written
