"""The tables and figures of Jones et al. (2020), from the stored results."""

from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean

from matplotlib.figure import Figure

from benchmarks.papers import jones2020_plan as plan
from benchmarks.papers import pages
from benchmarks.papers.jones2020_published import PUBLISHED
from benchmarks.papers.pages import Results, percent
from benchmarks.papers.runner import Result
from benchmarks.papers.tasks import TITLES

_NAMES = {
    "plain": "No defence",
    "augmentation": "Augmentation",
    "scrnn": "scRNN",
    "components": "Connected components",
    "agglomerative": "Agglomerative",
    "ours-shared": "Ours, one encoder",
    "ours": "Ours",
    "ours-words": "Ours, `words` split",
    "permutation": "Connected components",
}
_TYPO_DEFENCES = [key for key in _NAMES if key != "permutation"]
_TYPO_ENCODERS = [key for key in _TYPO_DEFENCES if plan.DEFENCES[key].encoder is not None]
_COLUMNS = [TITLES[task] for task in plan.TASKS]
_LAST_BUDGET = 6
_LAST_DOUBLING = 8


def blocks(results: Results, _: plan.Profile) -> pages.Blocks:
    permutations = [("plain", "clean"), ("plain", "permutation_attack")]
    permutations += [("permutation", measure) for measure in ("clean", "attack", "certified")]
    return pages.made(
        {
            "sizes": lambda: _sizes(results),
            "clean": lambda: _accuracy(results, [(key, "clean") for key in _TYPO_DEFENCES]),
            "attacked": lambda: _accuracy(results, [(key, "attack") for key in _TYPO_DEFENCES]),
            "certified": lambda: _accuracy(results, [(key, "certified") for key in _TYPO_ENCODERS], with_majority=True),
            "gain": lambda: _gain(results),
            "permutations": lambda: _accuracy(results, permutations, name_measure=True),
            "one-encoding": lambda: _one_encoding(results),
            "histograms": lambda: pages.Plot("Texts by their number of encodings", _histograms(results)),
            "gamma": lambda: pages.Plot("Clean and certified accuracy against γ", _gamma(results)),
            "budget": lambda: pages.Plot("Certified accuracy by budget", _budget(results)),
            "bounds": lambda: _bounds(results),
            "choices": lambda: _choices(results),
        }
    )


def _by_task(results: Results, defence: str, seed: int = 0) -> list[Result]:
    runs = [results[plan.name(defence, task, seed)] for task in plan.TASKS]
    is_shared = defence in plan.DEFENCES and not plan.DEFENCES[defence].task_text
    if is_shared and len({run.get("encoder") for run in runs}) > 1:
        raise ValueError(f"the runs of {defence} were made with different encoders")
    return runs


def _with_mean(shares: Sequence[float]) -> list[str]:
    return [*map(percent, shares), percent(fmean(shares))]


def _beside_published(cells: Sequence[str], defence: str, measure: str) -> list[str]:
    if (defence, measure) not in PUBLISHED:
        return list(cells)
    return [f"{cell} ({printed})" for cell, printed in zip(cells, PUBLISHED[defence, measure], strict=True)]


def _sizes(results: Results) -> str:
    runs = _by_task(results, "plain")
    scored, attacked = [run["rows"] for run in runs], [run["attack"]["rows"] for run in runs]

    def with_errors(sizes: Iterable[int]) -> list[str]:
        return [f"{size:,} (± {percent(pages.sampling_error([0.5], [size]))})" for size in sizes]

    rows = [
        ["Trained on", *(f"{run['training_rows']:,}" for run in runs)],
        ["Scored clean, and certified", *with_errors(scored)],
        ["Attacked", *with_errors(attacked)],
    ]
    return pages.table(["Rows", *_COLUMNS], rows)


def _accuracy(
    results: Results, rows: Iterable[tuple[str, str]], with_majority: bool = False, name_measure: bool = False
) -> str:
    lines = []
    for defence, measure in rows:
        runs, is_attack = _by_task(results, defence), measure.endswith("attack")
        shares = [run[measure]["accuracy"] if is_attack else run[measure] for run in runs]
        error = pages.sampling_error(shares, [(run[measure] if is_attack else run)["rows"] for run in runs])
        cells = _with_mean(shares)
        cells[-1] += f" ± {percent(error)}"
        title = _NAMES[defence] + f", {'attacked' if is_attack else measure}" * name_measure
        lines.append([title, *_beside_published(cells, defence, measure)])
    if with_majority:
        lines.append(["Majority class", *_with_mean([run["majority"] for run in _by_task(results, "plain")])])
    return pages.table(["", *_COLUMNS, "Mean"], lines)


def _gain(results: Results) -> str:
    runs = {_NAMES[key]: [_by_task(results, key, seed) for seed in plan.SEEDS] for key in ("agglomerative", "ours")}
    return pages.table(["", *_COLUMNS, "Mean"], compared(runs))


