"""Measuring, sampling and identifying a job's inputs."""

import hashlib
import json
from collections.abc import Iterable
from typing import Any

from robustnlp._texts import Input, parts_of


def length(item: Input) -> int:
    return sum(map(len, parts_of(item)))


def spread(inputs: list[Input], count: int) -> list[Input]:
    """Up to `count` of the inputs, evenly spaced."""
    return [inputs[index] for index in sorted({step * len(inputs) // count for step in range(count)})]


def digest(items: Iterable[Any]) -> str:
    hashed = hashlib.sha256()
    for item in items:
        hashed.update(json.dumps(item).encode())
    return hashed.hexdigest()
