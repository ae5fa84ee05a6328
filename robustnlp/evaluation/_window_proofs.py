"""The proof for a classifier that reads windows: each window's encodings are listed apart, and the worst are added up.

That holds because a window's scores depend on its own words alone: it is cut before it is decoded. Where the attacker
can move a cut, whole texts are listed as for any model, and the cache still reads each distinct window once.
"""

import itertools
import sys
from collections.abc import Callable, Generator, Iterable, Iterator
from typing import NamedTuple, TypeVar, cast

import numpy as np

from robustnlp._texts import Input
from robustnlp.encoding._reach import WordEncodings
from robustnlp.evaluation._knapsack import least_sums
from robustnlp.evaluation._proofs import BRIEF_LOOK, LARGEST_STEP, ListingProof, Proof, proof_for
from robustnlp.evaluation._runner import Task
from robustnlp.evaluation._stretches import Filling, Stretch, stretches_of
from robustnlp.models._backend import Scores
from robustnlp.models._decision import NO_DECISION, Rule
from robustnlp.models._scorer import Reply
from robustnlp.models._windows import Windows, flag_leads

_T = TypeVar("_T")
Asking = Generator[list[Input], list[Reply], _T]

# The classifier adds the windows up in another order than the proof. Up to this size, the two differ by far less than
# the tolerance. With a larger score, such as the logarithm of 0, whole texts are listed.
_LARGEST_SCORE, _LEAST_TOLERANCE = 1e6, 1e-7
# The margin of a window with a NaN, which outweighs all others.
_LOST = -1e200


class _NoSumError(Exception):
    """The model gave a score that cannot be added up."""


class _Condition(NamedTuple):
    """The decision at `output` stands while a margin is positive: in the sum of the windows or, if not, in each."""

    output: int
    is_summed: bool
    margins: Callable[[Scores], Scores]


class _Worst(NamedTuple):
    """Of a stretch's fillings of one cost, for one condition."""

    trusted: float
    """The least margin, less what rounding could account for."""
    margin: float
    variants: tuple[int, ...]
    """Those of the filling with the least margin."""


_Table = dict[int, _Worst]
"""For one stretch and one condition, by cost."""


