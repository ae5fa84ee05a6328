import json
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import transformers
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import robustnlp as rn
from robustnlp.cli import main
from robustnlp.workflows.guard._rows import divide
from robustnlp.workflows.guard._sharing import best_scales
from tests.small_transformers import small_model, small_tokenizer
from tests.workflows.guard.support import CLASSES, FILLERS, WORDS, build, few_words, in_tags, logits, messages

pytestmark = pytest.mark.filterwarnings("ignore:the model (is constant|does no better)")

SPAM, NEW = "claim prize bonus winner", messages(200, seed=1)


@pytest.fixture(scope="module")
def guard():
    return build()


@pytest.fixture(scope="module")
def around_a_transformer():
    return build(rn.Classifier(small_model(), small_tokenizer(), classes=CLASSES), rows=200)


def test_it_answers_as_a_classifier_and_says_which_view_flagged(guard):
    texts = [SPAM, "c l a 1 m pr1z3 b0nu$ w.i.n.n.e.r", "about l0tt3ry", "中奖", "lunch about mother"]
    answers = rn.verify(guard, texts)
    assert [answer.prediction for answer in answers] == guard.predict(texts).tolist() == [1, 1, 1, 1, 0]
    assert [answer.view for answer in answers] == ["stretches", "stretches", "skeleton", "typed", None]
    assert [answer.reason for answer in answers] == [None, None, None, "no view that proves the flag", "unprotected"]
    assert [answer.label for answer in answers] == ["spam"] * 4 + ["ham"]
    assert all(answer.score >= guard.cutoff and answer.covers_originals for answer in answers[:3])
    padded = rn.verify(guard, texts, rn.Padding(rn.Obfuscations()))
    assert [(answer.certified, answer.covers_originals) for answer in padded] == [(True, False)] * 2 + [
        (False,) * 2
    ] * 3
    assert (guard.classes, guard.flag, guard.model, guard.predict([]).tolist()) == (("ham", "spam"), "spam", logits, [])


@pytest.mark.parametrize("message", ["lottery", "today 中奖", SPAM])
def test_what_the_model_flags_is_still_flagged_however_it_is_hidden(guard, message):
    assert guard.views["typed"].predict([message]).tolist() == [1]
    harmless = " ".join(FILLERS * 500)
    hidden = [f"\u202e{message}", f"\u202e{message[::-1]}", f"{harmless} {message}", f"{message} {harmless}"]
    hidden += [f"thanks mother{in_tags(message)}"] * message.isascii()
    assert guard.predict(hidden).all()


def test_a_message_that_is_half_in_tags_is_read_and_one_that_marks_turn_round_is_named(guard):
    half = "".join(in_tags(character) if place % 2 else character for place, character in enumerate(SPAM))
    mixed, turned = rn.verify(guard, [half, "\u200f" + "\u200f".join(SPAM[::-1])])
    assert (mixed.label, turned.label, turned.reason) == ("spam", "ham", "direction")


def test_no_held_out_row_is_learnt_from_however_many_there_are():
    texts = [f"text {number}" for number in range(9000)]
    rows = divide(texts, [number % 2 == 0 for number in range(9000)], 100, 0.05, seed=0)
    assert (rows.training, len(rows.tuning + rows.final) < 8900) == (list(range(100)), True)


def test_the_stretches_get_less_of_the_rate_where_the_model_cannot_spare_it():
    is_flagged = np.arange(6000) < 2000

    def stretches_share(separation):
        generator = np.random.default_rng(0)
        model, stretches = generator.normal(separation * is_flagged), generator.normal(1.5 * is_flagged)
        scales = best_scales(np.column_stack([model, model, stretches]), is_flagged, 0.05)
        typed, padded = model[~is_flagged], scales[1].level_of(stretches)[~is_flagged]
        return (padded > np.quantile(np.maximum(typed, padded), 0.95)).mean()

    assert stretches_share(1.5) < 0.03 < stretches_share(6)


def test_saving_replaces_a_guard_and_no_folder_of_the_users(around_a_transformer, tmp_path):
    (notes := tmp_path / "model/notes.txt").parent.mkdir()
    notes.write_text("mine")
    with pytest.raises(ValueError, match="would be replaced"):
        around_a_transformer.save(tmp_path)
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == [notes]
    for _ in range(2):
        around_a_transformer.save(tmp_path / "guard")
        assert rn.Classifier.from_pretrained(tmp_path / "guard").cutoff == around_a_transformer.cutoff
        (tmp_path / "guard/robustnlp.json").write_text("damaged")


