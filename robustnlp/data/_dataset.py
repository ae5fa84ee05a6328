"""Read a file's texts and labels into memory."""

import dataclasses
import json
from collections.abc import Iterator, Sequence
from importlib import resources
from typing import Any, Literal

from robustnlp._files import PathLike
from robustnlp.data._columns import label_columns, name_key, text_columns
from robustnlp.data._formats import open_table
from robustnlp.data._labels import truth_value
from robustnlp.data._layout import Layout, layout_of
from robustnlp.data._table import Row, Table

LabelUse = Literal["required", "optional", "ignore"]
Columns = str | int | Sequence[str | int]


@dataclasses.dataclass(frozen=True)
class Dataset:
    texts: list[Any]  # or pairs
    # A missing label is "", which `match_label_sets` reads as no class and `match_labels` refuses.
    labels: list[str] | None
    multi_label: bool  # the labels came from several columns, or from lists
    description: str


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
    sheet: str | int | None = None,
) -> tuple[list[Any], list[str] | None]:
    """The texts (or pairs) of a workbook or a CSV, TSV, JSON, Parquet or text file, and their labels (strings) or None.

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
        sheet: A name, or a number from 1, where a workbook has several sheets.
    """
    if not isinstance(labels, bool):
        raise ValueError(f"labels says whether to read any, and is not {labels!r:.60}: name a column with label_column")
    layout = layout_of(text_column, label_column, header, separator, quoting, charset, sheet)
    dataset = read_dataset(path, layout, "optional" if labels else "ignore", labels_file)
    return dataset.texts, dataset.labels


def demo_reviews() -> tuple[list[str], list[str]]:
    """36 short film reviews, each ``"positive"`` or ``"negative"``. They are model-written and model-labelled."""
    lines = resources.files(__package__).joinpath("demo_reviews.tsv").read_text(encoding="utf-8").splitlines()
    rows = [line.split("\t") for line in lines[1:]]
    return [text for text, _ in rows], [label for _, label in rows]


def read_dataset(
    path: PathLike, layout: Layout, labels: LabelUse = "required", labels_file: PathLike | None = None
) -> Dataset:
    labelled_here = labels != "ignore" and labels_file is None
    with open_table(path, layout if labelled_here else dataclasses.replace(layout, label_columns=())) as table:
        texts_at = text_columns(_with_rows(table), layout.text_columns)
        labels_at = label_columns(table, layout.label_columns, texts_at, labels == "required") if labelled_here else []
        rows = list(table.rows(texts_at + labels_at))
        label_table, kept = table, [row for row in rows if row[1] is not None]
        label_rows = kept
        if labels != "ignore" and labels_file is not None:
            label_table, labels_at, label_rows = _read_labels_file(labels_file, layout, table)
            kept, label_rows = _align(table, rows, label_table, label_rows)
    texts = [_texts(table, kept, at, column) for at, column in enumerate(texts_at)]
    found = _labels(label_table, label_rows, labels_at) if labels_at else None
    if found is None and labels == "required":
        raise ValueError(f"{label_table.name}: {label_table.title(labels_at[0])} is empty; give --label-column")
    if found and len(found) > 2 and texts[0][-1].lower() == "total" and found.count(found[-1]) == 1:
        raise ValueError(f"{table.place(kept[-1][0])}, looks like a row of totals; remove it, or move it up")
    description = f"{len(kept):,} row{'s' * (len(kept) != 1)}; {describe_texts(table, texts_at)}"
    if found is not None:
        origin = "" if label_table is table else f" of {label_table.name}"
        description += f", labels from {' and '.join(map(label_table.title, labels_at))}{origin}"
    if len(kept) < len(rows):
        description += f"; skipped {len(rows) - len(kept):,} empty"
    table.warn()
    label_table.warn()
    multi_label = len(labels_at) > 1 or any(cells and isinstance(cells[-1], list) for _, cells in label_rows)
    inputs: list[Any] = texts[0] if len(texts) == 1 else list(zip(*texts, strict=True))
    return Dataset(inputs, found, multi_label, f"{table.name} ({table.format}): {description}")


def describe_texts(table: Table, columns: Sequence[int]) -> str:
    if table.columns == [""]:
        return "one text a line"
    return f"{'pairs' if len(columns) == 2 else 'text'} from {' and '.join(map(table.title, columns))}"


def _with_rows(table: Table) -> Table:
    if not table.sample:
        raise ValueError(f"{table.name} ({table.format}) has no rows of data")
    return table


def _texts(table: Table, rows: list[Row], at: int, column: int) -> list[str]:
    texts = [table.text(cells[at], number) if cells else "" for number, cells in rows]
    if not any(texts):
        raise ValueError(f"{table.name}: {table.title(column)} is empty; give --text-column")
    _note_gaps(table, rows, texts, "text")
    return texts


