"""How time and memory grow from a usual size to ten times that.

    python -m benchmarks.speed_scaling SST2_FOLDER [lexicon] [hostile] [pairs] [corpus] [text] [word]

The folder holds train_sentences.tsv. Each measurement has a process of its own. Run it on an idle machine. Figures go
to results/speed_scaling.json.
"""

import itertools
import random
import tempfile
from pathlib import Path

import robustnlp as rn
from benchmarks.support.running import main
from benchmarks.support.speed_inputs import MODEL, generated_words, sentences, zipf_weights
from benchmarks.support.timing import cost, median_run

GROWING = ("seconds", "added MB", "file MB")


def growth(sizes, measure, arguments_for):
    """`sizes` maps each size to its number of rounds."""
    runs = {size: median_run(rounds, measure, *arguments_for(size)) for size, rounds in sizes.items()}
    for smaller, larger in itertools.pairwise(runs.values()):
        larger["times the size before"] = {key: larger[key] / smaller[key] for key in GROWING if smaller.get(key)}
    return runs


def measure_build(weights, path):
    encoder, figures = cost(lambda: rn.Encoder.build(weights, size=len(weights)))
    encoder.save(path)
    return figures


def measure_load(path):
    return cost(lambda: rn.Encoder.load(path))[1] | {"file MB": path.stat().st_size / 1e6}


def builds(words, sizes):
    weights = zipf_weights(words, max(sizes))
    with tempfile.TemporaryDirectory() as scratch:
        paths = {size: Path(scratch) / str(size) for size in sizes}
        built = growth(sizes, measure_build, lambda size: (dict(itertools.islice(weights.items(), size)), paths[size]))
        loaded = growth(dict.fromkeys(sizes, 3), measure_load, lambda size: (paths[size],))
    return {"build": built, "load": loaded}


def lexicon(_):
    return builds(generated_words(), {100_000: 3, 1_000_000: 1})


def hostile_words():
    """All share their first and last letter, so they make one bucket, which one thread works through."""
    return (f"s{word[1:-1]}s" for word in generated_words())


def hostile(_):
    return builds(hostile_words(), {10_000: 3, 100_000: 1, 1_000_000: 1})


def pairs(_):
    """How many pairs of words share a typo. Nothing is timed."""

    def count(words, size):
        encoder = rn.Encoder.from_clusters([], zipf_weights(words, size))
        return int(encoder._stages.native.survey(2)[0].sum()) // 2

    return {
        "lexicon": {size: count(generated_words(), size) for size in (100_000, 1_000_000)},
        "hostile": {size: count(hostile_words(), size) for size in (10_000, 100_000)},
    }


def shuffled_words(folder, count):
    """Drawn as often as SST-2's training sentences have them, seed 0."""
    return random.Random(0).choices(" ".join(sentences(folder / "train_sentences.tsv")[0]).split(), k=count)


def measure_corpus(folder, count):
    words = shuffled_words(folder, 20 * count)
    texts = [" ".join(words[start : start + 20]) for start in range(0, len(words), 20)]
    return cost(lambda: rn.Encoder.build(corpus=texts))[1]


def corpus(folder):
    """Texts of 20 words."""
    return growth({50_000: 1, 500_000: 1}, measure_corpus, lambda count: (folder, count))


def measure_text(path, operation, text):
    encoder = rn.Encoder.load(path)
    if operation in ("predict", "certify"):
        classifier = rn.Classifier.from_pretrained(MODEL, encoder=encoder, device="cpu", max_length=64)
        rn.certify(classifier, ["The first call is slow."], progress=False)
    calls = {
        "encode": lambda: encoder.encode(text),
        "sample": lambda: rn.ED1().sample(text, seed=0),
        "reach": lambda: encoder.reach(text).count,
        "predict": lambda: classifier.predict([text]),
        "certify": lambda: rn.certify(classifier, [text], limit=4, progress=False),
    }
    return cost(calls[operation])[1]


def on_one_text(longest, sizes_by_operation):
    with tempfile.TemporaryDirectory() as scratch:
        rn.Encoder.build().save(path := Path(scratch) / "encoder")
        return {
            name: growth(dict.fromkeys(sizes, 1), measure_text, lambda size, name=name: (path, name, longest[:size]))
            for name, sizes in sizes_by_operation.items()
        }


def text(folder):
    """Sizes are in characters. The model reads 64 tokens of at most 4 encodings, so that it hides nothing."""
    large, medium, small = (1_000_000, 10_000_000), (200_000, 2_000_000), (10_000, 100_000)
    longest = " ".join(shuffled_words(folder, 2_000_000))
    return on_one_text(longest, {"encode": large, "sample": large, "predict": medium, "reach": small, "certify": small})


def word(_):
    """A text that is one word."""
    return on_one_text("ab" * 5_000_000, dict.fromkeys(("encode", "sample", "reach"), (1_000_000, 10_000_000)))


if __name__ == "__main__":
    main([lexicon, hostile, pairs, corpus, text, word])
