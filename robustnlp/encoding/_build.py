"""From settings to an encoder's content."""

import dataclasses
import enum
import numbers
import warnings
from collections.abc import Iterator, Sized
from typing import Any

import numpy as np
from numpy.typing import NDArray

from robustnlp import _core
from robustnlp._platform import processor_count
from robustnlp._texts import as_input, as_items, as_list, as_text, as_whole_number, parts_of
from robustnlp.encoding import _lexicon, _punctuated
from robustnlp.encoding._encoder_file import Content
from robustnlp.encoding._orthography import Orthography, orthography_for
from robustnlp.encoding._readings import Reading, reading_type
from robustnlp.encoding._stages import ClusterStages, native_lexicon
from robustnlp.encoding.decoders import _obscenities
from robustnlp.encoding.decoders._decoder import Decoder
from robustnlp.encoding.decoders._ngram import KEPT, count_bigrams, distinct_texts
from robustnlp.surfaces._alphabets import character_table
from robustnlp.surfaces._languages import as_language
from robustnlp.surfaces._surface import threat_of
from robustnlp.surfaces._typos import ED1, TypoThreat

_PRESETS = {"jones2020": "whitespace"}
_MAX_CREDIT_LENGTH = 50_000  # Even if every character is escaped, the file's header stays within its limit.
_GENERAL_GAMMA = 0.4
_NO_ROW = 2**32 - 1
_MAX_WIDTH = 4096


class Default(enum.Enum):
    DECODER = "the n-gram decoder, or the preset's"

    def __repr__(self) -> str:
        return f"<{self.value}>"


@dataclasses.dataclass(frozen=True)
class Settings:
    """What `build` and `from_clusters` share."""

    reading: Reading
    gamma: float
    case: str
    credit: str
    decoder: Decoder | str | None
    confidence: float
    pair_confidence: float = 0.0
    orthography: Orthography | None = None
    punctuated: bool = False
    ends: bool = False

    def __post_init__(self) -> None:
        for name, value in (("gamma", self.gamma), ("confidence", self.confidence)):
            if not isinstance(value, numbers.Real) or not 0 <= float(value) <= 1:
                raise ValueError(f"{name} must lie between 0 and 1, not {value!r}")
        if self.case not in ("lower", "keep"):
            raise ValueError(f"case must be 'lower' or 'keep', not {self.case!r}")
        object.__setattr__(self, "credit", as_text(self.credit, "credit"))
        if len(self.credit) > _MAX_CREDIT_LENGTH:
            raise ValueError(f"credit is longer than {_MAX_CREDIT_LENGTH:,} characters")
        if not (isinstance(self.decoder, Decoder) or self.decoder in (None, "ngram")):
            raise ValueError(f"there is no decoder {self.decoder!r:.60}: pass 'ngram', None, or a NeuralDecoder(name)")
        if self.case == "keep" and self.reading.fold is not None:
            raise ValueError("an encoder for look-alikes, or for any character, discards case: leave case='keep' out")
        if self.ends not in (True, False):
            raise ValueError(f"ends must be True or False, not {self.ends!r:.60}")
        if self.ends and not self.reading.has_fixed_ends:
            raise ValueError("ends=True needs a surface that keeps a word's first and last character, such as ED1()")


def choose_decoder(decoder: Decoder | str | Default | None, preset: str | None, merges: bool) -> Decoder | str | None:
    if not isinstance(decoder, Default):
        return decoder
    return "ngram" if preset is None and merges else None


def choose_gamma(reading: Reading, is_general: bool) -> float:
    """With only a general word list, a decoder gets fewer words back from a cluster, so fewer are merged."""
    merges_typos = reading.expects_ed1 and reading.default_gamma < _GENERAL_GAMMA
    return _GENERAL_GAMMA if is_general and merges_typos else reading.default_gamma


def choose_orthography(reading: Reading, preset: str | None, has_own_words: bool) -> Orthography | None:
    """None for the paper's method, for English words of the user's own, and where an unknown word is copied."""
    if preset is not None or reading.copies_unknown_words or (has_own_words and reading.language == "en"):
        return None
    orthography = orthography_for(reading.language, reading.fold is not None)
    return None if reading.reduces and not orthography.elided else orthography


def choose_punctuated(reading: Reading, wanted: Any, has_corpus: bool, is_usual: bool) -> bool:
    """`is_usual`: the words are wordfreq's, and there is no preset."""
    is_possible = has_corpus and reading.typos.split == "whitespace" and not reading.reduces
    if wanted not in (None, True, False):
        raise ValueError(f"punctuated must be True, False or None, not {wanted!r:.60}")
    if wanted and not is_possible:
        raise ValueError("punctuated=True needs a corpus to learn from, and a surface with split='whitespace'")
    return is_possible and is_usual and reading.expects_ed1 if wanted is None else bool(wanted)


