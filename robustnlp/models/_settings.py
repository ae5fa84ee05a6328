"""A classifier's settings: all that it is, beside its model and its defence."""

import math
import numbers
from collections.abc import Iterable, Mapping
from typing import Any, Self

import msgspec

from robustnlp._texts import as_list
from robustnlp.models._backend import Backend, RuleKind
from robustnlp.models._decision import Rule, as_cutoff, as_thresholds, cuts_for
from robustnlp.models._windows import Windows

UNKNOWN_RATE = -1.0
"""For a cutoff from release 2cb1234, which did not keep the rate that it was chosen for."""


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The constructor's arguments of the same names. A folder stores them as they are here."""

    classes: tuple[str, ...] | None = None
    thresholds: tuple[float, ...] | None = None
    cutoff: float | None = None
    flag: str | int | None = None
    window: int | None = None
    combine: str | None = None
    tolerance: float | None = None
    false_positive_rate: float | None = None
    """What the cutoff was chosen for, unless it was given."""

    @property
    def rule_kind(self) -> RuleKind:
        return "cutoff" if self.cutoff is not None else "highest" if self.thresholds is None else "thresholds"

    def replace(self, **changes: Any) -> Self:
        return msgspec.structs.replace(self, **changes)

    def checked(self, backend: Backend) -> tuple[Self, Rule, Windows | None]:
        """From settings as a user gives them: their one plain form, and the rule and the windows that they ask for."""
        tolerance = self.tolerance
        if tolerance is not None and not (isinstance(tolerance, numbers.Real) and 0 <= float(tolerance) < math.inf):
            raise ValueError(f"tolerance must be a finite number, 0 or more, not {tolerance!r}")
        names = class_names(self.classes, backend.classes)
        outputs = names if backend.classes is None or len(backend.classes) > 1 else backend.classes
        thresholds = None if self.thresholds is None else as_thresholds(self.thresholds, outputs)
        if self.cutoff is not None:
            rule = Rule(None, as_cutoff(self.cutoff, self.flag, names, backend, thresholds))
        elif self.flag is not None and self.combine != "max":
            raise ValueError(
                'flag (--flag) names the class that a cutoff or combine="max" is for: give cutoff= (--cutoff) too, or '
                "that (--combine max)"
            )
        else:
            rule = Rule(cuts_for(backend, thresholds))
        windows = Windows.of(self.window, self.combine, self.flag, names, rule)
        plain = self.replace(classes=names, thresholds=thresholds, tolerance=tolerance and float(tolerance))
        return plain.describing(rule, windows), rule, windows

    def describing(self, rule: Rule, windows: Windows | None) -> Self:
        """With the cutoff, the flag and the windows taken from these."""
        cutoff, flagged = rule.cutoff, None if windows is None else windows.flag
        flag = flagged.column if flagged is not None else None if cutoff is None else cutoff.flag
        return self.replace(
            cutoff=None if cutoff is None else cutoff.probability,
            flag=flag if flag is None or self.classes is None else self.classes[flag],
            window=None if windows is None else windows.words,
            combine=None if windows is None else windows.combine,
        )

    def overruled(self, given: Mapping[str, Any], outputs: tuple[str, ...] | None) -> Self:
        """Stored settings, with those that a user gives in their place. None means that one is not given."""
        given, stored = {name: value for name, value in given.items() if value is not None}, self
        if "cutoff" in given:
            stored = stored.replace(thresholds=None, false_positive_rate=None)
        elif "thresholds" in given:
            stored = stored.replace(cutoff=None, flag=None, false_positive_rate=None)
        if given.get("combine") == "mean" and given.get("cutoff", stored.cutoff) is None:
            stored = stored.replace(flag=None)
        if "classes" in given and stored.flag is not None:  # The classes get other names.
            given["classes"] = as_list(given["classes"], "classes")
            renamed = dict(zip(class_names(self.classes, outputs) or (), map(str, given["classes"]), strict=False))
            stored = stored.replace(flag=renamed.get(str(stored.flag), stored.flag))
        return stored.replace(**given)

    def from_an_earlier_release(self) -> Self:
        """People give a cutoff of a few digits, and `with_false_positive_rate` chooses a long one."""
        was_chosen = self.cutoff is not None and self.cutoff != round(self.cutoff, 6)
        return self.replace(false_positive_rate=UNKNOWN_RATE if was_chosen else None)


def class_names(given: Iterable[str] | None, outputs: tuple[str, ...] | None) -> tuple[str, ...] | None:
    if outputs is not None and len(outputs) == 1:
        outputs = ("LABEL_0", "LABEL_1") if outputs == ("LABEL_0",) else (f"not {outputs[0]}", outputs[0])
    if given is None:
        return outputs
    names = tuple(map(str, as_list(given, "classes")))
    if len(set(names)) != len(names) or len(names) < 2 or (outputs is not None and len(names) != len(outputs)):
        count = "two or more" if outputs is None else len(outputs)
        raise ValueError(f"classes must be {count} different names, in the model's order, not {list(names)}")
    return names
