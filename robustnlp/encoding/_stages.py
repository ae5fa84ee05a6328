"""The inside of an encoder: a text goes through a bottleneck, and what is left is decoded."""

import abc
import dataclasses
import re
import reprlib
from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from robustnlp import _core
from robustnlp._texts import Input, as_inputs, as_text, from_parts, map_texts, parts_of
from robustnlp.encoding._encoder_file import Content, to_bytes
from robustnlp.encoding._orthography import Orthography
from robustnlp.encoding._reach import Encodings, Query
from robustnlp.encoding._readings import Reading
from robustnlp.encoding.decoders._decoder import Decoder, Decoding
from robustnlp.encoding.decoders._ngram import corpus_holds, text_digest
from robustnlp.surfaces._languages import name_of
from robustnlp.surfaces._surface import Surface, threat_of
from robustnlp.surfaces._typos import TypoThreat

UNKNOWN = "[MASK]"
_MOST_LISTED = 1_000_000


class Stored(Protocol):
    """What the content of every kind of encoder has."""

    @property
    def case(self) -> str: ...
    @property
    def gamma(self) -> float: ...
    @property
    def credit(self) -> str: ...
    @property
    def corpus(self) -> NDArray[np.uint64]: ...
    @property
    def chooser(self) -> Decoder | None: ...
    @property
    def has_own_decoder(self) -> bool: ...


class Stages(abc.ABC):
    """What an `Encoder` holds, from `stages_of`. `unknown` is always what to write for a word with no owner."""

    content: Stored
    reading: Reading
    lists_every_reach = False
    """If not, the reach against a surface of words is a product, and takes little memory."""

    @abc.abstractmethod
    def undecoded(self, texts: Any, unknown: str) -> Any:
        """The bottleneck: all that the model can learn of a text."""

    @abc.abstractmethod
    def reach(self, text: Input, budget: int | None, surface: Surface, unknown: str, most: int = 10_000) -> Encodings:
        """The bottlenecks that the surface leads to. One that is listed stops at `most` members."""

    @abc.abstractmethod
    def cluster(self, word: str) -> list[str]: ...

    @abc.abstractmethod
    def clusters(self) -> list[list[str]]: ...

    @abc.abstractmethod
    def to_bytes(self) -> bytes: ...

    @property
    @abc.abstractmethod
    def size(self) -> int: ...

    @property
    @abc.abstractmethod
    def has_ngram(self) -> bool: ...

    @property
    @abc.abstractmethod
    def description(self) -> str:
        """The encoder in one line, for reports."""

    def encode(self, texts: Any, unknown: str) -> Any:
        return self.undecoded(texts, unknown)

    def decode(self, encodings: Sequence[Input], unknown: str) -> list[Input]:
        return list(encodings)

    def decode_unseen(self, encodings: Sequence[Input], unknown: str, texts: Sequence[Input]) -> list[Input]:
        """Decode an encoding of each text as if the corpus had never held that, where its counts can be taken out."""
        return self.decode(encodings, unknown)

    @property
    def can_forget_texts(self) -> bool:
        """Whether `decode_unseen` has any counts to take out."""
        return False

    def without_unknown(self, encoding: str, unknown: str) -> str:
        """With a space for all that stands for an unknown word."""
        return encoding.replace(unknown, " ")

    def lists(self, word: str) -> bool:
        """Whether a prepared word is read as one of the lexicon."""
        return bool(self.cluster(word))

    def with_chooser(self, chooser: Decoder | None) -> "Stages":
        """The same, with this decoder over the n-gram one. Only stages that can have one are given one."""
        return self

    def whole_reach(self, text: Input, budget: int | None, surface: Surface) -> Encodings:
        """Every member, or an error that says why they cannot be had."""
        reach = self.reach(text, budget, surface, UNKNOWN, _MOST_LISTED)
        if reach.missing is not None:
            raise ValueError(f"{reprlib.repr(text)} {reach.missing[1].value}")
        return reach

    def attacker(self, surface: Any, budget: int | None) -> Surface:
        """The surface that a user named against this encoder, checked. By default, the encoder's own."""
        if surface is not None and not isinstance(surface, Surface):
            raise ValueError(f"surface must be a Surface such as ED1(), not {surface!r}")
        chosen: Surface = self.reading.surface if surface is None else surface
        threat_of(chosen).check_listable()
        threat_of(chosen).check_budget(budget)
        return chosen

    def was_in_corpus(self, text: Input) -> bool:
        return all(corpus_holds(self.content.corpus, part) for part in parts_of(text))

    def check_savable(self) -> None:
        if self.content.has_own_decoder:
            raise ValueError(
                f"an encoder with a {type(self.content.chooser).__name__} cannot be saved, as a file holds no code of "
                "yours: build it again where you need it"
            )


def native_lexicon(
    reading: Reading,
    splitter: _core.Surface,
    words: bytes,
    weights: NDArray[np.float64],
    orthography: Orthography | None,
) -> _core.Lexicon:
    orthographies = () if orthography is None else (orthography.native(splitter, joins_elided=reading.reduces),)
    return _core.Lexicon(splitter, words, weights, *orthographies)


