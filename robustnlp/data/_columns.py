"""Choose a table's text and label columns: by flag, else by name, else by what they hold."""

import re
import shlex
from collections.abc import Iterable, Sequence

from robustnlp.data._table import Table

# Each has two groups, and a name in the first wins: "text" over "comment", "label" over "class".
TEXT_NAMES = (
    ("text", "sentence"),
    (
        *("texts", "sentences", "content", "body", "document", "message", "sms", "tweet", "post", "review", "comment"),
        *("commenttext", "reviewtext", "reviewbody", "tweettext", "messagetext", "fulltext", "utterance", "phrase"),
        *("question", "questiontext", "query", "prompt", "input", "headline"),
    ),
)
LABEL_NAMES = (
    ("label", "labels", "goldlabel"),
    (
        *("class", "classindex", "classlabel", "target", "category", "sentiment", "polarity", "intent", "emotion"),
        *("topic", "y", "gold", "labelid", "labelname", "labeltext", "isduplicate", "quality"),
    ),
)
PAIR_NAMES = (
    ("sentence1", "sentence2"),
    ("sentencea", "sentenceb"),
    ("text1", "text2"),
    ("texta", "textb"),
    ("text", "textpair"),
    ("question1", "question2"),
    ("premise", "hypothesis"),
    ("question", "sentence"),
    ("question", "passage"),
    ("1string", "2string"),
)
ID_NAMES = ("id", "idx", "index", "unnamed0")
USUAL_NAMES = frozenset(name for names in (*TEXT_NAMES, *LABEL_NAMES, *PAIR_NAMES, ID_NAMES) for name in names)

MISSING_NUMBER = re.compile(r"(?i)nan|n/?a|null|-?inf(inity)?|#.+[!?]|#n/a")
_LONGEST_NAME = 64
_MOST_LISTED = 12
_TOO_FEW_TO_REPEAT = 20  # rows, for labels


def text_columns(table: Table, given: Sequence[str]) -> list[int]:
    """Return one column, or two for pairs."""
    if len(given) > 2:
        raise ValueError(f"--text-column takes one column, or two for pairs, not {len(given)}")
    if given:
        return _given(table, given, "--text-column")
    keys = [name_key(name) for name in table.columns]
    pairs = [pair for pair in PAIR_NAMES if set(pair) <= set(keys)]
    if pairs:
        involved = [index for index, key in enumerate(keys) if key == "text" or any(key in pair for pair in pairs)]
        if len(involved) > 2:
            raise _ambiguous(table, "text", involved)
        return [keys.index(key) for key in pairs[0]]
    prose = [column for column in range(len(keys)) if _looks_like_prose(_cells(table, column))]
    candidates = _named(table, TEXT_NAMES)
    # A column called "comment" may hold short remarks, while the texts are in one called "story".
    if len(candidates) == 1 and candidates[0] not in prose and keys[candidates[0]] not in TEXT_NAMES[0]:
        candidates = sorted(candidates + prose)
    candidates = candidates or prose or [column for column in _unclaimed(table) if _may_be_text(table, column)]
    if len(candidates) != 1:
        raise _ambiguous(table, "text", candidates)
    return candidates


def label_columns(table: Table, given: Sequence[str], texts: Sequence[int], required: bool) -> list[int]:
    """Return one column, or several of 0 and 1, or none if there are no labels and none are required."""
    if given:
        columns = _given(table, given, "--label-column")
        if both := set(columns) & set(texts):
            raise ValueError(f"{table.name}: {table.title(min(both))} cannot be both text and label; name another")
        return columns
    candidates = [column for column in _named(table, LABEL_NAMES) if column not in texts]
    or_none = "" if required else " (or --no-labels if there are none)"
    if not candidates:
        others = [column for column in _unclaimed(table) if column not in texts]
        candidates = [column for column in others if looks_like_labels(_cells(table, column))]
        expected = required or not any(table.columns)
        if not expected:
            candidates = [column for column in candidates if len(set(filled(_cells(table, column)))) > 1]
        elif not candidates and len(others) == 1 and len(table.sample) <= _TOO_FEW_TO_REPEAT:
            candidates = [] if _looks_like_prose(_cells(table, others[0])) else others
        if len(candidates) == 1 and (len(others) > 1 or not required) and any(table.columns):
            taken = table.title(candidates[0])
            table.doubts.append(f"took {taken} for the labels; --label-column chooses another{or_none}")
    if len(candidates) > 1:
        raise ValueError(f"{_ambiguous(table, 'label', candidates)}{or_none}")
    if not candidates and required:
        raise ValueError(
            f"{table.name} ({table.format}) has no label column among {_listed(table, range(len(table.columns)))}; "
            "give --label-column, or --labels-file if the labels are in another file"
        )
    return candidates


