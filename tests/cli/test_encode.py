import gzip
import io
import json
import select
import subprocess
import sys
import tracemalloc

import pytest

import robustnlp as rn
from robustnlp.cli import main

NOISY = 'id,text,note\r\n007,"the mvie, was good",mvie\r\n'
ENCODED = 'id,text,note\r\n007,"the movie, was good",mvie\r\n'


@pytest.fixture(scope="module")
def encoder_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("encoder") / "small.encoder"
    rn.Encoder.build({"the": 50, "was": 40, "movie": 30, "good": 20}, decoder=None).save(path)
    return path


@pytest.fixture
def encode(encoder_file, capsysbinary, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)

    def encode(*argv, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        status = main(["encode", "--encoder", str(encoder_file), *argv])
        out, err = capsysbinary.readouterr()
        return status, out.decode(), err.decode()

    return encode


def test_texts_as_arguments(encode):
    assert encode("the mvie", "was goood") == (0, "the movie\nwas good\n", "")


def test_lines_of_standard_input(encode):
    assert encode(stdin=b"the mvie\r\n\nwas goood") == (0, "the movie\r\n\nwas good", "")


@pytest.mark.parametrize("flags", [["--data", "-"], ["--text-column", "text"]])
def test_a_table_on_standard_input(encode, flags):
    choice = "robustnlp: standard input (comma-separated, utf-8): text from 'text'\n"
    assert encode(*flags, stdin=NOISY.encode()) == (0, ENCODED, choice)


def test_a_file_may_be_its_own_output(encode, tmp_path):
    (tmp_path / "a.csv").write_bytes(NOISY.encode("utf-16"))
    assert encode("--data", "a.csv", "--output", "a.csv")[:2] == (0, "")
    assert (tmp_path / "a.csv").read_bytes() == ENCODED.encode("utf-16")


def test_gzipped_pairs(encode, tmp_path):
    (tmp_path / "a.jsonl.gz").write_bytes(gzip.compress(b'{"premise": "mvie", "hypothesis": "goood", "x": "mvie"}\n'))
    assert encode("--data", "a.jsonl.gz", "--output", "b.jsonl.gz")[0] == 0
    row = json.loads(gzip.decompress((tmp_path / "b.jsonl.gz").read_bytes()))
    assert row == {"premise": "movie", "hypothesis": "good", "x": "mvie"}


@pytest.mark.parametrize(("name", "content"), [("a.csv", ""), ("a.csv", "text,label\n"), ("a.jsonl", "\n")])
def test_a_file_without_rows_is_copied(encode, tmp_path, name, content):
    (tmp_path / name).write_text(content)
    assert encode("--data", name)[:2] == (0, content)


def test_half_an_emoji_does_not_stop_the_file(encode):
    status, out, _ = encode("--data", "-", stdin=rb'{"text": "mvie \ud83d", "x": "\ud83d"}')
    assert (status, json.loads(out)["x"], json.loads(out)["text"][:5]) == (0, "\ud83d", "movie")


def test_a_late_fault_leaves_the_output_as_it_was(encode, tmp_path):
    (tmp_path / "a.csv").write_text("text,label\n" + "the mvie,1\n" * 10_000 + "well, no,0\n")
    (tmp_path / "b.csv").write_text("before")
    status, _, err = encode("--data", "a.csv", "--output", "b.csv")
    assert status == 2
    assert "line 10002" in err
    assert (tmp_path / "b.csv").read_text() == "before"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.csv", "b.csv"]


@pytest.mark.parametrize(
    ("argv", "message"),
    [
        (["a.csv"], "give --data a.csv"),
        (["words", "--data", "a.csv"], "not both"),
        (["--data", "a.csv", "--output", "b.parquet"], "keeps the format"),
        (["--data", "missing.csv"], "missing.csv: No such file"),
        (["--data", "a.csv", "--charset", "klingon"], "not a character set"),
        ([], "line 2, is not UTF-8; --data -"),
    ],
)
def test_mistakes_take_one_line(encode, tmp_path, argv, message):
    (tmp_path / "a.csv").write_text(NOISY)
    status, out, err = encode(*argv, stdin=b"good\ncaf\xe9\n")
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err


@pytest.mark.parametrize(
    ("name", "header", "row"),
    [("a.csv", "text,x\n", "the mvie,%s\n"), ("a.jsonl", "", '{"text": "mvie", "x": "%s"}\n')],
)
def test_memory_does_not_grow_with_the_file(encode, tmp_path, name, header, row):
    peaks = []
    for rows in (3_000, 12_000):
        (tmp_path / name).write_text(header + row % ("x" * 1000) * rows)
        tracemalloc.start()
        status = encode("--data", name, "--output", name)[0]
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert status == 0
        assert (tmp_path / name).read_text().count("movie") == rows
    assert peaks[1] < peaks[0] + 1_000_000


def test_a_pipe_is_answered_before_it_ends(encoder_file):
    command = [sys.executable, "-m", "robustnlp", "encode", "--encoder", encoder_file]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        process.stdin.write(b"the mvie\n")
        assert select.select([process.stdout], [], [], 60)[0]
        assert process.stdout.readline() == b"the movie\n"
    assert process.returncode == 0
