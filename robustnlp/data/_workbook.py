"""Excel and OpenDocument workbooks. This module, with its library, is imported only when one is met."""

import contextlib
import re
import zipfile
import zlib
from xml.parsers import expat

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from robustnlp.data._layout import Layout
from robustnlp.data._source import WORKBOOK_STARTS, Sheet, Source

# A sheet is held in memory whole, with a place for every cell up to the last that is filled.
_MOST_BYTES = 256_000_000
_MOST_CELLS = 20_000_000
_LONGEST_NOTES = 20  # rows
_SHEETS = re.compile(r"(?i)content\.xml|.*sheets/[^/]*\.xml")
_PLACE = re.compile(r"(?i)([a-z]{1,9})(\d{1,20})")


def read_sheet(source: Source, layout: Layout | None) -> Sheet:
    """Read the sheet that the layout names, or else the only one that holds a table."""
    try:
        _check_size(source)
        # Given a stream, the library goes by the content and not by the file's name.
        with open(source.path, "rb") as stream, CalamineWorkbook.from_filelike(stream) as book:
            sheet = _chosen(source, book, layout)
    except (CalamineError, zipfile.BadZipFile, zlib.error, RuntimeError, OSError, EOFError, UnicodeError) as error:
        raise ValueError(
            f"{source.name} cannot be read as a workbook ({str(error)[:200]!r}); save the sheet as CSV UTF-8, "
            "or unpack the file if it is a zip archive"
        ) from None
    rows = ([_shown(cell) for cell in row] for row in sheet.to_python(skip_empty_area=False))
    return Sheet(source.name, source.path, sheet.name, [row if any(row) else [] for row in rows])


def _check_size(source: Source) -> None:
    """This comes before the library, which ends the process if it cannot allocate a sheet."""
    too_large = ValueError(f"{source.name} unpacks to over {_MOST_BYTES // 10**6} MB; save the sheet as CSV UTF-8")
    if source.path.stat().st_size > _MOST_BYTES:
        raise too_large
    if source.head(4) not in WORKBOOK_STARTS:
        raise zipfile.BadZipFile("its first bytes are damaged")
    if source.head(2) == b"PK":
        with zipfile.ZipFile(source.path) as archive:
            if sum(member.file_size for member in archive.infolist()) > _MOST_BYTES:
                raise too_large
            span = _Span(source.name)
            for name in filter(_SHEETS.fullmatch, archive.namelist()):
                parser = expat.ParserCreate()
                parser.StartElementHandler = span.follow
                # The library forgives more, such as a control character in a text, and names a password.
                with archive.open(name) as stream, contextlib.suppress(expat.ExpatError):
                    parser.ParseFile(stream)


class _Span:
    """How far the filled cells of a workbook's sheets reach. Cells that are only formatted take no memory."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._earlier_sheets = self._height = self._width = self._row = self._column = 0

    def fill(self, row: int, column: int) -> None:
        self._height, self._width = max(self._height, row), max(self._width, column)
        if self._earlier_sheets + self._height * self._width > _MOST_CELLS:
            raise ValueError(
                f"{self._name} spans over {_MOST_CELLS:,} cells, with a sheet that reaches row {self._height:,} and "
                f"column {self._width:,}; clear any that lie far from the table"
            )

    def follow(self, tag: str, attributes: dict[str, str]) -> None:
        """Take the next XML element, of Excel's or of OpenDocument's."""
        match tag.rpartition(":")[2]:
            case "c" if place := _PLACE.fullmatch(attributes.get("r", "")):
                self._row = int(place[2])
                self._column = sum((int(letter, 36) - 9) * 26**at for at, letter in enumerate(place[1][::-1]))
            case "c" | "table-cell" | "covered-table-cell":
                self._column += _count(attributes, "table:number-columns-repeated")
                if any(name.endswith(("value", "value-type", "formula")) for name in attributes):
                    self.fill(self._row, self._column)
            case "v" | "is":
                self.fill(self._row, self._column)
            case "row" | "table-row":
                self._row = _count(attributes, "r", self._row + _count(attributes, "table:number-rows-repeated"))
                self._column = 0
            case "sheetData" | "table":
                self._earlier_sheets += self._height * self._width
                self._height = self._width = self._row = 0


def _count(attributes: dict[str, str], name: str, default: int = 1) -> int:
    return int(attributes[name][:20]) if attributes.get(name, "").isdecimal() else default


def _chosen(source: Source, book: CalamineWorkbook, layout: Layout | None) -> CalamineSheet:
    names, wanted = book.sheet_names, layout.sheet if layout else None
    if wanted is None:
        tables = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        # Nothing prints which sheet of words was read, so there a hidden one is not passed over in silence.
        found = [sheet.name for sheet in tables if sheet.visible == SheetVisibleEnum.Visible or not layout] or names
    else:
        found = [name for name in names if name.strip().casefold() == wanted.strip().casefold()][:1]
        found = found or [name for number, name in enumerate(names, start=1) if str(number) == wanted]
    if not found:
        raise ValueError(
            f"{source.name} has no sheet {wanted!r}; give --sheet a name or a number (from 1) among {names}"
        )
    sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in found]
    sheets = [sheet for sheet in sheets if sheet.width] or sheets[:1]
    if len(sheets := [sheet for sheet in sheets if not _is_notes(sheet)] or sheets) > 1:
        cure = "save it in a file of its own" + " or, if it holds the texts, give --sheet" * bool(layout)
        raise ValueError(f"{source.name} has the sheets {[sheet.name for sheet in sheets]}; to choose one, {cure}")
    last_row, last_column = sheets[0].end or (0, 0)
    _Span(source.name).fill(last_row + 1, last_column + 1)  # .xls and .xlsb have no XML to look at first.
    return sheets[0]


def _is_notes(sheet: CalamineSheet) -> bool:
    """A few lines of one column, none of which begins in lower case, as a column's name or a word's entry would."""
    is_short = sheet.width == 1 and sheet.height <= _LONGEST_NOTES
    return is_short and not any(str(cell)[:1].islower() for (cell,) in sheet.to_python())


def _shown(cell: object) -> str:
    """A workbook keeps the number 1 as 1.0, and shows 15 digits."""
    return f"{cell:.15g}" if isinstance(cell, float) else str(cell).upper() if isinstance(cell, bool) else str(cell)
