"""How much of the time of certification and of attacks is spent inside the model, and how much of its input is padding.

    python -m benchmarks.speed_model_share SST2_FOLDER [certification] [attacks]

The folder holds train_sentences.tsv, from which the encoders learn, and dev.tsv, whose first sentences are used. Run it
on an idle machine. Figures go to results/speed_model_share.json.
"""

import collections
import functools
import time
from unittest import mock

import robustnlp as rn
from benchmarks.support.running import main
from benchmarks.support.speed_inputs import MODEL, sentences


@functools.cache
def classifier_for(folder, preset=None):
    encoder = rn.Encoder.build(corpus=sentences(folder / "train_sentences.tsv")[0], preset=preset)
    classifier = rn.Classifier.from_pretrained(MODEL, encoder=encoder, device="cpu")
    classifier.predict(["The first call is slow."])
    return classifier


def shares(evaluate, classifier, folder, count, **options):
    texts, labels = (column[:count] for column in sentences(folder / "dev.tsv"))
    forward, totals = type(classifier.model).forward, collections.Counter()

    def timed(model, **fields):
        mask = fields["attention_mask"]
        totals.update(calls=1, rows=len(mask), tokens=mask.numel(), padding=int((mask == 0).sum()))
        started = time.perf_counter()
        output = forward(model, **fields)
        totals["seconds"] += time.perf_counter() - started
        return output

    with mock.patch.object(type(classifier.model), "forward", timed):
        started = time.perf_counter()
        evaluate(classifier, texts, labels, progress=False, **options)
        seconds = time.perf_counter() - started
    return {
        "examples": count,
        "seconds": seconds,
        "model calls": totals["calls"],
        "texts given to the model": totals["rows"],
        "share in the model": totals["seconds"] / seconds,
        "share of padding": totals["padding"] / totals["tokens"],
    }


def certification(folder):
    return {
        "default encoder": shares(rn.certify, classifier_for(folder), folder, 300),
        "jones2020 encoder": shares(rn.certify, classifier_for(folder, "jones2020"), folder, 300),
    }


def attacks(folder):
    defended = classifier_for(folder)
    bare = defended.with_encoder(None)
    return {
        "BeamSearch, default encoder": shares(rn.attack, defended, folder, 100, method=rn.BeamSearch()),
        "BeamSearch, bare": shares(rn.attack, bare, folder, 5, method=rn.BeamSearch()),
        "DeepWordBug, bare": shares(rn.attack, bare, folder, 15, method=rn.DeepWordBug()),
        "Charmer, bare": shares(rn.attack, bare, folder, 2, method=rn.Charmer(), max_queries=300),
    }


if __name__ == "__main__":
    main([certification, attacks])
