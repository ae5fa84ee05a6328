"""transformers' Trainer, with an adversary in place of its backward pass."""

import contextlib
import inspect
import itertools
import os
import random
import warnings
from collections.abc import Iterator, Sized
from typing import Any

import safetensors
import safetensors.torch
import torch
import transformers
from accelerate.utils.memory import clear_device_cache
from torch import Tensor, nn
from transformers.training_args import OptimizerNames

from robustnlp._files import replacing
from robustnlp.encoding._encoder import stages_of
from robustnlp.hf._callback import FloodCheck, MonitorCallback
from robustnlp.hf._shares import Share, Shares
from robustnlp.training._collator import Collator, TextCollator
from robustnlp.training._embedding import Perturb, checked_perturb
from robustnlp.training._monitor import Monitor, follow
from robustnlp.training._swap_collator import SwapCollator
from robustnlp.training._tasks import check_batch_labels
from robustnlp.training._torch_models import check_supported, refuse_data_parallel, refuse_sharding, without_members
from robustnlp.training._word_swaps import WordSwaps
from robustnlp.training._worst_case import WorstCase
from robustnlp.training.adversaries._adversary import Adversary
from robustnlp.training.adversaries._step import StepStatistics

_NOT_GIVEN: Any = object()


class Trainer(transformers.Trainer):
    """``transformers.Trainer`` that trains adversarially. Every other argument is the stock Trainer's.

    The logged ``loss`` is the raw task loss. Logs gain ``flooded`` and ``relative_norm``, from the process that writes
    them, and ``flood_level`` with ``flood="auto"``. Checkpoints gain the adversary's and the monitor's state.

    Each micro-batch counts by its share of the update's labels, so the update does not depend on how its examples are
    split over accumulation steps and ranks.

    Args:
        adversary: The training method. None trains plainly, for a baseline. `WorstCase` and `WordSwaps` take datasets
            of raw texts. Their collator is made from ``processing_class`` unless you give one. With `WorstCase` the
            saved tokenizer is defended.
        embedding: The word embeddings' name, as for ``Adversary.attach``.
        monitor: A ``Monitor``, run after each epoch. Its curves are written to ``output_dir``, and the weights that it
            keeps are put back when training ends.
        perturb: Marks the tokens of a batch that the adversary and the monitor perturb, as for ``Adversary.backward``.
    """

    def __init__(
        self,
        *args: Any,
        adversary: Adversary | None = _NOT_GIVEN,
        embedding: str | None = None,
        monitor: Monitor | None = None,
        perturb: Perturb | None = None,
        **kwargs: Any,
    ) -> None:
        if adversary is _NOT_GIVEN:
            warnings.warn("without adversary= this is plain training; adversary=None says so on purpose", stacklevel=2)
            adversary = None
        if adversary is not None and not isinstance(adversary, Adversary):
            raise ValueError(f"adversary= takes an Adversary, such as robustnlp.FreeLB(), not {adversary!r}")
        self.adversary, self.embedding, self.monitor = adversary, embedding, monitor
        self.perturb = checked_perturb(perturb)
        given = inspect.signature(super().__init__).bind(*args, **kwargs).arguments
        if adversary is not None and given.get("args") is not None:
            _check_arguments(given["args"])
        super().__init__(**_with_collator(adversary, given))
        self._shares = Shares(self)
        self._attached_to: nn.Module | None = None
        self._unlogged: list[StepStatistics] = []
        if adversary is not None:
            self._check_setup()
            self.add_callback(FloodCheck(adversary))
        if monitor is not None:
            self._set_up(monitor)

    def create_optimizer(self, *args: Any, **kwargs: Any) -> torch.optim.Optimizer:
        optimizer = super().create_optimizer(*args, **kwargs)
        self._attach(self.model)
        return optimizer

    def get_batch_samples(self, *args: Any, **kwargs: Any) -> tuple[list[Any], Tensor | int | None]:
        batches, count = super().get_batch_samples(*args, **kwargs)
        if not self._scales_as_stock():
            self._shares.start_update([without_members(batch) for batch in batches], self._uses_the_models_loss())
        return batches, count

    def training_step(
        self, model: nn.Module, inputs: dict[str, Any], num_items_in_batch: Tensor | int | None = None
    ) -> Tensor:
        if self._scales_as_stock():
            return super().training_step(model, without_members(inputs), num_items_in_batch)
        share = self._shares.of(inputs, num_items_in_batch)
        with self._as_the_only_device():
            if self.adversary is not None:
                loss = self._adversarial_step(self.adversary, model, inputs, share)
            else:
                with _setting(self, current_gradient_accumulation_steps=share.divisor, loss_is_scaled_for_ga=False):
                    loss = super().training_step(model, without_members(inputs), share.count)
        # The mean over no labels is NaN, with a gradient of zero.
        return torch.zeros_like(loss) if share.is_empty else loss

    def prediction_step(self, model: nn.Module, inputs: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        with contextlib.nullcontext() if self._scales_as_stock() else self._as_the_only_device():
            return super().prediction_step(model, without_members(inputs), *args, **kwargs)

    def log(self, logs: dict[str, float], start_time: float | None = None) -> None:
        if "loss" in logs and self._unlogged:
            for name in ("flooded", "relative_norm"):
                logs[name] = sum(getattr(step, name) for step in self._unlogged) / len(self._unlogged)
            if self.adversary is not None and self.adversary.flood == "auto":
                logs["flood_level"] = self._unlogged[-1].flood_level
            self._unlogged.clear()
        super().log(logs, start_time)

    def _remove_unused_columns(self, dataset: Any, description: str | None = None) -> Any:
        if isinstance(self.data_collator, TextCollator):  # It reads raw texts, which the model does not take.
            return dataset
        return super()._remove_unused_columns(dataset, description)

    def _get_collator_with_removed_columns(self, data_collator: Any, description: str | None = None) -> Any:
        if isinstance(data_collator, TextCollator):
            return data_collator
        return super()._get_collator_with_removed_columns(data_collator, description)

    def _get_train_sampler(self, train_dataset: Any = None) -> Any:
        return super()._get_train_sampler(
            self._sortable(self.train_dataset if train_dataset is None else train_dataset)
        )

    def _get_eval_sampler(self, eval_dataset: Any) -> Any:
        return super()._get_eval_sampler(self._sortable(eval_dataset))

    def _sortable(self, dataset: Any) -> Any:
        """The stock samplers read lengths from token ids, which raw texts lack: they get a stand-in that has some."""
        by_length = self.args.train_sampling_strategy in ("group_by_length", "batch_rebalance")
        has_lengths = self.args.length_column_name in (getattr(dataset, "column_names", None) or ())
        if (
            not (by_length and isinstance(self.data_collator, TextCollator) and isinstance(dataset, Sized))
            or has_lengths
        ):
            return dataset
        name, rows = self.data_collator.tokenizer.model_input_names[0], range(len(dataset))
        return [{name: range(self.data_collator.length(dataset[row]))} for row in rows]  # type: ignore[index]

    def _adversarial_step(self, adversary: Adversary, model: nn.Module, inputs: dict[str, Any], share: Share) -> Tensor:
        if model is not self._attached_to:
            self._attach(model)
        model.train()
        if callable(start_training := getattr(self.optimizer, "train", None)):  # Schedule-free optimisers have modes.
            start_training()

        is_own_loss = self._uses_the_models_loss()
        if is_own_loss and not share.counts_the_terms:  # The adversary checks them only if it calls the model itself.
            check_batch_labels(model, inputs)

        def mean_loss(model: nn.Module, inputs: dict[str, Any]) -> Any:
            with self.compute_loss_context_manager():
                return self.compute_loss(model, inputs, num_items_in_batch=share.count)

        statistics = adversary.backward(
            self._prepare_inputs(inputs),
            backward=self.accelerator.backward,
            # Accelerator.backward divides by a count of its own, which Trainer leaves at 1.
            accumulate=share.divisor,
            compute_loss=None if is_own_loss and share.counts_the_terms else mean_loss,
            # A subclass may have overridden backward() without this argument.
            **({} if self.perturb is None else dict[str, Any](perturb=self.perturb)),
        )
        if not share.is_empty:
            self._unlogged.append(statistics)
        every = self.args.torch_empty_cache_steps
        if every is not None and self.state.global_step % every == 0:
            clear_device_cache()
        return torch.tensor(statistics.loss / share.divisor, device=self.args.device)

    def _scales_as_stock(self) -> bool:
        """Where the loss is not one batch's mean. An adversary is refused in these set-ups."""
        return self.adversary is None and (bool(self.loss_is_scaled_for_ga) or self._splits_sequences_or_layers())

    def _splits_sequences_or_layers(self) -> bool:
        return self.get_tp_size() * self.get_cp_size() * self.get_sp_size() > 1

    def _as_the_only_device(self) -> contextlib.AbstractContextManager[None]:
        """Or the stock ``compute_loss`` multiplies by the number of ranks, even a loss that is already a mean."""
        return _setting(self.args, average_tokens_across_devices=False)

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

    def _check_setup(self) -> None:
        """`accelerate launch` can turn these on without TrainingArguments, so only the built Trainer knows of them."""
        if self.is_deepspeed_enabled or self.is_fsdp_enabled:
            raise refuse_sharding("DeepSpeed" if self.is_deepspeed_enabled else "FSDP")
        if self._splits_sequences_or_layers():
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
        monitor.perturb = monitor.perturb or self.perturb
        if monitor.collator is None and monitor.held_out is None and isinstance(self.data_collator, Collator):
            monitor.collator = self.data_collator
        if monitor.train is None and monitor.held_out is None:
            follow(monitor, self.adversary)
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
        attack = None if self.monitor is None else self.monitor.attack
        if isinstance(attack, WordSwaps) and isinstance(collate, SwapCollator):
            collate = collate.with_synonyms(attack.synonyms, attack.candidates)
        size = self.args.per_device_eval_batch_size
        # A collator may mask at random, and watching a run must not change it.
        with torch.random.fork_rng(devices=[]):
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


@contextlib.contextmanager
def _setting(owner: object, **values: object) -> Iterator[None]:
    before = {name: getattr(owner, name) for name in values}
    try:
        for name, value in values.items():
            setattr(owner, name, value)
        yield
    finally:
        for name, value in before.items():
            setattr(owner, name, value)


def _with_collator(adversary: Adversary | None, given: dict[str, Any]) -> dict[str, Any]:
    """Puts the collator's tokenizer in the stock Trainer's arguments too, or it could save an undefended model."""
    collator, tokenizer = given.get("data_collator"), given.get("processing_class")
    own: TextCollator
    if isinstance(collator, TextCollator):
        own = collator
    elif isinstance(adversary, WorstCase | WordSwaps):
        if tokenizer is None:
            raise ValueError(f"{type(adversary).__name__} needs the tokenizer: give processing_class=tokenizer")
        own = adversary.collator(tokenizer)
    else:
        return given
    if isinstance(own, Collator) and (given.get("args") is None or given["args"].save_strategy != "no"):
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
