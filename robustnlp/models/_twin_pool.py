"""Twins that are used again. Making one takes a tenth as long as a small model's pass over a sentence."""

import contextlib
import itertools
import operator
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import torch

from robustnlp.models._first_token import skip_other_tokens
from robustnlp.models._twin import evaluating_twin

_MOST_IDLE = 64


class _Snapshot:
    """Tells whether any attribute, child, tensor or hook of a model has been set since it was taken."""

    def __init__(self, model: Any) -> None:
        self._places: list[Iterable[Any]] = []
        self._seen: set[int] = set()
        modules = list(model.modules())
        configs = {id(config): config for module in modules if hasattr(config := vars(module).get("config"), "to_dict")}
        owners = [*modules, *configs.values()]
        for owner in owners:
            self._watch(vars(owner))
        self._owners, self._kinds = owners, list(map(type, owners))
        self._values = list(itertools.chain.from_iterable(self._places))

    def still_holds(self) -> bool:
        now = list(itertools.chain.from_iterable(self._places))
        is_alike = len(now) == len(self._values) and all(map(operator.is_, now, self._values))
        return is_alike and list(map(type, self._owners)) == self._kinds

    def _watch(self, table: dict[Any, Any] | list[Any]) -> None:
        self._seen.add(id(table))
        self._places.append(values := table.values() if isinstance(table, dict) else table)
        for value in list(values):
            if isinstance(value, dict | list) and id(value) not in self._seen:
                self._watch(value)


class Lent(NamedTuple):
    model: Any
    """With dropout off."""
    parameters: list[torch.Tensor]
    is_standard: bool = False
    """Its code is known: it keeps no tensor that it makes, and with no mask it attends to every token."""


class TwinPool:
    """A twin is kept only while neither it nor the model has changed, so it answers as a new one would."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._idle: list[tuple[Lent, _Snapshot, _Snapshot]] = []

    @contextlib.contextmanager
    def lent(self) -> Iterator[Lent]:
        with contextlib.ExitStack() as stack:
            if (kept := self._take()) is not None:
                stack.enter_context(torch.no_grad())
            else:
                before, twin = _Snapshot(self._model), stack.enter_context(evaluating_twin(self._model))
                if twin is self._model:
                    yield Lent(twin, list(twin.parameters()))
                    return
                is_standard = skip_other_tokens(twin)
                kept = Lent(twin, list(twin.parameters()), is_standard), before, _Snapshot(twin)
            yield kept[0]
            if len(self._idle) < _MOST_IDLE and kept[2].still_holds():
                self._idle.append(kept)

    def _take(self) -> tuple[Lent, _Snapshot, _Snapshot] | None:
        try:
            kept = self._idle.pop()
        except IndexError:
            return None
        if kept[1].still_holds():
            return kept
        self._idle.clear()
        return None
