"""Running a PyTorch model without changing it: on a twin that shares its weights, with dropout off."""

import collections
import contextlib
import copy
import functools
import inspect
import operator
import threading
import types
import warnings
import weakref
from collections.abc import Iterator
from typing import Any

import torch
from torch import nn

from robustnlp._platform import after_fork

_DICTIONARIES = (dict, collections.OrderedDict)
_DEEPEST_WRAPPING = 8
# After training in mixed precision, accelerate leaves autocast around `forward`, and keeps the plain one here.
_PLAIN_FORWARD = "_original_forward"
_PLAIN = (bool, int, float, str, type(None))
# Their hooks and wrappers work on the module that they are handed.
_LIBRARIES = ("torch", "transformers", "accelerate", "peft", "builtins", "math", "operator", "_operator")
_locks: weakref.WeakKeyDictionary[nn.Module, threading.RLock] = weakref.WeakKeyDictionary()
after_fork(_locks.clear)


class _NoTwin(Exception):
    """The model holds code that may refer to it, such as a hook or a lambda. A twin would run that code too."""


def is_training(model: Any) -> bool:
    if not isinstance(model, nn.Module):
        return False
    with _lock_of(model):  # Or a borrowed model would seem to be in evaluation mode.
        return any(module.training for module in model.modules())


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
    """The model or, if dropout or autocast is on, a twin. Moving that twin to another device moves the model too."""
    if not is_training(model) and _PLAIN_FORWARD not in vars(model):
        return model
    try:
        twin = _Twinning(shares_tables=True).of(model)
    except _NoTwin:
        warnings.warn(
            "the model is still set up for training: serve the folder that the classifier saves", stacklevel=3
        )
        return model
    warnings.warn(
        "the model is still set up for training, so this is a twin with its weights and no dropout or autocast: to "
        "train the model or change its layers, use your own reference to it",
        stacklevel=3,
    )
    return twin


def _lock_of(model: nn.Module) -> threading.RLock:
    return _locks.setdefault(model, threading.RLock())


@contextlib.contextmanager
def _borrowed(model: nn.Module) -> Iterator[nn.Module]:
    """The model itself, for one thread at a time, as its hooks may keep what they see."""
    with _lock_of(model):
        if training := [module for module in model.modules() if module.training]:
            warnings.warn(
                "the model is in training mode, and is compiled or has hooks or functions of yours, so each call "
                "switches its dropout off and on again: call its eval()",
                stacklevel=2,
            )
        wrapped = {module: module.forward for module in model.modules() if _PLAIN_FORWARD in vars(module)}
        try:
            for module in training:
                module.training = False
            for module in wrapped:
                module.forward = vars(module)[_PLAIN_FORWARD]
            yield model
        finally:
            for module, forward in wrapped.items():
                module.forward = forward
            for module in training:
                module.training = True


def _may_refer_to_a_module(code: Any, depth: int = 0) -> bool:
    """Only a library's own code is trusted not to, and only if it has captured none."""
    if isinstance(code, nn.Module) or depth > _DEEPEST_WRAPPING:
        return True
    if isinstance(code, type) or not callable(code):
        return False
    if isinstance(code, functools.partial):
        held = [code.func, *code.args, *code.keywords.values()]
    elif isinstance(code, types.MethodType):
        held = [code.__func__, code.__self__]
    elif (getattr(code, "__module__", None) or type(code).__module__).partition(".")[0] not in _LIBRARIES:
        return True
    else:
        held = list(inspect.getclosurevars(code).nonlocals.values()) if inspect.isfunction(code) else []
    return any(_may_refer_to_a_module(value, depth + 1) for value in held if value is not code)


class _Twinning:
    """Copies modules and their tables of children, tensors and hooks. `copy.deepcopy` would take ten times as long."""

    def __init__(self, shares_tables: bool) -> None:
        self._shares_tables = shares_tables
        self._twins: dict[int, Any] = {}

    def of(self, value: Any) -> Any:
        kind = type(value)
        if kind in _DICTIONARIES:
            table = kind(zip(value, map(self.of, value.values()), strict=True)) if value else kind()
            is_alike = self._shares_tables and all(map(operator.is_, table.values(), value.values()))
            return value if is_alike else table
        if kind in _PLAIN:
            return value
        if isinstance(value, nn.Module):
            return self._twins[id(value)] if id(value) in self._twins else self._of_module(value)
        if kind is types.MethodType and isinstance(value.__self__, nn.Module):
            is_own = value.__func__ is getattr(type(value.__self__), value.__name__, None)
            return types.MethodType(value.__func__ if is_own else self.of(value.__func__), self.of(value.__self__))
        if kind is functools.partial and any(isinstance(argument, nn.Module) for argument in value.args):
            return functools.partial(self.of(value.func), *map(self.of, value.args), **self.of(value.keywords))
        if kind in (list, tuple) and any(map(callable, value)):
            return kind(map(self.of, value))
        if callable(value) and _may_refer_to_a_module(value):
            raise _NoTwin
        return value

    def _of_module(self, module: nn.Module) -> nn.Module:
        if isinstance(module, torch.jit.ScriptModule):
            raise _NoTwin
        self._twins[id(module)] = twin = object.__new__(type(module))
        own = vars(module).copy()
        if _PLAIN_FORWARD in own:
            own["forward"] = own.pop(_PLAIN_FORWARD)
        vars(twin).update(zip(own, map(self.of, own.values()), strict=True), training=False)
        if hasattr(config := own.get("config"), "to_dict") and not self._shares_tables:
            if id(config) not in self._twins:
                self._twins[id(config)] = copy.copy(config)
            vars(twin)["config"] = self._twins[id(config)]
        return twin
