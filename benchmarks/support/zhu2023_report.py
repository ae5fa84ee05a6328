"""The tables and figures of docs/zhu2023.md."""

import statistics

from matplotlib.figure import Figure

from benchmarks.support.running import ROOT, table

FLOODED = "_flood0.2"
METHODS = {"freelb": "FreeLB", "tavat": "TAVAT", "infobert": "InfoBERT"}
# Accuracy under TextFooler in the paper's Table 2.
PUBLISHED = {"plain": 7.0, "freelb": 8.9, "tavat": 14.6, "infobert": 6.3}
PUBLISHED |= {f"freelb{FLOODED}": 11.9, f"tavat{FLOODED}": 11.2, f"infobert{FLOODED}": 6.8}
CURES = {
    "None": "",
    "Dropout 0.3": "_dropout0.3",
    "Dropout 0.5": "_dropout0.5",
    "Weight decay 10": "_decay10",
    **{f"Flooding at {level}": f"_flood{level}" for level in (0.05, 0.1, 0.2, 0.35)},
    "At 0.2, not reversed": f"{FLOODED}_unreversed",
}
WORD_ATTACKS = {
    "WordSwaps": "minilm_sst2_wordswaps",
    "flooded at 0.2": f"minilm_sst2_wordswaps{FLOODED}",
    'flooded at "auto"': "minilm_sst2_wordswaps_floodauto",
    "WorstCase": "minilm3_sst2_worstcase",
    "flooded at 0.2 ": f"minilm3_sst2_worstcase{FLOODED}",
}
SUMMARY = ["Least test loss", "Last test loss", "Robust accuracy", "Clean accuracy"]


def report(results):
    draw(results, {"BERT-base, FreeLB": "bert_sst2_freelb"}, "bert")
    draw(results, {name: f"minilm3_sst2_{method}" for method, name in METHODS.items()}, "methods")
    draw(results, {"WordSwaps": WORD_ATTACKS["WordSwaps"], "WorstCase": WORD_ATTACKS["WorstCase"]}, "words")
    return "\n\n".join(tables(results))


def tables(results):
    def summaries(settings):
        return [[name.strip(), *summary(seeds(results, setting))] for name, setting in settings.items()]

    yield table(["", *SUMMARY], summaries({"FreeLB": "bert_sst2_freelb", "flooded": f"bert_sst2_freelb{FLOODED}"}))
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
    cures = {name: seeds(results, f"minilm3_sst2_freelb{setting}") for name, setting in CURES.items()}
    yield table(
        ["Cure", "Seeds", *SUMMARY[1:]], [[name, len(runs), *summary(runs)[1:]] for name, runs in cures.items()]
    )
    yield table(["", *SUMMARY], summaries(WORD_ATTACKS))


def seeds(results, setting):
    return [run for name, run in results.items() if name.rpartition("_seed")[0] == setting]


def curves(runs, split, measure):
    kind = "certified" if "held_out_certified_loss" in runs[0] else "robust"
    return [run[f"{split}_{kind}_{measure}"] for run in runs]


def summary(runs):
    losses, accuracies = (curves(runs, "held_out", measure) for measure in ("loss", "accuracy"))
    clean = [run["held_out_clean_accuracy"] for run in runs]
    last_loss, robust, clean = (statistics.fmean(curve[-1] for curve in some) for some in (losses, accuracies, clean))
    return f"{statistics.fmean(map(min, losses)):.2f}", f"{last_loss:.2f}", f"{100 * robust:.1f}", f"{100 * clean:.1f}"


def draw(results, settings, name):
    """For one setting, its loss and its accuracy; for several, the loss of each. Bands span the seeds."""
    measures = ("loss", "accuracy") if len(settings) == 1 else ("loss",)
    panels = [(title, setting, measure) for title, setting in settings.items() for measure in measures]
    figure = Figure((3.3 * len(panels), 2.9), layout="constrained")
    for axes, (title, setting, measure) in zip(figure.subplots(1, len(panels)), panels, strict=True):
        for colour, flood, label in (("C3", "", ""), ("C0", FLOODED, ", flooded")):
            for dashes, split, part in (("-", "held_out", "test"), ("--", "train", "training")):
                points = list(zip(*curves(seeds(results, setting + flood), split, measure), strict=True))
                epochs = range(1, len(points) + 1)
                axes.plot(epochs, list(map(statistics.fmean, points)), dashes, color=colour, label=part + label)
                axes.fill_between(
                    epochs, list(map(min, points)), list(map(max, points)), color=colour, alpha=0.15, lw=0
                )
        axes.set(title=title, xlabel="Epoch", ylabel=f"Robust {measure}", xticks=epochs)
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(ROOT / "docs" / "figures" / f"zhu2023-{name}.png", dpi=90, metadata={"Software": None})
