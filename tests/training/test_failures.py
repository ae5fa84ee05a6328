"""What cannot work must say so, before any parameter has a gradient."""

import math
import subprocess
import sys

import pytest
import torch
import transformers
from torch import nn
from torch.utils.checkpoint import checkpoint

import robustnlp as rn
from tests.training.support import (
    LSTM,
    METHODS,
    adversarial_gradient,
    assert_close,
    attached,
    flat_gradient,
    hook_count,
    make_batch,
    tiny,
)


@pytest.mark.parametrize(
    ("method", "settings", "message"),
    [
        (rn.FreeLB, {"step_size": -0.1}, "step_size must be a finite number, zero or more"),
        (rn.PGD, {"step_size": math.nan}, "step_size"),
        (rn.PGD, {"steps": 0}, "steps must be a whole number, 1 or more"),
        (rn.TAVAT, {"steps": 2.5}, "steps"),
        (rn.TAVAT, {"write_back": "add"}, "'overwrite', 'accumulate'"),
        (rn.FreeLB, {"init": math.inf}, "init"),
        (rn.FreeLB, {"radius": -1}, "radius"),
        (rn.FreeLB, {"flood": True}, "flood"),
        (rn.FreeLB, {"norm": "l1"}, "'l2', 'linf'"),
        (rn.FGM, {"radius": None}, "radius"),
        (rn.SMART, {"init": 0}, "init above 0"),
        (rn.Consistency, {"radius": math.inf}, "radius"),
        (rn.Consistency, {"weight": -1}, "weight"),
        (rn.InfoBERT, {"quantiles": (0.9, 0.5)}, "quantiles"),
        (rn.InfoBERT, {"anchor": -1}, "anchor"),
    ],
)
def test_bad_settings(method, settings, message):
    with pytest.raises(ValueError, match=message):
        method(**settings)


@pytest.mark.parametrize(
    ("method", "settings", "message"),
    [
        (rn.FreeLB, {"radius": 0}, "radius=None"),
        (rn.FreeLB, {"steps": 1}, "no ascent"),
        (rn.PGD, {"step_size": 0}, "never moves"),
        (rn.FGM, {"radius": 0}, "no perturbation"),
        (rn.SMART, {"weight": 0}, "plain training"),
        (rn.Consistency, {"radius": 0}, "no perturbation"),
        (rn.Consistency, {"weight": 0}, "plain training"),
    ],
)
def test_settings_that_make_no_attack_warn_at_the_callers_line(method, settings, message):
    with pytest.warns(UserWarning, match=message) as caught:
        method(**settings)
    assert caught[0].filename == __file__


def test_presets():
    for method in (rn.FreeLB, rn.TAVAT, rn.InfoBERT):
        preset = method.preset("zhu2023")
        assert (preset.steps, preset.step_size, preset.init, preset.radius, preset.flood) == (10, 0.01, 0.02, 1, 0.1)
        assert (preset.flood_reverses_attack, preset.share_dropout) == (True, False)
    assert rn.TAVAT.preset("zhu2023").write_back == "accumulate"
    attack = rn.PGD.preset("zhu2023")
    assert (attack.steps, attack.step_size, attack.init, attack.last_iterate) == (9, 0.01, 0.02, True)
    assert repr(rn.FreeLB.preset("freelb++", flood=0.2)) == repr(rn.FreeLB(30, 0.03, 0.05, None, flood=0.2))
    with pytest.raises(ValueError, match="'zhu2023', not 'zhu'"):
        rn.FreeLB.preset("zhu")
    with pytest.raises(ValueError, match="no presets"):
        rn.FGM.preset("zhu2023")


@pytest.mark.parametrize("method", METHODS)
def test_an_embedding_that_is_never_called_and_the_cure_in_the_message(method):
    model, adversary, batch, cure = tiny("bart"), method(), make_batch(pad=1), "model.encoder.embed_tokens"
    attached(adversary, model, embedding="model.shared")
    with pytest.raises(ValueError, match=f"never called.*embedding=.*'{cure}'"):
        adversary.backward(batch)
    assert not flat_gradient(model).any()
    attached(adversary, model, embedding=cure)
    assert adversary.backward(batch).relative_norm > 0


def lstm_loss(model, ids, mask, labels):
    return nn.functional.cross_entropy(model(ids, mask), labels)


