"""A scikit-learn model's folder. skops stores the model, and builds only types that are known to run no other code."""

import copy
import json
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import skops.io  # type: ignore[import-untyped]

from robustnlp._files import naming
from robustnlp._quiet import first_line
from robustnlp.encoding._encoder import Encoder
from robustnlp.models._scikit_learn import ScikitLearnBackend
from robustnlp.models._settings import Settings
from robustnlp.models.serving import _manifest
from robustnlp.models.serving._opening import Opened, Options, loading_errors
from robustnlp.models.serving._saving import Written
from robustnlp.models.serving._stored import ENCODER_FILE

_MODEL_FILE = "model.skops"
# Beside the estimators that skops trusts: their tables, and functions and helpers that only compute.
_TRUSTED = re.compile(
    r"scipy\.sparse\._cs[rc]\.cs[rc]_(matrix|array)"
    r"|sklearn\.("
    r"tree\._tree\.Tree|ensemble\._hist_gradient_boosting\.predictor\.TreePredictor"
    r"|calibration\._(CalibratedClassifier|SigmoidCalibration|TemperatureScaling)"
    r"|neural_network\._stochastic_optimizers\.(Adam|SGD)Optimizer"
    r"|feature_selection\._univariate_selection\.(chi2|f_classif)|feature_selection\._mutual_info\.mutual_info_classif"
    r"|metrics\._(classification|ranking)\.[a-z][a-z0-9_]*_(score|loss)|metrics\._scorer\._[A-Za-z]*Scorer"
    r"|model_selection\._split\.[A-Za-z]*(KFold|Split)"
    r"|utils\._bunch\.Bunch|utils\._metadata_requests\.(Method)?MetadataRequest"
    r")"
)
_CURE = "build it from scikit-learn's own parts, or keep it apart and give it to Classifier"


def write(folder: Path, backend: ScikitLearnBackend, settings: Settings | None, encoder: Encoder | None) -> Written:
    # skops takes 600 bytes and 20 microseconds for each word of a dictionary, so a vocabulary goes as one text.
    vocabularies = (vectorizer.vocabulary_ for vectorizer in _vectorizers_in(backend.model))
    as_texts = {id(words): json.dumps(words, default=int) for words in vocabularies}
    only_margins = backend.for_rule("cutoff").gives_logits
    try:
        stored = {"estimator": copy.deepcopy(backend.model, as_texts), "only_margins": only_margins}
        data = skops.io.dumps(stored, compression=zipfile.ZIP_DEFLATED)
    except TypeError as error:
        raise ValueError(f"the model cannot be stored without pickle ({first_line(error)}): {_CURE}") from error
    _trusted_types_in(data)
    with naming(folder / _MODEL_FILE):
        (folder / _MODEL_FILE).write_bytes(data)
    if encoder is not None:
        encoder.save(folder / ENCODER_FILE)
    return Written()


def read(name: str, manifest: _manifest.Manifest, settings: Settings, options: Options) -> Opened:
    if options.max_length is not None:
        raise ValueError("max_length is for a Hugging Face model: a scikit-learn model reads whole texts")
    with loading_errors(name):
        folder = _manifest.local_folder(name)
        data = (folder / _MODEL_FILE).read_bytes()
        stored = skops.io.loads(data, trusted=_trusted_types_in(data))
        for vectorizer in _vectorizers_in(stored["estimator"]):
            if isinstance(vectorizer.vocabulary_, str):  # It may be reached twice.
                vectorizer.vocabulary_ = json.loads(vectorizer.vocabulary_)
        backend = ScikitLearnBackend(stored["estimator"], options.batch_size)
        backend = backend.with_margins_only() if stored["only_margins"] else backend
        return Opened(backend, _manifest.encoder_in(folder, manifest), settings)


def _trusted_types_in(data: bytes) -> list[str]:
    """Those that skops does not trust by itself."""
    names: list[str] = skops.io.get_untrusted_types(data=data)
    if foreign := [name for name in names if not _TRUSTED.fullmatch(name)]:
        raise ValueError(f"the model holds {foreign[0]}, and a folder may hold no code that loading would run: {_CURE}")
    return names


def _vectorizers_in(value: Any) -> Iterator[Any]:
    if isinstance(value, list | tuple):
        for item in value:
            yield from _vectorizers_in(item)
    elif hasattr(value, "get_params") and not isinstance(value, type):
        if "vocabulary_" in vars(value) and hasattr(value, "build_analyzer"):
            yield value
        else:
            yield from _vectorizers_in(list(vars(value).values()))
