"""Classifiers on ONNX Runtime."""

import functools
import json
import os
import pickle
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers

import robustnlp as rn
from robustnlp.cli import main
from robustnlp.models._classifier import attach_certificate, scorer_of
from tests.models.families import (
    FAMILIES,
    PAIRS,
    TEXTS,
    make_classifier,
    make_model,
    make_tokenizer,
    run_in_new_process,
    small_encoder,
)
from tests.models.test_saving import contents, edit_json
from tests.models.test_serving import sentences, snapshot
from tests.workflows.guard.support import build, messages

pytestmark = pytest.mark.filterwarnings("ignore:the model (is constant|does no better)")

SENTENCES = sentences(40, [2, 3, 4, 9])
INPUTS = [*TEXTS, *PAIRS, "", "the mvoie was about a graet aunt and a dreary sotry " * 9, *SENTENCES]
CONFIG = {"id2label": {0: "spam", 1: "ham"}}


def two_layers(family="bert", config=CONFIG, **options):
    """It answers both classes."""
    tokenizer = make_tokenizer(family)
    model = make_model(family, tokenizer, **{"num_hidden_layers": 2, "initializer_range": 0.3} | config)
    if family == "bert" and config == CONFIG:
        model.classifier.bias.data -= torch.tensor(rn.Classifier(model, tokenizer).scores(SENTENCES).mean(axis=0))
    return rn.Classifier(model, tokenizer, **{"encoder": small_encoder()} | options)


@functools.cache
def exported(int8=False):
    return two_layers().to_onnx(int8)


@functools.cache
def another():
    return make_classifier("roberta", encoder=small_encoder(gamma=1)).to_onnx()


def one_by_one(classifier, texts):
    return np.concatenate([classifier.scores([text]) for text in texts])


@pytest.mark.parametrize("family", FAMILIES)
def test_an_export_gives_the_models_scores_alone_in_a_batch_and_from_its_folder(family, tmp_path):
    classifier = two_layers(family)
    before = snapshot(classifier.model, scorer_of(classifier).backend.tokenizer)
    classifier.to_onnx().save(tmp_path)
    assert snapshot(classifier.model, scorer_of(classifier).backend.tokenizer) == before
    loaded = rn.Classifier.from_pretrained(tmp_path)
    assert (loaded.encoder, loaded.classes) == (classifier.encoder, classifier.classes)
    for ours, theirs in ((loaded, classifier), (loaded.with_encoder(None), classifier.with_encoder(None))):
        np.testing.assert_allclose(ours.scores(INPUTS), theirs.scores(INPUTS), atol=5e-5)
        np.testing.assert_allclose(one_by_one(ours, INPUTS), theirs.scores(INPUTS), atol=5e-5)
    assert scorer_of(loaded).backend.description.can_batch or family == "gpt2"
    assert scorer_of(loaded).backend.read_back(["the 语 movie"]) == scorer_of(classifier).backend.read_back(
        ["the 语 movie"]
    )


@pytest.mark.parametrize(
    "options",
    [
        {"max_length": 6},
        {"cutoff": 0.6, "flag": "spam", "window": 3, "combine": "max"},
        {"config": {"num_labels": 3}, "thresholds": [0.4, 0.5, 0.6], "classes": ["a", "b", "c"]},
        {"config": {"num_labels": 1}, "thresholds": 0.5, "classes": ["fine", "toxic"], "tolerance": 0.01},
    ],
    ids=lambda options: next(iter(options)),
)
def test_it_is_certified_attacked_and_verified_as_its_source_is(options, tmp_path):
    classifier, texts = two_layers(**options), SENTENCES[:10]
    classifier.to_onnx().save(tmp_path)
    loaded = pickle.loads(pickle.dumps(rn.Classifier.from_pretrained(tmp_path)))
    assert scorer_of(loaded).settings == scorer_of(classifier).settings

    def findings(one):
        certified = rn.certify(one, texts, progress=False).examples
        attacked = rn.attack(one, texts[:3], max_queries=20, progress=False).examples
        return (
            [(example.prediction, example.verdict, example.truncated, example.encodings) for example in certified],
            [example.outcome for example in attacked],
            [(answer.label, answer.reason) for answer in rn.verify(one, texts)],
        )

    assert findings(loaded) == findings(classifier)


