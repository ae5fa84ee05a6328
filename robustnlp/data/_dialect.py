"""Find the separator and the quoting of a text file."""

import contextlib
import itertools
import re
from collections import Counter

from robustnlp.data._header import named_header
from robustnlp.data._names import is_number, looks_like_labels
from robustnlp.data._records import Dialect, QuotingError, Record, read_records
from robustnlp.data._source import TextFile
from robustnlp.data._table import SAMPLE_ROWS, Layout

_SEPARATORS = "\t,;|"
_TABLE_SUFFIXES = {".csv": ",", ".tsv": "\t", ".tab": "\t"}
_SAMPLE_CHARACTERS = 1 << 22
_QUOTED_CELL = re.compile(r'"(?:[^"]++|"")*+"')


def sample_records(file: TextFile, dialect: Dialect) -> list[Record]:
    """Return the first records that are not empty. Bad quoting ends the sample, and is reported by a full read."""
    sample: list[Record] = []
    size = 0
    with contextlib.suppress(QuotingError):
        for record in read_records(file, dialect):
            if not record.is_empty:
                sample.append(record)
                size += len(record.raw)
            if len(sample) == SAMPLE_ROWS or (size > _SAMPLE_CHARACTERS and len(sample) > 4):
                break
    return sample


def find_dialect(file: TextFile, layout: Layout) -> tuple[Dialect, list[str]]:
    """Return the dialect, and the doubts about it."""
    separator, doubts = _find_separator(file, layout) if layout.separator is None else (layout.separator, [])
    if not separator:
        return Dialect(""), []
    quoted = layout.quoted is not False
    if layout.quoted is None and separator == "\t":
        quoted, doubts = _tabs_are_quoted(file)
    padded = quoted and separator not in "\t " and _is_padded(file, separator)
    return Dialect(separator, quoted, padded), doubts


def _is_padded(file: TextFile, separator: str) -> bool:
    rows = [record.cells for record in sample_records(file, Dialect(separator))]
    seconds = [cells[1] for cells in rows if len(cells) > 1 and cells[1] and not cells[1].startswith('"')]
    return bool(seconds) and all(cell.startswith(" ") for cell in seconds)


def _usual_width(sample: list[Record]) -> tuple[int, float]:
    """Return the commonest number of cells (the larger on a tie), and the share of records that have it."""
    counts = Counter(len(record.cells) for record in sample)
    width = max(counts, key=lambda width: (counts[width], width), default=1)
    return width, counts[width] / max(len(sample), 1)


def _find_separator(file: TextFile, layout: Layout) -> tuple[str, list[str]]:
    if declared := re.fullmatch(r'"?sep=(.)"?[\r\n]*', next(file.lines(), "")):
        return declared[1], []
    expected = _TABLE_SUFFIXES.get(file.source.suffix, "")
    scores: dict[str, tuple[bool, float, bool, bool]] = {}
    certain = {"\t"}
    for separator, quoted in itertools.product(_SEPARATORS, (True, False)):
        sample = sample_records(file, Dialect(separator, quoted))
        width, share = _usual_width(sample)
        header = named_header(sample, layout)
        named = header is not None and sum(bool(cell.strip()) for cell in sample[header].cells) > 1
        # A sample that bad quoting has cut short says little.
        if quoted and not named and len(sample) < SAMPLE_ROWS and not _parses(file, separator):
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
    """One column may still be quoted, and a spreadsheet leaves commas bare if its separator is another."""
    for separator in expected + ";\t":
        sample = sample_records(file, Dialect(separator, quoted=True))
        if all(len(record.cells) == 1 for record in sample):
            return expected if named_header(sample, layout) is None else separator
    return expected


def _parses(file: TextFile, separator: str) -> bool:
    try:
        for _ in itertools.islice(read_records(file, Dialect(separator, quoted=True)), SAMPLE_ROWS):
            pass
    except QuotingError:
        return False
    return True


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
    if unclosed and (quoted_widths := _quoted_widths(file)) is not None:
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


def _quoted_widths(file: TextFile) -> Counter[int] | None:
    """How many rows have each number of cells if quotes enclose cells, or None if they cannot."""
    widths = Counter[int]()
    try:
        for record in read_records(file, Dialect("\t", quoted=True)):
            # Whatever writes quoted cells leaves no quote in an unquoted one.
            if '"' in record.raw and '"' in _QUOTED_CELL.sub("", record.raw):
                return None
            widths[len(record.cells)] += not record.is_empty
    except QuotingError:
        return None
    return widths
