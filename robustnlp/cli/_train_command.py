"""Fine-tune a model against an adversary, or behind an encoder; or train votes."""

import argparse
import inspect
import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from robustnlp.cli import _train_votes
from robustnlp.cli._checks import not_for_method, refuse_flags
from robustnlp.cli._data_options import add_data_arguments, add_rows_argument, load_dataset
from robustnlp.cli._encoder_options import BUILD_FLAGS, add_encoder_arguments, build_options, load_encoder
from robustnlp.cli._surface_options import surface_flags
from robustnlp.data._dataset import Dataset, LabelUse
from robustnlp.data._labels import listed_labels

if TYPE_CHECKING:
    from robustnlp.training.adversaries._adversary import Adversary

USAGE = "%(prog)s --model NAME --data FILE --output FOLDER --method METHOD [options]"
EXAMPLE = """\
robustnlp train --model NAME --data train.csv --output model --method word-swaps --synonyms table.tsv
robustnlp train --model NAME --data train.csv --output model --method recommended
robustnlp train --model NAME --data train.csv --output model --method worst-case
robustnlp train --data train.csv --output model --method votes"""

_METHODS = ("word-swaps", "recommended", "freelb", "pgd", "fgm", "tavat", "infobert", "smart", "awp", "plain")
_ATTACK_SETTINGS = ("steps", "step_size", "init", "radius", "norm")
_ENCODED_METHODS = ("worst-case", "encoded")
_DEFAULTS = {"epochs": 2, "batch_size": 32, "monitor_size": 256}
_ENCODED_FLAGS = ("encoder", "samples", "no_labels", "teacher", "unlabelled", "protect", "limit")
# The keywords that `train` and `harden` share, and that a flag gives as it is.
_SHARED_SETTINGS = (
    *("output", "classes", "thresholds", "false_positive_rate", "flag", "epochs", "batch_size", "learning_rate"),
    *("max_length", "bf16", "device", "seed"),
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("what most runs need")
    group.add_argument(
        "--model", metavar="NAME_OR_FOLDER", help="a pretrained Hugging Face model; for votes, a teacher"
    )
    group.add_argument("--data", required=True, metavar="FILE", help="the labelled training texts")
    group.add_argument("--output", required=True, metavar="FOLDER", help="a new folder for the model and its curves")
    group.add_argument(
        "--method",
        choices=(*_METHODS, *_ENCODED_METHODS, "votes"),
        metavar="METHOD",
        help="an adversary: word-swaps (the default with --synonyms), recommended (if you have none), freelb (the "
        "default), pgd, fgm, tavat, infobert, smart or awp; plain, for none. Behind an encoder, with a certificate: "
        "worst-case or encoded. A certified model of its own: votes",
    )
    group.add_argument(
        "--synonyms", metavar="FILE", help="a word, a tab and its synonyms on each line; or word vectors"
    )
    group.add_argument("--epochs", type=int, default=_DEFAULTS["epochs"], help="(default: %(default)s)")
    group.add_argument("--json", action="store_true", help="print the figures as one JSON object")
    _add_data_and_decision_arguments(parser)
    _add_fine_tuning_arguments(parser)
    _add_adversary_arguments(parser)
    _add_encoded_arguments(parser)
    add_data_arguments(parser)


def _add_data_and_decision_arguments(parser: argparse.ArgumentParser) -> None:
    group: Any = parser.add_argument_group("held-out rows, classes and the cutoff")
    group.add_argument("--held-out", metavar="FILE", help="texts to score (default: a sample kept out of --data)")
    group.add_argument("--held-out-labels-file", metavar="FILE", help="the labels of --held-out, if it has none")
    add_rows_argument(group, "to train votes on")
    group.add_argument("--classes", nargs="+", metavar="NAME", help="the classes, in order (default: from the labels)")
    group.add_argument(
        "--false-positive-rate",
        type=float,
        metavar="SHARE",
        help="choose a cutoff that flags this share of harmless texts",
    )
    group.add_argument("--flag", metavar="CLASS", help="the class that the cutoff is for (default: the protected one)")
    group.add_argument(
        "--thresholds",
        nargs="+",
        type=float,
        metavar="PROBABILITY",
        help="train a multi-label model, and decide by these: one, or one for each of --classes (default: 0.5)",
    )
    group.add_argument("--seed", type=int, default=0, help="(default: %(default)s)")


def _add_fine_tuning_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("fine-tuning (every method but votes)")
    group.add_argument("--batch-size", type=int, default=_DEFAULTS["batch_size"], help="(default: %(default)s)")
    group.add_argument("--learning-rate", type=float, help="(default: 0.03 / the model's width; 4e-5 for BERT-base)")
    group.add_argument("--max-length", type=int, metavar="TOKENS", help="(default: the model's limit, up to 512)")
    group.add_argument(
        "--flood", type=_flood, metavar="LEVEL", help="the flood level, such as 0.1; or auto, for 4 epochs or more"
    )
    group.add_argument(
        "--preset", metavar="NAME", help="a paper's settings: zhu2023 or freelb++; for an encoder, jones2020"
    )
    group.add_argument(
        "--monitor-size",
        type=int,
        default=_DEFAULTS["monitor_size"],
        metavar="ROWS",
        help="training rows attacked each epoch, and rows held out, up to a tenth (default: %(default)s)",
    )
    group.add_argument("--bf16", action="store_true", help="train under bfloat16 autocast")
    group.add_argument("--device", help="such as cpu or cuda:1 (default: a CUDA GPU if there is one)")


def _add_adversary_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("against an adversary", "Each setting defaults to the method's own.")
    group.add_argument("--steps", type=int, help="passes, or for pgd and smart ascents (freelb: 3)")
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
    group.add_argument(
        "--keep-best",
        choices=("accuracy", "loss", "none"),
        help="save the epoch with the best held-out robust accuracy or loss; none saves the last (default: accuracy)",
    )


def _add_encoded_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(
        "with a certificate (worst-case, encoded and votes)",
        "The surface and the encoder, below, are for these methods too.\n"
        "The encoder's corpus is --data, less the held-out rows.",
    )
    group.add_argument("--protect", nargs="+", metavar="CLASS", help="attack only the texts of these classes")
    group.add_argument("--no-labels", action="store_true", help="learn the model's own answers on the clean texts")
    group.add_argument(
        "--teacher",
        nargs="?",
        const=True,
        metavar="NAME_OR_FOLDER",
        help="also learn this model's probabilities; with no name, those of --model once it is fine-tuned undefended",
    )
    group.add_argument("--unlabelled", metavar="FILE", help="more texts, for the teacher to label")
    group.add_argument("--encoder", metavar="FILE", help="a saved encoder (default: the model's own, or a new one)")
    group.add_argument("--samples", type=int, help="the most encodings to try for a text (default: 8)")
    group.add_argument("--limit", type=int, help="the most encodings to certify a text with (default: 10000)")
    add_encoder_arguments(parser, preset=False)


def run(arguments: argparse.Namespace) -> None:
    arguments.method = arguments.method or ("freelb" if arguments.synonyms is None else "word-swaps")
    if arguments.method != "word-swaps":
        refuse_flags(arguments, ["synonyms"])
    elif arguments.synonyms is None:
        raise ValueError("--method word-swaps needs a table of --synonyms; without one, use --method recommended")
    labels: LabelUse = "ignore" if arguments.no_labels else "required"
    if arguments.method == "votes":
        refuse_flags(arguments, ["flag"])
        _train_votes.check_flags(arguments, _DEFAULTS)
        _train_votes.run(arguments, *_read_files(arguments, labels))
        return
    refuse_flags(arguments, ["rows"])
    if arguments.model is None:
        raise ValueError(f"--method {arguments.method} fine-tunes a pretrained model: name it with --model")
    if len(arguments.thresholds or ()) > 1 and not arguments.classes:
        raise ValueError("several --thresholds need --classes, to say which class each is for")
    if arguments.method in _ENCODED_METHODS:
        refuse_flags(arguments, (*_ATTACK_SETTINGS, "embedding", "keep_best"))
        _harden(arguments, *_read_files(arguments, labels))
    else:
        # An adversary has presets too.
        building = (name for name in BUILD_FLAGS if name != "preset")
        refuse_flags(arguments, (*_ENCODED_FLAGS, *building, *surface_flags()))
        _train(arguments, *_read_files(arguments, labels))


def _train(arguments: argparse.Namespace, data: Dataset, held_out: Dataset | None) -> None:
    from robustnlp.training._monitor import Monitor
    from robustnlp.workflows._fine_tune import describe_held_out
    from robustnlp.workflows._train import train

    monitor = Monitor(
        train_examples=arguments.monitor_size,
        keep_best=None if arguments.keep_best == "none" else arguments.keep_best or "accuracy",
        embedding=arguments.embedding,
    )
    train(adversary=_adversary(arguments), monitor=monitor, **_shared_settings(arguments, data, held_out))
    record = monitor.best or monitor.history[-1]
    if arguments.json:
        print(json.dumps({"output": arguments.output, **record}))
    else:
        print(f"Saved epoch {record['epoch']} of {arguments.epochs}, and curves.png, in {arguments.output}")
        print(f"{describe_held_out(record, monitor)}; the commonest class is {record['held_out_majority_share']:.1%}")


def _harden(arguments: argparse.Namespace, data: Dataset, held_out: Dataset | None) -> None:
    from robustnlp.workflows._harden import harden

    if arguments.method == "encoded":
        refuse_flags(arguments, ["samples"])
        arguments.samples = 1
    certificate = harden(
        teacher=arguments.teacher or False,
        unlabelled=arguments.unlabelled and load_dataset(arguments.unlabelled, arguments, "ignore").texts,
        encoder=load_encoder(arguments),
        **_shared_settings(arguments, data, held_out),
        **_given(arguments, ("samples", "flood", "protect", "limit")),
        **build_options(arguments),
    ).certificate
    assert certificate is not None
    if arguments.json:
        print(json.dumps({"output": arguments.output, "certificate": certificate.to_dict()}))
    else:
        print(f"{certificate}\nSaved the defended model, certificate.html and curves.png in {arguments.output}")


def _shared_settings(arguments: argparse.Namespace, data: Dataset, held_out: Dataset | None) -> dict[str, Any]:
    return _given(arguments, _SHARED_SETTINGS) | {
        "model": arguments.model,
        "texts": data.texts,
        "labels": _labels_of(data),
        "held_out": arguments.monitor_size if held_out is None else (held_out.texts, _labels_of(held_out)),
    }


def _given(arguments: argparse.Namespace, names: Sequence[str]) -> dict[str, Any]:
    return {name: getattr(arguments, name) for name in names if getattr(arguments, name) is not None}


def _read_files(arguments: argparse.Namespace, labels: LabelUse) -> tuple[Dataset, Dataset | None]:
    if arguments.monitor_size < 1:
        raise ValueError("--monitor-size must be 1 or more")
    if arguments.classes and len(set(arguments.classes)) < max(2, len(arguments.classes)):
        raise ValueError("--classes needs two names or more, each once")
    train = load_dataset(arguments.data, arguments, labels)
    if train.multi_label and arguments.method == "votes":
        raise ValueError(f"{arguments.data} has several labels a text, and votes learn one: give --label-column one")
    if arguments.held_out is None:
        if arguments.held_out_labels_file is not None:
            raise ValueError("--held-out-labels-file needs --held-out")
        return train, None
    held_out = load_dataset(arguments.held_out, arguments, labels, labels_file=arguments.held_out_labels_file)
    if isinstance(train.texts[0], tuple) != isinstance(held_out.texts[0], tuple):
        raise ValueError("one of --data and --held-out holds pairs and the other single texts; give --text-column")
    return train, held_out


def _flood(text: str) -> float | str:
    try:
        return text if text == "auto" else float(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"give a number, such as 0.1, or auto, not {text!r}") from None


def _adversary(arguments: argparse.Namespace) -> "Adversary":
    from robustnlp import AWP, FGM, PGD, SMART, TAVAT, Consistency, FreeLB, InfoBERT, WordSwaps
    from robustnlp.training.adversaries._methods import Plain
    from robustnlp.workflows._train import FREELB_PASSES

    methods = {kind.__name__.lower(): kind for kind in (FreeLB, PGD, FGM, TAVAT, InfoBERT, SMART, AWP, Plain)}
    named: dict[str, type[Adversary]] = {"recommended": Consistency, "word-swaps": WordSwaps}
    method = (methods | named)[arguments.method]
    settings = _given(arguments, (*_ATTACK_SETTINGS, "synonyms", "flood"))
    for name in settings:
        if name not in inspect.signature(method).parameters:
            raise not_for_method(arguments.method, name)
    if arguments.preset is not None:
        return method.preset(arguments.preset, **settings)
    if method is Consistency:
        return method.preset("recommended", **settings)
    if method is FreeLB:
        settings.setdefault("steps", FREELB_PASSES)
    return method(**settings)


def _labels_of(dataset: Dataset) -> Sequence[Any] | None:
    """Only a collection tells `train` and `harden` that a text has several labels."""
    if dataset.labels is None or not dataset.multi_label:
        return dataset.labels
    return [listed_labels(label) for label in dataset.labels]
