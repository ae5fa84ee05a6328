"""The part of a long counterexample that shows its edits."""

import dataclasses
from collections.abc import Iterator, Sequence

from robustnlp.results._edits import Piece, align, shared_ends

_CONTEXT = 120
_LONGEST_EDIT = 60
_ROOM = 600


@dataclasses.dataclass(frozen=True)
class Gap:
    """How many characters were left out of the text and of its misspelling."""

    lengths: tuple[int, int]
    has_edits: bool


def excerpt(text: str, changed: str) -> list[Piece | Gap]:
    """Pieces of a bounded total length, and a gap for everything else."""
    pieces = align(text, changed)
    if max(len(text), len(changed)) <= _ROOM:
        return list(pieces)
    pieces = [part for piece in pieces for part in _narrowed(*piece)]
    shown: list[Piece | Gap] = []
    used = 0
    for index, (old, new) in enumerate(pieces):
        if used >= _ROOM:
            return [*shown, _gap(pieces[index:])]
        shown += _abridged(old, new)
        used += min(max(len(old), len(new)), 2 * _CONTEXT if old == new else _LONGEST_EDIT)
    return shown


def _narrowed(old: str, new: str) -> list[Piece]:
    """A very long word is marked only where it differs."""
    if old == new or max(len(old), len(new)) <= _LONGEST_EDIT:
        return [(old, new)]
    start, end = shared_ends(old, new)
    head, tail = old[:start], old[len(old) - end :]
    return [(head, head), (old[start : len(old) - end], new[start : len(new) - end]), (tail, tail)]


def _abridged(old: str, new: str) -> Iterator[Piece | Gap]:
    if old == new and len(old) > 3 * _CONTEXT:
        head, middle, tail = old[:_CONTEXT], old[_CONTEXT:-_CONTEXT], old[-_CONTEXT:]
        yield from ((head, head), _gap([(middle, middle)]), (tail, tail))
    elif old != new and max(len(old), len(new)) > _LONGEST_EDIT:
        yield from ((old[:_LONGEST_EDIT], new[:_LONGEST_EDIT]), _gap([(old[_LONGEST_EDIT:], new[_LONGEST_EDIT:])]))
    else:
        yield old, new


def _gap(pieces: Sequence[Piece]) -> Gap:
    lengths = sum(len(old) for old, _ in pieces), sum(len(new) for _, new in pieces)
    return Gap(lengths, any(old != new for old, new in pieces))
