import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import robustnlp as rn
from tests.small_transformers import small_model, small_tokenizer
from tests.worlds import figure_two

pytestmark = pytest.mark.filterwarnings("ignore:the model is constant")

PROGRAM = Path(__file__).with_name("program.py")
FIXTURE = Path(__file__).parents[1] / "fixtures" / "checkpoint-v1.txt"
TORCHRUN = [
    "-m",
    "torch.distributed.run",
    "--nproc-per-node=2",
    "--rdzv-backend=c10d",
    "--rdzv-endpoint=127.0.0.1:0",
    "--local-addr=127.0.0.1",
]
TEXTS = ["abet abet", "at", ("abet", "about"), "about"]


def run(folder, *arguments, launcher=()):
    environment = os.environ | {"PYTHONPATH": str(Path(rn.__file__).parents[1]), "OMP_NUM_THREADS": "1"}
    command = [sys.executable, *launcher, PROGRAM, folder, *arguments]
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300, check=False)


def output(folder, name="only"):
    return json.loads((folder / f"{name}.json").read_text())


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plain")
    assert run(folder).returncode == 0
    assert min(output(folder)["result"]["counts"][verdict] for verdict in ("certified", "broken")) > 100
    return output(folder)


def test_a_killed_run_resumes_to_the_same_result(tmp_path, plain):
    checkpoint = tmp_path / "checkpoint"
    assert run(tmp_path, checkpoint, str(plain["asked"] * 3 // 4)).returncode == -signal.SIGKILL
    assert 100 < len(checkpoint.read_bytes().splitlines()) < 600
    checkpoint.write_bytes(checkpoint.read_bytes()[:-20])  # As if the kill had come in the middle of a line.
    assert run(tmp_path, checkpoint).returncode == 0
    assert output(tmp_path)["result"] == plain["result"]
    assert output(tmp_path)["asked"] < plain["asked"] / 2


def test_two_ranks_share_the_work_and_give_the_same_result(tmp_path, plain):
    finished = run(tmp_path, launcher=TORCHRUN)
    assert finished.returncode == 0, finished.stderr
    for rank in "01":
        assert output(tmp_path, rank)["result"] == plain["result"]
        assert output(tmp_path, rank)["asked"] < plain["asked"] * 0.6


def test_two_ranks_that_were_killed_resume_as_two_or_as_one(tmp_path, plain):
    two, one = tmp_path / "two", tmp_path / "one"
    two.mkdir()
    assert run(two, two / "checkpoint", str(plain["asked"] // 3), launcher=TORCHRUN).returncode != 0
    assert sum(len(path.read_bytes().splitlines()) for path in two.iterdir()) > 20
    shutil.copytree(two, one)
    assert run(two, two / "checkpoint", launcher=TORCHRUN).returncode == run(one, one / "checkpoint").returncode == 0
    assert output(two, "1")["result"] == output(one)["result"] == plain["result"]
    assert (two / "checkpoint").read_bytes() == (one / "checkpoint").read_bytes()
    assert not list(tmp_path.glob("*/*.rank*"))


def abouts(texts):
    return [[1.5, str(text).count("about")] for text in texts]


def certify(checkpoint, model=abouts, encoder=None, texts=TEXTS, labels=(0, 0, 0, 1), **options):
    classifier = model if isinstance(model, rn.Classifier) else rn.Classifier(model, encoder=encoder or figure_two())
    return rn.certify(classifier, texts, labels, checkpoint=checkpoint, progress=False, **options)


def retrained(texts):
    return [[2.5, str(text).count("about")] for text in texts]


retrained.__qualname__ = "abouts"


@pytest.mark.parametrize(
    ("change", "name"),
    [
        ({"model": retrained}, "model"),
        ({"encoder": rn.Encoder.build({"at": 1})}, "encoder"),
        ({"texts": TEXTS[::-1]}, "data"),
        ({"labels": [0, 0, 0, 0]}, "data"),
        ({"surface": rn.Permutation()}, "surface"),
        ({"budget": 1}, "budget"),
        ({"protect": [1]}, "protect"),
    ],
)
def test_another_job_is_refused_and_the_checkpoint_is_left_alone(tmp_path, change, name):
    certify(tmp_path / "checkpoint")
    before = (tmp_path / "checkpoint").read_bytes()
    with pytest.raises(ValueError, match=f"whose {name} was different"):
        certify(tmp_path / "checkpoint", **change)
    assert (tmp_path / "checkpoint").read_bytes() == before


def test_a_change_to_weights_that_the_clean_texts_never_touch_is_noticed(tmp_path):
    classifier = rn.Classifier(small_model(), small_tokenizer(), encoder=figure_two())
    assert certify(tmp_path / "checkpoint", classifier) == certify(tmp_path / "checkpoint", classifier)
    classifier.model.get_input_embeddings().weight.data[-1] += 1
    with pytest.raises(ValueError, match="whose model was different"):
        certify(tmp_path / "checkpoint", classifier)


def test_a_version_1_checkpoint_resumes(tmp_path):
    asked = []

    def model(texts):
        asked.extend(texts)
        return abouts(texts)

    model.__qualname__ = "abouts"
    shutil.copy(FIXTURE, tmp_path / "checkpoint")
    resumed = certify(tmp_path / "checkpoint", model, rn.Encoder.load(FIXTURE.with_name("encoder-v1.bin")))
    assert [example.verdict for example in resumed.examples] == ["broken", "certified", "broken", "misclassified"]
    assert "about about" not in asked


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: b"text,label\nprecious,1", "not a checkpoint"),
        (lambda data: data.replace(b'"broken"', b'"certified"', 1), "line 2 .* damaged"),
        (lambda data: data.replace(b'"version": 1', b'"version": 2'), "newer"),
        (lambda data: data.replace(b'"job"', b'"jab"'), "damaged"),
    ],
)
def test_a_file_that_cannot_be_trusted_is_refused_and_left_alone(tmp_path, damage, message):
    path = tmp_path / "checkpoint"
    certify(path)
    path.write_bytes(damaged := damage(path.read_bytes()))
    with pytest.raises(ValueError, match=message):
        certify(path)
    assert path.read_bytes() == damaged


def test_two_runs_cannot_use_one_checkpoint_at_once(tmp_path):
    def model(texts):
        if "about about" in texts:
            certify(tmp_path / "checkpoint")
        return abouts(texts)

    with pytest.raises(ValueError, match="another run"):
        certify(tmp_path / "checkpoint", model)
