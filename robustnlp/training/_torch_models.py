"""What training needs to know of a PyTorch model: what it is under its wrappers, what it takes and what it returns."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

# Where a batch from WorstCase's collator holds what is not for the model.
MEMBERS = "members"

_SHARDED = {"DeepSpeedEngine": "DeepSpeed", "FullyShardedDataParallel": "FSDP", "FSDPModule": "FSDP"}


def without_members(batch: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in batch.items() if name != MEMBERS}


def refuse_sharding(name: str) -> ValueError:
    return ValueError(
        f"adversarial training is untested with {name}, which may drop or mis-scale the gradients of several backward "
        "passes: use DistributedDataParallel (torchrun), with gradient checkpointing or LoRA to save memory"
    )


def refuse_data_parallel() -> ValueError:
    return ValueError(
        "DataParallel copies the model in each pass, so its embeddings cannot be perturbed: use "
        "DistributedDataParallel (torchrun), or one GPU (CUDA_VISIBLE_DEVICES=0)"
    )


def check_supported(model: object) -> None:
    if not isinstance(model, nn.Module):
        raise ValueError(f"the model must be a torch.nn.Module, not a {type(model).__name__}")
    for module in model.modules():
        if isinstance(module, nn.DataParallel):
            raise refuse_data_parallel()
        if isinstance(module, DistributedDataParallel) and module.static_graph:
            raise ValueError(
                "the passes of an adversarial step differ: give DistributedDataParallel static_graph=False"
            )
        for kind in type(module).__mro__:
            if kind.__name__ in _SHARDED:
                raise refuse_sharding(_SHARDED[kind.__name__])


def data_parallel_wrapper(model: nn.Module) -> DistributedDataParallel | None:
    return next((module for module in model.modules() if isinstance(module, DistributedDataParallel)), None)


def unwrapped(model: nn.Module) -> nn.Module:
    """The model as its author wrote it, without DistributedDataParallel and torch.compile."""
    if isinstance(model, DistributedDataParallel):
        return unwrapped(model.module)
    compiled = dict(model.named_children()).get("_orig_mod")
    return model if compiled is None else unwrapped(compiled)


def without_adapters(model: nn.Module) -> Any:
    """The transformers model inside a PEFT model; any other model as it is."""
    inner: Any = unwrapped(model)
    return inner.get_base_model() if hasattr(inner, "get_base_model") else inner


def problem_type(model: nn.Module) -> str | None:
    return getattr(getattr(without_adapters(model), "config", None), "problem_type", None)


def minimises_cross_entropy(model: nn.Module) -> bool:
    """Whether the model's own loss on class indices is known to be the plain cross-entropy of its logits."""
    inner = without_adapters(model)
    kind = type(inner)
    if not (kind.__module__.startswith("transformers.models.") and kind.__name__.endswith("ForSequenceClassification")):
        return False
    # accelerate replaces `forward` to add autocast, and says so. Any other replacement may hold another loss.
    replaced = "_loss_function" in vars(inner) or ("forward" in vars(inner) and not hasattr(inner, "_original_forward"))
    single_label = inner.config.num_labels > 1 and problem_type(model) in (None, "single_label_classification")
    return single_label and not replaced and not inner._forward_hooks


def logits_of(output: object) -> Tensor | None:
    """The logits in what a model returned: a tensor, an object or mapping with ``logits``, or a tuple."""
    if isinstance(output, Mapping):
        output = output.get("logits")
    elif isinstance(output, tuple | list) and not hasattr(output, "logits"):
        output = next((item for item in output if isinstance(item, Tensor) and item.dim() > 0), None)
    else:
        output = getattr(output, "logits", output)
    return output if isinstance(output, Tensor) and output.dim() > 0 else None


def loss_of(output: object) -> Tensor:
    """The batch's mean loss in what a model or a closure returned."""
    if isinstance(output, Mapping):
        output = output.get("loss")
    elif isinstance(output, tuple | list) and output and not hasattr(output, "loss"):
        output = output[0]
    else:
        output = getattr(output, "loss", output)
    if not isinstance(output, Tensor):
        raise ValueError("no loss came back: put `labels` in the batch, or pass a closure that returns the loss tensor")
    if output.numel() != 1:
        raise ValueError(
            f"the loss must be one number, the batch's mean, but it has shape {tuple(output.shape)}: put `labels` in "
            "the batch, or pass a closure that returns the mean loss"
        )
    if not output.requires_grad:
        raise ValueError("the loss has no gradient: do not detach it, nor call backward() under torch.no_grad()")
    return output.reshape(())


def attention_mask(batch: Mapping[str, Any]) -> Any:
    """A Hugging Face batch's mask. Without one the model reads every token, so every token is real."""
    if batch.get("attention_mask") is not None:
        return batch["attention_mask"]
    if not isinstance(batch.get("input_ids"), Tensor):
        raise ValueError(f"the batch needs a tensor named attention_mask or input_ids, but it holds {list(batch)}")
    return torch.ones_like(batch["input_ids"])
