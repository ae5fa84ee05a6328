"""From a model and labelled texts to a decision."""

import contextlib
import math
import os
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from robustnlp._files import PathLike
from robustnlp._texts import digest
from robustnlp.evaluation._checkpoint import Checkpoint, Identity
from robustnlp.evaluation._runner import Processes, progress_bar
from robustnlp.models._classifier import Classifier
from robustnlp.models.serving._opening import open_model
from robustnlp.results._audit_result import AuditResult
from robustnlp.surfaces._substitutions import Substitutions
from robustnlp.workflows.audit._arguments import Arguments, is_as_read, is_opened_as_a_filter, job_for
from robustnlp.workflows.audit._clock import Clock
from robustnlp.workflows.audit._commands import PythonWriter, Writer
from robustnlp.workflows.audit._conclusion import conclude
from robustnlp.workflows.audit._job import Job, Table
from robustnlp.workflows.audit._plan import Plan
from robustnlp.workflows.audit._turns import Turns

# Few, as they are asked before the model's speed is known.
_IDENTIFYING_PROBES = 4


def audit(
    model: Classifier | PathLike,
    texts: Iterable[Any],
    labels: Iterable[Any],
    minutes: float = 5,
    *,
    protect: Iterable[str | int] | None = None,
    false_positive_rate: float | None = None,
    flagged: Iterable[Any] | None = None,
    corpus: Iterable[Any] | None = None,
    language: str = "en",
    substitutions: Mapping[str, Iterable[str]] | None = None,
    seed: int = 0,
    checkpoint: PathLike | None = None,
    distributed: bool = True,
    progress: bool = True,
) -> AuditResult:
    """Attack a model in several ways, try the defences that fit in the time, and recommend one, or none.

    Args:
        model: A `Classifier`, or a name or a folder for `Classifier.from_pretrained`.
        texts: Texts or pairs that the model was not trained on. Some are measured, and defences learn from the rest.
        labels: Class names or indices.
        minutes: The time that it may take, with loading the model and any earlier runs of the checkpoint.
        protect: The classes that the attacker wants to escape. Figures are then their recall. With one, a guard is
            tried too, and a multi-label model is taken as a filter for that output.
        false_positive_rate: With `protect`, the rate to set the model and every defence to, on rows that are not
            measured. By default the model stays as it is, and the guard gets the model's own rate.
        flagged: The labels that stand for `protect`, if the data has other names than the model.
        corpus: The model's training data, for the defences to learn from: ``(texts, labels)`` or, for the encoders
            alone, texts. No cutoff is set on it.
        language: The texts' language, as for `Encoder.build`.
        substitutions: Words, each with a list of its synonyms, the nearest first. Without them, the attacker
            that swaps synonyms is left out.
        seed: It draws the rows, and fixes the attacks' random choices. How many rows are reached depends on the clock.
        checkpoint: A file that gets each step as it comes. The same call resumes, and one with more minutes goes on.
        distributed: Whether processes under torchrun share the work. All must then make the same call.
        progress: Whether to show a progress bar.
    """
    clock, name = Clock(minutes), None
    table = None if substitutions is None else Table(substitutions, Substitutions(substitutions), None)
    loaded: Any = model
    if isinstance(model, str | os.PathLike):
        name = os.fspath(model)
        loaded = open_model(name) if is_opened_as_a_filter(name, protect) else Classifier.from_pretrained(name)
    given = Arguments(texts, labels, protect, false_positive_rate, flagged, corpus, language, table, seed)
    writer = PythonWriter(name, flagged, is_as_read(corpus))
    result = run_audit(job_for(loaded, given), clock, writer, checkpoint, distributed, progress)
    for warning in result.warnings:
        warnings.warn(warning, stacklevel=2)
    return result


def run_audit(
    job: Job, clock: Clock, writer: Writer, checkpoint: PathLike | None, distributed: bool = True, progress: bool = True
) -> AuditResult:
    with contextlib.ExitStack() as stack:
        processes, store = stack.enter_context(contextlib.closing(Processes(distributed))), None
        if checkpoint is not None or processes.count > 1:
            identity = _identity(job)
            # A checkpoint may be given more time, and the processes must have the same.
            processes.check_same_job(identity._replace(parts=identity.parts | {"minutes": clock.minutes}))
            if checkpoint is not None and processes.rank == 0:
                store = stack.enter_context(contextlib.closing(Checkpoint(Path(checkpoint), 0, identity)))
        plan, turns = Plan(job), Turns(job, clock, processes, store)
        bar = progress_bar(
            "auditing" if progress else None,
            processes,
            total=math.ceil(clock.seconds),
            bar_format="{l_bar}{bar}| {n_fmt} of at most {total_fmt} s{postfix}",
        )
        with bar:
            turns.run(plan.series, bar)
    return conclude(plan, turns, clock.minutes, writer)


def _identity(job: Job) -> Identity:
    scorer = job.scorer
    parts = {
        "kind of job": "audit",
        **job.workload.identity,
        **scorer.identity(),
        "defence": scorer.defence,
        "threshold": job.model.thresholds,
        "tolerance": scorer.least_margin,
        "language": job.language,
        "table of synonyms": job.table and job.table.surface.description,
        "seed": job.seed,
        "false-positive rate": job.rate,
        "corpus": job.corpus and digest(job.corpus),
    }
    scores = scorer.scores(job.texts_of(job.measured[:_IDENTIFYING_PROBES]))
    return Identity(parts, scores.tolist(), scorer.backend.tolerance)
