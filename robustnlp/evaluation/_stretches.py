"""A reach as a product of stretches: runs of windows whose encodings the attacker chooses apart."""

import bisect
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple, cast

from robustnlp._once import cached_property
from robustnlp.encoding._reach import Encodings, Slot, WordEncodings, count_choices
from robustnlp.models._windows import Windows, spans_of


class Filling(NamedTuple):
    """One encoding of a stretch: its windows, its cost, and the variants that make it, for `WordEncodings.chosen`."""

    windows: list[str]
    cost: int
    variants: tuple[int, ...]


class Stretch:
    """One window of the clean encoding `data` or, where a slot lies across a cut, several.

    Each slot comes with the index of its first variant among those of the whole text.
    """

    def __init__(self, data: bytes, span: range, sizes: list[int], slots: Sequence[tuple[Slot, int]]) -> None:
        self._data, self._span, self._sizes, self._slots = data, span, sizes, slots
        self._costs = [[cost for _, cost in slot.variants] for slot, _ in slots]
        dearest = [max(costs, default=0) for costs in self._costs]
        self._most_from = [*itertools.accumulate(reversed(dearest), initial=0)][::-1]

    @property
    def most_cost(self) -> int:
        return self._most_from[0]

    @cached_property
    def clean(self) -> Filling:
        return next(self.fillings(0))

    def count_within(self, budget: int) -> int:
        return count_choices(self._costs, budget)

    def fillings(self, cost: int) -> Iterator[Filling]:
        """Those of exactly this cost."""
        for chosen in self._choices(cost, 0):
            pieces, copied = [], self._span.start
            for index, place in chosen:
                slot, _ = self._slots[index]
                pieces += [self._data[copied : slot.start].decode(), slot.variants[place][0]]
                copied = slot.end
            text = "".join(pieces) + self._data[copied : self._span.stop].decode()
            windows = [text[start:end] for start, end in spans_of(text, self._sizes)]
            yield Filling(windows, cost, tuple(self._slots[index][1] + place for index, place in chosen))

    def _choices(self, cost: int, first: int) -> Iterator[tuple[tuple[int, int], ...]]:
        if cost == 0:
            yield ()
            return
        for index in range(first, len(self._slots)):
            if self._most_from[index] < cost:
                return
            for place, own in enumerate(self._costs[index]):
                if own <= cost:
                    yield from (((index, place), *rest) for rest in self._choices(cost - own, index + 1))


def stretches_of(reach: Encodings, windows: Windows) -> list[Stretch] | None:
    """None if there is one window, or if the attacker can move a cut, so that one typo would change many."""
    clean = cast(str, reach.clean)
    if not isinstance(reach, WordEncodings) or len(sizes := windows.sizes(clean)) == 1:
        return None
    data = f"{clean} ".encode()  # The last slot may hold a space that was trimmed from the encoding.
    for slot in reach.slots:
        shape = _shape(data[slot.start : slot.end].decode())
        if any(_shape(variant) != shape for variant, _ in slot.variants):
            return None
    starts = [0, *(start for start, _ in spans_of(clean, sizes)[1:])]
    cuts = list(itertools.accumulate(len(clean[start:end].encode()) for start, end in itertools.pairwise(starts)))
    firsts = itertools.accumulate((len(slot.variants) for slot in reach.slots), initial=0)
    slots = list(zip(reach.slots, firsts, strict=False))
    stretches, start, first_window, first_slot = [], 0, 0, 0
    for end_window, end in enumerate([*cuts, len(data)], start=1):
        end_slot = bisect.bisect_left(reach.slots, end, key=lambda slot: slot.start)
        if end_slot == 0 or reach.slots[end_slot - 1].end <= end:
            own_sizes, own_slots = sizes[first_window:end_window], slots[first_slot:end_slot]
            stretches.append(Stretch(data, range(start, end), own_sizes, own_slots))
            start, first_window, first_slot = end, end_window, end_slot
    return stretches


def _shape(text: str) -> str:
    """Texts of one shape can take each other's place, and no word is added, removed, split or joined."""
    return re.sub(r"\S+", "w", re.sub(r"\s+", " ", text))
