"""The cost of `verify` beside `predict`, and the memory of `predict` on long texts.

    python -m benchmarks.speed_serving SST2_FOLDER [verify] [memory]

The folder holds dev.tsv. Run it on an idle machine. Figures go to results/speed_serving.json.
"""

import functools
import random

import robustnlp as rn
from benchmarks.support.running import main
from benchmarks.support.speed_inputs import MODEL, sentences
from benchmarks.support.timing import cost, median_run, median_seconds


def verify(folder):
    """On the first 100 development sentences that have one encoding behind the default encoder."""
    classifier = rn.Classifier.from_pretrained(MODEL, encoder=rn.Encoder.build(), device="cpu")
    texts = [text for text in sentences(folder / "dev.tsv")[0] if classifier.encoder.reach(text).count == 1][:100]
    calls = {
        "predict": classifier.predict,
        "verify": functools.partial(rn.verify, classifier),
        "certify": functools.partial(rn.certify, classifier, progress=False),
    }
    rn.verify(classifier, ["The first call is slow."])
    figures = {"texts": len(texts)}
    for name, batches in {"all in one call": [texts], "one text a call": [[text] for text in texts]}.items():
        runs = {key: lambda call=call, batches=batches: list(map(call, batches)) for key, call in calls.items()}
        seconds = median_seconds(3, **runs)
        figures[name] = seconds | {
            f"{key} / predict": seconds[key] / seconds["predict"] for key in ("verify", "certify")
        }
    return figures


def long_texts(folder, is_defended):
    words, generator = " ".join(sentences(folder / "dev.tsv")[0]).split(), random.Random(0)
    texts = [" ".join(generator.choices(words, k=10_000)) for _ in range(1000)]
    encoder = rn.Encoder.build() if is_defended else None
    # The tokenizer reads the whole of each text wherever it is cut, and the model's batches have a fixed size.
    classifier = rn.Classifier.from_pretrained(MODEL, encoder=encoder, device="cpu", max_length=32)
    return cost(lambda: classifier.predict(texts))[1]


def memory(folder):
    """1,000 texts of 10,000 words each."""
    return {name: median_run(1, long_texts, folder, name == "defended") for name in ("bare", "defended")}


if __name__ == "__main__":
    main([verify, memory])
