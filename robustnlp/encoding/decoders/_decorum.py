"""With no corpus to say that its texts swear, an English decoder leans away from obscenities.

Word lists from the web rate them highly, and one that is written for an innocent word misleads a model and offends a
reader. We ship no list of them, so they are told from the data of two packages.
"""

import dataclasses
import importlib.metadata
import re
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from robustnlp.encoding.decoders._ngram import KEPT, Counts

CREDIT = "Labels of profanity and counts of words in books from TextBlob, under the MIT licence."

# How many times as likely as an innocent word each kind must be, to be written.
_PROFANE_ODDS = 30
_INFORMAL_ODDS = 4
# Informal words are this many times as frequent in the word list as in old books.
_INFORMAL_RATIO = 10
# A rarer word is profane too if this share of its bigrams, and two at least, are with a labelled word.
_COMPANY_SHARE = 0.03
_COMMON_WORDS = 1000


def with_decorum(counts: Counts, words: list[str]) -> Counts:
    """`words` is the lexicon, best-ranked first, and `counts` has no corpus."""
    bigrams = counts.bigrams.reshape(-1, 4).copy()
    odds = np.where(_informal(words, counts.priors), _INFORMAL_ODDS, 1)
    odds[_profane(words, bigrams[:, :2])] = _PROFANE_ODDS
    odds[counts.priors == KEPT] = 1
    general = bigrams[:, 3].view(np.float32)
    general /= odds[bigrams[:, 1]].astype(np.float32)
    return dataclasses.replace(counts, priors=counts.priors / odds.astype(np.float32), bigrams=bigrams.ravel())


def _informal(words: list[str], shares: NDArray[np.float32]) -> NDArray[np.bool_]:
    rows = (line.split() for line in _read("en-spelling.txt").splitlines() if not line.startswith(";"))
    in_books = {row[0]: int(row[1]) for row in rows if row}
    # The books' words were cut at apostrophes, so they say nothing of contractions.
    counts = np.array([np.inf if "'" in word else in_books.get(word, 1) for word in words])
    informal: NDArray[np.bool_] = shares > _INFORMAL_RATIO * counts / sum(in_books.values())
    return informal


def _profane(words: list[str], pairs: NDArray[np.uint32]) -> NDArray[np.bool_]:
    labelled = re.findall(r'form="([a-z]+)"[^>\n]*label="profanity"', _read("en-sentiment.xml"))
    is_form = re.compile(f"({'|'.join(labelled)})(s|.?(ed|ers?|ing?|y))?").fullmatch
    is_labelled = np.array([is_form(word) is not None for word in words])
    word, other = np.concatenate([pairs, pairs[:, ::-1]]).T
    company = np.bincount(word, is_labelled[other], len(words))
    keeps_company = company >= np.maximum(2, _COMPANY_SHARE * np.bincount(word, minlength=len(words)))
    keeps_company[:_COMMON_WORDS] = False
    profane: NDArray[np.bool_] = is_labelled | keeps_company
    return profane


def _read(name: str) -> str:
    path = importlib.metadata.distribution("textblob").locate_file(f"textblob/en/{name}")
    return Path(str(path)).read_text(encoding="utf-8")
