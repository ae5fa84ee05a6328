"""A text-to-text function in front of a model."""

from collections.abc import Callable
from typing import Any

from robustnlp._texts import Input, as_text, map_texts

Corrector = Callable[[str], str]


def checked_corrector(corrector: Any, has_encoder: bool) -> Corrector | None:
    if corrector is None:
        return None
    if not callable(corrector):
        raise ValueError(f"corrector must be a function from a text to a text, not {corrector!r:.60}")
    if has_encoder:
        raise ValueError(
            "a classifier takes an encoder or a corrector, not both, as a certificate would not cover the corrector"
        )
    function: Corrector = corrector
    return function


def corrected(corrector: Corrector, inputs: list[Input]) -> list[Input]:
    def one_by_one(texts: tuple[str, ...]) -> list[str]:
        return [as_text(corrector(text), "what the corrector returned") for text in texts]

    # Our own correctors take whole batches, and read a pair as one sequence.
    together = getattr(corrector, "_correct_inputs", None)
    outputs: list[Input] = together(inputs) if together else map_texts(one_by_one, inputs)
    return outputs


def describe(corrector: Corrector) -> str:
    """Without the address that a default repr has, as a checkpoint compares it from run to run."""
    name = getattr(corrector, "_description", None) or getattr(corrector, "__name__", None)
    return f"the corrector {name or type(corrector).__name__}"
