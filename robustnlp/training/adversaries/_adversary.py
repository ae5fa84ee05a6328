"""The interface of every training method, and the format of the state that it saves."""

import inspect
import math
import numbers
import warnings
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Self

import torch
from torch import Tensor, nn

from robustnlp._texts import one_of
from robustnlp.training._auto_flood import AutoFlood, is_flood_state
from robustnlp.training._embedding import Injection, Perturb, WordEmbedding, checked_perturb, chosen_tokens
from robustnlp.training._epochs import fingerprints
from robustnlp.training._flood import Flood, FloodWatch, TaskLoss, checked_flood, flooded_cross_entropy, flooded_loss
from robustnlp.training._tasks import (
    check_batch_labels,
    is_causal,
    labelled_answers,
    labelled_outputs,
    labels_each_token,
    predicts_next_token,
)
from robustnlp.training._torch_models import (
    attention_mask,
    check_supported,
    data_parallel_wrapper,
    has_stock_loss,
    logits_of,
    loss_of,
    minimises_cross_entropy,
    unwrapped,
    without_members,
)
from robustnlp.training.adversaries._step import Backpropagation, Ranks, Step, StepStatistics, Task, Tokens

Batch = Mapping[str, Any]
Presets = Mapping[str, Mapping[str, Any]]
_FORMAT = 1