def thread_count(threads: int | None) -> int:
    if threads is not None:
        return min(as_whole_number(threads, "threads", 1), 2**16)
    return processor_count()


def choose_reading(surface: Any, preset: str | None = None, language: str = "en") -> Reading:
    if preset is not None and preset not in _PRESETS:
        raise ValueError(f"there is no preset {preset!r}: the presets are {', '.join(_PRESETS)}")
    if surface is None:
        surface = ED1() if preset is None else ED1(_PRESETS[preset])
    kind = reading_type(surface)
    if (inner := threat_of(surface).inner).unit is not None:
        reading_type(inner.surface)  # Before `in_language` can replace a subclass.
    return kind.of(threat_of(surface).in_language(as_language(language)), language)


def build(
    settings: Settings, weights: Any, corpus: Any, size: int, keep: Any, vectors: Any, threads: int
) -> ClusterStages:
    reading = settings.reading
    checked_size(size, "size")
    kept_words = [_lexicon_word(reading, word) for word in as_items(keep, "keep")]
    list_credit = ""
    is_general_english = weights is None and corpus is None and reading.language == "en"
    if weights is None:
        weights, list_credit = _lexicon.word_list(reading, is_plain=settings.orthography is None)
    ranking = general = _lexicon.rank(reading, _lexicon.folded(reading, weights), int(size))
    texts = [] if corpus is None else read_corpus(corpus)
    if corpus is not None:
        prepared, room = reading.prepared(texts), int(size)
        if settings.punctuated:
            general = _punctuated.with_forms(reading, ranking, prepared)
            room = min(room + len(general.weights) - len(ranking.weights), _core.MAX_WORDS)
        ranking = _lexicon.mix_in_corpus(reading, general, prepared, room, settings.orthography)
    swaps = _swaps(reading)
    if needed := kept_words + [word for swap in swaps for word in swap]:
        ranking = _lexicon.include(reading, ranking, needed)
    lexicon = native_lexicon(reading, reading.core, ranking.words, ranking.weights, settings.orthography)
    kept = np.zeros(len(ranking.weights), dtype=np.bool_)
    for word in kept_words:
        kept[lexicon.owner(word)] = True
    table = no_vectors(len(kept)) if vectors is None else _vector_table(vectors, ranking.word_list())
    sharers = _sharers(lexicon, len(kept), swaps, reading.copies_unknown_words)
    clustered = lexicon
    if settings.gamma < 1 and reading.clustered_typos != reading.typos:
        clustered = _core.Lexicon(TypoThreat(reading.clustered_typos).core, ranking.words, ranking.weights)
    representatives = clustered.cluster(float(settings.gamma), kept, *table, *sharers, threads)
    priors = np.where(kept, KEPT, _lexicon.shares_in(general, ranking))
    content = _content(settings, lexicon, ranking, representatives, priors, texts)
    credit = f"{list_credit} {content.credit}".strip()
    if is_general_english and content.counts is not None and _obscenities.has_data():
        content = dataclasses.replace(
            content, counts=_obscenities.with_fewer_obscenities(content.counts, ranking.word_list())
        )
        credit = f"{credit} {_obscenities.CREDIT}"
    return ClusterStages(dataclasses.replace(content, credit=credit, used_vectors=vectors is not None), lexicon)


def checked_size(size: Any, name: str) -> int:
    if as_whole_number(size, name, 1) > _core.MAX_WORDS:
        raise ValueError(f"{name} is {size:,}, and a lexicon holds at most {_core.MAX_WORDS:,} words")
    return int(size)


def _lexicon_word(reading: Reading, word: Any) -> str:
    text = as_text(word, "a word of the lexicon")
    return _lexicon.lower_case_word(reading, reading.prepared([text])[0].strip() if reading.fold else text)


def _swaps(reading: Reading) -> list[tuple[str, str]]:
    """The words of a table of substitutions, each with each substitute that the lexicon can hold."""
    texts = list({*reading.swaps}.union(*reading.swaps.values()))
    words = {
        text: found[0]
        for text, prepared in zip(texts, reading.prepared(texts), strict=True)
        if (found := reading.core.lexicon_words(prepared)) and len(found[0]) == len(prepared)
    }
    pairs = [(word, other) for word, others in reading.swaps.items() for other in others]
    if copied := [(word, other) for word, other in pairs if other not in words]:
        warnings.warn(
            f"{len(copied):,} of the substitutes, first {copied[0][1]!r:.40} for {copied[0][0]!r:.40}, are not one "
            "word, so the encoder passes them on to the model. Certificates still cover them. To undo spellings such "
            "as fr33 or f.r.e.e, build for Obfuscations(Substitutions(...))",
            stacklevel=4,
        )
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


