"""Many states of a match at once, as the bits of a few integers.

A text that repeats itself fits a padded one at many places, and each of those is a state.
"""

from collections.abc import Callable, Iterable, Iterator

# How many characters have been written, and the last of them, which an accent may yet change.
State = tuple[int, str]
# By block and last character, a bit for each count in that block.
Frontier = dict[tuple[int, str], int]

_BLOCK = 1 << 15
_MOST_STEPS = 1 << 21
# By then, a match at a place where it does not belong has failed, unless the text repeats itself.
_SETTLED = 256


def frontier_of(states: Iterable[State]) -> Frontier:
    frontier: Frontier = {}
    for count, last in states:
        key = count // _BLOCK, last
        frontier[key] = frontier.get(key, 0) | 1 << count % _BLOCK
    return frontier


def states_of(frontier: Frontier) -> Iterator[State]:
    for (block, last), bits in frontier.items():
        while bits:
            bit = bits.bit_length() - 1
            bits ^= 1 << bit
            yield block * _BLOCK + bit, last


def check_repeats(done: int, left: int, steps: int) -> None:
    """`steps` is the work that each piece of the text now takes, beyond that of a single match."""
    if done >= _SETTLED and left * steps > _MOST_STEPS:
        raise ValueError(
            "the text and the candidate repeat themselves too often to be matched under Padding: shorten them"
        )


class Move:
    """Something that is written. Where it leads from a state is asked once, when that state is first met."""

    def __init__(self, leads_to: Callable[[State], Iterable[State | None]]) -> None:
        self._leads_to = leads_to
        self._known: Frontier = {}
        # From each block: by the block and last character that they lead to, and how far their bits move, some states.
        self._moves: dict[tuple[int, str], dict[tuple[tuple[int, str], int], int]] = {}

    def add(self, frontier: Frontier, following: Frontier) -> None:
        for key, bits in frontier.items():
            if (known := self._known.get(key, 0)) & bits != bits:
                self._learn(key, bits & ~known)
            for (target, shift), sources in self._moves[key].items():
                if moved := bits & sources:
                    following[target] = following.get(target, 0) | (moved << shift if shift >= 0 else moved >> -shift)

    def _learn(self, key: tuple[int, str], bits: int) -> None:
        self._known[key] = self._known.get(key, 0) | bits
        moves = self._moves.setdefault(key, {})
        for state in states_of({key: bits}):
            bit = state[0] % _BLOCK
            for count, last in filter(None, set(self._leads_to(state))):
                move = (count // _BLOCK, last), count % _BLOCK - bit
                moves[move] = moves.get(move, 0) | 1 << bit
