"""A new surface, or a new kind of proof, is one module."""

import json
import runpy
from pathlib import Path

import pytest

import robustnlp as rn
from robustnlp.cli import main
from robustnlp.encoding._readings import READINGS
from robustnlp.evaluation._proofs import ListingProof, proof_for
from robustnlp.models._backend import FunctionBackend
from tests.small_transformers import small_model, small_tokenizer

WORDS = {"about": 3, "too": 2, "boat": 1}
TEXTS = ["about too", "a boat", "Oh no"]


@pytest.fixture
def zeros():
    yield runpy.run_path(str(Path(__file__).with_name("zeros.py")))["Zeros"]
    del READINGS["Zeros"]


def counts_zeros(texts):
    return [[0.5, text.count("0")] for text in texts]


def test_a_surface_from_python(zeros, tmp_path):
    rn.Encoder.build(WORDS, surface=zeros("whitespace")).save(tmp_path / "encoder")
    encoder = rn.Encoder.load(tmp_path / "encoder")
    assert encoder.surface == zeros("whitespace")
    assert encoder.encode("ab0ut t0o") == "about too"
    bare = rn.certify(rn.Classifier(counts_zeros), TEXTS, surface=zeros(), progress=False)
    defended = rn.certify(rn.Classifier(counts_zeros, encoder=encoder), TEXTS, progress=False)
    assert [example.verdict for example in bare.examples] == ["broken"] * 3
    assert [(example.verdict, example.encodings) for example in defended.examples] == [("certified", 1)] * 3
    del READINGS["Zeros"]
    with pytest.raises(ValueError, match="surface, language or fold is malformed"):
        rn.Encoder.load(tmp_path / "encoder")
    READINGS["Zeros"] = None


def test_a_surface_from_the_command_line(zeros, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    small_model().save_pretrained("model")
    small_tokenizer().save_pretrained("model")
    Path("weights.tsv").write_text("".join(f"{word}\t{count}\n" for word, count in WORDS.items()))
    Path("texts.csv").write_text("\n".join(["text", *TEXTS]))
    assert main(["build", "--surface", "zeros", "--split", "whitespace", "--weights", "weights.tsv", "-o", "file"]) == 0
    assert "built for Zeros with the whitespace split" in capsys.readouterr().out
    assert main(["certify", "--model", "model", "--encoder", "file", "--data", "texts.csv", "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert "Zeros" in printed["surface"]
    assert [(example["verdict"], example["encodings"]) for example in printed["examples"]] == [("certified", 1)] * 3


def test_a_backend_chooses_its_proof():
    class Marked(FunctionBackend):
        pass

    class Noting(ListingProof):
        def run(self):
            proved.append(self.text)
            return super().run()

    proved, classifier = [], rn.Classifier(counts_zeros, encoder=rn.Encoder.build(WORDS))
    proof_for.register(Marked, lambda _: Noting)
    plain = rn.certify(classifier, TEXTS, progress=False)
    assert proved == []
    classifier._scorer.backend.__class__ = Marked
    assert rn.certify(classifier, TEXTS, progress=False) == plain
    assert sorted(proved) == sorted(TEXTS)
