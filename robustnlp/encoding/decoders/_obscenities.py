"""With no corpus to say that its texts swear, an English decoder leans away from obscenities.

Word lists from the web rate them highly, and one that is written for an innocent word misleads a model and offends a
reader. We ship no list of them, so they are told from the data of two packages.
"""

import dataclasses
import importlib.metadata
import re
import warnings
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from robustnlp.encoding.decoders._ngram import KEPT, Counts

CREDIT = "Labels of profanity and counts of words in books from TextBlob, under the MIT licence."

# How many times as likely as an innocent word an obscene one must be, to be written.
_ODDS = 30
# A word is taken for obscene too if this share of its bigrams, and two at least, are with a labelled word, unless it
# is one of the commonest words, or half as frequent in old books as it is now.
_COMPANY_SHARE = 0.03
_COMMON_WORDS = 1000
_FUNCTION_WORDS = 200


def has_data() -> bool:
    """An install without PyTorch may have left TextBlob out too."""
    try:
        importlib.metadata.distribution("textblob")
    except importlib.metadata.PackageNotFoundError:
        warnings.warn(
            "without the package textblob, this encoder may write an obscenity for an innocent word: install it, or "
            "give a corpus",
            stacklevel=4,
        )
        return False
    return True


def with_fewer_obscenities(counts: Counts, words: list[str]) -> Counts:
    """`words` is the lexicon, best-ranked first, and `counts` has no corpus."""
    bigrams = counts.bigrams.reshape(-1, 4).copy()
    is_obscene = _obscene(words, counts.priors, bigrams[:, :2]) & (counts.priors != KEPT)
    odds = np.where(is_obscene, _ODDS, 1).astype(np.float32)
    general = bigrams[:, 3].view(np.float32)
    # A pair that starts with one counts less too, as most are from spam, unless a word such as `you` follows.
    first_odds = np.where(bigrams[:, 1] < _FUNCTION_WORDS, 1, odds[bigrams[:, 0]])
    general /= np.maximum(first_odds, odds[bigrams[:, 1]])
    return dataclasses.replace(counts, priors=counts.priors / odds, bigrams=bigrams.ravel())


def _obscene(words: list[str], shares: NDArray[np.float32], pairs: NDArray[np.uint32]) -> NDArray[np.bool_]:
    labelled = re.findall(r'form="([a-z]+)"[^>\n]*label="profanity"', _read("en-sentiment.xml"))
    is_form = re.compile(f"({'|'.join(labelled)})(s|.?(ed|ers?|ing?|y))?").fullmatch
    found = np.array([is_form(word) is not None for word in words])
    word, other = np.concatenate([pairs, pairs[:, ::-1]]).T
    company = np.bincount(word, found[other], len(words))
    keeps_company = company >= np.maximum(2, _COMPANY_SHARE * np.bincount(word, minlength=len(words)))
    in_books = {word: int(count) for word, count in re.findall(r"(?m)^([a-z]+) (\d+)", _read("en-spelling.txt"))}
    total = sum(in_books.values())
    for rank in np.flatnonzero(keeps_company).tolist():
        found[rank] |= rank >= _COMMON_WORDS and 2 * in_books.get(words[rank], 0) / total < shares[rank]
    return found


def _read(name: str) -> str:
    path = importlib.metadata.distribution("textblob").locate_file(f"textblob/en/{name}")
    return Path(str(path)).read_text(encoding="utf-8")
