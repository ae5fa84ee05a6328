"""Every kind of save, stopped in the middle of a write by a real limit on the size of files."""

import functools
import os
import resource
import shutil
import signal
from pathlib import Path

import pytest
import transformers

import robustnlp as rn
from robustnlp.cli import main
from robustnlp.hf._checkpoints import save_state
from tests.classifier.families import TEXTS, make_classifier, make_tokenizer
from tests.training.support import make_batch, tiny
from tests.worlds import fickle_texts, figure_two, random_model

pytestmark = pytest.mark.filterwarnings("ignore:the model", "ignore:.*fork")

FIXTURES = Path(__file__).parents[1] / "fixtures"
RAISED = 3


def classifier():
    return rn.Classifier(random_model(0, 2, 0.5), encoder=figure_two())


def certified(checkpoint=None):
    return rn.certify(classifier(), fickle_texts(20, 2), checkpoint=checkpoint, progress=False)


def monitor():
    made = rn.Monitor([make_batch()], [make_batch()], rn.PGD(steps=1))
    made.record(tiny())
    return made


def encode_command(folder):
    (folder / "texts.txt").write_text("the aunt\n" * 100)
    arguments = ["encode", "--encoder", str(FIXTURES / "encoder-v1.bin"), str(folder / "texts.txt"), "--output"]

    def run(path):
        if main([*arguments, str(path)]):
            raise OSError("the command failed")

    return run


SAVES = {
    "encoder": lambda _: figure_two().save,
    "result.json": lambda _: certified().save,
    "report.html": lambda _: certified().save_html,
    "checkpoint": lambda _: certified,
    "scrnn": lambda _: rn.ScRNN.load(FIXTURES / "scrnn-v1.safetensors").save,
    "curves.json": lambda _: monitor().save,
    "curves.svg": lambda _: monitor().plot,
    "trainer-state": lambda _: functools.partial(save_state, monitor()),
    "encoded.txt": encode_command,
    "classifier": lambda _: make_classifier().save,
    "tokenizer": lambda _: rn.hf.defend(make_tokenizer("bert"), figure_two()).save_pretrained,
}


def files_in(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def save_with_room_for(size, save, path, at_the_limit):
    """The exit status of a child that saves. With SIG_IGN the write fails, and with SIG_DFL it kills the child."""
    if (child := os.fork()) == 0:
        status = RAISED
        try:
            signal.signal(signal.SIGXFSZ, at_the_limit)
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
            save(path)
            status = 0
        finally:
            os._exit(status)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


@pytest.mark.parametrize("name", SAVES)
def test_a_full_disk_or_a_kill_leaves_what_was_there(name, tmp_path):
    save, folder = SAVES[name](tmp_path), tmp_path / "saved"
    folder.mkdir()
    save(folder / name)
    before = files_in(folder)
    room = max(map(len, before.values())) // 2

    assert save_with_room_for(room, save, folder / name, signal.SIG_IGN) == RAISED
    assert files_in(folder) == before
    assert save_with_room_for(room, save, folder / name, signal.SIG_DFL) == -signal.SIGXFSZ
    assert {path: data for path, data in files_in(folder).items() if ".robustnlp-" not in str(path)} == before


@pytest.mark.parametrize("was_defended", [False, True])
def test_a_kill_between_a_tokenizers_renames_leaves_the_old_one_or_none(was_defended, tmp_path, monkeypatch):
    plain, replace, moments = make_tokenizer("bert"), os.replace, []
    old = rn.hf.defend(plain, rn.Encoder.build({"zebra": 1}, decoder=None)) if was_defended else plain
    old.save_pretrained(tmp_path / "saved")

    def copy_first(source, destination):
        hidden = shutil.ignore_patterns(".*")
        moments.append(shutil.copytree(tmp_path / "saved", tmp_path / str(len(moments)), ignore=hidden))
        replace(source, destination)

    monkeypatch.setattr(os, "replace", copy_first)
    new = rn.hf.defend(make_tokenizer("roberta"), figure_two())
    new.save_pretrained(tmp_path / "saved")
    assert transformers.AutoTokenizer.from_pretrained(moments[0])(TEXTS)["input_ids"] == old(TEXTS)["input_ids"]
    assert len(moments) >= len(files_in(tmp_path / "saved"))
    for folder in moments:
        try:
            loaded = transformers.AutoTokenizer.from_pretrained(folder)
        except Exception:  # tokenizers raises nothing narrower.
            continue
        assert loaded(TEXTS)["input_ids"] in (old(TEXTS)["input_ids"], new(TEXTS)["input_ids"])
