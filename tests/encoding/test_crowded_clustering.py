"""Buckets large enough for clusters to grow in turns, and for typos too long to be hashed exactly."""

import itertools
import random
from collections import Counter

import pytest

import robustnlp as rn
from tests.reference.encoding import Lexicon


def agglomerate_by_deltas(twin, gamma, keep):
    """Counts every pair's common weight afresh before each merge."""
    weights = {word: float(weight) for word, weight in twin.weights.items()}
    neighbours = {word: twin.neighbours(word) for word in twin.ranked}
    clusters = [[word] for word in twin.ranked]

    def fidelity(cluster):
        total = sum(weights[word] for word in cluster)
        return total - sum(weights[word] ** 2 for word in cluster) / total

    while True:
        place = {word: index for index, cluster in enumerate(clusters) for word in cluster}
        common = Counter()
        for word, owners in twin.owners.items():
            for pair in itertools.combinations(sorted({place[owner] for owner in owners}), 2):
                common[pair] += weights[word]
        merges = [
            (gamma * (fidelity(a + b) - fidelity(a) - fidelity(b)) - (1 - gamma) * weight, a, b)
            for (first, second), weight in common.items()
            for a, b in [(clusters[first], clusters[second])]
            if b[0] not in keep and any(not neighbours[word].isdisjoint(b) for word in a)
        ]
        if not merges or min(merges)[0] >= 0:
            return clusters
        _, a, b = min(merges)
        clusters = twin.in_rank_order([cluster for cluster in clusters if cluster not in (a, b)] + [a + b])


@pytest.mark.parametrize("seed", range(8))
def test_a_crowded_bucket_is_clustered_as_by_its_twin(seed):
    generator = random.Random(seed)
    start = ["s", "sababa", "s𠀀"][seed % 3]
    words = (start + "".join(generator.choices("abcd", k=generator.randint(3, 6))) + "s" for _ in range(110))
    weights = {word: 10 ** generator.uniform(-2, 0) for word in words}
    surface, gamma = rn.ED1(alphabet="abc"), generator.choice([0.3, 0.5, 0.7])
    keep = generator.sample(sorted(weights), seed % 2 * 4)
    twin = Lexicon(weights, surface)
    encoder = rn.Encoder.build(weights, surface=surface, gamma=gamma, keep=keep, decoder=None)
    assert encoder._stages.native.survey(1)[0].tolist() == [len(twin.neighbours(word)) for word in twin.ranked]
    assert encoder.clusters() == agglomerate_by_deltas(twin, gamma, keep)
