"""The best stretch and its radius, against slow twins and against every text that the attacker can write."""

from random import Random

import numpy as np
import pytest

import robustnlp as rn
from robustnlp import _core
from robustnlp.surfaces._surface import threat_of
from tests.reference import votes as slow
from tests.vote_worlds import checked_example, piece_classifier, strings

pytestmark = pytest.mark.filterwarnings("ignore:the model")


def random_table(random, letters, lowest):
    cuts = [(at := random.randrange(len(letters) + 1), at + random.choice([2, 2, 3, 4, 7, 8])) for _ in range(14)]
    return {letters[a:b]: random.randint(lowest, 40) for a, b in cuts if len(letters[a:b]) > 1}


def native(table, drift):
    return _core.PieceVotes(tuple(table), np.array(list(table.values()), np.int16), drift)


def test_the_best_stretch_is_the_best_of_all():
    random = Random(0)
    for _ in range(200):
        letters = "".join(random.choices("abß𝔸", k=random.randint(0, 22)))
        table, drift = random_table(random, letters, random.choice([0, -40])), random.choice([0, 1, 9])
        letters = letters.replace("b", "z", random.randint(0, 1))
        ((score, start, end),) = native(table, drift).stretches((letters,)).tolist()
        assert score == slow.best_stretch(table, drift, letters) == slow.stretch_score(table, drift, letters[start:end])


def test_with_no_drift_and_no_negative_votes_the_score_is_the_sum():
    table, letters = {"ab": 2, "bab": 5, "cabababc": 11}, "xxcabababcxxxxxxxxxxab" * 500
    assert native(table, 0).stretches((letters,))[0, 0] == 500 * (4 * 2 + 2 * 5 + 11)


def test_no_piece_is_lost_or_invented_where_the_kernel_divides_a_text():
    random = Random(0)
    table = {piece: random.randint(1, 999) for piece in strings("aß", (2, 5, 8))}
    texts = tuple("".join(random.choices("aß", k=length)) for length in range(540))
    sums = [
        sum(table[text[at : at + size]] for size in (2, 5, 8) for at in range(len(text) - size + 1)) for text in texts
    ]
    assert native(table, 0).stretches(texts)[:, 0].tolist() == sums


def test_the_radius_is_that_of_the_worst_placing_of_the_edits():
    random, tolled = Random(0), 0
    for _ in range(120):
        edits = random.randint(0, 2)
        letters = "".join(random.choices("abß", k=random.randint(0, 20 - 4 * edits)))
        table, drift = random_table(random, letters, random.choice([0, -3, -40])), random.randint(0, 2)
        spoilt, written = random.randint(1, 3), random.randint(0, 4)
        left = slow.least_after_edits(table, drift, letters, edits, spoilt, written)
        sizes = np.array([spoilt], np.uint8), written
        held, lost = (native(table, drift).radii((letters,), *sizes, least)[0, 0] for least in (left, left + 1))
        assert lost < edits <= held, (table, drift, letters)
        tolled += left < slow.least_after_edits(table, drift, letters, min(edits, 1), spoilt, 0) and edits == 1
    assert tolled > 3


@pytest.mark.parametrize("copies", [1, 3, 4, 9, 10, 27, 28, 33, 40])
def test_each_copy_of_a_flagged_word_takes_an_edit(copies):
    classifier = piece_classifier({"cash": 50, "zq": -999}, 40, drift=1)
    (answer,) = rn.verify(classifier, ["cash, my friend. " * copies])
    assert answer.radius == min(copies - 1, 32)


# Letters, noise, ligatures, an accent that German keeps, and an override.
WRITTEN = "afiu \ufb01\ufb06\u0308\u202e"
PADDINGS = [("", ""), ("\u202e", ""), ("u", "\u0308"), ("fa", "if"), ("a", "a"), ("\u2067\u202e", "\u202cu")]


