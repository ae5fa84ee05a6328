"""From a model and a training set to a defended model with its certificate."""

import contextlib
import copy
import functools
import inspect
import math
import os
import statistics
import sys
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from robustnlp._devices import choose_device
from robustnlp._files import PathLike, new_folder
from robustnlp._quiet import quiet_transformers
from robustnlp._texts import Input, as_batch, as_list, as_whole_number, parts_of
from robustnlp.data._labels import class_indices, match_labels
from robustnlp.encoding._encoder import Encoder, stages_of, with_ngram_only
from robustnlp.encoding.decoders._ngram import text_digest
from robustnlp.evaluation._certify import certify
from robustnlp.models._classifier import Classifier, attach_certificate, scorer_of
from robustnlp.models._decision import as_probability
from robustnlp.models.serving._defended import separated
from robustnlp.models.serving._model_folder import read_settings
from robustnlp.training._monitor import Monitor
from robustnlp.training._worst_case import Distilling, WorstCase
from robustnlp.training.adversaries._adversary import Adversary
from robustnlp.workflows import _base_model
from robustnlp.workflows._fine_tune import RawTexts, Recipe, describe_epoch, fine_tune, hold_out, stratified_sample

_WATCHED_ROWS = 256
# Against a wide surface, fewer are watched, so that the curves do not cost more than the training.
_WATCHED_ENCODINGS = 4096
_SURVEYED_ROWS = 16
# With this many false positives expected among its rows, a cutoff gives the wanted rate to within about a third.
_EXPECTED_FALSE_POSITIVES = 10


class _Data(NamedTuple):
    texts: list[Input]
    labels: list[Any] | None
    for_training: int
    """The rows after this many were given as held out."""


