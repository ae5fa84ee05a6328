"""Every decided verdict against brute force, for the surfaces that reach past a word's inner letters."""

import dataclasses
import random
from collections import Counter

import pytest

import robustnlp as rn
from robustnlp._texts import parts_of
from tests.reference.text import attacks
from tests.worlds import random_model

pytestmark = pytest.mark.filterwarnings(
    "ignore:the model (is constant|does no better)", "ignore:.*(encoder's corpus|cannot read)"
)

# Letters, spaces, signs and digits; a Cyrillic a, a ligature and an invisible character; an umlaut, whole and apart.
AWKWARD = "absB \n.'7\u0430\ufb06ß\u200bä\u0308\u0301語"
WORDS = ["a", "b", "ab", "ba", "aa", "abs", "bass", "äb", "sab", "abba", "st", "ass"]


def random_attack(generator):
    alphabet = "".join(generator.sample(AWKWARD, 3))
    split = generator.choice(["words", "whitespace"])
    ends = {"edit_first": generator.random() < 0.6, "edit_last": generator.random() < 0.6}
    table = {word: generator.sample([*WORDS, "", "a b", "A.", "ß"], 3) for word in generator.sample(WORDS, 8)}
    return generator.choice(
        [
            rn.ED1(split, alphabet=generator.choice([alphabet, "ab", "keyboard"]), **ends),
            rn.ED1(split, alphabet="any", **ends),
            rn.Edits(generator.choice([1, 2, 3]), alphabet=alphabet),
            rn.Edits(generator.choice([1, 1, 2])),
            rn.Substitutions(table, split),
            None,
        ]
    )


def random_surface(generator):
    attack = random_attack(generator)
    return rn.Disguises(attack) if attack is None or generator.random() < 0.3 else attack


def bounded(surface):
    """What brute force can list. Under a fold that reduces, it includes every kind of character in these texts."""
    surface = surface.surface if isinstance(surface, rn.Disguises) else surface
    return dataclasses.replace(surface, alphabet=AWKWARD) if getattr(surface, "alphabet", "") == "any" else surface


def random_input(generator, surface):
    def text():
        pieces = generator.choices([*WORDS, *AWKWARD], weights=[3] * len(WORDS) + [1] * len(AWKWARD), k=3)
        return "".join(piece + generator.choice(["", " ", " "]) for piece in pieces[: generator.randint(0, 3)])

    while True:
        item = text() if generator.random() < 0.8 else (text(), text())
        if surface is None or surface.count(item) <= 4000:
            return item


