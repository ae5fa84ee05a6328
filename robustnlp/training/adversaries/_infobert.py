"""InfoBERT: adversarial training with two information-theoretic regularisers."""

import math
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from robustnlp._texts import magnitude
from robustnlp.training._ascent import Ascent, Norm
from robustnlp.training._embedding import WordEmbedding
from robustnlp.training._flood import Flood
from robustnlp.training._torch_models import without_adapters
from robustnlp.training.adversaries._adversary import Presets
from robustnlp.training.adversaries._methods import ZHU2023_TRAINING, IterativeAdversary, ascent_rule
from robustnlp.training.adversaries._step import Ranks, Step

_CRITIC_WIDTH = 300
# One update of the model without the critic may be a checkpoint being loaded. This many in a row is an optimiser.
_UPDATES_MISSED = 3


class InfoBERT(IterativeAdversary):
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

    _steps_count_passes = True
    _PRESETS: ClassVar[Presets] = {"zhu2023": ZHU2023_TRAINING}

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
        flood: Flood | None = 0.0,
        flood_reverses_attack: bool = False,
        share_dropout: bool = True,
    ) -> None:
        super().__init__(steps, step_size, init, radius, norm, flood=flood, share_dropout=share_dropout)
        self.bottleneck, self.anchor = magnitude("bottleneck", bottleneck), magnitude("anchor", anchor)
        if not (isinstance(quantiles, tuple | list) and len(quantiles) == 2 and 0 <= quantiles[0] < quantiles[1] <= 1):
            raise ValueError(f"quantiles must be two rising numbers from 0 to 1, not {quantiles!r}")
        self.quantiles = quantiles
        self.head = head
        self.flood_reverses_attack = flood_reverses_attack

    def passes(self, step: Step) -> None:
        self._keeper.follow_the_model()
        ascent = Ascent(step.mask, step.width, ascent_rule(self))

        def train(last: bool = False) -> Tensor:
            with step.syncing(last):
                current = step.forward(ascent.delta)
                tokens, summaries = self._features.take(current.embedded, step.tokens.real)
                penalty = self.bottleneck * bottleneck(tokens[step.tokens.real])
                attacked = step.attack_sign(current) * current.loss.flooded + penalty
                gradient = step.differentiate(current, attacked, keep_graph=True)
                reward = self._reward(tokens, summaries, gradient, step.mask) if self.anchor else 0.0
                step.accumulate(current, (current.loss.flooded + penalty - reward) / self.steps)
            return gradient

        with self._features:
            ascent.run(self.steps - 1, train)
            train(last=True)
        if self.anchor:
            step.restore_weights()  # Under AWP the keeper would take their return for an update.
            self._keeper.finish_step(self._attached()[0], step.ranks)

    def _reward(self, tokens: Tensor, summaries: Tensor, gradient: Tensor, mask: Tensor) -> Tensor:
        pairs = anchors(gradient, mask, self.quantiles).nonzero()
        # A generator of its own, or shuffling would change the dropout masks.
        self._shuffle_seed += 1
        generator = torch.Generator().manual_seed(int(self._shuffle_seed))
        examples, positions = pairs[torch.randperm(len(pairs), generator=generator, device="cpu")].unbind(1)
        bound = info_nce(self.critic, tokens[examples, positions], summaries[examples], len(mask))
        return self.anchor * bound

    def _create_state(self, model: nn.Module, embedding: WordEmbedding) -> None:
        self._features = Features(model, embedding, self.head)
        with torch.random.fork_rng(devices=[]), torch.device("cpu"):
            critic = new_critic(self._features.token_width, self._features.summary_width)
        self.critic = critic.to(embedding.device, torch.float32)
        self._shuffle_seed = torch.tensor(torch.initial_seed() % 2**62, device="cpu")
        self._keeper = CriticKeeper(self.critic)

    def _move_state(self, device: torch.device) -> None:
        self.critic.to(device)

    def _enrol(self, optimizer: torch.optim.Optimizer | None) -> None:
        if self.anchor:
            if optimizer is None:
                raise ValueError("InfoBERT's critic must be trained with the model: call attach(model, optimizer)")
            self._keeper.enrol(optimizer)

    def _state(self) -> dict[str, Tensor]:
        self._attached()
        return {"shuffle_seed": self._shuffle_seed, **dict(self.critic.named_parameters(prefix="critic"))}


