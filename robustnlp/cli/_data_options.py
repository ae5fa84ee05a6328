"""The flags that describe a data file, shared by the commands that read one."""

import argparse
import dataclasses
import sys
from types import EllipsisType
from typing import Any

from robustnlp._files import PathLike
from robustnlp.data._dataset import Dataset, LabelUse, read_dataset
from robustnlp.data._layout import QUOTINGS, Layout, layout_of
from robustnlp.data._split import split_rows

LAYOUT_OPTIONS = ("text_column", "label_column", "header", "separator", "quoting", "charset", "sheet")


def add_data_arguments(parser: argparse.ArgumentParser, labels: bool = True) -> None:
    """Add the flags; `labels=False` leaves out those about labels."""
    group = parser.add_argument_group("layout of the data", "Needed only where the file does not make it clear.")
    group.add_argument(
        "--text-column", nargs="+", default=(), metavar="COLUMN", help="a name or a number from 1; two for pairs"
    )
    if labels:
        group.add_argument(
            "--label-column",
            nargs="+",
            default=(),
            metavar="COLUMN",
            help="a name or a number from 1; several columns of 0 and 1 for a multi-label model",
        )
        group.add_argument("--labels-file", metavar="FILE", help="a file with one label for each text, in order")
    else:
        parser.set_defaults(label_column=(), labels_file=None)
    group.add_argument("--header", action=argparse.BooleanOptionalAction, help="whether a row names the columns")
    group.add_argument("--separator", help="one character, tab, or none for one text a line")
    group.add_argument("--quoting", choices=QUOTINGS, help="whether quotes enclose cells, or are plain text")
    group.add_argument("--charset", metavar="NAME", help="the character set of a file that is not Unicode, as cp1251")
    group.add_argument("--sheet", help="a name or a number from 1, where a workbook has several sheets")


def layout_from(arguments: argparse.Namespace) -> Layout:
    return layout_of(**{name: getattr(arguments, name) for name in LAYOUT_OPTIONS})


def add_rows_argument(parser: argparse.ArgumentParser, use: str) -> None:
    parser.add_argument(
        "--rows",
        nargs=2,
        type=int,
        metavar=("BUILT", "CERTIFIED"),
        help=f"draw this many rows of --data by --seed {use}, and this many others to certify",
    )


def drawn_rows(dataset: Dataset, arguments: argparse.Namespace) -> tuple[Dataset, Dataset]:
    """The two samples of --rows, which are those of an audit with this seed."""
    (built, certified), count = arguments.rows, len(dataset.texts)
    measured, others = split_rows(dataset.texts, max(certified, 0), arguments.seed or 0)
    if not (0 < certified <= count and 0 < built <= len(others)):
        raise ValueError(
            f"--rows needs two numbers from 1 that fit the file: of its {count:,} rows, {len(others):,} are left "
            f"beside {certified:,} to certify and the copies of those"
        )

    def part(rows: list[int]) -> Dataset:
        texts: Any = [dataset.texts[row] for row in rows]
        return dataclasses.replace(dataset, texts=texts, labels=dataset.labels and [dataset.labels[r] for r in rows])

    return part(others[:built]), part(measured)


def load_dataset(
    path: PathLike,
    arguments: argparse.Namespace,
    labels: LabelUse = "required",
    *,
    labels_file: PathLike | EllipsisType | None = ...,
) -> Dataset:
    """Read a file, and say on standard error how it was read.

    `labels_file` takes the place of --labels-file for a second file: its own labels file, or None if it has none.
    """
    layout = layout_from(arguments)
    if labels == "ignore" and path != getattr(arguments, "data", None):
        dataset = _read_corpus(path, layout)
    else:
        dataset = read_dataset(path, layout, labels, arguments.labels_file if labels_file is ... else labels_file)
    print(f"robustnlp: {dataset.description}", file=sys.stderr)
    return dataset


def _read_corpus(path: PathLike, layout: Layout) -> Dataset:
    """The flags may describe another file, so a corpus that they do not fit is read without them."""
    try:
        return read_dataset(path, layout, "ignore")
    except ValueError as misfit:
        try:
            return read_dataset(path, Layout(charset=layout.charset), "ignore")
        except ValueError:
            raise misfit from None
