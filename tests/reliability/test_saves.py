"""Every kind of save, stopped in the middle of a write by a real limit on the size of files."""

import functools
import os
import re
import resource
import shutil
import signal
from pathlib import Path

import pytest
import transformers

import robustnlp as rn
from robustnlp.cli import main
from robustnlp.hf._trainer import save_state
from tests.models.families import make_classifier, make_tokenizer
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


def bert_tokenizer(encoder):
    plain = make_tokenizer("bert")
    plain.model_max_length = 9
    return plain if encoder is None else rn.hf.defend(plain, encoder)


def roberta_tokenizer():
    return rn.hf.defend(make_tokenizer("roberta"), figure_two())


# What a folder holds, and the save that replaces it.
REPLACEMENTS = {
    "plain tokenizer": lambda: (bert_tokenizer(None).save_pretrained, roberta_tokenizer().save_pretrained),
    "tokenizer with the same encoder": lambda: (
        bert_tokenizer(figure_two()).save_pretrained,
        roberta_tokenizer().save_pretrained,
    ),
    "classifier's tokenizer": lambda: (make_classifier().save, roberta_tokenizer().save_pretrained),
    "plain classifier": lambda: (make_classifier(encoder=None).save, make_classifier("roberta").save),
    "defended classifier": lambda: (make_classifier().save, make_classifier("roberta", encoder=None).save),
}


def visible_files(folder):
    return {path: data for path, data in files_in(folder).items() if not path.parts[0].startswith(".")}


def moments_of(save, folder, monkeypatch):
    """Copies of the folder as a kill would leave it before each rename."""
    replace, moments = os.replace, []

    def copy_first(source, destination):
        moments.append(shutil.copytree(folder, folder.with_name(str(len(moments)))))
        replace(source, destination)

    with monkeypatch.context() as patched:
        patched.setattr(os, "replace", copy_first)
        save(folder)
    return moments


def follow(advice, folder):
    kept, added = re.search(r"what is in its (\S+) back into it(?:, and delete .*?: (.*))?", advice).groups()
    for path in list((folder / kept).iterdir()):
        path.replace(folder / path.name)
    for name in added.split(", ") if added else []:
        (folder / name).unlink(missing_ok=True)


@pytest.mark.parametrize("name", REPLACEMENTS)
def test_a_kill_between_renames_leaves_the_old_folder_or_says_how_to_get_it_back(name, tmp_path, monkeypatch):
    (save_old, save_new), folder = REPLACEMENTS[name](), tmp_path / "saved"
    save_old(folder)
    before = files_in(folder)
    load = rn.Classifier.from_pretrained if "classifier" in name else rn.hf.DefendedTokenizer.from_pretrained
    changed = [moment for moment in moments_of(save_new, folder, monkeypatch) if visible_files(moment) != before]
    assert len(changed) > 4
    for moment in changed:
        assert_transformers_loads_no_mixture(moment, before)
        with pytest.raises(ValueError, match="has not finished") as caught:
            load(moment)
        follow(str(caught.value), moment)
        assert visible_files(moment) == before


def assert_transformers_loads_no_mixture(folder, before):
    differing = {str(path) for path, _ in visible_files(folder).items() ^ before.items()}
    if "has not finished" not in "".join(path.read_text() for path in folder.glob("*config.json")):
        # Only robustnlp.json is still to come, and transformers finds all of the new model.
        assert "has not finished" in (folder / "robustnlp.json").read_text()
        return
    if differing != {"config.json"}:
        with pytest.raises((OSError, ValueError)):
            transformers.AutoTokenizer.from_pretrained(folder)
    if (folder / "config.json").exists():
        with pytest.raises((OSError, ValueError)):
            transformers.pipeline("text-classification", str(folder))


def test_saving_again_after_a_kill_mends_the_folder_and_keeps_the_users_files(tmp_path, monkeypatch):
    folder, new = tmp_path / "saved", make_classifier("roberta")
    make_classifier().save(folder)
    (folder / "vocab.txt").write_text("mine")
    for moment in moments_of(new.save, folder, monkeypatch):
        new.save(moment)
        assert visible_files(moment) == files_in(folder)
    assert (folder / "vocab.txt").read_text() == "mine"
