"""A certification in words: each figure, and what it does and does not cover."""

from collections import Counter
from collections.abc import Iterator, Sequence

from robustnlp.results._certification import CertificationResult
from robustnlp.results._example import OVER_LIMIT, class_names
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
from robustnlp.results._statistics import wilson_interval
from robustnlp.results._visible import shortened

_MOST_BUDGETS = 10


def report(result: CertificationResult, detail: Detail) -> Report:
    tables = (
        _class_table(result, detail.classes),
        *([] if result.unit is None else [_budget_table(result)]),
        _encodings_table(result),
        _length_table(result),
        _words_table(result, detail.words),
        _bounds_table(result),
    )
    counterexamples, note = _counterexamples(result, detail.counterexamples)
    return Report(
        title=f"Certification of {counted(len(result.examples), 'example')}{'' if result.labelled else ', no labels'}",
        headlines=list(_headlines(result)),
        warnings=result.warnings,
        facts=list(_facts(result)),
        tables=[table for table in tables if table.rows],
        counterexamples=counterexamples,
        counterexamples_note=note,
    )


def figure_name(result: CertificationResult) -> str:
    return "Certified accuracy" if result.labelled else "Certified unchanged"


def attack_facts(result: CertificationResult) -> list[Fact]:
    """Everything that a certificate is relative to."""
    if result.unit is None:
        budget = "none"
    elif result.unit == "edit":
        budget = "the surface's number of edits"
    elif result.budget is None:
        budget = "every word may be respelt at once"
    elif result.budget == 0:
        budget = "no word may be respelt"
    else:
        budget = f"at most {counted(result.budget, 'word')} respelt in each example"
    if result.budget != 0 and any(isinstance(example.text, tuple) for example in result.examples):
        budget += ", over both texts of a pair"
    facts = [Fact("Surface", shortened(result.surface, LONGEST_SETTING)), Fact("Budget", budget)]
    if result.protect is not None:
        facts.append(protected_fact(result.protect))
    return facts


def _headlines(result: CertificationResult) -> Iterator[Headline]:
    attacked = [example for example in result.examples if example.attacked]
    remark = f"95% interval {percent_range(result.certified_interval)}"
    if spared := len(result.examples) - len(attacked):
        remark += f"; {counted(spared, 'example')} scored with no attack"
    elif result.budget == 0:
        remark += "; no word respelt, as the budget is 0"
    elif result.protect is not None:
        remark += "; only against escaping the protected classes"
    yield Headline(figure_name(result), percent(result.certified_accuracy), remark)
    if spared and attacked:
        certified = sum(example.verdict == "certified" for example in attacked)
        interval = percent_range(wilson_interval(certified, len(attacked)))
        remark = f"95% interval {interval}; {certified:,} of {len(attacked):,} certified"
        yield Headline("Among those attacked", percent(certified / len(attacked)), remark)
    if result.labelled:
        remark = f"95% interval {percent_range(result.clean_interval)}"
        remark += "" if result.encoder == "none" else "; through the encoder"
        yield Headline("Clean accuracy", percent(result.clean_accuracy), remark)


def _facts(result: CertificationResult) -> Iterator[Fact]:
    counts = result.counts
    if not result.labelled:
        counts["with NaN scores"] = counts.pop("misclassified")
    shown = (f"{count:,} {verdict}" for verdict, count in counts.items() if count or verdict != "with NaN scores")
    yield Fact("Verdicts", ", ".join(shown))
    if reasons := Counter(example.reason for example in result.examples if example.verdict == "unknown"):
        causes = (
            f"{count:,} with {reason}{f' of {result.limit:,}' if reason == OVER_LIMIT else ''}"
            for reason, count in reasons.most_common()
        )
        yield Fact("Unknown", shortened(f"not counted as certified: {'; '.join(causes)}", LONGEST_SETTING))
    yield Fact("Certified", _meaning(result))
    yield from attack_facts(result)
    yield Fact("Model", shortened(result.model, LONGEST_SETTING))
    yield Fact("Encoder", shortened(result.encoder, LONGEST_SETTING))
    if truncated := result.truncated:
        yield Fact("Truncated", f"the model read only a part of {counted(truncated, 'example')}")


