"""A scikit-learn model's folder. skops stores the model, and builds only types that it or we know to be harmless."""

from pathlib import Path

import skops.io  # type: ignore[import-untyped]

from robustnlp._files import naming
from robustnlp.encoding._encoder import Encoder
from robustnlp.models._scikit_learn import ScikitLearnBackend
from robustnlp.models._settings import Settings
from robustnlp.models.serving import _manifest
from robustnlp.models.serving._opening import Opened, Options, loading_errors
from robustnlp.models.serving._saving import Written
from robustnlp.models.serving._stored import ENCODER_FILE

_MODEL_FILE = "model.skops"
_TRUSTED: list[str] = []


def write(folder: Path, backend: ScikitLearnBackend, settings: Settings | None, encoder: Encoder | None) -> Written:
    with naming(folder / _MODEL_FILE):
        skops.io.dump({"estimator": backend.model, "gives_margins": backend.gives_logits}, folder / _MODEL_FILE)
    if foreign := sorted(set(skops.io.get_untrusted_types(file=folder / _MODEL_FILE)).difference(_TRUSTED)):
        raise ValueError(
            f"the model holds {foreign[0]}, and a folder holds no code that loading would run: build the pipeline "
            "from scikit-learn's own parts, or keep it apart and rebuild the Classifier from it"
        )
    if encoder is not None:
        encoder.save(folder / ENCODER_FILE)
    return Written()


def read(name: str, manifest: _manifest.Manifest, settings: Settings, options: Options) -> Opened:
    if options.max_length is not None:
        raise ValueError("max_length is for a Hugging Face model: a scikit-learn model reads whole texts")
    with loading_errors(name):
        folder = _manifest.local_folder(name)
        stored = skops.io.load(folder / _MODEL_FILE, trusted=_TRUSTED)
        backend = ScikitLearnBackend(stored["estimator"], options.batch_size).for_rule(settings.rule_kind)
        if stored["gives_margins"] and not backend.gives_logits:
            backend = backend.with_margins_only()
        return Opened(backend, _manifest.encoder_in(folder, manifest), settings)
