"""How much each micro-batch counts in an update.

The stock Trainer hands the model a count of the update's labels, and trusts it to divide by that if its ``forward``
takes ``**kwargs``. Llama's does divide; BERT's and T5's return their own mean. Here every loss is asked for as one
micro-batch's mean, which flooding needs too, and is then weighted by that micro-batch's share of the labels.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
import transformers
from torch import Tensor, nn

from robustnlp.training._tasks import check_batch_labels, count_terms, is_causal, labels_each_token, predicts_next_token
from robustnlp.training._torch_models import unwrapped


@dataclass(frozen=True)
class Share:
    divisor: float
    """Of the micro-batch's mean loss."""
    count: Tensor | None
    """Its part of the stock Trainer's count. A loss that divides by this ends up just as in the stock Trainer."""
    counts_the_terms: bool
    """Whether dividing by ``count`` gives the plain mean. GPT-2's stock count includes each first token."""

    @property
    def is_empty(self) -> bool:
        return self.divisor == math.inf


class Shares:
    def __init__(self, trainer: transformers.Trainer) -> None:
        self._trainer = trainer
        self._total: int | None = None
        self._examined: nn.Module | None = None
        self._next_token = False

    def start_update(self, batches: Sequence[Mapping[str, Any]], uses_the_models_loss: bool) -> None:
        """Every rank must call this, with the micro-batches that it will run before the optimiser steps."""
        if not batches:
            return
        if self._examined is not self._model:
            self._examined, self._next_token = self._model, self._predicts_next_token(batches[0], uses_the_models_loss)
        total = torch.tensor(sum(map(self._terms, batches)), device=self._trainer.args.device)
        self._total = int(self._trainer.accelerator.gather(total).sum() if self._ranks > 1 else total)

    def of(self, batch: Mapping[str, Any], stock_count: Tensor | int | None) -> Share:
        if self._total is None:  # Called from outside the training loop.
            return Share(self._trainer.current_gradient_accumulation_steps, None, counts_the_terms=True)
        terms, total, args = self._terms(batch), max(self._total, 1), self._trainer.args
        # DDP averages the ranks' gradients.
        divisor = total / (terms * self._ranks) if terms else math.inf
        if stock_count is None:
            return Share(divisor, None, counts_the_terms=True)
        ratio = torch.as_tensor(stock_count) / total
        # DataParallel averages its replicas' losses. Without averaging across devices, the stock count allows for that.
        replicas = max(args.n_gpu, 1) if args.average_tokens_across_devices else 1
        count = ratio * terms / replicas
        return Share(divisor, torch.where(count > 0, count, 1.0), counts_the_terms=bool((ratio == 1).all()))

    @property
    def _model(self) -> nn.Module:
        model: Any = self._trainer.model
        return unwrapped(model)

    @property
    def _ranks(self) -> int:
        args = self._trainer.args
        return int(args.world_size) if args.average_tokens_across_devices else 1

    def _terms(self, batch: Mapping[str, Any]) -> int:
        return count_terms(self._model, batch, self._trainer.label_names, self._next_token)

    def _predicts_next_token(self, batch: Mapping[str, Any], uses_the_models_loss: bool) -> bool:
        trainer = self._trainer
        if not labels_each_token(batch):
            return False
        # A sharded model runs only inside its wrapper.
        if not uses_the_models_loss or trainer.is_deepspeed_enabled or trainer.is_fsdp_enabled:
            return is_causal(self._model)
        check_batch_labels(self._model, batch)
        moved = {name: v.to(trainer.args.device) if isinstance(v, Tensor) else v for name, v in batch.items()}
        return predicts_next_token(self._model, moved)
