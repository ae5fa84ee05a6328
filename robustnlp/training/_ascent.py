"""The gradient ascent that every method shares: in C for CPU tensors, in PyTorch operations for the others."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import torch
from torch import Tensor

from robustnlp import _core
from robustnlp._texts import magnitude, one_of

Norm = Literal["l2", "linf"]

if TYPE_CHECKING:
    from robustnlp._core import _Ascent

# The axes that a norm is taken over.
_EXAMPLE = (1, 2)
_TOKEN = (2,)


@dataclass(frozen=True)
class AscentRule:
    """How a perturbation starts, moves and is bounded. An infinite radius is no projection."""

    step_size: float
    init: float
    radius: float
    norm: Norm

    @classmethod
    def checked(cls, step_size: float, init: float, radius: float | None, norm: Norm) -> "AscentRule":
        one_of("norm", norm, ("l2", "linf"))
        bound = math.inf if radius is None or radius == math.inf else magnitude("radius", radius)
        return cls(magnitude("step_size", step_size), magnitude("init", init), bound, norm)


def runs_in_core(tensor: Tensor) -> bool:
    return tensor.device.type == "cpu"


class Ascent:
    """One batch's perturbation ``delta``, and TAVAT's token-level ``tokens`` if asked for. Both change in place."""

    def __init__(self, mask: Tensor, width: int, rule: AscentRule, *, with_tokens: bool = False) -> None:
        self.mask = mask.contiguous()
        self.rule = rule
        self.delta = torch.zeros(*mask.shape, width, dtype=torch.float32, device=mask.device)
        self.tokens = torch.zeros_like(self.delta) if with_tokens else None
        # Drawn from PyTorch's generator, so that torch.manual_seed and a resumed run fix it. Without a random start
        # nothing is drawn, and dropout sees the numbers that it would see in plain training.
        self._seed = int(torch.randint(2**62, (), device="cpu")) if rule.init else 0

    def run(self, ascents: int, gradient: Callable[[], Tensor]) -> Tensor:
        """Start, then ``ascents`` times call ``gradient()`` and step along it. Returns ``delta``."""
        if runs_in_core(self.delta):
            _core.ascend(self.for_core(), self._seed, ascents, lambda: gradient().contiguous().numpy())
        else:
            self.start_in_torch()
            for _ in range(ascents):
                self.step_in_torch(gradient())
        return self.delta

    def project_jointly(self) -> None:
        """Shrink ``delta`` and ``tokens`` together, until their sum is inside the radius."""
        if runs_in_core(self.delta):
            _core.project_jointly(self.for_core())
        else:
            self._project(self.tokens)

    def for_core(self, *, portable: bool = False) -> "_Ascent":
        rule = self.rule
        tokens = None if self.tokens is None else self.tokens.numpy()
        settings = (rule.norm == "linf", rule.step_size, rule.init, rule.radius)
        return (self.delta.numpy(), tokens, self.mask.numpy(), *settings, torch.get_num_threads(), portable)

    def start_in_torch(self) -> None:
        self.delta.zero_()
        if bound := self.rule.init:
            self.delta.uniform_(-bound, bound, generator=torch.Generator(self.delta.device).manual_seed(self._seed))
            self.delta.mul_(self.mask[..., None])
            if self.rule.norm == "l2":
                self.delta.div_((self.mask.sum(1).clamp(min=1) * self.delta.shape[2]).sqrt()[:, None, None])
            self._project(None)

    def step_in_torch(self, gradient: Tensor) -> None:
        """It never reads a value back, so it does not wait for the device."""
        gradient = torch.where(self.mask[..., None], gradient, 0.0)
        largest = gradient.abs().amax(_EXAMPLE, keepdim=True)
        moves = largest.isfinite() & (largest > 0)
        gradient = torch.where(moves, gradient, 0.0)

        direction = gradient.sign() if self.rule.norm == "linf" else _unit(gradient, _EXAMPLE)
        self.delta.add_(direction, alpha=self.rule.step_size)
        if self.tokens is not None:
            self.tokens.add_(_unit(gradient, _TOKEN), alpha=self.rule.step_size)
            norms = _norm(self.tokens, _TOKEN)
            longest = norms.amax(1, keepdim=True)
            self.tokens.mul_(torch.where(moves & (longest > 0), norms / longest, 1.0))
        self._project(self.tokens)

    def _project(self, tokens: Tensor | None) -> None:
        delta, radius = self.delta, self.rule.radius
        if self.rule.norm == "linf" and tokens is None:
            delta.clamp_(-radius, radius)
        elif radius != math.inf:
            norm = _norm(delta if tokens is None else delta + tokens, _EXAMPLE)
            factor = torch.where(norm > radius, radius / norm, 1.0)
            delta.mul_(factor)
            if tokens is not None:
                tokens.mul_(factor)


def _unit(gradient: Tensor, axes: tuple[int, ...]) -> Tensor:
    # Dividing by the largest entry first keeps the squares from vanishing or overflowing. The norm is then 0 or >= 1.
    largest = gradient.abs().amax(axes, keepdim=True)
    scaled = gradient / torch.where(largest > 0, largest, 1.0)
    return scaled / _norm(scaled, axes).clamp(min=1)


def _norm(values: Tensor, axes: tuple[int, ...]) -> Tensor:
    norm: Tensor = torch.linalg.vector_norm(values, dim=axes, keepdim=True)
    return norm
