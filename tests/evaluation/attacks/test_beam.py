import itertools

import pytest

import robustnlp as rn
from robustnlp.evaluation.attacks._interface import Run
from tests.evaluation.attacks.support import counting, hashed, one, questions, run

WEIGHTS = {"at": 40, "about": 30, "aunt": 5, "abrupt": 3, "abet": 1, "abut": 9}
SENTENCES = [" ".join(words) for words in itertools.product(WEIGHTS, repeat=3)][::3]


class Shouting(rn.Surface):
    def spellings(self, word):
        return {word.upper(), word.title()}


class OneInAll(Shouting):
    def _threat(self):
        threat = super()._threat()
        threat.unit = "edit"
        return threat

    def allows(self, text, candidate, budget=None):
        return super().allows(text, candidate, 1)


def test_the_papers_candidates():
    assert sorted(questions("movie", rn.BeamSearch())) == ["moie", "move", "mvie"]
    assert questions("a", rn.BeamSearch()) == questions("the", rn.BeamSearch(rn.Permutation())) == []
    drawn = [questions("good", rn.BeamSearch(), seed=seed) for seed in range(20)]
    assert max(map(len, drawn)) == 4
    assert len(set(itertools.chain(*drawn)) & set(rn.ED1().spellings("good"))) > 30
    shuffled = questions("wonderfully", rn.BeamSearch(rn.Permutation()))
    assert len(shuffled) == 5
    assert {(word[0], word[-1], *sorted(word)) for word in shuffled} == {("w", "y", *sorted("wonderfully"))}


@pytest.mark.parametrize(
    "surface",
    [rn.ED1(), rn.ED1("whitespace"), rn.ED1(alphabet="äß"), rn.Permutation(), Shouting(), OneInAll()],
)
def test_every_question_is_inside_the_surface(surface):
    text = "Isn't the well-made café's  story\tgood... see www.example.com"
    asked = questions(text, rn.BeamSearch(surface, width=2))
    assert len(asked) > 5
    assert all(surface.allows(text, question) for question in asked)


WIDE = [
    rn.ED1(edit_first=True, edit_last=True, alphabet="any"),
    rn.ED1("whitespace", alphabet="keyboard"),
    rn.Edits(1),
    rn.Edits(2, alphabet="a "),
    rn.Substitutions({"about": ["abet", "at"], "at": ["aunt"]}),
    rn.Disguises(),
    rn.Disguises(rn.ED1()),
    rn.Disguises(rn.Edits(1)),
]


@pytest.mark.parametrize("surface", WIDE, ids=lambda surface: type(surface).__name__)
def test_wider_surfaces_are_searched_and_never_left(surface):
    text = ("About, at x", "isn't  about")
    asked = questions(text, rn.BeamSearch(surface, width=2))
    assert len(asked) > 5
    assert all(surface.allows(text, question) for question in asked)
    assert one(counting("about"), "not about it", rn.BeamSearch(surface)).outcome == "success"


def test_edits_are_spread_over_several_words():
    assert one(counting("alpha", "gamma"), "alpha beta gamma", rn.BeamSearch(rn.Edits(2))).words_changed == 2
    assert one(counting("alpha", "gamma"), "alpha beta gamma", rn.BeamSearch(rn.Edits(1))).outcome == "failure"
    with pytest.raises(ValueError, match="limit of its own"):
        one(hashed, "alpha", rn.BeamSearch(rn.Edits(2), budget=1))


def test_another_alphabet_is_used_on_long_words_too():
    assert any("ß" in typo for typo in questions("strasse", rn.BeamSearch(rn.ED1(alphabet="ß"))))
    assert len(questions("strasse", rn.BeamSearch(candidates=30))) == 30


def test_both_texts_of_a_pair_are_attacked():
    example = one(counting("alpha", "gamma"), ("an alpha", "gamma ray"), rn.BeamSearch())
    assert "alpha" not in example.counterexample[0]
    assert "gamma" not in example.counterexample[1]


def test_the_lowest_margin_is_returned_whatever_the_shift():
    rows = {"movie": [0, 1], "moie": [-8, -9], "move": [53, 50], "mvie": [2, 0]}
    assert one(lambda texts: [rows[text] for text in texts], "movie", rn.BeamSearch()).counterexample == "move"


