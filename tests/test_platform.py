"""What must hold on every platform. It needs no PyTorch and no conftest.py, so cibuildwheel runs it on each wheel."""

import gzip
import hashlib
import json
import os
import random
import re
import subprocess
import sys
from pathlib import Path

import pytest

import robustnlp as rn
from robustnlp._files import new_folder
from robustnlp._platform import try_lock
from robustnlp.models.serving._folder_update import updating

ROOT = Path(__file__).parents[1]


def generated(seed=0):
    """Words that share many typos, with ties among their weights, and texts of them."""
    draw = random.Random(seed).random  # The one method whose numbers Python promises to keep.
    words = list(dict.fromkeys("".join("abtue"[int(5 * draw())] for _ in range(3 + n % 4)) for n in range(1500)))
    texts = [" ".join(words[int(draw() * draw() * len(words))] for _ in range(10)) for _ in range(200)]
    return {word: 1 / (rank // 3 + 1) for rank, word in enumerate(words)}, texts


@pytest.mark.parametrize(("surface", "digest"), [(rn.ED1, "67ec8a05ab8c935c"), (rn.Permutation, "a86fbfb63b7be1ab")])
def test_clusters_and_decoded_words_are_those_of_linux_on_x86(surface, digest):
    weights, texts = generated()
    encoder = rn.Encoder.build(weights, surface=surface(), corpus=texts[:100], language="id", threads=3)
    answers = [[encoder.cluster(word) for word in weights], encoder.encode(texts)]
    assert hashlib.sha256(json.dumps(answers).encode()).hexdigest()[:16] == digest


def test_a_lock_keeps_out_a_second_run_and_no_reader(tmp_path):
    with open(tmp_path / "file", "a+b") as second:
        with open(tmp_path / "file", "a+b") as first:
            assert try_lock(first)
            first.write(b"line")
            first.flush()
            assert not try_lock(second)
            assert (tmp_path / "file").read_bytes() == b"line"
        assert try_lock(second)


def test_a_checkpoint_is_gathered_and_resumed(tmp_path):
    def model(texts):
        return [[0.5, text.count("t")] for text in texts]

    classifier = rn.Classifier(model, encoder=rn.Encoder.build({"at": 2, "an": 1}, decoder=None))
    first = rn.certify(classifier, ["at", "an"], [1, 0], checkpoint=tmp_path / "job", progress=False)
    stored = (tmp_path / "job").read_bytes()
    (tmp_path / "job").write_bytes(stored[:-9])
    second = rn.certify(classifier, ["at", "an"], [1, 0], checkpoint=tmp_path / "job", progress=False)
    assert second.examples == first.examples
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [stored]


def test_an_empty_folder_is_taken_and_then_updated(tmp_path):
    (tmp_path / "model").mkdir()
    with new_folder(tmp_path / "model") as folder:
        (folder / "config.json").write_bytes(b"1")
    with updating(tmp_path / "model", [], ["config.json"]) as folder:
        (folder / "config.json").write_bytes(b"2")
    assert [path.read_bytes() for path in (tmp_path / "model").iterdir()] == [b"2"]


def test_a_gzipped_file_is_read_through_a_copy(tmp_path):
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress("text,label\r\nun café,1\r\nso bad,0\r\n".encode()))
    assert rn.read_data(tmp_path / "a.csv.gz") == (["un café", "so bad"], ["1", "0"])


def test_the_command_prints_any_letter_into_a_pipe(tmp_path):
    command = [sys.executable, "-m", "robustnlp", "encode", "--encoder", tmp_path / "語", "text"]
    run = subprocess.run(command, capture_output=True, env=os.environ | {"PYTHONSAFEPATH": "1"})
    assert run.returncode == 2
    assert "語".encode() in run.stderr


@pytest.mark.parametrize(
    ("sources", "layer", "particular"),
    [
        ("robustnlp/**/*.py", {"_platform"}, r"\b(fcntl|msvcrt|sys\.platform|os\.name|register_at_fork|sched_\w+)\b"),
        ("csrc/core/*/*.[ch]", {"platform", "perturb_rows"}, r"pthread|_WIN32|<time\.h>|__builtin|__attribute__"),
    ],
)
def test_only_one_layer_knows_the_platform(sources, layer, particular):
    assert {path.stem for path in ROOT.glob(sources) if re.search(particular, path.read_text("utf-8"))} == layer