def test_a_cut_on_the_left_and_a_shorter_cut_on_loading(tmp_path):
    tokenizer = make_tokenizer("bert")
    tokenizer.truncation_side = "left"
    model = make_model("bert", tokenizer)
    rn.Classifier(model, tokenizer, max_length=9).to_onnx().save(tmp_path)
    expected = rn.Classifier(model, tokenizer, max_length=5).scores(INPUTS)
    np.testing.assert_allclose(
        rn.Classifier.from_pretrained(tmp_path, max_length=5).scores(INPUTS), expected, atol=5e-5
    )
    for options, message in (({"max_length": 10}, "at most 9 tokens"), ({"device": "cuda"}, "runs on the processor")):
        with pytest.raises(ValueError, match=message):
            rn.Classifier.from_pretrained(tmp_path, **options)


def test_in_int8_no_text_or_window_shares_a_call():
    fast = exported(int8=True)
    assert np.array_equal(fast.scores(INPUTS), one_by_one(fast, INPUTS))
    assert 1e-4 < abs(fast.scores(SENTENCES) - exported().scores(SENTENCES)).max() < 0.5
    windows = rn.Classifier(scorer_of(fast).backend, window=2).scores(["good story awful aunt"])
    assert np.array_equal(windows[0], one_by_one(fast.with_encoder(None), ["good story", "awful aunt"]).mean(0, float))
    ids = np.array(make_tokenizer("bert")(sentences(8, [3])).input_ids)
    together, alone = (
        fast.model.run(None, {"input_ids": rows, "token_type_ids": 0 * rows})[0] for rows in (ids, ids[:1])
    )
    assert not np.allclose(together[0], alone[0], atol=1e-4), "the graph must be one that a batch would move"


def test_int8_inherits_neither_a_certificate_nor_a_checkpoint(tmp_path):
    classifier = two_layers()
    attach_certificate(classifier, result := rn.certify(classifier, SENTENCES[:2], progress=False))
    plain = classifier.to_onnx()
    assert plain.certificate is result
    assert b"transformers.models" not in pickle.dumps(plain)
    assert plain.to_onnx(int8=True).certificate is None
    assert "int8" in rn.certify(exported(int8=True), SENTENCES[:2], checkpoint=tmp_path / "run", progress=False).model
    with pytest.raises(ValueError, match="whose model was different"):
        rn.certify(exported(), SENTENCES[:2], checkpoint=tmp_path / "run", progress=False)


def test_a_cutoff_for_a_rate_is_chosen_again_in_int8_or_refused(tmp_path):
    exported().with_false_positive_rate(0.2, SENTENCES, flag="spam").save(tmp_path)
    loaded = rn.Classifier.from_pretrained(tmp_path)
    assert loaded.to_onnx().cutoff == loaded.cutoff
    with pytest.raises(ValueError, match=r"would not hold in int8.*texts="):
        loaded.to_onnx(int8=True)
    again = loaded.to_onnx(int8=True, texts=SENTENCES)
    assert again.cutoff == exported(True).with_false_positive_rate(0.2, SENTENCES, flag="spam").cutoff != loaded.cutoff
    assert again.to_onnx(int8=True).cutoff == again.cutoff
    assert rn.Classifier.from_pretrained(tmp_path, cutoff=loaded.cutoff).to_onnx(int8=True).cutoff == loaded.cutoff


@pytest.mark.parametrize(("cutoff", "is_refused"), [(0.8, False), (0.8127364512, True)])
def test_a_long_cutoff_of_an_earlier_release_counts_as_chosen_for_a_rate(cutoff, is_refused, tmp_path):
    two_layers().save(tmp_path)
    stored = {"version": 2, "classes": None, "thresholds": None, "tolerance": None, "cutoff": cutoff, "flag": "spam"}
    (tmp_path / "robustnlp.json").write_text(json.dumps(stored))
    if is_refused:
        with pytest.raises(ValueError, match="call with_false_positive_rate"):
            rn.Classifier.from_pretrained(tmp_path).to_onnx(int8=True, texts=SENTENCES)
    else:
        assert rn.Classifier.from_pretrained(tmp_path).to_onnx(int8=True).cutoff == cutoff


