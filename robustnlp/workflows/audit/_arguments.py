"""From a user's arguments to a job."""

import contextlib
import numbers
import os
import random
from collections.abc import Callable, Sized
from typing import Any, NamedTuple

import msgspec

from robustnlp._texts import Input, as_batch, as_whole_number, spread
from robustnlp.data._labels import label_rows, match_label_sets, truth_value
from robustnlp.data._split import without_copies
from robustnlp.evaluation._runner import Workload
from robustnlp.models._classifier import Classifier, scorer_of
from robustnlp.models._decision import as_probability
from robustnlp.models.guard._one_choice import OneChoice
from robustnlp.models.serving._opening import Opened, class_for, kind_of
from robustnlp.surfaces._languages import as_language
from robustnlp.workflows.audit._job import Examples, Job, Table
from robustnlp.workflows.guard._subject import Subject

# Few, as they are asked before the model's speed is known.
_PROBES = 4


class Arguments(NamedTuple):
    """As `audit` takes them."""

    texts: Any
    labels: Any
    protect: Any
    rate: Any
    flagged: Any
    corpus: Any
    language: Any
    table: Table | None
    seed: Any


def is_opened_as_a_filter(name: str, protect: Any) -> bool:
    """Such a model needs no thresholds, even if it is multi-label."""
    return _is_one(protect) and class_for(kind_of(name)) is None


def is_as_read(corpus: Any) -> bool:
    """Whether it is texts and their labels, as `read_data` returns them."""
    return isinstance(corpus, tuple) and len(corpus) == 2 and not isinstance(corpus[0], str)


def job_for(model: Classifier | Opened, given: Arguments) -> Job:
    if not isinstance(model, Classifier | Opened):
        raise ValueError(f"audit takes a model's name or a Classifier(model, ...), not a {type(model).__name__}")
    inputs, language, seed = as_batch(given.texts), as_language(given.language), as_whole_number(given.seed, "seed", 0)
    rate = None if given.rate is None else as_probability(given.rate, "false_positive_rate")
    if not inputs:
        raise ValueError("there are no texts to audit")
    if given.labels is None:
        raise ValueError("an audit needs labels, to tell what a defence costs: without them, use attack and certify")
    labels, protect = label_rows(given.labels), given.protect
    classifier, subject = _as_a_filter(model, inputs, labels, given)
    scorer = scorer_of(classifier)
    # The first call is slow, so this one also keeps that out of the model's measured time.
    outputs = scorer.scores(inputs[:1]).shape[1]

    def workload_of(texts: list[Input], labels: Any) -> Workload:
        if subject is None or labels is None:
            return Workload.of(scorer, outputs, texts, labels, protect if subject is None else None)
        truths = [(truth,) for truth in subject.truths(label_rows(labels), len(texts), given.flagged)]
        return Workload(texts, subject.layout.classes, truths, frozenset({subject.layout.flag}))

    workload = workload_of(inputs, labels)
    if protect is None and scorer.backend.protect is not None:
        workload = workload._replace(protect=frozenset({scorer.backend.protect}))
    corpus, in_corpus = (
        (None, frozenset[int]()) if given.corpus is None else _corpus(given.corpus, inputs, workload_of, seed)
    )
    job = Job(
        model=classifier,
        workload=workload,
        rate=rate,
        corpus=corpus,
        in_corpus=in_corpus,
        language=language,
        table=given.table,
        seed=seed,
        is_relabelled=given.flagged is not None or isinstance(scorer.backend, OneChoice),
    )
    _check(job)
    return job


def _is_one(protect: Any) -> bool:
    return isinstance(protect, str | numbers.Integral) or (isinstance(protect, Sized) and len(protect) == 1)


def _as_a_filter(
    model: Classifier | Opened, inputs: list[Input], labels: list[Any], given: Arguments
) -> tuple[Classifier, Subject | None]:
    """With one protected class, the model and the labels are read as `Guard.build` reads them."""
    if isinstance(model, Opened):
        if model.settings.thresholds is None:
            subject = Subject.of(model, given.protect, spread(inputs, _PROBES), labels)
            return subject.classifier(), subject
        settings = msgspec.structs.asdict(model.settings)
        del settings["false_positive_rate"]
        model = Classifier(model.backend, encoder=model.encoder, **settings)
    scorer = scorer_of(model)
    if not _is_one(given.protect) or scorer.backend.surface is not None or scorer.corrector is not None:
        if given.flagged is not None:
            raise ValueError(
                "flagged= (--flagged) needs one class in protect= (--protect), and a model with no defence"
            )
        return model, None
    subject = Subject.of(model, given.protect, spread(inputs, _PROBES), labels)
    if subject.layout.output is None:
        return model, subject
    # With a threshold and a label for each of its classes, a multi-label model can be audited whole.
    if given.rate is None and given.flagged is None and None in (truth_value(label) for label in labels):
        with contextlib.suppress(ValueError):
            match_label_sets(labels, subject.names)
            return model, None
    return subject.classifier(), subject


def _corpus(
    given: Any, inputs: list[Input], workload_of: Callable[[list[Input], Any], Workload], seed: int
) -> tuple[Examples, frozenset[int]]:
    """Less any copies of the audited texts; and the rows that those are copies of."""
    if isinstance(given, str | os.PathLike):
        raise ValueError("corpus must be (texts, labels), or texts: read a file with read_data")
    texts, labels = (as_batch(given[0]), given[1]) if is_as_read(given) else (as_batch(given), None)
    if not texts:
        raise ValueError("the corpus has no texts: give some, or leave it out")
    try:
        truths = [truth or () for truth in workload_of(texts, labels).truths]
    except ValueError as error:
        raise ValueError(f"in the corpus, {error}") from None
    own, audited = range(len(texts)), range(len(texts), len(texts) + len(inputs))
    rows, unseen = without_copies(texts + inputs, own, audited), without_copies(texts + inputs, audited, own)
    if not rows or 2 * len(unseen) < len(inputs):
        raise ValueError(
            "the corpus and the data are largely the same texts, and a model seems too good on what it was trained "
            "on: audit it on other texts, or leave the corpus out"
        )
    random.Random(seed).shuffle(rows)
    seen = frozenset(row - len(texts) for row in set(audited).difference(unseen))
    return Examples([texts[row] for row in rows], None if labels is None else [truths[row] for row in rows]), seen


def _check(job: Job) -> None:
    if not job.attacked:
        raise ValueError(
            f"none of the {len(job.measured):,} rows that were drawn to be measured is of a protected class "
            f"({', '.join(map(repr, job.workload.protected_names or ()))}): give data with more of them"
        )
    if job.rate is not None and job.flag is None:
        raise ValueError("a false-positive rate is for one class: name it with protect= (--protect)")
    if job.rate is not None and len(job.for_cutoffs) < job.fewest_for_cutoffs:
        raise ValueError(
            f"a false-positive rate of {job.rate:g} needs {job.fewest_for_cutoffs:,} harmless texts to set cutoffs on, "
            f"and {len(job.for_cutoffs):,} are left beside the rows to measure and to learn from: give more rows, or "
            "a higher rate"
        )
