"""How do DistilBERT and its defences fare under attack on SST-2?

Every row attacks the same seeded sample of sst2/dev.tsv. The defences learn from sst2/train_sentences.tsv, and
TextFooler takes synonyms/counterfitted_neighbors.tsv.
"""

import functools
from importlib import resources

from symspellpy import SymSpell, Verbosity

import robustnlp as rn
from benchmarks.support.data_sets import SEED, columns, shuffled
from benchmarks.support.running import MODELS, main, table
from benchmarks.support.speed_inputs import MODEL

SURFACE = rn.ED1("whitespace")
EXAMPLES = 100
FIGURES = ("clean_accuracy", "attacked_accuracy", "attacked_interval", "mean_queries", "mean_share_changed")
SETTINGS = ("model", "defence", "method", "surface", "resources", "seed", "counts")


def corpus(data):
    return [text for text, _ in columns(data / "sst2/train_sentences.tsv")]


def attacked(name, data, method=None, **defence):
    texts, labels = map(list, zip(*shuffled(columns(data / "sst2/dev.tsv"))[:EXAMPLES], strict=True))
    classifier, checkpoint = rn.Classifier.from_pretrained(MODEL, **defence), MODELS / f"attacks_sst2-{name}.checkpoint"
    result = rn.attack(classifier, texts, labels, method or rn.BeamSearch(SURFACE), seed=SEED, checkpoint=checkpoint)
    found = {"examples": EXAMPLES} | {key: getattr(result, key) for key in SETTINGS + FIGURES}
    if classifier.encoder is not None:
        certificate = rn.certify(classifier, texts, labels)
        both = zip(certificate.examples, result.examples, strict=True)
        found["certified_accuracy"] = certificate.certified_accuracy
        found["certified_and_broken"] = sum(a.verdict == "certified" and not b.survived for a, b in both)
    return found


def bare(data):
    return attacked("bare", data)


def symspellpy(data):
    """With its own dictionary and its default distance of 2. Tokens that are not all letters stay."""
    checker = SymSpell()
    checker.load_dictionary(resources.files("symspellpy") / "frequency_dictionary_en_82_765.txt", 0, 1)

    @functools.cache
    def correct(word):
        return checker.lookup(word, Verbosity.TOP, include_unknown=True)[0].term if word.isalpha() else word

    def spell_checker(text):
        return " ".join(map(correct, text.split()))

    return attacked("symspellpy", data, corrector=spell_checker)


def encoder(data):
    return attacked("encoder", data, encoder=rn.Encoder.build(corpus=corpus(data), surface=SURFACE))


def textfooler(data):
    return attacked("textfooler", data, rn.TextFooler(data / "synonyms/counterfitted_neighbors.tsv"))


def report(results):
    shares = ("clean_accuracy", "attacked_accuracy", "certified_accuracy")
    rows = [
        [name, *(f"{row[key]:.0%}" if key in row else "" for key in shares), round(row["mean_queries"])]
        for name, row in results.items()
    ]
    return table(["Row", "Clean", "Under attack", "Certified", "Queries"], rows)


if __name__ == "__main__":
    main([bare, symspellpy, encoder, textfooler], report)
