"""A VoteClassifier as a user meets it: training, serving, its file, its results and its attacks."""

import concurrent.futures
import dataclasses
import hashlib
import json
import pickle
import struct
import subprocess
import sys
from pathlib import Path
from random import Random

import numpy as np
import pytest

import robustnlp as rn
from tests.vote_worlds import messages, piece_classifier, word_classifier

TEXTS, LABELS = messages(60, seed=1)


@pytest.fixture(scope="module")
def words():
    return rn.VoteClassifier.train(*messages(200), surface=rn.WordEdits(2))


@pytest.fixture(scope="module")
def pieces():
    surface = rn.Padding(rn.Obfuscations(rn.Edits(2)))
    return rn.VoteClassifier.train(*messages(200), surface=surface, protect="spam", false_positive_rate=0.1)


@pytest.fixture(params=["words", "pieces"])
def votes(request):
    return request.getfixturevalue(request.param)


def counting(texts):
    return [[text.lower().count("lunch") + 0.5, text.lower().count("cash")] for text in texts]


def test_it_learns_and_is_certified_against_its_own_surface(votes):
    result = rn.certify(votes, TEXTS, LABELS, progress=False)
    assert (result.surface, result.proof) == (votes.surface.description, "votes")
    assert result.clean_accuracy > 0.85
    assert result.per_class["spam"].certified_recall > 0.6
    assert result.protect == (votes.flag and ("spam",))
    for example, answer in zip(result.examples, rn.verify(votes, TEXTS), strict=True):
        assert example.verdict == "misclassified" or example.radius == answer.radius


def test_training_is_seeded_and_takes_several_classes_or_a_teacher():
    texts, labels = messages(90, ("ham", "spam", "news"))
    teacher, again = (rn.VoteClassifier.train(texts, labels, rn.Edits(1)) for _ in range(2))
    assert (teacher.scores(TEXTS) == again.scores(TEXTS)).all()
    pupil = rn.VoteClassifier.train(texts, teacher=teacher)
    assert pupil.classes == teacher.classes == ("ham", "news", "spam")
    assert (pupil.predict(TEXTS) == teacher.predict(TEXTS)).mean() > 0.9


@pytest.mark.filterwarnings("ignore:.*one row only")
@pytest.mark.parametrize("texts", [["a", "b", "c", "free cash"], ["", ".", "?", "!"]])
@pytest.mark.parametrize("options", [{}, {"protect": 1, "false_positive_rate": 0.5}])
def test_it_trains_on_next_to_nothing(texts, options):
    assert len(rn.verify(rn.VoteClassifier.train(texts, [0, 0, 0, 1], **options), texts)) == 4


def test_the_false_positive_rate_is_kept_and_can_be_changed(votes):
    harmless = messages(399, ["ham"], seed=2)[0]
    stricter = votes.with_false_positive_rate(0.02, harmless, flag="spam")
    assert stricter.predict(harmless).sum() in (6, 7)
    assert [answer.prediction for answer in rn.verify(stricter, harmless)] == stricter.predict(harmless).tolist()
    assert votes.predict(harmless).mean() < 0.2


def test_an_explanation_adds_up_to_the_margin(votes):
    for text in ("FREE cash, free \x1b prize", "see you at lunch", "", "\u202ehsac eerf"):
        found, scores = votes.explain(text), votes.scores([text])[0]
        assert found.prediction == votes.classes[votes.predict([text])[0]]
        assert found.margin == found.bias + sum(vote for _, vote in found.votes) == abs(scores[0] - scores[1])
        assert repr(found).startswith(found.prediction)


@pytest.mark.parametrize(
    ("kind", "surface"),
    [("words", None), ("words", rn.Edits(2)), ("pieces", None), ("pieces", rn.Padding(rn.Edits(2)))],
)
def test_no_attack_breaks_a_certified_example(request, kind, surface):
    classifier, texts = request.getfixturevalue(kind), [" ".join(text.split()[:5]) for text in TEXTS[:10]]
    proved = rn.certify(classifier, texts, surface=surface, progress=False).examples
    search = rn.BeamSearch(surface, width=2, candidates=40 if surface is None and kind == "words" else 3)
    attacked = rn.attack(classifier, texts, method=search, progress=False).examples
    assert any(example.attacked and example.verdict == "certified" for example in proved)
    assert all(
        found.survived for found, example in zip(attacked, proved, strict=True) if example.verdict == "certified"
    )
    if surface is None and kind == "words":
        assert [found.survived for found in attacked] == [example.verdict == "certified" for example in proved]


@pytest.mark.parametrize(
    ("surface", "broken"),
    [(rn.WordEdits(1), 1), (rn.WordEdits(3), 2), (rn.Padding(), 2), (rn.Padding(rn.WordEdits(1)), 2)],
)
def test_any_model_can_be_attacked_and_none_but_votes_certified(surface, broken):
    texts, encoder = ["cash and lunch cash", "cash cash cash cash"], rn.Encoder.build({"cash": 2, "lunch": 1, "and": 1})
    for classifier in (rn.Classifier(counting), rn.Classifier(counting, encoder=encoder)):
        result = rn.attack(classifier, texts, method=rn.BeamSearch(surface, candidates=3), progress=False)
        assert result.counts["success"] == broken
        for call in (rn.certify, rn.verify):
            with pytest.raises(ValueError, match="That takes a VoteClassifier"):
                call(classifier, [""], surface=surface)


