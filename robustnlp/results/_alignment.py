"""Which words a counterexample respelt, recovered from the two texts."""

import difflib
import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator

from robustnlp._texts import Input, parts_of

# A stretch of the text, and what stands in its place. The two differ only where it was edited.
Piece = tuple[str, str]

# difflib takes quadratic time, or worse.
_MOST_TOKENS_TO_SEARCH = 400


def align(text: str, changed: str) -> list[Piece]:
    """Splits both texts into pieces: one for each edited word, and one for each unchanged stretch between them."""
    pieces: list[Piece] = []
    tokens = _match_tokens(re.split(r"(\s+)", text), re.split(r"(\s+)", changed))
    words = (word for token in tokens for word in _match_words(*token) if word != ("", ""))
    for is_kept, run in itertools.groupby(words, key=lambda word: word[0] == word[1]):
        if is_kept:
            kept = "".join(old for old, _ in run)
            pieces.append((kept, kept))
        else:
            pieces += run
    return pieces


def shared_ends(old: str | list[str], new: str | list[str]) -> tuple[int, int]:
    """How many items the two share at the start, and then at the end."""
    shortest = min(len(old), len(new))
    start = next((index for index in range(shortest) if old[index] != new[index]), shortest)
    return start, next((index for index in range(shortest - start) if old[~index] != new[~index]), shortest - start)


def respelt_words(breaks: Iterable[tuple[Input, Input]]) -> dict[str, int]:
    """In how many of the counterexamples each word was respelt, most often first."""
    counts: Counter[str] = Counter()
    for text, changed in breaks:
        pieces = itertools.chain.from_iterable(map(align, parts_of(text), parts_of(changed)))
        counts.update({old.strip().lower() for old, new in pieces if old != new} - {""})
    return dict(sorted(counts.items(), key=lambda item: (-item[1], item[0])))


def _match_tokens(old: list[str], new: list[str]) -> Iterator[Piece]:
    if len(old) == len(new):
        yield from zip(old, new, strict=True)
        return
    # A user's own surface can add or remove spaces.
    start, end = shared_ends(old, new)
    old_middle, new_middle = old[start : len(old) - end], new[start : len(new) - end]
    yield from zip(old[:start], new[:start], strict=True)
    if max(len(old_middle), len(new_middle)) > _MOST_TOKENS_TO_SEARCH:
        yield from _match_whole("".join(old_middle), "".join(new_middle))
    else:
        matcher = difflib.SequenceMatcher(str.isspace, old_middle, new_middle, autojunk=False)
        for _, old_start, old_end, new_start, new_end in matcher.get_opcodes():
            yield "".join(old_middle[old_start:old_end]), "".join(new_middle[new_start:new_end])
    yield from ((token, token) for token in old[len(old) - end :])


def _match_whole(old: str, new: str) -> list[Piece]:
    """Padding leaves the text as it was, however much it adds on each side."""
    start = new.find(old)
    return [(old, new)] if start < 0 else [("", new[:start]), (old, old), ("", new[start + len(old) :])]


def _match_words(old: str, new: str) -> Iterable[Piece]:
    """Splits a token such as "well-made," into its words, unless the edit touched the punctuation."""
    if old != new:
        old_runs, new_runs = (["".join(run) for _, run in itertools.groupby(token, _in_word)] for token in (old, new))
        pieces = list(zip(old_runs, new_runs, strict=False))
        if len(old_runs) == len(new_runs) and all(a == b or (_in_word(a[0]) and _in_word(b[0])) for a, b in pieces):
            return pieces
    return [(old, new)]


def _in_word(character: str) -> bool:
    return character in "'’" or unicodedata.category(character)[0] in "LMN"
