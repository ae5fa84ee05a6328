"""What an audit finds and recommends."""

import random
import re

import pytest

import robustnlp as rn
from robustnlp.data._split import split_rows
from robustnlp.results._audit_findings import AuditedAttacker, AuditedDefence, Estimate, share_of
from robustnlp.workflows.audit import _job
from robustnlp.workflows.audit._advice import Bare, advice_for, recommended, shortfall
from tests.workflows.audit.support import CLASSES, SYNONYMS, audit, count_signs, messages, run_advice

pytestmark = pytest.mark.filterwarnings("ignore:.*harmless texts cannot show")

SURFACES = {
    "typos": rn.ED1(),
    "obfuscation": rn.Obfuscations(),
    "edits": rn.Edits(2),
    "synonyms": rn.Substitutions(SYNONYMS),
    "padding": rn.Padding(),
}


def test_every_attacker_breaks_a_brittle_model_inside_its_surface(time):
    model = time.model()
    result = audit(model, *messages(100, signs=2))
    assert list(result.attackers) == list(SURFACES)
    assert (result.clean.value, result.clean.rows) == (1, 50)
    for name, attacker in result.attackers.items():
        assert attacker.attacked.value < 1
        assert attacker.counterexamples
        for example in attacker.counterexamples:
            assert SURFACES[name].allows(example.text, example.counterexample)
            assert model.predict([example.counterexample])[0] != example.label
    assert result.attackers["typos"].defence == "typo encoder"
    assert result.attackers["typos"].helps
    assert "No defence can hold for every class" in result.attackers["padding"].verdict
    assert "--protect" in result.defences["one-sided votes"].skipped


def test_the_recommended_code_gives_the_audits_figures_for_an_encoder(time):
    model, (texts, labels) = time.model(), messages(60)
    result = audit(model, texts, labels)
    certificate = run_advice(result, classifier=model, texts=texts, labels=labels)
    assert result.recommendation.defence.endswith("encoder")
    assert certificate.certified_accuracy == result.recommendation.expected.value
    assert "the data is too small" in result.defences["word votes"].skipped


def test_rows_are_split_at_random_and_copies_stay_on_one_side():
    texts = [str(number % 70) for number in range(100)]
    measured, others = split_rows(texts, 30, seed=1)
    assert len(measured) == 30
    assert measured != sorted(measured)
    assert {texts[row] for row in others} == set(texts) - {texts[row] for row in measured}


def test_nothing_is_recommended_for_a_model_that_no_attack_breaks(time):
    texts, labels = messages(40)
    texts = [f"{text} #{label == 'spam':d}" for text, label in zip(texts, labels, strict=True)]
    result = audit(
        time.model(scores=lambda texts: [[0.5, "#1" in text] for text in texts]), texts, labels, protect="ham"
    )
    assert (result.recommendation.defence, result.recommendation.command) == (None, None)
    assert "Change nothing" in result.recommendation.summary
    assert not any(attacker.helps for attacker in result.attackers.values())


def test_a_defence_with_one_answer_for_all_is_ruled_out_though_it_certifies_most(time):
    def scores(texts):  # The encoders take the capitals away.
        return [[0.5, "PRIZE" in text] if "about" in text else [0, 1] for text in texts]

    labels = ["spam" if row % 10 == 0 else "ham" for row in range(70)]
    result = audit(time.model(scores=scores), [f"about {'PRIZE' * (name == 'spam')}" for name in labels], labels)
    encoder = result.defences["typo encoder"]
    assert encoder.certified["typos"].value == 0.9 > result.attackers["typos"].attacked.interval[1]
    assert "guessing" in encoder.objection
    assert result.recommendation.defence is None


def test_a_defence_that_flags_harmless_texts_is_ruled_out(time):
    def scores(texts):  # The encoders take the capitals away.
        return [[ham, spam + 9 * text.startswith("about")] for text, (ham, spam) in zip(texts, count_signs(texts))]  # noqa: B905

    texts, labels = messages(70)
    texts = [f"{'Every' if row % 8 else 'About'} {text}" for row, text in enumerate(texts)]
    result = audit(time.model(scores=scores), texts, labels, protect="spam")
    assert "raises false positives from 0.0%" in result.defences["typo encoder"].objection
    assert result.recommendation.defence is None
    assert "stays open to typos" in result.recommendation.summary


def share(percent, rows=100):
    return share_of([row < percent * rows / 100 for row in range(rows)])


def defence(loss=0, recall_loss=0, **certified):
    clean, recall = (Estimate(value=-points / 100, interval=(-1, 1), rows=100) for points in (loss, recall_loss))
    figures = {name: share(percent) for name, percent in certified.items()}
    return AuditedDefence(name="votes", description="", certified=figures, clean_change=clean, recall_change=recall)


@pytest.mark.parametrize(
    ("candidate", "attacked", "reason"),
    [
        (defence(edits=40), share(50), "no more is proved"),
        (defence(edits=70), share(40, rows=5), "within the error"),
        (defence(edits=70, loss=31), share(40), "loses more on clean text"),
        (defence(edits=70), None, "not attacked"),
    ],
)
def test_a_defence_helps_only_if_its_gain_is_shown_and_worth_its_cost(candidate, attacked, reason):
    assert reason in shortfall(candidate, "edits", attacked)
    assert shortfall(defence(edits=70, loss=20), "edits", share(40)) is None


