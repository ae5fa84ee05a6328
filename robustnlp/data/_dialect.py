"""Find how a delimited file is written: its separator, its quoting, and which row is its header."""

import itertools
import re
from collections import Counter

from robustnlp.data._columns import USUAL_NAMES, could_be_name, filled, is_number, looks_like_labels, name_key
from robustnlp.data._layout import Layout
from robustnlp.data._records import Dialect, QuotingError, Record, read_records, sample_records
from robustnlp.data._source import Sheet, TextFile

_SEPARATORS = "\t,;|"
_TABLE_SUFFIXES = {".csv": ",", ".tsv": "\t", ".tab": "\t"}
_QUOTED_CELL = re.compile(r'"(?:[^"]++|"")*+"')
_QUOTED_NAMES = re.compile(r'"[^"]*"(?:([ \t,;])"[^"]*")*\s*')
LONGEST_TITLE = 20  # rows


def find_dialect(file: TextFile, layout: Layout) -> tuple[Dialect, list[str]]:
    """Return the dialect, and a warning for each choice that could be wrong."""
    if isinstance(file, Sheet):
        return Dialect(",", quoted=True), []
    separator, doubts = _find_separator(file, layout) if layout.separator is None else (layout.separator, [])
    if not separator:
        return Dialect(""), []
    quoted = layout.quoted is not False
    if quoted and _is_backslashed(file, separator):
        return Dialect(separator, quoted, backslashed=True), doubts
    if layout.quoted is None and separator == "\t":
        quoted, doubts = _tabs_are_quoted(file)
    padded = quoted and separator not in "\t " and _is_padded(file, separator)
    return Dialect(separator, quoted, padded), doubts


def declared_separator(file: TextFile) -> str:
    """The separator on Excel's ``sep=`` line, or ""."""
    declared = re.fullmatch(r'"?sep=(.)"?[\r\n]*', next(file.lines(), ""))
    return declared[1] if declared else ""


def _is_backslashed(file: TextFile, separator: str) -> bool:
    """R's write.table quotes its header, and puts a backslash before a quote in a text."""
    if not _QUOTED_NAMES.fullmatch(next(file.lines(), "")) or not any('\\"' in line for line in file.lines()):
        return False
    usual, backslashed = (_quoted_widths(file, Dialect(separator, True, backslashed=flag)) for flag in (False, True))
    return usual is None and backslashed is not None


def _is_padded(file: TextFile, separator: str) -> bool:
    rows = [record.cells for record in sample_records(file, Dialect(separator))[0]]
    seconds = [cells[1] for cells in rows if len(cells) > 1 and cells[1] and not cells[1].startswith('"')]
    return bool(seconds) and all(cell.startswith(" ") for cell in seconds)


def _usual_width(sample: list[Record]) -> tuple[int, float]:
    """Return the commonest number of cells (the larger on a tie), and the share of records that have it."""
    counts = Counter(len(record.cells) for record in sample)
    width = max(counts, key=lambda width: (counts[width], width), default=1)
    return width, counts[width] / max(len(sample), 1)


def _find_separator(file: TextFile, layout: Layout) -> tuple[str, list[str]]:
    if declared := declared_separator(file):
        return declared, []
    names = _QUOTED_NAMES.fullmatch(next(file.lines(), ""))
    if names and names[1] and USUAL_NAMES & set(map(name_key, names[0].split('"')[1::2])):
        return names[1], []
    expected = _TABLE_SUFFIXES.get(file.suffix, "")
    scores: dict[str, tuple[bool, float, bool, bool]] = {}
    certain = {"\t"}
    for separator, quoted in itertools.product(_SEPARATORS, (True, False)):
        sample, bad_quoting = sample_records(file, Dialect(separator, quoted))
        width, share = _usual_width(sample)
        header = _named_header(sample, layout)
        named = header is not None and sum(bool(cell.strip()) for cell in sample[header].cells) > 1
        if bad_quoting and not named:
            continue
        if named and not expected and separator != "\t":
            named = width > 1 and share > 0.5
        if named or (width > 1 and header is None and _is_table(sample, separator, expected, layout)):
            # Punctuation in prose is followed by a space; a separator seldom is.
            tight = not any(cell.startswith(" ") for record in sample[:20] for cell in record.cells[1:2])
            score = (named, round(share, 1) + tight / 4, separator == "\t", separator == expected)
            scores[separator] = max(score, scores.get(separator, score))
            if expected or (named and tight):
                certain.add(separator)
    if not scores:
        return _one_column_separator(file, expected, layout) if expected else "", []
    best = max(scores, key=scores.__getitem__)
    return best, [] if best in certain else [f"split the lines at {best!r}; --separator none keeps each line whole"]


