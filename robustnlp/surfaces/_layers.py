"""What disguises and obfuscations share: another attack is made first, and then any number of changes that are free."""

import dataclasses
from typing import Any

from robustnlp._once import cached_property
from robustnlp.surfaces._disguise_table import folded_letters
from robustnlp.surfaces._surface import Surface, Threat, threat_of
from robustnlp.surfaces._typos import Verbatim


class LayerThreat(Threat):
    """Its surface is a dataclass with the fields `surface`, `language` and `_stored`."""

    surface: Any

    def __init__(self, surface: Any) -> None:
        super().__init__(surface)
        self.unit = self.inner.unit
        # An edit and then a disguise may take two edits to undo: "fx" becomes "fi", and then the ligature "ﬁ".
        self.is_symmetric = surface.surface is None

    @cached_property
    def inner(self) -> Threat:
        return threat_of(self.surface.surface or Verbatim())

    def in_language(self, language: str) -> Any:
        inner = self.surface.surface and self.inner.in_language(language)
        if inner is not None and inner is not self.surface.surface:
            # ß folds to two letters, so one typo with it would turn any word into an unknown one.
            inner = threat_of(inner).writing(folded_letters(language))
        if self.surface.language is not None or language == "en":
            return dataclasses.replace(self.surface, surface=inner)
        return dataclasses.replace(self.surface, surface=inner, language=language, _stored=None)

    def check_budget(self, budget: int | None) -> None:
        self.inner.check_budget(budget)

    def most_cost(self, budget: int | None) -> int | None:
        return self.inner.most_cost(budget)


def check_inner(layer: Surface, inner: Any) -> None:
    if inner is not None and (not isinstance(inner, Surface) or (threat := threat_of(inner)).inner is not threat):
        raise ValueError(f"{type(layer).__name__} takes another surface, such as Edits(1), not {inner!r:.80}")
    if inner is not None and threat_of(inner).provable_by is not None:
        raise ValueError(f"{type(layer).__name__} cannot be put around {inner!r:.80}, which writes any words already")