def test_a_model_compiled_without_the_hook_and_the_cure_in_the_message():
    model, batch = LSTM(), make_batch()
    model.forward = lambda ids, mask: model.head(model.words(ids).sum(1)[:, :12])
    compiled = torch.compile(model, backend="eager")

    def loss():
        return lstm_loss(compiled, *batch.values())

    loss()
    adversary = rn.FreeLB().attach(compiled)
    with pytest.raises(ValueError, match=r"torch\.compiler\.reset"):
        adversary.backward(loss, mask=batch["attention_mask"])
    torch.compiler.reset()
    first, *_, last = adversary.backward(loss, mask=batch["attention_mask"]).losses
    assert last > first


MISUSES = {
    "closure and a mask": lambda model, ids, mask, labels: ((ids, mask, labels), None),
    "closure needs mask=": lambda model, *batch: (lambda: lstm_loss(model, *batch), None),
    "called twice": lambda model, *batch: (lambda: lstm_loss(model, *batch) + lstm_loss(model, *batch), batch[1]),
    "the mask calls for": lambda model, *batch: (lambda: lstm_loss(model, *batch), batch[1].T),
    "invert it": lambda model, *batch: (lambda: lstm_loss(model, *batch), batch[1] == 0),
    "mark some token": lambda model, *batch: (lambda: lstm_loss(model, *batch), batch[1] - 1),
    "of shape .examples, tokens": lambda model, *batch: (lambda: lstm_loss(model, *batch), batch[1].sum(1)),
    "one number": lambda model, ids, mask, labels: (lambda: model(ids, mask), mask),
    "no loss came back": lambda model, *batch: (lambda: lstm_loss(model, *batch).item(), batch[1]),
    "do not detach": lambda model, *batch: (lambda: lstm_loss(model, *batch).detach(), batch[1]),
}


@pytest.mark.parametrize("message", MISUSES)
def test_a_misused_closure(message):
    model = LSTM()
    work, mask = MISUSES[message](model, *make_batch().values())
    with pytest.raises(ValueError, match=message):
        rn.FreeLB().attach(model).backward(work, mask=mask)
    assert not flat_gradient(model).any()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"labels": None}, "put `labels` in the batch"),
        ({"labels": torch.tensor([0, 1, 2, 3])}, "label 3 is not one of the model's 3 classes"),
        ({"labels": torch.tensor([0, 1])}, "4 examples but 2 labels"),
        ({"num_items_in_batch": 8}, "pass accumulate="),
        ({"input_ids": None, "inputs_embeds": torch.zeros(4, 7, 16)}, "not inputs_embeds"),
        ({"input_ids": None, "attention_mask": None}, "needs a tensor named"),
        ({"attention_mask": torch.zeros(0, 7)}, "empty"),
    ],
)
def test_a_bad_batch(changes, message):
    with pytest.raises(ValueError, match=message):
        rn.FreeLB().attach(tiny()).backward(make_batch() | changes)


@pytest.mark.parametrize(
    ("task", "shape", "classes"),
    [
        (transformers.AutoModelForSequenceClassification, (4,), 3),
        (transformers.AutoModelForTokenClassification, (4, 7), 3),
        (transformers.AutoModelForMaskedLM, (4, 7), 40),
    ],
)
def test_a_label_of_minus_one_on_every_path(device, task, shape, classes):
    model, batch = tiny(device=device, task=task), make_batch(device) | {"labels": torch.full(shape, -1, device=device)}
    for use in (rn.FreeLB().attach(model).backward, lambda batch: rn.robust_loss(model, [batch])):
        with pytest.raises(ValueError, match=f"label -1 is not one of the model's {classes} classes"):
            use(batch)


@pytest.mark.parametrize("accumulate", [0, -1, math.nan, True, "2"])
def test_a_bad_accumulation_count(accumulate):
    with pytest.raises(ValueError, match="accumulate must be a number above 0"):
        rn.FGM().attach(tiny()).backward(make_batch(), accumulate=accumulate)


class TokensFirst(LSTM):
    def forward(self, input_ids, attention_mask, labels):
        states, _ = self.lstm(self.words(input_ids.T).transpose(0, 1))
        return (nn.functional.cross_entropy(self.head(states[:, 0]), labels),)


