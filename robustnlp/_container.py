"""The checked file in which encoders and votes are stored.

It holds a line that names its kind; its version and its header's length, as little-endian 32-bit numbers; a JSON
header, whose "bytes" are the sections' lengths; the sections; and the SHA-256 of all that.

Errors speak of the file as "it", for a caller who names it.
"""

import dataclasses
import hashlib
import itertools
import json
import os
import struct
from collections.abc import Mapping, Sequence
from typing import Any

from robustnlp._files import PathLike

_NUMBERS = struct.Struct("<II")
_CHECKSUM_BYTES = hashlib.sha256().digest_size
_MAX_FILE_BYTES = 1 << 31


def as_json(header: Mapping[str, Any]) -> bytes:
    return json.dumps(header, sort_keys=True).encode()


@dataclasses.dataclass(frozen=True)
class Container:
    """One kind of file, of which every version from 1 to `newest` is read."""

    kind: str
    newest: int

    @property
    def magic(self) -> bytes:
        return f"robustnlp {self.kind}\n".encode()

    def pack(self, version: int, header: Mapping[str, Any], sections: Sequence[bytes]) -> bytes:
        encoded = as_json({**header, "bytes": [len(section) for section in sections]})
        if self._header_start + len(encoded) + sum(map(len, sections)) + _CHECKSUM_BYTES > _MAX_FILE_BYTES:
            raise ValueError(f"the {self.kind} file would be larger than 2 GiB: build it from fewer words or texts")
        body = b"".join([self.magic, _NUMBERS.pack(version, len(encoded)), encoded, *sections])
        return body + hashlib.sha256(body).digest()

    def read(self, path: PathLike) -> bytes:
        """The file's bytes, unless its start or its size already shows that it is not of this kind."""
        with open(path, "rb") as stream:
            start = stream.read(self._header_start)
            self.version_of(start)
            if os.fstat(stream.fileno()).st_size > _MAX_FILE_BYTES:
                raise ValueError("it is larger than 2 GiB")
            return start + stream.read()

    def version_of(self, data: bytes) -> int:
        if not self.magic.startswith(data[: len(self.magic)]):
            raise ValueError(f"it is not a robustnlp {self.kind} file")
        if len(data) < self._header_start:
            raise ValueError("it is empty or truncated")
        version: int = _NUMBERS.unpack_from(data, len(self.magic))[0]
        if version > self.newest:
            raise ValueError(
                f"it has format version {version}, newer than this robustnlp's {self.newest}: upgrade robustnlp"
            )
        if version == 0:
            raise ValueError("its header is damaged")
        return version

    def unpack(self, data: bytes) -> tuple[dict[str, Any], list[bytes]]:
        """The header and the sections, if the checksum and the sizes are right."""
        self.version_of(data)
        body = memoryview(data)[:-_CHECKSUM_BYTES]
        if hashlib.sha256(body).digest() != data[-_CHECKSUM_BYTES:]:
            raise ValueError("its checksum is wrong, so it is truncated or damaged")
        header_end = self._header_start + _NUMBERS.unpack_from(data, len(self.magic))[1]
        header = _parse_header(bytes(body[self._header_start : header_end]))
        ends = list(itertools.accumulate(header["bytes"], initial=header_end))
        if ends[-1] != len(body):
            raise ValueError("its sections do not add up to its size")
        return header, [bytes(body[start:end]) for start, end in itertools.pairwise(ends)]

    @property
    def _header_start(self) -> int:
        return len(self.magic) + _NUMBERS.size


def _parse_header(text: bytes) -> dict[str, Any]:
    try:
        header: dict[str, Any] = json.loads(text)
    except (ValueError, RecursionError):
        raise ValueError("its header is not JSON") from None
    lengths = header.get("bytes") if isinstance(header, dict) else None
    if type(lengths) is not list or not all(type(length) is int and length >= 0 for length in lengths):
        raise ValueError("its header is malformed")
    return header
