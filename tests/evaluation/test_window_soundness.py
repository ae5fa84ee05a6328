"""Verdicts on classifiers with windows, against the classifier's answers to every text that the attacker can write."""

import functools
import random
import zlib
from collections import Counter

import numpy as np
import pytest

import robustnlp as rn
from robustnlp.evaluation import _window_proofs
from robustnlp.models._classifier import scorer_of
from tests.encoding.test_orthography import marked_world
from tests.evaluation import test_wide_soundness as wide
from tests.evaluation.test_soundness import brute_force, decisions
from tests.reference.text import attacks
from tests.small_transformers import small_model, small_tokenizer
from tests.worlds import FICKLE_WEIGHTS, fickle_texts, figure_two, random_text, random_world

pytestmark = pytest.mark.filterwarnings(
    "ignore:the model (is constant|does no better)",
    "ignore:.*(encoder's corpus|cannot read|hold NaN|are not one word|hides or drops)",
)

CLOSE_CALL = "a margin too small to trust"
SWAPS = rn.Substitutions({"a": ["x"], "b": ["y"], "c": ["z"]})


@pytest.fixture
def sums(monkeypatch):
    """Counts the proofs that were sums, so that a test cannot pass on listings alone."""
    counts, stretches_of = Counter(), _window_proofs.stretches_of

    def counting(reach, windows):
        stretches = stretches_of(reach, windows)
        counts["listed" if stretches is None else "summed"] += 1
        counts["across a cut"] += any(len(stretch.clean.windows) > 1 for stretch in stretches or ())
        return stretches

    monkeypatch.setattr(_window_proofs, "stretches_of", counting)
    return counts


def random_classifier(generator, encoder):
    """Its scores are a fixed function of each window. Says too whether they are coarse enough to tie."""
    outputs, rule = generator.choice(
        [(2, {}), (3, {}), (4, {}), (2, {"cutoff": 0.6}), (3, {"cutoff": 0.4, "flag": 0}), (1, {"cutoff": 0.5})] * 2
        + [(1, {"thresholds": 0.0}), (3, {"thresholds": [0.0, 0.5, -0.5]})]
    )
    if "thresholds" not in rule and generator.random() < 0.5:
        rule = {"combine": "max", "flag": generator.randrange(max(2, outputs)), **rule}
    seed, has_ties, reads_logits = generator.random(), generator.random() < 0.3, generator.random() < 0.5
    odd = generator.choice([0, 0, 0, 0, 0, np.nan, -np.inf])
    bias = [generator.choice([0, 0, 1]) for _ in range(outputs)]

    @functools.cache
    def score(window):
        draws = random.Random(zlib.crc32(repr((seed, window)).encode()))
        row = np.array([draws.randint(-1, 1) if has_ties else draws.gauss(0, 1) for _ in bias], float) + bias
        row[draws.randrange(outputs)] += odd if draws.random() < 0.1 else 0
        if "cutoff" in rule and not reads_logits:
            return np.exp(row) / (np.exp(row).sum() + (outputs == 1))
        return row

    classifier = rn.Classifier(
        lambda windows: np.array([score(window) for window in windows]),
        encoder=encoder,
        window=generator.choice([1, 1, 2, 3]),
        tolerance=1e-7,  # At the default, one of so many random margins is too close to call.
        **rule,
    )
    if "cutoff" in rule and reads_logits:  # As for a Hugging Face model.
        cutoff = scorer_of(classifier).rule.cutoff._replace(reads_logits=True)
        classifier = classifier._with(rule=type(scorer_of(classifier).rule)(None, cutoff))
    return classifier, has_ties or odd != 0


def check(generator, encoder, texts, surface):
    classifier, is_coarse = random_classifier(generator, encoder)
    labels = np.maximum(0, decisions(classifier, [generator.choice([text] * 30 + texts) for text in texts])).tolist()
    budget = None if isinstance(surface, rn.Edits) else generator.choice([None, None, 0, 1, 2, 3])
    limit, protect = generator.choice([10_000, 10_000, 10_000, 4]), generator.choice([None, None, None, [1]])
    exhaustive = generator.random() < 0.2
    result = rn.certify(classifier, texts, labels, surface, budget, limit, protect, exhaustive, progress=False)
    for text, label, example in zip(texts, labels, result.examples, strict=True):
        verdict, cheapest, classes = brute_force(classifier, text, label, surface, budget, protect)
        is_exact = limit > 4 and not is_coarse
        assert example.verdict == verdict or (example.verdict == "unknown" and not is_exact)
        assert example.reason != "a random model"
        assert example.reason in (None, CLOSE_CALL) or limit == 4
        assert set(example.certified_classes) == classes if is_exact else set(example.certified_classes) <= classes
        if example.verdict == "broken":
            assert surface.allows(text, example.counterexample, budget)
            served = decisions(classifier, [example.counterexample, text])
            assert np.array_equal(served[0], example.counterexample_prediction)
            assert not np.array_equal(*served)
            assert attacks(text, surface)[example.counterexample] <= example.words_changed
            assert not is_exact or example.words_changed == cheapest == example.certified_budget + 1
        if example.certified_budget is not None:
            assert cheapest is None or example.certified_budget < cheapest
    return result.counts


