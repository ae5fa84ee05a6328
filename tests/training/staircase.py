"""Runs whose losses follow a script, for flood="auto"."""

import functools
import random

import torch
from torch import nn

BATCHES, ROWS = 16, 8
# On `stairs`, the level is a fifth above the third epoch's loss, and comes once 32 rows have confirmed the fourth.
LEVEL, FIRST_FLOODED = 0.3, 3 * BATCHES + 32 // ROWS


def stairs(time):
    """The loss halves where each epoch begins, as if the model did nothing but memorise."""
    return 0.5 ** int(time)


class Scripted(nn.Module):
    def __init__(self):
        super().__init__()
        self.words = nn.Embedding(256, 2)

    def forward(self, ids, loss):
        embedded = self.words(ids).sum()
        return embedded - embedded.detach() + loss


def play(adversary, curve, steps, part=slice(None), **options):
    """Each step's statistics. ``curve`` gives the loss after so many epochs. A rank takes ``part`` of a batch."""
    found, model = [], adversary._model
    for step in steps:
        epoch, at = divmod(step, BATCHES)
        order = random.Random(epoch).sample(range(BATCHES * ROWS), BATCHES * ROWS)
        ids, loss = torch.tensor(order[at * ROWS : (at + 1) * ROWS])[part, None], curve(step / BATCHES)
        found.append(adversary.backward(functools.partial(model, ids, loss), mask=ids >= 0, **options))
    return found
