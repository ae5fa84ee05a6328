"""Proofs that every encoding that an attacker can reach from one example gets the same answer."""

import abc
import dataclasses
import functools
import itertools
import math
import sys
from collections.abc import Generator
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from robustnlp._texts import Input, as_budget, as_whole_number
from robustnlp.encoding._encoder import Encoder, no_encoder, stages_of
from robustnlp.encoding._reach import Gap
from robustnlp.encoding._stages import Stages
from robustnlp.evaluation._runner import Task
from robustnlp.models._backend import Backend
from robustnlp.models._classifier import Classifier, scorer_of
from robustnlp.models._decision import NO_DECISION
from robustnlp.models._scorer import Reply
from robustnlp.models._windows import Windows
from robustnlp.models.guard._views import Views
from robustnlp.results._examples import (
    CLOSE_CALL,
    OPEN_TO_ANY_CHARACTER,
    OPEN_TO_DISGUISES,
    OPEN_TO_OBFUSCATIONS,
    OVER_LIMIT,
    RANDOM_MODEL,
    TOO_LONG,
    TOO_MANY_SPELLINGS,
    as_prediction,
)
from robustnlp.surfaces._surface import Surface, Threat, threat_of
from robustnlp.surfaces._typos import Verbatim

_AT_ONCE = 2048
# Against Edits each proof holds a list of its encodings, and has enough questions by itself.
_LISTS_AT_ONCE = 8
# A set over the limit cannot be certified. It gets a look at its cheapest members: this many, or all that cost 1.
BRIEF_LOOK = 256
LARGEST_STEP = 256
_LARGEST_EXACT_JSON_NUMBER = 2**53
_UNSET = (
    *("reason", "counterexample", "counterexample_prediction", "words_changed", "certified_budget", "radius"),
    *("encodings", "log10_encodings", "changed_share"),
)
_REASONS = {
    Gap.TOO_MANY_SPELLINGS: TOO_MANY_SPELLINGS,
    Gap.TOO_MANY_MEMBERS: OVER_LIMIT,
    Gap.TOO_LONG: TOO_LONG,
    Gap.OPEN_TO_ANY_CHARACTER: OPEN_TO_ANY_CHARACTER,
    Gap.OPEN_TO_DISGUISES: OPEN_TO_DISGUISES,
    Gap.OPEN_TO_OBFUSCATIONS: OPEN_TO_OBFUSCATIONS,
}


@dataclasses.dataclass(frozen=True)
class Claim:
    """What is to be proved of each example."""

    classifier: Classifier
    encoder: Encoder
    surface: Surface
    budget: int | None
    limit: int
    exhaustive: bool
    protect: frozenset[int] | None = None
    is_summed: bool = False
    """Whether the proof is a sum of votes, or a guard's, and so lists nothing itself."""

    @classmethod
    def of(cls, caller: str, classifier: Any, surface: Any, budget: Any, limit: Any, exhaustive: bool = False) -> Self:
        """From a user's arguments, which it checks."""
        if not isinstance(classifier, Classifier):
            raise ValueError(f"{caller} takes a Classifier(model, encoder=...), not a {type(classifier).__name__}")
        backend = scorer_of(classifier).backend
        surface = backend.surface if surface is None else surface
        if classifier.encoder is None and surface is None:
            raise ValueError(
                "the classifier has no encoder: give it encoder=Encoder.build(), or name a small surface= to try "
                "in full"
            )
        if scorer_of(classifier).corrector is not None:
            raise ValueError("a classifier with a corrector cannot be certified: attack it, or use an encoder instead")
        encoder, budget = classifier.encoder or no_encoder(), as_budget(budget)
        is_summed = isinstance(surface, Surface) and proof_for(backend).sums(backend, threat_of(surface))
        if is_summed:
            threat_of(surface).check_budget(budget)
        else:
            surface = stages_of(encoder).attacker(surface, budget)
        limit = as_whole_number(limit, "limit", 1)
        return cls(classifier, encoder, surface, budget, limit, exhaustive, is_summed=is_summed)

    def protecting(self, classes: frozenset[int] | None) -> Self:
        """By default, a model that defends one class is asked only about that."""
        scorer = scorer_of(self.classifier)
        if (own := scorer.backend.protect) is not None:
            if self.is_summed and classes not in (None, {own}):
                raise ValueError(f"this classifier proves only {self.classifier.flag!r}: protect that class alone")
            classes = classes or frozenset({own})
        return dataclasses.replace(self, protect=classes)

    def radius(self, text: Input, record: dict[str, Any]) -> int | None:
        """A proof that says nothing of the radius has proved no more than it was asked to."""
        if record["attacked"] and record["verdict"] == "certified" and "radius" not in record:
            return threat_of(self.surface).largest_cost(text, self.budget)
        radius: int | None = record.get("radius", record["certified_budget"])
        return radius

    @property
    def kind(self) -> Literal["listing", "votes", "windows", "guard"]:
        scorer = scorer_of(self.classifier)
        if self.is_summed:
            return "guard" if isinstance(scorer.backend, Views) else "votes"
        return "listing" if scorer.windows is None else "windows"

    @property
    def stages(self) -> Stages:
        return stages_of(self.encoder)

    @property
    def at_once(self) -> int:
        unit = threat_of(self.surface).unit
        return _LISTS_AT_ONCE if unit == "edit" or (unit is not None and self.stages.lists_every_reach) else _AT_ONCE

    def prove(self, text: Input, label: tuple[int, ...] | None) -> Task:
        scorer = scorer_of(self.classifier)
        return proof_for(scorer.windows or scorer.backend)(self, text, label).run()