@pytest.mark.parametrize("int8", [False, True])
def test_threads_a_fork_and_a_process_without_pytorch_give_the_same_scores(int8, tmp_path):
    classifier = exported(int8)
    expected = one_by_one(classifier, SENTENCES)
    with ThreadPoolExecutor(8) as pool:
        assert np.array_equal(np.concatenate(list(pool.map(classifier.scores, SENTENCES))), expected)
    classifier.save(tmp_path / "saved")
    request = {"folder": str(tmp_path / "saved"), "texts": SENTENCES}
    report = run_in_new_process(Path(__file__).with_name("serve_onnx.py"), request, tmp_path)
    assert report["imported"] == []
    assert report["parent"] == report["child"] == expected.tolist()


@pytest.mark.parametrize("file", ["robustnlp.json", "model.onnx", "tokenizer.json", "robustnlp.encoder"])
def test_a_folder_with_a_file_missing_or_replaced_is_refused(file, tmp_path):
    exported().save(tmp_path / "saved")
    another().save(tmp_path / "other")
    with pytest.raises((OSError, ValueError)):
        transformers.pipeline("text-classification", str(tmp_path / "saved"))
    for damage in (lambda path: shutil.copy(tmp_path / "other" / file, path), os.unlink):
        damage(tmp_path / "saved" / file)
        with pytest.raises(ValueError, match=f"cannot load .*{file}"):
            rn.Classifier.from_pretrained(tmp_path / "saved")


def test_one_kind_of_model_replaces_another_whole(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    seen = []
    for classifier in [exported(), two_layers(cutoff=0.7, flag="spam"), exported(), two_layers()] * 2:
        classifier.save(tmp_path)
        seen.append(set(contents(tmp_path)))
        assert scorer_of(rn.Classifier.from_pretrained(tmp_path)).backend.kind == scorer_of(classifier).backend.kind
    assert seen[:4] == seen[4:]
    assert seen[0] == seen[2] > {Path("notes.txt")}


def test_an_export_that_differs_is_refused_with_the_cause():
    class Branching(transformers.BertForSequenceClassification):
        def forward(self, input_ids, **fields):
            outputs = super().forward(input_ids, **fields)
            outputs.logits = outputs.logits + (1 if input_ids.shape[1] > 55 else 0)
            return outputs

    classifier = make_classifier()
    classifier.model.__class__ = Branching
    with pytest.raises(ValueError, match=r"^Branching cannot be exported.* 64 tokens, .* differ from its own by 1\b"):
        classifier.to_onnx()


def test_what_cannot_be_exported_says_why(monkeypatch):
    with pytest.raises(ValueError, match="only a Hugging Face model"):
        rn.Classifier(len).to_onnx()
    with pytest.raises(ValueError, match="ByT5Tokenizer does part of its work in Python"):
        rn.Classifier(make_classifier().model, transformers.ByT5Tokenizer()).to_onnx()
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    for name in [name for name in sys.modules if name.startswith("robustnlp.models.onnx.")]:
        monkeypatch.delitem(sys.modules, name)
    with pytest.raises(ModuleNotFoundError, match=r"\Ato_onnx needs the package onnxruntime, .*robustnlp\[onnx\].*\Z"):
        make_classifier().to_onnx()


def in_optimums_layout(folder, family, int8):
    """Its graph takes every field, and it leaves the tokenizer's files as transformers writes them."""
    tokenizer = make_tokenizer(family)
    model = make_model(family, tokenizer, **CONFIG)
    fields = dict(
        tokenizer(["good story", "awful aunt"], padding=True, truncation=True, max_length=9, return_tensors="pt")
    )
    tokenizer.save_pretrained(folder)
    model.config.save_pretrained(folder)
    names = [name for name in ("input_ids", "attention_mask", "token_type_ids") if name in fields]
    axes = {name: {0: "batch_size", 1: "sequence_length"} for name in names} | {"logits": {0: "batch_size"}}
    options = {"input_names": names, "output_names": ["logits"], "dynamic_axes": axes, "dynamo": False}
    torch.onnx.export(model, tuple(fields[name] for name in names), folder / "model.onnx", **options)
    if int8:
        from onnxruntime.quantization import quantize_dynamic

        quantize_dynamic(folder / "model.onnx", folder / "model_quantized.onnx")
        (folder / "model.onnx").unlink()
    return rn.Classifier(model, tokenizer, encoder=small_encoder())


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("family", "int8"), [("bert", False), ("roberta", False), ("bert", True)])
def test_a_folder_in_optimums_layout_loads(family, int8, tmp_path):
    exported()
    source = in_optimums_layout(tmp_path, family, int8)
    loaded = rn.Classifier.from_pretrained(tmp_path, encoder=small_encoder())
    assert (loaded.classes, scorer_of(loaded).backend.is_int8) == (source.classes, int8)
    np.testing.assert_allclose(loaded.scores(INPUTS), one_by_one(loaded if int8 else source, INPUTS), atol=5e-5)
    edit_json(tmp_path / "config.json", lambda config: config.update(problem_type="multi_label_classification"))
    with pytest.raises(ValueError, match="give thresholds="):
        rn.Classifier.from_pretrained(tmp_path)


