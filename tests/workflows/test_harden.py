import functools
import json
import random
import re
from pathlib import Path

import pytest
import torch
import transformers

import robustnlp as rn
from robustnlp.cli import main
from robustnlp.training._collator import Collator
from tests.hf.support import arguments
from tests.small_transformers import small_model, small_tokenizer
from tests.training.support import flat_weights
from tests.worlds import ByNeighbours

pytestmark = pytest.mark.filterwarnings("ignore:the model (is constant|does no better|is no more accurate)")
WEIGHTS = {"at": 9, "about": 8, "wa": 7, "ba": 6, "aa": 5, "aaa": 4}
QUICK = {"weights": WEIGHTS, "gamma": 1, "epochs": 8, "batch_size": 8, "learning_rate": 0.01, "progress": False}


def data(count=120):
    """The first word gives the class, and a number makes each text different."""
    generator = random.Random(0)
    labels = [generator.choice(["ham", "spam"]) for _ in range(count)]
    return [f"{'wa' if label == 'spam' else 'ba'} aaa about {row}" for row, label in enumerate(labels)], labels


def classifier(**options):
    return rn.Classifier(small_model(initializer_range=0.1), small_tokenizer(), classes=["ham", "spam"], **options)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("model")
    small_model(initializer_range=0.1).save_pretrained(path)
    small_tokenizer().save_pretrained(path)
    return path


def test_it_returns_and_saves_a_defended_copy_with_a_true_certificate(tmp_path):
    original, (texts, labels) = classifier(), data()
    before, state = flat_weights(original.model), torch.get_rng_state()
    hardened = rn.harden(original, texts, labels, output=tmp_path / "out", **QUICK)
    assert torch.equal(flat_weights(original.model), before)
    assert torch.equal(torch.get_rng_state(), state)
    assert original.encoder is original.certificate is hardened.with_encoder(None).certificate is None

    held_out = [example.text for example in hardened.certificate.examples]
    assert len(held_out) == 12
    assert [text for text in texts if not hardened.encoder._stages.was_in_corpus(text)] == held_out
    assert hardened.certificate.certified_accuracy == 1
    assert rn.CertificationResult.load(tmp_path / "out" / "certificate.json").counts == hardened.certificate.counts
    assert not any(text.encode() in file.read_bytes() for text in held_out for file in (tmp_path / "out").iterdir())
    assert "held_out_certified_loss" in json.loads((tmp_path / "out" / "curves.json").read_text())["history"][-1]
    serve = transformers.pipeline("text-classification", str(tmp_path / "out"), device="cpu")
    assert [answer["label"] for answer in serve(["wxa aa abuot", "bba aaa about"])] == ["spam", "ham"]
    assert torch.equal(flat_weights(rn.harden(original, texts, labels, **QUICK).model), flat_weights(hardened.model))


def test_without_labels_it_learns_the_models_own_answers_on_the_clean_text():
    """The encoder writes "at" for "about", which the teacher reads as the other class."""
    texts = [f"{word} {row}" for row, word in enumerate(["about", "wa"] * 60)]

    teacher = rn.harden(
        classifier(), [*texts, *(f"at {row}" for row in range(60))], [1, 0] * 60 + [0] * 60, **QUICK
    ).with_encoder(None)
    encoder = rn.Encoder.from_clusters([["at", "about"]], WEIGHTS)
    assert teacher.predict(["about 7", "wa 7"]).tolist() == [1, 0]
    assert teacher.with_encoder(encoder).predict(["about 7"]).tolist() == [0]
    settings = {name: value for name, value in QUICK.items() if name not in ("weights", "gamma")}
    student = rn.harden(teacher, texts, encoder=encoder, **settings)
    assert student.predict(["about 7", "wa 7"]).tolist() == [1, 0]
    assert student.certificate.examples[0].label is None


def test_a_neural_decoder_is_kept_and_held_out_texts_can_be_given(folder, masked_model):
    texts, labels = data(40)
    options = QUICK | {"epochs": 1, "decoder": rn.NeuralDecoder(masked_model), "inner": rn.FGM(), "max_length": 12}
    hardened = rn.harden(folder, texts, labels, held_out=(["wa at", "ba at"], ["spam", "ham"]), **options)
    assert hardened.encoder.decoder is options["decoder"]
    assert hardened.certificate.encoder_fingerprint == hardened.encoder.fingerprint
    assert [(example.text, example.label) for example in hardened.certificate.examples] == [("wa at", 1), ("ba at", 0)]
    assert hardened.tokenizer.model_max_length == 12


