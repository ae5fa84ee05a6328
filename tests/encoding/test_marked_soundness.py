"""Words with marks and elisions, against every attack: on the wider surfaces, in cut pairs, and in windows."""

import random
import unicodedata
from collections import Counter

import pytest
import wordfreq

import robustnlp as rn
from tests.encoding.test_orthography import PIECES
from tests.reference.text import attacks
from tests.small_transformers import small_model, small_tokenizer
from tests.worlds import random_model

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
WEIGHTS = {"at": 40, "about": 30, "aunt": 5, "abet": 1, "été": 9, "ét": 8, "l": 20, "b": 9, "lat": 2}
CORPUS = [*(f"b l'aunt {n}" for n in range(9)), *(f"{n} at été" for n in range(5)), "l'about ét, l'abet lat"]
WORDS = ["l'at", "l’abet", "e\u0301t", "l'e\u0301t", "abet", "b", "at"]


def french(**options):
    settings = {"gamma": 0.1, "surface": rn.ED1(alphabet="bu")} | options
    return rn.Encoder.build(WEIGHTS, corpus=CORPUS, language="fr", threads=1, **settings)


def one_for_each_encoding(encoder, text, budget):
    typed = [spelling for spelling, cost in attacks(text, encoder.surface).items() if cost <= budget]
    return list(dict(zip(encoder._stages.undecoded(typed, "?"), typed, strict=True)).values())


@pytest.mark.parametrize("language", PIECES)
def test_reach_on_the_wider_surfaces_is_what_every_spelling_encodes_to(language):
    generator, (alphabet, pieces), sizes = random.Random(language), PIECES[language], Counter()

    def word(most):
        return "".join(generator.choices(pieces, k=generator.randint(1, most)))

    inner, ends = rn.ED1(alphabet=alphabet), rn.ED1(alphabet=alphabet, edit_first=True, edit_last=True)
    for own in (inner, ends, rn.Permutation(), rn.Edits(1), rn.Disguises(inner), rn.Disguises(rn.Permutation())):
        listed = [wordfreq.preprocess.preprocess_text(word(3), language) for _ in range(12)]
        weights = {entry: generator.randint(1, 5000) for entry in [*listed, "a", "al"] if entry.isalpha()}
        encoder = rn.Encoder.build(weights, language=language, surface=own, gamma=0.3, threads=1)
        for _ in range(4):
            known = generator.choice(list(weights))
            text = generator.choice([word(4), f"l'{known}", unicodedata.normalize("NFD", known)])[:6]
            table = rn.Substitutions({known: [word(3), f"l'{known}"]})
            edits = rn.Edits(1, alphabet=f"{alphabet}' \u0301")
            for surface in (inner, ends, edits, table, rn.Permutation(), rn.Permutation("whitespace")):
                for typed in (text, (text, known[:2])):
                    reach = set(encoder.reach(typed, surface=surface))
                    assert reach == set(encoder.encode(list(attacks(typed, surface)))), (own, surface, typed)
                    sizes[min(len(reach), 3)] += 1
    assert min(sizes[size] for size in (1, 2, 3)) > 5, sizes


def test_a_disguised_spelling_of_an_elided_word_stays_within_its_reach():
    for inner in (rn.ED1(alphabet="bu"), rn.Edits(1)):
        encoder = french(surface=rn.Disguises(inner))
        for text in (" ".join(WORDS[:3]), ("l'e\u0301te\u0301", "b l’abet")):
            drawn = encoder.surface.sample([text] * 200, seed=0)
            disguised = [typed for typed in drawn if encoder.surface.allows(text, typed)]
            assert set(encoder.reach(text)) >= (found := set(encoder.encode(disguised)))
            assert len(found) > 1


def test_certifying_a_cut_pair_asks_the_model_all_that_any_attack_can(decoder):
    """The longer text ends in a word of its first block, which is cut off, and in one of its second."""
    encoder, generator, given, shortened = french(decoder=decoder), random.Random(0), set(), 0
    model = small_model().eval()
    model.register_forward_pre_hook(
        lambda _, __, named: given.update(map(tuple, named["input_ids"].tolist())), with_kwargs=True
    )
    for kind in ("wordpiece", "bytes", "sentencepiece"):
        classifier = rn.Classifier(model, small_tokenizer(kind), encoder=encoder, max_length=21)
        for budget, order in ((1, 1), (2, -1)):
            longer = f"b {', ' * 60}b {generator.choice(['abet', 'l’abet'])} , abet"
            pair = (generator.choice(["7 at", "l'at", "at e\u0301t"]), longer)[::order]
            given.clear()
            classifier.predict(one_for_each_encoding(encoder, pair, budget))
            possible = given.copy()
            given.clear()
            rn.certify(classifier, [pair], budget=budget, exhaustive=True, progress=False)
            assert possible <= given, (kind, pair)
            whole = encoder._stages.reach(pair, budget, encoder.surface, "<mask>")
            shortened += classifier._scorer.visible(whole).count < whole.count
    assert shortened > 3


def test_verdicts_in_windows_agree_with_trying_every_attack(decoder):
    """An encoder that drops apostrophes writes an elision as two words, so a typo there moves the cuts."""
    generator, verdicts = random.Random(1), Counter()
    encoders = [french(decoder=decoder, surface=rn.ED1(alphabet=letters)) for letters in ("bu", "b'")]
    for seed in range(12):
        options = {"window": generator.choice([1, 2]), "combine": generator.choice(["mean", "max"])}
        classifier = rn.Classifier(random_model(seed, 2, 0.5), encoder=encoders[seed % 2], **options)
        text, budget = " ".join(generator.choices(WORDS, k=3)), generator.choice([1, 2])
        is_robust = len(set(classifier.predict(one_for_each_encoding(classifier.encoder, text, budget)))) == 1
        (example,) = rn.certify(classifier, [text], budget=budget, progress=False).examples
        assert example.verdict == ("certified" if is_robust else "broken"), seed
        verdicts[example.verdict] += 1
    assert min(verdicts["certified"], verdicts["broken"]) >= 2, verdicts


def test_a_pair_is_refused_in_windows_as_they_would_be_decoded_apart():
    classifier = rn.Classifier(random_model(0, 2, 0.5), encoder=french(), window=2)
    for use in (classifier.predict, lambda pairs: rn.certify(classifier, pairs, progress=False)):
        with pytest.raises(ValueError, match="this is a pair"):
            use([("l'at b at", "at")])
