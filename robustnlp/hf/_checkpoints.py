"""The adversary's and the monitor's files in a Trainer checkpoint."""

import os
from collections.abc import Mapping
from typing import Protocol

import safetensors
import safetensors.torch
from torch import Tensor

from robustnlp._files import replacing


class Stateful(Protocol):
    def state_dict(self) -> dict[str, Tensor]: ...
    def load_state_dict(self, state: Mapping[str, Tensor]) -> None: ...


def save_state(owner: Stateful, path: str) -> None:
    with replacing(path) as stream:
        stream.write(safetensors.torch.save(owner.state_dict()))


def load_state(owner: Stateful, path: str) -> None:
    if not os.path.exists(path):
        if owner.state_dict().keys() == {"format_version"}:
            return
        raise ValueError(
            f"{path} is missing, so {type(owner).__name__} cannot resume: the checkpoint was saved without it, or with "
            "save_only_model. To start afresh from its weights, load them with from_pretrained"
        )
    try:
        owner.load_state_dict(safetensors.torch.load_file(path))
    except (safetensors.SafetensorError, ValueError) as error:
        raise ValueError(f"cannot resume from {path}: {error}") from error
