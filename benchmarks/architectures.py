"""Checks that every architecture of sequence classifier serves the scores that it was certified with.

    python -m benchmarks.architectures . [ARCHITECTURE ...]

Each is tiny and random, and is tried behind an encoder, without one, and on ONNX Runtime. No data is read.
"""

import copy
import functools
import random
import re
import tempfile
import warnings
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
import transformers

import robustnlp as rn
import robustnlp.hf
from benchmarks.support.running import main, table
from benchmarks.support.tiny_architectures import ARCHITECTURES, POSITIONS, WORDS, tiny_model, tiny_tokenizer

TOLERANCE = 1e-4  # The least margin that certify trusts.

_draw = random.Random(0)
# Long texts come before and after short ones, some share a length, and one is cut.
TEXTS = [
    *(" ".join(_draw.choices(WORDS, k=count)) for count in (50, 50, 1, 3, 3, 3, 17, POSITIONS + 9, 50)),
    *("the mvoie zzyzx", "good </s> story", "good story <pad>", "", ("the plot", "was slow")),
]

_BATCHED = "in a pipeline with batch_size"
_LOADED = {"after saving and loading", "in a pipeline", _BATCHED}
# What a warning or a refusal must say, and what it then accounts for.
CAUSES = {
    "padding changes": {_BATCHED},
    "fails on some batches": {f"error {_BATCHED}"},
    "changes itself": {"error in a pipeline", f"error {_BATCHED}"},
    "is random": {"in a batch", "after other texts", "from a second thread", *_LOADED},
    "loads another tokenizer": {"error saving"},
    "cannot read a text as short": {"error alone"},
    "same scores to every text": {"constant"},
}


def outcome_of(architecture, **settings):
    """One of: passes, says (the causes of its warnings and refusals), needs a package, or fails."""
    try:
        model = tiny_model(architecture, **settings)
    except ImportError as error:
        return {"outcome": "needs a package", "package": re.search(r"requires the (\S+)", str(error))[1]}
    differences, causes, faults = {}, set(), set()
    for encoder in (rn.Encoder.build(dict.fromkeys(WORDS, 1), decoder=None), None):
        found, warned = _tried(model, tiny_tokenizer(), encoder)
        named = {cause for cause in CAUSES for message in warned if cause in message}
        faults |= set(found).difference(*(CAUSES[cause] for cause in named))
        faults |= {f"an unknown warning: {text}" for text in warned if not any(cause in text for cause in CAUSES)}
        # An error in a way of asking hides any difference in it.
        seen = {*found, *(way.removeprefix("error ") for way in found)}
        faults |= {f"a needless warning: {cause}" for cause in named if not CAUSES[cause] & seen}
        differences |= found
        causes |= named
    if faults:
        return {"outcome": "fails", "faults": sorted(faults), "differences": differences}
    if causes:
        return {"outcome": "says", "causes": sorted(causes), "differences": differences}
    return {"outcome": "passes"}


def _tried(model, tokenizer, encoder):
    """The ways of asking that do not give each text the scores that it has alone, and the warnings from save."""
    before, found, texts, rows = _state(model, tokenizer), {}, [], []
    classifier = rn.Classifier(model, tokenizer, encoder=encoder)
    for text in TEXTS:
        try:
            rows.append(classifier.scores([text])[0])
            texts.append(text)
        except ValueError as error:
            if "cannot read a text as short" not in str(error):
                raise
            found["error alone"] = _described(error)
    alone = np.array(rows)
    if not np.ptp(alone, axis=0).max() > 100 * TOLERANCE:
        found["constant"] = "the texts get the same scores"

    def compare(way, scores):
        try:
            if not (distance := float(np.abs(scores() - alone).max())) <= TOLERANCE:
                found[way] = f"off by {distance:.2g}"
        except Exception as error:
            found[f"error {way}"] = _described(error)

    compare("in a batch", lambda: classifier.scores(texts))
    compare("after other texts", lambda: np.concatenate([classifier.scores([text]) for text in texts[::-1]])[::-1])
    compare("from a second thread", lambda: _beside_another_thread(classifier, texts))
    with tempfile.TemporaryDirectory() as folder:
        with warnings.catch_warnings(record=True, action="always") as caught:
            try:
                classifier.save(folder)
            except ValueError as error:
                return found | {"error saving": _described(error)}, [str(error)]
        # Before loading: XLM's models all share one activation, whose mode any of them changes.
        found |= {f"the {part} changed": "" for part, now in _state(model, tokenizer).items() if now != before[part]}
        compare("after saving and loading", lambda: rn.Classifier.from_pretrained(folder, device="cpu").scores(texts))
        compare("in a pipeline", lambda: _from_pipeline(classifier, folder, texts))
        compare(_BATCHED, lambda: _from_pipeline(classifier, folder, texts, batch_size=5))
    refusals = [error for error in found.values() if "A pipeline would not give the certified answers" in error]
    return found, refusals + [str(warning.message) for warning in caught if warning.filename == __file__]


