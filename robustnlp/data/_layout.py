"""A file's layout, from the flags of a command or the keywords of the same names."""

import numbers
from dataclasses import dataclass
from typing import Any

from robustnlp._texts import as_list, as_text

QUOTINGS = ("csv", "none")
_SEPARATORS = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "space": " ", "none": ""}


@dataclass(frozen=True)
class Layout:
    """What the user has said about a file. Whatever is left out is found from the file itself."""

    text_columns: tuple[str, ...] = ()
    label_columns: tuple[str, ...] = ()
    header: bool | None = None
    separator: str | None = None  # "" for one text a line
    quoted: bool | None = None
    charset: str | None = None
    sheet: str | None = None


def layout_of(
    text_column: Any,
    label_column: Any,
    header: bool | None,
    separator: str | None,
    quoting: str | None,
    charset: str | None,
    sheet: str | int | None,
) -> Layout:
    """Check what the user gave, and put it in one form."""
    if quoting not in (None, *QUOTINGS):
        raise ValueError(f"quoting must be 'csv' or 'none', not {quoting!r}")
    if not (header is None or isinstance(header, bool)):
        raise ValueError(f"header must be True, False or None, not {header!r}")
    if isinstance(sheet, bool) or not isinstance(sheet, str | numbers.Integral | None):
        raise ValueError(f"sheet takes a name, or a whole number from 1, not {sheet!r:.60}")
    return Layout(
        text_columns=_columns(text_column, "text_column"),
        label_columns=_columns(label_column, "label_column"),
        header=header,
        separator=None if separator is None else _separator(as_text(separator, "separator")),
        quoted=None if quoting is None else quoting == "csv",
        charset=None if charset is None else as_text(charset, "charset"),
        sheet=None if sheet is None else str(sheet),
    )


def _columns(given: Any, name: str) -> tuple[str, ...]:
    if given is None:
        return ()
    columns = [given] if isinstance(given, str | numbers.Number) else as_list(given, name)
    if not all(isinstance(column, str | numbers.Integral) for column in columns):
        raise ValueError(f"{name} takes names, or whole numbers from 1, not {given!r:.60}")
    return tuple(map(str, columns))


def _separator(value: str) -> str:
    if value.lower() in _SEPARATORS:
        return _SEPARATORS[value.lower()]
    if len(value) != 1 or value in '"\r\n':
        raise ValueError(f"{value!r} is not a separator; give one character, tab or none")
    return value
