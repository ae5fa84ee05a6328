"""The speed of encoders and of certification, each beside a peer timed in the same run.

    python -m benchmarks.speed_encoders SST2_FOLDER [build] [enumerate] [encode] [pairs] [load] [certify]

The folder holds train_sentences.tsv and dev.tsv, with a sentence and a label on each line. `pairs` reads QNLI from a
folder named qnli beside it. Run it on an idle machine. `build` needs about 11 GB for its peer. Memory is read from
Linux's /proc. Figures go to results/speed_encoders.json.
"""

import os
import re
import string
import tempfile
from collections import defaultdict
from importlib import resources
from pathlib import Path

import robustnlp as rn
from benchmarks.support.running import main
from benchmarks.support.speed_inputs import MODEL, english_weights, sentences
from benchmarks.support.timing import cost, median_run, median_seconds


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


def measure_build(who, weights):
    if who == "python":
        (_, neighbours), figures = cost(lambda: python_graph(weights))
        return figures | {"edges": sum(len(n) - 1 for n in neighbours.values()) // 2}
    # The first use of a name imports its modules, NumPy among them, which is no part of building.
    build_encoder, importing = cost(lambda: rn.Encoder.build)
    encoder, figures = cost(lambda: build_encoder(weights, size=len(weights), threads=who))
    return figures | {"clusters": len(encoder.clusters()), "import seconds": importing["seconds"]}


def build(_):
    weights, contenders = (
        english_weights(),
        {"all cores": (None, 5), "one thread": (1, 5), "python graph": ("python", 1)},
    )
    figures = {name: median_run(rounds, measure_build, who, weights) for name, (who, rounds) in contenders.items()}
    for name in ("all cores", "one thread"):
        figures[name]["times faster"] = figures["python graph"]["seconds"] / figures[name]["seconds"]
    return figures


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


def pairs(folder):
    """QNLI's questions and sentences, from a folder named qnli beside SST-2's."""
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    from transformers import AutoTokenizer

    lines = (folder.parent / "qnli" / "train.tsv").read_text(encoding="utf-8").split("\n")[1:-1]
    rows = [tuple(line.split("\t")[:2]) for line in lines]
    timed, encoder = rows[:3000], rn.Encoder.build(corpus=rows[3000:])
    tokenizer = AutoTokenizer.from_pretrained("google-bert/bert-base-uncased")
    firsts, seconds = map(list, zip(*timed, strict=True))
    times = median_seconds(
        7,
        together=lambda: encoder.encode(timed),
        apart=lambda: encoder.encode(firsts + seconds),
        tokenizer=lambda: tokenizer(firsts, seconds),
    )
    return {
        **{f"{name}, pairs a second": len(timed) / value for name, value in times.items()},
        "together, times the tokenizer": times["tokenizer"] / times["together"],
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


if __name__ == "__main__":
    main([build, enumerate_, encode, pairs, load, certify])
