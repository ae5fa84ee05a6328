"""An attack in words: each figure with its denominator, and what it does not show."""

from collections import Counter
from collections.abc import Iterator

from robustnlp.results._attack import AttackResult
from robustnlp.results._attack_example import SEARCH_ENDED
from robustnlp.results._example import class_names
from robustnlp.results._report import (
    LONGEST_NAME,
    LONGEST_SETTING,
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
    protected_fact,
)
from robustnlp.results._visible import shortened

_RESOURCE_NAMES = {"sentence_encoder": "Sentences", "part_of_speech": "Tagger"}


def report(result: AttackResult, detail: Detail) -> Report:
    tables = (_class_table(result, detail.classes), _words_table(result, detail.words))
    successes = result.counts["success"]
    note = "Each text and what the attack made of it, beside the model's answer."
    if successes > detail.counterexamples:
        note += f" These are the {detail.counterexamples} of {successes:,} with the fewest words changed."
    return Report(
        title=f"Attack on {counted(len(result.examples), 'example')}{'' if result.labelled else ', no labels'}",
        headlines=list(_headlines(result)),
        warnings=result.warnings,
        facts=[*_outcome_facts(result), *setting_facts(result)],
        tables=[table for table in tables if table.rows],
        counterexamples=list(_counterexamples(result, detail.counterexamples)),
        counterexamples_note=note,
    )


def figure_name(result: AttackResult) -> str:
    return "Accuracy under attack" if result.labelled else "Unchanged under attack"


def setting_facts(result: AttackResult) -> list[Fact]:
    """Everything that the figures are relative to."""
    limit = "" if result.max_queries is None else f"; max_queries {result.max_queries:,}"
    facts = [
        ("Attack", f"{result.method}{limit}; seed {result.seed}"),
        ("Surface", result.surface or "none: the attack is confined to no surface, so no certificate covers it"),
        *((_RESOURCE_NAMES.get(role, role.capitalize()), name) for role, name in result.resources.items()),
    ]
    if result.protect is not None:
        facts.append(protected_fact(result.protect))
    facts += [("Model", result.model), ("Defence", result.defence or "none")]
    return [Fact(shortened(name, LONGEST_NAME), shortened(text, LONGEST_SETTING)) for name, text in facts]


def _headlines(result: AttackResult) -> Iterator[Headline]:
    counts, total, attacked = result.counts, len(result.examples), result.denominators["success_rate"]
    remark = f"{result._survivors:,} of {total:,}; 95% interval {percent_range(result.attacked_interval)}"
    if counts["spared"]:
        remark += f"; {counted(counts['spared'], 'example')} scored with no attack"
    yield Headline(figure_name(result), percent(result.attacked_accuracy), remark)
    if result.labelled:
        remark = f"{result._clean_count:,} of {total:,}; 95% interval {percent_range(result.clean_interval)}"
        yield Headline("Clean accuracy", percent(result.clean_accuracy), remark)
    remark = f"{counts['success']:,} of {attacked:,} attacked" if attacked else "undefined, as nothing was attacked"
    yield Headline("Success rate", percent(result.success_rate), remark)


def _outcome_facts(result: AttackResult) -> Iterator[Fact]:
    counts = result.counts
    outcomes = [
        f"{counts['success']:,} broken",
        f"{counts['failure']:,} survived",
        f"{counts['skipped']:,} skipped ({'wrong when clean' if result.labelled else 'NaN scores'})",
        *([f"{counts['spared']:,} spared (outside the protected classes)"] if counts["spared"] else []),
    ]
    yield Fact("Outcomes", ", ".join(outcomes))
    if reasons := Counter(e.reason for e in result.examples if e.reason not in (None, SEARCH_ENDED)):
        causes = "; ".join(f"{reason}: {count:,}" for reason, count in reasons.most_common())
        yield Fact("Cut short", shortened(f"counted as survivors; {causes}", LONGEST_SETTING))
    if result.mean_queries is not None:
        attacked = counted(result.denominators["mean_queries"], "attacked example")
        yield Fact("Queries", f"{result.mean_queries:,.1f} on average, over {attacked}")
    if result.mean_share_changed is not None:
        broken = counted(counts["success"], "broken example")
        yield Fact("Changed", f"{percent(result.mean_share_changed)} of the words on average, over {broken}")
    yield Fact("Meaning", "an upper bound: a text that survived this search may fall to another")


def _class_table(result: AttackResult, most: int) -> Table:
    classes, note = list(result.per_class.items()), ""
    if len(classes) > most:
        note = f"The {most} classes of {len(classes):,} that fare worst under attack; per_class has them all."
        classes.sort(key=lambda item: (item[1].attacked_recall is None, item[1].attacked_recall))
    labelled = ("Class", "Examples", "Recall under attack", "Clean recall")
    header = labelled if result.labelled else ("Predicted class", "Examples", figure_name(result))
    rows = [
        (
            shortened(name, LONGEST_NAME),
            f"{figures.support:,}",
            percent(figures.attacked_recall) if name in (result.protect or result.classes) else "not attacked",
            percent(figures.clean_recall),
        )[: len(header)]
        for name, figures in classes[:most]
    ]
    return Table(title="Classes", header=header, rows=rows, note=note)


def _words_table(result: AttackResult, most: int) -> Table:
    top, successes = list(result.breaking_words.items())[:most], result.counts["success"]
    return Table(
        title="Words most often changed",
        header=("Word", "Breaks"),
        rows=[(shortened(word, LONGEST_NAME), f"{count:,}") for word, count in top],
        bars=[count / successes for _, count in top],
        note=f"Out of {counted(successes, 'counterexample')}. Common words rank high, and not every change was needed.",
        brief=[],
    )


def _counterexamples(result: AttackResult, most: int) -> Iterator[Counterexample]:
    broken = [(e.words_changed, index) for index, e in enumerate(result.examples) if e.words_changed is not None]
    for words, index in sorted(broken)[:most]:
        example = result.examples[index]
        assert example.counterexample is not None
        assert example.counterexample_prediction is not None
        yield Counterexample(
            f"examples[{index}], {words:,} of {counted(example.words, 'word')} changed",
            example.text,
            list_names(class_names(example.prediction, result.classes)),
            example.counterexample,
            list_names(class_names(example.counterexample_prediction, result.classes)),
        )