def compared(methods: Mapping[str, Sequence[Sequence[Result]]]) -> list[list[str]]:
    """A row for each of two methods, from its runs by seed and task, and one for the second's gain."""
    rows = []
    for name, seeds in methods.items():
        shares = [[run["certified"] for run in runs] for runs in seeds]
        columns = [*zip(*shares, strict=True), list(map(fmean, shares))]
        rows.append([name, *(pages.over_seeds(column, as_percent=True) for column in columns)])
    return [*rows, ["Gain", *paired_gains(*methods.values())]]


def paired_gains(baseline: Sequence[Sequence[Result]], method: Sequence[Sequence[Result]]) -> list[str]:
    def chances(seeds: Sequence[Sequence[Result]]) -> list[list[float]]:
        """For each task and example, the share of seeds that certify it."""
        return [
            [verdicts.count("c") / len(verdicts) for verdicts in zip(*(run["verdicts"] for run in runs), strict=True)]
            for runs in zip(*seeds, strict=True)
        ]

    differences = [
        [ours - theirs for ours, theirs in zip(*task, strict=True)]
        for task in zip(chances(method), chances(baseline), strict=True)
    ]
    return [
        f"{100 * fmean(map(fmean, sets)):+.1f} ± {percent(pages.paired_error(sets))}"
        for sets in (*([task] for task in differences), differences)
    ]


def _histogram(results: Results, defence: str, task: str) -> list[float]:
    counts = results[f"encodings_{defence}_{task}"]["histogram"]
    return [count / sum(counts) for count in counts]


def _one_encoding(results: Results) -> str:
    shares = {key: _with_mean([_histogram(results, key, task)[0] for task in plan.TASKS]) for key in _TYPO_ENCODERS}
    rows = [[_NAMES[key], *_beside_published(cells, key, "one encoding")] for key, cells in shares.items()]
    return pages.table(["", *_COLUMNS, "Mean"], rows)


def _histograms(results: Results) -> Figure:
    figure, axes = pages.panels(2, 3, sharex=True, sharey=True)
    labels = ["1", *(f"≤{2**power}" for power in range(1, _LAST_DOUBLING)), "more"]
    for panel, task in zip(axes.flat, plan.TASKS, strict=True):
        for offset, key in enumerate(("components", "agglomerative", "ours"), -1):
            shares = _histogram(results, key, task) + [0.0] * _LAST_DOUBLING
            heights = [100 * share for share in (*shares[:_LAST_DOUBLING], sum(shares[_LAST_DOUBLING:]))]
            panel.bar([place + 0.28 * offset for place in range(len(labels))], heights, 0.28, label=_NAMES[key])
        panel.set_title(TITLES[task])
        panel.set_xticks(range(len(labels)), labels, rotation=60)
    figure.supylabel("Texts, %")
    axes[1, 1].set_xlabel("Encodings")
    pages.legend(figure, 3)
    return figure


def _gamma(results: Results) -> Figure:
    figure, ((panel,),) = pages.panels(1, 1)
    figure.set_size_inches(5.5, 3.2)
    runs = [results[plan.gamma_name(gamma)] for gamma in plan.GAMMAS]
    for measure in ("clean", "certified"):
        errors = [100 * pages.sampling_error([run[measure]], [run["rows"]]) for run in runs]
        panel.errorbar(plan.GAMMAS, [100 * run[measure] for run in runs], errors, marker="o", capsize=2, label=measure)
    panel.set(xlabel="γ", ylabel="Accuracy on SST-2, %")
    panel.legend(frameon=False)
    return figure


def _budget(results: Results) -> Figure:
    figure, axes = pages.panels(2, 3, sharex=True)
    budgets = range(_LAST_BUDGET + 1)
    for panel, task in zip(axes.flat, plan.TASKS, strict=True):
        for colour, key in (("C1", "agglomerative"), ("C2", "ours")):
            curves = [results[plan.name(key, task, seed)]["by_budget"] for seed in plan.SEEDS]
            seeds = [[100 * curve[min(budget, len(curve) - 1)] for budget in budgets] for curve in curves]
            pages.line(panel, budgets, seeds, color=colour, label=_NAMES[key])
        panel.set_title(TITLES[task])
    figure.supylabel("Certified accuracy, %")
    axes[1, 1].set_xlabel("Words that the attacker may respell")
    pages.legend(figure, 2)
    return figure


def _bounds(results: Results) -> str:
    names = {
        "single_encoding": "Clean, less the texts with several encodings",
        "second_moment": "The second-moment bound",
        "stable_prediction": "Clean, less the texts whose prediction can change",
        "lower": "Certified",
        "upper": "Certified or unknown",
    }
    runs = _by_task(results, "agglomerative")
    rows = [[title, *_with_mean([run["bounds"][key] for run in runs])] for key, title in names.items()]
    return pages.table(["", *_COLUMNS, "Mean"], rows)


def _choices(results: Results) -> str:
    rows = []
    for key in plan.CANDIDATES:
        runs = _by_task(results, f"choice-{key}")
        clean = percent(fmean(run["clean"] for run in runs))
        rows.append([f"`{key}`", *_with_mean([run["certified"] for run in runs]), clean])
    return pages.table(["", *_COLUMNS, "Mean", "Mean, clean"], rows)
