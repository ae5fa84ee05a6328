"""Texts and labels for a Python program, read as the commands read them."""

from collections.abc import Sequence
from importlib import resources
from typing import Any, Literal

from robustnlp._files import PathLike
from robustnlp.data._dataset import read_dataset
from robustnlp.data._layout import layout_of

Columns = str | int | Sequence[str | int]


def read_data(
    path: PathLike,
    *,
    text_column: Columns = (),
    label_column: Columns = (),
    labels: bool = True,
    labels_file: PathLike | None = None,
    header: bool | None = None,
    separator: str | None = None,
    quoting: Literal["csv", "none"] | None = None,
    charset: str | None = None,
) -> tuple[list[Any], list[str] | None]:
    """The texts (or pairs) of a CSV, TSV, JSON, Parquet or text file, and their labels as strings, or None.

    The layout is found from the file. An error names the flag that settles it, and each flag is a keyword here.

    Args:
        text_column: A name, or a number from 1. Two make pairs.
        label_column: The same. Several columns of 0 and 1 make the labels of a multi-label model.
        labels: False reads none, even if a column looks like them.
        labels_file: A file with one label for each text, in order.
        header: Whether a row names the columns.
        separator: One character, ``"tab"``, or ``"none"`` for one text a line.
        quoting: Whether quotes enclose cells, or are plain text.
        charset: The character set of a file that is not Unicode, such as ``"cp1251"``.
    """
    if not isinstance(labels, bool):
        raise ValueError(f"labels says whether to read any, and is not {labels!r:.60}: name a column with label_column")
    layout = layout_of(text_column, label_column, header, separator, quoting, charset)
    dataset = read_dataset(path, layout, "optional" if labels else "ignore", labels_file)
    return dataset.texts, dataset.labels


def demo_reviews() -> tuple[list[str], list[str]]:
    """36 short film reviews, each ``"positive"`` or ``"negative"``. They are model-written and model-labelled."""
    lines = resources.files(__package__).joinpath("demo_reviews.tsv").read_text(encoding="utf-8").splitlines()
    rows = [line.split("\t") for line in lines[1:]]
    return [text for text, _ in rows], [label for _, label in rows]
