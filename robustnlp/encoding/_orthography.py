"""How wordfreq's lists write what people type in several ways. csrc/core/text/orthography.h says how it is applied."""

import contextlib
import dataclasses
import functools
import itertools
import unicodedata
from collections.abc import Iterable, Iterator
from typing import Any, Self, cast

from robustnlp import _core
from robustnlp.surfaces._fold import Fold
from robustnlp.surfaces._languages import letters_of

# wordfreq cuts after one or two letters, and lists only the commoner words that start with the longer of these.
_ELIDED = {
    "ca": "d l m n s t",
    "fr": "c ç d j l m n qu s t entr jusqu lorsqu presqu puisqu quelqu quoiqu",
    "it": "c d gl l m n s t un v all anch bell ciascun coll com cos dall dell dov mezz nell nessun quand quant quell "
    "quest sant senz sull trent tutt vent",
}
# wordfreq counts these as two words. Listed whole, they are clustered with their typos, and so have few encodings.
_COMMON_ELISIONS = {
    "ca": "d'un d'una d'uns d'aquest d'aquesta d'aquests d'aquestes d'aquí d'acord d'altres d'ell d'on l'any l'altre "
    "l'ha l'home l'hora l'estat l'aigua m'ha m'he m'ho m'agrada n'hi n'ha s'ha s'han s'hi s'havia t'ha t'ho",
    "en": "ma'am y'all",
    "fr": "c'est c'était d'un d'une d'autres d'être d'avoir d'abord d'accord d'ailleurs d'eau d'or j'ai j'en j'avais "
    "j'étais j'aime l'a l'ai l'air l'ami l'an l'année l'art l'autre l'eau l'état l'heure l'homme l'on l'un m'a m'en "
    "n'a n'ai n'en n'est n'était n'ont n'y qu'à qu'elle qu'elles qu'en qu'il qu'ils qu'on qu'un qu'une s'agit s'en "
    "s'est s'il s'ils t'as t'es",
    "it": "c'è c'era c'erano d'accordo d'oro l'ha l'ho l'hanno l'altro l'altra l'anno l'ora l'uomo l'unica l'unico "
    "l'uso un'altra un'idea un'ora",
}
# Such a pair is about this many times rarer than the rarer of its two words.
_RARER_TOGETHER = 10
# After an elided word, in wordfreq's tokenizer.
_VOWELS = "aehiouyáéíóúàèìòùâêîôûåïöœ"
# The scripts of our languages. These blocks are full, so a newer Unicode makes the same tables.
_BLOCKS = (
    *((0xC0, 0x52F), (0x591, 0x6FF), (0x900, 0x9FF), (0xB80, 0xBFF), (0x1E00, 0x1FFF), (0x2126, 0x212B)),
    *((0xFB00, 0xFBB1), (0xFBD3, 0xFD3D), (0xFE70, 0xFEFC), (0xFF21, 0xFF5A)),
)
_ACCENTS = range(0x300, 0x370)
_MODIFIER_APOSTROPHE = "\u02bc"
_LONGEST_FORM = 3
_RECORD_TYPES = {"forms": dict, "accents": dict, "elided": list, "vowels": str, "dotless_i": bool}


