"""The loss and accuracy at each text's worst encoding, over every encoding."""

import itertools
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor, nn

from robustnlp._devices import has_reduced_precision
from robustnlp._texts import Input
from robustnlp.classifier._backend import FULL_PRECISION_TOLERANCE, REDUCED_PRECISION_TOLERANCE, evaluating
from robustnlp.training import _models
from robustnlp.training._batches import Examples
from robustnlp.training._collator import Collator, Members
from robustnlp.training._evaluation import measure
from robustnlp.training._flood import IGNORED_LABEL

_MOST_ENCODINGS = 4096
# A text with more cannot be proved. Its cheapest few still give a lower bound on its loss.
_BRIEF_LOOK = 16
_BATCH_TOKENS = 4096


class CertifiedLoss(NamedTuple):
    clean_loss: float
    clean_accuracy: float
    certified_loss: float
    certified_accuracy: float
    unknown_share: float
    """Of texts with too many encodings to try. They count as wrong, and their loss may be higher than was found."""


class EncodedTexts:
    """Labelled texts with all their encodings, decoded and tokenized once, for scoring epoch after epoch."""

    def __init__(self, collator: Collator, texts: Sequence[Input], labels: Tensor, as_served: bool) -> None:
        labelled = (labels != IGNORED_LABEL).reshape(len(labels), -1).any(1).cpu()
        self._labels = labels.cpu()[labelled]
        by_length: dict[int, list[tuple[int, bool, dict[str, list[int]]]]] = defaultdict(list)
        exact = []
        for example, text in enumerate(itertools.compress(texts, labelled.tolist())):
            reach = collator.reach(text)
            exact.append(reach._complete and reach.count <= _MOST_ENCODINGS)
            members = [
                member for member, _, _ in itertools.islice(reach._choices(), None if exact[-1] else _BRIEF_LOOK)
            ]
            tokens = collator.tokenize(collator.decode(members, text, as_served))
            for row, ids in enumerate(tokens["input_ids"]):
                by_length[len(ids)].append((example, row == 0, {name: rows[row] for name, rows in tokens.items()}))
        self._exact = torch.tensor(exact)
        # Nothing is padded, as in `certify`.
        self._batches = [
            _stacked(rows[start : start + size])
            for length, rows in by_length.items()
            for size in [max(1, _BATCH_TOKENS // max(1, length))]
            for start in range(0, len(rows), size)
        ]

    @classmethod
    def of_batches(cls, collator: Collator, batches: Sequence[Any], as_served: bool) -> Self:
        members = [batch.get(_models.MEMBERS) if isinstance(batch, Mapping) else None for batch in batches]
        if not all(isinstance(m, Members) and m.encoder_fingerprint == collator.encoder.fingerprint for m in members):
            raise ValueError("the monitor's batches were not made by its collator: use that for both loaders")
        texts = [text for batch in batches for text in batch[_models.MEMBERS].texts]
        return cls(collator, texts, torch.cat([batch["labels"] for batch in batches]), as_served)

    def score(self, model: nn.Module, device: torch.device) -> CertifiedLoss:
        model = _models.unwrapped(model)
        margin = REDUCED_PRECISION_TOLERANCE if has_reduced_precision(model) else FULL_PRECISION_TOLERANCE
        parts = []
        with evaluating(model), torch.autocast(device.type, enabled=False):
            for examples, is_clean, inputs in self._batches:
                fields = {name: values.to(device) for name, values in inputs.items()}
                labels = self._labels[examples]
                logits = Examples((), fields, fields["attention_mask"], labels).logits(model).cpu()
                losses, right, _ = measure(logits, labels, _models.problem_type(model))
                parts.append((examples, is_clean, losses, right, right * _is_clear(logits, labels, margin)))
        examples, is_clean, losses, right, proved = (torch.cat(column) for column in zip(*parts, strict=True))
        worst = torch.zeros(len(self._labels)).scatter_reduce(0, examples, losses, "amax")
        certified = self._exact.float().scatter_reduce(0, examples, proved, "amin")
        columns = (losses[is_clean], right[is_clean], worst, certified, ~self._exact)
        return CertifiedLoss(*(float(column.double().mean()) for column in columns))


def _stacked(rows: list[tuple[int, bool, dict[str, Any]]]) -> tuple[Tensor, Tensor, dict[str, Tensor]]:
    examples, is_clean, fields = zip(*rows, strict=True)
    inputs = {name: torch.tensor([row[name] for row in fields], dtype=torch.long) for name in fields[0]}
    return torch.tensor(examples), torch.tensor(is_clean), inputs


def _is_clear(logits: Tensor, labels: Tensor, margin: float) -> Tensor:
    """Whether a decision would stand beside any batch mates."""
    logits = logits.reshape(len(logits), -1)
    if labels.numel() == logits.numel():
        return (logits.abs() > margin).all(1)
    best = logits.topk(2).values
    return best[:, 0] - best[:, 1] > margin
