"""What the word finder learns from a corpus: its words, their pairs, and the punctuation between them."""

import dataclasses
import re
from collections import Counter
from collections.abc import Iterable

from robustnlp import _core
from robustnlp.encoding.skeletons._tables import MARKS
from robustnlp.surfaces._skeleton import Skeleton

EDGE_WORD = ""
NO_MARK = len(MARKS)
_MARK_OF = {",": 0, ";": 0, ":": 0, ".": 1, "?": 2}
_HYPHEN = MARKS.index("-")


@dataclasses.dataclass
class CorpusCounts:
    """`EDGE_WORD` stands before and after each text."""

    words: Counter[str] = dataclasses.field(default_factory=Counter)
    gaps: Counter[tuple[str, str, int]] = dataclasses.field(default_factory=Counter)
    """Two neighbours, and the mark between them."""


def count_corpus(skeleton: Skeleton, texts: Iterable[str]) -> CorpusCounts:
    letters = re.escape("".join(c for c in skeleton.class_of if c.isalnum() or not c.isascii()))
    signs = re.escape("".join(c for c in skeleton.class_of if c.isascii() and not c.isalnum()))
    run = f"[{letters}]+" if letters else "(?!)"
    # A handle is one word, and so is an ending that a tokenizer has cut off.
    word = re.compile(rf"(?<= )'(?:s|re|ve|ll|d|m)\b|@?{run}(?:'{run})*" + (rf"|[{signs}]" if signs else ""))
    found = []
    for text in skeleton.fold.apply([skeleton.shown(text) for text in texts]):
        found.append((text, list(word.finditer(text))))
    distinct = list({match[0] for _, matches in found for match in matches})
    usable = {w for w, key in zip(distinct, skeleton.apply(distinct), strict=True) if key and len(w) <= _core.MAX_KEY}
    counts = CorpusCounts()
    for text, matches in found:
        last, end = EDGE_WORD, 0
        for match in matches:
            entry = f"-{match[0]}" if match[0][0] == "'" else match[0]
            if match[0] in usable and (entry != last or entry[-1].isalnum()):
                counts.words[entry] += 1
                counts.gaps[last, entry, _mark(text[end : match.start()])] += 1
                last = entry
            end = match.end()
        if last != EDGE_WORD:
            counts.gaps[last, EDGE_WORD, _mark(text[end:].replace("-", ""))] += 1
    return counts


def _mark(gap: str) -> int:
    return _HYPHEN if gap == "-" else next((_MARK_OF[c] for c in gap if c in _MARK_OF), NO_MARK)
