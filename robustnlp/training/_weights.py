"""Moving a model's weights for a few passes, and putting them back exactly."""

import torch
from torch import Tensor, nn


class WeightPerturbation:
    """Holds one copy of the weights that it moved: subtracting the step again would round differently."""

    def __init__(self, model: nn.Module, radius: float) -> None:
        self.weights = [parameter for parameter in model.parameters() if parameter.requires_grad]
        self._radius = radius
        self._saved: list[tuple[Tensor, Tensor]] = []

    @torch.no_grad()
    def climb(self, gradients: list[Tensor | None]) -> None:
        """Step each tensor along its gradient. The list is emptied, so that each copy takes a gradient's memory."""
        for weight in reversed(self.weights):
            gradient = gradients.pop()
            if gradient is not None and weight.numel():
                gradient = self._step(weight, gradient)
                self._saved.append((weight, weight.clone()))
                weight.add_(gradient)
        # Autocast would go on using the low-precision copies that it made of the old weights.
        torch.clear_autocast_cache()

    @torch.no_grad()
    def restore(self) -> None:
        while self._saved:
            weight, saved = self._saved[-1]
            weight.copy_(saved)
            self._saved.pop()
        torch.clear_autocast_cache()

    def _step(self, weight: Tensor, gradient: Tensor) -> Tensor:
        """Zero if the gradient is zero or not finite. It reads no value back, so it does not wait for the device."""
        precision = torch.promote_types(weight.dtype, torch.float32)
        gradient = gradient.to_dense().to(precision)
        # Dividing by the largest entry first keeps the squares from vanishing or overflowing.
        step = (gradient / torch.linalg.vector_norm(gradient, torch.inf)).nan_to_num_(0.0, 0.0, 0.0)
        length = self._radius * torch.linalg.vector_norm(weight, dtype=precision)
        scaled: Tensor = step.mul_(length / torch.linalg.vector_norm(step).clamp(min=1))
        return scaled