def test_a_flag_from_a_hidden_form_is_not_certified(guard):
    answers = rn.verify(guard, [f"lunch{in_tags(SPAM)}", f"\u202e{SPAM}"])
    assert [(answer.label, answer.certified) for answer in answers] == [("spam", False)] * 2


def test_a_long_text_is_read_whole_too():
    def needs_both_ends(texts):
        return logits(texts) + [[0, 9 * (text.startswith("today") and text.endswith("today"))] for text in texts]

    guard = build(rn.Classifier(needs_both_ends, classes=CLASSES), false_positive_rate=0.1)
    assert guard.predict([f"today {'lunch ' * 90}today", "lunch " * 92]).tolist() == [1, 0]


def test_a_message_after_the_models_last_token_is_read(around_a_transformer):
    asked = []
    model = around_a_transformer.model
    hook = model.register_forward_pre_hook(lambda _, __, given: asked.extend(given["input_ids"]), with_kwargs=True)
    around_a_transformer.predict(["." * 200 + " 7"])
    hook.remove()
    assert any(small_tokenizer().convert_tokens_to_ids("7") in ids for ids in asked)


def test_the_rate_holds_on_new_texts():
    """Each guard is built on other rows. Cutoffs that were set on the tuning rows too would flag more."""
    rates = []
    for seed in range(12):
        texts, labels = messages(400, seed)
        guard = build(texts=texts, labels=labels, false_positive_rate=0.1, seed=seed)
        rates.append(guard.predict(messages(1000, 100 + seed, spam_share=0)[0]).mean())
    assert 0.06 < np.mean(rates) < 0.1 + 2 * np.std(rates) / 12**0.5


def test_another_rate(guard):
    traffic, _ = messages(2000, seed=2, spam_share=0)
    strict = guard.with_false_positive_rate(0.005, traffic)
    assert (type(strict), strict.report, strict.certificate) == (rn.Guard, None, None)
    assert strict.predict(traffic).sum() == 9 < guard.predict(traffic).sum()
    for answer in rn.verify(strict, NEW[0]):
        assert answer.prediction or not answer.certified
    with pytest.raises(ValueError, match="this guard flags 'spam'"):
        guard.with_false_positive_rate(0.05, traffic, flag="ham")


def test_the_report_has_the_figures_of_the_certificate(guard, tmp_path):
    report, certificate = guard.report, guard.certificate
    texts, labels = zip(*((example.text, example.label) for example in certificate.examples), strict=True)
    again = rn.certify(guard, list(texts), labels, progress=False)
    assert again.examples == certificate.examples
    spam = again.per_class["spam"]
    assert (report.recall, report.certified_recall) == (spam.clean_recall, spam.certified_recall)
    assert spam.false_positive_rate <= 0.05
    padded = rn.certify(guard, list(texts), labels, rn.Padding(rn.Obfuscations()), progress=False)
    assert report.padded_recall == padded.per_class["spam"].certified_recall <= report.certified_recall
    bare = rn.Classifier(lambda texts: np.exp(logits(texts)) / np.exp(logits(texts)).sum(1, keepdims=True))
    flags = bare.with_false_positive_rate(0.05, list(texts), labels).predict(list(texts))
    assert report.bare_recall == flags[np.array(labels) == 1].mean()
    report.save_html(tmp_path / "report.html")
    assert "Proved against obfuscation" in (tmp_path / "report.html").read_text()
    assert "If the model was trained on those" in " ".join(str(report).split())


def test_held_out_rows_alone_set_the_cutoff():
    held_out = messages(300, seed=3)
    guard = build(held_out=held_out)
    assert {example.text for example in guard.certificate.examples} <= set(held_out[0])
    assert not guard.report.warnings
    traffic = messages(300, seed=4, spam_share=0)[0]
    examples = build(held_out=(traffic, None)).certificate.examples
    assert {example.text for example in examples if example.label == 0} <= set(traffic)


def test_without_labels_the_model_labels_the_texts():
    with pytest.warns(UserWarning, match="on top of the model's own false positives"):
        guard = build(labels=None)
    assert guard.report.recall == 1
    assert rn.verify(guard, "w1nn3r p r i z e claim")[0].certified


