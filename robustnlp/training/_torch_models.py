"""What training needs to know of a PyTorch model: what it is under its wrappers, what it takes and what it returns."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

# Where a batch from one of our collators holds what is not for the model.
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


@contextlib.contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    modes = {module: module.training for module in model.modules()}
    cudnn = torch.backends.cudnn.enabled
    try:
        model.eval()
        # cuDNN's recurrent layers have no backward pass in evaluation mode.
        torch.backends.cudnn.enabled = cudnn and not any(isinstance(module, nn.RNNBase) for module in modes)
        with torch.inference_mode(False), torch.enable_grad():
            yield
    finally:
        torch.backends.cudnn.enabled = cudnn
        for module, training in modes.items():
            module.training = training
        # Weights that autocast converted under no_grad must not serve a training step later in the same block.
        torch.clear_autocast_cache()


def has_stock_loss(model: nn.Module) -> bool:
    """Whether it is one of transformers' own classes, with the loss that it came with."""
    inner = without_adapters(model)
    if not type(inner).__module__.startswith("transformers.models."):
        return False
    # accelerate replaces `forward` to add autocast, and says so. Any other replacement may hold another loss.
    replaced = "_loss_function" in vars(inner) or ("forward" in vars(inner) and not hasattr(inner, "_original_forward"))
    return not replaced and not inner._forward_hooks


def minimises_cross_entropy(model: nn.Module) -> bool:
    """Whether the model's own loss on class indices is known to be the plain cross-entropy of its logits."""
    inner = without_adapters(model)
    if not (type(inner).__name__.endswith("ForSequenceClassification") and has_stock_loss(model)):
        return False
    return inner.config.num_labels > 1 and problem_type(model) in (None, "single_label_classification")


def logits_of(output: object) -> Tensor | None:
    """The logits in what a model returned: a tensor, an object or mapping with ``logits``, or a tuple.

    Those of an answer's start and end come as one tensor, of shape (examples, 2, tokens).
    """
    if isinstance(output, Mapping):
        if output.get("start_logits") is not None and output.get("end_logits") is not None:
            return torch.stack([output["start_logits"], output["end_logits"]], dim=1)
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
