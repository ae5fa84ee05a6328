"""The scRNN typo corrector, which is stored as one safetensors file of weights with a JSON header."""

import copy
import itertools
import json
import math
import numbers
import os
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple, Self, overload

import safetensors.torch
import torch

from robustnlp._devices import choose_device
from robustnlp._files import PathLike, replacing
from robustnlp._texts import Input, as_batch, as_inputs, as_text, as_whole_number, from_parts, parts_of
from robustnlp.baselines._scrnn_network import Network, Recipe, train
from robustnlp.models._scorer import corrected, describe_corrector

_BACKOFFS = ("neutral", "pass-through", "background")
_NEUTRAL_WORD = "a"
_TOKEN = re.compile(r"\S+")
_KEY = "robustnlp scRNN"
_VERSION = 1


class Content(NamedTuple):
    """All that an scRNN holds. The first network corrects, and a second, if there is one, is its background."""

    networks: tuple[Network, ...]
    backoff: str
    error_rates: tuple[float, ...]

    def describe(self) -> str:
        words, checksum = len(self.networks[0].words), _checksum(*_flattened(self))
        return f"ScRNN of {words:,} words, {self.backoff} back-off ({checksum})"

    def correct(self, inputs: list[Input]) -> list[Input]:
        sentences = list(map(_tokens, inputs))
        first, *others = self.networks
        found = first.read(sentences)
        for background in others:
            unsure = [index for index, words in enumerate(found) if None in words]
            for index, guesses in zip(unsure, background.read([sentences[index] for index in unsure]), strict=True):
                found[index] = [word or guess for word, guess in zip(found[index], guesses, strict=True)]
        pairs = zip(itertools.chain(*found), itertools.chain(*sentences), strict=True)
        written = (word or (_NEUTRAL_WORD if self.backoff == "neutral" else token) for word, token in pairs)
        return [_rewritten(item, written) for item in inputs]


class ScRNN:
    """The word recogniser of Pruthi et al. (2019): an LSTM that reads each token's ends and its bag of inner letters.

    Make one with `train` or `load`. It is a function from text to text, so ``Classifier(corrector=scrnn)`` puts it in
    front of a model. It writes lower case, keeps the spaces, and certifies nothing.
    """

    def __init__(self, content: Content) -> None:
        if not isinstance(content, Content):
            raise ValueError("make an ScRNN with ScRNN.train(texts) or ScRNN.load(path)")
        _check_backoff(content.backoff, len(content.networks) > 1)
        self._content = content

    @classmethod
    def train(
        cls,
        texts: Iterable[Any],
        *,
        backoff: str = "neutral",
        background: "ScRNN | None" = None,
        size: int = 9998,
        epochs: int = 100,
        patience: int = 25,
        batch_size: int = 32,
        learning_rate: float = 1e-3,
        seed: int = 0,
        device: str | None = None,
        progress: bool = True,
    ) -> Self:
        """Learn to undo random typos in clean texts. A tenth of them, up to 500, are held out to choose the epoch.

        Args:
            texts: Clean texts, or pairs.
            backoff: See `with_backoff`.
            background: See `with_backoff`.
            size: How many of the most frequent words it can write.
            epochs: The most passes over the texts.
            patience: How many epochs without a gain end the training.
            batch_size: Texts in one step of Adam.
            learning_rate: Adam's.
            seed: Fixes the held-out texts, the first weights, the order and the typos.
            device: Where to train. By default, on a CUDA GPU if there is one. The result is on the CPU: see `to`.
            progress: Whether to show a progress bar.
        """
        _check_backoff(backoff, _is_given(background))
        if not isinstance(learning_rate, numbers.Real) or not 0 < learning_rate < math.inf:
            raise ValueError(f"learning_rate must be a number above 0, not {learning_rate!r}")
        counts = {"size": size, "epochs": epochs, "patience": patience, "batch_size": batch_size}
        recipe = Recipe(
            **{name: as_whole_number(value, name, 1) for name, value in counts.items()},
            learning_rate=float(learning_rate),
            seed=as_whole_number(seed, "seed", 0),
        )
        sentences = [tokens for item in as_batch(texts) if (tokens := _tokens(item))]
        network, errors = train(sentences, recipe, choose_device(device), progress)
        return cls(Content((network,), "neutral", tuple(errors))).with_backoff(backoff, background)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read what `save` wrote."""
        return cls(_read(path))

    def save(self, path: PathLike) -> None:
        """Write one safetensors file, with the back-off and any background network."""
        header, tensors = _flattened(self._content)
        stored = {"version": _VERSION, "checksum": _checksum(header, tensors), "content": header}
        with replacing(path) as stream:
            stream.write(safetensors.torch.save(tensors, {_KEY: json.dumps(stored)}))

    def with_backoff(self, backoff: str, background: "ScRNN | None" = None) -> Self:
        """The same network, with another answer for a token that it takes for no word of its own.

        ``"neutral"`` writes ``a``. ``"pass-through"`` copies the token, which is best on clean text and lets typos
        through. ``"background"`` asks `background`, an `ScRNN` of a larger corpus, and copies what that does not know.
        """
        _check_backoff(backoff, _is_given(background))
        networks = self._content.networks[:1] + (() if background is None else background._content.networks[:1])
        return type(self)(self._content._replace(networks=networks, backoff=backoff))

    def to(self, device: str) -> Self:
        """A copy that corrects on this device. Under attack, a corrector reads far more text than its classifier."""
        networks = tuple(copy.deepcopy(network).to(choose_device(device)) for network in self._content.networks)
        return type(self)(self._content._replace(networks=networks))

    @property
    def backoff(self) -> str:
        return self._content.backoff

    @property
    def error_rates(self) -> tuple[float, ...]:
        """Each epoch's word error rate on held-out texts with typos. The weights are those of the lowest."""
        return self._content.error_rates

    @overload
    def __call__(self, texts: str) -> str: ...
    @overload
    def __call__(self, texts: Iterable[Any]) -> list[Any]: ...
    def __call__(self, texts: Any) -> Any:
        """Correct a text, or a collection of texts and pairs. A pair is read as one sequence."""
        if isinstance(texts, str):
            return self._content.correct([as_text(texts, "the text")])[0]
        return self._content.correct(as_inputs(texts))

    def __repr__(self) -> str:
        return f"<{self._content.describe()}>"


