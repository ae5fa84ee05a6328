"""Decoding with a pretrained masked language model."""

import functools
import os
import re
import threading
from collections import OrderedDict
from collections.abc import Sequence
from typing import Any, Self

import torch

from robustnlp._devices import choose_device
from robustnlp._files import PathLike
from robustnlp.decoders._draft import Draft, Rules
from robustnlp.decoders._masked_model import MaskedModel, Pin
from robustnlp.encoding._decoder import Block, Decoder, Piece

# A copy of the model in a folder of this name, beside an encoder's file, is used in place of the named one.
_LOCAL_COPY = "decoder_model"
# Batch mates, threads and devices move a score by about 1e-5 in float32.
_CLOSE_CALL = 2e-3
_REMEMBERED_BLOCKS = 8192
_BLOCKS_AT_ONCE = 2048
_MOST_PASSES = 64
_STORED_TYPES = {"name": str, "sha256": str, "logits": list, "passes": int, "ngram_weight": float, "settled": float}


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
            cure = f"save the right one, with its tokenizer, in a folder named {_LOCAL_COPY} beside the encoder's file"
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
