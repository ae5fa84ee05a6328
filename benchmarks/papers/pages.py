"""Tables and figures, and putting them in a page of the docs."""

import dataclasses
import math
import re
import statistics
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

_Z = statistics.NormalDist().inv_cdf(0.975)
_PLACE = re.compile(r"(<!-- generated: ([\w-]+) -->\n).*?(<!-- end -->)", re.DOTALL)
_PANEL_INCHES = (3.3, 2.5)


@dataclasses.dataclass(frozen=True)
class Plot:
    description: str
    draw: Callable[[], Figure]


Blocks = Mapping[str, str | Plot]


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def percent(share: float) -> str:
    return f"{100 * share:.1f}"


def sampling_error(shares: Sequence[float], sizes: Sequence[int]) -> float:
    """Half the 95% interval of the mean of independent shares, by Agresti and Coull's rule."""
    variance = 0.0
    for share, size in zip(shares, sizes, strict=True):
        centre = (share * size + _Z**2 / 2) / (size + _Z**2)
        variance += centre * (1 - centre) / (size + _Z**2)
    return _Z * math.sqrt(variance) / len(shares)


def paired_error(differences: Sequence[Sequence[float]]) -> float:
    """Half the 95% interval of the mean, over sets of examples, of each set's mean difference."""
    return _Z * math.sqrt(sum(statistics.variance(each) / len(each) for each in differences)) / len(differences)


def over_seeds(values: Sequence[float], as_percent: bool = False) -> str:
    """The mean and the standard deviation."""
    scale, digits = (100, 1) if as_percent else (1, 2)
    mean = f"{scale * statistics.fmean(values):.{digits}f}"
    return mean if len(values) == 1 else f"{mean} ± {scale * statistics.stdev(values):.{digits}f}"


def panels(rows: int, columns: int, **options: Any) -> tuple[Figure, Any]:
    figure = Figure((_PANEL_INCHES[0] * columns, _PANEL_INCHES[1] * rows + 0.4), layout="constrained")
    axes = figure.subplots(rows, columns, squeeze=False, **options)
    for panel in axes.flat:
        panel.grid(alpha=0.25)
        panel.spines[["top", "right"]].set_visible(False)
    return figure, axes


def line(panel: Any, x: Sequence[float], seeds: Sequence[Sequence[float]], **style: Any) -> None:
    """The mean over seeds, in a band from the least to the greatest."""
    points = list(zip(*seeds, strict=True))
    (drawn,) = panel.plot(x, list(map(statistics.fmean, points)), **style)
    panel.fill_between(x, list(map(min, points)), list(map(max, points)), color=drawn.get_color(), alpha=0.15, lw=0)


def legend(figure: Figure, columns: int, title: str | None = None) -> None:
    entries = {label: handle for panel in figure.axes for handle, label in zip(*panel.get_legend_handles_labels())}  # noqa: B905
    figure.legend(entries.values(), entries, loc="outside lower center", ncols=columns, frameon=False, title=title)


def filled(page: str, blocks: Blocks, paper: str) -> str:
    """The page, with each block in the place that is marked for it."""
    if differing := {name for _, name, _ in _PLACE.findall(page)} ^ blocks.keys():
        raise ValueError(f"the page and the report do not both have {sorted(differing)}")

    def content(name: str) -> str:
        block = blocks[name]
        return f"![{block.description}]({_figure_name(paper, name)})" if isinstance(block, Plot) else block

    return _PLACE.sub(lambda place: f"{place[1]}{content(place[2])}\n{place[3]}", page)


def write(blocks: Blocks, paper: str, page: Path, keep_prose: bool) -> None:
    bare = "".join(f"## {name}\n\n<!-- generated: {name} -->\n<!-- end -->\n\n" for name in blocks)
    text = filled(page.read_text(encoding="utf-8") if keep_prose else bare, blocks, paper)
    for name, block in blocks.items():
        if isinstance(block, Plot):
            path = page.parent / _figure_name(paper, name)
            path.parent.mkdir(exist_ok=True)
            block.draw().savefig(path, dpi=90, metadata={"Software": None})
    page.write_text(text, encoding="utf-8")


def _figure_name(paper: str, name: str) -> str:
    return f"figures/{paper}-{name}.png"