@corrected.register
def _corrected(scrnn: ScRNN, inputs: list[Input]) -> list[Input]:
    """A classifier hands an scRNN whole batches, so that it reads a pair as one sequence."""
    return scrnn._content.correct(inputs)


@describe_corrector.register
def _described(scrnn: ScRNN) -> str:
    return f"the corrector {scrnn._content.describe()}"


def _tokens(item: Input) -> list[str]:
    return [token.lower() for text in parts_of(item) for token in _TOKEN.findall(text)]


def _rewritten(item: Input, words: Iterator[str]) -> Input:
    return from_parts([_TOKEN.sub(lambda _: next(words), text) for text in parts_of(item)])


def _is_given(background: Any) -> bool:
    if background is not None and not isinstance(background, ScRNN):
        raise ValueError(f"background must be an ScRNN, not {background!r:.60}")
    return background is not None


def _check_backoff(backoff: Any, has_background: bool) -> None:
    if backoff not in _BACKOFFS:
        raise ValueError(f"backoff must be one of {list(_BACKOFFS)}, not {backoff!r:.60}")
    if has_background != (backoff == "background"):
        raise ValueError('backoff="background" and background=, an ScRNN of a larger corpus, go together')


def _read(path: PathLike) -> Content:
    name = os.fspath(path)
    with open(path, "rb"):
        pass  # For a missing or unreadable file, Python's own error names it.
    try:
        with safetensors.safe_open(name, "pt") as file:
            stored = json.loads(file.metadata()[_KEY])
            tensors = {key: file.get_tensor(key).clone() for key in file.keys()}  # noqa: SIM118
        if stored["version"] <= _VERSION:
            if stored["checksum"] != _checksum(stored["content"], tensors):
                raise ValueError("its checksum is wrong")
            return _built(stored["content"], tensors)
    except (safetensors.SafetensorError, ValueError, LookupError, TypeError, RuntimeError) as error:
        raise ValueError(f"{name} is damaged, or is not a saved scRNN ({error!r:.100})") from None
    raise ValueError(f"{name} has format {stored['version']}, newer than this robustnlp reads: upgrade it")


def _flattened(content: Content) -> tuple[dict[str, Any], dict[str, torch.Tensor]]:
    networks = [{"alphabet": network.alphabet, "words": network.words} for network in content.networks]
    state = torch.nn.ModuleList(content.networks).state_dict()
    tensors = {key: value.to("cpu", copy=True) for key, value in state.items()}
    return {"networks": networks, "backoff": content.backoff, "error_rates": content.error_rates}, tensors


def _built(header: dict[str, Any], tensors: dict[str, torch.Tensor]) -> Content:
    # On the meta device, the networks take no memory and draw no random numbers before their shapes are checked.
    with torch.device("meta"):
        networks = tuple(
            Network(network["alphabet"], network["words"], tensors[f"{index}.lstm.weight_hh_l0"].shape[1])
            for index, network in enumerate(header["networks"])
        )
    torch.nn.ModuleList(networks).load_state_dict(tensors, assign=True)
    if len(networks) != 1 + (header["backoff"] == "background"):
        raise ValueError("its networks are not those of its back-off")
    return Content(networks, header["backoff"], tuple(header["error_rates"]))


def _checksum(header: Mapping[str, Any], tensors: Mapping[str, torch.Tensor]) -> str:
    checksum = zlib.crc32(json.dumps(header, sort_keys=True).encode())
    for key in sorted(tensors):
        checksum = zlib.crc32(tensors[key].numpy().tobytes(), checksum)
    return f"{checksum:08x}"
