"""From settings to an encoder's content."""

import dataclasses
import enum
import functools
import numbers
import os
from collections.abc import Sized
from typing import Any

import numpy as np
from numpy.typing import NDArray

from robustnlp import _core
from robustnlp._texts import as_items, as_text, as_whole_number
from robustnlp.encoding import _corpus, _ngram, _weights
from robustnlp.encoding._decoder import Decoder
from robustnlp.encoding._file import Content
from robustnlp.encoding._reading import Reading, check_buildable, reading_for, without_disguises
from robustnlp.encoding._vectors import no_vectors, vector_table
from robustnlp.surfaces._characters import character_table
from robustnlp.surfaces._disguises import Disguises
from robustnlp.surfaces._languages import as_language
from robustnlp.surfaces._substitutions import Substitutions
from robustnlp.surfaces._surface import Surface
from robustnlp.surfaces._typos import ED1, Verbatim

_PRESETS = {"jones2020": "whitespace"}
_MAX_CREDIT_LENGTH = 50_000  # Even if every character is escaped, the file's header stays within its limit.


class Default(enum.Enum):
    DECODER = "the n-gram decoder, or the preset's"

    def __repr__(self) -> str:
        return f"<{self.value}>"


@dataclasses.dataclass(frozen=True)
class Settings:
    """What `build` and `from_clusters` share."""

    surface: Surface
    language: str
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
        if self.case == "keep" and self.reading.fold is not None:
            raise ValueError("an encoder for disguises, or for any character, discards case: leave case='keep' out")

    @functools.cached_property
    def reading(self) -> Reading:
        return reading_for(self.surface, self.language)


def choose_gamma(gamma: float | None, surface: Surface, language: str) -> float:
    """Where any letter may change, merging the words that share a typo would leave only a few clusters."""
    if gamma is not None:
        return gamma
    inner = without_disguises(surface)
    if isinstance(inner, Substitutions):
        return 0.7  # Synonyms chain: at 0.3, 14,000 of the counter-fitted words make one cluster.
    return 1.0 if isinstance(inner, Verbatim) or reading_for(inner, language).edits_ends else 0.3


def choose_decoder(decoder: Decoder | str | Default | None, preset: str | None, merges: bool) -> Decoder | str | None:
    if not isinstance(decoder, Default):
        return decoder
    return "ngram" if preset is None and merges else None


def thread_count(threads: int | None) -> int:
    if threads is not None:
        return min(as_whole_number(threads, "threads", 1), 2**16)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def choose_surface(surface: Any, preset: str | None = None, language: str = "en") -> Surface:
    if preset is not None and preset not in _PRESETS:
        raise ValueError(f"there is no preset {preset!r}: the presets are {', '.join(_PRESETS)}")
    if surface is None:
        surface = ED1() if preset is None else ED1(_PRESETS[preset])
    check_buildable(surface)
    chosen: Surface = surface._in_language(as_language(language))
    if isinstance(chosen, Disguises) and (chosen.language or "en") != language:
        raise ValueError(f"the disguises are of language {chosen.language!r}: build with that language too")
    return chosen


def build(
    settings: Settings, weights: Any, corpus: Any, size: int, keep: Any, vectors: Any, threads: int
) -> tuple[Content, _core.Lexicon]:
    reading = settings.reading
    surface = reading.typos
    _check_size(as_whole_number(size, "size", 1), "size")
    kept_words = [_lexicon_word(reading, word) for word in as_items(keep, "keep")]
    list_credit = ""
    if weights is None:
        weights, list_credit = _weights.word_list(settings.language, reading)
    ranking = general = _weights.rank(surface, _weights.folded(reading, weights), int(size))
    texts = [] if corpus is None else _corpus.read_corpus(corpus)
    if corpus is not None:
        ranking = _weights.mix_in_corpus(surface, ranking, reading.prepared(texts), int(size))
    swaps = _swaps(settings)
    if needed := kept_words + [word for swap in swaps for word in swap]:
        ranking = _weights.include(surface, ranking, needed)
    lexicon = _core.Lexicon(surface._core_surface(), ranking.words, ranking.weights)
    kept = np.zeros(len(ranking.weights), dtype=np.bool_)
    for word in kept_words:
        kept[lexicon.owner(word)] = True
    table = no_vectors(len(kept)) if vectors is None else vector_table(vectors, ranking.word_list())
    sharers = _sharers(lexicon, len(kept), swaps, isinstance(surface, Verbatim))
    clustered = lexicon
    if isinstance(surface, ED1) and reading.edits_ends and settings.gamma < 1:
        letters = "".join(letter for letter in surface.alphabet if letter != "0")
        inner = dataclasses.replace(surface._writing(letters), edit_first=False, edit_last=False)
        clustered = _core.Lexicon(inner._core_surface(), ranking.words, ranking.weights)
    representatives = clustered.cluster(float(settings.gamma), kept, *table, *sharers, threads)
    priors = np.where(kept, _ngram.KEPT, _weights.shares_in(general, ranking))
    content = _content(settings, lexicon, ranking, representatives, priors, texts)
    return dataclasses.replace(
        content, credit=f"{list_credit} {content.credit}".strip(), used_vectors=vectors is not None
    ), lexicon


