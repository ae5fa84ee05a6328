import itertools
import json
import os
import shutil
from pathlib import Path

import numpy as np
import peft
import pytest
import transformers

import robustnlp as rn
from tests.models.families import FAMILIES, PAIRS, TEXTS, make_classifier, make_model, make_tokenizer, small_encoder

FORMAT_1 = Path(__file__).with_name("saved_format_1")
INPUTS = [*TEXTS, *PAIRS, "the mvoie was about a graet aunt and a dreary sotry " * 9]
FILES = {"config.json", "model.safetensors", "robustnlp.json", "tokenizer.json", "tokenizer_config.json"}
DEFENDED_FILES = FILES | {"robustnlp.encoder", "tokenization_robustnlp.py"}
SEALED_FILES = FILES | {"robustnlp.tokenizer"}


def load(folder, **options):
    return rn.Classifier.from_pretrained(folder, device="cpu", **options)


def contents(folder):
    return {path.relative_to(folder): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def edit_json(path, change):
    content = json.loads(path.read_text())
    change(content)
    path.write_text(json.dumps(content))


def assert_same(loaded, classifier):
    for name in ("encoder", "classes", "thresholds"):
        assert getattr(loaded, name) == getattr(classifier, name)
    assert loaded._scorer.least_margin == classifier._scorer.least_margin
    np.testing.assert_allclose(loaded.scores(INPUTS), classifier.scores(INPUTS), atol=1e-5)
    np.testing.assert_array_equal(loaded.predict(INPUTS), classifier.predict(INPUTS))


@pytest.fixture
def saved(tmp_path):
    make_classifier().save(tmp_path / "saved")
    return tmp_path / "saved"


@pytest.mark.parametrize("family", FAMILIES)
def test_round_trip_with_and_without_the_encoder(family, tmp_path):
    classifier = make_classifier(family, classes=["ham", "späm"], max_length=12, tolerance=0.5)
    for original, files in ((classifier, DEFENDED_FILES), (classifier.with_encoder(None), SEALED_FILES)):
        original.save(tmp_path)
        assert set(os.listdir(tmp_path)) == files
        assert_same(load(tmp_path), original)
    classifier.save(tmp_path)
    load(tmp_path).with_encoder(None).save(tmp_path)
    assert_same(load(tmp_path), classifier.with_encoder(None))
    assert classifier.model.config.id2label == {0: "LABEL_0", 1: "LABEL_1"}


@pytest.mark.parametrize("encoder", [None, small_encoder()])
def test_a_cut_on_the_left_is_restored(encoder, tmp_path):
    tokenizer = make_tokenizer("bert")
    tokenizer.truncation_side = "left"
    before = tokenizer.model_max_length
    classifier = rn.Classifier(make_model("bert", tokenizer), tokenizer, encoder=encoder, max_length=6)
    classifier.save(tmp_path)
    assert_same(load(tmp_path), classifier)
    assert tokenizer.model_max_length == before


@pytest.mark.parametrize(
    ("outputs", "options"),
    [
        (1, {"thresholds": 0.3, "classes": ["fine", "toxic"]}),
        (3, {"thresholds": {"a": 0.2, "b": 0.5, "c": 0.9}, "classes": ["a", "b", "c"]}),
    ],
)
def test_thresholds_are_restored_and_a_pipeline_shows_their_scale(outputs, options, tmp_path):
    classifier = make_classifier(config={"num_labels": outputs}, **options)
    classifier.save(tmp_path)
    assert_same(load(tmp_path, thresholds=None, classes=None, max_length=None), classifier)
    answers = transformers.pipeline("text-classification", str(tmp_path), device="cpu")(TEXTS[:1], top_k=None)[0]
    shown = [answer["score"] for answer in sorted(answers, key=lambda answer: answer["label"])]
    np.testing.assert_allclose(shown, 1 / (1 + np.exp(-classifier.scores(TEXTS[:1])[0])), atol=1e-5)


def test_arguments_overrule_saved_settings_but_not_the_encoder(tmp_path):
    make_classifier(config={"num_labels": 1}, thresholds=0.3, max_length=6).save(tmp_path)
    options = {"thresholds": 0.8, "max_length": 20, "classes": ["no", "yes"], "tolerance": 1}
    assert_same(load(tmp_path, **options), make_classifier(config={"num_labels": 1}, **options))
    with pytest.raises(ValueError, match="reads at most 64"):
        load(tmp_path, max_length=65)
    with pytest.raises(ValueError, match="brings its own encoder"):
        load(tmp_path, encoder=small_encoder(gamma=1))


def test_tokenizer_options_on_loading(saved):
    assert transformers.AutoTokenizer.from_pretrained(saved, model_max_length=3).encode("the mvoie") == [2, 5, 3]
    assert transformers.AutoTokenizer.from_pretrained(saved.parent, subfolder="saved").encoder == small_encoder()
    with pytest.raises(ValueError, match="left padding"):
        transformers.AutoTokenizer.from_pretrained(saved, padding_side="left")


def test_an_earlier_model_goes_and_the_users_files_stay(tmp_path):
    tokenizer = make_tokenizer("roberta")
    tokenizer.save_pretrained(tmp_path)
    tokenizer.backend_tokenizer.model.save(str(tmp_path))
    make_model("roberta", tokenizer).save_pretrained(tmp_path, max_shard_size="10KB")
    assert {"merges.txt", "model.safetensors.index.json"} < set(os.listdir(tmp_path))
    own = {"README.md", "model-old.safetensors", "results.json"}
    for name in own:
        (tmp_path / name).write_text("mine")
    make_classifier().save(tmp_path)
    assert set(os.listdir(tmp_path)) == DEFENDED_FILES | own


def test_a_vocab_txt_of_no_tokenizer_stays(tmp_path):
    (tmp_path / "vocab.txt").write_text("mine")
    for _ in range(2):
        make_classifier().save(tmp_path)
    assert (tmp_path / "vocab.txt").read_text() == "mine"


def test_files_get_the_usual_permissions_or_keep_their_own(saved):
    (saved / "mine").touch()
    assert len({path.stat().st_mode for path in saved.iterdir()}) == 1
    (saved / "robustnlp.encoder").chmod(0o600)
    make_classifier().save(saved)
    assert (saved / "robustnlp.encoder").stat().st_mode & 0o777 == 0o600


def test_a_failure_at_any_move_leaves_the_old_folder(saved, monkeypatch):
    before, replace = contents(saved), os.replace
    classifier = make_classifier("roberta", encoder=None)
    for failing in itertools.count():
        calls = itertools.count()

        def flaky(source, destination, calls=calls, failing=failing):
            if next(calls) == failing:
                raise KeyboardInterrupt
            replace(source, destination)

        monkeypatch.setattr(os, "replace", flaky)
        try:
            classifier.save(saved)
            break
        except KeyboardInterrupt:
            assert contents(saved) == before
    assert failing > len(DEFENDED_FILES)
    assert_same(load(saved), classifier)


def test_a_full_disk_leaves_the_old_folder_or_none(saved, monkeypatch):
    def fail(*_):
        raise OSError("No space left on device")

    before = contents(saved.parent)
    monkeypatch.setattr(rn.Encoder, "save", fail)
    for folder in (saved, saved.parent / "new"):
        with pytest.raises(OSError, match="No space"):
            make_classifier("roberta").save(folder)
    assert contents(saved.parent) == before


def test_what_cannot_be_saved_says_why(saved):
    before = contents(saved)
    with pytest.raises(ValueError, match=r"made from a function.*encoder\.save"):
        rn.Classifier(lambda texts: [[0, 1]] * len(texts), encoder=small_encoder(), classes=["a", "b"]).save(saved)
    with pytest.raises(ValueError, match="not a folder"):
        make_classifier().save(saved / "config.json")
    tokenizer = make_tokenizer("bert")
    adapted = peft.get_peft_model(make_model("bert", tokenizer), peft.LoraConfig(task_type="SEQ_CLS"))
    with pytest.raises(ValueError, match="merge_and_unload"):
        rn.Classifier(adapted, tokenizer).save(saved)
    assert contents(saved) == before
    adapted.save_pretrained(saved)
    with pytest.raises(ValueError, match="holds an adapter"):
        make_classifier().save(saved)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda f: edit_json(f / "robustnlp.json", lambda c: c.update(version=99)), "upgrade robustnlp"),
        (lambda f: edit_json(f / "robustnlp.json", lambda c: c.update(novelty=1)), "robustnlp.json is damaged"),
        (lambda f: edit_json(f / "robustnlp.json", lambda c: c.update(classes="ab")), "robustnlp.json is damaged"),
        (lambda f: (f / "robustnlp.json").write_text("{"), "robustnlp.json is damaged"),
        (lambda f: edit_json(f / "tokenizer_config.json", lambda c: c["robustnlp"].update(version=2)), "upgrade"),
        (lambda f: edit_json(f / "tokenizer.json", lambda c: c.pop("model")), "tokenizer.json is damaged"),
        (lambda f: (f / "robustnlp.encoder").write_bytes(b""), "empty or truncated"),
        (lambda f: (f / "model.safetensors").write_bytes(b"cut"), "header"),
        (lambda f: (f / "model.safetensors").unlink(), "model.safetensors"),
        (lambda f: make_tokenizer("bert").save_pretrained(f), "a plain tokenizer was saved over its defended one"),
        (lambda f: (shutil.rmtree(f), f.mkdir()), "has no config.json"),
        (lambda f: (shutil.rmtree(f), f.touch()), "it is a file"),
        (shutil.rmtree, "there is no such folder"),
    ],
)
def test_a_bad_folder_gives_one_clear_line(saved, damage, message):
    damage(saved)
    with pytest.raises(ValueError, match=f"^cannot load the model .*{message}") as caught:
        load(saved)
    assert "\n" not in str(caught.value)


def test_a_wrong_name_gives_one_clear_line(monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(ValueError, match=r"no such folder, and the Hub did not give it: check the name.*\Z"):
        load("nobody/no-such-model")


@pytest.mark.parametrize("family", FAMILIES)
def test_a_model_without_tokenizer_files_is_refused(family, tmp_path):
    make_model(family, make_tokenizer(family)).save_pretrained(tmp_path)
    with pytest.raises(ValueError, match="has no tokenizer files"):
        load(tmp_path)


def test_the_first_format_still_loads(tmp_path):
    shutil.copytree(FORMAT_1, tmp_path, dirs_exist_ok=True)
    make_model("bert", make_tokenizer("bert"), num_labels=1).save_pretrained(tmp_path)
    classifier = load(tmp_path)
    assert (classifier.classes, classifier.thresholds, classifier._scorer.least_margin) == (
        ("fine", "toxic"),
        (0.25,),
        0.01,
    )
    ids = classifier.tokenizer.encode("The mvoie zzyzx aunt was graet")
    assert classifier.tokenizer.convert_ids_to_tokens(ids) == ["[CLS]", "the", "movie", "[MASK]", "at", "[SEP]"]
