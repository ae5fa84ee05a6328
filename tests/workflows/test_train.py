import json

import pytest
import torch

import robustnlp as rn
from robustnlp.workflows import _train
from tests.training.support import flat_weights
from tests.workflows.test_harden import WEIGHTS, classifier, data

QUICK = {"epochs": 8, "batch_size": 8, "learning_rate": 0.01, "progress": False}
pytestmark = pytest.mark.filterwarnings("ignore:the model is no more accurate")


def test_it_returns_a_trained_copy_with_its_curves(tmp_path, capsys):
    original, monitor = classifier(), rn.Monitor(attack=rn.PGD(1))
    before, state = flat_weights(original.model), torch.get_rng_state()
    trained = rn.train(original, *data(), adversary=rn.FGM(0.01), monitor=monitor, output=tmp_path / "out", **QUICK)
    assert capsys.readouterr() == ("", "")
    assert torch.equal(flat_weights(original.model), before)
    assert torch.equal(torch.get_rng_state(), state)
    assert trained.predict(["wa aaa about 7", "ba aaa about 7"]).tolist() == [1, 0]
    assert [record["epoch"] for record in monitor.history] == list(range(1, 9))
    assert json.loads((tmp_path / "out" / "curves.json").read_text())["history"] == monitor.history
    saved = rn.Classifier.from_pretrained(tmp_path / "out")
    assert saved.classes == ("ham", "spam")
    assert torch.equal(flat_weights(saved.model), flat_weights(trained.model))


@pytest.mark.parametrize("is_given", [False, True])
def test_a_repeated_text_is_never_both_trained_on_and_scored(monkeypatch, is_given):
    def noting(model, source, rows, adversary, monitor, recipe):
        for name, batches in (("trained", [source.batch(rows)]), ("scored", monitor.held_out)):
            seen[name] = {tuple(row[row > 0].tolist()) for batch in batches for row in batch["input_ids"]}
        monitor.record(model)

    seen = {}
    monkeypatch.setattr(_train, "fine_tune", noting)
    texts = ["at " * first + "wa " * second for first in range(1, 6) for second in range(6)]
    labels = ["ham", "spam"] * 15
    held_out = ([text.upper() for text in texts[:3]], labels[:3]) if is_given else 3
    rn.train(classifier(), texts * 4, labels * 4, held_out=held_out, progress=False)
    assert len(seen["scored"]) >= 3
    assert len(seen["trained"]) + len(seen["scored"]) == len(seen["trained"] | seen["scored"]) == 30


def test_several_labels_a_text():
    texts, labels = data()
    sets = [["spam"] if label == "spam" else [] for label in labels]
    trained = rn.train(classifier(), texts, sets, thresholds=0.5, adversary=rn.Consistency(), **QUICK)
    assert trained.predict(["wa aaa about 7", "ba aaa about 7"]).tolist() == [[0, 1], [0, 0]]


def test_a_defended_model_is_trained_on_its_encodings_and_stays_defended():
    encoder = rn.Encoder.build(WEIGHTS, gamma=1)
    trained = rn.train(classifier(encoder=encoder), *data(), adversary=None, **QUICK)
    assert trained.encoder == encoder
    assert trained.predict(["wxa aaa about 7", "bxa aaa about 7"]).tolist() == [1, 0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"adversary": rn.FGM}, "takes an Adversary"),
        ({"adversary": rn.WorstCase(rn.Encoder.build(WEIGHTS))}, "call harden"),
        ({"monitor": rn.Monitor(attack=False)}, "has an attack"),
        ({"held_out": (["at"], ["eggs"])}, "held-out labels, counted from row 121: row 121 has the label 'eggs'"),
        ({"adversary": rn.FGM(flood="auto")}, "train for more epochs"),
    ],
)
def test_mistakes_are_named_before_any_training(options, message):
    with pytest.raises(ValueError, match=message):
        rn.train(classifier(), *data(), **options)
