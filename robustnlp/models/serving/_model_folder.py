"""A PyTorch model's folder, in transformers' layout."""

from pathlib import Path
from typing import Any

import msgspec
import torch
import transformers

from robustnlp._devices import choose_device, is_quantized
from robustnlp._files import naming
from robustnlp._quiet import first_line, quiet_transformers
from robustnlp.encoding._encoder import Encoder
from robustnlp.models._backend import MULTI_LABEL
from robustnlp.models._settings import Settings
from robustnlp.models._transformer import TransformerBackend
from robustnlp.models._twin import evaluating_twin
from robustnlp.models.serving import _manifest, _stored, _tokenizer_files
from robustnlp.models.serving._defended import DefendedTokenizer, separated
from robustnlp.models.serving._opening import Opened, Options, loading_errors
from robustnlp.models.serving._pipeline_check import Outlook, pipeline_outlook, splits_alike
from robustnlp.models.serving._saving import SEALED_FOLDER, Written, holds_tokenizer
from robustnlp.models.serving._stored import ADAPTER_FILE, CONFIG_FILE, ENCODER_FILE, VOCABULARY_FILE


def write(folder: Path, backend: TransformerBackend, settings: Settings | None, encoder: Encoder | None) -> Written:
    model, tokenizer = backend.model, backend.served_tokenizer(encoder)
    if not hasattr(model, "save_pretrained"):
        raise ValueError(f"{type(model).__name__} has no save_pretrained: save its weights and the encoder apart")
    if is_quantized(model) and not hasattr(model.config, "quantization_config"):
        raise ValueError(
            "transformers cannot load a model that was quantized in this way: save the original, or its "
            "classifier.to_onnx(int8=True)"
        )
    with evaluating_twin(model) as twin, naming(folder / "model.safetensors"), quiet_transformers():
        twin.save_pretrained(folder)  # Saving writes to a model's configuration.
    if (folder / ADAPTER_FILE).exists():
        raise ValueError("the model saves only its adapter: merge that in first, with merge_and_unload()")
    _complete_config(folder / CONFIG_FILE, settings or Settings(), len(backend.classes))
    if settings is None:
        outlook = Outlook("it is only a part of a classifier")
    else:
        outlook = pipeline_outlook(backend, settings, encoder is not None)
    place = folder if outlook.difference is None else folder / SEALED_FOLDER
    with naming(place / VOCABULARY_FILE):
        tokenizer.save_pretrained(place)
    if outlook.difference is not None:
        _tokenizer_files.write_seal(folder, outlook.difference)
    # A defended tokenizer has its own loader. One from outside transformers would run its code.
    if encoder is None and type(tokenizer).__module__.startswith("transformers."):
        _check_tokenizer_loads(folder, backend.tokenizer, outlook.difference is not None)
    return Written(outlook.difference is not None, outlook.warnings)


def read(name: str, manifest: _manifest.Manifest | None, settings: Settings, options: Options) -> Opened:
    device = choose_device(options.device)
    with loading_errors(name), quiet_transformers():
        tokenizer, encoder = separated(_tokenizer_of(name, manifest))
        model, report = transformers.AutoModelForSequenceClassification.from_pretrained(
            name, dtype=torch.float32, output_loading_info=True
        )
        if report["missing_keys"]:
            raise ValueError(
                f"it has no weights for {min(report['missing_keys'])}, so its answers would be random: name a trained "
                "classifier, or fine-tune this model first (robustnlp train)"
            )
    if manifest is not None and options.max_length is not None:
        # The tokenizer holds the cut that was chosen before, which is no limit of the model's.
        tokenizer.model_max_length = options.max_length
    if model.config.num_labels > 1:
        settings = settings.replace(classes=None)  # They are in config.json, where a pipeline reads them too.
    backend = TransformerBackend(model.to(device), tokenizer, options.max_length, options.batch_size)
    return Opened(backend, encoder, settings)


def read_settings(name: str) -> dict[str, Any]:
    """The settings that `Classifier.save` stored: none, for a model that was saved in another way."""
    manifest = _manifest.read(name)
    return {} if manifest is None else msgspec.structs.asdict(manifest.settings_as(Settings))


def load_tokenizer(name: str) -> Any:
    """As AutoTokenizer, but never the empty one that it makes of missing files, nor a plain one beside an encoder."""
    return _tokenizer_of(name, _manifest.read(name))


def _complete_config(path: Path, settings: Settings, outputs: int) -> None:
    """Make a pipeline compute in float32, and show the classes' names and the scores that thresholds are on."""
    config = _stored.read_json(path) | {"dtype": "float32"}
    if outputs > 1 and settings.classes is not None:
        config["id2label"] = dict(enumerate(settings.classes))
        config["label2id"] = {name: index for index, name in enumerate(settings.classes)}
    if outputs > 1 and settings.thresholds is not None and not config.get("problem_type"):
        config["problem_type"] = MULTI_LABEL
    _stored.write_json(path, config)


def _check_tokenizer_loads(folder: Path, tokenizer: Any, is_sealed: bool) -> None:
    """For some models, AutoTokenizer builds their usual tokenizer from the vocabulary, whichever one was saved."""
    cure = "keep the tokenizer apart, and serve Classifier(model, tokenizer).predict"
    try:
        with quiet_transformers():
            loaded = _auto_tokenizer(str(folder), is_sealed, trust_remote_code=False)
        is_alike = splits_alike(tokenizer, loaded)
    except Exception as error:  # tokenizers raises a bare Exception.
        raise ValueError(f"transformers cannot load the saved tokenizer ({first_line(error)}): {cure}") from error
    if not is_alike:
        raise ValueError(
            f"transformers loads another tokenizer from the folder, a {type(loaded).__name__} that splits texts "
            f"differently, so it would give other answers: {cure}"
        )


def _auto_tokenizer(name: str, is_sealed: bool, **options: Any) -> Any:
    if is_sealed:
        options |= {"subfolder": SEALED_FOLDER, "config": transformers.AutoConfig.from_pretrained(name, **options)}
    return transformers.AutoTokenizer.from_pretrained(name, **options)


def _tokenizer_of(name: str, manifest: _manifest.Manifest | None) -> Any:
    is_sealed = manifest is not None and bool(manifest.files or manifest.settings["window"])
    if is_sealed and not _tokenizer_files.has_seal(name):
        raise ValueError(
            "a tokenizer was saved over the classifier, whose settings are still there: save the classifier again, "
            f"or delete {_manifest.FILE} to use the new tokenizer without them"
        )
    if not is_sealed and _tokenizer_files.has_seal(name):
        raise ValueError(
            f"its {_manifest.FILE}, which holds the decision rule, is missing or was replaced: put that back, or save "
            "the classifier again"
        )
    missing = ValueError("it has no tokenizer files: save the model's tokenizer beside it, with save_pretrained")
    subfolder = SEALED_FOLDER if is_sealed else ""
    try:
        tokenizer = _auto_tokenizer(name, is_sealed)
    except Exception as error:
        if Path(name).is_dir() and not holds_tokenizer(Path(name, subfolder)):
            raise missing from error
        raise
    # An empty SentencePiece vocabulary still has its mark for a space.
    if len(tokenizer.get_vocab().keys() - tokenizer.get_added_vocab().keys() - set(tokenizer.all_special_tokens)) <= 1:
        raise missing
    if not isinstance(tokenizer, DefendedTokenizer) and _stored.find(name, ENCODER_FILE, subfolder):
        raise ValueError(
            "a plain tokenizer was saved over its defended one: save the defended one again, or delete "
            f"{ENCODER_FILE} to use the model undefended"
        )
    return tokenizer
