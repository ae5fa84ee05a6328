"""Training on the worst typo."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Self

import torch
from torch import Tensor, nn

from robustnlp._texts import as_budget, as_whole_number
from robustnlp.encoding._encoder import Encoder, as_encoder
from robustnlp.surfaces._surface import threat_of
from robustnlp.training._collator import Collator, Members
from robustnlp.training._flood import Flood
from robustnlp.training._measures import measure
from robustnlp.training._robust_loss import Examples
from robustnlp.training._torch_models import MEMBERS, evaluating, problem_type, unwrapped, without_members
from robustnlp.training.adversaries._adversary import Adversary, Batch, shared_flood_level
from robustnlp.training.adversaries._methods import Plain
from robustnlp.training.adversaries._step import StepStatistics


class WorstCase(Adversary):
    """Train on the encoding with the highest loss, among those that typos can reach from each text.

    It needs the raw texts, so make the batches with `collator`. It costs one training pass (or those of `inner`), and
    a forward pass over the encodings of each text that has several.

    Args:
        encoder: The one that the model will be served behind.
        inner: An embedding-space method, such as ``FreeLB()``, to run on the worst encodings.
        flood: The flood level, or ``"auto"``. Give it here or to `inner`.
        samples: The most encodings to try for a text. Up to this many, the worst is exact; a text with more gets its
            clean encoding and a random sample.
        budget: The most words that the attacker may respell in a text. By default, all.
    """

    _reads_texts = True

    def __init__(
        self,
        encoder: Encoder,
        inner: Adversary | None = None,
        *,
        flood: Flood | None = 0.0,
        samples: int = 8,
        budget: int | None = None,
    ) -> None:
        encoder = as_encoder(encoder)
        if inner is not None and (not isinstance(inner, Adversary) or inner._reads_texts):
            raise ValueError(f"inner must be an embedding-space method, such as FreeLB(), not {inner!r:.60}")
        self.encoder, self.inner = encoder, inner
        self.flood = shared_flood_level(flood, inner)
        self.samples, self.budget = as_whole_number(samples, "samples", 1), as_budget(budget)
        threat_of(encoder.surface).check_budget(self.budget)
        self._method = Plain() if inner is None else inner

    def collator(
        self,
        tokenizer: Any,
        *,
        max_length: int | None = None,
        text_column: str | Sequence[str] | None = None,
        label_column: str | None = None,
    ) -> Collator:
        """A ``collate_fn`` for a DataLoader, or a ``data_collator`` for ``hf.Trainer``, that takes raw texts.

        An example is ``(text, label)``, or a dict whose columns have usual names or are named here: two for a pair.
        A batch holds the clean encodings, ``labels``, and ``members``, which is not for the model.
        """
        return Collator(self.encoder, tokenizer, self.samples, self.budget, max_length, text_column, label_column)

    def attach(
        self,
        model: nn.Module,
        optimizer: torch.optim.Optimizer | None = None,
        *,
        embedding: str | nn.Module | None = None,
    ) -> Self:
        self._method.attach(model, optimizer, embedding=embedding)
        return self

    def backward(
        self, batch: Batch | Callable[[], Any], *, mask: Tensor | None = None, **options: Any
    ) -> StepStatistics:
        """As ``Adversary.backward``, for a batch from `collator`."""
        members = batch.get(MEMBERS) if isinstance(batch, Mapping) else None
        if not isinstance(batch, Mapping) or not isinstance(members, Members) or mask is not None:
            raise ValueError(
                "WorstCase needs the raw texts, and takes no closure or mask: make the batches with "
                "adversary.collator(tokenizer), as collate_fn or data_collator"
            )
        if members.encoder_fingerprint != self.encoder.fingerprint:
            raise ValueError("the batch was made for another encoder: use this adversary's own collator")
        worst = self._worst(without_members(batch), members)
        with self._lending_flood((batch["input_ids"], batch["attention_mask"])):
            return self._method.backward(worst, **options)

    def state_dict(self) -> dict[str, Tensor]:
        with self._lending_flood():
            return self._method.state_dict()

    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:
        with self._lending_flood():
            self._method.load_state_dict(state)

    @contextlib.contextmanager
    def _lending_flood(self, clean_rows: tuple[Tensor, Tensor] | None = None) -> Iterator[None]:
        """`flood` is a plain attribute, which a schedule may have changed."""
        method, own_level = self._method, self._method.flood
        method.flood, method._original_rows = self.flood, clean_rows
        try:
            yield
        finally:
            method.flood, method._original_rows = own_level, None

    def _losses(self, logits: Tensor, labels: Tensor, model: nn.Module) -> Tensor:
        """Anything that rises with each example's loss."""
        return measure(logits, labels, problem_type(model))[2]

    def _worst(self, batch: dict[str, Any], members: Members) -> dict[str, Any]:
        if not len(members.examples):
            return batch
        device = batch["input_ids"].device
        others = members.examples.to(device)
        contested = others.unique()
        examples = torch.cat([contested, others])
        inputs = {name: torch.cat([batch[name][contested], rows.to(device)]) for name, rows in members.inputs.items()}
        # The bare model: a DDP wrapper would wait for ranks whose batches have nothing to choose.
        model = unwrapped(self._method._attached()[0])
        candidates = Examples((), inputs, inputs["attention_mask"], batch["labels"].to(device)[examples])
        with evaluating(model), torch.no_grad():
            losses = self._losses(candidates.logits(model), candidates.labels, model)
        is_own = examples == contested[:, None]
        rows = torch.where(is_own, losses.to(device), -torch.inf).argmax(1)
        return batch | {name: batch[name].index_copy(0, contested, values[rows]) for name, values in inputs.items()}


class Distilling(WorstCase):
    """For labels that are probabilities: of one class or, for a multi-label model, of each class for itself."""

    def backward(self, batch: Any, **options: Any) -> StepStatistics:
        def mean_loss(model: nn.Module, inputs: dict[str, Any]) -> Tensor:
            labels = inputs.pop("labels")
            return self._losses(model(**inputs).logits.float(), labels, model).mean()

        return super().backward(batch, compute_loss=mean_loss, **options)

    def _losses(self, logits: Tensor, labels: Tensor, model: nn.Module) -> Tensor:
        if problem_type(model) == "multi_label_classification":
            return nn.functional.binary_cross_entropy_with_logits(logits.float(), labels, reduction="none").mean(1)
        return nn.functional.cross_entropy(logits, labels, reduction="none")
