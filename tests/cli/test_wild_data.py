"""Data sets as they were found, through `train` and then `certify`."""

import json

import pytest

from robustnlp.cli import main
from tests.small_transformers import small_model, small_tokenizer

TWEETS = "tweeteval_offensive"


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("training", "testing", "supports"),
    [
        ("sms_spam/spam.csv", "sms_spam/spam.csv", {"ham": 4825, "spam": 747}),
        (
            "germeval2018/germeval2018.training.txt --label-column 2",
            "germeval2018/germeval2018.test.txt --label-column 2",
            {"OFFENSE": 1202, "OTHER": 2330},
        ),
        (
            f"{TWEETS}/train_text.txt --labels-file {TWEETS}/train_labels.txt",
            f"{TWEETS}/test_text.txt --labels-file {TWEETS}/test_labels.txt",
            {"0": 620, "1": 240},
        ),
    ],
)
def test_every_row_gets_a_verdict(shared_data, tmp_path, monkeypatch, capsys, training, testing, supports):
    start, trained = str(tmp_path / "start"), str(tmp_path / "trained")
    small_model(initializer_range=0.02).base_model.save_pretrained(start)
    small_tokenizer().save_pretrained(start)
    monkeypatch.chdir(shared_data / "wild")
    quickly = ["--method=plain", "--epochs=1", "--batch-size=256", "--max-length=12", "--monitor-size=16"]
    assert main(["train", "--model", start, "--output", trained, *quickly, "--data", *training.split()]) == 0
    capsys.readouterr()
    assert (
        main(["certify", "--model", trained, "--max-length=12", "--limit=8", "--json", "--data", *testing.split()]) == 0
    )
    result = json.loads(capsys.readouterr().out)
    assert {name: figures["support"] for name, figures in result["per_class"].items()} == supports
    assert sum(result["counts"].values()) == sum(supports.values())
