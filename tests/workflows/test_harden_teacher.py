"""What `harden` learns from beside single labels: a teacher, unlabelled texts, and sets of labels."""

import json

import numpy as np
import pandas as pd
import pytest
import torch

import robustnlp as rn
from robustnlp.cli import main
from robustnlp.training._collator import Collator
from robustnlp.workflows import _harden
from tests.small_transformers import small_model, small_tokenizer
from tests.workflows.test_harden import QUICK, WEIGHTS, classifier, data, folder  # noqa: F401
from tests.worlds import ByNeighbours

pytestmark = pytest.mark.filterwarnings("ignore:the model (is constant|does no better)", "ignore:a pipeline")
ONCE = QUICK | {"epochs": 1}


def spotting(texts):
    """The classes are in the other order than the student's."""
    return [[0.9, 0.1] if text.startswith(("wa", "at")) else [0.2, 0.8] for text in texts]


TEACHER = rn.Classifier(spotting, classes=["SPAM", "ham"])


@pytest.fixture
def batches(monkeypatch):
    """For each fine-tuning: its rows, as the model gets them."""
    runs, fine_tune = [], _harden.fine_tune

    def noting(model, source, rows, *rest):
        runs.append(source.batch(rows))
        fine_tune(model, source, rows, *rest)

    monkeypatch.setattr(_harden, "fine_tune", noting)
    return runs


def targets(batch):
    return dict(zip(batch["members"].texts, batch["labels"].tolist(), strict=True))


def test_a_teacher_counts_as_much_as_a_label_and_alone_labels_the_rest(batches):
    texts, labels = data()
    more = [f"at aaa about {row}" for row in range(60)]
    held_out = (["wa at", "ba at"], ["spam", "ham"])
    hardened = rn.harden(
        classifier(), texts, labels, teacher=TEACHER, unlabelled=[*more, "wa at"], held_out=held_out, **QUICK
    )
    expected = {"wa": [0.05, 0.95], "ba": [0.9, 0.1], "at": [0.1, 0.9]}
    assert targets(batches[0]) == {text: pytest.approx(expected[text[:2]]) for text in texts + more}
    assert hardened.predict(["at aaa about 7", "ba aaa about 7"]).tolist() == [1, 0]
    assert hardened.encoder._stages.was_in_corpus(more[0])
    assert [example.text for example in hardened.certificate.examples] == held_out[0]


def test_a_model_with_no_head_learns_from_a_teacher_alone(masked_model, batches):
    hardened = rn.harden(masked_model, data(20)[0], teacher=TEACHER, **ONCE)
    assert hardened.classes == TEACHER.classes
    assert np.allclose(batches[0]["labels"], spotting(batches[0]["members"].texts))
    assert hardened.certificate.examples[0].label is None


def test_a_teacher_of_its_own_sees_no_row_that_is_certified_or_sets_the_cutoff(batches):
    more = [f"wa about {row}" for row in range(9)]
    hardened = rn.harden(classifier(), *data(), teacher=True, unlabelled=more, false_positive_rate=0.2, flag=1, **QUICK)
    undefended, defended = batches
    assert len(undefended["labels"]) == len(defended["labels"]) - len(more) < 108
    assert "members" not in undefended
    assert all(0.5 < targets(defended)[text][1] < 1 for text in more)
    assert hardened.certificate.certified_accuracy >= 0.75


def test_it_trains_on_what_the_served_decoder_writes_and_decodes_each_text_once(batches, monkeypatch):
    decoded, decode = [], Collator.decode

    def noting(collator, encodings, text, as_served=False):
        decoded.append(text)
        assert isinstance(collator.encoder.decoder, ByNeighbours)
        return decode(collator, encodings, text, as_served)

    monkeypatch.setattr(Collator, "decode", noting)
    rn.harden(classifier(), *data(40), decoder=ByNeighbours(), samples=1, **QUICK | {"epochs": 3})
    assert max(map(decoded.count, decoded)) == 1


def tagged(count=120):
    sets = [[name for name, bit in (("rude", 1), ("spam", 2)) if row & bit] for row in range(count)]
    texts = [f"{'wa' if 'rude' in s else 'ba'} {'about' if 'spam' in s else 'at'} {n}" for n, s in enumerate(sets)]
    return texts, sets


def as_marks(sets):
    return np.array([[name in row for name in ("rude", "spam")] for row in sets], int)


@pytest.mark.parametrize(
    ("form", "options", "classes"),
    [
        (list, {"epochs": 12}, ("rude", "spam")),
        (list, {"epochs": 8, "teacher": True}, ("rude", "spam")),
        (as_marks, {}, ("LABEL_0", "LABEL_1")),
        (lambda sets: pd.DataFrame(as_marks(sets), columns=["z", "a"]), {}, ("z", "a")),
        (lambda sets: list(map("|".join, sets)), {"thresholds": 0.5}, ("rude", "spam")),
    ],
)
def test_sets_of_labels_make_a_multi_label_model(folder, form, options, classes):  # noqa: F811
    texts, sets = tagged()
    hardened = rn.harden(folder, texts, form(sets), **ONCE | options)
    assert (hardened.classes, hardened.thresholds) == (classes, (0.5,))
    truths = dict(zip(texts, as_marks(sets).tolist(), strict=True))
    assert [list(e.label) for e in hardened.certificate.examples] == [
        truths[e.text] for e in hardened.certificate.examples
    ]
    if "epochs" in options:
        assert hardened.predict(texts[:4]).tolist() == [[0, 0], [1, 0], [0, 1], [1, 1]]


