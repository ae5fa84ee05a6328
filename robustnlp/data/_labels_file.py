"""Labels that are kept in a file of their own, in the order of the texts."""

from collections.abc import Iterator

from robustnlp._files import PathLike
from robustnlp.data._columns import label_columns
from robustnlp.data._formats import open_table
from robustnlp.data._names import name_key
from robustnlp.data._table import Layout, Row, Table


def read_labels_file(path: PathLike, layout: Layout, texts: Table) -> tuple[Table, list[int], list[Row]]:
    """Return the table, its label columns and their rows. Its header and separator need not be those of the texts."""
    with open_table(path, Layout(label_columns=layout.label_columns, charset=layout.charset)) as table:
        table.require_rows()
        only_column = len(table.columns) == 1 and not layout.label_columns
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
        yield from ((row.number, str(row.cells[0]).strip()) for row in table.rows([keys.index("id")]) if row.cells)


def align(table: Table, rows: list[Row], label_table: Table, label_rows: list[Row]) -> tuple[list[Row], list[Row]]:
    """Pair two files row by row. An empty row may be padding, or an empty text or label that holds its place."""
    texts, labels = ([row for row in side if row.cells is not None] for side in (rows, label_rows))
    both_have_gaps = _last_filled(rows) > len(texts) and _last_filled(label_rows) > len(labels)
    if len(texts) == len(labels) and not both_have_gaps:
        return texts, labels
    needed = max(_last_filled(rows), _last_filled(label_rows))
    if needed > min(len(rows), len(label_rows)):
        raise ValueError(
            f"{table.name} has {len(texts):,} texts and {label_table.name} has {len(labels):,} labels, which do not "
            "line up; --labels-file needs one label for each text, in the same order"
        )
    pairs = [pair for pair in zip(rows[:needed], label_rows[:needed], strict=True) if pair[0].cells or pair[1].cells]
    return [text for text, _ in pairs], [label for _, label in pairs]


def _last_filled(rows: list[Row]) -> int:
    return max((count for count, row in enumerate(rows, start=1) if row.cells is not None), default=0)
