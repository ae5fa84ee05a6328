"""A training set, from which batches of chosen rows are made."""

import abc
import random
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import torch

from robustnlp._texts import Input, parts_of
from robustnlp.training._collator import Collator

# Examples are sorted by length within this many batches: little padding, and batches still differ between epochs.
_BATCHES_SORTED_TOGETHER = 16


class Rows(abc.ABC):
    _lengths: list[int]

    @abc.abstractmethod
    def batch(self, rows: Sequence[int]) -> dict[str, Any]: ...

    def batches(self, rows: Sequence[int], size: int) -> list[dict[str, Any]]:
        return [self.batch(group) for group in self._grouped_by_length(rows, size)]

    def shuffled_groups(self, rows: Sequence[int], size: int, generator: random.Random) -> list[Sequence[int]]:
        windows = _chunks(generator.sample(rows, len(rows)), size * _BATCHES_SORTED_TOGETHER)
        groups = [group for window in windows for group in self._grouped_by_length(window, size)]
        generator.shuffle(groups)
        return groups

    def _grouped_by_length(self, rows: Sequence[int], size: int) -> list[Sequence[int]]:
        return list(_chunks(sorted(rows, key=self._lengths.__getitem__), size))


class TokenizedTexts(Rows):
    """Labelled texts, tokenized once and padded batch by batch."""

    def __init__(self, tokenizer: Any, texts: Sequence[Input], labels: Sequence[int], max_length: int) -> None:
        columns = [list(column) for column in zip(*texts, strict=True)] if isinstance(texts[0], tuple) else [texts]
        self._tokenizer = tokenizer
        self._encoded = tokenizer(*columns, truncation=True, max_length=max_length)
        self._lengths = [len(ids) for ids in self._encoded["input_ids"]]
        self.labels = labels
        if 0 in self._lengths:
            raise ValueError(f"text {self._lengths.index(0) + 1} has no tokens for this model to read: remove it")
        if full := self._lengths.count(max_length):
            warnings.warn(
                f"{full:,} of {len(texts):,} texts reach the limit of {max_length} tokens, where they are cut",
                stacklevel=2,
            )

    def batch(self, rows: Sequence[int]) -> dict[str, Any]:
        features = {name: [values[row] for row in rows] for name, values in self._encoded.items()}
        padded = self._tokenizer.pad(features, return_tensors="pt", return_attention_mask=True)
        return {**padded, "labels": torch.tensor([self.labels[row] for row in rows])}


class RawTexts(Rows):
    """Texts and their targets, which a collator encodes anew for each batch."""

    def __init__(self, collator: Collator, texts: Sequence[Input], targets: Sequence[Any]) -> None:
        self._collator, self._texts, self._targets = collator, texts, targets
        self._lengths = [sum(len(part.split()) for part in parts_of(text)) for text in texts]

    def batch(self, rows: Sequence[int]) -> dict[str, Any]:
        return self._collator([(self._texts[row], self._targets[row]) for row in rows])


def stratified_sample(labels: Sequence[int], rows: Sequence[int], size: int, seed: int) -> list[int]:
    """About ``size`` of the rows, with the classes in proportion. A class of two or more is both in and out of it."""
    if size >= len(rows):
        return list(rows)
    by_class = defaultdict(list)
    for row in rows:
        by_class[labels[row]].append(row)
    generator = random.Random(seed)
    sample = []
    for members in by_class.values():
        share = max(1, round(size * len(members) / len(rows)))
        sample += generator.sample(members, min(share, len(members) - 1))
    return sorted(sample)


def hold_out(labels: Sequence[int], in_data: int, size: int, seed: int) -> tuple[list[int], list[int]]:
    """The rows to train on and those to hold out: any past ``in_data``, or else a sample of up to a tenth."""
    held_out = set(
        range(in_data, len(labels)) or stratified_sample(labels, range(in_data), min(size, in_data // 10), seed)
    )
    if not held_out:
        raise ValueError("no class has a row to spare for scoring; give more rows, or held-out ones (--held-out)")
    return [row for row in range(in_data) if row not in held_out], sorted(held_out)


def _chunks(rows: Sequence[int], size: int) -> Iterator[Sequence[int]]:
    return (rows[start : start + size] for start in range(0, len(rows), size))