@pytest.mark.parametrize("lengths", [(4, 2, 3, 4), (5, 2, 3, 4)])
def test_swapped_axes_are_refused_in_a_square_batch_too(lengths):
    model, batch = TokensFirst(), make_batch(lengths=lengths)
    adversary = rn.FreeLB().attach(model)
    with pytest.raises(ValueError, match="examples first"):
        adversary.backward(batch)
    with pytest.raises(ValueError, match="examples first"):
        adversary.backward(lambda: model(**batch), mask=batch["attention_mask"])
    assert not flat_gradient(model).any()


def test_models_that_cannot_be_attached():
    engine = type("DeepSpeedEngine", (nn.Sequential,), {})
    for model, embedding, message in [
        (nn.DataParallel(tiny()), None, "DistributedDataParallel"),
        (engine(tiny()), None, "untested with DeepSpeed"),
        (nn.Sequential(nn.Embedding(3, 4), nn.Embedding(5, 4)), None, "embedding=.*'0', '1'"),
        (tiny(), "bert.words", "not a module.*'bert.embeddings.word_embeddings'"),
        (tiny(), "bert.embeddings", "not an embedding table"),
        ("bert-base-uncased", None, "must be a torch.nn.Module"),
    ]:
        with pytest.raises(ValueError, match=message):
            rn.FreeLB().attach(model, embedding=embedding)


def test_backward_before_attach():
    with pytest.raises(ValueError, match=r"attach\(model, optimizer\) first"):
        rn.FreeLB().backward(make_batch())


@pytest.mark.parametrize("method", [rn.PGD, rn.FGM, rn.FreeLB, rn.TAVAT, rn.SMART, rn.Consistency])
def test_embeddings_cut_off_from_the_loss(method):
    model, batch = LSTM(), make_batch()
    model.lstm.register_forward_pre_hook(lambda _, args: args[0].detach())
    with pytest.raises(ValueError, match="no gradient reaches"):
        method().attach(model).backward(lambda: lstm_loss(model, *batch.values()), mask=batch["attention_mask"])


def test_embeddings_inside_a_checkpoint():
    model, batch = LSTM(), make_batch()

    def loss():
        return checkpoint(lstm_loss, model, *batch.values(), use_reentrant=False)

    with pytest.raises(ValueError, match="leave them out of checkpointing"):
        rn.FreeLB().attach(model).backward(loss, mask=batch["attention_mask"])


@pytest.mark.parametrize("reentrant", [False, True])
@pytest.mark.parametrize("method", METHODS)
def test_checkpointing_gives_the_same_gradient_or_asks_for_the_other_kind(method, reentrant):
    expected = adversarial_gradient(method(), tiny(dropout=0.1), make_batch())
    model = tiny(dropout=0.1)
    model.activation_checkpointing_enable({"use_reentrant": reentrant})
    if reentrant and method in (rn.PGD, rn.InfoBERT, rn.SMART):
        with pytest.raises(ValueError, match="'use_reentrant': False"):
            adversarial_gradient(method(), model, make_batch())
        assert not flat_gradient(model).any()
    else:
        assert_close(adversarial_gradient(method(), model, make_batch()), expected)


@pytest.mark.parametrize("error", [RuntimeError("out of memory"), KeyboardInterrupt()])
@pytest.mark.parametrize("method", METHODS)
def test_an_exception_leaves_no_hook_and_a_usable_adversary(device, method, error):
    model, batch, adversary = tiny(device=device), make_batch(device), method()
    model(**batch, output_hidden_states=True)  # transformers installs hooks of its own on first use.
    attached(adversary, model)
    hooks, clean, outcomes = hook_count(model), model(**batch).logits, [error, None]

    def loss():
        output = model(**batch)
        if failure := outcomes.pop():
            raise failure
        return output.loss

    with pytest.raises(type(error)) as caught:
        adversary.backward(loss, mask=batch["attention_mask"])
    assert caught.value is error
    assert hook_count(model) == hooks
    assert torch.equal(model(**batch).logits, clean)
    assert adversary.backward(batch).relative_norm > 0
    assert hook_count(model) == hooks


def test_the_package_and_its_help_import_no_torch():
    script = (
        "import sys, robustnlp.cli\n"
        "try: robustnlp.cli.main(['train', '--help'])\n"
        "except SystemExit: print([name for name in ('torch', 'transformers') if name in sys.modules])"
    )
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert "--flood" in output
    assert output.endswith("[]\n")
