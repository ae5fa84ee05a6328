"""The robust loss: a model's loss and accuracy under a PGD attack on its word embeddings."""

import contextlib
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from robustnlp.training._ascent import Ascent
from robustnlp.training._embedding import Injection, WordEmbedding, gradient_at
from robustnlp.training._flood import IGNORED_LABEL, check_labels, log_odds_of_error
from robustnlp.training._torch_models import (
    MEMBERS,
    attention_mask,
    check_supported,
    logits_of,
    problem_type,
    unwrapped,
)
from robustnlp.training.adversaries._methods import PGD, ascent_rule

# Takes a batch, and returns the model's arguments (a tuple, a dict or one tensor), the mask and the labels.
Unpack = Callable[[Any], tuple[Any, Tensor, Tensor]]

_PER_TOKEN = {"input_ids", "attention_mask", "token_type_ids"}
# On a CPU, one more model call costs about as much as this many more tokens in a call.
_TOKENS_PER_CALL = 48


@dataclass(frozen=True)
class RobustLoss:
    """Means over examples, under attack and clean. Accuracies are fractions, and NaN for a regression."""

    loss: float
    accuracy: float
    clean_loss: float
    clean_accuracy: float
    examples: int


def robust_loss(
    model: nn.Module,
    loader: Iterable[Any],
    attack: PGD | None = None,
    *,
    embedding: str | nn.Module | None = None,
    unpack: Unpack | None = None,
    seed: int = 0,
) -> RobustLoss:
    """Attack every example in embedding space, in evaluation mode, and score the model.

    An example's loss is its largest on the attack's way, the clean input included, and it is right only if it is right
    all the way; ``PGD(last_iterate=True)`` scores the end alone. Nothing is flooded. The model, its gradients and
    PyTorch's random numbers are left as they were. Under DDP each rank scores what its own loader yields.

    Args:
        loader: Yields Hugging Face batches with labels, or ``(ids, mask, labels)`` for ``model(ids, mask)``.
        attack: By default ``PGD.preset("zhu2023")``.
        embedding: As for ``Adversary.attach``.
        unpack: For other batches, a function that returns ``(the model's arguments, mask, labels)``.
        seed: Fixes the random starts.
    """
    attack = checked_attack(attack)
    check_supported(model)
    model = unwrapped(model)
    words = WordEmbedding(model, embedding)
    with evaluating(model), torch.random.fork_rng(devices=[]), Injection(words, detached=True) as injection:
        torch.default_generator.manual_seed(seed)
        attacker = _Attacker(model, injection, attack)
        scores = [
            attacker.score(group).cpu()
            for batch in loader
            for group in attacker.groups(Examples.of(batch, unpack, words.device))
        ]
    if not sum(map(len, scores)):
        raise ValueError("the loader yielded no labelled examples; if it is a generator, it may have been used up")
    table = torch.cat(scores).double()
    loss, accuracy, clean_loss, clean_accuracy = table.mean(0).tolist()
    return RobustLoss(loss, accuracy, clean_loss, clean_accuracy, len(table))


def checked_attack(attack: PGD | None) -> PGD:
    if attack is not None and not isinstance(attack, PGD):
        raise ValueError(f"the attack must be a PGD, such as PGD.preset('zhu2023'), not a {type(attack).__name__}")
    return attack or PGD.preset("zhu2023")


@contextlib.contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    modes = {module: module.training for module in model.modules()}
    cudnn = torch.backends.cudnn.enabled
    try:
        model.eval()
        # cuDNN's recurrent layers have no backward pass in evaluation mode.
        torch.backends.cudnn.enabled = cudnn and not any(isinstance(module, nn.RNNBase) for module in modes)
        with torch.inference_mode(False), torch.enable_grad():
            yield
    finally:
        torch.backends.cudnn.enabled = cudnn
        for module, training in modes.items():
            module.training = training
        # Weights that autocast converted under no_grad must not serve a training step later in the same block.
        torch.clear_autocast_cache()


