"""One block of text as a masked language model revises it."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from robustnlp.decoders._masked_model import Question
from robustnlp.encoding._decoder import Block


class Rules(NamedTuple):
    """They were chosen on 400 sentences held out of SST-2's training set."""

    passes: int = 3
    """Each masks every so-manyth open word."""
    ngram_weight: float = 0.6
    """Of the n-gram decoder's log-probability, beside the language model's."""
    settled: float = 0.99
    """A word of which the n-gram decoder is this sure is not open."""


class Draft:
    """It starts from the n-gram decoder's likeliest word at each place."""

    def __init__(self, block: Block, rules: Rules, confidence: float, tokenize: Callable[[str], list[int]]) -> None:
        self._rules, self._least_score = rules, math.log(confidence) if confidence else -math.inf
        self._probabilities = [np.maximum(piece.probabilities, 1e-300) for piece in block]
        self._chosen = [int(probabilities.argmax()) for probabilities in self._probabilities]
        self._is_doubtful = [len(piece.options) > 1 and max(piece.probabilities) < confidence for piece in block]
        self._tokens = []
        space = ""
        for piece in block:
            # To RoBERTa and its like, a space is a part of the next word.
            self._tokens.append([tokenize((space + option).rstrip(" ")) for option in piece.options])
            space = " " if piece.options[0].endswith(" ") else ""
        # One mask stands for one token, so longer words keep the probability that the n-gram decoder gave them.
        self._short = [[i for i, tokens in enumerate(options) if len(tokens) == 1] for options in self._tokens]
        self._open = [
            place
            for place, probabilities in enumerate(self._probabilities)
            if len(self._short[place]) > 1 and probabilities.max() < rules.settled
        ]

    @property
    def choices(self) -> tuple[int | None, ...]:
        return tuple(
            None if doubtful else index for index, doubtful in zip(self._chosen, self._is_doubtful, strict=True)
        )

    def questions(self, turn: int, mask_id: int, room: int) -> list[tuple[Question, list[int]]]:
        """A pass's questions, each with the places that it asks about. There is one, unless the block is too long."""
        masked = set(self._open[turn :: self._rules.passes])
        tokens: list[int] = []
        windows: dict[int, list[tuple[int, int]]] = {}
        for place, options in enumerate(self._tokens):
            if place in masked:
                windows.setdefault(len(tokens) // room, []).append((place, len(tokens) % room))
            tokens += [mask_id] if place in masked else options[self._chosen[place]]
        return [
            (
                Question(
                    tokens[window * room : (window + 1) * room],
                    [(position, [self._tokens[place][i][0] for i in self._short[place]]) for place, position in masks],
                ),
                [place for place, _ in masks],
            )
            for window, masks in windows.items()
        ]

    def revise(self, places: Sequence[int], logits: Sequence[NDArray[np.float64]]) -> float:
        """Choose again at these places. Returns the least margin by which anything was decided."""
        margin = np.inf
        for place, short_logits in zip(places, logits, strict=True):
            scores, short = np.log(self._probabilities[place]), self._short[place]
            joint = short_logits + self._rules.ngram_weight * scores[short]
            scores[short] = joint - np.logaddexp.reduce(joint) + np.logaddexp.reduce(scores[short])
            if not np.isfinite(scores).all():
                raise ValueError("the decoder's language model gave scores that are not finite")
            # Two longer words' scores owe nothing to the model, so a tie between them is no doubt.
            self._chosen[place] = best = int(scores.argmax())
            rivals = np.delete(scores, best) if best in short else scores[short]
            self._is_doubtful[place] = bool(scores[best] < self._least_score)
            margin = min(margin, scores[best] - rivals.max(), abs(scores[best] - self._least_score))
        return float(margin)
