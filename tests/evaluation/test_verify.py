import itertools
import random
import zlib

import pytest
import transformers
from hypothesis import given
from hypothesis import strategies as st

import robustnlp as rn
from robustnlp.surfaces._surface import threat_of
from tests.small_transformers import small_model, small_tokenizer
from tests.worlds import figure_two

pytestmark = pytest.mark.filterwarnings("ignore:the model (is constant|does no better)")

WORDS = ["at", "about", "aunt", "abet", "abrupt"]
TEXTS = [" ".join(words) for size in (1, 2) for words in itertools.product(WORDS, repeat=size)]
PIECES = ["wabw", "awwb", "a", *"'’ \n.@1_ﬁé\u0301\u200b", "://", "/"]
SYMMETRIC = [
    rn.Obfuscations(),
    rn.WordEdits(2),
    rn.Disguises(),
    rn.Edits(1),
    rn.Edits(2),
    rn.Permutation("whitespace"),
    rn.Permutation(),
]


def arbitrary(texts):
    """Says the second class to about one text in six."""
    return [[0.5, zlib.crc32(repr(text).encode()) % 6 == 0] for text in texts]


@pytest.mark.parametrize("budget", [None, 1])
def test_it_agrees_with_predict_and_with_trying_every_spelling(budget, capsys):
    classifier, surface = rn.Classifier(arbitrary, encoder=figure_two()), rn.ED1(alphabet="abu")
    answers = rn.verify(classifier, TEXTS, surface, budget=budget)
    assert [answer.prediction for answer in answers] == classifier.predict(TEXTS).tolist()
    for text, answer in zip(TEXTS, answers, strict=True):
        words, spellings = text.split(), list(itertools.product(*map(surface.spellings, text.split())))
        costs = [sum(map(str.__ne__, words, spelling)) for spelling in spellings]
        others = classifier.predict([" ".join(spelling) for spelling in spellings])
        most = min(len(words), budget or len(words))
        cheapest = min((c for c, other in zip(costs, others, strict=True) if other != answer.prediction), default=9)
        assert (answer.certified, answer.radius) == (cheapest > most, min(cheapest - 1, most))
        assert not answer.covers_originals
    assert {answer.certified for answer in answers} == {True, False}
    assert capsys.readouterr() == ("", "")


def test_an_answer_that_was_not_attacked_is_never_certified():
    classifier = rn.Classifier(arbitrary, encoder=figure_two())
    for whole, answer in zip(rn.verify(classifier, TEXTS), rn.verify(classifier, TEXTS, protect=1), strict=True):
        assert (answer.certified, answer.radius) == ((whole.certified, whole.radius) if whole.prediction else (0, None))
    several = rn.Classifier(lambda texts: [[1, "u" in text] for text in texts], thresholds=0.5)
    options = {"surface": rn.Substitutions({"at": ["aunt"]}), "protect": [0, 1]}
    answers = rn.verify(several, ["at", "aunt"], **options)
    assert [(answer.prediction, answer.certified) for answer in answers] == [((1, 0), False), ((1, 1), True)]


def test_what_cannot_be_finished_or_trusted_is_not_certified():
    steady = rn.Classifier(lambda texts: [[0, 1]] * len(texts))
    assert [rn.verify(steady, "about", rn.ED1(), limit=n)[0].certified for n in (10, 1000)] == [False, True]
    with pytest.raises(ValueError, match="hold NaN"):
        rn.verify(rn.Classifier(lambda texts: [[0, float("nan")]] * len(texts)), "a", rn.ED1())
    (close,) = rn.verify(rn.Classifier(lambda texts: [[0, 1e-6]] * len(texts)), "a", rn.ED1())
    assert (close.prediction, close.certified, close.radius) == (1, False, None)
    generator = random.Random(0)
    noisy = rn.Classifier(lambda texts: [[generator.random(), 5] for _ in texts], encoder=figure_two())
    for _ in range(2):
        with pytest.warns(UserWarning, match="the model is random"):
            assert not any(answer.certified for answer in rn.verify(noisy, TEXTS))


def test_a_text_with_one_encoding_costs_one_call_after_the_first():
    calls = []
    classifier = rn.Classifier(lambda texts: calls.append(len(texts)) or arbitrary(texts))
    classifier = classifier.with_encoder(rn.Encoder.build({"a": 1}, surface=rn.Disguises()))
    assert rn.verify(classifier, []) == []
    rn.verify(classifier, ["warm", "up"])
    calls.clear()
    answers = rn.verify(classifier, [*TEXTS, ("a", "pair")])
    assert calls == [len(TEXTS) + 1]
    assert all(answer.certified and answer.covers_originals and answer.radius == 0 for answer in answers)


