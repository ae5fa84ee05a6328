"""Loads folders as a service would, before and after importing robustnlp, and prints what happened."""

import json
import pickle
import sys
from pathlib import Path

import transformers


def attempt(load, folder, **options):
    try:
        tokenizer = load(folder, **options)
    except Exception as error:
        return {"error": str(error)}
    return {"ids": tokenizer(request["texts"])["input_ids"]}


def through_pipeline(folder, **options):
    return transformers.pipeline("text-classification", folder, device="cpu", **options).tokenizer


def attempts():
    return {
        folder: {
            "auto": attempt(transformers.AutoTokenizer.from_pretrained, folder),
            "pipeline": attempt(through_pipeline, folder),
            "concrete": attempt(getattr(transformers, concrete).from_pretrained, folder),
            "generic": attempt(transformers.PreTrainedTokenizerFast.from_pretrained, folder),
        }
        for folder, concrete in request["folders"].items()
    }


def serve(folder, texts):
    pipeline = transformers.pipeline("text-classification", folder, device="cpu")
    rows = pipeline(texts, top_k=None, function_to_apply="none")
    return {
        "labels": [answer["label"] for answer in pipeline(texts, batch_size=16)],
        "logits": [[entry["score"] for entry in sorted(row, key=lambda entry: entry["label"])] for row in rows],
    }


request = json.loads(sys.argv[1])
report = {"before": attempts(), "was_imported": "robustnlp" in sys.modules}
report["trusting"] = attempt(through_pipeline, next(iter(request["folders"])), trust_remote_code=True)

from datasets.fingerprint import Hasher  # noqa: E402

import robustnlp.hf  # noqa: E402, F401

report["after"] = attempts()
report["served"] = {folder: serve(folder, texts) for folder, texts in request["serve"].items()}
report["unpickled"] = attempt(pickle.loads, Path(request["pickle"]).read_bytes())
report["fingerprint"] = Hasher.hash(transformers.AutoTokenizer.from_pretrained(next(iter(request["folders"]))))
print(json.dumps(report))
