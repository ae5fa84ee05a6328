"""The tables and figures of docs/jones2020.md, from the stored results."""

import math
import re
from statistics import NormalDist, fmean, variance

from matplotlib.figure import Figure

from benchmarks.support.glue import TITLES
from benchmarks.support.running import ROOT, table

PAGE = ROOT / "docs" / "jones2020.md"
GAMMAS = (0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7)
NAMES = {
    "plain": "No defence",
    "augmentation": "Augmentation",
    "scrnn": "scRNN",
    "components": "Components",
    "agglomerative": "Agglomerative",
    "ours": "Ours",
}
ENCODERS = ("components", "agglomerative", "ours")
# In percent, for the six tasks and their mean, as printed.
PUBLISHED = {
    ("plain", "clean"): (93.8, 87.7, 91.2, 84.3, 88.9, 71.1, 86.2),
    ("plain", "attack"): (8.4, 10.8, 18.8, 0.3, 0.8, 1.4, 6.9),
    ("plain", "permutation_attack"): (28.1, 15.9, 33.0, 4.9, 6.2, 5.8, 15.7),
    ("augmentation", "clean"): (93.2, 87.1, 90.9, 84.0, 88.5, 69.3, 85.5),
    ("augmentation", "attack"): (11.3, 4.4, 22.7, 6.6, 6.6, 7.6, 9.9),
    ("scrnn", "clean"): (90.6, 82.4, 87.4, 78.5, 80.3, 59.6, 79.8),
    ("scrnn", "attack"): (51.3, 41.9, 58.9, 21.5, 34.0, 23.1, 38.5),
    ("components", "clean"): (80.6, 79.9, 84.2, 65.7, 73.3, 52.7, 72.7),
    ("components", "attack"): (80.2, 79.4, 82.7, 62.3, 71.4, 47.7, 70.3),
    ("components", "certified"): (80.1, 79.4, 82.1, 61.4, 70.5, 46.6, 69.7),
    ("components", "one encoding"): (86.9, 71.6, 72.7, 45.3, 54.6, 40.4, 61.9),
    ("agglomerative", "clean"): (84.6, 83.8, 85.2, 69.2, 76.4, 59.2, 76.4),
    ("agglomerative", "attack"): (83.9, 82.4, 83.4, 65.7, 74.2, 53.4, 73.4),
    ("agglomerative", "certified"): (82.2, 80.9, 81.6, 62.9, 71.7, 49.8, 71.2),
    ("agglomerative", "one encoding"): (65.6, 50.0, 62.7, 35.4, 36.6, 25.2, 45.9),
    ("permutation", "certified"): (93.2, 86.5, 86.8, 75.8, 83.5, 62.8, 81.4),
}
BOUNDS = {
    "single_encoding": "One encoding",
    "second_moment": "Second moment",
    "stable_prediction": "Stable prediction",
    "lower": "Exact",
}
LAST_BUDGET, LAST_DOUBLING = 6, 8
COUNTED = "encodings_{}_{}"
HEADER = ["", *TITLES.values(), "Mean"]


def percent(share):
    return f"{100 * share:.1f}"


def seeds_of(results, defence, task):
    return [run for name, run in results.items() if name.startswith(f"{defence}_{task}_seed")]


def measured(results, defences, name="{}_{}_seed0"):
    """Those of the defences that have a result for every task."""
    return [defence for defence in defences if all(name.format(defence, task) in results for task in TITLES)]


def histogram(results, defence, task):
    counts = results[COUNTED.format(defence, task)]["histogram"]
    return [count / sum(counts) for count in counts]


def row(results, title, defence, measure):
    """Of seed 0, with the published figures in brackets."""

    def share(task):
        if measure == "one encoding":
            return histogram(results, defence, task)[0]
        run = results[f"{defence}_{task}_seed0"]
        found = run["bounds"][measure] if measure in BOUNDS else run[measure]
        return found["accuracy"] if measure.endswith("attack") else found

    shares = [share(task) for task in TITLES]
    cells = [*map(percent, shares), percent(fmean(shares))]
    if (defence, measure) in PUBLISHED:
        cells = [f"{cell} ({printed})" for cell, printed in zip(cells, PUBLISHED[defence, measure], strict=True)]
    return [title, *cells]


def chances(runs):
    """For each example, the share of these runs that certify it."""
    return [verdicts.count("c") / len(runs) for verdicts in zip(*(run["verdicts"] for run in runs), strict=True)]


def paired_gain(baselines, methods):
    """The mean gain over sets of examples, and half of its 95% interval, in points."""
    differences = [[b - a for a, b in zip(*both, strict=True)] for both in zip(baselines, methods, strict=True)]
    error = math.sqrt(sum(variance(each) / len(each) for each in differences)) / len(differences)
    return f"{100 * fmean(map(fmean, differences)):+.1f} ± {percent(NormalDist().inv_cdf(0.975) * error)}"


