"""Obfuscations in the styles that people write them."""

import itertools
import re
from collections.abc import Callable
from random import Random

from robustnlp.surfaces._skeleton import Skeleton, without_controls

_MARKS, _EMOJI, _BLANKS = ".-_*~", "🔥💀🙂✨", "\u200b\u2060\u2800\u3164"
_END_OF_OVERRIDE = "\u202c"
_JOINED_SHARE, _BACKWARDS_SHARE = 0.15, 0.05

Letters = list[str]


class Evader:
    """Each result has been checked to have the skeleton of what it was made from."""

    def __init__(self, skeleton: Skeleton, random: Random) -> None:
        self._skeleton, self._random = skeleton, random
        self._styles: tuple[Callable[[Letters], str], ...] = (
            " ".join,
            self._leetspeak,
            lambda letters: self._random.choice(_MARKS).join(letters),
            self._stretched,
            self._look_alikes,
            lambda letters: self._random.choice(_EMOJI).join(letters),
            lambda letters: self._random.choice(_BLANKS).join(letters),
            lambda letters: self._leetspeak(list(self._stretched(letters))).upper(),
        )

    def text(self, text: str, share: float) -> str:
        """Obfuscate a share of the words. Direction controls are taken out first."""
        text, pieces = without_controls(text), []
        for piece in re.split(r"(\s+)", text):
            if piece and self._random.random() < share:
                if piece == " ":
                    piece = "" if self._random.random() < _JOINED_SHARE else piece
                elif not piece.isspace():
                    piece = self._backwards(piece) if self._random.random() < _BACKWARDS_SHARE else self.word(piece)
            pieces.append(piece)
        return self._checked(text, "".join(pieces))

    def word(self, word: str) -> str:
        return self._checked(word, self._random.choice(self._styles)(self._letters(word)))

    def styles(self, word: str) -> list[str]:
        return [self._checked(word, style(self._letters(word))) for style in self._styles]

    def _checked(self, original: str, changed: str) -> str:
        first, second = self._skeleton.apply([original, changed])
        return changed if first == second else original

    def _letters(self, word: str) -> Letters:
        """Each character with its accents."""
        images = self._skeleton.fold.images
        starts = [place for place, character in enumerate(word) if not place or images.get(character) != ""]
        return [word[start:end] for start, end in itertools.pairwise([*starts, len(word)])]

    def _leetspeak(self, letters: Letters) -> str:
        return "".join(self._random.choice(self._skeleton.signs.get(letter.lower(), [letter])) for letter in letters)

    def _stretched(self, letters: Letters) -> str:
        place = self._random.randrange(max(len(letters), 1))
        return "".join(
            letter * self._random.randint(3, 6) if i == place else letter for i, letter in enumerate(letters)
        )

    def _look_alikes(self, letters: Letters) -> str:
        forms = self._skeleton.fold.look_alikes
        return "".join(
            self._random.choice(forms.get(letter.lower(), [letter])) if self._random.random() < 0.5 else letter
            for letter in letters
        )

    def _backwards(self, word: str) -> str:
        return self._checked(word, self._skeleton.reversing + "".join(self._letters(word)[::-1]) + _END_OF_OVERRIDE)
