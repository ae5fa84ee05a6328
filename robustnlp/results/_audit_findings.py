"""What an audit found, as plain data."""

import dataclasses

from robustnlp._texts import Input
from robustnlp.results._examples import AttackedExample, Prediction
from robustnlp.results._statistics import Interval, wilson_interval

GUARD = "guard"


@dataclasses.dataclass(frozen=True, kw_only=True)
class Estimate:
    """A share, or a difference of two, as a fraction.

    Attributes:
        value: The figure.
        interval: Its 95% interval, taking the rows as a random sample.
        rows: How many rows it was measured on.
        unfinished: How many of those were cut short. They count as surviving an attack, and as not certified or not
            right. The interval takes in both outcomes.
    """

    value: float
    interval: Interval
    rows: int
    unfinished: int = 0


def share_of(outcomes: list[bool | None], *, hopeful: bool = False) -> Estimate | None:
    """An outcome of None was cut short, and counts as true if `hopeful`. There is no figure if all were."""
    held, unfinished, rows = outcomes.count(True), outcomes.count(None), len(outcomes)
    if unfinished == rows:
        return None
    interval = wilson_interval(held, rows)[0], wilson_interval(held + unfinished, rows)[1]
    return Estimate(value=(held + hopeful * unfinished) / rows, interval=interval, rows=rows, unfinished=unfinished)


@dataclasses.dataclass(frozen=True, kw_only=True)
class ChangedAnswer:
    """A clean text, its label, and the different answers that the model and a defence give it."""

    text: Input
    label: Prediction
    before: Prediction
    after: Prediction


@dataclasses.dataclass(frozen=True, kw_only=True)
class AuditedDefence:
    """One defence, and what it costs. A figure is None if it was not measured.

    Attributes:
        name: Such as ``"typo encoder"``.
        description: What it is, in words.
        skipped: Why it was not tried, if it was not.
        training_rows: How many rows it was built on. None of them was measured.
        build_seconds: How long that took.
        limit: For an encoder, the most encodings that were tried for a text, counted as `certify` counts them.
        milliseconds: Its time for one text, with the model's if it keeps the model.
        clean: Its accuracy with no attacker.
        clean_change: That less the model's, on the rows that both answered.
        recall: With `protect`, its accuracy on the protected rows, with no attacker.
        false_positives: With `protect`, the share of the other rows that it puts in a protected class.
        certified: Its certified accuracy or, with `protect`, recall, by the name of each attacker that it covers.
        objection: Why it cannot be recommended against any attacker, if it cannot.
        recall_change: With `protect`, its recall less the model's, on the rows that both answered.
        false_positives_by_length: With `protect`, those of short, long and joined texts, by a name for each group.
        attacked: For the guard, its recall under attackers against which it proves nothing, by their names.
        changed_answers: A few `ChangedAnswer`: first those that the defence gets wrong, and of those the shortest.
    """

    name: str
    description: str
    skipped: str | None = None
    training_rows: int | None = None
    build_seconds: float | None = None
    limit: int | None = None
    milliseconds: float | None = None
    clean: Estimate | None = None
    clean_change: Estimate | None = None
    recall: Estimate | None = None
    false_positives: Estimate | None = None
    certified: dict[str, Estimate] = dataclasses.field(default_factory=dict)
    objection: str | None = None
    # An earlier release's pickle lacks the rest, and finds these defaults in the class.
    recall_change: Estimate | None = None
    false_positives_by_length: dict[str, Estimate] | None = None
    attacked: dict[str, Estimate] | None = None
    changed_answers: tuple[ChangedAnswer, ...] = ()


@dataclasses.dataclass(frozen=True, kw_only=True)
class AuditedAttacker:
    """What one attacker does to the model, and the best answer to it. A figure is None if it was not measured.

    Attributes:
        name: ``"typos"``, ``"obfuscation"``, ``"edits"``, ``"synonyms"``, ``"padding"`` or ``"masks"``.
        description: What it may do, and how it searched.
        attacked: The model's accuracy or, with `protect`, recall under attack. A longer search may leave less.
        defence: The name of the best defence that was measured against it.
        certified: That defence's certified figure, which no search can lower.
        helps: Whether the defence was shown to be better than none.
        verdict: Why, or why not.
        counterexamples: A few `AttackedExample`, those with the fewest characters changed first.
    """

    name: str
    description: str
    attacked: Estimate | None
    defence: str | None
    certified: Estimate | None
    helps: bool
    verdict: str
    counterexamples: tuple[AttackedExample, ...]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Recommendation:
    """What to do.

    Attributes:
        defence: The name of the defence to use, or None if none was shown to help.
        against: The names of the attackers that it helps against.
        summary: The advice, in words.
        command: What builds and certifies the defence: a shell command from ``robustnlp audit``, and Python from
            `audit`, which calls the audit's arguments `classifier`, `texts`, `labels`, `corpus` and `substitutions`.
        expected: The certified figure that the command should print, as far as the audit measured it.
    """

    defence: str | None
    against: tuple[str, ...] = ()
    summary: str
    command: str | None = None
    expected: Estimate | None = None


@dataclasses.dataclass(frozen=True, kw_only=True, repr=False)
class AuditFindings:
    """The fields of an `AuditResult`, which describes them."""

    recommendation: Recommendation
    attackers: dict[str, AuditedAttacker]
    defences: dict[str, AuditedDefence]
    clean: Estimate | None
    recall: Estimate | None
    false_positives: Estimate | None
    milliseconds: float | None
    model: str
    classes: tuple[str, ...]
    protect: tuple[str, ...] | None
    rows: int
    minutes: float
    seconds: float
    seed: int
    warnings: tuple[str, ...]
    false_positive_rate: float | None = None
    own_rate: float | None = None
    false_positives_by_length: dict[str, Estimate] | None = None
