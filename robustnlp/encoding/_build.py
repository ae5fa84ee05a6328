"""From settings to an encoder's content."""

import dataclasses
import enum
import numbers
import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

from robustnlp import _core
from robustnlp._texts import as_list, as_text, as_whole_number
from robustnlp.encoding import _corpus, _ngram, _weights
from robustnlp.encoding._decoder import Decoder
from robustnlp.encoding._file import Content
from robustnlp.encoding._vectors import no_vectors, vector_table
from robustnlp.surfaces._characters import character_table
from robustnlp.surfaces._typos import ED1, Permutation, TypoSurface

_PRESETS = {"jones2020": "whitespace"}
_MAX_CREDIT_LENGTH = 50_000  # Even if every character is escaped, the file's header stays within its limit.


class Default(enum.Enum):
    DECODER = "the n-gram decoder, or the preset's"

    def __repr__(self) -> str:
        return f"<{self.value}>"


@dataclasses.dataclass(frozen=True)
class Settings:
    """What `build` and `from_clusters` share."""

    surface: TypoSurface
    gamma: float
    case: str
    credit: str
    decoder: Decoder | str | None
    confidence: float

    def __post_init__(self) -> None:
        for name, value in (("gamma", self.gamma), ("confidence", self.confidence)):
            if not isinstance(value, numbers.Real) or not 0 <= float(value) <= 1:
                raise ValueError(f"{name} must lie between 0 and 1, not {value!r}")
        if self.case not in ("lower", "keep"):
            raise ValueError(f"case must be 'lower' or 'keep', not {self.case!r}")
        if len(as_text(self.credit, "credit")) > _MAX_CREDIT_LENGTH:
            raise ValueError(f"credit is longer than {_MAX_CREDIT_LENGTH:,} characters")
        if not (isinstance(self.decoder, Decoder) or self.decoder in (None, "ngram")):
            raise ValueError(f"there is no decoder {self.decoder!r:.60}: pass 'ngram', None, or a NeuralDecoder(name)")


def choose_decoder(decoder: Decoder | str | Default | None, preset: str | None) -> Decoder | str | None:
    if not isinstance(decoder, Default):
        return decoder
    return "ngram" if preset is None else None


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


def build(
    settings: Settings, weights: Any, corpus: Any, size: int, keep: Any, vectors: Any, threads: int
) -> tuple[Content, _core.Lexicon]:
    surface = settings.surface
    if as_whole_number(size, "size", 1) > _core.MAX_WORDS:
        raise ValueError(f"size is {size:,}, and a lexicon holds at most {_core.MAX_WORDS:,} words")
    kept_words = [_weights.lower_case_word(surface, word) for word in _as_words(keep, "keep")]
    english_credit = ""
    if weights is None:
        weights, english_credit = _weights.english()
    ranking = general = _weights.rank(surface, weights, int(size))
    texts = [] if corpus is None else _corpus.read_corpus(corpus)
    if corpus is not None:
        ranking = _weights.mix_in_corpus(surface, ranking, texts, int(size))
    if kept_words:
        ranking = _weights.include(surface, ranking, kept_words)
    lexicon = _core.Lexicon(surface._core_surface(), ranking.words, ranking.weights)
    kept = np.zeros(len(ranking.weights), dtype=np.bool_)
    for word in kept_words:
        kept[lexicon.owner(word)] = True
    table = no_vectors(len(kept)) if vectors is None else vector_table(vectors, ranking.word_list())
    representatives = lexicon.cluster(float(settings.gamma), kept, *table, threads)
    priors = np.where(kept, _ngram.KEPT, _weights.shares_in(general, ranking))
    content = _content(settings, lexicon, ranking, representatives, priors, texts)
    return dataclasses.replace(
        content, credit=f"{english_credit} {content.credit}".strip(), used_vectors=vectors is not None
    ), lexicon


def from_clusters(settings: Settings, clusters: Any, weights: Any) -> tuple[Content, _core.Lexicon]:
    surface = settings.surface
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
    return _content(settings, lexicon, ranking, representatives, _weights.shares(ranking.weights), []), lexicon


def _as_words(words: Any, name: str) -> list[Any]:
    return list(words) if isinstance(words, set | frozenset) else as_list(words, name)


def _content(
    settings: Settings,
    lexicon: _core.Lexicon,
    ranking: _weights.Ranking,
    representatives: NDArray[np.uint32],
    priors: NDArray[np.float64],
    corpus: list[str],
) -> Content:
    representatives.flags.writeable = False
    texts, digests = _corpus.distinct(corpus)
    counts, credit = None, settings.credit
    if settings.decoder is not None:
        clusters = _core.Encoder(lexicon, representatives, False)
        counts, bigram_credit = _ngram.count(clusters, priors, texts, float(settings.confidence))
        credit = f"{credit} {bigram_credit}".strip()
    return Content(
        surface=settings.surface,
        case=settings.case,
        gamma=float(settings.gamma),
        credit=credit,
        characters=character_table(),
        words=ranking.words,
        weights=ranking.weights,
        representatives=representatives,
        corpus=digests,
        counts=counts,
        chooser=settings.decoder if isinstance(settings.decoder, Decoder) else None,
    )
