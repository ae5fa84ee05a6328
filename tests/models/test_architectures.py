"""Unlike architectures, through the checks of benchmarks/architectures.py, and the faults that those have shown."""

import importlib
import json
import re
import warnings

import pytest
import torch

import robustnlp as rn
from tests.pages import ROOT

pytestmark = pytest.mark.usefixtures("own_logging")

RESULTS = json.loads((ROOT / "benchmarks/results/architectures.json").read_text())
UNLIKE = "bert ibert llama mixtral jamba bart big_bird fnet canine reformer xlnet qwen2 mra".split()  # noqa: SIM905
LONG_TEXT = "the plot was slow about the warm cast " * 6


@pytest.fixture(scope="module")
def run():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(ROOT / "benchmarks")
        return importlib.import_module("architectures")


def summary(found):
    return found["outcome"], found.get("causes")


@pytest.mark.parametrize("architecture", UNLIKE)
def test_an_architecture_has_its_recorded_outcome(run, architecture):
    found = run.outcome_of(architecture)
    assert summary(found) == summary(RESULTS["architectures"][architecture]), found


def test_the_docs_list_the_recorded_outcomes():
    section = (ROOT / "docs/serving.md").read_text(encoding="utf-8").partition("\n## Architectures\n")[2]
    rows = re.findall(r"(?m)^\| (.*?) \|.*\| (`.*`) \|$", section)
    listed = {label.strip('"'): re.findall(r"`([^`]+)`", names) for label, names in rows}
    recorded = {}
    for architecture, found in RESULTS["architectures"].items():
        assert found["outcome"] != "fails", architecture
        for label in found.get("causes", [found["outcome"].capitalize()]):
            recorded.setdefault(label, []).append(architecture)
    assert listed == recorded
    prose, outcomes = " ".join(section.split()), [found["outcome"] for found in RESULTS["architectures"].values()]
    assert f"the {len(outcomes)} that transformers {RESULTS['versions']['transformers']} lists" in prose
    assert f"{outcomes.count('passes')} pass, {outcomes.count('warns')} get a warning" in prose


def test_the_run_sees_a_fault_that_save_is_silent_about(run, monkeypatch):
    monkeypatch.setattr("robustnlp.models.serving._pipeline_check.pipeline_doubts", lambda scorer: [])
    assert run.outcome_of("fnet")["faults"] == ["in a pipeline with batch_size"]


def test_a_large_model_is_never_built(run):
    with pytest.raises(ValueError, match="would have"):
        run.tiny_model("llama", vocab_size=10**10)


@pytest.mark.parametrize(("architecture", "longest"), [("ibert", 62), ("mpt", 64)])
def test_a_text_is_cut_to_what_the_model_reads_though_the_tokenizer_has_no_limit(run, architecture, longest):
    classifier = rn.Classifier(run.tiny_model(architecture), run.tiny_tokenizer())
    words = (3 * LONG_TEXT).split()
    whole, fitting, shorter = (classifier.scores([" ".join(words[:end])]) for end in (None, longest - 2, longest - 3))
    assert whole.tolist() == fitting.tolist() != shorter.tolist()


def test_a_model_that_is_random_only_on_long_texts_is_not_certified(run):
    encoder = rn.Encoder.build(dict.fromkeys(run.WORDS, 1), decoder=None)
    model, tokenizer = run.tiny_model("reformer"), run.tiny_tokenizer()
    classifier = rn.Classifier(model, tokenizer, encoder=encoder)
    assert rn.verify(classifier, ["the plot"])[0].certified
    with pytest.warns(UserWarning, match="random"):
        assert not rn.verify(classifier, [LONG_TEXT])[0].certified
    texts = [LONG_TEXT if index == 37 else f"{run.WORDS[index % 16]} plot" for index in range(100)]
    with warnings.catch_warnings(action="ignore"):
        assert not rn.certify(
            rn.Classifier(model, tokenizer, encoder=encoder), texts, progress=False
        ).certified_accuracy


def test_numbers_that_are_drawn_beside_a_model_do_not_make_it_random(run):
    model = run.tiny_model("bert")
    model.register_forward_pre_hook(lambda *_: torch.rand(1).tolist().clear())
    encoder = rn.Encoder.build(dict.fromkeys(run.WORDS, 1), decoder=None)
    assert rn.verify(rn.Classifier(model, run.tiny_tokenizer(), encoder=encoder), ["the plot"])[0].certified


def test_another_error_on_a_short_text_is_not_put_down_to_its_length(run):
    model = run.tiny_model("bert", vocab_size=6)
    with pytest.raises(IndexError):
        rn.Classifier(model, run.tiny_tokenizer()).scores(["ending"])


@pytest.mark.parametrize(
    ("settings", "options", "cause"),
    [({}, {"padding_side": "left"}, "padding changes"), ({"pad_token_id": None}, {}, "fails on some batches")],
)
def test_save_warns_of_settings_that_spoil_a_batch(run, settings, options, cause, tmp_path):
    with pytest.warns(UserWarning, match=cause):
        rn.Classifier(run.tiny_model("gpt2", **settings), run.tiny_tokenizer(**options)).save(tmp_path)
