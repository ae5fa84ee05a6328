"""Excel and OpenDocument workbooks. This module, with its library, is imported only when one is met."""

import warnings
import zipfile

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from robustnlp.data._source import Sheet, Source

# A sheet is held in memory whole, with a place for every cell up to the last that is filled.
_MOST_BYTES = 256_000_000
_MOST_CELLS = 20_000_000


def read_sheet(source: Source, wanted: str | None) -> Sheet:
    """Read the sheet of this name or number, or else the only visible one that holds a table."""
    try:
        size = source.path.stat().st_size
        if source.head(2) == b"PK":
            with zipfile.ZipFile(source.path) as archive:
                size = sum(member.file_size for member in archive.infolist())
        if size > _MOST_BYTES:
            raise ValueError(f"{source.name} unpacks to over {_MOST_BYTES // 10**6} MB; save the sheet as CSV UTF-8")
        # Given a stream, the library goes by the content and not by the file's name.
        with open(source.path, "rb") as stream, CalamineWorkbook.from_filelike(stream) as book:
            sheet = book.get_sheet_by_name(_chosen(source, book, wanted))
    except (CalamineError, zipfile.BadZipFile) as error:
        raise ValueError(
            f"{source.name} cannot be read as a workbook ({str(error)[:200]!r}); save the sheet as CSV UTF-8, "
            "or unpack the file if it is a zip archive"
        ) from None
    last_row, last_column = sheet.end or (0, 0)
    if (last_row + 1) * (last_column + 1) > _MOST_CELLS:
        raise ValueError(f"{source.name} spans over {_MOST_CELLS:,} cells; clear any that lie far from the table")
    rows = ([_shown(cell) for cell in row] for row in (sheet.to_python(skip_empty_area=False)))
    return Sheet(source.name, source.path, "utf-8", b"", "\n", sheet.name, [row if any(row) else [] for row in rows])


def _chosen(source: Source, book: CalamineWorkbook, wanted: str | None) -> str:
    names = book.sheet_names
    if wanted is None:
        usual = (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible)
        names = [sheet.name for sheet in book.sheets_metadata if (sheet.typ, sheet.visible) == usual] or names
        widths = {name: book.get_sheet_by_name(name).width for name in names if len(names) > 1}
        filled = [name for name, width in widths.items() if width] or names[:1]
        found = [name for name in filled if widths.get(name, 0) > 1] or filled  # One column is mostly notes.
        cure = "save it in a file of its own or, if it holds the texts, give --sheet"
        if len(found) != 1:
            raise ValueError(f"{source.name} has the sheets {filled}; to choose one, {cure}")
        if len(filled) > 1:
            warnings.warn(f"{source.name}: took the sheet {found[0]!r} of {filled}; for another, {cure}", stacklevel=2)
        return found[0]
    found = [name for name in names if name.strip().casefold() == wanted.strip().casefold()]
    if found := found or [name for number, name in enumerate(names, start=1) if str(number) == wanted]:
        return found[0]
    raise ValueError(f"{source.name} has no sheet {wanted!r}; give --sheet a name or a number (from 1) among {names}")


def _shown(cell: object) -> str:
    """A workbook keeps the number 1 as 1.0, and shows 15 digits."""
    return f"{cell:.15g}" if isinstance(cell, float) else str(cell).upper() if isinstance(cell, bool) else str(cell)
