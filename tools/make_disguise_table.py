"""Print robustnlp/surfaces/disguises.tsv from unicodedata2's character data and ICU's copy of Unicode's confusables.

    pip install regex unicodedata2
    python tools/make_disguise_table.py /usr/lib/libicui18n.so.78

The table is pinned, so that a surface means the same under every Python.
"""

import ctypes
import itertools
import re
import sys

import regex
import unicodedata2 as unicodedata

# Nothing in these scripts folds to a letter of a supported language, except by its looks.
OTHER_SCRIPTS = re.compile("CJK|HANGUL|KANGXI|KANA|IDEOGRAPH")
NAMED_LETTER = re.compile(
    r"(?:.*LATIN (?:CAPITAL |SMALL )?LETTER|REGIONAL INDICATOR SYMBOL LETTER|MODIFIER LETTER) "
    r"(?:SMALL |CAPITAL |DOTLESS |SCRIPT )*([A-Z])(?: WITH (?!SMALL LETTER).*| BAR)?"
)


def is_accent(character):
    return unicodedata.category(character) in ("Mn", "Me")


def is_invisible(character):
    hidden = unicodedata.category(character) in ("Cc", "Cf") or regex.match(r"\p{DI}", character)
    return bool(hidden) and not character.isspace()


def is_capital(character):
    return bool(regex.match(r"\p{Uppercase}", character))


def plain(character):
    """Without its font, width or case. Only letters become several, so that one keystroke cannot write a word."""
    name = unicodedata.name(character, "")
    form = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", character).casefold())
    bases = [part for part in form if not is_accent(part)]
    is_ligature = unicodedata.category(character) in ("Ll", "Lu", "Lt") and name.startswith("LATIN")
    if OTHER_SCRIPTS.search(name) or (form[0] == " " and not character.isspace()):
        return character
    if len(bases) > 1 and not (is_ligature and "".join(bases).isascii()):
        form = unicodedata.normalize("NFD", character.lower())
        return form if sum(not is_accent(part) for part in form) == 1 else character
    return form


def named_letter(character):
    match = NAMED_LETTER.fullmatch(unicodedata.name(character, ""))
    return match[1].lower() if match else ""


def written(text):
    return " ".join(f"{ord(character):X}" for character in text)


def confusables(library):
    """Each character's skeleton (UTS #39), where that is not the character itself, and the version of that data."""
    icu, suffix = ctypes.CDLL(library), re.search(r"\.so\.(\d+)", library)[1]
    start, skeleton_of, get_version = (
        getattr(icu, f"{name}_{suffix}") for name in ("uspoof_open", "uspoof_getSkeletonUTF8", "u_getUnicodeVersion")
    )
    start.restype = ctypes.c_void_p
    status, room, version = ctypes.c_int(), ctypes.create_string_buffer(256), (ctypes.c_uint8 * 4)()
    checker, found = ctypes.c_void_p(start(ctypes.byref(status))), {}
    for character in map(chr, itertools.chain(range(0xD800), range(0xE000, sys.maxunicode + 1))):
        data = character.encode()
        length = skeleton_of(checker, 0, data, len(data), room, len(room), ctypes.byref(status))
        if status.value > 0:
            sys.exit(f"ICU failed with status {status.value}")
        if room.raw[:length] != data:
            found[character] = room.raw[:length].decode()
    get_version(version)
    return found, ".".join(map(str, version[:3]))


skeletons, version = confusables(sys.argv[1])
print(f"# From the Unicode Character Database {unicodedata.unidata_version} and the confusables of {version},")
print("# © Unicode, Inc. (Unicode License). Code points are in hexadecimal. A line is either a first and a last")
print("# character and `accent` or `invisible`; or a character, its plain form, its skeleton, the Latin letter in its")
print("# name, and `capital` if it is one.")
run = None
for point in range(sys.maxunicode + 1):
    character = chr(point)
    kind = "invisible" if is_invisible(character) else "accent" if is_accent(character) else None
    if run and run[1] != kind:
        print(f"{run[0]:X}\t{point - 1:X}\t{run[1]}")
        run = None
    if kind:
        run = run or (point, kind)
        continue
    form, skeleton, letter = plain(character), skeletons.get(character, ""), named_letter(character)
    if OTHER_SCRIPTS.search(unicodedata.name(character, "")) and not skeleton.isascii():
        skeleton = ""
    if form != character or skeleton or letter:
        columns = (written(character), written(form), written(skeleton), letter, "capital" * is_capital(character))
        print("\t".join(columns))
