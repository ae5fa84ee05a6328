"""Whether an attack can write a given text, or any text with a given fold or skeleton.

Written apart from the core's enumeration, so that checking a counterexample checks that too.
"""

import functools
from collections.abc import Callable, Iterable, Sequence

from robustnlp.surfaces._fold import Fold
from robustnlp.surfaces._frontier import Frontier, Move, State, check_repeats, frontier_of, states_of
from robustnlp.surfaces._skeleton import Skeleton

_START: State = (0, "")
_CHECKED_EVERY, _FEW_STATES, _STATES_A_STEP = 256, 64, 64
_MOST_PLACES = 1 << 32


class Target:
    """Follows a text as it is written, for as long as it, or its fold, can still become the wanted one.

    If the text is to be `padded`, any stretch of the wanted one will do.
    """

    def __init__(self, wanted: str, fold: Fold | None = None, padded: bool = False) -> None:
        self.is_padded = padded
        self._wanted = wanted if fold is None else fold.apply([wanted])[0]
        self._images, self._composed = ({}, {}) if fold is None else (fold.images, fold.composed)
        self._bases, self._fold = {base for base, _ in self._composed}, fold

    @property
    def stand_ins(self) -> str:
        """Characters that can do whatever any character can, towards this target."""
        return (
            "".join(sorted(set(self._wanted))) if self._fold is None else self._fold.representatives(self._wanted, {})
        )

    def starts(self) -> dict[State, int]:
        return {_START: 0} | dict.fromkeys(enumerate(self._wanted if self.is_padded else "", 1), 0)

    def after(self, state: State, text: str) -> State | None:
        count, last = state
        for character in text:
            if letter := self._composed.get((last, character)):
                last = letter
                continue
            for part in self._images.get(character, character):
                if count == len(self._wanted) or not self._agrees(count, last):
                    return None
                count, last = count + 1, part
        return (count, last) if last in self._bases or self._agrees(count, last) else None

    def worth_writing(self, letters: str) -> Callable[[State], str]:
        """For each state, those of the letters that may lead anywhere."""
        return lambda _: letters

    def next_character(self, state: State) -> str:
        return self._wanted[state[0] : state[0] + 1]

    def cheapest(self, costs: dict[State, int]) -> int | None:
        return min((cost for state, cost in costs.items() if self._is_end(*state)), default=None)

    def _is_end(self, count: int, last: str) -> bool:
        if self.is_padded:
            return any(self._agrees(count, letter) for letter in self._accented(last))
        return count == len(self._wanted) and self._agrees(count, last)

    def _accented(self, last: str) -> list[str]:
        """What padding that starts with an accent, or does not, can make of the last character."""
        return [last, *(letter for (base, _), letter in self._composed.items() if base == last)]

    def _agrees(self, count: int, last: str) -> bool:
        return count == 0 or self._wanted[count - 1] == last


class SkeletonTarget(Target):
    """Follows a text for as long as its skeleton can still become the wanted one. Overrides are taken for noise.

    A state counts the skeleton's letters, apart from a last character that an accent may yet change.
    """

    def __init__(self, wanted: str, skeleton: Skeleton, padded: bool = False) -> None:
        super().__init__("", skeleton.fold, padded)
        self._wanted, self._skeleton = wanted, skeleton

    @property
    def stand_ins(self) -> str:
        return self._skeleton.stand_ins

    def starts(self) -> dict[State, int]:
        return {(count, ""): 0 for count in range(len(self._wanted) + 1 if self.is_padded else 1)}

    def after(self, state: State, text: str) -> State | None:
        count: int | None
        count, last = state
        for character in text:
            if letter := self._composed.get((last, character)):
                last = letter
                continue
            for part in self._images.get(character, character):
                count, last = self._counted(count, last), part
        if last not in self._bases:
            count, last = self._counted(count, last), ""
        return None if count is None else (count, last)

    def worth_writing(self, letters: str) -> Callable[[State], str]:
        by_first = _by_first_letter(self._skeleton, letters)

        def near(state: State) -> str:
            around = self._wanted[max(state[0] - 1, 0) : state[0] + 1 + bool(state[1])]
            return "".join([by_first.get(letter, "") for letter in ("", *around)])

        return near

    def _is_end(self, count: int, last: str) -> bool:
        if self.is_padded:
            return any(self._counted(count, letter) is not None for letter in self._accented(last))
        return self._counted(count, last) == len(self._wanted)

    def _counted(self, count: int | None, character: str) -> int | None:
        letter = self._skeleton.class_of.get(character)
        if count is None or letter is None or (count and self._wanted[count - 1] == letter):
            return count
        return count + 1 if self._wanted[count : count + 1] == letter else None


@functools.lru_cache(maxsize=64)
def _by_first_letter(skeleton: Skeleton, letters: str) -> dict[str, str]:
    """By the letter that each writes first. Under "" are those that write none, or whose neighbours have a say."""
    fold, found = skeleton.fold, dict[str, str]()
    unsettled = fold.marks | {base for base, _ in fold.composed}
    for letter, written in zip(letters, skeleton.apply(letters), strict=True):
        first = written[:1] if unsettled.isdisjoint(letter + fold.images.get(letter, "")) else ""
        found[first] = found.get(first, "") + letter
    return found


def _relax(costs: dict[State, int], state: State | None, cost: int) -> None:
    if state is not None and cost < costs.get(state, cost + 1):
        costs[state] = cost


def fewest_edits(text: str, target: Target, most: int, letters: Callable[[State], Iterable[str]]) -> int | None:
    """`letters` gives those that are allowed, and worth writing, in a state."""
    if len(starts := target.starts()) * len(text) > _MOST_PLACES:
        raise ValueError("the text and the candidate are too long to be matched under Padding: shorten them")
    written = Move(lambda state: [target.after(state, letter) for letter in letters(state)])
    deleted = Move(lambda state: [target.after(state, "")])
    copied = functools.cache(lambda character: Move(lambda state: [target.after(state, character)]))
    # For each cost, the states that it leads to.
    levels: list[Frontier] = [frontier_of(starts), *({} for _ in range(most))]
    for done, character in enumerate((*text, None)):
        for cost in range(most):
            written.add(levels[cost], levels[cost + 1])
        if character is None or not any(levels):
            break
        if done % _CHECKED_EVERY == 0:
            check_repeats(done, len(text) - done, sum(map(int.bit_count, levels[-1].values())) // _STATES_A_STEP)
        following: list[Frontier] = [{} for _ in levels]
        for cost, frontier in enumerate(levels):
            copied(character).add(frontier, following[cost])
            if cost < most:
                deleted.add(frontier, following[cost + 1])
                written.add(frontier, following[cost + 1])
        levels = following
    return target.cheapest({state: cost for cost in range(most, -1, -1) for state in states_of(levels[cost])})


def fewest_respelt(pieces: Sequence[Sequence[str]], target: Target) -> int | None:
    """Each piece lists what may stand in its place, itself first."""
    costs = target.starts()
    for done, options in enumerate(pieces):
        check_repeats(done, len(pieces) - done, target.is_padded * (len(costs) - _FEW_STATES) * len(options))
        following: dict[State, int] = {}
        for state, cost in costs.items():
            for index, option in enumerate(options):
                _relax(following, target.after(state, option), cost + (index > 0))
        costs = following
    return target.cheapest(costs)
