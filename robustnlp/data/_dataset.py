"""Read a file's texts and labels into memory."""

import dataclasses
import json
from collections.abc import Sequence
from typing import Literal

from robustnlp._files import PathLike
from robustnlp.data._columns import label_columns, text_columns
from robustnlp.data._formats import open_table
from robustnlp.data._labels import truth_value
from robustnlp.data._labels_file import align, read_labels_file
from robustnlp.data._table import Layout, Row, Table

LabelUse = Literal["required", "optional", "ignore"]


@dataclasses.dataclass(frozen=True)
class Dataset:
    texts: list[str] | list[tuple[str, str]]
    # An empty label is "": no class for `match_label_sets`, and an error for `match_labels`.
    labels: list[str] | None
    multi_label: bool  # the labels came from several columns, or from lists
    one_column: bool
    description: str


def read_dataset(
    path: PathLike, layout: Layout, labels: LabelUse = "required", labels_file: PathLike | None = None
) -> Dataset:
    if labels == "ignore":
        labels_file = None
    labelled_here = labels != "ignore" and labels_file is None
    with open_table(path, layout if labelled_here else dataclasses.replace(layout, label_columns=())) as table:
        table.require_rows()
        texts_at = text_columns(table, layout.text_columns)
        labels_at = label_columns(table, layout.label_columns, texts_at, labels == "required") if labelled_here else []
        rows = list(table.rows(texts_at + labels_at))
        if labels_file is None:
            label_table = table
            kept = label_rows = [row for row in rows if row.cells is not None]
        else:
            label_table, labels_at, label_rows = read_labels_file(labels_file, layout, table)
            kept, label_rows = align(table, rows, label_table, label_rows)
    texts = _texts(table, kept, texts_at)
    found = _labels(label_table, label_rows, labels_at) if labels_at else None
    if found is not None and not any(found) and len(labels_at) == 1:
        if labels == "required":
            raise ValueError(f"{label_table.name}: {label_table.title(labels_at[0])} is empty; give --label-column")
        found = None
    description = f"{len(kept):,} row{'s' * (len(kept) != 1)}; {describe_texts(table, texts_at)}"
    if found is not None:
        origin = " and ".join(map(label_table.title, labels_at))
        if labels_file is not None:
            origin = label_table.name if len(label_table.columns) == 1 else f"{origin} of {label_table.name}"
        description += f", labels from {origin}"
    if len(kept) < len(rows):
        description += f"; skipped {len(rows) - len(kept):,} empty"
    for read in dict.fromkeys([table, label_table]):
        read.warn()
    has_lists = any(row.cells and isinstance(row.cells[-1], list) for row in label_rows)
    return Dataset(
        texts,
        found,
        multi_label=len(labels_at) > 1 or has_lists,
        one_column=len(table.columns) == 1,
        description=f"{table.name} ({table.format}): {description}",
    )


def describe_texts(table: Table, columns: Sequence[int]) -> str:
    if table.columns == [""]:
        return "one text a line"
    return f"{'pairs' if len(columns) == 2 else 'text'} from {' and '.join(map(table.title, columns))}"


def _texts(table: Table, rows: list[Row], texts_at: list[int]) -> list[str] | list[tuple[str, str]]:
    columns = []
    for index, column in enumerate(texts_at):
        texts = [table.text(row.cells[index], row.number) if row.cells else "" for row in rows]
        if not any(texts):
            raise ValueError(f"{table.name}: {table.title(column)} is empty; give --text-column")
        _note(table, rows, [not text.strip() for text in texts], "an empty text")
        columns.append(texts)
    return columns[0] if len(columns) == 1 else list(zip(columns[0], columns[1], strict=True))


def _labels(table: Table, rows: list[Row], columns: list[int]) -> list[str]:
    if len(columns) > 1:
        return [_classes_marked(table, row, columns) for row in rows]
    labels = [_label(table, row.cells[-1], row.number) if row.cells else "" for row in rows]
    if any(labels):
        _note(table, rows, [not label for label in labels], "an empty label")
    return labels


def _label(table: Table, cell: object, number: int) -> str:
    if cell is None or cell != cell:
        return ""
    if isinstance(cell, list) and all(isinstance(item, str | int | float) for item in cell):
        return json.dumps(cell, ensure_ascii=False)
    if isinstance(cell, dict | list):
        raise ValueError(f"{table.place(number)}, has a nested value for a label; give --label-column")
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell).strip()


def _classes_marked(table: Table, row: Row, columns: list[int]) -> str:
    cells = row.cells[-len(columns) :] if row.cells else [""] * len(columns)
    marks = [truth_value(cell) for cell in cells]
    if None in marks:
        index = marks.index(None)
        raise ValueError(
            f"{table.place(row.number)}, has {str(cells[index])[:40]!r} in {table.title(columns[index])}; several "
            "label columns must hold 0 or 1, so mend it, or give --label-column one column"
        )
    names = [table.columns[column] for column in columns]
    if not all(names):
        return json.dumps([int(bool(mark)) for mark in marks])
    return "|".join(name for name, mark in zip(names, marks, strict=True) if mark)


def _note(table: Table, rows: list[Row], affected: list[bool], what: str) -> None:
    if any(affected):
        first = rows[affected.index(True)].number
        table.doubts.append(f"{sum(affected):,} row(s), first on {table.unit} {first}, have {what}")