def check_words(seed, decoder=None):
    generator, weights, encoder, surface = random_world(seed, decoder)
    texts = [random_text(generator, weights, surface, 200) for _ in range(2)]
    return check(generator, generator.choice([encoder] * 5 + [None]), [*texts, generator.choice(["", " "])], surface)


def check_fickle(seed, decoder=None):
    """Longer texts, most of whose words have several encodings."""
    generator = random.Random(seed)
    surface = rn.ED1(alphabet="b")
    corpus = decoder and fickle_texts(3, 20)
    encoder = rn.Encoder.build(FICKLE_WEIGHTS, surface=surface, gamma=0.9, decoder=decoder, corpus=corpus)
    texts = []
    while len(texts) < 3:
        words = generator.choices([*FICKLE_WEIGHTS, "é", "at-at", "at\n"], k=generator.randint(3, 6))
        texts += [" ".join(words)] * (surface.count(" ".join(words)) <= 150)
    return check(generator, encoder, texts, surface)


@pytest.mark.parametrize(("world", "seeds"), [(check_words, 120), (check_fickle, 100)])
def test_verdicts_agree_with_trying_every_attack(world, seeds, sums):
    verdicts = sum((Counter(world(seed)) for seed in range(seeds)), Counter())
    assert len(verdicts) == 4, f"the random worlds no longer give every verdict: {verdicts}"
    assert min(sums["summed"], sums["listed"]) >= 10


def test_and_so_they_do_with_each_decoder(decoder, sums):
    verdicts = sum((Counter(check_fickle(seed, decoder)) for seed in range(1000, 1012)), Counter())
    assert min(verdicts["certified"], verdicts["broken"], sums["summed"]) >= 5


def test_and_where_words_split_or_join_and_windows_shift(sums):
    verdicts, skeleton = Counter(), rn.Encoder.build(dict.fromkeys(wide.WORDS, 1), surface=rn.Obfuscations())
    for seed in range(100):
        generator = random.Random(seed)
        weights = {word: generator.randint(1, 9) for word in generator.sample(wide.WORDS, 8)}
        encoder = rn.Encoder.build(weights, surface=wide.random_surface(generator), gamma=0.2) if seed % 6 else skeleton
        surface = generator.choice(
            [
                rn.Edits(generator.choice([1, 1, 2]), alphabet="a "),
                rn.ED1(alphabet="b", edit_last=True),
                rn.Substitutions({"ab": ["", "a b", "ba"], "ba": ["ab", "aa"], "st": ["ass", "b.a"], "aa": ["b"]}),
            ]
        )
        texts = []
        while len(texts) < 2:
            text = "".join(generator.choice(["ab", "ba", "aa", "st"]) + generator.choice("  -") for _ in range(4))
            text = text[: generator.randint(0, 12)]
            texts += [text] * (surface.count(text) <= 700)
        verdicts.update(check(generator, encoder, texts, surface))
    assert min(verdicts["certified"], verdicts["broken"], sums["summed"], sums["listed"]) >= 5
    assert sums["across a cut"] >= 3


def test_and_with_elisions_marks_and_every_kind_of_space(sums):
    verdicts, gaps = Counter(), [" ", " ", "\u00a0", "\x1c", "\u2028", " \u0301", "\u200b "]
    for seed in range(80):
        generator, word, listed, encoder, surface = marked_world(seed)
        texts = []
        while len(texts) < 3:
            words = [word(2), f"l'{generator.choice(listed)[:2]}", generator.choice(listed)[:3], word(3)]
            text = "".join(found + generator.choice(gaps) for found in generator.sample(words, 3))
            texts += [text] * (surface.count(text) <= 300)
        verdicts.update(check(generator, encoder, texts, surface))
    assert min(verdicts["certified"], verdicts["broken"], sums["summed"]) >= 10


def by_table(table, **options):
    return rn.Classifier(lambda windows: np.array([table[window] for window in windows], float), **options)


