"""``robustnlp train --method votes``."""

import argparse
import json

from robustnlp._files import new_folder
from robustnlp.cli._checks import not_for_method, refuse_flags
from robustnlp.cli._data_options import drawn_rows
from robustnlp.cli._encoder_options import BUILD_FLAGS
from robustnlp.cli._surface_options import given_surface_flags, surface_from
from robustnlp.data._dataset import Dataset
from robustnlp.evaluation._certify import certify
from robustnlp.models._classifier import Classifier
from robustnlp.models.votes._vote_classifier import VoteClassifier
from robustnlp.models.votes._vote_file import NAME_IN_FOLDER
from robustnlp.results._model_certificate import save_certificate
from robustnlp.surfaces._languages import as_language
from robustnlp.surfaces._surface import threat_of
from robustnlp.surfaces._typos import Verbatim

_NOT_FOR_VOTES = (
    *("steps", "step_size", "init", "radius", "norm", "flood", "embedding", "keep_best", "encoder", "samples", "limit"),
    *("learning_rate", "max_length", "bf16", "teacher", "unlabelled", "thresholds"),
    *(name for name in BUILD_FLAGS if name != "language"),
)


def check_flags(arguments: argparse.Namespace, defaults: dict[str, int]) -> None:
    refuse_flags(arguments, _NOT_FOR_VOTES)
    for name, default in defaults.items():
        if getattr(arguments, name) != default:
            raise not_for_method(arguments.method, name)
    if arguments.rows is not None and arguments.held_out is not None:
        raise ValueError("--rows and --held-out both say what to certify: give one of them")
    if arguments.no_labels != (arguments.model is not None):
        raise ValueError(
            "votes learn from the labels, or with --no-labels from the answers of --model: give both or neither"
        )
    if arguments.language is not None and "obfuscations" not in {arguments.surface, *given_surface_flags(arguments)}:
        raise ValueError("for votes, --language chooses the letters of --obfuscations: give that too, or leave it out")


def run(arguments: argparse.Namespace, train: Dataset, held_out: Dataset | None) -> None:
    if arguments.rows is not None:
        train, held_out = drawn_rows(train, arguments)
    surface = surface_from(arguments, Verbatim()) if given_surface_flags(arguments) else None
    if surface is not None and arguments.language is not None:
        surface = threat_of(surface).in_language(as_language(arguments.language))
    with new_folder(arguments.output) as folder:
        classifier = VoteClassifier.train(
            train.texts,
            train.labels,
            surface,
            protect=arguments.protect,
            false_positive_rate=arguments.false_positive_rate,
            teacher=None
            if arguments.model is None
            else Classifier.from_pretrained(arguments.model, device=arguments.device),
            classes=arguments.classes,
            seed=arguments.seed,
        )
        classifier.save(folder)
        certificate = None if held_out is None else certify(classifier, held_out.texts, held_out.labels)
        if certificate is not None:
            save_certificate(certificate, folder)
    if arguments.json:
        print(json.dumps({"output": arguments.output, "certificate": certificate and certificate.to_dict()}))
    elif certificate is None:
        print(f"Saved {NAME_IN_FOLDER} in {arguments.output}. Certify it on other texts than those it learnt from")
    else:
        print(f"{certificate}\nSaved {NAME_IN_FOLDER} and certificate.html in {arguments.output}")