def name_key(name: str) -> str:
    """Make "Comment Text", "comment_text" and "commentText" the same."""
    return re.sub(r"[\s_\-#:\ufeff]+", "", name).casefold()


def is_number(cell: str) -> bool:
    return re.fullmatch(r"\s*[-+]?(\d+([.,]\d*)?|\.\d+)([eE][-+]?\d+)?\s*", cell) is not None


def could_be_name(cell: str) -> bool:
    return len(cell) <= _LONGEST_NAME and len(cell.split()) <= 3 and not is_number(cell)


def filled(cells: Sequence[object]) -> list[str]:
    return [text for cell in cells if cell is not None and (text := str(cell).strip())]


def looks_like_labels(cells: Sequence[object]) -> bool:
    """A few short values, which repeat."""
    values = filled(cells)
    distinct = set(values)
    short = all(len(value) <= _LONGEST_NAME and len(value.split()) <= 4 for value in distinct)
    return bool(values) and short and len(distinct) <= max(len(values) / 2, min(len(values) - 1, 5))


def _looks_like_prose(cells: Sequence[object]) -> bool:
    """Most rows have something here, and many have several words, or a long run of a script without spaces."""
    values = filled([cell for cell in cells if isinstance(cell, str)])
    wordy = sum(
        (len(value.split(maxsplit=1)) > 1 or (len(value) > 8 and not value.isascii())) and any(map(str.isalpha, value))
        for value in values
    )
    return wordy > len(cells) / 3 and not looks_like_labels(values)


def _cells(table: Table, column: int) -> list[object]:
    return [row[column] for row in table.sample]


def _unclaimed(table: Table) -> list[int]:
    """The columns that are neither empty nor an index."""
    return [
        column
        for column, name in enumerate(table.columns)
        if filled(_cells(table, column)) and name_key(name) not in ID_NAMES and (name or not any(table.columns))
    ]


def _may_be_text(table: Table, column: int) -> bool:
    cells = _cells(table, column)
    has_letters = all(isinstance(cell, str | None) for cell in cells) and any(map(str.isalpha, "".join(filled(cells))))
    is_labels = column in _named(table, LABEL_NAMES) or looks_like_labels(cells)
    return len(table.columns) == 1 or (has_letters and not is_labels)


def _named(table: Table, ranks: Sequence[Sequence[str]]) -> list[int]:
    for names in ranks:
        if found := [column for column, name in enumerate(table.columns) if name_key(name) in names]:
            return found
    return []


def _given(table: Table, given: Sequence[str], flag: str) -> list[int]:
    columns = []
    for wanted in given:
        found = [column for column, name in enumerate(table.columns) if name and name == wanted]
        found = found or [column for column in _named(table, [[name_key(wanted)]]) if table.columns[column]]
        if not found and wanted.isdecimal() and 1 <= int(wanted) <= len(table.columns):
            found = [int(wanted) - 1]
        if len(found) != 1:
            raise ValueError(
                f"{table.name} ({table.format}) has {'more than one' if found else 'no'} column {wanted!r}; give "
                f"{flag} a name or a number (from 1) among {_listed(table, range(len(table.columns)))}"
            )
        columns += found
    if len(set(columns)) < len(columns):
        raise ValueError(f"{flag} names the same column twice; give each once")
    return columns


def _listed(table: Table, columns: Iterable[int]) -> str:
    titles = []
    for column in columns:
        example = "" if table.columns[column] else next(iter(filled(_cells(table, column))), "")
        titles.append(table.title(column) + (f" ({example[:30]!r})" if example else ""))
    return ", ".join(titles[:_MOST_LISTED]) + (", ..." if len(titles) > _MOST_LISTED else "")


def _ambiguous(table: Table, role: str, candidates: Sequence[int]) -> ValueError:
    columns = candidates or range(len(table.columns))
    cure = f"--{role}-column with a name or a number (from 1)"
    if role == "text":
        cure += ", or two for pairs"
    elif all(set(filled(_cells(table, column))) <= {"0", "1"} for column in columns):
        names = [table.columns[column] or str(column + 1) for column in columns]
        cure += f", or --label-column {repr(shlex.join(names))[1:-1]} if each is a class of its own"
    return ValueError(
        f"{table.name} ({table.format}): cannot tell which of {_listed(table, columns)} holds the {role}s; give {cure}"
    )
