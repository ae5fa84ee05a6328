"""InfoBERT's two regularisers, and its choice of tokens."""

import math

import torch
from torch import Tensor, nn

_CRITIC_WIDTH = 300


def new_critic(token_width: int, summary_width: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(token_width + summary_width, _CRITIC_WIDTH), nn.ReLU(), nn.Linear(_CRITIC_WIDTH, 1), nn.Softplus()
    )


def bottleneck(tokens: Tensor) -> Tensor:
    """The CLUB upper bound in closed form: the mean of ½‖t_j − t_k‖² over all ordered pairs is the total variance."""
    return (tokens - tokens.mean(0)).square().sum(1).mean()


def anchors(gradient: Tensor, mask: Tensor, quantiles: tuple[float, float]) -> Tensor:
    """Marks each example's tokens whose gradient norm ranks between the quantiles: not useless, and not fragile."""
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
