"""From a model and a training set to a defended model with its certificate."""

import inspect
import itertools
import statistics
from collections.abc import Iterable
from typing import Any

from robustnlp._files import PathLike
from robustnlp._texts import Input, as_list, as_whole_number
from robustnlp.data._labels import class_indices
from robustnlp.encoding._encoder import Encoder, stages_of
from robustnlp.evaluation._certify import certify
from robustnlp.models._classifier import Classifier, Thresholds, attach_certificate, scorer_of
from robustnlp.models.serving._defended import separated
from robustnlp.results._model_certificate import save_certificate
from robustnlp.training._collator import Collator
from robustnlp.training._flood import Flood
from robustnlp.training._monitor import Monitor
from robustnlp.training._worst_case import Distilling, WorstCase
from robustnlp.training.adversaries._adversary import Adversary
from robustnlp.training.adversaries._methods import Plain
from robustnlp.workflows import _base_model, _student, _teaching
from robustnlp.workflows._encoder_choice import encoder_for_training
from robustnlp.workflows._fine_tune import (
    RawTexts,
    Recipe,
    TokenizedTexts,
    fine_tune,
    save_with_curves,
    token_limit,
    tokenizer_of,
    workplace,
)
from robustnlp.workflows._training_set import Division, Examples, HeldOut, Truth, WantedCutoff

_WATCHED_ROWS = 256
# Against a wide surface, fewer are watched, so that the curves do not cost more than the training.
_WATCHED_ENCODINGS = 4096
_SURVEYED_ROWS = 16


