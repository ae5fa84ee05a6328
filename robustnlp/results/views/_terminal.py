"""A report for a terminal: plain text within 100 columns, laid out by rich."""

import io
import re
from collections.abc import Sequence

from robustnlp.results.views._report import CHANGES_TITLE, LONGEST_NAME, Report, shortened, visible

_COLUMNS = 100
_GAP = 2
# Stands for a space at which no line may end. `visible` escapes this character, so no user's text holds it.
_JOINER = "\ue000"


def summary(report: Report) -> str:
    tables = [table for table in report.tables if table.rows]
    facts = [*report.facts, *(fact for table in tables for fact in table.brief or ())]
    warnings = [("Warning:", warning) for warning in report.warnings]
    blocks = [report.title, _grid(report.headlines), _grid(warnings, gap=1), _grid(facts)]
    for table in tables:
        if table.brief is None:
            blocks.append(f"{_grid([table.header, *table.rows], wraps=False)}\n{table.note}".rstrip())
    blocks.append(f"{CHANGES_TITLE}\n{_grid(report.changes)}" if report.changes else "")
    blocks += [_grid(report.remarks), _grid([("Recommendation:", report.advice)] if report.advice else [], gap=1)]
    blocks.append("\n".join(map(visible, report.command.split("\n"))))
    return "\n\n".join(filter(None, blocks))


def _grid(rows: Sequence[Sequence[str]], *, wraps: bool = True, gap: int = _GAP) -> str:
    """Each row is a name and figures, which are aligned right. If `wraps`, its last cell is prose instead."""
    # Loading rich takes about 30 ms, which a program that prints no report is spared.
    from rich.cells import cell_len
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    if not rows:
        return ""
    widest, *widths = (max(cell_len(visible(cell)) for cell in column) for column in zip(*rows, strict=True))
    room = min(widest, LONGEST_NAME if wraps else _COLUMNS - sum(widths) - gap * len(widths))
    figures = (Column(justify="right", no_wrap=True) for _ in (widths[:-1] if wraps else widths))
    grid = Table.grid(Column(no_wrap=True), *figures, padding=(0, gap, 0, 0))
    if wraps:
        grid.add_column(overflow="fold")
    for name, *cells in rows:
        name = visible(name)
        if cell_len(name) > room:
            name = shortened(name, room if name.isascii() else room // 2)
        # As Text, a cell is never read as markup.
        grid.add_row(Text(name + " " * (room - cell_len(name))), *(Text(_joined(visible(cell))) for cell in cells))
    output = io.StringIO()
    Console(file=output, width=_COLUMNS, force_terminal=False, force_jupyter=False, legacy_windows=False).print(grid)
    return "\n".join(line.rstrip() for line in output.getvalue().replace(_JOINER, " ").splitlines())


def _joined(text: str) -> str:
    """Keeps a label such as "3:" on the line of the figure that it introduces."""
    return re.sub(r"(\d:|words:) ", rf"\1{_JOINER}", " ".join(text.split()))
