"""A file's layout, from the flags of a command or the keywords of the same names."""

from typing import Any

from robustnlp.data._table import Layout

QUOTINGS = ("csv", "none")
_SEPARATORS = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "space": " ", "none": ""}


def layout_of(
    text_column: Any,
    label_column: Any,
    header: bool | None,
    separator: str | None,
    quoting: str | None,
    charset: str | None,
) -> Layout:
    if quoting not in (None, *QUOTINGS):
        raise ValueError(f"quoting must be 'csv' or 'none', not {quoting!r}")
    if not (header is None or isinstance(header, bool)):
        raise ValueError(f"header must be True, False or None, not {header!r}")
    return Layout(
        text_columns=_columns(text_column),
        label_columns=_columns(label_column),
        header=header,
        separator=None if separator is None else _separator(separator),
        quoted=None if quoting is None else quoting == "csv",
        charset=charset,
    )


def _columns(given: Any) -> tuple[str, ...]:
    return (str(given),) if isinstance(given, str | int) else tuple(map(str, given or ()))


def _separator(value: str) -> str:
    if value.lower() in _SEPARATORS:
        return _SEPARATORS[value.lower()]
    if len(value) != 1 or value in '"\r\n':
        raise ValueError(f"{value!r} is not a separator; give one character, tab or none")
    return value
