"""Votes as bytes. docs/votes.md gives the layout."""

import os
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from robustnlp._container import Container
from robustnlp._files import PathLike, replacing
from robustnlp.models.votes._piece_votes import PieceVotes
from robustnlp.models.votes._votes import Votes
from robustnlp.models.votes._word_votes import WordVotes
from robustnlp.surfaces._alphabets import character_table, spaces_of
from robustnlp.surfaces._edits import Edits
from robustnlp.surfaces._fold import Fold
from robustnlp.surfaces._obfuscations import stored_obfuscations
from robustnlp.surfaces._padding import Padding
from robustnlp.surfaces._skeleton import Skeleton
from robustnlp.surfaces._surface import Surface, threat_of
from robustnlp.surfaces._word_edits import WordEdits

NAME_IN_FOLDER = "robustnlp.votes"
# Version 2 is one-sided votes with a drift, negative votes and a table of directions. Words' votes are still version 1.
_CONTAINER = Container("votes", 2)


class _Obfuscations(msgspec.Struct, forbid_unknown_fields=True):
    language: str | None
    classes: dict[str, str] | None


class _Surface(msgspec.Struct, forbid_unknown_fields=True):
    word_edits: int | None
    edits: tuple[int, str] | None
    obfuscations: _Obfuscations | None
    padding: bool


class _OneSided(msgspec.Struct, forbid_unknown_fields=True):
    protect: Annotated[int, msgspec.Meta(ge=0, le=1)]
    letters: tuple[str, ...]
    right_to_left: bool
    drift: Annotated[int, msgspec.Meta(ge=0, lt=2**15)] = 0


class _Header(msgspec.Struct, forbid_unknown_fields=True):
    classes: tuple[str, ...]
    biases: tuple[Annotated[int, msgspec.Meta(ge=-(2**48), le=2**48)], ...]
    surface: _Surface
    one_sided: _OneSided | None


def file_at(path: PathLike) -> Path:
    return Path(path, NAME_IN_FOLDER) if os.path.isdir(path) else Path(path)


def holds_votes(path: PathLike) -> bool:
    if not os.path.isfile(file := file_at(path)):
        return False
    with open(file, "rb") as stream:
        return file.name == NAME_IN_FOLDER or stream.read(len(_CONTAINER.magic)) == _CONTAINER.magic


def save(votes: Votes, path: PathLike) -> None:
    data = _to_bytes(votes)
    with replacing(file_at(path)) as stream:
        stream.write(data)


def load(path: PathLike) -> Votes:
    try:
        return _from_bytes(_CONTAINER.read(file_at(path)))
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{file_at(path)} cannot be read as a VoteClassifier's file: {error}") from None


def _to_bytes(votes: Votes) -> bytes:
    one_sided = None
    if isinstance(votes, PieceVotes):
        skeleton = votes.skeleton
        one_sided = _OneSided(votes.protect, skeleton.classes, skeleton.right_to_left, votes.drift)
        sections = [_lines(votes.pieces), votes.votes.astype("<i2").tobytes(), skeleton.fold.entries]
        sections += [skeleton.fold.pairs, skeleton.directions]
    else:
        assert isinstance(votes, WordVotes)
        sections = [_lines(votes.words), votes.votes.astype("<i2").tobytes(), votes.characters.astype("<i4").tobytes()]
    header = _Header(votes.classes, votes.biases, _record(votes.surface), one_sided)
    return _CONTAINER.pack(1 if one_sided is None else 2, msgspec.to_builtins(header), sections)


def _from_bytes(data: bytes) -> Votes:
    fields, sections = _CONTAINER.unpack(data)
    del fields["bytes"]
    try:
        header = msgspec.convert(fields, _Header)
    except (ValueError, msgspec.ValidationError) as error:
        raise ValueError(f"its header is malformed ({error!s:.100})") from None
    if header.one_sided is not None and _CONTAINER.version_of(data) == 1:
        sections.append(b"")
    if len(sections) != (3 if header.one_sided is None else 5):
        raise ValueError("it has the wrong number of sections")
    count = len(header.classes)
    if not 2 <= count == len(set(header.classes)) == len(header.biases) or (header.one_sided and count != 2):
        raise ValueError("its classes are malformed")
    votes = _votes(header, sections)
    votes.totals(("",))  # The C core checks the tables.
    if not votes.covers(threat_of(votes.surface)):
        raise ValueError("its surface is not one for its kind of votes")
    return votes


def _votes(header: _Header, sections: list[bytes]) -> Votes:
    voters = tuple(sections[0].decode().split("\n")) if sections[0] else ()
    common: dict[str, Any] = {"classes": header.classes, "biases": header.biases}
    if (one_sided := header.one_sided) is not None:
        if not all(one_sided.letters) or len(sections[2]) % 16 or len(sections[3]) % 12:
            raise ValueError("its skeleton is malformed")
        skeleton = Skeleton(Fold(sections[2], sections[3]), one_sided.letters, one_sided.right_to_left, sections[4])
        skeleton.apply([""])
        surface, weights = _surface(header.surface, skeleton), _array(sections[1], "<i2", len(voters))
        return PieceVotes(
            **common,
            drift=one_sided.drift,
            surface=surface,
            protect=one_sided.protect,
            pieces=voters,
            votes=weights,
            skeleton=skeleton,
        )
    characters = _array(sections[2], "<i4", len(sections[2]) // 16 * 4)
    if spaces_of(characters) != spaces_of(character_table()):
        raise ValueError("its words end at other spaces than the attacker's do")
    rows = _array(sections[1], "<i2", len(voters) * len(header.classes)).reshape(-1, len(header.classes))
    return WordVotes(**common, surface=_surface(header.surface, None), words=voters, votes=rows, characters=characters)


def _lines(voters: tuple[str, ...]) -> bytes:
    return "\n".join(voters).encode()


def _array(section: bytes, kind: str, count: int) -> NDArray[Any]:
    if len(section) != count * np.dtype(kind).itemsize:
        raise ValueError("one of its tables has the wrong size")
    return np.frombuffer(section, kind).astype(kind[1:])


def _record(surface: Surface) -> _Surface:
    threat = threat_of(surface)
    inner: Any = threat.inner.surface
    layer: Any = threat.unpadded.surface
    return _Surface(
        word_edits=inner.k if threat.unit == "word edit" else None,
        edits=(inner.k, inner.alphabet) if threat.unit == "edit" else None,
        obfuscations=None if threat.unpadded.skeleton is None else _Obfuscations(layer.language, layer.classes),
        padding=threat.is_padded,
    )


def _surface(record: _Surface, skeleton: Skeleton | None) -> Surface:
    surface: Surface | None = None if record.word_edits is None else WordEdits(record.word_edits)
    if record.edits is not None:
        surface = Edits(record.edits[0], alphabet=record.edits[1])
    if record.obfuscations is not None and skeleton is not None:
        surface = stored_obfuscations(surface, record.obfuscations.language, record.obfuscations.classes, skeleton)
    if record.padding:
        surface = Padding(surface)
    if surface is None or _record(surface) != record:
        raise ValueError("its surface is malformed")
    return surface