def verdict(classifier, text, **options):
    (example,) = rn.certify(classifier, [text], surface=SWAPS, progress=False, **options).examples
    return example.verdict, example.certified_budget, example.counterexample or example.reason


def test_a_budget_goes_to_the_windows_where_it_does_most():
    margins = {"a": 3, "x": 2, "b": 3, "y": -2, "c": 3, "z": -1.5}
    classifier = by_table({word: [0, margin] for word, margin in margins.items()}, window=1)
    assert verdict(classifier, "a b c", budget=1) == ("certified", None, None)
    assert verdict(classifier, "a b c", budget=2) == ("broken", 1, "a y z")


def test_rivals_are_added_up_apart():
    """Each window's worst rival is another, and neither can win."""
    table = {"a": [3, 0, 0], "x": [0, 1, -9], "b": [3, 0, 0], "y": [0, -9, 1]}
    assert verdict(by_table(table, window=1), "a b") == ("certified", None, None)


def test_the_attacker_must_silence_every_window_that_flags():
    table = {"a": [0, 1], "x": [1, 0], "b": [0, 1], "y": [1, 0], "c": [50, 0], "z": [np.nan, 0], "d": [0, 1]}
    classifier = by_table(table, window=1, combine="max")
    assert verdict(classifier, "a c b", budget=1) == ("certified", None, None)
    assert verdict(classifier, "a c b") == ("broken", 1, "x c y")
    assert verdict(classifier, "a b c " * 50 + "d", limit=2) == ("certified", None, None)


@pytest.mark.parametrize(
    ("combine", "rows"),
    [
        ("mean", {"a": [0, 1], "x": [0, -1 + 1e-5], "d": [0, 1]}),
        ("mean", {"a": [0, 1], "x": [1e5, 1e5 - 0.95], "d": [-1e5 - 1, -1e5]}),
        ("max", {"a": [0, 1], "x": [0, 1e-5], "d": [1, 0]}),
        ("max", {"a": [1, 0], "x": [1e-5, 0], "d": [1, 0]}),
    ],
)
def test_a_margin_too_small_to_trust_is_not_certified(combine, rows):
    assert verdict(by_table(rows, window=1, combine=combine), "a d") == ("unknown", 0, CLOSE_CALL)
    assert verdict(by_table(rows, window=1, combine=combine, tolerance=1e-6), "a d")[0] == "certified"


def test_the_work_grows_with_the_length_and_not_with_the_encodings():
    read = []

    def model(windows):
        read.extend(windows)
        return np.tile([0.0, 1.0], (len(windows), 1))

    text = " ".join(f"abet {number}" for number in range(300))
    result = rn.certify(rn.Classifier(model, encoder=figure_two(), window=4), [text], progress=False)
    assert (result.proof, result.examples[0].verdict) == ("windows", "certified")
    assert result.examples[0].log10_encodings > 90
    assert len(read) <= 150 * (4 + 1)
    (limited,) = rn.certify(rn.Classifier(model, encoder=figure_two(), window=4), [text], limit=400).examples
    assert (limited.reason, limited.certified_budget) == ("more encodings than the limit", 1)


def test_typos_past_the_models_length_are_tried():
    model, tokenizer, verdicts = small_model(seed=3), small_tokenizer(), Counter()
    surface, texts = rn.Substitutions({"at": ["about", "w"]}), [f"{'aa ' * n}ab , ! at at" for n in range(8, 12)]
    for combine, flag in [("mean", None), ("max", 0), ("max", 1)]:
        classifier = rn.Classifier(model, tokenizer, max_length=6, window=10, combine=combine, flag=flag)
        for text, example in zip(texts, rn.certify(classifier, texts, None, surface).examples, strict=True):
            assert example.verdict == brute_force(classifier, text, None, surface, None, None)[0]
            assert not example.truncated
            verdicts[example.verdict] += 1
    assert min(verdicts["certified"], verdicts["broken"]) > 0


def test_no_attack_breaks_what_verify_certifies():
    encoder, texts, outcomes = rn.Encoder.build(FICKLE_WEIGHTS, gamma=0.9), fickle_texts(6, 8), Counter()
    for seed in range(6):
        classifier, _ = random_classifier(random.Random(seed), encoder)
        answers, attacked = rn.verify(classifier, texts), rn.attack(classifier, texts, progress=False)
        for answer, served, example in zip(answers, classifier.predict(texts), attacked.examples, strict=True):
            assert np.array_equal(answer.prediction, served)
            outcomes[answer.certified, example.outcome] += 1
    assert outcomes[True, "success"] == 0 < min(outcomes[True, "failure"], outcomes[False, "success"])