@dataclass(frozen=True)
class Examples:
    """A batch in one form, whatever form the loader gave it."""

    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    mask: Tensor
    labels: Tensor

    @classmethod
    def of(cls, batch: Any, unpack: Unpack | None, device: torch.device | None) -> "Examples":
        inputs, mask, labels = (unpack or _unpack)(batch)
        if not isinstance(labels, Tensor) or not isinstance(mask, Tensor) or 0 in (labels.dim(), mask.dim()):
            raise ValueError("the mask and the labels must be tensors, with one row an example")
        if len(labels) != len(mask):
            raise ValueError(f"the batch has {len(mask)} examples but {len(labels)} labels")

        def usable(value: Any) -> Any:
            # Autograd refuses tensors made under inference_mode, as Lightning's validation batches are.
            return value.to(device=device, copy=value.is_inference()) if isinstance(value, Tensor) else value

        if isinstance(inputs, Mapping):
            return cls((), {name: usable(value) for name, value in inputs.items()}, usable(mask), usable(labels))
        args = inputs if isinstance(inputs, tuple | list) else (inputs,)
        return cls(tuple(map(usable, args)), {}, usable(mask), usable(labels))

    def logits(self, model: nn.Module) -> Tensor:
        logits = logits_of(model(*self.args, **self.kwargs))
        if logits is None:
            raise ValueError("the model must return logits: a tensor, or an object with a `logits` attribute")
        return logits.float()

    def without_padding(self) -> Iterator[tuple[Tensor, "Examples"]]:
        """Groups of examples of like length, with their row numbers. Yields nothing if no padding can be cut.

        Only padding on the right goes: cutting it on the left would move the tokens' positions.
        """
        known = "attention_mask" in self.kwargs and self.kwargs.keys() <= _PER_TOKEN
        if not known or self.mask.dim() != 2 or any(value.shape != self.mask.shape for value in self.kwargs.values()):
            return
        width = self.mask.shape[1]
        lengths, order = (width - (self.mask > 0).flip(1).int().argmax(1)).sort(stable=True)
        # An accelerator prefers one large call to several small ones.
        ends = _cheapest_cuts(lengths.tolist()) if self.mask.device.type == "cpu" else [len(order)]
        if len(ends) == 1 and lengths[-1] == width:
            return
        for start, end in zip([0, *ends], ends, strict=False):
            rows, length = order[start:end], int(lengths[end - 1])
            kwargs = {name: value[rows, :length] for name, value in self.kwargs.items()}
            yield rows, Examples((), kwargs, self.mask[rows, :length], self.labels[rows])


class _Attacker:
    def __init__(self, model: nn.Module, injection: Injection, attack: PGD) -> None:
        self._model, self._words, self._injection, self._attack = model, injection.embedding, injection, attack
        self._problem = problem_type(model)
        self._ignores_padding: bool | None = None

    def groups(self, examples: Examples) -> list[Examples]:
        """The batch without its padding, if the first padded batch shows that the model does not read it."""
        self._words.real_tokens(examples.mask)
        groups = list(examples.without_padding()) if self._ignores_padding is not False else []
        if groups and self._ignores_padding is None:
            rows, shortest = groups[0]
            padded = {name: value[rows] for name, value in examples.kwargs.items()}
            with torch.no_grad():
                expected = self._logits(Examples((), padded, examples.mask[rows], shortest.labels), None)
                try:
                    found = self._logits(shortest, None)
                    self._ignores_padding = found.shape == expected.shape and found.allclose(expected, 1e-4, 1e-5)
                except (ValueError, RuntimeError):  # The model needs its inputs to have a certain length.
                    self._ignores_padding = False
        return [group for _, group in groups] if groups and self._ignores_padding else [examples]

    def score(self, examples: Examples) -> Tensor:
        """One row for each labelled example: robust loss, robustly right, clean loss, right when clean."""
        rule = ascent_rule(self._attack)
        ascent = Ascent(self._words.real_tokens(examples.mask), self._words.width, rule)
        path: list[tuple[Tensor, Tensor]] = []

        def visit(delta: Tensor | None) -> Tensor:
            losses, right, objective = measure(
                self._logits(examples, delta, ascent.mask), examples.labels, self._problem
            )
            path.append((losses.detach(), right))
            return objective.sum()

        def gradient() -> Tensor:
            objective = visit(ascent.delta)
            return gradient_at(self._injection.leaf, objective)

        if rule.init:  # Otherwise the attack's first point is the clean input.
            with torch.no_grad():
                visit(None)
        ascent.run(self._attack.steps, gradient)
        self._injection.check_mask_marks_text(ascent.mask)
        with torch.no_grad():
            visit(ascent.delta)

        losses, right = (torch.stack(column) for column in zip(*path, strict=True))
        scored = slice(-1, None) if self._attack.last_iterate else slice(None)
        table = torch.stack([losses[scored].amax(0), right[scored].amin(0), losses[0], right[0]], dim=1)
        return table[(examples.labels != IGNORED_LABEL).reshape(len(table), -1).any(1).to(table.device)]

    def _logits(self, examples: Examples, delta: Tensor | None, mask: Tensor | None = None) -> Tensor:
        with self._injection.adding(delta, self._words.real_tokens(examples.mask) if mask is None else mask):
            return examples.logits(self._model)


