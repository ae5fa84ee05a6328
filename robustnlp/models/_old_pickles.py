"""Classifiers that releases 5a13cd1 and 2cb1234 pickled."""

import math
from typing import Any

from robustnlp.models._backend import Backend, Estimator
from robustnlp.models._scikit_learn import ScikitLearnBackend
from robustnlp.models._scorer import Scorer
from robustnlp.models._settings import Settings

_FIELDS = ("backend", "rule", "classes", "tolerance", "encoder", "corrector")


def is_old(state: dict[str, Any]) -> bool:
    return "_thresholds" in state


def updated(state: dict[str, Any]) -> dict[str, Any]:
    """A classifier's attributes as they are today."""
    old = vars(state.pop("_scorer")) if "_scorer" in state else {name: state.pop(f"_{name}") for name in _FIELDS}
    state = {name: value for name, value in state.items() if name not in ("_model", "_tokenizer")}
    backend, rule, windows = old["backend"], old["rule"], old.get("windows")
    settings = Settings(old["classes"], state.pop("_thresholds"), tolerance=old["tolerance"])
    settings = settings.describing(rule, windows).from_an_earlier_release()
    if isinstance(function := vars(backend).get("_function"), Estimator):
        backend, settings = _of_scikit_learn(vars(function), vars(backend)["_batch_size"], settings)
    elif function is not None:
        backend.model = function
    return state | {"_scorer": Scorer(backend, settings, rule, windows, old["encoder"], old["corrector"])}


def _of_scikit_learn(old: dict[str, Any], batch_size: int, settings: Settings) -> tuple[Backend, Settings]:
    """That release read a support vector machine's margins under every rule, and put thresholds on margins."""
    backend = ScikitLearnBackend(old["_estimator"], batch_size).for_rule(settings.rule_kind)
    if not old["gives_margins"] or settings.rule_kind == "highest":
        return backend, settings
    thresholds = settings.thresholds and tuple((1 + math.tanh(margin / 2)) / 2 for margin in settings.thresholds)
    return backend.with_margins_only(), settings.replace(thresholds=thresholds)
