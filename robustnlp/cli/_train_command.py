"""Fine-tune a model adversarially, and save it with its curves."""

import argparse
import inspect
import json
import sys
import warnings
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from robustnlp._quiet import quiet_transformers
from robustnlp._texts import Input
from robustnlp.cli import _train_votes
from robustnlp.cli._checks import not_for_method, refuse_flags
from robustnlp.cli._data_options import add_data_arguments, add_rows_argument, load_dataset
from robustnlp.cli._encoder_options import BUILD_FLAGS, add_encoder_arguments, build_options, load_encoder
from robustnlp.cli._surface_options import surface_flags
from robustnlp.data._dataset import Dataset, LabelUse
from robustnlp.data._labels import listed_labels, match_labels

if TYPE_CHECKING:
    from robustnlp.training._monitor import Monitor
    from robustnlp.training.adversaries._adversary import Adversary
    from robustnlp.workflows._fine_tune import TokenizedTexts

_METHODS = ("recommended", "freelb", "pgd", "fgm", "tavat", "infobert", "smart", "awp", "plain")
_ATTACK_SETTINGS = ("steps", "step_size", "init", "radius", "norm")
# Fewer than FreeLB's published five: a first run then costs three times plain fine-tuning.
_FREELB_PASSES = 3
_ENCODED_METHODS = ("worst-case", "encoded")
_DEFAULTS = {"epochs": 2, "batch_size": 32, "monitor_size": 256}
_FILTER_FLAGS = ("protect", "false_positive_rate", "limit")
# An adversary has presets too.
_ENCODED_FLAGS = (
    "encoder",
    "samples",
    "no_labels",
    "teacher",
    "unlabelled",
    "thresholds",
    *_FILTER_FLAGS,
    *(name for name in BUILD_FLAGS if name != "preset"),
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model", metavar="NAME_OR_FOLDER", help="a pretrained Hugging Face model; for votes, a teacher"
    )
    parser.add_argument("--data", required=True, metavar="FILE", help="the labelled training texts")
    parser.add_argument("--output", required=True, metavar="FOLDER", help="a new folder for the model and its curves")
    parser.add_argument("--held-out", metavar="FILE", help="scored each epoch (default: a sample kept out of --data)")
    parser.add_argument("--held-out-labels-file", metavar="FILE", help="the labels of --held-out, if it has none")
    add_rows_argument(parser, "to train votes on")
    parser.add_argument("--classes", nargs="+", metavar="NAME", help="the classes, in order (default: from the labels)")
    parser.add_argument("--device", help="such as cpu or cuda:1 (default: a CUDA GPU if there is one)")
    parser.add_argument("--json", action="store_true", help="print the saved epoch's figures as one JSON object")

    group = parser.add_argument_group("the adversary", "Each setting defaults to the method's own.")
    group.add_argument(
        "--method",
        choices=(*_METHODS, *_ENCODED_METHODS, "votes"),
        default="freelb",
        help="try recommended first; plain has no attack; worst-case and encoded train behind an encoder, and certify; "
        "votes makes a VoteClassifier (default: freelb)",
    )
    group.add_argument(
        "--flood", type=_flood, metavar="LEVEL", help="the flood level, such as 0.1, or auto (default: none)"
    )
    group.add_argument(
        "--preset", metavar="NAME", help="a paper's settings: zhu2023 or freelb++; for an encoder, jones2020"
    )
    group.add_argument("--steps", type=int, help=f"passes, or for pgd and smart ascents (freelb: {_FREELB_PASSES})")
    group.add_argument("--step-size", type=float, help="the length of each ascent")
    group.add_argument("--init", type=float, help="the bound on the random start")
    group.add_argument(
        "--radius",
        type=float,
        help="the bound on the perturbation, or inf; for recommended, a fraction of the embeddings' norm, and for awp "
        "of each weight's",
    )
    group.add_argument("--norm", choices=("l2", "linf"))
    group.add_argument("--embedding", metavar="MODULE", help="the word embeddings' name, if they are not found")

    group = parser.add_argument_group("training")
    group.add_argument("--epochs", type=int, default=_DEFAULTS["epochs"], help="(default: %(default)s)")
    group.add_argument("--batch-size", type=int, default=_DEFAULTS["batch_size"], help="(default: %(default)s)")
    group.add_argument("--learning-rate", type=float, help="(default: 0.03 / the model's width; 4e-5 for BERT-base)")
    group.add_argument("--max-length", type=int, metavar="TOKENS", help="(default: the model's limit, up to 512)")
    group.add_argument("--bf16", action="store_true", help="train under bfloat16 autocast")
    group.add_argument("--seed", type=int, default=0, help="(default: %(default)s)")
    group.add_argument(
        "--monitor-size",
        type=int,
        default=_DEFAULTS["monitor_size"],
        metavar="ROWS",
        help="training rows attacked each epoch, and rows held out, up to a tenth (default: %(default)s)",
    )
    group.add_argument(
        "--keep-best",
        choices=("accuracy", "loss", "none"),
        help="save the epoch with the best held-out robust accuracy or loss; none saves the last (default: accuracy)",
    )
    _add_encoded_arguments(parser)
    add_data_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    if arguments.method == "votes":
        _train_votes.check_flags(arguments, _DEFAULTS)
        _train_votes.run(arguments, *_read_files(arguments, "ignore" if arguments.no_labels else "required"))
        return
    refuse_flags(arguments, ["rows"])
    if arguments.model is None:
        raise ValueError(f"--method {arguments.method} fine-tunes a pretrained model: name it with --model")
    if arguments.method in _ENCODED_METHODS:
        refuse_flags(arguments, (*_ATTACK_SETTINGS, "embedding", "keep_best"))
        _harden(arguments, *_read_files(arguments, "ignore" if arguments.no_labels else "required"))
        return
    refuse_flags(arguments, (*_ENCODED_FLAGS, *surface_flags()))
    train, held_out = _read_files(arguments, "required")

    import torch

    from robustnlp._devices import choose_device
    from robustnlp._files import new_folder
    from robustnlp.workflows import _base_model
    from robustnlp.workflows._fine_tune import Recipe, TokenizedTexts, fine_tune, hold_out

    adversary = _adversary(arguments)
    recipe = Recipe(arguments.epochs, arguments.batch_size, arguments.learning_rate, arguments.bf16, arguments.seed)
    device = choose_device(arguments.device)
    with new_folder(arguments.output) as folder, quiet_transformers():
        classes = arguments.classes or _base_model.class_names(arguments.model, train.labels or ())
        texts: list[Input] = [*train.texts]
        labels = _class_indices(arguments.data, train, classes)
        if len(set(labels)) < 2:
            raise ValueError(f"every label is {classes[labels[0]]!r}, and training needs two classes or more")
        if held_out is not None:
            texts += held_out.texts
            labels += _class_indices(arguments.held_out, held_out, classes)

        torch.manual_seed(recipe.seed)
        model, tokenizer = _base_model.load_for_training(arguments.model, classes)
        data = TokenizedTexts(
            tokenizer, texts, labels, _base_model.length_limit(model, tokenizer, arguments.max_length)
        )
        rows, held_out_rows = hold_out(labels, len(train.texts), arguments.monitor_size, arguments.seed)
        monitor = _monitor(data, rows, held_out_rows, arguments)
        print(
            f"robustnlp: {adversary} on {len(rows):,} rows, {len(held_out_rows):,} held out, {device}", file=sys.stderr
        )

        fine_tune(model.to(device), data, rows, adversary, monitor, recipe, _report_epoch)
        if monitor.keep_best is not None:
            monitor.restore_best(model)
        model.save_pretrained(folder)
        tokenizer.save_pretrained(folder)
        monitor.save(folder / "curves.json")
        monitor.plot(folder / "curves.png")
    _report_result(monitor.best or monitor.history[-1], [labels[row] for row in held_out_rows], arguments)


