"""Votes on the command line."""

import json

import pytest

import robustnlp as rn
from robustnlp.cli import main
from tests.vote_worlds import messages


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = (f"{text}\t{label}\n" for text, label in zip(*messages(80), strict=True))
    (tmp_path / "data.tsv").write_text("text\tlabel\n" + "".join(rows))


def run(capsys, line):
    status = main([*line.split(), "--data", "data.tsv"])
    return status, capsys.readouterr()


@pytest.mark.usefixtures("data")
def test_train_then_certify_attack_and_teach(capsys, tmp_path):
    status, printed = run(capsys, "train --method votes --word-edits 2 --output m --held-out data.tsv --json")
    assert (status, json.loads(printed.out)["certificate"]["surface"]) == (0, rn.WordEdits(2).description)
    for flags, surface in (("", rn.WordEdits(2)), ("--edits 1", rn.Edits(1)), ("--word-edits 1", rn.WordEdits(1))):
        status, printed = run(capsys, f"certify --model m --json --plot radius.svg {flags}")
        assert (status, json.loads(printed.out)["surface"]) == (0, surface.description)
    assert (tmp_path / "radius.svg").exists()
    status, printed = run(capsys, "attack --model m/robustnlp.votes --surface padding --candidates 20 --json")
    assert json.loads(printed.out)["attacked_accuracy"] == 0
    assert run(capsys, "train --method votes --model m --no-labels --output pupil")[0] == 0
    assert "trained with protect=" in run(capsys, "certify --model m --padding")[1].err


@pytest.mark.usefixtures("data")
def test_one_sided_votes(capsys):
    line = "train --method votes --protect spam --false-positive-rate 0.1 --output m"
    assert run(capsys, f"{line} --edits 1 --obfuscations --padding --language de")[0] == 0
    surface = rn.VoteClassifier.load("m").surface
    assert surface == rn.Padding(rn.Obfuscations(rn.Edits(1), "de"))
    result = json.loads(run(capsys, "certify --model m --json")[1].out)
    assert (result["surface"], result["protect"]) == (surface.description, ["spam"])
    assert json.loads(run(capsys, "certify --model m --json --edits 1 --obfuscations --padding")[1].out) == result


@pytest.mark.usefixtures("data")
@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--method votes --epochs 3", "has no --epochs"),
        ("--method votes --gamma 0.5", "has no --gamma"),
        ("--method votes --no-labels", "both or neither"),
        ("--method votes --language de", "--obfuscations"),
        ("--method votes --word-edits 1 --edits 1", "has no --edits"),
        ("--method votes --edit-first", "name one with --surface"),
        ("--method votes --surface padding --edits 1", "padding alone"),
        ("--method votes --padding", "--protect"),
        ("--method freelb", "--model"),
    ],
)
def test_mistakes_are_named(capsys, tmp_path, flags, message):
    status, printed = run(capsys, f"train --output m {flags}")
    assert status == 2
    assert message in printed.err
    assert not (tmp_path / "m").exists()
