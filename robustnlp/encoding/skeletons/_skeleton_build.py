"""From settings to an encoder for obfuscations."""

import re
import reprlib
from typing import Any

import numpy as np

from robustnlp import _core
from robustnlp._texts import as_items, as_text
from robustnlp.encoding import _lexicon
from robustnlp.encoding._build import Settings, checked_size, read_corpus
from robustnlp.encoding._readings import ObfuscationsReading
from robustnlp.encoding.decoders._ngram import distinct_texts
from robustnlp.encoding.skeletons import _coarse_words, _english, _model, _speech_model, _words
from robustnlp.encoding.skeletons._counts import count_corpus
from robustnlp.encoding.skeletons._skeleton_file import SkeletonContent
from robustnlp.encoding.skeletons._skeleton_stages import SkeletonStages


def refuse_options(**options: Any) -> None:
    for name, value in options.items():
        if value is not None:
            raise ValueError(f"an encoder for obfuscations has no use for {name}: leave it out")


def build(
    reading: ObfuscationsReading, settings: Settings, weights: Any, corpus: Any, size: int, keep: Any
) -> SkeletonStages:
    if settings.decoder != "ngram":
        raise ValueError("an encoder for obfuscations finds its words with its own n-gram decoder: leave decoder out")
    skeleton, language, size = reading.skeleton, reading.language, checked_size(size, "size")
    kept = list(dict.fromkeys(_word(reading, word) for word in as_items(keep, "keep")))
    credits = [settings.credit]
    if weights is None:
        listed, list_credit = _lexicon.word_list(reading)
        chances = _words.completed(_folded(reading, listed), language)
        credits.insert(0, list_credit)
    else:
        chances = _folded(reading, _checked(reading, weights))
    texts, digests = distinct_texts([] if corpus is None else read_corpus(corpus))
    counts = count_corpus(skeleton, texts)
    if corpus is not None and not counts.words:
        raise ValueError("the corpus has no words")
    lexicon = _words.choose_words(skeleton, chances, counts.words, size, kept)
    if language == "en":
        credits += [_speech_model.CREDIT, _english.TAGS_CREDIT, _coarse_words.CREDIT]
    tables = _model.tables(skeleton, language, lexicon, counts)
    return SkeletonStages(SkeletonContent(reading, " ".join(filter(None, credits)), digests, tables))


def _word(reading: ObfuscationsReading, word: Any) -> str:
    (folded,) = reading.prepared([as_text(word, "a word of the lexicon")])
    if folded.split() != [folded] or len(folded) > _core.MAX_WORD_LENGTH:
        raise ValueError(
            f"{reprlib.repr(word)} is not one word of up to {_core.MAX_WORD_LENGTH} characters: leave it out"
        )
    return folded.strip("-") or folded


def _checked(reading: ObfuscationsReading, weights: Any) -> dict[str, float]:
    """A user's weights, as shares of 1."""
    if not hasattr(weights, "items"):
        raise ValueError(f"weights must map words to numbers, not be a {type(weights).__name__}: texts go in corpus=")
    entries = list(weights.items())
    if not entries:
        raise ValueError("the lexicon is empty")
    for word, weight in entries:
        _word(reading, word)
        if not _lexicon.is_weight(weight):
            raise ValueError(f"the weight of {word!r} is {reprlib.repr(weight)}, not a finite number above zero")
    shares = _lexicon.shares(np.array([float(weight) for _, weight in entries])).tolist()
    return {word: share for (word, _), share in zip(entries, shares, strict=True)}


def _folded(reading: ObfuscationsReading, chances: dict[str, float]) -> dict[str, float]:
    found: dict[str, float] = {}
    for word, chance in zip(reading.prepared(list(chances)), chances.values(), strict=True):
        # The fold takes the final sigma away.
        written = re.sub("(?<=.)σ$", "ς", word) if word.endswith("σ") else word.strip("-")
        found[written] = found.get(written, 0.0) + chance
    return found
