"""From a model and a training set to a defended model with its certificate."""

import contextlib
import functools
import inspect
import itertools
import math
import statistics
import sys
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import torch

from robustnlp._files import PathLike, new_folder
from robustnlp._quiet import quiet_transformers
from robustnlp._texts import Input, as_batch, as_list, as_whole_number, parts_of
from robustnlp.data._labels import are_label_sets, class_indices, label_rows, match_label_sets, match_labels
from robustnlp.encoding._encoder import Encoder, stages_of
from robustnlp.encoding.decoders._ngram import text_digest
from robustnlp.evaluation._certify import certify
from robustnlp.models._classifier import Classifier, Thresholds, attach_certificate, scorer_of
from robustnlp.models._decision import as_probability
from robustnlp.models.serving._defended import separated
from robustnlp.training._collator import Collator
from robustnlp.training._flood import Flood
from robustnlp.training._monitor import Monitor
from robustnlp.training._worst_case import Distilling, WorstCase
from robustnlp.training.adversaries._adversary import Adversary
from robustnlp.training.adversaries._methods import Plain
from robustnlp.workflows import _base_model, _student, _teaching
from robustnlp.workflows._fine_tune import (
    RawTexts,
    Recipe,
    TokenizedTexts,
    describe_epoch,
    fine_tune,
    hold_out,
    stratified_sample,
)
from robustnlp.workflows._teaching import Truth

_WATCHED_ROWS = 256
# Against a wide surface, fewer are watched, so that the curves do not cost more than the training.
_WATCHED_ENCODINGS = 4096
_SURVEYED_ROWS = 16
# With this many false positives expected among its rows, a cutoff gives the wanted rate to within about a third.
_EXPECTED_FALSE_POSITIVES = 10
_ALL_HELD_OUT = "every training text is also a held-out one: give held-out texts that are new"


class _Data(NamedTuple):
    texts: list[Input]
    labels: list[Any] | None
    for_training: int
    """The rows after this many were given as held out."""
    known: int
    """The rows after this many were given as unlabelled."""