def _read_files(arguments: argparse.Namespace, labels: LabelUse) -> tuple[Dataset, Dataset | None]:
    if arguments.monitor_size < 1:
        raise ValueError("--monitor-size must be 1 or more")
    if arguments.classes and len(set(arguments.classes)) < max(2, len(arguments.classes)):
        raise ValueError("--classes needs two names or more, each once")
    train = load_dataset(arguments.data, arguments, labels)
    if train.multi_label and arguments.method not in _ENCODED_METHODS:
        raise ValueError(
            f"{arguments.data} has several labels a text; give --label-column one, or use --method worst-case or "
            "robustnlp.hf.Trainer"
        )
    if arguments.held_out is None:
        if arguments.held_out_labels_file is not None:
            raise ValueError("--held-out-labels-file needs --held-out")
        return train, None
    held_out = load_dataset(arguments.held_out, arguments, labels, labels_file=arguments.held_out_labels_file)
    if isinstance(train.texts[0], tuple) != isinstance(held_out.texts[0], tuple):
        raise ValueError("one of --data and --held-out holds pairs and the other single texts; give --text-column")
    return train, held_out


def _class_indices(path: str, dataset: Dataset, classes: Sequence[str]) -> list[int]:
    try:
        return match_labels(dataset.labels or (), classes)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def _flood(text: str) -> float | str:
    try:
        return text if text == "auto" else float(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"give a number, such as 0.1, or auto, not {text!r}") from None


def _adversary(arguments: argparse.Namespace) -> "Adversary":
    from robustnlp import AWP, FGM, PGD, SMART, TAVAT, Consistency, FreeLB, InfoBERT
    from robustnlp.training.adversaries._methods import Plain

    methods = {kind.__name__.lower(): kind for kind in (FreeLB, PGD, FGM, TAVAT, InfoBERT, SMART, AWP, Plain)}
    method = (methods | {"recommended": Consistency})[arguments.method]
    given = {name: getattr(arguments, name) for name in (*_ATTACK_SETTINGS, "flood")}
    settings: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    for name in settings:
        if name not in inspect.signature(method).parameters:
            raise not_for_method(arguments.method, name)
    if arguments.preset is not None:
        return method.preset(arguments.preset, **settings)
    if method is Consistency:
        return method.preset("recommended", **settings)
    if method is FreeLB:
        settings.setdefault("steps", _FREELB_PASSES)
    return method(**settings)


