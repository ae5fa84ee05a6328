"""Slow, obvious twins of splitting and of the surfaces."""

import itertools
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


def ed1(word, alphabet):
    found = {word}
    for i in range(1, len(word)):
        found |= {word[:i] + letter + word[i:] for letter in alphabet}
    for i in range(1, len(word) - 1):
        found |= {word[:i] + letter + word[i + 1 :] for letter in alphabet}
        found.add(word[:i] + word[i + 1 :])
    for i in range(1, len(word) - 2):
        found.add(word[:i] + word[i + 1] + word[i] + word[i + 2 :])
    return found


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
            return ed1(word, surface.alphabet)
        case "Permutation":
            return permutations(word, surface.split == "words")
    return {word, *surface.spellings(word)}


def attacks(text, surface):
    """B(x) of a text or a pair, as a mapping to the fewest words that must be respelt."""
    if not isinstance(text, str):
        first, second = (attacks(part, surface) for part in text)
        return {(a, b): first[a] + second[b] for a in first for b in second}
    found, copied = {"": 0}, 0
    for start, end in spans(text, surface):
        word, longer = text[start:end], {}
        for (head, cost), spelling in itertools.product(found.items(), spellings(word, surface)):
            key, total = head + text[copied:start] + spelling, cost + (spelling != word)
            longer[key] = min(total, longer.get(key, total))
        found, copied = longer, end
    return {head + text[copied:]: cost for head, cost in found.items()}