def harden(
    model: Classifier | PathLike,
    texts: Iterable[Any],
    labels: Iterable[Any] | None = None,
    *,
    held_out: int | tuple[Iterable[Any], Iterable[Any] | None] = 500,
    encoder: Encoder | None = None,
    output: PathLike | None = None,
    classes: Iterable[str] | None = None,
    protect: Iterable[str | int] | None = None,
    false_positive_rate: float | None = None,
    limit: int = 10_000,
    samples: int = 8,
    inner: Adversary | None = None,
    flood: float | None = 0.0,
    epochs: int = 2,
    batch_size: int = 32,
    learning_rate: float | None = None,
    max_length: int | None = None,
    bf16: bool = False,
    device: str | None = None,
    seed: int = 0,
    progress: bool = True,
    **encoder_options: Any,
) -> Classifier:
    """Build an encoder, fine-tune a copy of the model on its worst encodings, and certify it on held-out texts.

    Returns the defended classifier, with the result in its `certificate`.

    Args:
        model: A single-label Hugging Face `Classifier`, or a model's name or folder. With labels it needs no head.
        texts: The training texts, or pairs.
        labels: Class names or indices. Without them the model learns its own answers on the clean texts, and what is
            certified is that its answer cannot change.
        held_out: How many rows to keep out of training and of the encoder's corpus, up to a tenth; or other texts and
            their labels. The certificate is a fair estimate for new texts only if the model never saw these.
        encoder: By default a defended model's own, or one built on the training texts.
        output: A new folder for the defended model, its certificate, which quotes the held-out texts, and its curves.
        classes: The classes' names, in order, for a model given by name. By default, from its head or the labels.
        protect: The classes that the attacker wants to escape. Only their texts are attacked, in training too.
        false_positive_rate: Give the classifier the `cutoff` that flags this share of harmless texts. It is chosen on
            further rows, which are neither trained on nor certified. The flagged class is the protected one or, of
            two, the second.
        limit: As for `certify`.
        samples, inner, flood: As for `WorstCase`. With ``samples=1`` it is plain fine-tuning on the clean encodings.
        learning_rate: By default 0.03 divided by the model's width: 4e-5 for BERT-base.
        max_length: In tokens. By default a `Classifier`'s own, or the model's limit, up to 512.
        bf16: Train under bfloat16 autocast. Certification is always in float32.
        encoder_options: For `Encoder.build`, such as ``decoder=NeuralDecoder(name)``, `surface` or `case`.
    """
    recipe = Recipe(epochs, batch_size, learning_rate, bool(bf16), seed, bool(progress))
    if unknown := encoder_options.keys() - inspect.signature(Encoder.build).parameters.keys():
        raise TypeError(f"neither harden nor Encoder.build takes {min(unknown)}=")
    limit = as_whole_number(limit, "limit", 1)
    rate = None if false_positive_rate is None else as_probability(false_positive_rate, "false_positive_rate")
    classes = None if classes is None else as_list(classes, "classes")
    data = _read(texts, labels, held_out)
    size = as_whole_number(held_out, "held_out", 1) if data.for_training == len(data.texts) else 0
    place = contextlib.nullcontext() if output is None else new_folder(output)
    with place as folder, quiet_transformers(), torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        student = _student(model, data, classes, max_length, device)
        network = scorer_of(student).model
        if (encoder := encoder or student.encoder) is not None and encoder_options:
            raise ValueError(
                f"{min(encoder_options)} is for building an encoder, and there is one already: give one of them"
            )
        indices, targets = _targets(student, data)
        rows, held_out_rows = hold_out(indices, data.for_training, size, seed)
        rows = _without_copies(data.texts, rows, held_out_rows)
        assert student.classes is not None
        protected = None if protect is None else class_indices(protect, student.classes, "protect")
        if rate is not None:
            flag = _flagged_class(student, protected)
            harmless = [row for row in rows if indices[row] != flag]
            cutoff_rows = _rows_for_cutoff(indices, harmless, rate, seed)
            rows = _without_copies(data.texts, sorted(set(rows).difference(cutoff_rows)), cutoff_rows)
        if encoder is None:
            encoder = Encoder.build(**{"corpus": [data.texts[row] for row in rows], **encoder_options})
        defended = student.with_encoder(encoder)
        tokenizer = defended.tokenizer  # Before the long work, in case it cannot be defended.
        if folder is not None:
            stages_of(encoder).check_savable()

        # Decoding each encoding with a language model would cost more than the training itself.
        adversary = (Distilling if labels is None else WorstCase)(
            with_ngram_only(encoder), inner, flood=flood, samples=samples
        )
        collator = adversary.collator(separated(tokenizer)[0])
        collator.protect = protected
        labelled = RawTexts(collator, data.texts, indices)
        surveyed = [row for row in rows if protected is None or indices[row] in protected][:_SURVEYED_ROWS] or rows[:1]
        reach_size = statistics.median_low(collator.reach(data.texts[row], indices[row]).count for row in surveyed)
        most_rows = min(_WATCHED_ROWS, max(4, _WATCHED_ENCODINGS // reach_size))
        watched = [stratified_sample(indices, part, most_rows, seed) or part for part in (rows, held_out_rows)]
        train_batches, held_out_batches = (labelled.batches(part, batch_size) for part in watched)
        monitor = Monitor(train_batches, held_out_batches, False, collator=collator, keep_best=None)
        report = functools.partial(_report, recipe)
        report(f"training on {len(rows):,} rows, {len(held_out_rows):,} held out, {network.device}")
        if adversary.encoder is not encoder:
            report("training and its figures use the n-gram decoder alone; the certificate uses the whole encoder")
        training = RawTexts(collator, data.texts, targets)
        fine_tune(network, training, rows, adversary, monitor, recipe, lambda record: report(describe_epoch(record)))
        network.eval()
        if rate is not None:
            harmless_texts = [data.texts[row] for row in cutoff_rows]
            defended = defended.with_false_positive_rate(rate, harmless_texts, flag=student.classes[flag])
            report(f"the cutoff is {defended.cutoff:.6g}, from {len(cutoff_rows):,} harmless rows")

        assert defended.classes is not None
        certificate = certify(
            defended,
            [data.texts[row] for row in held_out_rows],
            None if data.labels is None else [defended.classes[indices[row]] for row in held_out_rows],
            limit=limit,
            protect=None if protected is None else [defended.classes[index] for index in protected],
            distributed=False,
            progress=recipe.progress,
        )
        attach_certificate(defended, certificate)
        if folder is not None:
            _save_results(folder, defended, monitor)
    return defended


def _read(texts: Any, labels: Any, held_out: Any) -> _Data:
    sets = [("texts", texts, labels)]
    if isinstance(held_out, tuple | list):
        if len(held_out) != 2 or isinstance(held_out[0], str) or (held_out[1] is None) != (labels is None):
            raise ValueError(
                "held_out is a number of rows, or (texts, labels), with labels if the training set has them"
            )
        sets.append(("held-out texts", held_out[0], held_out[1]))
    all_texts: list[Input] = []
    all_labels, ends = [], []
    for name, some_texts, some_labels in sets:
        inputs = as_batch(some_texts)
        if not inputs:
            raise ValueError(f"there are no {name}")
        if some_labels is not None:
            some_labels = as_list(some_labels, "labels")
            if len(some_labels) != len(inputs):
                raise ValueError(f"there are {len(inputs):,} {name} and {len(some_labels):,} labels")
            all_labels += some_labels
        all_texts += inputs
        ends.append(len(all_texts))
    if len({len(parts_of(text)) for text in all_texts}) > 1:
        raise ValueError("there are both single texts and pairs: give one kind")
    return _Data(all_texts, None if labels is None else all_labels, ends[0])


def _student(model: Any, data: _Data, classes: Any, max_length: int | None, device: str | None) -> Classifier:
    """A classifier of our own, which can be trained without changing the caller's."""
    if isinstance(model, Classifier):
        scorer = scorer_of(model)
        if scorer.backend.tokenizer is None or model.thresholds is not None or len(scorer.backend.classes or ()) < 2:
            raise ValueError(
                "harden trains a single-label Hugging Face model: for any other, use WorstCase in your own loop"
            )
        network, tokenizer = copy.deepcopy(scorer.model).float(), copy.deepcopy(scorer.backend.tokenizer)
        _base_model.allow_padding(network, tokenizer)
        network = network if device is None else network.to(choose_device(device))
        own_length = scorer.backend.max_length
        max_length = own_length if max_length is None else _base_model.length_limit(network, tokenizer, max_length)
        names, cutoff = classes or model.classes, scorer.rule.cutoff
        return Classifier(
            network,
            tokenizer,
            encoder=model.encoder,
            classes=names,
            max_length=max_length,
            tolerance=scorer.tolerance,
            cutoff=model.cutoff,
            flag=None if cutoff is None else list(names or ())[cutoff.flag],
        )
    if not isinstance(model, str | os.PathLike):
        raise ValueError(
            f"model must be a name, a folder or a Classifier(model, tokenizer), not a {type(model).__name__}"
        )
    name, chosen = os.fspath(model), choose_device(device)
    if data.labels is None:
        return _student(_base_model.load_teacher(name, device), data, classes, max_length, None)
    names = _base_model.class_names(name, data.labels[: data.for_training]) if classes is None else list(classes)
    network, tokenizer = _base_model.load_for_training(name, names)
    length = _base_model.length_limit(network, tokenizer, max_length)
    saved = read_settings(name)
    rule = {key: saved[key] for key in ("cutoff", "flag")} if saved.get("flag") in names else {}
    return Classifier(network.to(chosen), tokenizer, max_length=length, **rule)


def _targets(student: Classifier, data: _Data) -> tuple[list[int], list[Any]]:
    """Each text's class, and what to train it towards."""
    if data.labels is None:
        scores = student.with_encoder(None).scores(data.texts)
        if not np.isfinite(scores).all():
            raise ValueError("the model's scores are not finite, so there is nothing to learn from: give labels")
        return scorer_of(student).decide(scores)[0][:, 0].tolist(), list(torch.tensor(scores).softmax(1))
    indices = match_labels(data.labels, student.classes or ())
    if len(set(indices[: data.for_training])) < 2:
        raise ValueError(f"every label is {data.labels[0]!r}, and training needs two classes or more")
    return indices, indices


def _flagged_class(student: Classifier, protected: frozenset[int] | None) -> int:
    if protected is not None and len(protected) == 1:
        return min(protected)
    if (cutoff := scorer_of(student).rule.cutoff) is not None:
        return cutoff.flag
    if len(student.classes or ()) > 2:
        raise ValueError("a false-positive rate is for one class: name just that one in protect= (--protect)")
    return 1


def _rows_for_cutoff(indices: list[int], harmless: list[int], rate: float, seed: int) -> list[int]:
    """At most a quarter of the harmless rows."""
    size = min(math.ceil(_EXPECTED_FALSE_POSITIVES / rate), len(harmless) // 4)
    if not size or not (rows := stratified_sample(indices, harmless, size, seed)):
        raise ValueError("there are too few harmless training texts to choose a cutoff on: give more")
    return rows


def _without_copies(texts: list[Input], rows: list[int], held_out: list[int]) -> list[int]:
    def key(row: int) -> tuple[int, ...]:
        return tuple(map(text_digest, parts_of(texts[row])))

    taken = set(map(key, held_out))
    kept = [row for row in rows if key(row) not in taken]
    if not kept:
        raise ValueError("every training text is also a held-out one: give held-out texts that are new")
    if len(kept) < len(rows):
        warnings.warn(f"{len(rows) - len(kept):,} training rows repeat a held-out text, and are left out", stacklevel=3)
    return kept


def _report(recipe: Recipe, line: str) -> None:
    if recipe.progress:
        print(f"robustnlp: {line}", file=sys.stderr)


def _save_results(folder: Path, defended: Classifier, monitor: Monitor) -> None:
    assert defended.certificate is not None
    defended.save(folder)
    defended.certificate.save(folder / "certificate.json")
    defended.certificate.save_html(folder / "certificate.html")
    monitor.save(folder / "curves.json")
    monitor.plot(folder / "curves.png")