class Adversary:
    """Computes one training step's gradients, in place of ``loss.backward()``.

    To write your own method, subclass it and override ``passes``.

    Args:
        flood: The flood level of the task loss, applied to each pass that reaches the parameters. 0 is no flooding.
            ``"auto"`` trains without flooding until the loss falls between epochs rather than within them, which shows
            that the model is memorising. It floods from the fourth epoch at the earliest.
        share_dropout: Whether the passes of one batch use the same dropout masks.
    """

    flood_reverses_attack = False
    _PRESETS: ClassVar[Presets] = {}

    # Defaults on the class, so that a subclass works without calling __init__.
    flood: Flood = 0.0
    share_dropout = True
    _model: nn.Module | None = None
    _embedding: WordEmbedding | None = None
    _state_is_shared = False
    # A method that compares logits must know which positions the loss counts, and finding out may cost one pass.
    _compares_logits = False
    # A method that has a collator, and trains on other texts than the batch's own.
    _reads_texts = False
    _next_token: bool | None = None
    _flood_watch: FloodWatch | None = None
    _auto_flood: AutoFlood | None = None
    # The ids and mask that identify a batch's rows, where those that are trained on vary from epoch to epoch.
    _original_rows: tuple[Tensor, Tensor] | None = None

    def __init__(self, *, flood: Flood | None = 0.0, share_dropout: bool = True) -> None:
        self.flood = checked_flood(flood)
        self.share_dropout = share_dropout

    @classmethod
    def preset(cls, name: str, **changes: Any) -> Self:
        """A paper's settings, quirks included, or the recommended ones. Keywords replace single settings."""
        if not cls._PRESETS:
            raise ValueError(f"{cls.__name__} has no presets")
        one_of(f"{cls.__name__}'s preset", name, tuple(cls._PRESETS))
        return cls(**{**cls._PRESETS[name], **changes})

    def attach(
        self,
        model: nn.Module,
        optimizer: torch.optim.Optimizer | None = None,
        *,
        embedding: str | nn.Module | None = None,
    ) -> Self:
        """Choose the model to train. No hook stays on it between steps.

        Args:
            model: The model as the loop calls it: under DistributedDataParallel, the wrapped one.
            optimizer: Receives the adversary's own parameters, if it has any.
            embedding: The module that looks tokens up, or its name. By default ``get_input_embeddings()`` (of the
                encoder, in an encoder-decoder), or the model's only ``nn.Embedding``. Attaching the same model again
                keeps this choice and the state.
        """
        check_supported(model)
        same_model = self._model is not None and unwrapped(self._model) is unwrapped(model)
        known = self._embedding if same_model else None
        if embedding is None and known is not None and any(known.module is module for module in model.modules()):
            embedding = known.module
        found = WordEmbedding(model, embedding)
        if known is None or (known.module, known.rows) != (found.module, found.rows):
            self._create_state(model, found)
            self._state_is_shared, self._flood_watch, self._auto_flood = False, None, None
            self._next_token = None
        self._enrol(optimizer)
        self._model, self._embedding = model, found
        self._wrapper = data_parallel_wrapper(model)
        return self

    def backward(
        self,
        batch: Batch | Callable[[], Any],
        *,
        mask: Tensor | None = None,
        scaler: Any = None,
        backward: Callable[[Tensor], object] | None = None,
        accumulate: float = 1,
        compute_loss: Callable[[nn.Module, dict[str, Any]], Any] | None = None,
        perturb: Perturb | None = None,
    ) -> StepStatistics:
        """Add this batch's gradients to the parameters' ``grad``. Clip, step and clear them as usual afterwards.

        Args:
            batch: A Hugging Face batch with labels, or a closure that runs the model and returns the mean loss.
            mask: Of shape (examples, tokens), 1 on real tokens. A closure needs it; a batch has ``attention_mask``.
            scaler: A ``GradScaler``, in place of ``scaler.scale(loss).backward()``.
            backward: Called in place of ``loss.backward()``: ``accelerator.backward``, or Lightning's
                ``self.manual_backward``.
            accumulate: The gradients are divided by this, after flooding. Leave it at 1 if ``backward`` divides. For a
                loss over tokens, give the labelled tokens of the whole update divided by those of this batch.
            compute_loss: ``compute_loss(model, batch)`` returns the mean loss, in place of the model's own.
            perturb: ``perturb(batch)`` returns a tensor of the mask's shape that marks the tokens to perturb, such as
                ``batch["labels"] == -100`` for a language model's prompt. Padding is never perturbed.
        """
        model, embedding = self._attached()
        if isinstance(batch, Mapping):
            self._check_ranks_will_communicate(backward)
            if mask is not None and self._reads_texts:
                raise ValueError(f"{type(self).__name__} changes the tokens, so it takes no mask=: give perturb=")
            # Trainer also wraps a stock model's own loss in compute_loss.
            can_be_asked = compute_loss is None or has_stock_loss(model)
            next_token = self._predicts_next_token(model, batch) if can_be_asked else is_causal(model)
            # Asked now, as a method's own hooks make a model look changed.
            is_cross_entropy = minimises_cross_entropy(model)

            def prepare(batch: Any) -> tuple[Task, Tokens]:
                task = _batch_task(model, without_members(batch), compute_loss, is_cross_entropy)
                return task, _tokens_of(model, embedding, batch, mask, checked_perturb(perturb), next_token)

        elif not callable(batch):
            raise ValueError(
                f"backward() takes a dict of tensors, not a {type(batch).__name__}; for any other batch pass a closure "
                "and a mask: backward(lambda: criterion(model(ids, mask), labels), mask=mask)"
            )
        elif mask is None or compute_loss is not None:
            raise ValueError("a closure needs mask=, which is 1 on real tokens and 0 on padding, and no compute_loss=")
        elif perturb is not None:
            raise ValueError("a closure has no batch for perturb= to read: let mask= mark only the tokens to perturb")
        else:
            real = embedding.real_tokens(mask)

            def prepare(batch: Any) -> tuple[Task, Tokens]:
                return _closure_task(batch), Tokens(real, real)

        backpropagation = Backpropagation(scaler, backward, _as_divisor(accumulate))
        level = self._chooser().level if self.flood == "auto" else self.flood
        with Injection(embedding) as injection:
            step = Step(
                batch,
                prepare,
                injection,
                backpropagation,
                self._wrapper,
                level,
                self.flood_reverses_attack,
                self.share_dropout,
            )
            self._move_state(embedding.device)
            if not self._state_is_shared:
                step.ranks.copy_from_first(tensor for tensor in self._state().values() if tensor.is_floating_point())
                self._state_is_shared = True
            self.passes(step)
            statistics = step.statistics()
        if self.flood == "auto":
            if not level:
                rows = fingerprints(*self._original_rows or step.first_rows)
                self._show_to_chooser(rows, backpropagation.share_of_update, statistics.loss, step)
        elif level and backpropagation.accumulate != math.inf:
            self._flood_watch = self._flood_watch or FloodWatch()
            self._flood_watch.see(statistics.flooded, statistics.loss, level)
        return statistics

    def passes(self, step: Step) -> None:
        """Run the method on one batch, with ``step.gradient(delta)`` and at least one ``step.train(delta, weight)``.

        With ``share_dropout``, each pass rewinds PyTorch's generator: draw any noise before the first, or from a
        generator of your own.
        """
        raise NotImplementedError(f"{type(self).__name__} must override passes(step)")

    def state_dict(self) -> dict[str, Tensor]:
        """A copy of what a checkpoint needs, as tensors alone: TAVAT's vocabulary, InfoBERT's critic, and what
        ``flood="auto"`` has seen or chosen.
        """
        return stamped({name: tensor.detach().clone() for name, tensor in self._state().items()} | self._flood_state())

    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:
        """Restore ``state_dict()``, after ``attach``. A state that does not fit changes nothing."""
        own, saved = self._state(), unstamped(state, "adversary")
        chooser = AutoFlood.from_state(saved)
        saved = {name: tensor for name, tensor in saved.items() if not is_flood_state(name)}
        if saved.keys() != own.keys():
            raise ValueError(
                f"the state holds {sorted(saved) or 'nothing'}, but {type(self).__name__} keeps "
                f"{sorted(own) or 'nothing'}: it was saved by another method"
            )
        if not all(tensor.isfinite().all() for tensor in saved.values()):
            raise ValueError("the adversary's state is damaged: it holds values that are not finite")
        copy_into(own, saved)
        self._resume_flooding(chooser)

    def __repr__(self) -> str:
        names = [name for name in inspect.signature(type(self)).parameters if hasattr(self, name)]
        return f"{type(self).__name__}({', '.join(f'{name}={getattr(self, name)!r}' for name in names)})"

    def _attached(self) -> tuple[nn.Module, WordEmbedding]:
        if self._model is None or self._embedding is None:
            raise ValueError("the adversary has no model yet: call adversary.attach(model, optimizer) first")
        return self._model, self._embedding

    def _predicts_next_token(self, model: nn.Module, batch: Batch) -> bool:
        if not (self._compares_logits and is_causal(model) and labels_each_token(batch)):
            return is_causal(model)
        if self._next_token is None:
            self._next_token = predicts_next_token(model, without_members(batch))
        return self._next_token

    def _chooser(self) -> AutoFlood:
        self._auto_flood = self._auto_flood or AutoFlood()
        return self._auto_flood

    def _show_to_chooser(self, rows: list[int], weight: float, loss: float, step: Step) -> None:
        """Each rank shows it the batches of all as one, so that they choose the same level at the same step."""
        own = [weight, weight * loss] if math.isfinite(loss) else [0.0, 0.0]
        ranks = step.ranks.gather([*own, *rows], step.mask.device)
        weights, losses = (sum(rank[column] for rank in ranks) for column in (0, 1))
        rows = [int(row) for rank in ranks for row in rank[2:]]
        self._chooser().see(rows, weights / len(ranks), losses / weights if weights else 0.0)

    def _flood_state(self) -> dict[str, Tensor]:
        return self._chooser().state() if self.flood == "auto" else {}

    def _resume_flooding(self, chooser: AutoFlood | None) -> None:
        self._flood_watch, self._auto_flood = FloodWatch(resumed=True), chooser
        if self.flood == "auto" and chooser is None:
            warnings.warn('the state was saved without flood="auto", so the choice of a level starts now', stacklevel=3)

    def _check_ranks_will_communicate(self, backward: object) -> None:
        # Under Lightning the attached model is not wrapped: manual_backward shares the gradients through its own DDP.
        lightning = getattr(backward, "__name__", None) == "manual_backward"
        if self._wrapper is None and not lightning and Ranks(None).count > 1:
            raise ValueError(
                "several ranks are running, but the attached model is not the wrapped one, so they would not share "
                "gradients: call attach() after DistributedDataParallel or accelerator.prepare(), or pass a closure"
            )

    def _create_state(self, model: nn.Module, embedding: WordEmbedding) -> None:
        """Make what the method keeps between steps, for a new model."""

    def _move_state(self, device: torch.device) -> None:
        """Follow a model that was moved after ``attach``."""

    def _enrol(self, optimizer: torch.optim.Optimizer | None) -> None:
        """Give the optimiser the method's own parameters."""

    def _state(self) -> dict[str, Tensor]:
        """The live tensors that ``state_dict`` copies."""
        return {}


