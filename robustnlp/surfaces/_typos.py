"""The two surfaces of Jones et al. (2020), with their options, which the C core implements."""

import abc
import dataclasses
import itertools
import math
import operator
import reprlib
from collections import Counter
from collections.abc import Iterable
from random import Random
from typing import ClassVar

from robustnlp import _core
from robustnlp._once import cached_property
from robustnlp._texts import as_text
from robustnlp.surfaces import _alphabets
from robustnlp.surfaces._alphabets import A_TO_Z, ANY, KEYBOARD, core_surface, split_code
from robustnlp.surfaces._languages import Unset, letters_of
from robustnlp.surfaces._matching import Target
from robustnlp.surfaces._surface import MAX_LISTED_BYTES, SEARCH_DRAWS, Surface, Threat, product

_SHORT_WORD = 4
_SHORT_WORD_DRAWS = 4
_SHUFFLES = 5
# Each row of keys lies half a key to the right of the one above.
_KEYS = {
    key: (column + row / 2, row)
    for row, keys in enumerate(("qwertyuiop", "asdfghjkl", "zxcvbnm"))
    for column, key in enumerate(keys)
}


@dataclasses.dataclass(frozen=True)
class TypoSurface(Surface):
    """A surface whose typos the core can list, and trace back to a word."""

    split: str = "words"
    edit_links: bool = dataclasses.field(default=False, kw_only=True)

    _kind: ClassVar[int]

    def __post_init__(self) -> None:
        # Tokens between spaces include links, so there is only one such surface.
        object.__setattr__(self, "edit_links", bool(self.edit_links) or self.split == "whitespace")
        TypoThreat(self)

    def spellings(self, word: str) -> list[str]:
        """Every spelling of a word (or of a short text), the original first."""
        core, writes_anything = core_surface(*self._kept_arguments), getattr(self, "alphabet", None) == ANY
        spellings = core.spellings(as_text(word, "the word"), 0 if writes_anything else MAX_LISTED_BYTES)
        if spellings is not None:
            return spellings
        if writes_anything or product(core.factors(word)) * len(word.encode()) > MAX_LISTED_BYTES // 2:
            raise ValueError(f"{reprlib.repr(word)} has too many spellings to list: use count, sample or allows")
        return ["".join(pieces) for pieces in itertools.product(*self._threat().options(word))]

    @abc.abstractmethod
    def _is_typo(self, word: str, spelling: str) -> bool:
        """Written apart from the core's enumeration, so that checking a counterexample checks that too."""

    def _core_arguments(self) -> tuple[int, int, int, str]:
        return self._kind, split_code(self.split, self.edit_links), 0, ""

    @cached_property
    def _kept_arguments(self) -> tuple[int, int, int, str]:
        """Worked out once, as `spellings` is called for word after word."""
        return self._core_arguments()

    def _threat(self) -> Threat:
        return TypoThreat(self)


class TypoThreat(Threat):
    surface: TypoSurface

    def __init__(self, surface: TypoSurface) -> None:
        super().__init__(surface)
        self.core_arguments = surface._kept_arguments
        self.core = core_surface(*self.core_arguments)
        # A subclass that changes the attack must not be certified against the attack that it was derived from.
        if type(surface).spellings is TypoSurface.spellings and type(surface).spans is Surface.spans:
            self.native = self.core

    def typo_lengths(self, word: str, candidate: str, start: int) -> Iterable[int]:
        if not self.native:
            return super().typo_lengths(word, candidate, start)
        spellings = {candidate[start : start + len(word) + change] for change in (-1, 0, 1)}
        return [len(spelling) for spelling in spellings if self.surface._is_typo(word, spelling)]


