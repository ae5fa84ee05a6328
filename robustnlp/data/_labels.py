"""Match labels, as people write them, to a model's classes."""

import ast
import json
import math
import numbers
import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from robustnlp._texts import as_list
from robustnlp.data._columns import MISSING_NUMBER

_NAME_THE_CLASSES = "name the model's classes in order with --classes (classes= in Python)"
_TRUTH = {"false": False, "true": True}
_MOST_LISTED = 20
QUOTED = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""

# A label after cleaning. Its type matters: where the classes are numbers, "1" is a name and 1 may be an index.
_Label = str | int | bool
Truths = Sequence[tuple[int, ...] | None]


def match_truths(labels: Any, count: int, classes: tuple[str, ...], multi_label: bool) -> Truths:
    """For each example: (class index,), or a 0 or 1 for each class if multi-label, or None if there are no labels."""
    if labels is None:
        return [None] * count
    if not hasattr(labels, "columns"):
        labels = as_list(labels, "labels")
    if len(labels) != count:
        raise ValueError(f"there are {count:,} texts and {len(labels):,} labels")
    if multi_label:
        return [tuple(row) for row in match_label_sets(labels, classes).astype(int).tolist()]
    return [(index,) for index in match_labels(labels, classes)]


def class_indices(given: Any, classes: tuple[str, ...], name: str) -> frozenset[int]:
    """Return the indices of the class or classes that the argument `name` gives, by name or by index."""
    names = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not names:
        raise ValueError(f"{name} is empty: name at least one of {list(classes)}, or leave it out")
    try:
        return frozenset(match_labels(names, classes))
    except ValueError:
        raise ValueError(f"{name} is {given!r}, and the model's classes are {list(classes)}") from None


def match_labels(labels: Iterable[object], class_names: Sequence[str]) -> list[int]:
    """Return the index of each label's class. A label is a class's name, in any case, or its index."""
    cleaned = [_clean(label, row, class_names) for row, label in enumerate(_rows(labels), start=1)]
    return _match(list(enumerate(cleaned, start=1)), class_names)


def infer_classes(labels: Iterable[object]) -> list[str]:
    """Return the class names for a new model: numbers in order of size, then names in alphabetical order."""
    spellings: dict[str | int, Counter[str]] = {}
    first_rows: dict[str | int, int] = {}
    for row, label in enumerate(_rows(labels), start=1):
        cleaned = _clean(label, row, None)
        key = _key(cleaned)
        if isinstance(key, str) and re.fullmatch(r"[-+]?\d*[.,]\d+", str(cleaned)):
            raise ValueError(f"row {row} has the label {cleaned!r}, a score and not a class; turn scores into classes")
        first_rows.setdefault(key, row)
        spellings.setdefault(key, Counter())[str(key if isinstance(key, int) else cleaned)] += 1
    names = [spellings[key].most_common(1)[0][0] for key in sorted(spellings, key=lambda k: (isinstance(k, str), k))]
    if len(names) < 2:
        found = f"every label is {names[0]!r}" if names else "there are no labels"
        raise ValueError(f"{found}, and training needs two classes or more; check the data, or give --label-column")
    _check_strays(spellings, first_rows)
    return names


def label_rows(labels: Any) -> list[Any]:
    """A label for each text, from a sequence or from a table with a column for each class."""
    return list(_rows(labels)) if hasattr(labels, "columns") else as_list(labels, "labels")


def listed_labels(cell: str) -> list[object]:
    """What a file's reader made of a list, or of several columns of 0 and 1."""
    return list(json.loads(cell)) if cell.startswith("[") else [name for name in cell.split("|") if name]


def are_label_sets(labels: Iterable[object]) -> bool:
    """Whether any row is a collection. A string such as "a|b" may be one class's name, so it is not."""
    return any(isinstance(row, Iterable) and not isinstance(row, str | bytes) for row in map(_native, _rows(labels)))


def infer_label_set_classes(labels: Iterable[object]) -> list[str]:
    """Return the class names for a new multi-label model. The columns of 0/1 vectors are numbered."""
    labels = list(_rows(labels))
    if named := [row for row in labels if isinstance(row, Mapping)]:
        return list(dict.fromkeys(str(name) for row in named for name in row))
    rows = [_members(label, row, set()) for row, label in enumerate(labels, start=1)]
    members = [member for row in rows for member in row]
    if len(set(map(len, rows))) == 1 and len(rows[0]) > 1 and None not in map(truth_value, members):
        return [f"LABEL_{column}" for column in range(len(rows[0]))]
    return infer_classes(members)


