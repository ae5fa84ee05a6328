import json
import random
from itertools import permutations

import pytest
import tokenizers
import torch
import transformers

import robustnlp as rn
from robustnlp.cli import main
from tests.training.support import flat_weights, tiny

FILLER = ["the", "a", "film", "is", "was", "so", "and"]
ENOUGH_TO_LEARN = ["--epochs", 4, "--batch-size", 8, "--learning-rate", 0.01]


def save_model(folder, name="bert", pad_token="[PAD]", **changes):
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "good", "bad", *FILLER]
    core = tokenizers.Tokenizer(tokenizers.models.WordLevel({word: at for at, word in enumerate(words)}, "[UNK]"))
    core.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    core.post_processor = tokenizers.processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=core, pad_token=pad_token, eos_token="[SEP]")
    tokenizer.save_pretrained(folder)
    tiny(name, **changes).save_pretrained(folder)
    return folder


def write_data(path, count=80, labels=("spam", "ham", "ham", "ham"), pairs=False):
    generator = random.Random(count)
    lines = ["sentence1\tsentence2\tlabel" if pairs else "text\tlabel"]
    for row in range(count):
        label = labels[row % len(labels)]
        text = " ".join(generator.choices(FILLER, k=generator.randint(1, 5)))
        lines.append(
            text + ("\t" if pairs else " ") + ("bad bad bad" if label == labels[0] else "good good good") + f"\t{label}"
        )
    path.write_text("\n".join(lines) + "\n")
    return path


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return save_model(tmp_path_factory.mktemp("model"))


@pytest.fixture
def train(tmp_path, model, capsys):
    """Runs the command, and returns its status and what it printed. A later flag replaces an earlier one."""
    data = write_data(tmp_path / "train.tsv")

    def run(*flags):
        capsys.readouterr()
        files = ["--model", model, "--data", data, "--output", tmp_path / "out"]
        status = main(["train", *map(str, [*files, "--device", "cpu", "--epochs", 1, *flags])])
        return status, *capsys.readouterr()

    return run


def load(folder):
    return transformers.AutoModelForSequenceClassification.from_pretrained(folder)


@pytest.mark.parametrize(
    "method", ["recommended", "freelb", "pgd", "fgm", "tavat", "infobert", "smart", "awp", "plain"]
)
def test_each_method_saves_a_model_that_a_pipeline_serves(train, tmp_path, method):
    flags = [*ENOUGH_TO_LEARN, "--flood", 0.2, "--json"]
    status, output, errors = train("--method", method, *flags)
    assert status == 0, errors
    assert f"robustnlp: {'consistency' if method == 'recommended' else method}(" in errors.lower()
    figures = json.loads(output)
    assert figures["held_out_clean_accuracy"] == 1
    assert (figures["step_relative_norm"] > 0) == (method not in ("awp", "plain"))
    history = json.loads((tmp_path / "out" / "curves.json").read_text())["history"]
    assert history[-1]["step_flooded"] > 0
    assert (tmp_path / "out" / "curves.png").read_bytes().startswith(b"\x89PNG")
    classify = transformers.pipeline("text-classification", str(tmp_path / "out"), device="cpu")
    assert [answer["label"] for answer in classify(["the film bad bad bad", "so good good good"])] == ["spam", "ham"]


@pytest.mark.parametrize(("keep", "epoch"), [("loss", 1), ("none", 3)])
def test_the_saved_weights_are_the_reported_epochs(train, tmp_path, keep, epoch):
    # The held-out labels are wrong, so that each epoch is worse than the one before.
    (tmp_path / "held.tsv").write_text("text\tlabel\nso good\tspam\nso bad\tham\n")
    flags = ["--epochs", 3, "--batch-size", 8, "--learning-rate", 0.01, "--json"]
    figures = json.loads(train("--held-out", tmp_path / "held.tsv", "--keep-best", keep, *flags)[1])
    batch = transformers.AutoTokenizer.from_pretrained(tmp_path / "out")(["so good", "so bad"], return_tensors="pt")
    scores = rn.robust_loss(load(tmp_path / "out"), [{**batch, "labels": torch.tensor([1, 0])}])
    assert (figures["epoch"], figures["held_out_robust_loss"]) == (epoch, pytest.approx(scores.loss))


