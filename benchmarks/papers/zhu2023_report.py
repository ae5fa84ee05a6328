"""The tables and figures of Zhu & Rao (2023), from the stored results."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from benchmarks.papers import pages
from benchmarks.papers import zhu2023_plan as plan
from benchmarks.papers.pages import over_seeds
from benchmarks.papers.runner import Result

# For each label, a result for each seed.
Experiment = Mapping[str, Sequence[Result]]

# Read off the paper's plots: robust test loss at epoch 10.
_PUBLISHED_LOSS = {
    "weight decay": {"0.01": 1.01, "5": 0.87, "10": 0.90},
    "flood sst2": {
        "0": 1.01,
        "0.0125": 0.74,
        "0.025": 0.61,
        "0.05": 0.5,
        "0.1": 0.45,
        "0.2": 0.4,
        "0.35": 0.46,
        "0.5": 0.55,
    },
}
# Accuracy in percent, clean and under TextFooler, in the order of each experiment's runs.
_PUBLISHED_TEXTFOOLER = {
    "alone": [(91.97, 7.00), (91.82, 4.93), (91.76, 7.49), (91.97, 4.13), None],
    "sst2": [
        (91.97, 7.00),
        (92.32, 8.94),
        (92.66, 11.93),
        (92.66, 14.56),
        (93.58, 11.24),
        (92.32, 6.31),
        (93.35, 6.77),
    ],
    "agnews": [(93.1, 12.6), (95.2, 26.0), (94.7, 26.6), (91.9, 25.6), (93.58, 21.1), (93.9, 27.5), (94.9, 29.5)],
}


def blocks(results: Mapping[str, Result], profile: plan.Profile) -> pages.Blocks:
    found = {
        name: {label: [results[run.name(seed)] for seed in plan.SEEDS] for label, run in runs.items()}
        for name, runs in plan.experiments(profile).items()
    }

    def plot(description: str, draw: Any, *arguments: Any) -> pages.Plot:
        return pages.Plot(description, functools.partial(draw, *arguments))

    made: dict[str, str | pages.Plot] = {}
    for name, experiment in found.items():
        key = name.replace(" ", "-")
        if name.startswith("curves") or name == "worst case":
            kind = "certified" if name == "worst case" else "robust"
            made[key] = plot(f"{kind.capitalize()} loss and accuracy by epoch", _curves, experiment, kind)
            made[f"{key}-table"] = _summary(experiment, "", kind)
        elif name in ("dropout", "weight decay", "flood sst2", "flood agnews"):
            title = "flood level" if name.startswith("flood") else name
            made[key] = plot(f"Robust loss and accuracy by epoch and {title}", _sweep, experiment, title)
            made[f"{key}-table"] = _summary(experiment, title.capitalize(), "robust", _PUBLISHED_LOSS.get(name))
        elif name.startswith("textfooler"):
            made[key] = _textfooler(experiment, _PUBLISHED_TEXTFOOLER[name.split()[1]])
    return made | {
        "attack-passes": plot("Training data under longer attacks", _attack_passes, found["attack passes"], profile),
        "passes": plot("Training loss in the first and the last pass", _passes, found["passes"]),
        "worst-case-validation": _validation(found["worst case"], "certified"),
        "reversal": _summary(found["reversal"], "", "robust"),
        "reversal-validation": _validation(found["reversal"], "robust"),
    }


def _cell(seeds: Sequence[Result], column: str, pick: Any = lambda curve: curve[-1]) -> str:
    return over_seeds([pick(run[column]) for run in seeds], as_percent=not column.endswith("loss"))


def _summary(experiment: Experiment, title: str, kind: str, published: Mapping[str, float] | None = None) -> str:
    header = [title, "Train loss", "Train accuracy", "Least test loss", "Test loss", "Test accuracy"]
    rows = []
    for label, seeds in experiment.items():
        printed = f" (≈ {published[label]:.2f})" if published and label in published else ""
        rows.append(
            [
                label,
                _cell(seeds, f"train_{kind}_loss"),
                _cell(seeds, f"train_{kind}_accuracy"),
                _cell(seeds, f"held_out_{kind}_loss", min),
                _cell(seeds, f"held_out_{kind}_loss") + printed,
                *(_cell(seeds, name) for name in (f"held_out_{kind}_accuracy", "train_clean_accuracy")),
                _cell(seeds, "held_out_clean_accuracy"),
            ]
        )
    return pages.table([*header, "Clean train accuracy", "Clean test accuracy"], rows)


def _validation(experiment: Experiment, kind: str) -> str:
    columns = (f"{kind}_loss", f"{kind}_accuracy", "clean_accuracy")
    rows = [
        [label, *(_cell([run["validation"] for run in seeds], column) for column in columns)]
        for label, seeds in experiment.items()
    ]
    return pages.table(["On the rows held out of training", "Loss", "Accuracy", "Clean accuracy"], rows)


def _textfooler(experiment: Experiment, published: Sequence[tuple[float, float] | None]) -> str:
    rows = []
    for (label, seeds), printed in zip(experiment.items(), published, strict=True):
        cells = [over_seeds([run["textfooler"][key] for run in seeds], True) for key in ("clean", "accuracy")]
        if printed is not None:
            cells = [f"{cell} ({value:.1f})" for cell, value in zip(cells, printed, strict=True)]
        rows.append([label, *cells])
    return pages.table(["", "Clean", "Under TextFooler"], rows)


def _by_epoch(panel: Any, seeds: Sequence[Result], column: str, **style: Any) -> None:
    scale = 1 if column.endswith("loss") else 100
    pages.line(panel, seeds[0]["epoch"], [[scale * value for value in run[column]] for run in seeds], **style)
    panel.xaxis.set_major_locator(MaxNLocator(8, integer=True))
    panel.set_xlabel("Epoch")


def _curves(experiment: Experiment, kind: str) -> Figure:
    methods = [label for label in experiment if "flooding" not in label]
    figure, axes = pages.panels(2, len(methods), sharey="row") if len(methods) > 1 else pages.panels(1, 2)
    grid = axes.reshape(2, len(methods))
    for column, method in zip(grid.T, methods, strict=True):
        for panel, measure in zip(column, ("loss", "accuracy"), strict=True):
            for colour, flooding in (("C3", ""), ("C0", " + flooding")):
                for dashes, part, name in (("-", "held_out", "test"), ("--", "train", "train")):
                    style = {"color": colour, "linestyle": dashes, "label": name + flooding}
                    _by_epoch(panel, experiment[method + flooding], f"{part}_{kind}_{measure}", **style)
            panel.set_title(method)
    grid[0, 0].set_ylabel(f"{kind.capitalize()} loss")
    grid[1, 0].set_ylabel(f"{kind.capitalize()} accuracy, %")
    pages.legend(figure, 4)
    return figure


def _sweep(experiment: Experiment, title: str) -> Figure:
    figure, (row,) = pages.panels(1, 3)
    columns = {
        "held_out_robust_loss": "Robust test loss",
        "held_out_robust_accuracy": "Robust test accuracy, %",
        "train_clean_accuracy": "Clean train accuracy, %",
    }
    for panel, (column, name) in zip(row, columns.items(), strict=True):
        for label, seeds in experiment.items():
            _by_epoch(panel, seeds, column, label=f"{title} {label}")
        panel.set_ylabel(name)
    pages.legend(figure, 5)
    return figure


def _attack_passes(experiment: Experiment, profile: plan.Profile) -> Figure:
    figure, (row,) = pages.panels(1, 2)
    for panel, measure, scale in zip(row, ("loss", "accuracy"), (1, 100), strict=True):
        for label, seeds in experiment.items():
            curves = [[scale * value for value in run["by_attack_passes"][measure]] for run in seeds]
            pages.line(panel, profile.attack_passes, curves, marker=".", label=label)
        panel.set(xlabel="Passes of the attack", ylabel=f"Robust train {measure}" + ", %" * (scale > 1))
    pages.legend(figure, 2)
    return figure


def _passes(experiment: Experiment) -> Figure:
    figure, (row,) = pages.panels(1, len(experiment), sharey=True)
    for panel, (count, seeds) in zip(row, experiment.items(), strict=True):
        _by_epoch(panel, seeds, "first_pass_loss", label="first pass, before any ascent")
        _by_epoch(panel, seeds, "last_pass_loss", label="last pass")
        panel.set_title(f"{count} passes")
    row[0].set_ylabel("Training loss")
    pages.legend(figure, 2)
    return figure
