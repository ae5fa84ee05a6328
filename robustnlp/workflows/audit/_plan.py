"""Which figures an audit measures, and what share of the time each gets."""

import functools
from collections.abc import Callable
from typing import NamedTuple

from robustnlp.models._classifier import Classifier
from robustnlp.surfaces._surface import Surface
from robustnlp.workflows.audit._attackers import attackers_for
from robustnlp.workflows.audit._defences import Defence, defences_for
from robustnlp.workflows.audit._job import JOINED, Job
from robustnlp.workflows.audit._parts import OperatingPoint, Part, answers_of
from robustnlp.workflows.audit._turns import ROWS_FOR_TIMING, Series

# A row under attack takes dozens of model calls, and the others one or two.
_ATTACK_WEIGHT = 1
_OTHER_WEIGHT = 0.45
# A filter's advice turns on a few points of clean recall, which only many rows can show.
_FILTER_WEIGHT = 3
_MOST_ATTACKED = 400
_MOST_JOINED = 100


class Answering(NamedTuple):
    """The model's or a defence's answers with no attacker."""

    clean: Series
    joined: Series
    """To long harmless texts, if a class is protected."""


class Plan:
    def __init__(self, job: Job) -> None:
        self.job, self.point = job, OperatingPoint(job)
        self.attackers = attackers_for(job)
        self.defences = defences_for(job, self.point, self.attackers)
        first = (self.point,) if job.rate else ()
        self.model = self._answering("the model", lambda: job.classifier, first, priority=1)
        self.timed = self.model.clean
        """It shows how fast the model is, which must be known before a cutoff is set."""
        if first:
            answers = answers_of(lambda: job.model, job.texts_of)
            self.timed = Series("timing the model", job.measured[:ROWS_FOR_TIMING], _OTHER_WEIGHT, (), answers)
        self.attacks = {
            name: Series(name, job.attacked[:_MOST_ATTACKED], _ATTACK_WEIGHT, (*first, attacker), attacker.measure)
            for name, attacker in self.attackers.items()
        }
        self.defended: dict[str, Answering] = {}
        self.certificates: dict[str, dict[Surface, Series]] = {}
        self.attacks_on: dict[str, dict[str, Series]] = {}
        """For each defence, the attackers that are run on it for lack of a proof."""
        for defence in self.defences.values():
            self._add(defence)

    @property
    def series(self) -> list[Series]:
        """In the order of their first turns."""
        found = [self.timed, *self.model, *self.attacks.values()]
        for name in self.defences:
            found += [*self.defended[name], *self.certificates[name].values(), *self.attacks_on[name].values()]
        return list(dict.fromkeys(found))

    def _answering(
        self, name: str, classifier: Callable[[], Classifier], parts: tuple[Part, ...], priority: float
    ) -> Answering:
        job = self.job
        joined = list(range(0 if job.has_pairs else min(len(job.harmless) // JOINED, _MOST_JOINED)))
        weight = priority * (_FILTER_WEIGHT if job.flag else _OTHER_WEIGHT)
        return Answering(
            Series(name, job.measured, weight, parts, answers_of(classifier, job.texts_of)),
            Series(f"{name} on long texts", joined, weight / 8, parts, answers_of(classifier, job.joined)),
        )

    def _add(self, defence: Defence) -> None:
        job, name, weight = self.job, defence.name, defence.priority * _OTHER_WEIGHT
        parts = (self.point, defence) if defence.needs_rate else (defence,)
        self.defended[name] = self._answering(name, lambda: defence.classifier, parts, defence.priority)
        # The recommended command prints the figure for the surface that the defence is built for.
        titles = {defence.built_for.surface: "its whole surface"} | {s: name for name, s in defence.covers.items()}
        self.certificates[name] = {
            surface: Series(
                f"{name} against {title}", job.attacked, weight, parts, functools.partial(defence.certify, surface)
            )
            for surface, title in titles.items()
        }
        self.attacks_on[name] = {
            one.name: Series(
                f"{name} under {one.name}",
                job.attacked[:_MOST_ATTACKED],
                _OTHER_WEIGHT,
                (*parts, one),
                functools.partial(one.measure, target=lambda: defence.classifier),
            )
            for one in defence.attacked_by
        }
