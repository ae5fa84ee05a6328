"""Whatever way a classifier is served, it gives the answers that were certified, or an error."""

import errno
import pickle
import resource
import shutil
import signal

import accelerate
import numpy as np
import pytest
import torch
import transformers

import robustnlp as rn
import robustnlp.hf
from robustnlp._files import replacing
from robustnlp.cli import main
from robustnlp.models.serving._model_folder import load_tokenizer
from tests.models.families import make_classifier, make_model, make_tokenizer, small_encoder
from tests.models.test_saving import contents, edit_json, load
from tests.models.test_serving import sentences
from tests.small_transformers import save_masked_model

TEXTS = sentences(40, [3, 4, 9])
NAMED = {"id2label": {0: "abusive", 1: "ok"}}
# Each makes a pipeline give other answers, and the reason that it is given for not loading.
DIFFERENCES = {
    "it has a cutoff": {"cutoff": 0.9, "flag": "abusive"},
    "it reads texts in windows": {"window": 3, "combine": "max", "flag": "abusive"},
    "it cuts texts at 5 tokens": {"max_length": 5, "encoder": None},
}


def pipeline_scores(folder, texts):
    rows = transformers.pipeline("text-classification", str(folder))(texts, top_k=None, function_to_apply="none")
    return [[entry["score"] for entry in sorted(row, key=lambda entry: entry["label"])] for row in rows]


@pytest.mark.parametrize("has_hook", [False, True])
def test_autocast_that_training_left_in_the_model_is_off(has_hook, tmp_path):
    classifier = make_classifier()
    model, expected = classifier.model, classifier.scores(TEXTS)
    accelerate.Accelerator(mixed_precision="bf16", cpu=True).prepare(model)
    if has_hook:
        model.register_forward_hook(lambda *_: None)
    np.testing.assert_allclose(classifier.scores(TEXTS), expected, atol=1e-5)
    ids = classifier.tokenizer(TEXTS[:1], return_tensors="pt")
    assert not np.allclose(model(**ids).logits.detach(), expected[:1], atol=1e-4), "the user's model keeps its autocast"
    classifier.save(tmp_path)
    np.testing.assert_allclose(load(tmp_path).scores(TEXTS), expected, atol=1e-5)


def test_autocast_of_the_users_own_needs_a_wide_margin():
    classifier = make_classifier()
    classifier.model.forward = torch.autocast("cpu", torch.bfloat16)(classifier.model.forward)
    classifier.model.classifier.weight.data.zero_()
    classifier.model.classifier.bias.data = torch.tensor([0.1, 0])
    assert not rn.verify(classifier, ["good"])[0].certified


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore:.*quantize")
def test_a_quantized_model_answers_alike_in_any_batch(tmp_path):
    tokenizer = make_tokenizer("bert")
    model = torch.ao.quantization.quantize_dynamic(make_model("bert", tokenizer), {torch.nn.Linear})

    class Wrapper(torch.nn.Sequential):
        def forward(self, texts):
            return self[0](**tokenizer(texts, padding=True, return_tensors="pt")).logits

    for classifier in (rn.Classifier(model, tokenizer), rn.Classifier(Wrapper(model).eval())):
        assert np.array_equal(classifier.scores(TEXTS), np.concatenate([classifier.scores([text]) for text in TEXTS]))
    with pytest.raises(ValueError, match=r"to_onnx\(int8=True\)"):
        rn.Classifier(model, tokenizer).save(tmp_path)


@pytest.mark.parametrize("reason", DIFFERENCES)
def test_a_pipeline_does_not_load_a_folder_for_which_it_would_differ(reason, tmp_path):
    plain, classifier = make_classifier(config=NAMED), make_classifier(config=NAMED, **DIFFERENCES[reason])
    plain.save(tmp_path)
    before = set(contents(tmp_path))
    classifier.save(tmp_path)
    for open_it in (
        lambda: transformers.pipeline("text-classification", str(tmp_path)),
        lambda: transformers.AutoTokenizer.from_pretrained(tmp_path, trust_remote_code=True),
        lambda: transformers.BertTokenizer.from_pretrained(tmp_path),
    ):
        with pytest.raises(Exception, match=f"because {reason}: open the folder with"):
            open_it()
    for again in (load(tmp_path), pickle.loads(pickle.dumps(classifier))):
        assert again._scorer.settings == classifier._scorer.settings
        np.testing.assert_allclose(again.scores(TEXTS), classifier.scores(TEXTS), atol=1e-5)
    plain.save(tmp_path)
    assert set(contents(tmp_path)) == before
    np.testing.assert_allclose(pipeline_scores(tmp_path, TEXTS), plain.scores(TEXTS), atol=1e-5)


def test_a_pipeline_computes_as_from_pretrained_does_with_weights_in_reduced_precision(tmp_path):
    classifier = make_classifier()
    classifier.model.bfloat16()
    classifier.save(tmp_path)
    np.testing.assert_allclose(pipeline_scores(tmp_path, TEXTS), load(tmp_path).scores(TEXTS), atol=1e-5)


@pytest.fixture(scope="module")
def sealed(tmp_path_factory):
    make_classifier(config=NAMED, cutoff=0.9, flag="abusive", window=3).save(
        folder := tmp_path_factory.mktemp("sealed")
    )
    return folder


def settings_of_another(folder):
    make_classifier(config=NAMED).save(folder.parent / "other")
    shutil.copy(folder.parent / "other" / "robustnlp.json", folder)


