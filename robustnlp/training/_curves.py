"""The monitor's plot."""

import functools
import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from robustnlp._files import PathLike, replacing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SPLITS = {"train": ("training", "#0072B2"), "held_out": ("held-out", "#D55E00")}
_CONDITIONS = {"robust": ("under attack", "-o"), "certified": ("certified", "-s"), "clean": ("clean", "--.")}


def draw(history: Sequence[Mapping[str, float]], best_epoch: float | None, path: PathLike | None) -> "Figure":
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
