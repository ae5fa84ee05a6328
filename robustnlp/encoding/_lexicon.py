"""Where a lexicon's words and weights come from."""

import dataclasses
import importlib.metadata
import math
import numbers
import re
import reprlib
import string
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from robustnlp import _core
from robustnlp._texts import as_text
from robustnlp.encoding._orthography import Orthography, common_elisions, letters_with_accents
from robustnlp.encoding._readings import Reading
from robustnlp.surfaces._languages import letters_of

# Folding may lengthen a word.
_LONGEST_LISTED = _core.MAX_WORD_LENGTH // 2
# wordfreq keeps these inside a word: Catalan's dot, the joiners of Persian and Hindi, and the signs in acronyms.
_JOINER = re.compile('[·\u200c\u200d"״:]')


@dataclasses.dataclass(frozen=True)
class Ranking:
    """Distinct lower-case words, best first, each followed by a line break, and their weights on any scale."""

    words: bytes
    weights: NDArray[np.float64]

    def word_list(self) -> list[str]:
        return self.words.decode().split("\n")[:-1]


def shares(weights: NDArray[np.float64]) -> NDArray[np.float64]:
    """The weights scaled to sum to 1, none of them zero, however large or small they were."""
    scaled = weights / weights.max()
    result: NDArray[np.float64] = np.maximum(scaled / scaled.sum(), np.finfo(np.float64).tiny)
    return result


def word_list(reading: Reading, is_plain: bool = True) -> tuple[dict[str, float], str]:
    """A language's words with their frequencies, and the credit that must travel with them.

    A plain list has only words of the language's own letters.
    """
    import wordfreq  # It takes a fifth of a second to import, and loading an encoder does not need it.

    language = reading.language
    frequencies = wordfreq.get_frequency_dict(language, wordlist="best")
    credit = (
        f"Word frequencies from wordfreq {importlib.metadata.version('wordfreq')}, by Robyn Speer, under CC BY-SA 4.0. "
        "They draw on Google Books Ngrams, Wikipedia, OpenSubtitles, SUBTLEX (Brysbaert et al.) and other sources, "
        "which https://github.com/rspeer/wordfreq credits in full."
    )
    letters = letters_of(language) + (string.digits if reading.reduces else "")
    is_word = re.compile(f"[{letters}]+('[{letters}]+)?").fullmatch
    words = {word: weight for word, weight in frequencies.items() if is_word(word) and len(word) <= _LONGEST_LISTED}
    if not is_plain:
        others = {word: weight for word, weight in frequencies.items() if word not in words}
        for word, weight in _accented_or_joined(reading, others):
            words[word] = words.get(word, 0) + weight
        if not reading.reduces:
            words |= common_elisions(language, words)
    return words if reading.fold is not None else _as_typed(words, language), credit


def _accented_or_joined(reading: Reading, frequencies: dict[str, float]) -> Iterator[tuple[str, float]]:
    """Words such as café and pel·lícula. One that the encoder will meet in pieces lends its weight to each."""
    letters = letters_with_accents(reading.language)
    is_word = re.compile(f"[{letters}]+('[{letters}]+)?").fullmatch
    stays_whole = reading.fold is not None or reading.typos.split == "whitespace"
    for word, weight in frequencies.items():
        pieces = _JOINER.split(word := unicodedata.normalize("NFC", word))
        if len(word) <= _LONGEST_LISTED and all(map(is_word, pieces)):
            yield from ((piece, weight) for piece in ([word] if stays_whole else pieces))


def _as_typed(words: dict[str, float], language: str) -> dict[str, float]:
    """wordfreq folds case, which takes away two letters that people write."""
    if language == "el":
        return {re.sub("σ$", "ς", word): weight for word, weight in words.items()}
    if language != "de":
        return words
    # Which ss stood for ß is lost, so a word is listed both ways.
    sharp = {re.sub("(?<=[aeiouäöü])ss", "ß", word, count=1): weight / 2 for word, weight in words.items()}
    return sharp | words


def folded(reading: Reading, weights: Any) -> Any:
    """The words as the encoder will meet them. One that the fold takes apart lends its weight to each piece."""
    if reading.fold is None or not hasattr(weights, "items"):
        return weights
    entries, core = list(weights.items()), reading.core
    texts = reading.prepared([as_text(word, "a word of the lexicon") for word, _ in entries])
    found: dict[str, float] = {}
    for (word, weight), text in zip(entries, texts, strict=True):
        if not is_weight(weight):
            raise ValueError(f"the weight of {word!r} is {reprlib.repr(weight)}, not a finite number above zero")
        for piece in text.split() if reading.reduces else core.lexicon_words(text):
            found[piece] = found.get(piece, 0) + float(weight)
    return found


