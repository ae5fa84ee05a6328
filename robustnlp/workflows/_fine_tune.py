"""Fine-tuning a Hugging Face classifier on chosen rows of a training set, with an adversary and the monitor."""

import abc
import contextlib
import math
import random
import sys
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from tqdm import tqdm

from robustnlp._files import PathLike, new_folder
from robustnlp._quiet import quiet_transformers
from robustnlp._texts import Input, as_whole_number, magnitude, parts_of
from robustnlp.models._classifier import Classifier, scorer_of
from robustnlp.training._auto_flood import check_can_flood
from robustnlp.training._collator import TextCollator, as_labels
from robustnlp.training._monitor import Monitor, rehearse
from robustnlp.training._word_swaps import WordSwaps
from robustnlp.training.adversaries._adversary import Adversary
from robustnlp.workflows._base_model import length_limit

# Examples are sorted by length within this many batches: little padding, and batches still differ between epochs.
_BATCHES_SORTED_TOGETHER = 16
_WARM_UP_SHARE = 0.1
_WEIGHT_DECAY = 0.01
_LARGEST_GRADIENT_NORM = 1.0
# Wider models want smaller steps. This gives 8e-5 at a width of 384, 4e-5 at 768 and 3e-5 at 1,024.
_LEARNING_RATE_TIMES_WIDTH = 0.03


class Rows(abc.ABC):
    _lengths: list[int]

    @abc.abstractmethod
    def batch(self, rows: Sequence[int]) -> dict[str, Any]: ...

    def batches(self, rows: Sequence[int], size: int) -> list[dict[str, Any]]:
        return [self.batch(group) for group in self._grouped_by_length(rows, size)]

    def shuffled_groups(self, rows: Sequence[int], size: int, generator: random.Random) -> list[Sequence[int]]:
        windows = _chunks(generator.sample(rows, len(rows)), size * _BATCHES_SORTED_TOGETHER)
        groups = [group for window in windows for group in self._grouped_by_length(window, size)]
        generator.shuffle(groups)
        return groups

    def _grouped_by_length(self, rows: Sequence[int], size: int) -> list[Sequence[int]]:
        return list(_chunks(sorted(rows, key=self._lengths.__getitem__), size))


class TokenizedTexts(Rows):
    """Labelled texts, tokenized once and padded batch by batch."""

    def __init__(self, tokenizer: Any, texts: Sequence[Input], labels: Sequence[Any], max_length: int) -> None:
        columns = [list(column) for column in zip(*texts, strict=True)] if isinstance(texts[0], tuple) else [texts]
        self._tokenizer = tokenizer
        self._encoded = tokenizer(*columns, truncation=True, max_length=max_length)
        self._lengths = [len(ids) for ids in self._encoded["input_ids"]]
        self._labels = labels
        if 0 in self._lengths:
            raise ValueError(f"text {self._lengths.index(0) + 1} has no tokens for this model to read: remove it")
        if full := self._lengths.count(max_length):
            warnings.warn(
                f"{full:,} of {len(texts):,} texts reach the limit of {max_length} tokens, where they are cut",
                stacklevel=2,
            )

    def batch(self, rows: Sequence[int]) -> dict[str, Any]:
        features = {name: [values[row] for row in rows] for name, values in self._encoded.items()}
        padded = self._tokenizer.pad(features, return_tensors="pt", return_attention_mask=True)
        return {**padded, "labels": as_labels([self._labels[row] for row in rows])}


class RawTexts(Rows):
    """Texts and their targets, which a collator encodes anew for each batch."""

    def __init__(self, collator: TextCollator, texts: Sequence[Input], targets: Sequence[Any]) -> None:
        self._collator, self._texts, self._targets = collator, texts, targets
        self._lengths = [sum(len(part.split()) for part in parts_of(text)) for text in texts]

    def batch(self, rows: Sequence[int]) -> dict[str, Any]:
        return self._collator([(self._texts[row], self._targets[row]) for row in rows])


def tokenizer_of(student: Classifier) -> Any:
    """`Classifier.tokenizer` without its warning about a cutoff, which is for those who would serve with it."""
    scorer = scorer_of(student)
    return scorer.backend.tokenizer if scorer.encoder is None else scorer.backend.served_tokenizer(scorer.encoder)


def token_limit(student: Classifier, wanted: int | None) -> int:
    """Where to cut texts for training: never after the place where the classifier does."""
    scorer = scorer_of(student)
    limit = length_limit(scorer.model, scorer.backend.tokenizer, wanted)
    return min(limit, scorer.backend.max_length or limit)


def _chunks(rows: Sequence[int], size: int) -> Iterator[Sequence[int]]:
    return (rows[start : start + size] for start in range(0, len(rows), size))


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

    def check_flood(self, adversary: Adversary, rows: int) -> None:
        check_can_flood(adversary.flood, self.epochs, math.ceil(rows / self.batch_size))

    def report(self, line: str) -> None:
        if self.progress:
            print(f"robustnlp: {line}", file=sys.stderr)


@contextlib.contextmanager
def workplace(output: PathLike | None, seed: int) -> Iterator[Path | None]:
    """Seeds PyTorch until the block ends, and yields the folder that then becomes `output`."""
    place = contextlib.nullcontext() if output is None else new_folder(output)
    with place as folder, quiet_transformers(), torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        yield folder


def save_with_curves(folder: Path, trained: Classifier, monitor: Monitor) -> None:
    trained.save(folder)
    monitor.save(folder / "curves.json")
    monitor.plot(folder / "curves.png")


def fine_tune(
    model: Any, data: Rows, rows: Sequence[int], adversary: Adversary, monitor: Monitor | None, recipe: Recipe
) -> None:
    """Train on these rows with AdamW, a linear warm-up and decay, and clipping. The model is left at its last epoch."""
    steps_per_epoch = math.ceil(len(rows) / recipe.batch_size)
    optimizer, scheduler = _optimization(model, recipe, steps_per_epoch * recipe.epochs)
    adversary.attach(model, optimizer, embedding=None if monitor is None else monitor.embedding)
    if monitor is not None:
        rehearse(monitor, model)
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
        record: dict[str, float] = {"epoch": epoch} if monitor is None else monitor.record(model)
        for name in ("loss", "flooded", "relative_norm"):
            record[f"step_{name}"] = sum(getattr(step, name) for step in statistics) / len(statistics)
        if adversary.flood == "auto":
            record["step_flood_level"] = statistics[-1].flood_level
        recipe.report(_describe_epoch(record, monitor))
    model.eval()


def describe_held_out(record: dict[str, float], monitor: Monitor) -> str:
    attacked = "under word swaps" if isinstance(monitor.attack, WordSwaps) else "under PGD"
    kind, name = ("robust", attacked) if monitor.collator is None else ("certified", "certified")
    return (
        f"held-out accuracy {record['held_out_clean_accuracy']:.1%} clean, {record[f'held_out_{kind}_accuracy']:.1%} "
        f"{name} (loss {record['held_out_clean_loss']:.3f}, {record[f'held_out_{kind}_loss']:.3f})"
    )


def _describe_epoch(record: dict[str, float], monitor: Monitor | None) -> str:
    training = f"training loss {record['step_loss']:.3f}, {record['step_flooded']:.0%} of passes flooded"
    if (level := record.get("step_flood_level")) is not None:
        training += f" at the chosen level of {level:.3g}" if level else " (no level chosen yet)"
    held_out = "" if monitor is None else f"; {describe_held_out(record, monitor)}"
    return f"epoch {record['epoch']}: {training}{held_out}"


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