class Proof(abc.ABC):
    """The proof for one example. A new kind is a subclass, and a function registered with `proof_for`."""

    def __init__(self, claim: Claim, text: Input, label: tuple[int, ...] | None) -> None:
        self.claim, self.text, self.label = claim, text, label

    @classmethod
    def sums(cls, backend: Backend, threat: Threat) -> bool:
        """Whether it holds against this attacker without a list of what the attacker can write."""
        return False

    @classmethod
    def radii(cls, claim: Claim, inputs: list[Input]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Where it `sums`: all of the decisions at once, and their radii, or -1."""
        raise NotImplementedError

    @abc.abstractmethod
    def run(self) -> Task:
        """Yields undecoded encodings, and returns a `CertifiedExample`'s fields. Batching must not change them."""

    def plain_record(self, prediction: int) -> dict[str, Any]:
        """For a proof that lists nothing: the record of an example of one class that no attack has been tried on."""
        (truth,) = self.label or (prediction,)
        return dict.fromkeys(_UNSET) | {
            "prediction": prediction,
            "verdict": "certified" if prediction == truth else "misclassified",
            "attacked": self.claim.protect is None or truth in self.claim.protect,
            "stable": True,
            "certified_classes": [],
            "truncated": False,
        }

    def evidence(self, truth: int, spelling: Input, cost: int, radius: int | None) -> dict[str, Any] | None:
        """Takes nobody's word for a counterexample: the surface must allow it, and `predict` must get it wrong."""
        (replayed,) = self.claim.classifier.predict([spelling]).tolist()
        if replayed == truth or not threat_of(self.claim.surface).costs_at_most(self.text, spelling, cost):
            return None
        if radius is not None and cost <= radius:
            raise RuntimeError(f"{spelling!r:.200} is within the radius that robustnlp proved: please report it")
        found = {"counterexample": spelling, "counterexample_prediction": replayed, "words_changed": cost}
        return {"verdict": "broken", "reason": None, **found}


@functools.singledispatch
def proof_for(reader: Backend | Windows) -> type[Proof]:
    """The kind of proof that suits a scorer's windows or, if it has none, its backend. Listing suits any."""
    return ListingProof


class ListingProof(Proof):
    """Asks the model about every encoding, the cheapest first, in steps that double."""

    def run(self) -> Task:
        self._scorer = scorer_of(self.claim.classifier)
        (served,) = self._scorer.undecoded([self.text])
        (clean,) = yield [served]
        self._begin(served, clean)
        yield from self._search()
        return self._record()

    def _search(self) -> Generator[list[Input], list[Reply], None]:
        step = 1
        while self._seen < self._allowed and self._worth_going_on():
            step = min(2 * step, LARGEST_STEP)
            members = list(itertools.islice(self._members, min(step, self._allowed - self._seen)))
            replies = yield [encoding for encoding, _, _ in members]
            for member, reply in zip(members, replies, strict=True):
                self._weigh(*member, reply)
                if not self._worth_going_on():
                    break

    def _has_tried_all(self) -> bool:
        return self._seen >= self._count

    def _untried_cost(self) -> int | None:
        """Nothing cheaper is still to be asked about."""
        return next((cost for _, cost, _ in self._members), None)

    def _begin(self, served: Input, clean: Reply) -> None:
        claim = self.claim
        self._clean, self._truth = clean, clean.decisions if self.label is None else self.label
        self._is_right = clean.decisions == self._truth and NO_DECISION not in clean.decisions
        self._watched = self._attacked_outputs()
        backend = self._scorer.backend
        surface = claim.surface if self._watched else Verbatim()
        most = min(claim.limit + 1, sys.maxsize)
        self._whole = claim.stages.reach(self.text, claim.budget, surface, backend.unknown_token, most)
        if self._whole.clean != served:
            raise RuntimeError(f"robustnlp would certify another encoding of {self.text!r:.200} than it serves")
        self._reach = self._scorer.visible(self._whole)
        self._count = self._reach.count
        self._allowed = min(self._count, claim.limit)
        if not claim.exhaustive and self._count > claim.limit:
            self._allowed = min(self._allowed, max(BRIEF_LOOK, self._reach.count_within(1)))
        self._members = self._reach.choices()
        next(self._members)
        self._seen = 1
        self._changed: set[int] = set()
        self._doubted = {output for output in self._watched if clean.unsure[output]}
        self._first_suspect_cost = 0 if self._doubted else None
        self._suspect_members = int(bool(self._doubted))
        self._break: tuple[Input, tuple[int, ...], int] | None = None
        self._erratic = False

    def _attacked_outputs(self) -> set[int]:
        protect, truth = self.claim.protect, self._truth
        if protect is None:
            return set(range(len(truth)))
        if len(truth) == 1:
            return {0} if truth[0] in protect else set()
        return {output for output in protect if truth[output] == 1}

    def _standing_classes(self) -> set[int]:
        """The attacked classes that the example has, and that the model has found in every member so far."""
        right = {o for o in self._watched - self._changed if self._clean.decisions[o] == self._truth[o] != NO_DECISION}
        if len(self._truth) == 1:
            return {self._truth[0]} if right - self._doubted else set()
        return {output for output in right - self._doubted if self._truth[output] == 1}

    def _worth_going_on(self) -> bool:
        if self._erratic:
            return False
        return self.claim.exhaustive or (self._is_right and self._break is None) or bool(self._standing_classes())

    def _weigh(self, encoding: Input, cost: int, choice: Any, answer: Reply) -> None:
        self._seen += 1
        changed = {output for output in self._watched if answer.decisions[output] != self._clean.decisions[output]}
        doubted = {output for output in self._watched if answer.unsure[output]}
        self._changed |= changed
        self._doubted |= doubted
        if changed or doubted:
            self._suspect_members += 1
            self._first_suspect_cost = cost if self._first_suspect_cost is None else self._first_suspect_cost
        if changed and self._is_right and self._break is None:
            spelling = self._reach.spelling(choice)
            replayed = self._replay(spelling, encoding, cost)
            if any(replayed[output] != self._truth[output] for output in self._watched):
                self._break = spelling, replayed, cost
            elif changed - doubted:
                self._erratic = True

    def _replay(self, spelling: Input, encoding: Input, cost: int) -> tuple[int, ...]:
        """Takes nobody's word for a counterexample: the surface must allow it, and `predict` must get it wrong."""
        threat = threat_of(self.claim.surface)
        allows = threat.costs_at_most if threat.unit == "edit" else threat.surface.allows
        if not allows(self.text, spelling, cost) or self._scorer.undecoded([spelling]) != [encoding]:
            raise RuntimeError(
                f"{spelling!r:.200} was listed as a misspelling of {self.text!r:.200} and does not check out: "
                "a surface must give the same spellings every time"
            )
        # As `predict` does, but a NaN that one spelling brings about is a break, and ends no long run.
        return tuple(self._scorer.decide(self.claim.classifier.scores([spelling]))[0][0].tolist())

    def _unproved_because(self) -> str | None:
        """Why the members that showed no change are not known to be all of them."""
        if self._erratic:
            return RANDOM_MODEL
        if self._reach.missing is not None:
            return _REASONS[self._reach.missing[1]]
        return None if self._has_tried_all() else OVER_LIMIT

    def _certified_budget(self) -> int | None:
        first_unproved = [] if self._first_suspect_cost is None else [self._first_suspect_cost]
        if self._reach.missing is not None:
            first_unproved.append(self._reach.missing[0])
        if (untried := self._untried_cost()) is not None:
            first_unproved.append(untried)
        return min(first_unproved) - 1 if min(first_unproved, default=0) > 0 else None

    def _record(self) -> dict[str, Any]:
        scorer, unproved = self._scorer, self._unproved_because()
        stable = unproved is None and self._suspect_members == 0
        verdict = (
            "misclassified" if not self._is_right else "broken" if self._break else "certified" if stable else "unknown"
        )
        counterexample, its_decisions, cost = self._break or (None, None, None)
        size = self._whole.count if self._whole.missing is None else None
        knows_share = self.claim.exhaustive and unproved is None and self._count == size
        return {
            "prediction": as_prediction(self._clean.decisions),
            "verdict": verdict,
            "reason": (unproved or CLOSE_CALL) if verdict == "unknown" else None,
            "attacked": bool(self._watched),
            "stable": stable,
            "counterexample": counterexample,
            "counterexample_prediction": None if its_decisions is None else as_prediction(its_decisions),
            "words_changed": cost,
            "certified_budget": self._certified_budget() if verdict in ("broken", "unknown") else None,
            "certified_classes": sorted(self._standing_classes()) if unproved is None else [],
            "encodings": size if size is not None and size <= _LARGEST_EXACT_JSON_NUMBER else None,
            "log10_encodings": None if size is None else math.log10(size),
            "changed_share": self._suspect_members / self._count if knows_share else None,
            "truncated": self._clean.fills_window and scorer.is_truncated(self.text),
        }
