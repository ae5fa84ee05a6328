"""The methods of `train` that put the model behind an encoder."""

import argparse
import json
from collections.abc import Iterable

from robustnlp.cli._encoder_options import BUILD_FLAGS, add_encoder_arguments, build_options, load_encoder
from robustnlp.cli._flags import not_for_method
from robustnlp.cli._surface_options import SURFACE_FLAGS
from robustnlp.data._dataset import Dataset

METHODS = ("worst-case", "encoded")
# An adversary has presets too.
OWN_FLAGS = ("encoder", "samples", "no_labels", *SURFACE_FLAGS, *(name for name in BUILD_FLAGS if name != "preset"))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(
        "worst-case and encoded", "The encoder's corpus is --data, less the held-out rows."
    )
    group.add_argument("--encoder", metavar="FILE", help="a saved encoder (default: the model's own, or a new one)")
    group.add_argument("--samples", type=int, help="the most encodings to try for a text (default: 8)")
    group.add_argument("--no-labels", action="store_true", help="learn the model's own answers on the clean texts")
    add_encoder_arguments(parser, preset=False)


def refuse_flags(arguments: argparse.Namespace, names: Iterable[str]) -> None:
    for name in names:
        if (value := getattr(arguments, name)) is not None and value is not False:
            raise not_for_method(arguments.method, name)


def run(arguments: argparse.Namespace, train: Dataset, held_out: Dataset | None) -> None:
    from robustnlp.workflows._harden import harden

    if arguments.method == "encoded":
        refuse_flags(arguments, ["samples"])
        arguments.samples = 1
    names = ("classes", "samples", "flood", "epochs", "batch_size", "learning_rate", "max_length", "device", "seed")
    settings = {name: getattr(arguments, name) for name in names if getattr(arguments, name) is not None}
    certificate = harden(
        arguments.model,
        train.texts,
        train.labels,
        held_out=arguments.monitor_size if held_out is None else (held_out.texts, held_out.labels),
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
