"""What runs inside transformers' Trainer: the monitor, and a check of the flood level."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import transformers

from robustnlp.training._auto_flood import check_can_flood
from robustnlp.training._monitor import Monitor, rehearse
from robustnlp.training.adversaries._adversary import Adversary


class FloodCheck(transformers.TrainerCallback):
    def __init__(self, adversary: Adversary) -> None:
        self._adversary = adversary

    def on_train_begin(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        # A run that resumes may have chosen its level, or watched some epochs, before.
        if state.global_step == 0:
            check_can_flood(self._adversary.flood, state.num_train_epochs)


class MonitorCallback(transformers.TrainerCallback):
    def __init__(self, monitor: Monitor, log: Callable[[dict[str, float]], None]) -> None:
        self._monitor = monitor
        self._log = log
        self._recorded_step = 0

    def on_train_begin(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        rehearse(self._monitor, kwargs["model"])
        self._recorded_step = state.global_step
        if state.global_step == 0:  # A second train() or another trial must not end with the first one's weights.
            self._monitor.reset()

    def on_step_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        # An epoch's last step may save a checkpoint before on_epoch_end, and that checkpoint needs the epoch's record.
        if float(state.epoch).is_integer() or control.should_training_stop:
            self.on_epoch_end(args, state, control, **kwargs)

    def on_train_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        if self._monitor.best is not None:
            self._monitor.restore_best(kwargs["model"])

    def on_epoch_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        if state.global_step == self._recorded_step:
            return
        self._recorded_step = state.global_step
        record = self._monitor.record(kwargs["model"], state.epoch)
        # Logging clears this flag, and Trainer's own log of the step is still to come.
        should_log = control.should_log
        self._log(dict(record))
        control.should_log = should_log
        if args.should_save:
            folder = Path(args.output_dir)
            folder.mkdir(parents=True, exist_ok=True)
            self._monitor.save(folder / "curves.json")
            self._monitor.plot(folder / "curves.png")
