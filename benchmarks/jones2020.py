"""Reproduces Jones et al. (2020), Robust Encodings, and sets our recipe beside theirs.

The folder holds sst2, mrpc, qqp, mnli, qnli and rte. A row trains one model, on a GPU if there is one, and is named as
in ours_qnli_seed0. With --report, the tables and figures of docs/jones2020.md are made again.
"""

import dataclasses
import functools
import math
from collections import Counter

import torch
import transformers

import robustnlp as rn
from benchmarks.support import glue
from benchmarks.support.jones2020_report import GAMMAS, report
from benchmarks.support.paper_training import Plain, in_groups, padding
from benchmarks.support.running import main
from robustnlp.workflows._encoder_choice import encoder_for_training

TYPOS, PERMUTATIONS = rn.ED1("whitespace"), rn.Permutation("whitespace")
MAX_LENGTH, BATCH_SIZE, EPOCHS, SORTED_BATCHES, ATTACKED_ROWS = 128, 32, 2, 16, 200
# For training on a CPU. Scoring is always in float32.
IN_BFLOAT16 = torch.cpu.get_capabilities().get("avx512_bf16", False)


@dataclasses.dataclass(frozen=True)
class Size:
    model: str
    learning_rate: float
    training_rows: int | None = None
    scored_rows: int | None = None


SMALL = Size("sentence-transformers/all-MiniLM-L6-v2", 1e-4, 5000, 1000)
BERT = Size("google-bert/bert-base-uncased", 4e-5)
# For `Encoder.build`. Ours is the one that `harden` builds.
ENCODERS = {
    "components": {"preset": "jones2020", "gamma": 0.0},
    "agglomerative": {"preset": "jones2020"},
    "permutation": {"preset": "jones2020", "surface": PERMUTATIONS, "gamma": 0.0},
} | {f"gamma{gamma}": {"preset": "jones2020", "gamma": gamma} for gamma in GAMMAS if gamma not in (0, 0.3)}


def encoder_for(defence, rows):
    if defence == "ours":
        return encoder_for_training([text for text, _ in rows], surface=TYPOS)
    return rn.Encoder.build(**ENCODERS[defence]) if defence in ENCODERS else None


def shuffled_batches(rows):
    """Of like length, which spares a CPU most of the padding."""
    pools = in_groups([rows[place] for place in torch.randperm(len(rows)).tolist()], SORTED_BATCHES * BATCH_SIZE)
    groups = in_groups(
        [row for pool in pools for row in sorted(pool, key=lambda row: len("".join(row[0])))], BATCH_SIZE
    )
    return [groups[place] for place in torch.randperm(len(groups)).tolist()]


def fine_tune(model, adversary, rows, collate, learning_rate):
    optimizer = torch.optim.AdamW(model.parameters(), learning_rate, weight_decay=0.0, fused=True)
    adversary.attach(model.train(), optimizer)
    steps = EPOCHS * math.ceil(len(rows) / BATCH_SIZE)
    scheduler = transformers.get_linear_schedule_with_warmup(optimizer, steps // 10, steps)
    for _ in range(EPOCHS):
        for group in shuffled_batches(rows):
            with torch.autocast("cpu", torch.bfloat16, enabled=IN_BFLOAT16):
                adversary.backward({name: value.to(model.device) for name, value in collate(group).items()})
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0, error_if_nonfinite=True)
            optimizer.step()
            scheduler.step()
            optimizer.zero_grad()
    model.eval()


