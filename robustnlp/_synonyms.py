"""The words of a text and their synonyms, for TextFooler and WordSwaps: a table of neighbours, or word vectors."""

import abc
import hashlib
import os
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from robustnlp._texts import as_list, as_text, digest

USUAL_COSINE = 0.5
_RUN = re.compile(r"[\w`'\-*@]+")
_TRIMMED = "'-_*@"


def word_spans(text: str) -> list[tuple[int, int]]:
    """Words as TextAttack finds them."""
    spans = []
    for run in _RUN.finditer(text):
        if word := run.group().strip(_TRIMMED):
            start = run.end() - len(run.group().lstrip(_TRIMMED))
            spans.append((start, start + len(word)))
    return spans


def cased_like(model: str, word: str) -> str:
    if model.islower():
        return word.lower()
    if model.isupper():
        return word.upper()
    return word.capitalize() if model == model.capitalize() and model[0].isupper() else word


class Synonyms(abc.ABC):
    description: str

    def __repr__(self) -> str:
        return f"<{self.description}>"

    @abc.abstractmethod
    def nearest(self, word: str, count: int) -> Sequence[str]:
        """For a word in lower case, at most `count` others, the nearest first."""


class Table(Synonyms):
    def __init__(self, neighbours: Mapping[str, Any], name: str, hops: int) -> None:
        self._hops = hops
        self._neighbours: dict[str, list[str]] = {}
        for word, others in neighbours.items():
            listed = sorted(others) if isinstance(others, set | frozenset) else as_list(others, f"synonyms[{word!r}]")
            known = self._neighbours.setdefault(word.lower(), [])
            known += (as_text(other, f"a synonym of {word!r}") for other in listed)
        self.description = f"{name}, neighbours of {len(self._neighbours):,} words ({digest([self._neighbours])[:8]})"
        if hops > 1:
            self.description += f", followed for {hops} hops"

    def nearest(self, word: str, count: int) -> Sequence[str]:
        found = {word: None}
        for _ in range(min(self._hops, count)):
            found |= dict.fromkeys(other for near in list(found)[:count] for other in self._neighbours.get(near, ()))
        return list(found)[1 : count + 1]


class Vectors(Synonyms):
    def __init__(self, vectors: Mapping[str, Any], name: str, least_cosine: float) -> None:
        try:
            matrix = np.array(list(vectors.values()), dtype=np.float32)
        except (TypeError, ValueError):
            matrix = np.empty(0, dtype=np.float32)
        if matrix.ndim != 2 or not np.isfinite(matrix).all():
            raise ValueError("synonyms must give every word a list of words, or every word a finite vector of one size")
        self._words, self._least_cosine = list(vectors), least_cosine
        self._rows = {word: row for row, word in enumerate(self._words)}
        self._matrix = matrix / np.maximum(np.linalg.norm(matrix, axis=1, keepdims=True), 1e-12)
        self._found: dict[tuple[str, int], list[str]] = {}
        fingerprint = digest([self._words, hashlib.sha256(matrix.data).hexdigest()])[:8]
        self.description = f"{name}, vectors of {len(matrix):,} words ({fingerprint}), cosine at least {least_cosine:g}"

    def nearest(self, word: str, count: int) -> Sequence[str]:
        if word not in self._rows:
            return ()
        if (word, count) not in self._found:
            cosines = self._matrix @ self._matrix[self._rows[word]]
            near = np.flatnonzero(cosines >= self._least_cosine)
            rows = near[np.argsort(-cosines[near], kind="stable")][: count + 1]
            self._found[word, count] = [self._words[row] for row in rows if row != self._rows[word]][:count]
        return self._found[word, count]


def as_synonyms(given: Any, read: Callable[[Any], Any], least_cosine: float, hops: int) -> Synonyms:
    """From a mapping of either kind, or from a file that `read` turns into one."""
    name = "a mapping"
    if isinstance(given, str | os.PathLike):
        name, given = os.path.basename(given), read(given)
    if not isinstance(given, Mapping) or not given or not all(isinstance(word, str) for word in given):
        raise ValueError(f"synonyms must be a file, or map words to their neighbours or vectors, not {given!r:.60}")
    if all(_holds_words(value) for value in given.values()):
        return Table(given, name, hops)
    return Vectors(given, name, least_cosine)


def _holds_words(value: Any) -> bool:
    return isinstance(value, str | set | frozenset | list | tuple) and all(isinstance(item, str) for item in value)
