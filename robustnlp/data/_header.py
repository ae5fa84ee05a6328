"""Find which row of a table is its header. A sample is the first rows that are not empty, by their lines."""

import itertools
import re

from robustnlp.data._columns import USUAL_NAMES, could_be_name, filled, is_number, looks_like_labels, name_key
from robustnlp.data._layout import Layout
from robustnlp.data._table import Table

LONGEST_TITLE = 20  # rows


def find_header(table: Table, sample: dict[int, list[str]], is_plain_text: bool, layout: Layout) -> int | None:
    """Return the line of the header, or None. If that could be wrong, the table gets a doubt."""
    if layout.header is False or not sample:
        return None
    line, top = named_header(sample, layout), min(sample)
    if is_plain_text and not layout.header and line != top:
        return None
    if is_plain_text:
        line = top
    elif line is not None:
        if any(len(filled(cells)) >= len(filled(sample[line])) for above, cells in sample.items() if above < line):
            table.doubts.append(f"took the rows above {table.unit} {line} for a title; move any data down")
        return line
    else:
        line = next((at for at in itertools.islice(sample, LONGEST_TITLE) if len(filled(sample[at])) > 1), top)
    if layout.header:
        return line
    shown = f"{table.unit} {line} ({', '.join(filled(sample[line]))[:80]!r})"
    is_header = is_plain_text or _is_above_data(sample[line], [cells for at, cells in sample.items() if at > line])
    if is_header is None:
        raise ValueError(f"{table.name}: cannot tell whether {shown} is a header; give --header or --no-header")
    if not is_header:
        return None
    table.doubts.append(f"took {shown} for a header; give --no-header if it is data")
    return line


def _is_above_data(first: list[str], body: list[list[str]]) -> bool | None:
    """Whether a row of unknown names is a header, going by how it differs from the rest. None if that is unclear."""
    names = filled(first)
    if any(map(is_number, names)):
        return len(names) > 1 and names == [str(number) for number in range(len(names))]  # As pandas numbers them.
    columns = [(cell.strip(), filled([row[at] for row in body if at < len(row)])) for at, cell in enumerate(first)]
    columns = [(cell, values) for cell, values in columns if cell and values]
    # A survey's header is made of whole questions, but it has words where the rows have numbers.
    above_numbers = any(len(values) > 1 and all(map(is_number, values)) for _, values in columns)
    if not above_numbers and not all(could_be_name(cell) and not re.search(r"[.!,]$", cell) for cell in names):
        return False
    if any(cell in values and looks_like_labels([cell, *values]) for cell, values in columns):
        return False
    return any(all(map(is_number, values)) or looks_like_labels(values) for _, values in columns) or None


def named_header(sample: dict[int, list[str]], layout: Layout) -> int | None:
    """Return the line that has the usual names of columns, or those that the user gave."""
    given = {name_key(name) for name in layout.text_columns + layout.label_columns if not name.isdecimal()}
    lone_name, under_title = None, True
    for line, cells in itertools.islice(sample.items(), LONGEST_TITLE + 1):
        names, keys = filled(cells), [name_key(cell[:200]) for cell in cells]
        known = [
            key for at, key in enumerate(keys) if key in given or (key in USUAL_NAMES and not _recurs(sample, line, at))
        ]
        only_names = all(map(could_be_name, names))
        if len(known) > 1 and (under_title or only_names):
            return line
        if known and len(names) > 1 and under_title:
            # The row "Message,ham" is data, not a header, if "ham" comes again below.
            labelled = any(cell.strip() and _recurs(sample, line, at) for at, cell in enumerate(cells))
            if known[0] in given or (only_names and not labelled):
                return line
        if known and len(cells) == 1 and under_title and line - 1 not in sample:
            lone_name = lone_name or line  # The header of a single column, unless it proves to be a title.
        under_title = under_title and len(names) == 1
    return lone_name


def _recurs(sample: dict[int, list[str]], line: int, column: int) -> bool:
    """Whether a cell comes again in its column, as a class called "question" does and a column's name does not."""
    cells = sample[line]
    # Files that were joined end to end repeat their whole header.
    others = (other for at, other in sample.items() if at > line and (other != cells or len(cells) == 1))
    again = any(other[column : column + 1] == [cells[column]] for other in others)
    return again and looks_like_labels([cell for other in sample.values() for cell in other[column : column + 1]])
