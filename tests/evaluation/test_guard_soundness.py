"""A guard's certificates against brute force. Its model is arbitrary, so that only the proofs can make them hold."""

import functools
import itertools
import random
import zlib

import pytest

import robustnlp as rn
from tests.workflows.guard.support import FILLERS, SIGNS, build, in_tags, logits, messages

pytestmark = pytest.mark.filterwarnings("ignore:the model (is constant|does no better)")

ODD = [
    "\u202e",
    "\u202c",
    "\u202d",
    "\u2067",
    "\u0301",
    "\u200b",
    "\n",
    "ﬆ",
    "中奖",
    "🔥",
    in_tags("prize bonus claim"),
]
PADS = ["", " ", "\u0301", "e", "s lunch thanks mother ", " ".join(FILLERS * 8), in_tags("lunch"), "\n\u202egarden\n"]


def arbitrary(classes):
    def scores(texts):
        noise = [[zlib.crc32(f"{column}{text}".encode()) / 2**31 for column in range(classes)] for text in texts]
        return [[*row[:-1], row[-1] + spam] for row, (_, spam) in zip(noise, logits(texts), strict=True)]

    return scores


@functools.cache
def guard_of(classes, window):
    model = rn.Classifier(arbitrary(classes), classes=[*["ham", "eggs"][: classes - 1], "spam"], window=window)
    return build(model, false_positive_rate=0.2)


@pytest.fixture(params=[(2, None), (3, 2)], ids=["two classes", "three, in windows"])
def guard(request):
    return guard_of(*request.param)


def texts(count, most=4):
    generator = random.Random(0)
    pieces = [*(f"{word} " for word in SIGNS["spam"] * 3 + SIGNS["ham"] + FILLERS[:3]), "lottery ", "pr", "ize", *ODD]
    return ["".join(generator.choices(pieces, k=generator.randint(1, most))) for _ in range(count)]


def certified(guard, some, surface):
    """The certified texts with their answers. `certify` must agree, and its counterexamples must be real."""
    answers, flag = rn.verify(guard, some, surface), len(guard.classes) - 1
    for text, answer, example in zip(some, answers, rn.certify(guard, some, None, surface).examples, strict=True):
        assert answer.certified == (example.attacked and example.verdict == "certified"), text
        assert answer.prediction == example.prediction
        assert answer.prediction == flag or not answer.certified
        if example.verdict == "broken":
            assert surface.allows(text, example.counterexample)
            assert guard.predict([example.counterexample]) != flag
    assert {answer.certified for answer in answers if answer.prediction == flag} == {True, False}
    return [(text, answer) for text, answer in zip(some, answers, strict=True) if answer.certified]


def all_are_flagged(guard, attacks):
    return (guard.predict(list(attacks)) == len(guard.classes) - 1).all()


def obfuscations(text, count):
    surface = rn.Obfuscations()
    stray = [text[:at] + odd + text[at:] for at in (0, len(text) // 2, len(text)) for odd in ODD]
    tried = [surface.skeleton(text), *surface.sample([text] * count, seed=0), *stray]
    return [other for other in tried if surface.allows(text, other)]


def one_edit(text):
    places = itertools.product(range(len(text) + 1), (0, 1), ("", *"aeinprz ", "ﬆ", "\u0301"))
    return {text[:at] + new + text[at + gone :] for at, gone, new in places}


def test_against_obfuscations(guard):
    proved = certified(guard, texts(250), rn.Obfuscations())
    assert {answer.view for _, answer in proved} == {"skeleton", "stretches"}
    for text, _ in proved:
        assert all_are_flagged(guard, obfuscations(text, 8)), text


def test_against_padding(guard):
    surface = rn.Padding(rn.Obfuscations())
    for text, answer in certified(guard, texts(150), surface):
        assert (answer.view, answer.covers_originals) == ("stretches", False)
        inner = rn.Obfuscations().sample(text, seed=0)
        padded = [before + middle + after for before in PADS for middle in (text, inner) for after in PADS]
        assert all_are_flagged(guard, [other for other in padded if surface.allows(text, other)]), text


@pytest.mark.parametrize("surface", [rn.Obfuscations(rn.Edits(1)), rn.Padding(rn.Obfuscations(rn.Edits(1)))], ids=repr)
def test_against_one_edit(guard, surface):
    plain = [text for text in texts(60) if "\u202e" not in text and "\u2067" not in text][:30]
    for text, answer in certified(guard, [*plain, "prize bonus claim winner " * 2], surface):
        assert answer.radius >= 1
        edited = sorted(one_edit(text))
        assert all_are_flagged(guard, edited + rn.Obfuscations().sample(edited, seed=0)), text


def test_against_a_surface_of_words(guard):
    surface = rn.Substitutions({"prize": ["lunch", "bonus"], "claim": ["thanks mother"], "winner": ["about"]})
    for text, _ in certified(guard, messages(60, spam_share=1)[0], surface):
        assert all_are_flagged(guard, map(" ".join, itertools.product(*map(surface.spellings, text.split())))), text


@pytest.mark.parametrize("rate", [0.01, 0.1, 0.5])
def test_at_any_cutoff_a_view_flags_just_what_the_guard_flags_for_it(guard, rate):
    guard = guard.with_false_positive_rate(rate, messages(300, seed=9, spam_share=0)[0])
    some = [text for text in texts(400, most=2) if text.isascii()]
    by_views = [[view.classes[index] == view.flag for index in view.predict(some)] for view in guard.views.values()]
    flagged = (guard.predict(some) == len(guard.classes) - 1).tolist()
    assert list(map(any, zip(*by_views, strict=True))) == flagged
