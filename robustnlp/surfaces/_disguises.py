"""Characters that pass for others."""

import dataclasses
import random
from typing import NoReturn, Self

from robustnlp._texts import Input, as_text
from robustnlp.surfaces._disguise_table import fold_for, folded_letters
from robustnlp.surfaces._fold import Fold
from robustnlp.surfaces._languages import as_language, name_of
from robustnlp.surfaces._surface import Surface, Unextendable
from robustnlp.surfaces._typos import ED1, Verbatim

_SAMPLED_SHARE = 0.3
_INVISIBLE_SHARE = 0.2


@dataclasses.dataclass(frozen=True)
class Disguises(Unextendable, Surface):
    """Any number of look-alike letters, accents, changes of case or font, and invisible characters.

    A disguise of a text is any text with the same `fold`. `sample` disguises about three characters in ten.

    Args:
        surface: Another attack, which is made first. A budget limits that one, and never the disguises.
        language: Whose letters are told apart. With None, `Encoder.build` and `certify` use the encoder's, and
            everything else English.
    """

    surface: Surface | None = None
    language: str | None = dataclasses.field(default=None, kw_only=True)
    # That of the encoder's file that this came from, as Unicode's data changes.
    _stored: Fold | None = dataclasses.field(default=None, kw_only=True, repr=False, compare=False)

    def __post_init__(self) -> None:
        if self.language is not None:
            as_language(self.language)
        if self.surface is not None and (not isinstance(self.surface, Surface) or isinstance(self.surface, Disguises)):
            raise ValueError(f"Disguises takes another surface, such as Edits(1), not {self.surface!r}")
        for name in ("split", "edit_links", "_unit"):
            object.__setattr__(self, name, getattr(self._inner, name))

    def fold(self, text: str) -> str:
        """The text without its disguises, in lower case."""
        return self._fold.apply([as_text(text, "the text")])[0]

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
        return self._inner.spans(text)

    def spellings(self, word: str) -> NoReturn:
        raise ValueError("a word has too many spellings to list, as disguises have no end: use sample or allows")

    def count(self, text: Input) -> NoReturn:
        raise ValueError("disguises cannot be counted, as invisible characters can be added without end")

    @property
    def _inner(self) -> Surface:
        return Verbatim() if self.surface is None else self.surface

    @property
    def _fold(self) -> Fold:
        return self._stored or fold_for(self.language or "en")

    def _in_language(self, language: str) -> Self:
        inner = self.surface and self.surface._in_language(language)
        if isinstance(inner, ED1) and inner is not self.surface:
            # ß folds to two letters, so one typo with it would turn any word into an unknown one.
            inner = inner._writing(folded_letters(language))
        return dataclasses.replace(self._of(language), surface=inner)

    def _of(self, language: str) -> Self:
        if self.language is not None or language == "en":
            return self
        return dataclasses.replace(self, language=language, _stored=None)

    def _check_budget(self, budget: int | None) -> None:
        self._inner._check_budget(budget)

    def _most_cost(self, budget: int | None) -> int | None:
        return self._inner._most_cost(budget)

    def _costs_at_most(self, text: Input, candidate: Input, budget: int | None) -> bool:
        return self._inner._costs_at_most(text, candidate, budget) or super()._costs_at_most(text, candidate, budget)

    def _fewest_respelt(self, text: str, candidate: str) -> int | None:
        if self.fold(text) == self.fold(candidate):
            return 0
        return None if self.surface is None else self.surface._fewest_under_fold(text, candidate, self._fold)

    def _sample(self, texts: tuple[str, ...], seed: int) -> list[str]:
        generator = random.Random(seed)
        return [self._disguised(text, _SAMPLED_SHARE, generator) for text in self._inner._sample(texts, seed)]

    def _disguised(self, text: str, share: float, generator: random.Random) -> str:
        fold, pieces = self._fold, []
        for character in text:
            if character not in fold.marks and not character.isspace() and generator.random() < share:
                forms = fold.look_alikes.get(fold.images.get(character, character))
                if forms and generator.random() >= _INVISIBLE_SHARE:
                    character = generator.choice(forms)
                else:
                    character += generator.choice("\u00ad\u200b\u200c\u200d\u2060\ufeff")
            pieces.append(character)
        return "".join(pieces)