def _meaning(result: CertificationResult) -> str:
    is_multi_label = isinstance(result.examples[0].prediction, tuple)
    if is_multi_label and result.protect is not None:
        right = "every class is right in clean text, and " if result.labelled else ""
        claim = f"{right}each protected class that was predicted stays (others may change)"
    elif result.labelled:
        claim = "every class is right" if is_multi_label else "the prediction is right"
    else:
        claim = "the prediction, right or wrong, is the same"
    meaning = f"{claim} for all spellings within this surface and budget; other attacks are not covered"
    if spared := sum(example.verdict == "certified" and not example.attacked for example in result.examples):
        meaning += f". The count includes {counted(spared, 'example')} outside the protected classes, never attacked"
    return meaning


def _budget_table(result: CertificationResult) -> Table:
    curve = result.accuracy_by_budget
    last = curve.index(curve[-1])
    action = "respell at most this many words" if result.unit == "word" else "make at most this many edits"
    note = f"The certified share if the attacker may {action}."
    budgets = list(range(last + 1))
    if len(budgets) > _MOST_BUDGETS:
        budgets = [0, 1, 2, 3, *(3 + (last - 3) * step // (_MOST_BUDGETS - 4) for step in range(1, _MOST_BUDGETS - 3))]
        note += " Only some budgets are shown."
    points = [(f"{budget:,}", curve[budget]) for budget in budgets]
    if last != result.budget and result.unit == "word":
        points.append(("all" if result.budget is None else f"{result.budget:,}", curve[-1]))
    if result.counts["unknown"]:
        note += " An unknown example counts only as far as it was proved, so these are lower bounds."
    rows = [(budget, percent(share)) for budget, share in points]
    return Table(
        title=f"{figure_name(result)} by budget",
        header=(f"{str(result.unit).capitalize()}s", "Certified"),
        rows=rows,
        bars=[share for _, share in points],
        note=note,
        brief=[Fact("By budget", _in_line([(f"0 {result.unit}s", rows[0][1]), *rows[1:]]))],
    )


def _encodings_table(result: CertificationResult) -> Table:
    sizes = result.encodings
    brief = f"{percent(sizes.share_with_one)} of the attacked examples have just one"
    if sizes.log10_median is not None and sizes.log10_largest is not None:
        brief += f"; median {_power_of_ten(sizes.log10_median)}, largest {_power_of_ten(sizes.log10_largest)}"
    if uncounted := sum(example.attacked and example.log10_encodings is None for example in result.examples):
        brief += f", leaving out {uncounted:,} that could not be counted"
    return Table(
        title="Encodings within the attacker's reach, |Bα|",
        header=("Encodings", "Examples"),
        rows=[(label, f"{count:,}") for label, count in sizes.histogram.items()],
        bars=[count / sum(sizes.histogram.values()) for count in sizes.histogram.values()],
        note=f"{brief}.{' Those are under “more”.' if uncounted else ''}",
        brief=[Fact("Encodings", brief)],
    )


def _length_table(result: CertificationResult) -> Table:
    lengths = result.unknown_by_length
    shares = _in_line([(f"{label} words", percent(group.share)) for label, group in lengths.items()])
    return Table(
        title="Unknown by text length",
        header=("Words", "Examples", "Unknown"),
        rows=[(label, f"{group.examples:,}", percent(group.share)) for label, group in lengths.items()],
        bars=[group.share for group in lengths.values()],
        note="The share of attacked examples that were neither proved nor shown wrong.",
        brief=[Fact("Unknown in", shares)] if any(group.unknown for group in lengths.values()) else [],
    )


def _words_table(result: CertificationResult, most: int) -> Table:
    words = result.breaking_words
    top = list(words.items())[:most]
    rows = [(shortened(word, LONGEST_NAME), f"{count:,}") for word, count in top]
    broken = result.counts["broken"]
    more = f" and {len(words) - most:,} more" if len(words) > most else ""
    note = f"Out of {counted(broken, 'counterexample')}, one for each broken example. Common words rank high."
    return Table(
        title="Words that most often cause a break",
        header=("Word", "Breaks"),
        rows=rows,
        bars=[count / broken for _, count in top],
        note=note + (f" The first {most} of {len(words):,} words." if len(words) > most else ""),
        brief=[Fact("Broken at", ", ".join(f"{word} ({count})" for word, count in rows) + more)],
    )


def _class_table(result: CertificationResult, most: int) -> Table:
    classes, note = list(result.per_class.items()), ""
    if len(classes) > most:
        note = f"The {most} classes of {len(classes):,} with the lowest certified share; per_class has them all."
        classes.sort(key=lambda item: (item[1].certified_recall is None, item[1].certified_recall, -item[1].support))
    # The certified figure comes first, so that a narrow screen never shows the clean one alone.
    header = ("Class", "Examples", "Certified recall", "95% interval", "Clean recall", "Clean false pos.")
    rows = [
        (
            shortened(name, LONGEST_NAME),
            f"{figures.support:,}",
            percent(figures.certified_recall) if result.protect is None or name in result.protect else "not attacked",
            percent_range(figures.certified_recall_interval),
            percent(figures.clean_recall),
            percent(figures.false_positive_rate),
        )
        for name, figures in classes[:most]
    ]
    if result.labelled:
        return Table(title="Classes", header=header, rows=rows, note=note)
    return Table(
        title="Classes",
        header=("Predicted class", "Examples", "Certified unchanged", "95% interval"),
        rows=[row[:4] for row in rows],
        note=note,
    )


def _bounds_table(result: CertificationResult) -> Table:
    bounds = result.bounds
    if bounds.lower == bounds.upper:
        worst = f"exactly {percent(bounds.lower)}"
    else:
        worst = percent_range((bounds.lower, bounds.upper))
    weaker = {
        "single encoding": bounds.single_encoding,
        "stable prediction": bounds.stable_prediction,
        "second moment": bounds.second_moment,
    }
    floors = [(name, percent(bound)) for name, bound in weaker.items() if bound is not None]
    brief = f"the worst case on these examples is {worst}; weaker lower bounds: {', '.join(map(' '.join, floors))}"
    return Table(
        title="Bounds",
        header=("On these examples", "Share"),
        rows=[("True worst case", worst), *((name.capitalize(), f"at least {bound}") for name, bound in floors)],
        note="The worst case lies between the certified share and that plus the unknown share. The weaker bounds are "
        "those of Jones et al. (2020). The 95% intervals are for texts at large, and hold only if these "
        "are a random sample of them.",
        brief=[Fact("Bounds", brief)],
    )


def _counterexamples(result: CertificationResult, most: int) -> tuple[list[Counterexample], str]:
    broken = sorted(
        (example.words_changed or 0, index)
        for index, example in enumerate(result.examples)
        if example.verdict == "broken"
    )
    shown = []
    for words, index in broken[:most]:
        example = result.examples[index]
        assert example.counterexample is not None
        assert example.counterexample_prediction is not None
        before, after = (
            list_names(class_names(prediction, result.classes))
            for prediction in (example.prediction, example.counterexample_prediction)
        )
        change = f"{counted(words, 'word')} respelt" if result.unit == "word" else counted(words, "edit")
        caption = f"examples[{index}], {change if words else 'disguised'}"
        shown.append(Counterexample(caption, example.text, before, example.counterexample, after))
    note = "Each text and its misspelling, beside the model's answer."
    if len(broken) > most:
        note += f" These are the {most} of {len(broken):,} with the fewest edits; the saved JSON has them all."
    return shown, note


def _in_line(rows: Sequence[tuple[str, str]]) -> str:
    return ", ".join(f"{label}: {value}" for label, value in rows)


def _power_of_ten(logarithm: float) -> str:
    return f"{10**logarithm:,.0f}" if logarithm < 9 else f"about 10^{logarithm:.0f}"
