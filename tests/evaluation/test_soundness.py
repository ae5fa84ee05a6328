"""Every decided verdict against the model's answers on every text that the attacker can write."""

import contextlib
from collections import Counter

import numpy as np
import pytest

import robustnlp as rn
from robustnlp.models._classifier import scorer_of
from tests.reference.text import attacks
from tests.worlds import random_model, random_text, random_world

pytestmark = pytest.mark.filterwarnings("ignore:the model (is constant|does no better)")


def decisions(classifier, texts):
    """As `predict`, which refuses scores with a NaN. Those get -1 here."""
    with contextlib.suppress(ValueError):
        return classifier.predict(texts)
    found = scorer_of(classifier).decide(classifier.scores(texts))[0]
    assert (found == -1).any()
    return found if classifier.thresholds is not None and found.shape[1] > 1 else found[:, 0]


def brute_force(classifier, text, label, surface, budget, protect):
    """The verdict, the cheapest break's cost, and the classes that no attack takes away."""
    costs = {attack: cost for attack, cost in attacks(text, surface).items() if budget is None or cost <= budget}
    answers = dict(zip(costs, decisions(classifier, list(costs)).tolist(), strict=True))
    truth = answers[text] if label is None else label
    if isinstance(truth, int):
        has = {truth} if protect is None or truth in protect else set()
        found = {c for c in has if all(answer == c for answer in answers.values())}
        breaks = [costs[attack] for attack, answer in answers.items() if has and answer != truth]
    else:
        has = {c for c, yes in enumerate(truth) if yes and (protect is None or c in protect)}
        found = {c for c in has if all(answer[c] for answer in answers.values())}
        watched = range(len(truth)) if protect is None else has
        breaks = [costs[attack] for attack, answer in answers.items() if any(answer[c] != truth[c] for c in watched)]
    verdict = "misclassified" if answers[text] != truth else "broken" if breaks else "certified"
    return verdict, min(breaks, default=None), found


def check_world(seed, decoder=None):
    generator, weights, encoder, surface = random_world(seed, decoder)
    outputs, thresholds = generator.choice([(2, None), (3, None), (1, 0.0), (3, [0.0, 1.0, -1.0])])
    model = random_model(seed, outputs, fickleness=generator.choice([0.1, 0.4, 1]))
    classifier = rn.Classifier(model, encoder=encoder, thresholds=thresholds)
    texts = [random_text(generator, weights, surface, 400) for _ in range(4)]
    texts += [tuple(random_text(generator, weights, surface, 25) for _ in range(2)) for _ in range(2)]
    labels = classifier.predict([generator.choice([text] * 30 + texts) for text in texts]).tolist()
    labels = generator.choice([labels, labels, None])
    budget, limit = generator.choice([None, None, 0, 1, 2]), generator.choice([10_000, 10_000, 3])
    protect = generator.choice([None, None, [1], [0, 1]])
    result = rn.certify(classifier, texts, labels, surface, budget, limit, protect, seed % 3 == 0, progress=False)

    truths = [brute_force(classifier, t, labels and labels[i], surface, budget, protect) for i, t in enumerate(texts)]
    for text, example, (verdict, cheapest, classes) in zip(texts, result.examples, truths, strict=True):
        within_limit = example.encodings <= limit
        assert example.text == text
        assert example.verdict == verdict or (example.verdict == "unknown" and not within_limit)
        assert set(example.certified_classes) == (classes if within_limit else set())
        if example.verdict == "broken":
            assert attacks(text, surface)[example.counterexample] == example.words_changed == cheapest
            assert example.certified_budget == cheapest - 1
            served = classifier.predict([example.counterexample, text])
            assert np.array_equal(served[0], example.counterexample_prediction)
            assert not np.array_equal(*served)
        if example.verdict == "unknown":
            assert cheapest is None or example.certified_budget < cheapest

    robust = np.mean([verdict == "certified" for verdict, _, _ in truths])
    bounds = result.bounds
    assert bounds.single_encoding <= bounds.stable_prediction <= bounds.lower <= robust <= bounds.upper
    assert (bounds.second_moment or 0) <= robust + 1e-12
    for b, accuracy in enumerate(result.accuracy_by_budget):
        exact = np.mean([v == "certified" or (v == "broken" and cost > b) for v, cost, _ in truths])
        assert accuracy == exact if limit > 3 else accuracy <= exact
    return result.counts


@pytest.mark.parametrize("first_seed", range(0, 600, 100))
def test_verdicts_agree_with_trying_every_attack(first_seed):
    verdicts = Counter()
    for seed in range(first_seed, first_seed + 100):
        verdicts.update(check_world(seed))
    assert min(verdicts.values()) >= 5, f"the random worlds no longer give every verdict: {verdicts}"


@pytest.mark.filterwarnings("ignore:.* in the encoder's corpus")
def test_and_so_they_do_with_each_decoder(decoder):
    verdicts = Counter()
    for seed in range(600, 720):
        verdicts.update(check_world(seed, decoder))
    assert min(verdicts.values()) >= 5, f"the random worlds no longer give every verdict: {verdicts}"
