"""The encoder that `harden` builds when it is given none."""

import pytest

import robustnlp as rn
from robustnlp.workflows._encoder_choice import encoder_for_training

WEIGHTS = {"at": 9, "about": 8, "abet": 1}
SENTENCES, PAIRS, DOCUMENTS = ["at about", "abet"], [("at", "about at")], ["at about " * 20]


@pytest.mark.parametrize(
    ("texts", "options", "expected"),
    [
        (SENTENCES, {}, {"gamma": 0.4, "confidence": 0}),
        (DOCUMENTS, {}, {"gamma": 0.3, "confidence": 0}),
        (PAIRS, {}, {"gamma": 0.1, "confidence": 0, "ends": True}),
        (PAIRS, {"gamma": None, "ends": False}, {"gamma": 0.1, "confidence": 0}),
        (SENTENCES, {"gamma": 0, "confidence": 0.2, "corpus": DOCUMENTS}, {}),
        (PAIRS, {"preset": "jones2020"}, {}),
        (PAIRS, {"surface": rn.ED1(edit_last=True)}, {}),
        (PAIRS, {"surface": rn.Permutation()}, {}),
        (PAIRS, {"surface": rn.Obfuscations()}, {}),
    ],
)
def test_its_defaults_suit_the_texts_and_give_way_to_the_users(texts, options, expected):
    built = rn.Encoder.build(WEIGHTS, **{"corpus": texts} | options | expected)
    assert encoder_for_training(texts, weights=WEIGHTS, **options) == built