class WindowProof(ListingProof):
    """It finds the few whole encodings that can break the text, and those are weighed and replayed as in a listing."""

    _is_summed = False

    def run(self) -> Task:
        try:
            record = yield from super().run()
        except _NoSumError:
            return (yield from ListingProof(self.claim, self.text, self.label).run())
        if self._is_summed and not record["stable"]:
            record["changed_share"] = None
        return record

    def _search(self) -> Asking[None]:
        claim, windows = self.claim, cast(Windows, self._scorer.windows)
        # Only a listing can tell the share of encodings that change the answer.
        wants_share = claim.exhaustive and self._count <= claim.limit
        has_work = self._count > 1 and self._worth_going_on() and NO_DECISION not in self._clean.decisions
        stretches = stretches_of(self._reach, windows) if has_work and not wants_share else None
        if stretches is None:
            return (yield from super()._search())
        self._is_summed, self._room = True, claim.limit - 1
        self._budget = sys.maxsize if claim.budget is None else claim.budget
        self._untried: int | None = None
        self._weighed: set[tuple[int, ...]] = {()}
        if windows.flag is not None and self._clean.decisions == (windows.flag.column,):
            yield from self._silence(stretches)
        else:
            yield from self._add_up(stretches, list(self._conditions(windows)))

    def _has_tried_all(self) -> bool:
        return self._untried is None if self._is_summed else super()._has_tried_all()

    def _untried_cost(self) -> int | None:
        return self._untried if self._is_summed else super()._untried_cost()

    def _conditions(self, windows: Windows) -> Iterator[_Condition]:
        rule, decisions, classes = self._scorer.rule, self._clean.decisions, len(self._clean.scores)
        if rule.cuts is not None:
            for output in sorted(self._watched):
                yield _Condition(output, True, _past_cut(rule, output, decisions[output]))
            return
        (winner,), flag = decisions, self._scorer.flag
        if flag is not None:
            sign = 1 if winner == flag else -1
            yield _Condition(0, windows.flag is None, lambda scores: sign * flag_leads(scores, rule, flag))
        if winner != flag:
            rivals = (rival for rival in range(classes) if rival not in (winner, flag))
            yield from (_Condition(0, True, _ahead_of(winner, rival)) for rival in rivals)

    def _add_up(self, stretches: list[Stretch], conditions: list[_Condition]) -> Asking[None]:
        """Tries the fillings of every stretch, the cheapest first, and after each cost looks for a break."""
        tables: list[list[_Table]] = [[{} for _ in stretches] for _ in conditions]
        yield from self._enter(tables, conditions, [(index, one.clean) for index, one in enumerate(stretches)])
        if not self.claim.exhaustive and sum(one.count_within(self._budget) - 1 for one in stretches) > self._room:
            self._room = min(self._room, max(BRIEF_LOOK, sum(one.count_within(1) - 1 for one in stretches)))
        dearest = min(self._budget, max(one.most_cost for one in stretches))
        for cost in range(1, dearest + 1):
            waiting = ((index, filling) for index, one in enumerate(stretches) for filling in one.fillings(cost))
            while some := self._take(waiting):
                yield from self._enter(tables, conditions, some)
            if next(waiting, None) is not None:
                self._untried = cost
                break
            if cost < dearest:
                yield from self._judge(tables, conditions, cost)
                if not self._worth_going_on():
                    self._untried = cost + 1
                    return
        yield from self._judge(tables, conditions, min(self._budget, sum(one.most_cost for one in stretches)))

    def _enter(
        self, tables: list[list[_Table]], conditions: list[_Condition], some: list[tuple[int, Filling]]
    ) -> Asking[None]:
        replies = yield [window for _, filling in some for window in filling.windows]
        scores = np.array([reply.scores for reply in replies])
        if (abs(scores) > _LARGEST_SCORE).any():
            raise _NoSumError
        is_lost = np.isnan(scores).any(axis=1)
        needed = self._scorer.rule.least_margins(scores, max(self._scorer.least_margin, _LEAST_TOLERANCE))
        starts = np.cumsum([0, *(len(filling.windows) for _, filling in some[:-1])])
        for condition, own_tables in zip(conditions, tables, strict=True):
            margins = np.where(is_lost, _LOST, condition.margins(scores))
            gather = (np.add if condition.is_summed else np.minimum).reduceat
            columns = gather(margins - needed[:, condition.output], starts).tolist(), gather(margins, starts).tolist()
            for (index, filling), trusted, margin in zip(some, *columns, strict=True):
                new = _Worst(trusted, margin, filling.variants)
                old = own_tables[index].get(filling.cost, new)
                worst = new if margin < old.margin else old
                own_tables[index][filling.cost] = worst._replace(trusted=min(trusted, old.trusted))

    def _judge(self, tables: list[list[_Table]], conditions: list[_Condition], budget: int) -> Asking[None]:
        suspects: list[tuple[int, tuple[int, ...]]] = []
        for condition, own_tables in zip(conditions, tables, strict=True):
            cost, found = (_worst_sums if condition.is_summed else _worst_windows)(own_tables, budget)
            if cost is not None:
                self._doubt(condition.output, cost)
                suspects += found
        for cost, variants in sorted(suspects):
            yield from self._try(cost, variants)

    def _silence(self, stretches: list[Stretch]) -> Asking[None]:
        """A flag stands unless the attacker can pay to silence every stretch, so the smallest are tried first."""
        replies = iter((yield [window for one in stretches for window in one.clean.windows]))
        states = [(one, self._flags(itertools.islice(replies, len(one.clean.windows)))) for one in stretches]
        raising = sorted((state for state in states if state[1]), key=lambda state: state[0].count_within(self._budget))
        least, silencing = 0, []
        for stretch, flags in raising:
            cost, filling = yield from self._cheapest_silence(stretch, any(flags), self._budget - least)
            if cost is None:
                self._untried = None
                return
            least += cost
            silencing.append(filling)
        if self._untried is not None:
            self._untried = least
            return
        self._doubt(0, least)
        found = [filling for filling in silencing if filling is not None]
        if len(found) == len(silencing) and (total := sum(filling.cost for filling in found)) <= self._budget:
            yield from self._try(total, tuple(variant for filling in found for variant in filling.variants))

    def _cheapest_silence(
        self, stretch: Stretch, is_sure: bool, most: int
    ) -> Asking[tuple[int | None, Filling | None]]:
        """The least cost up to `most` at which its flag is not proved, and the cheapest filling that raises none."""
        unproved = None if is_sure else 0
        waiting = (filling for cost in range(1, min(most, stretch.most_cost) + 1) for filling in stretch.fillings(cost))
        step = 1
        while some := self._take(waiting, step := min(2 * step, LARGEST_STEP)):
            replies = iter((yield [window for filling in some for window in filling.windows]))
            for filling in some:
                flags = self._flags(itertools.islice(replies, len(filling.windows)))
                unproved = filling.cost if unproved is None and not any(flags) else unproved
                if not flags:
                    return unproved, filling
        if (untried := next(waiting, None)) is not None:
            self._untried = untried.cost
            return untried.cost if unproved is None else unproved, None
        return unproved, None

    def _flags(self, replies: Iterable[Reply]) -> list[bool]:
        """For each window that raises the flag, whether it does so by a margin that can be trusted."""
        return [not reply.unsure[0] for reply in replies if reply.decisions == self._clean.decisions]

    def _take(self, waiting: Iterator[_T], most: int = LARGEST_STEP) -> list[_T]:
        some = list(itertools.islice(waiting, min(most, self._room)))
        self._room -= len(some)
        return some

    def _doubt(self, output: int, cost: int) -> None:
        self._doubted.add(output)
        self._suspect_members += 1
        self._first_suspect_cost = cost if self._first_suspect_cost is None else min(cost, self._first_suspect_cost)

    def _try(self, cost: int, variants: tuple[int, ...]) -> Asking[None]:
        if self._is_right and self._break is None and variants not in self._weighed:
            self._weighed.add(variants)
            encoding, choice = cast(WordEncodings, self._reach).chosen(variants)
            (reply,) = yield [encoding]
            self._weigh(encoding, cost, choice, reply)


