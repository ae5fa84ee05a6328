"""The speed of the encoder for obfuscations on one thread, beside two peers, and of the surfaces around it.

`peers` needs `pip install instant-segment`. Run it on an idle machine.
"""

import functools
import os
import re
import subprocess
import sys
import tempfile

from rapidfuzz.distance import LCSseq

import robustnlp as rn
from benchmarks.support.running import main
from benchmarks.support.speed_inputs import sentences
from benchmarks.support.timing import cost, median_run, median_seconds

ROUNDS = 9
BERT = "google-bert/bert-base-uncased"


def words(text):
    """Without punctuation, and with the endings that SST-2 cuts off put back: `does n't` is `doesnt`."""
    return re.findall(r"[a-z0-9]+", re.sub(r" (?=(n't|'s|'re|'ve|'ll|'d|'m)\b)", "", text).replace("'", ""))


def recovered(truths, outputs):
    found = sum(map(LCSseq.similarity, truths, outputs))
    return 100 * found / sum(map(len, truths))


def segmenter(folder):
    import instant_segment

    def rows(name):
        return map(str.split, (folder / "lexicon" / name).read_text(encoding="utf-8").splitlines()[1:])

    unigrams = ((word, float(count)) for word, count in rows("unigrams_web.tsv"))
    bigrams = (((first, second), float(count)) for first, second, count in rows("bigrams_web.tsv"))
    model, search = instant_segment.Segmenter(unigrams, bigrams), instant_segment.Search()

    def segment(text):
        model.segment(text, search)
        return list(search)

    return segment


def peers(folder):
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    from transformers import AutoTokenizer

    texts, corpus = sentences(folder / "sst2/dev.tsv")[0], sentences(folder / "sst2/train_sentences.tsv")[0]
    truths = list(map(words, texts))
    joined = list(map("".join, truths))
    encoder, segment = rn.Encoder.build(surface=rn.Obfuscations()), segmenter(folder)
    tokenizer = AutoTokenizer.from_pretrained(BERT)
    seconds = median_seconds(
        ROUNDS,
        joined=lambda: encoder.encode(joined),
        instant_segment=lambda: list(map(segment, joined)),
        spaced=lambda: encoder.encode(texts),
        tokenizer=lambda: tokenizer(texts),
        backend=lambda: tokenizer.backend_tokenizer.encode_batch_fast(texts),
    )
    encoders = {
        "ours": encoder,
        "ours, with a corpus": rn.Encoder.build(surface=rn.Obfuscations(), corpus=corpus),
    }
    return {
        "characters a second, spaces removed": sum(map(len, joined)) / seconds["joined"],
        "times faster than instant-segment": seconds["instant_segment"] / seconds["joined"],
        "characters a second, as written": sum(map(len, texts)) / seconds["spaced"],
        "times faster than BERT's fast tokenizer": seconds["tokenizer"] / seconds["spaced"],
        "times faster than its Rust backend alone": seconds["backend"] / seconds["spaced"],
        "words recovered": {name: recovered(truths, map(words, e.encode(joined))) for name, e in encoders.items()}
        | {"instant-segment": recovered(truths, map(segment, joined))},
    }


def prose(folder, length):
    text = " ".join(sentences(folder / "sst2/train_sentences.tsv")[0])
    return (text * (length // len(text) + 1))[:length]


def building(_):
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "robustnlp", "build", "--surface", "obfuscations", "--output", f"{folder}/e"]
        seconds = median_seconds(1, command=lambda: subprocess.run(command, check=True, capture_output=True))
    return {"Python": median_run(1, one_build), "command": {"seconds": seconds["command"]}}


def one_build():
    return cost(lambda: rn.Encoder.build(surface=rn.Obfuscations()))[1]


def growth(folder):
    encoder, edit = rn.Encoder.build(surface=rn.Obfuscations()), rn.Obfuscations(rn.Edits(1))
    padded_words, padded_edits = rn.Padding(rn.WordEdits(1)), rn.Padding(rn.Obfuscations(rn.Edits(3)))
    texts = sentences(folder / "sst2/dev.tsv")[0][:20]
    calls = {"reach, 20 sentences": lambda: [encoder.reach(text, surface=edit) for text in texts]}
    for n in (10**6, 10**7):
        calls[f"encode, {n:,} characters"] = functools.partial(encoder.encode, prose(folder, n))
    for n in (10**4, 10**5):
        text = prose(folder, n)
        changed = f"hi {text[: n // 2]}z{text[n // 2 :]} bye"
        calls[f"padded words, {n:,} characters"] = functools.partial(padded_words.allows, text, changed)
    for n in (333, 3333):
        calls[f"padded repeats, {3 * n:,} characters"] = functools.partial(
            padded_edits.allows, "ha " * n + "x", "ha " * 2 * n
        )
    return {name: cost(call)[1] for name, call in calls.items()}


if __name__ == "__main__":
    main([peers, building, growth])
