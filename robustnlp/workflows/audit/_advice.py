"""Which defence helps against each attacker, and which one to recommend. It reads only the figures."""

import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from robustnlp.results._audit_findings import GUARD, AuditedAttacker, AuditedDefence, Estimate
from robustnlp.results.views._report import counted, percent, points


class Choice(NamedTuple):
    defence: AuditedDefence | None
    helps: bool
    verdict: str


def shortfall(defence: AuditedDefence, attacker: str, attacked: Estimate | None) -> str | None:
    """Why the defence was not shown to be better than none.

    A lower bound is set against an upper bound, so a longer attack could only add to a gain that is found here.
    """
    certified = defence.certified[attacker]
    if defence.objection is not None:
        return defence.objection
    if attacked is None:
        return "the model was not attacked, so there is nothing to compare it with"
    if (gain := certified.value - attacked.value) <= 0:
        return "no more is proved of it than the attack left the model"
    # Newcombe's interval for a difference of shares.
    if gain <= math.hypot(certified.value - certified.interval[0], attacked.interval[1] - attacked.value):
        return "its gain is within the error of so few rows"
    if gain <= _clean_loss(defence):
        return "it loses more on clean text than it gains under attack"
    return None


def best_against(attacker: str, attacked: Estimate | None, defences: Iterable[AuditedDefence]) -> Choice | None:
    """None if no defence against this attacker was measured."""

    def merit(defence: AuditedDefence) -> tuple[bool, bool, bool, float]:
        helps = shortfall(defence, attacker, attacked) is None
        is_allowed = defence.objection is None
        return (
            helps,
            is_allowed,
            is_allowed and defence.name == GUARD,
            defence.certified[attacker].value - _clean_loss(defence),
        )

    best = max((defence for defence in defences if attacker in defence.certified), key=merit, default=None)
    if best is None:
        return None
    if reason := shortfall(best, attacker, attacked):
        return Choice(best, False, f"No defence was shown to help. The best is the {best.name}, but {reason}.")
    return Choice(best, True, f"The best defence is the {best.name}, and it helps.")


def recommended(
    attackers: Mapping[str, AuditedAttacker], defences: Iterable[AuditedDefence]
) -> tuple[AuditedDefence, tuple[str, ...]] | None:
    """The defence that gains most over all the attackers that it covers, and those against which it helps."""
    choices = []
    for defence in defences:
        against = tuple(name for name in defence.certified if not shortfall(defence, name, attackers[name].attacked))
        # It keeps the model's reading of whatever these rows do not show, so it need not beat the others on them.
        if against and defence.name == GUARD:
            return defence, against
        gains = (
            figure.value - attacked.value
            for name, figure in defence.certified.items()
            if (attacked := attackers[name].attacked) and (name in against or figure.value < attacked.value)
        )
        if against and (worth := sum(gains) - _clean_loss(defence)) > 0:
            choices.append((worth, defence, against))
    return max(choices, key=lambda choice: choice[0])[1:] if choices else None


class Bare(NamedTuple):
    """The model's figures, to set beside a defence's."""

    false_positives: Estimate | None
    attacked: Mapping[str, Estimate | None]
    """On the same rows as the defence's `attacked`."""


def advice_for(
    defence: AuditedDefence, against: tuple[str, ...], attackers: Mapping[str, AuditedAttacker], figure: str, bare: Bare
) -> str:
    """`figure` names what is measured, as "accuracy"."""
    assert defence.clean_change is not None
    gains = [
        f"{percent(defence.certified[name].value)} against {name}, where the model keeps {percent(attacked.value)}"
        for name in against
        if (attacked := attackers[name].attacked)
    ]
    sentences = [
        f"Use the {defence.name}: {defence.description}.",
        f"Certified {figure} is {'; '.join(gains)}.",
    ]
    if defence.recall_change and defence.recall and defence.false_positives and bare.false_positives:
        sentences.append(
            f"With no attacker it finds {percent(defence.recall.value)}, a change of "
            f"{points(defence.recall_change.value)} points. It flags {percent(defence.false_positives.value)} of the "
            f"other rows, and the model {percent(bare.false_positives.value)}."
        )
    else:
        sentences.append(f"Clean accuracy changes by {points(defence.clean_change.value)} points.")
    others = [name for name in attackers if name not in against]
    if unknown := [name for name in others if name not in (defence.attacked or {})]:
        sentences.append(f"It was not shown to help against {listed(unknown, 'or')}, and may do worse there.")
    sentences += [
        f"Against {name} only {percent(proved.value)} is proved, and the attack left the model {percent(left.value)}."
        for name, proved in defence.certified.items()
        if (left := attackers[name].attacked) and proved.value < left.value
    ]
    sentences += [
        f"Against {name} nothing is proved: of {counted(own.rows, 'row')} it kept {percent(own.value)}, and the model "
        f"{percent(left.value)}."
        for name, own in (defence.attacked or {}).items()
        if (left := bare.attacked[name])
    ]
    rivals = [f"the {one.defence} against {name}" for name, one in attackers.items() if name in others and one.helps]
    if rivals:
        sentences.append(f"In its place you could use {listed(rivals, 'or')}.")
    return " ".join(sentences)


def listed(names: list[str], conjunction: str = "and") -> str:
    return f" {conjunction} ".join(filter(None, (", ".join(names[:-1]), names[-1])))


def _clean_loss(defence: AuditedDefence) -> float:
    """A filter's gain is in recall. Where the protected class is rare, accuracy hardly shows a loss of that."""
    of_accuracy = -defence.clean_change.value if defence.clean_change else 0
    of_recall = -defence.recall_change.value if defence.recall_change else 0
    return max(0, of_accuracy, of_recall)
