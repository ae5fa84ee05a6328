"""transformers' Trainer, with an adversary in place of its backward pass."""

import inspect
import itertools
import os
import random
import warnings
from collections.abc import Callable, Sized
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
import transformers
from torch import Tensor, nn
from transformers.training_args import OptimizerNames

from robustnlp._files import replacing
from robustnlp.encoding._encoder import stages_of
from robustnlp.training._collator import Collator
from robustnlp.training._flood import IGNORED_LABEL
from robustnlp.training._monitor import Monitor
from robustnlp.training._torch_models import check_supported, refuse_data_parallel, refuse_sharding, without_members
from robustnlp.training._worst_case import WorstCase
from robustnlp.training.adversaries._adversary import Adversary
from robustnlp.training.adversaries._step import StepStatistics

_NOT_GIVEN: Any = object()


class Trainer(transformers.Trainer):
    """``transformers.Trainer`` that trains adversarially. Every other argument is the stock Trainer's.

    The logged ``loss`` is the raw task loss. Logs gain ``flooded`` and ``relative_norm``, from the process that writes
    them, and checkpoints gain the adversary's and the monitor's state.

    Args:
        adversary: The training method. None trains plainly, for a baseline. `WorstCase` takes datasets of raw texts.
            Its collator is made from ``processing_class`` unless you give one, and the saved tokenizer is defended.
        embedding: The word embeddings' name, as for ``Adversary.attach``.
        monitor: A ``Monitor``, run after each epoch. Its curves are written to ``output_dir``, and the weights that it
            keeps are put back when training ends.
    """

    def __init__(
        self,
        *args: Any,
        adversary: Adversary | None = _NOT_GIVEN,
        embedding: str | None = None,
        monitor: Monitor | None = None,
        **kwargs: Any,
    ) -> None:
        if adversary is _NOT_GIVEN:
            warnings.warn("without adversary= this is plain training; adversary=None says so on purpose", stacklevel=2)
            adversary = None
        if adversary is not None and not isinstance(adversary, Adversary):
            raise ValueError(f"adversary= takes an Adversary, such as robustnlp.FreeLB(), not {adversary!r}")
        self.adversary, self.embedding, self.monitor = adversary, embedding, monitor
        given = inspect.signature(super().__init__).bind(*args, **kwargs).arguments
        if adversary is not None and given.get("args") is not None:
            _check_arguments(given["args"])
        super().__init__(**_with_defence(adversary, given))
        # A classifier's forward takes **kwargs, from which the stock Trainer concludes that its loss is already divided
        # by the accumulation count. BERT's and most others' is not, and flooding needs the plain mean in any case.
        self.model_accepts_loss_kwargs = False
        self._attached_to: nn.Module | None = None
        self._unlogged: list[StepStatistics] = []
        if adversary is not None:
            self._check_setup()
        if monitor is not None:
            self._set_up(monitor)

    def create_optimizer(self, *args: Any, **kwargs: Any) -> torch.optim.Optimizer:
        optimizer = super().create_optimizer(*args, **kwargs)
        self._attach(self.model)
        return optimizer

    def training_step(
        self, model: nn.Module, inputs: dict[str, Any], num_items_in_batch: Tensor | int | None = None
    ) -> Tensor:
        if self.adversary is None:
            return super().training_step(model, without_members(inputs), num_items_in_batch)
        if model is not self._attached_to:
            self._attach(model)
        model.train()
        if callable(start_training := getattr(self.optimizer, "train", None)):  # Schedule-free optimisers have modes.
            start_training()

        accumulate = self.current_gradient_accumulation_steps
        statistics = self.adversary.backward(
            self._prepare_inputs(inputs),
            backward=self.accelerator.backward,
            # Accelerator.backward divides by a count of its own, which Trainer leaves at 1.
            accumulate=accumulate,
            compute_loss=None if self._uses_the_models_loss() else self._mean_loss,
        )
        self._unlogged.append(statistics)
        return torch.tensor(statistics.loss / accumulate, device=self.args.device)

    def prediction_step(self, model: nn.Module, inputs: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        return super().prediction_step(model, without_members(inputs), *args, **kwargs)

    def log(self, logs: dict[str, float], start_time: float | None = None) -> None:
        if "loss" in logs and self._unlogged:
            for name in ("flooded", "relative_norm"):
                logs[name] = sum(getattr(step, name) for step in self._unlogged) / len(self._unlogged)
            self._unlogged.clear()
        super().log(logs, start_time)

    def _remove_unused_columns(self, dataset: Any, description: str | None = None) -> Any:
        if isinstance(self.data_collator, Collator):  # It reads raw texts, which the model does not take.
            return dataset
        return super()._remove_unused_columns(dataset, description)

    def _get_collator_with_removed_columns(self, data_collator: Any, description: str | None = None) -> Any:
        if isinstance(data_collator, Collator):
            return data_collator
        return super()._get_collator_with_removed_columns(data_collator, description)

    def _attach(self, model: Any) -> None:
        if self.adversary is not None:
            self.adversary.attach(model, self.optimizer, embedding=self.embedding)
            self._attached_to = model

    def _uses_the_models_loss(self) -> bool:
        stock = transformers.Trainer
        return (
            getattr(self.compute_loss, "__func__", None) is stock.compute_loss
            and self.label_smoother is None
            and self.compute_loss_func is None
            and type(self).compute_loss_context_manager is stock.compute_loss_context_manager
        )

    def _mean_loss(self, model: nn.Module, inputs: dict[str, Any]) -> Any:
        """``compute_loss`` as if this micro-batch were the whole batch, on the only device."""
        counted = self.compute_loss_func is not None and "labels" in inputs
        count = inputs["labels"].ne(IGNORED_LABEL).sum() if counted else None
        across_devices, self.args.average_tokens_across_devices = self.args.average_tokens_across_devices, False
        try:
            with self.compute_loss_context_manager():
                return self.compute_loss(model, inputs, num_items_in_batch=count)
        finally:
            self.args.average_tokens_across_devices = across_devices

    def _check_setup(self) -> None:
        """`accelerate launch` can turn these on without TrainingArguments, so only the built Trainer knows of them."""
        if self.is_deepspeed_enabled or self.is_fsdp_enabled:
            raise refuse_sharding("DeepSpeed" if self.is_deepspeed_enabled else "FSDP")
        if self.get_tp_size() * self.get_cp_size() * self.get_sp_size() > 1:
            raise refuse_sharding("tensor, context or sequence parallelism")
        if self.args.n_gpu > 1:
            raise refuse_data_parallel()
        if self.loss_is_scaled_for_ga:
            raise ValueError("flooding needs each batch's mean loss: return it, and unset loss_is_scaled_for_ga")
        check_supported(self.model)

    def _set_up(self, monitor: Monitor) -> None:
        if monitor.keep_best is not None and self.args.load_best_model_at_end:
            raise ValueError(
                "two choices of the best model: drop load_best_model_at_end, or use Monitor(keep_best=None)"
            )
        monitor.embedding = monitor.embedding or self.embedding
        if monitor.collator is None and monitor.held_out is None and isinstance(self.data_collator, Collator):
            monitor.collator = self.data_collator
        if monitor.train is None:
            monitor.train = self._monitored("train_dataset", monitor.train_examples)
        if monitor.held_out is None:
            monitor.held_out = self._monitored("eval_dataset", None)
        self.add_callback(MonitorCallback(monitor, self.log))

    def _monitored(self, name: str, limit: int | None) -> list[Any]:
        """Batches that are the same on every rank and after resuming, so that all of them keep the same epoch."""
        dataset = getattr(self, name)
        if dataset is None or isinstance(dataset, dict):
            raise ValueError(f"the monitor needs one {name}, or its own loaders: Monitor(train, held_out)")
        if isinstance(dataset, torch.utils.data.IterableDataset) or not isinstance(dataset, Sized):
            examples = list(itertools.islice(dataset, limit))
        else:
            rows = random.Random(0).sample(range(len(dataset)), min(limit or len(dataset), len(dataset)))
            examples = [getattr(self, name)[row] for row in sorted(rows)]
        collate = self._get_collator_with_removed_columns(self.data_collator, "monitoring")
        size = self.args.per_device_eval_batch_size
        return [collate(examples[start : start + size]) for start in range(0, len(examples), size)]

    def _stateful(self) -> dict[str, Adversary | Monitor]:
        parts: dict[str, Adversary | Monitor | None] = {"adversary": self.adversary, "monitor": self.monitor}
        return {f"{name}.safetensors": part for name, part in parts.items() if part is not None}

    def _save_optimizer_and_scheduler(self, output_dir: str) -> None:
        super()._save_optimizer_and_scheduler(output_dir)
        if self.args.should_save:
            for name, part in self._stateful().items():
                save_state(part, os.path.join(output_dir, name))

    def _load_optimizer_and_scheduler(self, checkpoint: str | None) -> None:
        if checkpoint is not None:
            self._attach(self.model_wrapped)
            for name, part in self._stateful().items():
                load_state(part, os.path.join(checkpoint, name))
        super()._load_optimizer_and_scheduler(checkpoint)


def _with_defence(adversary: Adversary | None, given: dict[str, Any]) -> dict[str, Any]:
    """Puts the defended tokenizer in the stock Trainer's arguments, or it would save an undefended model."""
    collator, tokenizer = given.get("data_collator"), given.get("processing_class")
    if isinstance(adversary, WorstCase) and not isinstance(collator, Collator):
        if tokenizer is None:
            raise ValueError("WorstCase needs the tokenizer: give processing_class=tokenizer")
        own = adversary.collator(tokenizer)
    elif isinstance(collator, Collator):
        own = collator
    else:
        return given
    if given.get("args") is None or given["args"].save_strategy != "no":
        stages_of(own.encoder).check_savable()
    return given | {"data_collator": collator or own, "processing_class": own.tokenizer}


def _check_arguments(arguments: transformers.TrainingArguments) -> None:
    if arguments.deepspeed or arguments.fsdp:
        raise refuse_sharding("DeepSpeed" if arguments.deepspeed else "FSDP")
    name = OptimizerNames(arguments.optim).value
    if "lomo" in name or "layerwise" in name:
        raise ValueError(
            f"optim={name!r} updates weights during each backward pass, and an adversary makes several: use AdamW"
        )


class MonitorCallback(transformers.TrainerCallback):
    def __init__(self, monitor: Monitor, log: Callable[[dict[str, float]], None]) -> None:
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


def save_state(owner: Adversary | Monitor, path: str) -> None:
    with replacing(path) as stream:
        stream.write(safetensors.torch.save(owner.state_dict()))


def load_state(owner: Adversary | Monitor, path: str) -> None:
    if not os.path.exists(path):
        if owner.state_dict().keys() == {"format_version"}:
            return
        raise ValueError(
            f"{path} is missing, so {type(owner).__name__} cannot resume: the checkpoint was saved without it, or with "
            "save_only_model. To start afresh from its weights, load them with from_pretrained"
        )
    try:
        owner.load_state_dict(safetensors.torch.load_file(path))
    except (safetensors.SafetensorError, ValueError) as error:
        raise ValueError(f"cannot resume from {path}: {error}") from error
