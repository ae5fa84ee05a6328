"""PGD, FGM, FreeLB, SMART and Consistency: the methods that keep nothing between steps."""

import contextlib
import inspect
import itertools
import traceback
import warnings
from collections.abc import Callable, Iterator
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from robustnlp._texts import as_whole_number, magnitude
from robustnlp.training._ascent import Ascent, AscentRule, Norm
from robustnlp.training._embedding import unreached
from robustnlp.training._flood import Flood
from robustnlp.training._torch_models import logits_of, problem_type, unwrapped
from robustnlp.training.adversaries._adversary import Adversary, Presets
from robustnlp.training.adversaries._step import Pass, Step

_ZHU2023_BALL = {"step_size": 0.01, "init": 0.02, "radius": 1.0}
ZHU2023_TRAINING = {**_ZHU2023_BALL, "steps": 10, "flood": 0.1, "flood_reverses_attack": True, "share_dropout": False}


class IterativeAdversary(Adversary):
    """A method that takes several steps. Its settings are plain attributes, so a schedule may change them."""

    _steps_count_passes = False  # True if every step trains, and all but the last move the perturbation.

    def __init__(
        self, steps: int, step_size: float, init: float, radius: float | None, norm: Norm, **shared: Any
    ) -> None:
        super().__init__(**shared)
        self.steps = as_whole_number(steps, "steps", 1)
        self.step_size, self.init, self.radius, self.norm = step_size, init, radius, norm
        if ascent_rule(self).radius == 0:
            warn_harmless("radius=0 allows no perturbation; for no projection, pass radius=None")
        elif step_size == 0:
            warn_harmless("step_size=0 never moves the perturbation")
        if steps == 1 and self._steps_count_passes:
            warn_harmless("steps counts passes, and one pass makes no ascent")


def ascent_rule(method: IterativeAdversary) -> AscentRule:
    return AscentRule.checked(method.step_size, method.init, method.radius, method.norm)


def warn_harmless(reason: str) -> None:
    # Point at the user's line, however many of our constructors lie between.
    stack = traceback.walk_stack(inspect.currentframe())
    ours = itertools.takewhile(lambda entry: entry[0].f_globals.get("__package__") == __package__, stack)
    warnings.warn(f"this adversary does not attack: {reason}", stacklevel=1 + len(list(ours)))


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

    _PRESETS: ClassVar[Presets] = {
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
        flood: Flood | None = 0.0,
        share_dropout: bool = True,
        last_iterate: bool = False,
    ) -> None:
        super().__init__(steps, step_size, init, radius, norm, flood=flood, share_dropout=share_dropout)
        self.last_iterate = last_iterate

    def passes(self, step: Step) -> None:
        ascent = Ascent(step.mask, step.width, ascent_rule(self))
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
        flood: Flood | None = 0.0,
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


class FreeLB(IterativeAdversary):
    """FreeLB (Zhu et al. 2020): the mean gradient along an attack's path. Costs ``steps`` passes.

    Presets: ``"freelb++"`` (Li et al. 2021) and ``"zhu2023"``.

    Args:
        steps: The number of passes, which make ``steps - 1`` ascents.
        step_size, init, radius, norm: As for ``PGD``.
        flood_reverses_attack: Take the attack's direction from the flooded loss, as Zhu & Rao's code does. Below the
            flood level the perturbation then helps the model.
    """

    _steps_count_passes = True
    _PRESETS: ClassVar[Presets] = {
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
        flood: Flood | None = 0.0,
        flood_reverses_attack: bool = False,
        share_dropout: bool = True,
    ) -> None:
        super().__init__(steps, step_size, init, radius, norm, flood=flood, share_dropout=share_dropout)
        self.flood_reverses_attack = flood_reverses_attack

    def passes(self, step: Step) -> None:
        ascent = Ascent(step.mask, step.width, ascent_rule(self))
        ascent.run(self.steps - 1, lambda: step.train(ascent.delta, 1 / self.steps, last=False))
        step.train(ascent.delta, 1 / self.steps)


class SMART(IterativeAdversary):
    """SMART (Jiang et al. 2020): the clean loss, plus how far an attack moves the output. Costs ``steps + 2`` passes.

    The distance is the symmetric KL divergence, per label for a multi-label model, and the squared error for a model
    with one output or a regression. As in the authors' code, there is no proximal term on the weights.

    Args:
        steps, step_size, radius, norm: As for ``PGD``.
        init: The bound on the random start. It must be above 0, where the distance has no gradient.
        weight: The distance's weight, λ.
    """

    _compares_logits = True

    def __init__(
        self,
        steps: int = 1,
        step_size: float = 0.1,
        init: float = 0.05,
        radius: float | None = None,
        *,
        weight: float = 1.0,
        norm: Norm = "l2",
        flood: Flood | None = 0.0,
        share_dropout: bool = True,
    ) -> None:
        super().__init__(steps, step_size, init, radius, norm, flood=flood, share_dropout=share_dropout)
        self.weight = magnitude("weight", weight)
        if init == 0:
            raise ValueError("SMART needs init above 0: at the clean input its attack has no gradient to follow")
        if weight == 0:
            warn_harmless("weight=0 is plain training")

    def passes(self, step: Step) -> None:
        model, _ = self._attached()
        problem = problem_type(model)
        ascent = Ascent(step.mask, step.width, ascent_rule(self))

        def gradient() -> Tensor:
            current = step.forward(ascent.delta)
            return step.differentiate(current, symmetric_divergence(clean_logits.detach(), logits(current), problem))

        with reading_logits(model, step, "SMART") as logits:
            with step.syncing(False):
                clean = step.forward(None)
                clean_logits = logits(clean)
                ascent.run(self.steps, gradient)
            with step.syncing(True):
                distance = training_divergence(clean_logits, logits(step.forward(ascent.delta)), problem)
                step.accumulate(clean, clean.loss.flooded + self.weight * distance)


