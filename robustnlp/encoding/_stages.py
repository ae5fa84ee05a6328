"""The inside of an encoder: a text's words become representatives, and those are decoded."""

import reprlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from robustnlp import _core
from robustnlp._texts import Input, from_parts, map_texts, parts_of
from robustnlp.encoding._encoder_file import Content
from robustnlp.encoding._reach import Encodings, Query
from robustnlp.encoding.decoders._decoder import Decoding
from robustnlp.encoding.decoders._ngram import corpus_holds
from robustnlp.surfaces._languages import name_of
from robustnlp.surfaces._surface import Surface, threat_of
from robustnlp.surfaces._typos import TypoThreat

UNKNOWN = "[MASK]"
_MOST_LISTED = 1_000_000


class Stages:
    """What an `Encoder` holds, from `stages_of`. `unknown` is always what to write for a word with no owner."""

    def __init__(self, content: Content, lexicon: _core.Lexicon | None = None) -> None:
        self.content, self.reading = content, content.reading
        if lexicon is None:
            splitter = _core.Surface(*TypoThreat(self.reading.typos).core_arguments, content.characters)
            lexicon = _core.Lexicon(splitter, content.words, content.weights)
        folds = () if self.reading.fold is None else (self.reading.fold.native,)
        self.lexicon = lexicon
        self.native = _core.Encoder(lexicon, content.representatives, content.case == "keep", *folds)
        self.ngram = None if content.counts is None else content.counts.model(self.native)

    def encode(self, texts: Any, unknown: str) -> Any:
        if (decoding := self.decoding(unknown)) is None:
            return self.undecoded(texts, unknown)
        return map_texts(lambda batch: decoding.texts(tuple(self._representatives_of(batch, unknown))), texts)

    def undecoded(self, texts: Any, unknown: str) -> Any:
        """The bottleneck: all that the model can learn of a text."""
        return map_texts(lambda batch: self._representatives_of(batch, unknown), texts)

    def decode(self, encodings: Sequence[Input], unknown: str) -> list[Input]:
        decoding = self.decoding(unknown)
        return list(encodings) if decoding is None else decoding.inputs(encodings)

    def decode_unseen(self, encodings: Sequence[Input], unknown: str, text: Input) -> list[Input]:
        """Decode encodings of `text` as if the corpus had never held it, and so no better than a new text."""
        if (decoding := self.decoding(unknown)) is None:
            return list(encodings)
        columns = [
            decoding.texts(column, self.reading.prepared([part])[0] if self.was_in_corpus(part) else "")
            for part, column in zip(parts_of(text), zip(*map(parts_of, encodings), strict=True), strict=True)
        ]
        return [from_parts(parts) for parts in zip(*columns, strict=True)]

    def decoding(self, unknown: str) -> Decoding | None:
        if self.ngram is None or self.content.counts is None:
            return None
        return Decoding(self.ngram, self.content.chooser, self.content.counts.confidence, unknown)

    def reach(self, text: Input, budget: int | None, surface: Surface, unknown: str, most: int = 10_000) -> Encodings:
        query = Query(text, budget, most, self.native, unknown, self.decoding(unknown), self.reading.reduces)
        return self.reading.reach(surface, query)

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
        chosen = self.reading.surface if surface is None else threat_of(surface).against_language(self.reading.language)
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

    @property
    def description(self) -> str:
        """The encoder in one line, for reports."""
        content, reading, size = self.content, self.reading, len(self.content.weights)
        clusters = np.count_nonzero(content.representatives == np.arange(size))
        decoder = "the n-gram decoder" if content.chooser is None else content.chooser._description
        split = "on letters and digits alone" if reading.reduces else f"with the {reading.typos.split} split"
        words = "words" if reading.language == "en" else f"{name_of(reading.language)} words"
        return (
            f"{size:,} {words} in {clusters:,} clusters, built for {reading.purpose} {split}, "
            f"gamma {content.gamma:g}, {'kept' if content.case == 'keep' else 'lower'} case"
        ) + ("" if content.counts is None else f", with {decoder}")

    def _representatives_of(self, texts: tuple[str, ...], unknown: str) -> list[str]:
        encodings = self.native.encode(texts, unknown)
        return [text.removesuffix(" ") for text in encodings] if self.reading.reduces else encodings