def harden(
    model: Classifier | PathLike,
    texts: Iterable[Any],
    labels: Iterable[Any] | None = None,
    *,
    held_out: HeldOut = 500,
    teacher: Classifier | PathLike | bool = False,
    unlabelled: Iterable[Any] | None = None,
    encoder: Encoder | None = None,
    output: PathLike | None = None,
    classes: Iterable[str] | None = None,
    thresholds: Thresholds | None = None,
    protect: Iterable[str | int] | None = None,
    false_positive_rate: float | None = None,
    flag: str | int | None = None,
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
        output: A new folder for the defended model, its curves, and its certificate without the held-out texts.
        protect: The classes that the attacker wants to escape. Only their texts are attacked, in training too.
        false_positive_rate, flag: As for `train`. If one class is protected, that is the one flagged by default.
        limit: As for `certify`.
        samples, inner, flood: As for `WorstCase`. With ``samples=1`` it is plain fine-tuning on the clean encodings.
        max_length: In tokens, for training and serving. By default a `Classifier`'s own, or the model's, up to 512.
        classes, thresholds, learning_rate, bf16: As for `train`. Certification is always in float32.
        encoder_options: For `Encoder.build`, such as ``decoder=NeuralDecoder(name)``, `surface` or `case`.
            Against `ED1`, the defaults of `gamma`, `confidence` and `ends` are those that suit a retrained model.
    """
    recipe = Recipe(epochs, batch_size, learning_rate, bool(bf16), seed, bool(progress))
    if unknown := encoder_options.keys() - inspect.signature(Encoder.build).parameters.keys():
        raise TypeError(f"neither harden nor Encoder.build takes {min(unknown)}=")
    limit = as_whole_number(limit, "limit", 1)
    if teacher is True and labels is None:
        raise ValueError("a teacher is trained on labels: give them, or name a model as the teacher")
    if unlabelled is not None and labels is not None and not teacher:
        raise ValueError("unlabelled texts need a teacher to label them: give teacher=True (--teacher), or name one")
    examples = Examples.read(texts, labels, held_out, unlabelled)
    with workplace(output, seed) as folder:
        student, teaching = _student_and_teacher(model, teacher, examples, classes, thresholds, max_length, device)
        network = scorer_of(student).model
        if (encoder := encoder or student.encoder) is not None and encoder_options:
            raise ValueError(
                f"{min(encoder_options)} is for building an encoder, and there is one already: give one of them"
            )
        assert student.classes is not None
        protected = None if protect is None else class_indices(protect, student.classes, "protect")
        if flag is None and false_positive_rate is not None and protected is not None and len(protected) == 1:
            flag = student.classes[min(protected)]
        cutoff = WantedCutoff.of(student, false_positive_rate, flag, _student.cutoff_rate(model))
        given = examples.truths(student)
        answers = None if teaching is None else _teaching.ask(teaching, student, examples.texts)
        if answers is not None:
            _teaching.check_agreement(given, answers)
        truths = given if answers is None else given + answers.decisions[len(given) :]
        division = Division(examples, truths, cutoff, seed)
        if encoder is None:
            encoder = encoder_for_training([examples.texts[row] for row in division.training], **encoder_options)
        defended = student.with_encoder(encoder)
        tokenizer = tokenizer_of(defended)  # Before the long work, in case it cannot be defended.
        if folder is not None:
            stages_of(encoder).check_savable()

        adversary = (WorstCase if answers is None and teacher is not True else Distilling)(
            encoder, inner, flood=flood, samples=samples
        )
        recipe.check_flood(adversary, len(division.training))
        collator = adversary.collator(separated(tokenizer)[0])
        collator.protect, collator.multi_label = protected, student.thresholds is not None
        collator.remembered = None if stages_of(encoder).content.chooser is None else {}
        is_watched = folder is not None or recipe.progress
        monitor = _monitor(collator, examples.texts, truths, division, recipe) if is_watched else None
        if teacher is True:
            recipe.report(f"training the teacher on {len(division.labelled):,} rows, undefended")
            undefended, labelled = student.with_encoder(None), examples.texts[: examples.training_end]
            plain = TokenizedTexts(tokenizer_of(undefended), labelled, given, token_limit(student, max_length))
            fine_tune(network, plain, division.labelled, Plain(), None, recipe)
            answers = _teaching.ask(undefended, student, examples.texts)
        recipe.report(f"training on {division}, {network.device}")
        targets = given if answers is None else _teaching.mixed(given, answers.chances)
        fine_tune(network, RawTexts(collator, examples.texts, targets), division.training, adversary, monitor, recipe)
        defended = division.with_cutoff(defended)

        assert defended.classes is not None
        certificate = certify(
            defended,
            [examples.texts[row] for row in division.held_out],
            [_as_label(given[row], defended.classes) for row in division.held_out] if given else None,
            limit=limit,
            protect=None if protected is None else [defended.classes[index] for index in protected],
            distributed=False,
            progress=recipe.progress,
        )
        attach_certificate(defended, certificate)
        if folder is not None and monitor is not None:
            save_with_curves(folder, defended, monitor)
            save_certificate(certificate, folder)
    return defended


def _student_and_teacher(
    model: Any,
    teacher: Any,
    examples: Examples,
    classes: Iterable[str] | None,
    thresholds: Thresholds | None,
    max_length: int | None,
    device: str | None,
) -> tuple[Classifier, Classifier | None]:
    """The teacher is None if there is none, or if it is still to be trained."""
    teaching = teacher if isinstance(teacher, Classifier) else None
    if teaching is None and teacher is not None and not isinstance(teacher, bool):
        teaching = _base_model.load_teacher(_student.name_of(teacher, "teacher"), thresholds, device)
    labels, teaches_itself = examples.training_labels, examples.labels is None and teaching is None
    if teaches_itself and not isinstance(model, Classifier):
        model = _base_model.load_teacher(_student.name_of(model, "model"), thresholds, device)
    if labels is not None or isinstance(model, Classifier):
        student = _student.for_labels(model, labels, classes, thresholds, max_length, device)
        return student, student.with_encoder(None) if teaches_itself else teaching
    assert teaching is not None
    name, thresholds = _student.name_of(model, "model"), teaching.thresholds if thresholds is None else thresholds
    if not (names := as_list((teaching.classes or ()) if classes is None else classes, "classes")):
        raise ValueError("the teacher's classes have no names: give classes=")
    return _student.with_head(name, names, thresholds is not None, thresholds, max_length, device), teaching


def _as_label(truth: Truth, classes: tuple[str, ...]) -> str | tuple[int, ...]:
    return classes[truth] if isinstance(truth, int) else truth


def _monitor(
    collator: Collator, texts: list[Input], truths: list[Truth], division: Division, recipe: Recipe
) -> Monitor:
    attacked = (row for row in division.labelled if collator.attacks(truths[row]))
    surveyed = list(itertools.islice(attacked, _SURVEYED_ROWS)) or division.labelled[:1]
    reach_size = statistics.median_low(collator.reach(texts[row], truths[row]).count for row in surveyed)
    most_rows = min(_WATCHED_ROWS, max(4, _WATCHED_ENCODINGS // reach_size))
    labelled = RawTexts(collator, texts, truths)
    train_batches, held_out_batches = (
        labelled.batches(division.sample(rows, most_rows), recipe.batch_size)
        for rows in (division.labelled, division.held_out)
    )
    return Monitor(train_batches, held_out_batches, False, collator=collator, keep_best=None)
