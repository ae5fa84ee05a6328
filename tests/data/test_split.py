from collections import Counter
from random import Random

import pytest

from robustnlp.data._split import Part, split, split_rows, without_copies


def test_each_part_has_its_share_of_every_class():
    labels = ["ham"] * 900 + ["spam"] * 97 + ["rare"] * 3
    texts = [f"text {row}" for row in range(1000)]
    training, first, second = split(texts, labels, [Part(0.2), Part(0.5, most=100)], seed=0)
    assert Counter(labels[row] for row in first) == {"ham": 180, "spam": 19, "rare": 1}
    assert Counter(labels[row] for row in second) == {"ham": 90, "spam": 10, "rare": 1}
    assert sorted(training + first + second) == list(range(1000))
    assert split(texts, labels, [Part(0.2)], 0) == split(texts, labels, [Part(0.2)], 0)
    assert split(texts, labels, [Part(0.2)], 0) != split(texts, labels, [Part(0.2)], 1)


@pytest.mark.parametrize("seed", range(20))
def test_a_text_is_in_one_part_and_is_scored_once(seed):
    random = Random(seed)
    numbers = [random.randrange(40) for _ in range(300)]
    texts = [random.choice(["text {}", "TEXT {}", " text  {}"]).format(number) for number in numbers]
    labels = [random.randrange(3) for _ in texts]
    training, *parts = split(texts, labels, [Part(0.2), Part(0.3, most=500)], seed)
    scored = [numbers[row] for part in parts for row in part]
    assert all(parts)
    assert len(scored) == len(set(scored)) <= 24
    assert training == [row for row, number in enumerate(numbers) if number not in scored]


def test_the_last_text_of_a_class_stays_for_training():
    assert split(["a", "A", "b"], [0, 0, 1], [Part(0.9)], 0) == [[0, 1, 2], []]
    assert split([], None, [Part(0.5)], 0) == [[], []]


def test_only_the_given_rows_are_used():
    training, held_out = split(list("abcdefgh"), None, [Part(0.5)], 0, rows=[1, 3, 5, 7])
    assert (len(held_out), sorted(training + held_out)) == (2, [1, 3, 5, 7])


def test_copies_of_given_rows_are_left_out():
    texts = [("a", "b"), ("B ", "a"), ("a", "c"), ("a", "b")]
    assert without_copies(texts, range(3), [3]) == [2]


def test_the_draw_of_stored_audits_stays():
    assert split_rows(list("abcabdef"), 3, seed=1) == ([2, 4, 0], [7, 5, 6])