def test_the_seed_fixes_the_model(train, tmp_path):
    for name, seed in [("first", 1), ("again", 1), ("other", 2)]:
        assert train("--seed", seed, "--output", tmp_path / name)[0] == 0
    first, again, other = (flat_weights(load(tmp_path / name)) for name in ("first", "again", "other"))
    assert torch.equal(first, again)
    assert not torch.equal(first, other)


@pytest.mark.parametrize(
    ("flags", "adversary"),
    [
        ([], rn.FreeLB(3)),
        (["--method", "recommended"], rn.Consistency.preset("recommended")),
        (["--method", "recommended", "--radius", 0.01], rn.Consistency.preset("recommended", radius=0.01)),
    ],
)
def test_the_recommended_method_is_the_preset_and_not_the_default(train, flags, adversary):
    assert f"robustnlp: {adversary} on" in train(*flags)[2]


def test_pairs(train, tmp_path):
    data = write_data(tmp_path / "pairs.tsv", pairs=True)
    output = train("--data", data, *ENOUGH_TO_LEARN, "--json")[1]
    assert json.loads(output)["held_out_clean_accuracy"] == 1


def test_a_decoder_without_a_padding_token_and_an_encoder_decoder(train, tmp_path):
    llama = save_model(tmp_path / "llama", "llama", pad_token=None, pad_token_id=None)
    assert train("--model", llama, "--bf16", "--preset", "zhu2023", "--steps", 2)[0] == 0
    assert load(tmp_path / "out").config.pad_token_id == 3

    flags = ["--model", save_model(tmp_path / "bart", "bart"), "--output", tmp_path / "second"]
    status, _, errors = train(*flags, "--method", "plain", "--embedding", "model.shared")
    assert (status, "--embedding" in errors, "model.encoder.embed_tokens" in errors) == (2, True, True)
    assert train(*flags)[0] == 0


@pytest.mark.parametrize(
    ("head", "flags", "classes"),
    [
        (["SPAM", "HAM"], [], ["SPAM", "HAM"]),
        (["cat", "dog"], [], ["ham", "spam"]),
        (["cat", "dog"], ["--classes", "spam", "eggs", "ham"], ["spam", "eggs", "ham"]),
    ],
)
def test_class_names_are_saved_and_a_trained_head_keeps_its_order(train, tmp_path, head, flags, classes):
    folder = save_model(tmp_path / "start", num_labels=2, id2label=dict(enumerate(head)))
    assert train("--model", folder, *flags)[0] == 0
    config = load(tmp_path / "out").config
    assert config.id2label == dict(enumerate(classes))
    assert rn.Classifier.from_pretrained(tmp_path / "out").classes == tuple(classes)
    assert config.label2id == {name: index for index, name in enumerate(classes)}


