"""Saved state: a flat dict of tensors, which safetensors can hold, with a format version."""

from collections.abc import Mapping

import torch
from torch import Tensor

_FORMAT = 1


def stamped(state: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {"format_version": torch.tensor(_FORMAT), **state}


def unstamped(state: Mapping[str, Tensor], owner: str) -> dict[str, Tensor]:
    if not isinstance(state, Mapping) or not all(isinstance(value, Tensor) for value in state.values()):
        raise ValueError(f"the {owner}'s state must be a dict of tensors, as state_dict() returns")
    tensors = dict(state)
    version: object = tensors.pop("format_version").tolist() if "format_version" in tensors else None
    if version != _FORMAT:
        raise ValueError(f"the {owner}'s state has format {version}, and this version of robustnlp reads {_FORMAT}")
    return tensors


@torch.no_grad()
def copy_into(live: Mapping[str, Tensor], saved: Mapping[str, Tensor]) -> None:
    """Copies every saved tensor or, if one does not fit, none."""
    for name, tensor in saved.items():
        if name not in live or live[name].shape != tensor.shape:
            raise ValueError(f"the saved {name}, of shape {tuple(tensor.shape)}, belongs to another model")
    for name, tensor in saved.items():
        live[name].copy_(tensor)
