"""Decoding with a pretrained masked language model."""

import functools
import math
import os
import re
import threading
from collections import OrderedDict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray

from robustnlp._devices import choose_device
from robustnlp._files import PathLike
from robustnlp.encoding.decoders._decoder import Block, Decoder, Piece
from robustnlp.encoding.decoders._masked_model import MaskedModel, Pin, Question

# A copy of the model in a folder of this name, beside an encoder's file, is used in place of the named one.
_LOCAL_COPY = "decoder_model"
# Batch mates, threads and devices move a score by about 1e-5 in float32.
_CLOSE_CALL = 2e-3
_REMEMBERED_BLOCKS = 8192
_BLOCKS_AT_ONCE = 2048
_MOST_PASSES = 64
_STORED_TYPES = {"name": str, "sha256": str, "logits": list, "passes": int, "ngram_weight": float, "settled": float}


class Rules(NamedTuple):
    """They were chosen on 400 sentences held out of SST-2's training set."""

    passes: int = 3
    """With three passes, each masks every third open word."""
    ngram_weight: float = 0.6
    """The weight of the n-gram decoder's log-probability, beside the language model's."""
    settled: float = 0.99
    """A word of which the n-gram decoder is this sure is not open."""


class Draft:
    """One block of text as the language model revises it. It starts from the n-gram decoder's likeliest words."""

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


class NeuralDecoder(Decoder):
    """Revises the n-gram decoder's words with a masked language model, in three passes over each text.

    An encoder's file holds the model's name and a hash of its weights and tokenizer, and loads with no other model. A
    close call is worked out again alone and in float64, so a text's words do not depend on its batch mates.

    Args:
        name: A Hugging Face model's name or folder, such as ``"FacebookAI/roberta-base"``.
        device: By default a GPU, if there is one. DataLoader workers use the CPU.
    """

    _model: MaskedModel | None

    def __init__(self, name: PathLike, *, device: str | None = None) -> None:
        if not isinstance(name, str | os.PathLike):
            raise ValueError(f"NeuralDecoder takes a model's name or folder, not a {type(name).__name__}")
        place = os.path.abspath(name) if os.path.isdir(name) else os.fspath(name)
        choose_device(device)
        model = MaskedModel(place)
        self.__setstate__((place, tuple(model.pin()), tuple(Rules()), place, device))
        self._model = model

    def __init_subclass__(cls) -> None:
        raise TypeError(
            "an encoder's file could not tell a subclass from NeuralDecoder: subclass Decoder, and call one"
        )

    @property
    def name(self) -> str:
        return self._name

    def choose(self, pieces: Sequence[Piece]) -> Sequence[int | None]:
        block = tuple(Piece(tuple(options), tuple(chances)) for options, chances in pieces)
        return list(self._choose_all([block], 0.0)[0])

    def __repr__(self) -> str:
        return f"NeuralDecoder({self._name!r})"

    def __getstate__(self) -> tuple[Any, ...]:
        return self._name, tuple(self._pin), tuple(self._rules), self._place, self._device

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self._name: str = state[0]
        self._pin, self._rules, self._place, self._device = Pin(*state[1]), Rules(*state[2]), state[3], state[4]
        self._model = None
        self._remembered: OrderedDict[tuple[Block, float], tuple[int | None, ...]] = OrderedDict()
        self._lock, self._process = threading.Lock(), os.getpid()
        self._was_forked = False

    @classmethod
    def _from_stored(cls, stored: dict[str, Any]) -> Self:
        if not (
            {key: type(value) for key, value in stored.items()} == _STORED_TYPES
            and re.fullmatch("[0-9a-f]{64}", stored["sha256"])
            and all(type(logit) is float for logit in stored["logits"])
            and 1 <= stored["passes"] <= _MOST_PASSES
            and 0 <= stored["ngram_weight"] <= 100
            and 0 <= stored["settled"] <= 1
        ):
            raise ValueError("its decoder is malformed")
        decoder = cls.__new__(cls)
        rules = tuple(stored[field] for field in Rules._fields)
        decoder.__setstate__((stored["name"], (stored["sha256"], tuple(stored["logits"])), rules, stored["name"], None))
        return decoder

    def _stored(self) -> dict[str, Any]:
        return {
            "name": self._name,
            "sha256": self._pin.sha256,
            "logits": list(self._pin.logits),
            **self._rules._asdict(),
        }

    def _open(self, folder: str) -> None:
        if os.path.isdir(local := os.path.join(folder, _LOCAL_COPY)):
            self._place = os.path.abspath(local)
        self._loaded()

    @property
    def _description(self) -> str:
        return f"{self._name} as its decoder"

    def _loaded(self) -> MaskedModel:
        if self._model is None:
            cure = (
                f"save the right one, with its tokenizer, in a folder named {_LOCAL_COPY}, inside the defended "
                "model's folder or, if there is none, beside the encoder's file"
            )
            try:
                model = MaskedModel(self._place)
            except ValueError as error:
                raise ValueError(f"{error}: {cure}") from error
            if not model.pin().matches(self._pin):
                raise ValueError(f"{self._place} is not the language model that the encoder was built with: {cure}")
            self._model = model
        return self._model

    def _choose_all(self, blocks: Sequence[Block], confidence: float) -> list[Sequence[int | None]]:
        if self._process != os.getpid():  # Another thread may have held the lock at the fork.
            self._lock, self._process, self._was_forked = threading.Lock(), os.getpid(), True
        with self._lock:
            known = {block: self._remembered.pop((block, confidence), None) for block in blocks}
            new = [block for block in blocks if known[block] is None]
            for start in range(0, len(new), _BLOCKS_AT_ONCE):
                some = new[start : start + _BLOCKS_AT_ONCE]
                known.update(zip(some, self._decode(some, confidence), strict=True))
            answers = {(block, confidence): chosen for block, chosen in known.items() if chosen is not None}
            self._remembered.update(answers)
            while len(self._remembered) > _REMEMBERED_BLOCKS:
                self._remembered.popitem(last=False)
        return [answers[block, confidence] for block in blocks]

    def _decode(self, blocks: list[Block], confidence: float) -> list[tuple[int | None, ...]]:
        model = self._loaded()
        # CUDA does not survive a fork, and each worker would hold a copy of the model on the GPU.
        in_worker = self._was_forked or torch.utils.data.get_worker_info() is not None
        device = choose_device("cpu" if in_worker else self._device)
        tokenize = functools.cache(model.tokens)
        drafts = [Draft(block, self._rules, confidence, tokenize) for block in blocks]
        for turn in range(self._rules.passes):
            asked = [(draft, *entry) for draft in drafts for entry in draft.questions(turn, model.mask_id, model.room)]
            answers = model.logits([question for _, question, _ in asked], device, precise=False)
            for (draft, question, places), logits in zip(asked, answers, strict=True):
                if draft.revise(places, logits) < _CLOSE_CALL:
                    draft.revise(places, model.logits([question], device, precise=True)[0])
        return [draft.choices for draft in drafts]


# Pickles name a class by its module, and must outlive any rearrangement of the private ones.
NeuralDecoder.__module__ = "robustnlp"
