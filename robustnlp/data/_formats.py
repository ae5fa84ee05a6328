"""Open a file of any format: the one way in for texts, labels, word counts, substitutions and vectors."""

import contextlib
from collections.abc import Iterator

from robustnlp._files import PathLike
from robustnlp._quiet import needing_packages
from robustnlp.data._delimited import DelimitedTable
from robustnlp.data._json import is_json, json_table
from robustnlp.data._layout import Layout
from robustnlp.data._source import WORKBOOK_STARTS, Sheet, TextFile, open_source, open_text
from robustnlp.data._table import Table


@contextlib.contextmanager
def open_file(path: PathLike, layout: Layout | None) -> Iterator[TextFile | Sheet | Table]:
    """Open Parquet, or text or a sheet, whose header is yet to be found. `layout` is None if no flags apply."""
    with open_source(path) as source:
        start = source.head(512)
        if start.startswith(b"PAR1\x15") or source.suffix in (".parquet", ".pq"):
            with needing_packages("a Parquet file"):
                from robustnlp.data._parquet import ParquetTable
            yield ParquetTable(source)
        elif start[:4] in WORKBOOK_STARTS or (source.suffix in (".xlsx", ".ods") and 0 in start):
            with needing_packages("a workbook"):
                from robustnlp.data._workbook import read_sheet
            yield read_sheet(source, layout)
        else:
            yield open_text(source, layout.charset if layout else None, has_flags=layout is not None)


@contextlib.contextmanager
def open_table(path: PathLike, layout: Layout) -> Iterator[Table]:
    with open_file(path, layout) as file:
        if isinstance(file, TextFile) and layout.separator is None and is_json(file):
            yield json_table(file)
        else:
            yield file if isinstance(file, Table) else DelimitedTable(file, layout)
