import json

import pytest

import robustnlp as rn
from robustnlp.cli import main
from tests.small_transformers import small_model, small_tokenizer
from tests.worlds import figure_two

TEXTS = ["at about", "abet abet aunt", "about about about", "aunt", "abet at abet", "about, abet!"]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """A model, an encoder, and data on which the model is wrong only for the first text."""
    folder = tmp_path_factory.mktemp("files")
    model, tokenizer = small_model(seed=1, id2label={0: "ham", 1: "spam"}), small_tokenizer()
    model.save_pretrained(folder / "model")
    tokenizer.save_pretrained(folder / "model")
    figure_two().save(folder / "encoder")
    labels = rn.Classifier(model, tokenizer, encoder=figure_two()).predict(TEXTS)
    labels[0] = 1 - labels[0]
    rows = "".join(f"{text}\t{['ham', 'spam'][label]}\n" for text, label in zip(TEXTS, labels, strict=True))
    (folder / "data.tsv").write_text(f"text\tlabel\n{rows}")
    (folder / "weights.tsv").write_text("word\tcount\nat\t40\nabout\t30\naunt\t5\nabrupt\t3\nabet\t1\n")
    return folder


@pytest.fixture
def certify(files, capsys, monkeypatch):
    monkeypatch.chdir(files)

    def run(*flags):
        capsys.readouterr()
        try:
            status = main(["certify", "--model", "model", "--data", "data.tsv", *flags])
        except SystemExit as refusal:
            status = refusal.code
        return status, *capsys.readouterr()

    return run


def test_json_is_one_object_with_the_results_attributes(certify, files):
    status, output, progress = certify("--encoder", "encoder", "--json")
    printed = json.loads(output)
    classifier = rn.Classifier.from_pretrained("model", encoder=figure_two())
    result = rn.certify(classifier, TEXTS, [example["label"] for example in printed["examples"]], progress=False)
    assert (status, printed, printed["clean_accuracy"]) == (0, result.to_dict(), 5 / 6)
    assert all(hasattr(result, key) for key in printed)
    assert "certifying" in progress


def test_flags_build_the_encoder_and_choose_the_attack(certify):
    printed = json.loads(certify("--weights", "weights.tsv", "--split", "whitespace", "--budget", "1", "--json")[1])
    assert all("whitespace split" in printed[key] for key in ("encoder", "surface"))
    assert printed["budget"] == 1
    printed = json.loads(certify("--encoder", "encoder", "--surface", "permutation", "--edit-links", "--json")[1])
    assert "ED1" in printed["encoder"]
    assert all(words in printed["surface"] for words in ("permutation", "can be attacked"))


def test_the_saved_folder_is_what_was_certified(certify, tmp_path):
    first = json.loads(certify("--encoder", "encoder", "--max-length", "4", "--save", str(tmp_path), "--json")[1])
    second = json.loads(certify("--model", str(tmp_path), "--json")[1])
    assert first["truncated"] > 0
    assert second | {"model": "model"} == first


def test_no_encoder_tries_every_text_on_the_bare_model_even_in_a_defended_folder(certify, tmp_path):
    bare, surface = rn.Classifier.from_pretrained("model"), rn.Permutation()
    bare.with_encoder(figure_two()).save(tmp_path)
    unchanged = [len(set(bare.predict(surface.spellings(text)))) == 1 for text in TEXTS]
    assert any(unchanged)
    assert not all(unchanged)
    for model in ("model", str(tmp_path)):
        status, output, _ = certify(
            "--model", model, "--no-encoder", "--surface", "permutation", "--no-labels", "--json"
        )
        printed = json.loads(output)
        assert (status, printed["encoder"]) == (0, "none")
        assert [example["verdict"] == "certified" for example in printed["examples"]] == unchanged
        assert [example["encodings"] for example in printed["examples"]] == list(map(surface.count, TEXTS))


def test_with_no_encoder_the_language_still_gives_the_attackers_letters(certify):
    printed = json.loads(certify("--no-encoder", "--language", "de", "--budget", "1", "--limit", "5", "--json")[1])
    assert (printed["encoder"], "ß" in printed["surface"]) == ("none", True)


