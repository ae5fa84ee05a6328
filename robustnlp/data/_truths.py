"""Labels and protected classes in a model's terms, for the jobs that score it."""

from collections.abc import Iterable, Sequence
from typing import Any

from robustnlp._texts import as_list
from robustnlp.data._labels import match_label_sets, match_labels

Truths = Sequence[tuple[int, ...] | None]


def match_truths(labels: Any, count: int, classes: tuple[str, ...], multi_label: bool) -> Truths:
    """Each example's right decision for each output (there is one, unless multi-label), or None without labels."""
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
    """From one class or several, by name or by index."""
    names = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not names:
        raise ValueError(f"{name} is empty: name at least one of {list(classes)}, or leave it out")
    try:
        return frozenset(match_labels(names, classes))
    except ValueError:
        raise ValueError(f"{name} is {given!r}, and the model's classes are {list(classes)}") from None
