"""Serves an ONNX folder on several threads, before and after a fork, and prints the scores and what was imported."""

import gc
import json
import os
import signal
import sys

import robustnlp as rn

os.environ["OMP_NUM_THREADS"] = "3"
request = json.loads(sys.argv[1])
classifier = rn.Classifier.from_pretrained(request["folder"])


def scores():
    return [classifier.scores([text])[0].tolist() for text in request["texts"]]


scores()
rn.verify(classifier, request["texts"])
reading, writing = os.pipe()
if (child := os.fork()) == 0:
    signal.alarm(60)
    os.write(writing, json.dumps(scores()).encode())
    del classifier
    gc.collect()
    sys.exit()
os.close(writing)
report = {"child": json.loads(os.fdopen(reading).read()), "parent": scores()}
assert os.waitpid(child, 0)[1] == 0
print(json.dumps(report | {"imported": [name for name in ("torch", "transformers", "onnx") if name in sys.modules]}))