def test_labels_can_be_left_out(certify):
    assert json.loads(certify("--encoder", "encoder", "--json", "--no-labels")[1])["labelled"] is False


def test_fail_under_sets_the_exit_status(certify):
    printed = json.loads(certify("--encoder", "encoder", "--json")[1])
    name, recall = min(
        ((k, v["certified_recall"]) for k, v in printed["per_class"].items() if v["support"]), key=lambda item: item[1]
    )
    assert (
        certify("--encoder", "encoder", "--fail-under", str(printed["certified_accuracy"]), f"{name}={recall}")[0] == 0
    )
    status, _, errors = certify("--encoder", "encoder", "--fail-under", "90%")
    assert (status, "under 90.00%" in errors) == (1, True)
    status, _, errors = certify("--encoder", "encoder", "--fail-under", f"{name}={recall + 0.01}")
    assert (status, f"recall of '{name}'" in errors) == (1, True)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--encoder", "missing"], "missing: No such file"),
        (["--encoder", "data.tsv"], "not a robustnlp encoder"),
        (["--encoder", "encoder", "--gamma", "0.5"], "give one of them"),
        (["--no-encoder", "--encoder", "encoder"], "--encoder is for an encoder, and --no-encoder"),
        (["--no-encoder", "--corpus", "data.tsv"], "--corpus is for an encoder, and --no-encoder"),
        (["--weights", "weights.tsv", "--gamma", "2"], "gamma must lie"),
        (["--encoder", "encoder", "--classes", "no", "yes"], "--classes"),
        (["--encoder", "encoder", "--device", "toaster"], "no device"),
        (["--encoder", "encoder", "--model", "."], "cannot load"),
        (["--encoder", "encoder", "--fail-under", "80"], "not a share"),
        (["--encoder", "encoder", "--fail-under", "eggs=0.5"], "the model's classes are"),
        (["--encoder", "encoder", "--protect", "spam", "--fail-under", "ham=0.5"], "add it to --protect"),
    ],
)
def test_a_mistake_is_one_line_and_status_2(certify, flags, message):
    status, output, errors = certify(*flags)
    assert (status, output) == (2, "")
    assert message in errors.splitlines()[-1]
    assert all(line.startswith("robustnlp: ") for line in errors.splitlines())


def test_build_saves_what_the_library_builds(files, tmp_path):
    flags = [
        "--weights",
        files / "weights.tsv",
        "--corpus",
        files / "data.tsv",
        "--preset",
        "jones2020",
        "--keep",
        "aunt",
    ]
    assert main(["build", "--output", str(tmp_path / "encoder"), *map(str, flags)]) == 0
    weights = {"at": 40, "about": 30, "aunt": 5, "abrupt": 3, "abet": 1}
    assert rn.Encoder.load(tmp_path / "encoder") == rn.Encoder.build(
        weights, corpus=TEXTS, preset="jones2020", keep=["aunt"]
    )


def test_the_demo_shows_evasions_and_a_typo_that_fool_only_the_bare_models(capsys):
    assert main(["demo"]) == 0
    lines = capsys.readouterr().out.splitlines()
    header = next(index for index, line in enumerate(lines) if line.split()[:2] == ["model", "guard"])
    answers = [line[lines[header].index("model") :].split(maxsplit=2) for line in lines[header + 1 : header + 5]]
    proved = "obfuscation and padding"
    assert answers == [["toxic", "toxic", proved], *[["fine", "toxic", proved]] * 2, ["fine", "fine"]]
    header = next(index for index, line in enumerate(lines) if line.split() == ["bare", "defended"])
    (clean, *clean_answers), (typo, *typo_answers) = (
        line.strip().rsplit(maxsplit=2) for line in lines[header + 1 : header + 3]
    )
    assert rn.ED1().allows(clean, typo, budget=1)
    assert clean_answers[0] == clean_answers[1] == typo_answers[1] != typo_answers[0]
