"""Votes against their peer, deletion smoothing (CERT-ED, Huang et al. 2024), on the same IMDB reviews.

Both are trained on all the training reviews, with seed 0. The peer reads each test review 5,000 times, so the sample is
of short reviews: the first 100, in a seeded order, that have at most 150 words. It runs in bfloat16. Its model and each
review's counts are kept, so the command resumes.
"""

import json
import math
import time
from collections import defaultdict

import numpy as np
import torch
import transformers
from scipy.stats import beta

import robustnlp as rn
from benchmarks.support.data_sets import SEED, columns, shuffled
from benchmarks.support.running import MODELS, main

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
DELETED, PREDICTING, CERTIFYING, RISK = 0.9, 1000, 4000, 0.05
EPOCHS, BATCH, LEARNING_RATE = 2, 32, 1e-4
REVIEWS, MOST_WORDS = 100, 150
TOKENS_AT_ONCE = 512


def thinned(words, random):
    return " ".join(words[at] for at in np.flatnonzero(random.random(len(words)) >= DELETED))


def fine_tune(rows, tokenizer):
    """Each epoch deletes other words."""
    torch.manual_seed(SEED)
    random = np.random.default_rng(SEED)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(MODEL, num_labels=2).train()
    optimizer = torch.optim.AdamW(model.parameters(), LEARNING_RATE, fused=True)
    steps = EPOCHS * math.ceil(len(rows) / BATCH)
    scheduler = transformers.get_linear_schedule_with_warmup(optimizer, steps // 10, steps)
    for _ in range(EPOCHS):
        drawn = [(thinned(text.split(), random), int(label)) for text, label in rows]
        drawn.sort(key=lambda row: len(tokenizer.tokenize(row[0])))
        for start in random.permutation(range(0, len(drawn), BATCH)):
            texts, labels = zip(*drawn[start : start + BATCH], strict=True)
            tokens = tokenizer(list(texts), padding=True, truncation=True, return_tensors="pt")
            with torch.autocast("cpu", torch.bfloat16):
                loss = model(**tokens, labels=torch.tensor(labels)).loss
            loss.backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
            scheduler.step()
            optimizer.zero_grad()
    return model


@torch.inference_mode()
def count_votes(model, tokenizer, words, samples, random):
    by_length = defaultdict(list)
    for ids in tokenizer([thinned(words, random) for _ in range(samples)], truncation=True)["input_ids"]:
        by_length[len(ids)].append(ids)
    batches = (torch.tensor(rows).split(max(1, TOKENS_AT_ONCE // length)) for length, rows in by_length.items())
    winners = torch.cat([model(batch).logits.argmax(1) for group in batches for batch in group])
    return winners.bincount(minlength=2).tolist()


def smoothed_radius(won, lost):
    """From Clopper-Pearson bounds on the two shares. It is -1 where they overlap, and the method abstains."""
    least = beta.ppf(RISK / 2, won, lost + 1) if won else 0.0
    most = beta.ppf(1 - RISK / 2, lost + 1, won) if won else 1.0
    return math.floor(math.log(1 - (least - most) / 2) / math.log(DELETED)) if least > most else -1


def smooth(model, tokenizer, text, label, random):
    """A wrong answer has no radius, so it is spared the samples that would certify it."""
    started, words = time.process_time(), text.split()
    prediction = int(np.argmax(count_votes(model, tokenizer, words, PREDICTING, random)))
    counts = count_votes(model, tokenizer, words, CERTIFYING, random) if prediction == label else None
    radius = smoothed_radius(counts[label], counts[1 - label]) if counts else -1
    return {"right": prediction == label, "counts": counts, "radius": radius, "seconds": time.process_time() - started}


def summary(right, radii, seconds, training_seconds):
    radii = np.array(radii)
    return {
        "clean_accuracy": float(np.mean(right)),
        "mean_radius": float(radii.clip(0).mean()),
        "accuracy_by_radius": [float((radii >= radius).mean()) for radius in range(11)],
        "processor_seconds_per_review": seconds / len(radii),
        "training_processor_seconds": training_seconds,
    }


def reviews_in(data):
    train, test = (columns(data / "imdb" / f"{part}.tsv") for part in ("train", "test"))
    return train, [row for row in shuffled(test) if len(row[0].split()) <= MOST_WORDS][:REVIEWS]


def deletion_smoothing(data):
    train, sample = reviews_in(data)
    tokenizer, folder = transformers.AutoTokenizer.from_pretrained(MODEL), MODELS / "imdb-smoothed"
    if not (timed := folder / "seconds").exists():
        started = time.process_time()
        fine_tune(train, tokenizer).save_pretrained(folder)
        timed.write_text(f"{time.process_time() - started:.1f}")
    model = transformers.AutoModelForSequenceClassification.from_pretrained(folder).eval()
    model.to(torch.bfloat16)
    reviews = []
    for row, (text, label) in enumerate(sample):
        if not (path := folder / f"review{row}.json").exists():
            path.write_text(json.dumps(smooth(model, tokenizer, text, int(label), np.random.default_rng([SEED, row]))))
        reviews.append(json.loads(path.read_text()))
    right, radii, seconds = ([review[key] for review in reviews] for key in ("right", "radius", "seconds"))
    return summary(right, radii, sum(seconds), float(timed.read_text()))


def votes(data):
    train, sample = reviews_in(data)
    started = time.process_time()
    classifier = rn.VoteClassifier.train(*map(list, zip(*train, strict=True)), surface=rn.WordEdits(5))
    trained = time.process_time()
    answers = rn.verify(classifier, [text for text, _ in sample])
    seconds = time.process_time() - trained
    right = [classifier.classes[answer.prediction] == label for answer, (_, label) in zip(answers, sample, strict=True)]
    radii = [answer.radius if correct else -1 for answer, correct in zip(answers, right, strict=True)]
    return summary(right, radii, seconds, trained - started)


if __name__ == "__main__":
    main([deletion_smoothing, votes])
