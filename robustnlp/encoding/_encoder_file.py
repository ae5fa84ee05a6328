"""An encoder's content as bytes. docs/encoders.md gives the layout."""

import contextlib
import dataclasses
import json
from typing import Any

import numpy as np
from numpy.typing import NDArray

from robustnlp._container import Container
from robustnlp._quiet import needing_packages
from robustnlp._texts import as_text
from robustnlp.encoding._orthography import Orthography
from robustnlp.encoding._readings import Reading, reading_type, surface_from_record, surface_record
from robustnlp.encoding.decoders._decoder import Decoder
from robustnlp.encoding.decoders._ngram import Counts, Smoothing
from robustnlp.surfaces._fold import Fold
from robustnlp.surfaces._languages import as_language
from robustnlp.surfaces._typos import ED1, Permutation, TypoSurface, Verbatim

_VERSION = 1
# Version 2 is an encoder for obfuscations. An encoder is written in the oldest version that can hold it.
_WITH_ORTHOGRAPHY, _WITH_ENDS = 3, 4
CONTAINER = Container("encoder", _WITH_ENDS)

_TYPOS: dict[str, type[TypoSurface]] = {"ED1": ED1, "Permutation": Permutation, "Verbatim": Verbatim}
_SECTIONS = ("characters", "words", "weights", "representatives")
_HEADER_TYPES = {"surface": str, "surface_options": dict, "case": str, "gamma": float, "credit": str, "bytes": list}
# A file has these too, unless the encoder has no corpus, no decoder and no vectors.
_FURTHER_SECTIONS = ("corpus", "priors", "bigrams")
_FURTHER_HEADER_TYPES = {"vectors": bool, "smoothing": dict, "confidence": float, "language_model": dict}
# The dicts are empty if the encoder reads words as they are typed, or decodes a pair's texts apart.
_NEWER_HEADER_TYPES: dict[int, dict[str, type]] = {
    _WITH_ORTHOGRAPHY: {"orthography": dict, "pairs": dict},
    _WITH_ENDS: {"orthography": dict, "pairs": dict, "ends": bool},
}
# These follow if the language is not English, or if the header's typos are not the surface that it was built for.
_PURPOSE_SECTIONS = ("purpose", "fold", "accents")
_MORE_SECTIONS = (len(_FURTHER_SECTIONS), len(_FURTHER_SECTIONS) + len(_PURPOSE_SECTIONS))


@dataclasses.dataclass(frozen=True)
class Content:
    """Everything that an encoder is. The C core checks the arrays when it is given them."""

    reading: Reading
    case: str
    gamma: float
    credit: str
    characters: NDArray[np.int32]
    words: bytes
    weights: NDArray[np.float64]
    representatives: NDArray[np.uint32]
    corpus: NDArray[np.uint64]
    counts: Counts | None
    chooser: Decoder | None
    used_vectors: bool = False
    orthography: Orthography | None = None
    ends: bool = False

    @property
    def has_own_decoder(self) -> bool:
        return self.chooser is not None and self.chooser._stored() is None


def to_bytes(content: Content) -> bytes:
    """A decoder of the user's own is left out."""
    sections = [
        content.characters.astype("<i4").tobytes(),
        content.words,
        content.weights.astype("<f8").tobytes(),
        content.representatives.astype("<u4").tobytes(),
    ]
    header: dict[str, Any] = {
        "surface": type(content.reading.typos).__name__,
        "surface_options": Reading.record(content.reading.typos),
        "case": content.case,
        "gamma": content.gamma,
        "credit": content.credit,
    }
    has_purpose = content.reading.language != "en" or content.reading.surface != content.reading.typos
    if (counts := content.counts) is not None or len(content.corpus) or content.used_vectors or has_purpose:
        sections += [
            content.corpus.astype("<u8").tobytes(),
            b"" if counts is None else counts.priors.astype("<f4").tobytes(),
            b"" if counts is None else counts.bigrams.astype("<u4").tobytes(),
        ]
        header["vectors"] = content.used_vectors
        header["smoothing"] = {} if counts is None else counts.smoothing._asdict()
        header["confidence"] = 0.0 if counts is None else counts.confidence
        header["language_model"] = (content.chooser and content.chooser._stored()) or {}
    if has_purpose:
        sections += _purpose_sections(content.reading)
    pairs = {} if counts is None or counts.pair_confidence is None else _together(counts.pair_confidence)
    if content.orthography is None and not pairs and not content.ends:
        return CONTAINER.pack(_VERSION, header, sections)
    header |= {"orthography": {} if content.orthography is None else content.orthography.record(), "pairs": pairs}
    if content.ends:
        return CONTAINER.pack(_WITH_ENDS, header | {"ends": True}, sections)
    return CONTAINER.pack(_WITH_ORTHOGRAPHY, header, sections)


def _together(confidence: float) -> dict[str, Any]:
    return {"decoded": "together", "confidence": confidence}


