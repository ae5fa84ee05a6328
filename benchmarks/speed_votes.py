"""Times votes, with their radii, beside models that only predict. All run on one thread.

    python -m benchmarks.speed_votes AGNEWS_FOLDER [peers] [growth]

Every model is trained on AG News's training rows, and timed on its test rows. It needs scikit-learn and fasttext.
"""

import functools
import tempfile
from pathlib import Path

import robustnlp as rn
from benchmarks.support.running import main
from benchmarks.support.speed_inputs import sentences
from benchmarks.support.timing import cost, median_run, median_seconds

ROUNDS = 7


@functools.cache
def trained(folder):
    return rn.VoteClassifier.train(*sentences(folder / "train.tsv"), rn.WordEdits(3))


def peers(folder):
    import fasttext
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline

    (texts, labels), (test, _) = sentences(folder / "train.tsv"), sentences(folder / "test.tsv")
    votes, tfidf = trained(folder), make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(texts, labels)
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
        file.writelines(f"__label__{label} {text}\n" for text, label in zip(texts, labels, strict=True))
        file.flush()
        fast = fasttext.train_supervised(file.name, thread=1, verbose=0)
    seconds = median_seconds(
        ROUNDS,
        votes=lambda: rn.verify(votes, test),
        tfidf=lambda: tfidf.predict(test),
        fasttext=lambda: fast.predict(test),
    )
    return {
        "texts": len(test),
        "texts a second": {name: len(test) / time for name, time in seconds.items()},
        "times faster": {name: seconds[name] / seconds["votes"] for name in ("tfidf", "fasttext")},
    }


def _verifying(path, folder, copies, joined):
    votes, texts = rn.VoteClassifier.load(path), sentences(folder / "test.tsv")[0]
    rn.verify(votes, texts[:1])
    texts = [" ".join(texts * copies)[: 1_600_000 * copies]] if joined else texts * copies
    return cost(lambda: rn.verify(votes, texts))[1]


def growth(folder):
    """The test rows once and ten times, as they are and as one text of 1.6 and 16 million characters."""
    with tempfile.TemporaryDirectory() as scratch:
        trained(folder).save(path := Path(scratch, "votes"))
        return {
            name: {f"x{copies}": median_run(3, _verifying, path, folder, copies, joined) for copies in (1, 10)}
            for name, joined in (("many texts", False), ("one text", True))
        }


if __name__ == "__main__":
    main([peers, growth])
