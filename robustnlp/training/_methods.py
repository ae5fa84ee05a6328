"""PGD, FGM and FreeLB: the methods that keep nothing between steps."""

import inspect
import itertools
import traceback
import warnings
from collections.abc import Mapping
from types import FrameType
from typing import Any, ClassVar

from torch import Tensor

from robustnlp._texts import as_whole_number
from robustnlp.training._adversary import Adversary
from robustnlp.training._ascent import Ascent
from robustnlp.training._settings import AscentRule, Norm, magnitude
from robustnlp.training._step import Step

_ZHU2023_BALL = {"step_size": 0.01, "init": 0.02, "radius": 1.0}
ZHU2023_TRAINING = {**_ZHU2023_BALL, "steps": 10, "flood": 0.1, "flood_reverses_attack": True, "share_dropout": False}


class IterativeAdversary(Adversary):
    """A method that takes several steps. Its settings are plain attributes, so a schedule may change them."""

    def _configure(self, steps: int, step_size: float, init: float, radius: float | None, norm: Norm) -> None:
        self.steps = as_whole_number(steps, "steps", 1)
        self.step_size, self.init, self.radius, self.norm = step_size, init, radius, norm
        if self._rule().radius == 0:
            warn_harmless("radius=0 allows no perturbation; for no projection, pass radius=None")
        elif step_size == 0:
            warn_harmless("step_size=0 never moves the perturbation")

    def _rule(self) -> AscentRule:
        return AscentRule.checked(self.step_size, self.init, self.radius, self.norm)


class FreeAdversary(IterativeAdversary):
    """A method whose every pass trains the parameters, and all but the last move the perturbation."""

    def _configure(self, steps: int, step_size: float, init: float, radius: float | None, norm: Norm) -> None:
        super()._configure(steps, step_size, init, radius, norm)
        if steps == 1:
            warn_harmless("steps counts passes, and one pass makes no ascent")


def warn_harmless(reason: str) -> None:
    # Point at the user's line, however many of our constructors lie between.
    frames = itertools.takewhile(lambda entry: _is_ours(entry[0]), traceback.walk_stack(inspect.currentframe()))
    warnings.warn(f"this adversary does not attack: {reason}", stacklevel=1 + len(list(frames)))


def _is_ours(frame: FrameType) -> bool:
    return frame.f_globals.get("__package__") == __package__


class Plain(Adversary):
    """Ordinary training, flooded or not: the baseline."""

    def passes(self, step: Step) -> None:
        step.train(None)


class PGD(IterativeAdversary):
    """Projected gradient descent (Madry et al. 2018): train on the end of an attack. Costs ``steps + 1`` passes.

    It is also the attack that ``robust_loss`` takes. The preset ``"zhu2023"`` is that paper's "PGD-10": 9 ascents,
    scored at the last.

    Args:
        steps: The number of ascents. They compute no parameter gradients.
        step_size: The length of each ascent, per example.
        init: The bound on the random start. 0 starts at the clean input.
        radius: The bound on the perturbation. None is no projection.
        norm: ``"l2"``, over all of an example's tokens, or ``"linf"``.
        last_iterate: Makes ``robust_loss`` score the attack's last point, not the worst on its way.
    """

    _PRESETS: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "zhu2023": {**_ZHU2023_BALL, "steps": 9, "last_iterate": True, "share_dropout": False}
    }

    def __init__(
        self,
        steps: int = 5,
        step_size: float = 0.03,
        init: float = 0.05,
        radius: float | None = None,
        *,
        norm: Norm = "l2",
        flood: float | None = 0.0,
        share_dropout: bool = True,
        last_iterate: bool = False,
    ) -> None:
        super().__init__(flood=flood, share_dropout=share_dropout)
        self._configure(steps, step_size, init, radius, norm)
        self.last_iterate = last_iterate

    def passes(self, step: Step) -> None:
        ascent = Ascent(step.mask, step.width, self._rule())
        step.train(ascent.run(self.steps, lambda: step.gradient(ascent.delta)))


class FGM(Adversary):
    """The fast gradient method (Miyato et al. 2017): the clean loss plus the loss one step away. Costs 2 passes.

    Args:
        radius: The length of the step, per example.
        norm: ``"l2"`` or ``"linf"``.
        flood_reverses_attack: As for ``FreeLB``.
    """

    def __init__(
        self,
        radius: float = 0.2,
        *,
        norm: Norm = "l2",
        flood: float | None = 0.0,
        flood_reverses_attack: bool = False,
        share_dropout: bool = True,
    ) -> None:
        super().__init__(flood=flood, share_dropout=share_dropout)
        self.radius, self.norm = radius, norm
        self.flood_reverses_attack = flood_reverses_attack
        if self._rule().step_size == 0:
            warn_harmless("radius=0 allows no perturbation")

    def _rule(self) -> AscentRule:
        return AscentRule.checked(magnitude("radius", self.radius), 0.0, None, self.norm)

    def passes(self, step: Step) -> None:
        ascent = Ascent(step.mask, step.width, self._rule())
        step.train(ascent.run(1, lambda: step.train(ascent.delta, last=False)))


class FreeLB(FreeAdversary):
    """FreeLB (Zhu et al. 2020): the mean gradient along an attack's path. Costs ``steps`` passes.

    Presets: ``"freelb++"`` (Li et al. 2021) and ``"zhu2023"``.

    Args:
        steps: The number of passes, which make ``steps - 1`` ascents.
        step_size, init, radius, norm: As for ``PGD``.
        flood_reverses_attack: Take the attack's direction from the flooded loss, as Zhu & Rao's code does. Below the
            flood level the perturbation then helps the model.
    """

    _PRESETS: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "freelb++": {"steps": 30, "step_size": 0.03, "init": 0.05, "radius": None},
        "zhu2023": ZHU2023_TRAINING,
    }

    def __init__(
        self,
        steps: int = 5,
        step_size: float = 0.03,
        init: float = 0.05,
        radius: float | None = None,
        *,
        norm: Norm = "l2",
        flood: float | None = 0.0,
        flood_reverses_attack: bool = False,
        share_dropout: bool = True,
    ) -> None:
        super().__init__(flood=flood, share_dropout=share_dropout)
        self._configure(steps, step_size, init, radius, norm)
        self.flood_reverses_attack = flood_reverses_attack

    def passes(self, step: Step) -> None:
        ascent = Ascent(step.mask, step.width, self._rule())

        def train(last: bool = False) -> Tensor:
            return step.train(ascent.delta, 1 / self.steps, last=last)

        ascent.run(self.steps - 1, train)
        train(last=True)
