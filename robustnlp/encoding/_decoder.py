"""The interface for decoders."""

import abc
import hashlib
import operator
import pickle
import secrets
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple


class Piece(NamedTuple):
    """A stretch of text: what may stand there, best-ranked first, and the n-gram decoder's probability for each."""

    options: tuple[str, ...]
    probabilities: tuple[float, ...]


Block = tuple[Piece, ...]


class Decoder(abc.ABC):
    """Chooses from context which member of each word's cluster to write. Pass one to `Encoder.build` as `decoder`.

    It is shown the clusters and never the spelling, so certificates stand, provided that the same pieces always get the
    same answer. An encoder with a decoder of your own can be pickled, but neither saved nor certified with a
    checkpoint, as a file holds no code.
    """

    @abc.abstractmethod
    def choose(self, pieces: Sequence[Piece]) -> Sequence[int | None]:
        """For each piece the index of an option or, where there are several, None to write the word as unknown.

        Joined, the pieces are a text, or up to 64 words of a long one.
        """

    def _choose_all(self, blocks: Sequence[Block], confidence: float) -> list[Sequence[int | None]]:
        # One block at a time, so that no answer can depend on its batch mates.
        return [self._checked(self.choose(block), block) for block in blocks]

    def _checked(self, chosen: Any, block: Block) -> list[int | None]:
        try:
            indices = [None if index is None else operator.index(index) for index in chosen]
            counts = zip(indices, (len(piece.options) for piece in block), strict=True)
            if all(count > 1 if index is None else 0 <= index < count for index, count in counts):
                return indices
        except (TypeError, ValueError):
            pass
        raise ValueError(
            f"{type(self).__name__}.choose must return the index of an option for each of the {len(block)} pieces, "
            f"not {chosen!r:.80}"
        )

    def _stored(self) -> dict[str, Any] | None:
        """What an encoder's file holds of it, if a file can."""
        return None

    def _open(self, folder: str) -> None:  # noqa: B027
        """Get ready, after being read from a file in this folder."""

    def _identity(self) -> str:
        try:
            return hashlib.sha256(pickle.dumps(self)).hexdigest()
        except (pickle.PicklingError, AttributeError, TypeError):
            return secrets.token_hex()

    @property
    def _description(self) -> str:
        return type(self).__name__


# What reads a decoder back from each key of a file's header. The layer above fills it in, as those need PyTorch.
STORED_DECODERS: dict[str, Callable[[dict[str, Any]], Decoder]] = {}