@dataclasses.dataclass(frozen=True)
class Orthography:
    forms: Fold
    elided: tuple[str, ...]
    vowels: str
    dotless_i: bool
    typos_first: bool = False
    """Whether `it'is` is read as a typo of `it's`, and not as two words. Older files lack it."""

    def native(self, splitter: _core.Surface, joins_elided: bool = False) -> _core.Orthography:
        elided = "".join(f"{word}'" for word in self.elided)
        return _core.Orthography(
            splitter, self.forms.native, elided, self.vowels, self.dotless_i, joins_elided, self.typos_first
        )

    def listed_forms(self, splitter: _core.Surface, words: Iterable[str]) -> Iterator[list[str]]:
        """For each lower-case word, its normal form, and then the two words of an elision."""
        words = tuple(words)
        for word, normal in zip(words, self.native(splitter).normalise(words), strict=True):
            head, _, tail = normal.partition("'")
            is_elision = head in self.elided and tail and tail[0] in self.vowels
            pieces = [normal, head, tail] if is_elision else [normal]
            is_sound = pieces == [word] or all(splitter.lexicon_words(piece) == [piece] for piece in pieces)
            yield pieces if is_sound else [word]

    def record(self) -> dict[str, Any]:
        """As JSON data, for an encoder's file."""
        return {
            "forms": self.forms.images,
            "accents": {base + mark: letter for (base, mark), letter in self.forms.composed.items()},
            "elided": list(self.elided),
            "vowels": self.vowels,
            "dotless_i": self.dotless_i,
        } | ({"typos_first": True} if self.typos_first else {})

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        if {key: type(value) for key, value in record.items() if key != "typos_first"} == _RECORD_TYPES:
            with contextlib.suppress(ValueError, TypeError, IndexError):
                accents = {(pair[0], pair[1]): letter for pair, letter in record["accents"].items()}
                forms = Fold.of(record["forms"], accents)
                found = cls(
                    forms, tuple(record["elided"]), record["vowels"], record["dotless_i"], "typos_first" in record
                )
                if found.record() == record and "".join((*found.elided, found.vowels)).isalpha():
                    return found
        raise ValueError("its orthography is malformed")


def orthography_for(language: str, is_folded: bool) -> Orthography:
    """A fold has already given each letter one form, and leaves only the elisions."""
    forms = Fold.of({}, {}) if is_folded else _forms_for(language)
    elided = tuple(_ELIDED.get(language, "").split())
    return Orthography(forms, elided, _VOWELS, dotless_i=language == "tr" and not is_folded, typos_first=True)


def common_elisions(language: str, weights: dict[str, float]) -> dict[str, float]:
    """With weights that are guessed from those of their two words."""
    guessed = {
        elision: min(weights.get(word, 0) for word in elision.split("'")) / _RARER_TOGETHER
        for elision in _COMMON_ELISIONS.get(language, "").split()
    }
    return {elision: weight for elision, weight in guessed.items() if weight > weights.get(elision, 0)}


def letters_with_accents(language: str) -> str:
    """The language's letters, and those that its borrowed words add accents to, as in café."""
    own = letters_of(language)
    return own + "".join(letter for letter in _letters() if unicodedata.normalize("NFD", letter)[0] in own)


@functools.cache
def _letters() -> str:
    """With marks, and without capitals."""
    characters = map(chr, itertools.chain.from_iterable(range(first, last + 1) for first, last in _BLOCKS))
    return "".join(c for c in characters if unicodedata.category(c)[0] in "LM" and c.lower() == c)


@functools.cache
def _forms_for(language: str) -> Fold:
    """wordfreq's own preprocessing of each letter, and of each letter with a mark after it."""
    from wordfreq.preprocess import preprocess_text

    def listed(text: str) -> str:
        # Folding case takes a few Greek letters apart. wordfreq takes a code, whatever its annotation says.
        return unicodedata.normalize("NFC", preprocess_text(text, cast(Any, language)))

    images = {letter: listed(letter) for letter in _letters()}
    # Beyond wordfreq, an accent that joins no letter is dropped, as is the stress in a Russian textbook.
    images |= dict.fromkeys(map(chr, _ACCENTS), "") | {_MODIFIER_APOSTROPHE: "'"}
    composed = {}
    for letter in _letters():
        base, *marks = list(unicodedata.normalize("NFD", letter))
        # Any of a letter's marks may come last: Vietnamese keyboards write the tone after ê.
        for index, mark in enumerate(marks):
            rest = listed(base + "".join(marks[:index] + marks[index + 1 :]))
            if len(rest) == len(whole := listed(rest + mark)) == 1 and whole != rest:
                composed[rest, mark] = whole
    if language == "tr":
        composed |= {("ı", "\u0307"): "i", ("ı", "\u0302"): "î"}  # İ and Î, taken apart.
        images["İ"] = "i"
    changed = {letter: image for letter, image in images.items() if image != letter and len(image) <= _LONGEST_FORM}
    return Fold.of(changed, composed)