def _check_strays(spellings: dict[str | int, Counter[str]], first_rows: dict[str | int, int]) -> None:
    """Keep a slip, such as "N/A" among numbers or a misspelt name, from becoming a class unnoticed."""
    words = [key for key in spellings if isinstance(key, str)]
    if len(spellings) - len(words) > 1 and words and all(map(MISSING_NUMBER.fullmatch, words)):
        raise ValueError(
            f"row {first_rows[words[0]]} has the label {next(iter(spellings[words[0]]))!r} where the others are "
            "numbers; give it a class, or remove the row"
        )
    lone = [key for key, counts in spellings.items() if counts.total() == 1]
    if 0 < len(lone) < len(spellings):
        warnings.warn(
            f"{len(lone):,} class(es) have one row only, as {next(iter(spellings[lone[0]]))!r} in row "
            f"{first_rows[lone[0]]}; check that they are not slips",
            stacklevel=3,
        )


def match_label_sets(labels: Iterable[object], class_names: Sequence[str]) -> Any:
    """Return an array of which classes each row has: from 0/1 vectors, lists of names or indices, "a,b" or "a|b"."""
    import numpy as np  # It takes longer to load than a small file takes to read.

    names = {_key(name) for name in class_names}
    rows = [_members(label, row, names) for row, label in enumerate(_rows(labels), start=1)]
    marks = [[truth_value(member) for member in members] for members in rows]
    if rows and all(len(row) == len(class_names) and None not in row for row in marks):
        return np.array(marks, dtype=np.bool_)
    all_pairs = all(len(row) == 2 and None not in row for row in marks)
    for row, (members, row_marks) in enumerate(zip(rows, marks, strict=True), start=1):
        # A row such as [0, 1, 1], or [0, 1] in every row, is a 0/1 vector of the wrong length, not a set of indices.
        if None not in row_marks and (len(set(row_marks)) < len(row_marks) or all_pairs):
            odd = next(at for at, other in enumerate(marks) if len(other) != len(class_names) or None in other)
            raise ValueError(
                f"row {odd + 1} has the label {rows[odd]}, but a 0/1 vector (as in row {row}: {members}) needs a 0 or "
                f"a 1 for each of the model's classes ({_listed(class_names)}); mend it, or give the classes' names"
            )
    members_by_row = [
        (row, _clean(member, row, class_names)) for row, members in enumerate(rows, start=1) for member in members
    ]
    result = np.zeros((len(rows), len(class_names)), dtype=np.bool_)
    for (row, _), index in zip(members_by_row, _match(members_by_row, class_names), strict=True):
        result[row - 1, index] = True
    return result


def truth_value(cell: object) -> bool | None:
    """Read 0, 1, true and false however they are typed; anything else is None."""
    key = _key(str(cell))
    return _TRUTH.get(key) if isinstance(key, str) else {0: False, 1: True}.get(key)


def _rows(labels: Iterable[object]) -> Iterable[object]:
    if isinstance(labels, str | bytes | Mapping) or not isinstance(labels, Iterable):
        raise ValueError(f"labels must be a sequence with one label for each text, not a {type(labels).__name__}")
    # Iterating over a DataFrame would give the names of its columns.
    if hasattr(labels, "columns") and hasattr(labels, "to_numpy"):
        named = len(labels.columns) > 1 and all(isinstance(name, str) for name in labels.columns)
        return [dict(zip(labels.columns, row, strict=True)) if named else row for row in labels.to_numpy()]
    return labels


def _native(value: object) -> object:
    """Turn a scalar or an array of NumPy, PyTorch or Arrow into Python's own."""
    for method in ("tolist", "as_py"):
        if hasattr(value, method):
            return getattr(value, method)()
    return value


def _is_missing(value: object) -> bool:
    return value is None or (isinstance(value, float) and math.isnan(value)) or type(value).__name__ == "NAType"


def _clean(label: object, row: int, class_names: Sequence[str] | None) -> _Label:
    label = _native(label)
    if isinstance(label, str) and label.strip():
        return label.strip()
    if isinstance(label, int):
        return label
    if isinstance(label, numbers.Real) and float(label).is_integer():
        return int(float(label))
    classes = "a class" if class_names is None else f"one of the model's classes ({_listed(class_names)})"
    if _is_missing(label) or isinstance(label, str):
        raise ValueError(f"row {row} has no label ({label!r}); give it {classes}, or remove the row")
    raise ValueError(f"row {row} has the label {label!r:.60}; give it the name or the index of {classes}")


def _key(label: _Label) -> str | int:
    """What two spellings of one class share: "1.0" and 1, "Not-Spam" and "not_spam"."""
    text = unicodedata.normalize("NFKC", str(label)).strip()
    if whole := re.fullmatch(r"([-+]?\d{1,18})(\.0*|,0{1,2})?", text.replace("\u2212", "-")):
        return int(whole[1])
    return re.sub(r"(?<=\w)[\s_-]+(?=[^\W_])", " ", text).casefold().removesuffix(".")