class Consistency(Adversary):
    """The clean loss, plus how far one long step up that loss moves the output. Costs 2 passes.

    The step is FGM's, with its length set by the embeddings' own. The distance is KL(clean ‖ perturbed) with the clean
    side held fixed, as in virtual adversarial training (Miyato et al. 2017); other kinds of output are compared as in
    ``SMART``. It is a mean over the outputs that have labels, and is not flooded.

    The preset ``"recommended"`` is the recipe to try first.

    Args:
        radius: The step's L2 length, as a fraction of that of the example's word embeddings: ‖δ‖/‖X‖.
        weight: The distance's weight.
        flood: The flood level of the clean loss.
    """

    _PRESETS: ClassVar[Presets] = {"recommended": {"radius": 0.04, "weight": 2.0}}
    _compares_logits = True

    def __init__(
        self, radius: float = 0.04, *, weight: float = 2.0, flood: Flood | None = 0.0, share_dropout: bool = True
    ) -> None:
        super().__init__(flood=flood, share_dropout=share_dropout)
        self.radius, self.weight = magnitude("radius", radius), magnitude("weight", weight)
        if radius == 0:
            warn_harmless("radius=0 allows no perturbation")
        elif weight == 0:
            warn_harmless("weight=0 is plain training")

    def passes(self, step: Step) -> None:
        model, _ = self._attached()
        ascent = Ascent(step.mask, step.width, AscentRule.checked(self.radius, 0.0, None, "l2"))
        with reading_logits(model, step, "Consistency") as logits:
            with step.syncing(False):
                clean = step.forward(step.zeros())
                target = labelled_logits(logits(clean), step).detach()
                step.accumulate(clean, clean.loss.flooded)
            if (gradient := clean.leaf.grad) is None:
                raise unreached()
            embedded = clean.embedded.detach().float() * step.mask[..., None]
            lengths = torch.linalg.vector_norm(embedded, dim=(1, 2), keepdim=True)
            delta = lengths * ascent.run(1, lambda: gradient * step.attack_sign(clean))
            with step.syncing(True):
                moved = labelled_logits(logits(step.forward(delta)), step)
                step.penalise(self.weight * divergence(target, moved, problem_type(model)))


def labelled_logits(logits: Tensor, step: Step) -> Tensor:
    """The distance must be a mean over the loss's own terms, or an update would depend on how its batch is split."""
    answers = step.tokens.answers
    if answers is None or step.tokens.labelled is not None or answers.shape != logits.shape[:-1]:
        return logits
    return logits[answers.to(logits.device)]


@contextlib.contextmanager
def reading_logits(model: nn.Module, step: Step, method: str) -> Iterator[Callable[[Pass], Tensor]]:
    """Yields a function that gives the latest pass's logits: for a loss over tokens, those that it counts."""
    returned: list[object] = []

    def read(current: Pass) -> Tensor:
        logits = current.logits
        if logits is None and returned:
            logits = logits_of(returned[-1])
        returned.clear()
        if logits is None:
            raise ValueError(f"{method} compares logits, and found none: make the closure return (loss, logits)")
        counted = step.tokens.real if step.tokens.labelled is None else step.tokens.labelled
        per_token = logits.dim() == 3 and logits.shape[:2] == counted.shape
        return (logits[counted.to(logits.device)] if per_token else logits).float()

    # A closure need return only the loss: the logits are what the model returned inside it.
    with unwrapped(model).register_forward_hook(lambda _, __, output: returned.append(output)):
        yield read


def symmetric_divergence(first: Tensor, second: Tensor, problem: str | None) -> Tensor:
    return divergence(first, second, problem) + divergence(second, first, problem)


def training_divergence(clean: Tensor, perturbed: Tensor, problem: str | None) -> Tensor:
    """Equal in value to ``symmetric_divergence``. Each side is drawn towards a fixed copy of the other."""
    if _is_regression(clean, problem):
        return symmetric_divergence(clean, perturbed, problem)
    return divergence(clean.detach(), perturbed, problem) + divergence(perturbed.detach(), clean, problem)


def _is_regression(logits: Tensor, problem: str | None) -> bool:
    one_output = logits.dim() == 1 or logits.shape[-1] == 1
    return problem == "regression" or (one_output and problem != "multi_label_classification")


def divergence(target: Tensor, logits: Tensor, problem: str | None) -> Tensor:
    """The mean of KL(target ‖ logits); for a regression, half of the mean squared error."""
    if _is_regression(logits, problem):
        return (target - logits).square().mean() / 2
    if problem == "multi_label_classification":
        target, logits = (values[..., None] * values.new_tensor([0.0, 1.0]) for values in (target, logits))
    log_target = target.log_softmax(-1)
    return (log_target.exp() * (log_target - logits.log_softmax(-1))).sum(-1).mean()