def _monitor(
    data: "TokenizedTexts", rows: Sequence[int], held_out: Sequence[int], arguments: argparse.Namespace
) -> "Monitor":
    from robustnlp.training._monitor import Monitor
    from robustnlp.workflows._fine_tune import stratified_sample

    watched = stratified_sample(data.labels, rows, arguments.monitor_size, arguments.seed) or rows
    return Monitor(
        data.batches(watched, arguments.batch_size),
        data.batches(held_out, arguments.batch_size),
        train_examples=len(watched),
        keep_best=None if arguments.keep_best == "none" else arguments.keep_best or "accuracy",
        embedding=arguments.embedding,
    )


def _report_epoch(record: dict[str, float]) -> None:
    from robustnlp.workflows._fine_tune import describe_epoch

    print(f"robustnlp: {describe_epoch(record)}", file=sys.stderr)


def _report_result(record: dict[str, float], held_out_labels: Sequence[int], arguments: argparse.Namespace) -> None:
    from robustnlp.workflows._fine_tune import describe_held_out

    # A model that always gives one answer is perfectly robust, and on imbalanced data it looks accurate too.
    majority = max(Counter(held_out_labels).values()) / len(held_out_labels)
    if record["held_out_clean_accuracy"] <= majority:
        warnings.warn(
            f"the model is no more accurate than always naming the commonest class ({majority:.1%}); train for more "
            "--epochs, or with a weaker attack",
            stacklevel=1,
        )
    if arguments.json:
        print(json.dumps({"output": arguments.output, **record, "held_out_majority_share": majority}))
    else:
        print(f"Saved epoch {record['epoch']} of {arguments.epochs}, and curves.png, in {arguments.output}")
        print(f"{describe_held_out(record)}; the commonest class is {majority:.1%}")


def _add_encoded_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(
        "worst-case, encoded and votes", "The encoder's corpus is --data, less the held-out rows."
    )
    group.add_argument("--encoder", metavar="FILE", help="a saved encoder (default: the model's own, or a new one)")
    group.add_argument("--samples", type=int, help="the most encodings to try for a text (default: 8)")
    group.add_argument("--no-labels", action="store_true", help="learn the model's own answers on the clean texts")
    group.add_argument(
        "--teacher",
        nargs="?",
        const=True,
        metavar="NAME_OR_FOLDER",
        help="also learn this model's probabilities; with no name, those of --model once it is fine-tuned undefended",
    )
    group.add_argument("--unlabelled", metavar="FILE", help="more texts, for the teacher to label")
    group.add_argument(
        "--thresholds",
        nargs="+",
        type=float,
        metavar="PROBABILITY",
        help="train a multi-label model, and decide by these: one, or one for each of --classes (default: 0.5)",
    )
    group.add_argument("--protect", nargs="+", metavar="CLASS", help="attack only the texts of these classes")
    group.add_argument(
        "--false-positive-rate",
        type=float,
        metavar="SHARE",
        help="choose a cutoff that flags this share of harmless texts",
    )
    group.add_argument("--limit", type=int, help="the most encodings to certify a text with (default: 10000)")
    add_encoder_arguments(parser, preset=False)


def _harden(arguments: argparse.Namespace, train: Dataset, held_out: Dataset | None) -> None:
    from robustnlp.workflows._harden import harden

    if len(arguments.thresholds or ()) > 1 and not arguments.classes:
        raise ValueError("several --thresholds need --classes, to say which class each is for")
    if arguments.method == "encoded":
        refuse_flags(arguments, ["samples"])
        arguments.samples = 1
    names = ("classes", "samples", "flood", "epochs", "batch_size", "learning_rate", "max_length", "device", "seed")
    settings = {
        name: getattr(arguments, name) for name in (*names, *_FILTER_FLAGS) if getattr(arguments, name) is not None
    }
    certificate = harden(
        arguments.model,
        train.texts,
        _labels_of(train),
        held_out=arguments.monitor_size if held_out is None else (held_out.texts, _labels_of(held_out)),
        teacher=arguments.teacher or False,
        unlabelled=arguments.unlabelled and load_dataset(arguments.unlabelled, arguments, "ignore").texts,
        thresholds=arguments.thresholds,
        encoder=load_encoder(arguments),
        output=arguments.output,
        bf16=arguments.bf16,
        **settings,
        **build_options(arguments),
    ).certificate
    assert certificate is not None
    if arguments.json:
        print(json.dumps({"output": arguments.output, "certificate": certificate.to_dict()}))
    else:
        print(f"{certificate}\nSaved the defended model, certificate.html and curves.png in {arguments.output}")


def _labels_of(dataset: Dataset) -> Sequence[Any] | None:
    """Only a collection tells `harden` that a text has several labels."""
    if dataset.labels is None or not dataset.multi_label:
        return dataset.labels
    return [listed_labels(label) for label in dataset.labels]
