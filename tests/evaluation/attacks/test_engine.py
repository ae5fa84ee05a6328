import itertools
import math
import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import robustnlp as rn
from robustnlp.evaluation import _attack, _runner
from robustnlp.models import _scorer
from tests.evaluation.attacks.support import METHODS, TEXTS, Recorder, counting, hashed, one, run

every_method = pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)
MANY = [f"{first} {second} {number}" for number, (first, second) in enumerate(itertools.product(TEXTS[:5], repeat=2))]
PAIRS = list(zip(MANY[:8], reversed(MANY), strict=False))


class DropAWord(rn.Attack):
    """A user's own."""

    def search(self, clean, random):
        words = clean.text.split()
        answers = yield [" ".join(words[:at] + words[at + 1 :]) for at in range(len(words))]
        return next((answer.text for answer in answers if answer.fooled), None)


class Scripted(rn.Attack):
    def __init__(self, *batches, returns=None):
        self.batches, self.returns, self.heard = batches, returns, []

    def search(self, clean, random):
        self.heard.append(clean)
        for batch in self.batches:
            self.heard += yield batch
        return self.returns


@every_method
@pytest.mark.parametrize("texts", [MANY + TEXTS, PAIRS], ids=["texts", "pairs"])
def test_successes_replay_and_the_figures_agree(method, texts):
    classifier, labels = rn.Classifier(hashed), [0] + [1] * (len(texts) - 1)
    result = run(classifier, texts, labels, method)
    broken = [example for example in result.examples if example.outcome == "success"]
    assert broken
    assert result.counts["skipped"]
    assert all(classifier.predict([e.counterexample])[0] == e.counterexample_prediction != e.label for e in broken)
    assert result.clean_accuracy == np.mean(classifier.predict(texts) == labels)
    assert result.attacked_accuracy == pytest.approx(result.clean_accuracy * (1 - result.success_rate))


@every_method
def test_a_seed_fixes_the_result_whatever_the_batches_order_or_memory(method, monkeypatch):
    expected = run(hashed, MANY, None, method, seed=3).examples
    assert run(hashed, MANY[::-2], None, method, seed=3).examples == expected[::-2]
    monkeypatch.setattr(_runner, "_ROUND_QUESTIONS", 3)
    monkeypatch.setattr(_scorer, "_GENERATION", 2000)
    assert run(rn.Classifier(hashed, batch_size=1), MANY, None, method, seed=3).examples == expected


@pytest.mark.parametrize("name", ["beam", "permutations", "deepwordbug"])
def test_another_seed_gives_another_search(name):
    assert len({run(hashed, MANY, None, METHODS[name], seed=seed).examples for seed in (0, 1)}) == 2


@every_method
def test_empty_and_tiny_texts_survive_a_constant_model(method):
    texts = ["", " ", "x", "é", "\n", ("", ""), ("", "x")]
    assert run(counting(bar=-1), texts, [1] * 7, method).counts["failure"] == 7


@every_method
@pytest.mark.parametrize("most", [1, 2, 7])
def test_max_queries_is_obeyed(method, most):
    text, model = "good movie plot good movie plot", Recorder(counting(bar=-1))
    example = one(model, text, method, max_queries=most)
    assert (example.outcome, example.reason, example.queries) == ("failure", "out of queries", most)
    assert len(model.asked) <= most


def test_a_break_within_a_batch_that_was_cut_short_counts():
    assert one(counting("good"), "good a b", DropAWord(), max_queries=2).counterexample == "a b"
    assert one(counting("good"), "a b good", DropAWord(), max_queries=3).reason == "out of queries"
    assert one(counting("a", "b"), "a b", DropAWord(), max_queries=3).reason == "the search ended"


def test_examples_share_batches_and_nothing_is_asked_twice():
    model = Recorder(counting(bar=-1))
    result = run(model, MANY + MANY, None, rn.DeepWordBug())
    assert len(set(model.asked)) == len(model.asked) <= sum(example.queries for example in result.examples) / 2
    assert len(model.batches) < len(MANY)


