"""The speed of the encoder for obfuscations on one thread, beside two peers, and its growth with a text's length.

    pip install instant-segment
    python -m benchmarks.speed_skeletons SST2_FOLDER [peers] [growth]

The folder holds train_sentences.tsv and dev.tsv. Beside it, lexicon/ holds Norvig's web counts for instant-segment, as
unigrams_web.tsv and bigrams_web.tsv. Run it on an idle machine. Figures go to results/speed_skeletons.json.
"""

import os
import re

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
        return map(str.split, (folder.parent / "lexicon" / name).read_text(encoding="utf-8").splitlines()[1:])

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

    texts, corpus = sentences(folder / "dev.tsv")[0], sentences(folder / "train_sentences.tsv")[0]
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
        "ours, size=400_000": rn.Encoder.build(surface=rn.Obfuscations(), size=400_000),
        "ours, with a corpus": rn.Encoder.build(surface=rn.Obfuscations(), corpus=corpus),
        "ours, with both": rn.Encoder.build(surface=rn.Obfuscations(), corpus=corpus, size=400_000),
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


def one_text(folder, length):
    prose = " ".join(sentences(folder / "train_sentences.tsv")[0])
    encoder, text = rn.Encoder.build(surface=rn.Obfuscations()), (prose * (length // len(prose) + 1))[:length]
    return cost(lambda: encoder.encode(text))[1]


def growth(folder):
    return {f"{length:,} characters": median_run(3, one_text, folder, length) for length in (10**6, 10**7)}


if __name__ == "__main__":
    main([peers, growth])
