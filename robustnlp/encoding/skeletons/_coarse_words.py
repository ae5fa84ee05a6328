"""The word finder writes a coarse English word only where that is much likelier than any innocent reading.

One that nobody typed misleads a model and offends a reader. We ship no list of them: it is another package's.
"""

import importlib.metadata
from collections.abc import Container, Mapping
from pathlib import Path
from typing import NamedTuple

CREDIT = "A list of profanity from better_profanity, by Son Nguyen Thanh, under the MIT licence."

_LIST = "better_profanity/profanity_wordlist.txt"
_ODDS_ALONE, _ODDS_IN_A_PAIR = 24, 2
# The list holds `god` too. A word that is commoner than this is left alone.
_EVERYDAY = 3.2e-4
# Two words that make a coarse one when they are joined, as `an` and `us` do, and are together likelier than this.
_LIKELY_HALVES, _HALVES_ODDS = 1e-7, 32


class Odds(NamedTuple):
    """How many times less likely a word is taken to be."""

    alone: float
    in_a_pair: float
    """After a word that it is known to follow."""


def coarse_odds(chances: Mapping[str, float], kept: Container[str]) -> dict[str, Odds]:
    path = Path(str(importlib.metadata.distribution("better_profanity").locate_file(_LIST)))
    listed = set(path.read_text(encoding="utf-8").split("\n"))
    odds = {}
    for word in sorted(listed & chances.keys()):
        if word not in kept and chances[word] < _EVERYDAY:
            halves = ((word[:cut], word[cut:]) for cut in range(2, len(word) - 1))
            likeliest = max((chances.get(a, 0) * chances.get(b, 0) for a, b in halves), default=0)
            more = _HALVES_ODDS if likeliest > _LIKELY_HALVES else 1
            odds[word] = Odds(_ODDS_ALONE * more, _ODDS_IN_A_PAIR * more)
    return odds
