"""Attack a model in five ways, try the defences, and recommend one."""

import argparse

from robustnlp.cli import _evaluation_options
from robustnlp.cli._data_options import LAYOUT_OPTIONS
from robustnlp.data._word_files import read_synonyms
from robustnlp.evaluation._runner import is_first_process
from robustnlp.surfaces._substitutions import Substitutions
from robustnlp.workflows.audit._audit import job_for, run_audit
from robustnlp.workflows.audit._clock import Clock
from robustnlp.workflows.audit._commands import ShellWriter
from robustnlp.workflows.audit._job import Table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--model", required=True, metavar="NAME_OR_FOLDER", help="a Hugging Face classifier, or saved votes")
    add("--data", required=True, metavar="FILE", help="labelled texts that the model was not trained on")
    add("--minutes", type=float, default=5, help="the time that it may take (default: 5)")
    add("--protect", nargs="+", metavar="CLASS", help="attack only the texts of these classes, as for a filter")
    add("--language", default="en", metavar="CODE", help="of the texts (default: en)")
    add("--substitutions", metavar="FILE", help="attack by synonyms too: on each line a word, a tab and its synonyms")
    add("--seed", type=int, default=0, help="it draws the rows (default: 0)")
    add("--checkpoint", metavar="FILE", help="keep each step here, and resume from it, or go on with more --minutes")
    parser.set_defaults(no_labels=False)
    _evaluation_options.add_other_arguments(parser, encoder=False)


def run(arguments: argparse.Namespace) -> None:
    clock = Clock(arguments.minutes)
    dataset = _evaluation_options.start(arguments, labels="required")
    table = None
    if arguments.substitutions is not None:
        words = read_synonyms(arguments.substitutions, as_surface=True)
        table = Table(words, Substitutions(words), arguments.substitutions)
    job = job_for(
        _evaluation_options.load_classifier(arguments),
        dataset.texts,
        dataset.labels,
        arguments.protect,
        arguments.language,
        table,
        arguments.seed,
    )
    model, data = (
        {name: getattr(arguments, name) for name in names}
        for names in (("model", *_evaluation_options.MODEL_OPTIONS), ("data", *LAYOUT_OPTIONS, "labels_file"))
    )
    result = run_audit(job, clock, ShellWriter(model, data), arguments.checkpoint)
    if is_first_process():
        _evaluation_options.write_result(result, arguments)
