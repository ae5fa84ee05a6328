"""Adversarial weight perturbation."""

from robustnlp._texts import magnitude
from robustnlp.training._flood import Flood
from robustnlp.training._weights import WeightPerturbation
from robustnlp.training.adversaries._adversary import Adversary
from robustnlp.training.adversaries._methods import warn_harmless
from robustnlp.training.adversaries._step import Step
from robustnlp.training.adversaries._wrapping import Wrapping


class AWP(Wrapping):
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
        super().__init__(inner, flood)
        self.radius = magnitude("radius", radius)
        if self.radius == 0:
            warn_harmless("radius=0 leaves the weights where they are")

    def passes(self, step: Step) -> None:
        step.perturb_weights(WeightPerturbation(self._attached()[0], magnitude("radius", self.radius)))
        try:
            self._method.passes(step)
        finally:
            step.restore_weights()
