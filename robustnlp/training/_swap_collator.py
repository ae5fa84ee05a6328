"""Batches of raw texts, with the tokens of their words' synonyms."""

import copy
import dataclasses
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from robustnlp._synonyms import Synonyms, cased_like, word_spans
from robustnlp._texts import Input, parts_of
from robustnlp.models.serving._defended import separated
from robustnlp.training._collator import Extras, TextCollator, as_labels
from robustnlp.training._swap_choice import NO_SWAP, Indices, Options
from robustnlp.training._torch_models import MEMBERS

_SPECIAL = -1
_KEPT = -1


class _Word(NamedTuple):
    lead: str
    """Text that makes the word's tokens what they are in its own text: BPE has others after a space than after "("."""
    word: str


class _Tokens(NamedTuple):
    own: list[int]
    sizes: list[int]
    """Of the word, and of each synonym."""
    all: list[int]


@dataclasses.dataclass(frozen=True)
class Swappable(Extras):
    """What a batch needs in order to have its words swapped, with no tokenizer at hand."""

    synonyms: str
    options: Options
    word_counts: Indices
    real: list[range]
    """For each example, the positions that are not padding."""
    parts: list[list[int]]
    """For each position, which text of a pair it is from."""
    padding: Mapping[str, int]
    """For each of the model's inputs, what it is padded with."""
    pads_left: bool
    cuts_left: bool
    max_length: int | None

    def swapped(self, batch: Mapping[str, Any], chosen: Indices) -> tuple[dict[str, Any], Tensor]:
        """The batch with these options, and for each of its positions the one in `batch` that it stands for."""
        rows = [[(position, _KEPT) for position in real] for real in self.real]
        places, _, first_tokens, tokens = self.options
        # From the end, so that a longer or shorter synonym moves no word that is still to be swapped.
        for word in np.flatnonzero(chosen != NO_SWAP)[::-1]:
            (example, start, end), option = places[word].tolist(), chosen[word]
            synonym = tokens[first_tokens[option] : first_tokens[option + 1]].tolist()
            offset = self.real[example].start
            rows[example][start - offset : end - offset] = [
                (min(start + step, end - 1), token) for step, token in enumerate(synonym)
            ]
        rows = [self._cut(row, parts) for row, parts in zip(rows, self.parts, strict=True)]
        width = max(map(len, rows))
        table = np.full((len(rows), width, 2), -1, dtype=np.int64)
        for line, row in zip(table, rows, strict=True):
            line[slice(width - len(row), None) if self.pads_left else slice(len(row))] = np.reshape(row, (-1, 2))
        sources, ids = torch.from_numpy(table).to(batch["input_ids"].device).unbind(2)
        is_padding, sources = sources < 0, sources.clamp(min=0)
        inputs = {
            name: batch[name].gather(1, sources).masked_fill(is_padding, pad) for name, pad in self.padding.items()
        }
        inputs["input_ids"] = torch.where(ids == _KEPT, inputs["input_ids"], ids)
        return {**batch, **inputs}, sources

    def _cut(self, row: list[tuple[int, int]], parts: list[int]) -> list[tuple[int, int]]:
        """As a tokenizer does: token by token, from the longer text of a pair."""
        if self.max_length is None or len(row) <= self.max_length:
            return row
        first, second = ([at for at, (source, _) in enumerate(row) if parts[source] == part] for part in (0, 1))
        dropped = {max(first, second, key=len).pop(0 if self.cuts_left else -1) for _ in row[self.max_length :]}
        return [token for at, token in enumerate(row) if at not in dropped]


