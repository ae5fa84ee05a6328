"""A report for a terminal."""

import re
from collections.abc import Iterator

from robustnlp.results._report import Fact, Report, Table
from robustnlp.results._visible import shortened, visible, width

_COLUMNS = 100
_GAP = "  "
# A line does not end between "3:" and the figure that it introduces.
_WORDS = re.compile(r"(?:\d: |words: |\S)+")


def summary(report: Report) -> str:
    widest_name = max(len(headline.name) for headline in report.headlines)
    widest_value = max(len(headline.value) for headline in report.headlines)
    headlines = [
        line
        for name, value, remark in report.headlines
        for line in _wrapped(f"{name:{widest_name}}{_GAP}{value:>{widest_value}}{_GAP}", remark)
    ]
    warnings = [line for warning in report.warnings for line in _wrapped("Warning: ", warning)]
    facts = [*report.facts, *(fact for table in report.tables for fact in table.brief or ())]
    tables = [list(_table(table)) for table in report.tables if table.brief is None]
    blocks = [[report.title], headlines, warnings, _facts(facts), *tables]
    return "\n\n".join("\n".join(block) for block in blocks if block)


def _facts(facts: list[Fact]) -> list[str]:
    widest = max(len(fact.name) for fact in facts)
    return [line for name, text in facts for line in _wrapped(f"{name:{widest}}{_GAP}", text)]


def _wrapped(lead: str, text: str) -> list[str]:
    """Unlike textwrap, counts columns, of which a Chinese character takes two."""
    room, lines = _COLUMNS - len(lead), [""]
    for word in _WORDS.findall(visible(text)):
        if lines[-1] and width(f"{lines[-1]} {word}") > room:
            lines.append("")
        lines[-1] += " " if lines[-1] else ""
        for character in word:
            if width(lines[-1] + character) > room:
                lines.append("")
            lines[-1] += character
    return [(" " * len(lead) if number else lead) + line for number, line in enumerate(lines)]


def _table(table: Table) -> Iterator[str]:
    rows = [[visible(cell) for cell in row] for row in (table.header, *table.rows)]
    widest_name, *widths = (max(map(width, column)) for column in zip(*rows, strict=True))
    room = min(widest_name, _COLUMNS - sum(widths) - len(_GAP) * len(widths))
    for name, *figures in rows:
        yield _GAP.join([_fitted(name, room), *map(str.rjust, figures, widths)])
    if table.note:
        yield from _wrapped("", table.note)


def _fitted(text: str, columns: int) -> str:
    if width(text) > columns:
        text = shortened(text, columns if text.isascii() else columns // 2)
    return text + " " * (columns - width(text))
