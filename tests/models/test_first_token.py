import numpy as np
import pytest
import torch

import robustnlp as rn
from robustnlp.models._first_token import _PLACES, skip_other_tokens
from robustnlp.models._twin import evaluating_twin
from tests.models.families import make_model, make_tokenizer
from tests.models.test_serving import sentences

TEXTS = sentences(5, [7])


@pytest.mark.parametrize("family", _PLACES)
def test_leaving_out_the_last_layers_other_tokens_changes_no_score(family):
    tokenizer = make_tokenizer("bert")
    model, ids = make_model(family, tokenizer, num_hidden_layers=2), torch.tensor(tokenizer(TEXTS).input_ids)
    with evaluating_twin(model) as twin:
        assert skip_other_tokens(twin)
        assert twin.base_model(ids).last_hidden_state.shape[1] == 1
        np.testing.assert_allclose(twin(ids).logits, model(ids).logits, atol=2e-5)


class Mixing(torch.nn.Module):
    def __init__(self, mix):
        super().__init__()
        self.mix = mix

    def forward(self, *states):
        return states[-1].mean(dim=1) if self.mix == "mean" else states[-1].flip(1)


@pytest.mark.parametrize(
    ("place", "part"),
    [
        ("bert.pooler", lambda _: Mixing("mean")),
        ("bert.encoder.layer.1.output", lambda _: Mixing("flip")),
        ("bert.encoder.layer.1.attention", lambda model: model.bert.encoder.layer[0].attention),
    ],
)
def test_a_model_that_was_rebuilt_keeps_every_token(place, part):
    tokenizer = make_tokenizer("bert")
    model = make_model("bert", tokenizer, num_hidden_layers=2)
    model.set_submodule(place, part(model).eval())
    expected = model(**tokenizer(TEXTS, return_tensors="pt")).logits.detach()
    np.testing.assert_allclose(rn.Classifier(model, tokenizer).scores(TEXTS), expected, atol=1e-5)
