"""From settings to an encoder's content."""

import numbers
import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

from robustnlp import _core
from robustnlp._texts import as_list, as_text, as_whole_number
from robustnlp.encoding import _weights
from robustnlp.encoding._file import Content
from robustnlp.surfaces._characters import character_table
from robustnlp.surfaces._typos import ED1, Permutation, TypoSurface

_PRESETS = {"jones2020": "whitespace"}
_MAX_CREDIT_LENGTH = 50_000  # Even if every character is escaped, the file's header stays within its limit.


def thread_count(threads: int | None) -> int:
    if threads is not None:
        return min(as_whole_number(threads, "threads", 1), 2**16)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def choose_surface(surface: Any, preset: str | None = None) -> TypoSurface:
    if preset is not None and preset not in _PRESETS:
        raise ValueError(f"there is no preset {preset!r}: the presets are {', '.join(_PRESETS)}")
    if surface is None:
        return ED1() if preset is None else ED1(_PRESETS[preset])
    if type(surface) is not ED1 and type(surface) is not Permutation:
        raise ValueError(
            f"an encoder is built for ED1() or Permutation(), not {surface!r}. Pass other surfaces to certify"
        )
    return surface


def check_settings(gamma: Any, case: Any, credit: Any) -> None:
    if not isinstance(gamma, numbers.Real) or not 0 <= float(gamma) <= 1:
        raise ValueError(f"gamma must lie between 0 and 1, not {gamma!r}")
    if case not in ("lower", "keep"):
        raise ValueError(f"case must be 'lower' or 'keep', not {case!r}")
    if len(as_text(credit, "credit")) > _MAX_CREDIT_LENGTH:
        raise ValueError(f"credit is longer than {_MAX_CREDIT_LENGTH:,} characters")


def build(
    weights: Any,
    corpus: Any,
    size: int,
    surface: TypoSurface,
    gamma: float,
    case: str,
    keep: Any,
    credit: str,
    threads: int,
) -> tuple[Content, _core.Lexicon]:
    if as_whole_number(size, "size", 1) > _core.MAX_WORDS:
        raise ValueError(f"size is {size:,}, and a lexicon holds at most {_core.MAX_WORDS:,} words")
    kept_words = [_weights.lower_case_word(surface, word) for word in _as_words(keep, "keep")]
    if weights is None:
        weights, english_credit = _weights.english()
        credit = f"{english_credit} {credit}".strip()
    ranking = _weights.rank(surface, weights, int(size))
    if corpus is not None:
        ranking = _weights.mix_in_corpus(surface, ranking, corpus, int(size))
    if kept_words:
        ranking = _weights.include(surface, ranking, kept_words)
    lexicon = _core.Lexicon(surface._core_surface(), ranking.words, ranking.weights)
    kept = np.zeros(len(ranking.weights), dtype=np.bool_)
    for word in kept_words:
        kept[lexicon.owner(word)] = True
    return _content(surface, case, gamma, credit, ranking, lexicon.cluster(float(gamma), kept, threads)), lexicon


def from_clusters(
    clusters: Any, weights: Any, surface: TypoSurface, gamma: float, case: str, credit: str
) -> tuple[Content, _core.Lexicon]:
    ranking = _weights.rank(surface, weights, _core.MAX_WORDS + 1)
    lexicon = _core.Lexicon(surface._core_surface(), ranking.words, ranking.weights)
    unplaced = {word: rank for rank, word in enumerate(ranking.word_list())}
    representatives = np.arange(len(unplaced), dtype=np.uint32)
    for index, cluster in enumerate(_as_words(clusters, "clusters")):
        ranks = []
        for word in dict.fromkeys(
            _weights.lower_case_word(surface, word) for word in _as_words(cluster, f"clusters[{index}]")
        ):
            if word not in unplaced:
                problem = "is in two clusters" if word in ranking.word_list() else "has no weight"
                raise ValueError(f"{word!r} {problem}")
            ranks.append(unplaced.pop(word))
        representatives[ranks] = min(ranks, default=0)
    return _content(surface, case, gamma, credit, ranking, representatives), lexicon


def _as_words(words: Any, name: str) -> list[Any]:
    return list(words) if isinstance(words, set | frozenset) else as_list(words, name)


def _content(
    surface: TypoSurface,
    case: str,
    gamma: float,
    credit: str,
    ranking: _weights.Ranking,
    representatives: NDArray[np.uint32],
) -> Content:
    representatives.flags.writeable = False
    return Content(
        surface, case, float(gamma), credit, character_table(), ranking.words, ranking.weights, representatives
    )
