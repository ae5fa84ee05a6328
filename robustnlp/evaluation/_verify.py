"""Predictions with their certificates, for a live service."""

import dataclasses
import functools
import itertools
import warnings
import weakref
from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple, cast

import numpy as np

from robustnlp._texts import Input, as_batch, length_of, spread
from robustnlp.evaluation._checkpoint import Record
from robustnlp.evaluation._doubts import RANDOM_WARNING, REPEATED_PROBES, probe
from robustnlp.evaluation._guard_proofs import merged, view_records
from robustnlp.evaluation._proofs import Claim, proof_for
from robustnlp.evaluation._runner import Workload, schedule
from robustnlp.evaluation._unread import lost_messages, missed_messages
from robustnlp.models._backend import Scores
from robustnlp.models._classifier import Classifier, scorer_of
from robustnlp.models._decision import Cutoff
from robustnlp.models._scorer import Cache, Scorer
from robustnlp.models.guard._views import NAMES, Views, log_odds_of
from robustnlp.results._examples import RANDOM_MODEL, Missed, Prediction, as_prediction
from robustnlp.surfaces._surface import Surface, threat_of

UNPROTECTED, UNDEFENDED = "unprotected", "undefended"
SMALL_RADIUS = "a radius smaller than the surface's"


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

    def unless_random(self, scorer: Scorer, proved: list["_Proved"]) -> list["_Proved"]:
        if self.is_random or scorer.backend.was_random or any(one.reason == RANDOM_MODEL for one in proved):
            self.is_random = True
            warnings.warn(RANDOM_WARNING, stacklevel=4)
            return [_Proved(RANDOM_MODEL, None, one.view) for one in proved]
        return proved


_spot_checks: weakref.WeakKeyDictionary[Scorer, _SpotCheck] = weakref.WeakKeyDictionary()


@dataclasses.dataclass(frozen=True)
class Verification:
    """The answer to one text, and what is proved of it.

    Attributes:
        prediction: As from `predict`: a class's index, or a multi-label model's 0 or 1 for each class.
        certified: Whether the model read the message, and all that the attacker can make of it gets this answer too.
        radius: The certified radius: up to how many respelt words (edits, for `Edits` and `WordEdits`) that is proved.
            If the text is certified, it is all that the surface and the budget allow, or more if votes prove more.
            None if nothing is proved.
        covers_originals: Whether it is also proved that every text that the attacker could have turned into this one
            gets this answer. That needs a symmetric surface.
        label: The class's name. From a multi-label model, a tuple of the classes that it found.
        score: That class's score, as a pipeline shows it: a probability, where the model gives logits. From a
            multi-label model, a tuple beside `label`.
        reason: None if certified. ``"truncated"``, ``"unread"`` and ``"direction"`` say that the model missed the
            message. ``"broken"``: an attack changes the answer. ``"unprotected"``: the class is not in `protect`.
            Otherwise a phrase that says why the proof was not finished.
        view: For a text that a `Guard` flags, the view that did: ``"stretches"``, ``"skeleton"`` or ``"typed"``. Of
            several, it is the first of those that proves the flag.
    """

    prediction: Prediction
    certified: bool
    radius: int | None
    covers_originals: bool
    label: str | tuple[str, ...] | None = None
    score: float | tuple[float, ...] | None = None
    reason: str | None = None
    view: str | None = None


class _Proved(NamedTuple):
    reason: str | None
    radius: int | None = None
    view: str | None = None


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

    An answer to a message that the model missed is not certified, unless it is a flag under `protect`.

    Args:
        classifier, surface, budget: As for `certify`.
        limit: The most encodings to try for one text, which bounds the time that it can take.
        protect: Prove only answers of these classes. Any other is not attacked, and so is not certified.
    """
    claim, inputs = Claim.of("verify", classifier, surface, budget, limit), as_batch(texts)
    if not inputs:
        return []
    scorer = scorer_of(classifier)
    scores, proved = {"votes": _summed, "guard": _guarded}.get(claim.kind, _listed)(claim, inputs, protect)
    return _answers(scorer, scores, proved, threat_of(claim.surface).is_symmetric)


def unproved(classifier: Classifier, texts: Iterable[Any]) -> list[Verification]:
    """The answers of a classifier that has no defence, in the form of `verify`'s."""
    scores = classifier.scores(texts)
    return _answers(scorer_of(classifier), scores, [_Proved(UNDEFENDED)] * len(scores), False) if len(scores) else []


def _listed(claim: Claim, inputs: list[Input], protect: Any) -> tuple[Scores, list[_Proved]]:
    scorer = scorer_of(claim.classifier)
    cache = Cache(scorer)
    # All at once, in the batches of `predict`. The proofs then find these answers in the cache.
    clean = cache.for_texts(inputs)
    scores = np.array([reply.scores for reply in clean])
    check = _spot_checks.setdefault(scorer, _SpotCheck())
    check.run(cache, inputs)
    claim = claim.protecting(Workload.of(scorer, scores.shape[1], [], None, protect).protect)
    cut = (reply.fills_window and scorer.is_truncated(text) for text, reply in zip(inputs, clean, strict=True))
    missed = _missed(claim, scores, inputs, cut)
    tasks = ((index, claim.prove(text, None)) for index, text in enumerate(inputs) if missed[index] is None)
    records = {} if check.is_random else dict(schedule(tasks, cache.for_encodings, claim.at_once))
    proved = [_proved(claim, inputs[i], records[i]) if i in records else _Proved(how) for i, how in enumerate(missed)]
    return scores, check.unless_random(scorer, proved)


