"""What `audit`, `certify` and `attack` share: a model and its data go in, and a result comes out."""

import argparse
import json
from typing import Any, TypeVar

from robustnlp._quiet import quiet_output
from robustnlp.cli._checks import check_outputs
from robustnlp.cli._data_options import add_data_arguments, load_dataset
from robustnlp.cli._encoder_options import add_encoder_arguments
from robustnlp.data._dataset import Dataset, LabelUse
from robustnlp.evaluation._runner import is_first_process
from robustnlp.models._backend import Backend
from robustnlp.models._classifier import Classifier
from robustnlp.models.serving import _opening
from robustnlp.results._audit_result import AuditResult
from robustnlp.results._result import Result
from robustnlp.results._result_file import check_json_name

_OTHER_FILES = ("data", "labels_file", "corpus", "weights", "vectors", "substitutions", "encoder", "checkpoint")
MODEL_OPTIONS = ("classes", "thresholds", "cutoff", "flag", "window", "combine", "max_length", "batch_size", "device")
_Model = TypeVar("_Model", Classifier, Backend)


def add_input_arguments(parser: argparse.ArgumentParser, default_encoder: str) -> None:
    add = parser.add_argument
    add("--model", required=True, metavar="NAME_OR_FOLDER", help="a Hugging Face classifier, or saved votes")
    add("--data", required=True, metavar="FILE", help="the texts, with or without labels")
    add("--encoder", metavar="FILE", help=f"a saved encoder (default: the model's own, or {default_encoder})")
    add("--no-labels", action="store_true", help="ask only whether the predictions can be changed")
    add("--protect", nargs="+", metavar="CLASS", help="attack only the texts of these classes")
    add("--checkpoint", metavar="FILE", help="keep each finished text here, and resume from it")


def add_other_arguments(parser: argparse.ArgumentParser, encoder: bool = True) -> None:
    """Called last, so that the help lists a command's own flags before these."""
    output = parser.add_argument_group("output")
    output.add_argument("--json", action="store_true", help="print the whole result as one JSON object")
    output.add_argument("--output", metavar="FILE", help="save the whole result as JSON")
    output.add_argument("--html", metavar="FILE", help="save the report, with counterexamples, as one page")
    add_model_arguments(parser)
    if encoder:
        add_encoder_arguments(parser)
    add_data_arguments(parser)


def add_model_arguments(parser: argparse.ArgumentParser, rule: bool = True) -> None:
    """All but --model itself. Without `rule`, the command chooses the decision rule."""
    add = parser.add_argument_group("how the model runs").add_argument
    add("--onnx", action="store_true", help="on ONNX Runtime, which is faster on a processor")
    add("--int8", action="store_true", help="on ONNX Runtime with 8-bit weights: faster again, and another model")
    add("--device", help="cpu, cuda, cuda:1, ... (default: a CUDA GPU if there is one)")
    add("--max-length", type=int, metavar="TOKENS", help="where texts are cut (default: the model's limit)")
    add("--batch-size", type=int, metavar="TEXTS", help="the most texts in one call of the model")
    add = parser.add_argument_group("how the model's scores become an answer (a saved folder has its own)").add_argument
    add("--classes", nargs="+", metavar="NAME", help="the names of its classes, in its order")
    if rule:
        add("--cutoff", type=float, metavar="P", help="answer --flag from this probability up")
        add("--flag", metavar="CLASS", help="the class that --cutoff and --combine max are for")
        add("--thresholds", nargs="+", type=float, metavar="P", help="for a multi-label or one-logit model")
        add("--window", type=int, metavar="WORDS", help="read each text in windows, such as of 32 words")
        add("--combine", choices=("mean", "max"), help="max: one window can raise --flag (default: mean)")


def start(arguments: argparse.Namespace, *own_files: str, labels: LabelUse = "optional") -> Dataset:
    """Check the outputs, none of which may be another of the command's files, and read the data."""
    if is_first_process():
        if arguments.output is not None:
            check_json_name(arguments.output)
        check_outputs(arguments, ("output", "html"), others=(*_OTHER_FILES, *own_files))
    return load_dataset(arguments.data, arguments, labels="ignore" if arguments.no_labels else labels)


def load_classifier(arguments: argparse.Namespace, **defence: Any) -> Classifier:
    options = {name: getattr(arguments, name) for name in MODEL_OPTIONS}
    classifier = Classifier.from_pretrained(arguments.model, **defence, **options)
    return _on_its_runtime(classifier, arguments)


def open_model(arguments: argparse.Namespace) -> _opening.Opened:
    """The model under the flags that `add_model_arguments` adds without `rule`. It need not have a decision rule."""
    backend, encoder, stored = _opening.open_model(
        arguments.model, arguments.device, arguments.max_length, arguments.batch_size
    )
    settings = stored.overruled({"classes": arguments.classes}, backend.classes)
    return _opening.Opened(_on_its_runtime(backend, arguments), encoder, settings)


def _on_its_runtime(model: _Model, arguments: argparse.Namespace) -> _Model:
    if not (arguments.onnx or arguments.int8):
        return model
    with quiet_output():  # PyTorch's exporter prints the whole graph if it fails.
        return model.to_onnx(arguments.int8)


def write_result(result: Result | AuditResult, arguments: argparse.Namespace) -> None:
    # Neither a full disk nor a closed pipe should cost the other copy of a long run.
    try:
        if arguments.output is not None:
            result.save(arguments.output)
        if arguments.html is not None:
            result.save_html(arguments.html)
    finally:
        print(json.dumps(result.to_dict()) if arguments.json else result)