def test_a_filter_pays_for_the_recall_that_it_loses_however_rare_the_class():
    assert "loses more on clean text" in shortfall(defence(edits=25, loss=1, recall_loss=29), "edits", share(0))
    assert shortfall(defence(edits=25, loss=1, recall_loss=20), "edits", share(0)) is None


def test_a_loss_against_one_attacker_is_set_against_the_gain_and_is_told():
    rest = {"description": "", "defence": None, "certified": None, "helps": False, "verdict": "", "counterexamples": ()}
    left = {"edits": 90, "padding": 10}
    attackers = {name: AuditedAttacker(name=name, attacked=share(left[name]), **rest) for name in left}
    assert recommended(attackers, [defence(edits=30, padding=50)]) is None
    better = defence(edits=80, padding=90)
    assert recommended(attackers, [defence(edits=80, padding=50), better]) == (better, ("padding",))
    assert "edits only 80.0% is proved" in advice_for(better, ("padding",), attackers, "accuracy", Bare(None, {}))


def test_pairs_and_several_labels_are_audited_without_votes(time):
    texts, labels = messages(12, signs=1)
    pairs = audit(time.model(), [("today", text) for text in texts], labels)
    several = audit(time.model(thresholds=0.9), texts, [[label] for label in labels], protect="spam")
    for result, reason in ((pairs, "pairs"), (several, "multi-label")):
        assert reason in result.defences["word votes"].skipped
        assert result.attackers["typos"].attacked.value < result.attackers["typos"].certified.value == 1
        assert any("data is too small" in warning for warning in result.warnings)
        assert reason in result._repr_html_()


def test_a_random_model_gets_no_certificate(time):
    noise = random.Random(0)
    model = time.model(scores=lambda texts: [[ham + noise.random() / 9, spam] for ham, spam in count_signs(texts)])
    result = audit(model, *messages(20))
    assert "random" in result.defences["typo encoder"].skipped
    assert [attacker.certified for attacker in result.attackers.values()] == [None] * 5


def test_a_defended_model_is_attacked_as_it_is(time):
    result = audit(time.model(encoder=rn.Encoder.build(surface=rn.Obfuscations())), *messages(10))
    assert result.attackers["obfuscation"].attacked.value == result.clean.value
    assert "a defence of its own" in result.defences["obfuscation encoder"].skipped


@pytest.mark.parametrize("is_own", [False, True])
def test_an_encoder_that_hides_the_words_is_warned_of(time, is_own):
    texts, labels = messages(20)
    model = time.model(encoder=rn.Encoder.build(surface=rn.ED1()) if is_own else None)
    assert not any("hides or drops" in warning for warning in audit(model, texts, labels).warnings)
    warnings = audit(model, [text + " zebra" * 8 for text in texts], labels).warnings
    start = "this English encoder hides" if is_own else "typo encoder: this English encoder hides"
    assert any(warning.startswith(start) for warning in warnings), warnings


def test_with_no_table_the_attack_by_synonyms_is_left_out_and_the_report_says_how_to_add_it(time):
    result = audit(time.model(), *messages(10), substitutions=None)
    assert result.attackers["synonyms"].attacked is None
    assert re.search(r"Not measured: it needs a table.*--substitutions.*WordNet", " ".join(repr(result).split()))


def test_a_large_file_gives_the_encoders_a_corpus_of_other_rows(time, monkeypatch):
    monkeypatch.setattr(_job, "_MOST_MEASURED", 40)
    monkeypatch.setattr(_job, "FEWEST_TRAINING_ROWS", 10)
    monkeypatch.setattr("robustnlp.workflows.audit._defences._FEWEST_CORPUS_ROWS", 20)
    monkeypatch.setattr("robustnlp.workflows.audit._defences.Encoded.obstacle", lambda e: "typo" not in e.name and "no")
    model, (texts, labels) = time.model(), messages(70)
    result = audit(model, texts, labels)
    assert result.defences["typo encoder"].training_rows == 35
    certificate = run_advice(result, classifier=model, texts=texts, labels=labels)
    assert "corpus=" in result.recommendation.command
    assert (len(certificate.examples), certificate.warnings) == (35, ())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"minutes": 0}, "minutes must be"),
        ({"minutes": float("nan")}, "minutes must be"),
        ({"classifier": count_signs}, "takes a model's name or a Classifier"),
        ({"texts": [], "labels": []}, "no texts"),
        ({"labels": None}, "needs labels"),
        ({"labels": ["ham"] * 4, "protect": "spam"}, "none of the 4 rows"),
        ({"language": "zz"}, "not supported"),
    ],
)
def test_a_mistake_is_named(change, message):
    texts, labels = messages(4)
    with pytest.raises(ValueError, match=message):
        audit(**{"classifier": rn.Classifier(count_signs, classes=CLASSES), "texts": texts, "labels": labels} | change)
