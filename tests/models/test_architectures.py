"""Unlike architectures, through the checks of benchmarks/architectures.py, and the faults that those have shown."""

import warnings

import pytest
import torch

import robustnlp as rn
from benchmarks import architectures as run
from benchmarks.support.running import results_of
from robustnlp.models.serving._pipeline_check import Outlook

pytestmark = pytest.mark.usefixtures("own_logging")

RESULTS = results_of("architectures")
UNLIKE = "bert ibert llama mixtral jamba bart big_bird fnet canine reformer xlnet qwen2 mra".split()  # noqa: SIM905
LONG_TEXT = "the plot was slow about the warm cast " * 6


def summary(found):
    return found["outcome"], found.get("causes")


@pytest.mark.parametrize("architecture", UNLIKE)
def test_an_architecture_has_its_recorded_outcome(architecture):
    found = run.outcome_of(architecture)
    assert summary(found) == summary(RESULTS[architecture]), found


@pytest.mark.parametrize("architecture", ["llama", "bart", "xlnet", "ibert", "mixtral", "big_bird", "fnet", "canine"])
def test_an_export_passes_or_is_refused_as_recorded(architecture):
    assert run.onnx_outcome_of(architecture)["outcome"] == RESULTS[architecture]["onnx"]["outcome"]


def test_no_architecture_is_recorded_as_failing():
    assert [
        name for name, found in RESULTS.items() if "fails" in (found["outcome"], found.get("onnx", found)["outcome"])
    ] == []


def test_the_run_sees_a_fault_that_save_is_silent_about(monkeypatch):
    monkeypatch.setattr("robustnlp.models.serving._model_folder.pipeline_outlook", lambda *_: Outlook())
    assert run.outcome_of("fnet")["faults"] == ["in a pipeline with batch_size"]


def test_a_large_model_is_never_built():
    with pytest.raises(ValueError, match="would have"):
        run.tiny_model("llama", vocab_size=10**10)


@pytest.mark.parametrize(("architecture", "longest"), [("ibert", 62), ("mpt", 64)])
def test_a_text_is_cut_to_what_the_model_reads_though_the_tokenizer_has_no_limit(architecture, longest):
    classifier = rn.Classifier(run.tiny_model(architecture), run.tiny_tokenizer())
    words = (3 * LONG_TEXT).split()
    whole, fitting, shorter = (classifier.scores([" ".join(words[:end])]) for end in (None, longest - 2, longest - 3))
    assert whole.tolist() == fitting.tolist() != shorter.tolist()


def test_a_model_that_is_random_only_on_long_texts_is_not_certified():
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


def test_numbers_that_are_drawn_beside_a_model_do_not_make_it_random():
    model = run.tiny_model("bert")
    model.register_forward_pre_hook(lambda *_: torch.rand(1).tolist().clear())
    encoder = rn.Encoder.build(dict.fromkeys(run.WORDS, 1), decoder=None)
    assert rn.verify(rn.Classifier(model, run.tiny_tokenizer(), encoder=encoder), ["the plot"])[0].certified


def test_another_error_on_a_short_text_is_not_put_down_to_its_length():
    model = run.tiny_model("bert", vocab_size=6)
    with pytest.raises(IndexError):
        rn.Classifier(model, run.tiny_tokenizer()).scores(["ending"])


@pytest.mark.parametrize(
    ("settings", "options", "cause"),
    [({}, {"padding_side": "left"}, "padding changes"), ({"pad_token_id": None}, {}, "fails on some batches")],
)
def test_save_warns_of_settings_that_spoil_a_batch(settings, options, cause, tmp_path):
    with pytest.warns(UserWarning, match=cause):
        rn.Classifier(run.tiny_model("gpt2", **settings), run.tiny_tokenizer(**options)).save(tmp_path)
