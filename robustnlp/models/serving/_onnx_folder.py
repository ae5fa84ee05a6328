"""An ONNX model's folder: our own, or one that Optimum exported. Neither needs PyTorch or transformers."""

from pathlib import Path
from typing import Any

import msgspec

from robustnlp._files import naming
from robustnlp.encoding._encoder import Encoder
from robustnlp.encoding._stages import UNKNOWN
from robustnlp.models._requests import NO_LIMIT
from robustnlp.models._settings import Settings
from robustnlp.models.onnx._onnx_backend import Description, OnnxBackend
from robustnlp.models.onnx._plain_tokenizer import PlainTokenizer, TokenizerSettings
from robustnlp.models.onnx._probes import with_batches_if_they_work
from robustnlp.models.onnx._session import Graph
from robustnlp.models.serving import _manifest, _stored
from robustnlp.models.serving._opening import Opened, Options, graphs_in, loading_errors
from robustnlp.models.serving._saving import Written
from robustnlp.models.serving._stored import CONFIG_FILE, ENCODER_FILE, TOKENIZER_CONFIG_FILE, VOCABULARY_FILE

_GRAPH_FILE = "model.onnx"
_DESCRIPTION_FILE = "robustnlp.onnx.json"
# These number their positions on from the padding token's.
_LIKE_ROBERTA = ("roberta", "camembert", "data2vec-text", "ibert", "longformer", "mpnet", "xmod")


class _Stored(msgspec.Struct, forbid_unknown_fields=True):
    model: Description
    tokenizer: TokenizerSettings


def write(folder: Path, backend: OnnxBackend, settings: Settings | None, encoder: Encoder | None) -> Written:
    with naming(folder / _GRAPH_FILE):
        (folder / _GRAPH_FILE).write_bytes(backend.graph.data)
    tokenizer = backend.plain_tokenizer
    _stored.write_text(folder / VOCABULARY_FILE, tokenizer.definition)
    _stored.write_json(
        folder / _DESCRIPTION_FILE, msgspec.to_builtins(_Stored(backend.description, tokenizer.settings))
    )
    if encoder is not None:
        encoder.save(folder / ENCODER_FILE)
    return Written()


def read(name: str, manifest: _manifest.Manifest | None, settings: Settings, options: Options) -> Opened:
    if options.device not in (None, "cpu"):
        raise ValueError(
            f"an ONNX model runs on the processor, not on {options.device!r}: leave out device= (--device)"
        )
    with loading_errors(name):
        folder = _manifest.local_folder(name)
        if manifest is None:
            return Opened(_from_optimum(folder, options), None, settings)
        stored = msgspec.convert(_stored.read_json(folder / _DESCRIPTION_FILE), _Stored)
        tokenizer = _tokenizer((folder / VOCABULARY_FILE).read_text(encoding="utf-8"), stored.tokenizer, options)
        graph = Graph((folder / _GRAPH_FILE).read_bytes())
        backend = OnnxBackend(graph, tokenizer, stored.model, name, options.batch_size)
        return Opened(backend, _manifest.encoder_in(folder, manifest), settings)


def _tokenizer(definition: str, settings: TokenizerSettings, options: Options) -> PlainTokenizer:
    if (options.max_length or 0) > (settings.max_length or NO_LIMIT):
        raise ValueError(
            f"max_length is {options.max_length}, and this model reads at most {settings.max_length} tokens"
        )
    max_length = options.max_length or settings.max_length
    return PlainTokenizer(definition, msgspec.structs.replace(settings, max_length=max_length))


def _from_optimum(folder: Path, options: Options) -> OnnxBackend:
    graphs = graphs_in(folder)
    if len(graphs := [path for path in graphs if path.name == _GRAPH_FILE] or graphs) > 1:
        raise ValueError(f"it holds both {graphs[0].name} and {graphs[1].name}: name the one to serve {_GRAPH_FILE}")
    if any(graphs[0].parent.glob(f"{graphs[0].name}?data")):
        raise ValueError(f"{graphs[0].name} keeps its weights in another file: only a model of one file is served")
    if (folder / ENCODER_FILE).exists():
        raise ValueError("it was exported from a defended folder: open that one, and call to_onnx")
    if not (folder / VOCABULARY_FILE).exists():
        raise ValueError(f"it has no {VOCABULARY_FILE}: save the model's tokenizer beside it, with save_pretrained")
    config, data = _stored.read_json(folder / CONFIG_FILE), graphs[0].read_bytes()
    names = config.get("id2label") or {index: f"LABEL_{index}" for index in range(config.get("num_labels", 2))}
    classes = tuple(str(names[index]) for index in sorted(names, key=int))
    # Every operator that scales a batch as it runs has this in its name, or takes its input from one that has.
    description = Description(classes, config.get("problem_type"), is_int8=b"Quantize" in data, can_batch=False)
    definition = (folder / VOCABULARY_FILE).read_text(encoding="utf-8")
    tokenizer = _tokenizer(definition, _tokenizer_settings(folder, config), options)
    return with_batches_if_they_work(OnnxBackend(Graph(data), tokenizer, description, str(folder), options.batch_size))


def _tokenizer_settings(folder: Path, config: dict[str, Any]) -> TokenizerSettings:
    """As transformers would read them."""
    given: dict[str, Any] = {}
    for file in ("special_tokens_map.json", TOKENIZER_CONFIG_FILE):
        given |= _stored.read_json(folder / file) if (folder / file).exists() else {}
    tokens = {name: token.get("content") if isinstance(token, dict) else token for name, token in given.items()}
    positions = config.get("max_position_embeddings") or config.get("n_positions") or NO_LIMIT
    if positions < NO_LIMIT and any(kind in config.get("model_type", "") for kind in _LIKE_ROBERTA):
        positions -= config.get("pad_token_id", 1) + 1
    longest = int(min(positions, given.get("model_max_length") or NO_LIMIT))
    numbers = (config.get("bos_token_id"), config.get("eos_token_id"), 0)
    return TokenizerSettings(
        max_length=longest if longest < NO_LIMIT else None,
        truncation_side=given.get("truncation_side", "right"),
        fields=("input_ids", "token_type_ids", "attention_mask"),
        split_special_tokens=bool(given.get("split_special_tokens")),
        unknown_token=tokens.get("mask_token") or tokens.get("unk_token") or UNKNOWN,
        token_for_nothing=next(number for number in numbers if isinstance(number, int)),
    )
