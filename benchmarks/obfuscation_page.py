"""Write the last section of docs/obfuscation.md from the results of obfuscation.py and speed/skeletons.py."""

import json
from pathlib import Path

HERE = Path(__file__).parent
PAGE, HEADING = HERE.parent / "docs" / "obfuscation.md", "## Measured\n"
TASKS = {"sst2": "SST-2, dev", "agnews": "AG News", "tweeteval": "TweetEval, offensive", "germeval": "GermEval 2018"}


def table(header, rows):
    return "\n".join("| " + " | ".join(map(str, row)) + " |" for row in [header, ["---"] * len(header), *rows])


def accuracy(results):
    def row(name, figures):
        trained = f"{figures['training rows']:,} rows" if "training rows" in figures else "Not retrained"
        low, high = figures["interval of the difference"]
        measure = figures["measure"].replace("macro_f1", "macro F1")
        cells = (figures["model"].split("/")[1], trained, f"{figures['test rows']:,}", measure)
        return [name, *cells, figures["bare"], figures["defended"], f"{low:+} to {high:+}"]

    names = {"untrained": TASKS["sst2"]} | TASKS
    yield "### What it costs"
    yield (
        "Every right answer of a defended model is certified against `Obfuscations()`. The model that is not\n"
        "retrained has no corpus. The others are trained bare and defended, with the same rows and recipe,\n"
        "and the encoder learns from those rows. The interval is for the test rows alone, not for seeds.\n"
        "The SST-2 MiniLM's encoder holds the look-alikes of an earlier Unicode, and is measured against those."
    )
    header = ["Data", "Model", "Trained on", "Test rows", "Measure", "Bare", "Defended", "Difference, 95% interval"]
    yield table(header, [row(name, results[step]) for step, name in names.items() if step in results])


def evasions(results):
    def cells(figures):
        return [figures[side][name] for name in ("recall", "false positives") for side in ("bare", "defended")]

    yield "### What it stops"
    yield (
        "The TweetEval models above, with every word of four letters or more changed as in `benchmarks/evasions.py`,\n"
        "or three such words in each tweet. Masks and swapped letters are outside the proof."
    )
    header = ["Evasion", "Recall, bare", "Defended", "False positives, bare", "Defended"]
    yield table(header, [[name.capitalize(), *cells(figures)] for name, figures in results["evasions"].items()])


def beam_search(results):
    figures = results["beam_search"]
    bare, defended = figures["bare"], figures["defended"]
    yield (
        f"On {figures['test rows']} of SST-2's sentences, `BeamSearch(Obfuscations())` takes the bare MiniLM from "
        f"{bare['clean']} to {bare['attacked']}.\nThe defended one scores {defended['clean']} before and "
        f"{defended['attacked']} after."
    )


def coverage(results):
    yield "### What lies inside the surface"
    yield (
        "NoisyHate's spellings were written by people (Ye et al. 2023), one in each sentence. Zéroe's attacks are\n"
        "generated (Eger & Benz 2020), and change several words of each."
    )
    header = ["Pairs", "Number", "`Obfuscations()`", "`Obfuscations(Edits(1))`"]
    yield table(header, [[name, *(f"{n:,}" for n in row.values())] for name, row in results["coverage"].items()])


def edit_reach(results):
    figures = results["edit_reach"]
    yield "### With one edit"
    yield (
        f"Under `Obfuscations(Edits(1))`, {figures['within the limit']}% of SST-2's 872 sentences have few "
        f"enough encodings to be\ndecided at the default `limit`, with no corpus. The median is "
        f"{figures['median']:,.0f} and the most {figures['most']:,}, each a model call."
    )


def edit_certificate(results):
    figures = results["edit_certificate"]
    yield (
        f"On {sum(figures['verdicts'].values())} of them, the SST-2 MiniLM above, which was not trained against edits, "
        f"is right on {figures['clean']}% and certified on {figures['certified']}%."
    )


def speed(results):
    peers = results["peers"]
    yield "### Speed, and words recovered"
    yield (
        "`python -m benchmarks.speed_skeletons SST2_FOLDER`, on one idle core, with SST-2's development\n"
        "sentences. The corpus is its training sentences. instant-segment has Norvig's web counts, and is shown\n"
        "the double letters and the `l` that a skeleton has lost."
    )
    rows = [
        [name.capitalize(), f"{n:,.0f}" if n > 1000 else f"{n:.2f}"]
        for name, n in peers.items()
        if name != "words recovered"
    ]
    rows = [[name.replace("bert", "BERT").replace("rust", "Rust"), figure] for name, figure in rows]
    rows += [[f"Words recovered: {name}", f"{share:.1f}%"] for name, share in peers["words recovered"].items()]
    for size, cost in results.get("growth", {}).items():
        rows.append([f"One text of {size}", f"{cost['seconds']:.2f} s, {cost['added MB']:.0f} MB"])
    yield table(["Figure", "Value"], rows)


def main():
    results = {}
    for path in (HERE / "results" / "obfuscation.json", HERE / "results" / "speed_skeletons.json"):
        results |= json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}
    parts = [
        "Percentages, from one run each with seed 0. `benchmarks/obfuscation.py` has the settings and the samples."
    ]
    parts += accuracy(results)
    for write in (evasions, beam_search, coverage, edit_reach, edit_certificate):
        parts += write(results) if write.__name__ in results else ()
    parts += speed(results) if "peers" in results else ()
    head = PAGE.read_text(encoding="utf-8").partition(HEADING)[0]
    PAGE.write_text(head + HEADING + "\n" + "\n\n".join(parts) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