@pytest.mark.parametrize("flag", ["--onnx", "--int8"])
def test_on_the_command_line(flag, tmp_path, capsys):
    two_layers().save(tmp_path / "model")
    (tmp_path / "texts.csv").write_text("\n".join(["text", *SENTENCES[:8]]))
    flags = ["--data", str(tmp_path / "texts.csv"), "--json"]
    assert main(["certify", "--model", str(tmp_path / "model"), flag, *flags, "--save", str(tmp_path / "fast")]) == 0
    assert main(["attack", "--model", str(tmp_path / "fast"), *flags, "--max-queries", "5"]) == 0
    for result in map(json.loads, capsys.readouterr().out.splitlines()):
        assert result["model"].endswith("(ONNX, int8)" if flag == "--int8" else "(ONNX)")
        expected = exported(flag == "--int8").predict(SENTENCES[:8]).tolist()
        assert [example["prediction"] for example in result["examples"]] == expected


@pytest.mark.filterwarnings("ignore:padding changes")
def test_a_command_whose_export_fails_prints_one_line(tmp_path, capfd):
    make_classifier("bert").tokenizer.save_pretrained(tmp_path)
    make_model("fnet", make_tokenizer("bert")).save_pretrained(tmp_path)
    (tmp_path / "texts.txt").write_text("good story")
    assert main(["certify", "--model", str(tmp_path), "--onnx", "--data", str(tmp_path / "texts.txt")]) == 2
    printed = capfd.readouterr()
    assert printed.out == ""
    assert "cannot be exported to ONNX: Exporting the operator 'aten::fft_fftn'" in printed.err.splitlines()[-1]


def test_a_guard_keeps_its_answers_in_float32_and_its_rate_in_int8(tmp_path):
    guard, (texts, labels) = build(two_layers(encoder=None), rows=200), messages(120, seed=1)
    guard.to_onnx().save(tmp_path)
    loaded = rn.Classifier.from_pretrained(tmp_path)
    assert (loaded.predict(texts).tolist(), loaded.report) == (guard.predict(texts).tolist(), guard.report)
    with pytest.raises(ValueError, match="would not hold in int8"):
        loaded.to_onnx(int8=True)
    fast = guard.to_onnx(int8=True, texts=texts, labels=labels)
    assert (fast.report, fast.certificate) == (None, None)
    assert np.array_equal(fast.scores(texts), one_by_one(fast, texts))
    harmless = [text for text, label in zip(texts, labels, strict=True) if label == "ham"]
    assert 0 < (fast.predict(harmless) == fast.classes.index("spam")).mean() <= 0.05