@dataclasses.dataclass(frozen=True)
class ED1(TypoSurface):
    """One typo in every word: an insertion, substitution, deletion or swap. By default its two ends are kept.

    Args:
        split: ``"words"`` (runs of letters) or ``"whitespace"`` (the paper's tokens, punctuation and all).
        edit_links: Whether the ``"words"`` split lets the attacker into links, e-mail addresses and @handles.
        edit_first: Whether the first character may be replaced, deleted or swapped, or have another put before it.
        edit_last: The same for the last.
        alphabet: The characters that may be inserted or substituted; ``"any"``, for all of Unicode; or ``"keyboard"``,
            for a key on or next to that of the character replaced, or of one beside the insertion. By default a-z,
            which `Encoder.build` replaces by its language's letters.
    """

    edit_first: bool = dataclasses.field(default=False, kw_only=True)
    edit_last: bool = dataclasses.field(default=False, kw_only=True)
    alphabet: str = dataclasses.field(default=A_TO_Z, kw_only=True)

    def __post_init__(self) -> None:
        object.__setattr__(self, "alphabet", _alphabets.as_alphabet(self.alphabet))
        object.__setattr__(self, "edit_first", bool(self.edit_first))
        object.__setattr__(self, "edit_last", bool(self.edit_last))
        super().__post_init__()

    @property
    def description(self) -> str:
        if not self._threat().native:
            return super().description
        ends = {
            (False, False): "keeping the first and last",
            (True, False): "keeping the last but not the first",
            (False, True): "keeping the first but not the last",
            (True, True): "the first and last too",
        }[self.edit_first, self.edit_last]
        return (
            f"one typo per word (ED1): insert or substitute {_alphabets.describe(self.alphabet)}, delete a character "
            f"or swap two, {ends}. {self._describe_words()}"
        )

    @cached_property
    def _writes_small_letters(self) -> bool:
        as_word = core_surface(_core.VERBATIM, _core.SPLIT_WORDS, 0, "")
        return self.alphabet != ANY and all(as_word.lexicon_words(letter) == [letter] for letter in self.alphabet)

    def _core_arguments(self) -> tuple[int, int, int, str]:
        options = _core.EDIT_FIRST * self.edit_first | _core.EDIT_LAST * self.edit_last
        options |= _core.KEYBOARD * (self.alphabet == KEYBOARD)
        kind = _core.ED1 if self._writes_small_letters and not options else _core.WIDE_ED1
        letters = {ANY: "", KEYBOARD: A_TO_Z}.get(self.alphabet, self.alphabet)
        return kind, split_code(self.split, self.edit_links), options, "".join(sorted(letters))

    def _threat(self) -> Threat:
        return ED1Threat(self)

    def _is_typo(self, word: str, spelling: str) -> bool:
        head, tail = _shared_start(word, spelling), _shared_start(word[::-1], spelling[::-1])
        # What an edit removes and writes. The stretch before it, and the one after, must be shared.
        for removed in range(3):
            written = removed + len(spelling) - len(word)
            first = max(len(word) - removed - tail, 0 if self.edit_first else 1)
            for start in range(first, min(head, len(word) - removed - (0 if self.edit_last else 1)) + 1):
                old, new = word[start : start + removed], spelling[start : start + written]
                if (removed, written) == (1, 0) or (removed == written == 2 and new == old[::-1] != old):
                    return True
                if (
                    removed < 2
                    and written == 1
                    and new != old
                    and self._may_write(new, old or word[max(0, start - 1) : start + 1])
                ):
                    return True
        return False

    def _may_write(self, character: str, beside: str) -> bool:
        if self.alphabet == KEYBOARD:
            return any(_keys_touch(character, key.lower()) for key in beside if key.isascii())
        return self.alphabet == ANY or character in self.alphabet


class ED1Threat(TypoThreat):
    surface: ED1

    def __init__(self, surface: ED1) -> None:
        super().__init__(surface)
        self.writes_any_character = surface.alphabet == ANY and self.native is not None
        self.writes_small_letters = surface._writes_small_letters

    def in_language(self, language: str) -> ED1:
        if not isinstance(self.surface.alphabet, Unset) or letters_of(language) == self.surface.alphabet:
            return self.surface
        return self.writing(letters_of(language))

    def writing(self, characters: str) -> ED1:
        options = {name: getattr(self.surface, name) for name in ("split", "edit_links", "edit_first", "edit_last")}
        return ED1(alphabet=_alphabets.listed(characters), **options)

    def cost_towards(self, text: str, target: Target) -> int | None:
        if self.writes_any_character:
            return ED1Threat(self.writing(target.stand_ins)).cost_towards(text, target)
        return super().cost_towards(text, target)

    def worth_trying(self, word: str, random: Random) -> list[str]:
        """As Jones et al. (2020): every deletion in a long word, and a few typos of any kind in a short one."""
        surface = self.surface
        if type(surface) is not ED1:
            return super().worth_trying(word, random)
        inner = range(1, len(word) - 1) if len(word) > _SHORT_WORD else ()
        deletions = [word[:index] + word[index + 1 :] for index in inner]
        if surface != ED1(surface.split, edit_links=surface.edit_links):
            # Deletions alone would never use what this surface allows beyond the paper's.
            return [word, *deletions, *self.random_typos(word, SEARCH_DRAWS, random)]
        if deletions:
            return [word, *deletions]
        spellings = surface.spellings(word)
        return random.sample(spellings, min(_SHORT_WORD_DRAWS, len(spellings)))


def _shared_start(first: str, second: str) -> int:
    return sum(itertools.takewhile(bool, map(operator.eq, first, second)))


def _keys_touch(first: str, second: str) -> bool:
    if first not in _KEYS or second not in _KEYS:
        return False
    return math.dist(_KEYS[first], _KEYS[second]) < 1.2


@dataclasses.dataclass(frozen=True)
class Permutation(TypoSurface):
    """Any order of each word's inner characters. Under the ``"words"`` split, apostrophes stay in place.

    `split` and `edit_links` are as for `ED1`.
    """

    _kind = _core.PERMUTATION

    @property
    def description(self) -> str:
        if not self._threat().native:
            return super().description
        return f"any order of a word's characters, keeping the first and last (permutation). {self._describe_words()}"

    def _is_typo(self, word: str, spelling: str) -> bool:
        if word == spelling or Counter(word) != Counter(spelling):
            return False
        held = [i for i, character in enumerate(word) if character in "'’"] if self.split == "words" else []
        return all(word[i] == spelling[i] for i in (0, *held, -1))

    def _threat(self) -> Threat:
        return _PermutationThreat(self) if type(self) is Permutation else TypoThreat(self)


class _PermutationThreat(TypoThreat):
    # A new order moves no boundary of a word, and makes or unmakes no link.
    is_symmetric = True

    def worth_trying(self, word: str, random: Random) -> list[str]:
        return self.surface.sample([word] * _SHUFFLES, random.getrandbits(63))


@dataclasses.dataclass(frozen=True)
class Verbatim(TypoSurface):
    """No typos at all."""

    _kind = _core.VERBATIM

    def _is_typo(self, word: str, spelling: str) -> bool:
        return False

    def _threat(self) -> Threat:
        threat = TypoThreat(self)
        threat.unit = None
        return threat
