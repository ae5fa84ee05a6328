"""Runs the examples of docs/training.md as they are printed."""

import re
from pathlib import Path

import lightning
import pytest
import torch
import transformers

import robustnlp as rn
from robustnlp.cli import main
from tests.hf.support import arguments, examples
from tests.pages import samples
from tests.small_transformers import save_masked_model, small_tokenizer
from tests.training import swaps
from tests.training.support import (
    LSTM,
    assert_close,
    differs,
    flat_gradient,
    flat_weights,
    make_batch,
    recording,
    rows_of,
    tiny,
)
from tests.training.tasks import prompt, task
from tests.training.wordnet import use_small_wordnet

PAGE = (Path(__file__).parents[2] / "docs" / "training.md").read_text(encoding="utf-8")
LOOP, TRAINER, LIGHTNING = re.findall(r"```diff\n(.*?)```", PAGE, re.DOTALL)
RECIPE, WORDNET, SWAPS, CLOSURE, PROMPTS, OWN_METHOD, MEASURING, MONITOR = samples("docs/training.md", "python")


def side(diff, dropped):
    return "\n".join(line[1:] for line in diff.splitlines() if not line.startswith(dropped))


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def execute(code, **lightning_settings):
        """Returns the names that the code left, and the perturbation of each forward pass as `deltas`."""
        model, lstm, loader = tiny(), LSTM(), torch.utils.data.DataLoader(examples(8), 4)
        names = {"rn": rn, "torch": torch, "transformers": transformers, "lightning": lightning}
        names |= {"model": model, "optimizer": torch.optim.SGD(model.parameters()), "args": arguments(tmp_path)}
        names |= {"train_loader": loader, "held_out_loader": loader}
        names |= {"train_dataset": examples(8), "eval_dataset": examples(4)}
        names |= {"lstm": lstm, "lstm_optimizer": torch.optim.SGD(lstm.parameters(), 1.0)}
        names |= {"tuple_loader": [tuple(make_batch().values())], "criterion": torch.nn.CrossEntropyLoss()}
        with recording(model) as names["deltas"]:
            exec(code, names)
            if "Classifier" in names:
                trainer = lightning.Trainer(accelerator="cpu", max_epochs=1, barebones=True, **lightning_settings)
                trainer.fit(names["Classifier"](model), loader)
        return names

    return execute


@pytest.mark.parametrize("diff", [LOOP, TRAINER, LIGHTNING], ids=["loop", "Trainer", "Lightning"])
def test_four_lines_at_most_make_training_adversarial(run, diff):
    assert sum(line.startswith("+") for line in diff.splitlines()) <= 4
    before, after = run(side(diff, "+")), run(side(diff, "-"))
    assert [bool(delta.any()) for delta in before["deltas"]] == [False] * 2
    assert [bool(delta.any()) for delta in after["deltas"]] == [True] * 10

    # With the attack off, the script must train as the original does, but for rounding that Adam magnifies.
    with pytest.warns(UserWarning, match="does not attack"):
        off = run(side(diff, "-").replace("flood=0.1", "radius=0"))
    plain, adversarial, disabled = (
        flat_weights(names["model"]) - flat_weights(tiny()) for names in (before, after, off)
    )
    assert (disabled - plain).norm() < 0.03 * plain.norm() < (adversarial - plain).norm() / 3


def test_the_lightning_example_under_mixed_precision(run):
    start = flat_weights(tiny())
    full, mixed = (
        flat_weights(run(side(LIGHTNING, "-"), precision=precision)["model"]) - start
        for precision in ("32-true", "bf16-mixed")
    )
    assert 0.9 < torch.cosine_similarity(full, mixed, dim=0) < 1


def test_the_table_from_wordnet_has_single_words_of_the_commonest_senses(run, tmp_path, monkeypatch):
    use_small_wordnet(tmp_path, monkeypatch)
    run(WORDNET)
    table = dict(line.split("\t") for line in Path("wordnet.tsv").read_text().splitlines())
    assert table["film"] == "movie pic celluloid"
    assert table["good"] == "fine well"
    assert "plot" not in table


@pytest.mark.filterwarnings("ignore:the model is no more accurate")
def test_the_examples_that_swap_words(run, tmp_path):
    Path("wordnet.tsv").write_text("".join(f"{word}\t{' '.join(others)}\n" for word, others in swaps.TABLE.items()))
    save_masked_model(tmp_path / "pretrained")
    texts, labels = zip(*swaps.examples(40), strict=True)
    exec(RECIPE, names := {"rn": rn, "name": "pretrained", "texts": texts, "labels": labels})
    assert isinstance(names["monitor"].attack, rn.WordSwaps)
    assert names["monitor"].best["train_robust_loss"] > names["monitor"].best["train_clean_loss"]
    assert rn.Classifier.from_pretrained("model").classes == names["classifier"].classes

    model = swaps.model()
    names |= {"torch": torch, "model": model, "tokenizer": small_tokenizer()}
    exec(SWAPS, names | {"optimizer": torch.optim.SGD(model.parameters(), 0.1)})
    assert differs(flat_weights(model), flat_weights(swaps.model()))


@pytest.mark.usefixtures("among_stand_ins", "own_logging")
@pytest.mark.parametrize("command", re.findall(r"(?m)^robustnlp (.*)", PAGE))
def test_the_commands(command):
    Path("wordnet.tsv").write_text("the\tthis that\n")
    words = command.split()
    assert main(words) == 0
    assert Path(words[words.index("--output") + 1], "curves.json").exists()


def test_the_closure_example(run):
    assert differs(flat_weights(run(CLOSURE)["lstm"]), flat_weights(LSTM()))


def test_the_language_model_example_gives_the_whole_batchs_gradient():
    (model, batch), (twin, _) = task("causal"), task("causal")
    names = {"rn": rn, "language_model": model, "micro_batches": [rows_of(batch, [0, 2, 3]), rows_of(batch, [1])]}
    exec(PROMPTS.replace("FreeLB()", "FreeLB(init=0)"), names)
    rn.FreeLB(init=0).attach(twin).backward(batch, perturb=prompt)
    assert_close(flat_gradient(model), flat_gradient(twin))


def test_a_method_of_ones_own_runs_in_trainer(run):
    deltas = run(OWN_METHOD + side(TRAINER, "-").replace("rn.FreeLB", "SignStep"))["deltas"]
    assert_close([delta.abs().max().item() for delta in deltas], [0.0, 0.001] * 2)


def test_the_measuring_examples(run):
    scores = run(MEASURING)["scores"]
    assert scores.loss > scores.clean_loss
    assert len(run(MONITOR)["monitor"].history) == 2
    assert Path("curves.png").stat().st_size > 0
