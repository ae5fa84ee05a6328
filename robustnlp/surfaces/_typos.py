"""The two surfaces of Jones et al. (2020), which the C core implements."""

import abc
import dataclasses
import itertools
import operator
import reprlib
import string
from collections import Counter
from collections.abc import Iterable
from typing import ClassVar

from robustnlp import _core
from robustnlp._counting import product
from robustnlp._texts import as_text
from robustnlp.surfaces._characters import core_surface, split_code
from robustnlp.surfaces._surface import Surface

_MAX_LISTED_BYTES = 1 << 26


@dataclasses.dataclass(frozen=True)
class TypoSurface(Surface):
    """A surface that an encoder can be built for."""

    split: str = "words"
    edit_links: bool = dataclasses.field(default=False, kw_only=True)

    _kind: ClassVar[int]

    def __post_init__(self) -> None:
        # Tokens between spaces include links, so there is only one such surface.
        object.__setattr__(self, "edit_links", bool(self.edit_links) or self.split == "whitespace")
        self._core_surface()

    def spellings(self, word: str) -> list[str]:
        """Every spelling of a word (or of a short text), the original first."""
        core = self._core_surface()
        spellings = core.spellings(as_text(word, "the word"), _MAX_LISTED_BYTES)
        if spellings is not None:
            return spellings
        if product(core.factors(word)) * len(word.encode()) > _MAX_LISTED_BYTES // 2:
            raise ValueError(f"{reprlib.repr(word)} has too many spellings to list: use count, sample or allows")
        return ["".join(pieces) for pieces in itertools.product(*self._options(word))]

    @abc.abstractmethod
    def _is_typo(self, word: str, spelling: str) -> bool:
        """Written apart from the core's enumeration, so that checking a counterexample checks that too."""

    def _core_arguments(self) -> tuple[int, int, str]:
        return self._kind, split_code(self.split, self.edit_links), ""

    def _core_surface(self) -> _core.Surface:
        return core_surface(*self._core_arguments())

    @property
    def _native(self) -> _core.Surface | None:
        # A subclass that changes the attack must not be certified against the attack that it was derived from.
        unchanged = type(self).spellings is TypoSurface.spellings and type(self).spans is Surface.spans
        return self._core_surface() if unchanged else None

    def _typo_lengths(self, word: str, candidate: str, start: int) -> Iterable[int]:
        if not self._native:
            return super()._typo_lengths(word, candidate, start)
        spellings = {candidate[start : start + len(word) + change] for change in (-1, 0, 1)}
        return [len(spelling) for spelling in spellings if self._is_typo(word, spelling)]


@dataclasses.dataclass(frozen=True)
class ED1(TypoSurface):
    """One typo in every word: an insertion, substitution, deletion or swap that keeps the first and last character.

    Args:
        split: ``"words"`` (runs of letters) or ``"whitespace"`` (the paper's tokens, punctuation and all).
        edit_links: Whether the ``"words"`` split lets the attacker into links, e-mail addresses and @handles.
        alphabet: The lower-case letters that may be inserted or substituted.
    """

    alphabet: str = dataclasses.field(default=string.ascii_lowercase, kw_only=True)

    _kind = _core.ED1

    def __post_init__(self) -> None:
        if not as_text(self.alphabet, "alphabet"):
            raise ValueError("alphabet needs at least one letter")
        object.__setattr__(self, "alphabet", "".join(sorted(set(self.alphabet))))
        super().__post_init__()

    @property
    def description(self) -> str:
        if not self._native:
            return super().description
        letters = "a-z" if self.alphabet == string.ascii_lowercase else f"one of '{self.alphabet}'"
        return (
            f"one typo per word (ED1): insert or substitute {letters}, delete a character or swap two, "
            f"keeping the first and last. {self._describe_words()}"
        )

    def _core_arguments(self) -> tuple[int, int, str]:
        return self._kind, split_code(self.split, self.edit_links), self.alphabet

    def _is_typo(self, word: str, spelling: str) -> bool:
        if min(len(word), len(spelling)) < 2 or word[0] != spelling[0] or word[-1] != spelling[-1]:
            return False
        old, new = word[1:-1], spelling[1:-1]
        for _ in range(2):
            shared = sum(itertools.takewhile(bool, map(operator.eq, old, new)))
            old, new = old[shared:][::-1], new[shared:][::-1]
        if len(old) == len(new) == 2:
            return old == new[::-1]
        return (len(old) == 1 and not new) or (len(old) <= 1 and len(new) == 1 and new in self.alphabet)


@dataclasses.dataclass(frozen=True)
class Permutation(TypoSurface):
    """Any order of each word's inner characters. Under the ``"words"`` split, apostrophes stay in place.

    `split` and `edit_links` are as for `ED1`.
    """

    _kind = _core.PERMUTATION

    @property
    def description(self) -> str:
        if not self._native:
            return super().description
        return f"any order of a word's characters, keeping the first and last (permutation). {self._describe_words()}"

    def _is_typo(self, word: str, spelling: str) -> bool:
        if word == spelling or Counter(word) != Counter(spelling):
            return False
        held = [i for i, character in enumerate(word) if character in "'’"] if self.split == "words" else []
        return all(word[i] == spelling[i] for i in (0, *held, -1))
