"""Loading Hugging Face models."""

import os
import warnings
from typing import Any

import torch
import transformers

from robustnlp._files import PathLike


def choose_device(device: str | None) -> torch.device:
    """The named device, checked, or a GPU if there is one: this process's own under torchrun."""
    if device is None and not torch.cuda.is_available():
        return torch.device("cpu")
    if device in (None, "cuda") and torch.cuda.is_available():
        return torch.device("cuda", int(os.environ.get("LOCAL_RANK", "0")) % torch.cuda.device_count())
    try:
        return torch.empty(0, device=device).device
    except (RuntimeError, AssertionError, ImportError):
        raise ValueError(f"there is no device {device!r} here: try 'cpu'") from None


def load(name: PathLike, device: str | None) -> tuple[Any, Any]:
    name, chosen = os.fspath(name), choose_device(device)
    try:
        model, report = transformers.AutoModelForSequenceClassification.from_pretrained(
            name, dtype=torch.float32, output_loading_info=True
        )
        tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    except (OSError, ValueError) as error:
        raise ValueError(f"cannot load the model {name}: {str(error).splitlines()[0]}") from error
    if report["missing_keys"]:
        warnings.warn(
            f"{name} has no weights for {min(report['missing_keys'])}, so its answers are random: fine-tune it first",
            stacklevel=3,
        )
    return model.to(chosen), tokenizer
