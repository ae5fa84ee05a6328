"""The training of one-sided votes: its arrays and its gradient against slow twins, and what it promises."""

import itertools
import math
import tracemalloc
from random import Random

import numpy as np
import pytest

import robustnlp as rn
from robustnlp import _core
from robustnlp.models.votes import _piece_corpus, _stretch_training, _vote_training
from robustnlp.models.votes._piece_corpus import PieceCorpus
from robustnlp.models.votes._stretch_training import fit_stretch_votes
from robustnlp.surfaces._classes import skeleton_for
from tests.reference import votes as slow
from tests.vote_worlds import messages, piece_classifier

ENGLISH, SURFACE = skeleton_for("en"), rn.Padding(rn.Obfuscations())


def occurrences(piece, texts):
    return sum(letters.startswith(piece, at) for letters in ENGLISH.apply(texts) for at in range(len(letters)))


@pytest.mark.parametrize("most", [4, 1000])
def test_the_corpus_counts_each_piece_of_the_flagged_texts(monkeypatch, most):
    monkeypatch.setattr(_piece_corpus, "_BLOCK", 7)
    monkeypatch.setattr(_piece_corpus, "_MOST_PIECES", most)
    random = Random(most)
    flagged, harmless = (["".join(random.choices("abc ", k=random.randrange(14))) for _ in range(8)] for _ in "12")
    corpus, words = PieceCorpus.of(flagged, harmless, ENGLISH), " ".join(flagged + harmless).split()
    every = {s[at : at + n] for s in ENGLISH.apply(flagged) for n in range(2, 6) for at in range(len(s) - n + 1)}
    found = {piece for piece in corpus.pieces if len(piece) > 1}
    assert found == every if most > 4 else (found < every and len(found) > 12)
    assert [corpus.pieces[piece] for piece in corpus.shorter] == [piece[1:] for piece in corpus.pieces]
    uses = corpus.uses(corpus.flagged), corpus.uses(corpus.harmless), corpus.uses(corpus.words, corpus.word_counts)
    for counted, texts in zip(uses, (flagged, harmless, words), strict=True):
        assert counted[1:].tolist() == [occurrences(piece, texts) for piece in corpus.pieces[1:]]


@pytest.mark.parametrize("target", [0, 1])
def test_a_step_follows_the_gradient_of_the_soft_maximum(target):
    letters, drift, threshold = "abcabacbabcab", 0.2, 5
    corpus = PieceCorpus.of([letters], ["x"], ENGLISH)
    table = {piece: Random(piece).uniform(-0.5, 0.5) for piece in corpus.pieces if len(piece) > 1}

    def loss(table):
        cuts = itertools.combinations(range(len(letters) + 1), 2)
        total = 1 + sum(math.exp(slow.stretch_score(table, drift, letters[a:b])) for a, b in cuts)
        return math.log1p(math.exp((math.log(total) - threshold) * (1 - 2 * target)))

    # With squares so large, Adagrad is plain descent.
    votes = [[threshold, 0, 1]] + [[table.get(piece, 0), 1e4 * (piece in table), 1e8] for piece in corpus.pieces[1:]]
    row = np.array([1, 1 + len(letters), np.float32(target).view("u4"), 0], np.uint32)
    arrays = corpus.shorter, corpus.lengths, corpus.longest, row, np.float32(votes).reshape(-1)
    moved = dict(zip(corpus.pieces, _core.fit_stretches(*arrays, (drift, -9, 9, 0))[::3], strict=True))
    for piece, vote in table.items():
        assert vote - moved[piece] == pytest.approx((loss(table | {piece: vote + 1e-6}) - loss(table)) / 1e-6, abs=5e-4)


def test_the_rate_holds_on_new_texts_and_length_hardly_raises_it():
    harmless, rates = messages(2000, ["ham"], seed=99)[0], []
    long = [" ".join(harmless[at : at + 10]) for at in range(0, 2000, 10)]
    for seed in range(8):
        votes = rn.VoteClassifier.train(*messages(700, seed=seed), SURFACE, protect="spam", false_positive_rate=0.02)
        rates.append([votes.predict(harmless).mean(), votes.predict(long).mean()])
    single, joined = np.mean(rates, axis=0)
    assert 0.005 < single < 0.035
    assert joined < 15 * single


def test_no_copy_of_a_text_that_sets_the_threshold_is_learnt_from(monkeypatch):
    (texts, labels), seen = messages(80), {}
    fit, with_rate = _vote_training.fit_stretch_votes, _vote_training.with_rate
    monkeypatch.setattr(_vote_training, "fit_stretch_votes", lambda *a, **k: seen.update(fit=a[0]) or fit(*a, **k))
    monkeypatch.setattr(_vote_training, "with_rate", lambda *a: seen.update(threshold=a[2]) or with_rate(*a))
    rn.VoteClassifier.train(texts + [t.upper() for t in texts], labels * 2, protect="spam", false_positive_rate=0.1)
    assert len(seen["threshold"]) == 12
    assert not {text.lower() for text in seen["fit"]} & {text.lower() for text in seen["threshold"]}


def test_settings_under_which_long_harmless_texts_are_flagged_are_passed_over():
    flagged, harmless = ["cash prize"] * 30, ["a cat" + " sat on a mat" * (n % 3) for n in range(300)]
    summed, stretched = (piece_classifier({"ca": 4, "cash": 8, "prize": 8}, 0, drift=drift).model for drift in (0, 1))
    merits = [_stretch_training._merit(votes, flagged, harmless, 0.01) for votes in (summed, stretched)]
    assert merits[0] == 0 < merits[1]


@pytest.mark.parametrize(("rows", "reports"), [(24, 1), (300, 6)])
def test_a_fit_reports_its_progress_and_flags_nothing_until_it_has_a_threshold(rows, reports):
    (texts, labels), shares = messages(rows), []
    flagged = np.array(labels) == "spam"
    votes = fit_stretch_votes(texts, flagged, SURFACE, 0, progress=shares.append)
    assert shares == pytest.approx([(done + 1) / reports for done in range(reports)])
    assert not rn.VoteClassifier(votes).predict(texts).any()
    scores = votes.stretch_scores(texts)
    assert np.median(scores[flagged]) > scores[~flagged].max()
    for least in (0, 1, int(scores[1]), int(scores[1]) + 1):
        assert (rn.VoteClassifier(votes.with_threshold(least)).predict(texts) == (scores >= least)).all()
    with pytest.raises(ValueError, match="some of each"):
        fit_stretch_votes(texts, [True] * rows, SURFACE, 0)


def test_a_long_text_is_explained_in_a_few_bytes_for_each_character():
    classifier, text = piece_classifier({"cash": 9, "shca": 2}, 4, drift=1), "cash " * 600_000
    tracemalloc.start()
    found = classifier.explain(text)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert [(voter, vote * 1024) for voter, vote in found.votes] == [
        ("cash", 9 * 600_000),
        ("(2,400,000 letters)", -2_400_000),
        ("shca", 2 * 599_999),
    ]
    assert peak < 5 * len(text)
    with pytest.raises(ValueError, match="16,777,217 characters"):
        classifier.explain("a" * (2**24 + 1))
