"""The ascent in PyTorch operations, for tensors that the C core cannot reach. Nothing here waits for the device."""

import math

import torch
from torch import Tensor

from robustnlp.training._settings import AscentRule

_EXAMPLE = (1, 2)
_TOKEN = (2,)


def start(delta: Tensor, mask: Tensor, rule: AscentRule, seed: int) -> None:
    if rule.init == 0:
        delta.zero_()
        return
    delta.uniform_(-rule.init, rule.init, generator=torch.Generator(delta.device).manual_seed(seed))
    delta.mul_(mask[..., None])
    if rule.norm == "l2":
        delta.div_((mask.sum(1).clamp(min=1) * delta.shape[2]).sqrt()[:, None, None])
    _project(delta, rule)


def step(delta: Tensor, tokens: Tensor | None, mask: Tensor, gradient: Tensor, rule: AscentRule) -> None:
    gradient = torch.where(mask[..., None], gradient, 0.0)
    largest = gradient.abs().amax(_EXAMPLE, keepdim=True)
    moves = largest.isfinite() & (largest > 0)
    gradient = torch.where(moves, gradient, 0.0)

    delta.add_(gradient.sign() if rule.norm == "linf" else _unit(gradient, _EXAMPLE), alpha=rule.step_size)
    if tokens is None:
        _project(delta, rule)
        return
    tokens.add_(_unit(gradient, _TOKEN), alpha=rule.step_size)
    norms = _norm(tokens, _TOKEN)
    longest = norms.amax(1, keepdim=True)
    tokens.mul_(torch.where(moves & (longest > 0), norms / longest, 1.0))
    project_jointly(delta, tokens, rule)


def project_jointly(delta: Tensor, tokens: Tensor, rule: AscentRule) -> None:
    if rule.radius != math.inf:
        factor = _shrinkage(delta + tokens, rule.radius)
        delta.mul_(factor)
        tokens.mul_(factor)


def _project(delta: Tensor, rule: AscentRule) -> None:
    if rule.radius == math.inf:
        return
    if rule.norm == "linf":
        delta.clamp_(-rule.radius, rule.radius)
    else:
        delta.mul_(_shrinkage(delta, rule.radius))


def _shrinkage(values: Tensor, radius: float) -> Tensor:
    norm = _norm(values, _EXAMPLE)
    return torch.where(norm > radius, radius / norm, 1.0)


def _unit(gradient: Tensor, axes: tuple[int, ...]) -> Tensor:
    # Dividing by the largest entry first keeps the squares from vanishing or overflowing. The norm is then 0 or >= 1.
    largest = gradient.abs().amax(axes, keepdim=True)
    scaled = gradient / torch.where(largest > 0, largest, 1.0)
    return scaled / _norm(scaled, axes).clamp(min=1)


def _norm(values: Tensor, axes: tuple[int, ...]) -> Tensor:
    norm: Tensor = torch.linalg.vector_norm(values, dim=axes, keepdim=True)
    return norm
