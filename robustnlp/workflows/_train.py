"""From a model and a training set to an adversarially trained classifier."""

import math
import warnings
from collections import Counter
from collections.abc import Iterable
from typing import Any

from robustnlp._files import PathLike
from robustnlp._synonyms import word_spans
from robustnlp._texts import Input, parts_of
from robustnlp.models._classifier import Classifier, Thresholds, scorer_of
from robustnlp.training._monitor import Monitor, follow
from robustnlp.training._word_swaps import WordSwaps
from robustnlp.training._worst_case import WorstCase
from robustnlp.training.adversaries._adversary import Adversary
from robustnlp.training.adversaries._methods import FreeLB, Plain
from robustnlp.workflows import _student
from robustnlp.workflows._fine_tune import (
    RawTexts,
    Recipe,
    Rows,
    TokenizedTexts,
    fine_tune,
    save_with_curves,
    token_limit,
    tokenizer_of,
    workplace,
)
from robustnlp.workflows._training_set import Division, Examples, HeldOut, WantedCutoff

# Fewer than FreeLB's published five: a first run then costs three times plain fine-tuning.
FREELB_PASSES = 3
_WATCHED_ROWS = 256
_LARGEST_WATCHED_SHARE = 0.1
_SURVEYED_TEXTS = 1000
_NOT_GIVEN: Any = object()


def train(
    model: Classifier | PathLike,
    texts: Iterable[Any],
    labels: Iterable[Any],
    *,
    adversary: Adversary | None = _NOT_GIVEN,
    held_out: HeldOut = _WATCHED_ROWS,
    monitor: Monitor | None = None,
    output: PathLike | None = None,
    classes: Iterable[str] | None = None,
    thresholds: Thresholds | None = None,
    false_positive_rate: float | None = None,
    flag: str | int | None = None,
    epochs: int = 2,
    batch_size: int = 32,
    learning_rate: float | None = None,
    max_length: int | None = None,
    bf16: bool = False,
    device: str | None = None,
    seed: int = 0,
    progress: bool = True,
) -> Classifier:
    """Fine-tune a copy of the model against an adversary, and return it as it was after its most robust epoch.

    Args:
        model: A Hugging Face `Classifier`, or a model's name or folder. It needs no head.
        texts: The training texts, or pairs.
        labels: Class names or indices, or a collection of them for each text.
        adversary: The method, such as ``WordSwaps(synonyms)``. By default ``FreeLB(steps=3)``. None trains plainly.
        held_out: How many rows to keep out of training and score after each epoch, up to a tenth; or other texts and
            their labels.
        monitor: Give a ``Monitor()`` to have the curves afterwards, as ``monitor.plot()`` and ``monitor.history``, or
            to choose its attack and which epoch is kept. Its data and its history are replaced.
        output: A new folder for the model and its curves.
        classes: The classes' names, in order, for a model given by name. By default, from its head or the labels.
        thresholds: As for `Classifier`. They make the model multi-label, as collections of labels do, with 0.5.
        false_positive_rate: Give the classifier the `cutoff` that flags this share of harmless texts. It is chosen on
            further rows, which are neither trained on nor scored. By default, the rate of the model's own cutoff.
        flag: The class that the cutoff is for. By default the model's own.
        learning_rate: By default 0.03 divided by the model's width: 4e-5 for BERT-base.
        max_length: Where texts are cut in training, in tokens. By default the model's limit, up to 512.
        bf16: Train under bfloat16 autocast.
    """
    recipe = Recipe(epochs, batch_size, learning_rate, bool(bf16), seed, bool(progress))
    adversary = _checked_adversary(adversary)
    if labels is None:
        raise ValueError("train needs a label for each text")
    if monitor is None:
        monitor = Monitor(train_examples=_WATCHED_ROWS)
    elif not isinstance(monitor, Monitor) or monitor.attack is None:
        raise ValueError("monitor must be a Monitor that has an attack, such as Monitor() or Monitor(keep_best=None)")
    examples = Examples.read(texts, labels, held_out)
    with workplace(output, seed) as folder:
        student = _student.for_labels(model, examples.training_labels, classes, thresholds, "whole", device)
        network, truths = scorer_of(student).model, examples.truths(student)
        cutoff = WantedCutoff.of(student, false_positive_rate, flag, _student.cutoff_rate(model))
        division = Division(examples, truths, cutoff, seed)
        recipe.check_flood(adversary, len(division.training))
        tokenizer, limit = tokenizer_of(student), token_limit(student, max_length)
        tokenized = TokenizedTexts(tokenizer, examples.texts, truths, limit)

        def rows_for(method: object) -> Rows:
            if isinstance(method, WordSwaps):
                return RawTexts(method.collator(tokenizer, max_length=limit), examples.texts, truths)
            return tokenized

        monitor.reset()
        follow(monitor, adversary)
        data, watched = rows_for(adversary), rows_for(monitor.attack)
        # An attack costs several passes, so on a small set the curves could cost more than the training.
        size = min(monitor.train_examples, math.ceil(_LARGEST_WATCHED_SHARE * len(division.training)))
        monitor.train = watched.batches(division.sample(division.training, size), batch_size)
        monitor.held_out = watched.batches(division.held_out, batch_size)
        if isinstance(adversary, WordSwaps):
            recipe.report(_coverage(adversary, [examples.texts[row] for row in division.training]))

        recipe.report(f"{adversary} on {division}, {network.device}")
        fine_tune(network, data, division.training, adversary, monitor, recipe)
        if monitor.best is not None:
            monitor.restore_best(network)
        majority = max(Counter(truths[row] for row in division.held_out).values()) / len(division.held_out)
        for record in monitor.history:
            record["held_out_majority_share"] = majority
        # A model that always gives one answer is perfectly robust, and on imbalanced data it looks accurate too.
        if (monitor.best or monitor.history[-1])["held_out_clean_accuracy"] <= majority:
            warnings.warn(
                f"the model is no more accurate than always naming the commonest class ({majority:.1%}); train for "
                "more epochs, or with a weaker attack",
                stacklevel=2,
            )
        trained = division.with_cutoff(student)
        if folder is not None:
            save_with_curves(folder, trained, monitor)
    return trained


def _coverage(adversary: WordSwaps, texts: list[Input]) -> str:
    """A table for another language, or in another form, would train plainly at twice the cost."""
    parts = (part for text in texts[:: math.ceil(len(texts) / _SURVEYED_TEXTS)] for part in parts_of(text))
    words = Counter(part[start:end].lower() for part in parts for start, end in word_spans(part))
    if not (covered := sum(count for word, count in words.items() if adversary.synonyms.nearest(word, 1))):
        raise ValueError("the synonyms are for none of the texts' words: give a table for their language")
    return f"{covered / words.total():.0%} of the texts' words have synonyms"


def _checked_adversary(adversary: Any) -> Adversary:
    if adversary is _NOT_GIVEN:
        return FreeLB(FREELB_PASSES)
    if isinstance(adversary, WorstCase):
        raise ValueError("to train behind an encoder, call harden(model, texts, labels, encoder=encoder)")
    if adversary is not None and not isinstance(adversary, Adversary):
        raise ValueError(f"adversary= takes an Adversary, such as robustnlp.FreeLB(), not {adversary!r:.60}")
    return Plain() if adversary is None else adversary
