"""One training step: its forward and backward passes, with flooding, loss scaling, shared dropout and DDP."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, distributed
from torch.nn.parallel import DistributedDataParallel

from robustnlp.training._embedding import (
    Injection,
    Perturbation,
    gradient_at,
    gradients_at,
    outside_autocast,
    unreached,
)
from robustnlp.training._flood import TaskLoss
from robustnlp.training._weights import WeightPerturbation

# Runs the model once. Takes the flood level, and returns the loss and, where they are at hand, the logits.
Task = Callable[[float], tuple[TaskLoss, Tensor | None]]


@dataclass(frozen=True)
class StepStatistics:
    """What ``Adversary.backward`` did, over the passes that reached the parameters."""

    loss: float
    """The mean task loss: before flooding, regularisers, accumulation and loss scaling."""
    flooded: float
    """The share of passes whose loss was below the flood level."""
    relative_norm: float
    """‖δ‖/‖X‖ in the last pass, averaged over examples: the attack's strength, comparable between models."""
    losses: tuple[float, ...]
    """The task loss of each pass, in order."""
    flood_level: float = 0.0
    """The level that this step used. With ``flood="auto"`` it is 0 until one is chosen."""


@dataclass(frozen=True)
class Tokens:
    """What is known of a batch's tokens. The masks are booleans, one row a sequence."""

    real: Tensor
    perturbed: Tensor
    ids: object = None
    labelled: Tensor | None = None
    """For a loss over tokens, the positions of the logits that it counts."""
    answers: Tensor | None = None
    """For a loss over examples or spans, the rows of the logits that it counts."""


@dataclass(frozen=True)
class Backpropagation:
    """How the caller's loop wants a loss sent backward."""

    scaler: Any
    function: Callable[[Tensor], object] | None
    accumulate: float

    @property
    def share_of_update(self) -> float:
        # An Accelerator divides by a count of its own.
        count: int = getattr(getattr(self.function, "__self__", None), "gradient_accumulation_steps", 1)
        return 1 / (self.accumulate * count)

    def into_parameters(self, loss: Tensor) -> None:
        loss = loss / self.accumulate
        with outside_autocast(loss):
            if self.function is not None:
                self.function(loss)
            else:
                (loss if self.scaler is None else self.scaler.scale(loss)).backward()

    def scaled(self, loss: Tensor) -> Tensor:
        """For the perturbation's gradient alone. Steps are normalised, but float16 underflows without the scale."""
        owner = getattr(self.function, "__self__", None)
        # An Accelerator holds its scaler; a LightningModule's trainer does.
        scaler = self.scaler or getattr(getattr(owner, "_trainer", owner), "scaler", None)
        scaled: Tensor = loss / self.accumulate if scaler is None else scaler.scale(loss / self.accumulate)
        return scaled


@dataclass(frozen=True)
class Pass:
    loss: TaskLoss
    logits: Tensor | None
    leaf: Tensor
    embedded: Tensor


