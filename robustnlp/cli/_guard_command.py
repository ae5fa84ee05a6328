"""Protect a filter against obfuscation and padding, and keep its model."""

import argparse
import json

from robustnlp._files import new_folder
from robustnlp.cli._checks import check_outputs
from robustnlp.cli._data_options import add_data_arguments, load_dataset
from robustnlp.cli._evaluation_options import add_model_arguments, open_model
from robustnlp.data._dataset import LabelUse
from robustnlp.workflows.guard._guard import Guard

USAGE = "%(prog)s --model NAME --data FILE --held-out FILE --protect CLASS --output FOLDER [options]"
EXAMPLE = "robustnlp guard --model unitary/toxic-bert --data labelled.xlsx --protect toxic --output guard"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--model", required=True, metavar="NAME_OR_FOLDER", help="your classifier, which is not changed")
    add("--data", required=True, metavar="FILE", help="labelled texts, from which the guard's other views learn")
    add("--held-out", metavar="FILE", help="texts that the model never saw; needed if it was trained on --data")
    add("--protect", required=True, metavar="CLASS", help="the class to flag")
    add("--output", required=True, metavar="FOLDER", help="a new folder for the guard")
    add("--false-positive-rate", type=float, default=0.01, metavar="RATE", help="of harmless texts (default: 0.01)")
    rows = parser.add_argument_group("the texts and their labels")
    rows.add_argument("--flagged", nargs="+", metavar="LABEL", help="what the data calls --protect, if that differs")
    rows.add_argument("--no-labels", action="store_true", help="let the model label the texts")
    rows.add_argument("--held-out-labels-file", metavar="FILE", help="as --labels-file, for --held-out")
    rows.add_argument("--language", default="en", metavar="CODE", help="of the texts (default: en)")
    rows.add_argument("--seed", type=int, default=0, help="it draws the rows (default: 0)")
    output = parser.add_argument_group("the report")
    output.add_argument("--json", action="store_true", help="print it, and the certificate, as one JSON object")
    output.add_argument("--html", metavar="FILE", help="save it as one page")
    add_model_arguments(parser, rule=False)
    add_data_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    check_outputs(arguments, ["html"], others=("data", "labels_file", "held_out", "held_out_labels_file"))
    if arguments.held_out_labels_file is not None and arguments.held_out is None:
        raise ValueError("--held-out-labels-file labels the texts of --held-out: give that too")
    data = load_dataset(arguments.data, arguments, "ignore" if arguments.no_labels else "optional")
    held_out = None
    if arguments.held_out is not None:
        use: LabelUse = "ignore" if arguments.no_labels else "optional" if data.labels is None else "required"
        other = load_dataset(arguments.held_out, arguments, use, labels_file=arguments.held_out_labels_file)
        held_out = other.texts, other.labels
    with new_folder(arguments.output) as folder:
        guard = Guard.build(
            open_model(arguments),
            data.texts,
            data.labels,
            arguments.protect,
            arguments.false_positive_rate,
            held_out,
            arguments.language,
            arguments.seed,
            flagged=arguments.flagged,
        )
        guard.save(folder)
    assert guard.report is not None
    assert guard.certificate is not None
    try:
        if arguments.html is not None:
            guard.report.save_html(arguments.html)
    finally:
        whole = guard.report.to_dict() | {"certificate": guard.certificate.to_dict()}
        print(json.dumps(whole) if arguments.json else guard.report)
