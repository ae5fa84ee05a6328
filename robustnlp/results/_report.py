"""What a report says, apart from how it is drawn. Every string is plain text, which each view must escape."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

from robustnlp._texts import Input
from robustnlp.results._statistics import Interval
from robustnlp.results._visible import shortened

LONGEST_NAME = 60
LONGEST_SETTING = 1000
_MOST_NAMES = 8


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
    """With `bars`, one length from 0 to 1 for each row, it is a chart. A terminal prints `brief`, if any, instead."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str
    bars: Sequence[float] = ()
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


def percent(share: float | None) -> str:
    """Never rounds to all or none: one break in 10,000 is not 100%."""
    if share is None:
        return "-"
    return ">99.9%" if 0.999 < share < 1 else "<0.1%" if 0 < share < 0.001 else f"{share:.1%}"


def percent_range(interval: Interval | None) -> str:
    return "-" if interval is None else f"{percent(interval[0])} to {percent(interval[1])}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def list_names(names: Sequence[str] | None) -> str:
    if not names:
        return "(NaN scores)" if names is None else "(no class)"
    listed = ", ".join(shortened(name, LONGEST_NAME) for name in names[:_MOST_NAMES])
    return listed + (f" and {len(names) - _MOST_NAMES:,} more" if len(names) > _MOST_NAMES else "")


def protected_fact(protect: Sequence[str]) -> Fact:
    return Fact("Protected", f"the attacker only tries to escape {list_names(protect)}")
