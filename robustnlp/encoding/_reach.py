"""The encodings that an attacker can reach from one text or pair."""

import abc
import enum
import itertools
import random
import reprlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from robustnlp._texts import Input, from_parts
from robustnlp.encoding._stages import Stages

_DECODED_AT_ONCE = 32


class Gap(enum.Enum):
    """Why members may be missing."""

    TOO_MANY_SPELLINGS = "has a word with too many spellings to try them all"
    TOO_MANY_MEMBERS = "has too many encodings to list"
    TOO_LONG = "is too long for its encodings to be listed"
    OPEN_TO_ANY_CHARACTER = "has too many encodings to list, as the encoder was not built for any character"
    OPEN_TO_DISGUISES = "has endless encodings, as the encoder was not built for these disguises"


class Member(NamedTuple):
    """An encoding, a text that the attacker can type to get it, and the fewest words (or `Edits`) that it takes."""

    encoding: Input
    spelling: Input
    cost: int


class Reach(abc.ABC):
    """The set of encodings: the clean one first, and then by cost.

    The public methods decode them, as `Encoder.encode` does. The private ones do not.
    """

    _gap: tuple[int, Gap] | None = None

    def __init__(self, encoder: Stages, unknown: str) -> None:
        self._decoding, self._ends_in_space = encoder._decoding(unknown), encoder._content.reading.reduces

    def __iter__(self) -> Iterator[Input]:
        return (encoding for encoding, _, _ in self._decoded_choices())

    def __repr__(self) -> str:
        return f"<Reach of {reprlib.repr(self._clean)}>"

    @property
    @abc.abstractmethod
    def count(self) -> int:
        """The number of encodings, which can be astronomical."""

    def members(self) -> Iterator[Member]:
        """Each encoding with a misspelt text that leads to it."""
        return (Member(encoding, self._spelling(choice), cost) for encoding, cost, choice in self._decoded_choices())

    @property
    def _missing(self) -> tuple[int, Gap] | None:
        """The least cost at which members may be missing, and why."""
        return self._gap

    @property
    def _complete(self) -> bool:
        return self._missing is None

    @property
    @abc.abstractmethod
    def _clean(self) -> Input: ...

    @abc.abstractmethod
    def _count(self, budget: int) -> int: ...

    @abc.abstractmethod
    def _choices(self) -> Iterator[tuple[Input, int, Any]]:
        """Each encoding, its cost, and what `_spelling` takes."""

    @abc.abstractmethod
    def _spelling(self, choice: Any) -> Input: ...

    @abc.abstractmethod
    def _draw(self, generator: random.Random) -> Input:
        """A member at random."""

    def _trimmed(self, parts: Sequence[str]) -> Input:
        return from_parts([part.removesuffix(" ") for part in parts] if self._ends_in_space else parts)

    def _decoded_choices(self) -> Iterator[tuple[Input, int, Any]]:
        choices = self._choices()
        while some := list(itertools.islice(choices, _DECODED_AT_ONCE)):
            encodings = [encoding for encoding, _, _ in some]
            decoded = encodings if self._decoding is None else self._decoding.inputs(encodings)
            yield from ((text, cost, choice) for text, (_, cost, choice) in zip(decoded, some, strict=True))
