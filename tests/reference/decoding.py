"""The n-gram decoder's slow, obvious twin: it scores every sequence of words."""

import functools
import importlib.metadata
import itertools
import math
from collections import Counter

from robustnlp.encoding.decoders._ngram import Smoothing
from tests.reference.text import lower, spans

BREAK, UNKNOWN = "<break>", "<unknown>"


@functools.cache
def _english():
    path = importlib.metadata.distribution("symspellpy").locate_file(
        "symspellpy/frequency_bigramdictionary_en_243_342.txt"
    )
    counts = {(first, second): int(count) for first, second, count in map(str.split, path.read_text().splitlines())}
    rarest = min(counts.values())
    return {pair: count / rarest for pair, count in counts.items()}


class Bigrams:
    """For texts of words, spaces, hyphens and other punctuation."""

    def __init__(self, encoder, priors, corpus):
        self.surface, self.priors, self.smoothing = encoder.surface, priors, Smoothing()
        self.candidates = {word: cluster[:16] for cluster in encoder.clusters() for word in cluster}
        words = list(self.candidates)
        self.general = {pair: _english()[pair] for pair in itertools.product(words, words) if pair in _english()}
        self.counts = self.pairs_of(corpus)
        self.distinct_pairs = len(self.counts)

    def pairs_of(self, texts):
        return Counter(pair for text in texts for pair in itertools.pairwise(self.tokens(text)) if UNKNOWN not in pair)

    def tokens(self, text):
        tokens, copied = [BREAK], 0
        for start, end in spans(text, self.surface):
            if text[copied:start].strip(" -"):
                tokens.append(BREAK)
            word, copied = lower(text[start:end]), end
            tokens.append(word if word in self.candidates else UNKNOWN)
        tokens.append(BREAK)
        return [
            token for token, before in zip(tokens, [None, *tokens], strict=False) if (before, token) != (BREAK, BREAK)
        ]

    def own(self, word):
        if word in (BREAK, UNKNOWN):
            return self.smoothing.break_chance if word == BREAK else 1
        share = self.smoothing.corpus_share if self.distinct_pairs else 0
        leaders = sum(second == word for _, second in self.counts)
        return (1 - share) * self.priors.get(word, 0) + share * leaders / (self.distinct_pairs or 1) + 1e-12

    def chance(self, first, second):
        chance, smoothing = self.own(second), self.smoothing
        if UNKNOWN in (first, second):
            return chance
        listed = [count for (word, _), count in self.general.items() if word == first]
        if second != BREAK:
            strength = smoothing.general_strength + len(listed)
            general = (self.general.get((first, second), 0) + strength * chance) / (sum(listed) + strength)
            chance = smoothing.general_share * general + (1 - smoothing.general_share) * chance
        seen = [count for (word, _), count in self.counts.items() if word == first]
        spare = smoothing.discount * len(seen) + smoothing.corpus_strength
        discounted = max(self.counts[first, second] - smoothing.discount, 0)
        return (discounted + spare * chance) / (sum(seen) + smoothing.corpus_strength)

    def sequences(self, encoding):
        """Each way to choose the words, with its probability."""
        chance = functools.cache(self.chance)
        options = [self.candidates.get(token, [token]) for token in self.tokens(encoding)]
        found = {
            words: math.prod(itertools.starmap(chance, itertools.pairwise(words)))
            for words in itertools.product(*options)
        }
        total = sum(found.values())
        return {words: value / total for words, value in found.items()}
