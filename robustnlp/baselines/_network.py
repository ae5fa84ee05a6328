"""The semi-character network of Sakaguchi et al. (2017)."""

import itertools
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils import rnn

Sentence = Sequence[str]

_BLOCK_TOKENS = 2048
_OUTPUT_ROWS = 256
_ACCELERATOR_SCALE = 16


class Network(nn.Module):
    """Its classes are the `words`, and then one for any other. Nothing is padded, so there is no class for that."""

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
    """Runs of sentences that are small even when padded to their longest."""
    blocks: list[list[Sentence]] = []
    longest = 0
    for sentence in sentences:
        longest = max(longest, len(sentence))
        if not blocks or longest * (len(blocks[-1]) + 1) > most_tokens:
            blocks.append([])
            longest = len(sentence)
        blocks[-1].append(sentence)
    return blocks