def _one_column_separator(file: TextFile, expected: str, layout: Layout) -> str:
    """Find a separator that leaves one column whole: a spreadsheet that separates by ";" does not quote commas."""
    for separator in expected + ";\t":
        sample, _ = sample_records(file, Dialect(separator, quoted=True))
        if all(len(record.cells) == 1 for record in sample):
            return expected if _named_header(sample, layout) is None else separator
    return expected


def _is_table(sample: list[Record], separator: str, expected: str, layout: Layout) -> bool:
    """Tell a table without a known header from prose, which has commas too."""
    width, share = _usual_width(sample)
    rows = [record.cells for record in sample if len(record.cells) == width]
    if separator == "\t":
        # An indented line is not a row.
        return share >= 0.5 and any(sum(bool(cell.strip()) for cell in cells) > 1 for cells in rows)
    if separator == expected:
        return True
    if expected or layout.label_columns:
        return share > 0.5
    ends = ([cells[0] for cells in rows], [cells[-1] for cells in rows])
    spaced = any(cells[1].startswith(" ") or cells[-1].startswith(" ") for cells in rows)
    labelled = any(looks_like_labels(end) or all(map(is_number, end)) for end in ends)
    return share > 0.5 and len(rows) > 1 and labelled and not spaced


def _tabs_are_quoted(file: TextFile) -> tuple[bool, list[str]]:
    """Tell a spreadsheet's TSV from GLUE's, where a quote is a character like any other, by the whole file."""
    widths = Counter[int]()
    # Cells with quotes are enclosed ("a b"), unclosed ("a b) or bare (a "b").
    enclosed = unclosed = bare = doubled = with_comma = 0
    first_enclosed = first_unclosed = 0
    first_row_enclosed = None
    for record in read_records(file, Dialect("\t")):
        if record.is_empty:
            continue
        widths[len(record.cells)] += 1
        for cell in record.cells if '"' in record.raw else ():
            if _QUOTED_CELL.fullmatch(cell):
                enclosed += 1
                first_enclosed = first_enclosed or record.line
                doubled += '""' in cell
                with_comma += "," in cell or ";" in cell
            elif cell.startswith('"'):
                unclosed += 1
                first_unclosed = first_unclosed or record.line
            else:
                bare += '"' in cell
        if first_row_enclosed is None:
            first_row_enclosed = enclosed > 0 and all(
                _QUOTED_CELL.fullmatch(cell) or not cell or is_number(cell) for cell in record.cells
            )
    kept = f"kept the quotes around cells, as on line {first_enclosed}; --quoting csv drops them"
    if unclosed and (quoted_widths := _quoted_widths(file, Dialect("\t", quoted=True))) is not None:
        if set(widths) == {1}:
            return True, ["read quotes as enclosing texts of several lines; --quoting none makes each line a text"]
        # A quoted cell that holds a tab or a line break mostly leaves rows of the wrong width when read unquoted.
        if _odd_rows(quoted_widths) < _odd_rows(widths):
            return True, []
        if not _odd_rows(quoted_widths):
            if first_row_enclosed:
                return True, []
            return False, [f"read the quote on line {first_unclosed} as text; --quoting csv lets it enclose a cell"]
    if unclosed:
        return False, [kept] if enclosed > unclosed + bare else []
    if not enclosed:
        return False, []
    rows = widths.total()
    if not bare and (doubled or enclosed >= max(rows - 1, 2) or (first_row_enclosed and enclosed > 1)):
        return True, []
    if bare and not doubled:
        return False, []
    if not bare and with_comma == enclosed:
        return True, [f"dropped the quotes around cells, as on line {first_enclosed}; --quoting none keeps them"]
    return False, [kept]


