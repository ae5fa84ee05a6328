"""Certification of a data set."""

import warnings
from collections.abc import Iterable
from typing import Any

from robustnlp._files import PathLike
from robustnlp._texts import as_batch, as_list, digest, parts_of, spread
from robustnlp.encoding._losses import lost_word_doubts, words_recovered
from robustnlp.encoding._reach import list_typos
from robustnlp.evaluation._checkpoint import Identity
from robustnlp.evaluation._doubts import (
    OLDER_TABLES_WARNING,
    RANDOM_WARNING,
    REPEATED_PROBES,
    alphabet_warning,
    corpus_warning,
    doubts_about,
    probe,
    without_certificate,
)
from robustnlp.evaluation._proofs import Claim
from robustnlp.evaluation._runner import Workload, run_job
from robustnlp.evaluation._unread import missed_messages
from robustnlp.models._backend import Scores
from robustnlp.models._classifier import Classifier, scorer_of
from robustnlp.models._scorer import Cache
from robustnlp.results._examples import RANDOM_MODEL, CertifiedExample
from robustnlp.results._result import CertificationResult
from robustnlp.surfaces._surface import Surface, threat_of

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
        surface: What the attacker may do. By default, what the encoder was built for, or the votes trained for.
        budget: The most words that the attacker may respell in one example. By default, all.
        limit: The most encodings to try for one example. One with more is `broken` or `unknown`. Where windows
            are proved apart, it counts the encodings of single windows.
        protect: The classes that the attacker wants to escape. Examples of the others are scored clean only.
            By default all, or the class that one-sided votes are for.
        exhaustive: Whether to go on past an example's first break, which the second-moment bound needs.
        checkpoint: A file that gets each verdict as it comes, and from which the same call resumes.
        distributed: Whether processes under torchrun share the work. All must then make the same call.
        progress: Whether to show a progress bar.
    """
    claim = Claim.of("certify", classifier, surface, budget, limit, exhaustive=bool(exhaustive))
    scorer, encoder, stages, threat = scorer_of(classifier), claim.encoder, claim.stages, threat_of(claim.surface)
    if checkpoint is not None and stages.content.has_own_decoder:
        raise ValueError("a checkpoint could not tell if a decoder of your own had changed: leave checkpoint= out")
    inputs = as_batch(texts)
    if not inputs:
        raise ValueError("there are no texts to certify")
    if labels is not None and not hasattr(labels, "columns"):
        labels = as_list(labels, "labels")

    cache = Cache(scorer)
    scores, is_random = probe(cache, spread(inputs, REPEATED_PROBES if checkpoint is None else _IDENTIFYING_PROBES))
    workload = Workload.of(scorer, scores.shape[1], inputs, labels, protect)
    claim = claim.protecting(workload.protect)
    workload = workload._replace(protect=claim.protect)
    records = run_job(
        workload,
        claim.prove,
        cache.for_encodings,
        lambda: _identity(claim, workload, scores),
        at_once=claim.at_once,
        checkpoint=checkpoint,
        distributed=distributed,
        progress="certifying" if progress else None,
    )
    missed = missed_messages(scorer, inputs, (record["truncated"] for record in records))
    records = [
        record | {"radius": claim.radius(text, record), "missed": how}
        for text, record, how in zip(inputs, records, missed, strict=True)
    ]
    examples = [CertifiedExample(**fields) for fields in workload.fields(records)]
    unknown, is_encoded = scorer.backend.unknown_token, classifier.encoder is not None
    doubts = [*(lost_word_doubts(stages, inputs, unknown) if is_encoded else []), *doubts_about(examples)]
    if seen := sum(map(stages.was_in_corpus, inputs)):
        doubts.append(corpus_warning(seen, len(inputs)))
    if threat.inner.in_language(encoder.language) != threat.inner.surface:
        doubts.append(alphabet_warning(encoder.language))
    if threat.has_older_tables:
        doubts.append(OLDER_TABLES_WARNING)
    if is_random or scorer.backend.was_random or any(example.reason == RANDOM_MODEL for example in examples):
        examples, doubts = [without_certificate(example) for example in examples], [RANDOM_WARNING, *doubts]
    for doubt in doubts:
        warnings.warn(doubt, stacklevel=2)
    return CertificationResult(
        examples=tuple(examples),
        classes=workload.classes,
        model=scorer.name,
        encoder="none" if classifier.encoder is None else stages.description,
        encoder_fingerprint=encoder.fingerprint,
        surface=claim.surface.description,
        unit=threat.unit,
        budget=claim.budget,
        limit=claim.limit,
        protect=workload.protected_names,
        exhaustive=claim.exhaustive,
        words_recovered=words_recovered(stages, inputs, unknown) if is_encoded else None,
        warnings=tuple(doubts),
        proof=claim.kind,
    )


def _identity(claim: Claim, workload: Workload, scores: Scores) -> Identity:
    scorer, inner = scorer_of(claim.classifier), threat_of(claim.surface).inner
    # Only its spellings say what a surface written in Python is.
    is_known = inner.native or inner.unit in ("edit", "word edit")
    listed = () if is_known else (list_typos(inner, part) for item in workload.inputs for part in parts_of(item))
    parts = workload.identity | {
        "encoder": claim.encoder.fingerprint,
        **scorer.identity(),
        "surface": [claim.surface.description, digest(listed)],
        "table of characters": digest(threat_of(claim.surface).unpadded.tables()),
        "budget": claim.budget,
        "limit": claim.limit,
        "exhaustive": claim.exhaustive,
        "threshold": claim.classifier.thresholds,
        "tolerance": scorer.least_margin,
    }
    return Identity(parts, scores.tolist(), max(scorer.least_margin, scorer.backend.tolerance))
