"""Characters that pass for others."""

import dataclasses
from random import Random
from typing import Any, NoReturn

from robustnlp._texts import Input, as_text
from robustnlp.surfaces._disguise_table import fold_for
from robustnlp.surfaces._fold import Fold
from robustnlp.surfaces._languages import as_language, name_of
from robustnlp.surfaces._layers import LayerThreat, check_inner
from robustnlp.surfaces._matching import Target
from robustnlp.surfaces._surface import Surface, Threat, Unextendable
from robustnlp.surfaces._typos import Verbatim

_SAMPLED_SHARE = 0.3
_INVISIBLE_SHARE = 0.2


@dataclasses.dataclass(frozen=True)
class Disguises(Unextendable, Surface):
    """Any number of look-alike letters, accents, changes of case or font, and invisible characters.

    A disguise of a text is any text with the same `fold`. `sample` disguises about three characters in ten.

    Args:
        surface: Another attack, which is made first. A budget limits that one, and never the disguises.
        language: Whose letters are told apart. None means English. `Encoder.build` makes a copy in its own
            language, which is the encoder's `surface`.
    """

    surface: Surface | None = None
    language: str | None = dataclasses.field(default=None, kw_only=True)
    # The fold of the encoder's file that this was read from. Unicode's data changes, and a stored encoder must not.
    _stored: Fold | None = dataclasses.field(default=None, kw_only=True, repr=False, compare=False)

    def __post_init__(self) -> None:
        if self.language is not None:
            as_language(self.language)
        check_inner(self, self.surface)
        for name in ("split", "edit_links"):
            object.__setattr__(self, name, getattr(self.surface or Verbatim(), name))

    def fold(self, text: str) -> str:
        """The text without its disguises, in lower case."""
        return DisguiseThreat(self).fold.apply([as_text(text, "the text")])[0]

    @property
    def description(self) -> str:
        disguises = (
            f"any number of disguises of {name_of(self.language or 'en')} letters (look-alikes, accents, case or "
            "font) and of invisible characters."
        )
        if self.surface is None:
            return disguises
        return f"first, {self.surface.description} Then, outside any budget, {disguises}"

    def spans(self, text: str) -> list[tuple[int, int]]:
        return (self.surface or Verbatim()).spans(text)

    def spellings(self, word: str) -> NoReturn:
        raise ValueError("a word has too many spellings to list, as disguises have no end: use sample or allows")

    def count(self, text: Input) -> NoReturn:
        raise ValueError("disguises cannot be counted, as invisible characters can be added without end")

    def _threat(self) -> Threat:
        return DisguiseThreat(self)


class DisguiseThreat(LayerThreat):
    surface: Disguises

    @property
    def fold(self) -> Fold:
        return self.surface._stored or fold_for(self.surface.language or "en")

    @property
    def has_older_tables(self) -> bool:
        return self.fold != fold_for(self.surface.language or "en")

    def costs_at_most(self, text: Input, candidate: Input, budget: int | None) -> bool:
        return self.inner.costs_at_most(text, candidate, budget) or super().costs_at_most(text, candidate, budget)

    def tables(self) -> list[Any]:
        return [self.fold.entries.hex(), self.fold.pairs.hex()]

    def cost(self, text: str, candidate: str) -> int | None:
        if self.surface.fold(text) == self.surface.fold(candidate):
            return 0
        return None if self.surface.surface is None else self.inner.cost_towards(text, Target(candidate, self.fold))

    def padded_cost(self, text: str, candidate: str) -> int | None:
        target = Target(candidate, self.fold, padded=True)
        return 0 if text in candidate else self.inner.cost_towards(text, target)

    def sample(self, texts: tuple[str, ...], seed: int) -> list[str]:
        generator = Random(seed)
        return [self.free_changes(text, _SAMPLED_SHARE, generator) for text in self.inner.sample(texts, seed)]

    def free_changes(self, text: str, share: float, generator: Random) -> str:
        fold, pieces = self.fold, []
        for character in text:
            if character not in fold.marks and not character.isspace() and generator.random() < share:
                forms = fold.look_alikes.get(fold.images.get(character, character))
                if forms and generator.random() >= _INVISIBLE_SHARE:
                    character = generator.choice(forms)
                else:
                    character += generator.choice("\u00ad\u200b\u200c\u200d\u2060\ufeff")
            pieces.append(character)
        return "".join(pieces)


def stored_disguises(inner: Surface | None, language: str | None, fold: Fold) -> Disguises:
    """Disguises as an encoder's file defines them."""
    return Disguises(inner, language=language, _stored=fold)