def test_the_attack_inside_the_padding_is_made_too():
    classifier = rn.Classifier(lambda texts: [[0.5, all("cash" in part for part in pair)] for pair in texts])
    for inner, outcome in ((None, "failure"), (rn.ED1(), "success"), (rn.WordEdits(1), "success")):
        search = rn.BeamSearch(rn.Padding(inner), candidates=2)
        assert (
            rn.attack(classifier, [("cash", "my cash")], method=search, progress=False).examples[0].outcome == outcome
        )


def test_a_small_surface_that_votes_do_not_cover_is_listed():
    result = rn.certify(word_classifier({"cash": [0, 2]}, [1, 0]), ["cash", "a"], surface=rn.ED1(), progress=False)
    assert (result.proof, [example.verdict for example in result.examples]) == ("listing", ["broken", "certified"])


def test_results_keep_their_radii_and_draw_them(words, tmp_path):
    result = rn.certify(words, TEXTS, LABELS, checkpoint=tmp_path / "done", progress=False)
    assert result == rn.certify(words, TEXTS, LABELS, checkpoint=tmp_path / "done", progress=False)
    curve = result.accuracy_by_radius
    assert curve[:3] == pytest.approx((result.accuracy_by_budget * 3)[:3])
    assert (curve[0], curve[2]) == (result.clean_accuracy, result.certified_accuracy)
    assert sum(curve[1:]) == pytest.approx(result.mean_radius)
    assert "By radius" in repr(result)
    assert "Certified accuracy by radius" in result._repr_html_()
    assert result.plot(tmp_path / "radius.svg").axes[0].lines[0].get_ydata().tolist() == curve
    result.save(tmp_path / "result.json")
    assert rn.CertificationResult.load(tmp_path / "result.json") == result


def test_a_listing_gives_the_radius_that_verify_does():
    classifier, texts = rn.Classifier(counting), ["cash cash", "cash", "hi"]
    result = rn.certify(classifier, texts, surface=rn.Permutation(), progress=False)
    assert [e.radius for e in result.examples] == [a.radius for a in rn.verify(classifier, texts, rn.Permutation())]
    assert [(e.radius, e.certified_budget) for e in result.examples] == [(1, 1), (0, 0), (1, None)]
    assert result.accuracy_by_radius == result.accuracy_by_budget


def test_it_survives_a_file_a_folder_a_pickle_and_threads(votes, tmp_path):
    votes.save(tmp_path / "one.votes")
    votes.save(tmp_path)
    assert (tmp_path / "one.votes").read_bytes() == (tmp_path / "robustnlp.votes").read_bytes()
    copies = [rn.VoteClassifier.load(tmp_path / "one.votes"), rn.Classifier.from_pretrained(tmp_path)]
    copies.append(pickle.loads(pickle.dumps(votes)))
    assert all(copy.surface == votes.surface and (copy.scores(TEXTS) == votes.scores(TEXTS)).all() for copy in copies)
    with concurrent.futures.ThreadPoolExecutor(3) as pool:
        assert list(pool.map(lambda copy: rn.verify(copy, TEXTS), copies * 2)) == [rn.verify(votes, TEXTS)] * 6


@pytest.mark.parametrize(
    ("kind", "surface", "leads", "radii"),
    [
        ("words", rn.Edits(2), [-1024, -1024, 0, 5120], [0, 0, 1, 2]),
        ("pieces", rn.Padding(rn.Obfuscations(rn.Edits(3))), [11006, 2306, -1, 16124], [5, 1, None, 7]),
    ],
)
def test_a_file_of_version_1_gives_the_answers_that_it_gave(kind, surface, leads, radii):
    stored = rn.VoteClassifier.load(Path(__file__).parents[1] / "fixtures" / f"votes-v1-{kind}.bin")
    texts = ["fr33 c.a.$.h prize at lunch", "see you, cash", "", "free cash prize now now"]
    assert (stored.classes, stored.surface) == (("ham", "spam"), surface)
    assert (np.diff(stored.scores(texts))[:, 0] * 1024).tolist() == leads
    assert [answer.radius for answer in rn.verify(stored, texts)] == radii


def test_a_file_keeps_the_drift_the_negative_votes_and_the_order_in_which_a_text_is_shown(tmp_path):
    votes, texts = piece_classifier({"cash": 50, "as": -7}, 9, drift=2), ["cash", "\u202ec\ta\ts\th"]
    votes.save(tmp_path)
    loaded = rn.VoteClassifier.load(tmp_path)
    assert loaded.scores(texts)[:, 1].tolist() == [35 / 1024] * 2
    assert (loaded.model.skeleton, loaded.model.fingerprint()) == (votes.model.skeleton, votes.model.fingerprint())
    assert votes.model.fingerprint() != dataclasses.replace(votes.model, drift=1).fingerprint()


