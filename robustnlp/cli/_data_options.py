"""The flags that describe a data file, shared by the commands that read one."""

import argparse
import sys
import warnings
from types import EllipsisType

from robustnlp._files import PathLike
from robustnlp.data._dataset import Dataset, LabelUse, read_dataset
from robustnlp.data._layout import QUOTINGS, Layout, layout_of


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
    names = ("text_column", "label_column", "header", "separator", "quoting", "charset", "sheet")
    return layout_of(**{name: getattr(arguments, name) for name in names})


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
            dataset = read_dataset(path, Layout(charset=layout.charset), "ignore")
        except ValueError:
            raise misfit from None
    if not dataset.one_column:
        warnings.warn(f"{path} does not fit the flags for the layout, so it was read without them", stacklevel=2)
    return dataset
