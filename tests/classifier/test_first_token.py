import pytest
import torch
import transformers

from robustnlp.classifier._first_token import first_token_only
from tests.small_transformers import small_model


@pytest.mark.parametrize("architecture", ["bert", "distilbert", "roberta", "xlm-roberta", "electra"])
def test_the_shortcut_keeps_the_logits_and_leaves_no_trace(architecture):
    model = small_model(architecture, num_hidden_layers=2, initializer_range=0.3).eval()
    ids = torch.randint(4, 60, (3, 7))
    with first_token_only(model):
        short = model(ids).logits
        assert model.base_model(ids)[0].shape[1] == 1
    torch.testing.assert_close(short, model(ids).logits, atol=1e-5, rtol=0)
    assert model.base_model(ids)[0].shape[1] == 7


@pytest.mark.parametrize("change", ["subclass", "head", "patch", "hook"])
def test_a_model_that_may_read_every_token_gets_no_shortcut(change):
    model = small_model("roberta")
    if change == "subclass":
        model = type(type(model).__name__, (transformers.RobertaForSequenceClassification,), {})(model.config)
    elif change == "head":
        model.classifier = torch.nn.Sequential(torch.nn.AdaptiveAvgPool2d((1, 2)), torch.nn.Flatten())
    elif change == "patch":
        model.classifier.forward = lambda states: states.mean(1)[:, :2]
    else:
        model.classifier.register_forward_pre_hook(lambda _, states: states[0].mean(1, keepdim=True))
    with first_token_only(model):
        assert model.base_model(torch.full((1, 7), 5))[0].shape[1] == 7
