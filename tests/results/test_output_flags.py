import json
import os

import pytest

import robustnlp as rn
from robustnlp.cli import _certify_command, main


@pytest.fixture
def run(classifier, tmp_path, monkeypatch):
    def command(*flags):
        return main(["certify", "--model", "any", "--data", "data.csv", *flags])

    def load(*_):
        command.loaded = True
        return classifier

    command.loaded = False
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(_certify_command, "_classifier", load)
    (tmp_path / "data.csv").write_text("text,label\na good film,good\na bad film,bad\n")
    return command


def test_files_are_written_even_if_the_check_fails(run, capsys, tmp_path):
    assert run("--output", "result.json", "--html", "report.html", "--fail-under", "1") == 1
    result = rn.CertificationResult.load("result.json")
    assert capsys.readouterr().out == f"{result}\n"
    assert "<mark>good</mark>" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert sorted(os.listdir()) == ["data.csv", "report.html", "result.json"]


def test_json_prints_what_output_saves(run, capsys, tmp_path):
    assert run("--json", "--output", "result.json") == 0
    assert capsys.readouterr().out == (tmp_path / "result.json").read_text()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--html", "missing/report.html"], "--html cannot write missing/report.html: No such file"),
        (["--output", "."], "Is a directory"),
        (["--output", "data.csv/result.json"], "Not a directory"),
        (["--output", "x" * 300], "too long"),
        (["--output", "new/"], "name of a file"),
        (["--html", "-"], "name of a file"),
        (["--output", "./data.csv"], "also --data"),
        (["--output", "same", "--html", "same"], "also --html"),
        (["--output", "same", "--checkpoint", "same"], "also --checkpoint"),
        (["--output", "report.html"], "--html"),
    ],
)
def test_a_bad_path_is_refused_before_the_model_loads(run, capsys, flags, message):
    assert run(*flags) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not run.loaded
    assert os.listdir() == ["data.csv"]


def test_the_result_is_printed_if_saving_fails_late(run, capsys, monkeypatch):
    def full(_):
        raise OSError("no space")

    monkeypatch.setattr(os, "fsync", full)
    assert run("--json", "--output", "result.json") == 2
    assert len(json.loads(capsys.readouterr().out)["examples"]) == 2
