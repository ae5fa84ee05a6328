"""Which rows a guard learns from, which it is tuned on, and which set its cutoff."""

import math
from typing import NamedTuple

from robustnlp._texts import Input
from robustnlp.data._split import Part, split, without_copies
from robustnlp.models._decision import fewest_for_rate

# Of the rows, where none are held out already. Held-out rows are shared in the same proportion.
_FOR_TUNING, _FOR_CUTOFF = 0.16, 0.24
_MOST_FOR_CUTOFF = 0.6
# The model reads each of these rows twice, so no more are taken than the figures need.
_MOST_FLAGGED, _MOST_HARMLESS = 1000, 2000
_FALSE_POSITIVES_WANTED = 10
_FEWEST_FLAGGED = 5


class Rows(NamedTuple):
    training: list[int]
    tuning: list[int]
    """They rank the views' scores, and share the rate among the views."""
    final: list[int]
    """The harmless ones set the cutoff, and have no other part. The flagged ones are measured."""


def divide(texts: list[Input], is_flagged: list[bool], first_held_out: int, rate: float, seed: int) -> Rows:
    """The rows from `first_held_out` on were given as held out. For a class that they lack, the others are drawn on."""
    needed = fewest_for_rate(rate)
    tuning: list[int] = []
    final: list[int] = []
    for flagged in (True, False):
        own = [row for row, truth in enumerate(is_flagged) if truth == flagged]
        given = [row for row in own if row >= first_held_out]
        if flagged and len(own) < _FEWEST_FLAGGED:
            raise ValueError(f"a guard needs {_FEWEST_FLAGGED} or more texts to flag, and there are {len(own)}")
        pool = given if given or (not flagged and first_held_out < len(texts)) else own
        pool = without_copies(texts, pool, tuning + final)
        most = _MOST_FLAGGED if flagged else max(_MOST_HARMLESS, math.ceil(_FALSE_POSITIVES_WANTED / rate))
        for_tuning, for_final = _shares(len({texts[row] for row in pool}), bool(given), 0 if flagged else needed)
        parts = [Part(for_final, most), Part(for_tuning, round(most * _FOR_TUNING / _FOR_CUTOFF))]
        _, measured, tuned = split(texts, None, parts, seed, pool)
        if not tuned or len(measured) < (1 if flagged else needed):
            raise ValueError(_too_few(flagged, bool(given), len(pool), rate, needed))
        tuning, final = tuning + tuned, final + measured
    return Rows(without_copies(texts, range(first_held_out), tuning + final), sorted(tuning), sorted(final))


def _shares(count: int, is_held_out: bool, needed: int) -> tuple[float, float]:
    """For tuning and for the cutoff, which takes more if the rate needs it."""
    whole = _FOR_TUNING + _FOR_CUTOFF if is_held_out else 1
    for_cutoff = max(_FOR_CUTOFF / whole, min(1.05 * (needed + 1) / max(count, 1), _most_for_cutoff(is_held_out)))
    return min(_FOR_TUNING / whole, 1 - for_cutoff), for_cutoff


def _most_for_cutoff(is_held_out: bool) -> float:
    return 1 - _FOR_TUNING if is_held_out else _MOST_FOR_CUTOFF


def _too_few(flagged: bool, is_held_out: bool, count: int, rate: float, needed: int) -> str:
    where = "held-out" if is_held_out else "different"
    if flagged:
        return f"a guard needs 3 or more {where} texts to flag, beside copies: give more"
    least = math.ceil((needed + 2) / _most_for_cutoff(is_held_out))
    return (
        f"a false-positive rate of {rate:g} needs {least:,} or more {where} harmless texts, and there are {count:,}, "
        "copies included: give more, or ask for a higher rate"
    )
