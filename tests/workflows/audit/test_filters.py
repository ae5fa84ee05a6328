"""An audit of a filter: at a false-positive rate, with the guard, and with a corpus."""

import csv
import json
import math
import random
import re
import zlib
from pathlib import Path

import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import robustnlp as rn
from robustnlp.cli import main
from robustnlp.workflows.audit import _figures, _plan
from tests.workflows.audit.support import FILLERS, SIGNS, as_the_shell_reads, audit, count_signs, run_advice

pytestmark = pytest.mark.filterwarnings("ignore:the cutoff was set on rows")


@pytest.fixture(autouse=True)
def few_attacked_rows(monkeypatch):
    monkeypatch.setattr(_plan, "_MOST_ATTACKED", 12)


def only(monkeypatch, *names):
    """The other defences are left out, to be quick."""
    every = _plan.defences_for
    monkeypatch.setattr(_plan, "defences_for", lambda *a: {n: one for n, one in every(*a).items() if n in names})


def mail(count, seed=0):
    """Spam has two of its signs, and a fifth of the ham has one."""
    generator, rows = random.Random(seed), {}
    while len(rows) < count:
        label = "spam" if generator.random() < 0.3 else "ham"
        signs = 2 if label == "spam" else generator.random() < 0.2
        words = generator.choices(SIGNS["spam"], k=signs) + generator.choices(FILLERS, k=generator.randint(5, 8))
        rows[" ".join(generator.sample(words, len(words)))] = label
    return list(rows), list(rows.values())


def spam_chance(text):
    """It flags any short text with a sign, and no two texts tie."""
    signs, jitter = count_signs([text])[0][1] * (len(text) < 150), zlib.crc32(text.encode()) / 2**32
    return 1 / (1 + math.exp(1.5 - 2 * min(signs, 2) - jitter))


def chances(texts):
    return [[1 - chance, chance] for chance in map(spam_chance, texts)]


def test_every_defence_is_compared_at_the_rate_and_no_cutoff_is_set_on_a_measured_text_or_the_corpus(time, monkeypatch):
    (texts, labels), corpus, used = mail(600), mail(150, seed=1), []
    corpus = corpus[0] + texts[::10], corpus[1] + labels[::10]

    def spy(own):
        return lambda self, rate, some, **options: used.append(some) or own(self, rate, some, **options)

    for kind in (rn.Classifier, rn.VoteClassifier):
        monkeypatch.setattr(kind, "with_false_positive_rate", spy(kind.with_false_positive_rate))
    model = time.model(scores=chances)
    result = audit(model, texts, labels, protect="spam", false_positive_rate=0.05, corpus=corpus, substitutions=None)
    tried = [one for one in result.defences.values() if one.skipped is None]
    assert len(tried) == len(used) == 5
    for one in (result, *tried):
        assert one.false_positives.interval[0] < 0.05
        assert one.false_positives.value < 0.12
    measured = random.Random(0).sample(texts, len(texts))[:200]
    assert all(some == used[0] for some in used)
    assert set(used[0]) <= {text for text, label in zip(texts, labels, strict=True) if label == "ham"}
    assert not set(used[0]) & {*measured, *corpus[0]}
    assert result.defences["guard"].training_rows == result.defences["typo encoder"].training_rows == 150

    advice = result.recommendation
    assert (advice.defence, result.false_positive_rate) == ("guard", 0.05)
    assert {"obfuscation", "padding"} <= set(advice.against)
    report = run_advice(result, classifier=model, texts=texts, labels=labels, corpus=corpus)
    assert (report.false_positive_rate, report.certified_recall) == (
        0.05,
        pytest.approx(advice.expected.value, abs=0.05),
    )
    assert report.padded_recall == pytest.approx(result.defences["guard"].certified["padding"].value, abs=0.15)
    assert "held_out=(texts, labels)" in advice.command


def test_with_no_rate_the_model_stays_as_it_is_and_the_guard_gets_its_rate(time, monkeypatch):
    only(monkeypatch, "guard")
    result = audit(time.model(scores=chances), *mail(600), protect="spam", checkpoint="steps")
    for figure in (result.false_positives.value, result.own_rate, result.defences["guard"].false_positives.value):
        assert figure == pytest.approx(0.2, abs=0.08)
    assert f"false_positive_rate={result.own_rate}" in result.recommendation.command
    assert audit(time.model(scores=chances), *mail(600), protect="spam", checkpoint="steps") == result
    for change, name in (({"false_positive_rate": 0.1}, "false-positive rate"), ({"corpus": ["lunch"]}, "corpus")):
        with pytest.raises(ValueError, match=f"whose {name} was different"):
            audit(time.model(scores=chances), *mail(600), protect="spam", checkpoint="steps", **change)


def test_an_interrupted_audit_resumes_with_the_same_cutoff(time, monkeypatch):
    def seconds(text):
        if time.now > stop:
            raise KeyboardInterrupt
        return 0.01

    only(monkeypatch, "guard")
    options = {"minutes": 2, "protect": "spam", "false_positive_rate": 0.05}
    stop, model, data = 3, time.model(seconds, chances), mail(400)
    with pytest.raises(KeyboardInterrupt):
        audit(model, *data, checkpoint="steps", **options)
    stop = math.inf
    resumed, whole = audit(model, *data, checkpoint="steps", **options), audit(model, *data, **options)
    assert (resumed.false_positives, resumed.attackers) == (whole.false_positives, whole.attackers)


