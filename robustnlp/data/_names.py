"""The names that people give to columns, and what the cells of a text or a label column look like."""

import re
from collections.abc import Sequence

# Within each of these, a name of the first rank wins over any of the second.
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

_LONGEST_NAME = 64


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


def looks_like_prose(cells: Sequence[object]) -> bool:
    """Most rows have something here, and many have several words, or a long run of a script without spaces."""
    values = filled([cell for cell in cells if isinstance(cell, str)])
    wordy = sum(
        (len(value.split(maxsplit=1)) > 1 or (len(value) > 8 and not value.isascii())) and any(map(str.isalpha, value))
        for value in values
    )
    return wordy > len(cells) / 3 and not looks_like_labels(values)
