"""From Unicode's data to the fold of one language."""

import functools
import string
import unicodedata
from importlib import resources
from typing import NamedTuple

from robustnlp.surfaces._fold import Fold
from robustnlp.surfaces._languages import letters_of

# Unicode's data does not take the first two apart. The last is the f of the small capitals that people paste.
_SPELT_OUT = {"æ": "ae", "œ": "oe", "ғ": "f"}
_SAME_LETTER = {"tr": {"I": "ı", "İ": "i"}, "ro": {"ş": "ș", "ţ": "ț", "Ş": "ș", "Ţ": "ț"}}


class _Row(NamedTuple):
    plain: str
    skeleton: str = ""
    named_letter: str = ""
    is_capital: bool = False


class _Data(NamedTuple):
    rows: dict[str, _Row]
    unseen: frozenset[str]
    """Accents and invisible characters."""


@functools.cache
def _data() -> _Data:
    def text(points: str) -> str:
        return "".join(chr(int(point, 16)) for point in points.split())

    rows, unseen = {}, set[str]()
    for line in resources.files(__package__).joinpath("disguises.tsv").read_text(encoding="utf-8").splitlines():
        match line.split("\t"):
            case [first, last, _]:
                unseen.update(map(chr, range(int(first, 16), int(last, 16) + 1)))
            case [character, plain, skeleton, letter, capital]:
                rows[text(character)] = _Row(text(plain), text(skeleton), letter, bool(capital))
    return _Data(rows, frozenset(unseen))


def folded_letters(language: str) -> str:
    """The letters that a fold writes: not ß, whose capitals are SS, the final sigma, or a vowel in two parts."""
    letters = letters_of(language)
    return "".join(letter for letter in letters if letter.casefold() == letter and letter not in _in_parts(letters))


def _in_parts(letters: str) -> dict[str, str]:
    """Letters that can also be written as two of the others."""
    forms = {letter: unicodedata.normalize("NFD", letter) for letter in letters}
    return {letter: form for letter, form in forms.items() if form != letter and set(form) <= set(letters)}


@functools.cache
def fold_for(language: str) -> Fold:
    folder = _Folder(language)
    data = _data()
    images = {
        character: folder.image(character)
        for character in (*data.rows, *data.unseen, *_SPELT_OUT, *letters_of(language))
    }
    return Fold.of({character: image for character, image in images.items() if image != character}, folder.composed)


class _Folder:
    """A character folds to the letter that it is a form of; failing that, to the one that it looks like."""

    def __init__(self, language: str) -> None:
        self._rows, self._unseen = _data()
        self._letters = set(folded_letters(language))
        self._special = _SAME_LETTER.get(language, {}) | _in_parts(letters_of(language))
        self._settled = self._letters | set(string.digits + string.punctuation + string.whitespace + "\x1c\x1d\x1e\x1f")
        accents = {part for letter in self._letters for part in self._row(letter).plain[1:]} & self._unseen
        self.composed = {
            (base, mark): letter
            for base in self._letters
            for mark in accents - self._letters
            if (letter := unicodedata.normalize("NFC", base + mark)) in self._letters
        }
        if language == "tr":
            self.composed |= {("ı", "\u0307"): "i", ("ı", "\u0302"): "î"}  # İ and Î, taken apart.
        self._capitals = {row.plain: character for character, row in reversed(self._rows.items()) if row.is_capital}
        # What each skeleton reads as. The later ones win: a letter over a digit, and l over I unless it is a capital.
        small = {self._skeleton(c): c for c in sorted(self._letters, reverse=True)}
        large = {
            self._skeleton(self._capitals[c]): c for c in sorted(self._letters, reverse=True) if c in self._capitals
        }
        signs = {self._skeleton(c): c for c in "".join(sorted(string.punctuation, reverse=True)) + "23456789"}
        self._reads_as = {False: signs | large | small, True: signs | small | large}

    def image(self, character: str) -> str:
        image = self._step(character)
        while (again := "".join(map(self._step, image))) != image:
            image = again
        return image

    def _row(self, character: str) -> _Row:
        return self._rows.get(character, _Row(character))

    def _skeleton(self, character: str) -> str:
        return self._row(character).skeleton or character

    def _step(self, character: str) -> str:
        if character in self._settled:
            return character
        if character in self._unseen:
            return ""
        if character in self._special:
            return self._special[character]
        row = self._row(character)
        bare = self._without_foreign_accents(row.plain)
        if self._settled.issuperset(bare):
            return bare
        if self._letters.issuperset(spelt := _SPELT_OUT.get(bare, "?")):
            return spelt
        if row.named_letter in self._letters:
            return row.named_letter
        # Latin letters turn up in every language, so their two cases must fold alike.
        forms = (bare.upper(), bare) if bare.isascii() else (character, bare, self._capitals.get(bare, bare))
        for form in forms:
            readings, skeleton = self._reads_as[self._row(form).is_capital], self._skeleton(form)
            found = readings.get(skeleton) or readings.get(self._without_foreign_accents(skeleton))
            # Another script's letter stays a letter: in Russian, l is no vertical bar.
            if found and (found in self._letters or bare not in self._capitals):
                return found
        return row.named_letter or bare

    def _without_foreign_accents(self, text: str) -> str:
        written = ""
        for character in text:
            if letter := self.composed.get((written[-1:], character)):
                written = written[:-1] + letter
            elif character in self._letters or character not in self._unseen:
                written += character
        return written