def _match(labels: list[tuple[int, _Label]], class_names: Sequence[str]) -> list[int]:
    first_rows: dict[tuple[type, _Label], int] = {}  # The type keeps True apart from 1.
    for row, label in labels:
        first_rows.setdefault((type(label), label), row)
    distinct = [label for _, label in first_rows]
    by_name = list(_by_name(distinct, class_names))
    by_index = [_by_index(label, len(class_names)) for label in distinct]
    # Where the classes are called 1 to 5, the label 1 may be a name or an index. All labels are read one way.
    if all(_number_in(name) in (None, index) for index, name in enumerate(class_names)):
        chosen = [index if name is None else name for name, index in zip(by_name, by_index, strict=True)]
    elif None in by_index or by_name == by_index or set(distinct) <= set(class_names):
        chosen = by_name
    elif None in by_name:
        chosen = by_index
    else:
        raise ValueError(
            f"the label {distinct[0]!r} may be a name or an index, as the model's classes are {_listed(class_names)}; "
            f"write the names in full, as strings, or {_NAME_THE_CLASSES}"
        )
    indices = {}
    for (typed, row), index in zip(first_rows.items(), chosen, strict=True):
        if index is None:
            raise _unknown(typed[1], row, class_names)
        indices[typed] = index
    return [indices[type(label), label] for _, label in labels]


def _number_in(class_name: str) -> int | None:
    """The number that a class goes by: 4 for "4" and for "4 stars"."""
    key = _key(re.sub(r"(?i) stars?$", "", class_name))
    return key if isinstance(key, int) else None


def _by_name(labels: list[_Label], class_names: Sequence[str]) -> Iterator[int | None]:
    exact: dict[_Label, list[int]] = {}
    loose: dict[str | int | None, list[int]] = {}
    for index, name in enumerate(class_names):
        exact.setdefault(name, []).append(index)
        for key in {_key(name), _number_in(name)}:
            loose.setdefault(key, []).append(index)
    for label in labels:
        found = exact.get(label) or loose.get(_key(label), [])
        if len(found) > 1:
            raise ValueError(f"the label {label!r} fits several classes of {_listed(class_names)}; {_NAME_THE_CLASSES}")
        yield found[0] if found else None


def _by_index(label: _Label, count: int) -> int | None:
    key = _key(label)
    if isinstance(key, str):
        return int(_TRUTH[key]) if key in _TRUTH and count == 2 else None
    return key if 0 <= key < count else None


def _unknown(label: _Label, row: int, class_names: Sequence[str]) -> ValueError:
    cure = f"mend the label, or {_NAME_THE_CLASSES}"
    if _key(label) == len(class_names):
        cure = f"indices count from 0, so if these count from 1, {_NAME_THE_CLASSES}"
    elif _key(label) == -1:
        cure = f"-1 often marks a row without a label, so remove such rows, or {_NAME_THE_CLASSES}"
    classes = _listed(class_names)
    return ValueError(
        f"row {row} has the label {label!r:.60}, which is not among the model's classes ({classes}); {cure}"
    )


def _members(label: object, row: int, names: set[str | int]) -> list[object]:
    label = _native(label)
    if _is_missing(label):
        raise ValueError(
            f"row {row} has no label ({label!r}); give it some classes, or an empty string or list for none"
        )
    if isinstance(label, str):
        return _split(label.strip(), names)
    if isinstance(label, Mapping):
        marks = {name: truth_value(mark) for name, mark in label.items()}
        return [label] if None in marks.values() else [name for name, mark in marks.items() if mark]
    return [_native(member) for member in label] if isinstance(label, Iterable) else [label]


def _split(text: str, names: set[str | int]) -> list[object]:
    if _key(text) in names and not re.fullmatch(r"\d+,\d+", text):
        return [text]
    if text[:1] + text[-1:] in ("[]", "()", "{}"):
        # A list that went through a CSV file. NumPy prints no commas, and Python would join 'a' 'b' into one.
        return [unquoted(item) for item in re.findall(rf"{QUOTED}|[^\s,]+", text[1:-1])]
    parts = text.split("|") if "|" in text else re.split("[,;]", text)
    if len(parts) == 1 and all(_key(word) in names or word.isdecimal() for word in text.split()):
        parts = text.split()
    return [part.strip() for part in parts if part.strip()]


def unquoted(item: str) -> str:
    try:
        return str(ast.literal_eval(item)) if item[0] in "\"'" else item
    except (SyntaxError, ValueError):
        return item


def _listed(class_names: Sequence[str]) -> str:
    return ", ".join(map(repr, class_names[:_MOST_LISTED])) + (", ..." if len(class_names) > _MOST_LISTED else "")
