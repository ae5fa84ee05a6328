"""The languages that have a word list, and their letters."""

import string
from typing import Any


class Unset(str):
    """The alphabet of a surface that was given none. Building an encoder puts its language's in its place."""

    __slots__ = ()


def _between(*ranges: str) -> str:
    return "".join(chr(point) for ends in ranges for point in range(ord(ends[0]), ord(ends[-1]) + 1))


_BEYOND_A_TO_Z = {
    "ca": ("Catalan", "àçèéíïòóúü"),
    "cs": ("Czech", "áčďéěíňóřšťúůýž"),
    "da": ("Danish", "åæéø"),
    "de": ("German", "äöüß"),
    "en": ("English", ""),
    "es": ("Spanish", "áéíñóúü"),
    "fi": ("Finnish", "åäöšž"),
    "fil": ("Filipino", "ñ"),
    "fr": ("French", "àâæçèéêëîïôœùûüÿ"),
    "hu": ("Hungarian", "áéíóöőúüű"),
    "id": ("Indonesian", ""),
    "is": ("Icelandic", "áæðéíóöúýþ"),
    "it": ("Italian", "àèéìòù"),
    "lt": ("Lithuanian", "ąčęėįšųūž"),
    "lv": ("Latvian", "āčēģīķļņšūž"),
    "ms": ("Malay", ""),
    "nb": ("Norwegian", "åæéø"),
    "nl": ("Dutch", "èéëïöü"),
    "pl": ("Polish", "ąćęłńóśźż"),
    "pt": ("Portuguese", "àáâãçéêíóôõúü"),
    "ro": ("Romanian", "ăâîșț"),
    "sh": ("Serbo-Croatian", "čćđšž"),
    "sk": ("Slovak", "áäčďéíĺľňóôŕšťúýž"),
    "sl": ("Slovenian", "čćšž"),
    "sv": ("Swedish", "åäéö"),
    "tr": ("Turkish", "âçğıîöşûü"),
    "vi": ("Vietnamese", "àáâãèéêìíòóôõùúýăđĩũơư" + _between("ạỹ")[::2]),
}
_ARABIC = _between("\u0621\u063a", "\u0641\u064a")
_LANGUAGES = {code: (name, string.ascii_lowercase + more) for code, (name, more) in _BEYOND_A_TO_Z.items()} | {
    "ar": ("Arabic", _ARABIC),
    "bg": ("Bulgarian", _between("аъ") + "ьюя"),
    "bn": (
        "Bengali",
        _between("\u0981\u0983", "\u0985\u098b", "\u098f\u0990", "\u0993\u09a8", "\u09aa\u09b0", "\u09b2")
        + _between("\u09b6\u09b9", "\u09bc", "\u09be\u09c3", "\u09c7\u09c8", "\u09cb\u09ce", "\u09d7"),
    ),
    "el": ("Greek", _between("αω") + "άέήίόύώϊϋ"),
    "fa": ("Persian", _ARABIC + "\u067e\u0686\u0698\u06a9\u06af\u06cc"),
    "he": ("Hebrew", _between("\u05d0\u05ea")),
    "hi": (
        "Hindi",
        _between(
            "\u0901\u0903", "\u0905\u0928", "\u092a\u0930", "\u0932\u0933", "\u0935\u0939", "\u093c", "\u093e\u094d"
        ),
    ),
    "mk": ("Macedonian", _between("аи", "кш") + "ѓѕјљњќџ"),
    "ru": ("Russian", _between("ая") + "ё"),
    "ta": (
        "Tamil",
        _between("\u0b83", "\u0b85\u0b8a", "\u0b8e\u0b90", "\u0b92\u0b95", "\u0b99\u0b9a", "\u0b9c", "\u0b9e\u0b9f")
        + _between(
            "\u0ba3\u0ba4", "\u0ba8\u0baa", "\u0bae\u0bb9", "\u0bbe\u0bc2", "\u0bc6\u0bc8", "\u0bca\u0bcd", "\u0bd7"
        ),
    ),
    "uk": ("Ukrainian", _between("ащ") + "ьюяєіїґ"),
    "ur": (
        "Urdu",
        _ARABIC + "\u0679\u067e\u0686\u0688\u0691\u0698\u06a9\u06af\u06ba\u06be\u06c1\u06c2\u06c3\u06cc\u06d2",
    ),
}
_REFUSED = {
    "ja": "Japanese puts no spaces between words, so an encoder could not find them",
    "zh": "Chinese puts no spaces between words, so an encoder could not find them",
    "ko": "wordfreq lists Korean morphemes, not the words that stand between spaces",
}
LANGUAGES = tuple(sorted(_LANGUAGES))


def as_language(code: Any) -> str:
    if isinstance(code, str) and code in _LANGUAGES:
        return code
    reason = _REFUSED.get(str(code), "there is no word list for it")
    raise ValueError(f"language {code!r} is not supported: {reason}. The languages are {', '.join(LANGUAGES)}")


def name_of(language: str) -> str:
    return _LANGUAGES[language][0]


def letters_of(language: str) -> str:
    """In lower case, and in order of code point."""
    return "".join(sorted(_LANGUAGES[language][1]))
