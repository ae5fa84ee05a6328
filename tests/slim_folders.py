"""Saves the folders that tests/slim_install.py serves, with the answers that they give in the full install."""

import json
import sys
from pathlib import Path

import robustnlp as rn
from tests.models.families import PAIRS, TEXTS, make_classifier
from tests.workflows.guard.support import CLASSES, build, messages


def save_into(folder):
    classifier = make_classifier(classes=CLASSES)
    int8 = classifier.to_onnx(int8=True)
    guard = build(int8.with_encoder(None), rows=300, false_positive_rate=0.2)
    texts, expected = [*TEXTS, *messages(20, seed=1)[0]], {}
    for name, one in {"pytorch": classifier, "onnx": classifier.to_onnx(), "int8": int8, "guard": guard}.items():
        one.save(folder / name)
        inputs = texts if one is guard else [*texts, *PAIRS]
        reasons = [answer.reason for answer in rn.verify(one, inputs)]
        expected[name] = {"inputs": inputs, "scores": one.scores(inputs).tolist(), "reasons": reasons}
    (folder / "expected.json").write_text(json.dumps(expected))


if __name__ == "__main__":
    save_into(Path(sys.argv[1]))
