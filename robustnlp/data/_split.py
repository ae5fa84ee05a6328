"""Held-out rows: rows to score or to tune on, whose texts are in no other part."""

import sys
from collections.abc import Hashable, Iterable, Sequence
from random import Random
from typing import NamedTuple

from robustnlp._texts import Input, parts_of


class Part(NamedTuple):
    """The size of a held-out part: this share of the different texts, and no more than about `most`."""

    share: float
    most: int = sys.maxsize


def split(
    texts: Sequence[Input],
    labels: Sequence[Hashable] | None,
    parts: Sequence[Part],
    seed: int,
    rows: Iterable[int] | None = None,
) -> list[list[int]]:
    """The rows to train on, and then the rows of each part, all in ascending order. Only `rows` are used, if given.

    A part has its share of each class, and one text of it at least, but a class's last text stays for training. So a
    part can be empty. A held-out text is held out once, and its copies are used nowhere.
    """
    copies: dict[Hashable, list[int]] = {}
    for row in range(len(texts)) if rows is None else rows:
        copies.setdefault(_key(texts[row]), []).append(row)
    by_class: dict[Hashable, list[list[int]]] = {}
    for same in copies.values():
        by_class.setdefault(None if labels is None else labels[same[0]], []).append(same)
    random, training = Random(seed), []
    held_out: list[list[int]] = [[] for _ in parts]
    for members in by_class.values():
        left = random.sample(members, len(members))
        for part, taken in zip(parts, held_out, strict=True):
            wanted = max(1, round(len(members) * min(part.share, part.most / len(copies))))
            taken.extend(left.pop()[0] for _ in range(min(wanted, len(left) - 1)))
        training += [row for same in left for row in same]
    return [sorted(taken) for taken in (training, *held_out)]


def without_copies(texts: Sequence[Input], rows: Iterable[int], held_out: Iterable[int]) -> list[int]:
    """The rows whose texts are not held out, for held-out rows that were given, or drawn from other rows."""
    taken = {_key(texts[row]) for row in held_out}
    return [row for row in rows if _key(texts[row]) not in taken]


def split_rows(texts: Sequence[Input], measured: int, seed: int) -> tuple[list[int], list[int]]:
    """That many rows, and the rest less any copies of their texts. The first rows of each list are a random sample.

    Stored audits, and the commands that they print, depend on this very draw.
    """
    order = Random(seed).sample(range(len(texts)), len(texts))
    taken = {texts[row] for row in order[:measured]}
    return order[:measured], [row for row in order[measured:] if texts[row] not in taken]


def _key(text: Input) -> Hashable:
    """The same for texts that differ only in case, in spacing, or in the order of a pair."""
    return tuple(sorted(" ".join(part.lower().split()) for part in parts_of(text)))