@pytest.mark.parametrize(
    ("damage", "named"),
    [
        (lambda f: (f / "robustnlp.json").unlink(), "robustnlp.json"),
        (lambda f: edit_json(f / "robustnlp.json", lambda c: c["settings"].update(cutoff=None)), "robustnlp.json"),
        (lambda f: edit_json(f / "robustnlp.json", lambda c: c["settings"].update(flag="ok")), "robustnlp.json"),
        (lambda f: edit_json(f / "robustnlp.json", lambda c: c["files"].clear()), "robustnlp.json"),
        (lambda f: edit_json(f / "robustnlp.json", lambda c: c.update(version=1)), "robustnlp.json"),
        (settings_of_another, "robustnlp.json"),
        (lambda f: make_classifier("roberta").model.save_pretrained(f), "config.json is not"),
        (lambda f: make_tokenizer("bert").save_pretrained(f), "tokenizer.json is not"),
        (lambda f: (f / "robustnlp.tokenizer/robustnlp.encoder").unlink(), "robustnlp.encoder is missing"),
        (lambda f: (f / "model.safetensors").write_bytes((f / "model.safetensors").read_bytes()[:-1] + b"\7"), "model"),
    ],
)
def test_a_folder_with_a_cutoff_is_refused_if_a_file_is_missing_or_changed(sealed, damage, named, tmp_path):
    damage(folder := shutil.copytree(sealed, tmp_path / "copy"))
    with pytest.raises(ValueError, match=f"^cannot load the model {folder}: .*{named}"):
        load(folder)


def test_edited_thresholds_are_refused_and_other_line_ends_are_not(tmp_path):
    make_classifier(config={"num_labels": 3}, thresholds=0.25).save(tmp_path)
    path = tmp_path / "robustnlp.json"
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert load(tmp_path).thresholds == (0.25,)
    path.write_bytes(path.read_bytes().replace(b"0.25", b"0.75"))
    with pytest.raises(ValueError, match=r"robustnlp\.json was edited"):
        load(tmp_path)


def test_arguments_overrule_the_stored_rule(sealed):
    changed = load(sealed, window=5, combine="max", cutoff=0.2, classes=["bad", "good"])
    assert (changed.window, changed.combine, changed.cutoff, changed.flag) == (5, "max", 0.2, "bad")


def test_training_finds_the_tokenizer_of_a_folder_that_no_pipeline_loads(sealed):
    assert load_tokenizer(str(sealed)).encoder == small_encoder()


def test_the_parts_of_a_classifier_with_a_cutoff_come_with_a_warning():
    with pytest.warns(UserWarning, match="knows nothing of the classifier's cutoff"):
        assert make_classifier(cutoff=0.9).tokenizer is not None


def test_a_random_head_is_refused(tmp_path, capsys):
    save_masked_model(tmp_path / "base")
    (tmp_path / "texts.txt").write_text("at about\n")
    with pytest.raises(ValueError, match=r"no weights for .* fine-tune this model first"):
        load(tmp_path / "base")
    flags = ["--data", str(tmp_path / "texts.txt"), "--no-labels", "--save", str(tmp_path / "out")]
    assert main(["certify", "--model", str(tmp_path / "base"), *flags]) == 2
    assert "would be random" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("options", [{}, {"cutoff": 0.5}, {"thresholds": 0.5}, {"window": 1}])
def test_nan_is_no_class(options):
    classifier = rn.Classifier(lambda texts: [[0.4, np.nan if "b" in text else 0.6] for text in texts], **options)
    with pytest.raises(ValueError, match=r"scores for texts\[1\] hold NaN"):
        classifier.predict(["a", "a b", "c"])


@pytest.mark.parametrize("classes", [["abusive", "ok"], ["ham", "spam"], ["1", "0"], ["True", "False"]])
def test_of_classes_with_names_none_is_flagged_unasked(classes):
    def model(texts):
        return [[0.3, 0.7]] * len(texts)

    for use in (
        lambda: rn.Classifier(model, classes=classes).with_false_positive_rate(0.1, TEXTS),
        lambda: rn.Classifier(model, classes=classes, cutoff=0.8),
        lambda: rn.Classifier(model, classes=classes, window=4, combine="max"),
    ):
        with pytest.raises(ValueError, match=f"{classes[0]}.*name it with flag="):
            use()


@pytest.mark.parametrize("classes", [["LABEL_0", "LABEL_1"], [0, 1], [False, True], ["not toxic", "toxic"]])
def test_of_no_and_yes_it_is_yes(classes):
    assert rn.Classifier(len, classes=classes, cutoff=0.8).flag == str(classes[1])


@pytest.mark.parametrize(("rate", "needed"), [(0.001, 999), (0.05, 19), (0.3, 3), (1 / 49, 48)])
def test_the_error_says_how_many_texts_a_rate_needs(rate, needed):
    classifier = rn.Classifier(lambda texts: [int(text) / 2000 for text in texts], thresholds=0.5)
    texts = list(map(str, range(needed)))
    assert not classifier.with_false_positive_rate(rate, texts).predict(texts).any()
    with pytest.raises(ValueError, match=f"give {needed} or more"):
        classifier.with_false_positive_rate(rate, texts[1:])


@pytest.mark.parametrize("room", [5000, 100])
def test_a_full_disk_is_an_os_error_that_names_the_file(room, tmp_path):
    classifier, limits = make_classifier(), resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        with pytest.raises(OSError, match="too large") as caught:
            classifier.save(tmp_path / "saved")
        with pytest.raises(OSError, match=r"too large: .*alone"), replacing(tmp_path / "alone") as stream:
            stream.write(bytes(room + 1))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert caught.value.errno == errno.EFBIG
    assert caught.value.filename == str(tmp_path / "saved" / "model.safetensors")
    assert contents(tmp_path) == {}
