"""Checking the texts and numbers that users pass in, in whatever container they keep them."""

import hashlib
import json
import numbers
import operator
import reprlib
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from typing import Any

Pair = tuple[str, str]
Input = str | Pair

# A tokenizer reads all of a text before it cuts it, and takes over a hundred bytes for each character.
MAX_MODEL_TEXT_LENGTH = 1 << 24
_LARGEST_FLOAT32 = 3.4e38


def parts_of(item: Input) -> tuple[str, ...]:
    return (item,) if isinstance(item, str) else item


def from_parts(parts: Sequence[str]) -> Input:
    return parts[0] if len(parts) == 1 else (parts[0], parts[1])


def as_list(values: Any, name: str) -> list[Any]:
    """The items of a list, an array, a tensor, a pandas or Arrow column, or any other ordered collection."""
    if isinstance(values, list):
        return values
    if hasattr(values, "columns") or hasattr(values, "column_names"):
        # Iterating over a table gives its column names or its rows, and neither is what was meant.
        raise ValueError(f"{name} is a whole table: pass one column, or list(zip(first, second)) for pairs")
    for conversion in ("to_pylist", "tolist"):
        if hasattr(values, conversion):
            values = getattr(values, conversion)()
            break
    if isinstance(values, str | bytes | Mapping | Set) or not isinstance(values, Iterable):
        raise ValueError(f"{name} must be a list, an array or a column, not {type(values).__name__}")
    return list(values)


def as_items(values: Any, name: str) -> list[Any]:
    """As `as_list`, where the order does not matter, and so a set will do."""
    return list(values) if isinstance(values, set | frozenset) else as_list(values, name)


def as_text(value: Any, name: str) -> str:
    if not isinstance(value, str):
        raise ValueError(f"{name} is {reprlib.repr(value)}, not a text")
    # A message that was cut short may end in half an emoji, which no codec can write. That half is read as U+FFFD.
    return value if value.isascii() else value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def as_input(value: Any, name: str) -> Input:
    if isinstance(value, tuple | list) and len(value) == 2:
        return as_text(value[0], f"{name}[0]"), as_text(value[1], f"{name}[1]")
    return as_text(value, name)


def as_inputs(values: Any, name: str = "texts") -> list[Input]:
    return [
        value if isinstance(value, str) and value.isascii() else as_input(value, f"{name}[{index}]")
        for index, value in enumerate(as_list(values, name))
    ]


def as_batch(values: Any) -> list[Input]:
    """Inputs for a model, where one text is a batch of one, and two texts in a tuple could be read two ways."""
    if isinstance(values, tuple) and len(values) == 2 and all(isinstance(value, str) for value in values):
        raise ValueError("two texts in a tuple are ambiguous: pass [(a, b)] for a pair, or [a, b] for two texts")
    inputs = as_inputs([values] if isinstance(values, str) else values)
    for index, item in enumerate(inputs):
        if (length := len(item) if isinstance(item, str) else max(map(len, item))) > MAX_MODEL_TEXT_LENGTH:
            raise ValueError(
                f"texts[{index}] has {length:,} characters, and a text for a model may have "
                f"{MAX_MODEL_TEXT_LENGTH:,}: cut it or split it"
            )
    return inputs


def map_texts(convert: Callable[[tuple[str, ...]], list[str]], values: Any) -> Any:
    """Convert a text, or a collection of texts and pairs, in one call, and keep its shape."""
    if isinstance(values, str):
        return convert((as_text(values, "the text"),))[0]
    inputs: list[Any] = as_inputs(values)
    if tuple not in set(map(type, inputs)):
        return convert(tuple(inputs))
    converted = iter(convert(tuple(part for item in inputs for part in parts_of(item))))
    return [from_parts([next(converted) for _ in parts_of(item)]) for item in inputs]


def as_whole_number(value: Any, name: str, least: int) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__") or operator.index(value) < least:
        raise ValueError(f"{name} must be a whole number, {least} or more, not {value!r}")
    return operator.index(value)


def as_budget(value: Any) -> int | None:
    return None if value is None else as_whole_number(value, "budget", 0)


def magnitude(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not 0 <= float(value) <= _LARGEST_FLOAT32:
        raise ValueError(f"{name} must be a finite number, zero or more, not {value!r}")
    return float(value)


def one_of(name: str, value: object, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def length_of(item: Input) -> int:
    return len(item) if isinstance(item, str) else sum(map(len, item))


def spread(inputs: list[Input], count: int) -> list[Input]:
    """Up to `count` of the inputs, evenly spaced."""
    return [inputs[index] for index in sorted({step * len(inputs) // count for step in range(count)})]


def digest(items: Iterable[Any]) -> str:
    hashed = hashlib.sha256()
    for item in items:
        hashed.update(json.dumps(item).encode())
    return hashed.hexdigest()