def _check_size(size: int, name: str) -> None:
    if size > _core.MAX_WORDS:
        raise ValueError(f"{name} is {size:,}, and a lexicon holds at most {_core.MAX_WORDS:,} words")


def _lexicon_word(reading: Reading, word: Any) -> str:
    text = as_text(word, "a word of the lexicon")
    return _weights.lower_case_word(reading.typos, reading.prepared([text])[0].strip() if reading.fold else text)


def _swaps(settings: Settings) -> list[tuple[str, str]]:
    """The words of a table of substitutions, each with each substitute that the lexicon can hold."""
    surface, reading = without_disguises(settings.surface), settings.reading
    if not isinstance(surface, Substitutions):
        return []
    core, texts = reading.typos._core_surface(), list({*surface._table}.union(*surface._table.values()))
    words = {
        text: found[0]
        for text, prepared in zip(texts, reading.prepared(texts), strict=True)
        if (found := core.lexicon_words(prepared)) and len(found[0]) == len(prepared)
    }
    pairs = ((word, other) for word, others in surface._table.items() for other in others)
    return [(words[word], words[other]) for word, other in pairs if word in words and other in words]


def _sharers(
    lexicon: _core.Lexicon, count: int, swaps: list[tuple[str, str]], is_listed: bool
) -> tuple[NDArray[np.uintp], NDArray[np.uint32]]:
    """For each word, those that may be spelt so: see `rn_visit_listed_graph`. Empty where typos say that."""
    if not is_listed:
        return np.empty(0, np.uintp), np.empty(0, np.uint32)
    ranks = [(lexicon.owner(other), lexicon.owner(word)) for word, other in swaps]
    edges = np.unique(np.array([*ranks, *((rank, rank) for rank in range(count))]), axis=0)
    return np.searchsorted(edges[:, 0], np.arange(count + 1)).astype(np.uintp), edges[:, 1].astype(np.uint32)


def from_clusters(settings: Settings, clusters: Any, weights: Any) -> tuple[Content, _core.Lexicon]:
    surface = settings.reading.typos
    if hasattr(weights, "items") and isinstance(weights, Sized):
        _check_size(len(weights), "the number of weights")
    ranking = _weights.rank(surface, _weights.folded(settings.reading, weights), _core.MAX_WORDS + 1)
    lexicon = _core.Lexicon(surface._core_surface(), ranking.words, ranking.weights)
    unplaced = {word: rank for rank, word in enumerate(ranking.word_list())}
    representatives = np.arange(len(unplaced), dtype=np.uint32)
    for index, cluster in enumerate(as_items(clusters, "clusters")):
        ranks = []
        for word in dict.fromkeys(
            _lexicon_word(settings.reading, word) for word in as_items(cluster, f"clusters[{index}]")
        ):
            if word not in unplaced:
                problem = "is in two clusters" if word in ranking.word_list() else "has no weight"
                raise ValueError(f"{word!r} {problem}")
            ranks.append(unplaced.pop(word))
        representatives[ranks] = min(ranks, default=0)
    return _content(settings, lexicon, ranking, representatives, _weights.shares(ranking.weights), []), lexicon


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
        counts, bigram_credit = _ngram.count(
            clusters, priors, settings.reading.prepared(texts), float(settings.confidence), settings.language
        )
        credit = f"{credit} {bigram_credit}".strip()
    return Content(
        surface=settings.surface,
        language=settings.language,
        reading=settings.reading,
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