def shared_flood_level(flood: Flood | None, inner: Adversary | None) -> Flood:
    """The level of a method that runs another. It may be given to either."""
    level = checked_flood(flood)
    if level and inner is not None and inner.flood not in (0, level):
        raise ValueError(f"there are two flood levels, {level} and inner's {inner.flood}: give one")
    return level or (0.0 if inner is None else inner.flood)


def _as_divisor(accumulate: object) -> float:
    """Infinity is allowed: it is what a batch without labelled tokens gets."""
    number = accumulate.item() if isinstance(accumulate, Tensor) and accumulate.numel() == 1 else accumulate
    if isinstance(number, bool) or not isinstance(number, numbers.Real) or not float(number) > 0:
        raise ValueError(f"accumulate must be a number above 0, not {accumulate!r}")
    return float(number)


def _tokens_of(
    model: nn.Module,
    embedding: WordEmbedding,
    batch: Batch,
    mask: Tensor | None,
    perturb: Perturb | None,
    next_token: bool,
) -> Tokens:
    given = attention_mask(batch) if mask is None else mask
    real = embedding.real_tokens(given)
    chosen = real if perturb is None else chosen_tokens(perturb, batch, given).flatten(0, -2).to(real.device)
    labelled = labelled_outputs(model, batch, next_token)
    return Tokens(real, chosen, batch.get("input_ids"), labelled, labelled_answers(model, batch))


