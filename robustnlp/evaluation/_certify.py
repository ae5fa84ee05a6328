"""Certification of a data set."""

import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np

from robustnlp._files import PathLike
from robustnlp._texts import Input, as_batch, as_budget, as_list, as_whole_number, digest, parts_of, spread
from robustnlp.encoding._encoder import Encoder, no_encoder, stages_of
from robustnlp.encoding._inspection import foreign_text_doubts
from robustnlp.encoding._reach import list_typos
from robustnlp.evaluation._checkpoint import Identity
from robustnlp.evaluation._doubts import (
    RANDOM_WARNING,
    alphabet_warning,
    corpus_warning,
    doubts_about,
    without_certificate,
)
from robustnlp.evaluation._proofs import Claim, proof_for
from robustnlp.evaluation._runner import Workload, run_job
from robustnlp.models._backend import Scores
from robustnlp.models._classifier import Classifier, scorer_of
from robustnlp.models._scorer import Cache
from robustnlp.results._examples import RANDOM_MODEL, CertifiedExample
from robustnlp.results._result import CertificationResult
from robustnlp.surfaces._surface import Surface, threat_of

_AT_ONCE = 2048
# Against Edits each proof holds a list of its encodings, and has enough questions by itself.
_LISTS_AT_ONCE = 8
_REPEATED_PROBES = 8
_IDENTIFYING_PROBES = 64


def certify(
    classifier: Classifier,
    texts: Iterable[Any],
    labels: Iterable[Any] | None = None,
    surface: Surface | None = None,
    budget: int | None = None,
    limit: int = 10_000,
    protect: Iterable[str | int] | None = None,
    exhaustive: bool = False,
    *,
    checkpoint: PathLike | None = None,
    distributed: bool = True,
    progress: bool = True,
) -> CertificationResult:
    """Find the classifier's exact accuracy against an attacker.

    Args:
        classifier: A `Classifier`. One with no encoder is asked about every text that the attacker can write.
        texts: Texts, or pairs of texts, of which both are attacked.
        labels: Class names or indices. Without them, what is certified is that the prediction cannot change.
        surface: What the attacker may do. By default, what the encoder was built for.
        budget: The most words that the attacker may respell in one example. By default, all.
        limit: The most encodings to try for one example. One with more is `broken` or `unknown`.
        protect: The classes that the attacker wants to escape. Examples of the others are scored clean only.
        exhaustive: Whether to go on past an example's first break, which the second-moment bound needs.
        checkpoint: A file that gets each verdict as it comes, and from which the same call resumes.
        distributed: Whether processes under torchrun share the work. All must then make the same call.
        progress: Whether to show a progress bar.
    """
    if not isinstance(classifier, Classifier):
        raise ValueError(f"certify takes a Classifier(model, encoder=...), not a {type(classifier).__name__}")
    if classifier.encoder is None and surface is None:
        raise ValueError(
            "the classifier has no encoder: give it encoder=Encoder.build(), or name a small surface= to try in full"
        )
    scorer, encoder = scorer_of(classifier), classifier.encoder or no_encoder()
    if scorer.corrector is not None:
        raise ValueError("a classifier with a corrector cannot be certified: attack it, or use an encoder instead")
    stages, budget, limit = stages_of(encoder), as_budget(budget), as_whole_number(limit, "limit", 1)
    threat = threat_of(surface := stages.attacker(surface, budget))
    if checkpoint is not None and stages.content.has_own_decoder:
        raise ValueError("a checkpoint could not tell if a decoder of your own had changed: leave checkpoint= out")
    inputs = as_batch(texts)
    if not inputs:
        raise ValueError("there are no texts to certify")
    if labels is not None and not hasattr(labels, "columns"):
        labels = as_list(labels, "labels")

    cache = Cache(scorer)
    scores, is_random = _probe(cache, spread(inputs, _REPEATED_PROBES if checkpoint is None else _IDENTIFYING_PROBES))
    workload = Workload.of(scorer, scores.shape[1], inputs, labels, protect)
    claim = Claim(classifier, stages, surface, budget, limit, workload.protect, bool(exhaustive))
    proof = proof_for(scorer.backend)
    records = run_job(
        workload,
        lambda text, truth: proof(claim, text, truth).run(),
        cache.for_encodings,
        lambda: _identity(claim, encoder, workload, scores),
        at_once=_LISTS_AT_ONCE if threat.unit == "edit" else _AT_ONCE,
        checkpoint=checkpoint,
        distributed=distributed,
        progress="certifying" if progress else None,
    )
    examples = [CertifiedExample(**fields) for fields in workload.fields(records)]
    doubts = [*foreign_text_doubts(stages, inputs), *doubts_about(examples)]
    if seen := sum(map(stages.was_in_corpus, inputs)):
        doubts.append(corpus_warning(seen, len(inputs)))
    if threat.inner.in_language(encoder.language) != threat.inner.surface:
        doubts.append(alphabet_warning(encoder.language))
    if is_random or any(example.reason == RANDOM_MODEL for example in examples):
        examples, doubts = [without_certificate(example) for example in examples], [RANDOM_WARNING, *doubts]
    for doubt in doubts:
        warnings.warn(doubt, stacklevel=2)
    return CertificationResult(
        examples=tuple(examples),
        classes=workload.classes,
        model=scorer.name,
        encoder="none" if classifier.encoder is None else stages.description,
        encoder_fingerprint=encoder.fingerprint,
        surface=surface.description,
        unit=threat.unit,
        budget=budget,
        limit=limit,
        protect=workload.protected_names,
        exhaustive=claim.exhaustive,
        warnings=tuple(doubts),
    )


def _probe(cache: Cache, inputs: list[Input]) -> tuple[Scores, bool]:
    """The scores of the distinct inputs, and whether the first few change when each is asked for alone."""
    scorer = cache.scorer
    encodings = scorer.undecoded(inputs)
    asked = scorer.requests(encodings)
    scores = {request: reply.scores for request, reply in zip(asked, cache.for_encodings(encodings), strict=True)}
    tolerance = max(scorer.least_margin, scorer.backend.tolerance)
    alone = [scorer.run([request])[0] for request in list(scores)[:_REPEATED_PROBES]]
    is_steady = all(
        again.shape == first.shape and np.allclose(again, first, rtol=tolerance / 100, atol=tolerance, equal_nan=True)
        for again, first in zip(alone, scores.values(), strict=False)
    )
    decodes_alike = [scorer.requests([item])[0] for item in encodings[:_REPEATED_PROBES]] == asked[:_REPEATED_PROBES]
    return np.array(list(scores.values())), not (is_steady and decodes_alike)


def _identity(claim: Claim, encoder: Encoder, workload: Workload, scores: Scores) -> Identity:
    scorer, inner = scorer_of(claim.classifier), threat_of(claim.surface).inner
    # Only its spellings say what a surface written in Python is.
    is_known = inner.native or inner.unit == "edit"
    listed = () if is_known else (list_typos(inner, part) for item in workload.inputs for part in parts_of(item))
    parts = workload.identity | {
        "encoder": encoder.fingerprint,
        "model": scorer.backend.fingerprint(),
        "surface": [claim.surface.description, digest(listed)],
        "budget": claim.budget,
        "limit": claim.limit,
        "exhaustive": claim.exhaustive,
        "threshold": claim.classifier.thresholds,
        "tolerance": scorer.least_margin,
    }
    return Identity(parts, scores.tolist(), max(scorer.least_margin, scorer.backend.tolerance))
