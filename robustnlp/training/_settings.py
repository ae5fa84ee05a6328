"""The settings that every method shares, checked once."""

import math
import numbers
from dataclasses import dataclass
from typing import Literal

Norm = Literal["l2", "linf"]

_LARGEST_FLOAT32 = 3.4e38


def magnitude(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not 0 <= float(value) <= _LARGEST_FLOAT32:
        raise ValueError(f"{name} must be a finite number, zero or more, not {value!r}")
    return float(value)


def one_of(name: str, value: object, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


@dataclass(frozen=True)
class AscentRule:
    """How a perturbation starts, moves and is bounded. An infinite radius is no projection."""

    step_size: float
    init: float
    radius: float
    norm: Norm

    @classmethod
    def checked(cls, step_size: float, init: float, radius: float | None, norm: Norm) -> "AscentRule":
        one_of("norm", norm, ("l2", "linf"))
        bound = math.inf if radius is None or radius == math.inf else magnitude("radius", radius)
        return cls(magnitude("step_size", step_size), magnitude("init", init), bound, norm)
