"""Each proof for the votes of words, against every text that the attacker can write."""

import itertools
from random import Random

import numpy as np
import pytest

import robustnlp as rn
from robustnlp.models.votes import _word_votes
from robustnlp.surfaces._surface import threat_of
from tests.reference import votes as slow
from tests.vote_worlds import checked_example, random_words, word_classifier

pytestmark = pytest.mark.filterwarnings("ignore:the model")


def first_break(classifier, levels, prediction):
    return next(
        (cost for cost, texts in enumerate(levels) if (classifier.predict(list(texts)) != prediction).any()), None
    )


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


def test_the_search_for_typos_keeps_the_losses_that_the_whole_text_has(monkeypatch):
    random, weak_spans, seen = Random(0), _word_votes._weak_spans, []
    monkeypatch.setattr(_word_votes, "_weak_spans", lambda *found: seen.append(found[2]) or weak_spans(*found))
    for _ in range(60):
        table, biases = random_words(random)
        votes, text = word_classifier(table, biases).model, " ".join(random_text(random, table) for _ in range(4))
        seen.clear()
        texts = [text, *itertools.islice(votes._typos(text, threat_of(rn.Edits(1)), 0, 1), 8)]
        assert all(np.array_equal(kept, votes._losses(t, 0, 1)) for kept, t in zip(seen, texts, strict=False))


def test_no_counterexample_is_sought_in_an_enormous_word_or_text():
    classifier = word_classifier({"fine": [3, 0], "poor": [0, 3]}, [0, 1])
    result = rn.certify(
        classifier, ["fine" + "?" * 50_000, "fine" + " ?" * 100_000, "fine?"], surface=rn.Edits(2), progress=False
    )
    assert [example.verdict for example in result.examples] == ["unknown", "unknown", "broken"]
