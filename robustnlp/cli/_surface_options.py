"""The flags that say what the attacker may do."""

import argparse
import dataclasses
from typing import Any

from robustnlp.cli._checks import flag
from robustnlp.encoding._readings import READINGS
from robustnlp.surfaces._disguises import Disguises
from robustnlp.surfaces._surface import Surface, threat_of


def surface_flags() -> list[str]:
    return ["surface", "disguises", *dict.fromkeys(name for kind in READINGS.values() for name in kind.flags)]


def add_surface_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("the surface", "By default, what the encoder was built for, or ed1.")
    group.add_argument(
        "--surface",
        choices=[name.lower() for name in READINGS],
        help="; ".join(kind.summary for kind in READINGS.values()),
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
    values = {name: getattr(arguments, name) for name in surface_flags()}
    return {name: value for name, value in values.items() if value is not None and value is not False}


def surface_from(arguments: argparse.Namespace, default: Surface) -> Surface:
    """The surface that the flags name, with the default's split; or else the default, with whatever they change."""
    options, inner = given_surface_flags(arguments), threat_of(default).inner
    if not options:
        return default
    adds_disguises, named = options.pop("disguises", False), options.pop("surface", None)
    named = named or next((name for name in ("edits", "substitutions") if name in options), None)
    name = named or type(default if inner.unit is None else inner.surface).__name__.lower()
    kind = {name.lower(): kind for name, kind in READINGS.items()}[name]
    if misfits := [option for option in options if option not in kind.flags]:
        raise ValueError(f"the surface {name} has no {flag(misfits[0])}: leave it out, or set --surface")
    if "split" in kind.flags and inner.unit != "edit":
        options.setdefault("split", inner.surface.split)
    if "edit_links" in kind.flags and inner.unit != "edit":
        options.setdefault("edit_links", inner.surface.split == options["split"] and inner.surface.edit_links)
    chosen: Surface | None = None if name == "disguises" else kind.from_flags(options, inner.surface, named is not None)
    if isinstance(default, Disguises) and (adds_disguises or chosen is None or named is None):
        return dataclasses.replace(default, surface=chosen)
    return Disguises(chosen) if adds_disguises or chosen is None else chosen