def from_clusters(settings: Settings, clusters: Any, weights: Any) -> ClusterStages:
    reading = settings.reading
    if hasattr(weights, "items") and isinstance(weights, Sized):
        checked_size(max(len(weights), 1), "the number of weights")
    ranking = _lexicon.rank(reading, _lexicon.folded(reading, weights), _core.MAX_WORDS + 1)
    lexicon = native_lexicon(reading, reading.core, ranking.words, ranking.weights, settings.orthography)
    unplaced = {word: rank for rank, word in enumerate(ranking.word_list())}
    representatives = np.arange(len(unplaced), dtype=np.uint32)
    for index, cluster in enumerate(as_items(clusters, "clusters")):
        ranks = []
        for word in dict.fromkeys(_lexicon_word(reading, word) for word in as_items(cluster, f"clusters[{index}]")):
            if word not in unplaced:
                problem = "is in two clusters" if word in ranking.word_list() else "has no weight"
                raise ValueError(f"{word!r} {problem}")
            ranks.append(unplaced.pop(word))
        representatives[ranks] = min(ranks, default=0)
    return ClusterStages(
        _content(settings, lexicon, ranking, representatives, _lexicon.shares(ranking.weights), []), lexicon
    )


def _content(
    settings: Settings,
    lexicon: _core.Lexicon,
    ranking: _lexicon.Ranking,
    representatives: NDArray[np.uint32],
    priors: NDArray[np.float64],
    corpus: list[str],
) -> Content:
    representatives.flags.writeable = False
    texts, digests = distinct_texts(corpus)
    counts, credit = None, settings.credit
    if settings.decoder is not None:
        clusters = _core.Encoder(lexicon, representatives, False, False)
        counts, bigram_credit = count_bigrams(
            clusters, priors, settings.reading.prepared(texts), float(settings.confidence), settings.reading.language
        )
        counts = dataclasses.replace(counts, pair_confidence=float(settings.pair_confidence))
        credit = f"{credit} {bigram_credit}".strip()
    return Content(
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
        orthography=settings.orthography,
        ends=bool(settings.ends),
    )


def no_vectors(word_count: int) -> tuple[NDArray[np.uint32], NDArray[np.float32]]:
    return np.full(word_count, _NO_ROW, np.uint32), np.empty((0, 0), np.float32)


def _vector_table(vectors: Any, words: list[str]) -> tuple[NDArray[np.uint32], NDArray[np.float32]]:
    """Each word's row, and the rows, of length 1. A word whose vector is missing or zero has no row."""
    if not (hasattr(vectors, "keys") or hasattr(vectors, "key_to_index")):
        raise ValueError(f"vectors must map words to vectors, not be a {type(vectors).__name__}")
    rows, values = no_vectors(len(words))[0], list[NDArray[np.float32]]()
    for rank, word in enumerate(words):
        if word in vectors and (vector := _direction(word, vectors[word])) is not None:
            if values and len(vector) != len(values[0]):
                raise ValueError(f"the vector of {word!r} has {len(vector)} numbers, and others have {len(values[0])}")
            rows[rank] = len(values)
            values.append(vector)
    if not values:
        raise ValueError("vectors has none for any word of the lexicon, which is in lower case")
    return rows, np.stack(values)


def _direction(word: str, given: Any) -> NDArray[np.float32] | None:
    try:
        vector = np.asarray(given.tolist() if hasattr(given, "detach") else given, dtype=np.float64)
    except (TypeError, ValueError):
        vector = np.empty(0)
    if vector.ndim != 1 or not 0 < len(vector) <= _MAX_WIDTH or not np.isfinite(vector).all():
        raise ValueError(f"the vector of {word!r} is not a row of 1 to {_MAX_WIDTH:,} finite numbers: {given!r:.60}")
    if not vector.any():
        return None
    vector = vector / np.abs(vector).max()
    direction: NDArray[np.float32] = (vector / np.sqrt((vector * vector).sum())).astype(np.float32)
    return direction


def read_corpus(corpus: Any) -> list[str]:
    items = corpus if isinstance(corpus, Iterator) else as_list(corpus, "corpus")
    return [text for index, item in enumerate(items) for text in parts_of(as_input(item, f"corpus[{index}]"))]
