"""From the records of each row to the model's figures, and each defence's."""

import collections
import dataclasses
import itertools
import math
import statistics
from collections.abc import Iterator

from rapidfuzz.distance import Indel

from robustnlp._texts import length_of, parts_of
from robustnlp.evaluation._doubts import RANDOM_WARNING
from robustnlp.results._audit_findings import AuditedDefence, ChangedAnswer, Estimate, share_of
from robustnlp.results._examples import AttackedExample, as_prediction, example_fields
from robustnlp.results._statistics import paired_interval, wilson_interval
from robustnlp.results.views._report import percent
from robustnlp.workflows.audit._defences import Defence
from robustnlp.workflows.audit._job import JOINED, Job
from robustnlp.workflows.audit._parts import NO_TIME
from robustnlp.workflows.audit._plan import Answering, Plan
from robustnlp.workflows.audit._turns import Series, Turns

_KEPT_COUNTEREXAMPLES = 4
_KEPT_CHANGES = 8
_UNTRIED = "there was no time to try it on harmless texts, short and long"
_LONG_TEXTS = f"{JOINED} texts joined"
# A defence must keep this much of the model's lead over guessing, and may add this share of false positives.
_LEAST_LEAD_KEPT = 2 / 3
_MOST_ADDED_FALSE_POSITIVES = 0.05
# Two filters that are as good as each other differ by this much on a few hundred rows.
_MOST_RECALL_LOST = 0.02
# A long text may be flagged as often as one of this many short ones is.
_MOST_SHORT_TEXTS = 1.2 * JOINED
_FEWEST_LONG_TEXTS = 3

Answers = dict[int, tuple[int, ...]]


def held(series: Series, *, hopeful: bool = False, beside: Series | None = None) -> Estimate | None:
    """With `beside`, on the rows that both have reached."""
    records = series.records[: None if beside is None else len(beside.records)]
    return share_of([record["holds"] if record else None for record in records], hopeful=hopeful)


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


def false_positives_by_length(job: Job, answering: Answering) -> dict[str, Estimate] | None:
    if not job.harmless:
        return None
    answers, lengths = answers_in(answering.clean), {row: length_of(job.texts[row]) for row in job.harmless}
    middle, high = (sorted(lengths.values())[int(share * (len(lengths) - 1))] for share in (0.5, 0.9))
    bounds = {
        f"up to {middle:,} characters": range(middle + 1),
        f"{middle + 1:,} to {high:,}": range(middle + 1, high + 1),
        f"over {high:,}": range(high + 1, max(lengths.values()) + 1),
    }
    groups = {
        name: [answers[row] for row, length in lengths.items() if length in within and row in answers]
        for name, within in bounds.items()
    }
    groups[_LONG_TEXTS] = list(answers_in(answering.joined).values())
    return {name: share for name, some in groups.items() if (share := share_of(list(map(job.is_protected, some))))}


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
    series, certificates = plan.defended[name].clean, plan.certificates[name]
    certified = {one: figure for one, surface in defence.covers.items() if (figure := held(certificates[surface]))}
    records = (record for one in certificates.values() for record in one.records if record)
    if turns.skipped.get(name) == RANDOM_WARNING or any("random" in record for record in records):
        return AuditedDefence(name=name, description=defence.description, skipped=RANDOM_WARNING)
    own, bare = answers_in(series), answers_in(plan.model.clean)
    shared = [row for row in own if row in bare]
    if not (certified and shared and name in turns.prepared):
        return AuditedDefence(name=name, description=defence.description, skipped=turns.why_skipped(series) or NO_TIME)
    protected = [row for row in shared if job.is_protected(job.truths[row])] if job.workload.protect else []
    attacks = plan.attacks_on[name].items()
    found = AuditedDefence(
        name=name,
        description=defence.description,
        training_rows=turns.prepared[name]["size"][0],
        limit=defence.limit_in(turns.prepared[name]["size"]),
        build_seconds=turns.prepared[name]["seconds"],
        milliseconds=milliseconds(series),
        clean=accuracy(job, series),
        clean_change=_change(job, own, bare, shared),
        recall=recall(job, own),
        recall_change=_change(job, own, bare, protected),
        false_positives=false_positives(job, own),
        false_positives_by_length=false_positives_by_length(job, plan.defended[name]),
        certified=certified,
        attacked={
            one: figure for one, series in attacks if (figure := held(series, hopeful=True, beside=plan.attacks[one]))
        }
        or None,
        changed_answers=_changed_answers(job, own, bare, shared),
    )
    objections = itertools.chain(_objections(plan, own, shared), _objections_to_a_filter(plan, found))
    return dataclasses.replace(found, objection=next(objections, defence.objection()))


