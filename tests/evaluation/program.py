"""A certification to be killed, resumed and shared: program.py OUTPUT_FOLDER [CHECKPOINT [CALLS_BEFORE_SIGKILL]]."""

import json
import os
import signal
import sys
from pathlib import Path

import robustnlp as rn

TEXTS = [f"{number} " + "abet at " * (number % 7) + "aunt " * 40 for number in range(600)]
asked = []


def model(texts):
    if len(sys.argv) > 3 and len(asked) > int(sys.argv[3]):
        os.kill(os.getpid(), signal.SIGKILL)
    asked.extend(texts)
    return [[3.5, text.count("about")] for text in texts]


encoder = rn.Encoder.build({"at": 40, "about": 30, "aunt": 5, "abrupt": 3, "abet": 1})
checkpoint = sys.argv[2] if len(sys.argv) > 2 else None
result = rn.certify(rn.Classifier(model, encoder=encoder), TEXTS, checkpoint=checkpoint)
output = Path(sys.argv[1]) / f"{os.environ.get('RANK', 'only')}.json"
output.write_text(json.dumps({"result": result.to_dict(), "asked": len(asked)}))