def test_a_multi_label_model_keeps_its_classes_and_thresholds_and_only_protected_texts_are_attacked(tmp_path, batches):
    network = small_model(id2label={0: "spam", 1: "other", 2: "rude"}, problem_type="multi_label_classification")
    model = rn.Classifier(network, small_tokenizer(), thresholds=[0.3, 0.4, 0.6])
    model.save(tmp_path)
    texts, sets = tagged(40)
    texts = [f"{text} aaa" for text in texts]
    for given, labels in ((model, sets), (tmp_path, sets), (tmp_path, None)):
        hardened = rn.harden(given, texts, labels, protect="rude", **ONCE)
        assert (hardened.classes, hardened.thresholds) == (model.classes, model.thresholds)
    members = batches[0]["members"]
    assert {members.texts[row][:2] for row in members.examples.tolist()} == {"wa"}
    taught = targets(batches[2])
    assert torch.allclose(torch.tensor([*taught.values()]), torch.tensor(model.scores([*taught])).float().sigmoid())


def test_mistakes_with_a_teacher_are_named(folder):  # noqa: F811
    texts, labels = data(20)
    for message, options in {
        "need a teacher": {"unlabelled": ["at"]},
        "teacher must be a name": {"teacher": len},
        "must return probabilities": {"teacher": rn.Classifier(lambda texts: [[3.0, -1.0]] * len(texts))},
        "has 3 output": {"teacher": rn.Classifier(lambda texts: [[1.0, 0, 0]] * len(texts))},
        "the same names": {"teacher": rn.Classifier(spotting, classes=["yes", "no"])},
        "is multi-label": {"teacher": rn.Classifier(spotting, thresholds=0.5)},
        "single texts and pairs": {"teacher": True, "unlabelled": [("at", "at")]},
        "chooses one class": {"thresholds": 0.5, "false_positive_rate": 0.1},
    }.items():
        with pytest.raises(ValueError, match=message):
            rn.harden(folder, texts, labels, **ONCE | options)
    with pytest.raises(ValueError, match="a teacher is trained on labels"):
        rn.harden(folder, texts, teacher=True)


def test_the_command_takes_a_teacher_more_texts_and_columns_of_labels(folder, tmp_path, capsys, batches):  # noqa: F811
    texts, sets = tagged(40)
    rows = "".join(f"{text},{rude},{spam}\n" for text, (rude, spam) in zip(texts, as_marks(sets), strict=True))
    (tmp_path / "data.csv").write_text(f"text,rude,spam\n{rows}")
    (tmp_path / "more.txt").write_text("wa wa\nba ba\n")
    (tmp_path / "weights").write_text("".join(f"{word} {weight}\n" for word, weight in WEIGHTS.items()))
    files = {"model": folder, "data": "data.csv", "unlabelled": "more.txt", "weights": "weights", "output": "out"}
    command = ["train", *(f"--{flag}={tmp_path / name}" for flag, name in files.items()), "--epochs=1", "--json"]
    assert main([*command, "--label-column", "rude", "spam", "--method=worst-case", "--teacher"]) == 0
    assert json.loads(capsys.readouterr().out)["certificate"]["classes"] == ["rude", "spam"]
    assert "wa wa" in targets(batches[1])
    assert rn.Classifier.from_pretrained(tmp_path / "out").thresholds == (0.5,)
    assert main([*command, "--label-column", "spam", "rude", "--method=encoded", "--thresholds", "0.2", "0.7"]) == 2
    assert "need --classes" in capsys.readouterr().err


def test_a_teacher_with_its_classes_the_wrong_way_round_is_refused():
    with pytest.raises(ValueError, match="the teacher agrees with 0% of the labels"):
        rn.harden(classifier(), *data(), teacher=rn.Classifier(spotting, classes=["ham", "spam"]), **ONCE)


def test_a_protected_text_is_attacked_though_the_teacher_is_sure_that_it_is_harmless():
    collator = rn.WorstCase(rn.Encoder.build(WEIGHTS)).collator(classifier().tokenizer)
    collator.protect = frozenset([1])
    assert [collator.attacks(row) for row in ([0.5, 0.5], [0.6, 0.4], [0.4, 0.6], 0, 1)] == [1, 0, 1, 0, 1]


def test_a_held_out_pair_is_not_trained_on_in_the_other_order(batches):
    texts, labels = data()
    pairs = [(text, "at") for text in texts]
    rn.harden(classifier(), pairs, labels, held_out=([("at", texts[0])], labels[:1]), **ONCE)
    assert set(batches[0]["members"].texts) == set(pairs[1:])