def from_bytes(data: bytes) -> Content:
    header, sections = CONTAINER.unpack(data)
    _check_header(header, _NEWER_HEADER_TYPES.get(CONTAINER.version_of(data), {}))
    corpus, priors, bigrams, *purpose = sections[len(_SECTIONS) :] or (b"", b"", b"")
    typos = _parse_typos(header["surface"], header["surface_options"])
    reading = _parse_purpose(purpose, typos) if purpose else reading_type(typos)(typos, "en", typos)
    counts = _parse_counts(header.get("smoothing", {}), priors, bigrams, header.get("confidence", 0.0))
    if pairs := header.get("pairs"):
        counts = _parse_pairs(pairs, counts)
    if "ends" in header and not (header["ends"] and reading.has_fixed_ends):
        raise ValueError("its header is malformed")
    return Content(
        reading=reading,
        case=header["case"],
        gamma=header["gamma"],
        credit=as_text(header["credit"], "its credit"),
        characters=np.frombuffer(sections[0], "<i4"),
        words=sections[1],
        weights=np.frombuffer(sections[2], "<f8"),
        representatives=np.frombuffer(sections[3], "<u4"),
        corpus=parse_digests(corpus),
        counts=counts,
        chooser=_parse_language_model(header.get("language_model", {}), counts),
        used_vectors=header.get("vectors", False),
        orthography=Orthography.from_record(header["orthography"]) if header.get("orthography") else None,
        ends="ends" in header,
    )


def _check_header(header: dict[str, Any], newer_types: dict[str, Any]) -> None:
    # A setting that is not understood could change the output, so it is refused rather than passed over.
    if (
        {key: type(value) for key, value in header.items()}
        not in (_HEADER_TYPES | newer_types, _HEADER_TYPES | _FURTHER_HEADER_TYPES | newer_types)
        or header["case"] not in ("lower", "keep")
        or not 0 <= header["gamma"] <= 1
        or not 0 <= header.get("confidence", 0) <= 1
        or len(header["bytes"]) - len(_SECTIONS) not in (_MORE_SECTIONS if "smoothing" in header else (0,))
    ):
        raise ValueError("its header is malformed")


def _parse_typos(name: str, options: dict[str, Any]) -> TypoSurface:
    with contextlib.suppress(KeyError, TypeError):
        if Reading.record(typos := _TYPOS[name](**options)) == options:
            return typos
    raise ValueError("its surface is malformed")


def _purpose_sections(reading: Reading) -> list[bytes]:
    fold = reading.fold
    purpose = {
        "surface": surface_record(reading.surface),
        "language": reading.language,
        "alphabet": fold and fold.alphabet,
    }
    return [json.dumps(purpose, sort_keys=True).encode(), *([b"", b""] if fold is None else [fold.entries, fold.pairs])]


def _parse_purpose(sections: list[bytes], typos: TypoSurface) -> Reading:
    with contextlib.suppress(ValueError, KeyError, TypeError, AttributeError, RecursionError):
        purpose = json.loads(sections[0])
        fold = None if purpose["alphabet"] is None else Fold(sections[1], sections[2], purpose["alphabet"])
        surface = surface_from_record(purpose["surface"], fold)
        reading = reading_type(surface)(surface, as_language(purpose["language"]), typos, fold)
        # A setting that is not understood, or a table of the wrong shape, could change the output.
        if _purpose_sections(reading) == sections and (fold is None or fold.native is not None):
            return reading
    raise ValueError("its surface, language or fold is malformed")


def parse_digests(data: bytes) -> NDArray[np.uint64]:
    digests = np.frombuffer(data, "<u8")
    if (digests[1:] <= digests[:-1]).any():
        raise ValueError("its corpus's digests are out of order")
    return digests


def _parse_counts(smoothing: dict[str, Any], priors: bytes, bigrams: bytes, confidence: float) -> Counts | None:
    if not (smoothing or priors or bigrams):
        return None
    if {key: type(value) for key, value in smoothing.items()} != dict.fromkeys(Smoothing._fields, float):
        raise ValueError("its decoder is malformed")
    return Counts(Smoothing(**smoothing), np.frombuffer(priors, "<f4"), np.frombuffer(bigrams, "<u4"), confidence)


def _parse_pairs(pairs: dict[str, Any], counts: Counts | None) -> Counts:
    confidence = pairs.get("confidence")
    if counts is None or type(confidence) is not float or not 0 <= confidence <= 1 or pairs != _together(confidence):
        raise ValueError("its way of decoding pairs is malformed")
    return dataclasses.replace(counts, pair_confidence=confidence)


def _parse_language_model(stored: dict[str, Any], counts: Counts | None) -> Decoder | None:
    if not stored:
        return None
    if counts is None:
        raise ValueError("its decoder is malformed")
    with needing_packages("an encoder with a neural decoder"):
        from robustnlp.encoding.decoders._neural import NeuralDecoder

    return NeuralDecoder._from_stored(stored)
