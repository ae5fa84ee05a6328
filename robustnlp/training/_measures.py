"""Each example's loss and correctness, from its logits and labels."""

import math

import torch
from torch import Tensor, nn

from robustnlp.training._flood import IGNORED_LABEL, check_labels, log_odds_of_error

# Below this, log(softplus(x)) is x in single precision.
_LINEAR_BELOW = -20.0


def measure(logits: Tensor, labels: Tensor, problem: str | None) -> tuple[Tensor, Tensor, Tensor]:
    """Per example: the loss, whether it is right (0 or 1), and what to climb to raise the loss."""
    labels = labels.to(logits.device)
    indices = not labels.is_floating_point() and labels.numel() == len(logits)
    if indices and logits.dim() == 2 and logits.shape[1] > 1:
        labels = labels.reshape(-1).long()
        check_labels(labels, logits.shape[1])
        labels = labels.clamp(min=0)
        odds = log_odds_of_error(logits, labels)
        right = (logits.argmax(1) == labels) & ~odds.isnan()
        return nn.functional.softplus(odds), right.float(), odds

    if logits.dim() > 2 or labels.numel() != logits.numel():
        raise ValueError(
            f"labels of shape {tuple(labels.shape)} and type {labels.dtype} do not fit logits of shape "
            f"{tuple(logits.shape)}: give one class index an example or a token, or one target an output"
        )
    logits = logits.reshape(len(logits), -1)
    labels = labels.reshape(logits.shape).float()
    if problem == "regression":
        losses = (logits - labels).square().mean(1)
        return losses, torch.full_like(losses, math.nan), losses
    if not bool(((labels == 0) | (labels == 1)).all()):
        raise ValueError("targets other than 0 and 1 need a regression: set model.config.problem_type = 'regression'")
    losses = nn.functional.softplus(logits * (1 - 2 * labels)).mean(1)
    return losses, (((logits > 0) == (labels == 1)) & ~logits.isnan()).all(1).float(), losses


def measure_tokens(logits: Tensor, labels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """As ``measure``, for a label at each position. Losses and right answers are summed over an example's labels."""
    check_labels(labels, logits.shape[2])
    counted = labels != IGNORED_LABEL
    logits, labels = logits[counted], labels[counted].long()
    odds = log_odds_of_error(logits, labels)
    right = (logits.argmax(1) == labels) & ~odds.isnan()

    def in_rows(values: Tensor, elsewhere: float) -> Tensor:
        return values.new_full(counted.shape, elsewhere).masked_scatter(counted, values)

    # The logarithm of the loss has the loss's gradient, up to a factor, and it does not vanish for a confident model.
    logarithms = torch.where(odds < _LINEAR_BELOW, odds, nn.functional.softplus(odds.clamp(min=_LINEAR_BELOW)).log())
    objective = in_rows(logarithms, torch.finfo(odds.dtype).min).logsumexp(1)
    return in_rows(nn.functional.softplus(odds), 0).sum(1), in_rows(right.float(), 0).sum(1), objective


def measure_span(logits: Tensor, span: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """As ``measure``, for an answer's first and last token: their mean loss, and whether both are right."""
    losses, right, objective = measure_tokens(logits, span)
    ends = (span != IGNORED_LABEL).sum(1)
    return losses / ends.clamp(min=1), (right == ends).float(), objective
