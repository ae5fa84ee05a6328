"""The speed of encoders for typos and of certification, beside peers timed in the same run, and how it grows.

The folder holds sst2/. Use an idle machine, and OMP_NUM_THREADS=1. Only a build uses more than one thread.
"""

import os
import random
import tempfile
from importlib import resources
from pathlib import Path

import robustnlp as rn
from benchmarks.support.running import main
from benchmarks.support.speed_inputs import MODEL, generated_words, sentences, zipf_weights
from benchmarks.support.timing import cost, median_run, median_seconds

ROUNDS, CERTIFIED_TEXTS = 3, 150


def _building(size):
    weights, build_encoder = zipf_weights(generated_words(), size), rn.Encoder.build
    return cost(lambda: build_encoder(weights, size=size))[1]


def build(_):
    """From generated words, on all cores."""
    return {size: median_run(1, _building, size) for size in (100_000, 1_000_000)}


def symspell():
    from symspellpy import SymSpell

    corrector = SymSpell(max_dictionary_edit_distance=1)
    corrector.load_dictionary(str(resources.files("symspellpy") / "frequency_dictionary_en_82_765.txt"), 0, 1)
    return corrector


def encode(data):
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    from symspellpy import Verbosity
    from transformers import AutoTokenizer

    encoder, corrector = rn.Encoder.build(decoder=None), symspell()
    tokenizer = AutoTokenizer.from_pretrained("google-bert/bert-base-uncased")
    clean = sentences(data / "sst2/train_sentences.tsv")[0]
    misspelt = rn.ED1().sample(clean, seed=0)
    decoding = rn.Encoder.build(corpus=clean)
    seconds = median_seconds(
        ROUNDS,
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


def _one_text(data, characters):
    words = " ".join(sentences(data / "sst2/train_sentences.tsv")[0]).split()
    text, encoder = " ".join(random.Random(0).choices(words, k=characters // 4))[:characters], rn.Encoder.build()
    return cost(lambda: encoder.encode(text))[1]


def long_text(data):
    return {characters: median_run(1, _one_text, data, characters) for characters in (1_000_000, 10_000_000)}


def load(_):
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "encoder"
        rn.Encoder.build().save(path)
        seconds = median_seconds(ROUNDS, ours=lambda: rn.Encoder.load(path).encode("mvoie"), symspellpy=symspell)
        figures = {f"{name}, seconds": value for name, value in seconds.items()}
        return {
            **figures,
            "times faster": seconds["symspellpy"] / seconds["ours"],
            "file MB": path.stat().st_size / 1e6,
        }


def certify(data):
    import torch

    texts, labels = (column[:CERTIFIED_TEXTS] for column in sentences(data / "sst2/dev.tsv"))
    encoder = rn.Encoder.build(corpus=sentences(data / "sst2/train_sentences.tsv")[0], preset="jones2020")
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
    main([build, encode, long_text, load, certify])
