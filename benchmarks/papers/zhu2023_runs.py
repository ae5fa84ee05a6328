"""One run of Zhu & Rao (2023): train, watch the robust loss by epoch, and attack the last model."""

import dataclasses
import functools
import statistics
from pathlib import Path
from typing import Any

import robustnlp as rn
from benchmarks.papers import loop, tasks
from benchmarks.papers.runner import Result
from benchmarks.papers.tasks import Examples
from benchmarks.papers.zhu2023_plan import TASKS, Profile, Run, experiments


def measure(run: Run, seed: int, profile: Profile, data: Path) -> Result:
    rows = tasks.training_set(data, run.task, profile.whole_sentences)
    # The paper calls the set that it watches the test set. The tenth that it holds out is for choosing settings.
    training, validation = rows[len(rows) // 10 :][: profile.training_rows], rows[: len(rows) // 10]
    test = tasks.read(data, run.task, TASKS[run.task])
    configuration = {"hidden_dropout_prob": run.dropout, "attention_probs_dropout_prob": run.dropout}
    configuration |= {"num_hidden_layers": profile.layers} if profile.layers else {}
    model, tokenizer = loop.load(profile.models[run.model], training, seed, **configuration)
    adversary = _adversary(run, profile, training)
    is_textual = isinstance(adversary, rn.WorstCase)
    if is_textual:
        collate = adversary.collator(tokenizer, max_length=profile.max_length)
    else:
        collate = loop.padding(tokenizer, profile.max_length)

    def watched(examples: Examples) -> list[Any]:
        return list(loop.batches(examples[: profile.watched_rows], collate, profile.scoring_batch_size))

    def watch(train: Examples, held_out: Examples) -> rn.Monitor:
        options = {"attack": False, "collator": collate} if is_textual else {}
        return rn.Monitor(watched(train), watched(held_out), keep_best=None, **options)

    monitors = {"history": watch(training, test)}
    if is_textual or run in experiments(profile)["reversal"].values():
        monitors["validation"] = watch(training[:1], validation)
    schedule = dataclasses.replace(profile.schedule, epochs=run.epochs, weight_decay=run.weight_decay)
    for steps in loop.epochs(model, adversary, training, collate, schedule):
        with loop.tensor_cores(not is_textual):
            for monitor in monitors.values():
                monitor.record(model)
        monitors["history"].history[-1] |= {
            "first_pass_loss": statistics.fmean(step.losses[0] for step in steps),
            "last_pass_loss": statistics.fmean(step.losses[-1] for step in steps),
            "flooded": statistics.fmean(step.flooded for step in steps),
        }

    result: Result = {"training_rows": len(training), **_columns(monitors["history"], "")}
    if "validation" in monitors:
        result["validation"] = _columns(monitors["validation"], "held_out_")
    part_of = [name for name, runs in experiments(profile).items() if run in runs.values()]
    if "attack passes" in part_of:
        result["by_attack_passes"] = _by_attack_passes(model, watched(training), profile)
    if any(name.startswith("textfooler") for name in part_of):
        classifier = rn.Classifier(model, tokenizer, max_length=profile.max_length)
        result["textfooler"] = _under_textfooler(classifier, test.shuffled()[: profile.textfooler_rows], data)
    return result


def _adversary(run: Run, profile: Profile, training: Examples) -> rn.Adversary:
    if run.method == "plain":
        return loop.Plain(flood=run.flood)
    if run.method == "WorstCase":
        encoder = rn.Encoder.build(corpus=training.texts, surface=rn.ED1("whitespace"), size=profile.lexicon_size)
        return rn.WorstCase(encoder, flood=run.flood)
    return getattr(rn, run.method).preset(
        "zhu2023", steps=run.passes, step_size=profile.step_size, flood=run.flood, flood_reverses_attack=run.reverses
    )


def _columns(monitor: rn.Monitor, prefix: str) -> Result:
    names = [name for name in monitor.history[0] if name.startswith(prefix)]
    return {name.removeprefix(prefix): [record[name] for record in monitor.history] for name in names}


def _by_attack_passes(model: Any, batches: list[Any], profile: Profile) -> Result:
    """The paper counts passes, of which the last makes no ascent."""
    with loop.tensor_cores():
        found = [rn.robust_loss(model, batches, rn.PGD.preset("zhu2023", steps=n - 1)) for n in profile.attack_passes]
    return {"loss": [each.loss for each in found], "accuracy": [each.accuracy for each in found]}


@functools.cache
def _textfooler(data: Path) -> rn.TextFooler:
    return rn.TextFooler(data / "synonyms" / "counterfitted_neighbors.tsv")


def _under_textfooler(classifier: rn.Classifier, examples: Examples, data: Path) -> Result:
    found = rn.attack(classifier, examples.texts, examples.labels, _textfooler(data), progress=False)
    return {"rows": len(examples), "clean": found.clean_accuracy, "accuracy": found.attacked_accuracy}
