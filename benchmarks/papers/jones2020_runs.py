"""One run of Jones et al. (2020): train a model behind a defence, attack it and certify it."""

import dataclasses
import functools
from collections import Counter
from pathlib import Path
from typing import Any

import robustnlp as rn
from benchmarks.papers import loop, tasks
from benchmarks.papers.jones2020_plan import DEFENCES, PERMUTATIONS, TASKS, TYPOS, Defence, Profile, Run
from benchmarks.papers.runner import Result
from benchmarks.papers.tasks import Examples

_MOST_HELD_OUT = 1000


def measure(run: Run, profile: Profile, data: Path) -> Result:
    training = tasks.training_set(data, run.task, profile.whole_sentences)
    if run.held_out:
        held = min(_MOST_HELD_OUT, len(training) // 5)
        training, scored = training[:-held], training[-held:]
    else:
        scored = tasks.read(data, run.task, TASKS[run.task]).shuffled()
    training, scored = training[: profile.training_rows], scored[: profile.certified_rows]
    classifier = _trained(run, profile, training)
    result: Result = {
        "defence": repr(run.defence),
        "training_rows": len(training),
        "rows": len(scored),
        "majority": scored.majority_share,
        "clean": float((classifier.predict(scored.texts) == scored.labels).mean()),
    }
    if classifier.encoder is not None:
        certificate = rn.certify(classifier, scored.texts, scored.labels, exhaustive=run.exhaustive, progress=False)
        result |= {
            "encoder": classifier.encoder.fingerprint,
            "certified": certificate.certified_accuracy,
            "by_budget": certificate.accuracy_by_budget,
            "bounds": certificate.to_dict()["bounds"],
            "verdicts": "".join(example.verdict[0] for example in certificate.examples),
        }
    if run.attacks:
        surfaces = {"attack": TYPOS if classifier.encoder is None else classifier.encoder.surface}
        if run.defence == DEFENCES["plain"]:
            surfaces["permutation_attack"] = PERMUTATIONS
        for key, surface in surfaces.items():
            result[key] = _attacked(classifier, scored[: profile.attacked_rows], surface, result.get("verdicts", ""))
    return result


def count_encodings(defence: Defence, task: str, profile: Profile, data: Path) -> Result:
    """Over the whole evaluation set. Item i of the histogram counts the texts with over 2**(i - 1) and up to 2**i."""
    training = tasks.training_set(data, task, profile.whole_sentences)[: profile.training_rows]
    encoder = _encoder(defence, profile, training)
    assert encoder is not None
    texts = tasks.read(data, task, TASKS[task]).texts
    sizes = Counter((encoder.reach(text).count - 1).bit_length() for text in texts)
    return {"encoder": encoder.fingerprint, "histogram": [sizes[size] for size in range(max(sizes) + 1)]}


def _trained(run: Run, profile: Profile, training: Examples) -> rn.Classifier:
    model, tokenizer = loop.load(profile.model, training, run.seed)
    defence, encoder, corrector = run.defence, _encoder(run.defence, profile, training), None
    adversary: rn.Adversary = loop.Plain()
    collate = loop.padding(tokenizer, profile.max_length)
    if defence.augmented:
        training = Examples(*rn.augment(training.texts, training.labels, surface=TYPOS, seed=run.seed))
    elif defence.corrected:
        texts = training.texts[: profile.scrnn_rows]
        corrector = rn.ScRNN.train(texts, seed=run.seed, progress=False, **profile.scrnn).to(str(model.device))
        training = dataclasses.replace(training, texts=corrector(training.texts))
    elif encoder is not None and defence.samples is None:
        collate = loop.padding(rn.hf.defend(tokenizer, encoder), profile.max_length)
    elif encoder is not None:
        adversary = rn.WorstCase(encoder, samples=defence.samples)
        collate = adversary.collator(tokenizer, max_length=profile.max_length)
    for _ in loop.epochs(model, adversary, training, collate, profile.schedule):
        pass
    return rn.Classifier(model, tokenizer, encoder=encoder, corrector=corrector, max_length=profile.max_length)


def _encoder(defence: Defence, profile: Profile, training: Examples) -> rn.Encoder | None:
    if defence.encoder is None:
        return None
    options = {"size": profile.lexicon_size, **defence.encoder}
    if defence.task_text:
        return rn.Encoder.build(corpus=training.texts, **options)
    return _shared_encoder(**options)


@functools.cache
def _shared_encoder(**options: Any) -> rn.Encoder:
    """Building is deterministic: the results hold the checksum of its file, which the report requires to be one."""
    return rn.Encoder.build(**options)


def _attacked(classifier: rn.Classifier, examples: Examples, surface: rn.Surface, verdicts: str) -> Result:
    found = rn.attack(classifier, examples.texts, examples.labels, rn.BeamSearch(surface), progress=False)
    # The attacked rows are the first of the certified ones.
    for verdict, example in zip(verdicts, found.examples, strict=False):
        if verdict == "c" and not example.survived:
            raise RuntimeError(f"a certificate was false: {example}")
    return {"rows": len(examples), "clean": found.clean_accuracy, "accuracy": found.attacked_accuracy}
