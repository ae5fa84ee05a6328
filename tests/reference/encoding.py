"""Slow, obvious twins of owners, clustering and encoding, after the definitions of Jones et al. (2020)."""

import itertools
import math
from fractions import Fraction

from tests.reference.text import lower, spans, spellings


class Lexicon:
    def __init__(self, weights, surface, vectors=None):
        self.surface = surface
        self.vectors = {word: {word: 1} for word in weights}
        for word, vector in (vectors or {}).items():
            self.vectors[word] = {axis: value / math.hypot(*vector) for axis, value in enumerate(vector)}
        self.weights = {word: Fraction(weight) for word, weight in weights.items()}
        self.ranked = sorted(weights, key=lambda word: (-weights[word], word))
        self.typos = {word: spellings(word, surface) for word in self.ranked}
        self.owners = {word: {self.owner(typo) for typo in self.typos[word]} for word in self.ranked}

    def owner(self, string):
        if string in self.typos:
            return string
        return next((word for word in self.ranked if string in self.typos[word]), None)

    def neighbours(self, word):
        return {other for other in self.ranked if other != word and self.typos[word] & self.typos[other]}

    def in_rank_order(self, clusters):
        clusters = [sorted(cluster, key=self.ranked.index) for cluster in clusters]
        return sorted(clusters, key=lambda cluster: self.ranked.index(cluster[0]))

    def components(self):
        clusters = []
        for word in self.ranked:
            touched = [cluster for cluster in clusters if self.neighbours(word) & set(cluster)]
            clusters = [cluster for cluster in clusters if cluster not in touched]
            clusters.append([word, *itertools.chain(*touched)])
        return self.in_rank_order(clusters)

    def fidelity(self, clusters):
        """The weighted squared distance of each word's vector from its cluster's mean, not normalised."""
        total = 0
        for cluster in clusters:
            mass = sum(self.weights[word] for word in cluster)
            for axis in {axis for word in cluster for axis in self.vectors[word]}:
                values = {word: self.vectors[word].get(axis, 0) for word in cluster}
                mean = sum(self.weights[word] * value for word, value in values.items()) / mass
                total += sum(self.weights[word] * (value - mean) ** 2 for word, value in values.items())
        return total

    def stability(self, clusters):
        place = {word: index for index, cluster in enumerate(clusters) for word in cluster}
        return sum(self.weights[word] * len({place[owner] for owner in self.owners[word]}) for word in self.ranked)

    def agglomerate(self, gamma, keep=()):
        """Tries every merge, and works the objective out afresh for each."""
        neighbours = {word: self.neighbours(word) for word in self.ranked}
        clusters = [[word] for word in self.ranked]
        while True:
            best_delta, best, stability = 0, None, self.stability(clusters)
            for a, b in itertools.combinations(clusters, 2):
                if b[0] in keep or not any(neighbours[word] & set(b) for word in a):
                    continue
                merged = [cluster for cluster in clusters if cluster not in (a, b)] + [a + b]
                fidelity_change = self.fidelity([a + b]) - self.fidelity([a, b])
                delta = gamma * float(fidelity_change) + (1 - gamma) * float(self.stability(merged) - stability)
                if delta < best_delta:
                    best_delta, best = delta, merged
            if best is None:
                return clusters
            clusters = self.in_rank_order(best)

    def encode(self, text, clusters, case="lower", ends=False):
        output, copied = "", 0
        for start, end in spans(text, self.surface):
            word = text[start:end]
            owner = self.owner(lower(word))
            written = next((cluster[0] for cluster in clusters if owner in cluster), "[MASK]")
            if ends and owner is None:
                shown = word if case == "keep" else lower(word)
                written = shown if len(word) == 1 else shown[0] + written + shown[-1]
            if case == "keep" and owner is not None and word[0].isupper():
                capitals = len(written) if len(word) > 1 and word[-1].isupper() else 1
                written = written[:capitals].upper() + written[capitals:]
            output, copied = output + text[copied:start] + written, end
        return output + text[copied:]
