"""Surfaces as an encoder's file holds them."""

import dataclasses
import json
from typing import Any

from robustnlp.encoding._reading import Reading, check_buildable
from robustnlp.surfaces._disguises import Disguises
from robustnlp.surfaces._edits import Edits
from robustnlp.surfaces._fold import Fold
from robustnlp.surfaces._languages import as_language
from robustnlp.surfaces._substitutions import Substitutions
from robustnlp.surfaces._surface import Surface
from robustnlp.surfaces._typos import ED1, Permutation, TypoSurface, Verbatim

_TYPOS: dict[str, type[TypoSurface]] = {"ED1": ED1, "Permutation": Permutation, "Verbatim": Verbatim}
_ONLY_IF_SET = ("edit_first", "edit_last")


def typo_options(surface: TypoSurface) -> dict[str, Any]:
    return {name: value for name, value in dataclasses.asdict(surface).items() if value or name not in _ONLY_IF_SET}


def parse_typos(name: str, options: dict[str, Any]) -> TypoSurface:
    try:
        surface = _TYPOS[name](**options)
    except (KeyError, TypeError):
        surface = None
    if surface is None or typo_options(surface) != options:
        raise ValueError("its surface is malformed")
    return surface


def to_sections(surface: Surface, language: str, fold: Fold | None) -> list[bytes]:
    purpose = {"surface": _described(surface), "language": language, "alphabet": fold and fold.alphabet}
    tables = [b"", b""] if fold is None else [fold.entries, fold.pairs]
    return [json.dumps(purpose, sort_keys=True).encode(), *tables]


def from_sections(sections: list[bytes], typos: TypoSurface) -> tuple[Surface, str, Reading]:
    try:
        purpose = json.loads(sections[0])
        fold = None if purpose["alphabet"] is None else Fold(sections[1], sections[2], purpose["alphabet"])
        surface, language = _parsed(purpose["surface"], fold), as_language(purpose["language"])
        check_buildable(surface)
        # A setting that is not understood, or a table of the wrong shape, could change the output.
        is_sound = to_sections(surface, language, fold) == sections and (fold is None or fold.native is not None)
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        is_sound = False
    if not is_sound:
        raise ValueError("its surface, language or fold is malformed")
    return surface, language, Reading(typos, fold)


def _described(surface: Surface) -> list[Any]:
    options: dict[str, Any]
    if isinstance(surface, Disguises):
        options = {"surface": surface.surface and _described(surface.surface), "language": surface.language}
    elif isinstance(surface, Substitutions):
        options = {"table": surface._table, "split": surface.split, "edit_links": surface.edit_links}
    elif isinstance(surface, Edits):
        options = dataclasses.asdict(surface)
    else:
        assert isinstance(surface, TypoSurface)
        options = typo_options(surface)
    return [type(surface).__name__, options]


def _parsed(described: list[Any], fold: Fold | None) -> Surface:
    name, options = described
    if name == "Disguises":
        if fold is None:
            raise ValueError("no fold")
        inner = options["surface"] and _parsed(options["surface"], fold)
        return Disguises(inner, language=options["language"], _stored=dataclasses.replace(fold, alphabet=""))
    if name == "Substitutions":
        return Substitutions(**options)
    return Edits(**options) if name == "Edits" else parse_typos(name, options)
