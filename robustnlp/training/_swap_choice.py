"""Which words to swap for which synonyms: in C for CPU tensors, in PyTorch operations for the others.

csrc/core/training/swaps.h has the rule.
"""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from robustnlp import _core
from robustnlp.training import _ascent

Indices = NDArray[np.int64]

NO_SWAP = -1


class Options(NamedTuple):
    """The words of a batch that have synonyms. A word's options are the word itself, and then its synonyms."""

    places: Indices
    """For each word: its example, its first token, and the token after its last."""
    first_options: Indices
    """Each word's first option, and then the number of options."""
    first_tokens: Indices
    """Each option's first place in `tokens`, and then the length of that."""
    tokens: Indices


@torch.no_grad()
def choose_swaps(options: Options, budgets: Indices, gradient: Tensor, embeddings: Tensor) -> Indices:
    """Each word's option, or NO_SWAP. `budgets` has the most words to swap in each example."""
    chosen = np.full(len(options.places), NO_SWAP, dtype=np.int64)
    if not len(chosen):
        return chosen
    if options.tokens.max() >= len(embeddings):
        raise ValueError("the tokenizer has tokens that the model's embeddings lack: give the model's own tokenizer")
    if not _ascent.runs_in_core(embeddings) or embeddings.dtype != torch.float32:
        return _choose_in_torch(options, budgets, gradient, embeddings)
    _core.choose_swaps(
        gradient.contiguous().numpy(), embeddings.detach().contiguous().numpy(), budgets, *options, chosen
    )
    return chosen


def _choose_in_torch(options: Options, budgets: Indices, gradient: Tensor, embeddings: Tensor) -> Indices:
    """It waits for the device once, for the answer."""

    def moved(indices: Indices) -> Tensor:
        return torch.from_numpy(indices).to(gradient.device)

    def sums(rows: Tensor, counts: Indices) -> Tensor:
        """Of runs of rows. Unlike index_add, it adds in the same order every time."""
        return nn.functional.embedding_bag(
            torch.arange(len(rows), device=rows.device), rows.float(), moved(counts.cumsum() - counts), mode="sum"
        )

    examples, starts, ends = options.places.T
    option_counts, token_counts = np.diff(options.first_options), np.diff(options.first_tokens)
    word_of_token, word_of_option = (np.repeat(np.arange(len(examples)), n) for n in (ends - starts, option_counts))
    positions = starts[word_of_token] + _places_in_groups(word_of_token)
    word_gradients = sums(gradient[moved(examples[word_of_token]), moved(positions)], ends - starts)
    vectors = sums(embeddings[moved(options.tokens)], token_counts) / moved(token_counts)[:, None]
    scores = (vectors * word_gradients[moved(word_of_option)]).sum(1)
    gains = (scores - scores[moved(options.first_options[word_of_option])]).nan_to_num(0.0, 0.0, 0.0)

    by_word = gains.new_zeros(len(examples), int(option_counts.max()))
    by_word[moved(word_of_option), moved(_places_in_groups(word_of_option))] = gains
    best_gains, best = by_word.max(1)
    slots = moved(examples), moved(_places_in_groups(examples))
    by_example = gains.new_zeros(gradient.shape[:2])
    by_example[slots] = best_gains
    ranks = by_example.argsort(dim=1, descending=True, stable=True).argsort(dim=1)[slots]
    is_taken = (best_gains > 0) & (ranks < moved(budgets[examples]))
    return torch.where(is_taken, moved(options.first_options[:-1]) + best, NO_SWAP).cpu().numpy()


def _places_in_groups(groups: Indices) -> Indices:
    """For ascending numbers, how many equal ones come before each."""
    return np.arange(len(groups)) - np.searchsorted(groups, groups)
