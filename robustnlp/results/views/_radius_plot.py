"""Certified accuracy by radius, as a figure."""

from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from robustnlp._files import PathLike, replacing
from robustnlp.results._statistics import CertificationFindings
from robustnlp.results.views._report import counted

# A few very long texts would squeeze the rest of the curve into a corner.
_LEAST_SHOWN_SHARE = 0.01
_MOST_MARKED = 40


def draw(result: CertificationFindings, path: PathLike | None) -> Figure:
    curve = result.accuracy_by_radius
    if not curve:
        raise ValueError("there is nothing to plot, as no example was attacked")
    curve = curve[: sum(share >= _LEAST_SHOWN_SHARE for share in curve) + 1]
    figure = Figure(figsize=(6, 3.8), layout="constrained")
    axes = figure.subplots()
    marker = "o" if len(curve) <= _MOST_MARKED else ""
    axes.plot(range(len(curve)), curve, marker=marker, markersize=4, drawstyle="steps-pre", clip_on=False)
    attacked = counted(sum(example.attacked for example in result.examples), "attacked example")
    axes.set_title(f"{'Certified accuracy' if result.labelled else 'Certified unchanged'} by radius, of {attacked}")
    axes.set_xlabel("Radius" if result.unit is None else f"Radius, in {result.unit}s")
    axes.set(xlim=(0, max(len(curve) - 1, 1)), ylim=(0, 1))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.3)
    if path is not None:
        with replacing(path) as stream:
            figure.savefig(stream, format=Path(path).suffix[1:] or "png", dpi=150)
    return figure
