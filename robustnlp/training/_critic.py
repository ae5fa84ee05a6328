"""InfoBERT's critic is no part of the model, so what a loop does for the model must be done for it here."""

import torch
from torch import Tensor, nn

from robustnlp.training._distributed import Ranks

# One update of the model without the critic may be a checkpoint being loaded. This many in a row is an optimiser.
_UPDATES_MISSED = 3


class CriticKeeper:
    def __init__(self, critic: nn.Module) -> None:
        self._critic = critic
        self._trained: list[nn.Parameter] = []
        # A parameter of the model and one of the critic, each with its value after the last step. Fused optimisers
        # do not raise a tensor's version counter, so only values show an update.
        self._witnesses: list[tuple[Tensor, Tensor]] = []
        self._missed = 0

    def enrol(self, optimizer: torch.optim.Optimizer) -> None:
        known = {id(parameter) for group in optimizer.param_groups for parameter in group["params"]}
        # A new group would be unknown to a scheduler that already exists.
        group = optimizer.param_groups[0]
        for name, parameter in self._critic.named_parameters(prefix="critic"):
            if id(parameter) not in known:
                group["params"].append(parameter)
                if "param_names" in group:
                    group["param_names"].append(name)
        self._witnesses, self._missed = [], 0

    def finish_step(self, model: nn.Module, ranks: Ranks) -> None:
        gradients = []
        for parameter in self._critic.parameters():
            if parameter.grad is None:  # A rank without anchors still takes part in the average.
                parameter.grad = torch.zeros_like(parameter)
            gradients.append(parameter.grad)
        ranks.average(gradients)

        self._trained = [parameter for parameter in model.parameters() if parameter.grad is not None][::-1]
        if self._trained and gradients[0].any():
            witnesses = self._trained[0], next(self._critic.parameters())
            self._witnesses = [(parameter, parameter.detach().clone()) for parameter in witnesses]

    def follow_the_model(self) -> None:
        """Before a step: treat the critic as the loop has treated the model, or say that it cannot be done."""
        # `model.zero_grad()`, which Trainer calls, cannot reach the critic. Its gradients would pile up, and after one
        # overflow a GradScaler would skip every step.
        if not any(parameter.grad is not None and parameter.grad.any() for parameter in self._trained):
            self._critic.zero_grad()
        if self._witnesses:
            model_moved, critic_moved = (not torch.equal(now, then.to(now)) for now, then in self._witnesses)
            self._missed = 0 if critic_moved else self._missed + model_moved
            self._witnesses = []
        if self._missed >= _UPDATES_MISSED:
            raise ValueError(
                "the model is being updated but InfoBERT's critic is not: pass the optimiser that the loop steps to "
                "attach(model, optimizer)"
            )
