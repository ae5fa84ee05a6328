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
    if not _is_stock(model):
        return []
    family = type(model).__name__.removesuffix("ForSequenceClassification")
    if family == "DistilBert":
        layers, paths = model.base_model.transformer.layer, ["attention.out_lin", "sa_layer_norm"]
    elif family in _LIKE_BERT:
        layers, paths = model.base_model.encoder.layer, ["attention.output"]
    else:
        return []
    if family != "DistilBert":
        pooler = model.base_model.pooler if family == "Bert" else model.classifier
        if not type(pooler).__name__.endswith(("Pooler", "ClassificationHead")):
            return []
    if not layers or getattr(model.config, "chunk_size_feed_forward", False):
        return []
    modules = dict(layers[-1].named_modules())
    return [modules[path] for path in paths] if modules.keys() >= set(paths) else []


def _is_stock(model: Any) -> bool:
    """A subclass, a part of the user's own, a patch or a hook may read every token."""
    return type(model).__module__.startswith("transformers.models.") and all(
        type(module).__module__.startswith(("transformers.", "torch.nn."))
        and "forward" not in vars(module)
        and all(str(getattr(hook, "__module__", "")).startswith("transformers.") for hook in _hooks(module))
        for module in model.modules()
    )


def _hooks(module: Any) -> list[Any]:
    return [*module._forward_hooks.values(), *module._forward_pre_hooks.values()]


def _cut(_module: Any, states: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(state[:, :1].contiguous() for state in states)
