"""Where a model runs, and how precisely."""

import os
from collections.abc import Sequence

import torch

_QUANTIZERS = ("torch.ao.", "torchao", "bitsandbytes", "optimum.quanto")


def choose_device(device: str | None) -> torch.device:
    """The named device, checked, or a CUDA GPU if there is one: this process's own under torchrun."""
    if device is None and not torch.cuda.is_available():
        return torch.device("cpu")
    if device in (None, "cuda") and torch.cuda.is_available():
        return torch.device("cuda", int(os.environ.get("LOCAL_RANK", "0")) % torch.cuda.device_count())
    try:
        return torch.empty(0, device=device).device
    except (RuntimeError, AssertionError, ImportError):
        raise ValueError(f"there is no device {device!r} here: try 'cpu'") from None


def multiplies_coarsely(device: torch.device) -> bool:
    """Whether float32 matrices are multiplied in TF32 or bfloat16, as `set_float32_matmul_precision` can ask."""
    backend = torch.backends.cuda if device.type == "cuda" else torch.backends.mkldnn
    matmul = getattr(backend, "matmul", None)
    if (precision := getattr(matmul, "fp32_precision", None)) is None:  # Before PyTorch 2.9.
        return torch.get_float32_matmul_precision() != "highest"
    return precision in ("tf32", "bf16")


def convolves_coarsely(model: torch.nn.Module, device: torch.device) -> bool:
    """Whether cuDNN runs the model's convolutions or recurrent layers in TF32, as it does by default."""
    if device.type != "cuda" or not torch.backends.cudnn.enabled:
        return False
    layers = {"conv": (torch.nn.Conv1d, torch.nn.Conv2d, torch.nn.Conv3d), "rnn": (torch.nn.RNNBase,)}
    used = [name for name, kinds in layers.items() if any(isinstance(module, kinds) for module in model.modules())]
    if not hasattr(torch.backends.cudnn, "conv"):  # Before PyTorch 2.9.
        return bool(used) and bool(torch.backends.cudnn.allow_tf32)
    return any(getattr(torch.backends.cudnn, name).fp32_precision == "tf32" for name in used)


def has_reduced_precision(model: torch.nn.Module, tensors: Sequence[torch.Tensor] | None = None) -> bool:
    """`tensors` are its parameters, if they are at hand: finding them is slow."""
    tensors = tensors or list(model.parameters())
    is_narrow = not {tensor.dtype for tensor in tensors} <= {torch.float32, torch.float64}
    return is_narrow or multiplies_coarsely(tensors[0].device) or convolves_coarsely(model, tensors[0].device)


def is_quantized(model: torch.nn.Module) -> bool:
    """Whether any layer or weight is of a library that computes in integers."""
    kinds = {*map(type, model.modules()), *map(type, model.parameters())}
    return any(kind.__module__.startswith(_QUANTIZERS) for kind in kinds)
