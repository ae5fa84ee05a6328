"""Hugging Face models: the command, the shortcut through the last layer, and TextAttack's wrapper."""

import json
import sys
import types
from pathlib import Path

import numpy as np
import pytest

import robustnlp as rn
from robustnlp.cli import main
from tests.evaluation.attacks.support import counting
from tests.pages import samples
from tests.small_transformers import small_model, small_tokenizer

TEXTS = ["about an aunt", "abet at about", "at aunt aaa", "abrupt baa aba", "aunt abet", "about about"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("attack")
    bare = rn.Classifier(small_model(), small_tokenizer())
    bare.save(folder / "bare")
    bare.with_encoder(rn.Encoder.build({"about": 2, "aunt": 1}, surface=rn.ED1("whitespace"))).save(folder / "defended")
    rows = (f"{text}\t{label}\n" for text, label in zip(TEXTS, bare.predict(TEXTS), strict=True))
    (folder / "data.tsv").write_text("text\tlabel\n" + "".join(rows))
    (folder / "weights.tsv").write_text("about\t2\naunt\t1\n")
    (folder / "near.tsv").write_text("aunt\taba baa\n")
    rn.ScRNN.train(TEXTS, epochs=1, progress=False).save(folder / "scrnn")
    return folder


@pytest.fixture
def command(folder, monkeypatch, capsys):
    monkeypatch.chdir(folder)

    def run(flags):
        status = main(["attack", "--model", "bare", "--data", "data.tsv", *flags.split()])
        return status, *capsys.readouterr()

    return run


@pytest.fixture
def textattack(monkeypatch):
    """All of TextAttack that the wrapper touches."""
    wrappers = types.SimpleNamespace(ModelWrapper=type("ModelWrapper", (), {}))
    monkeypatch.setitem(sys.modules, "textattack.models.wrappers", wrappers)
    return wrappers


def test_the_command_attacks_the_bare_model_as_the_function_does(command, folder, tmp_path):
    status, output, _ = command(f"--json --seed 2 --output {tmp_path}/result.json --html {tmp_path}/page.html")
    classifier = rn.Classifier.from_pretrained("bare", batch_size=1)
    expected = rn.attack(classifier, TEXTS, classifier.predict(TEXTS), seed=2, progress=False)
    assert (status, json.loads(output)) == (0, expected.to_dict())
    assert expected.defence is None
    assert rn.AttackResult.load(tmp_path / "result.json") == expected
    assert "Counterexamples" in (tmp_path / "page.html").read_text()


@pytest.mark.parametrize(
    ("flags", "key", "phrase"),
    [
        ("--model defended", "surface", "whitespace split"),
        ("--weights weights.tsv", "defence", "an encoder"),
        ("--corrector scrnn", "defence", "ScRNN"),
        ("--surface permutation --width 2", "surface", "permutation"),
        ("--edits 2", "surface", "up to 2 edits"),
        ("--method deepwordbug --max-edits 3", "method", "at most 3"),
        ("--method charmer --no-edit-first --charmer-alphabet ab --max-queries 9", "method", "first characters kept"),
        ("--method textfooler --synonyms near.tsv --sentence-encoder none", "resources", "near.tsv"),
    ],
)
def test_flags_reach_the_attack(command, flags, key, phrase):
    status, output, _ = command(f"--json {flags}")
    assert status == 0
    assert phrase in str(json.loads(output)[key])


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--synonyms near.tsv", "--synonyms is for --method textfooler"),
        ("--no-edit-last", "--no-edit-last is for --method charmer"),
        ("--method charmer --split whitespace", "keeps to no surface"),
        ("--method textfooler --synonyms missing.tsv", "missing.tsv: No such file"),
        ("--method textfooler", "needs a table of synonyms"),
        ("--model defended --corrector scrnn", "not both"),
        ("--corrector near.tsv", "not a saved scRNN"),
        ("--output data.tsv", "would overwrite"),
        ("--max-queries 0", "max_queries"),
    ],
)
def test_a_mistake_is_one_line(command, flags, message):
    status, output, errors = command(flags)
    assert (status, output) == (2, "")
    assert message in errors.splitlines()[-1]


def test_a_folder_cannot_silently_lose_its_corrector(tmp_path):
    with pytest.raises(ValueError, match="cannot hold a corrector"):
        rn.Classifier(small_model(), small_tokenizer(), corrector=str.lower).save(tmp_path / "model")


def test_the_wrapper_gives_textattack_the_defended_scores(textattack):
    classifier = rn.Classifier(counting("about"), encoder=rn.Encoder.build({"about": 1}))
    wrapper = rn.for_textattack(classifier)
    assert isinstance(wrapper, textattack.ModelWrapper)
    assert wrapper.model is classifier.model
    scores = wrapper([("abuot", "abot"), ("x", "y")])
    assert (scores.dtype, scores.tolist()) == (np.float32, [[0.5, 2], [0.5, 0]])
    one_logit = rn.Classifier(lambda texts: list(map(len, texts)), thresholds=2)
    assert rn.for_textattack(one_logit)(["a", "ab", "abc"]).argmax(axis=1).tolist() == [0, 1, 1]
    with pytest.raises(ValueError, match="multi-label"):
        rn.for_textattack(rn.Classifier(counting(), thresholds=1))(["a"])


def test_the_wrapper_can_run_the_model_in_another_interpreter(textattack, folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("defended-folder").symlink_to(folder / "defended")
    Path("robustnlp-env").symlink_to(sys.prefix)
    recipes = types.SimpleNamespace(DeepWordBugGao2018=types.SimpleNamespace(build=id))
    names = {"rn": rn, "textattack": types.SimpleNamespace(attack_recipes=recipes)}
    exec(samples("docs/attacks.md", "python")[-1], names)
    wrapper = names.pop("wrapper")
    texts = ["abuot\nan aunt", ("café", "abot")]
    np.testing.assert_allclose(wrapper(texts), rn.Classifier.from_pretrained(folder / "defended").scores(texts), 1e-4)
    with pytest.raises(ValueError, match="not a text"):
        wrapper([None])
    process = wrapper.model._process
    del wrapper
    assert process.poll() is not None
    with pytest.raises(ValueError, match="gave no answer"):
        rn.for_textattack(folder / "defended", python="false")


def test_the_wrapper_says_what_it_needs(monkeypatch):
    monkeypatch.setitem(sys.modules, "textattack.models.wrappers", None)
    with pytest.raises(ImportError, match="needs TextAttack"):
        rn.for_textattack(rn.Classifier(counting()))
    with pytest.raises(ValueError, match="together with python="):
        rn.for_textattack("folder")
