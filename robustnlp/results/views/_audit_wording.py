"""What an audit's report says."""

import math
from collections.abc import Iterable, Iterator, Sequence

from robustnlp._texts import parts_of
from robustnlp.results._audit_findings import GUARD, AuditedAttacker, AuditedDefence, AuditFindings, Estimate
from robustnlp.results._examples import class_names
from robustnlp.results.views._report import (
    PAGE,
    Counterexample,
    Detail,
    Fact,
    Headline,
    Report,
    Table,
    counted,
    list_names,
    percent,
    percent_range,
    points,
    shortened,
)

_LONGEST_MODEL_NAME = 200
_LONGEST_QUOTATION = 240
_FEWEST_CHANGES = 3


def figure_name(protect: Sequence[str] | None) -> str:
    return "accuracy" if protect is None else f"recall of {list_names(protect)}"


def audit_report(result: AuditFindings, detail: Detail) -> Report:
    attackers, tried = result.attackers.values(), [one for one in result.defences.values() if one.skipped is None]
    figure = "Accuracy" if result.protect is None else "Recall"
    return Report(
        title=f"Audit on {counted(result.rows, 'row')}",
        headlines=list(_headlines(result)),
        warnings=result.warnings,
        facts=list(_facts(result)),
        tables=[
            _attackers_table(result),
            _chart(f"{figure} under attack, as the model is", ((one.name, one.attacked) for one in attackers)),
            _chart(
                f"Certified {figure.lower()}, with each defence",
                ((f"{name}: {one.name}", one.certified.get(name)) for name in result.attackers for one in tried),
            ),
            _costs_table(result, tried),
            *([] if result.protect is None else _filter_tables(result, tried)),
        ],
        remarks=list(_remarks(result)),
        changes=list(_changes(result, tried, detail)),
        advice=result.recommendation.summary,
        command=result.recommendation.command or "",
        counterexamples=list(_counterexamples(result, detail.counterexamples // len(attackers))),
        counterexamples_note="For each attacker, the smallest changes that fooled the model, beside its answers.",
    )


def _headlines(result: AuditFindings) -> Iterator[Headline]:
    def headline(name: str, figure: Estimate, remark: str = "") -> Headline:
        interval = f"95% interval {percent_range(figure.interval)}; {counted(figure.rows, 'row')}"
        return Headline(name, percent(figure.value), remark + interval)

    if result.recall is not None:
        flagged = f"at {percent(result.false_positives.value)} false positives; " if result.false_positives else ""
        yield headline("Clean recall", result.recall, flagged)
    elif result.clean is not None:
        yield headline("Clean accuracy", result.clean)
    attacked = {name: one.attacked for name, one in result.attackers.items() if one.attacked}
    advice = result.recommendation
    # Beside the defence's figure stands the model's against the same attacker.
    if name := min(advice.against or attacked, key=lambda name: attacked[name].value, default=None):
        yield headline(f"{'Accuracy' if result.protect is None else 'Recall'} under {name}", attacked[name])
        if advice.defence is not None:
            yield headline(f"With the {advice.defence}", result.defences[advice.defence].certified[name], "certified; ")


def _facts(result: AuditFindings) -> Iterator[Fact]:
    yield Fact("Model", shortened(result.model, _LONGEST_MODEL_NAME))
    if result.protect is not None:
        yield Fact("Protected", f"figures under attack and certified are the {figure_name(result.protect)}")
    if result.false_positive_rate is not None:
        rate = f"{100 * result.false_positive_rate:g}% false positives"
        yield Fact("Cutoffs", f"the model and every defence were set to {rate}, on rows that were not measured")
    elif result.own_rate is not None:
        yield Fact(
            "Cutoffs",
            f"the model is as it was given. The guard and one-sided votes were set to about its own false-positive "
            f"rate, {100 * result.own_rate:g}%. For another, give --false-positive-rate (false_positive_rate=)",
        )
    yield Fact("Time", f"{result.seconds:,.0f} s of the {60 * result.minutes:,.0f} s allowed; seed {result.seed}")


def _attackers_table(result: AuditFindings) -> Table:
    def helps(attacker: AuditedAttacker) -> str:
        if attacker.defence is None:
            return "-"
        return "yes" if attacker.helps else "ruled out" if result.defences[attacker.defence].objection else "not shown"

    rows = [
        (
            one.name,
            *_cells(one.attacked),
            one.defence or "-",
            *_cells(one.certified),
            helps(one),
        )
        for one in result.attackers.values()
    ]
    return Table(
        title="Attackers",
        header=("Attacker", "Under attack", "Rows", "Best defence", "Certified", "Rows", "Helps"),
        rows=rows,
        note="95% intervals in brackets. A longer attack may leave less; none can leave less than is certified.",
    )


def _costs_table(result: AuditFindings, tried: list[AuditedDefence]) -> Table:
    def row(name: str, of: AuditFindings | AuditedDefence, clean_change: Estimate | None) -> tuple[str, ...]:
        time = "-" if of.milliseconds is None else f"{of.milliseconds:,.{0 if of.milliseconds >= 10 else 2}f}"
        return name, *_cells(of.clean), _change(clean_change), time

    return Table(
        title="What each defence costs",
        header=("Defence", "Clean accuracy", "Rows", "Change, points", "ms a text"),
        rows=[row("none", result, None), *(row(one.name, one, one.clean_change) for one in tried)],
        note="A change is on the rows that both the model and the defence answered.",
    )


def _filter_tables(result: AuditFindings, tried: list[AuditedDefence]) -> Iterator[Table]:
    filters: dict[str, AuditFindings | AuditedDefence] = {"none": result, **{one.name: one for one in tried}}
    changes = {one.name: one.recall_change for one in tried}
    yield Table(
        title="As a filter, with no attacker",
        header=("Defence", "Clean recall", "Rows", "Change, points", "False positives", "Rows"),
        rows=[
            (name, *_cells(one.recall), _change(changes.get(name)), *_cells(one.false_positives))
            for name, one in filters.items()
        ],
        note="",
    )
    by_length = {name: one.false_positives_by_length or {} for name, one in filters.items()}
    groups = max(by_length.values(), key=len)
    yield Table(
        title="False positives by length",
        header=("Defence", *groups),
        rows=[(name, *(_cells(own.get(group))[0] for group in groups)) for name, own in by_length.items() if own],
        note="These are false positives, by the length of the harmless texts.",
    )


def _chart(title: str, figures: Iterable[tuple[str, Estimate | None]]) -> Table:
    shown = [(name, figure) for name, figure in figures if figure is not None]
    return Table(
        title=title,
        header=("Attacker", "Share"),
        rows=[(name, percent(figure.value)) for name, figure in shown],
        bars=[figure.value for _, figure in shown],
        intervals=[figure.interval for _, figure in shown],
        note="Lines are 95% intervals.",
        brief=[],
    )


def _remarks(result: AuditFindings) -> Iterator[Fact]:
    for attacker in result.attackers.values():
        text = f"{attacker.description}. "
        if attacker.attacked and attacker.attacked.unfinished:
            text += f"Cut short, and counted as survived: {counted(attacker.attacked.unfinished, 'row')}. "
        yield Fact(attacker.name, text[0].upper() + text[1:] + attacker.verdict)
    for defence in result.defences.values():
        if defence.skipped is not None:
            yield Fact(defence.name, f"Not tried: {defence.skipped}.")
            continue
        rows = f"on {counted(defence.training_rows, 'other row')}" if defence.training_rows else "with no corpus"
        objection = "" if defence.objection is None else f" Ruled out: {defence.objection}."
        limit = "" if defence.limit is None else f" A text that needs over {defence.limit:,} queries is not certified."
        yield Fact(defence.name, f"Built {rows}, in {defence.build_seconds:.1f} s.{limit}{objection}")


def _changes(result: AuditFindings, tried: list[AuditedDefence], detail: Detail) -> Iterator[Fact]:
    """Only a page has room for more than one defence's."""
    chosen = result.recommendation.defence or GUARD
    defences = sorted(tried, key=lambda defence: defence.name != chosen)
    for defence in defences if detail is PAGE else defences[:1]:
        for one in defence.changed_answers[: None if defence is defences[0] and detail is PAGE else _FEWEST_CHANGES]:
            before, after = (list_names(class_names(answer, result.classes)) for answer in (one.before, one.after))
            verdict = (
                "now right" if one.after == one.label else "now wrong" if one.before == one.label else "both wrong"
            )
            text = shortened(" / ".join(parts_of(one.text)), _LONGEST_QUOTATION)
            yield Fact(defence.name, f"{before} became {after}, {verdict}: {text}")


def _counterexamples(result: AuditFindings, each: int) -> Iterator[Counterexample]:
    for attacker in result.attackers.values():
        for example in attacker.counterexamples[:each]:
            assert example.counterexample is not None
            assert example.counterexample_prediction is not None
            answers = (example.prediction, example.counterexample_prediction)
            before, after = (list_names(class_names(answer, result.classes)) for answer in answers)
            yield Counterexample(attacker.name, example.text, before, example.counterexample, after)


def _cells(figure: Estimate | None) -> tuple[str, str]:
    """The figure with its interval, and its rows."""
    if figure is None:
        return "-", "-"
    return "{} ({}-{})".format(percent(figure.value), *_outwards(figure)), f"{figure.rows:,}"


def _change(figure: Estimate | None) -> str:
    return "-" if figure is None else f"{points(figure.value)} ({'{:+d} to {:+d}'.format(*_outwards(figure))})"


def _outwards(figure: Estimate) -> tuple[int, int]:
    """The interval in whole points, rounded so that it never shrinks."""
    return math.floor(100 * figure.interval[0]), math.ceil(100 * figure.interval[1])