def test_a_model_that_learnt_nothing_and_cut_texts_are_pointed_out(train, tmp_path):
    errors = train("--learning-rate", 1e-9, "--max-length", 5)[2]
    assert "no more accurate than always naming the commonest class" in errors
    assert "reach the limit of 5 tokens" in errors
    assert transformers.pipeline("text-classification", str(tmp_path / "out")).tokenizer.model_max_length > 5


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--step-size", -1], "step_size must be"),
        (["--flood", "nan"], "flood must be"),
        (["--method", "fgm", "--steps", 3], "has no --steps"),
        (["--method", "recommended", "--steps", 3], "recommended has no --steps"),
        (["--preset", "mine"], "'zhu2023'"),
        (["--method", "pgd", "--epochs", 0], "number of epochs"),
        (["--learning-rate", 0], "learning rate"),
        (["--learning-rate", 1e30, "--batch-size", 8], "diverged"),
        (["--max-length", 9999], "maximum length"),
        (["--flood", "auto", "--epochs", 3, "--batch-size", 2], "watches 3 epochs before it floods"),
        (["--flood", "auto", "--method", "encoded", "--size", 100], "and the run has 1"),
        (["--flood", "auto", "--epochs", 4], "at least 16 updates"),
        (["--flag", "spam"], "flag is for a cutoff"),
        (["--method", "word-swaps"], "needs a table of --synonyms"),
        (["--method", "plain", "--synonyms", "table.tsv"], "plain has no --synonyms"),
        (["--monitor-size", 0], "--monitor-size"),
        (["--device", "cuda:99"], "no device"),
        (["--model", "/no/such/folder"], "cannot load"),
        (["--classes", "spam", "eggs"], "row 2 has the label 'ham'"),
        (["--classes", "spam", "spam"], "each once"),
        (["--held-out-labels-file", "labels.txt"], "needs --held-out"),
    ],
)
def test_a_mistake_is_one_line_and_leaves_nothing(train, tmp_path, flags, message):
    status, output, errors = train(*flags)
    assert (status, output) == (2, "")
    assert message in errors.splitlines()[-1]
    assert [path.name for path in tmp_path.iterdir()] == ["train.tsv"]


def test_a_folder_in_use_is_left_alone(train, model):
    before = (model / "model.safetensors").read_bytes()
    status, _, errors = train("--output", model)
    assert (status, "not an empty folder" in errors) == (2, True)
    assert (model / "model.safetensors").read_bytes() == before


def test_ctrl_c_leaves_nothing(train, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(rn.Monitor, "plot", interrupt)
    assert train()[0] == 130
    assert [path.name for path in tmp_path.iterdir()] == ["train.tsv"]


WILD = {
    "sms_spam": (["--data", "spam.csv"], ["ham", "spam"]),
    "germeval2018": (["--data", "germeval2018.training.txt", "--label-column", "2"], ["OFFENSE", "OTHER"]),
    "tweeteval_offensive": (
        [
            *["--data", "val_text.txt", "--labels-file", "val_labels.txt", "--classes", "not-offensive", "offensive"],
            *["--held-out", "test_text.txt", "--held-out-labels-file", "test_labels.txt"],
        ],
        ["not-offensive", "offensive"],
    ),
}


@pytest.mark.parametrize("name", WILD)
def test_files_from_the_wild(train, tmp_path, shared_data, monkeypatch, name):
    flags, classes = WILD[name]
    monkeypatch.chdir(shared_data / "wild" / name)
    status, _, errors = train(*flags, "--batch-size", 256, "--max-length", 12)
    assert status == 0, errors
    assert list(load(tmp_path / "out").config.id2label.values()) == classes


def test_flood_auto_reports_its_level(train):
    status, output, errors = train("--flood", "auto", "--epochs", 4, "--batch-size", 4, "--keep-best", "loss", "--json")
    assert status == 0, errors
    assert "flood='auto'" in errors
    assert "no level chosen yet" in errors
    assert "step_flood_level" in json.loads(output)


def test_word_swaps_teach_the_synonyms_that_the_data_lacks(train, tmp_path):
    rows = [
        f"{' '.join(words)} {('bad ', 'good ')[row % 2] * 2}\t{row % 2}\n"
        for row, words in enumerate(permutations(FILLER[:5], 3))
    ]
    (tmp_path / "train.tsv").write_text("text\tlabel\n" + "".join(rows))
    (tmp_path / "table.tsv").write_text("good\tso\nbad\tand\n")
    status, output, errors = train("--synonyms", tmp_path / "table.tsv", *ENOUGH_TO_LEARN, "--epochs", 10)
    assert status == 0, errors
    assert "40% of the texts' words have synonyms" in errors
    assert "100.0% under word swaps" in output
    assert rn.Classifier.from_pretrained(tmp_path / "out").predict(
        ["the a film so so", "the a film and and"]
    ).tolist() == [
        1,
        0,
    ]

    (tmp_path / "table.tsv").write_text("gut\tprima\n")
    assert "none of the texts' words" in train("--synonyms", tmp_path / "table.tsv", "--output", tmp_path / "other")[2]
