"""Running a monitor from Trainer's callbacks."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

import transformers
from torch import nn

from robustnlp.hf._checkpoints import Stateful
from robustnlp.training._collator import Collator


class EpochMonitor(Stateful, Protocol):
    """What Trainer uses of ``robustnlp.Monitor``, which belongs to a layer that this one does not import."""

    train: list[Any] | None
    held_out: list[Any] | None
    train_examples: int
    embedding: str | nn.Module | None
    collator: Collator | None

    @property
    def keep_best(self) -> str | None: ...
    @property
    def best(self) -> dict[str, float] | None: ...
    def record(self, model: nn.Module, epoch: float | None = None) -> dict[str, float]: ...
    def restore_best(self, model: nn.Module) -> None: ...
    def reset(self) -> None: ...
    def plot(self, path: Path) -> object: ...
    def save(self, path: Path) -> None: ...


class MonitorCallback(transformers.TrainerCallback):
    def __init__(self, monitor: EpochMonitor, log: Callable[[dict[str, float]], None]) -> None:
        self._monitor = monitor
        self._log = log
        self._recorded_step = 0

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._recorded_step = state.global_step
        if state.global_step == 0:  # A second train() or another trial must not end with the first one's weights.
            self._monitor.reset()

    def on_step_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        # An epoch's last step may save a checkpoint before on_epoch_end, and that checkpoint needs the epoch's record.
        if float(state.epoch).is_integer() or control.should_training_stop:
            self._record(args, state, control, kwargs["model"])

    def on_epoch_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self._record(args, state, control, kwargs["model"])

    def on_train_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        if self._monitor.best is not None:
            self._monitor.restore_best(kwargs["model"])

    def _record(self, args: Any, state: Any, control: Any, model: nn.Module) -> None:
        if state.global_step == self._recorded_step:
            return
        self._recorded_step = state.global_step
        record = self._monitor.record(model, state.epoch)
        # Logging clears this flag, and Trainer's own log of the step is still to come.
        should_log = control.should_log
        self._log(dict(record))
        control.should_log = should_log
        if args.should_save:
            folder = Path(args.output_dir)
            folder.mkdir(parents=True, exist_ok=True)
            self._monitor.save(folder / "curves.json")
            self._monitor.plot(folder / "curves.png")
