"""Smoothness-inducing adversarial regularisation."""

from typing import Any

from torch import Tensor

from robustnlp.training import _models
from robustnlp.training._ascent import Ascent
from robustnlp.training._methods import IterativeAdversary, warn_harmless
from robustnlp.training._settings import Norm, magnitude
from robustnlp.training._step import Pass, Step


class SMART(IterativeAdversary):
    """SMART (Jiang et al. 2020): the clean loss, plus how far an attack moves the output. Costs ``steps + 2`` passes.

    The distance is the symmetric KL divergence, per label for a multi-label model, and the squared error for a model
    with one output or a regression. As in the authors' code, there is no proximal term on the weights.

    Args:
        steps, step_size, radius, norm: As for ``PGD``.
        init: The bound on the random start. It must be above 0, where the distance has no gradient.
        weight: The distance's weight, λ.
    """

    def __init__(
        self,
        steps: int = 1,
        step_size: float = 0.1,
        init: float = 0.05,
        radius: float | None = None,
        *,
        weight: float = 1.0,
        norm: Norm = "l2",
        flood: float | None = 0.0,
        share_dropout: bool = True,
    ) -> None:
        super().__init__(flood=flood, share_dropout=share_dropout)
        self._configure(steps, step_size, init, radius, norm)
        self.weight = magnitude("weight", weight)
        if init == 0:
            raise ValueError("SMART needs init above 0: at the clean input its attack has no gradient to follow")
        if weight == 0:
            warn_harmless("weight=0 is plain training")

    def passes(self, step: Step) -> None:
        model, _ = self._attached()
        problem = _models.problem_type(model)
        ascent = Ascent(step.mask, step.width, self._rule())
        returned: list[Any] = []

        def forward(delta: Tensor | None) -> tuple[Pass, Tensor]:
            current = step.forward(delta)
            logits = current.logits
            if logits is None and returned:
                logits = _models.logits_of(returned[-1])
            returned.clear()
            if logits is None:
                raise ValueError("SMART compares logits, and found none: make the closure return (loss, logits)")
            per_token = logits.dim() == 3 and logits.shape[:2] == step.mask.shape
            return current, (logits[step.mask] if per_token else logits).float()

        def gradient() -> Tensor:
            current, logits = forward(ascent.delta)
            return step.differentiate(current, symmetric_divergence(clean_logits.detach(), logits, problem))

        # A closure need return only the loss: the logits are what the model returned inside it.
        with _models.unwrapped(model).register_forward_hook(lambda _, __, output: returned.append(output)):
            with step.syncing(False):
                clean, clean_logits = forward(None)
                ascent.run(self.steps, gradient)
            with step.syncing(True):
                _, logits = forward(ascent.delta)
                distance = training_divergence(clean_logits, logits, problem)
                step.accumulate(clean, clean.loss.flooded + self.weight * distance)


def symmetric_divergence(first: Tensor, second: Tensor, problem: str | None) -> Tensor:
    return _divergence(first, second, problem) + _divergence(second, first, problem)


def training_divergence(clean: Tensor, perturbed: Tensor, problem: str | None) -> Tensor:
    """Equal in value to ``symmetric_divergence``. Each side is drawn towards a fixed copy of the other."""
    if _is_regression(clean, problem):
        return symmetric_divergence(clean, perturbed, problem)
    return _divergence(clean.detach(), perturbed, problem) + _divergence(perturbed.detach(), clean, problem)


def _is_regression(logits: Tensor, problem: str | None) -> bool:
    one_output = logits.dim() == 1 or logits.shape[-1] == 1
    return problem == "regression" or (one_output and problem != "multi_label_classification")


def _divergence(target: Tensor, logits: Tensor, problem: str | None) -> Tensor:
    """The mean of KL(target ‖ logits); for a regression, half of the mean squared error."""
    if _is_regression(logits, problem):
        return (target - logits).square().mean() / 2
    if problem == "multi_label_classification":
        target, logits = (values[..., None] * values.new_tensor([0.0, 1.0]) for values in (target, logits))
    log_target = target.log_softmax(-1)
    return (log_target.exp() * (log_target - logits.log_softmax(-1))).sum(-1).mean()