def measure(logits: Tensor, labels: Tensor, problem: str | None) -> tuple[Tensor, Tensor, Tensor]:
    """Per example: the loss, whether it is right (0 or 1), and what to climb to raise the loss."""
    labels = labels.to(logits.device)
    indices = not labels.is_floating_point() and labels.numel() == len(logits)
    if indices and logits.dim() == 2 and logits.shape[1] > 1:
        labels = labels.reshape(-1).long()
        check_labels(labels, logits.shape[1])
        labels = labels.clamp(min=0)
        odds = log_odds_of_error(logits, labels)
        right = (logits.argmax(1) == labels) & ~odds.isnan()
        return nn.functional.softplus(odds), right.float(), odds

    if logits.dim() > 2 or labels.numel() != logits.numel():
        raise ValueError(
            f"labels of shape {tuple(labels.shape)} and type {labels.dtype} do not fit logits of shape "
            f"{tuple(logits.shape)}: give one class index an example, or one target an output"
        )
    logits = logits.reshape(len(logits), -1)
    labels = labels.reshape(logits.shape).float()
    if problem == "regression":
        losses = (logits - labels).square().mean(1)
        return losses, torch.full_like(losses, math.nan), losses
    if not bool(((labels == 0) | (labels == 1)).all()):
        raise ValueError("targets other than 0 and 1 need a regression: set model.config.problem_type = 'regression'")
    losses = nn.functional.softplus(logits * (1 - 2 * labels)).mean(1)
    return losses, (((logits > 0) == (labels == 1)) & ~logits.isnan()).all(1).float(), losses


def _cheapest_cuts(lengths: list[int]) -> list[int]:
    """Cuts sorted lengths into groups, each padded to its longest, at the least cost. Returns the groups' ends."""
    best: dict[int, tuple[int, list[int]]] = {0: (0, [])}
    for end, length in enumerate(lengths, 1):
        if end == len(lengths) or lengths[end] != length:
            cost, start = min((spent + (end - start) * length, start) for start, (spent, _) in best.items())
            best[end] = cost + _TOKENS_PER_CALL, [*best[start][1], end]
    return best[len(lengths)][1]


def _unpack(batch: Any) -> tuple[Any, Tensor, Tensor]:
    if isinstance(batch, Mapping):
        if "labels" not in batch:
            raise ValueError(f"the attack needs `labels`, but the batch holds {list(batch)}")
        inputs = {name: value for name, value in batch.items() if name not in ("labels", MEMBERS) and value is not None}
        return inputs, attention_mask(batch), batch["labels"]
    if isinstance(batch, tuple | list) and len(batch) == 3 and all(isinstance(item, Tensor) for item in batch):
        ids, mask, labels = batch
        if ids.shape == mask.shape and bool(((mask == 0) | (mask == 1)).all()):
            return (ids, mask), mask, labels
    raise ValueError(
        "a batch must be a Hugging Face dict or (ids, mask, labels); for any other, pass unpack=, a function that "
        "returns (the model's arguments, mask, labels)"
    )