def check_world(seed, ends=False):
    generator = random.Random(seed)
    language, built_for = generator.choice(["en", "de"]), random_surface(generator)
    weights = {word: generator.randint(1, 9) for word in generator.sample(WORDS, generator.randint(1, len(WORDS)))}
    options = generator.choice([{}, {"gamma": 0.2}, {"gamma": 0.2, "corpus": [" ".join(WORDS)]}])
    if ends:
        built_for = rn.ED1(generator.choice(["words", "whitespace"]), alphabet="ab")
    encoder = rn.Encoder.build(weights, surface=built_for, language=language, ends=ends, **options)
    own = [] if ends else [encoder.surface] * 2
    surface = generator.choice([*own, random_surface(generator)])._threat().in_language(language)
    classifier = rn.Classifier(
        random_model(seed, 2, generator.choice([0.002, 0.02, 0.2])), encoder=None if seed % 8 == 0 else encoder
    )
    listable = bounded(surface)
    texts = [random_input(generator, listable) for _ in range(3)]
    budget = None if isinstance(listable, rn.Edits) else generator.choice([None, None, 0, 1])
    limit = generator.choice([10_000, 10_000, 10_000, 30])
    result = rn.certify(classifier, texts, None, surface, budget, limit, progress=False)
    for text, example in zip(texts, result.examples, strict=True):
        costs = {text: 0} if listable is None else attacks(text, listable)
        costs = {attack: cost for attack, cost in costs.items() if budget is None or cost <= budget}
        if isinstance(surface, rn.Disguises):
            disguiser = rn.Disguises(language=language)
            for attack in generator.choices(list(costs), k=30):
                costs.setdefault(disguiser.sample([attack], generator.randrange(1000))[0], costs[attack])
        answers = classifier.predict(list(costs))
        cheapest = min(
            (cost for cost, a in zip(costs.values(), answers, strict=True) if a != example.prediction), default=None
        )
        is_exact = listable is surface
        if example.verdict == "certified":
            assert cheapest is None
        elif example.verdict == "broken":
            assert surface.allows(text, example.counterexample, budget)
            assert classifier.predict([example.counterexample])[0] != example.prediction
            assert not is_exact or costs[example.counterexample] == example.words_changed == cheapest
        elif is_exact or (classifier.encoder and surface is encoder.surface):
            assert example.reason == "more encodings than the limit"
        if example.certified_budget is not None:
            assert cheapest is None or example.certified_budget < cheapest
        if classifier.encoder and example.encodings is not None:
            reach = encoder.reach(text, budget, surface=surface)
            reached, typed = set(reach), set(encoder.encode(list(costs)))
            assert reached == typed if is_exact else reached >= typed
            for encoding, spelling, _ in generator.choices(list(reach.members()), k=3):
                assert encoder.encode([spelling]) == [encoding]
                assert len(parts_of(spelling)) == len(parts_of(text))
    return [(type(listable).__name__, example.verdict) for example in result.examples]


@pytest.mark.parametrize("first_seed", [0, 200])
def test_verdicts_agree_with_trying_every_attack(first_seed):
    seen = Counter(outcome for seed in range(first_seed, first_seed + 200) for outcome in check_world(seed))
    for kind in ("ED1", "Edits", "Substitutions", "NoneType"):
        assert all(seen[kind, verdict] for verdict in ("certified", "broken")), f"the worlds have gone dull: {seen}"


def test_and_so_they_do_where_the_attacker_changes_the_ends_that_an_encoder_keeps():
    seen = Counter(outcome for seed in range(400, 600) for outcome in check_world(seed, ends=True))
    for kind in ("ED1", "Edits", "Substitutions"):
        assert all(seen[kind, verdict] for verdict in ("certified", "broken")), f"the worlds have gone dull: {seen}"
    assert seen["NoneType", "broken"]


@pytest.mark.parametrize("language", ["en", "de", "ru", "vi"])
@pytest.mark.parametrize("surface", [rn.Edits(1), rn.Disguises(rn.Edits(1))], ids=["edits", "disguised"])
def test_the_stand_ins_do_all_that_any_character_does(language, surface):
    """Every character of Unicode that has an entry, and a sample of the rest, in each context that can matter."""
    fold = rn.Encoder.build({"a": 1, "а": 1}, surface=surface, language=language)._stages.content.reading.fold
    characters = {*fold.images, *fold.alphabet, *map(chr, range(0, 0xD800, 7)), *map(chr, range(0xE000, 0x110000, 997))}
    contexts = [base + "{}" for base in sorted({base for base, _ in fold.composed})[:4]]
    contexts += ["a{}" + mark + "b" for mark in sorted(fold.marks)] + ["a{}b", "{}"]

    def effects(some):
        columns = [fold.apply([context.replace("{}", c) for c in some]) for context in contexts]
        return set(zip(*columns, strict=True))

    assert effects(sorted(characters)) == effects(fold.stand_ins)


def test_one_edit_in_a_long_text_is_exact_and_two_are_unknown():
    encoder = rn.Encoder.build(dict.fromkeys(WORDS, 1), surface=rn.Edits(1))
    classifier, text = rn.Classifier(random_model(0, 2, 0), encoder=encoder), "abba bass " * 30
    one, two = (rn.certify(classifier, [text], surface=rn.Edits(k), progress=False) for k in (1, 2))
    assert one.examples[0].verdict == "certified"
    assert (two.examples[0].verdict, two.examples[0].reason) == ("unknown", "more encodings than the limit")
    assert two.accuracy_by_budget == [1, 1, 0]
    assert "0 edits: 100.0%" in repr(two)


