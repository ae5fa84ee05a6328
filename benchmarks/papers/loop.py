"""Fine-tuning as both papers did it: AdamW, shuffled batches, and a learning rate that falls in a line to zero."""

import contextlib
import dataclasses
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import torch
import transformers

import robustnlp as rn
from benchmarks.papers.tasks import Examples, Text

Collate = Callable[[Sequence[tuple[Text, int]]], dict[str, Any]]

_SORTED_BATCHES = 16


@dataclasses.dataclass(frozen=True, kw_only=True)
class Schedule:
    epochs: int
    batch_size: int
    learning_rate: float
    weight_decay: float
    gradient_norm: float
    warm_up_share: float = 0.0
    like_lengths: bool = False
    """Batches texts of like length, which spares a CPU most of the padding."""
    steps_per_epoch: int | None = None
    """Cuts each epoch short, for a trial."""


class Plain(rn.Adversary):
    def passes(self, step: Any) -> None:
        step.train(None)


def load(name: str, training: Examples, seed: int, **configuration: Any) -> tuple[Any, Any]:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    torch.manual_seed(seed)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        name, num_labels=max(training.labels) + 1, dtype=torch.float32, **configuration
    )
    return model.to("cuda" if torch.cuda.is_available() else "cpu"), transformers.AutoTokenizer.from_pretrained(name)


def padding(tokenizer: Any, max_length: int) -> Collate:
    def collate(rows: Sequence[tuple[Text, int]]) -> dict[str, Any]:
        texts, labels = zip(*rows, strict=True)
        tokens = tokenizer(list(texts), padding=True, truncation=True, max_length=max_length)
        return {name: torch.tensor(values) for name, values in {**tokens, "labels": labels}.items()}

    return collate


def batches(examples: Examples, collate: Collate, groups: Iterable[Sequence[int]]) -> Iterator[dict[str, Any]]:
    return (collate([(examples.texts[row], examples.labels[row]) for row in group]) for group in groups)


def in_groups(rows: Sequence[int], size: int) -> list[Sequence[int]]:
    return [rows[start : start + size] for start in range(0, len(rows), size)]


def shuffled_groups(examples: Examples, schedule: Schedule) -> list[Sequence[int]]:
    rows = torch.randperm(len(examples)).tolist()
    if schedule.like_lengths:
        pools = in_groups(rows, _SORTED_BATCHES * schedule.batch_size)
        rows = [row for pool in pools for row in sorted(pool, key=lambda row: len("".join(examples.texts[row])))]
    groups = in_groups(rows, schedule.batch_size)
    return [groups[place] for place in torch.randperm(len(groups)).tolist()]


@contextlib.contextmanager
def tensor_cores(enabled: bool = True) -> Iterator[None]:
    """TF32 on a GPU. Never around a certificate, which needs float32."""
    torch.set_float32_matmul_precision("high" if enabled and torch.cuda.is_available() else "highest")
    try:
        yield
    finally:
        torch.set_float32_matmul_precision("highest")


def epochs(
    model: Any, adversary: rn.Adversary, examples: Examples, collate: Collate, schedule: Schedule
) -> Iterator[list[Any]]:
    """Trains the model, and yields the statistics of each epoch's steps."""
    optimizer = torch.optim.AdamW(
        model.parameters(), schedule.learning_rate, weight_decay=schedule.weight_decay, fused=True
    )
    adversary.attach(model, optimizer)
    steps = schedule.epochs * math.ceil(len(examples) / schedule.batch_size)
    scheduler = transformers.get_linear_schedule_with_warmup(optimizer, int(schedule.warm_up_share * steps), steps)
    for _ in range(schedule.epochs):
        model.train()
        statistics = []
        with tensor_cores():
            for batch in batches(examples, collate, shuffled_groups(examples, schedule)[: schedule.steps_per_epoch]):
                inputs = {name: value.to(model.device) for name, value in batch.items()}
                statistics.append(adversary.backward(inputs))
                torch.nn.utils.clip_grad_norm_(model.parameters(), schedule.gradient_norm, error_if_nonfinite=True)
                optimizer.step()
                scheduler.step()
                optimizer.zero_grad()
        model.eval()
        yield statistics
