"""TextFooler on DistilBERT and a seeded sample of sst2/dev.tsv, with synonyms/counterfitted_neighbors.tsv."""

import robustnlp as rn
from benchmarks.support.data_sets import SEED, columns, shuffled
from benchmarks.support.running import MODELS, main
from benchmarks.support.speed_inputs import MODEL

EXAMPLES = 100
FIGURES = ("clean_accuracy", "attacked_accuracy", "attacked_interval", "mean_queries", "mean_share_changed")
SETTINGS = ("model", "defence", "method", "surface", "resources", "seed", "counts")


def textfooler(data):
    texts, labels = map(list, zip(*shuffled(columns(data / "sst2/dev.tsv"))[:EXAMPLES], strict=True))
    classifier, checkpoint = rn.Classifier.from_pretrained(MODEL), MODELS / "attacks_sst2-textfooler.checkpoint"
    method = rn.TextFooler(data / "synonyms/counterfitted_neighbors.tsv")
    result = rn.attack(classifier, texts, labels, method, seed=SEED, checkpoint=checkpoint)
    return {"examples": EXAMPLES} | {key: getattr(result, key) for key in SETTINGS + FIGURES}


if __name__ == "__main__":
    main([textfooler])
