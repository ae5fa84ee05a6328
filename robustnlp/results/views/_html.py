"""A report as HTML, with no script and nothing to fetch."""

import dataclasses
import html
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from importlib import resources

from robustnlp._texts import parts_of
from robustnlp.results._alignment import Piece, align, shared_ends
from robustnlp.results.views._report import CHANGES_TITLE, Counterexample, Fact, Report, Table, runs

# In characters: what is shown on each side of an edit, of one edit, and of a whole counterexample.
_CONTEXT = 120
_LONGEST_EDIT = 60
_ROOM = 600

_PAGE = """<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<link rel="icon" href="data:,">
<title>{title}</title>
<style>body {{ max-width: 66rem; margin: 0 auto; padding: 1.25rem; }}</style>
</head>
<body>
{body}
</body>
</html>
"""


@dataclasses.dataclass(frozen=True)
class Gap:
    """How many characters were left out of the text and of its misspelling."""

    lengths: tuple[int, int]
    has_edits: bool


def page(report: Report) -> str:
    return _PAGE.format(title=html.escape(report.title), body=fragment(report))


def fragment(report: Report) -> str:
    """For a notebook, or any other page: its styles reach nothing outside it."""
    styles = resources.files(__package__).joinpath("report.css").read_text(encoding="utf-8")
    headlines = (
        f"<div>{_tag('span', name)}{_tag('strong', value)}{_tag('small', remark)}</div>"
        for name, value, remark in report.headlines
    )
    parts = [
        '<div class="robustnlp-report tex2jax_ignore mathjax_ignore" dir="ltr">',
        f"<style>{styles}</style>",
        _tag("h1", report.title),
        _group("rn-headlines", headlines),
        *([_advice(report)] if report.advice else []),
        *(f'<p class="rn-warning"><b>Warning:</b> {_escaped(warning)}</p>' for warning in report.warnings),
        _facts(report.facts),
    ]
    filled = (table for table in report.tables if table.rows)
    for are_charts, tables in itertools.groupby(filled, key=lambda table: bool(table.bars)):
        parts.append(_group("rn-charts" if are_charts else "rn-tables", map(_table, tables)))
    if report.changes:
        parts += [_tag("h2", CHANGES_TITLE), _facts(report.changes)]
    if report.remarks:
        parts += ["<h2>In detail</h2>", _facts(report.remarks)]
    if report.counterexamples:
        parts += ["<h2>Counterexamples</h2>", _note(report.counterexamples_note)]
        parts += map(_counterexample, report.counterexamples)
    return "\n".join([*parts, "</div>"])


def _escaped(text: str) -> str:
    return "".join(f'<bdi class="rn-code">{run}</bdi>' if is_code else _inert(run) for run, is_code in runs(text))


def _inert(text: str) -> str:
    # Some notebooks run MathJax despite the "ignore" classes. It skips a $ or \ that has an element to itself.
    return re.sub(r"[$\\]", r"<span>\g<0></span>", html.escape(text))


def _tag(name: str, text: str) -> str:
    return f"<{name}>{_escaped(text)}</{name}>"


def _group(style: str, children: Iterable[str]) -> str:
    return f'<div class="{style}">{"".join(children)}</div>'


def _note(text: str) -> str:
    return f'<p class="rn-note">{_escaped(text)}</p>' if text else ""


def _facts(facts: Iterable[Fact]) -> str:
    return _group("rn-facts", (_tag("b", name) + _tag("div", text) for name, text in facts))


def _advice(report: Report) -> str:
    command = "\n".join(map(_escaped, report.command.split("\n")))
    return _group("rn-advice", [_tag("p", report.advice), command and f"<pre>{command}</pre>"])


