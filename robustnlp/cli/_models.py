"""Loading a model for a command."""

import argparse
from typing import Any

from robustnlp._quiet import quiet_transformers
from robustnlp.classifier._classifier import Classifier


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    model = parser.add_argument_group("the model")
    model.add_argument("--classes", nargs="+", metavar="NAME", help="the names of its classes, in its order")
    model.add_argument("--thresholds", nargs="+", type=float, metavar="P", help="for a multi-label or one-logit model")
    model.add_argument("--max-length", type=int, metavar="TOKENS", help="where texts are cut (default: its limit)")
    model.add_argument("--batch-size", type=int, metavar="TEXTS")
    model.add_argument("--device", help="cpu, cuda, cuda:1, ... (default: a GPU if there is one)")


def load_quietly(name: str, **options: Any) -> Classifier:
    with quiet_transformers():
        return Classifier.from_pretrained(name, **options)
