"""Zhu & Rao (2023), on robust overfitting and flooding: the runs of docs/zhu2023.md, or any others.

A row's name is its settings: PROFILE_TASK_METHOD, any of floodX, unreversed, passesN, dropoutX, decayX and epochsN, and
seedN. So `paper-bert_sst2_tavat_flood0.1_seed0` is one of the paper's own runs, for a GPU.
"""

import dataclasses
import functools
import re
import statistics
import sys

import torch
import transformers

import robustnlp as rn
from benchmarks.support import data_sets, paper_training, running, zhu2023_report

MAX_LENGTH = 40
TEST_SETS = {"sst2": "dev", "agnews": "test"}
METHODS = {"freelb": rn.FreeLB, "tavat": rn.TAVAT, "infobert": rn.InfoBERT}
ATTACK_PASSES = (2, 5, 10, 15, 20, 30)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Run:
    """By default, as published. A size of None is the whole set."""

    model: str = "google-bert/bert-base-uncased"
    layers: int | None = None
    task: str = "sst2"
    rows: int | None = None
    epochs: int = 10
    batch_size: int = 64
    learning_rate: float = 2e-5
    weight_decay: float = 0.01
    dropout: float = 0.1
    method: str = "freelb"
    passes: int = 10
    step_size: float = 0.01
    flood: float | str = 0
    reverses: bool = True
    watched: tuple[int, int] = (768, 768)
    """Training rows, and test rows."""
    attacked: int = 1000
    """Test rows for TextFooler. With 0, no longer attacks on the training rows are made either."""
    seed: int = 0

    @property
    def like_lengths(self):
        return self.rows is not None


_SMALL = Run(
    model="sentence-transformers/all-MiniLM-L6-v2", rows=1500, epochs=8, batch_size=32, passes=4, step_size=0.03
)
PROFILES = {
    "paper-bert": Run(),
    "paper-deberta": Run(model="microsoft/deberta-v3-base"),
    "bert": Run(
        rows=400, epochs=6, batch_size=16, learning_rate=3e-5, passes=3, step_size=0.045, watched=(48, 100), attacked=0
    ),
    "minilm": dataclasses.replace(_SMALL, learning_rate=2e-4, watched=(192, 384), attacked=0),
    "minilm3": dataclasses.replace(_SMALL, layers=3, learning_rate=2e-4, watched=(384, 384), attacked=200),
}
_NAME = re.compile(
    rf"(?P<profile>{'|'.join(PROFILES)})_(?P<task>{'|'.join(TEST_SETS)})"
    rf"_(?P<method>{'|'.join(METHODS)}|plain|worstcase|wordswaps)(_flood(?P<flood>[\d.]+|auto))?(?P<unreversed>_unreversed)?"
    r"(_passes(?P<passes>\d+))?(_dropout(?P<dropout>[\d.]+))?(_decay(?P<weight_decay>[\d.]+))?"
    r"(_epochs(?P<epochs>\d+))?_seed(?P<seed>\d+)"
)


def run_named(name):
    given = {key: value for key, value in _NAME.fullmatch(name).groupdict().items() if value is not None}
    profile, reverses = PROFILES[given.pop("profile")], given.pop("unreversed", None) is None
    numbers = {key: float(value) if "." in value else int(value) for key, value in given.items() if value[0].isdigit()}
    return dataclasses.replace(profile, reverses=reverses, **given | numbers)


def measure(name, data):
    run = run_named(name)
    # GLUE's SST-2 is mostly short phrases, of which a few thousand teach little: a small run wants its sentences.
    rows = data_sets.shuffled(
        labelled(data, run.task, "train_sentences" if run.task == "sst2" and run.rows else "train")
    )
    training, test = rows[len(rows) // 10 :][: run.rows], labelled(data, run.task, TEST_SETS[run.task])
    model, tokenizer = load(run, classes=max(label for _, label in training) + 1)
    adversary = adversary_for(run, training, data)
    if run.method in ("worstcase", "wordswaps"):
        collate = adversary.collator(tokenizer, max_length=MAX_LENGTH)
    else:
        collate = paper_training.padding(tokenizer, MAX_LENGTH)

    def watched(rows, count):
        by_length = sorted(rows[:count], key=lambda row: len(row[0]))
        return [collate(group) for group in paper_training.in_groups(by_length, run.batch_size)]

    options = {"worstcase": {"attack": False, "collator": collate}, "wordswaps": {"attack": adversary}}
    monitor = rn.Monitor(*map(watched, (training, test), run.watched), keep_best=None, **options.get(run.method, {}))

    def after_epoch(steps):
        record = monitor.record(model) | {
            "first_pass_loss": statistics.fmean(step.losses[0] for step in steps),
            "last_pass_loss": statistics.fmean(step.losses[-1] for step in steps),
            "flooded": statistics.fmean(step.flooded for step in steps),
            "flood_level": steps[-1].flood_level,
        }
        print(name, record, file=sys.stderr, flush=True)
        return record

    checkpoint = running.MODELS / f"zhu2023-{name}.pt"
    records = paper_training.fine_tune(model, adversary, training, collate, run, after_epoch, checkpoint)
    result = {column: [record[column] for record in records] for column in records[0] if column != "epoch"}
    if run.attacked and run.method not in options:
        result["by_attack_passes"] = by_attack_passes(model, monitor.train)
        texts, labels = zip(*data_sets.shuffled(test)[: run.attacked], strict=True)
        classifier = rn.Classifier(model, tokenizer, max_length=MAX_LENGTH)
        found = rn.attack(classifier, texts, labels, rn.TextFooler(synonyms(data)), progress=False)
        result["textfooler"] = {"rows": len(texts), "clean": found.clean_accuracy, "accuracy": found.attacked_accuracy}
    return result


def labelled(data, task, part):
    return [(text, int(label)) for text, label in data_sets.columns(data / task / f"{part}.tsv")]


def synonyms(data):
    return data / "synonyms" / "counterfitted_neighbors.tsv"


def load(run, classes):
    transformers.logging.set_verbosity_error()
    torch.manual_seed(run.seed)
    settings = {"hidden_dropout_prob": run.dropout, "attention_probs_dropout_prob": run.dropout}
    settings |= {"num_hidden_layers": run.layers} if run.layers else {}
    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        run.model, num_labels=classes, dtype=torch.float32, **settings
    )
    return model.to("cuda" if torch.cuda.is_available() else "cpu"), transformers.AutoTokenizer.from_pretrained(
        run.model
    )


def adversary_for(run, training, data):
    if run.method == "plain":
        return paper_training.Plain(flood=run.flood)
    if run.method == "worstcase":
        encoder = rn.Encoder.build(corpus=[text for text, _ in training], surface=rn.ED1("whitespace"))
        return rn.WorstCase(encoder, flood=run.flood)
    if run.method == "wordswaps":
        return rn.WordSwaps(synonyms(data), flood=run.flood)
    return METHODS[run.method].preset(
        "zhu2023", steps=run.passes, step_size=run.step_size, flood=run.flood, flood_reverses_attack=run.reverses
    )


def by_attack_passes(model, batches):
    """The paper counts passes, of which the last makes no ascent."""
    found = [rn.robust_loss(model, batches, rn.PGD.preset("zhu2023", steps=count - 1)) for count in ATTACK_PASSES]
    return {"passes": ATTACK_PASSES, "loss": [f.loss for f in found], "accuracy": [f.accuracy for f in found]}


if __name__ == "__main__":
    names = [*running.results_of("zhu2023"), *filter(_NAME.fullmatch, sys.argv)]
    running.main({name: functools.partial(measure, name) for name in names}, zhu2023_report.report)
