"""What each report says: every figure with its denominator, and what it does and does not show."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from robustnlp.results._examples import DIRECTION, OVER_LIMIT, SEARCH_ENDED, UNREAD, AttackedExample, class_names
from robustnlp.results._statistics import AttackFindings, CertificationFindings, Findings, Interval, wilson_interval
from robustnlp.results.views._report import (
    LONGEST_NAME,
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

_Either = CertificationFindings | AttackFindings
_LONGEST_SETTING = 1000
_LONGEST_COMPARED_NAME = 200
_MOST_BUDGETS = 10
_SHOWN_RADII = (0, 1, 2, 3, 4, 5, 7, 10, 15, 20, 30, 50, 100)
_RESOURCE_NAMES = {"sentence_encoder": "Sentences", "part_of_speech": "Tagger", "words": "Words"}


def certification_report(result: CertificationFindings, detail: Detail) -> Report:
    def caption(example: Any) -> str:
        cost = example.words_changed
        change = f"{counted(cost, 'word')} respelt" if result.unit == "word" else counted(cost, str(result.unit))
        return change if cost else "disguised"

    is_summed = result.proof in ("votes", "guard")
    broken, note = result.counts["broken"], "Each text and its misspelling, beside the model's answer."
    if broken > (most := detail.counterexamples):
        note += f" These are the {most} of {broken:,} with the fewest edits; the saved JSON has them all."
    return Report(
        title=f"Certification of {_examples(result)}",
        headlines=list(_certification_headlines(result)),
        warnings=result.warnings,
        facts=_shortened(_certification_facts(result)),
        tables=[
            _certified_classes(result, detail.classes),
            *([] if result.unit is None else [_radius_table(result) if is_summed else _budget_table(result)]),
            *([] if is_summed else [_encodings_table(result)]),
            _length_table(result),
            _words_table(result, detail.words),
            _bounds_table(result),
        ],
        counterexamples=list(_counterexamples(result, most, caption)),
        counterexamples_note=note,
    )


def attack_report(result: AttackFindings, detail: Detail) -> Report:
    def caption(example: Any) -> str:
        return f"{example.words_changed:,} of {counted(example.words, 'word')} changed"

    broken, note = result.counts["success"], "Each text and what the attack made of it, beside the model's answer."
    if broken > (most := detail.counterexamples):
        note += f" These are the {most} of {broken:,} with the fewest words changed."
    return Report(
        title=f"Attack on {_examples(result)}",
        headlines=list(_attack_headlines(result)),
        warnings=result.warnings,
        facts=_shortened([*_outcome_facts(result), *_attack_settings(result)]),
        tables=[_attacked_classes(result, detail.classes), _words_table(result, detail.words)],
        counterexamples=list(_counterexamples(result, most, caption)),
        counterexamples_note=note,
    )


def comparison_report(
    a: _Either, b: _Either, differences: list[tuple[float, Interval]], only: tuple[int, int], warnings: Sequence[str]
) -> Report:
    """`differences` has that of the main figure and, if there are labels, that of clean accuracy."""
    (name_a, share_a), (name_b, share_b) = _main_figure(a), _main_figure(b)
    name = name_a if name_a == name_b else f"{name_a} less {name_b.lower()}"
    figures = [(name, share_a, share_b), ("Clean accuracy", a.clean_accuracy, b.clean_accuracy)]
    headlines = []
    for (name, in_a, in_b), (difference, (low, high)) in zip(figures, differences, strict=False):
        remark = f"95% interval {points(low)} to {points(high)}; a {percent(in_a)}, b {percent(in_b)}"
        headlines.append(Headline(name, f"{points(difference)} points", remark))
    held = "Held" if isinstance(a, AttackFindings) or isinstance(b, AttackFindings) else "Certified"
    facts = [Fact(held, f"{only[0]:,} by a alone, {only[1]:,} by b alone")]
    first, second = _compared_settings(a), _compared_settings(b)
    if type(a) is not type(b):  # What an attack calls the defence is a certificate's encoder.
        first, second = ({"Defence" if k == "Encoder" else k: v for k, v in side.items()} for side in (first, second))
    for name in first | second:
        if first.get(name) == second.get(name):
            facts.append(Fact(name, first[name]))
        else:
            # A side with no "Protected" setting attacked every class. Any other missing setting does not apply.
            unsaid = "all" if name == "Protected" else None
            sides = {"a": first.get(name, unsaid), "b": second.get(name, unsaid)}
            facts += [Fact(f"{name} ({side})", text) for side, text in sides.items() if text is not None]
    title = f"Comparison on {counted(len(a.examples), 'example')}: a less b"
    return Report(title=title, headlines=headlines, warnings=warnings, facts=facts)


def _main_figure(result: _Either) -> tuple[str, float]:
    """The name and the value of the figure that a report leads with."""
    if isinstance(result, AttackFindings):
        return "Accuracy under attack" if result.labelled else "Unchanged under attack", result.attacked_accuracy
    return "Certified accuracy" if result.labelled else "Certified unchanged", result.certified_accuracy


def _compared_settings(result: _Either) -> dict[str, str]:
    """The settings that a comparison shows for one side, by name."""
    if isinstance(result, AttackFindings):
        return dict(_shortened(_attack_settings(result)))
    settings = dict(_shortened(_threat_model(result)))
    if result.protect is not None:
        spared = sum(not example.attacked for example in result.examples)
        settings["Protected"] += f"; {counted(spared, 'example')} scored with no attack"
    encoder = "none" if result.encoder == "none" else f"{result.encoder} ({result.encoder_fingerprint[:8]})"
    names = {"Model": result.model, "Encoder": encoder}
    return settings | {role: shortened(name, _LONGEST_COMPARED_NAME) for role, name in names.items()}


def _examples(result: Findings) -> str:
    return counted(len(result.examples), "example") + ("" if result.labelled else ", no labels")


def _shortened(facts: Iterable[Fact]) -> list[Fact]:
    return [Fact(shortened(name, LONGEST_NAME), shortened(text, _LONGEST_SETTING)) for name, text in facts]


def _protected(result: Findings) -> Iterator[Fact]:
    if result.protect is not None:
        yield Fact("Protected", f"the attacker only tries to escape {list_names(result.protect)}")


def _words_table(result: _Either, most: int) -> Table:
    words, broken = result.breaking_words, sum(e.counterexample is not None for e in result.examples)
    top = list(words.items())[:most]
    rows = [(shortened(word, LONGEST_NAME), f"{count:,}") for word, count in top]
    note = f"Out of {counted(broken, 'counterexample')}"
    if isinstance(result, AttackFindings):
        title, brief = "Words most often changed", []
        note += ". Common words rank high, and not every change was needed."
    else:
        title, listed = "Words that most often cause a break", ", ".join(f"{word} ({count})" for word, count in rows)
        note += ", one for each broken example. Common words rank high."
        if len(words) > most:
            note += f" The first {most} of {len(words):,} words."
            listed += f" and {len(words) - most:,} more"
        brief = [Fact("Broken at", listed)]
    bars = [count / broken for _, count in top]
    return Table(title=title, header=("Word", "Breaks"), rows=rows, bars=bars, note=note, brief=brief)


def _class_cells(result: Findings, name: str, support: int, recall: float | None) -> tuple[str, str, str]:
    is_attacked = result.protect is None or name in result.protect
    return shortened(name, LONGEST_NAME), f"{support:,}", percent(recall) if is_attacked else "not attacked"


def _counterexamples(result: Findings, most: int, caption: Callable[[Any], str]) -> Iterator[Counterexample]:
    broken = [(e.words_changed, index, e) for index, e in enumerate(result.examples) if e.counterexample is not None]
    for _, index, example in sorted(broken)[:most]:
        answers = (example.prediction, example.counterexample_prediction)
        before, after = (list_names(class_names(answer, result.classes)) for answer in answers)
        title = f"examples[{index}], {caption(example)}"
        yield Counterexample(title, example.text, before, example.counterexample, after)


def _threat_model(result: CertificationFindings) -> list[Fact]:
    """What the attacker was allowed to do. A certificate covers this and no more."""
    if result.unit is None:
        budget = "none"
    elif result.unit != "word":
        budget = f"the surface's number of {result.unit}s"
    elif result.budget is None:
        budget = "every word may be respelt at once"
    elif result.budget == 0:
        budget = "no word may be respelt"
    else:
        budget = f"at most {counted(result.budget, 'word')} respelt in each example"
    if result.budget != 0 and any(isinstance(example.text, tuple) for example in result.examples):
        budget += ", over both texts of a pair"
    return [Fact("Surface", result.surface), Fact("Budget", budget), *_protected(result)]


def _among_attacked(name: str, held: int, attacked: int) -> Headline:
    """It leads, as the figure for all examples is mostly made of those that `protect` spared."""
    remark = f"{held:,} of {attacked:,}; 95% interval {percent_range(wilson_interval(held, attacked))}"
    return Headline(name, percent(held / attacked), remark)


def _certification_headlines(result: CertificationFindings) -> Iterator[Headline]:
    attacked = [example for example in result.examples if example.attacked]
    remark = f"95% interval {percent_range(result.certified_interval)}"
    if spared := len(result.examples) - len(attacked):
        remark += f"; {counted(spared, 'example')} scored with no attack"
    elif result.budget == 0:
        remark += "; no word respelt, as the budget is 0"
    elif result.protect is not None:
        remark += "; only against escaping the protected classes"
    if spared and attacked:
        certified = sum(example.verdict == "certified" for example in attacked)
        yield _among_attacked("Certified among those attacked", certified, len(attacked))
    yield Headline(_main_figure(result)[0], percent(result.certified_accuracy), remark)
    if result.labelled:
        remark = f"95% interval {percent_range(result.clean_interval)}"
        remark += "" if result.encoder == "none" else "; through the encoder"
        yield Headline("Clean accuracy", percent(result.clean_accuracy), remark)


def _certification_facts(result: CertificationFindings) -> Iterator[Fact]:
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
        yield Fact("Unknown", f"not counted as certified: {'; '.join(causes)}")
    yield Fact("Certified", _meaning(result))
    if (mean := result.mean_radius) is not None:
        yield Fact("Radius", f"{mean:.2f} {result.unit}s on average, with 0 for an attacked example that is not proved")
    yield from _threat_model(result)
    yield Fact("Model", result.model)
    if result.proof != "guard":
        yield Fact("Encoder", result.encoder)
    recovered, words = result.words_recovered or (0, 0)
    if words:
        yield Fact(
            "Words back", f"{percent(recovered / words)} of {words:,} checked reach the model as they were typed"
        )
    if truncated := result.truncated:
        yield Fact("Truncated", f"the model read only a part of {counted(truncated, 'example')}")
    if unread := result.missed[UNREAD]:
        lost = "in another script, in hidden characters, in emoji alone or in unknown words"
        yield Fact("Unread", f"the model never read the message of {counted(unread, 'example')}: it was {lost}")
    if reordered := result.missed[DIRECTION]:
        yield Fact("Direction", f"a screen shows {counted(reordered, 'example')} in another order than is stored")
    hollow = sum(e.verdict == "certified" and (e.truncated or e.missed is not None) for e in result.examples)
    if hollow and result.protect is None:
        yield Fact(
            "Missed",
            f"the model missed the message behind {hollow:,} of the certified verdicts, which verify would withhold",
        )


def _meaning(result: CertificationFindings) -> str:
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


def _budget_table(result: CertificationFindings) -> Table:
    curve = result.accuracy_by_budget
    last = curve.index(curve[-1])
    action = "respell at most this many words" if result.unit == "word" else "make at most this many edits"
    note = f"The certified share if the attacker may {action}."
    budgets = list(range(last + 1))
    if len(budgets) > _MOST_BUDGETS:
        budgets = [0, 1, 2, 3, *(3 + (last - 3) * step // (_MOST_BUDGETS - 4) for step in range(1, _MOST_BUDGETS - 3))]
        note += " Only some budgets are shown."
    shares = [(f"{budget:,}", curve[budget]) for budget in budgets]
    if last != result.budget and result.unit == "word":
        shares.append(("all" if result.budget is None else f"{result.budget:,}", curve[-1]))
    if result.counts["unknown"]:
        note += " An unknown example counts only as far as it was proved, so these are lower bounds."
    rows = [(budget, percent(share)) for budget, share in shares]
    return Table(
        title=f"{_main_figure(result)[0]} by budget",
        header=(f"{str(result.unit).capitalize()}s", "Certified"),
        rows=rows,
        bars=[share for _, share in shares],
        note=note,
        brief=[Fact("By budget", _in_line([(f"0 {result.unit}s", rows[0][1]), *rows[1:]]))],
    )


def _radius_table(result: CertificationFindings) -> Table:
    curve = result.accuracy_by_radius
    radii = [radius for radius in _SHOWN_RADII if radius < len(curve)]
    rows = [(f"{radius:,}", percent(curve[radius])) for radius in radii]
    return Table(
        title=f"{_main_figure(result)[0]} by radius",
        header=(f"{str(result.unit).capitalize()}s", "Certified"),
        rows=rows,
        bars=[curve[radius] for radius in radii],
        note=f"The share of the attacked examples that is proved against this many {result.unit}s.",
        brief=[Fact("By radius", _in_line([(f"0 {result.unit}s", rows[0][1]), *rows[1:]]))] if rows else [],
    )


def _encodings_table(result: CertificationFindings) -> Table:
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


def _length_table(result: CertificationFindings) -> Table:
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


def _certified_classes(result: CertificationFindings, most: int) -> Table:
    classes, note = list(result.per_class.items()), ""
    if len(classes) > most:
        note = f"The {most} classes of {len(classes):,} with the lowest certified share; per_class has them all."
        classes.sort(key=lambda item: (item[1].certified_recall is None, item[1].certified_recall, -item[1].support))
    # The certified figure comes first, so that a narrow screen never shows the clean one alone.
    labelled = ("Class", "Examples", "Certified recall", "95% interval", "Clean recall", "Others taken for it")
    header = labelled if result.labelled else ("Predicted class", "Examples", "Certified unchanged", "95% interval")
    rows = [
        (
            *_class_cells(result, name, figures.support, figures.certified_recall),
            percent_range(figures.certified_recall_interval),
            percent(figures.clean_recall),
            percent(figures.false_positive_rate),
        )[: len(header)]
        for name, figures in classes[:most]
    ]
    return Table(title="Classes", header=header, rows=rows, note=note)


def _bounds_table(result: CertificationFindings) -> Table:
    bounds = result.bounds
    is_exact = bounds.lower == bounds.upper
    worst = f"exactly {percent(bounds.lower)}" if is_exact else percent_range((bounds.lower, bounds.upper))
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


def _in_line(rows: Sequence[tuple[str, str]]) -> str:
    return ", ".join(f"{label}: {value}" for label, value in rows)


def _power_of_ten(logarithm: float) -> str:
    return f"{10**logarithm:,.0f}" if logarithm < 9 else f"about 10^{logarithm:.0f}"


def _attack_settings(result: AttackFindings) -> Iterator[Fact]:
    limit = "" if result.max_queries is None else f"; max_queries {result.max_queries:,}"
    yield Fact("Attack", f"{result.method}{limit}; seed {result.seed}")
    yield Fact("Surface", result.surface or "none: the attack is confined to no surface, so no certificate covers it")
    for role, name in result.resources.items():
        yield Fact(_RESOURCE_NAMES.get(role, role.capitalize()), name)
    yield from _protected(result)
    yield Fact("Model", result.model)
    yield Fact("Defence", result.defence or "none")


def _is_protected(result: AttackFindings, example: AttackedExample) -> bool:
    """One that the model misses with no attack counts too."""
    truth = example.prediction if example.label is None else example.label
    return not set(result.protect or ()).isdisjoint(class_names(truth, result.classes) or ())


def _attack_headlines(result: AttackFindings) -> Iterator[Headline]:
    counts, total, attacked = result.counts, len(result.examples), result.denominators["success_rate"]
    survivors = counts["failure"] + counts["spared"]
    remark = f"{survivors:,} of {total:,}; 95% interval {percent_range(result.attacked_interval)}"
    if counts["spared"]:
        remark += f"; {counted(counts['spared'], 'example')} scored with no attack"
        if protected := [example for example in result.examples if _is_protected(result, example)]:
            held = sum(example.outcome == "failure" for example in protected)
            yield _among_attacked("Held among those attacked", held, len(protected))
    yield Headline(_main_figure(result)[0], percent(result.attacked_accuracy), remark)
    if result.labelled:
        remark = f"{total - counts['skipped']:,} of {total:,}; 95% interval {percent_range(result.clean_interval)}"
        yield Headline("Clean accuracy", percent(result.clean_accuracy), remark)
    remark = f"{counts['success']:,} of {attacked:,} attacked" if attacked else "undefined, as nothing was attacked"
    yield Headline("Success rate", percent(result.success_rate), remark)


def _outcome_facts(result: AttackFindings) -> Iterator[Fact]:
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
        yield Fact("Cut short", f"counted as survivors; {causes}")
    if result.mean_queries is not None:
        attacked = counted(result.denominators["mean_queries"], "attacked example")
        yield Fact("Queries", f"{result.mean_queries:,.1f} on average, over {attacked}")
    if result.mean_share_changed is not None:
        broken = counted(counts["success"], "broken example")
        yield Fact("Changed", f"{percent(result.mean_share_changed)} of the words on average, over {broken}")
    yield Fact("Meaning", "an upper bound: a text that survived this search may fall to another")


def _attacked_classes(result: AttackFindings, most: int) -> Table:
    classes, note = list(result.per_class.items()), ""
    if len(classes) > most:
        note = f"The {most} classes of {len(classes):,} that fare worst under attack; per_class has them all."
        classes.sort(key=lambda item: (item[1].attacked_recall is None, item[1].attacked_recall))
    labelled = ("Class", "Examples", "Recall under attack", "Clean recall")
    header = labelled if result.labelled else ("Predicted class", "Examples", _main_figure(result)[0])
    rows = [
        (*_class_cells(result, name, c.support, c.attacked_recall), percent(c.clean_recall))[: len(header)]
        for name, c in classes[:most]
    ]
    return Table(title="Classes", header=header, rows=rows, note=note)
