"""The speed of encoders and of certification, each beside a peer timed in the same run.

    python benchmarks/speed/encoders.py SST2_FOLDER [build] [million] [enumerate] [encode] [load] [certify]

The folder holds train_sentences.tsv and dev.tsv, with a sentence and a label on each line. Run it on an idle machine.
`build` needs about 11 GB for its peer. Memory is read from Linux's /proc. Figures go to results/speed_encoders.json.
"""

import argparse
import itertools
import json
import multiprocessing
import os
import random
import re
import statistics
import string
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from importlib import resources
from pathlib import Path

import robustnlp as rn

RESULTS = Path(__file__).parents[1] / "results" / "speed_encoders.json"
MODEL = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"


def median_seconds(rounds, **contenders):
    """The contenders take turns, so that a drift in the machine's speed falls on all of them."""
    seconds = defaultdict(list)
    for _, (name, call) in itertools.product(range(rounds), contenders.items()):
        started = time.perf_counter()
        call()
        seconds[name].append(time.perf_counter() - started)
    return {name: statistics.median(values) for name, values in seconds.items()}


def sentences(path):
    rows = [line.split("\t") for line in path.read_text(encoding="utf-8").splitlines()[1:]]
    return [text for text, _ in rows], [int(label) for _, label in rows]


def english_weights():
    import wordfreq

    entries = [(w, f) for w, f in wordfreq.get_frequency_dict("en").items() if re.fullmatch(r"[a-z]+('[a-z]+)?", w)]
    return dict(sorted(entries, key=lambda entry: (-entry[1], entry[0]))[:100_000])


def python_spellings(word):
    found = {word}
    for i in range(1, len(word)):
        head, rest, tail = word[:i], word[i:], word[i + 1 :]
        found.update([head + letter + rest for letter in string.ascii_lowercase])
        if tail:
            found.update([head + letter + tail for letter in string.ascii_lowercase])
            found.add(head + tail)
        if len(tail) > 1:
            found.add(head + tail[0] + rest[0] + tail[1:])
    return found


def python_graph(weights):
    sources, neighbours = defaultdict(set), defaultdict(set)
    for word in weights:
        for typo in python_spellings(word):
            sources[typo].add(word)
    for words in sources.values():
        if len(words) > 1:
            for word in words:
                neighbours[word] |= words
    return sources, neighbours


