"""Attack a model in several ways, try the defences, and recommend one."""

import argparse
from typing import Any

from robustnlp.cli import _evaluation_options
from robustnlp.cli._data_options import LAYOUT_OPTIONS, load_dataset
from robustnlp.data._word_files import read_synonyms
from robustnlp.evaluation._runner import is_first_process
from robustnlp.surfaces._substitutions import Substitutions
from robustnlp.workflows.audit._arguments import Arguments, is_opened_as_a_filter, job_for
from robustnlp.workflows.audit._audit import run_audit
from robustnlp.workflows.audit._clock import Clock
from robustnlp.workflows.audit._commands import RULE_FLAGS, ShellWriter
from robustnlp.workflows.audit._job import Table

USAGE = "%(prog)s --model NAME --data FILE [--protect CLASS --false-positive-rate RATE] [options]"
EXAMPLE = """robustnlp audit --model my-model --data test.csv --html audit.html
robustnlp audit --model my-filter --data test.csv --corpus train.csv --protect spam --false-positive-rate 0.01"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--model", required=True, metavar="NAME_OR_FOLDER", help="a Hugging Face classifier, or any that was saved")
    add("--data", required=True, metavar="FILE", help="labelled texts that the model was not trained on")
    add("--corpus", metavar="FILE", help="what it was trained on, for the defences to learn from")
    add("--minutes", type=float, default=5, help="the time that it may take (default: 5)")
    add = parser.add_argument_group("for a filter").add_argument
    add("--protect", nargs="+", metavar="CLASS", help="the class that the attacker wants to escape")
    add("--false-positive-rate", type=float, metavar="RATE", help="compare all at this rate (default: the model's own)")
    add("--flagged", nargs="+", metavar="LABEL", help="what the data calls --protect, if that differs")
    add = parser.add_argument_group("less often needed").add_argument
    add("--language", default="en", metavar="CODE", help="of the texts (default: en)")
    add("--substitutions", metavar="FILE", help="attack by synonyms too: on each line a word, a tab and its synonyms")
    add("--corpus-labels-file", metavar="FILE", help="as --labels-file, for --corpus")
    add("--seed", type=int, default=0, help="it draws the rows (default: 0)")
    add("--checkpoint", metavar="FILE", help="keep each step here, and resume from it, or go on with more --minutes")
    parser.set_defaults(no_labels=False)
    _evaluation_options.add_other_arguments(parser, encoder=False)


def run(arguments: argparse.Namespace) -> None:
    clock = Clock(arguments.minutes)
    data = _evaluation_options.start(arguments, "corpus_labels_file", labels="required")
    table = None
    if arguments.substitutions is not None:
        words = read_synonyms(arguments.substitutions, as_surface=True)
        table = Table(words, Substitutions(words), arguments.substitutions)
    given = Arguments(
        data.texts,
        data.labels,
        arguments.protect,
        arguments.false_positive_rate,
        arguments.flagged,
        _corpus(arguments),
        arguments.language,
        table,
        arguments.seed,
    )
    has_rule = arguments.int8 or any(getattr(arguments, name) is not None for name in RULE_FLAGS)
    is_filter = not has_rule and is_opened_as_a_filter(arguments.model, arguments.protect)
    model = _evaluation_options.open_model(arguments) if is_filter else _evaluation_options.load_classifier(arguments)
    runtime = [name for name in ("onnx", "int8") if getattr(arguments, name)]
    writer = ShellWriter(vars(arguments), ("model", *runtime, *_evaluation_options.MODEL_OPTIONS), LAYOUT_OPTIONS)
    result = run_audit(job_for(model, given), clock, writer, arguments.checkpoint)
    if is_first_process():
        _evaluation_options.write_result(result, arguments)


def _corpus(arguments: argparse.Namespace) -> tuple[list[Any], list[str] | None] | None:
    if arguments.corpus is None:
        if arguments.corpus_labels_file is not None:
            raise ValueError("--corpus-labels-file labels the texts of --corpus: give that too")
        return None
    corpus = load_dataset(arguments.corpus, arguments, "optional", labels_file=arguments.corpus_labels_file)
    return corpus.texts, corpus.labels