def rank(reading: Reading, weights: Any, size: int) -> Ranking:
    if not hasattr(weights, "items"):
        raise ValueError(f"weights must map words to numbers, not be a {type(weights).__name__}: texts go in corpus=")
    if not isinstance(weights, dict):
        entries = list(weights.items())
        return _rank(reading, [word for word, _ in entries], [weight for _, weight in entries], size)
    return _rank(reading, weights.keys(), list(weights.values()), size)


def mix_in_corpus(
    reading: Reading, ranking: Ranking, corpus: list[str], size: int, orthography: Orthography | None = None
) -> Ranking:
    """Average the ranking's weights with the corpus's."""
    counts: Counter[str] = Counter()
    dotless_i = orthography is not None and orthography.dotless_i
    for text in corpus:
        counts.update(reading.core.lexicon_words(text.replace("I", "ı") if dotless_i else text))
    if orthography is not None:
        counts = _as_listed(reading, counts, set(ranking.word_list()), orthography)
    if not counts:
        raise ValueError("the corpus has no words")
    weights = [*shares(ranking.weights).tolist(), *shares(np.array(list(counts.values()), dtype=float)).tolist()]
    return _rank(reading, [*ranking.word_list(), *counts], weights, size)


def _as_listed(reading: Reading, counts: Counter[str], known: set[str], orthography: Orthography) -> Counter[str]:
    """A corpus's words as the encoder will look them up: as they are if known, else in their normal form."""
    listed = Counter({word: count for word, count in counts.items() if word in known})
    new = [word for word in counts if word not in known]
    for word, forms in zip(new, orthography.listed_forms(reading.core, new), strict=True):
        for form in forms:
            listed[form] += counts[word]
    return listed


def shares_in(source: Ranking, ranking: Ranking) -> NDArray[np.float64]:
    """The share that each word of `ranking` has in `source`: zero, if it is not there."""
    if source is ranking:
        return shares(source.weights)
    known = dict(zip(source.word_list(), shares(source.weights).tolist(), strict=True))
    return np.array([known.get(word, 0.0) for word in ranking.word_list()])


def include(reading: Reading, ranking: Ranking, words: list[str]) -> Ranking:
    """Add those of these lower-case words that are missing, as rare as the rarest."""
    known = ranking.word_list()
    missing = list(set(words).difference(known))
    weights = ranking.weights.tolist() + [ranking.weights[-1]] * len(missing)
    return _rank(reading, known + missing, weights, len(weights)) if missing else ranking


def lower_case_word(reading: Reading, word: Any) -> str:
    """A word as a lexicon would hold it."""
    text = as_text(word, "a word of the lexicon")
    if len(text) > _core.MAX_WORD_LENGTH:
        raise ValueError(f"{reprlib.repr(text)} is longer than a lexicon's limit of {_core.MAX_WORD_LENGTH} characters")
    core = reading.core
    if core.spans(text) != [(0, len(text))]:
        cure = "leave it out" + (", or use a surface with split='whitespace'" if text.split() == [text] else "")
        raise ValueError(f"{text!r} is not one word under the {reading.typos.split} split: {cure}")
    return core.lexicon_words(text)[0]


def _rank(reading: Reading, words: Iterable[Any], weights: list[Any], size: int) -> Ranking:
    words = tuple(words)
    result: tuple[bytes, bytes] | int | None = None
    if all(issubclass(kind, numbers.Real) for kind in set(map(type, weights))):
        try:
            result = reading.core.rank(words, np.array(weights, dtype=np.float64), size)
        except (TypeError, UnicodeEncodeError, OverflowError):
            result = None
    if isinstance(result, tuple):
        return Ranking(result[0], np.frombuffer(result[1], dtype=np.float64))
    for index in range(len(words)) if result is None else [result]:
        lower_case_word(reading, words[index])
        if not is_weight(weights[index]):
            raise ValueError(
                f"the weight of {words[index]!r} is {reprlib.repr(weights[index])}, not a finite number above zero"
            )
    raise ValueError("the weights of a word's upper- and lower-case forms add up to more than a float can hold")


def is_weight(value: Any) -> bool:
    try:
        return isinstance(value, numbers.Real) and 0 < float(value) < math.inf
    except OverflowError:
        return False