class Step:
    """One batch, as ``Adversary.passes`` sees it: use ``mask``, ``zeros``, ``gradient`` and ``train``."""

    def __init__(
        self,
        batch: Any,
        prepare: Callable[[Any], tuple[Task, Tokens]],
        injection: Injection,
        backpropagation: Backpropagation,
        wrapper: DistributedDataParallel | None,
        flood: float,
        flood_reverses_attack: bool,
        share_dropout: bool,
    ) -> None:
        self._prepare = prepare
        self._take(batch)
        self.width = injection.embedding.width
        self.ranks = Ranks(wrapper)
        self._injection = injection
        self._backpropagation = backpropagation
        self._wrapper = wrapper
        self._flood = flood
        self._flood_reverses_attack = flood_reverses_attack
        self._share_dropout = share_dropout
        self._random_states: tuple[Tensor, Tensor | None] | None = None
        self._trained: list[TaskLoss] = []
        self._passes = 0
        self._weights: WeightPerturbation | None = None
        self._weights_are_due = False
        self._penalty: Callable[[Pass], Tensor] | None = None
        self._latest: Pass | None = None
        self._is_last = False

    def zeros(self) -> Tensor:
        """A perturbation of nothing: float32, of shape (examples, tokens, the embeddings' width)."""
        return torch.zeros(*self.mask.shape, self.width, dtype=torch.float32, device=self.mask.device)

    def gradient(self, delta: Tensor) -> Tensor:
        """The raw loss's gradient at ``delta``, up to a positive factor. It leaves the parameters' gradients alone."""
        with self.syncing(False):
            current = self.forward(delta, flooded=False)
            return self.differentiate(current, current.loss.flooded)

    def train(self, delta: Perturbation, weight: float = 1.0, *, last: bool = True) -> Tensor:
        """Add ``weight`` times the flooded loss's gradient at ``delta`` to the parameters' gradients.

        Returns ``delta``'s gradient as ``gradient`` does. ``last=False`` spares DDP a round of communication.
        """
        with self.syncing(last):
            current = self.forward(delta)
            self.accumulate(current, weight * current.loss.flooded)
        if delta is None:
            return self.zeros()
        if current.leaf.grad is None:
            raise unreached()
        return current.leaf.grad * self.attack_sign(current) if self._flood else current.leaf.grad

    def forward(self, delta: Perturbation, *, flooded: bool = True) -> Pass:
        """``flooded=False`` is for a pass that will not train the parameters."""
        if flooded and self._weights_are_due:
            self._move_weights(delta)
        if self._share_dropout:
            self._rewind_dropout()
        with self._injection.adding(delta, self.tokens.real):
            loss, logits = self._task(self._flood if flooded else 0.0)
        if self._passes == 0:
            self._injection.check_mask_marks_text(self.tokens.real, self.tokens.ids)
            self.first_rows = self._injection.ids, self.tokens.real
        self._passes += 1
        current = Pass(loss, logits, self._injection.leaf, self._injection.perturbed)
        self._latest = None if self._penalty is None else current
        return current

    def continue_with(self, batch: Any, penalty: Callable[[Pass], Tensor]) -> None:
        """The remaining passes run on another batch. The last adds the penalty, so that no ascent follows that."""
        self._take(batch)
        self._penalty = penalty
        self._injection.leaf = torch.empty(0)

    def perturb_weights(self, weights: WeightPerturbation) -> None:
        """They move just before the first pass that trains, and stay so until ``restore_weights``."""
        self._weights, self._weights_are_due = weights, True

    def restore_weights(self) -> None:
        if self._weights is not None:
            self._weights.restore()

    def attack_sign(self, current: Pass) -> Tensor:
        """The factor that turns a gradient of the flooded loss into the one that the attack climbs."""
        sign = current.loss.sign.to(self.mask.device)
        return torch.ones_like(sign) if self._flood_reverses_attack else sign

    def differentiate(self, current: Pass, objective: Tensor, *, keep_graph: bool = False) -> Tensor:
        return gradient_at(current.leaf, self._backpropagation.scaled(objective), keep_graph=keep_graph)

    def accumulate(self, current: Pass, objective: Tensor) -> None:
        self.penalise(objective)
        self._trained.append(current.loss)

    def penalise(self, regulariser: Tensor) -> None:
        """For a pass whose task loss is not trained on, and so is left out of the statistics."""
        if self._is_last and self._penalty is not None and self._latest is not None:
            regulariser, self._penalty = regulariser + self._penalty(self._latest), None
        self._backpropagation.into_parameters(regulariser)

    @contextlib.contextmanager
    def syncing(self, last: bool) -> Iterator[None]:
        """Wrap a whole pass in this. Only the last shares gradients under DDP, and not inside the user's no_sync."""
        outer, self._is_last = self._is_last, last
        with contextlib.nullcontext() if last or self._wrapper is None else self._wrapper.no_sync():
            yield
        self._is_last = outer

    @torch.no_grad()
    def statistics(self) -> StepStatistics:
        if not self._trained:
            raise ValueError("the adversary's passes() never called step.train(), so the model would learn nothing")
        losses = tuple(float(loss.raw) for loss in self._trained)
        flooded = sum(float(loss.sign) < 0 for loss in self._trained)
        mean = sum(losses) / len(losses)
        return StepStatistics(mean, flooded / len(losses), self._relative_norm(), losses, self._flood)

    def _take(self, batch: Any) -> None:
        self.batch, (self._task, self.tokens) = batch, self._prepare(batch)
        self.mask = self.tokens.perturbed

    def _move_weights(self, delta: Perturbation) -> None:
        assert self._weights is not None
        self._weights_are_due = False
        with self.syncing(False):
            current = self.forward(self.zeros() if delta is None else delta, flooded=False)
            # Asking for the input's gradient too exposes re-entrant checkpointing, which would hide a layer's weights.
            leaves = [current.leaf, *self._weights.weights]
            gradients = gradients_at(leaves, self._backpropagation.scaled(current.loss.flooded))[1:]
        self._weights.climb(gradients)

    def _relative_norm(self) -> float:
        if self._injection.leaf.numel() == 0:
            return 0.0
        delta, clean = (
            (torch.linalg.vector_norm(values.float(), dim=2) * self.mask).norm(dim=1)
            for values in (self._injection.leaf, self._injection.clean)
        )
        return float(torch.where(clean > 0, delta / clean, 0.0).sum() / (clean > 0).sum().clamp(min=1))

    def _rewind_dropout(self) -> None:
        """Gives every pass the first one's random numbers, so that the attack climbs one function and not several."""
        device = self.mask.device
        backend: Any = None if device.type == "cpu" else getattr(torch, device.type)
        if self._random_states is None:
            self._random_states = torch.get_rng_state(), backend.get_rng_state(device) if backend else None
            return
        torch.set_rng_state(self._random_states[0])
        if backend:
            backend.set_rng_state(self._random_states[1], device)


