"""Skips work that no score depends on.

A head of BERT's kind reads only the first token, so after the last layer's attention the other tokens are of no use.
Leaving them out saves a ninth of the work of a model of six layers.
"""

from typing import Any

import torch
from torch import nn

_AFTER_ATTENTION = "attention.output.LayerNorm"
# By model type: its layers, the norm that ends a layer's attention, and the part that picks the first token.
_PLACES: dict[str, tuple[str, str, str | None]] = {
    "bert": ("bert.encoder.layer", _AFTER_ATTENTION, "bert.pooler"),
    "camembert": ("roberta.encoder.layer", _AFTER_ATTENTION, "classifier"),
    "deberta-v2": ("deberta.encoder.layer", _AFTER_ATTENTION, "pooler"),
    "distilbert": ("distilbert.transformer.layer", "sa_layer_norm", None),
    "electra": ("electra.encoder.layer", _AFTER_ATTENTION, "classifier"),
    "mpnet": ("mpnet.encoder.layer", "attention.LayerNorm", "classifier"),
    "roberta": ("roberta.encoder.layer", _AFTER_ATTENTION, "classifier"),
    "xlm-roberta": ("roberta.encoder.layer", _AFTER_ATTENTION, "classifier"),
}


class _OfFirstToken(nn.Module):
    def __init__(self, norm: nn.Module) -> None:
        super().__init__()
        self.norm, self.training = norm, False

    def forward(self, states: torch.Tensor) -> Any:
        return self.norm(states[:, :1])


def skip_other_tokens(twin: Any) -> bool:
    """Changes a twin, if it is built wholly as transformers builds one of these models. Returns whether it is."""
    config, home = twin.config, type(twin).__module__
    place = _PLACES.get(getattr(config, "model_type", ""))
    is_standard = home.startswith("transformers.") and type(twin).__name__.endswith("ForSequenceClassification")
    if place is None or not is_standard or config.chunk_size_feed_forward:
        return False
    layers, norm, head = place
    if head is not None and not type(twin.get_submodule(head)).__name__.endswith(("Pooler", "ClassificationHead")):
        return False
    (*earlier, last), (path, _, name) = twin.get_submodule(layers), norm.rpartition(".")
    homes, parent = {type(module).__module__ for module in last.modules()}, last.get_submodule(path)
    if not all(other in (home, "transformers.activations") or other.startswith("torch.nn.modules") for other in homes):
        return False
    if any(parent in layer.modules() for layer in earlier):  # The layers share their weights.
        return False
    setattr(parent, name, _OfFirstToken(parent.get_submodule(name)))
    return True
