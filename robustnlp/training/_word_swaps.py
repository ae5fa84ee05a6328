"""Training on the synonyms that raise the loss most."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from torch import Tensor

from robustnlp._files import PathLike
from robustnlp._synonyms import USUAL_COSINE, Table, as_synonyms
from robustnlp._texts import as_whole_number, magnitude
from robustnlp.data._word_files import read_synonyms
from robustnlp.training._embedding import WordEmbedding, unreached
from robustnlp.training._flood import Flood
from robustnlp.training._swap_choice import choose_swaps
from robustnlp.training._swap_collator import SwapCollator, Swappable
from robustnlp.training._torch_models import MEMBERS, problem_type
from robustnlp.training.adversaries._adversary import Adversary
from robustnlp.training.adversaries._methods import divergence, labelled_logits, reading_logits
from robustnlp.training.adversaries._step import Pass, Step
from robustnlp.training.adversaries._wrapping import Wrapping


class WordSwaps(Wrapping):
    """Train on each text, and on the same text with the synonyms that raise its loss most. Costs 2 passes.

    The clean pass's gradient ranks the swaps, so there is no search. The second pass minimises the swapped text's loss,
    plus KL(clean ‖ swapped) with the clean side held fixed. It needs the raw texts, so make the batches with
    `collator`. It is also an attack that `Monitor` and `robust_loss` take.

    Args:
        synonyms: As for `TextFooler`: a file or a mapping that gives each word its synonyms, or its vector.
        inner: An embedding-space method, such as ``FreeLB()``, to run on the swapped texts in place of the second pass.
        share: The most words to swap, as a share of a text's words, rounded up.
        weight: The weight of the KL divergence. It is not flooded.
        candidates: How many of a word's synonyms are considered.
        hops: For a table: 2 adds the synonyms of a word's synonyms.
        flood: The flood level, or ``"auto"``. Give it here or to `inner`.
    """

    _compares_logits = _reads_texts = True

    def __init__(
        self,
        synonyms: PathLike | Mapping[str, Any],
        inner: Adversary | None = None,
        *,
        share: float = 0.4,
        weight: float = 3.0,
        candidates: int = 50,
        hops: int = 1,
        flood: Flood | None = 0.0,
    ) -> None:
        super().__init__(inner, flood)
        self.share, self.weight = magnitude("share", share), magnitude("weight", weight)
        if not 0 < self.share <= 1:
            raise ValueError(f"share must be above 0 and at most 1, not {share!r}")
        self.candidates, self.hops = as_whole_number(candidates, "candidates", 1), as_whole_number(hops, "hops", 1)
        is_empty = isinstance(synonyms, Mapping) and not synonyms
        self.synonyms = (
            Table({}, "nothing", 1) if is_empty else as_synonyms(synonyms, read_synonyms, USUAL_COSINE, hops)
        )

    def collator(
        self,
        tokenizer: Any,
        *,
        max_length: int | None = None,
        text_column: str | Sequence[str] | None = None,
        label_column: str | None = None,
    ) -> SwapCollator:
        """A ``collate_fn`` for a DataLoader, or a ``data_collator`` for ``hf.Trainer``, that takes raw texts.

        An example is ``(text, label)``, or a dict whose columns have usual names or are named here: two for a pair.
        A batch holds the clean texts' tokens, ``labels``, and ``members``, which is not for the model.
        """
        return SwapCollator(self.synonyms, self.candidates, tokenizer, max_length, text_column, label_column)

    def passes(self, step: Step) -> None:
        model, embedding = self._attached()
        swappable = self._swappable(step.batch)
        with reading_logits(model, step, "WordSwaps") as logits:
            with step.syncing(False):
                clean = step.forward(step.zeros())
                target = labelled_logits(logits(clean), step).detach()
                step.accumulate(clean, clean.loss.flooded)
            if clean.leaf.grad is None:
                raise unreached()

            def distance(current: Pass) -> Tensor:
                return self.weight * divergence(target, labelled_logits(logits(current), step), problem_type(model))

            gradient = clean.leaf.grad * clean.loss.sign.to(step.mask.device) * step.mask[..., None]
            step.continue_with(self._swapped(step.batch, swappable, gradient, embedding), distance)
            self._method.passes(step)

    def _swappable(self, batch: Any) -> Swappable:
        swappable = batch.get(MEMBERS) if isinstance(batch, Mapping) else None
        if not isinstance(swappable, Swappable):
            raise ValueError(
                "WordSwaps needs the raw texts, and takes no closure: make the batches with its collator(tokenizer), "
                "as collate_fn or data_collator"
            )
        if swappable.synonyms != self.synonyms.description:
            raise ValueError("the batch was made for other synonyms: use the collator of this WordSwaps")
        if batch["input_ids"].shape != (len(swappable.parts), len(swappable.parts[0])):
            raise ValueError("the batch was cut or padded after the collator made it: give it as it was made")
        return swappable

    def _swapped(self, batch: Any, swappable: Swappable, gradient: Tensor, embedding: WordEmbedding) -> dict[str, Any]:
        # 0.07 * 100 is a little over 7 in floating point, and must not be rounded up to 8.
        budgets = np.ceil(self.share * swappable.word_counts - 1e-9).astype(np.int64)
        table: Any = embedding.module.weight
        return swappable.swapped(batch, choose_swaps(swappable.options, budgets, gradient, table))[0]
