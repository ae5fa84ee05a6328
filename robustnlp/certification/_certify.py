"""Certification of a data set."""

import collections
import warnings
from collections.abc import Iterable, Iterator
from typing import Any

from robustnlp._files import PathLike
from robustnlp._texts import Input, as_batch, as_budget, as_list, as_whole_number, parts_of
from robustnlp.certification._doubts import (
    RANDOM_WARNING,
    alphabet_warning,
    corpus_warning,
    doubts_about,
    without_certificate,
)
from robustnlp.certification._oracle import Oracle
from robustnlp.certification._search import Search, Settings
from robustnlp.classifier._backend import Scores
from robustnlp.classifier._classifier import Classifier
from robustnlp.data._truths import Truths, class_indices, match_truths
from robustnlp.encoding._encoder import no_encoder
from robustnlp.encoding._foreign import foreign_text_doubts
from robustnlp.encoding._reading import without_disguises
from robustnlp.encoding._word_reach import list_typos
from robustnlp.jobs._checkpoint import Identity, Record
from robustnlp.jobs._inputs import digest, length, spread
from robustnlp.jobs._runner import run_job
from robustnlp.results._certification import CertificationResult
from robustnlp.results._example import RANDOM_MODEL, CertifiedExample, example_fields
from robustnlp.surfaces._surface import Surface
from robustnlp.surfaces._typos import ED1

# A round of questions is large enough to fill batches of equal length, and small enough to show progress.
_ROUND_QUESTIONS = 2048
_ROUND_CHARACTERS = 40_000
# Against Edits each search holds a list of its encodings, and has enough questions by itself.
_MOST_LISTS = 8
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
    encoder = classifier.encoder or no_encoder()
    surface, budget, limit = encoder._attacked(surface), as_budget(budget), as_whole_number(limit, "limit", 1)
    surface._check_budget(budget)
    if checkpoint is not None and encoder._content.has_own_decoder:
        raise ValueError("a checkpoint could not tell if a decoder of your own had changed: leave checkpoint= out")
    inputs = as_batch(texts)
    if not inputs:
        raise ValueError("there are no texts to certify")
    if labels is not None and not hasattr(labels, "columns"):
        labels = as_list(labels, "labels")

    oracle = Oracle(classifier)
    probes = spread(inputs, _REPEATED_PROBES if checkpoint is None else _IDENTIFYING_PROBES)
    scores, is_random = oracle.probe([classifier._undecoded(probe) for probe in probes], _REPEATED_PROBES)
    classes = classifier.classes or tuple(map(str, range(max(2, scores.shape[1]))))
    multi_label = classifier.thresholds is not None and scores.shape[1] > 1
    truths = match_truths(labels, len(inputs), classes, multi_label)
    protected = None if protect is None else class_indices(protect, classes, "protect")
    settings = Settings(classifier, encoder, surface, budget, limit, protected, bool(exhaustive))

    records = run_job(
        lambda indices: _search_all(
            oracle,
            ((index, Search(settings, inputs[index], truths[index])) for index in indices),
            _MOST_LISTS if surface._unit == "edit" else _ROUND_QUESTIONS,
        ),
        sorted(range(len(inputs)), key=lambda index: -length(inputs[index])),
        lambda: _identity(settings, inputs, truths, scores),
        checkpoint=checkpoint,
        distributed=distributed,
        progress="certifying" if progress else None,
    )
    examples = [
        CertifiedExample(**example_fields(text, truth, record))
        for text, truth, record in zip(inputs, truths, records, strict=True)
    ]
    doubts = [*foreign_text_doubts(encoder, inputs), *doubts_about(examples)]
    if seen := sum(map(encoder._was_in_corpus, inputs)):
        doubts.append(corpus_warning(seen, len(inputs)))
    if isinstance(typos := without_disguises(surface), ED1) and typos._in_language(encoder.language) != typos:
        doubts.append(alphabet_warning(encoder.language))
    if is_random or any(example.reason == RANDOM_MODEL for example in examples):
        examples, doubts = [without_certificate(example) for example in examples], [RANDOM_WARNING, *doubts]
    for doubt in doubts:
        warnings.warn(doubt, stacklevel=2)
    return CertificationResult(
        examples=tuple(examples),
        classes=classes,
        model=classifier._name,
        encoder="none" if classifier.encoder is None else encoder._description,
        encoder_fingerprint=encoder.fingerprint,
        surface=surface.description,
        unit=surface._unit,
        budget=budget,
        limit=limit,
        protect=None if settings.protect is None else tuple(classes[index] for index in sorted(settings.protect)),
        exhaustive=settings.exhaustive,
        warnings=tuple(doubts),
    )


def _search_all(oracle: Oracle, waiting: Iterator[tuple[int, Search]], at_once: int) -> Iterator[tuple[int, Record]]:
    """Advances many searches at once, so that their questions share batches."""
    active: collections.deque[tuple[int, Search]] = collections.deque()
    while True:
        asked: list[tuple[int, Search, int]] = []
        questions: list[Input] = []
        characters = 0
        while len(questions) < _ROUND_QUESTIONS and characters < _ROUND_CHARACTERS and len(asked) < at_once:
            if (entry := active.popleft() if active else next(waiting, None)) is None:
                break
            new = entry[1].questions()
            asked.append((*entry, len(new)))
            questions += new
            characters += sum(map(length, new))
        if not asked:
            return
        answers = iter(oracle.ask(questions))
        for index, search, count in asked:
            search.hear([next(answers) for _ in range(count)])
            if search.finished:
                yield index, search.record()
            else:
                active.append((index, search))


def _identity(settings: Settings, inputs: list[Input], truths: Truths, scores: Scores) -> Identity:
    classifier, surface = settings.classifier, settings.surface
    # Only its spellings say what a surface written in Python is.
    inner = without_disguises(surface)
    is_known = inner._native or not inner._words_are_independent
    listed = () if is_known else (list_typos(inner, part) for item in inputs for part in parts_of(item))
    parts = {
        "data": digest(zip(inputs, truths, strict=True)),
        "encoder": settings.encoder.fingerprint,
        "model": classifier._backend.fingerprint(),
        "surface": [surface.description, digest(listed)],
        "budget": settings.budget,
        "limit": settings.limit,
        "protect": None if settings.protect is None else sorted(settings.protect),
        "exhaustive": settings.exhaustive,
        "threshold": classifier.thresholds,
        "tolerance": float(classifier._least_margin),
    }
    return Identity(parts, scores.tolist(), max(float(classifier._least_margin), classifier._backend.tolerance))
