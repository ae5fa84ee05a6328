"""From scores to decisions, and the one rule for when a margin is too small to trust."""

import dataclasses
import math
import numbers
import reprlib
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from robustnlp._texts import as_list, as_whole_number
from robustnlp.data._labels import class_indices
from robustnlp.models._backend import MULTI_LABEL, REGRESSION, SINGLE_LABEL, Backend, Scores

NO_DECISION = -1
# Probabilities in bfloat16, or rounded to two places, add up to 1 only roughly.
_SUM_TOLERANCE = 0.05
_TINY = 1e-30
_CLEARANCE = 1e-3
_NO_AND_YES = {("LABEL_0", "LABEL_1"), ("0", "1"), ("0.0", "1.0"), ("-1", "1"), ("False", "True")}


class Flag(NamedTuple):
    """The one class that a filter looks for."""

    column: int
    is_named: bool = True
    """If not, it is the second of two."""

    def check(self, classes: int) -> None:
        """A function's classes can be counted only once it has answered."""
        if self.column >= classes or (classes > 2 and not self.is_named):
            raise ValueError(f"the model has {classes} classes: give classes=, and name one of them as flag=")


class Cutoff(NamedTuple):
    """The class `flag` wins from this probability up. Below it, the best of the other classes does."""

    flag: int
    probability: float
    reads_logits: bool
    """If not, the scores must be probabilities. A guess would misread logits that happen to add up to 1."""
    is_named: bool = True
    """If not, the flagged class is the second of two."""

    def chances(self, scores: Scores) -> Scores:
        """Each row's probability of the flagged class."""
        columns = self._columns(scores)
        with np.errstate(invalid="ignore", over="ignore"):
            return 1 / (1 + np.exp(-self.log_odds(columns))) if self.reads_logits else columns[:, self.flag]

    def leads(self, scores: Scores) -> Scores:
        """Scores of which the highest wins, in the model's own units, so that one margin rule serves."""
        columns, chances, least = self._columns(scores), self.chances(scores), self.probability
        with np.errstate(invalid="ignore"):
            lead = self.log_odds(columns) - np.log(least / (1 - least)) if self.reads_logits else chances - least
            best = self._others(columns).max(axis=1, keepdims=True)
            leads: Scores = np.where(columns == best, 0, columns - best)
        # Never zero, so that a probability at the cutoff is flagged whatever the order of the classes.
        leads[:, self.flag] = np.where(chances >= least, np.maximum(lead, _TINY), np.minimum(lead, -_TINY))
        return leads

    def _columns(self, scores: Scores) -> Scores:
        scores = scores.astype(np.float64)
        if scores.shape[1] == 1:
            scores = np.hstack([np.zeros_like(scores) if self.reads_logits else 1 - scores, scores])
        Flag(self.flag, self.is_named).check(scores.shape[1])
        if not self.reads_logits and ((scores < 0).any() or (abs(scores.sum(axis=1) - 1) > _SUM_TOLERANCE).any()):
            raise ValueError("with a cutoff, a function must return probabilities: put its logits through a softmax")
        return scores

    def log_odds(self, logits: Scores) -> Scores:
        odds: Scores = logits[:, self.flag] - np.logaddexp.reduce(self._others(logits), axis=1)
        return odds

    def _others(self, columns: Scores) -> Scores:
        return np.concatenate([columns[:, : self.flag], columns[:, self.flag + 1 :]], axis=1)


@dataclasses.dataclass(frozen=True)
class Rule:
    """The highest score wins, unless there is a `cutoff`. With `cuts`, each output says yes from its cut up."""

    cuts: tuple[float, ...] | None
    cutoff: Cutoff | None = None

    def leads(self, scores: Scores) -> Scores:
        """Scores of which the highest is the decision or, with `cuts`, the scores themselves."""
        return scores.astype(np.float64) if self.cutoff is None else self.cutoff.leads(scores)

    def least_margins(self, scores: Scores, tolerance: float) -> Scores:
        """For each decision, the largest margin that is too small to trust. Rounding grows with the scores' size."""
        level = (scores.max(axis=1, keepdims=True) if self.cuts is None else scores).astype(np.float64)
        least: Scores = tolerance * np.maximum(1, np.where(np.isfinite(level), abs(level) / 100, 0))
        return least

    def decide(
        self, scores: Scores, tolerance: float, least: Scores | None = None
    ) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
        """The decisions, one column unless there are several cut outputs, and which are too close to trust.

        Scores that were made from others come with the `least_margins` of those.
        """
        decisions = self.decisions(leads := self.leads(scores))
        with np.errstate(invalid="ignore"):
            if self.cuts is None:
                ranked = np.sort(leads, axis=1)
                margins = ranked[:, -1:] - ranked[:, -2:-1]
            else:
                margins = np.abs(leads - self.cuts)
            needed = self.least_margins(scores, tolerance) if least is None else least
            return decisions, ~(margins > needed) & (decisions != NO_DECISION)

    def decisions(self, leads: Scores) -> NDArray[np.int64]:
        if self.cuts is None and leads.shape[1] == 1:
            raise ValueError("the model gives one score for each text, so it needs thresholds=")
        if self.cuts is not None and len(self.cuts) not in (1, leads.shape[1]):
            raise ValueError(f"there are {len(self.cuts)} thresholds for a model with {leads.shape[1]} outputs")
        decisions = leads.argmax(axis=1)[:, None] if self.cuts is None else (leads >= self.cuts).astype(np.int64)
        decisions[np.isnan(leads).any(axis=1)] = NO_DECISION
        return decisions