def test_typos_that_a_defence_undoes_cost_no_call():
    model = Recorder(counting("about"))
    example = one(rn.Classifier(model, encoder=rn.Encoder.build({"about": 1})), "about about", rn.BeamSearch())
    assert example.queries > 10
    assert model.asked == ["about about"]


def test_a_wrong_prediction_is_skipped_and_protect_spares_the_other_classes():
    classifier = rn.Classifier(counting("offer"), classes=["ham", "spam"])
    result = run(classifier, ["an offer", "hello", "hello"], ["spam", "ham", "spam"], protect=["spam"])
    assert [example.outcome for example in result.examples] == ["success", "spared", "skipped"]
    assert [example.queries for example in result.examples[1:]] == [1, 1]
    assert (result.success_rate, result.attacked_accuracy, result.protect) == (1, 1 / 3, ("spam",))


def test_thresholds_and_several_labels():
    def model(texts):
        return [[text.count("alpha"), text.count("gamma"), "dlta" in text] for text in texts]

    classifier = rn.Classifier(model, thresholds=0.5, classes=["a", "g", "d"])
    texts, labels = ["alpha gamma", "gamma", "delta"], [[1, 1, 0], [0, 1, 0], [0, 0, 0]]
    assert run(classifier, texts, labels).examples[2].counterexample_prediction == (0, 0, 1)
    result = run(classifier, texts, labels, protect="a")
    assert [example.outcome for example in result.examples] == ["success", "spared", "spared"]
    assert result.examples[0].counterexample_prediction[0] == 0
    single = rn.Classifier(lambda texts: [text.count("alpha") for text in texts], thresholds=1)
    assert [e.outcome for e in run(single, ["alpha", "beta"], [1, 0]).examples] == ["success", "failure"]


def test_answers_give_margins_and_log_odds():
    rows = {"clean": [1, 3, 2], "shares": [0.5, 0.25, 0.25], "nan": [math.nan, 1, 0], "sure": [0, 900, -math.inf]}
    method = Scripted(["shares", "nan"], [], ["sure", "unasked"])
    one(lambda texts: [rows[text] for text in texts], "clean", method, max_queries=4)
    assert [answer.fooled for answer in method.heard] == [False, True, True, False, False]
    assert [answer.margin for answer in method.heard] == [1, -0.25, -math.inf, 900, math.inf]
    expected = [3 - math.log(math.e + math.e**2), math.log(1 / 3), -math.inf, 900, math.inf]
    assert [answer.log_odds for answer in method.heard] == pytest.approx(expected)


def test_an_attack_of_ones_own():
    result = run(counting("good"), ["a good day", "good good"], [1, 1], DropAWord())
    broken, held = result.examples
    assert (broken.counterexample, broken.queries, broken.words, broken.words_changed) == ("a day", 4, 3, 1)
    assert (held.outcome, result.method, result.surface) == ("failure", "DropAWord", None)


def test_a_claim_that_predict_does_not_bear_out_is_a_failure():
    answers = iter([[0, 1], [1, 0], [0, 1]])
    with pytest.warns(UserWarning, match="predict then got right"):
        example = one(lambda texts: [next(answers)], "word", DropAWord())
    assert (example.outcome, example.counterexample) == ("failure", None)


def test_a_faulty_attack_is_named():
    class NoGenerator(rn.Attack):
        def search(self, clean, random):
            return "text"

    outside = Scripted(returns="other")
    outside.surface = rn.ED1()
    for method, message in [
        (NoGenerator(), "must be a generator"),
        (Scripted("one text"), "yielded must be a list"),
        (Scripted(returns=3), "returned is 3"),
        (Scripted(returns=("a", "b")), "a text for a text"),
        (outside, "outside the attack's surface"),
    ]:
        with pytest.raises(ValueError, match=message):
            one(hashed, "word", method)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"classifier": hashed}, "takes a Classifier"),
        ({"method": rn.BeamSearch}, "must be an Attack"),
        ({"texts": []}, "no texts"),
        ({"labels": [1, 0]}, "1 texts and 2 labels"),
        ({"max_queries": 0}, "max_queries"),
        ({"seed": None}, "seed"),
        ({"protect": ["spam"]}, "the model's classes"),
    ],
)
def test_bad_arguments(change, message):
    with pytest.raises(ValueError, match=message):
        rn.attack(**{"classifier": rn.Classifier(hashed), "texts": ["a"]} | change)


