"""From a model and labelled texts to a decision."""

import contextlib
import math
import os
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from robustnlp._files import PathLike
from robustnlp._quiet import needing_packages, quiet_transformers
from robustnlp._texts import as_batch, as_whole_number
from robustnlp.evaluation._checkpoint import Checkpoint, Identity
from robustnlp.evaluation._runner import Processes, Workload, progress_bar
from robustnlp.models._classifier import Classifier, scorer_of
from robustnlp.models.votes._vote_classifier import VoteClassifier
from robustnlp.models.votes._vote_file import holds_votes
from robustnlp.results._audit_result import AuditResult
from robustnlp.surfaces._languages import as_language
from robustnlp.surfaces._substitutions import Substitutions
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
    language: str = "en",
    substitutions: Mapping[str, Iterable[str]] | None = None,
    seed: int = 0,
    checkpoint: PathLike | None = None,
    distributed: bool = True,
    progress: bool = True,
) -> AuditResult:
    """Attack a model in five ways, try the defences that fit in the time, and recommend one, or none.

    Args:
        model: A `Classifier`, or the name or folder of a Hugging Face classifier or of votes.
        texts: Texts or pairs that the model was not trained on. Some are measured, and defences learn from the rest.
        labels: Class names or indices.
        minutes: The time that it may take, with loading the model and any earlier runs of the checkpoint.
        protect: The classes that the attacker wants to escape. Figures are then their recall.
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
    if isinstance(model, str | os.PathLike):
        model = _loaded(name := os.fspath(model))
    job = job_for(model, texts, labels, protect, language, table, seed)
    result = run_audit(job, clock, PythonWriter(name), checkpoint, distributed, progress)
    for doubt in result.warnings:
        warnings.warn(doubt, stacklevel=2)
    return result


def job_for(
    classifier: Any, texts: Any, labels: Any, protect: Any, language: Any, table: Table | None, seed: Any
) -> Job:
    """From a user's arguments, which it checks."""
    if not isinstance(classifier, Classifier):
        raise ValueError(f"audit takes a model's name or a Classifier(model, ...), not a {type(classifier).__name__}")
    inputs, language, seed = as_batch(texts), as_language(language), as_whole_number(seed, "seed", 0)
    if not inputs:
        raise ValueError("there are no texts to audit")
    if labels is None:
        raise ValueError("an audit needs labels, to tell what a defence costs: without them, use attack and certify")
    scorer = scorer_of(classifier)
    # The first call is slow, so this one also keeps that out of the model's measured time.
    workload = Workload.of(scorer, scorer.scores(inputs[:1]).shape[1], inputs, labels, protect)
    if protect is None and scorer.backend.protect is not None:
        workload = workload._replace(protect=frozenset({scorer.backend.protect}))
    job = Job(classifier, workload, language, table, seed)
    if not job.attacked:
        raise ValueError(
            f"none of the {len(job.measured):,} rows that were drawn to be measured is of a protected class "
            f"({', '.join(map(repr, workload.protected_names or ()))}): give data with more of them"
        )
    return job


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
            turns.run(plan.clean, plan.others, bar)
    return conclude(plan, turns, clock.minutes, writer)


def _loaded(name: str) -> Classifier:
    if holds_votes(name):
        return VoteClassifier.load(name)
    with needing_packages("audit with a model's name"), quiet_transformers():
        return Classifier.from_pretrained(name)


def _identity(job: Job) -> Identity:
    scorer = job.scorer
    parts = {
        "kind of job": "audit",
        **job.workload.identity,
        **scorer.identity(),
        "defence": scorer.defence,
        "threshold": job.classifier.thresholds,
        "tolerance": scorer.least_margin,
        "language": job.language,
        "table of synonyms": job.table and job.table.surface.description,
        "seed": job.seed,
    }
    scores = scorer.scores(job.texts_of(job.measured[:_IDENTIFYING_PROBES]))
    return Identity(parts, scores.tolist(), scorer.backend.tolerance)