def _odd_rows(widths: Counter[int]) -> int:
    return widths.total() - max(widths.values(), default=0)


def _quoted_widths(file: TextFile, dialect: Dialect) -> Counter[int] | None:
    """How many rows have each number of cells if quotes enclose cells, or None if they cannot."""
    widths = Counter[int]()
    try:
        for record in read_records(file, dialect):
            # A program that quotes cells never leaves a quote in an unquoted cell.
            if not dialect.backslashed and '"' in record.raw and '"' in _QUOTED_CELL.sub("", record.raw):
                return None
            widths[len(record.cells)] += not record.is_empty
    except QuotingError:
        return None
    return widths


def find_header(name: str, sample: list[Record], dialect: Dialect, layout: Layout) -> tuple[int | None, list[str]]:
    """Return the index of the header in the sample, or None, and a warning if that could be wrong."""
    if layout.header is False or not sample:
        return None, []
    index = _named_header(sample, layout)
    if not dialect.separator:
        if index == 0 and not layout.header:
            only_name = sample[0].cells[0].strip()
            return 0, [f"took line {sample[0].line} ({only_name!r}) for a header; give --no-header if it is data"]
        return 0 if layout.header else None, []
    if index is not None:
        if any(len(filled(above.cells)) >= len(filled(sample[index].cells)) for above in sample[:index]):
            return index, [f"took {index} row(s) above line {sample[index].line} for a title; move any data down"]
        return index, []
    index = next((row for row, record in enumerate(sample[:LONGEST_TITLE]) if len(filled(record.cells)) > 1), 0)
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
    shown = f"line {first.line} ({', '.join(names)[:80]!r})"
    if any(all(map(is_number, values)) or looks_like_labels(values) for _, values in columns):
        return index, [f"took {shown} for a header; give --no-header if it is data"]
    raise ValueError(f"{name}: cannot tell whether {shown} is a header; give --header or --no-header")


def _named_header(sample: list[Record], layout: Layout) -> int | None:
    """Return the index of the record that has the usual names of columns, or those that the user gave."""
    given = {name_key(name) for name in layout.text_columns + layout.label_columns if not name.isdecimal()}
    lone_name = None
    for index, record in enumerate(sample[: LONGEST_TITLE + 1]):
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
            # The row "Message,ham" is data, not a header, if "ham" comes again below.
            labelled = any(cell.strip() and _recurs(sample, index, at) for at, cell in enumerate(record.cells))
            if name_key(record.cells[known[0]]) in given or (only_names and not labelled):
                return index
        set_apart = index == 0 or (under_title and record.line > sample[index - 1].line + 1)
        if known and len(record.cells) == 1 and set_apart and lone_name is None:
            lone_name = index  # The header of a single column, unless it proves to be a title.
    return lone_name


def _recurs(sample: list[Record], index: int, column: int) -> bool:
    """Whether a cell comes again in its column, as a class called "question" does and a column's name does not."""
    cells = sample[index].cells
    # Files that were joined end to end repeat their whole header.
    others = (record.cells for record in sample[index + 1 :] if record.cells != cells or len(cells) == 1)
    again = any(other[column : column + 1] == [cells[column]] for other in others)
    return again and looks_like_labels([cell for record in sample for cell in record.cells[column : column + 1]])
