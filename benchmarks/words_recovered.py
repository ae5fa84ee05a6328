"""How many words come back through an encoder: by gamma, in pairs, and in German.

The folder holds sst2, mnli, qqp, qnli, mrpc, agnews, typos and wild/germeval2018.
"""

import random
import re
import statistics
import unicodedata
import warnings

import robustnlp as rn
from benchmarks.support.running import main

WORD = re.compile(r"\[mask\]|[^\W\d_]+(?:['’][^\W\d_]+)*")


def rows(path, header=1):
    return [line.split("\t") for line in path.read_text(encoding="utf-8").split("\n")[header:] if line]


def aligned(text, encoding):
    typed, written = WORD.findall(text.lower()), WORD.findall(encoding.lower())
    return list(zip(typed, written, strict=True)) if len(typed) == len(written) else []


def recovered(texts, encodings):
    words = [pair for both in zip(texts, encodings, strict=True) for pair in aligned(*both)]
    return 100 * statistics.mean(typed == written for typed, written in words)


def typical_reach(encoder, texts):
    return statistics.geometric_mean(encoder.reach(text).count for text in texts)


def gamma(folder):
    """With no corpus, on 500 training or development sentences from each of four sets, and 100 news texts."""
    sources = {"sst2/train_sentences.tsv": 0, "typos/ewt_sentences.tsv": 1, "qqp/train.tsv": 0, "mnli/train.tsv": 1}
    generator = random.Random(0)
    texts = [row[at] for name, at in sources.items() for row in generator.sample(rows(folder / name), 500)]
    news = [max(row, key=len) for row in rows(folder / "agnews/train.tsv")[:100]]
    encoders = {value: rn.Encoder.build(gamma=value) for value in (0.3, 0.4, 0.5)}
    return {
        value: {
            "words recovered": recovered(texts, encoder.encode(texts)),
            "encodings of a sentence": typical_reach(encoder, texts[::5]),
            "encodings of a news text": typical_reach(encoder, news),
        }
        for value, encoder in encoders.items()
    }


def pair_figures(typed, written):
    alike = []
    for pair, encodings in zip(typed, written, strict=True):
        first, second = map(aligned, pair, encodings)
        for word in dict(first).keys() & dict(second).keys():
            outputs = {output for found, output in first + second if found == word}
            alike.append(len(outputs) == 1 and outputs != {"[mask]"})
    texts, encodings = ([text for pair in side for text in pair] for side in (typed, written))
    return {"shared words alike": 100 * statistics.mean(alike), "words recovered": recovered(texts, encodings)}


def pairs(folder):
    """Each task's development pairs, with its training pairs as the corpus."""
    figures = {}
    for task in ("qnli", "mrpc"):
        corpus, scored = ([tuple(row[:2]) for row in rows(folder / task / f"{name}.tsv")] for name in ("train", "dev"))
        hiding, guessing = (rn.Encoder.build(corpus=corpus, confidence=value) for value in (None, 0))
        figures[task] = {"corpus": len(corpus), "scored": len(scored)} | {
            "apart, doubtful words hidden": pair_figures(scored, [hiding.encode(list(pair)) for pair in scored]),
            "apart, none hidden": pair_figures(scored, [guessing.encode(list(pair)) for pair in scored]),
            "together": pair_figures(scored, hiding.encode(scored)),
        }
    return figures


def german(folder):
    """GermEval 2018's coarse task, with TF-IDF and logistic regression, fitted and scored on its own split."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline

    files = (folder / "wild" / "germeval2018" / f"germeval2018.{name}.txt" for name in ("training", "test"))
    (texts, labels, _), (scored, truths, _) = (map(list, zip(*rows(path, 0), strict=True)) for path in files)

    def fitted(on):
        return make_pipeline(TfidfVectorizer(), LogisticRegression(C=10, max_iter=1000)).fit(on, labels)

    encoder = rn.Encoder.build(language="de", corpus=texts)
    decomposed = [unicodedata.normalize("NFD", text) for text in scored]
    figures = {"commonest class": 100 * truths.count("OTHER") / len(truths)}
    figures["bare"] = 100 * fitted(texts).score(scored, truths)
    for name, for_training in (("as served", False), ("for training", True)):
        encodings = encoder.encode(texts, for_training=for_training)
        classifier = rn.Classifier(model := fitted(encodings), encoder=encoder)
        result = rn.certify(classifier, scored, truths, limit=1000, progress=False)
        figures[name] = {
            "training words hidden": hidden(encodings),
            "test words hidden": hidden(encoder.encode(scored)),
            "clean": 100 * result.clean_accuracy,
            "certified": 100 * result.certified_accuracy,
            "clean, decomposed": 100 * model.score(encoder.encode(decomposed), truths),
        }
    return figures


def hidden(encodings):
    return 100 * statistics.mean(word == "[mask]" for text in encodings for word in WORD.findall(text.lower()))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main([gamma, pairs, german])