def _past_cut(rule: Rule, output: int, decision: int) -> Callable[[Scores], Scores]:
    return lambda scores: (2 * decision - 1) * (scores - np.array(rule.cuts))[:, output]


def _ahead_of(winner: int, rival: int) -> Callable[[Scores], Scores]:
    return lambda scores: scores[:, winner] - scores[:, rival]


_Findings = tuple[int | None, list[tuple[int, tuple[int, ...]]]]
"""The least cost at which a condition is not proved, and encodings that may break it, as their costs and variants."""


def _worst_windows(tables: list[_Table], budget: int) -> _Findings:
    entries = [(cost, worst) for table in tables for cost, worst in table.items() if cost <= budget]
    least = min((cost for cost, worst in entries if worst.trusted <= 0), default=None)
    by_margin = sorted(entries, key=lambda entry: -entry[1].margin)
    return least, list({cost: worst.variants for cost, worst in by_margin if worst.margin <= 0}.items())


def _worst_sums(tables: list[_Table], budget: int) -> _Findings:
    if sum(min(worst.trusted for worst in table.values()) for table in tables) > 0:
        return None, []
    trusted = least_sums([{cost: worst.trusted for cost, worst in table.items()} for table in tables], budget).floors
    if (trusted > 0).all():
        return None, []
    _, margins, split = least_sums([{cost: worst.margin for cost, worst in table.items()} for table in tables], budget)
    # A tie may fall either way, and a negative margin is a break.
    costs = [*np.flatnonzero(margins == 0)[:1].tolist(), *np.flatnonzero(margins < 0)[:1].tolist()]
    shares = ((cost, zip(tables, split(cost), strict=True)) for cost in costs)
    found = [(cost, tuple(v for table, share in pairs for v in table[share].variants)) for cost, pairs in shares]
    return int((trusted <= 0).argmax()), found


@proof_for.register
def _(windows: Windows) -> type[Proof]:
    return WindowProof
