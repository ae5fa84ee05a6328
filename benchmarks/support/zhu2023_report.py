"""The tables and the figures of docs/zhu2023.md."""

import statistics

from matplotlib.figure import Figure

from benchmarks.support.running import ROOT, table

SST2 = "minilm3_sst2_"
FLOODED = "_flood0.2"
BERT, BERT_FLOODED = "bert_sst2_freelb", "_flood0.1"
METHODS = {"freelb": "FreeLB", "tavat": "TAVAT", "infobert": "InfoBERT"}
# Accuracy under TextFooler in the paper's Table 2.
PUBLISHED = {"plain": 7.0, "freelb": 8.9, "tavat": 14.6, "infobert": 6.3}
PUBLISHED |= {f"freelb{FLOODED}": 11.9, f"tavat{FLOODED}": 11.2, f"infobert{FLOODED}": 6.8}
CURES = {
    "None": "",
    "Dropout 0.3": "_dropout0.3",
    "Dropout 0.5": "_dropout0.5",
    "Dropout 0.7": "_dropout0.7",
    **{f"Weight decay {decay}": f"_decay{decay}" for decay in (1, 10, 100)},
    **{f"Flooding at {level}": f"_flood{level}" for level in (0.05, 0.1, 0.2, 0.35)},
    "At 0.2, not reversed": f"{FLOODED}_unreversed",
}
SUMMARY = ["Least test loss", "Last test loss", "Robust accuracy", "Clean accuracy"]


def report(results):
    draw(results, "bert", {BERT: "FreeLB on BERT-base"}, BERT_FLOODED)
    draw(results, "methods", {SST2 + method: title for method, title in METHODS.items()}, FLOODED)
    return "\n\n".join(tables(results))


def tables(results):
    bert = {"FreeLB": BERT, "flooded": BERT + BERT_FLOODED}
    yield table(["", *SUMMARY], [[name, *summary(seeds(results, setting))] for name, setting in bert.items()])
    rows = []
    for method in ("plain", *(f"{method}{flood}" for method in METHODS for flood in ("", FLOODED))):
        sst2, news = (seeds(results, f"minilm3_{task}_{method}") for task in ("sst2", "agnews"))
        fooled = [
            f"{100 * statistics.fmean(run['textfooler']['accuracy'] for run in runs):.1f}" for runs in (sst2, news)
        ]
        name = "flooded" if FLOODED in method else METHODS.get(method, "Plain")
        losses = [summary(runs)[1] for runs in (sst2, news)]
        rows.append([name, f"{len(sst2)}/{len(news)}", *losses, f"{fooled[0]} ({PUBLISHED[method]})", fooled[1]])
    yield table(["", "Seeds", "SST-2 loss", "AG News loss", "SST-2 TextFooler", "AG News TextFooler"], rows)
    cures = {name: seeds(results, f"{SST2}freelb{setting}") for name, setting in CURES.items()}
    yield table(["Cure", "Seeds", *SUMMARY], [[name, len(runs), *summary(runs)] for name, runs in cures.items()])
    attacks = {
        METHODS[key]: [run["by_attack_passes"] for run in seeds(results, SST2 + key)] for key in ("freelb", "tavat")
    }
    accuracies = {name: means(run["accuracy"] for run in runs) for name, runs in attacks.items()}
    rows = [[name, *(f"{100 * value:.1f}" for value in values)] for name, values in accuracies.items()]
    yield table(["Passes of the attack", *map(str, attacks["FreeLB"][0]["passes"])], rows)


def means(lists):
    return list(map(statistics.fmean, zip(*lists, strict=True)))


def seeds(results, setting):
    return [run for name, run in results.items() if name.rpartition("_seed")[0] == setting]


def curves(runs, split, measure):
    return [run[f"{split}_robust_{measure}"] for run in runs]


def summary(runs):
    losses, accuracies = (curves(runs, "held_out", measure) for measure in ("loss", "accuracy"))
    clean = [run["held_out_clean_accuracy"] for run in runs]
    last_loss, robust, clean = (statistics.fmean(curve[-1] for curve in some) for some in (losses, accuracies, clean))
    return f"{statistics.fmean(map(min, losses)):.2f}", f"{last_loss:.2f}", f"{100 * robust:.1f}", f"{100 * clean:.1f}"


def draw(results, name, titles, flooded):
    """A panel for each setting that has a title. Bands span the seeds."""
    figure = Figure((max(6, 3.3 * len(titles)), 2.9), layout="constrained")
    for axes, (setting, title) in zip(figure.subplots(1, len(titles), squeeze=False)[0], titles.items(), strict=True):
        for colour, flood, label in (("C3", "", ""), ("C0", flooded, ", flooded")):
            for dashes, split, part in (("-", "held_out", "test"), ("--", "train", "training")):
                points = list(zip(*curves(seeds(results, setting + flood), split, "loss"), strict=True))
                epochs = range(1, len(points) + 1)
                axes.plot(epochs, list(map(statistics.fmean, points)), dashes, color=colour, label=part + label)
                axes.fill_between(
                    epochs, list(map(min, points)), list(map(max, points)), color=colour, alpha=0.15, lw=0
                )
        axes.set(title=title, xlabel="Epoch", ylabel="Robust loss", xticks=epochs)
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(ROOT / "docs" / "figures" / f"zhu2023-{name}.png", dpi=90, metadata={"Software": None})
