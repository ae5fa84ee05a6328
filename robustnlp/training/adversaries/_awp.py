"""Adversarial weight perturbation."""

from collections.abc import Mapping
from typing import Self

import torch
from torch import Tensor, nn

from robustnlp._texts import magnitude
from robustnlp.training._auto_flood import AutoFlood
from robustnlp.training._flood import Flood
from robustnlp.training._weights import WeightPerturbation
from robustnlp.training.adversaries._adversary import Adversary, shared_flood_level
from robustnlp.training.adversaries._methods import Plain, warn_harmless
from robustnlp.training.adversaries._step import Step


class AWP(Adversary):
    """Adversarial weight perturbation (Wu, Xia & Wang 2020): the gradient at weights that were stepped up the loss.

    It costs one pass more than ``inner``, and one copy of the trained weights. The weights are restored exactly before
    ``backward`` returns or raises.

    Args:
        inner: An embedding-space method, such as ``PGD()``. The weights climb the loss at the input of its first
            training pass, and its passes from that one on run at the moved weights. None leaves the input clean.
        radius: The length of each trained tensor's step, as a fraction of that tensor's L2 norm. Raise it with
            care: 0.001 can keep a small model from learning at all.
        flood: The flood level, or ``"auto"``. Give it here or to ``inner``. The weights climb the raw loss.
    """

    def __init__(self, inner: Adversary | None = None, *, radius: float = 0.0003, flood: Flood | None = 0.0) -> None:
        has_passes = isinstance(inner, Adversary) and type(inner).passes is not Adversary.passes
        if inner is not None and (not has_passes or isinstance(inner, AWP)):
            raise ValueError(
                f"inner must be an embedding-space method, such as PGD(), not {inner!r:.60}; WorstCase goes outside, "
                "as WorstCase(encoder, AWP())"
            )
        self.inner, self.radius = inner, magnitude("radius", radius)
        self._method = Plain() if inner is None else inner
        super().__init__(flood=shared_flood_level(flood, inner), share_dropout=self._method.share_dropout)
        self.flood_reverses_attack = self._method.flood_reverses_attack
        self._compares_logits = self._method._compares_logits
        if self.radius == 0:
            warn_harmless("radius=0 leaves the weights where they are")

    def attach(
        self,
        model: nn.Module,
        optimizer: torch.optim.Optimizer | None = None,
        *,
        embedding: str | nn.Module | None = None,
    ) -> Self:
        self._method.attach(model, optimizer, embedding=embedding)
        return super().attach(model, optimizer, embedding=embedding)

    def passes(self, step: Step) -> None:
        step.perturb_weights(WeightPerturbation(self._attached()[0], magnitude("radius", self.radius)))
        try:
            self._method.passes(step)
        finally:
            step.restore_weights()

    def state_dict(self) -> dict[str, Tensor]:
        return self._method.state_dict() | self._flood_state()

    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:
        self._method.load_state_dict(state)
        self._resume_flooding(AutoFlood.from_state(state))

    def _move_state(self, device: torch.device) -> None:
        self._method._move_state(device)

    def _state(self) -> dict[str, Tensor]:
        return self._method._state()
