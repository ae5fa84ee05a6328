"""Fine-tuning a Hugging Face classifier with an adversary, under the monitor."""

import math
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from tqdm import tqdm

from robustnlp._texts import as_whole_number
from robustnlp.training._monitor import Monitor
from robustnlp.training._robust_loss import robust_loss
from robustnlp.training._settings import magnitude
from robustnlp.training.adversaries._adversary import Adversary
from robustnlp.training.adversaries._methods import PGD
from robustnlp.workflows._rows import Rows

_WARM_UP_SHARE = 0.1
_WEIGHT_DECAY = 0.01
_LARGEST_GRADIENT_NORM = 1.0
# Wider models want smaller steps. This gives 8e-5 at a width of 384, 4e-5 at 768 and 3e-5 at 1,024.
_LEARNING_RATE_TIMES_WIDTH = 0.03


@dataclass(frozen=True)
class Recipe:
    epochs: int
    batch_size: int
    learning_rate: float | None
    bf16: bool
    seed: int
    progress: bool = True

    def __post_init__(self) -> None:
        as_whole_number(self.epochs, "the number of epochs", 1)
        as_whole_number(self.batch_size, "the batch size", 1)
        if as_whole_number(self.seed, "the seed", 0) >= 2**63:
            raise ValueError("the seed must be below 2**63")
        if self.learning_rate is not None and magnitude("the learning rate", self.learning_rate) == 0:
            raise ValueError("the learning rate must be above zero")


def fine_tune(
    model: Any,
    data: Rows,
    rows: Sequence[int],
    adversary: Adversary,
    monitor: Monitor,
    recipe: Recipe,
    after_epoch: Callable[[dict[str, float]], object],
) -> None:
    """Train on these rows with AdamW, a linear warm-up and decay, and clipping. The model is left at its last epoch."""
    steps_per_epoch = math.ceil(len(rows) / recipe.batch_size)
    optimizer, scheduler = _optimization(model, recipe, steps_per_epoch * recipe.epochs)
    adversary.attach(model, optimizer, embedding=monitor.embedding)
    if monitor.attack is not None:
        # Plain training would meet a wrong embedding only when the monitor attacks, a whole epoch later.
        robust_loss(model, [data.batch(rows[:1])], PGD(steps=1), embedding=monitor.embedding)
    generator = random.Random(recipe.seed)
    model.train()
    for epoch in range(1, recipe.epochs + 1):
        groups = data.shuffled_groups(rows, recipe.batch_size, generator)
        statistics = []
        with tqdm(
            groups,
            f"epoch {epoch}/{recipe.epochs}",
            leave=False,
            disable=None if recipe.progress else True,
            unit="batch",
        ) as progress:
            for group in progress:
                batch = {name: value.to(model.device) for name, value in data.batch(group).items()}
                with torch.autocast(model.device.type, torch.bfloat16, enabled=recipe.bf16):
                    statistics.append(adversary.backward(batch))
                norm = torch.nn.utils.clip_grad_norm_(model.parameters(), _LARGEST_GRADIENT_NORM)
                if not norm.isfinite():
                    raise ValueError(f"training diverged in epoch {epoch}: lower the learning rate or the step size")
                optimizer.step()
                scheduler.step()
                optimizer.zero_grad()
                progress.set_postfix(loss=f"{statistics[-1].loss:.3f}", refresh=False)
        record = monitor.record(model)
        for name in ("loss", "flooded", "relative_norm"):
            record[f"step_{name}"] = sum(getattr(step, name) for step in statistics) / len(statistics)
        after_epoch(record)


def describe_held_out(record: dict[str, float]) -> str:
    kind, name = ("certified", "certified") if "held_out_certified_loss" in record else ("robust", "under PGD-10")
    return (
        f"held-out accuracy {record['held_out_clean_accuracy']:.1%} clean, {record[f'held_out_{kind}_accuracy']:.1%} "
        f"{name} (loss {record['held_out_clean_loss']:.3f}, {record[f'held_out_{kind}_loss']:.3f})"
    )


def describe_epoch(record: dict[str, float]) -> str:
    training = f"training loss {record['step_loss']:.3f}, {record['step_flooded']:.0%} of passes flooded"
    return f"epoch {record['epoch']}: {training}; {describe_held_out(record)}"


def _optimization(
    model: Any, recipe: Recipe, steps: int
) -> tuple[torch.optim.AdamW, torch.optim.lr_scheduler.LambdaLR]:
    trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
    groups = [
        {"params": [parameter for parameter in trained if parameter.dim() > 1], "weight_decay": _WEIGHT_DECAY},
        {"params": [parameter for parameter in trained if parameter.dim() <= 1], "weight_decay": 0.0},
    ]
    rate = recipe.learning_rate or min(1e-3, _LEARNING_RATE_TIMES_WIDTH / model.config.get_text_config().hidden_size)
    optimizer = torch.optim.AdamW(groups, lr=rate, fused=model.device.type in ("cpu", "cuda"))
    warm_up = math.ceil(_WARM_UP_SHARE * steps)

    def factor(step: int) -> float:
        return min((step + 1) / warm_up, (steps - step) / (steps - warm_up + 1))

    return optimizer, torch.optim.lr_scheduler.LambdaLR(optimizer, factor)
