"""Add each row's label, score, certificate and reason to a file of any size."""

import argparse
import functools
import json
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any, BinaryIO

from robustnlp._texts import from_parts
from robustnlp.cli._checks import check_outputs
from robustnlp.cli._data_options import add_data_arguments, layout_from
from robustnlp.cli._encoder_options import surface_for
from robustnlp.cli._evaluation_options import add_model_arguments, load_classifier
from robustnlp.cli._rewriting import format_of, rewriting
from robustnlp.cli._surface_options import add_surface_arguments, given_surface_flags
from robustnlp.data._table import Change, Table
from robustnlp.encoding._encoder import Encoder
from robustnlp.evaluation._runner import Processes, progress_bar
from robustnlp.evaluation._verify import Verification, unproved, verify
from robustnlp.models._classifier import Classifier, scorer_of
from robustnlp.workflows.guard._guard import Guard

USAGE = "%(prog)s --model FOLDER --data FILE --output FILE [options]"
EXAMPLE = "robustnlp predict --model guarded --data messages.csv --output scored.csv"

_COLUMNS: dict[str, type] = {"predicted_label": str, "score": float, "certified": bool, "radius": int, "reason": str}
# Enough to fill the model's batches, and few enough that a slow model shows progress.
_ROWS_AT_ONCE = 512


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--model", required=True, metavar="NAME_OR_FOLDER", help="a saved classifier or guard, or a Hugging Face model")
    add("--data", required=True, metavar="FILE", help="workbook, CSV, TSV, JSON, Parquet or text; - for standard input")
    add("--output", metavar="FILE", help="in the input's format, or CSV for a workbook (default: standard output)")
    add("--prefix", default="", help="put this before the names of the new columns")
    add = parser.add_argument_group("certification").add_argument
    add("--protect", nargs="+", metavar="CLASS", help="prove only answers of these classes")
    add("--budget", type=int, help="the most words that the attacker may respell (default: all)")
    add("--limit", type=int, default=10_000, help="the most encodings to try per text (default: 10000)")
    add("--encoder", metavar="FILE", help="a saved encoder (default: the model's own, if it has one)")
    add_model_arguments(parser)
    add_surface_arguments(parser)
    add_data_arguments(parser, labels=False)
    parser.set_defaults(language=None)


def run(arguments: argparse.Namespace) -> None:
    if arguments.output != "-":
        check_outputs(arguments, ["output"], others=["encoder", "substitutions"])
    with rewriting(arguments.data, layout_from(arguments), arguments.output, adds=True) as (table, columns, output):
        # A bad row is found before the model has spent hours on those above it.
        total = sum(cells is not None for _, cells in table.rows(columns))
        encoder = None if arguments.encoder is None else Encoder.load(arguments.encoder)
        classifier = load_classifier(arguments, encoder=encoder)
        answer, kinds, reasons = _answering(classifier, arguments), _columns_for(classifier), Counter[str | None]()

        def score(rows: list[Sequence[str]]) -> Iterator[Sequence[Any]]:
            for start in range(0, len(rows), _ROWS_AT_ONCE):
                answers = answer(list(map(from_parts, rows[start : start + _ROWS_AT_ONCE])))
                reasons.update(one.reason for one in answers)
                bar.update(len(answers))
                yield from (_cells(one)[: len(kinds)] for one in answers)

        change = Change(columns, score, {arguments.prefix + name: kind for name, kind in kinds.items()})
        table.refuse_taken(table.columns, change)
        with progress_bar("predicting", Processes(together=False), total=total, unit=" rows") as bar:
            if table.format.startswith("plain text") and format_of(arguments.output or "") == "JSON":
                _write_json_lines(table, change, output)
            else:
                table.rewrite(change, output)
    counts = [f"{count:,} {reason or 'certified'}" for reason, count in reasons.most_common()]
    print(f"robustnlp: {', '.join(counts) or 'no rows'}", file=sys.stderr)


def _answering(classifier: Classifier, arguments: argparse.Namespace) -> Callable[[list[Any]], list[Verification]]:
    own = scorer_of(classifier).backend.surface
    surface = surface_for(arguments, classifier.encoder, own) if given_surface_flags(arguments) else None
    if classifier.encoder is None and own is None and surface is None:
        return functools.partial(unproved, classifier)
    options = {"budget": arguments.budget, "limit": arguments.limit, "protect": arguments.protect}
    return functools.partial(verify, classifier, surface=surface, **options)


def _columns_for(classifier: Classifier) -> dict[str, type]:
    is_multi_label = classifier.thresholds is not None and classifier.predict(["a"]).ndim == 2
    scores: dict[str, type] = {"score": str} if is_multi_label else {}
    return _COLUMNS | scores | ({"view": str} if isinstance(classifier, Guard) else {})


def _cells(answer: Verification) -> tuple[Any, ...]:
    label, score = answer.label, answer.score
    if isinstance(label, tuple) and isinstance(score, tuple):
        return "|".join(label), "|".join(map(str, score)), answer.certified, answer.radius, answer.reason
    return label, score, answer.certified, answer.radius, answer.reason, answer.view


def _write_json_lines(table: Table, change: Change, output: BinaryIO) -> None:
    """Unlike CSV, this needs no apostrophe before a text such as "@user hello"."""

    def line(text: str, _: object, __: object, values: Sequence[Any]) -> str:
        return json.dumps(dict(zip(["text", *change.added], [text, *values], strict=True)), ensure_ascii=False) + "\n"

    table.write(((cells[0], cells, None) for _, cells in table.rows([0]) if cells), change, line, "utf-8", output)
