"""Flooding (Ishida et al. 2020): below the flood level, the loss's gradient is turned round."""

import warnings
from dataclasses import dataclass
from typing import Any, Literal

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from robustnlp import _core
from robustnlp._texts import magnitude
from robustnlp.training import _ascent

Flood = float | Literal["auto"]

IGNORED_LABEL = -100
# A loss that hovers at the level is below it about half of the time, and not for this many steps in a row.
_LONG_UNDER_WATER = 50


@dataclass(frozen=True)
class TaskLoss:
    """A batch's mean loss after flooding, in the graph; its raw value; and the sign that flooding gave its gradient."""

    flooded: Tensor
    raw: Tensor
    sign: Tensor


def flood(loss: Tensor, level: float) -> Tensor:
    """Return ``|loss - level| + level``, with autograd. On a tie the gradient is the loss's own, not zero.

    Flood the batch's mean loss, before dividing by an accumulation count or scaling it. A level of 0 changes nothing.
    """
    if not isinstance(loss, Tensor) or loss.numel() != 1:
        found = f"shape {tuple(loss.shape)}" if isinstance(loss, Tensor) else f"a {type(loss).__name__}"
        raise ValueError(f"flooding needs the batch's mean loss, a tensor of one number, not {found}: take .mean()")
    if isinstance(level, str):
        raise ValueError(f'the flood level must be a number, not {level!r}: only an adversary takes flood="auto"')
    return flooded_loss(loss, magnitude("the flood level", level)).flooded


def checked_flood(flood: Flood | None) -> Flood:
    if isinstance(flood, str):
        if flood != "auto":
            raise ValueError(f'flood must be a number or "auto", not {flood!r}')
        return flood
    return 0.0 if flood is None else magnitude("flood", flood)


def flooded_loss(loss: Tensor, level: float) -> TaskLoss:
    # Half precision would round the level itself.
    loss = loss.to(torch.promote_types(loss.dtype, torch.float32))
    raw = loss.detach()
    if level == 0:
        return TaskLoss(loss, raw, torch.ones_like(raw))
    below = raw < level
    return TaskLoss(torch.where(below, 2 * level - loss, loss), raw, torch.where(below, -1.0, 1.0))


class FloodWatch:
    """Warns, once, of a level that the loss starts below or stays below: training then only makes the model worse."""

    def __init__(self, *, resumed: bool = False) -> None:
        self._steps_left = _LONG_UNDER_WATER if resumed else 1
        self._warned = False

    def see(self, flooded: float, loss: float, level: float) -> None:
        self._steps_left = self._steps_left - 1 if flooded == 1 else _LONG_UNDER_WATER
        if self._steps_left == 0 and not self._warned:
            self._warned = True
            warnings.warn(
                f"every pass is flooded: the loss, {loss:.3g}, is below the flood level of {level:g}, so training "
                "raises it. Lower the level, unless that is meant",
                stacklevel=3,
            )


def flooded_cross_entropy(logits: Tensor, labels: Tensor, level: float) -> TaskLoss:
    if labels.shape != logits.shape[:1]:
        raise ValueError(f"the batch has {len(logits)} examples but {labels.numel()} labels")
    labels = labels.to(logits.device, torch.int64)
    check_labels(labels, logits.shape[1])
    if _ascent.runs_in_core(logits):
        return TaskLoss(*_CoreCrossEntropy.apply(logits.float(), labels, level))  # type: ignore[no-untyped-call]
    counted = labels != IGNORED_LABEL
    losses = torch.nn.functional.softplus(log_odds_of_error(logits, labels * counted))
    return flooded_loss(torch.where(counted, losses, 0.0).sum() / counted.sum().clamp(min=1), level)


def log_odds_of_error(logits: Tensor, labels: Tensor) -> Tensor:
    """Per example, log((1 - p) / p) for the true class's p. Its softplus is the cross-entropy.

    Unlike ``p - 1``, its gradient survives single precision however confident the model is.
    """
    logits = logits.float()
    others = logits.scatter(1, labels[:, None], -torch.inf)
    return others.logsumexp(1) - logits.gather(1, labels[:, None])[:, 0]


def check_labels(labels: Tensor, classes: int) -> None:
    wrong = labels[(labels != IGNORED_LABEL) & ((labels < 0) | (labels >= classes))]
    if len(wrong):
        raise ValueError(f"label {int(wrong[0])} is not one of the model's {classes} classes, 0 to {classes - 1}")


class _CoreCrossEntropy(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, logits: Tensor, labels: Tensor, level: float) -> tuple[Tensor, Tensor, Tensor]:
        gradient = logits.new_empty(logits.shape)
        loss, below = _core.flooded_cross_entropy(
            logits.detach().contiguous().numpy(), labels.contiguous().numpy(), level, gradient.numpy()
        )
        raw, sign = logits.new_tensor(loss), logits.new_tensor(-1.0 if below else 1.0)
        context.save_for_backward(gradient)
        context.mark_non_differentiable(raw, sign)
        return logits.new_tensor(2 * level - loss if below else loss), raw, sign

    @staticmethod
    @once_differentiable
    def backward(context: Any, upstream: Tensor, *_: Tensor) -> tuple[Tensor, None, None]:
        return context.saved_tensors[0] * upstream, None, None