def measure_build(who, path):
    """Runs in a process of its own, whose peak memory includes the interpreter and the weights."""
    weights = json.loads(Path(path).read_text())
    started = time.perf_counter()
    built = python_graph(weights) if who == "python" else rn.Encoder.build(weights, size=len(weights), threads=who)
    seconds = time.perf_counter() - started
    peak = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e6
    found = (
        {"edges": sum(len(n) - 1 for n in built[1].values()) // 2}
        if who == "python"
        else {"clusters": len(built.clusters())}
    )
    return {"seconds": seconds, "peak MB": peak, **found}


def builds(weights, contenders):
    with tempfile.NamedTemporaryFile("w") as file:
        json.dump(weights, file)
        file.flush()
        figures = {}
        for name, (who, rounds) in contenders.items():
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
                runs = [pool.submit(measure_build, who, file.name).result() for _ in range(rounds)]
            figures[name] = sorted(runs, key=lambda run: run["seconds"])[rounds // 2]
        return figures


def build(_):
    figures = builds(english_weights(), {"all cores": (None, 5), "one thread": (1, 5), "python graph": ("python", 1)})
    for name in ("all cores", "one thread"):
        figures[name]["times faster"] = figures["python graph"]["seconds"] / figures[name]["seconds"]
    return figures


def million(_):
    """Words from a model of English's letter trigrams, seed 0, with Zipf's weights."""
    following = defaultdict(list)
    for word in english_weights():
        padded = f"^^{word}$"
        for i in range(len(word) + 1):
            following[padded[i : i + 2]].append(padded[i + 2])
    generator, weights = random.Random(0), {}
    while len(weights) < 1_000_000:
        word = "^^"
        while not word.endswith("$"):
            word += generator.choice(following[word[-2:]])
        if len(word) <= 33 and re.fullmatch(r"[a-z]+('[a-z]+)?", word[2:-1]):
            weights.setdefault(word[2:-1], 1 / (len(weights) + 1))
    return builds(weights, {"all cores": (None, 1)})


def enumerate_(folder):
    words = re.findall(r"[a-z]+", " ".join(sentences(folder / "train_sentences.tsv")[0]))
    words, spellings = list(dict.fromkeys(words)), rn.ED1().spellings
    assert all(set(spellings(word)) == python_spellings(word) for word in words[:500])
    seconds = median_seconds(
        7,
        ours=lambda: sum(len(spellings(word)) for word in words),
        python=lambda: sum(len(python_spellings(word)) for word in words),
    )
    count = sum(rn.ED1().count(word) for word in words)
    rates = {f"{name}, spellings a second": count / value for name, value in seconds.items()}
    return {"words": len(words), **rates, "times faster": seconds["python"] / seconds["ours"]}


def symspell():
    from symspellpy import SymSpell

    corrector = SymSpell(max_dictionary_edit_distance=1)
    corrector.load_dictionary(str(resources.files("symspellpy") / "frequency_dictionary_en_82_765.txt"), 0, 1)
    return corrector


def encode(folder):
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    from symspellpy import Verbosity
    from transformers import AutoTokenizer

    encoder, corrector = rn.Encoder.build(decoder=None), symspell()
    tokenizer = AutoTokenizer.from_pretrained("google-bert/bert-base-uncased")
    clean = sentences(folder / "train_sentences.tsv")[0]
    misspelt = rn.ED1().sample(clean, seed=0)
    decoding = rn.Encoder.build(corpus=clean)
    seconds = median_seconds(
        5,
        clean=lambda: encoder.encode(clean),
        ngram=lambda: decoding.encode(clean),
        tokenizer=lambda: tokenizer(clean),
        misspelt=lambda: encoder.encode(misspelt),
        symspellpy=lambda: [[corrector.lookup(word, Verbosity.TOP) for word in text.split()] for text in misspelt],
    )
    count = sum(len(text.split()) for text in clean)
    return {
        **{f"{name}, words a second": count / value for name, value in seconds.items()},
        "clean, times the tokenizer": seconds["tokenizer"] / seconds["clean"],
        "ngram, times the tokenizer": seconds["tokenizer"] / seconds["ngram"],
        "misspelt, times symspellpy": seconds["symspellpy"] / seconds["misspelt"],
    }


def load(_):
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "encoder"
        rn.Encoder.build().save(path)
        seconds = median_seconds(7, ours=lambda: rn.Encoder.load(path).encode("mvoie"), symspellpy=symspell)
        figures = {f"{name}, seconds": value for name, value in seconds.items()}
        return {
            **figures,
            "times faster": seconds["symspellpy"] / seconds["ours"],
            "file MB": path.stat().st_size / 1e6,
        }


def certify(folder):
    import torch

    texts, labels = sentences(folder / "dev.tsv")
    encoder = rn.Encoder.build(corpus=sentences(folder / "train_sentences.tsv")[0], preset="jones2020")
    classifier = rn.Classifier.from_pretrained(MODEL, encoder=encoder, device="cpu")
    classifier.predict(texts[:16])
    tokenizer, certified = classifier.with_encoder(None).tokenizer, {}

    def ours():
        certified["ours"] = rn.certify(classifier, texts, labels, progress=False).counts["certified"]

    @torch.inference_mode()
    def one_at_a_time():
        def ask(member):
            return classifier.model(**tokenizer(member, return_tensors="pt")).logits.argmax().item()

        answers = [{ask(member) for member in encoder.reach(text)} for text in texts]
        certified["peer"] = sum(found == {label} for found, label in zip(answers, labels, strict=True))

    seconds = median_seconds(1, ours=ours, one_at_a_time=one_at_a_time)
    assert certified["ours"] == certified["peer"]
    return {
        "examples": len(texts),
        "members": sum(encoder.reach(text).count for text in texts),
        "certified": certified["ours"],
        **{f"{name}, seconds": value for name, value in seconds.items()},
        "times faster": seconds["one_at_a_time"] / seconds["ours"],
    }


def main():
    benchmarks = {f.__name__.rstrip("_"): f for f in (build, million, enumerate_, encode, load, certify)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", default=list(benchmarks))
    arguments = parser.parse_args()
    for name in arguments.names:
        figures = json.loads(
            json.dumps(benchmarks[name](arguments.folder)), parse_float=lambda x: float(f"{float(x):.4g}")
        )
        print(name, json.dumps(figures, indent=2))
        results = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
        RESULTS.write_text(json.dumps(results | {name: figures}, indent=2) + "\n")


if __name__ == "__main__":
    main()