def test_attacks_break_the_model_and_no_certified_flag(guard):
    texts = [text for text, label in zip(*NEW, strict=True) if label == "spam"][:12]
    search, labels = rn.BeamSearch(rn.Obfuscations(), width=1), ["spam"] * 12
    bare = rn.attack(guard.views["typed"], texts, labels, search, progress=False)
    attacked = rn.attack(guard, texts, labels, search, progress=False)
    certified = rn.certify(guard, texts, labels, progress=False)
    assert bare.attacked_accuracy == 0 < 0.7 < certified.certified_accuracy <= attacked.attacked_accuracy
    assert attacked.protect == certified.protect == ("spam",)


def test_of_several_classes_the_others_go_by_the_model():
    def three(texts):
        return [[text.count("lunch") + 0.5, spam, text.count("garden")] for text in texts for _, spam in logits([text])]

    guard = build(rn.Classifier(three, classes=["ham", "spam", "plants"]))
    assert [answer.label for answer in rn.verify(guard, ["lunch", "garden today", "b0nus pr1ze cla1m"])] == [
        *("ham", "plants", "spam")
    ]


@pytest.mark.parametrize(
    ("rename", "options", "harmless"),
    [
        ({"ham": 0, "spam": 1}, {}, "not spam"),
        ({"ham": "fine", "spam": "Spam"}, {}, "fine"),
        ({"ham": ["long"], "spam": ["spam", "long"]}, {}, "not spam"),
        ({"ham": "", "spam": "long|spam"}, {}, "not spam"),
        ({"ham": "OK", "spam": "JUNK"}, {"flagged": "junk"}, "not spam"),
    ],
)
def test_one_output_of_a_multi_label_model(rename, options, harmless, guard):
    several = rn.Classifier(lambda texts: logits(texts) + np.array([3, 0]), thresholds=0, classes=["long", "spam"])
    built = build(several, labels=[rename[label] for label in messages(600)[1]], **options)
    assert built.classes == (harmless, "spam")
    assert built.predict(NEW[0]).tolist() == guard.predict(NEW[0]).tolist()


def test_a_model_with_two_scores_alone_still_gives_a_guard():
    def by_keyword(texts):
        return [[0, 1] if "prize" in text.split() and "bonus" in text.split() else [1, 0] for text in texts]

    guard = build(rn.Classifier(by_keyword, classes=CLASSES))
    assert [answer.certified for answer in rn.verify(guard, ["pr1ze b0nus", "claim winner claim", "lunch"])] == [
        1,
        1,
        0,
    ]


def test_threads_and_pickles_give_the_same_answers_and_the_weights_are_held_once(around_a_transformer):
    guard, texts = around_a_transformer, NEW[0][:24]
    with ThreadPoolExecutor(8) as pool:
        alone = [answer for (answer,) in pool.map(lambda text: rn.verify(guard, [text]), texts)]
    copy = pickle.loads(pickle.dumps(guard))
    for answers in (alone, rn.verify(copy, texts)):
        assert [(a.prediction, a.certified) for a in answers] == [
            (a.prediction, a.certified) for a in rn.verify(guard, texts)
        ]
    assert copy.views["typed"].model.classifier.weight is copy.views["skeleton"].model.classifier.weight
    assert (copy.report, copy.certificate) == (guard.report, None)
    assert guard.certificate.examples[0].text.encode() not in pickle.dumps(guard)


def test_a_folder_serves_the_same_and_is_no_plain_model(around_a_transformer, tmp_path):
    guard = around_a_transformer
    guard.save(tmp_path)
    opened = rn.Classifier.from_pretrained(tmp_path)
    assert (type(opened), opened.report, opened.cutoff) == (rn.Guard, guard.report, guard.cutoff)
    assert opened.scores(NEW[0]) == pytest.approx(guard.scores(NEW[0]), abs=1e-3)
    assert len(list(tmp_path.rglob("*.safetensors"))) == 1
    stored = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert not any(example.text.encode() in stored for example in guard.certificate.examples)
    for folder in (tmp_path, tmp_path / "model"):
        with pytest.raises((OSError, ValueError)):
            transformers.pipeline("text-classification", str(folder))
    with pytest.raises(ValueError, match="a guard has no cutoff to set"):
        rn.Classifier.from_pretrained(tmp_path, cutoff=0.5)


