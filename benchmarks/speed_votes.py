"""Times votes beside models that only predict, on one thread, and shows how time and memory grow.

It needs scikit-learn and fasttext.
"""

import functools
import random
import tempfile
import time
from pathlib import Path

import robustnlp as rn
from benchmarks.support.data_sets import SEED, columns, sms
from benchmarks.support.running import main
from benchmarks.support.timing import cost, median_run, median_seconds

ROUNDS = 7
SCALES = (1, 10)
JOBS = ("verify 7,600 texts", "verify 1.6M characters", "explain 1.6M characters", "break 10,000 characters")
KINDS = {"words": {}, "one-sided": {"protect": "1"}}


def rows_of(name, data):
    """Texts and labels to train on, and texts to time. News about sport is what one-sided votes flag."""
    train, test = sms(data) if name == "sms" else (columns(data / f"agnews/{part}.tsv") for part in ("train", "test"))
    return [t for t, _ in train], [str(int(label in ("1", "spam"))) for _, label in train], [t for t, _ in test]


@functools.cache
def trained(kind, name, data):
    return rn.VoteClassifier.train(*rows_of(name, data)[:2], **KINDS[kind])


def peers(name, data):
    import fasttext
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline

    texts, labels, test = rows_of(name, data)
    test = [" ".join(text.split()) for text in test]  # fastText refuses a line break.
    tfidf = make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(texts, labels)
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
        file.writelines(f"__label__{label} {text}\n" for text, label in zip(texts, labels, strict=True))
        file.flush()
        # With fewer threads its training can end in NaN. It predicts on one.
        fast = fasttext.train_supervised(file.name, thread=10, verbose=0)
    calls = {"tfidf": tfidf.predict, "fasttext": fast.predict}
    for kind in KINDS:
        votes = trained(kind, name, data)
        calls |= {f"{kind} predict": votes.predict, f"{kind} verify": functools.partial(rn.verify, votes)}
    batch = median_seconds(ROUNDS, **{title: functools.partial(call, test) for title, call in calls.items()})
    del calls["tfidf"]
    alone = median_seconds(
        ROUNDS, **{title: lambda call=call: [call([text]) for text in test[:500]] for title, call in calls.items()}
    )
    return {
        "texts": len(test),
        "texts a second": {title: len(test) / seconds for title, seconds in batch.items()},
        "times as fast as fastText": {title: batch["fasttext"] / seconds for title, seconds in batch.items()},
        "microseconds for one text a call": {title: 1e6 * seconds / 500 for title, seconds in alone.items()},
    }


def _serving(job, path, data, scale):
    votes, (_, _, test) = rn.VoteClassifier.load(path), rows_of("agnews", data)
    rn.certify(votes, test[:5], progress=False)
    long = " ".join(test * scale)[: 1_600_000 * scale]
    radii = ((text, rn.verify(votes, [text], rn.Edits(32))[0].radius or 0) for text in test)
    # Evidence that some dozen edits undo, in a text that has no other.
    weak = next(text for text, radius in radii if 8 < radius < 16) + " qzx" * 2500 * scale
    calls = (
        lambda: rn.verify(votes, test * scale),
        lambda: rn.verify(votes, [long]),
        lambda: votes.explain(long),
        lambda: rn.certify(votes, [weak], surface=rn.Edits(32), progress=False),
    )
    return cost(calls[JOBS.index(job)])[1]


def growth(kind, data):
    with tempfile.TemporaryDirectory() as scratch:
        trained(kind, "agnews", data).save(path := Path(scratch, "votes"))
        return {job: {f"x{n}": median_run(1, _serving, job, path, data, n) for n in SCALES} for job in JOBS}


def _training(data, scale):
    (texts, labels, _), generator = rows_of("agnews", data), random.Random(SEED)
    rows = generator.choices(range(len(texts)), k=34_000 * scale)
    texts = [" ".join(generator.sample(words := texts[row].split(), len(words))) for row in rows]
    started = time.process_time()
    _, figures = cost(lambda: rn.VoteClassifier.train(texts, [labels[row] for row in rows], protect="1"))
    return figures | {"seconds": time.process_time() - started}


def training(data):
    """One-sided votes on 8 MB of news items, each with its words shuffled. Seconds are the processor's."""
    return {f"x{scale}": median_run(1, _training, data, scale) for scale in SCALES}


if __name__ == "__main__":
    rows = {f"peers-{name}": functools.partial(peers, name) for name in ("agnews", "sms")}
    rows |= {f"growth-{kind}": functools.partial(growth, kind) for kind in KINDS}
    main(rows | {"growth-training": training})