@pytest.mark.parametrize("surface", SYMMETRIC)
@given(st.lists(st.sampled_from(PIECES), max_size=7).map("".join), st.integers(0, 1000))
def test_a_symmetric_surface_can_undo_any_attack(surface, text, seed):
    assert threat_of(surface).is_symmetric
    assert surface.allows(surface.sample(text, seed), text)


@pytest.mark.parametrize(
    ("surface", "text", "attacked"),
    [
        (rn.ED1(), "won't", "wont"),
        (rn.ED1("whitespace", edit_first=True, edit_last=True, alphabet="any"), "abcd", "a cd"),
        (rn.Edits(1, alphabet="ab"), "ac", "a"),
        (rn.Disguises(rn.Edits(1)), "fx", "ﬁ"),
        (rn.Disguises(rn.Permutation("whitespace")), "aifa", "aﬁa"),
        (rn.Obfuscations(rn.Edits(1)), "fx", "f i i"),
        (rn.Padding(), "a", "a b"),
        (rn.Substitutions({"at": ["aunt"]}), "at", "aunt"),
    ],
)
def test_the_others_cannot_and_cover_no_originals(surface, text, attacked):
    assert surface.allows(text, attacked)
    assert not surface.allows(attacked, text)
    assert not threat_of(surface).is_symmetric


def test_under_a_symmetric_surface_no_attack_that_worked_is_covered():
    classifier = rn.Classifier(lambda texts: [[0.5, text.startswith("abr")] for text in texts])
    surface, originals = rn.Permutation("whitespace"), ["abrupt", "about", "arbupt at"]
    outcomes = set()
    for original, answer in zip(originals, classifier.predict(originals), strict=True):
        for arrived in rn.verify(classifier, surface.spellings(original), surface):
            outcomes.add((arrived.covers_originals, arrived.prediction == answer))
    assert outcomes == {(True, True), (False, True), (False, False)}


def test_an_answer_has_its_label_its_score_and_a_reason():
    surface = rn.Substitutions({"at": ["aunt"]})
    chances = rn.Classifier(lambda texts: [[0.2, 0.8] if "u" in text else [0.7, 0.3] for text in texts])
    several = rn.Classifier(lambda texts: [[0.9, 0.1, 0.6]] * len(texts), thresholds=0.5, classes=["x", "y", "z"])
    assert [(a.label, a.score, a.reason) for a in rn.verify(chances, ["at", "aunt"], surface)] == [
        ("0", 0.7, "broken"),
        ("1", 0.8, None),
    ]
    assert rn.verify(chances, ["abet"], surface, protect=1)[0].reason == "unprotected"
    assert [(a.label, a.score) for a in rn.verify(several, ["at"], surface)] == [(("x", "z"), (0.9, 0.6))]
    model, tokenizer = small_model().eval(), small_tokenizer()
    (answer,) = rn.verify(rn.Classifier(model, tokenizer), ["about"], surface)
    (shown,) = transformers.pipeline("text-classification", model, tokenizer=tokenizer)("about")
    assert {"label": answer.label, "score": pytest.approx(answer.score)} == shown


def test_half_an_emoji_fails_no_text():
    classifier = rn.Classifier(arbitrary, encoder=figure_two())
    cut, mended = (
        ["at", "about \ud83d", ("at", "\ude00"), "\ud83d\ude00"],
        ["at", "about \ufffd", ("at", "\ufffd"), "😀"],
    )
    assert rn.verify(classifier, cut) == rn.verify(classifier, mended)
    assert classifier.predict(cut).tolist() == classifier.predict(mended).tolist()
    assert figure_two().encode(cut[1]) == figure_two().encode(mended[1])


def test_mistakes_are_named():
    with pytest.raises(ValueError, match="verify takes a Classifier"):
        rn.verify(arbitrary, ["a"])
    with pytest.raises(ValueError, match="has no encoder"):
        rn.verify(rn.Classifier(arbitrary), ["a"])
    with pytest.raises(ValueError, match="corrector cannot be certified"):
        rn.verify(rn.Classifier(arbitrary, corrector=str.lower), ["a"], rn.ED1())


def test_a_model_that_depends_on_its_batch_is_found_after_calls_with_one_text():
    def by_the_longest(texts):
        return [[0.5, len(text) < max(map(len, texts))] for text in texts]

    classifier = rn.Classifier(by_the_longest, encoder=figure_two())
    assert all(rn.verify(classifier, "at")[0].certified for _ in range(20))
    with pytest.warns(UserWarning, match="the model is random"):
        assert not any(answer.certified for answer in rn.verify(classifier, ["at", "at at at"]))