def test_a_folder_with_a_part_missing_or_changed_is_refused(around_a_transformer, tmp_path):
    around_a_transformer.save(saved := tmp_path / "saved")
    for number, file in enumerate(path.relative_to(saved) for path in saved.rglob("*") if path.is_file()):
        folder = shutil.copytree(saved, tmp_path / str(number))
        data = (folder / file).read_bytes()
        (folder / file).write_bytes(data[: len(data) // 2] + b"7" + data[len(data) // 2 :])
        with pytest.raises(ValueError, match="cannot load"):
            rn.Classifier.from_pretrained(folder)
        (folder / file).unlink()
        with pytest.raises(ValueError, match=file.name):
            rn.Classifier.from_pretrained(folder)


def test_around_a_scikit_learn_pipeline(tmp_path):
    pipeline = make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(*messages(300, seed=5))
    guard = build(pipeline)
    guard.save(tmp_path)
    assert rn.verify(rn.Guard.from_pretrained(tmp_path), NEW[0]) == rn.verify(guard, NEW[0])
    assert guard.report.certified_recall > 0.8


def test_a_model_keeps_its_own_encoder_and_windows():
    model = rn.Classifier(logits, classes=CLASSES, encoder=rn.Encoder.build(WORDS), window=5)
    guard = build(model)
    assert rn.verify(guard, "about ltotery")[0].label == "spam"
    assert (guard.views["typed"].encoder, guard.views["skeleton"].window) == (model.encoder, 5)


def test_the_command(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rn.Classifier(make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(*messages(300, seed=5))).save("model")
    for name, seed in (("train.csv", 6), ("held.csv", 7)):
        rows = zip(*messages(400, seed), strict=True)
        (tmp_path / name).write_text("text,label\n" + "".join(f"{text},{label}\n" for text, label in rows))
    line = "guard --model model --data train.csv --held-out held.csv --protect spam --false-positive-rate 0.05"
    with few_words():
        assert main([*line.split(), "--output", "guard", "--json", "--html", "report.html"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert printed["certified_recall"] == printed["certificate"]["per_class"]["spam"]["certified_recall"] > 0.8
    assert rn.Guard.from_pretrained("guard").report.recall == printed["recall"]
    assert main(["certify", "--model", "guard", "--data", "held.csv", "--fail-under", "spam=0.8"]) == 0
    assert main(["certify", "--model", "guard", "--data", "held.csv", "--padding", "--obfuscations"]) == 0
    assert main(["attack", "--model", "guard", "--data", "held.csv", "--max-queries", "5"]) == 0
    assert main([*line.split(), "--output", "guard"]) == 2
    assert "guard exists" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"protect": None}, "name one of"),
        ({"protect": "eggs"}, "the model's classes are"),
        ({"protect": CLASSES}, "name only one"),
        ({"false_positive_rate": 0.001}, "needs 1,669 or more different harmless texts"),
        ({"false_positive_rate": 5}, "between 0 and 1"),
        ({"labels": ["ham"] * 600}, "5 or more texts to flag"),
        ({"labels": ["a", "b"] * 300}, "--flagged"),
        ({"labels": ["ham"]}, "600 texts and 1 labels"),
        ({"held_out": ["two", "texts"]}, "held_out must be"),
        ({"held_out": messages(12)}, "held-out"),
        ({"texts": [("a", "pair")] * 600}, "single texts"),
        ({"language": "zh"}, "not supported"),
        ({"model": rn.Classifier(logits, classes=CLASSES, corrector=str.lower)}, "corrector"),
        ({"model": rn.Classifier(lambda texts: np.random.rand(len(texts), 2), classes=CLASSES)}, "random"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        build(**options)


def test_what_a_guard_does_not_do(guard):
    for call, message in [
        (lambda: build(guard), "a guard already"),
        (lambda: guard.predict([("a", "pair")]), "single texts"),
        (lambda: guard.with_encoder(guard.views["skeleton"].encoder), "takes no encoder"),
        (lambda: rn.verify(guard, ["a"], protect="ham"), "proves only 'spam'"),
        (lambda: rn.verify(guard, ["a"], rn.WordEdits(1)), "cannot be proved"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
