"""Opens the pickles of earlier releases, which name modules that have since moved."""

import importlib
import importlib.abc
import importlib.machinery
import sys
import types
from typing import Any

# Each module that is gone, and where the classes and functions that a pickle can name in it are now.
_MOVED: dict[str, tuple[str, ...]] = {}


class _MovedModules(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def find_spec(self, fullname: str, path: Any, target: Any = None) -> importlib.machinery.ModuleSpec | None:
        is_ours = any(f"robustnlp.{old}.".startswith(f"{fullname}.") for old in _MOVED)
        return importlib.machinery.ModuleSpec(fullname, self, is_package=True) if is_ours else None

    def exec_module(self, module: types.ModuleType) -> None:
        for new in _MOVED.get(module.__name__.removeprefix("robustnlp."), ()):
            names = vars(importlib.import_module(f"robustnlp.{new}"))
            vars(module).update({name: value for name, value in names.items() if not name.startswith("_")})


def find_moved_modules() -> None:
    """It comes last among the finders, so it is asked only about modules that do not exist."""
    sys.meta_path.append(_MovedModules())