def harden(
    model: Classifier | PathLike,
    texts: Iterable[Any],
    labels: Iterable[Any] | None = None,
    *,
    held_out: int | tuple[Iterable[Any], Iterable[Any] | None] = 500,
    teacher: Classifier | PathLike | bool = False,
    unlabelled: Iterable[Any] | None = None,
    encoder: Encoder | None = None,
    output: PathLike | None = None,
    classes: Iterable[str] | None = None,
    thresholds: Thresholds | None = None,
    protect: Iterable[str | int] | None = None,
    false_positive_rate: float | None = None,
    limit: int = 10_000,
    samples: int = 8,
    inner: Adversary | None = None,
    flood: Flood | None = 0.0,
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
        model: A Hugging Face `Classifier`, or a model's name or folder. With labels or a teacher it needs no head.
        texts: The training texts, or pairs.
        labels: Class names or indices, or a collection of them for each text. Without labels the model learns the
            teacher's answers on the clean texts, or its own, and what is certified is that its answer cannot change.
        held_out: How many rows to keep out of training and of the encoder's corpus, up to a tenth; or other texts and
            their labels. The certificate is a fair estimate for new texts only if the model never saw these.
        teacher: A classifier, or a model's name or folder, whose probabilities for the clean texts count as much as the
            labels. With True, the model is first fine-tuned undefended, and then teaches itself.
        unlabelled: More texts, for the teacher to label. They join the encoder's corpus too.
        encoder: By default a defended model's own, or one built on the training texts.
        output: A new folder for the defended model, its certificate, which quotes the held-out texts, and its curves.
        classes: The classes' names, in order, for a model given by name. By default, from its head or the labels.
        thresholds: As for `Classifier`. They make the model multi-label, as collections of labels do, with 0.5.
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
    if teacher is True and labels is None:
        raise ValueError("a teacher is trained on labels: give them, or name a model as the teacher")
    if unlabelled is not None and labels is not None and not teacher:
        raise ValueError("unlabelled texts need a teacher to label them: give teacher=True (--teacher), or name one")
    data = _read(texts, labels, held_out, unlabelled)
    size = as_whole_number(held_out, "held_out", 1) if data.for_training == data.known else 0
    place = contextlib.nullcontext() if output is None else new_folder(output)
    with place as folder, quiet_transformers(), torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        student, teaching = _student_and_teacher(model, teacher, data, classes, thresholds, max_length, device)
        network = scorer_of(student).model
        if (encoder := encoder or student.encoder) is not None and encoder_options:
            raise ValueError(
                f"{min(encoder_options)} is for building an encoder, and there is one already: give one of them"
            )
        assert student.classes is not None
        multi_label = student.thresholds is not None
        if multi_label and rate is not None:
            raise ValueError("a false-positive rate is for a model that chooses one class: give thresholds= instead")
        if student.cutoff is not None and rate is None:
            warnings.warn(
                "the cutoff is kept, but training moves the scores: give false_positive_rate= to choose it anew",
                stacklevel=2,
            )
        given = _truths(student, data)
        answers = None if teaching is None else _teaching.ask(teaching, student, data.texts)
        if answers is not None:
            _teaching.check_agreement(given, answers)
        truths = given if answers is None else given + answers.decisions[len(given) :]
        # Sets of labels come in too many kinds to be kept in proportion.
        strata = [truth if isinstance(truth, int) else 0 for truth in truths[: data.known]]
        rows, held_out_rows = hold_out(strata, data.for_training, size, seed)
        rows += range(data.known, len(data.texts))
        rows = _without_copies(data.texts, rows, held_out_rows)
        protected = None if protect is None else class_indices(protect, student.classes, "protect")
        if rate is not None:
            flag = _flagged_class(student, protected)
            harmless = [row for row in rows if row < data.known and truths[row] != flag]
            cutoff_rows = _rows_for_cutoff(strata, harmless, rate, seed)
            rows = _without_copies(data.texts, sorted(set(rows).difference(cutoff_rows)), cutoff_rows)
        if encoder is None:
            encoder = Encoder.build(**{"corpus": [data.texts[row] for row in rows], **encoder_options})
        defended = student.with_encoder(encoder)
        tokenizer = defended.tokenizer  # Before the long work, in case it cannot be defended.
        if folder is not None:
            stages_of(encoder).check_savable()

        adversary = (WorstCase if answers is None and teacher is not True else Distilling)(
            encoder, inner, flood=flood, samples=samples
        )
        collator = adversary.collator(separated(tokenizer)[0])
        collator.protect, collator.multi_label = protected, multi_label
        collator.remembered = None if stages_of(encoder).content.chooser is None else {}
        known_rows = [row for row in rows if row < data.known]
        if not known_rows:
            raise ValueError(_ALL_HELD_OUT)
        is_watched = folder is not None or recipe.progress
        parts = known_rows, held_out_rows
        monitor = _monitor(collator, data.texts, truths, strata, parts, recipe) if is_watched else None
        report = functools.partial(_report, recipe)
        if teacher is True:
            report(f"training the teacher on {len(known_rows):,} rows, undefended")
            _train_undefended(student, data.texts[: data.known], given, known_rows, recipe)
            answers = _teaching.ask(student.with_encoder(None), student, data.texts)
        report(f"training on {len(rows):,} rows, {len(held_out_rows):,} held out, {network.device}")
        training = RawTexts(collator, data.texts, given if answers is None else _teaching.mixed(given, answers.chances))
        fine_tune(network, training, rows, adversary, monitor, recipe, functools.partial(_report_epoch, recipe))
        network.eval()
        if rate is not None:
            harmless_texts = [data.texts[row] for row in cutoff_rows]
            defended = defended.with_false_positive_rate(rate, harmless_texts, flag=student.classes[flag])
            report(f"the cutoff is {defended.cutoff:.6g}, from {len(cutoff_rows):,} harmless rows")

        assert defended.classes is not None
        certificate = certify(
            defended,
            [data.texts[row] for row in held_out_rows],
            [_as_label(given[row], defended.classes) for row in held_out_rows] if given else None,
            limit=limit,
            protect=None if protected is None else [defended.classes[index] for index in protected],
            distributed=False,
            progress=recipe.progress,
        )
        attach_certificate(defended, certificate)
        if folder is not None and monitor is not None:
            _save_results(folder, defended, monitor)
    return defended


def _read(texts: Any, labels: Any, held_out: Any, unlabelled: Any) -> _Data:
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
            some_labels = label_rows(some_labels)
            if len(some_labels) != len(inputs):
                raise ValueError(f"there are {len(inputs):,} {name} and {len(some_labels):,} labels")
            all_labels += some_labels
        all_texts += inputs
        ends.append(len(all_texts))
    all_texts += [] if unlabelled is None else as_batch(unlabelled)
    if len({len(parts_of(text)) for text in all_texts}) > 1:
        raise ValueError("there are both single texts and pairs: give one kind")
    return _Data(all_texts, None if labels is None else all_labels, ends[0], ends[-1])


def _student_and_teacher(
    model: Any,
    teacher: Any,
    data: _Data,
    classes: list[str] | None,
    thresholds: Thresholds | None,
    max_length: int | None,
    device: str | None,
) -> tuple[Classifier, Classifier | None]:
    """The teacher is None if there is none, or if it is still to be trained."""
    teaching = teacher if isinstance(teacher, Classifier) else None
    if teaching is None and teacher is not None and not isinstance(teacher, bool):
        teaching = _base_model.load_teacher(_student.name_of(teacher, "teacher"), thresholds, device)
    if data.labels is None and teaching is None and not isinstance(model, Classifier):
        model = _base_model.load_teacher(_student.name_of(model, "model"), thresholds, device)
    if isinstance(model, Classifier):
        if model.window is not None:
            raise ValueError("harden trains on whole texts: harden the model without window=, and then add that")
        student = _student.copy_of(model, classes, thresholds, max_length, device)
        return student, student.with_encoder(None) if data.labels is None and teaching is None else teaching
    name = _student.name_of(model, "model")
    if data.labels is not None:
        labels = data.labels[: data.for_training]
        multi_label = thresholds is not None or are_label_sets(labels)
        classes = classes or (_base_model.label_set_names if multi_label else _base_model.class_names)(name, labels)
    else:
        assert teaching is not None
        thresholds = teaching.thresholds if thresholds is None else thresholds
        multi_label, classes = thresholds is not None, classes or list(teaching.classes or ())
        if not classes:
            raise ValueError("the teacher's classes have no names: give classes=")
    return _student.with_head(name, classes, multi_label, thresholds, max_length, device), teaching


def _truths(student: Classifier, data: _Data) -> list[Truth]:
    if data.labels is None:
        return []
    truths: list[Truth]
    if student.thresholds is None:
        truths = [*match_labels(data.labels, student.classes or ())]
    else:
        truths = [*map(tuple, match_label_sets(data.labels, student.classes or ()).astype(int).tolist())]
    if len(set(truths[: data.for_training])) < 2:
        raise ValueError(f"every label is {data.labels[0]!r}, and training needs two classes or more")
    return truths


def _as_label(truth: Truth, classes: tuple[str, ...]) -> str | tuple[int, ...]:
    return classes[truth] if isinstance(truth, int) else truth


def _monitor(
    collator: Collator,
    texts: list[Input],
    truths: list[Truth],
    strata: list[int],
    parts: tuple[list[int], list[int]],
    recipe: Recipe,
) -> Monitor:
    """`parts` are the training rows and the held-out ones."""
    attacked = (row for row in parts[0] if collator.attacks(truths[row]))
    surveyed = list(itertools.islice(attacked, _SURVEYED_ROWS)) or parts[0][:1]
    reach_size = statistics.median_low(collator.reach(texts[row], truths[row]).count for row in surveyed)
    most_rows = min(_WATCHED_ROWS, max(4, _WATCHED_ENCODINGS // reach_size))
    labelled = RawTexts(collator, texts, truths)
    train_batches, held_out_batches = (
        labelled.batches(stratified_sample(strata, part, most_rows, recipe.seed) or part, recipe.batch_size)
        for part in parts
    )
    return Monitor(train_batches, held_out_batches, False, collator=collator, keep_best=None)


def _train_undefended(
    student: Classifier, texts: list[Input], truths: list[Truth], rows: list[int], recipe: Recipe
) -> None:
    scorer = scorer_of(student)
    length = scorer.backend.max_length or _base_model.length_limit(scorer.model, scorer.backend.tokenizer, None)
    data = TokenizedTexts(scorer.backend.tokenizer, texts, truths, length)
    fine_tune(scorer.model, data, rows, Plain(), None, recipe, lambda record: None)
    scorer.model.eval()


def _flagged_class(student: Classifier, protected: frozenset[int] | None) -> int:
    if protected is not None and len(protected) == 1:
        return min(protected)
    if (cutoff := scorer_of(student).rule.cutoff) is not None:
        return cutoff.flag
    if len(student.classes or ()) > 2:
        raise ValueError("a false-positive rate is for one class: name just that one in protect= (--protect)")
    return 1


def _rows_for_cutoff(strata: list[int], harmless: list[int], rate: float, seed: int) -> list[int]:
    """At most a quarter of the harmless rows."""
    size = min(math.ceil(_EXPECTED_FALSE_POSITIVES / rate), len(harmless) // 4)
    if not size or not (rows := stratified_sample(strata, harmless, size, seed)):
        raise ValueError("there are too few harmless training texts to choose a cutoff on: give more")
    return rows


def _without_copies(texts: list[Input], rows: list[int], held_out: list[int]) -> list[int]:
    def key(row: int) -> tuple[int, ...]:
        return tuple(sorted(map(text_digest, parts_of(texts[row]))))

    taken = set(map(key, held_out))
    kept = [row for row in rows if key(row) not in taken]
    if not kept:
        raise ValueError(_ALL_HELD_OUT)
    if len(kept) < len(rows):
        warnings.warn(f"{len(rows) - len(kept):,} training rows repeat a held-out text, and are left out", stacklevel=3)
    return kept


def _report(recipe: Recipe, line: str) -> None:
    if recipe.progress:
        print(f"robustnlp: {line}", file=sys.stderr)


def _report_epoch(recipe: Recipe, record: dict[str, float]) -> None:
    if recipe.progress:
        _report(recipe, describe_epoch(record))


def _save_results(folder: Path, defended: Classifier, monitor: Monitor) -> None:
    assert defended.certificate is not None
    defended.save(folder)
    defended.certificate.save(folder / "certificate.json")
    defended.certificate.save_html(folder / "certificate.html")
    monitor.save(folder / "curves.json")
    monitor.plot(folder / "curves.png")
