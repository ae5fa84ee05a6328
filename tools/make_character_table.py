"""Print robustnlp/surfaces/characters.tsv from this Python's Unicode data.

The table is pinned, so that a surface means the same under every Python.
"""

import sys
import unicodedata

OTHER, SPACE, LETTER, APOSTROPHE = range(4)


def describe(point):
    character = chr(point)
    if character in "'’":
        return APOSTROPHE, ord("'") - point, 0
    kind = SPACE if character.isspace() else LETTER if unicodedata.category(character)[0] in "LM" else OTHER
    # Only the dotted capital I has a longer lower case, an i and a dot. Longer upper cases, as of ß, are not used.
    upper = character.upper() if len(character.upper()) == 1 else character
    return kind, ord(character.lower()[0]) - point, ord(upper) - point


print(f"# From the Unicode Character Database {unicodedata.unidata_version}, © Unicode, Inc. (Unicode License).")
print("# Start of a run; kind (0 other, 1 space, 2 letter or mark, 3 apostrophe); offsets to lower and upper case.")
previous = None
for point in range(sys.maxunicode + 1):
    if (description := describe(point)) != previous:
        print(point, *description, sep="\t")
        previous = description