@pytest.mark.parametrize("language", ["en", "de"])
@pytest.mark.parametrize("obfuscated", [False, True])
def test_no_edits_with_padding_or_obfuscation_undo_a_proof(language, obfuscated):
    random, proved, obfuscations = Random(f"{language}{obfuscated}"), 0, rn.Obfuscations(language=language)
    surface = rn.Padding(rn.Obfuscations(rn.Edits(2), language) if obfuscated else rn.Edits(2))
    for _ in range(90):
        text = "".join(random.choices("afiuafiu\ufb01\ufb01" + WRITTEN, k=random.randint(0, 13)))
        own, other = obfuscations.skeleton(text), random.choice([0, 0, 30, -1, -3])
        # Where every piece votes, what an edit writes makes up for what it destroys, or adds to the harm.
        table = {p: random.randint(-2, 30) if p in own else other for p in strings("afiuüst", (2,))}
        table |= {p: random.randint(0, 30) if p in own else other for p in strings("afiuü", (3,))}
        options = {"protect": random.randint(0, 1), "language": language, "drift": random.choice([0, 1, 4])}
        # The threshold is where the least error of the bound would show.
        start = threat_of(obfuscations).skeleton.shown(text) if obfuscated else text
        edits = random.choice([0, 1, 2] if len(text) < 6 else [0, 1, 1])
        edited = set().union(*slow.by_distance(start, WRITTEN[: -1 if obfuscated else None], edits))
        attacks = [before + found + after for found in sorted(edited) for before, after in PADDINGS]
        if obfuscated:
            attacks += rn.Padding(obfuscations).sample(random.choices(sorted(edited), k=10), seed=0)
        protect = options["protect"]
        least = round(piece_classifier(table, 0, **options).scores(attacks)[:, protect].min() * 1024)
        fooled = piece_classifier(table, least + 1 - protect, **options)
        assert (fooled.predict(attacks) != protect).any()
        (answer,) = rn.verify(fooled, [text], surface)
        assert answer.radius is None or answer.radius < edits, (text, table)
        safe = piece_classifier(table, least // 2 - protect, **options)
        proved += least > 1 and (rn.verify(safe, [text], surface)[0].radius or 0) >= edits > 0
        if random.random() < 0.2:
            checked_example(safe, text, surface)
    assert proved > 3


@pytest.mark.parametrize(
    ("language", "table", "drift", "text", "edited"),
    [
        ("en", {"af": 9, "ix": 9}, 0, "a\ufb01x", "ax"),
        ("de", {"au": 9, "ix": 9}, 0, "bauix", "bau\u0308x"),
        # Inside a run, an edit repeats the run's letter, pays drift for a ligature, and writes negative pieces.
        ("en", {"abc": 4}, 1, "abbc" * 40, "abbc" * 20 + "ab\ufb06bc" + "abbc" * 19),
        ("en", {"abc": 4, "bx": -9, "xb": -9}, 0, "abbc" * 40, "abbc" * 20 + "abxbc" + "abbc" * 19),
    ],
    ids=["a ligature", "an accent", "drift", "negative pieces"],
)
def test_one_edit_can_do_more_than_spoil_one_letter(language, table, drift, text, edited):
    score = round(piece_classifier(table, 0, language=language, drift=drift).scores([edited])[0, 1] * 1024)
    classifier = piece_classifier(table, score, language=language, drift=drift)
    assert rn.Edits(1).allows(text, edited)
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


def test_padding_that_votes_against_the_flag_or_merges_with_the_text_changes_nothing():
    classifier = piece_classifier({"cash": 50, "scash": -99, "he": -99}, 45, drift=1)
    padded = ["cash", "discash", "cashew", "cc" + "cash" + "hhe", "he " * 9999 + "cash" + " he" * 9999]
    assert (classifier.scores(padded)[:, 1] * 1024).tolist() == [46] * 5


def test_a_budget_takes_nothing_from_a_proof_against_padding_alone():
    classifier = piece_classifier({"prize": 5}, 4)
    assert rn.verify(classifier, ["prize"], rn.Padding(), budget=2)[0].certified
    assert rn.certify(classifier, ["prize"], surface=rn.Padding(), budget=2, progress=False).counts["certified"] == 1


def test_a_counterexample_is_found_among_many_flagged_stretches():
    classifier = piece_classifier({"cash": 50, "prize": 60, "ok": -9}, 40, drift=1)
    example = checked_example(
        classifier, ("cash " + "hmm okay then " * 20 + "prize " + "so on " * 20) * 6, rn.Edits(32)
    )
    assert (example.verdict, example.radius, example.words_changed) == ("broken", 11, 12)