def test_one_sided_votes_never_see_a_measured_text_and_their_code_gives_the_audits_figures(time, monkeypatch):
    only(monkeypatch, "one-sided votes")
    (texts, labels), learnt, train = mail(400), [], rn.VoteClassifier.train
    monkeypatch.setattr(rn.VoteClassifier, "train", lambda *a, **k: learnt.append(list(a[0])) or train(*a, **k))
    texts, labels = texts + texts[:100], labels + labels[:100]
    result = audit(time.model(scores=chances), texts, labels, protect="spam", seed=3)
    advice, votes = result.recommendation, result.defences["one-sided votes"]
    assert {"obfuscation", "padding"} <= set(advice.against), votes

    certificate = run_advice(result, texts=texts, labels=labels)
    assert learnt[0] == learnt[-1]
    assert not {example.text for example in certificate.examples} & set(learnt[0])
    spam = certificate.per_class["spam"]
    assert (spam.certified_recall, spam.support) == (advice.expected.value, advice.expected.rows)
    assert (spam.false_positive_rate, spam.clean_recall) == (votes.false_positives.value, votes.recall.value)


def test_with_a_slow_model_the_time_goes_to_the_guard_before_the_encoders(time):
    result = audit(
        time.model(lambda text: 0.12, chances), *mail(600), minutes=2, protect="spam", false_positive_rate=0.05
    )
    assert result.defences["guard"].certified["obfuscation"].rows > 20
    assert "skipped for time: the obfuscation encoder, the typo encoder" in result.warnings[0]
    assert 120 <= time.now <= 140


def test_masks_keep_a_words_ends_and_are_tried_on_the_guard_too(time, monkeypatch):
    only(monkeypatch, "guard")
    result = audit(time.model(scores=chances), *mail(400), protect="spam")
    masks = result.attackers["masks"]
    assert masks.attacked.value == 0
    for example in masks.counterexamples:
        changed = [
            pair
            for pair in zip(example.text.split(), example.counterexample.split(), strict=True)
            if pair[0] != pair[1]
        ]
        assert 1 <= len(changed) <= 2
        assert all(
            re.fullmatch(r"\w[\w*]+\w", new) and re.fullmatch(new.replace("*", "."), old) for old, new in changed
        )
    assert result.defences["guard"].attacked["masks"].rows == masks.attacked.rows == 12
    assert "Against masks nothing is proved" in result.recommendation.summary


def test_a_defence_that_loses_clean_recall_is_never_recommended_and_its_mistakes_are_shown(time, monkeypatch):
    only(monkeypatch, "obfuscation encoder")
    texts, labels = mail(79)
    shouted = [row for row, label in enumerate(labels) if label == "spam"][:2]
    for row in shouted:
        texts[row] = f"EVERY {FILLERS[row % 10]}"
    # The encoder takes the capitals away.
    model = time.model(scores=lambda some: [[1.5, count_signs([text])[0][1] + 2 * ("EVERY" in text)] for text in some])
    result = audit(model, texts, labels, protect="spam")
    encoder = result.defences["obfuscation encoder"]
    assert encoder.certified["obfuscation"].value > result.attackers["obfuscation"].attacked.value + 0.5
    assert encoder.recall_change.value == -2 / labels.count("spam")
    assert "cuts clean recall from 100.0%" in encoder.objection
    assert result.recommendation.defence is None
    assert {(one.text, one.before, one.after) for one in encoder.changed_answers} == {(texts[n], 1, 0) for n in shouted}
    for view in (repr(result), result._repr_html_()):
        assert f"spam became ham, now wrong: {texts[shouted[0]]}" in view


