"""Batches for evaluation: one form for all of them, and cutting their padding off."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from robustnlp.training._adversary import attention_mask
from robustnlp.training._models import MEMBERS, logits_of

# Takes a batch, and returns the model's arguments (a tuple, a dict or one tensor), the mask and the labels.
Unpack = Callable[[Any], tuple[Any, Tensor, Tensor]]

_PER_TOKEN = {"input_ids", "attention_mask", "token_type_ids"}
# On a CPU, one more model call costs about as much as this many more tokens in a call.
_TOKENS_PER_CALL = 48


@dataclass(frozen=True)
class Examples:
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    mask: Tensor
    labels: Tensor

    @classmethod
    def of(cls, batch: Any, unpack: Unpack | None, device: torch.device | None) -> "Examples":
        inputs, mask, labels = (unpack or _unpack)(batch)
        if not isinstance(labels, Tensor) or not isinstance(mask, Tensor) or 0 in (labels.dim(), mask.dim()):
            raise ValueError("the mask and the labels must be tensors, with one row an example")
        if len(labels) != len(mask):
            raise ValueError(f"the batch has {len(mask)} examples but {len(labels)} labels")

        def usable(value: Any) -> Any:
            # Autograd refuses tensors made under inference_mode, as Lightning's validation batches are.
            return value.to(device=device, copy=value.is_inference()) if isinstance(value, Tensor) else value

        if isinstance(inputs, Mapping):
            return cls((), {name: usable(value) for name, value in inputs.items()}, usable(mask), usable(labels))
        args = inputs if isinstance(inputs, tuple | list) else (inputs,)
        return cls(tuple(map(usable, args)), {}, usable(mask), usable(labels))

    def logits(self, model: nn.Module) -> Tensor:
        logits = logits_of(model(*self.args, **self.kwargs))
        if logits is None:
            raise ValueError("the model must return logits: a tensor, or an object with a `logits` attribute")
        return logits.float()

    def without_padding(self) -> Iterator[tuple[Tensor, "Examples"]]:
        """Groups of examples of like length, with their row numbers. Yields nothing if no padding can be cut.

        Only padding on the right goes: cutting it on the left would move the tokens' positions.
        """
        known = "attention_mask" in self.kwargs and self.kwargs.keys() <= _PER_TOKEN
        if not known or self.mask.dim() != 2 or any(value.shape != self.mask.shape for value in self.kwargs.values()):
            return
        width = self.mask.shape[1]
        lengths, order = (width - (self.mask > 0).flip(1).int().argmax(1)).sort(stable=True)
        # An accelerator prefers one large call to several small ones.
        ends = _cheapest_cuts(lengths.tolist()) if self.mask.device.type == "cpu" else [len(order)]
        if len(ends) == 1 and lengths[-1] == width:
            return
        for start, end in zip([0, *ends], ends, strict=False):
            rows, length = order[start:end], int(lengths[end - 1])
            kwargs = {name: value[rows, :length] for name, value in self.kwargs.items()}
            yield rows, Examples((), kwargs, self.mask[rows, :length], self.labels[rows])


def _cheapest_cuts(lengths: list[int]) -> list[int]:
    """Where each group ends, for the least work over sorted lengths when a group is padded to its longest."""
    best: dict[int, tuple[int, list[int]]] = {0: (0, [])}
    for end, length in enumerate(lengths, 1):
        if end == len(lengths) or lengths[end] != length:
            cost, start = min((spent + (end - start) * length, start) for start, (spent, _) in best.items())
            best[end] = cost + _TOKENS_PER_CALL, [*best[start][1], end]
    return best[len(lengths)][1]


def _unpack(batch: Any) -> tuple[Any, Tensor, Tensor]:
    if isinstance(batch, Mapping):
        if "labels" not in batch:
            raise ValueError(f"the attack needs `labels`, but the batch holds {list(batch)}")
        inputs = {name: value for name, value in batch.items() if name not in ("labels", MEMBERS) and value is not None}
        return inputs, attention_mask(batch), batch["labels"]
    if isinstance(batch, tuple | list) and len(batch) == 3 and all(isinstance(item, Tensor) for item in batch):
        ids, mask, labels = batch
        if ids.shape == mask.shape and bool(((mask == 0) | (mask == 1)).all()):
            return (ids, mask), mask, labels
    raise ValueError(
        "a batch must be a Hugging Face dict or (ids, mask, labels); for any other, pass unpack=, a function that "
        "returns (the model's arguments, mask, labels)"
    )
