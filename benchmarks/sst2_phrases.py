"""Hardens MPNet on SST-2's training phrases, behind a decoder that learnt from IMDB's reviews.

    python -m benchmarks.sst2_phrases DATA_FOLDER [--test] [--bf16]

Each stage's model is kept under --models, and is made only if it is not there. Figures go to
results/sst2_phrases.json as they come. The test set is read only to keep its sentences out, until --test scores it.
"""

import argparse
import json
import re
from collections import Counter, defaultdict
from pathlib import Path

import wordfreq
from transformers import AutoModelForSequenceClassification, AutoTokenizer

import robustnlp as rn

MPNET = "sentence-transformers/all-mpnet-base-v2"
ROBERTA = "FacebookAI/roberta-base"
RESULTS = Path(__file__).parent / "results" / "sst2_phrases.json"
SHORTEST_CONTAINED = 4
# Longer phrases are most of the tokens, and close to the sentences that they come from.
LONGEST_PHRASE = 10
# These and the embeddings are not trained, which saves a quarter of the time.
FROZEN_LAYERS = 4
# Each stage goes on from the one before.
STAGES = {
    "phrases": {"samples": 1, "batch_size": 96, "learning_rate": 6e-5},
    "sentences": {"samples": 3, "batch_size": 32, "learning_rate": 2e-5},
}


def as_in_sst(review):
    """A review's sentences in lower case, with punctuation and clitics set apart."""
    spaced = re.sub(r"(n't\b|'(?:s|re|ve|ll|d|m)\b|\.{3}|--|[.,!?;:()\"])", r" \1 ", review.lower())
    return re.split(r"(?<= [.!?]) ", " ".join(spaced.split()))


def holds_any(sentences):
    """Tests whether a text holds one of these, punctuation aside. One as short as "bad." must be the whole text."""

    def words(text):
        return tuple(re.findall(r"\w+", text.lower()))

    whole, by_start = set(map(words, sentences)), defaultdict(list)
    for sentence in whole:
        if len(sentence) >= SHORTEST_CONTAINED:
            by_start[sentence[:SHORTEST_CONTAINED]].append(sentence)

    def holds(text):
        found = words(text)
        return found in whole or any(
            found[place : place + len(sentence)] == sentence
            for place in range(len(found))
            for sentence in by_start.get(found[place : place + SHORTEST_CONTAINED], ())
        )

    return holds


def word_weights(sentences):
    """SST-2's words count twice as much as wordfreq's. The encoder averages the result with its corpus's."""
    counts = Counter(word for sentence in sentences for word in sentence.split())
    total = counts.total()
    weights = Counter({word: 2 * count / total for word, count in counts.items()})
    weights.update({word: share for word, share in wordfreq.get_frequency_dict("en").items() if word.isalpha()})
    return weights


def load(name):
    # On a CPU, the attention's dropout masks are slow.
    model = AutoModelForSequenceClassification.from_pretrained(name, attention_probs_dropout_prob=0.0)
    for part in (model.mpnet.embeddings, model.mpnet.encoder.relative_attention_bias):
        part.requires_grad_(False)
    model.mpnet.encoder.layer[:FROZEN_LAYERS].requires_grad_(False)
    return model, AutoTokenizer.from_pretrained(name)


def record(name, found):
    results = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
    RESULTS.write_text(json.dumps(results | {name: found}, indent=1) + "\n")
    print(name, found, flush=True)


def figures(result):
    return {"clean": result.clean_accuracy, "certified": result.certified_accuracy, "counts": dict(result.counts)}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--models", type=Path, default=Path("build/models"))
    parser.add_argument("--test", action="store_true", help="score the test set, in place of the development set")
    parser.add_argument("--bf16", action="store_true", help="train in bfloat16, which is faster on newer CPUs")
    arguments = parser.parse_args()
    names = ("train", "train_sentences", "dev", "test")
    sets = {name: rn.read_data(arguments.data / "sst2" / f"{name}.tsv") for name in names}
    is_scored = holds_any([*sets["dev"][0], *sets["test"][0]])
    reviews = rn.read_data(arguments.data / "imdb" / "train.tsv")[0]
    imdb = [sentence for review in reviews for sentence in as_in_sst(review)]
    corpus = [sentence for sentence in imdb if not is_scored(sentence)]
    phrases, sentences = ([row for row in zip(*sets[name], strict=True) if not is_scored(row[0])] for name in names[:2])
    short = [row for row in phrases if len(row[0].split()) <= LONGEST_PHRASE]
    rows = {"phrases": short + sentences, "sentences": sentences}
    record("rows", {"short phrases": len(short), "sentences": len(sentences), "imdb": len(corpus)})
    record(
        "left out, as they hold a scored sentence",
        {
            "phrases": len(sets["train"][0]) - len(phrases),
            "sentences": len(sets["train_sentences"][0]) - len(sentences),
            "imdb": len(imdb) - len(corpus),
        },
    )

    # The phrases are parts of SST-2's sentences, so a decoder that had counted those would decode them too well.
    weights = word_weights(text for text, _ in sentences)
    options = {"corpus": corpus, "surface": rn.ED1("whitespace"), "gamma": 0.4, "confidence": 0}
    encoder, start = rn.Encoder.build(weights, **options), MPNET
    for name, settings in STAGES.items():
        if not (folder := arguments.models / f"mpnet-{name}").exists():
            model, tokenizer = load(start)
            texts, labels = zip(*rows[name], strict=True)
            student = rn.Classifier(model, tokenizer, encoder=encoder)
            recipe = {"epochs": 1, "bf16": arguments.bf16, "progress": False, **settings}
            hardened = rn.harden(student, texts, labels, held_out=sets["dev"], **recipe)
            record(f"dev, n-gram decoder, after {name}", figures(hardened.certificate))
            hardened.with_encoder(None).save(folder)
        start = folder

    served = rn.Classifier(
        *load(start), encoder=rn.Encoder.build(weights, decoder=rn.NeuralDecoder(ROBERTA), **options)
    )
    scored = "test" if arguments.test else "dev"
    checkpoint = arguments.models / f"mpnet-{scored}.checkpoint"
    record(f"{scored}, RoBERTa decoder", figures(rn.certify(served, *sets[scored], checkpoint=checkpoint)))


if __name__ == "__main__":
    main()
