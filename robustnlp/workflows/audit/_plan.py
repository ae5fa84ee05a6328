"""Which figures an audit measures, and what share of the time each gets."""

import functools

from robustnlp.surfaces._surface import Surface
from robustnlp.workflows.audit._attackers import attackers_for
from robustnlp.workflows.audit._defences import Defence, defences_for
from robustnlp.workflows.audit._job import Job, answers_of
from robustnlp.workflows.audit._turns import Series

# A row under attack takes dozens of model calls, and the others one or two.
_ATTACK_WEIGHT = 1
_OTHER_WEIGHT = 0.45
_MOST_ATTACKED = 400


class Plan:
    def __init__(self, job: Job) -> None:
        self.job = job
        self.attackers = attackers_for(job)
        self.defences = defences_for(job, self.attackers)
        self.clean = Series("the model", job.measured, _OTHER_WEIGHT, None, answers_of(job, lambda: job.classifier))
        self.attacks = {
            name: Series(name, job.attacked[:_MOST_ATTACKED], _ATTACK_WEIGHT, attacker, attacker.measure)
            for name, attacker in self.attackers.items()
        }
        self.defended: dict[str, Series] = {}
        self.certificates: dict[str, dict[Surface, Series]] = {}
        for defence in self.defences.values():
            self._add(defence)

    @property
    def others(self) -> list[Series]:
        """All but `clean`, in the order of their first turns."""
        of_defences = ((self.defended[name], *self.certificates[name].values()) for name in self.defences)
        return [*self.attacks.values(), *(series for group in of_defences for series in group)]

    def _add(self, defence: Defence) -> None:
        job, name = self.job, defence.name
        answers = answers_of(job, lambda: defence.classifier)
        self.defended[name] = Series(name, job.measured, _OTHER_WEIGHT, defence, answers)
        # The recommended command prints the figure for the surface that the defence is built for.
        titles = {defence.built_for.surface: "its whole surface"} | {s: name for name, s in defence.covers.items()}
        self.certificates[name] = {
            surface: Series(
                f"{name} against {title}",
                job.attacked,
                _OTHER_WEIGHT,
                defence,
                functools.partial(defence.certify, surface),
            )
            for surface, title in titles.items()
        }
