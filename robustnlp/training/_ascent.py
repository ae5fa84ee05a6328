"""The one ascent loop that every method shares: in C for CPU tensors, in PyTorch operations for the others."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from robustnlp import _core
from robustnlp.training import _torch_ascent
from robustnlp.training._settings import AscentRule

if TYPE_CHECKING:
    from robustnlp._core import _Ascent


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
            _torch_ascent.start(self.delta, self.mask, self.rule, self._seed)
            for _ in range(ascents):
                _torch_ascent.step(self.delta, self.tokens, self.mask, gradient(), self.rule)
        return self.delta

    def project_jointly(self) -> None:
        assert self.tokens is not None
        if runs_in_core(self.delta):
            _core.project_jointly(self.for_core())
        else:
            _torch_ascent.project_jointly(self.delta, self.tokens, self.rule)

    def for_core(self, *, portable: bool = False) -> "_Ascent":
        rule = self.rule
        tokens = None if self.tokens is None else self.tokens.numpy()
        settings = (rule.norm == "linf", rule.step_size, rule.init, rule.radius)
        return (self.delta.numpy(), tokens, self.mask.numpy(), *settings, torch.get_num_threads(), portable)
