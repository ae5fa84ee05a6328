"""Open a file of any format: the one way in for texts, labels, word counts, substitutions and vectors."""

import contextlib
from collections.abc import Iterator

from robustnlp._files import PathLike
from robustnlp._quiet import needing_packages
from robustnlp.data._delimited import DelimitedTable
from robustnlp.data._json import is_json, json_table
from robustnlp.data._layout import Layout
from robustnlp.data._source import TextFile, open_source, open_text
from robustnlp.data._table import Table


@contextlib.contextmanager
def open_file(path: PathLike, layout: Layout | None) -> Iterator[TextFile | Table]:
    """Open Parquet, or text or a sheet, whose header is yet to be found. `layout` is None if no flags apply."""
    with open_source(path) as source:
        if source.head(5) == b"PAR1\x15" or source.suffix in (".parquet", ".pq"):
            with needing_packages("a Parquet file"):
                from robustnlp.data._parquet import ParquetTable

            yield ParquetTable(source)
        elif source.head(4) in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
            with needing_packages("a workbook"):
                from robustnlp.data._workbook import read_sheet

            yield read_sheet(source, layout)
        else:
            yield open_text(source, layout.charset) if layout else open_text(source, has_flags=False)


@contextlib.contextmanager
def open_table(path: PathLike, layout: Layout) -> Iterator[Table]:
    with open_file(path, layout) as file:
        if isinstance(file, Table):
            yield file
        else:
            yield json_table(file) if layout.separator is None and is_json(file) else DelimitedTable(file, layout)
