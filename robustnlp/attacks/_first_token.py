"""Skipping the part of a transformer's last layer that its classifier never reads."""

import contextlib
from collections.abc import Iterator
from typing import Any

# These read only the first token's last state, and mix no tokens after the last attention.
_LIKE_BERT = ("Bert", "Electra", "Roberta", "XLMRoberta")


@contextlib.contextmanager
def first_token_only(model: Any) -> Iterator[None]:
    """Within it the logits are the same, to rounding, for an eighth less work in six layers. Other models are left."""
    with contextlib.ExitStack() as stack:
        for module in _after_last_attention(model):
            stack.enter_context(module.register_forward_pre_hook(_cut))
        yield


def _after_last_attention(model: Any) -> list[Any]:
    # A subclass, or a namesake from elsewhere, may pool in its own way.
    if not type(model).__module__.startswith("transformers.models."):
        return []
    family = type(model).__name__.removesuffix("ForSequenceClassification")
    if family == "DistilBert":
        layers, paths = model.base_model.transformer.layer, ["attention.out_lin", "sa_layer_norm"]
    elif family in _LIKE_BERT:
        layers, paths = model.base_model.encoder.layer, ["attention.output"]
    else:
        return []
    if not layers or getattr(model.config, "chunk_size_feed_forward", 0):
        return []
    modules = dict(layers[-1].named_modules())
    return [modules[path] for path in paths] if modules.keys() >= set(paths) else []


def _cut(_module: Any, states: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(state[:, :1].contiguous() for state in states)
