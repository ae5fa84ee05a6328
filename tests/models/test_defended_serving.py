"""Saved folders, as one new process finds them."""

import functools
import pickle
import shutil
import types
from pathlib import Path

import numpy as np
import pytest
import transformers
from datasets.fingerprint import Hasher

import robustnlp as rn
from robustnlp.hf import defend
from tests.models.families import (
    FAMILIES,
    TEXTS,
    make_classifier,
    make_model,
    make_tokenizer,
    run_in_new_process,
    small_encoder,
)

TRAINED = ["bert", "roberta"]
REVIEWS = {
    "the movie was great": 1,
    "the movie was awful": 0,
    "the zzyzx story was great": 1,
    "the zzyzx story was dreary": 0,
}
WHOLE = [*FAMILIES, "over-plain", *(f"{family}/checkpoint-60" for family in TRAINED)]
DAMAGED = ["no-encoder", "other-encoder", "no-vocabulary", "plain-vocabulary", "no-config"]


def train(family, folder):
    tokenizer = defend(make_tokenizer(family), small_encoder())
    model = make_model(family, tokenizer, initializer_range=0.1)
    rows = [{**tokenizer(text), "label": label} for text, label in REVIEWS.items()]
    arguments = transformers.TrainingArguments(
        folder, max_steps=60, save_steps=60, learning_rate=0.01, use_cpu=True, report_to=[], disable_tqdm=True
    )
    trainer = transformers.Trainer if family == "bert" else functools.partial(rn.hf.Trainer, adversary=rn.FGM())
    trainer(model=model, args=arguments, train_dataset=rows, processing_class=tokenizer).train()
    return rn.Classifier(model, tokenizer, classes=["negative", "positive"])


def with_misspellings(text):
    return [text, *rn.ED1().sample([text] * 100, seed=0)]


def save_damaged(root):
    plain = make_tokenizer("bert")
    plain.save_pretrained(root / "over-plain")
    (root / "over-plain" / "vocab.txt").write_text("\n".join(plain.convert_ids_to_tokens(range(len(plain)))))
    make_model("bert", plain).save_pretrained(root / "over-plain")
    defend(plain, small_encoder()).save_pretrained(root / "over-plain")
    for name in DAMAGED:
        shutil.copytree(root / "over-plain", root / name)
    (root / "no-encoder" / "robustnlp.encoder").unlink()
    small_encoder(gamma=1).save(root / "other-encoder" / "robustnlp.encoder")
    (root / "no-vocabulary" / "tokenizer.json").unlink()
    plain.backend_tokenizer.save(str(root / "plain-vocabulary" / "tokenizer.json"))
    (root / "no-config" / "tokenizer_config.json").unlink()


def family_of(name):
    return family if (family := name.split("/")[0]) in FAMILIES else "bert"


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    root = tmp_path_factory.mktemp("service")
    classifiers = {name: train(name, root / name) if name in TRAINED else make_classifier(name) for name in FAMILIES}
    for family, classifier in classifiers.items():
        classifier.save(root / family)
    save_damaged(root)
    (root / "pickle").write_bytes(pickle.dumps(classifiers["bert"].tokenizer))
    typed = [typo for text in REVIEWS for typo in with_misspellings(text)]
    request = {
        "texts": TEXTS,
        "folders": {str(root / name): type(make_tokenizer(family_of(name))).__name__ for name in WHOLE + DAMAGED},
        "serve": {str(root / family): typed for family in TRAINED},
        "pickle": str(root / "pickle"),
    }
    report = run_in_new_process(Path(__file__).with_name("serve_folders.py"), request, root)
    return types.SimpleNamespace(root=root, classifiers=classifiers, typed=typed, **report)


def defended_ids(name):
    plain = make_tokenizer(family_of(name))
    return {"ids": plain(small_encoder()._stages.encode(TEXTS, plain.mask_token or plain.unk_token))["input_ids"]}


@pytest.mark.parametrize("family", TRAINED)
def test_a_pipeline_keeps_the_certified_label_under_typos(service, family):
    classifier, served = service.classifiers[family], service.served[str(service.root / family)]
    result = rn.certify(classifier, list(REVIEWS), list(REVIEWS.values()))
    assert [example.verdict for example in result.examples] == ["certified"] * len(REVIEWS)
    assert "[MASK]" in small_encoder().encode(list(REVIEWS)[-1])
    assert len(set(service.typed)) > 390
    expected = np.repeat(list(REVIEWS.values()), 101)
    assert served["labels"] == [classifier.classes[label] for label in expected]
    np.testing.assert_allclose(served["logits"], classifier.scores(service.typed), atol=1e-5)
    # The same model, undefended, fails both checks.
    undefended = classifier.with_encoder(None)
    assert (undefended.predict(service.typed) != expected).any()
    assert not np.allclose(served["logits"], undefended.scores(service.typed), atol=1e-2)


@pytest.mark.parametrize("name", WHOLE + DAMAGED)
def test_nothing_loads_without_robustnlp(service, name):
    assert not service.was_imported
    for way, outcome in service.before[str(service.root / name)].items():
        assert "import robustnlp.hf" in outcome.get("error", ""), (way, outcome)


@pytest.mark.parametrize("name", WHOLE)
def test_after_the_import_a_folder_loads_defended_or_not_at_all(service, name):
    outcomes = service.after[str(service.root / name)]
    assert outcomes["auto"] == outcomes["pipeline"] == defended_ids(name)
    assert "load it with AutoTokenizer" in outcomes["concrete"]["error"]
    assert "load it with AutoTokenizer" in outcomes["generic"]["error"]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("no-encoder", "robustnlp.encoder is missing"),
        ("other-encoder", "not the encoder that the tokenizer was saved with"),
        ("no-vocabulary", "tokenizer.json is missing"),
        ("plain-vocabulary", "replaced by a plain tokenizer's"),
        ("no-config", "defended against typos"),
    ],
)
def test_a_damaged_folder_never_loads(service, name, message):
    outcomes = service.after[str(service.root / name)]
    assert all("error" in outcome for outcome in outcomes.values())
    assert message in outcomes["auto"]["error"]
    assert message in outcomes["pipeline"]["error"]
    with pytest.raises(ValueError, match=message):
        rn.Classifier.from_pretrained(service.root / name)


def test_trust_remote_code_needs_no_import(service):
    assert service.trusting == defended_ids("bert")


def test_pickles_and_fingerprints_hold_across_processes(service):
    assert service.unpickled == defended_ids("bert")
    assert service.fingerprint == Hasher.hash(transformers.AutoTokenizer.from_pretrained(service.root / "bert"))


@pytest.mark.parametrize("family", TRAINED)
def test_a_checkpoint_is_a_defended_classifier(service, family):
    loaded = rn.Classifier.from_pretrained(service.root / family / "checkpoint-60", device="cpu")
    assert loaded.encoder == small_encoder()
    np.testing.assert_allclose(loaded.scores(TEXTS), service.classifiers[family].scores(TEXTS), atol=1e-5)
