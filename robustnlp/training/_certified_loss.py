"""The loss and accuracy at each text's worst encoding, over every encoding."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor, nn

from robustnlp._texts import Input
from robustnlp.models._decision import Rule
from robustnlp.models._requests import Request, as_request
from robustnlp.models._transformer import rounding_tolerance, unpadded_batches
from robustnlp.training._collator import Collator, Members
from robustnlp.training._flood import IGNORED_LABEL
from robustnlp.training._measures import measure
from robustnlp.training._robust_loss import Examples
from robustnlp.training._torch_models import MEMBERS, evaluating, problem_type, unwrapped

_MOST_ENCODINGS = 4096
# A text with more cannot be proved. Its cheapest few still give a lower bound on its loss.
_BRIEF_LOOK = 16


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
        self._requests: list[Request] = []
        exact, sizes = [], []
        for text, label in zip(itertools.compress(texts, labelled.tolist()), self._labels, strict=True):
            reach = collator.reach(text, label)
            exact.append(reach.missing is None and reach.count <= _MOST_ENCODINGS)
            members = [member for member, _, _ in itertools.islice(reach.choices(), None if exact[-1] else _BRIEF_LOOK)]
            tokens = collator.tokenize(collator.decode(members, text, as_served))
            sizes.append(len(tokens["input_ids"]))
            self._requests += (as_request({name: tokens[name][row] for name in tokens}) for row in range(sizes[-1]))
        self._exact, self._sizes = torch.tensor(exact), torch.tensor(sizes)

    @classmethod
    def of_batches(cls, collator: Collator, batches: Sequence[Any], as_served: bool) -> Self:
        members = [batch.get(MEMBERS) if isinstance(batch, Mapping) else None for batch in batches]
        if not all(isinstance(m, Members) and m.encoder_fingerprint == collator.encoder.fingerprint for m in members):
            raise ValueError("the monitor's batches were not made by its collator: use that for both loaders")
        texts = [text for batch in batches for text in batch[MEMBERS].texts]
        return cls(collator, texts, torch.cat([batch["labels"] for batch in batches]), as_served)

    def score(self, model: nn.Module, device: torch.device) -> CertifiedLoss:
        """With the batches and the margin rule of `certify`."""
        model, examples = unwrapped(model), torch.repeat_interleave(self._sizes)
        labels, order, parts = self._labels[examples], [], []
        with evaluating(model), torch.no_grad(), torch.autocast(device.type, enabled=False):
            for rows, fields in unpadded_batches(self._requests, model, device):
                parts.append(Examples((), fields, fields["attention_mask"], labels[rows]).logits(model).cpu())
                order += rows
        logits = torch.cat(parts)[torch.tensor(order).argsort()]
        losses, right, _ = measure(logits, labels, problem_type(model))
        rule = Rule((0.0,) if labels.numel() == logits.numel() else None)
        _, unsure = rule.decide(logits.reshape(len(logits), -1).float().numpy(), rounding_tolerance(model))
        proved = right * torch.from_numpy(~unsure.any(1))
        worst = torch.zeros(len(self._labels)).scatter_reduce(0, examples, losses, "amax")
        certified = self._exact.float().scatter_reduce(0, examples, proved, "amin")
        clean = self._sizes.cumsum(0) - self._sizes
        columns = (losses[clean], right[clean], worst, certified, ~self._exact)
        return CertifiedLoss(*(float(column.double().mean()) for column in columns))
