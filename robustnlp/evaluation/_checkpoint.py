"""A file of finished examples: a line that says what the job is, then a checksummed line for each."""

import contextlib
import json
import os
import re
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from robustnlp._files import replacing
from robustnlp._platform import try_lock

_FORMAT = "robustnlp checkpoint"
_VERSION = 1
_START = json.dumps({"format": _FORMAT})[:-1].encode()
# Release 5a13cd1 did not record these, and its checkpoints still resume.
_LATER_PARTS = ("tokenizer", "table of characters")

Record = dict[str, Any]


class Identity(NamedTuple):
    """What a job is. `parts` must be equal; `scores`, the model's on a few inputs, equal to within `tolerance`."""

    parts: dict[str, Any]
    scores: list[list[float]]
    tolerance: float

    def difference(self, parts: Mapping[str, Any], scores: list[list[float]]) -> str | None:
        """The name of what differs from another job, if anything does."""
        for name, value in json.loads(json.dumps(self.parts)).items():
            if parts.get(name, value if name in _LATER_PARTS else None) != value:
                return str(name)
        same = np.shape(scores) == np.shape(self.scores) and np.allclose(
            scores, self.scores, rtol=1e-5, atol=self.tolerance, equal_nan=True
        )
        return None if same else "model"


class Checkpoint:
    """Each process appends to a file of its own, so that they need share no file system. The first gathers them."""

    def __init__(self, path: Path, rank: int, identity: Identity) -> None:
        self._path, self._rank, self._identity = path, rank, identity
        self._own = path.with_name(f"{path.name}.rank{rank}") if rank else path
        self._stream: BinaryIO = open(self._own, "a+b")  # noqa: SIM115
        if not try_lock(self._stream):
            self._stream.close()
            raise ValueError(f"another run is using the checkpoint {path}")

    def close(self) -> None:
        with self._naming_the_file():
            self._stream.close()

    def resume(self) -> dict[int, Record]:
        """Every record that can be seen from here."""
        records: dict[int, Record] = {}
        for path in {self._path, *self._rank_files()} - {self._own}:
            if path.exists():
                self._read(path, records)
        self._stream.truncate(self._read(self._own, records))
        if self._stream.seek(0, os.SEEK_END) == 0:
            self._write(self._header())
        return records

    def add(self, index: int, record: Record) -> None:
        self._write(_line(index, record))

    def gather(self, records: Mapping[int, Record]) -> None:
        """Leave the first process's file with every record. This closes each file, as Windows can neither replace
        nor remove one that is open."""
        if self._rank == 0:
            with self._naming_the_file(), replacing(self._path) as stream:
                stream.write(self._header())
                stream.writelines(_line(index, record) for index, record in sorted(records.items()))
                self.close()
        else:
            self.close()

    def remove_rank_files(self) -> None:
        for path in self._rank_files():
            path.unlink(missing_ok=True)

    def _rank_files(self) -> list[Path]:
        pattern = re.compile(re.escape(self._path.name) + r"\.rank\d+")
        return [path for path in self._path.parent.iterdir() if pattern.fullmatch(path.name)]

    def _header(self) -> bytes:
        header = {"format": _FORMAT, "version": _VERSION, "job": self._identity.parts, "scores": self._identity.scores}
        return json.dumps(header).encode() + b"\n"

    def _write(self, data: bytes) -> None:
        with self._naming_the_file():
            self._stream.write(data)
            self._stream.flush()

    @contextlib.contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        """The error of a full disk names none. What could not be written fails again when the file is closed."""
        try:
            yield
        except OSError as error:
            raise OSError(error.errno, error.strerror, os.fspath(self._own)) from None

    def _read(self, path: Path, records: dict[int, Record]) -> int:
        """Adds the file's records, and returns the length of its whole lines: a kill can leave half of the last."""
        with open(path, "rb") as stream:
            if not _START.startswith(stream.read(len(_START))):
                raise ValueError(f"{path} is not a checkpoint, and was left as it is: give a new file's name")
            stream.seek(0)
            length = 0
            for number, line in enumerate(stream, start=1):
                if not line.endswith(b"\n"):
                    break
                if number == 1:
                    self._check_header(path, line)
                else:
                    checksum, _, body = line.rstrip(b"\n").partition(b" ")
                    if checksum != b"%08x" % zlib.crc32(body):
                        raise ValueError(f"line {number} of the checkpoint {path} is damaged: delete that line")
                    index, record = json.loads(body)
                    records[index] = record
                length += len(line)
        return length

    def _check_header(self, path: Path, line: bytes) -> None:
        try:
            header = json.loads(line)
            newer = header["version"] > _VERSION
            difference = None if newer else self._identity.difference(header["job"], header["scores"])
        except (ValueError, KeyError, TypeError, AttributeError):
            raise ValueError(f"the checkpoint {path} is damaged: delete it to start again") from None
        if newer:
            raise ValueError(f"the checkpoint {path} is from a newer version: upgrade robustnlp")
        if difference:
            raise ValueError(
                f"the checkpoint {path} is from a run whose {difference} was different: delete it, or name another"
            )


def _line(index: int, record: Record) -> bytes:
    body = json.dumps([index, record]).encode()
    return b"%08x %s\n" % (zlib.crc32(body), body)
