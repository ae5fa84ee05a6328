"""A surface, its reading, and nothing else: all that a new surface needs."""

import dataclasses
import itertools

from robustnlp.encoding._readings import Reading
from robustnlp.surfaces._fold import Fold
from robustnlp.surfaces._surface import Surface
from robustnlp.surfaces._typos import Verbatim


@dataclasses.dataclass(frozen=True)
class Zeros(Surface):
    """Any letter o may be written as a zero."""

    split: str = "words"

    def spellings(self, word):
        return map("".join, itertools.product(*("o0" if letter == "o" else letter for letter in word)))


class ZerosReading(Reading, surface=Zeros):
    summary = "zeros for the letter o"
    flags = ("split",)

    @classmethod
    def of(cls, surface, language, fold=None):
        return cls(surface, language, Verbatim(surface.split), fold or Fold.of({"0": "o"}, {}))