def new_critic(token_width: int, summary_width: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(token_width + summary_width, _CRITIC_WIDTH), nn.ReLU(), nn.Linear(_CRITIC_WIDTH, 1), nn.Softplus()
    )


def bottleneck(tokens: Tensor) -> Tensor:
    """The CLUB upper bound in closed form: the mean of ½‖t_j − t_k‖² over all ordered pairs is the total variance."""
    return (tokens - tokens.mean(0)).square().sum(1).mean()


def anchors(gradient: Tensor, mask: Tensor, quantiles: tuple[float, float]) -> Tensor:
    """Marks each example's tokens whose gradient norm ranks between the quantiles: informative, yet hard to attack."""
    gradient = torch.where(mask[..., None], gradient, 0.0).nan_to_num(0.0, 0.0, 0.0)
    largest = gradient.abs().amax((1, 2), keepdim=True)
    norms = torch.linalg.vector_norm(gradient / torch.where(largest > 0, largest, 1.0), dim=2)
    ranks = norms.masked_fill(~mask, math.inf).argsort(dim=1, stable=True).argsort(dim=1)
    lengths = mask.sum(1).tolist()
    # 0.07 * 100 is a little over 7 in floating point, and must not be rounded up to 8.
    low, high = (ranks.new_tensor([[math.ceil(share * length - 1e-9)] for length in lengths]) for share in quantiles)
    marked: Tensor = (ranks >= low) & (ranks < high)
    return marked


def info_nce(critic: nn.Sequential, tokens: Tensor, summaries: Tensor, chunk: int) -> Tensor:
    """The InfoNCE lower bound on the information between row i of each, averaged over chunks of rows."""
    if len(tokens) == 0:
        return tokens.new_zeros(())
    # The first layer is linear, so each row goes through it once and not once for every partner.
    first = critic[0]
    assert isinstance(first, nn.Linear)
    token_weight, summary_weight = first.weight.split([tokens.shape[1], summaries.shape[1]], dim=1)
    tokens = nn.functional.linear(tokens, token_weight, first.bias)
    summaries = nn.functional.linear(summaries, summary_weight)

    bounds = []
    for some_tokens, some_summaries in zip(tokens.split(chunk), summaries.split(chunk), strict=True):
        scores = critic[1:](some_summaries[:, None] + some_tokens[None])[..., 0].float()
        bounds.append((scores.diagonal() - scores.logsumexp(1)).mean() + math.log(len(scores)))
    return torch.stack(bounds).mean()


