"""The proof for a guard: a flag stands if any one view proves its own, whatever the others say."""

from collections.abc import Container
from random import Random
from typing import cast

from robustnlp._texts import Input
from robustnlp.evaluation._checkpoint import Record
from robustnlp.evaluation._proofs import Claim, Proof, proof_for
from robustnlp.evaluation._runner import Task, schedule
from robustnlp.models._backend import Backend
from robustnlp.models._classifier import scorer_of
from robustnlp.models._scorer import Cache
from robustnlp.models.guard._views import NAMES, SKELETON, STRETCHES, Views
from robustnlp.results._examples import NO_VIEW, RANDOM_MODEL
from robustnlp.surfaces._surface import Threat, threat_of

_SHARES_TO_OBFUSCATE = (1.0, 1.0, 0.5)


class GuardProof(Proof):
    @classmethod
    def sums(cls, backend: Backend, threat: Threat) -> bool:
        """Whatever has to be listed is listed by the skeleton's own proof."""
        return threat.provable_by is None or cast(Views, backend).votes.covers(threat)

    def run(self) -> Task:
        (clean,) = yield [self.text]
        record = self.plain_record(prediction := clean.decisions[0])
        if not record["attacked"] or record["verdict"] == "misclassified":
            return record | {"stable": not record["attacked"]}
        records = view_records(self.claim, self.text)
        record |= merged(records)
        if record["verdict"] == "certified":
            return record | {"certified_classes": list(clean.decisions)}
        attacks = self._attacks(list(records.values()))
        replies = yield [text for text, _ in attacks]
        passed = (attack for attack, reply in zip(attacks, replies, strict=True) if reply.decisions != clean.decisions)
        for text, cost in passed:
            if (evidence := self.evidence(prediction, text, cost, record["radius"])) is not None:
                return record | evidence
        return record

    def _attacks(self, records: list[Record]) -> list[tuple[Input, int]]:
        """Texts that may get past the whole guard, with their costs: a few obfuscations, and what broke one view."""
        threat, random = threat_of(self.claim.surface).unpadded, Random(0)
        free = [(threat.free_changes(cast(str, self.text), share, random), 0) for share in _SHARES_TO_OBFUSCATE]
        found = [(one["counterexample"], one["words_changed"]) for one in records if one["verdict"] == "broken"]
        return [*dict.fromkeys(free), *sorted(found, key=lambda attack: attack[1])]


def view_records(claim: Claim, text: Input, flagging: Container[str] = NAMES) -> dict[str, Record]:
    """What each view that can be proved against the surface finds, the cheapest first, until one proves the flag."""
    views = cast(Views, scorer_of(claim.classifier).backend)
    classifiers, threat = views.at(cast(float, claim.classifier.cutoff)), threat_of(claim.surface)
    names = [STRETCHES] * views.votes.covers(threat) + [SKELETON] * (threat.provable_by is None)
    records = {}
    for name in (name for name in names if name in flagging and name in classifiers):
        scorer = scorer_of(view := classifiers[name])
        flag = cast(int, scorer.backend.protect if scorer.flag is None else scorer.flag)
        own = Claim.of("certify", view, claim.surface, claim.budget, claim.limit).protecting(frozenset({flag}))
        ((_, record),) = schedule([(0, own.prove(text, (flag,)))], Cache(scorer).for_encodings, 1)
        records[name] = record | {"radius": own.radius(text, record)}
        if record["verdict"] == "certified":
            break
    return records


def merged(by_view: dict[str, Record]) -> Record:
    """The verdict on a flag, from its views' records. A text that breaks one view need not break the guard."""
    records = list(by_view.values())
    radius = max((record["radius"] for record in records if record["radius"] is not None), default=None)
    if records and records[-1]["verdict"] == "certified":
        return {"verdict": "certified", "stable": True, "radius": radius}
    reasons = [record["reason"] for record in records if record["reason"] is not None]
    reason = RANDOM_MODEL if RANDOM_MODEL in reasons else reasons[-1] if reasons else NO_VIEW
    return {"verdict": "unknown", "reason": reason, "stable": False, "radius": radius, "certified_budget": radius}


@proof_for.register
def _(backend: Views) -> type[Proof]:
    return GuardProof
