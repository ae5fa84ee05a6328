"""From a plan whose time is up to the result."""

import types
from collections.abc import Iterator, Mapping
from typing import Any

from robustnlp.evaluation._doubts import doubts_about
from robustnlp.results._audit_findings import GUARD, AuditedAttacker, AuditedDefence, Recommendation
from robustnlp.results._audit_result import AuditResult
from robustnlp.results._examples import as_prediction
from robustnlp.results.views._audit_wording import figure_name
from robustnlp.results.views._report import counted, percent
from robustnlp.workflows.audit import _figures
from robustnlp.workflows.audit._advice import Bare, Choice, advice_for, best_against, listed, recommended
from robustnlp.workflows.audit._attackers import Attacker
from robustnlp.workflows.audit._commands import Writer
from robustnlp.workflows.audit._parts import NO_TIME
from robustnlp.workflows.audit._plan import Plan
from robustnlp.workflows.audit._turns import Series, Turns

# With fewer rows than this, an interval can be over 35 points wide.
_FEW_ROWS = 30
_MANY_UNFINISHED = 0.25
_MORE_TIME = "give it more minutes"


def conclude(plan: Plan, turns: Turns, minutes: float, writer: Writer) -> AuditResult:
    job, answers = plan.job, _figures.answers_in(plan.model.clean)
    defences = {name: _figures.audited_defence(plan, turns, one) for name, one in plan.defences.items()}
    attackers = {name: _attacker(plan, turns, one, defences) for name, one in plan.attackers.items()}
    point = turns.prepared.get(plan.point.name, {})
    return AuditResult(
        recommendation=_recommendation(plan, turns, attackers, defences, writer),
        attackers=attackers,
        defences=defences,
        clean=_figures.accuracy(job, plan.model.clean),
        recall=_figures.recall(job, answers),
        false_positives=_figures.false_positives(job, answers),
        false_positives_by_length=_figures.false_positives_by_length(job, plan.model),
        false_positive_rate=job.rate,
        own_rate=None if job.rate else point.get("rate"),
        milliseconds=_figures.milliseconds(plan.model.clean),
        model=point.get("model", job.scorer.name),
        classes=job.workload.classes,
        protect=job.workload.protected_names,
        rows=len(job.texts),
        minutes=minutes,
        seconds=turns.elapsed,
        seed=job.seed,
        warnings=tuple(dict.fromkeys(_warnings(plan, turns, attackers, defences))),
    )


def _attacker(plan: Plan, turns: Turns, attacker: Attacker, defences: Mapping[str, AuditedDefence]) -> AuditedAttacker:
    name, series = attacker.name, plan.attacks[attacker.name]
    attacked, description = _figures.held(series, hopeful=True), attacker.description
    if name in turns.prepared:
        description += f", with at most {turns.prepared[name]['size'][0]:,} queries a row"
    choice = best_against(name, attacked, defences.values()) or Choice(None, False, "No defence was tried.")
    verdict = choice.verdict
    if name == "padding" and plan.job.workload.protect is None:
        verdict = (
            "No defence can hold for every class: two texts joined are a padding of each. Padding may also change the "
            "right answer. For a filter, name the class to protect."
        )
    if attacked is None:
        reason = "every row was cut short" if series.records else turns.why_skipped(series) or NO_TIME
        verdict = f"Not measured: {reason}. {verdict}"
    return AuditedAttacker(
        name=name,
        description=description,
        attacked=attacked,
        defence=choice.defence.name if choice.defence else None,
        certified=choice.defence.certified[name] if choice.defence else None,
        helps=choice.helps,
        verdict=verdict,
        counterexamples=_figures.counterexamples(plan.job, series),
    )


def _recommendation(
    plan: Plan,
    turns: Turns,
    attackers: Mapping[str, AuditedAttacker],
    defences: Mapping[str, AuditedDefence],
    writer: Writer,
) -> Recommendation:
    if (choice := recommended(attackers, defences.values())) is None:
        if not any(attacker.attacked for attacker in attackers.values()):
            return Recommendation(
                defence=None, summary=f"Nothing can be said, as no attack was measured: {_MORE_TIME}."
            )
        summary = "Change nothing on this evidence: no defence was shown to do better than none."
        if broken_by := [name for name, attacker in attackers.items() if attacker.counterexamples]:
            summary += f" The model stays open to {listed(broken_by)}."
        if GUARD in defences and (objection := defences[GUARD].objection):
            summary += (
                f" The guard was ruled out, as {objection}. If the tables' intervals overlap, that can be chance: "
                "`robustnlp guard` (Guard.build) sets its cutoff on more rows, and compares it with the model again."
            )
        if any(_ran_out(turns, series) for series in plan.series):
            summary += " The time ran out before the rows did, so more minutes may show one."
        return Recommendation(defence=None, summary=summary)
    audited, against = choice
    defence = plan.defences[audited.name]
    attacks = plan.attacks_on[audited.name].items()
    bare = Bare(
        _figures.false_positives(plan.job, _figures.answers_in(plan.model.clean)),
        {name: _figures.held(plan.attacks[name], hopeful=True, beside=series) for name, series in attacks},
    )
    advice = advice_for(audited, against, attackers, figure_name(plan.job.workload.protected_names), bare)
    expected = _figures.held(plan.certificates[audited.name][defence.built_for.surface])
    purpose = writer.purpose
    if expected is not None and defence.built_for.surface not in defence.covers.values():
        purpose += f", against {listed(list(defence.covers))} all at once, where it holds {percent(expected.value)}"
    return Recommendation(
        defence=audited.name,
        against=against,
        summary=f"{advice} {purpose}:",
        command=writer.command(defence, turns.prepared),
        expected=expected,
    )


def _ran_out(turns: Turns, series: Series) -> bool:
    """Whether it is only for lack of time that it has rows left."""
    return turns.why_skipped(series) in (None, NO_TIME) and len(series.records) < len(series.rows)


def _warnings(
    plan: Plan, turns: Turns, attackers: Mapping[str, AuditedAttacker], defences: Mapping[str, AuditedDefence]
) -> Iterator[str]:
    job, figures = plan.job, {name: one.attacked for name, one in attackers.items() if one.attacked}
    examples: list[Any] = [
        types.SimpleNamespace(label=as_prediction(job.truths[row]), prediction=as_prediction(answer))
        for row, answer in _figures.answers_in(plan.model.clean).items()
    ]
    yield from doubts_about(examples)
    if job.model.encoder is not None:
        yield from job.losses_through(job.model.encoder)
    late = [name for name, series in plan.attacks.items() if not series.records and _ran_out(turns, series)]
    late += [f"the {name}" for name, defence in defences.items() if defence.skipped == NO_TIME]
    if late:
        yield f"skipped for time: {listed(late)}. To try them, {_MORE_TIME}"
    if len(job.attacked) < _FEW_ROWS:
        yield f"the data is too small for firm figures: {counted(len(job.attacked), 'row')} could be attacked"
    elif few := [name for name, figure in figures.items() if figure.rows < _FEW_ROWS]:
        yield f"there was time for under {_FEW_ROWS} rows of {listed(few)}, so mind the intervals, or {_MORE_TIME}"
    if cut := [name for name, figure in figures.items() if figure.unfinished > _MANY_UNFINISHED * figure.rows]:
        yield (
            f"many searches for {listed(cut)} were cut short and count as survived, so the model may be much weaker: "
            f"{_MORE_TIME}, or shorter texts"
        )
    for name, step in turns.prepared.items():
        yield from (f"{name}: {warning}" for warning in step["warnings"])
