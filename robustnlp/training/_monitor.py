"""Watching for robust overfitting, epoch by epoch."""

import functools
import io
import json
import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import torch
from torch import Tensor, nn

from robustnlp._files import PathLike, replacing
from robustnlp._texts import as_whole_number, one_of
from robustnlp.training._certified_loss import EncodedTexts
from robustnlp.training._collator import Collator
from robustnlp.training._embedding import Perturb, checked_perturb
from robustnlp.training._flood import IGNORED_LABEL
from robustnlp.training._robust_loss import Examples, RobustLoss, Unpack, checked_attack, robust_loss
from robustnlp.training._torch_models import unwrapped
from robustnlp.training._word_swaps import WordSwaps
from robustnlp.training.adversaries._adversary import copy_into, stamped, unstamped
from robustnlp.training.adversaries._methods import PGD

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_CURVES_FORMAT = 1
_SPLITS = {"train": ("training", "#0072B2"), "held_out": ("held-out", "#D55E00")}
_CONDITIONS = {"robust": ("under attack", "-o"), "certified": ("certified", "-s"), "clean": ("clean", "--.")}


class Monitor:
    """Records clean and robust loss and accuracy, on training and held-out data, and keeps the most robust weights.

    Call ``record(model)`` after each epoch, or pass the monitor to ``hf.Trainer``, which supplies any missing data.

    Args:
        train, held_out: Loaders, as for ``robust_loss``. Each is read once, so every epoch scores the same examples.
        attack: As for ``robust_loss``. By default it is PGD-10 or, where `train` or ``hf.Trainer`` trains with
            `WordSwaps`, those swaps. With a collator, False skips the attack.
        embedding, unpack, perturb: As for ``robust_loss``.
        collator: The ``WorstCase.collator`` that made the batches, if a DataLoader or ``hf.Trainer`` does not say. The
            monitor then finds the exact loss and accuracy under typos too, and judges the best epoch by those.
        train_examples: Training batches are taken until they hold this many examples. Held-out data is scored whole.
        keep_best: Keep a copy, in main memory, of the weights with the best held-out robust ``"accuracy"`` (the loss
            breaks ties) or ``"loss"``. An epoch that is no more accurate than a constant answer loses to any that is.
            None keeps no weights.

    Attributes:
        history: One dict a record: ``epoch``, and ``{train,held_out}_{clean,robust}_{loss,accuracy}``. With a
            collator, also ``{train,held_out}_certified_{loss,accuracy}``, and ``{train,held_out}_unknown_share``: the
            texts with over 4,096 encodings, which count as wrong and whose loss may be higher than was found.
            Training texts are decoded as in training, without their own counts, so theirs is no certificate.
        best: The record whose weights are kept, or None.
    """

    perturb: Perturb | None = None  # For the pickles of a release without it.
    _attack_was_given = True

    def __init__(
        self,
        train: Iterable[Any] | None = None,
        held_out: Iterable[Any] | None = None,
        attack: PGD | WordSwaps | Literal[False] | None = None,
        *,
        train_examples: int = 768,
        keep_best: Literal["accuracy", "loss"] | None = "accuracy",
        embedding: str | nn.Module | None = None,
        unpack: Unpack | None = None,
        collator: Collator | None = None,
        perturb: Perturb | None = None,
    ) -> None:
        if keep_best is not None:
            one_of("keep_best", keep_best, ("accuracy", "loss"))
        self.attack = None if attack is False else checked_attack(attack)
        self._attack_was_given = attack is not None
        if collator is not None and not isinstance(collator, Collator):
            raise ValueError(f"collator must come from WorstCase.collator, not be a {type(collator).__name__}")
        own = getattr(held_out, "collate_fn", None)
        self.collator = collator or (own if isinstance(own, Collator) else None)
        self._encoded: dict[str, EncodedTexts] = {}
        self.train_examples = as_whole_number(train_examples, "train_examples", 1)
        self.keep_best = keep_best
        self.embedding = embedding
        self._unpack = unpack
        self.perturb = checked_perturb(perturb)
        self.train = None if train is None else self._read("training", train, self.train_examples)
        self.held_out = None if held_out is None else self._read("held-out", held_out, math.inf)
        self.reset()

    def reset(self) -> None:
        """Forget the history and the kept weights, for a new run on the same data."""
        self.history: list[dict[str, float]] = []
        self.best: dict[str, float] | None = None
        self._best_weights: dict[str, Tensor] = {}

    def record(self, model: nn.Module, epoch: float | None = None) -> dict[str, float]:
        """Score the model, and return the new entry of ``history``. By default epochs count from 1."""
        if self.train is None or self.held_out is None:
            raise ValueError("outside hf.Trainer the monitor needs both loaders: Monitor(train, held_out)")
        if self.attack is None and self.collator is None:
            raise ValueError("with attack=False the monitor needs the collator that made its batches: give collator=")
        record = {"epoch": len(self.history) + 1 if epoch is None else epoch}
        for split, batches in (("train", self.train), ("held_out", self.held_out)):
            record |= {f"{split}_{name}": value for name, value in self._scores(model, split, batches).items()}
        if self._is_best(record, model):
            weights = {name: value.detach().to("cpu", copy=True) for name, value in _changing(model).items()}
            self.best, self._best_weights = record, weights
        self.history.append(record)
        return record

    def restore_best(self, model: nn.Module) -> None:
        """Put the kept weights back into the model."""
        if self.best is None:
            raise ValueError("no weights were kept: keep_best is None, or no record() had a finite held-out loss")
        copy_into(_changing(model, frozen_too=True), self._best_weights)

    def plot(self, path: PathLike | None = None) -> "Figure":
        """Draw the curves, and save them if given a path, in the format of its suffix."""
        if not self.history:
            raise ValueError("there is nothing to plot before the first record()")
        return _draw(self.history, None if self.best is None else self.best["epoch"], path)

    def save(self, path: PathLike) -> None:
        """Write the curves as JSON. A value that is not finite, such as a regression's accuracy, is null."""
        history = [
            {name: value if math.isfinite(value) else None for name, value in row.items()} for row in self.history
        ]
        best_epoch = None if self.best is None else self.best["epoch"]
        curves = {
            "format": _CURVES_FORMAT,
            "attack": self.attack and repr(self.attack),
            "best_epoch": best_epoch,
            "history": history,
        }
        with replacing(path) as stream:
            stream.write(json.dumps(curves, indent=1).encode() + b"\n")

    def state_dict(self) -> dict[str, Tensor]:
        """The history and the kept weights, as tensors alone, for a checkpoint."""
        state = {f"weights.{name}": value.contiguous() for name, value in self._best_weights.items()}
        for name in self.history[0] if self.history else ():
            state[f"history.{name}"] = torch.tensor([row[name] for row in self.history], dtype=torch.float64)
        state["best"] = torch.tensor(next((at for at, row in enumerate(self.history) if row is self.best), -1))
        return stamped(state)

    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:
        """Restore ``state_dict()``. A state that does not fit changes nothing."""
        saved = unstamped(state, "monitor")
        columns, weights = (
            {name.removeprefix(prefix): value for name, value in saved.items() if name.startswith(prefix)}
            for prefix in ("history.", "weights.")
        )
        length = columns["epoch"].numel() if "epoch" in columns else 0
        best = saved["best"].tolist() if "best" in saved else None
        aligned = all(column.shape == (length,) for column in columns.values())
        if not (aligned and isinstance(best, int) and -1 <= best < length and bool(weights) == (best >= 0)):
            raise ValueError("the state is damaged, or is not a monitor's")
        self.history = [{name: float(column[at]) for name, column in columns.items()} for at in range(length)]
        self.best = self.history[best] if best >= 0 else None
        self._best_weights = {name: value.to("cpu", copy=True) for name, value in weights.items()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        # The encodings are worked out again, as another release may have kept them in another form.
        vars(self).update(state, _encoded={})

    def _attacked(self, model: nn.Module, batches: list[Any], attack: PGD | WordSwaps) -> RobustLoss:
        return robust_loss(model, batches, attack, embedding=self.embedding, unpack=self._unpack, perturb=self.perturb)

    def _scores(self, model: nn.Module, split: str, batches: list[Any]) -> dict[str, float]:
        figures = {}
        if self.attack is not None:
            scores = self._attacked(model, batches, self.attack)
            figures = {"clean_loss": scores.clean_loss, "clean_accuracy": scores.clean_accuracy}
            figures |= {"robust_loss": scores.loss, "robust_accuracy": scores.accuracy}
        if self.collator is not None:
            if split not in self._encoded:
                self._encoded[split] = EncodedTexts.of_batches(self.collator, batches, as_served=split == "held_out")
            figures |= self._encoded[split].score(model, next(model.parameters()).device)._asdict()
        return figures

    def _read(self, name: str, loader: Iterable[Any], enough: float) -> list[Any]:
        batches, count = [], 0
        # A DataLoader draws from PyTorch's generator, and watching a run must not change it.
        with torch.random.fork_rng(devices=[]):
            for batch in loader:
                batches.append(batch)
                count += len(Examples.of(batch, self._unpack, None).labels)
                if count >= enough:
                    break
        if not count:
            raise ValueError(f"the monitor's {name} loader is empty")
        return batches

    def _majority_share(self, model: nn.Module) -> float:
        """The held-out accuracy of the best constant answer."""
        batches = [Examples.of(batch, self._unpack, None) for batch in self.held_out or ()]
        per_token = all(batch.labels_tokens(model) for batch in batches)
        labels = [batch.labels.flatten() if per_token else batch.labels for batch in batches]
        rows = torch.cat([part.reshape(len(part), -1).cpu() for part in labels])
        rows = rows[(rows != IGNORED_LABEL).any(1)]
        counts = rows.unique(dim=None if per_token else 0, return_counts=True)[1]
        return int(counts.max()) / int(counts.sum())

    def _is_best(self, record: Mapping[str, float], model: nn.Module) -> bool:
        def rank(row: Mapping[str, float]) -> tuple[bool, float, float]:
            # A model that always gives one answer cannot be attacked, and on imbalanced data it would win.
            useful = row["held_out_clean_accuracy"] > majority
            accuracy = row[f"held_out_{kind}_accuracy"]
            by_accuracy = self.keep_best == "accuracy" and not math.isnan(accuracy)
            return useful, accuracy if by_accuracy else 0.0, -row[f"held_out_{kind}_loss"]

        majority, kind = self._majority_share(model), "robust" if self.collator is None else "certified"
        if self.keep_best is None or not math.isfinite(record[f"held_out_{kind}_loss"]):
            return False
        return self.best is None or rank(record) > rank(self.best)


def follow(monitor: Monitor, adversary: object) -> None:
    """Unless its attack was chosen, a monitor watches the loss under the swaps that are trained on."""
    if not monitor._attack_was_given:
        monitor.attack = checked_attack(adversary if isinstance(adversary, WordSwaps) else None)


def rehearse(monitor: Monitor, model: nn.Module) -> None:
    """Attacks one batch, so that what the monitor cannot score is refused before the first epoch and not after it."""
    if monitor.attack is not None:
        for batch in monitor.held_out or ():
            labels = Examples.of(batch, monitor._unpack, None).labels
            # A language model is not asked for a text's first token.
            if ((labels[:, 1:] if labels.dim() == 2 and labels.shape[1] > 1 else labels) != IGNORED_LABEL).any():
                monitor._attacked(model, [batch], PGD(steps=1) if isinstance(monitor.attack, PGD) else monitor.attack)
                return


def _changing(model: nn.Module, *, frozen_too: bool = False) -> dict[str, Tensor]:
    """What training can change. Under LoRA that is a small part of the model."""
    model = unwrapped(model)
    saved = model.state_dict().keys()
    buffers = {name: buffer for name, buffer in model.named_buffers() if name in saved}
    return {name: value for name, value in model.named_parameters() if frozen_too or value.requires_grad} | buffers


def _draw(history: Sequence[Mapping[str, float]], best_epoch: float | None, path: PathLike | None) -> "Figure":
    """Loss beside accuracy, since robust overfitting often shows in the loss alone."""
    # matplotlib is slow to import, and most runs of a program draw nothing.
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator, PercentFormatter

    figure = Figure(figsize=(9, 3.8), layout="constrained")
    loss_axes, accuracy_axes = figure.add_subplot(1, 2, 1), figure.add_subplot(1, 2, 2)
    epochs = [row["epoch"] for row in history]
    for axes, measure in ((loss_axes, "loss"), (accuracy_axes, "accuracy")):
        for split, (data, colour) in _SPLITS.items():
            for condition, (state, style) in _CONDITIONS.items():
                if (name := f"{split}_{condition}_{measure}") in history[0]:
                    values = [row[name] for row in history]
                    axes.plot(epochs, values, style, color=colour, markersize=5, label=f"{data}, {state}")
        if best_epoch is not None:
            axes.axvline(best_epoch, color="0.85", linewidth=6, zorder=0, label="best epoch")
        axes.set(xlabel="epoch", title=measure.capitalize())
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(axis="y", color="0.92")
    loss_axes.set_ylim(bottom=0)
    accuracy_axes.yaxis.set_major_formatter(PercentFormatter(1))
    handles, labels = loss_axes.get_legend_handles_labels()
    columns = 5 if len(labels) <= 5 else 4
    figure.legend(handles, labels, loc="outside lower center", ncols=columns, frameon=False, fontsize=9)
    if path is not None:
        with replacing(path) as stream:
            figure.savefig(stream, format=Path(path).suffix[1:] or "png", dpi=150)
    # Jupyter draws a figure only once pyplot has made one, or if it has this.
    vars(figure)["_repr_png_"] = functools.partial(_png, figure)
    return figure


def _png(figure: "Figure") -> bytes:
    stream = io.BytesIO()
    figure.savefig(stream, format="png")
    return stream.getvalue()