class Ranks:
    """Keeps an adversary's own state equal on all ranks, as DDP does the model's. With one rank it does nothing."""

    def __init__(self, wrapper: DistributedDataParallel | None) -> None:
        # Lightning keeps its wrapper to itself, and uses the default group.
        self._group = None if wrapper is None else wrapper.process_group
        running = distributed.is_available() and distributed.is_initialized()
        self.count = distributed.get_world_size(self._group) if running else 1

    def copy_from_first(self, tensors: Iterable[Tensor]) -> None:
        if self.count > 1:
            first = 0 if self._group is None else distributed.get_global_rank(self._group, 0)
            for tensor in tensors:
                distributed.broadcast(tensor.detach(), first, self._group)

    def add_up(self, tensor: Tensor) -> None:
        if self.count > 1:
            distributed.all_reduce(tensor, group=self._group)

    def gather(self, numbers: list[float], device: torch.device) -> list[list[float]]:
        """Every rank's list, in the order of the ranks. Their lengths may differ."""
        if self.count == 1:
            return [numbers]
        rank, lengths = distributed.get_rank(self._group), torch.zeros(self.count, dtype=torch.int64, device=device)
        lengths[rank] = len(numbers)
        self.add_up(lengths)
        table = torch.zeros(self.count, int(lengths.max()), dtype=torch.float64, device=device)
        table[rank, : len(numbers)] = table.new_tensor(numbers)
        self.add_up(table)
        return [row[:length] for row, length in zip(table.tolist(), lengths.tolist(), strict=True)]

    @torch.no_grad()
    def average(self, tensors: Iterable[Tensor]) -> None:
        if self.count > 1:
            for tensor in tensors:
                self.add_up(tensor.div_(self.count))
