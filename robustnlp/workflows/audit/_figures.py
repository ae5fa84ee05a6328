"""From the records of each row to the model's figures, and each defence's."""

import collections
import statistics
from collections.abc import Iterator

from rapidfuzz.distance import Indel

from robustnlp._texts import parts_of
from robustnlp.evaluation._doubts import RANDOM_WARNING
from robustnlp.results._audit_findings import AuditedDefence, Estimate, share_of
from robustnlp.results._examples import AttackedExample, example_fields
from robustnlp.results._statistics import paired_interval, wilson_interval
from robustnlp.results.views._report import percent
from robustnlp.workflows.audit._defences import Defence
from robustnlp.workflows.audit._job import NO_TIME, Job
from robustnlp.workflows.audit._plan import Plan
from robustnlp.workflows.audit._turns import Series, Turns

_KEPT_COUNTEREXAMPLES = 4
# A defence must keep this much of the model's lead over guessing, and may add this share of false positives.
_LEAST_LEAD_KEPT = 2 / 3
_MOST_ADDED_FALSE_POSITIVES = 0.05

Answers = dict[int, tuple[int, ...]]


def held(series: Series, *, hopeful: bool = False) -> Estimate | None:
    return share_of([record["holds"] if record else None for record in series.records], hopeful=hopeful)


def answers_in(series: Series) -> Answers:
    return {row: tuple(record["answer"]) for row, record in zip(series.rows, series.records, strict=False) if record}


def accuracy(job: Job, series: Series) -> Estimate | None:
    answers = answers_in(series)
    rows = series.rows[: len(series.records)]
    return share_of([answers[row] == job.truths[row] if row in answers else None for row in rows])


def recall(job: Job, answers: Answers) -> Estimate | None:
    if job.workload.protect is None:
        return None
    return share_of([answers[row] == job.truths[row] for row in job.attacked if row in answers])


def false_positives(job: Job, answers: Answers) -> Estimate | None:
    """Without `protect` every row is protected, and so there is no figure."""
    others = (answer for row, answer in answers.items() if not job.is_protected(job.truths[row]))
    return share_of([job.is_protected(answer) for answer in others])


def milliseconds(series: Series) -> float | None:
    return 1000 * series.seconds / len(series.records) if series.records else None


def counterexamples(job: Job, series: Series) -> tuple[AttackedExample, ...]:
    def changed_characters(example: AttackedExample) -> int:
        return sum(map(Indel.distance, parts_of(example.text), parts_of(example.counterexample or "")))

    found = {
        job.texts[row]: AttackedExample(**example_fields(job.texts[row], job.truths[row], record["evidence"]))
        for row, record in zip(series.rows, series.records, strict=False)
        if record and "evidence" in record
    }
    return tuple(sorted(found.values(), key=changed_characters)[:_KEPT_COUNTEREXAMPLES])


def audited_defence(plan: Plan, turns: Turns, defence: Defence) -> AuditedDefence:
    job, name = plan.job, defence.name
    series, certificates = plan.defended[name], plan.certificates[name]
    figures = {attacker: held(certificates[surface]) for attacker, surface in defence.covers.items()}
    certified = {attacker: figure for attacker, figure in figures.items() if figure is not None}
    records = (record for one in certificates.values() for record in one.records if record)
    if turns.skipped.get(name) == RANDOM_WARNING or any("random" in record for record in records):
        return AuditedDefence(name=name, description=defence.description, skipped=RANDOM_WARNING)
    own, bare = answers_in(series), answers_in(plan.clean)
    shared = [row for row in own if row in bare]
    if not (certified and shared and name in turns.prepared):
        return AuditedDefence(name=name, description=defence.description, skipped=turns.skipped.get(name, NO_TIME))
    pairs = collections.Counter((own[row] == job.truths[row], bare[row] == job.truths[row]) for row in shared)
    gained, lost = pairs[True, False], pairs[False, True]
    change = Estimate(
        value=(gained - lost) / len(shared), interval=paired_interval(gained, lost, len(shared)), rows=len(shared)
    )
    return AuditedDefence(
        name=name,
        description=defence.description,
        training_rows=turns.prepared[name]["size"][0],
        limit=defence.limit_in(turns.prepared[name]["size"]),
        build_seconds=turns.prepared[name]["seconds"],
        milliseconds=milliseconds(series),
        clean=accuracy(job, series),
        clean_change=change,
        recall=recall(job, own),
        false_positives=false_positives(job, own),
        certified=certified,
        objection=next(_objections(job, own, bare, shared), None),
    )


def _objections(job: Job, own: Answers, bare: Answers, shared: list[int]) -> Iterator[str]:
    """One answer for every text is easy to certify and, where a class is rare, accurate. Mean recall shows it up."""
    counts = _right_by_class(job, own)
    if statistics.fmean(wilson_interval(*count)[0] for count in counts) <= 1 / len(counts):
        yield "it was not shown to do better than guessing on clean text"
    paired = [{row: answers[row] for row in shared} for answers in (own, bare)]
    with_it, without = (statistics.fmean(right / rows for right, rows in _right_by_class(job, a)) for a in paired)
    chance = 1 / len({job.truths[row] for row in shared})
    if with_it - chance < _LEAST_LEAD_KEPT * (without - chance):
        yield f"it cuts the classes' mean recall on clean text from {percent(without)} to {percent(with_it)}"
    after, before = (false_positives(job, answers) for answers in paired)
    if after and before and after.value - before.value > _MOST_ADDED_FALSE_POSITIVES:
        yield f"it raises false positives from {percent(before.value)} to {percent(after.value)}"


def _right_by_class(job: Job, answers: Answers) -> list[tuple[int, int]]:
    """How many of each class's rows are right, and how many it has. Each set of a multi-label model's is a class."""
    rows = collections.Counter(job.truths[row] for row in answers)
    right = collections.Counter(answer for row, answer in answers.items() if answer == job.truths[row])
    return [(right[truth], count) for truth, count in rows.items()]
