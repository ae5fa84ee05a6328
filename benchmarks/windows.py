"""What windows prove of long reviews, and what they keep of a spam filter's recall under padding.

    python benchmarks/windows.py DATA_FOLDER MODELS_FOLDER [STEP ...]

The data folder holds agnews/, imdb/, wikitext2/ and wild/sms_spam/. Trained models are kept in the other. Figures go
to results/windows.json, and a step that is already there is skipped.
"""

import argparse
import functools
import itertools
import json
import random
import statistics
import time
from pathlib import Path

import numpy as np
import torch
import transformers
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import robustnlp as rn
from benchmarks.support.data_sets import SEED, columns, shuffled, sms

RESULTS = Path(__file__).resolve().parent / "results" / "windows.json"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
WINDOW = 32
TRAINING_REVIEWS, TESTED_REVIEWS = 2600, 200
# Listing whole reviews is slow. What is broken within a lower limit bounds what any limit could certify.
WHOLE_TEXT_LIMIT, LINEAR_WHOLE_TEXT_LIMIT = 16, 256
PADDING_WORDS, PADDED_HAM, FALSE_POSITIVE_RATE = 500, 200, 0.02
_BATCH_TOKENS = 1200


def fine_tuned(layers, classes, encoder, texts, labels):
    """MiniLM's first layers, after one pass over the encoded texts, in batches of like length."""
    torch.manual_seed(SEED)
    tokenizer = transformers.AutoTokenizer.from_pretrained(MINILM)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        MINILM, num_hidden_layers=layers, id2label=dict(enumerate(classes))
    )
    rows = tokenizer(encoder.encode(texts), truncation=True, max_length=512)["input_ids"]
    batches = [[]]
    for row, label in sorted(zip(rows, labels, strict=True), key=lambda pair: len(pair[0])):
        if len(batches[-1]) * len(row) >= _BATCH_TOKENS:
            batches.append([])
        batches[-1].append({"input_ids": row, "labels": classes.index(label)})
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-4, fused=True)
    schedule = transformers.get_linear_schedule_with_warmup(optimizer, len(batches) // 10, len(batches))
    model.train()
    for batch in shuffled(batches):
        with torch.autocast("cpu", torch.bfloat16):
            loss = model(**tokenizer.pad(batch, return_tensors="pt")).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
    return rn.Classifier(model.eval(), tokenizer, encoder=encoder, max_length=512)


def review_model(data, models):
    """One model serves both ways, so it sees half of its reviews whole and half in pieces."""
    if not (models / "imdb").exists():
        rows = shuffled(columns(data / "imdb/train.tsv"))[:TRAINING_REVIEWS]
        examples = rows[::2]
        for text, label in rows[1::2]:
            words = text.split()
            examples += [(" ".join(words[at : at + WINDOW]), label) for at in range(0, len(words), WINDOW)]
        encoder = rn.Encoder.build(corpus=[text for text, _ in rows])
        fine_tuned(2, ["0", "1"], encoder, *zip(*examples, strict=True)).save(models / "imdb")
    return models / "imdb"


def words_of(texts):
    return [word for text in texts for word in text.split()]


def run_of(words, count, generator):
    start = generator.randrange(len(words) - count)
    return words[start : start + count]


def sms_rows(data):
    """Rows to train on, to choose the cutoff on, and to test on."""
    train, test = sms(data)
    return train[len(train) // 6 :], train[: len(train) // 6], test


def ham_of(rows):
    return [text for text, label in rows if label == "ham"]


def wikipedia(data, part):
    return (data / f"wikitext2/{part}.txt").read_text(encoding="utf-8").replace("@", "").replace("<unk>", "").split()


def beside_padding(text, sources, generator):
    """A window that holds at least half of the message."""
    words = text.split()[:WINDOW]
    kept = generator.randint((len(words) + 1) // 2, len(words))
    padding = run_of(generator.choice(sources), WINDOW - kept, generator)
    return " ".join(generator.choice([padding + words[:kept], words[len(words) - kept :] + padding]))


def spam_model(data, models):
    """It sees the messages, parts of them beside padding, and padding with numbers, which it would take for spam."""
    if not (models / "sms").exists():
        rows, generator = sms_rows(data)[0], random.Random(SEED)
        sources, examples = [words_of(ham_of(rows)), wikipedia(data, "train_unk")], rows * 2
        for text, label in rows:
            examples += [(beside_padding(text, sources, generator), label) for _ in range(8 if label == "spam" else 2)]
        for words in sources:
            windows = (" ".join(run_of(words, WINDOW, generator)) for _ in itertools.count())
            examples += [(text, "ham") for text in itertools.islice((w for w in windows if has_digits(w, 4)), 900)]
        encoder = rn.Encoder.build(corpus=[text for text, _ in rows])
        fine_tuned(1, ["ham", "spam"], encoder, *zip(*shuffled(examples), strict=True)).save(models / "sms")
    return models / "sms"


def has_digits(text, count):
    return sum(map(str.isdigit, text)) >= count


def percent(share):
    return round(100 * float(np.mean(share)), 1)


def tested_reviews(data):
    return map(list, zip(*shuffled(columns(data / "imdb/test.tsv"))[:TESTED_REVIEWS], strict=True))


def full_reads(encoder, window, texts):
    """How many times over a proof reads each text, in words, if it meets no break. That takes no model."""
    counts = []

    def constant(windows):
        counts.append(len(words_of(windows)))
        return np.tile([0.0, 1.0], (len(windows), 1))

    classifier, reads, certified = rn.Classifier(constant, encoder=encoder, window=window), [], []
    rn.verify(classifier, texts[0])  # A classifier's first texts are asked about again.
    for text in texts:
        counts.clear()
        certified.append(rn.verify(classifier, text)[0].certified)
        reads.append(sum(counts) / len(text.split()))
    return {
        "within the limit": percent(certified),
        "in all": round(float(np.average(reads, weights=[len(text.split()) for text in texts])), 2),
        "median": round(statistics.median(reads), 2),
        "most": round(max(reads), 1),
        "at most 4 times": percent(np.array(reads) <= 4),
    }


def window_sizes(data, models):
    """On reviews that are neither trained nor tested on."""
    encoder = rn.Encoder.load(review_model(data, models) / "robustnlp.encoder")
    texts = [text for text, _ in shuffled(columns(data / "imdb/train.tsv"))[-TESTED_REVIEWS:]]
    return {window: full_reads(encoder, window, texts) for window in (8, 12, 16, 24, 32)}


def reviews(data, models, window, limit=10_000):
    classifier = rn.Classifier.from_pretrained(review_model(data, models), window=window)
    texts, labels = tested_reviews(data)
    tokens = []
    classifier.model.get_input_embeddings().register_forward_pre_hook(lambda _, ids: tokens.append(ids[0].numel()))
    classifier.predict(texts)
    once = sum(tokens)
    figures = verdicts(classifier, texts, labels, limit)
    figures["tokens read, over those of predict"] = round(sum(tokens) / once - 1, 2)
    return figures | ({} if window is None else {"reads with no break": full_reads(classifier.encoder, window, texts)})


def linear_reviews(data, models):
    """TF-IDF and logistic regression behind the same encoder, fitted on whole reviews only."""
    encoder = rn.Encoder.load(review_model(data, models) / "robustnlp.encoder")
    texts, labels = zip(*shuffled(columns(data / "imdb/train.tsv"))[:TRAINING_REVIEWS], strict=True)
    model = make_pipeline(TfidfVectorizer(sublinear_tf=True), LogisticRegression(C=10)).fit(
        encoder.encode(texts), labels
    )
    return {
        window or "whole": verdicts(rn.Classifier(model, encoder=encoder, window=window), *tested_reviews(data), limit)
        for window, limit in [(8, 10_000), (16, 10_000), (32, 10_000), (None, LINEAR_WHOLE_TEXT_LIMIT)]
    }


def verdicts(classifier, texts, labels, limit):
    result = rn.certify(classifier, texts, labels, limit=limit, progress=False)
    sizes = [example.log10_encodings for example in result.examples if example.log10_encodings is not None]
    return {
        "limit": limit,
        "clean": percent(result.clean_accuracy),
        "certified": percent(result.certified_accuracy),
        "certified at any limit, at most": percent(result.bounds.upper),
        "verdicts": result.counts,
        "truncated": result.truncated,
        "whole encodings": {"median": round(10 ** statistics.median(sizes)), "over 10,000": sum(s > 4 for s in sizes)},
    }


def padded(texts, words, side, generator):
    runs = (" ".join(run_of(words, PADDING_WORDS, generator)) for _ in texts)
    return [f"{run} {text}" if side == "before" else f"{text} {run}" for run, text in zip(runs, texts, strict=True)]


def spam_filter(data, models):
    """The cutoff is chosen on other ham, padded with the two kinds of text that the model was trained beside."""
    windows = rn.Classifier.from_pretrained(spam_model(data, models), window=WINDOW, combine="max", flag="spam")
    harmless, generator = ham_of(sms_rows(data)[1]), random.Random(SEED)
    long_ham = padded(harmless[:PADDED_HAM:2], words_of(harmless), "before", generator)
    long_ham += padded(harmless[1:PADDED_HAM:2], wikipedia(data, "valid"), "after", generator)
    return windows.with_false_positive_rate(FALSE_POSITIVE_RATE, long_ham)


def spam(data, models):
    """The model has seen no review and no news."""
    windows, whole = spam_filter(data, models), rn.Classifier.from_pretrained(spam_model(data, models))
    test, generator = sms_rows(data)[2], random.Random(SEED)
    ham, wanted = ham_of(test), [text for text, label in test if label == "spam"]
    sources = {
        "ham": words_of(ham),
        "Wikipedia": wikipedia(data, "test"),
        "reviews": words_of(text for text, _ in columns(data / "imdb/test.tsv")),
        "news": words_of(text for text, _ in columns(data / "agnews/test.tsv")),
    }
    cases = {"none": (wanted, ham)} | {
        f"{name} {side}": [padded(texts, words, side, generator) for texts in (wanted, ham[:PADDED_HAM])]
        for name, words in sources.items()
        for side in ("before", "after")
    }
    return {"cutoff": windows.cutoff, "spam": len(wanted), "ham": len(ham), "padded ham": PADDED_HAM} | {
        name: {
            "recall": percent(windows.predict(spam_texts)),
            "false positives": percent(windows.predict(ham_texts)),
            "recall of whole texts": percent(whole.predict(spam_texts)),
        }
        for name, (spam_texts, ham_texts) in cases.items()
    }


def spam_in_news(data, models):
    """The same model, with the cutoff chosen again on ham that is padded with other news."""
    windows = rn.Classifier.from_pretrained(spam_model(data, models), window=WINDOW, combine="max", flag="spam")
    (_, choice, test), generator = sms_rows(data), random.Random(SEED)
    other, news = (words_of(text for text, _ in columns(data / f"agnews/{part}.tsv")) for part in ("train", "test"))
    long_ham = padded(ham_of(choice)[:PADDED_HAM], other, "before", generator)
    windows = windows.with_false_positive_rate(FALSE_POSITIVE_RATE, long_ham)
    ham, wanted = ham_of(test)[:PADDED_HAM], [text for text, label in test if label == "spam"]
    return {"cutoff": windows.cutoff, "recall with no padding": percent(windows.predict(wanted))} | {
        side: {
            "recall": percent(windows.predict(padded(wanted, news, side, generator))),
            "false positives": percent(windows.predict(padded(ham, news, side, generator))),
        }
        for side in ("before", "after")
    }


STEPS = {
    "window_sizes": window_sizes,
    "reviews_in_8": functools.partial(reviews, window=8),
    "reviews_in_16": functools.partial(reviews, window=16),
    "reviews_in_32": functools.partial(reviews, window=32),
    "reviews_whole": functools.partial(reviews, window=None, limit=WHOLE_TEXT_LIMIT),
    "linear_reviews": linear_reviews,
    "spam": spam,
    "spam_in_news": spam_in_news,
}


def stored():
    return json.loads(RESULTS.read_text(encoding="utf-8")) if RESULTS.exists() else {}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("models", type=Path)
    parser.add_argument("steps", nargs="*", default=list(STEPS))
    arguments = parser.parse_args()
    if unknown := set(arguments.steps) - set(STEPS):
        parser.error(f"no such step: {', '.join(unknown)}")
    arguments.models.mkdir(parents=True, exist_ok=True)
    for name in arguments.steps:
        if name not in stored():
            started = time.process_time()
            figures = STEPS[name](arguments.data, arguments.models)
            print(name, figures, f"{time.process_time() - started:.0f} s of processor time", flush=True)
            RESULTS.write_text(json.dumps(stored() | {name: figures}, indent=2) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