def _closure_task(closure: Callable[[], Any]) -> Task:
    def run(level: float) -> tuple[TaskLoss, Tensor | None]:
        output = closure()
        return flooded_loss(loss_of(output), level), logits_of(output)

    return run


def _batch_task(
    model: nn.Module,
    batch: Batch,
    compute_loss: Callable[[nn.Module, dict[str, Any]], Any] | None,
    is_cross_entropy: bool,
) -> Task:
    # Each pass gets a new dict, because losses pop the labels from theirs.
    if compute_loss is not None:
        return _closure_task(lambda: compute_loss(model, dict(batch)))
    if batch.get("num_items_in_batch") is not None:
        raise ValueError("flooding needs the batch's mean loss: drop num_items_in_batch, and pass accumulate=")
    labels = batch.get("labels")
    indices = isinstance(labels, Tensor) and labels.dim() == 1 and labels.dtype in (torch.int64, torch.int32)
    if not (indices and is_cross_entropy):
        check_batch_labels(model, batch)
        return _closure_task(lambda: model(**batch))
    inputs = {name: value for name, value in batch.items() if name != "labels"}

    def run(level: float) -> tuple[TaskLoss, Tensor | None]:
        logits = logits_of(model(**inputs))
        assert logits is not None
        loss = flooded_cross_entropy(logits, batch["labels"], level)
        loss_of(loss.flooded)  # Refuses a call under no_grad, as for any other loss.
        return loss, logits

    return run


def stamped(state: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Adds the format's version. Saved state is a flat dict of tensors, which safetensors can hold."""
    return {"format_version": torch.tensor(_FORMAT), **state}


def unstamped(state: Mapping[str, Tensor], owner: str) -> dict[str, Tensor]:
    if not isinstance(state, Mapping) or not all(isinstance(value, Tensor) for value in state.values()):
        raise ValueError(f"the {owner}'s state must be a dict of tensors, as state_dict() returns")
    tensors = dict(state)
    version: object = tensors.pop("format_version").tolist() if "format_version" in tensors else None
    if version != _FORMAT:
        raise ValueError(f"the {owner}'s state has format {version}, and this version of robustnlp reads {_FORMAT}")
    return tensors


@torch.no_grad()
def copy_into(live: Mapping[str, Tensor], saved: Mapping[str, Tensor]) -> None:
    """Copies every saved tensor or, if one does not fit, none."""
    for name, tensor in saved.items():
        if name not in live or live[name].shape != tensor.shape:
            raise ValueError(f"the saved {name}, of shape {tuple(tensor.shape)}, belongs to another model")
    for name, tensor in saved.items():
        live[name].copy_(tensor)
