"""The parts of a report, and how figures and names are written in one. Each view must escape its strings."""

import dataclasses
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from robustnlp._texts import Input

LONGEST_NAME = 60
CHANGES_TITLE = "Clean texts whose answer a defence changes"
_MOST_NAMES = 8
# Unicode counts these as letters, marks or symbols, and they are drawn as nothing.
_BLANK = re.compile("[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]")


class Detail(NamedTuple):
    """The most rows of each kind that a view has room for."""

    classes: int
    words: int
    counterexamples: int


TERMINAL = Detail(classes=10, words=6, counterexamples=0)
NOTEBOOK = Detail(classes=20, words=8, counterexamples=5)
PAGE = Detail(classes=200, words=12, counterexamples=100)


class Headline(NamedTuple):
    name: str
    value: str
    remark: str


class Fact(NamedTuple):
    name: str
    text: str


@dataclasses.dataclass(frozen=True, kw_only=True)
class Table:
    """A table, or a chart if `bars` gives each row a length from 0 to 1. A terminal shows `brief` instead, if set.

    A chart may have an interval to draw over each bar.
    """

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str
    bars: Sequence[float] = ()
    intervals: Sequence[tuple[float, float]] = ()
    brief: Sequence[Fact] | None = None


class Counterexample(NamedTuple):
    caption: str
    text: Input
    prediction: str
    changed: Input
    changed_prediction: str


@dataclasses.dataclass(frozen=True, kw_only=True)
class Report:
    title: str
    headlines: Sequence[Headline]
    warnings: Sequence[str]
    facts: Sequence[Fact]
    tables: Sequence[Table] = ()
    counterexamples: Sequence[Counterexample] = ()
    counterexamples_note: str = ""
    remarks: Sequence[Fact] = ()
    """Facts that follow the tables."""
    changes: Sequence[Fact] = ()
    """Clean texts whose answer a defence changes."""
    advice: str = ""
    command: str = ""
    """It is to be copied, so no view wraps it or changes its spaces."""


def percent(share: float | None) -> str:
    """Never rounds to all or none: one break in 10,000 is not 100%."""
    if share is None:
        return "-"
    return ">99.9%" if 0.999 < share < 1 else "<0.1%" if 0 < share < 0.001 else f"{share:.1%}"


def percent_range(interval: tuple[float, float] | None) -> str:
    return "-" if interval is None else f"{percent(interval[0])} to {percent(interval[1])}"


def points(difference: float) -> str:
    return f"{100 * difference:+.1f}" if abs(difference) >= 0.001 or not difference else f"{100 * difference:+.1g}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def list_names(names: Sequence[str] | None) -> str:
    if not names:
        return "(NaN scores)" if names is None else "(no class)"
    listed = ", ".join(shortened(name, LONGEST_NAME) for name in names[:_MOST_NAMES])
    return listed + (f" and {len(names) - _MOST_NAMES:,} more" if len(names) > _MOST_NAMES else "")


def shortened(text: str, most: int) -> str:
    """Keeps both ends, as names and paths that begin alike often end differently."""
    half = (most - 3) // 2
    return text if len(text) <= most else f"{text[:half]}...{text[-half:]}"


def runs(text: str) -> Iterator[tuple[str, bool]]:
    """Splits a text into runs. A run of control or invisible characters comes as escape codes, paired with True."""
    for is_hidden, characters in itertools.groupby(text, lambda c: not c.isprintable() or bool(_BLANK.match(c))):
        run = "".join(characters)
        yield run.encode("unicode_escape").decode() if is_hidden else run, is_hidden


def visible(text: str) -> str:
    """The text in a form that shows every character, and cannot control a terminal."""
    return "".join(run for run, _ in runs(text))
