"""Linear layers through oneDNN, where that is faster than PyTorch's default."""

import contextlib
import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

# Below this, rearranging the weights costs more than it saves.
_FEWEST_ROWS = 32


def fast_linear() -> contextlib.AbstractContextManager[Any]:
    """Within it, float32 linear layers on the CPU are as precise as before, and on AMD's about twice as fast.

    PyTorch's default, MKL, leaves their widest instructions unused. Gradients reach a layer's inputs, not its weights.
    """
    return _OneDnnLinear() if _pays() and torch.backends.mkldnn.enabled else contextlib.nullcontext()


@functools.cache
def _pays() -> bool:
    if not (
        torch.backends.mkl.is_available()
        and torch.backends.mkldnn.is_available()
        and hasattr(torch.ops.mkldnn, "_linear_pointwise")
    ):
        return False
    try:
        with open("/proc/cpuinfo", encoding="ascii", errors="replace") as stream:
            return "AuthenticAMD" in stream.read(4096) and torch.backends.cpu.get_cpu_capability() == "AVX512"
    except OSError:
        return False


class _OneDnnLinear(TorchFunctionMode):
    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is torch.nn.functional.linear and not kwargs and not torch.compiler.is_compiling() and _fits(*args):
            return _linear(*args)
        return func(*args, **kwargs or {})


def _fits(inputs: Any, weight: Any, bias: Any = None) -> bool:
    tensors = (inputs, weight) if bias is None else (inputs, weight, bias)
    return (
        all(
            type(t) in (Tensor, torch.nn.Parameter)
            and t.is_cpu
            and t.dtype == torch.float32
            and t.layout == torch.strided
            for t in tensors
        )
        and all(t.is_leaf for t in tensors[1:])  # Weights that were computed may depend on the input.
        and weight.dim() == 2
        and weight.is_contiguous()
        and inputs.dim() >= 2
        and weight.numel() > 0
        and inputs.shape[-1] == weight.shape[1]
        and (bias is None or bias.shape == weight.shape[:1])
        and inputs.numel() >= _FEWEST_ROWS * weight.shape[1]
        and not torch.is_autocast_enabled("cpu")
    )


def _linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    # Autograd forbids changing in place a view that a Function made, so the reshaping is done outside it.
    rows, bias = inputs.reshape(-1, weight.shape[1]), None if bias is None else bias.detach().contiguous()
    result: Tensor = _FrozenLinear.apply(rows, weight.detach(), bias)  # type: ignore[no-untyped-call]
    return result.reshape(*inputs.shape[:-1], len(weight))


class _FrozenLinear(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        context.weight = weight
        return _product(inputs, weight, bias)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        return _product(gradient, context.weight.t(), None), None, None


def _product(inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    result: Tensor = torch.ops.mkldnn._linear_pointwise(inputs.contiguous(), weight, bias, "none", [], "")
    return result
