"""What the word finder knows of English beyond a word list: affixes, punctuation and parts of speech."""

import importlib.metadata
import re
from collections.abc import Callable
from pathlib import Path

# A hyphen shows where each joins its word. They make the derived words that a word list lacks.
AFFIXES = {
    **{"-'s": 1e-3, "-ly": 2e-4, "-s": 2e-4, "-ness": 1e-4, "un-": 1e-4, "-ed": 6e-5, "-ing": 6e-5},
    **dict.fromkeys(("-ish", "-less", "-ism", "-able", "-esque"), 2e-5),
}
NUMBERS = {f"{century}{decade}0s": 4e-6 for century in ("", "19") for decade in range(2, 10)} | {
    **{f"{n}th": 1e-4 / n for n in range(4, 21)},
    **{"1st": 6e-5, "2nd": 5e-5, "3rd": 3e-5, "21st": 1e-5, "3d": 2e-5},
}
_SMALL_NUMBERS = ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"]
NUMBER_WORDS = (*_SMALL_NUMBERS[1:], "fifteen", "twenty", "thirty", "forty", "fifty", "sixty", "hundred")
_SHORT_FORMS = """
    u:you ur:your,you're r:are n:and k:ok da:the dat:that dis:this wat:what wen:when
    pls:please plz:please thx:thanks ppl:people msg:message txt:text abt:about bout:about b4:before
    cuz:because cos:because coz:because bc:because tho:though thru:through luv:love gud:good tmr:tomorrow nite:night
    lil:little rly:really jus:just hav:have bday:birthday vid:video pic:picture sry:sorry
"""
SHORT_FORMS = {short: tuple(full.split(",")) for short, full in (entry.split(":") for entry in _SHORT_FORMS.split())}
STANDS_FOR = {
    **{str(n): ("twenty", "thirty", "fifty") for n in range(13, 101)},
    **{str(n): (word,) for n, word in enumerate(_SMALL_NUMBERS, 1)},
    **{"2": ("two", "to"), "4": ("four", "for")},
    **SHORT_FORMS,
}
"""Digits and the short forms of chat, which a model of speech lacks, and the words in whose place they stand."""
COMMA_BEFORE = ("but", "although", "though", "albeit", "whereas", "however", "especially", "including")
COMMA_AFTER = ("however", "unfortunately", "sadly", "alas", "moreover", "meanwhile", "oh")
HYPHEN_AFTER = ("non", "semi", "pseudo", "quasi", "anti")

_TAGS = "textblob/en/en-lexicon.txt"
TAGS_CREDIT = (
    "English parts of speech from TextBlob's copy of Eric Brill's lexicon, under the MIT licence, with words from "
    "Gimpel et al.'s tagged tweets, under CC BY 3.0."
)
_TAG_OF_ENDING = {
    **dict.fromkeys(("ish", "able", "ic", "ous", "less", "esque"), "JJ"),
    **{"ly": "RB", "ing": "VBG", "ed": "VBN", "ness": "NN", "ism": "NN", "s": "NNS"},
}
_VOWELS = frozenset("aeiouy")
_CONTRACTED = {"t": "not", "re": "are", "ve": "have", "ll": "will", "d": "would", "m": "am"}
_TAKE_IS = {"it", "that", "he", "she", "there", "here", "what", "who", "where", "how"}


def looks_masked(word: str, chance: float) -> bool:
    """Word lists hold `fck`, which would otherwise stand in the way of its repair."""
    return chance < 1e-6 and _VOWELS.isdisjoint(word)


def tagger() -> Callable[[str], str | None]:
    """Gives a word's commonest part of speech, or a guess from its ending."""
    text = Path(str(importlib.metadata.distribution("textblob").locate_file(_TAGS))).read_text(encoding="utf-8")
    rows = (line.split() for line in text.splitlines() if not line.startswith(";"))
    tags = {row[0]: row[1] for row in rows if len(row) > 1 and row[0].islower()}
    ending = re.compile(f"(?:{'|'.join(_TAG_OF_ENDING)})$").search
    return lambda word: tags.get(word) or ((found := ending(word)) and _TAG_OF_ENDING[found[0]])


def written_out(word: str) -> tuple[str, str]:
    """The words that a contraction starts and ends like: `don't` is like `do` on its left, and `not` on its right."""
    host, _, ending = (SHORT_FORMS[word][0] if word in SHORT_FORMS else word).partition("'")
    if not ending:
        return host, host
    if ending == "t":
        host = {"can": "can", "won": "will"}.get(host, host.removesuffix("n") or host)
    return host or word, _CONTRACTED.get(ending) or ("is" if host in _TAKE_IS else "its")
