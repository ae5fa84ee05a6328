"""How much of a user's texts gets through an encoder, and the warnings when little does."""

import itertools
import math
import re
import unicodedata
import warnings
import weakref
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from robustnlp._texts import Input, from_parts, parts_of, spread
from robustnlp.encoding._stages import Stages
from robustnlp.surfaces._languages import letters_of, name_of

# A warning is judged from the starts of a few texts, so that it costs a server next to nothing.
_SAMPLED_TEXTS = 64
_SAMPLED_CHARACTERS = 1000
_REPORTED_TEXTS = 2000
_REPORTED_CHARACTERS = 2000
# A decoder that has a corpus hides about one word in seven on purpose.
_LARGE_SHARE = 0.25
_FEWEST_TRAINING_TEXTS = 16
_WORD = re.compile(r"[^\W\d_]+(?:'[^\W\d_]+)*")

_told_of_losses: weakref.WeakSet[Any] = weakref.WeakSet()
_told_of_corpus: weakref.WeakSet[Stages] = weakref.WeakSet()


def warn_of_lost_words(owner: Any, stages: Stages, inputs: list[Input], unknown: str, encodings: list[Input]) -> None:
    """At most once for each encoder. Python's own filter forgets a warning whenever a library changes the filters."""
    if owner not in _told_of_losses:
        for doubt in lost_word_doubts(stages, inputs, unknown, encodings):
            _told_of_losses.add(owner)
            warnings.warn(doubt, stacklevel=3)


def lost_word_doubts(
    stages: Stages, inputs: list[Input], unknown: str, encodings: list[Input] | None = None
) -> list[str]:
    """A model that is shown few words gives one answer however they are spelt, and so looks robust."""
    sample = _sample(inputs)
    # A neural decoder is too slow to run twice, so without `encodings` the words that it hides are not seen.
    encode = stages.encode if stages.content.chooser is None else stages.undecoded
    starts = _starts(sample, _SAMPLED_CHARACTERS)
    outputs = _sample(encodings) if encodings is not None and starts == sample else encode(starts, unknown)
    lost = total = 0
    for text, output in zip(_all_parts(starts), _all_parts(outputs), strict=True):
        words = text.split()
        total += len(words)
        lost += min(len(words), max(0, output.count(unknown) - text.count(unknown)) + _dropped(stages, text, unknown))
    # The fewer the words, the larger the share that chance alone can lose.
    if not total or lost / total < _LARGE_SHARE + 1 / math.sqrt(total):
        return []
    return [
        f"this {name_of(stages.reading.language)} encoder hides or drops {lost:,} of the {total:,} words that were "
        "checked, so a model sees little of these texts and their robustness means little. Build one with their "
        "language= and a corpus= like them, for Obfuscations() if their letters are disguised, or with a lower "
        "confidence=. encoder.explain(text) shows each word's fate"
    ]


def warn_of_own_corpus(stages: Stages, inputs: list[Input]) -> None:
    if len(inputs) < _FEWEST_TRAINING_TEXTS or not stages.can_forget_texts or stages in _told_of_corpus:
        return
    sample = _sample(inputs)
    if 2 * sum(map(stages.was_in_corpus, sample)) > len(sample):
        _told_of_corpus.add(stages)
        warnings.warn(
            "most of these texts were in the encoder's corpus, so they come out better than new ones will, and a model "
            "that is fitted on them does worse in use: encode them with for_training=True (--for-training)",
            stacklevel=3,
        )


def words_recovered(stages: Stages, inputs: list[Input], unknown: str) -> tuple[int, int]:
    """How many words come back as they were typed, case aside, and out of how many, in a sample of the texts."""
    sample = _sample(inputs, _REPORTED_TEXTS if stages.content.chooser is None else _SAMPLED_TEXTS)
    starts = _starts(sample, _REPORTED_CHARACTERS)
    recovered = total = 0
    for text, output in zip(_all_parts(starts), _all_parts(stages.encode(starts, unknown)), strict=True):
        typed, written = (Counter(_words(stages.without_unknown(side, unknown))) for side in (text, output))
        recovered += (typed & written).total()
        total += typed.total()
    return recovered, total


def _words(text: str) -> list[str]:
    """Without marks, which would part a word, and which an encoder may write in another form."""
    if not text.isascii():
        text = "".join(c for c in unicodedata.normalize("NFKD", text) if unicodedata.category(c)[0] != "M")
    return _WORD.findall(text.casefold().replace("’", "'"))


def _sample(inputs: list[Input], most: int = _SAMPLED_TEXTS) -> list[Input]:
    return inputs if len(inputs) <= most else spread(inputs, most)


def _starts(inputs: list[Input], characters: int) -> list[Input]:
    """Cut at a space, if there is one, as half a word would count as lost."""

    def start(text: str) -> str:
        return text if len(text) <= characters else text[:characters].rpartition(" ")[0] or text[:characters]

    return [from_parts([start(part) for part in parts_of(item)]) for item in inputs]


def _all_parts(inputs: Sequence[Input]) -> Iterator[str]:
    return itertools.chain.from_iterable(map(parts_of, inputs))


def _dropped(stages: Stages, text: str, unknown: str) -> int:
    """The words of which nothing at all is written, as they are in another script."""
    reading = stages.reading
    if not reading.drops_other_letters or (text.isascii() and "a" in letters_of(reading.language)):
        return 0
    words = [word for word in text.split() if _WORD.search(word)]
    return sum(not _WORD.search(output) for output in stages.undecoded(words, unknown))