def trained(defence, rows, seed, size):
    torch.manual_seed(seed)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        size.model, num_labels=max(label for _, label in rows) + 1, dtype=torch.float32
    ).to("cuda" if torch.cuda.is_available() else "cpu")
    tokenizer = transformers.AutoTokenizer.from_pretrained(size.model)
    encoder, corrector, adversary, collate = encoder_for(defence, rows), None, Plain(), padding(tokenizer, MAX_LENGTH)
    texts, labels = map(list, zip(*rows, strict=True))
    if defence == "augmentation":
        rows = list(zip(*rn.augment(texts, labels, surface=TYPOS, seed=seed), strict=True))
    elif defence == "scrnn":
        corrector = rn.ScRNN.train(texts, seed=seed, progress=False, epochs=20, learning_rate=0.01)
        rows = list(zip(corrector.to(str(model.device))(texts), labels, strict=True))
    elif defence == "ours":
        adversary = rn.WorstCase(encoder)
        collate = adversary.collator(tokenizer, max_length=MAX_LENGTH)
    elif encoder is not None:
        collate = padding(rn.hf.defend(tokenizer, encoder), MAX_LENGTH)
    fine_tune(model, adversary, rows, collate, size.learning_rate)
    return rn.Classifier(model, tokenizer, encoder=encoder, corrector=corrector, max_length=MAX_LENGTH)


def attacked(classifier, rows, surface, verdicts):
    found = rn.attack(classifier, *zip(*rows[:ATTACKED_ROWS], strict=True), rn.BeamSearch(surface), progress=False)
    for verdict, example in zip(verdicts, found.examples, strict=False):
        if verdict == "c" and not example.survived:
            raise RuntimeError(f"a certificate was false: {example}")
    return {"rows": len(found.examples), "clean": found.clean_accuracy, "accuracy": found.attacked_accuracy}


def measure(defence, task, seed, size, data, attacks=False):
    training, scored = glue.training(data, task)[: size.training_rows], glue.scored(data, task)[: size.scored_rows]
    classifier = trained(defence, training, seed, size)
    texts, labels = map(list, zip(*scored, strict=True))
    result = {
        "device": torch.cuda.get_device_name() if torch.cuda.is_available() else "cpu",
        "training_rows": len(training),
        "rows": len(scored),
        "majority": max(Counter(labels).values()) / len(labels),
        "clean": float((classifier.predict(texts) == labels).mean()),
    }
    if classifier.encoder is not None:
        # The bounds need every encoding of every text.
        exhaustive = attacks and defence in ("components", "agglomerative")
        certificate = rn.certify(classifier, texts, labels, exhaustive=exhaustive, progress=False)
        result |= {
            "encoder": classifier.encoder.fingerprint,
            "certified": certificate.certified_accuracy,
            "by_budget": certificate.accuracy_by_budget,
            "bounds": certificate.to_dict()["bounds"],
            "verdicts": "".join(example.verdict[0] for example in certificate.examples),
        }
    if attacks:
        surface = TYPOS if classifier.encoder is None else classifier.encoder.surface
        result["attack"] = attacked(classifier, scored, surface, result.get("verdicts", ""))
    if attacks and defence == "plain":
        result["permutation_attack"] = attacked(classifier, scored, PERMUTATIONS, "")
    return result


def count_encodings(defence, task, data):
    """Over the whole evaluation set. Item i of the histogram counts the texts with over 2**(i - 1) and up to 2**i."""
    encoder = encoder_for(defence, glue.training(data, task)[: SMALL.training_rows])
    sizes = Counter((encoder.reach(text).count - 1).bit_length() for text, _ in glue.scored(data, task))
    return {"encoder": encoder.fingerprint, "histogram": [sizes[size] for size in range(max(sizes) + 1)]}


def planned():
    rows = {f"bert_{name}": functools.partial(measure, name, "sst2", 0, BERT) for name in ("agglomerative", "ours")}
    for name in (name for name in ENCODERS if name.startswith("gamma")):
        rows[f"{name}_sst2_seed0"] = functools.partial(measure, name, "sst2", 0, SMALL)
    for task in glue.TITLES:
        for name in ("plain", "augmentation", "scrnn", "components", "agglomerative", "permutation", "ours"):
            for seed in range({"agglomerative": 3, "ours": 2}.get(name, 1)):
                rows[f"{name}_{task}_seed{seed}"] = functools.partial(
                    measure, name, task, seed, SMALL, attacks=not seed
                )
        for name in ("components", "agglomerative", "ours"):
            rows[f"encodings_{name}_{task}"] = functools.partial(count_encodings, name, task)
    return rows


if __name__ == "__main__":
    main(planned(), report)
