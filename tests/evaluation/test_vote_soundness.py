"""Each proof for votes, against every text that the attacker can write."""

from random import Random

import numpy as np
import pytest

import robustnlp as rn
from robustnlp import _core
from robustnlp.surfaces._surface import threat_of
from tests.reference import votes as slow
from tests.vote_worlds import piece_classifier, random_words, strings, word_classifier

pytestmark = pytest.mark.filterwarnings("ignore:the model")


def first_break(classifier, levels, prediction):
    return next(
        (cost for cost, texts in enumerate(levels) if (classifier.predict(list(texts)) != prediction).any()), None
    )


def checked_example(classifier, text, surface):
    """What `certify` says, once its evidence and its agreement with `verify` are checked."""
    (example,) = rn.certify(classifier, [text], surface=surface, progress=False).examples
    (answer,) = rn.verify(classifier, [text], surface)
    assert (answer.prediction, answer.radius) == (example.prediction, example.radius)
    assert answer.certified == (example.attacked and example.verdict == "certified")
    if example.verdict != "certified":
        assert example.radius == example.certified_budget
    if example.verdict == "broken":
        assert surface.allows(text, example.counterexample)
        assert (
            classifier.predict([example.counterexample])[0] == example.counterexample_prediction != example.prediction
        )
    return example


def random_text(random, words):
    pool = [*words, "A", "É-a", "z", ".", "a."]
    gaps = [" "] * 6 + ["  ", "\u2003", " \n "] * (random.random() < 0.4)
    text = "".join(random.choice(gaps) + random.choice(pool) for _ in range(random.randint(0, 4)))
    return text + random.choice(["", " "]) if random.random() < 0.2 else text.strip()


@pytest.mark.parametrize("seed", range(2))
def test_the_radius_in_words_is_exact(seed):
    random = Random(seed)
    for _ in range(60):
        table, biases = random_words(random, most=3)
        classifier, text = word_classifier(table, biases), random_text(random, table)
        scores = slow.word_scores(table, biases, text)
        assert (classifier.scores([text])[0] * 1024).tolist() == scores
        levels = slow.by_distance(
            tuple(text.split()), [(word,) for word in (*table, "z")], most := 3 if len(table) < 4 else 2
        )
        cost = first_break(classifier, [[" ".join(words) for words in level] for level in levels], slow.winner(scores))
        example = checked_example(classifier, text, rn.WordEdits(most))
        if cost is None:
            assert (example.verdict, example.radius >= most) == ("certified", True)
        else:
            assert (example.verdict, example.radius, example.words_changed) == ("broken", cost - 1, cost)


def test_the_radius_of_a_long_text_is_where_its_counterexample_starts():
    random = Random(0)
    for _ in range(40):
        table, biases = random_words(random)
        text = " ".join(random.choices([*table, "z"], k=150))
        example = checked_example(word_classifier(table, biases), text, rn.WordEdits(1000))
        assert example.radius == (1000 if example.verdict == "certified" else example.words_changed - 1)


@pytest.mark.parametrize("seed", range(2))
def test_no_edits_within_the_radius_change_the_answer_and_one_edit_is_exact(seed):
    random, proved = Random(seed), 0
    for _ in range(150):
        table, biases = random_words(random)
        classifier, text = word_classifier(table, biases), random_text(random, table)
        most = 3 if len(text) < 5 else 2
        example = checked_example(classifier, text, rn.Edits(most))
        levels = slow.by_distance(text, "aéz ", max(1, min(example.radius, most)))
        assert first_break(classifier, levels, example.prediction) == (None if example.radius else 1), (table, text)
        assert example.radius or example.words_changed == 1
        proved += example.radius >= 2
    assert proved > 20


@pytest.mark.parametrize(
    ("text", "table", "edited"),
    [
        ("cash", {"c": [0, 2], "a": [0, 2], "sh": [0, 2]}, "c a sh"),
        ("no  table", {"notable": [0, 6]}, "notable"),
        ("no t able", {"no": [2, 0], "t": [2, 0], "able": [2, 0], "notable": [0, 6]}, "notable"),
        ("", {"a": [0, 2], "ab": [0, 6]}, "ab"),
    ],
)
def test_edits_that_only_act_together_are_covered(text, table, edited):
    classifier = word_classifier(table, [5, 0])
    assert rn.Edits(2).allows(text, edited)
    assert classifier.predict([text, edited]).tolist() == [0, 1]
    assert checked_example(classifier, text, rn.Edits(2)).radius == 1


def test_two_edits_can_join_three_words():
    classifier = word_classifier({"no": [6, 0], "t": [6, 0], "able": [6, 0], "notable": [0, 1]}, [0, 0])
    assert classifier.predict(["no t able", "notable"]).tolist() == [0, 1]
    assert checked_example(classifier, "no t able", rn.Edits(2)).radius == 1


def test_a_word_casts_one_vote_whatever_is_in_it():
    classifier = word_classifier({"a": [0, 1], "b": [0, 1]}, [1, 0])
    assert classifier.predict(["a-b-a", "a\u200bb", "a\u00a0b"]).tolist() == [0, 0, 1]


def test_a_counterexample_keeps_to_the_alphabet():
    classifier = word_classifier({"a": [0, 1]}, [0, 0])
    assert checked_example(classifier, "b", rn.Edits(1, alphabet="a")).counterexample == "a"
    assert checked_example(classifier, "b", rn.Edits(1, alphabet="c")).verdict == "unknown"