def as_probability(value: Any, name: str) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not 0 < float(value) < 1:
        raise ValueError(f"{name} must lie between 0 and 1, such as {0.8 if name == 'cutoff' else 0.01}, not {value!r}")
    return float(value)


def as_cutoff(
    probability: Any, flag: Any, classes: tuple[str, ...] | None, backend: Backend, thresholds: Any = None
) -> Cutoff:
    probability = as_probability(probability, "cutoff")
    has_several = backend.problem_type == MULTI_LABEL and len(backend.classes or ()) > 1
    if thresholds is not None or has_several or backend.problem_type == REGRESSION:
        raise ValueError(
            "a cutoff is for a model that chooses one class, and thresholds are for a multi-label or regression "
            "model: give only the one that fits"
        )
    index, is_named = as_flag(flag, classes, "a cutoff")
    return Cutoff(index, probability, backend.gives_logits, is_named)


def as_flag(flag: Any, classes: tuple[str, ...] | None, purpose: str) -> Flag:
    if flag is None:
        if classes is not None and not _second_means_yes(classes):
            raise ValueError(
                f"{purpose} is for one of the model's classes, {reprlib.repr(list(classes))}: name it with flag= "
                "(--flag)"
            )
        return Flag(1, is_named=False)
    if classes is None:
        if isinstance(flag, str):
            raise ValueError(f"flag is {flag!r}, and the model's classes have no names: give classes=, or an index")
        return Flag(as_whole_number(flag, "flag", 0))
    (index,) = class_indices([flag], classes, "flag")
    return Flag(index)


def _second_means_yes(classes: tuple[str, ...]) -> bool:
    """Of two classes with real names, such as "abusive" and "ok", either may be the one to flag."""
    return classes in _NO_AND_YES or (len(classes) == 2 and classes[0] == f"not {classes[1]}")


def fewest_for_rate(rate: float) -> int:
    """How many harmless texts `cutoff_for_rate` needs."""
    return math.ceil(1 / rate - 1 - 1e-9)


def cutoff_for_rate(chances: Scores, rate: float) -> float:
    """A cutoff at which a new harmless text is flagged with a chance of at most `rate`, given these harmless ones'."""
    if not len(chances) or np.isnan(chances).any():
        raise ValueError("a cutoff is chosen on harmless texts: there are none, or their scores hold NaN")
    # A new text is as likely to fall into each of the gaps between these, of which there is one more than texts.
    allowed = math.floor(rate * (len(chances) + 1) + 1e-9) - 1
    if allowed < 0:
        raise ValueError(
            f"{len(chances):,} harmless texts cannot show a false-positive rate of {rate:g}: give "
            f"{fewest_for_rate(rate):,} or more, or ask for a higher rate"
        )
    highest_passed = float(np.sort(chances)[::-1][allowed])
    next_up = float(chances[chances > highest_passed].min(initial=1))
    # Clear of both, so that rounding cannot move either text across.
    cutoff = highest_passed + min((next_up - highest_passed) / 2, _CLEARANCE * (1 - highest_passed))
    if not highest_passed < cutoff < 1:
        raise ValueError(
            f"the model is certain of more than {rate:g} of the harmless texts, so no cutoff gives that rate"
        )
    return cutoff


def as_thresholds(thresholds: Any, outputs: tuple[str, ...] | None) -> tuple[float, ...]:
    """From one number, one for each output, or a mapping from the outputs' names."""
    if isinstance(thresholds, Mapping):
        if outputs is None or set(thresholds) != set(outputs):
            expected = "classes= must give those names" if outputs is None else f"the model's are {list(outputs)}"
            raise ValueError(f"thresholds names the classes {list(thresholds)}, and {expected}")
        thresholds = [thresholds[name] for name in outputs]
    values = [thresholds] if isinstance(thresholds, numbers.Real) else as_list(thresholds, "thresholds")
    if not values or not all(isinstance(value, numbers.Real) and np.isfinite(float(value)) for value in values):
        raise ValueError(f"thresholds must be finite numbers, not {thresholds!r}")
    if outputs is not None and len(values) not in (1, len(outputs)):
        raise ValueError(f"there are {len(values)} thresholds for a model with {len(outputs)} outputs")
    return tuple(map(float, values))


def cuts_for(backend: Backend, thresholds: tuple[float, ...] | None) -> tuple[float, ...] | None:
    """In the model's own units. Thresholds are on the sigmoid of a logit, and on any other score as it is."""
    problem, has_one = backend.problem_type, len(backend.classes or ()) == 1
    if thresholds is None:
        if has_one or problem in (MULTI_LABEL, REGRESSION):
            kind = "has one output" if has_one else f"is set up for {str(problem).replace('_', ' ')}"
            raise ValueError(
                f"the model {kind}, so its highest score is not its decision: give thresholds= (--thresholds), as 0.5"
            )
        return None
    if problem == SINGLE_LABEL:
        raise ValueError(
            "thresholds are for multi-label and one-logit models, and this one chooses one class of several"
        )
    if problem == REGRESSION or not backend.gives_logits:
        return thresholds
    if not all(0 < threshold < 1 for threshold in thresholds):
        raise ValueError(
            f"thresholds are probabilities for this model, between 0 and 1, not {list(thresholds)}: 0.5 is a logit or "
            "a margin of 0"
        )
    return tuple(float(np.log(threshold / (1 - threshold))) for threshold in thresholds)