class ClusterStages(Stages):
    """A text's words become their clusters' representatives, and those are decoded."""

    content: Content

    def __init__(self, content: Content, lexicon: _core.Lexicon | None = None) -> None:
        self.content, self.reading = content, content.reading
        if lexicon is None:
            splitter = _core.Surface(*TypoThreat(self.reading.typos).core_arguments, content.characters)
            lexicon = native_lexicon(self.reading, splitter, content.words, content.weights, content.orthography)
        folds = () if self.reading.fold is None else (self.reading.fold.native,)
        self.lexicon = lexicon
        self.native = _core.Encoder(lexicon, content.representatives, content.case == "keep", content.ends, *folds)
        self.ngram = None if content.counts is None else content.counts.model(self.native)

    def encode(self, texts: Any, unknown: str) -> Any:
        if (decoding := self.decoding(unknown)) is None:
            return self.undecoded(texts, unknown)
        if isinstance(texts, str):
            return self.encode([as_text(texts, "the text")], unknown)[0]
        return decoding.inputs(as_inputs(texts), lambda batch: self._representatives_of(batch, unknown))

    def undecoded(self, texts: Any, unknown: str) -> Any:
        return map_texts(lambda batch: self._representatives_of(batch, unknown), texts)

    def decode(self, encodings: Sequence[Input], unknown: str) -> list[Input]:
        decoding = self.decoding(unknown)
        return list(encodings) if decoding is None else decoding.inputs(encodings)

    def decode_unseen(self, encodings: Sequence[Input], unknown: str, texts: Sequence[Input]) -> list[Input]:
        if (decoding := self.decoding(unknown)) is None:
            return list(encodings)
        counted = {text: self._counted(text, decoding.pools_pairs) for text in dict.fromkeys(texts)}
        return decoding.inputs(encodings, without=[counted[text] for text in texts])

    @property
    def can_forget_texts(self) -> bool:
        return self.ngram is not None and len(self.content.corpus) > 0

    def _counted(self, text: Input, together: bool) -> Input:
        """Each part as the decoder counted it, or empty. The corpus holds one copy, however often a text came."""
        parts = [self.reading.prepared([part])[0] if self.was_in_corpus(part) else "" for part in parts_of(text)]
        if together and len(parts) == 2 and text_digest(text[0]) == text_digest(text[1]):
            parts[1] = ""
        return from_parts(parts)

    def decoding(self, unknown: str) -> Decoding | None:
        if self.ngram is None or (counts := self.content.counts) is None:
            return None
        return Decoding(self.ngram, self.content.chooser, counts.confidence, counts.pair_confidence, unknown)

    def reach(self, text: Input, budget: int | None, surface: Surface, unknown: str, most: int = 10_000) -> Encodings:
        query = Query(text, budget, most, self.native, unknown, self.decoding(unknown), self.reading.reduces)
        return self.reading.reach(surface, query)

    def without_unknown(self, encoding: str, unknown: str) -> str:
        if self.content.ends:
            return re.sub(f".?{re.escape(unknown)}.?", " ", encoding)
        return super().without_unknown(encoding, unknown)

    def lists(self, word: str) -> bool:
        return self.lexicon.owner(word) is not None

    def with_chooser(self, chooser: Decoder | None) -> Stages:
        return ClusterStages(dataclasses.replace(self.content, chooser=chooser), self.lexicon)

    def cluster(self, word: str) -> list[str]:
        if (owner := self.lexicon.owner(self.reading.prepared([word])[0])) is None:
            return []
        representatives = self.content.representatives
        return [self.lexicon.word(rank) for rank in np.flatnonzero(representatives == representatives[owner]).tolist()]

    def clusters(self) -> list[list[str]]:
        members: dict[int, list[str]] = {}
        for rank, representative in enumerate(self.content.representatives.tolist()):
            members.setdefault(representative, []).append(self.lexicon.word(rank))
        return list(members.values())

    def to_bytes(self) -> bytes:
        return to_bytes(self.content)

    @property
    def size(self) -> int:
        return len(self.content.weights)

    @property
    def has_ngram(self) -> bool:
        return self.ngram is not None

    @property
    def description(self) -> str:
        content, reading, size = self.content, self.reading, len(self.content.weights)
        clusters = np.count_nonzero(content.representatives == np.arange(size))
        decoder = "the n-gram decoder" if content.chooser is None else content.chooser._description
        split = "on letters and digits alone" if reading.reduces else f"with the {reading.typos.split} split"
        words = "words" if reading.language == "en" else f"{name_of(reading.language)} words"
        return (
            f"{size:,} {words} in {clusters:,} clusters, built for {reading.purpose} {split}, "
            f"gamma {content.gamma:g}, {'kept' if content.case == 'keep' else 'lower'} case"
            + (", keeping unknown words' ends" if content.ends else "")
        ) + ("" if content.counts is None else f", with {decoder}")

    def _representatives_of(self, texts: tuple[str, ...], unknown: str) -> list[str]:
        encodings = self.native.encode(texts, unknown)
        return [text.removesuffix(" ") for text in encodings] if self.reading.reduces else encodings
