"""An English part-of-speech tagger that needs no download."""

from collections.abc import Sequence

# The open classes of the universal tag set, by the start of a Penn Treebank tag, and the closed ones that it merges.
_UNIVERSAL = {
    "NN": "NOUN",
    "VB": "VERB",
    "MD": "VERB",
    "JJ": "ADJ",
    "RB": "ADV",
    "WRB": "ADV",
    "PRP": "PRON",
    "WP": "PRON",
    "PDT": "DT",
    "WDT": "DT",
    "EX": "DT",
}


def textblob_tags(words: Sequence[str]) -> list[str]:
    """Brill's method: each word's commonest tag, and then rules that look at its neighbours."""
    # It imports NLTK, which takes half a second.
    from textblob.en import lexicon, parser

    return [_universal(tag) for _, tag in lexicon.context.apply(parser.find_tags(list(words)))]


def _universal(tag: str) -> str:
    return next((name for start, name in _UNIVERSAL.items() if tag.startswith(start)), tag)