def test_a_defence_that_flags_long_harmless_texts_is_never_recommended(time, monkeypatch):
    def scores(some):  # Behind the encoder, which takes the capitals away, every word counts a little.
        return [[1.5, count_signs([text])[0][1] + text.islower() * len(text.split()) / 40] for text in some]

    only(monkeypatch, "obfuscation encoder")
    texts, labels = mail(79)
    texts = [
        f"Today {text if label == 'spam' else re.sub('|'.join(SIGNS['spam']), 'world', text)}"
        for text, label in zip(texts, labels, strict=True)
    ]
    result = audit(time.model(scores=scores), texts, labels, protect="spam")
    encoder = result.defences["obfuscation encoder"]
    *by_length, joined = encoder.false_positives_by_length.values()
    assert (joined.value, joined.rows) == (1, labels.count("ham") // 10)
    assert (sum(one.rows for one in by_length), {one.value for one in by_length}) == (labels.count("ham"), {0})
    assert result.false_positives_by_length["10 texts joined"].value == 0
    assert "flags 100.0% of long harmless texts" in encoder.objection
    assert result.recommendation.defence is None


def test_a_multi_label_model_is_audited_for_one_output_with_the_datas_own_labels(time, monkeypatch):
    only(monkeypatch, "guard", "typo encoder")
    model = time.model(
        scores=lambda some: [[0.9, spam_chance(text)] for text in some], classes=["a", "b"], thresholds=0.5
    )
    texts, labels = mail(400)
    for names, flagged in (({"ham": 0, "spam": 1}, None), ({"ham": "fine", "spam": "junk"}, ["junk"])):
        own = [names[label] for label in labels]
        result = audit(model, texts, own, protect="b", flagged=flagged)
        assert (result.recall.value, result.recommendation.defence) == (1, "guard")
        assert "only the guard's command" in result.defences["typo encoder"].objection
    assert run_advice(result, classifier=model, texts=texts, labels=own).recall > 0.9


@pytest.mark.parametrize(
    ("defence", "has_corpus", "start"),
    [
        ("guard", False, "guard"),
        ("guard", True, "guard"),
        ("obfuscation encoder", True, "certify"),
        ("one-sided votes", False, "train"),
        ("one-sided votes", True, "train"),
    ],
)
def test_the_command_runs_as_printed_on_a_saved_model(monkeypatch, capsys, defence, has_corpus, start):
    only(monkeypatch, defence)
    monkeypatch.setattr(_figures, "_MOST_RECALL_LOST", 1)  # Whether it is a good defence is not the question here.
    names = {"ham": "+ok", "spam": "-neg"}
    for path, (texts, labels) in {"test.csv": mail(500), "train.csv": mail(400, seed=1)}.items():
        labels = [names[label] for label in labels]
        with open(path, "w", newline="") as stream:
            csv.writer(stream).writerows([("text", "label"), *zip(texts, labels, strict=True)])
    rn.Classifier(make_pipeline(CountVectorizer(), LogisticRegression()).fit(texts, labels)).save("model")
    flags = ["--protect=-neg", "--false-positive-rate", "0.05", *["--corpus", "train.csv"] * has_corpus]
    assert main(["audit", "--model", "model", "--data", "test.csv", "--output", "audit.json", *flags]) == 0
    line, result = capsys.readouterr().out.splitlines()[-1], json.loads(Path("audit.json").read_text())
    assert line.startswith(f"robustnlp {start} "), result["defences"][defence]["objection"]
    assert ("train.csv" in line) == has_corpus
    assert main([*as_the_shell_reads(line), "--json"]) == 0
    output = json.loads(capsys.readouterr().out)
    figures = output.get("certificate", output)["per_class"]["-neg"]
    assert figures["certified_recall"] == pytest.approx(result["recommendation"]["expected"]["value"], abs=0.1)
    assert figures["false_positive_rate"] < 0.12
    assert rn.Classifier.from_pretrained("defended").flag == "-neg"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"false_positive_rate": 0.05, "protect": None}, "is for one class"),
        ({"false_positive_rate": 5}, "between 0 and 1"),
        ({"false_positive_rate": 0.001}, "needs 999 harmless texts"),
        ({"flagged": "junk", "protect": None}, "needs one class"),
        ({"corpus": mail(200)}, "largely the same texts"),
        ({"corpus": (["lunch"], ["eggs"])}, "in the corpus, row 1"),
        ({"corpus": "train.csv"}, "read a file with read_data"),
    ],
)
def test_a_mistake_is_named(time, options, message):
    with pytest.raises(ValueError, match=message):
        audit(time.model(scores=chances), *mail(200), **{"protect": "spam"} | options)


@pytest.mark.parametrize(
    ("caught", "objection"), [(1, None), (0.7, "even with the model's cutoff raised for its excess of false positives")]
)
def test_recall_that_the_model_buys_by_missing_the_rate_is_not_held_against_a_defence(
    time, monkeypatch, caught, objection
):
    """Capitals raise the model's scores, and the encoder takes them away. Only measured rows have them."""

    def chance(text):
        jitter = zlib.crc32(text.lower().encode()) / 2**32
        if count_signs([text])[0][1] > 1 and len(text) < 150 and (jitter < caught or "Today" in text):
            return 0.9
        return 0.5 * ("EVERY" in text) + 0.3 * ("Every" in text) + 0.1 * jitter

    only(monkeypatch, "obfuscation encoder")
    texts, labels = mail(900)
    for number, row in enumerate(random.Random(0).sample(range(900), 900)[:300]):
        plain = " ".join(word for word in texts[row].split() if word not in SIGNS["spam"])
        shouted = f"{'EVERY' if labels[row] == 'ham' else 'Every'} {plain}"
        texts[row] = f"Today {texts[row]}" if number % 5 else shouted
    model = time.model(scores=lambda some: [[1 - one, one] for one in map(chance, some)])
    result = audit(model, texts, labels, protect="spam", false_positive_rate=0.05)
    encoder = result.defences["obfuscation encoder"]
    assert result.false_positives.value > 0.15 > 2 * encoder.false_positives.value
    assert encoder.recall_change.value < -0.1
    assert (encoder.objection and encoder.objection.partition(", ")[2]) == objection, encoder.objection