def test_a_corrector_stands_in_front_of_the_model():
    def mend(text):
        return " ".join("great" if word[0] + word[-1] == "gt" else word for word in text.split())

    classifier = rn.Classifier(counting("great"), corrector=mend)
    assert classifier.predict([("a", "gret"), "grea"]).tolist() == [1, 0]
    assert one(counting("great"), "a great day", None).outcome == "success"
    result = run(classifier, ["a great day"])
    assert (result.attacked_accuracy, result.defence) == (1, "the corrector mend")
    with pytest.raises(ValueError, match="what the corrector returned is 1"):
        rn.Classifier(hashed, corrector=len).predict(["a"])


def test_a_corrector_is_never_certified():
    encoder, classifier = rn.Encoder.build({"at": 1}), rn.Classifier(hashed, corrector=str.lower)
    for refused, message in [
        (lambda: rn.certify(classifier, ["at"]), "no encoder"),
        (lambda: rn.certify(classifier, ["at"], surface=rn.ED1()), "corrector cannot be certified"),
        (lambda: classifier.with_encoder(encoder), "not both"),
        (lambda: rn.Classifier(hashed, encoder=encoder, corrector=str.lower), "not both"),
        (lambda: rn.Classifier(hashed, corrector="symspell"), "must be a function"),
    ]:
        with pytest.raises(ValueError, match=message):
            refused()


def test_an_interrupted_run_resumes(tmp_path, monkeypatch):
    monkeypatch.setattr(_attack, "_AT_ONCE", 2)
    whole = Recorder(hashed)
    expected = run(whole, MANY)

    def failing(texts):
        if len(first.asked) > len(whole.asked) * 3 // 4:
            raise KeyboardInterrupt
        return hashed(texts)

    first, second = Recorder(failing), Recorder(hashed)
    with pytest.raises(KeyboardInterrupt):
        run(first, MANY, checkpoint=tmp_path / "run")
    assert run(second, MANY, checkpoint=tmp_path / "run") == expected
    assert len(second.asked) < len(whole.asked) * 0.6


@pytest.mark.parametrize(
    ("change", "name"),
    [
        ({"seed": 1}, "seed"),
        ({"method": rn.BeamSearch(width=2)}, "method"),
        ({"method": rn.BeamSearch(rn.Permutation())}, "surface"),
        ({"max_queries": 9}, "max_queries"),
        ({"protect": [1]}, "protect"),
        ({"texts": TEXTS[1:]}, "data"),
        ({"model": rn.Classifier(hashed, corrector=lambda text: text if text in TEXTS else "")}, "defence"),
    ],
)
def test_a_checkpoint_of_another_run_is_refused(tmp_path, change, name):
    call = {"model": rn.Classifier(hashed, corrector=lambda text: text), "texts": TEXTS, "checkpoint": tmp_path / "run"}
    run(**call)
    with pytest.raises(ValueError, match=f"whose {name} was different"):
        run(**call | change)


def test_two_processes_share_the_work_and_agree_with_one(tmp_path):
    program = f"""
import os, sys
from tests.evaluation.attacks.support import Recorder, hashed, run
model = Recorder(hashed)
run(model, {MANY!r}).save(os.path.join(sys.argv[1], os.environ["RANK"]))
print(len(model.asked))
"""
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        group = {"WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free.getsockname()[1])}
    options = {"cwd": Path(__file__).parents[3], "stdout": subprocess.PIPE}
    command = [sys.executable, "-c", program, tmp_path]
    ranks = [subprocess.Popen(command, env=os.environ | group | {"RANK": rank}, **options) for rank in "01"]
    try:
        asked = [int(rank.communicate(timeout=120)[0]) for rank in ranks]
    finally:
        for rank in ranks:
            rank.kill()
    alone = Recorder(hashed)
    assert rn.AttackResult.load(tmp_path / "0") == rn.AttackResult.load(tmp_path / "1") == run(alone, MANY)
    assert max(asked) < len(alone.asked)