def _table(table: Table) -> str:
    header = "".join(_tag("th", name) for name in table.header)
    rows = [f"<td>{_tag('div', name)}</td>" + "".join(_tag("td", cell) for cell in rest) for name, *rest in table.rows]
    if table.bars:
        header += "<td></td>"
        bars = itertools.starmap(_bar, itertools.zip_longest(table.bars, table.intervals))
        rows = [row + bar for row, bar in zip(rows, bars, strict=True)]
    body = "".join(f"<tr>{row}</tr>" for row in rows)
    grid = _group("rn-table", [f"<table><thead><tr>{header}</tr></thead><tbody>{body}</tbody></table>"])
    return f"<section>{_tag('h2', table.title)}{grid}{_note(table.note)}</section>"


def _bar(length: float, interval: tuple[float, float] | None) -> str:
    whisker = "" if interval is None else f'<line x1="{interval[0]:.2%}" x2="{interval[1]:.2%}" y1="6" y2="6"/>'
    return (
        '<td class="rn-bar"><svg width="100%" height="12" aria-hidden="true">'
        f'<rect width="100%" height="12" opacity=".12"/><rect width="{length:.2%}" height="12"/>{whisker}</svg></td>'
    )


def _counterexample(example: Counterexample) -> str:
    excerpts = list(map(excerpt, parts_of(example.text), parts_of(example.changed)))
    lines = [_note(example.caption)]
    for side, prediction in enumerate((example.prediction, example.changed_prediction)):
        texts = (f'<div dir="auto">{"".join(_marked(pieces, side))}</div>' for pieces in excerpts)
        lines += [_tag("b", prediction), _group("rn-text", texts)]
    return _group("rn-example", lines)


def _marked(pieces: Iterable[Piece | Gap], side: int) -> Iterator[str]:
    for piece in pieces:
        if isinstance(piece, Gap):
            edits = ", with edits," if piece.has_edits else ""
            yield f'<bdi class="rn-gap">[{piece.lengths[side]:,} characters{edits} left out]</bdi>'
        else:
            yield _escaped(piece[0]) if piece[0] == piece[1] else _tag("mark", piece[side])


def excerpt(text: str, changed: str) -> list[Piece | Gap]:
    """The pieces of a counterexample that fit on the page, with a gap for each part that is left out."""
    pieces = align(text, changed)
    if max(len(text), len(changed)) <= _ROOM:
        return list(pieces)
    pieces = [part for piece in pieces for part in _narrowed(*piece)]
    shown: list[Piece | Gap] = []
    used = 0
    for index, (old, new) in enumerate(pieces):
        if used >= _ROOM:
            return [*shown, _gap(pieces[index:])]
        shown += _abridged(old, new)
        used += min(max(len(old), len(new)), 2 * _CONTEXT if old == new else _LONGEST_EDIT)
    return shown


def _narrowed(old: str, new: str) -> list[Piece]:
    """A very long word is marked only where it differs."""
    if old == new or max(len(old), len(new)) <= _LONGEST_EDIT:
        return [(old, new)]
    start, end = shared_ends(old, new)
    head, tail = old[:start], old[len(old) - end :]
    return [(head, head), (old[start : len(old) - end], new[start : len(new) - end]), (tail, tail)]


def _abridged(old: str, new: str) -> Iterator[Piece | Gap]:
    if old == new and len(old) > 3 * _CONTEXT:
        head, middle, tail = old[:_CONTEXT], old[_CONTEXT:-_CONTEXT], old[-_CONTEXT:]
        yield from ((head, head), _gap([(middle, middle)]), (tail, tail))
    elif old != new and max(len(old), len(new)) > _LONGEST_EDIT:
        yield from ((old[:_LONGEST_EDIT], new[:_LONGEST_EDIT]), _gap([(old[_LONGEST_EDIT:], new[_LONGEST_EDIT:])]))
    else:
        yield old, new


def _gap(pieces: Sequence[Piece]) -> Gap:
    lengths = sum(len(old) for old, _ in pieces), sum(len(new) for _, new in pieces)
    return Gap(lengths, any(old != new for old, new in pieces))
