"""Each figure of the README that needs no training is what its command prints, with the real model and data."""

import json
import re
import shlex

import pytest

import robustnlp as rn
from benchmarks import guard
from benchmarks.support.running import results_of
from robustnlp.cli import main
from tests.pages import ROOT, samples

README = (ROOT / "README.md").read_text(encoding="utf-8")
LINES = [line for sample in samples("README.md", "sh") for line in sample.replace("\\\n", "").splitlines()]
FIGURES = [found.groups() for line in LINES if (found := re.fullmatch(r"robustnlp (certify .*?) +# ([\d.]+%).*", line))]


@pytest.mark.parametrize(("command", "figure"), FIGURES, ids=[figure for _, figure in FIGURES])
def test_certified_accuracy(command, figure, shared_data, monkeypatch, capsys):
    monkeypatch.chdir(shared_data / "sst2")
    assert main([*shlex.split(command), "--json"]) == 0
    assert f"{json.loads(capsys.readouterr().out)['certified_accuracy']:.1%}" == figure


def test_the_bare_models_accuracy(shared_data):
    (model,) = {re.search(r"--model (\S+)", command)[1] for command, _ in FIGURES}
    texts, labels = rn.read_data(shared_data / "sst2/dev.tsv")
    accuracy = (rn.Classifier.from_pretrained(model).predict(texts) == list(map(int, labels))).mean()
    assert f"scores {accuracy:.1%} on SST-2's development set" in README


def test_the_number_of_spellings(english):
    text, count = re.search(r'"([^"]+)" has ([\d,]+) spellings', README).groups()
    assert (f"{rn.ED1().count(text):,}", english.reach(text).count) == (count, 1)


def test_every_other_figure_stands_in_the_docs_with_its_method():
    pages = "".join((ROOT / "docs" / name).read_text(encoding="utf-8") for name in ("measurements.md", "training.md"))
    assert len(FIGURES) >= 2
    assert [figure for figure in re.findall(r"\d+\.\d(?=%| \|)", README) if figure not in pages] == []


def test_the_guards_tables_are_those_of_its_results():
    page = (ROOT / "docs/measurements.md").read_text(encoding="utf-8")
    assert [table for table in guard.report(results_of("guard")).split("\n\n") if table not in page] == []