def onnx_outcome_of(architecture):
    """One of: passes, is refused (with the cause), or fails. These texts are not those that the export tries."""
    classifier = rn.Classifier(tiny_model(architecture), tiny_tokenizer())
    try:
        exported = classifier.to_onnx()
    except ValueError as error:
        return {
            "outcome": "is refused",
            "cause": str(error).partition(": ")[2].removesuffix(". Serve it on PyTorch")[:160],
        }
    expected = classifier.scores(TEXTS)
    with tempfile.TemporaryDirectory() as folder:
        exported.save(folder)
        loaded = rn.Classifier.from_pretrained(folder)
    alone = np.concatenate([loaded.scores([text]) for text in TEXTS])
    distance = float(np.abs([alone - expected, _beside_another_thread(loaded, TEXTS) - expected]).max())
    return {"outcome": "passes"} if distance <= TOLERANCE else {"outcome": "fails", "distance": distance}


def _beside_another_thread(classifier, texts):
    with ThreadPoolExecutor(1) as pool:
        other = pool.submit(classifier.scores, texts)
        classifier.scores(texts[::-1])
        return other.result()


def _from_pipeline(classifier, folder, texts, **options):
    if classifier.encoder is None:
        options["truncation"] = True
    pipeline = transformers.pipeline("text-classification", folder, device="cpu")
    inputs = [text if isinstance(text, str) else {"text": text[0], "text_pair": text[1]} for text in texts]
    rows = pipeline(inputs, top_k=None, function_to_apply="none", **options)
    by_name = [{entry["label"]: entry["score"] for entry in row} for row in rows]
    return np.array([[scores[name] for name in classifier.classes] for scores in by_name])


def _state(model, tokenizer):
    """Each module's attributes, down into its tables of children, tensors and hooks."""

    def described(value):
        if isinstance(value, torch.Tensor):
            return id(value), value.requires_grad, value.detach().numpy().tobytes()
        if isinstance(value, dict):
            return {key: described(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return list(map(described, value))
        return value if isinstance(value, bool | int | float | str) else id(value)

    def of_config(config):
        parts = {name: part for name, part in vars(config).items() if isinstance(part, transformers.PreTrainedConfig)}
        return copy.deepcopy(vars(config)) | {name: of_config(part) for name, part in parts.items()}

    return {
        "model": {name: described(vars(module)) for name, module in model.named_modules()},
        "configuration": of_config(model.config),
        "tokenizer": [tokenizer.backend_tokenizer.to_str(), described(vars(tokenizer))],
    }


def _described(error):
    return f"{type(error).__name__}: {' '.join(str(error).split()):.200}"


def row(architecture, _):
    found = outcome_of(architecture)
    return found if found["outcome"] == "needs a package" else found | {"onnx": onnx_outcome_of(architecture)}


def report(results):
    by_outcome = defaultdict(list)
    for architecture, found in sorted(results.items()):
        by_outcome["PyTorch", " ".join([found["outcome"], *found.get("causes", ())])].append(architecture)
        if "onnx" in found:
            by_outcome["ONNX", found["onnx"]["outcome"]].append(architecture)
    rows = [[*key, len(names), ", ".join(names)] for key, names in sorted(by_outcome.items())]
    return table(["Runtime", "Outcome", "Count", "Model types"], rows)


if __name__ == "__main__":
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    main({architecture: functools.partial(row, architecture) for architecture in ARCHITECTURES}, report)
