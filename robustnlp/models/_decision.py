"""From scores to decisions, and the one rule for when a margin is too small to trust."""

import dataclasses
import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from robustnlp._texts import as_list
from robustnlp.models._backend import Scores

NO_DECISION = -1


@dataclasses.dataclass(frozen=True)
class Rule:
    """The highest score wins or, with `cuts`, each output says yes from its cut up. One cut serves every output."""

    cuts: tuple[float, ...] | None

    def decide(self, scores: Scores, tolerance: float) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
        """The decisions, one column unless there are several cut outputs, and which are too close to trust."""
        scores = scores.astype(np.float64)
        with np.errstate(invalid="ignore"):
            if self.cuts is None:
                if scores.shape[1] == 1:
                    raise ValueError("the model gives one score for each text, so it needs thresholds=")
                ordered = np.sort(scores, axis=1)
                decisions, level, margins = scores.argmax(axis=1)[:, None], ordered[:, -1:], np.diff(ordered[:, -2:])
            else:
                if len(self.cuts) not in (1, scores.shape[1]):
                    raise ValueError(
                        f"there are {len(self.cuts)} thresholds for a model with {scores.shape[1]} outputs"
                    )
                decisions, level, margins = (scores >= self.cuts).astype(np.int64), scores, abs(scores - self.cuts)
            # Rounding grows with the size of the scores.
            needed = tolerance * np.maximum(1, np.nan_to_num(abs(level), posinf=0) / 100)
            broken = np.isnan(scores).any(axis=1, keepdims=True)
            return np.where(broken, NO_DECISION, decisions), ~(margins > needed) & ~broken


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


def transformer_rule(config: Any, thresholds: tuple[float, ...] | None) -> Rule:
    """Thresholds are on what a pipeline shows: the sigmoid of each logit, or a regression's own value."""
    problem = config.problem_type
    if thresholds is None:
        if config.num_labels == 1 or problem in ("multi_label_classification", "regression"):
            kind = "has one output" if config.num_labels == 1 else f"is set up for {problem.replace('_', ' ')}"
            raise ValueError(
                f"the model {kind}, so its highest score is not its decision: give thresholds= (--thresholds), as 0.5"
            )
        return Rule(None)
    if problem == "single_label_classification":
        raise ValueError(
            "thresholds are for multi-label and one-logit models, and this one chooses one class of several"
        )
    if problem == "regression":
        return Rule(thresholds)
    if not all(0 < threshold < 1 for threshold in thresholds):
        raise ValueError(f"thresholds are probabilities for this model, between 0 and 1, not {list(thresholds)}")
    return Rule(tuple(float(np.log(threshold / (1 - threshold))) for threshold in thresholds))
