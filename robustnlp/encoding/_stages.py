"""The stages that a text goes through: its words become representatives, and those are decoded."""

import dataclasses
from collections.abc import Sequence
from typing import Any, Self

from robustnlp import _core
from robustnlp._texts import Input, from_parts, map_texts, parts_of
from robustnlp.encoding import _corpus, _file
from robustnlp.encoding._decoding import Decoding
from robustnlp.encoding._reading import without_disguises
from robustnlp.surfaces._substitutions import Substitutions
from robustnlp.surfaces._surface import Surface


class Stages:
    """The part of `Encoder` that only this package uses. Certification needs the two stages apart."""

    _content: _file.Content
    _lexicon: _core.Lexicon
    _native: _core.Encoder
    _ngram: _core.Decoder | None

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

    def _with_ngram_only(self) -> Self:
        if self._content.chooser is None:
            return self
        return self._assemble(dataclasses.replace(self._content, chooser=None), self._lexicon)

    @property
    def _word_surface(self) -> Surface:
        """What it expects of an attack on one word that is already folded."""
        inner = without_disguises(self._content.surface)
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
