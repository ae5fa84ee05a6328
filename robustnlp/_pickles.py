"""Opens the pickles of earlier releases, which name modules that have since moved."""

import importlib
import importlib.abc
import importlib.machinery
import sys
import types
from typing import Any

# Each module that is gone, and where the classes and functions that a pickle can name in it are now.
_MOVED: dict[str, tuple[str, ...]] = {
    "attacks._attack": ("evaluation._attack",),
    "attacks._beam": ("evaluation.attacks._beam",),
    "attacks._charmer": ("evaluation.attacks._charmer",),
    "attacks._deepwordbug": ("evaluation.attacks._deepwordbug",),
    "attacks._interface": ("evaluation.attacks._interface",),
    "attacks._pretrained": ("evaluation.attacks._text_encoder",),
    "attacks._synonyms": ("_synonyms",),
    "attacks._tagger": ("evaluation.attacks._textfooler",),
    "attacks._textattack": ("evaluation.attacks._textattack",),
    "attacks._textfooler": ("evaluation.attacks._textfooler",),
    "baselines._file": ("baselines._scrnn",),
    "baselines._network": ("baselines._scrnn_network",),
    "certification._certify": ("evaluation._certify",),
    "classifier._backend": ("models._backend",),
    "classifier._classifier": ("models._classifier",),
    "classifier._decision": ("models._decision",),
    "classifier._defended": ("models.serving._defended",),
    "classifier._transformer": ("models._transformer",),
    "data._read": ("data._dataset",),
    "encoding._decoder": ("encoding.decoders._decoder",),
    "encoding._explanation": ("encoding._inspection",),
    "encoding._listed_reach": ("encoding._reach",),
    "encoding._objective": ("encoding._inspection",),
    "evaluation.attacks._synonyms": ("_synonyms",),
    "hf._monitoring": ("hf._trainer",),
    "results._attack": ("results._result", "results._statistics"),
    "results._attack_example": ("results._examples",),
    "results._certification": ("results._result",),
    "results._example": ("results._examples",),
    "training._adversary": ("training.adversaries._adversary",),
    "training._batches": ("training._robust_loss",),
    "training._critic": ("training.adversaries._infobert",),
    "training._distributed": ("training.adversaries._step",),
    "training._evaluation": ("training._robust_loss",),
    "training._features": ("training.adversaries._infobert",),
    "training._infobert": ("training.adversaries._infobert",),
    "training._methods": ("training.adversaries._methods",),
    "training._settings": ("training._ascent",),
    "training._smart": ("training.adversaries._methods",),
    "training._step": ("training.adversaries._step",),
    "training._tavat": ("training.adversaries._tavat",),
    "workflows._monitor": ("training._monitor",),
}
# Classes that have another name now.
_RENAMED = {"EditReach": "Reach"}


class _MovedModules(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def find_spec(self, fullname: str, path: Any, target: Any = None) -> importlib.machinery.ModuleSpec | None:
        is_ours = any(f"robustnlp.{old}.".startswith(f"{fullname}.") for old in _MOVED)
        return importlib.machinery.ModuleSpec(fullname, self, is_package=True) if is_ours else None

    def exec_module(self, module: types.ModuleType) -> None:
        for new in _MOVED.get(module.__name__.removeprefix("robustnlp."), ()):
            names = vars(importlib.import_module(f"robustnlp.{new}"))
            vars(module).update({name: value for name, value in names.items() if not name.startswith("_")})
            vars(module).update({old: names[name] for old, name in _RENAMED.items() if name in names})


def find_moved_modules() -> None:
    """It comes last among the finders, so it is asked only about modules that do not exist."""
    sys.meta_path.append(_MovedModules())
