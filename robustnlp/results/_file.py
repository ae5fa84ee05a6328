"""Results as JSON files, which are checked as they are read."""

import dataclasses
import functools
import json
import os
import reprlib
import sys
import types
import typing
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, TypeVar

from robustnlp._files import PathLike, replacing

_Result = TypeVar("_Result")


def check_json_name(path: PathLike) -> None:
    # A browser would run whatever markup the texts hold.
    if Path(path).suffix.lower() in (".html", ".htm"):
        raise ValueError(f"{os.fspath(path)} would hold JSON: for a page, use save_html or --html")


def write(data: dict[str, Any], path: PathLike) -> None:
    check_json_name(path)
    with replacing(path) as stream:
        stream.write(json.dumps(data, allow_nan=False).encode() + b"\n")


def read(path: PathLike, kind: str, version: int, build: Callable[[dict[str, Any]], _Result]) -> _Result:
    name = os.fspath(path)
    try:
        data = json.loads(Path(path).read_bytes())
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{name} is damaged, or is not a saved result: it is not JSON ({error})") from None
    if not isinstance(data, dict) or data.get("kind") != kind:
        raise ValueError(f"{name} is not a saved {kind} result")
    found = data.get("format_version")
    if type(found) is not int or found < 1:
        raise ValueError(f"{name} is damaged: its format_version is {reprlib.repr(found)}")
    if found > version:
        raise ValueError(f"{name} has format {found}, newer than the {version} that this robustnlp reads: upgrade it")
    try:
        return build(data)
    except ValueError as error:
        raise ValueError(f"{name} is damaged: {error}") from None


def checked_fields(cls: Any, data: dict[str, Any], where: str = "") -> dict[str, Any]:
    """The fields of a dataclass from JSON data, in which each must be present and of its annotated type."""
    values = {}
    for name, fits in _field_tests(cls).items():
        if name not in data:
            raise ValueError(f"{where}{name} is missing")
        if not fits(value := data[name]):
            raise ValueError(f"{where}{name} cannot be {reprlib.repr(value)}")
        values[name] = tuple(value) if isinstance(value, list) else value
    return values


@functools.cache
def _field_tests(cls: Any) -> dict[str, Callable[[Any], bool]]:
    return {field.name: _test_for(field.type) for field in dataclasses.fields(cls)}


def _test_for(annotation: Any) -> Callable[[Any], bool]:
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is Literal:
        return lambda value: value in arguments
    if origin in (types.UnionType, typing.Union):
        options = [_test_for(argument) for argument in arguments]
        return lambda value: any(fits(value) for fits in options)
    if origin is tuple:
        item_fits, any_length = _test_for(arguments[0]), arguments[-1] is ...
        return lambda value: (
            type(value) is list and (any_length or len(value) == len(arguments)) and all(map(item_fits, value))
        )
    if origin is dict:
        value_fits = _test_for(arguments[1])
        return lambda value: type(value) is dict and all(map(value_fits, value.values()))
    if annotation is float:
        # Other JSON tools write 1.0 as 1.
        return lambda value: type(value) in (int, float) and abs(value) <= sys.float_info.max
    expected = dict if dataclasses.is_dataclass(annotation) else annotation
    return lambda value: type(value) is expected
