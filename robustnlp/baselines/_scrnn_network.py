"""The semi-character network of Sakaguchi et al. (2017), which learns to undo the typos of Pruthi et al. (2019)."""

import collections
import copy
import dataclasses
import itertools
import string
from collections.abc import Sequence
from random import Random

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils import rnn
from tqdm.auto import trange

from robustnlp.data._split import Part, split

Sentence = Sequence[str]

_BLOCK_TOKENS = 2048
_OUTPUT_ROWS = 256
_ACCELERATOR_SCALE = 16
_ALPHABET_SIZE = 70
_HIDDEN = 50
_MOST_HELD_OUT = 500

_KEYBOARD = ("qwertyuiop", "asdfghjkl", "zxcvbnm")
_KEYS = {(row, column): key for row, keys in enumerate(_KEYBOARD) for column, key in enumerate(keys)}
_NEIGHBOURS = {
    key: [
        _KEYS[at] for at in ((row - 1, column), (row + 1, column), (row, column - 1), (row, column + 1)) if at in _KEYS
    ]
    for (row, column), key in _KEYS.items()
}


class Network(nn.Module):
    """Classifies each token as one of `words` or, in its last class, as any other word. Padding has no class."""

    def __init__(self, alphabet: str, words: Sequence[str], hidden: int) -> None:
        super().__init__()
        self.alphabet, self.words = alphabet, tuple(words)
        self._columns = {character: column for column, character in enumerate(alphabet)}
        self.lstm = nn.LSTM(3 * len(alphabet), hidden, bidirectional=True)
        self.output = nn.Linear(2 * hidden, len(words) + 1)

    def features(self, tokens: Sequence[str]) -> Tensor:
        """For each token: its first character, the counts of its inner ones, and its last."""
        size = len(self.alphabet)
        cells = [
            (3 * row + group) * size + self._columns[character]
            for row, token in enumerate(tokens)
            for group, characters in enumerate((token[0], token[1:-1], token[-1]))
            for character in characters
            if character in self._columns
        ]
        counts = np.bincount(np.array(cells, dtype=np.int64), minlength=len(tokens) * 3 * size)
        return torch.from_numpy(counts.astype(np.float32).reshape(len(tokens), 3 * size))

    def states(self, sentences: Sequence[Sentence]) -> Tensor:
        """A row for each token of each sentence, in order. No sentence may be empty."""
        features = self.features([token for sentence in sentences for token in sentence])
        packed = rnn.pack_sequence(list(features.split(list(map(len, sentences)))), enforce_sorted=False)
        packed = packed.to(self.output.weight.device)  # type: ignore[arg-type]
        padded, lengths = rnn.pad_packed_sequence(self.lstm(packed)[0], batch_first=True)
        return padded[torch.arange(padded.shape[1]) < lengths[:, None]]

    @torch.no_grad()
    def read(self, sentences: Sequence[Sentence]) -> list[list[str | None]]:
        """The word that each token is taken for, or None if it is none of `words`."""
        names, found = (*self.words, None), []
        device = self.output.weight.device
        scale = 1 if device.type == "cpu" else _ACCELERATOR_SCALE
        with torch.autocast(device.type, enabled=False):
            for block in _blocks([sentence for sentence in sentences if sentence], scale * _BLOCK_TOKENS):
                for states in self.states(block).split(scale * _OUTPUT_ROWS):
                    logits = self.output(states)
                    # NumPy's argmax is several times as fast as PyTorch's on a CPU.
                    found += (logits.numpy() if logits.is_cpu else logits).argmax(1).tolist()
        classes = iter(found)
        return [[names[index] for index in itertools.islice(classes, len(sentence))] for sentence in sentences]


def _blocks(sentences: list[Sentence], most_tokens: int) -> list[list[Sentence]]:
    """Groups neighbouring sentences so that each group, padded to its longest, has at most `most_tokens` tokens."""
    blocks: list[list[Sentence]] = []
    longest = 0
    for sentence in sentences:
        longest = max(longest, len(sentence))
        if not blocks or longest * (len(blocks[-1]) + 1) > most_tokens:
            blocks.append([])
            longest = len(sentence)
        blocks[-1].append(sentence)
    return blocks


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
    training, held_out = _split(sentences, recipe.seed)
    counts = collections.Counter(token for sentence in training for token in sentence)
    characters = collections.Counter("".join(counts.elements()))
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(recipe.seed % 2**64)
        alphabet = "".join(character for character, _ in characters.most_common(_ALPHABET_SIZE))
        network = Network(alphabet, [word for word, _ in counts.most_common(recipe.size)], _HIDDEN).to(device)
    optimizer = torch.optim.Adam(network.parameters(), lr=recipe.learning_rate)
    questions = _noised_sentences(held_out, random)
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


def _split(sentences: Sequence[Sentence], seed: int) -> tuple[list[Sentence], list[Sentence]]:
    training, held_out = split(list(map(" ".join, sentences)), None, [Part(0.1, _MOST_HELD_OUT)], seed)
    if not held_out:
        raise ValueError("an scRNN needs at least two different texts with words: one to learn from and one to check")
    return [sentences[row] for row in training], [sentences[row] for row in held_out]


def _noised_sentences(sentences: Sequence[Sentence], random: Random) -> list[Sentence]:
    return [[noised(token, random) for token in sentence] for sentence in sentences]


@torch.enable_grad()
def _epoch(
    network: Network, optimizer: torch.optim.Optimizer, sentences: list[Sentence], batch_size: int, random: Random
) -> None:
    classes = {word: index for index, word in enumerate(network.words)}
    for start in range(0, len(sentences), batch_size):
        batch = sentences[start : start + batch_size]
        logits = network.output(network.states(_noised_sentences(batch, random)))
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


def noised(token: str, random: Random) -> str:
    """The token with one typo, of four equally likely kinds. A token that is too short for that kind is unchanged."""
    operation, shortest = random.choice(((_swap, 4), (_drop, 5), (_add, 3), (_key, 3)))
    return operation(token, random) if len(token) >= shortest else token


def _swap(token: str, random: Random) -> str:
    at = random.randrange(1, len(token) - 2)
    return token[:at] + token[at + 1] + token[at] + token[at + 2 :]


def _drop(token: str, random: Random) -> str:
    at = random.randrange(1, len(token) - 1)
    return token[:at] + token[at + 1 :]


def _add(token: str, random: Random) -> str:
    at = random.randrange(1, len(token))
    return token[:at] + random.choice(string.ascii_lowercase) + token[at:]


def _key(token: str, random: Random) -> str:
    at = random.randrange(1, len(token) - 1)
    return token[:at] + random.choice(_NEIGHBOURS.get(token[at], [token[at]])) + token[at + 1 :]