def test_an_unbounded_beam_breaks_whatever_brute_force_breaks():
    def rarely_wrong(texts):
        return [[first, 0.99] for first, _ in hashed(texts)]

    def survives(options):
        return classifier.predict(list(map(" ".join, itertools.product(*options)))).all()

    classifier, method = rn.Classifier(rarely_wrong), rn.BeamSearch(width=None)
    spellings = method._for_run(Run([], 0, None))._spellings
    result = run(classifier, SENTENCES, [1] * len(SENTENCES), method)
    for example in result.examples:
        words = example.text.split()
        # On its way, the search also sees texts whose later words are still as they were.
        assert survives([[word, *spellings(word)] for word in words]) <= example.survived
        assert example.survived <= survives(map(spellings, words))
    narrow = run(classifier, SENTENCES, [1] * len(SENTENCES), rn.BeamSearch(width=1))
    assert 0 < result.attacked_accuracy < narrow.attacked_accuracy


@pytest.mark.parametrize("method", [rn.BeamSearch(Shouting(), budget=1, width=1), rn.BeamSearch(OneInAll(), width=1)])
def test_a_limited_attacker_saves_its_edit_for_the_word_that_matters(method):
    def model(texts):
        return [[0.01 * sum(map(str.isupper, text)), "key" in text] for text in texts]

    for seed in range(5):
        example = one(model, "one two three key four five", method, seed=seed)
        assert (example.outcome, example.words_changed) == ("success", 1)
    assert one(model, "key key", method).outcome == "failure"


@pytest.mark.parametrize("surface", [rn.ED1(), rn.ED1("whitespace"), rn.Permutation()])
@pytest.mark.parametrize("budget", [None, 1])
def test_certified_then_attacked_then_clean_example_by_example(surface, budget):
    encoder = rn.Encoder.build({**WEIGHTS, "abuot": 2}, surface=surface, gamma=1, decoder=None)
    classifier = rn.Classifier(counting("about", "abut", "at", bar=1.5), encoder=encoder)
    labels = classifier.predict(SENTENCES)
    labels[:5] ^= 1
    certificate = rn.certify(classifier, SENTENCES, labels, budget=budget, progress=False)
    result = run(classifier, SENTENCES, labels, rn.BeamSearch(budget=budget))
    found = {(a.verdict, b.outcome) for a, b in zip(certificate.examples, result.examples, strict=True)}
    assert found - {("broken", "failure")} == {
        ("certified", "failure"),
        ("broken", "success"),
        ("misclassified", "skipped"),
    }
    assert result.surface == certificate.surface


def test_on_real_data_no_attack_inside_the_surface_breaks_a_certified_example(shared_data):
    def read(name):
        rows = [line.split("\t") for line in (shared_data / "sst2" / name).read_text("utf-8").splitlines()[1:]]
        return [text for text, _ in rows], [int(label) for _, label in rows]

    corpus, corpus_labels = read("train_sentences.tsv")
    counts = {}
    for text, label in zip(corpus, corpus_labels, strict=True):
        for word in text.split():
            counts.setdefault(word, [1, 1])[label] += 1
    leanings = {word: (yes - no) / (yes + no) for word, (no, yes) in counts.items()}
    classifier = rn.Classifier(
        lambda texts: [[0, sum(leanings.get(word, 0) for word in text.split())] for text in texts],
        encoder=rn.Encoder.build(corpus=corpus, size=20_000, surface=rn.ED1("whitespace")),
    )
    texts, labels = (column[:100] for column in read("dev.tsv"))
    certified = [e.verdict == "certified" for e in rn.certify(classifier, texts, labels, progress=False).examples]
    assert sum(certified) > 40
    inside = {"one_edit_per_word": True, "edit_first": False, "edit_last": False, "alphabet": "aeo"}
    for method in (rn.BeamSearch(), rn.Charmer(max_edits=1, positions=None, **inside)):
        result = run(classifier, texts, labels, method)
        assert result.counts["success"] > 0
        assert all(example.survived for example in itertools.compress(result.examples, certified))


@pytest.mark.parametrize("options", [{"surface": "ed1"}, {"width": 0}, {"budget": -1}, {"candidates": 1.5}])
def test_bad_settings(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        rn.BeamSearch(**options)
