"""An adversary that runs another's passes inside its own step."""

from collections.abc import Mapping
from typing import Self

import torch
from torch import Tensor, nn

from robustnlp.training._auto_flood import AutoFlood
from robustnlp.training._flood import Flood
from robustnlp.training.adversaries._adversary import Adversary, shared_flood_level
from robustnlp.training.adversaries._methods import Plain


class Wrapping(Adversary):
    """The state that it saves is `inner`'s."""

    def __init__(self, inner: Adversary | None, flood: Flood | None) -> None:
        has_passes = isinstance(inner, Adversary) and type(inner).passes is not Adversary.passes
        if inner is not None and (not has_passes or inner._reads_texts or type(inner) is type(self)):
            raise ValueError(
                f"inner must be an embedding-space method, such as PGD(), not {inner!r:.60}; WorstCase or WordSwaps "
                "goes outside, as WorstCase(encoder, AWP())"
            )
        self.inner, self._method = inner, Plain() if inner is None else inner
        super().__init__(flood=shared_flood_level(flood, inner), share_dropout=self._method.share_dropout)
        self.flood_reverses_attack = self._method.flood_reverses_attack
        self._compares_logits |= self._method._compares_logits

    def attach(
        self,
        model: nn.Module,
        optimizer: torch.optim.Optimizer | None = None,
        *,
        embedding: str | nn.Module | None = None,
    ) -> Self:
        self._method.attach(model, optimizer, embedding=embedding)
        return super().attach(model, optimizer, embedding=embedding)

    def state_dict(self) -> dict[str, Tensor]:
        return self._method.state_dict() | self._flood_state()

    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:
        self._method.load_state_dict(state)
        self._resume_flooding(AutoFlood.from_state(state))

    def _move_state(self, device: torch.device) -> None:
        self._method._move_state(device)

    def _state(self) -> dict[str, Tensor]:
        return self._method._state()
