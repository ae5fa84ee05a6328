"""The encoder that `harden` builds. Its settings were chosen on held-out training rows of five GLUE tasks."""

import statistics
from collections.abc import Sequence
from typing import Any

from robustnlp._texts import Input
from robustnlp.encoding._build import choose_reading
from robustnlp.encoding._encoder import Encoder

# A typo that parts two matching words often changes the answer for a pair, so more words are merged.
_FOR_PAIRS = {"gamma": 0.1, "ends": True}
# Encodings multiply with each word, so only short texts can afford to keep more words apart.
_FOR_SENTENCES = {"gamma": 0.4}
_MOST_WORDS_IN_A_SENTENCE = 25


def encoder_for_training(texts: Sequence[Input], **options: Any) -> Encoder:
    """As `Encoder.build`, with the texts as its corpus unless the options name another."""
    reading = choose_reading(options.get("surface"), options.get("preset"), options.get("language", "en"))
    if options.get("preset") is None and reading.expects_ed1 and reading.has_fixed_ends:
        options |= {name: value for name, value in _best_against_typos(texts).items() if options.get(name) is None}
    return Encoder.build(**{"corpus": texts, **options})


def _best_against_typos(texts: Sequence[Input]) -> dict[str, Any]:
    # A model that is trained on the decoder's guesses learns more from a doubtful one than from a mask.
    settings: dict[str, Any] = {"confidence": 0.0}
    lengths = [len(text.split()) for text in texts if isinstance(text, str)]
    if not lengths:
        return settings | _FOR_PAIRS
    return settings | (_FOR_SENTENCES if statistics.median(lengths) <= _MOST_WORDS_IN_A_SENTENCE else {})
