"""An encoder's content as bytes. docs/encoders.md gives the layout."""

import dataclasses
import hashlib
import json
import os
import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

from robustnlp._files import PathLike
from robustnlp.surfaces._typos import ED1, Permutation, TypoSurface

_MAGIC = b"robustnlp encoder\n"
_VERSION = 1
_PREAMBLE = struct.Struct(f"<{len(_MAGIC)}sII")
_CHECKSUM_BYTES = hashlib.sha256().digest_size
_MAX_HEADER_BYTES = 1 << 20
_MAX_FILE_BYTES = 1 << 31

_SURFACES: dict[str, type[TypoSurface]] = {"ED1": ED1, "Permutation": Permutation}
_SECTIONS = ("characters", "words", "weights", "representatives")
_HEADER_TYPES = {"surface": str, "surface_options": dict, "case": str, "gamma": float, "credit": str, "bytes": list}


@dataclasses.dataclass(frozen=True)
class Content:
    """Everything that an encoder is. The C core checks the arrays when it is given them."""

    surface: TypoSurface
    case: str
    gamma: float
    credit: str
    characters: NDArray[np.int32]
    words: bytes
    weights: NDArray[np.float64]
    representatives: NDArray[np.uint32]


def to_bytes(content: Content) -> bytes:
    sections = [
        content.characters.astype("<i4").tobytes(),
        content.words,
        content.weights.astype("<f8").tobytes(),
        content.representatives.astype("<u4").tobytes(),
    ]
    header = {
        "surface": type(content.surface).__name__,
        "surface_options": dataclasses.asdict(content.surface),
        "case": content.case,
        "gamma": content.gamma,
        "credit": content.credit,
        "bytes": [len(section) for section in sections],
    }
    header_bytes = json.dumps(header, sort_keys=True).encode()
    body = b"".join([_PREAMBLE.pack(_MAGIC, _VERSION, len(header_bytes)), header_bytes, *sections])
    return body + hashlib.sha256(body).digest()


def read_bytes(path: PathLike) -> bytes:
    """The file's bytes, unless its start or its size already shows that it is no encoder."""
    with open(path, "rb") as stream:
        start = stream.read(_PREAMBLE.size)
        _header_length(start)
        if os.fstat(stream.fileno()).st_size > _MAX_FILE_BYTES:
            raise ValueError("it is larger than 2 GiB")
        return start + stream.read()


def from_bytes(data: bytes) -> Content:
    header_length = _header_length(data)
    body = memoryview(data)[:-_CHECKSUM_BYTES]
    if hashlib.sha256(body).digest() != data[-_CHECKSUM_BYTES:]:
        raise ValueError("its checksum is wrong, so it is truncated or damaged")
    position = _PREAMBLE.size + header_length
    header = _parse_header(bytes(body[_PREAMBLE.size : position]))
    if position + sum(header["bytes"]) != len(body):
        raise ValueError("its sections do not add up to its size")
    sections = []
    for length in header["bytes"]:
        sections.append(bytes(body[position : position + length]))
        position += length
    return Content(
        surface=_parse_surface(header["surface"], header["surface_options"]),
        case=header["case"],
        gamma=header["gamma"],
        credit=header["credit"],
        characters=np.frombuffer(sections[0], "<i4"),
        words=sections[1],
        weights=np.frombuffer(sections[2], "<f8"),
        representatives=np.frombuffer(sections[3], "<u4"),
    )


def _header_length(data: bytes) -> int:
    if not _MAGIC.startswith(data[: len(_MAGIC)]):
        raise ValueError("it is not a robustnlp encoder file")
    if len(data) < _PREAMBLE.size:
        raise ValueError("it is empty or truncated")
    _, version, length = _PREAMBLE.unpack_from(data)
    if version > _VERSION:
        raise ValueError(f"it has format version {version}, newer than this robustnlp's {_VERSION}: upgrade robustnlp")
    if version == 0 or length > _MAX_HEADER_BYTES:
        raise ValueError("its header is damaged")
    return int(length)


def _parse_header(text: bytes) -> dict[str, Any]:
    try:
        header: dict[str, Any] = json.loads(text)
    except (ValueError, RecursionError):
        raise ValueError("its header is not JSON") from None
    # A setting that is not understood could change the output, so it is refused rather than passed over.
    if (
        not isinstance(header, dict)
        or {key: type(value) for key, value in header.items()} != _HEADER_TYPES
        or header["case"] not in ("lower", "keep")
        or not 0 <= header["gamma"] <= 1
        or len(header["bytes"]) != len(_SECTIONS)
        or not all(type(length) is int and length >= 0 for length in header["bytes"])
    ):
        raise ValueError("its header is malformed")
    return header


def _parse_surface(name: str, options: dict[str, Any]) -> TypoSurface:
    try:
        surface = _SURFACES[name](**options)
    except (KeyError, TypeError):
        surface = None
    if surface is None or dataclasses.asdict(surface) != options:
        raise ValueError("its surface is malformed")
    return surface
