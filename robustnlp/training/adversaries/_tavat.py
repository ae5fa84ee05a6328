"""Token-aware virtual adversarial training."""

import math
from typing import ClassVar, Literal

import torch
from torch import Tensor, nn

from robustnlp._texts import one_of
from robustnlp.training._ascent import Ascent
from robustnlp.training._embedding import WordEmbedding
from robustnlp.training._flood import Flood
from robustnlp.training.adversaries._adversary import Presets
from robustnlp.training.adversaries._methods import ZHU2023_TRAINING, IterativeAdversary, ascent_rule
from robustnlp.training.adversaries._step import Step


class TAVAT(IterativeAdversary):
    """TAVAT (Li & Qiu 2021): FreeLB plus a perturbation per token, remembered per word. Costs ``steps`` passes.

    The memory, ``vocabulary``, has the embedding table's shape and belongs in checkpoints. Preset: ``"zhu2023"``.

    Args:
        steps, step_size, init, flood_reverses_attack: As for ``FreeLB``. The norm is L2.
        radius: The bound on the sum of the two perturbations. None is no projection.
        write_back: ``"overwrite"`` stores the mean of a word's perturbations in the batch. ``"accumulate"`` follows the
            authors' code: it adds them all, and divides what it reads by one norm over the whole batch.
    """

    _steps_count_passes = True
    _PRESETS: ClassVar[Presets] = {"zhu2023": {**ZHU2023_TRAINING, "write_back": "accumulate"}}

    vocabulary: Tensor

    def __init__(
        self,
        steps: int = 2,
        step_size: float = 0.05,
        init: float = 0.2,
        radius: float | None = 0.5,
        *,
        write_back: Literal["overwrite", "accumulate"] = "overwrite",
        flood: Flood | None = 0.0,
        flood_reverses_attack: bool = False,
        share_dropout: bool = True,
    ) -> None:
        super().__init__(steps, step_size, init, radius, "l2", flood=flood, share_dropout=share_dropout)
        one_of("write_back", write_back, ("overwrite", "accumulate"))
        self.write_back = write_back
        self.flood_reverses_attack = flood_reverses_attack

    def passes(self, step: Step) -> None:
        ascent = Ascent(step.mask, step.width, ascent_rule(self), with_tokens=True)
        tokens = ascent.tokens
        assert tokens is not None
        words: Tensor | None = None

        def perturbation(ids: Tensor) -> Tensor:
            # A closure shows its token ids only when it looks them up, in the middle of the first pass.
            nonlocal words
            if words is None:
                words = ids[step.mask].long()
                tokens[step.mask] = self._recall(words)
                ascent.project_jointly()
            return ascent.delta + tokens

        ascent.run(self.steps - 1, lambda: step.train(perturbation, 1 / self.steps, last=False))
        step.train(perturbation, 1 / self.steps)
        assert words is not None
        self._remember(words, tokens[step.mask], step)

    def _recall(self, words: Tensor) -> Tensor:
        rows = self.vocabulary[words]
        if self.write_back == "accumulate":
            norm = torch.linalg.vector_norm(rows)
            rows = rows / torch.where(norm > 0, norm, 1.0)
        return rows

    def _remember(self, words: Tensor, rows: Tensor, step: Step) -> None:
        # Ranks first agree on which words occurred, so that they exchange those rows and not the whole table.
        counts = torch.bincount(words, minlength=len(self.vocabulary))
        step.ranks.add_up(counts)
        present = counts.nonzero()[:, 0]
        sums = rows.new_zeros(len(present), step.width).index_add_(0, torch.searchsorted(present, words), rows)
        step.ranks.add_up(sums)
        if self.write_back == "accumulate":
            self.vocabulary[present] += sums
        else:
            self.vocabulary[present] = sums / counts[present, None]

    def _create_state(self, model: nn.Module, embedding: WordEmbedding) -> None:
        bound = self.init / math.sqrt(embedding.width)
        generator = torch.Generator().manual_seed(torch.initial_seed())
        table = torch.empty(embedding.rows, embedding.width, dtype=torch.float32, device="cpu")
        self.vocabulary = table.uniform_(-bound, bound, generator=generator).to(embedding.device)

    def _move_state(self, device: torch.device) -> None:
        self.vocabulary = self.vocabulary.to(device)

    def _state(self) -> dict[str, Tensor]:
        self._attached()
        return {"vocabulary": self.vocabulary}
