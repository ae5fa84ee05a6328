"""Any text before and after."""

import dataclasses
from random import Random
from typing import NoReturn

from robustnlp._texts import Input
from robustnlp.surfaces._surface import Surface, Threat, Unextendable, threat_of
from robustnlp.surfaces._typos import Verbatim
from robustnlp.surfaces._word_edits import random_word

_MOST_SAMPLED_WORDS = 20


@dataclasses.dataclass(frozen=True)
class Padding(Unextendable, Surface):
    """Another surface's attack, and then any text, of any length, before and after: the good-word attack.

    Each text of a pair may be padded. `sample` adds up to 20 random words at each end.

    Args:
        surface: The attack that is made first, such as ``Obfuscations(Edits(3))``. A budget limits that attack, and
            never the padding.
    """

    surface: Surface | None = None

    def __post_init__(self) -> None:
        inner = self.surface
        if inner is not None and (not isinstance(inner, Surface) or threat_of(inner).is_padded):
            raise ValueError(f"Padding takes another surface, such as Edits(1), not {inner!r:.80}")
        for name in ("split", "edit_links"):
            object.__setattr__(self, name, getattr(inner or Verbatim(), name))

    @property
    def description(self) -> str:
        if self.surface is None:
            return "any text added before and after."
        padding = "Last, any text added before and after"
        if threat_of(self.surface).skeleton is not None:
            padding += ", as it is shown: direction controls that mix it into the text are not covered"
        return f"{self.surface.description} {padding}."

    def spans(self, text: str) -> list[tuple[int, int]]:
        return (self.surface or Verbatim()).spans(text)

    def spellings(self, word: str) -> NoReturn:
        raise ValueError("padded texts cannot be listed, as the padding has no end: use sample or allows")

    def count(self, text: Input) -> NoReturn:
        raise ValueError("padded texts cannot be counted, as the padding has no end")

    def _threat(self) -> Threat:
        return _PaddingThreat(self)


class _PaddingThreat(Threat):
    surface: Padding
    is_padded = True
    provable_by = (
        "a VoteClassifier that was trained with protect=, where the padding is alone or around Edits, Obfuscations or "
        "both"
    )

    def __init__(self, surface: Padding) -> None:
        super().__init__(surface)
        self.unit = self.unpadded.unit

    @property
    def unpadded(self) -> Threat:
        return threat_of(self.surface.surface or Verbatim())

    @property
    def inner(self) -> Threat:
        return self.unpadded.inner

    def in_language(self, language: str) -> Padding:
        return Padding(self.surface.surface and self.unpadded.in_language(language))

    @property
    def has_older_tables(self) -> bool:
        return self.unpadded.has_older_tables

    def check_budget(self, budget: int | None) -> None:
        self.unpadded.check_budget(budget)

    def most_cost(self, budget: int | None) -> int | None:
        return self.unpadded.most_cost(budget)

    def spans(self, text: str) -> list[tuple[int, int]]:
        return self.unpadded.spans(text)

    def costs_at_most(self, text: Input, candidate: Input, budget: int | None) -> bool:
        return self.unpadded.costs_at_most(text, candidate, budget) or super().costs_at_most(text, candidate, budget)

    def cost(self, text: str, candidate: str) -> int | None:
        return self.unpadded.padded_cost(text, candidate)

    def sample(self, texts: tuple[str, ...], seed: int) -> list[str]:
        generator = Random(seed)

        def words() -> list[str]:
            return [random_word(generator) for _ in range(generator.randint(0, _MOST_SAMPLED_WORDS))]

        # The end of a line closes any override that the text left open.
        return [
            "\n".join(filter(None, (" ".join(words()), text, " ".join(words()))))
            for text in self.unpadded.sample(texts, seed)
        ]