def comparison(results):
    """Certified accuracy, as the mean over each method's seeds."""
    columns = [*([task] for task in TITLES), list(TITLES), [task for task in TITLES if task != "rte"]]
    theirs, ours = (
        [[chances(seeds_of(results, name, task)) for task in tasks] for tasks in columns]
        for name in ("agglomerative", "ours")
    )
    rows = [
        [title, *(percent(fmean(map(fmean, column))) for column in method)]
        for title, method in (("Agglomerative", theirs), ("Ours", ours))
    ]
    return table([*HEADER, "Without RTE"], [*rows, ["Gain", *map(paired_gain, theirs, ours)]])


def bert(results):
    runs = {name: results[f"bert_{name}"] for name in ("agglomerative", "ours")}
    rows = [[NAMES[name], percent(run["clean"]), percent(run["certified"])] for name, run in runs.items()]
    published = ["Agglomerative, published", *(PUBLISHED["agglomerative", key][0] for key in ("clean", "certified"))]
    gain = ["Gain", "", paired_gain(*([chances([run])] for run in runs.values()))]
    return table(["", "Clean", "Certified"], [published, *rows, gain])


def tables(results):
    def of(*rows):
        return table(HEADER, [row(results, *each) for each in rows])

    def rows(defences, measure):
        return [(NAMES[name], name, measure) for name in defences]

    made = {
        "clean": of(*rows(measured(results, NAMES), "clean")),
        "attacked": of(*rows(measured(results, NAMES), "attack")),
        "certified": of(*rows(measured(results, ENCODERS), "certified"), ("Majority", "plain", "majority")),
        "permutations": of(("No defence", "plain", "permutation_attack"), ("Components", "permutation", "certified")),
        "one-encoding": of(*rows(measured(results, ENCODERS, COUNTED), "one encoding")),
        "bounds": of(*((title, "agglomerative", name) for name, title in BOUNDS.items())),
    }
    if measured(results, ["ours"]):
        made["comparison"] = comparison(results)
    if {"bert_agglomerative", "bert_ours"} <= results.keys():
        made["bert"] = bert(results)
    return made


def filled(page, results):
    """The page, with each table in the place that is marked for it."""
    made = tables(results)
    return re.sub(r"(<!--([\w-]+)-->\n).*?(<!--end-->)", lambda at: f"{at[1]}{made[at[2]]}\n{at[3]}", page, flags=re.S)


def draw_histograms(results, figure):
    labels = ["1", *(f"≤{2**power}" for power in range(1, LAST_DOUBLING)), "more"]
    for panel, task in zip(figure.subplots(2, 3, sharex=True, sharey=True).flat, TITLES, strict=True):
        for offset, name in enumerate(measured(results, ENCODERS, COUNTED), -1):
            shares = histogram(results, name, task) + [0.0] * LAST_DOUBLING
            heights = [100 * share for share in (*shares[:LAST_DOUBLING], sum(shares[LAST_DOUBLING:]))]
            panel.bar([place + 0.28 * offset for place in range(len(labels))], heights, 0.28, label=NAMES[name])
        panel.set_title(TITLES[task])
        panel.set_xticks(range(len(labels)), labels, rotation=60)
    return "Encodings", "Texts, %"


def draw_gamma(results, figure):
    figure.set_size_inches(5.5, 3.2)
    panel, names = figure.subplots(), {0.0: "components", 0.3: "agglomerative"}
    runs = [results[f"{names.get(gamma, f'gamma{gamma}')}_sst2_seed0"] for gamma in GAMMAS]
    for measure in ("clean", "certified"):
        panel.plot(GAMMAS, [100 * run[measure] for run in runs], marker="o", label=measure)
    return "γ", "Accuracy on SST-2, %"


def draw_budget(results, figure):
    budgets = range(LAST_BUDGET + 1)
    for panel, task in zip(figure.subplots(2, 3, sharex=True).flat, TITLES, strict=True):
        for name in measured(results, ("agglomerative", "ours")):
            curves = [run["by_budget"] for run in seeds_of(results, name, task)]
            means = [100 * fmean(curve[min(budget, len(curve) - 1)] for curve in curves) for budget in budgets]
            panel.plot(budgets, means, color=f"C{ENCODERS.index(name)}", label=NAMES[name])
        panel.set_title(TITLES[task])
    return "Words that the attacker may respell", "Certified accuracy, %"


def report(results):
    try:
        PAGE.write_text(filled(PAGE.read_text(encoding="utf-8"), results), encoding="utf-8")
        for name, draw in (("histograms", draw_histograms), ("gamma", draw_gamma), ("budget", draw_budget)):
            figure = Figure((10, 5.4), layout="constrained")
            across, up = draw(results, figure)
            figure.supxlabel(across, fontsize="medium")
            figure.supylabel(up, fontsize="medium")
            figure.axes[0].legend(frameon=False)
            figure.savefig(PAGE.parent / "figures" / f"jones2020-{name}.png", dpi=90, metadata={"Software": None})
    except (KeyError, ValueError) as missing:
        return f"{PAGE} is written once the paper's rows are measured: {missing!r}"
    return "\n\n".join(tables(results).values())
