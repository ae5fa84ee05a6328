"""The proof for a sum of votes: one pass gives the radius, and no encoding is listed."""

from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from robustnlp._texts import Input
from robustnlp.evaluation._proofs import Claim, ListingProof, Proof, proof_for
from robustnlp.evaluation._runner import Task
from robustnlp.models._backend import Backend
from robustnlp.models._classifier import scorer_of
from robustnlp.models.votes._votes import Votes, single_texts
from robustnlp.results._examples import LOOSE_BOUND
from robustnlp.surfaces._surface import Threat, threat_of

# Each edit of the search for a counterexample reads the whole text again. A longer one is left unknown.
_LONGEST_SEARCHED = 200_000


class VoteProof(Proof):
    """Against a surface that the votes do not cover, it lists every text, as for any model."""

    @classmethod
    def sums(cls, backend: Backend, threat: Threat) -> bool:
        return cast(Votes, backend).covers(threat)

    @classmethod
    def radii(cls, claim: Claim, inputs: list[Input]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        return _votes_of(claim).radii(single_texts(inputs), threat_of(claim.surface))

    def run(self) -> Task:
        claim = self.claim
        if not claim.is_summed:
            return (yield from ListingProof(claim, self.text, self.label).run())
        (clean,) = yield [self.text]
        (prediction,), (truth,) = clean.decisions, self.label or clean.decisions
        record = self.plain_record(prediction)
        if not record["attacked"]:
            return record
        (winner,), (radius,) = (column.tolist() for column in self.radii(claim, [self.text]))
        if winner != prediction:
            raise RuntimeError(f"robustnlp would certify another answer to {self.text!r:.200} than it serves")
        most = threat_of(claim.surface).most_cost(claim.budget) or 0
        record["stable"] = radius >= most
        if prediction != truth:
            return record
        record["radius"] = radius if radius >= 0 else None
        if record["stable"]:
            return record | {"certified_classes": [truth]}
        return record | {"certified_budget": record["radius"]} | self._break(truth, radius, most)

    def _break(self, truth: int, radius: int, most: int) -> dict[str, Any]:
        text, found = cast(str, self.text), None
        if len(text) <= _LONGEST_SEARCHED:
            found = _votes_of(self.claim).break_text(text, threat_of(self.claim.surface), most)
        evidence = None if found is None else self.evidence(truth, *found, radius)
        return evidence or {"verdict": "unknown", "reason": LOOSE_BOUND}


@proof_for.register
def _(backend: Votes) -> type[Proof]:
    return VoteProof


def _votes_of(claim: Claim) -> Votes:
    return cast(Votes, scorer_of(claim.classifier).backend)
