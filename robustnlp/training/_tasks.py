"""What a Hugging Face batch's labels mean: a class, a target, a span, or one label for each token."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, TypeGuard

import torch
from torch import Tensor, nn

from robustnlp.training._flood import IGNORED_LABEL, check_labels
from robustnlp.training._torch_models import (
    evaluating,
    has_stock_loss,
    logits_of,
    problem_type,
    unwrapped,
    without_adapters,
)

SPAN = ("start_positions", "end_positions")
# A causal model's labels, already moved to the positions that predict them.
SHIFTED_LABELS = "shift_labels"


def are_indices(labels: object) -> TypeGuard[Tensor]:
    return isinstance(labels, Tensor) and not labels.is_floating_point()


def is_causal(model: nn.Module) -> bool:
    return _generates(model) and not is_sequence_to_sequence(model)


def is_sequence_to_sequence(model: nn.Module) -> bool:
    return _generates(model) and bool(getattr(without_adapters(model).config, "is_encoder_decoder", False))


def _generates(model: nn.Module) -> bool:
    inner = without_adapters(model)
    return hasattr(inner, "can_generate") and bool(inner.can_generate())


def shifted(labels: Tensor) -> Tensor:
    """Moves each label to the position before it, whose logits predict it."""
    return nn.functional.pad(labels[..., 1:], (0, 1), value=IGNORED_LABEL)


def span_of(batch: Mapping[str, Any], width: int) -> Tensor | None:
    """Each answer's first and last token. As in transformers, one past the input is ignored, and one before it is 0."""
    if not all(isinstance(batch.get(name), Tensor) for name in SPAN):
        return None
    span = torch.stack([batch[name].reshape(-1) for name in SPAN], dim=1)
    return torch.where(span < width, span.clamp(min=0), IGNORED_LABEL)


def predicts_next_token(model: nn.Module, batch: Mapping[str, Any]) -> bool:
    """Whether the model's loss scores each position against the next one's label. It may run the model once.

    The class does not settle it: BartForCausalLM shifts nothing, and a user's own module may.
    """
    usual, labels = is_causal(model), batch["labels"]
    if "input_ids" not in batch or (has_stock_loss(model) and not usual):
        return usual
    with evaluating(model), torch.no_grad(), torch.random.fork_rng(devices=[]):
        try:
            output = unwrapped(model)(**batch)
        except TypeError:  # It takes no labels.
            return usual
    loss = output[0] if isinstance(output, tuple) else getattr(output, "loss", None)
    loss, logits = output.get("loss") if isinstance(output, Mapping) else loss, logits_of(output)
    if not isinstance(loss, Tensor) or loss.numel() != 1 or logits is None or logits.shape[:-1] != labels.shape:
        return usual
    check_labels(labels, logits.shape[-1])
    flat = logits.flatten(0, -2).float()
    same, following = (
        math.isclose(loss, nn.functional.cross_entropy(flat, targets.flatten().to(flat.device).long()), rel_tol=1e-4)
        for targets in (labels, shifted(labels))
    )
    return usual if same == following else following


def labels_each_token(batch: Mapping[str, Any]) -> bool:
    labels, ids = batch.get("labels"), batch.get("input_ids")
    return are_indices(labels) and isinstance(ids, Tensor) and labels.shape == ids.shape


def labelled_outputs(model: nn.Module, batch: Mapping[str, Any], next_token: bool) -> Tensor | None:
    """For a loss over tokens, which positions of the logits it counts."""
    if not (labels_each_token(batch) or (is_sequence_to_sequence(model) and are_indices(batch.get("labels")))):
        return None
    labels: Tensor = shifted(batch["labels"]) if next_token else batch["labels"]
    return labels != IGNORED_LABEL


def labelled_answers(model: nn.Module, batch: Mapping[str, Any]) -> Tensor | None:
    """For a class, a choice or a span's two ends, which of each example's answers the loss counts."""
    labels, ids = batch.get("labels"), batch.get("input_ids")
    if isinstance(ids, Tensor) and (span := span_of(batch, ids.shape[-1])) is not None:
        return span != IGNORED_LABEL
    if are_indices(labels) and labels.shape[1:] in ((), (1,)) and problem_type(model) != "regression":
        return labels.flatten() != IGNORED_LABEL
    return None


def count_terms(model: nn.Module, batch: Mapping[str, Any], label_names: Sequence[str], next_token: bool) -> int:
    """How many terms the batch's loss is the mean of, up to a factor that is the same for every batch."""
    ids = batch.get("input_ids")
    if isinstance(ids, Tensor) and (span := span_of(batch, ids.shape[-1])) is not None:
        return int((span != IGNORED_LABEL).sum())
    name = next((n for n in (SHIFTED_LABELS, "labels", *label_names) if isinstance(batch.get(n), Tensor)), None)
    if name is None:
        return next((len(value) for value in (ids, *batch.values()) if isinstance(value, Tensor) and value.dim()), 1)
    labels: Tensor = batch[name]
    if problem_type(model) == "regression" or (labels.is_floating_point() and labels.dim() == 1):
        return labels.numel()
    return int(((shifted(labels) if next_token and name == "labels" else labels) != IGNORED_LABEL).sum())


def check_batch_labels(model: nn.Module, batch: Mapping[str, Any]) -> None:
    """Before a stock model's own loss meets a label that it has no class for: on a GPU, that ends the process."""
    labels, ids, inner = batch.get("labels"), batch.get("input_ids"), without_adapters(model)
    if not (are_indices(labels) and has_stock_loss(model)):
        return
    name = type(inner).__name__
    if name.endswith("ForTokenClassification"):
        check_labels(labels, inner.config.num_labels)
    elif name.endswith("ForMultipleChoice") and isinstance(ids, Tensor):
        check_labels(labels, ids.shape[1])
    elif (_generates(model) or name.endswith("ForMaskedLM")) and isinstance(
        words := getattr(inner.get_output_embeddings(), "out_features", None), int
    ):
        check_labels(labels, words)
