"""Prove how accurate a model stays under typos, obfuscation or padding."""

import argparse
import sys
from typing import Any

from robustnlp.cli import _evaluation_options
from robustnlp.cli._checks import check_outputs
from robustnlp.cli._data_options import add_rows_argument, drawn_rows
from robustnlp.cli._encoder_options import (
    build_encoder,
    given_build_flags,
    load_encoder,
    surface_for,
)
from robustnlp.data._labels import class_indices
from robustnlp.evaluation._certify import certify
from robustnlp.evaluation._runner import is_first_process
from robustnlp.models._classifier import Classifier, scorer_of
from robustnlp.results._result import CertificationResult
from robustnlp.surfaces._surface import threat_of

USAGE = "%(prog)s --model NAME --data FILE [options]"
EXAMPLE = "robustnlp certify --model NAME_OR_FOLDER --data test.csv --corpus train.csv --html report.html"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    _evaluation_options.add_input_arguments(parser, default_encoder="a new one")
    group = parser.add_argument_group("certification")
    group.add_argument("--no-encoder", action="store_true", help="certify the bare model, by trying every attack")
    group.add_argument("--budget", type=int, help="the most words that the attacker may respell (default: all)")
    group.add_argument("--limit", type=int, default=10_000, help="the most encodings to try per text (default: 10000)")
    group.add_argument("--exhaustive", action="store_true", help="go on past each text's first break")
    add_rows_argument(parser, "as the new encoder's corpus")
    parser.add_argument("--seed", type=int, help="for --rows (default: 0)")
    group.add_argument("--save", metavar="FOLDER", help="save the model with its encoder, ready to serve")
    group.add_argument("--plot", metavar="FILE", help="draw certified accuracy by radius, as .png, .svg or .pdf")
    group.add_argument(
        "--fail-under",
        nargs="+",
        action="extend",
        default=[],
        type=_requirement,
        metavar="[CLASS=]SHARE",
        help="exit with status 1 if certified accuracy, or a class's certified recall, is lower: 0.8, 80%% or spam=0.9",
    )
    _evaluation_options.add_other_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    if arguments.plot is not None and is_first_process():
        if not arguments.plot.lower().endswith((".png", ".svg", ".pdf")):
            raise ValueError(f"--plot needs a name that ends in .png, .svg or .pdf, not {arguments.plot!r}")
        check_outputs(arguments, ["plot"], others=())
    dataset = _evaluation_options.start(arguments, "plot")
    corpus = {}
    if arguments.rows is not None:
        if arguments.corpus or arguments.encoder or arguments.no_encoder:
            raise ValueError("--rows gives a new encoder its corpus: leave out --corpus, --encoder and --no-encoder")
        built_on, dataset = drawn_rows(dataset, arguments)
        corpus = {"corpus": built_on.texts}
    elif arguments.seed is not None:
        raise ValueError("--seed draws the --rows: give that too, or leave it out")
    classifier = _classifier(arguments, corpus)
    surface = surface_for(arguments, classifier.encoder, scorer_of(classifier).backend.surface)
    assert classifier.classes is not None
    requirements = [(_class_named(name, classifier.classes, arguments), share) for name, share in arguments.fail_under]
    if arguments.save is not None and is_first_process():
        classifier.save(arguments.save)  # Before the long run, in case it cannot be done.
    result = certify(
        classifier,
        dataset.texts,
        dataset.labels,
        surface=surface,
        budget=arguments.budget,
        limit=arguments.limit,
        protect=arguments.protect,
        exhaustive=arguments.exhaustive,
        checkpoint=arguments.checkpoint,
    )
    if not is_first_process():
        return 0
    _evaluation_options.write_result(result, arguments)
    if arguments.plot is not None:
        result.plot(arguments.plot)
    failures = [failure for name, share in requirements if (failure := _shortfall(result, name, share))]
    for failure in failures:
        print(f"robustnlp: {failure}", file=sys.stderr)
    return 1 if failures else 0


def _classifier(arguments: argparse.Namespace, corpus: dict[str, Any]) -> Classifier:
    flags = given_build_flags(arguments)
    if arguments.no_encoder:
        # The language still chooses the attacker's letters.
        flags = [flag for flag in flags if flag != "--language"] + (["--encoder"] if arguments.encoder else [])
        if flags:
            raise ValueError(
                f"{flags[0]} is for an encoder, and --no-encoder says that there is none: give one of them"
            )
    encoder = load_encoder(arguments) or (build_encoder(arguments, **corpus) if flags or corpus else None)
    classifier = _evaluation_options.load_classifier(arguments, encoder=encoder)
    if arguments.no_encoder or scorer_of(classifier).backend.surface is not None:
        return classifier.with_encoder(None)
    if classifier.encoder is None:
        threat_of(surface_for(arguments, None)).check_listable()
    return classifier if classifier.encoder is not None else classifier.with_encoder(build_encoder(arguments))


def _requirement(value: str) -> tuple[str | None, float]:
    name, _, number = value.rpartition("=")
    try:
        share = float(number[:-1]) / 100 if number.endswith("%") else float(number)
    except ValueError:
        share = -1
    if not 0 <= share <= 1:
        raise argparse.ArgumentTypeError(f"{value!r} is not a share: give 0.8, 80% or CLASS=0.8")
    return name or None, share


def _class_named(name: str | None, classes: tuple[str, ...], arguments: argparse.Namespace) -> str | None:
    if name is None:
        return None
    (index,) = class_indices(name, classes, "--fail-under's class")
    if arguments.protect is not None and index not in class_indices(arguments.protect, classes, "--protect"):
        raise ValueError(f"--fail-under names {name!r}, which is not attacked: add it to --protect")
    return classes[index]


def _shortfall(result: CertificationResult, name: str | None, share: float) -> str | None:
    figure = result.certified_accuracy if name is None else result.per_class[name].certified_recall
    if figure is None:
        return f"the data has no text of the class {name!r}, so its recall is not certified"
    # 70% is not exactly 7 / 10 in floating point.
    if figure >= share - 1e-12:
        return None
    return f"certified {'accuracy' if name is None else f'recall of {name!r}'} is {figure:.2%}, under {share:.2%}"