def test_a_message_that_no_vote_can_read_is_not_certified():
    (answer,) = rn.verify(word_classifier({"cash": [0, 2]}, [9, 0]), ["你这个傻逼"])
    assert (answer.certified, answer.reason) == (False, "unread")


def test_serving_imports_no_pytorch(words, pieces, tmp_path):
    words.save(tmp_path / "a")
    pieces.save(tmp_path / "b")
    program = (
        "import sys, robustnlp as rn\n"
        "for path in sys.argv[1:]: rn.verify(rn.VoteClassifier.load(path), ['free cash'])\n"
        "assert not {'torch', 'transformers'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program, tmp_path / "a", tmp_path / "b"], check=True)


def test_a_damaged_file_is_refused(votes, tmp_path):
    votes.save(path := tmp_path / "votes")
    data, random = path.read_bytes(), Random(0)
    places = [*range(30), *random.sample(range(len(data)), 30)]
    flipped = [data[:at] + bytes([data[at] ^ 1 << random.randrange(8)]) + data[at + 1 :] for at in places]
    for damaged in (*flipped, *(data[:at] for at in places), data + b"\0"):
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match="cannot be read as a VoteClassifier's file"):
            rn.VoteClassifier.load(path)


def test_a_malformed_file_with_a_right_checksum_is_refused_or_works(votes, tmp_path):
    votes.save(path := tmp_path / "votes")
    body, random = path.read_bytes()[:-32], Random(0)
    (length,) = struct.unpack_from("<I", body, 20)
    header, sections = json.loads(body[24 : 24 + length]), body[24 + length :]
    odd = [None, -1, 2**70, "", [], [0], {}, ["a", "a"], [2**70, 0], [1, "any"], True]
    changes = [{name: value} for name in (*header, "more") for value in odd]
    for part in filter(header.get, ("surface", "one_sided")):
        changes += [{part: header[part] | {name: value}} for name in header[part] for value in odd]
    files = [(json.dumps(header | change).encode(), sections) for change in changes]
    for at in random.sample(range(len(sections)), 40):
        files.append((body[24 : 24 + length], sections[:at] + b"\xff" + sections[at + 1 :]))
    refused = 0
    for encoded, rest in files:
        changed = body[:20] + struct.pack("<I", len(encoded)) + encoded + rest
        path.write_bytes(changed + hashlib.sha256(changed).digest())
        try:
            loaded = rn.VoteClassifier.load(path)
        except ValueError:
            refused += 1
        else:
            rn.verify(loaded, ["free cäsh"])
    assert refused > len(files) / 2


def test_a_repeated_word_is_refused():
    votes = word_classifier({"a": [0, 1], "b": [1, 0]}, [0, 0]).model
    with pytest.raises(ValueError, match="malformed"):
        dataclasses.replace(votes, words=("a", "a")).totals(("",))


def test_no_texts_give_no_answers(votes):
    assert (votes.predict([]).shape, votes.scores([]).shape, rn.verify(votes, [])) == ((0,), (0, 2), [])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labels": None}, "one of labels= and teacher="),
        ({"labels": None, "teacher": counting}, "must be a Classifier"),
        ({"labels": ["ham"] * 60, "classes": ["ham", "spam"]}, "two classes or more"),
        ({"labels": LABELS[1:]}, "60 texts and 59 labels"),
        ({"labels": np.arange(60) % 3, "protect": 1}, "one class of two"),
        ({"texts": [("a", "b")] * 60}, "not pairs"),
        ({"texts": [], "labels": []}, "no texts"),
        ({"surface": "edits"}, "must be a Surface"),
        ({"surface": rn.Padding()}, "protect="),
        ({"surface": rn.ED1()}, "WordEdits"),
        ({"surface": rn.WordEdits(1), "protect": "spam", "false_positive_rate": 0.1}, "leave protect="),
        ({"protect": "eggs"}, "classes are"),
        ({"false_positive_rate": 0.1}, "protect="),
        ({"protect": "spam"}, "needs 198 different harmless texts"),
        ({"protect": "spam", "false_positive_rate": 1}, "between 0 and 1"),
    ],
)
def test_mistakes_in_training_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        rn.VoteClassifier.train(**{"texts": TEXTS, "labels": LABELS} | options)


def test_what_votes_cannot_prove_is_refused(words, pieces):
    for classifier, options, message in (
        (words, {"surface": rn.Padding(rn.Edits(1))}, "trained with protect="),
        (words, {"budget": 1}, "limit of its own"),
        (pieces, {"surface": rn.WordEdits(1)}, "without protect="),
        (pieces, {"surface": rn.Padding(rn.ED1())}, "around Edits"),
        (pieces, {"surface": rn.Padding(rn.Obfuscations(classes={"b": "8"}))}, "cannot be proved"),
        (pieces, {"protect": ["ham"]}, "proves only 'spam'"),
    ):
        for call in (rn.certify, rn.verify):
            with pytest.raises(ValueError, match=message):
                call(classifier, TEXTS, **options)
    with pytest.raises(ValueError, match="takes no encoder"):
        words.with_encoder(rn.Encoder.build({"a": 1}))
