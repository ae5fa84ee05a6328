"""The flags that say what the attacker may do."""

import argparse
import dataclasses
from typing import Any, cast

from robustnlp.cli._checks import flag
from robustnlp.encoding._readings import READINGS
from robustnlp.surfaces._disguises import Disguises
from robustnlp.surfaces._obfuscations import Obfuscations
from robustnlp.surfaces._padding import Padding
from robustnlp.surfaces._surface import Surface, Threat, threat_of
from robustnlp.surfaces._typos import ED1, Verbatim
from robustnlp.surfaces._word_edits import WordEdits

# Each may be given alone, or around another surface.
_LAYERS: dict[str, Any] = {"disguises": Disguises, "obfuscations": Obfuscations}


def surface_flags() -> list[str]:
    of_readings = dict.fromkeys(name for kind in READINGS.values() for name in kind.flags)
    return ["surface", *_LAYERS, "read_as", "word_edits", "padding", *of_readings]


def add_surface_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("the surface", "By default, what the encoder was built for, or ed1.")
    group.add_argument(
        "--surface",
        choices=[*(name.lower() for name in READINGS), "padding"],
        help="; ".join([*(kind.summary for kind in READINGS.values()), "padding: only any text before and after"]),
    )
    group.add_argument(
        "--split", choices=("words", "whitespace"), help="a word is a run of letters (the default), or a token"
    )
    group.add_argument("--edit-links", action="store_true", help="attack links, addresses and @handles too")
    group.add_argument("--edit-first", action="store_true", help="ed1 may edit a word's first character")
    group.add_argument("--edit-last", action="store_true", help="and its last")
    group.add_argument("--alphabet", metavar="any|keyboard|CHARACTERS", help="what ed1 or edits may write")
    group.add_argument("--edits", type=int, metavar="K", help="this many edits anywhere, with any character")
    group.add_argument("--word-edits", type=int, metavar="K", help="this many words inserted, deleted or replaced")
    group.add_argument("--padding", action="store_true", help="and last, any text before and after")
    group.add_argument("--substitutions", metavar="FILE", help="a word, a tab and its substitutes on each line")
    group.add_argument("--disguises", action="store_true", help="and then any look-alike or invisible characters")
    group.add_argument("--obfuscations", action="store_true", help="and then any leetspeak, spacing or repeats")
    group.add_argument(
        "--read-as",
        action="append",
        metavar="LETTER=CHARACTERS",
        help="a row of the obfuscations' table, as b=8; with no letter, characters to drop. It may be repeated",
    )


def given_surface_flags(arguments: argparse.Namespace) -> dict[str, Any]:
    values = {name: getattr(arguments, name) for name in surface_flags()}
    return {name: value for name, value in values.items() if value is not None and value is not False}


def surface_from(arguments: argparse.Namespace, default: Surface) -> Surface:
    """The surface that the flags name, with the default's split; or else the default, with whatever they change."""
    options, threat = given_surface_flags(arguments), threat_of(default)
    if not options:
        return default
    if options.get("surface") == "padding":
        if len(options.keys() - {"padding"}) > 1:
            raise ValueError("--surface padding is padding alone: to add it to another surface, give --padding")
        return Padding()
    names_another = bool(options.keys() & {"surface", "edits", "substitutions", "word_edits"})
    is_padded = options.pop("padding", False) or (threat.is_padded and not names_another)
    if "word_edits" in options:
        surface: Surface = WordEdits(options.pop("word_edits"))
        if options:
            raise ValueError(f"--word-edits writes any words, and has no {flag(next(iter(options)))}: leave it out")
    elif options:
        surface = _unpadded(options, ED1() if threat.unit == "word edit" else threat.unpadded.surface)
    else:
        surface = threat.unpadded.surface
    return Padding(None if surface == Verbatim() else surface) if is_padded else surface


def _unpadded(options: dict[str, Any], default: Surface) -> Surface:
    threat = threat_of(default)
    named, read_as = options.pop("surface", None), options.pop("read_as", None)
    layers = {name for name in _LAYERS if options.pop(name, False) or named == name}
    layers |= {"obfuscations"} if read_as else set()
    if len(layers) > 1:
        raise ValueError("obfuscations take in look-alikes already: leave disguises out")
    is_alone, named = named in _LAYERS, None if named in _LAYERS else named
    named = named or next((name for name in ("edits", "substitutions") if name in options), None)
    chosen = None
    if named is not None or not (is_alone or threat.inner.unit is None):
        chosen = _inner_surface(options, threat.inner, named)
    own_layer = None if threat.inner is threat else type(default).__name__.lower()
    layer = layers.pop() if layers else own_layer if named is None else None
    if layer is None:
        if chosen is None:
            raise ValueError(f"{flag(next(iter(options)))} is a setting of a surface: name one with --surface")
        return chosen
    if chosen is None and options:
        raise ValueError(f"the surface {layer} has no {flag(next(iter(options)))}: leave it out, or set --surface")
    changes: dict[str, Any] = {"surface": chosen}
    if read_as:
        changes |= {"classes": _classes(read_as), "_stored": None}
    outer: Any = default if layer == own_layer else _LAYERS[layer]()
    return cast(Surface, dataclasses.replace(outer, **changes))


def _inner_surface(options: dict[str, Any], default: Threat, named: str | None) -> Surface:
    name = named or type(default.surface).__name__.lower()
    kind = {name.lower(): kind for name, kind in READINGS.items()}[name]
    if misfits := [option for option in options if option not in kind.flags]:
        raise ValueError(f"the surface {name} has no {flag(misfits[0])}: leave it out, or set --surface")
    if "split" in kind.flags and default.unit != "edit":
        options.setdefault("split", default.surface.split)
    if "edit_links" in kind.flags and default.unit != "edit":
        options.setdefault("edit_links", default.surface.split == options["split"] and default.surface.edit_links)
    return cast(Surface, kind.from_flags(options, default.surface, named is not None))


def _classes(rows: list[str]) -> dict[str, str]:
    classes = {}
    for row in rows:
        if "=" not in row[:2]:
            raise ValueError(f"--read-as takes a letter, = and the characters that are read as it, as b=8, not {row!r}")
        letter, _, characters = row.partition("=")
        classes[letter] = characters
    return classes
