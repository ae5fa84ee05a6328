"""The encoder."""

import dataclasses
import functools
import hashlib
import os
from collections.abc import Iterable, Mapping
from typing import Any, NoReturn, Self, cast, overload

from robustnlp._files import PathLike, replacing
from robustnlp._once import cached_property
from robustnlp._texts import Input, as_budget, as_input, as_inputs, as_text
from robustnlp.encoding import _build, _encoder_file, skeletons
from robustnlp.encoding._inspection import Explanation, Objective, explain, objective_of
from robustnlp.encoding._losses import warn_of_lost_words, warn_of_own_corpus
from robustnlp.encoding._reach import Reach
from robustnlp.encoding._readings import ObfuscationsReading, Reading
from robustnlp.encoding._stages import UNKNOWN, ClusterStages, Stages
from robustnlp.encoding.decoders._decoder import Decoder
from robustnlp.surfaces._surface import Surface
from robustnlp.surfaces._typos import Verbatim


class Encoder:
    """Maps each word, however it is misspelt, to one of a few representatives (Jones et al. 2020).

    One that is built for `Obfuscations` maps a whole text to its skeleton, and finds the words again in that.

    Make one with `build`, `from_clusters` or `load`. It never changes, so threads and processes can share it.
    """

    _stages: Stages

    def __init__(self, *_: Any, **__: Any) -> None:
        raise TypeError("make an encoder with Encoder.build(), Encoder.from_clusters() or Encoder.load()")

    @classmethod
    def build(
        cls,
        weights: Mapping[str, float] | None = None,
        *,
        corpus: Iterable[Any] | None = None,
        preset: str | None = None,
        language: str = "en",
        size: int = 100_000,
        surface: Surface | None = None,
        gamma: float | None = None,
        decoder: Decoder | str | _build.Default | None = _build.Default.DECODER,
        confidence: float | None = None,
        case: str = "lower",
        keep: Iterable[str] = (),
        vectors: Mapping[str, Any] | None = None,
        punctuated: bool | None = None,
        ends: bool = False,
        credit: str = "",
        threads: int | None = None,
    ) -> Self:
        """Cluster a lexicon.

        Args:
            weights: Words and their frequencies, on any scale. By default, wordfreq's for the language.
            corpus: The task's own texts or pairs, whose word frequencies are averaged with `weights`, and from which
                the decoder learns. Never the texts that you will report on.
            preset: ``"jones2020"`` for the paper's settings, which split on whitespace and have no decoder.
            language: A code such as ``"de"``. It chooses the word list, the attacker's letters and the fold.
            size: How many of the most frequent words make up the lexicon.
            surface: The attack to prepare for: ``ED1()``, the default, or any other built-in surface. With
                `Obfuscations`, leave out `preset`, `gamma`, `decoder`, `confidence`, `case` and `vectors`.
            gamma: From 0, which merges all words that share a typo, to 1, which merges none. By default 0.3; 0.4 for
                `ED1` with no weights, corpus or preset; 0.7 for substitutions;
                and 1 where the attacker may edit the ends of words, or only disguise them.
            decoder: What chooses a word from each cluster: ``"ngram"``, the default; a `NeuralDecoder`, which is slower
                and better; a `Decoder` of your own; or None, to write each cluster's most frequent word.
            confidence: A word to which the decoder gives a lower probability is written as unknown. By default 0.5
                with a corpus, and otherwise 0, which always guesses. For pairs the default is always 0.
            case: ``"lower"``, or ``"keep"`` to write Capitalised and UPPER-CASE words so, for a cased model.
            keep: Words that are never merged into a more frequent one. They are added to the lexicon if need be.
            vectors: Words and their vectors. Words that point the same way then merge more readily.
            punctuated: Under the whitespace split, add the words' likely forms with the corpus's punctuation, such as
                ``river,``, on top of `size`. It is the default for `ED1` with a corpus, and no weights or preset.
            ends: Keep an unknown word's first and last character, as in ``v[MASK]i``, so that a model can match a
                name across a pair. It is for `ED1` and `Permutation`, whose typos cannot change those.
            credit: Whom the words are owed to. It is stored in the encoder's file.
            threads: By default, every core. The result is the same for any number.
        """
        reading = _build.choose_reading(surface, preset, language)
        if isinstance(reading, ObfuscationsReading):
            skeletons.refuse_options(
                preset=preset, gamma=gamma, confidence=confidence, vectors=vectors, punctuated=punctuated or None
            )
            decoder = _build.choose_decoder(decoder, None, True)
            settings = _build.Settings(reading, 1.0, case, credit, decoder, 0.0, ends=ends)
            _build.thread_count(threads)
            return cls._holding(skeletons.build(reading, settings, weights, corpus, size, keep))
        if gamma is None:
            gamma = _build.choose_gamma(reading, is_general=weights is None and corpus is None and preset is None)
        decoder = _build.choose_decoder(decoder, preset, merges=gamma != 1)
        confidences = (0.0 if corpus is None else 0.5, 0.0) if confidence is None else (confidence, confidence)
        orthography = _build.choose_orthography(reading, preset, has_own_words=weights is not None)
        forms = _build.choose_punctuated(reading, punctuated, corpus is not None, weights is None and preset is None)
        settings = _build.Settings(reading, gamma, case, credit, decoder, *confidences, orthography, forms, ends)
        workers = _build.thread_count(threads)
        return cls._holding(_build.build(settings, weights, corpus, size, keep, vectors, workers))

    @classmethod
    def from_clusters(
        cls,
        clusters: Iterable[Iterable[str]],
        weights: Mapping[str, float],
        *,
        surface: Surface | None = None,
        language: str = "en",
        gamma: float = 0.3,
        decoder: Decoder | str | None = None,
        confidence: float = 0.0,
        case: str = "lower",
        credit: str = "",
    ) -> Self:
        """Use someone else's clustering. The lexicon is every word of `weights`; those in no cluster stand alone.

        `gamma` only weighs the two parts of `objective`. The other arguments are as for `build`.
        """
        reading = _build.choose_reading(surface, None, language)
        if isinstance(reading, ObfuscationsReading):
            raise ValueError("an encoder for obfuscations has no clusters but its skeletons: use Encoder.build")
        orthography = _build.choose_orthography(reading, None, has_own_words=True)
        settings = _build.Settings(reading, gamma, case, credit, decoder, confidence, confidence, orthography)
        return cls._holding(_build.from_clusters(settings, clusters, weights))

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a saved encoder. A file that is damaged, or from a newer version, raises `ValueError`."""
        return cls._holding(_read_stages(path, os.path.dirname(os.fspath(path))))

    def save(self, path: PathLike) -> None:
        """Write one file that holds everything that affects the output. An old file stays whole if this fails."""
        self._stages.check_savable()
        with replacing(path) as stream:
            stream.write(self._stages.to_bytes())

    @overload
    def encode(self, texts: str, *, for_training: bool = False) -> str: ...
    @overload
    def encode(self, texts: Iterable[Any], *, for_training: bool = False) -> list[Any]: ...
    def encode(self, texts: Any, *, for_training: bool = False) -> Any:
        """Encode a text, or a collection of texts and pairs. An unknown or doubtful word is ``[MASK]``.

        With `for_training`, a text of the encoder's corpus is decoded without its own counts, and so no better than the
        new texts that a model will meet. Use it only for the texts that you fit a model on.
        """
        stages, is_text = self._stages, isinstance(texts, str)
        inputs: list[Input] = [as_text(texts, "the text")] if is_text else as_inputs(texts)
        if for_training:
            encodings = stages.decode_unseen(stages.undecoded(inputs, UNKNOWN), UNKNOWN, inputs)
        else:
            encodings = stages.encode(inputs, UNKNOWN)
            warn_of_own_corpus(stages, inputs)
        warn_of_lost_words(stages, stages, inputs, UNKNOWN, encodings)
        return encodings[0] if is_text else encodings

    def reach(self, text: Input, budget: int | None = None, *, surface: Surface | None = None) -> Reach:
        """What `encode` can return when an attacker respells a text or a pair: at most `budget` words, if given."""
        surface = self._stages.attacker(surface, budget)
        return Reach(self._stages.whole_reach(as_input(text, "the text"), as_budget(budget), surface))

    def cluster(self, word: str) -> list[str]:
        """The words that are encoded as this word or typo is, best-ranked first. Empty for an unknown word."""
        return self._stages.cluster(as_text(word, "the word"))

    def clusters(self) -> list[list[str]]:
        """Every cluster, in the order of their best-ranked words."""
        return self._stages.clusters()

    def explain(self, text: str) -> Explanation:
        """A table of what happens to each word of a text, and of what typos could make of it."""
        return explain(self._stages, text, UNKNOWN)

    @cached_property
    def objective(self) -> Objective:
        """How good the clustering is, over the lexicon."""
        return objective_of(self._stages)

    @property
    def surface(self) -> Surface:
        """The attack that it was built for."""
        return cast(Surface, self._stages.reading.surface)

    @property
    def language(self) -> str:
        return self._stages.reading.language

    @property
    def gamma(self) -> float:
        return self._stages.content.gamma

    @property
    def case(self) -> str:
        return self._stages.content.case

    @property
    def decoder(self) -> Decoder | str | None:
        """None, ``"ngram"`` or a `Decoder`."""
        if self._stages.content.chooser is not None:
            return self._stages.content.chooser
        return "ngram" if self._stages.has_ngram else None

    @property
    def credit(self) -> str:
        """Whom the word list is owed to, and its terms."""
        return self._stages.content.credit

    @property
    def size(self) -> int:
        """The number of words in the lexicon."""
        return self._stages.size

    @cached_property
    def fingerprint(self) -> str:
        """The checksum of its file, in hexadecimal. Encoders are equal when these are."""
        checksum = self._stages.to_bytes()[-32:]
        if self._stages.content.chooser is not None and self._stages.content.has_own_decoder:
            return hashlib.sha256(checksum + self._stages.content.chooser._identity().encode()).hexdigest()
        return checksum.hex()

    def __eq__(self, other: object) -> bool:
        return self.fingerprint == other.fingerprint if isinstance(other, Encoder) else NotImplemented

    def __hash__(self) -> int:
        return hash(self.fingerprint)

    def __repr__(self) -> str:
        return f"<Encoder: {self._stages.description}>"

    def __setattr__(self, name: str, value: Any) -> NoReturn:
        raise AttributeError("an encoder never changes: build another")

    def __getstate__(self) -> bytes | tuple[bytes, Decoder]:
        data = self._stages.to_bytes()
        return data if self._stages.content.chooser is None else (data, self._stages.content.chooser)

    def __setstate__(self, state: bytes | tuple[bytes, Decoder]) -> None:
        data, chooser = (state, None) if isinstance(state, bytes) else state
        vars(self)["_stages"] = stages_from(data, chooser)

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    @classmethod
    def _holding(cls, stages: Stages) -> Self:
        encoder = cls.__new__(cls)
        vars(encoder)["_stages"] = stages
        return encoder


def stages_from(data: bytes, chooser: Decoder | None = None) -> Stages:
    """From a file's bytes. A pickle gives the decoder beside them, as a file cannot hold a user's own."""
    if _encoder_file.CONTAINER.version_of(data) == skeletons.VERSION:
        return skeletons.SkeletonStages(skeletons.from_bytes(data))
    content = _encoder_file.from_bytes(data)
    return ClusterStages(content if chooser is None else dataclasses.replace(content, chooser=chooser))


def _read_stages(path: PathLike, folder: str) -> Stages:
    """`folder` is where a copy of the decoder's model may be."""
    try:
        stages = stages_from(_encoder_file.CONTAINER.read(path))
        if (chooser := stages.content.chooser) is not None:
            chooser._open(folder)
        return stages
    except ValueError as error:
        raise ValueError(f"cannot load the encoder {os.fspath(path)}: {error}") from None


def load_in_folder(path: PathLike, folder: str) -> Encoder:
    """As `Encoder.load`, for a file that may lie deeper in a model's folder than the decoder's model does."""
    return Encoder._holding(_read_stages(path, folder))


def stages_of(encoder: Encoder) -> Stages:
    return encoder._stages


def as_encoder(value: Any) -> Encoder:
    if not isinstance(value, Encoder):
        raise ValueError(f"encoder must be an Encoder, not {value!r:.60}: read a file with Encoder.load")
    return value


@functools.cache
def no_encoder() -> Encoder:
    """Copies every text, so that its reach is all that the attacker can write."""
    verbatim = Verbatim("whitespace")
    settings = _build.Settings(Reading(verbatim, "en", verbatim), 1.0, "lower", "", None, 0.0)
    return Encoder._holding(_build.from_clusters(settings, [], {"0": 1}))


# Pickles name a class by its module, and must outlive any rearrangement of the private ones.
Encoder.__module__ = "robustnlp"