def test_the_worst_edits_of_a_line_are_found_exactly():
    random = Random(0)
    for _ in range(150):
        letters = "".join(random.choices("abß", k=random.randint(0, 15)))
        cuts = [(at := random.randrange(16), at + random.randint(2, 8)) for _ in range(12)]
        table = {letters[a:b]: random.randint(0, 5) for a, b in cuts if len(letters[a:b]) > 1}
        native = _core.PieceVotes(tuple(table), np.array(list(table.values()), np.uint16))
        assert native.totals((letters,))[0, 0] == slow.piece_total(table, letters)
        width, edits = random.randint(1, 4), random.randint(0, 2)
        left = slow.least_piece_total(table, letters, edits, width)
        held, lost = (native.radii((letters,), np.array([width], np.uint8), least)[0, 0] for least in (left, left + 1))
        assert lost < edits <= held


# Letters, noise, a ligature, an accent that German keeps, and an override.
WRITTEN = "afiu \ufb01\u0308\u202e"
PADDINGS = [("", ""), ("\u202e", ""), ("u", "\u0308"), ("fa", "if"), ("\u2067\u202e", "\u202cu")]


@pytest.mark.parametrize("language", ["en", "de"])
@pytest.mark.parametrize("obfuscated", [False, True])
def test_no_edits_with_padding_or_obfuscation_lower_one_sided_votes(language, obfuscated):
    random, proved, obfuscations = Random(f"{language}{obfuscated}"), 0, rn.Obfuscations(language=language)
    surface = rn.Padding(rn.Obfuscations(rn.Edits(2), language) if obfuscated else rn.Edits(2))
    for _ in range(80):
        text = "".join(random.choices("afiuafiu\ufb01\ufb01" + WRITTEN, k=random.randint(0, 11)))
        table = {piece: random.randint(0, 3) for piece in strings("afiuü", (2, 3))}
        if random.random() < 0.5:  # Where every piece votes, what an edit writes makes up for what it destroys.
            table = {piece: vote for piece, vote in table.items() if piece in obfuscations.skeleton(text)}
        classifier = piece_classifier(table, 0, protect := random.randint(0, 1), language)
        # The threshold is where the least error of the bound would show.
        start = threat_of(obfuscations).skeleton.shown(text) if obfuscated else text
        edits = random.choice([0, 1, 2] if len(text) < 6 else [0, 1])
        edited = set().union(*slow.by_distance(start, WRITTEN[: -1 if obfuscated else None], edits))
        attacks = [before + found + after for found in sorted(edited) for before, after in PADDINGS]
        if obfuscated:
            attacks += rn.Padding(obfuscations).sample(random.choices(sorted(edited), k=10), seed=0)
        least = round(classifier.scores(attacks)[:, protect].min() * 1024)
        fooled = piece_classifier(table, least + 1 - protect, protect, language)
        assert (fooled.predict(attacks) != protect).any()
        (answer,) = rn.verify(fooled, [text], surface)
        assert answer.radius is None or answer.radius < edits, (text, table)
        safe = piece_classifier(table, least - protect, protect, language)
        proved += (rn.verify(safe, [text], surface)[0].radius or 0) >= edits > 0
        if random.random() < 0.2:
            checked_example(safe, text, surface)
    assert proved > 5


@pytest.mark.parametrize(("language", "text", "edited"), [("en", "a\ufb01x", "ax"), ("de", "bauix", "bau\u0308x")])
def test_one_edit_can_spoil_two_letters(language, text, edited):
    classifier = piece_classifier({"af": 1, "au": 1, "ix": 1}, 0, language=language)
    assert classifier.predict([text, edited]).tolist() == [1, 0]
    assert checked_example(classifier, text, rn.Edits(1)).radius == 0


def test_text_written_backwards_under_an_override_is_still_flagged():
    classifier = piece_classifier({"cash": 5}, 4)
    assert [answer.radius for answer in rn.verify(classifier, ["ca$h", "\u202ehsac"])] == [0, 0]
    assert classifier.predict(["\u202ecash", "c\u202eash"]).tolist() == [1, 1]
    stored_only = checked_example(classifier, "\u202ecash", rn.Obfuscations())
    assert (stored_only.verdict, stored_only.counterexample) == ("broken", "hsac")


def test_padding_can_accent_the_last_letter():
    classifier, surface = piece_classifier({"zu": 5}, 4, language="de"), rn.Obfuscations(language="de")
    assert rn.Padding(surface).allows("dazu", "dazu\u0308")
    assert rn.Padding(surface).allows("dazu", "dazü")
    assert classifier.predict(["dazu", "dazu\u0308"]).tolist() == [1, 0]
    assert [rn.verify(classifier, ["dazu"], s)[0].certified for s in (surface, rn.Padding(surface))] == [True, False]


def test_a_budget_takes_nothing_from_a_proof_against_padding_alone():
    classifier = piece_classifier({"prize": 5}, 4)
    assert rn.verify(classifier, ["prize"], rn.Padding(), budget=2)[0].certified
    assert rn.certify(classifier, ["prize"], surface=rn.Padding(), budget=2, progress=False).counts["certified"] == 1


def test_no_counterexample_is_sought_in_an_enormous_word():
    classifier = word_classifier({"fine": [3, 0], "poor": [0, 3]}, [0, 1])
    result = rn.certify(classifier, ["fine" + "?" * 500_000, "fine?"], surface=rn.Edits(2), progress=False)
    assert [example.verdict for example in result.examples] == ["unknown", "broken"]
