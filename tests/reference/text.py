"""Slow, obvious twins of splitting and of the surfaces."""

import itertools
import math
import re
import unicodedata

APOSTROPHES = "'’"
_RUN = re.compile(r"@[aw0_]*|[aw0](?:[aw0_+'-]|(?<=[aw0])[.@](?=[aw0]))*")
_WORD = re.compile(r"[aw]+(?:'[aw]+)*")


def lower(text):
    return "".join("'" if character in APOSTROPHES else character.lower()[0] for character in text)


def _shape(character):
    if character in "wW":
        return "w"
    if unicodedata.category(character)[0] in "LM":
        return "a"
    if character in "0123456789":
        return "0"
    return " " if character.isspace() else "'" if character in APOSTROPHES else character


def spans(text, surface):
    shape = "".join(map(_shape, text))
    if surface.split == "whitespace":
        return [match.span() for match in re.finditer(r"[^ ]+", shape)]
    if surface.edit_links:
        return [match.span() for match in _WORD.finditer(shape)]
    found, position = [], 0
    while run := _RUN.search(shape, position):
        body, rest, position = run[0], shape[run.end() :], run.end()
        if body.startswith("@"):
            continue
        if rest.startswith("://") or ("." in body and re.match(r"/[aw0]", rest)) or re.match(r"w([^.]*w)?\..*\.", body):
            position += len(rest.split(" ")[0])
        elif not re.search(r"@.*\.", body):
            found += [match.span() for match in _WORD.finditer(shape, *run.span())]
    return found


KEY_ROWS = ("qwertyuiop", "asdfghjkl", "zxcvbnm")


def keys_near(characters):
    found = set()
    for row, keys in enumerate(KEY_ROWS):
        for column in (keys.index(c.lower()) for c in characters if c.isascii() and c.lower() in keys):
            steps = [(0, -1), (0, 0), (0, 1), (-1, 0), (-1, 1), (1, -1), (1, 0)]
            places = [(row + down, column + right) for down, right in steps]
            found |= {KEY_ROWS[r][c] for r, c in places if 0 <= r < 3 and 0 <= c < len(KEY_ROWS[r])}
    return found


def ed1(word, alphabet, edit_first=False, edit_last=False):
    found, start, end = {word}, 0 if edit_first else 1, len(word) - (0 if edit_last else 1)
    letters = keys_near if alphabet == "keyboard" else lambda _: alphabet
    for i in range(start, end + 1):
        found |= {word[:i] + letter + word[i:] for letter in letters(word[max(0, i - 1) : i + 1])}
    for i in range(start, end):
        found |= {word[:i] + letter + word[i + 1 :] for letter in letters(word[i])}
        found.add(word[:i] + word[i + 1 :])
    for i in range(start, end - 1):
        found.add(word[:i] + word[i + 1] + word[i] + word[i + 2 :])
    return found


def edits(text, alphabet, k):
    """Each text within k edits, with the fewest that make it."""
    found = {text: 0}
    for cost in range(1, k + 1):
        for old in [old for old, spent in found.items() if spent == cost - 1]:
            for i in range(len(old) + 1):
                found.setdefault(old[:i] + old[i + 1 :], cost)
                for letter in alphabet:
                    found.setdefault(old[:i] + letter + old[i:], cost)
                    found.setdefault(old[:i] + letter + old[i + 1 :], cost)
    return found


def fold(text, table):
    written = ""
    for character in text:
        if (written[-1:], character) in table.composed:
            written = written[:-1] + table.composed[written[-1], character]
        else:
            written += table.images.get(character, character)
    if not table.alphabet:
        return written
    return "".join(c if c in table.alphabet else "0" if c in "0123456789" else " " for c in written if c != "'")


def permutations(word, hold_apostrophes):
    places = [i for i in range(1, len(word) - 1) if not (hold_apostrophes and word[i] in APOSTROPHES)]
    found = set()
    for order in itertools.permutations(places):
        source = dict(zip(places, order, strict=True))
        found.add("".join(word[source.get(i, i)] for i in range(len(word))))
    return found


def spellings(word, surface):
    match type(surface).__name__:
        case "ED1":
            return ed1(word, surface.alphabet, surface.edit_first, surface.edit_last)
        case "Permutation":
            return permutations(word, surface.split == "words")
    return {word, *surface.spellings(word)}


def attacks(text, surface):
    """B(x) of a text or a pair, as a mapping to the fewest words that must be respelt."""
    if not isinstance(text, str):
        first, second = (attacks(part, surface) for part in text)
        most = getattr(surface, "k", math.inf)
        return {(a, b): first[a] + second[b] for a in first for b in second if first[a] + second[b] <= most}
    if type(surface).__name__ == "Edits":
        return edits(text, surface.alphabet, surface.k)
    found, copied = {"": 0}, 0
    for start, end in spans(text, surface):
        word, longer = text[start:end], {}
        for (head, cost), spelling in itertools.product(found.items(), spellings(word, surface)):
            key, total = head + text[copied:start] + spelling, cost + (spelling != word)
            longer[key] = min(total, longer.get(key, total))
        found, copied = longer, end
    return {head + text[copied:]: cost for head, cost in found.items()}
