"""Training an scRNN."""

import collections
import copy
import dataclasses
import math
from collections.abc import Sequence
from random import Random

import torch
from tqdm.auto import trange

from robustnlp.baselines._network import Network, Sentence
from robustnlp.baselines._noise import noised

_ALPHABET_SIZE = 70
_HIDDEN = 50
_MOST_HELD_OUT = 500


@dataclasses.dataclass(frozen=True, kw_only=True)
class Recipe:
    size: int
    epochs: int
    patience: int
    batch_size: int
    learning_rate: float
    seed: int


def train(
    sentences: Sequence[Sentence], recipe: Recipe, device: torch.device, progress: bool
) -> tuple[Network, list[float]]:
    """The network of the best epoch, and each epoch's word error rate on noised sentences that were held out."""
    random = Random(recipe.seed)
    training, held_out = _split(sentences, random)
    counts = collections.Counter(token for sentence in training for token in sentence)
    characters = collections.Counter("".join(counts.elements()))
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(recipe.seed % 2**64)
        alphabet = "".join(character for character, _ in characters.most_common(_ALPHABET_SIZE))
        network = Network(alphabet, [word for word, _ in counts.most_common(recipe.size)], _HIDDEN).to(device)
    optimizer = torch.optim.Adam(network.parameters(), lr=recipe.learning_rate)
    questions = _noised(held_out, random)
    errors: list[float] = []
    best = {}
    with trange(recipe.epochs, desc="training the scRNN", unit=" epochs", disable=not progress) as bar:
        for epoch in bar:
            _epoch(network, optimizer, random.sample(training, len(training)), recipe.batch_size, random)
            errors.append(_error_rate(network, questions, held_out))
            bar.set_postfix_str(f"word error rate {errors[-1]:.1%}", refresh=False)
            best_epoch = errors.index(min(errors))
            if best_epoch == epoch:
                best = copy.deepcopy(network.state_dict())
            elif epoch - best_epoch >= recipe.patience:
                break
    network.load_state_dict(best)
    return network.cpu(), errors


def _split(sentences: Sequence[Sentence], random: Random) -> tuple[list[Sentence], list[Sentence]]:
    """A sentence that is held out is held out with all its repeats."""
    distinct = list(dict.fromkeys(map(tuple, sentences)))
    if len(distinct) < 2:
        raise ValueError("an scRNN needs at least two different texts with words: one to learn from and one to check")
    held_out: list[Sentence] = list(random.sample(distinct, min(_MOST_HELD_OUT, math.ceil(len(distinct) / 10))))
    barred = set(held_out)
    return [sentence for sentence in sentences if tuple(sentence) not in barred], held_out


def _noised(sentences: Sequence[Sentence], random: Random) -> list[Sentence]:
    return [[noised(token, random) for token in sentence] for sentence in sentences]


@torch.enable_grad()
def _epoch(
    network: Network, optimizer: torch.optim.Optimizer, sentences: list[Sentence], batch_size: int, random: Random
) -> None:
    classes = {word: index for index, word in enumerate(network.words)}
    for start in range(0, len(sentences), batch_size):
        batch = sentences[start : start + batch_size]
        logits = network.output(network.states(_noised(batch, random)))
        targets = [classes.get(token, len(classes)) for sentence in batch for token in sentence]
        loss = torch.nn.functional.cross_entropy(logits, torch.tensor(targets, device=logits.device))
        if not loss.isfinite():
            raise ValueError("the scRNN's loss is not finite: lower learning_rate")
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()


def _error_rate(network: Network, questions: list[Sentence], sentences: list[Sentence]) -> float:
    """A word outside the vocabulary is always an error."""
    pairs = [pair for both in zip(network.read(questions), sentences, strict=True) for pair in zip(*both, strict=True)]
    return sum(found != word for found, word in pairs) / len(pairs)
