"""Print robustnlp/surfaces/directions.tsv from ICU's copy of Unicode's bidirectional classes and paired brackets.

    python tools/make_direction_table.py /usr/lib/libicuuc.so.78

The table is pinned, so that a surface means the same under every Python.
"""

import ctypes
import itertools
import re
import sys
import unicodedata

icu, suffix = ctypes.CDLL(sys.argv[1]), re.search(r"\.so\.(\d+)", sys.argv[1])[1]
value_of, name_of, partner_of, get_version = (
    getattr(icu, f"u_{name}_{suffix}")
    for name in ("getIntPropertyValue", "getPropertyValueName", "getBidiPairedBracket", "getUnicodeVersion")
)
name_of.restype = ctypes.c_char_p
BIDI_CLASS, BRACKET_TYPE, OPENS = 0x1000, 0x1015, 1


def columns(point):
    name = name_of(BIDI_CLASS, value_of(point, BIDI_CLASS), 0).decode()
    if not (bracket := value_of(point, BRACKET_TYPE)):
        return (name,)
    # Brackets that are canonically equivalent match each other.
    opening = unicodedata.normalize("NFD", chr(point if bracket == OPENS else partner_of(point)))
    return name, "opens" if bracket == OPENS else "closes", f"{ord(opening):X}"


get_version(version := (ctypes.c_uint8 * 4)())
print(f"# From the Unicode Character Database {'.'.join(map(str, version[:3]))}, © Unicode, Inc. (Unicode License).")
print("# A line is a code point, in hexadecimal, and the bidirectional class of those from there to the next line.")
print("# A paired bracket also has `opens` or `closes`, and the opening bracket of its pair.")
for row, points in itertools.groupby(range(sys.maxunicode + 1), columns):
    print(f"{next(points):X}", *row, sep="\t")
