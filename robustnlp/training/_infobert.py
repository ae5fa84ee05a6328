"""Adversarial training with information-theoretic regularisers."""

from collections.abc import Mapping
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from robustnlp.training import _information
from robustnlp.training._ascent import Ascent
from robustnlp.training._critic import CriticKeeper
from robustnlp.training._embedding import WordEmbedding
from robustnlp.training._features import Features
from robustnlp.training._methods import ZHU2023_TRAINING, FreeAdversary
from robustnlp.training._settings import Norm, magnitude
from robustnlp.training._step import Step


class InfoBERT(FreeAdversary):
    """InfoBERT (Wang et al. 2021): FreeLB with two information terms. Costs ``steps`` passes of two backward sweeps.

    A small network, ``critic``, is trained with the model, so ``attach`` needs the optimiser. Preset: ``"zhu2023"``.

    Args:
        steps, step_size, init, radius, norm, flood_reverses_attack: As for ``FreeLB``.
        bottleneck: The weight β of the penalty on the variance of the token features.
        anchor: The weight λ of the reward for information between the anchor tokens and the text's summary.
        quantiles: An example's anchors are the tokens whose gradient norm ranks between these two quantiles.
        head: The name of the ``nn.Linear`` whose input is the summary. By default a transformers model gives its last
            hidden state at [CLS] (a decoder: at the last token), and any other the input of its last ``nn.Linear``.
    """

    _PRESETS: ClassVar[Mapping[str, Mapping[str, Any]]] = {"zhu2023": ZHU2023_TRAINING}

    critic: nn.Sequential

    def __init__(
        self,
        steps: int = 3,
        step_size: float = 0.04,
        init: float = 0.08,
        radius: float | None = None,
        *,
        bottleneck: float = 5e-3,
        anchor: float = 5e-3,
        quantiles: tuple[float, float] = (0.5, 0.9),
        head: str | None = None,
        norm: Norm = "l2",
        flood: float | None = 0.0,
        flood_reverses_attack: bool = False,
        share_dropout: bool = True,
    ) -> None:
        super().__init__(flood=flood, share_dropout=share_dropout)
        self._configure(steps, step_size, init, radius, norm)
        self.bottleneck, self.anchor = magnitude("bottleneck", bottleneck), magnitude("anchor", anchor)
        if not (isinstance(quantiles, tuple | list) and len(quantiles) == 2 and 0 <= quantiles[0] < quantiles[1] <= 1):
            raise ValueError(f"quantiles must be two rising numbers from 0 to 1, not {quantiles!r}")
        self.quantiles = quantiles
        self.head = head
        self.flood_reverses_attack = flood_reverses_attack

    def passes(self, step: Step) -> None:
        self._keeper.follow_the_model()
        ascent = Ascent(step.mask, step.width, self._rule())

        def train(last: bool = False) -> Tensor:
            with step.syncing(last):
                current = step.forward(ascent.delta)
                tokens, summaries = self._features.take(current.embedded, step.mask)
                penalty = self.bottleneck * _information.bottleneck(tokens[step.mask])
                attacked = step.attack_sign(current) * current.loss.flooded + penalty
                gradient = step.differentiate(current, attacked, keep_graph=True)
                reward = self._reward(tokens, summaries, gradient, step.mask) if self.anchor else 0.0
                step.accumulate(current, (current.loss.flooded + penalty - reward) / self.steps)
            return gradient

        with self._features:
            ascent.run(self.steps - 1, train)
            train(last=True)
        if self.anchor:
            self._keeper.finish_step(self._attached()[0], step.ranks)

    def _reward(self, tokens: Tensor, summaries: Tensor, gradient: Tensor, mask: Tensor) -> Tensor:
        pairs = _information.anchors(gradient, mask, self.quantiles).nonzero()
        # A generator of its own, or shuffling would change the dropout masks.
        self._shuffle_seed += 1
        generator = torch.Generator().manual_seed(int(self._shuffle_seed))
        examples, positions = pairs[torch.randperm(len(pairs), generator=generator, device="cpu")].unbind(1)
        bound = _information.info_nce(self.critic, tokens[examples, positions], summaries[examples], len(mask))
        return self.anchor * bound

    def _create_state(self, model: nn.Module, embedding: WordEmbedding) -> None:
        self._features = Features(model, embedding, self.head)
        with torch.random.fork_rng(devices=[]), torch.device("cpu"):
            critic = _information.new_critic(self._features.token_width, self._features.summary_width)
        self.critic = critic.to(embedding.device, torch.float32)
        self._shuffle_seed = torch.tensor(torch.initial_seed() % 2**62, device="cpu")
        self._keeper = CriticKeeper(self.critic)

    def _move_state(self, device: torch.device) -> None:
        self.critic.to(device)

    def _enrol(self, optimizer: torch.optim.Optimizer | None) -> None:
        if not self.anchor:
            return
        if optimizer is None:
            raise ValueError("InfoBERT's critic must be trained with the model: call attach(model, optimizer)")
        self._keeper.enrol(optimizer)

    def _state(self) -> dict[str, Tensor]:
        self._attached()
        return {"shuffle_seed": self._shuffle_seed, **dict(self.critic.named_parameters(prefix="critic"))}