@pytest.mark.filterwarnings("ignore:the model's classes are numbers")
def test_held_out_labels_are_read_as_the_training_labels_were_and_copies_are_left_out(folder):
    texts, options = data(30)[0], QUICK | {"epochs": 1}
    hardened = rn.harden(folder, texts, [1, 2, 3] * 10, held_out=([texts[0].upper(), "at"], [1, 2]), **options)
    assert [hardened.classes[example.label] for example in hardened.certificate.examples] == ["1", "2"]
    assert not hardened.encoder._stages.was_in_corpus(texts[0])


def test_mistakes_are_named_before_any_training(tmp_path, masked_model):
    texts, labels = data(20)
    encoder = rn.Encoder.build(WEIGHTS)
    for message, mistake in {
        "20 texts and 19 labels": lambda: rn.harden(classifier(), texts, labels[1:]),
        "every label is": lambda: rn.harden(classifier(), texts, ["ham"] * 20),
        "two outputs or more": lambda: rn.harden(rn.Classifier(len), texts, labels),
        "a name, a folder or a Classifier": lambda: rn.harden(small_model(), texts, labels),
        "not a classifier yet": lambda: rn.harden(masked_model, texts),
        "gamma is for building": lambda: rn.harden(classifier(encoder=encoder), texts, labels, gamma=0.1),
        "held_out is a number": lambda: rn.harden(classifier(), texts, labels, held_out=texts),
        "single texts and pairs": lambda: rn.harden(classifier(), [*texts[1:], ("a", "b")], labels),
        "cannot be saved": lambda: rn.harden(
            classifier(), texts, labels, output=tmp_path / "out", weights=WEIGHTS, decoder=ByNeighbours()
        ),
    }.items():
        with pytest.raises(ValueError, match=message):
            mistake()
    assert not list(tmp_path.iterdir())


@pytest.fixture
def train(tmp_path, folder, capsys):
    (tmp_path / "data.csv").write_text("text,label\n" + "".join(map("{},{}\n".format, *data())))
    (tmp_path / "weights").write_text("".join(f"{word} {weight}\n" for word, weight in WEIGHTS.items()))

    def run(*flags):
        files = ["--model", folder, "--data", tmp_path / "data.csv", "--output", tmp_path / "out"]
        return main(["train", *map(str, [*files, "--device", "cpu", "--epochs", 1, *flags])]), *capsys.readouterr()

    return run


@pytest.mark.parametrize(
    ("flags", "decoder"),
    [
        (["--method", "worst-case", "--flood", 0.1], "ngram"),
        (["--method", "worst-case", "--no-labels", "--decoder", "none"], None),
        (["--method", "encoded", "--preset", "jones2020"], None),
    ],
)
def test_the_command_saves_a_defended_model(train, tmp_path, flags, decoder):
    status, output, errors = train(*flags, "--weights", tmp_path / "weights", "--json")
    assert status == 0, errors
    saved = rn.Classifier.from_pretrained(tmp_path / "out")
    assert saved.encoder.decoder == decoder
    assert (saved.encoder.surface.split == "whitespace") == ("jones2020" in flags)
    assert json.loads(output)["certificate"]["encoder_fingerprint"] == saved.encoder.fingerprint


@pytest.mark.parametrize(
    "flags",
    [["worst-case", "--steps", 2], ["encoded", "--samples", 2], ["freelb", "--gamma", 0], ["plain", "--no-labels"]],
)
def test_a_flag_of_another_method_is_refused(train, flags):
    status, _, errors = train("--method", *flags)
    assert status != 0
    assert f"has no {flags[1]}" in errors


def test_the_samples_in_the_docs_run(folder, tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs" / "hardening.md").read_text(encoding="utf-8")
    (texts, names), model = data(40), small_model()
    labels = [int(name == "spam") for name in names]
    rows = [{"text": text, "label": label} for text, label in zip(texts, labels, strict=True)]
    given = {"torch": torch, "model_name": folder, "texts": texts, "labels": labels, "rows": rows, "held_out": rows[:4]}
    given |= {"model": model, "tokenizer": small_tokenizer(), "optimizer": torch.optim.SGD(model.parameters())}
    monkeypatch.chdir(tmp_path)
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), given | {"args": arguments(tmp_path / "run")})
    assert all(rn.Classifier.from_pretrained(name).encoder for name in ("defended", "mine"))