def _labels(table: Table, rows: list[Row], columns: list[int]) -> list[str] | None:
    if len(columns) > 1:
        return [_classes_marked(table, row, columns) for row in rows]
    cells: list[Any] = [cells[-1] if cells else "" for _, cells in rows]
    if names := dict(enumerate(table.class_names.get(table.columns[columns[0]], ()))):
        cells = [list(map(names.get, cell)) if isinstance(cell, list) else names.get(cell) for cell in cells]
    labels = [_label(table, cell, number) for cell, (number, _) in zip(cells, rows, strict=True)]
    if not any(labels):
        return None
    _note_gaps(table, rows, labels, "label")
    return labels


def _label(table: Table, cell: object, number: int) -> str:
    if type(cell) is str or type(cell) is int:
        return str(cell).strip()
    if cell is None or cell != cell:
        return ""
    if isinstance(cell, list) and all(isinstance(item, str | int | float) for item in cell):
        return json.dumps(cell, ensure_ascii=False)
    if isinstance(cell, dict | list | tuple):
        raise ValueError(f"{table.place(number)}, has a nested value for a label; give --label-column")
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell).strip()


def _classes_marked(table: Table, row: Row, columns: list[int]) -> str:
    number, cells = row[0], row[1][-len(columns) :] if row[1] else [""] * len(columns)
    marks = [truth_value(cell) for cell in cells]
    if None in marks:
        cell, column = cells[marks.index(None)], table.title(columns[marks.index(None)])
        raise ValueError(f"{table.place(number)}, has {cell!r:.40} in {column}; write 0 or 1 there, or remove the row")
    names = [table.columns[column] for column in columns]
    if not all(names):
        return json.dumps([int(bool(mark)) for mark in marks])
    return "|".join(name for name, mark in zip(names, marks, strict=True) if mark)


def _note_gaps(table: Table, rows: list[Row], cells: list[str], what: str) -> None:
    if not all(map(str.strip, cells)):
        gaps = [number for (number, _), cell in zip(rows, cells, strict=True) if not cell.strip()]
        table.doubts.append(f"{len(gaps):,} row(s), first on {table.unit} {gaps[0]}, have an empty {what}")


def _read_labels_file(path: PathLike, layout: Layout, texts: Table) -> tuple[Table, list[int], list[Row]]:
    """Return the table, its label columns and their rows. Its header and separator need not be those of the texts."""
    with open_table(path, Layout(label_columns=layout.label_columns, charset=layout.charset)) as table:
        only_column = len(_with_rows(table).columns) == 1 and not layout.label_columns
        columns = [0] if only_column else label_columns(table, layout.label_columns, [], required=True)
        for (text_at, text_id), (label_at, label_id) in zip(_ids(texts), _ids(table), strict=False):
            if text_id != label_id:
                raise ValueError(
                    f"{table.place(label_at)}, has the id {label_id!r} where {texts.place(text_at)}, has "
                    f"{text_id!r}; sort the two files alike, as --labels-file pairs rows by their order"
                )
        return table, columns, list(table.rows(columns))


def _ids(table: Table) -> Iterator[tuple[int, str]]:
    keys = [name_key(name) for name in table.columns]
    if "id" in keys:
        yield from ((number, str(cells[0]).strip()) for number, cells in table.rows([keys.index("id")]) if cells)


def _align(table: Table, rows: list[Row], label_table: Table, label_rows: list[Row]) -> tuple[list[Row], list[Row]]:
    """Pair two files row by row. Empty rows are dropped as padding if the rest line up, and else keep their places."""
    texts, labels = ([row for row in side if row[1] is not None] for side in (rows, label_rows))
    both_have_gaps = _last_filled(rows) > len(texts) and _last_filled(label_rows) > len(labels)
    if len(texts) == len(labels) and not both_have_gaps:
        return texts, labels
    needed = max(_last_filled(rows), _last_filled(label_rows))
    if needed > min(len(rows), len(label_rows)):
        raise ValueError(
            f"{table.name} has {len(texts):,} texts and {label_table.name} has {len(labels):,} labels, which do not "
            "line up; --labels-file needs one label for each text, in the same order"
        )
    pairs = [pair for pair in zip(rows[:needed], label_rows[:needed], strict=True) if pair[0][1] or pair[1][1]]
    return [text for text, _ in pairs], [label for _, label in pairs]


def _last_filled(rows: list[Row]) -> int:
    return max((count for count, row in enumerate(rows, start=1) if row[1] is not None), default=0)
