"""Find the header of a delimited file, if it has one, below any title."""

import re
import textwrap

from robustnlp.data._names import USUAL_NAMES, could_be_name, filled, is_number, looks_like_labels, name_key
from robustnlp.data._records import Record
from robustnlp.data._table import Layout

_LONGEST_TITLE = 20  # rows


def named_header(sample: list[Record], layout: Layout) -> int | None:
    """Return the index of the record that has the usual names of columns, or those that the user gave."""
    given = {name_key(name) for name in layout.text_columns + layout.label_columns if not name.isdecimal()}
    lone_name = None
    for index, record in enumerate(sample[: _LONGEST_TITLE + 1]):
        names = filled(record.cells)
        known = [
            column
            for column, cell in enumerate(record.cells)
            if name_key(cell) in given or (name_key(cell) in USUAL_NAMES and not _recurs(sample, index, column))
        ]
        under_title = all(len(filled(above.cells)) == 1 for above in sample[:index])
        only_names = all(could_be_name(name) for name in names)
        if len(known) > 1 and (under_title or only_names):
            return index
        if known and len(names) > 1 and under_title:
            # A text may be the one word "Message", but then its label comes again below.
            labelled = any(cell.strip() and _recurs(sample, index, at) for at, cell in enumerate(record.cells))
            if name_key(record.cells[known[0]]) in given or (only_names and not labelled):
                return index
        set_apart = index == 0 or (under_title and record.line > sample[index - 1].line + 1)
        if known and len(record.cells) == 1 and set_apart and lone_name is None:
            lone_name = index  # The header of a single column, unless it proves to be a title.
    return lone_name


def _recurs(sample: list[Record], index: int, column: int) -> bool:
    """A class may be called "question" or "comment". Unlike a column's name, it comes again and again."""
    cells = sample[index].cells
    # Files that were joined end to end repeat their whole header.
    others = (record.cells for record in sample[index + 1 :] if record.cells != cells or len(cells) == 1)
    again = any(other[column : column + 1] == [cells[column]] for other in others)
    return again and looks_like_labels([cell for record in sample for cell in record.cells[column : column + 1]])


def find_header(name: str, sample: list[Record], layout: Layout) -> tuple[int | None, list[str]]:
    """Return the index of the header in the sample, or None, and the doubts about it."""
    if layout.header is False or not sample:
        return None, []
    if (index := named_header(sample, layout)) is not None:
        if any(len(filled(above.cells)) >= len(filled(sample[index].cells)) for above in sample[:index]):
            return index, [f"took {index} row(s) above line {sample[index].line} for a title; move any data down"]
        return index, []
    index = next((row for row, record in enumerate(sample[:_LONGEST_TITLE]) if len(filled(record.cells)) > 1), 0)
    if layout.header:
        return index, []
    first, body = sample[index], [record.cells for record in sample[index + 1 :]]
    names = filled(first.cells)
    if len(names) > 1 and names == [str(number) for number in range(len(names))]:
        return index, [f"took line {first.line} for the numbers of the columns; give --no-header if it is data"]
    if any(map(is_number, names)):
        return None, []
    columns = [
        (cell.strip(), filled([row[at] for row in body if at < len(row)])) for at, cell in enumerate(first.cells)
    ]
    columns = [(cell, values) for cell, values in columns if cell and values]
    # A survey's header is made of whole questions, but it has words where the rows have numbers.
    above_numbers = any(len(values) > 1 and all(map(is_number, values)) for _, values in columns)
    if not above_numbers and not all(could_be_name(cell) and not re.search(r"[.!,]$", cell) for cell in names):
        return None, []
    if any(cell in values and looks_like_labels([cell, *values]) for cell, values in columns):
        return None, []
    shown = f"line {first.line} ({textwrap.shorten(', '.join(names), 80)})"
    if any(all(map(is_number, values)) or looks_like_labels(values) for _, values in columns):
        return index, [f"took {shown} for a header; give --no-header if it is data"]
    raise ValueError(f"{name}: cannot tell whether {shown} is a header; give --header or --no-header")