class Features:
    """Records the features of each forward pass. Its hooks exist only inside ``with``.

    A transformers model gives hidden state 0, and the last hidden state of the token that stands for the text. Any
    other model gives its perturbed embeddings, and the input of its head.
    """

    def __init__(self, model: nn.Module, embedding: WordEmbedding, head: str | None) -> None:
        model = without_adapters(model)
        self._backbone: Any = _backbone(model, embedding) if head is None else None
        self._recorded: Any = None
        if self._backbone is not None:
            self.token_width = self.summary_width = int(self._backbone.config.hidden_size)
            self._causal = any(getattr(module, "is_causal", False) is True for module in self._backbone.modules())
            return
        layers = {name: module for name, module in model.named_modules() if isinstance(module, nn.Linear)}
        name = next(reversed(layers), None) if head is None else head
        if name is None or name not in layers:
            raise ValueError(f"InfoBERT's head= must name the nn.Linear that reads a text's summary: {list(layers)}")
        self._head = layers[name]
        self.token_width, self.summary_width = embedding.width, self._head.in_features

    def __enter__(self) -> None:
        if self._backbone is None:
            self._handles = [self._head.register_forward_pre_hook(lambda _, args: self._record(args[0]))]
            return
        wanted = {"output_hidden_states": True, "return_dict": True}
        self._handles = [
            self._backbone.register_forward_pre_hook(lambda _, args, named: (args, named | wanted), with_kwargs=True),
            self._backbone.register_forward_hook(lambda _, __, output: self._record(output)),
        ]

    def __exit__(self, *_: object) -> None:
        self._recorded = None
        for handle in self._handles:
            handle.remove()

    def take(self, embedded: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """The latest pass's token features, (examples, tokens, width), and summaries, (examples, width)."""
        recorded, self._recorded = self._recorded, None
        if self._backbone is not None and recorded is not None:
            # A decoder's first token has seen nothing else, so its last one stands for the text.
            position = mask.cumsum(1).argmax(1) if self._causal else mask.int().argmax(1)
            tokens = recorded.hidden_states[0][:, -mask.shape[1] :]
            states = recorded.last_hidden_state[:, -mask.shape[1] :]
            summaries = states[torch.arange(len(mask), device=states.device), position.to(states.device)]
        else:
            tokens, summaries = embedded, recorded
        if summaries is None or summaries.shape != (len(mask), self.summary_width):
            raise ValueError(
                "InfoBERT found no summary of each text in this pass: name the nn.Linear that reads one, with head="
            )
        return tokens.to(mask.device, torch.float32), summaries.to(mask.device, torch.float32)

    def _record(self, value: object) -> None:
        self._recorded = value


def _backbone(model: nn.Module, embedding: WordEmbedding) -> Any:
    """The innermost transformers model around the embeddings: in an encoder-decoder, the encoder."""
    decoding = set(() if embedding.decoder is None else embedding.decoder.modules())
    around = [
        module
        for module in model.modules()
        if hasattr(module, "base_model_prefix") and module not in decoding and embedding.module in module.modules()
    ]
    return around[-1] if around else None


class CriticKeeper:
    """The critic is no part of the model, so this clears, averages and checks its gradients as a loop would."""

    def __init__(self, critic: nn.Module) -> None:
        self._critic = critic
        self._trained: list[nn.Parameter] = []
        # A parameter of the model and one of the critic, each with its value after the last step. Fused optimisers
        # do not raise a tensor's version counter, so only values show an update.
        self._witnesses: list[tuple[Tensor, Tensor]] = []
        self._missed = 0

    def enrol(self, optimizer: torch.optim.Optimizer) -> None:
        known = {id(parameter) for group in optimizer.param_groups for parameter in group["params"]}
        # A new group would be unknown to a scheduler that already exists.
        group = optimizer.param_groups[0]
        for name, parameter in self._critic.named_parameters(prefix="critic"):
            if id(parameter) not in known:
                group["params"].append(parameter)
                if "param_names" in group:
                    group["param_names"].append(name)
        self._witnesses, self._missed = [], 0

    def finish_step(self, model: nn.Module, ranks: Ranks) -> None:
        gradients = []
        for parameter in self._critic.parameters():
            if parameter.grad is None:  # A rank without anchors still takes part in the average.
                parameter.grad = torch.zeros_like(parameter)
            gradients.append(parameter.grad)
        ranks.average(gradients)

        self._trained = [parameter for parameter in model.parameters() if parameter.grad is not None][::-1]
        if self._trained and gradients[0].any():
            witnesses = self._trained[0], next(self._critic.parameters())
            self._witnesses = [(parameter, parameter.detach().clone()) for parameter in witnesses]

    def follow_the_model(self) -> None:
        """Before a step: clear the critic's gradients if the model's were cleared, and check that it is updated."""
        # `model.zero_grad()`, which Trainer calls, cannot reach the critic. Its gradients would pile up, and after one
        # overflow a GradScaler would skip every step.
        if not any(parameter.grad is not None and parameter.grad.any() for parameter in self._trained):
            self._critic.zero_grad()
        if self._witnesses:
            model_moved, critic_moved = (not torch.equal(now, then.to(now)) for now, then in self._witnesses)
            self._missed = 0 if critic_moved else self._missed + model_moved
            self._witnesses = []
        if self._missed >= _UPDATES_MISSED:
            raise ValueError(
                "the model is being updated but InfoBERT's critic is not: pass the optimiser that the loop steps to "
                "attach(model, optimizer)"
            )
