"""How an encoder that is built for a surface reads a text."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

from robustnlp.surfaces._alphabets import A_TO_Z, KEYBOARD
from robustnlp.surfaces._disguise_table import fold_for, folded_letters
from robustnlp.surfaces._disguises import Disguises
from robustnlp.surfaces._edits import Edits
from robustnlp.surfaces._fold import Fold
from robustnlp.surfaces._substitutions import Substitutions
from robustnlp.surfaces._surface import Surface
from robustnlp.surfaces._typos import ED1, Permutation, TypoSurface, Verbatim


class Reading(NamedTuple):
    """The text is folded, if there is a `fold`. Then `typos` splits it, and says what each string is a typo of."""

    typos: TypoSurface
    fold: Fold | None = None

    @property
    def reduces(self) -> bool:
        return self.fold is not None and bool(self.fold.alphabet)

    @property
    def edits_ends(self) -> bool:
        return isinstance(self.typos, ED1) and (self.typos.edit_first or self.typos.edit_last)

    def prepared(self, texts: Sequence[str]) -> list[str]:
        return list(texts) if self.fold is None else self.fold.apply(texts)


def without_disguises(surface: Surface) -> Surface:
    return surface._inner if isinstance(surface, Disguises) else surface


def check_buildable(surface: Any) -> None:
    inner = surface.surface if isinstance(surface, Disguises) else surface
    if inner is not None and type(inner) not in (ED1, Permutation, Edits, Substitutions):
        raise ValueError(
            f"an encoder is built for ED1, Permutation, Edits, Substitutions or Disguises, not {surface!r}. "
            "Pass other surfaces to certify"
        )


@functools.cache
def _fold_for_edits(language: str) -> Fold:
    return fold_for(language).without_ligatures()


def reading_for(surface: Surface, language: str) -> Reading:
    inner, fold = without_disguises(surface), surface._fold if isinstance(surface, Disguises) else None
    if isinstance(inner, Edits) or (isinstance(inner, ED1) and not inner._writes_small_letters):
        # An attacker who can write more than letters must find only a few characters that make a difference.
        letters = "0" + folded_letters(language)
        reducing = dataclasses.replace(fold or _fold_for_edits(language), alphabet=letters)
        return Reading(ED1("whitespace", edit_first=True, edit_last=True, alphabet=letters), reducing)
    if isinstance(inner, ED1) and inner.alphabet == KEYBOARD:
        return Reading(inner._writing(A_TO_Z), fold)
    if isinstance(inner, TypoSurface):
        return Reading(inner, fold)
    return Reading(Verbatim(inner.split, edit_links=inner.edit_links), fold)
