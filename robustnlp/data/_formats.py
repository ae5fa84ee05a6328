"""Open a file of any of the supported formats as a table."""

import contextlib
from collections.abc import Iterator

from robustnlp._files import PathLike
from robustnlp.data._delimited import DelimitedTable
from robustnlp.data._json import JsonTable, is_json
from robustnlp.data._source import open_source, open_text
from robustnlp.data._table import Layout, Table


@contextlib.contextmanager
def open_table(path: PathLike, layout: Layout) -> Iterator[Table]:
    with open_source(path) as source:
        if source.head(5) == b"PAR1\x15" or source.suffix in (".parquet", ".pq"):
            from robustnlp.data._parquet import ParquetTable

            yield ParquetTable(source)
            return
        file = open_text(source, layout.charset)
        yield JsonTable(file) if layout.separator is None and is_json(file) else DelimitedTable(file, layout)
