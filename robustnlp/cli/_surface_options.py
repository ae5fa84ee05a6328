"""The flags that say what the attacker may do."""

import argparse
import dataclasses
from typing import Any

from robustnlp.cli._flags import flag
from robustnlp.data._synonyms import read_synonyms
from robustnlp.encoding._reading import without_disguises
from robustnlp.surfaces._disguises import Disguises
from robustnlp.surfaces._edits import Edits
from robustnlp.surfaces._substitutions import Substitutions
from robustnlp.surfaces._surface import Surface
from robustnlp.surfaces._typos import ED1, Permutation, Verbatim

# Each surface, and the flags that it takes.
_SURFACES: dict[str, tuple[type[Surface], tuple[str, ...]]] = {
    "ed1": (ED1, ("split", "edit_links", "edit_first", "edit_last", "alphabet")),
    "permutation": (Permutation, ("split", "edit_links")),
    "edits": (Edits, ("edits", "alphabet")),
    "substitutions": (Substitutions, ("substitutions", "split", "edit_links")),
    "disguises": (Verbatim, ()),
}
_OPTIONS = ("split", "edit_links", "edit_first", "edit_last", "alphabet", "edits", "substitutions")
SURFACE_FLAGS = ("surface", "disguises", *_OPTIONS)


def add_surface_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("the surface", "By default, what the encoder was built for, or ed1.")
    group.add_argument(
        "--surface",
        choices=_SURFACES,
        help="one typo per word; any inner order; edits anywhere; words from a table; or disguises alone",
    )
    group.add_argument(
        "--split", choices=("words", "whitespace"), help="a word is a run of letters (the default), or a token"
    )
    group.add_argument("--edit-links", action="store_true", help="attack links, addresses and @handles too")
    group.add_argument("--edit-first", action="store_true", help="ed1 may edit a word's first character")
    group.add_argument("--edit-last", action="store_true", help="and its last")
    group.add_argument("--alphabet", metavar="any|keyboard|CHARACTERS", help="what ed1 or edits may write")
    group.add_argument("--edits", type=int, metavar="K", help="this many edits anywhere, with any character")
    group.add_argument("--substitutions", metavar="FILE", help="a word, a tab and its substitutes on each line")
    group.add_argument("--disguises", action="store_true", help="and then any look-alike or invisible characters")


def given_surface_flags(arguments: argparse.Namespace) -> dict[str, Any]:
    values = {name: getattr(arguments, name) for name in SURFACE_FLAGS}
    return {name: value for name, value in values.items() if value is not None and value is not False}


def surface_from(arguments: argparse.Namespace, default: Surface) -> Surface:
    """The surface that the flags name, with the default's split; or else the default, with whatever they change."""
    given, inner = given_surface_flags(arguments), without_disguises(default)
    if not given:
        return default
    named = arguments.surface or next((name for name in ("edits", "substitutions") if name in given), None)
    name = named or next(name for name, (kind, _) in _SURFACES.items() if type(inner) is kind)
    kind, takes = _SURFACES[name]
    options = {option: given[option] for option in _OPTIONS if option in given}
    if misfits := [option for option in options if option not in takes]:
        raise ValueError(f"the surface {name} has no {flag(misfits[0])}: leave it out, or set --surface")
    if "split" in takes and not isinstance(inner, Edits):
        options.setdefault("split", inner.split)
        options.setdefault("edit_links", inner.split == options["split"] and inner.edit_links)
    chosen = _with_options(kind, inner if named is None or kind is Substitutions else None, options)
    if not (arguments.disguises or chosen is None or (named is None and isinstance(default, Disguises))):
        return chosen
    return dataclasses.replace(default, surface=chosen) if isinstance(default, Disguises) else Disguises(chosen)


def _with_options(kind: type[Surface], default: Any, options: dict[str, Any]) -> Surface | None:
    if kind is Verbatim:
        return None
    if kind is Substitutions:
        path = options.pop("substitutions", None)
        if path is None and not isinstance(default, Substitutions):
            raise ValueError("--surface substitutions needs a table: give --substitutions FILE")
        table = default._table if path is None else read_synonyms(path, as_surface=True)
        return Substitutions(table, **options)
    if "edits" in options:
        options["k"] = options.pop("edits")
    changed: Surface = dataclasses.replace(default, **options) if type(default) is kind else kind(**options)  # type: ignore[type-var]
    return changed