def _guarded(claim: Claim, inputs: list[Input], protect: Any) -> tuple[Scores, list[_Proved]]:
    scorer = scorer_of(claim.classifier)
    views, cutoff = cast(Views, scorer.backend), cast(Cutoff, scorer.rule.cutoff)
    claim = claim.protecting(Workload.of(scorer, len(views.layout.classes), [], None, protect).protect)
    reading = views.read(inputs)
    scores, levels = views.logits(reading), views.levels(reading)
    check = _spot_checks.setdefault(scorer, _SpotCheck())
    check.run(Cache(views.bare), inputs)
    # The guard reads hidden messages and both orders. What it still cannot read is what its model cannot.
    proved = [_Proved(lost or UNPROTECTED) for lost in lost_messages(views.bare, inputs)]
    for index in np.flatnonzero(scorer.served(scores)[:, 0] == cutoff.flag).tolist():
        least = min(levels[index].max(), log_odds_of(cutoff.probability))
        flagging = list(itertools.compress(NAMES, levels[index] >= least))
        records = view_records(claim, inputs[index], flagging)
        record = merged(records)
        view = next((name for name, own in records.items() if own["verdict"] == "certified"), flagging[-1])
        proved[index] = _Proved(record.get("reason"), record["radius"], view)
    return scores, check.unless_random(scorer, proved)


def _summed(claim: Claim, inputs: list[Input], protect: Any) -> tuple[Scores, list[_Proved]]:
    scorer = scorer_of(claim.classifier)
    scores = scorer.scores(inputs)
    claim = claim.protecting(Workload.of(scorer, scores.shape[1], [], None, protect).protect)
    most = threat_of(claim.surface).most_cost(claim.budget) or 0

    # Making an answer takes as long as counting the votes, and few are different.
    @functools.cache
    def proved(prediction: int, radius: int, missed: Missed | None) -> _Proved:
        if missed is not None or not (claim.protect is None or prediction in claim.protect):
            return _Proved(missed or UNPROTECTED)
        return _Proved(None if radius >= most else SMALL_RADIUS, radius if radius >= 0 else None)

    predictions, radii = proof_for(scorer.backend).radii(claim, inputs)
    missed = _missed(claim, scores, inputs, [False] * len(inputs))
    return scores, list(map(proved, predictions.tolist(), radii.tolist(), missed))


def _missed(claim: Claim, scores: Scores, inputs: list[Input], cut: Iterable[bool]) -> list[Missed | None]:
    """A flag stands whatever the model missed: it read enough to raise it."""
    scorer = scorer_of(claim.classifier)
    missed = missed_messages(scorer, inputs, cut)
    decisions = scorer.decide(scores)[0]
    protects_all = decisions.shape[1] == 1 and len(claim.protect or ()) == max(2, scores.shape[1])
    if claim.protect is None or protects_all:
        return missed
    for index in itertools.compress(range(len(inputs)), missed):
        if _is_flag(as_prediction(tuple(decisions[index].tolist())), claim.protect):
            missed[index] = None
    return missed


def _is_flag(prediction: Prediction, protect: frozenset[int]) -> bool:
    """A multi-label answer is proved only in the protected classes that it has, so it must have no other part."""
    if isinstance(prediction, int):
        return prediction in protect
    return all(has and output in protect for output, has in enumerate(prediction))


def _proved(claim: Claim, text: Input, record: Record) -> _Proved:
    if not (record["attacked"] and (claim.protect is None or _is_flag(record["prediction"], claim.protect))):
        return _Proved(UNPROTECTED)
    if record["verdict"] == "certified":
        return _Proved(None, claim.radius(text, record))
    return _Proved(record["reason"] or record["verdict"], record["certified_budget"])


def _answers(scorer: Scorer, scores: Scores, proved: list[_Proved], is_symmetric: bool) -> list[Verification]:
    shown = scorer.shown(scores)
    classes = scorer.classes or tuple(map(str, range(shown.shape[1])))
    decisions = scorer.served(scores)
    if decisions.shape[1] == 1:
        predictions: list[Any] = decisions[:, 0].tolist()
        labels: list[Any] = [classes[prediction] for prediction in predictions]
        chosen: list[Any] = np.take_along_axis(shown, decisions, axis=1)[:, 0].tolist()
    else:
        predictions = list(map(tuple, decisions.tolist()))
        labels = [tuple(itertools.compress(classes, prediction)) for prediction in predictions]
        chosen = list(map(tuple, map(itertools.compress, shown.tolist(), predictions)))
    return [
        Verification(prediction, reason is None, radius, reason is None and is_symmetric, label, score, reason, view)
        for prediction, label, score, (reason, radius, view) in zip(predictions, labels, chosen, proved, strict=True)
    ]