def test_a_filter_is_trained_and_reported_as_one(tmp_path, monkeypatch):
    (texts, labels), trained_on, attacked = data(400), set(), set()
    reach = Collator.reach

    def noting(collator, text, label):
        found = reach(collator, text, label)
        trained_on.add(text)
        attacked.update([text] if found.count > 1 else [])
        return found

    def choosing(classifier, rate, texts, **options):
        chosen_on.extend(texts)
        return choose(classifier, rate, texts, **options)

    chosen_on, choose = [], rn.Classifier.with_false_positive_rate
    monkeypatch.setattr(Collator, "reach", noting)
    monkeypatch.setattr(rn.Classifier, "with_false_positive_rate", choosing)
    options = QUICK | {"protect": "spam", "false_positive_rate": 0.1, "limit": 77, "epochs": 1}
    hardened = rn.harden(classifier(), texts, labels, output=tmp_path / "out", **options)
    certificate = hardened.certificate
    assert (certificate.protect, certificate.limit, hardened.flag) == (("spam",), 77, "spam")
    assert {text[:2] for text in attacked} == {"wa"}
    assert {text[:2] for text in chosen_on} == {"ba"}
    assert trained_on.isdisjoint(chosen_on)
    assert not any(map(hardened.encoder._stages.was_in_corpus, chosen_on))
    assert {example.text for example in certificate.examples} <= set(texts) - set(chosen_on)
    assert hardened.predict(chosen_on).mean() <= 0.1
    assert rn.Classifier.from_pretrained(tmp_path / "out").cutoff == hardened.cutoff


def test_the_command_trains_a_filter(folder, tmp_path, capsys):
    rows = "".join(f"{text},{label}\n" for text, label in zip(*data(), strict=True))
    (tmp_path / "data.csv").write_text(f"text,label\n{rows}")
    (tmp_path / "weights.csv").write_text("".join(f"{word},{count}\n" for word, count in WEIGHTS.items()))
    command = ["train", "--model", str(folder), "--data", str(tmp_path / "data.csv"), "--output", str(tmp_path / "out")]
    flags = ["--protect", "ham", "--false-positive-rate", "0.2", "--limit", "50", "--epochs", "1", "--json"]
    assert main([*command, *flags]) == 2
    assert "--method freelb has no --protect" in capsys.readouterr().err
    assert main([*command, *flags, "--method", "encoded", "--weights", str(tmp_path / "weights.csv")]) == 0
    certificate = json.loads(capsys.readouterr().out)["certificate"]
    assert (certificate["protect"], certificate["limit"]) == (["ham"], 50)
    assert rn.Classifier.from_pretrained(tmp_path / "out").flag == "ham"


@pytest.mark.parametrize("workflow", [functools.partial(rn.harden, encoder=rn.Encoder.build(WEIGHTS)), rn.train])
@pytest.mark.filterwarnings("error:a tokenizer knows nothing")
def test_a_cutoff_is_chosen_anew_or_refused(tmp_path, workflow):
    flagging = classifier(cutoff=0.9, flag="ham")
    flagging.save(tmp_path)
    for model in (flagging, tmp_path):
        with pytest.raises(ValueError, match="will not fit its scores after training: give false_positive_rate"):
            workflow(model, *data())
        trained = workflow(model, *data(), false_positive_rate=0.2, epochs=1, progress=False)
        assert trained.flag == "ham"
        assert trained.cutoff != 0.9
    trained.save(tmp_path)
    for model in (trained, tmp_path):
        again = workflow(model, *data(), epochs=1, learning_rate=0.01, progress=False)
        assert again.flag == "ham"
        assert again.cutoff not in (None, trained.cutoff)


@pytest.mark.parametrize("workflow", [rn.harden, rn.train])
def test_a_cutoff_needs_its_class_and_enough_harmless_texts(workflow):
    with pytest.raises(ValueError, match=r"name one of \['ham', 'spam'\] in flag="):
        workflow(classifier(), *data(), false_positive_rate=0.2)
    with pytest.raises(ValueError, match="is chosen on 999 harmless texts or more"):
        workflow(classifier(), *data(), false_positive_rate=0.001, flag="spam")


def test_a_one_logit_model_is_refused():
    with pytest.raises(ValueError, match="two outputs or more"):
        rn.harden(rn.Classifier(small_model(num_labels=1), small_tokenizer(), cutoff=0.5), *data(), **QUICK)
