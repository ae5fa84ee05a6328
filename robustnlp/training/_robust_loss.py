"""The robust loss: a model's loss and accuracy under a PGD attack on its word embeddings, or under word swaps."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn

from robustnlp.training._ascent import Ascent
from robustnlp.training._embedding import Injection, Perturb, WordEmbedding, checked_perturb, chosen_tokens, gradient_at
from robustnlp.training._flood import IGNORED_LABEL
from robustnlp.training._measures import measure, measure_span, measure_tokens
from robustnlp.training._tasks import (
    SHIFTED_LABELS,
    SPAN,
    are_indices,
    check_batch_labels,
    is_sequence_to_sequence,
    predicts_next_token,
    shifted,
    span_of,
)
from robustnlp.training._torch_models import (
    MEMBERS,
    attention_mask,
    check_supported,
    evaluating,
    has_stock_loss,
    logits_of,
    problem_type,
    unwrapped,
    without_adapters,
)
from robustnlp.training._word_swaps import WordSwaps
from robustnlp.training.adversaries._methods import PGD, ascent_rule

# Takes a batch, and returns the model's arguments (a tuple, a dict or one tensor), the mask and the labels.
Unpack = Callable[[Any], tuple[Any, Tensor, Tensor]]

_PER_TOKEN = {"input_ids", "attention_mask", "token_type_ids"}
# On a CPU, one more model call costs about as much as this many more tokens in a call.
_TOKENS_PER_CALL = 48


@dataclass(frozen=True)
class RobustLoss:
    """Means over examples, or over labelled tokens, under attack and clean. Accuracies are NaN for a regression."""

    loss: float
    accuracy: float
    clean_loss: float
    clean_accuracy: float
    examples: int


def robust_loss(
    model: nn.Module,
    loader: Iterable[Any],
    attack: PGD | WordSwaps | None = None,
    *,
    embedding: str | nn.Module | None = None,
    unpack: Unpack | None = None,
    perturb: Perturb | None = None,
    seed: int = 0,
) -> RobustLoss:
    """Attack every example, in evaluation mode, and score the model.

    An example's loss is its largest on the attack's way, the clean input included, and it is right only if it is right
    all the way; ``PGD(last_iterate=True)`` scores the end alone. Nothing is flooded. The model, its gradients and
    PyTorch's random numbers are left as they were. Under DDP each rank scores what its own loader yields.

    With a label for each token, the means are over labelled tokens, and an example's accuracy is its lowest on the way.
    An extracted answer is right if both of its ends are.

    Args:
        loader: Yields Hugging Face batches with labels, or ``(ids, mask, labels)`` for ``model(ids, mask)``.
        attack: By default ``PGD.preset("zhu2023")``. A `WordSwaps` makes its swaps once, in batches from its collator.
        embedding: As for ``Adversary.attach``.
        unpack: For other batches, a function that returns ``(the model's arguments, mask, labels)``.
        perturb: As for ``Adversary.backward``. It is given each batch as the loader yields it.
        seed: Fixes the random starts.
    """
    attack, perturb = checked_attack(attack), checked_perturb(perturb)
    check_supported(model)
    model = unwrapped(model)
    words = WordEmbedding(model, embedding)
    with evaluating(model), torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        batches: Iterable[Examples] = (Examples.of(batch, unpack, words.device, perturb) for batch in loader)
        problem = problem_type(model)
        if problem is None and _has_one_output(model):
            # transformers calls this a regression when it first sees labels. Targets of 0 and 1 may be classes.
            batches = list(batches)
            problem = "regression" if any((e.labels * (1 - e.labels.float())).any() for e in batches) else None
        attacker = _Attacker(model, Injection(words, detached=True), attack, problem)
        scores = [table.cpu() for examples in batches for table in attacker.scores(examples)]
    if not sum(map(len, scores)):
        raise ValueError("the loader yielded no labelled examples; if it is a generator, it may have been used up")
    table = torch.cat(scores).double()
    loss, accuracy, clean_loss, clean_accuracy = (table[:, :-1].sum(0) / table[:, -1].sum()).tolist()
    return RobustLoss(loss, accuracy, clean_loss, clean_accuracy, len(table))


def _has_one_output(model: nn.Module) -> bool:
    inner = without_adapters(model)
    is_stock = type(inner).__name__.endswith("ForSequenceClassification") and has_stock_loss(model)
    return is_stock and inner.config.num_labels == 1


def checked_attack(attack: PGD | WordSwaps | None) -> PGD | WordSwaps:
    if attack is not None and not isinstance(attack, PGD | WordSwaps):
        raise ValueError(
            f"the attack must be a PGD, such as PGD.preset('zhu2023'), or a WordSwaps, not a {type(attack).__name__}"
        )
    return attack or PGD.preset("zhu2023")


@dataclass(frozen=True)
class Examples:
    """A batch in one form, whatever form the loader gave it."""

    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    mask: Tensor
    labels: Tensor
    chosen: Tensor | None = None
    """The tokens that may be perturbed, if not all that are real."""
    is_span: bool = False
    is_shifted: bool = False
    extras: object = None

    @classmethod
    def of(
        cls, batch: Any, unpack: Unpack | None, device: torch.device | None, perturb: Perturb | None = None
    ) -> "Examples":
        inputs, mask, labels = (unpack or _unpack)(batch)
        if not isinstance(labels, Tensor) or not isinstance(mask, Tensor) or 0 in (labels.dim(), mask.dim()):
            raise ValueError("the mask and the labels must be tensors, with one row an example")
        if len(labels) != len(mask):
            raise ValueError(f"the batch has {len(mask)} examples but {len(labels)} labels")

        def usable(value: Any) -> Any:
            # Autograd refuses tensors made under inference_mode, as Lightning's validation batches are.
            return value.to(device=device, copy=value.is_inference()) if isinstance(value, Tensor) else value

        named = batch if unpack is None and isinstance(batch, Mapping) else {}
        return cls(
            () if isinstance(inputs, Mapping) else tuple(map(usable, _as_arguments(inputs))),
            {name: usable(value) for name, value in inputs.items()} if isinstance(inputs, Mapping) else {},
            usable(mask),
            usable(labels),
            None if perturb is None else usable(chosen_tokens(perturb, batch, mask)),
            is_span=span_of(named, mask.shape[-1]) is not None,
            is_shifted=named.get(SHIFTED_LABELS) is not None,
            extras=named.get(MEMBERS),
        )

    def labels_tokens(self, model: nn.Module) -> bool:
        """Whether there is a label for each token of the input, or of a decoder's output."""
        fits = self.labels.shape == self.mask.shape or is_sequence_to_sequence(model)
        return fits and are_indices(self.labels) and not self.is_span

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
            chosen = None if self.chosen is None else self.chosen[rows, :length]
            yield rows, Examples((), kwargs, self.mask[rows, :length], self.labels[rows], chosen)


class _Attacker:
    def __init__(self, model: nn.Module, injection: Injection, attack: PGD | WordSwaps, problem: str | None) -> None:
        self._model, self._words, self._injection, self._attack = model, injection.embedding, injection, attack
        self._problem = problem
        self._ignores_padding: bool | None = None
        self._predicts_next_token: bool | None = None

    def scores(self, examples: Examples) -> list[Tensor]:
        self._words.real_tokens(examples.mask)
        check_batch_labels(self._model, examples.kwargs | {"labels": examples.labels})
        per_token = examples.labels_tokens(self._model)
        examples = self._aligned(examples) if per_token else examples
        with self._injection:
            if isinstance(self._attack, WordSwaps):
                return [self._score_swapped(examples, self._attack)]
            groups = [examples] if per_token or examples.is_span else self._groups(examples)
            return [self._score(group, self._attack) for group in groups]

    def _aligned(self, examples: Examples) -> Examples:
        """With each token's label at the position whose logits predict it."""
        labelled = examples.kwargs | {"labels": examples.labels}
        if is_sequence_to_sequence(self._model):  # It makes its decoder's input from the labels.
            return replace(examples, kwargs=labelled)
        if examples.is_shifted:
            return examples
        if self._predicts_next_token is None:
            self._predicts_next_token = predicts_next_token(self._model, labelled)
        return replace(examples, labels=shifted(examples.labels)) if self._predicts_next_token else examples

    def _groups(self, examples: Examples) -> list[Examples]:
        """The batch without its padding, if the first padded batch shows that the model does not read it."""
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

    def _score(self, examples: Examples, attack: PGD) -> Tensor:
        """For each labelled example: robust loss, robustly right, clean loss, right when clean, terms in each sum."""
        rule, real = ascent_rule(attack), self._words.real_tokens(examples.mask)
        ascent = Ascent(real if examples.chosen is None else examples.chosen.flatten(0, -2), self._words.width, rule)
        path: list[tuple[Tensor, Tensor, Tensor]] = []

        def visit(delta: Tensor | None) -> Tensor:
            losses, right, objective, terms = self._measure(self._logits(examples, delta, real), examples)
            path.append((losses.detach(), right, terms))
            return objective.sum()

        def gradient() -> Tensor:
            objective = visit(ascent.delta)
            return gradient_at(self._injection.leaf, objective)

        if rule.init:  # Otherwise the attack's first point is the clean input.
            with torch.no_grad():
                visit(None)
        ascent.run(attack.steps, gradient)
        self._injection.check_mask_marks_text(real, examples.kwargs.get("input_ids"))
        with torch.no_grad():
            visit(ascent.delta)

        return _table(path, attack.last_iterate)

    def _score_swapped(self, examples: Examples, attack: WordSwaps) -> Tensor:
        batch = examples.kwargs | {MEMBERS: examples.extras}
        swappable = attack._swappable(batch)
        zeros = torch.zeros(*examples.mask.shape, self._words.width, device=examples.mask.device)
        losses, right, objective, terms = self._measure(self._logits(examples, zeros), examples)
        allowed = examples.mask if examples.chosen is None else examples.chosen
        gradient = gradient_at(self._injection.leaf, objective.sum()) * allowed[..., None]
        inputs = attack._swapped(examples.kwargs, swappable, gradient, self._words)
        swapped = Examples((), inputs, inputs["attention_mask"], examples.labels)
        with torch.no_grad():
            swapped_losses, swapped_right, _, _ = self._measure(self._logits(swapped, None), swapped)
        return _table([(losses.detach(), right, terms), (swapped_losses, swapped_right, terms)], last_only=False)

    def _measure(self, logits: Tensor, examples: Examples) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """As ``measure``, but as sums over an example's terms, and with the number of those."""
        labels = examples.labels.to(logits.device)
        labelled = (labels != IGNORED_LABEL).reshape(len(labels), -1)
        if logits.dim() == 3 and are_indices(labels) and labels.shape == logits.shape[:2]:
            if not examples.is_span:
                return *measure_tokens(logits, labels), labelled.sum(1).float()
            return *measure_span(logits, labels), labelled.any(1).float()
        return *measure(logits, labels, self._problem), labelled.any(1).float()

    def _logits(self, examples: Examples, delta: Tensor | None, mask: Tensor | None = None) -> Tensor:
        with self._injection.adding(delta, self._words.real_tokens(examples.mask) if mask is None else mask):
            return examples.logits(self._model)


def _table(path: list[tuple[Tensor, Tensor, Tensor]], last_only: bool) -> Tensor:
    """From the losses, the right answers and the terms at each point of an attack, of which the first is clean."""
    losses, right, terms = (torch.stack(column) for column in zip(*path, strict=True))
    scored = slice(-1, None) if last_only else slice(None)
    table = torch.stack([losses[scored].amax(0), right[scored].amin(0), losses[0], right[0], terms[0]], dim=1)
    return table[terms[0] > 0]


def _cheapest_cuts(lengths: list[int]) -> list[int]:
    """Cuts sorted lengths into groups, each padded to its longest, at the least cost. Returns the groups' ends."""
    best: dict[int, tuple[int, list[int]]] = {0: (0, [])}
    for end, length in enumerate(lengths, 1):
        if end == len(lengths) or lengths[end] != length:
            cost, start = min((spent + (end - start) * length, start) for start, (spent, _) in best.items())
            best[end] = cost + _TOKENS_PER_CALL, [*best[start][1], end]
    return best[len(lengths)][1]


def _as_arguments(inputs: Any) -> Iterable[Any]:
    return inputs if isinstance(inputs, tuple | list) else (inputs,)


def _unpack(batch: Any) -> tuple[Any, Tensor, Tensor]:
    if isinstance(batch, Mapping):
        targets = (SHIFTED_LABELS, "labels", *SPAN)
        if all(batch.get(name) is None for name in targets):
            raise ValueError(f"the attack needs `labels`, or an answer's positions, but the batch holds {list(batch)}")
        inputs = {name: value for name, value in batch.items() if name not in (*targets, MEMBERS) and value is not None}
        mask = attention_mask(batch)
        span = span_of(batch, mask.shape[-1]) if isinstance(mask, Tensor) and mask.dim() else None
        found = (span, batch.get(SHIFTED_LABELS), batch.get("labels"))
        labels: Any = next((labels for labels in found if labels is not None), None)
        return inputs, mask, labels
    if isinstance(batch, tuple | list) and len(batch) == 3 and all(isinstance(item, Tensor) for item in batch):
        ids, mask, labels = batch
        if ids.shape == mask.shape and bool(((mask == 0) | (mask == 1)).all()):
            return (ids, mask), mask, labels
    raise ValueError(
        "a batch must be a Hugging Face dict or (ids, mask, labels); for any other, pass unpack=, a function that "
        "returns (the model's arguments, mask, labels)"
    )
