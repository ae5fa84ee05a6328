"""The encoder."""

import dataclasses
import functools
import hashlib
import os
import reprlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NoReturn, Self, overload

import numpy as np

from robustnlp import _core
from robustnlp._files import PathLike, replacing
from robustnlp._texts import Input, as_budget, as_input, as_text, from_parts, map_texts, parts_of
from robustnlp.encoding import _build, _corpus, _file
from robustnlp.encoding._decoder import Decoder
from robustnlp.encoding._decoding import Decoding
from robustnlp.encoding._explanation import Explanation, explain
from robustnlp.encoding._objective import Objective, objective_of
from robustnlp.encoding._reach import Reach
from robustnlp.encoding._reach_of import reach_of
from robustnlp.encoding._reading import without_disguises
from robustnlp.surfaces._disguises import Disguises
from robustnlp.surfaces._languages import name_of
from robustnlp.surfaces._substitutions import Substitutions
from robustnlp.surfaces._surface import Surface
from robustnlp.surfaces._typos import Verbatim

UNKNOWN = "[MASK]"
_MOST_LISTED = 1_000_000


class Encoder:
    """Maps each word, however it is misspelt, to one of a few representatives (Jones et al. 2020).

    Make one with `build`, `from_clusters` or `load`. It never changes, so threads and processes can share it.
    """

    _content: _file.Content
    _lexicon: _core.Lexicon
    _native: _core.Encoder
    _ngram: _core.Decoder | None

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
            surface: The attack to prepare for: ``ED1()``, the default, or any other built-in surface.
            gamma: From 0, which merges all words that share a typo, to 1, which merges none. By default 0.3; 0.7 for
                substitutions; and 1 where the attacker may edit the ends of words, or only disguise them.
            decoder: What chooses a word from each cluster: ``"ngram"``, the default; a `NeuralDecoder`, which is slower
                and better; a `Decoder` of your own; or None, to write each cluster's most frequent word.
            confidence: A word to which the decoder gives a lower probability is written as unknown. By default 0.5
                with a corpus, and otherwise 0, which always guesses.
            case: ``"lower"``, or ``"keep"`` to write Capitalised and UPPER-CASE words so, for a cased model.
            keep: Words that are never merged into a more frequent one. They are added to the lexicon if need be.
            vectors: Words and their vectors. Words that point the same way then merge more readily.
            credit: Whom the words are owed to. It is stored in the encoder's file.
            threads: By default, every core. The result is the same for any number.
        """
        chosen = _build.choose_surface(surface, preset, language)
        chosen_gamma = _build.choose_gamma(gamma, chosen, language)
        decoder = _build.choose_decoder(decoder, preset, merges=chosen_gamma != 1)
        if confidence is None:
            confidence = 0.0 if corpus is None else 0.5
        settings = _build.Settings(chosen, language, chosen_gamma, case, credit, decoder, confidence)
        workers = _build.thread_count(threads)
        return cls._assemble(*_build.build(settings, weights, corpus, size, keep, vectors, workers))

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
        chosen = _build.choose_surface(surface, None, language)
        settings = _build.Settings(chosen, language, gamma, case, credit, decoder, confidence)
        return cls._assemble(*_build.from_clusters(settings, clusters, weights))

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a saved encoder. A file that is damaged, or from a newer version, raises `ValueError`."""
        try:
            encoder = cls._assemble_stored(_file.from_bytes(_file.read_bytes(path)))
            if (chooser := encoder._content.chooser) is not None:
                chooser._open(os.path.dirname(os.fspath(path)))
            return encoder
        except ValueError as error:
            raise ValueError(f"cannot load the encoder {os.fspath(path)}: {error}") from None

    def save(self, path: PathLike) -> None:
        """Write one file that holds everything that affects the output. An old file stays whole if this fails."""
        self._check_savable()
        with replacing(path) as stream:
            stream.write(_file.to_bytes(self._content))

    @overload
    def encode(self, texts: str) -> str: ...
    @overload
    def encode(self, texts: Iterable[Any]) -> list[Any]: ...
    def encode(self, texts: Any) -> Any:
        """Encode a text, or a collection of texts and pairs. An unknown or doubtful word is ``[MASK]``."""
        return self._encode(texts, UNKNOWN)

    def reach(self, text: Input, budget: int | None = None, *, surface: Surface | None = None) -> Reach:
        """What `encode` can return when an attacker respells a text or a pair: at most `budget` words, if given."""
        surface = self._attacked(surface)
        surface._check_budget(budget)
        reach = self._reach(as_input(text, "the text"), as_budget(budget), surface, UNKNOWN, _MOST_LISTED)
        if reach._missing is not None:
            raise ValueError(f"{reprlib.repr(text)} {reach._missing[1].value}")
        return reach

    def cluster(self, word: str) -> list[str]:
        """The words that are encoded as this word or typo is, best-ranked first. Empty for an unknown word."""
        owner = self._lexicon.owner(self._content.reading.prepared([as_text(word, "the word")])[0])
        if owner is None:
            return []
        representatives = self._content.representatives
        return [self._lexicon.word(rank) for rank in np.flatnonzero(representatives == representatives[owner]).tolist()]

    def clusters(self) -> list[list[str]]:
        """Every cluster, in the order of their best-ranked words."""
        members: dict[int, list[str]] = {}
        for rank, representative in enumerate(self._content.representatives.tolist()):
            members.setdefault(representative, []).append(self._lexicon.word(rank))
        return list(members.values())

    def explain(self, text: str) -> Explanation:
        """A table of what happens to each word of a text, and of what typos could make of it."""
        return explain(self, text, UNKNOWN)

    @functools.cached_property
    def objective(self) -> Objective:
        """How good the clustering is, over the lexicon."""
        return objective_of(self)

    @property
    def surface(self) -> Surface:
        """The attack that it was built for."""
        return self._content.surface

    @property
    def language(self) -> str:
        return self._content.language

    @property
    def gamma(self) -> float:
        return self._content.gamma

    @property
    def case(self) -> str:
        return self._content.case

    @property
    def decoder(self) -> Decoder | str | None:
        """None, ``"ngram"`` or a `Decoder`."""
        if self._content.chooser is not None:
            return self._content.chooser
        return None if self._ngram is None else "ngram"

    @property
    def credit(self) -> str:
        """Whom the word list is owed to, and its terms."""
        return self._content.credit

    @property
    def size(self) -> int:
        """The number of words in the lexicon."""
        return len(self._content.weights)

    @functools.cached_property
    def fingerprint(self) -> str:
        """The checksum of its file, in hexadecimal. Encoders are equal when these are."""
        checksum = _file.to_bytes(self._content)[-32:]
        if self._content.chooser is not None and self._content.has_own_decoder:
            return hashlib.sha256(checksum + self._content.chooser._identity().encode()).hexdigest()
        return checksum.hex()

    def __eq__(self, other: object) -> bool:
        return self.fingerprint == other.fingerprint if isinstance(other, Encoder) else NotImplemented

    def __hash__(self) -> int:
        return hash(self.fingerprint)

    def __repr__(self) -> str:
        return f"<Encoder: {self._description}>"

    def __setattr__(self, name: str, value: Any) -> NoReturn:
        raise AttributeError("an encoder never changes: build another")

    def __getstate__(self) -> bytes | tuple[bytes, Decoder]:
        data = _file.to_bytes(self._content)
        return data if self._content.chooser is None else (data, self._content.chooser)

    def __setstate__(self, state: bytes | tuple[bytes, Decoder]) -> None:
        data, chooser = (state, None) if isinstance(state, bytes) else state
        vars(self).update(vars(self._assemble_stored(dataclasses.replace(_file.from_bytes(data), chooser=chooser))))

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    @classmethod
    def _assemble(cls, content: _file.Content, lexicon: _core.Lexicon) -> Self:
        encoder = cls.__new__(cls)
        folds = () if content.reading.fold is None else (content.reading.fold.native,)
        core = _core.Encoder(lexicon, content.representatives, content.case == "keep", *folds)
        ngram = None if content.counts is None else content.counts.model(core)
        vars(encoder).update(_content=content, _lexicon=lexicon, _native=core, _ngram=ngram)
        return encoder

    @classmethod
    def _assemble_stored(cls, content: _file.Content) -> Self:
        surface = _core.Surface(*content.reading.typos._core_arguments(), content.characters)
        return cls._assemble(content, _core.Lexicon(surface, content.words, content.weights))

    @property
    def _description(self) -> str:
        clusters = np.count_nonzero(self._content.representatives == np.arange(self.size))
        decoder = self.decoder._description if isinstance(self.decoder, Decoder) else "the n-gram decoder"
        surfaces = (self.surface, getattr(self.surface, "surface", None))
        purpose = " of ".join(type(surface).__name__ for surface in surfaces if surface is not None)
        reading = self._content.reading
        purpose += " on letters and digits alone" if reading.reduces else f" with the {reading.typos.split} split"
        words = "words" if self.language == "en" else f"{name_of(self.language)} words"
        return (
            f"{self.size:,} {words} in {clusters:,} clusters, built for {purpose}, "
            f"gamma {self.gamma:g}, {'kept' if self.case == 'keep' else 'lower'} case"
        ) + ("" if self.decoder is None else f", with {decoder}")

    def _check_savable(self) -> None:
        if self._content.has_own_decoder:
            raise ValueError(
                f"an encoder with a {type(self.decoder).__name__} cannot be saved, as a file holds no code of yours: "
                "build it again where you need it"
            )

    def _with_ngram_only(self) -> Self:
        if self._content.chooser is None:
            return self
        return self._assemble(dataclasses.replace(self._content, chooser=None), self._lexicon)

    def _attacked(self, surface: Any) -> Surface:
        if surface is not None and not isinstance(surface, Surface):
            raise ValueError(f"surface must be a Surface such as ED1(), not {surface!r}")
        if isinstance(surface, Disguises):
            return surface._of(self.language)
        return self.surface if surface is None else surface

    @property
    def _word_surface(self) -> Surface:
        """What it expects of an attack on one word that is already folded."""
        inner = without_disguises(self.surface)
        return inner if isinstance(inner, Substitutions) else self._content.reading.typos

    def _representatives_of(self, texts: tuple[str, ...], unknown: str) -> list[str]:
        encodings = self._native.encode(texts, unknown)
        return [text.removesuffix(" ") for text in encodings] if self._content.reading.reduces else encodings

    def _encode(self, texts: Any, unknown: str) -> Any:
        if (decoding := self._decoding(unknown)) is None:
            return self._undecoded(texts, unknown)
        return map_texts(lambda batch: decoding.texts(tuple(self._representatives_of(batch, unknown))), texts)

    def _undecoded(self, texts: Any, unknown: str) -> Any:
        return map_texts(lambda batch: self._representatives_of(batch, unknown), texts)

    def _decoding(self, unknown: str) -> Decoding | None:
        if self._ngram is None or self._content.counts is None:
            return None
        return Decoding(self._ngram, self._content.chooser, self._content.counts.confidence, unknown)

    def _decode(self, encodings: Sequence[Input], unknown: str) -> list[Input]:
        decoding = self._decoding(unknown)
        return list(encodings) if decoding is None else decoding.inputs(encodings)

    def _decode_unseen(self, encodings: Sequence[Input], unknown: str, text: Input) -> list[Input]:
        """Decode encodings of `text` as if the corpus had never held it, and so no better than a new text."""
        if (decoding := self._decoding(unknown)) is None:
            return list(encodings)
        columns = [
            decoding.texts(column, self._content.reading.prepared([part])[0] if self._was_in_corpus(part) else "")
            for part, column in zip(parts_of(text), zip(*map(parts_of, encodings), strict=True), strict=True)
        ]
        return [from_parts(parts) for parts in zip(*columns, strict=True)]

    def _was_in_corpus(self, text: Input) -> bool:
        return all(_corpus.holds(self._content.corpus, part) for part in parts_of(text))

    def _reach(self, text: Input, budget: int | None, surface: Surface, unknown: str, most: int = 10_000) -> Reach:
        return reach_of(self, unknown, surface, text, budget, most)


@functools.cache
def no_encoder() -> Encoder:
    """Copies every text, so that its reach is all that the attacker can write."""
    settings = _build.Settings(Verbatim("whitespace"), "en", 1.0, "lower", "", None, 0.0)
    return Encoder._assemble(*_build.from_clusters(settings, [], {"0": 1}))


# Pickles name a class by its module, and must outlive any rearrangement of the private ones.
Encoder.__module__ = "robustnlp"
