"""Runs the notebooks' cells in this process, on small random models and a few reviews."""

import json
import re
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

from tests.pages import ROOT
from tests.training.wordnet import use_small_wordnet
from tests.workflows.audit.support import use_few_words

pytestmark = [
    pytest.mark.filterwarnings("ignore:the model (is constant|does no better)"),
    pytest.mark.filterwarnings("ignore:FigureCanvasAgg is non-interactive"),
]


def cells(name):
    notebook = json.loads((ROOT / "notebooks" / f"{name}.ipynb").read_text(encoding="utf-8"))
    return [cell for cell in notebook["cells"] if cell["cell_type"] == "code"]


@pytest.fixture
def run(among_stand_ins, own_logging):
    def execute(name, **parameters):
        names = {}
        for cell in cells(name):
            exec("".join(cell["source"]), names)
            if "parameters" in cell["metadata"].get("tags", ()):
                assert parameters.keys() <= names.keys()
                names |= parameters
        return names

    plt.switch_backend("agg")
    yield execute
    plt.close("all")


@pytest.mark.filterwarnings("ignore:the (data is too small|synonyms are)")
def test_audit(run, monkeypatch):
    use_few_words(monkeypatch)
    assert run("0_audit", ROWS=3)["report"].attackers["obfuscation"].certified.rows == 3
    assert Path("audit.html").exists()


def test_certify(run):
    names = run("1_certify", ROWS=2)
    assert [example.text for example in names["result"].examples] == names["texts"]
    assert len(names["attacked"].examples) == 2


def test_encodings(run):
    merged, apart = run("2_encodings", GAMMAS=[0, 1])["objectives"]
    assert merged.fidelity > apart.fidelity == 0
    assert merged.stability < apart.stability


@pytest.mark.filterwarnings("ignore:the model is no more accurate")
def test_adversarial_training(run, tmp_path, monkeypatch):
    use_small_wordnet(tmp_path, monkeypatch)
    names = run("3_adversarial_training", EPOCHS=1, TRAIN_ROWS=32, TRAIN_WORDS=99, TEST_ROWS=3, TEST_WORDS=99)
    monitors = names["monitors"]
    assert len(names["results"]["WordSwaps"].examples) == 3
    assert monitors["plain"].history != monitors["WordSwaps"].history
    assert monitors["plain"].plot()._repr_png_().startswith(b"\x89PNG")


def test_harden(run):
    names = run("4_harden", EPOCHS=1, ROWS=16)
    assert names["served"].encoder.fingerprint == names["hardened"].certificate.encoder_fingerprint
    assert Path("certificate.html").exists()


def test_obfuscation(run):
    names = run("5_obfuscation", ROWS=4, SIZE=300)
    assert len(set(names["encoder"].encode(names["spellings"]))) == 1
    assert names["result"].certified_accuracy == names["result"].clean_accuracy


@pytest.mark.parametrize("name", sorted(path.stem for path in ROOT.glob("notebooks/*.ipynb")))
def test_the_kept_outputs_are_of_one_clean_run(name):
    assert f"test_{name[2:]}" in globals()
    assert [cell["execution_count"] for cell in cells(name)] == list(range(1, len(cells(name)) + 1))
    outputs = [output for cell in cells(name) for output in cell["outputs"]]
    assert outputs
    for output in outputs:
        assert output["output_type"] != "error"
        text = "".join(output.get("text") or output["data"]["text/plain"])
        assert not re.search(r"(?m)(^|[\s'\"])/\w+/", text), "an output holds a path of the machine that it ran on"
