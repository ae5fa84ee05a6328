"""The content of an encoder for obfuscations, and its bytes. docs/encoders.md gives the layout."""

import contextlib
import dataclasses
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from robustnlp._container import as_json
from robustnlp._texts import as_text
from robustnlp.encoding import _encoder_file
from robustnlp.encoding._readings import ObfuscationsReading
from robustnlp.encoding.skeletons._tables import Tables
from robustnlp.surfaces._fold import Fold
from robustnlp.surfaces._languages import as_language
from robustnlp.surfaces._skeleton import Skeleton

VERSION = 2
_HEADER_TYPES = {"surface": dict, "language": str, "classes": list, "right_to_left": bool, "credit": str, "bytes": list}
# These follow the fold, its accents, the corpus's digests, the spellings and the fragments.
_ARRAYS = {
    "settings": "<i2",
    "words": "<i2",
    "pairs": "<u4",
    "affinities": "i1",
    "letter_costs": "u1",
    "letter_spellings": "<u2",
    "digits": "u1",
}
# One more section, the table of directions, comes last. The first files have none.
_SECTIONS = 5 + len(_ARRAYS)


@dataclasses.dataclass(frozen=True)
class SkeletonContent:
    reading: ObfuscationsReading
    credit: str
    corpus: NDArray[np.uint64]
    tables: Tables

    case: ClassVar[str] = "lower"
    gamma: ClassVar[float] = 1.0
    chooser: ClassVar[None] = None
    has_own_decoder: ClassVar[bool] = False


def to_bytes(content: SkeletonContent) -> bytes:
    skeleton, tables = content.reading.skeleton, content.tables
    sections = [
        skeleton.fold.entries,
        skeleton.fold.pairs,
        content.corpus.astype("<u8").tobytes(),
        tables.spellings.encode(),
        tables.fragments.encode(),
        *(getattr(tables, name).astype(kind).tobytes() for name, kind in _ARRAYS.items()),
        *filter(None, [skeleton.directions]),
    ]
    return _encoder_file.CONTAINER.pack(VERSION, _header(content.reading) | {"credit": content.credit}, sections)


def from_bytes(data: bytes) -> SkeletonContent:
    header, sections = _encoder_file.CONTAINER.unpack(data)
    directions = sections.pop() if len(sections) > _SECTIONS and sections[-1] else b""
    if {key: type(value) for key, value in header.items()} != _HEADER_TYPES or len(sections) != _SECTIONS:
        raise ValueError("its header is malformed")
    entries, accents, corpus, spellings, fragments, *rest = sections
    try:
        arrays = {name: np.frombuffer(part, kind) for (name, kind), part in zip(_ARRAYS.items(), rest, strict=True)}
        tables = Tables(spellings.decode(), fragments.decode(), **arrays)
    except ValueError:
        raise ValueError("the word finder's tables are malformed") from None
    reading = _parse_reading(header, Fold(entries, accents), directions)
    return SkeletonContent(
        reading, as_text(header["credit"], "its credit"), _encoder_file.parse_digests(corpus), tables
    )


def _header(reading: ObfuscationsReading) -> dict[str, Any]:
    return {
        "surface": reading.record(reading.surface),
        "language": reading.language,
        "classes": list(reading.skeleton.classes),
        "right_to_left": reading.skeleton.right_to_left,
    }


def _parse_reading(header: dict[str, Any], fold: Fold, directions: bytes) -> ObfuscationsReading:
    with contextlib.suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
        classes = tuple(as_text(members, "a class") for members in header["classes"])
        skeleton = Skeleton(fold, classes, header["right_to_left"], directions)
        reading = ObfuscationsReading.stored(header["surface"], as_language(header["language"]), skeleton)
        # A setting that is not understood, or a table of the wrong shape, could change the output.
        if skeleton.native is not None and as_json(header | _header(reading)) == as_json(header):
            return reading
    raise ValueError("its surface, language, fold or classes are malformed")