def _change(job: Job, own: Answers, bare: Answers, rows: list[int]) -> Estimate | None:
    if not rows:
        return None
    pairs = collections.Counter((own[row] == job.truths[row], bare[row] == job.truths[row]) for row in rows)
    gained, lost = pairs[True, False], pairs[False, True]
    return Estimate(
        value=(gained - lost) / len(rows), interval=paired_interval(gained, lost, len(rows)), rows=len(rows)
    )


def _changed_answers(job: Job, own: Answers, bare: Answers, shared: list[int]) -> tuple[ChangedAnswer, ...]:
    rows = {job.texts[row]: row for row in shared if own[row] != bare[row]}.values()
    return tuple(
        ChangedAnswer(
            text=job.texts[row],
            label=as_prediction(job.truths[row]),
            before=as_prediction(bare[row]),
            after=as_prediction(own[row]),
        )
        for row in sorted(rows, key=lambda row: (own[row] == job.truths[row], length_of(job.texts[row])))[
            :_KEPT_CHANGES
        ]
    )


def _flags_past_the_rate(plan: Plan, own: Answers, shared: list[int]) -> Answers:
    """The model's answers that change if its cutoff rises just enough to meet the rate, or the defence's.

    A cutoff that was set on few rows can miss the rate, and no defence should have to match the recall that this buys.
    """
    job, series = plan.job, plan.model.clean
    if job.rate is None:
        return {}
    records = dict(zip(series.rows, series.records, strict=False))
    flags = {row: record for row in shared if (record := records[row]) and "chance" in record}
    harmless = [row for row in shared if not job.is_protected(job.truths[row])]
    allowed = max(math.ceil(job.rate * len(harmless) - 1e-9), sum(job.is_protected(own[row]) for row in harmless))
    chances = sorted((flags[row]["chance"] for row in harmless if row in flags), reverse=True)
    # Texts that tie with an allowed one keep their flags.
    passed = max((chance for chance in chances[allowed:] if chance < chances[allowed - 1]), default=-math.inf)
    return {row: tuple(record["unflagged"]) for row, record in flags.items() if record["chance"] <= passed}


def _objections(plan: Plan, own: Answers, shared: list[int]) -> Iterator[str]:
    """One answer for every text is easy to certify and, where a class is rare, accurate. Mean recall shows it up."""
    job, unflagged = plan.job, _flags_past_the_rate(plan, own, shared)
    bare = answers_in(plan.model.clean) | unflagged
    proviso = ", even with the model's cutoff raised for its excess of false positives" if unflagged else ""
    counts = _right_by_class(job, own)
    if statistics.fmean(wilson_interval(*count)[0] for count in counts) <= 1 / len(counts):
        yield "it was not shown to do better than guessing on clean text"
    paired = [{row: answers[row] for row in shared} for answers in (own, bare)]
    with_it, without = (statistics.fmean(right / rows for right, rows in _right_by_class(job, a)) for a in paired)
    chance = 1 / len({job.truths[row] for row in shared})
    if with_it - chance < _LEAST_LEAD_KEPT * (without - chance):
        yield f"it cuts the classes' mean recall on clean text from {percent(without)} to {percent(with_it)}{proviso}"
    after, before = (recall(job, answers) for answers in paired)
    if after and before and before.value - after.value > _MOST_RECALL_LOST:
        yield f"it cuts clean recall from {percent(before.value)} to {percent(after.value)}{proviso}"


def _objections_to_a_filter(plan: Plan, defence: AuditedDefence) -> Iterator[str]:
    after, before = defence.false_positives, false_positives(plan.job, answers_in(plan.model.clean))
    if after is None or before is None:
        yield from [_UNTRIED] * bool(plan.job.harmless)
        return
    usual = max(plan.job.rate or 0, before.value)
    is_far_above = after.value - usual > _MOST_ADDED_FALSE_POSITIVES and after.interval[0] > usual
    if is_far_above or after.interval[0] > 2 * max(usual, 1 / before.rows):
        yield f"it raises false positives from {percent(before.value)} to {percent(after.value)}"
    own, bare = defence.false_positives_by_length or {}, false_positives_by_length(plan.job, plan.model) or {}
    allowed = 1 - (1 - max(usual, after.value, 1 / (after.rows + 1))) ** _MOST_SHORT_TEXTS
    for name, figure in own.items():
        if figure.interval[0] > max(allowed, bare[name].value if name in bare else 0):
            yield f"it flags {percent(figure.value)} of long harmless texts ({name}), and {percent(after.value)} of all"
    joined = plan.defended[defence.name].joined
    if len(answers_in(joined)) < min(_FEWEST_LONG_TEXTS, len(joined.rows)):
        yield _UNTRIED


def _right_by_class(job: Job, answers: Answers) -> list[tuple[int, int]]:
    """How many of each class's rows are right, and how many it has. Each set of a multi-label model's is a class."""
    rows = collections.Counter(job.truths[row] for row in answers)
    right = collections.Counter(answer for row, answer in answers.items() if answer == job.truths[row])
    return [(right[truth], count) for truth, count in rows.items()]
