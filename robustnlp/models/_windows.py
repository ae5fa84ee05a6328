"""Reading a long text in windows: where its encoding is cut, and how the windows' scores become the text's."""

import dataclasses
import itertools
import re
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, Self

import numpy as np

from robustnlp._texts import Input, as_whole_number, one_of
from robustnlp.models._backend import Backend, Scores
from robustnlp.models._decision import Flag, Rule, as_flag

# A function's own truncation cannot be seen. So a window is also split if it is about three times as long as in prose.
_CHARACTERS_PER_WORD = 16
_LEAST_CHARACTERS = 256
_PLACES_TO_SPLIT = (re.compile(r"\s"), re.compile(r"\W"))


@dataclasses.dataclass(frozen=True)
class Windows:
    """The text's scores are the mean of its windows', or with a `flag` the maximum: any one window can flag it."""

    words: int
    flag: Flag | None = None

    @classmethod
    def of(cls, window: Any, combine: Any, flag: Any, classes: tuple[str, ...] | None, rule: Rule) -> Self | None:
        """From a user's arguments, which it checks."""
        if combine is not None:
            one_of("combine", combine, ("mean", "max"))
        if window is None:
            if combine == "max":
                raise ValueError("combine (--combine) is for windows: give window= (--window) too, such as 32")
            return None
        words = as_whole_number(window, "window", 1)
        if combine != "max":
            return cls(words)
        if rule.cuts is not None:
            raise ValueError(
                'combine="max" flags one class of a model that chooses one: give cutoff= in place of thresholds=, or '
                "take the mean of a multi-label model's windows"
            )
        return cls(words, as_flag(flag, classes, 'combine="max"'))

    @property
    def combine(self) -> str:
        return "mean" if self.flag is None else "max"

    def sizes(self, encoding: str) -> list[int]:
        """The fewest windows, as even as can be: a last one of a word or two would weigh as much as a full one."""
        total = len(encoding.split())
        count = max(1, -(-total // self.words))
        return [(index + 1) * total // count - index * total // count for index in range(count)]

    def cut(self, encoding: Input) -> list[str]:
        """A window is cut into itself, so a proof can ask about one as it would about a text."""
        if not isinstance(encoding, str):
            raise ValueError("windows are for single texts, and this is a pair: leave out window= (--window)")
        sizes = self.sizes(encoding)
        return [encoding] if len(sizes) == 1 else [encoding[start:end] for start, end in spans_of(encoding, sizes)]

    def pieces(self, windows: list[str], backend: Backend) -> list[list[tuple[str, Hashable]]]:
        """What the model reads of each decoded window, with the requests: itself or, if it is too long, its halves."""
        pieces = [(index, piece) for index, window in enumerate(windows) for piece in self._short_pieces(window)]
        found: list[list[tuple[str, Hashable]]] = [[] for _ in windows]
        while pieces:
            requests = backend.requests([piece for _, piece in pieces])
            unread = []
            for (index, piece), request in zip(pieces, requests, strict=True):
                if len(piece) > 1 and backend.fills_window(request) and backend.truncated([piece])[0]:
                    unread += [(index, half) for half in _halves(piece)]
                else:
                    found[index].append((piece, request))
            pieces = unread
        return found

    def combined(self, scores: Scores, counts: Iterable[int], rule: Rule) -> Scores:
        """One row for each run of so many rows, which `rule` turns into the decision for all of them."""
        scores, starts = scores.astype(np.float64), np.cumsum([0, *counts])
        if self.flag is not None:
            self.flag.check(max(2, scores.shape[1]))
        rows: Scores = scores[starts[:-1]]
        with np.errstate(invalid="ignore", over="ignore"):
            for index in np.flatnonzero(np.diff(starts) > 1):
                some = scores[starts[index] : starts[index + 1]]
                rows[index] = _mean(some, rule) if self.flag is None else _maximum(some, rule, self.flag.column)
        return rows

    def _short_pieces(self, window: str) -> list[str]:
        if len(window) <= max(_LEAST_CHARACTERS, _CHARACTERS_PER_WORD * self.words):
            return [window]
        return [piece for half in _halves(window) for piece in self._short_pieces(half)]


def spans_of(text: str, sizes: Sequence[int]) -> list[tuple[int, int]]:
    """Where each run of so many words lies, without the white space around it."""
    words = re.finditer(r"\S+", text)
    runs = (list(itertools.islice(words, size)) for size in sizes)
    return [(run[0].start(), run[-1].end()) for run in runs]


def flag_leads(scores: Scores, rule: Rule, flag: int) -> Scores:
    """By how much each row decides for the class `flag`."""
    leads = rule.leads(scores)
    ahead: Scores = leads[:, flag] - np.delete(leads, flag, axis=1).max(axis=1)
    return ahead


def _halves(text: str) -> list[str]:
    third = (len(text) + 2) // 3
    matches = (pattern.search(text, third, len(text) - third) for pattern in _PLACES_TO_SPLIT)
    place = next((match.start() for match in matches if match), len(text) // 2)
    return [half for half in (text[:place].strip(), text[place:].strip()) if half] or [""]


def _mean(scores: Scores, rule: Rule) -> Scores:
    row: Scores = scores.mean(axis=0)
    if (cutoff := rule.cutoff) is not None and cutoff.reads_logits and len(row) > 2:
        # Of several classes, the log-odds of the mean logits are no sum, so the log-odds themselves are averaged.
        row[cutoff.flag] = np.logaddexp.reduce(np.delete(row, cutoff.flag)) + cutoff.log_odds(scores).mean()
    return row


def _maximum(scores: Scores, rule: Rule, flag: int) -> Scores:
    """The row that is most for `flag`. If none decides for it, the other classes are ranked by their means."""
    leads, is_flagged = flag_leads(scores, rule, flag), rule.decide(scores, 0)[0][:, 0] == flag
    # With no flag raised, argmax finds any row with a NaN, which leaves the text undecided.
    ranks = np.where(is_flagged, np.nan_to_num(leads), -np.inf) if is_flagged.any() else leads
    nearest: Scores = scores[ranks.argmax()]
    if is_flagged.any() or len(nearest) <= 2 or np.isnan(leads).any():
        return nearest
    others, cutoff = np.delete(scores.mean(axis=0), flag), rule.cutoff
    if np.isneginf(others).all():  # Each was ruled out by some window, and no score could put `flag` below them.
        return nearest
    if cutoff is None:
        own = min(others.max() + leads.max(), np.nextafter(others.max(), -np.inf))
    elif cutoff.reads_logits:
        own = np.logaddexp.reduce(others) + cutoff.log_odds(scores).max()
    else:
        own, others = nearest[flag], others * (1 - nearest[flag]) / (others.sum() or 1)
    return np.insert(others, flag, own)