@pytest.mark.parametrize(
    ("surface", "reason"),
    [(rn.Edits(1), "any character"), (rn.ED1(alphabet="any"), "any character"), (rn.Disguises(), "these disguises")],
)
def test_an_encoder_that_copies_characters_is_never_certified_against_them_all(surface, reason):
    classifier = rn.Classifier(random_model(0, 2, 0), encoder=rn.Encoder.build({"good": 1}))
    for each in (classifier, classifier.with_encoder(None)):
        (example,) = rn.certify(each, ["good?"], surface=surface, progress=False).examples
        assert example.verdict == "unknown"
        assert reason in example.reason
    with pytest.raises(ValueError, match=reason):
        classifier.encoder.reach("good?", surface=surface)


@pytest.mark.filterwarnings("ignore:the attacker writes only a-z")
def test_a_subclass_is_certified_as_it_was_given_in_any_language():
    class Slang(rn.ED1):
        def __init__(self, extra):
            super().__init__()
            object.__setattr__(self, "extra", extra)

        def spellings(self, word):
            return [self.extra]

    encoder = rn.Encoder.build({"gut": 1, "schlecht": 1}, language="de")
    classifier = rn.Classifier(lambda texts: [[0.5, float("gut" in text)] for text in texts], encoder=encoder)
    assert rn.certify(classifier, ["gut"], surface=Slang("schlecht"), progress=False).counts["broken"] == 1


def test_disguises_of_another_language_are_not_undone():
    encoder = rn.Encoder.build({"schön": 1}, surface=rn.Disguises(), language="de")
    classifier = rn.Classifier(lambda texts: [[0.5, float("ö" in text)] for text in texts], encoder=encoder)
    assert rn.certify(classifier, ["schön"], progress=False).certified_accuracy == 1
    assert (
        rn.certify(classifier, ["schön"], surface=rn.Disguises(language="en"), progress=False).certified_accuracy == 0
    )


@pytest.mark.parametrize(
    "text", ["", "\0😀", "a" * 1_000_000, " " * 200_000, "ab " * 300_000], ids=lambda t: str(len(t))
)
def test_extreme_texts_end(text):
    encoder = rn.Encoder.build(dict.fromkeys(WORDS, 1), surface=rn.Edits(1))
    result = rn.certify(rn.Classifier(random_model(0, 2, 0), encoder=encoder), [text], limit=50, progress=False)
    assert result.examples[0].verdict == ("certified" if len(text) < 3 or text.isspace() else "unknown")


def test_a_result_for_edits_is_saved_and_resumed(tmp_path):
    encoder = rn.Encoder.build(dict.fromkeys(WORDS, 1), surface=rn.Disguises(rn.Edits(1)))
    classifier = rn.Classifier(random_model(1, 2, 0.5), encoder=encoder)
    result = rn.certify(classifier, ["", "ab ba"], checkpoint=tmp_path / "run", progress=False)
    assert result.counts["broken"] == 2
    assert rn.certify(classifier, ["", "ab ba"], checkpoint=tmp_path / "run", progress=False) == result
    result.save(tmp_path / "result.json")
    assert rn.CertificationResult.load(tmp_path / "result.json") == result
    with pytest.raises(ValueError, match="surface was different"):
        rn.certify(classifier, ["", "ab ba"], surface=rn.Edits(2), checkpoint=tmp_path / "run", progress=False)
    with pytest.raises(ValueError, match="a budget counts words"):
        rn.certify(classifier, ["ab"], budget=1)
    with pytest.raises(ValueError, match="a budget counts words"):
        rn.WorstCase(encoder, budget=1)