class SwapCollator(TextCollator):
    """Made by ``WordSwaps.collator``, which describes it."""

    def __init__(
        self,
        synonyms: Synonyms,
        candidates: int,
        tokenizer: Any,
        max_length: int | None,
        text_column: str | Sequence[str] | None,
        label_column: str | None,
    ) -> None:
        if separated(tokenizer)[1] is not None:
            raise ValueError("WordSwaps cannot train behind an encoder: give an undefended model, or use WorstCase")
        super().__init__(tokenizer, max_length, text_column, label_column)
        if not tokenizer.is_fast:
            raise ValueError("WordSwaps needs a fast tokenizer, which can say where in a text each token is from")
        self._synonyms, self._candidates = synonyms, candidates
        self._known: dict[_Word, _Tokens] = {}

    @property
    def tokenizer(self) -> Any:
        return self._tokenizer

    def with_synonyms(self, synonyms: Synonyms, candidates: int) -> Self:
        other = copy.copy(self)
        other._synonyms, other._candidates, other._known = synonyms, candidates, {}
        return other

    def __call__(self, examples: Sequence[Any]) -> dict[str, Any]:
        texts, labels = self._texts_and_labels(examples)
        inputs = self.tokenize(texts, padding=True, return_offsets_mapping=True)
        offsets, ids = inputs.pop("offset_mapping"), inputs["input_ids"]
        parts = [[_SPECIAL if part is None else part for part in inputs.sequence_ids(row)] for row in range(len(texts))]
        words = [list(_words_of(*row)) for row in zip(texts, offsets, parts, strict=True)]
        self._learn(word for row in words for word, _ in row)
        pads_left, width = self._tokenizer.padding_side == "left", len(ids[0])
        real = [range(width - n, width) if pads_left else range(n) for n in map(sum, inputs["attention_mask"])]
        padding = {"input_ids": self._tokenizer.pad_token_id, "token_type_ids": self._tokenizer.pad_token_type_id}
        swappable = Swappable(
            self._synonyms.description,
            self._options(words, ids, parts),
            np.array([len(row) for row in words], dtype=np.int64),
            real,
            parts,
            {name: padding.get(name, 0) for name in inputs},
            pads_left,
            self._tokenizer.truncation_side == "left",
            self.max_length,
        )
        tensors = {name: torch.tensor(values) for name, values in inputs.items()}
        return {**tensors, "labels": as_labels(labels), MEMBERS: swappable}

    def _options(self, words: list[list[tuple[_Word, int]]], ids: list[list[int]], parts: list[list[int]]) -> Options:
        places: list[tuple[int, int, int]] = []
        found: list[_Tokens] = []
        for example, row in enumerate(words):
            free = 0
            for word, end in row:
                if (tokens := self._known.get(word)) is None or len(tokens.sizes) < 2:
                    continue
                start = end - len(tokens.own)
                # A word that shares a token with its neighbour cannot be swapped alone.
                if start >= free and ids[example][start:end] == tokens.own and parts[example][start] != _SPECIAL:
                    places.append((example, start, end))
                    found.append(tokens)
                    free = end
        return Options(
            np.array(places, dtype=np.int64).reshape(-1, 3),
            np.cumsum([0, *(len(tokens.sizes) for tokens in found)], dtype=np.int64),
            np.cumsum([0, *itertools.chain.from_iterable(tokens.sizes for tokens in found)], dtype=np.int64),
            np.fromiter(itertools.chain.from_iterable(tokens.all for tokens in found), dtype=np.int64),
        )

    def _learn(self, words: Iterable[_Word]) -> None:
        """Tokenizes the new words that have synonyms, and those, in one call."""
        new: dict[_Word, list[str]] = {}
        for lead, word in set(words).difference(self._known):
            if synonyms := self._synonyms.nearest(word.lower(), self._candidates):
                options = (word, *(cased_like(word, synonym) for synonym in synonyms))
                new[_Word(lead, word)] = [lead.rstrip(" "), *(lead + option for option in options)]
        if not new:
            return
        texts = [text for some in new.values() for text in some]
        encoded = iter(self._tokenizer(texts, add_special_tokens=False, return_attention_mask=False)["input_ids"])
        for key, some in new.items():
            before, *all_ids = itertools.islice(encoded, len(some))
            own, *others = (tuple(ids[len(before) :]) if ids[: len(before)] == before else () for ids in all_ids)
            usable = dict.fromkeys(ids for ids in (own, *others) if ids and own)
            self._known[key] = _Tokens(list(own), list(map(len, usable)), list(itertools.chain(*usable)))


def _words_of(text: Input, offsets: list[tuple[int, int]], parts: list[int]) -> Iterator[tuple[_Word, int]]:
    """Each word that was not cut off, and the position after its last token."""
    ends = {(part, end): position for position, (part, (_, end)) in enumerate(zip(parts, offsets, strict=True), 1)}
    for part, string in enumerate(parts_of(text)):
        for start, end in word_spans(string):
            if (part, end) in ends:
                yield _Word(f"a{string[start - 1]}" if start else "", string[start:end]), ends[part, end]
