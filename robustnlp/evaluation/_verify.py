"""Predictions with their certificates, for a live service."""

import dataclasses
import functools
import warnings
import weakref
from collections import Counter
from collections.abc import Iterable
from typing import Any

from robustnlp._texts import Input, as_batch, length_of, spread
from robustnlp.encoding._losses import warn_of_lost_words
from robustnlp.evaluation._checkpoint import Record
from robustnlp.evaluation._doubts import RANDOM_WARNING, REPEATED_PROBES, probe
from robustnlp.evaluation._proofs import Claim, proof_for
from robustnlp.evaluation._runner import Workload, schedule
from robustnlp.models._classifier import Classifier, scorer_of
from robustnlp.models._scorer import Cache, Scorer
from robustnlp.results._examples import RANDOM_MODEL, Prediction, as_prediction
from robustnlp.surfaces._surface import Surface, threat_of


@dataclasses.dataclass
class _SpotCheck:
    """Asking twice would double the cost of every call, so it is done only for a classifier's first few texts."""

    is_random: bool = False
    checked: Counter[bool] = dataclasses.field(default_factory=Counter)
    """By whether they shared a batch with a text of another length. Texts alone cannot show that a batch matters."""

    def run(self, cache: Cache, inputs: list[Input]) -> None:
        sample = spread(sorted(inputs, key=length_of), REPEATED_PROBES)
        is_mixed = length_of(sample[0]) != length_of(sample[-1])
        while self.checked[is_mixed] < REPEATED_PROBES:
            if probe(cache, sample)[1]:
                self.is_random = True
            self.checked[is_mixed] += len(sample)


_spot_checks: weakref.WeakKeyDictionary[Scorer, _SpotCheck] = weakref.WeakKeyDictionary()


@dataclasses.dataclass(frozen=True)
class Verification:
    """The answer to one text, and what is proved of it.

    Attributes:
        prediction: As from `predict`: a class's index, or a multi-label model's 0 or 1 for each class.
        certified: Whether everything that the attacker can make of this text gets this answer too.
        radius: The certified radius: up to how many respelt words (edits, for `Edits` and `WordEdits`) that is proved.
            If the text is certified, it is all that the surface and the budget allow, or more if votes prove more.
            None if nothing is proved.
        covers_originals: Whether it is also proved that every text that the attacker could have turned into this one
            gets this answer. That needs a symmetric surface.
    """

    prediction: Prediction
    certified: bool
    radius: int | None
    covers_originals: bool


def verify(
    classifier: Classifier,
    texts: Iterable[Any],
    surface: Surface | None = None,
    *,
    budget: int | None = None,
    limit: int = 10_000,
    protect: Iterable[str | int] | None = None,
) -> list[Verification]:
    """Predict each text or pair, and prove, where it can be done, that no attack on it changes the answer.

    Args:
        classifier, surface, budget: As for `certify`.
        limit: The most encodings to try for one text, which bounds the time that it can take.
        protect: Prove only answers of these classes. Any other is not attacked, and so is not certified.
    """
    claim, inputs = Claim.of("verify", classifier, surface, budget, limit), as_batch(texts)
    if not inputs:
        return []
    scorer = scorer_of(classifier)
    if claim.is_summed:
        return _summed(
            claim.protecting(Workload.of(scorer, len(scorer.classes or ()), [], None, protect).protect), inputs
        )
    warn_of_lost_words(scorer, claim.stages, inputs, scorer.backend.unknown_token)
    cache = Cache(scorer)
    # All at once, in the batches of `predict`. The proofs then find these answers in the cache.
    clean = cache.for_texts(inputs)
    check = _spot_checks.setdefault(scorer, _SpotCheck())
    check.run(cache, inputs)
    claim = claim.protecting(Workload.of(scorer, len(clean[0].scores), [], None, protect).protect)
    records: dict[int, Record] = {}
    if not check.is_random:
        tasks = enumerate(claim.prove(text, None) for text in inputs)
        records = dict(schedule(tasks, cache.for_encodings, claim.at_once))
    was_random = scorer.backend.was_random or any(record["reason"] == RANDOM_MODEL for record in records.values())
    if check.is_random or was_random:
        check.is_random = True
        warnings.warn(RANDOM_WARNING, stacklevel=2)
        return [Verification(as_prediction(reply.decisions), False, None, False) for reply in clean]
    return [_verification(claim, text, records[index]) for index, text in enumerate(inputs)]


def _summed(claim: Claim, inputs: list[Input]) -> list[Verification]:
    threat = threat_of(claim.surface)
    most = threat.most_cost(claim.budget) or 0

    # Making an answer takes as long as counting the votes, and few are different.
    @functools.cache
    def answer(prediction: int, radius: int) -> Verification:
        if radius < 0 or not (claim.protect is None or prediction in claim.protect):
            return Verification(prediction, False, None, False)
        return Verification(prediction, radius >= most, radius, radius >= most and threat.is_symmetric)

    predictions, radii = proof_for(scorer_of(claim.classifier).backend).radii(claim, inputs)
    return list(map(answer, predictions.tolist(), radii.tolist()))


def _verification(claim: Claim, text: Input, record: Record) -> Verification:
    prediction, threat = record["prediction"], threat_of(claim.surface)
    # Under `protect`, a multi-label answer is proved only in the protected classes that it has.
    is_attacked = record["attacked"] and (
        claim.protect is None
        or isinstance(prediction, int)
        or all(has and output in claim.protect for output, has in enumerate(prediction))
    )
    if not (is_attacked and record["verdict"] == "certified"):
        return Verification(prediction, False, record["certified_budget"] if is_attacked else None, False)
    return Verification(prediction, True, claim.radius(text, record), threat.is_symmetric)
