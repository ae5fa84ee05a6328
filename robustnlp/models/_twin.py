"""Running a PyTorch model without changing it: on a twin that shares its weights, with dropout off."""

import collections
import contextlib
import copy
import functools
import os
import threading
import types
import warnings
from collections.abc import Iterator
from typing import Any

import torch
from torch import nn

_DICTIONARIES = (dict, collections.OrderedDict)
_PLAIN = (bool, int, float, str, type(None))
_borrowing = threading.RLock()
os.register_at_fork(before=_borrowing.acquire, after_in_parent=_borrowing.release, after_in_child=_borrowing.release)


class _NoTwin(Exception):
    """The model's `forward` is compiled, or is a closure, so a twin's would still run the original."""


def is_training(model: Any) -> bool:
    with _borrowing:  # Or a borrowed model would seem to be in evaluation mode.
        return isinstance(model, nn.Module) and any(module.training for module in model.modules())


@contextlib.contextmanager
def evaluating_twin(model: Any) -> Iterator[Any]:
    """Yield a new twin. What it does to itself, as when BigBird changes its kind of attention, goes with it."""
    try:
        twin = _Twinning(shares_tables=False).of(model)
    except _NoTwin:
        twin = None
    with torch.no_grad(), _borrowed(model) if twin is None else contextlib.nullcontext(twin) as chosen:
        yield chosen


def ready_to_serve(model: Any) -> Any:
    """The model or, if dropout is on, a twin. Moving that twin to another device moves the model too."""
    if not is_training(model):
        return model
    try:
        return _Twinning(shares_tables=True).of(model)
    except _NoTwin:
        warnings.warn("the model is in training mode: call its eval() before you serve it", stacklevel=3)
        return model


@contextlib.contextmanager
def _borrowed(model: nn.Module) -> Iterator[nn.Module]:
    with _borrowing:
        if training := [module for module in model.modules() if module.training]:
            warnings.warn(
                "the model is compiled or patched, and in training mode, so each call switches its dropout off and "
                "on again, one thread at a time: call its eval()",
                stacklevel=2,
            )
            try:
                for module in training:
                    module.training = False
                yield model
            finally:
                for module in training:
                    module.training = True
            return
    yield model


class _Twinning:
    """Copies modules and their tables of children, tensors and hooks. `copy.deepcopy` would take ten times as long."""

    def __init__(self, shares_tables: bool) -> None:
        self._shares_tables = shares_tables
        self._twins: dict[int, Any] = {}

    def of(self, value: Any) -> Any:
        kind = type(value)
        if kind in _DICTIONARIES:
            if self._shares_tables and not any(isinstance(item, nn.Module) for item in value.values()):
                return value
            return kind(zip(value, map(self.of, value.values()), strict=True)) if value else kind()
        if kind in _PLAIN:
            return value
        if isinstance(value, nn.Module):
            return self._twins[id(value)] if id(value) in self._twins else self._of_module(value)
        if kind is types.MethodType and isinstance(value.__self__, nn.Module):
            return types.MethodType(value.__func__, self.of(value.__self__))
        if kind is functools.partial and any(isinstance(argument, nn.Module) for argument in value.args):
            return functools.partial(value.func, *map(self.of, value.args), **value.keywords)
        if kind in (list, tuple) and value and isinstance(value[0], nn.Module):
            return kind(map(self.of, value))
        return value

    def _of_module(self, module: nn.Module) -> nn.Module:
        if isinstance(module, torch.jit.ScriptModule):
            raise _NoTwin
        self._twins[id(module)] = twin = object.__new__(type(module))
        own = vars(module).copy()
        vars(twin).update(zip(own, map(self.of, own.values()), strict=True), training=False)
        if "forward" in own and twin.forward is own["forward"]:
            raise _NoTwin
        if hasattr(config := own.get("config"), "to_dict") and not self._shares_tables:
            if id(config) not in self._twins:
                self._twins[id(config)] = copy.copy(config)
            vars(twin)["config"] = self._twins[id(config)]
        return twin
