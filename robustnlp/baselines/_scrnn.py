"""The scRNN typo corrector."""

import copy
import itertools
import math
import numbers
import re
from collections.abc import Iterable, Iterator
from typing import Any, Self, overload

from robustnlp._devices import choose_device
from robustnlp._files import PathLike
from robustnlp._texts import Input, as_batch, as_inputs, as_text, as_whole_number, from_parts, parts_of
from robustnlp.baselines import _file, _training
from robustnlp.models._scorer import BatchCorrector

_BACKOFFS = ("neutral", "pass-through", "background")
_NEUTRAL_WORD = "a"
_TOKEN = re.compile(r"\S+")


class ScRNN(BatchCorrector):
    """The word recogniser of Pruthi et al. (2019): an LSTM that reads each token's ends and its bag of inner letters.

    Make one with `train` or `load`. It is a function from text to text, so ``Classifier(corrector=scrnn)`` puts it in
    front of a model. It writes lower case, keeps the spaces, and certifies nothing.
    """

    def __init__(self, content: _file.Content) -> None:
        if not isinstance(content, _file.Content):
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
            device: Where to train. By default, on a GPU if there is one. The result is on the CPU: see `to`.
            progress: Whether to show a progress bar.
        """
        _check_backoff(backoff, _is_given(background))
        if not isinstance(learning_rate, numbers.Real) or not 0 < learning_rate < math.inf:
            raise ValueError(f"learning_rate must be a number above 0, not {learning_rate!r}")
        counts = {"size": size, "epochs": epochs, "patience": patience, "batch_size": batch_size}
        recipe = _training.Recipe(
            **{name: as_whole_number(value, name, 1) for name, value in counts.items()},
            learning_rate=float(learning_rate),
            seed=as_whole_number(seed, "seed", 0),
        )
        sentences = [tokens for item in as_batch(texts) if (tokens := _tokens(item))]
        network, errors = _training.train(sentences, recipe, choose_device(device), progress)
        return cls(_file.Content((network,), "neutral", tuple(errors))).with_backoff(backoff, background)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read what `save` wrote."""
        return cls(_file.read(path))

    def save(self, path: PathLike) -> None:
        """Write one safetensors file, with the back-off and any background network."""
        _file.write(self._content, path)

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
            return self._correct_inputs([as_text(texts, "the text")])[0]
        return self._correct_inputs(as_inputs(texts))

    def __repr__(self) -> str:
        return f"<{self._description}>"

    @property
    def _description(self) -> str:
        words = len(self._content.networks[0].words)
        return f"ScRNN of {words:,} words, {self.backoff} back-off ({self._content.checksum})"

    def _correct_inputs(self, inputs: list[Input]) -> list[Input]:
        sentences = list(map(_tokens, inputs))
        first, *others = self._content.networks
        found = first.read(sentences)
        for background in others:
            unsure = [index for index, words in enumerate(found) if None in words]
            for index, guesses in zip(unsure, background.read([sentences[index] for index in unsure]), strict=True):
                found[index] = [word or guess for word, guess in zip(found[index], guesses, strict=True)]
        pairs = zip(itertools.chain(*found), itertools.chain(*sentences), strict=True)
        written = (word or (_NEUTRAL_WORD if self.backoff == "neutral" else token) for word, token in pairs)
        return [_rewritten(item, written) for item in inputs]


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
