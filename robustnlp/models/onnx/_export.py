"""Exporting a PyTorch model to ONNX, and checking the result against it."""

import copy
import io
import json
import warnings
from typing import Any

import numpy as np
import onnx  # noqa: F401  PyTorch needs it only at the end of an export, and its error names no cure.
import torch

from robustnlp._devices import is_quantized
from robustnlp._quiet import first_line, quiet_transformers
from robustnlp.models._backend import Backend
from robustnlp.models._first_token import skip_other_tokens
from robustnlp.models._requests import token_count
from robustnlp.models._tokenizing import Tokenizing, token_for_nothing
from robustnlp.models._twin import evaluating_twin
from robustnlp.models.onnx._onnx_backend import Description, OnnxBackend
from robustnlp.models.onnx._plain_tokenizer import PlainTokenizer, TokenizerSettings
from robustnlp.models.onnx._probes import probes, varied_text, with_batches_if_they_work
from robustnlp.models.onnx._session import Graph

# One ONNX file holds at most 2 GiB.
_MOST_PARAMETERS = 520_000_000
# Rounding moves DistilBERT's logits by about 1e-5, and a wrong branch by far more than this.
_LARGEST_ROUNDING = 1e-3
_TRACED_TOKENS = 12
_OPSET = 18


def exported(source: Backend, batch_size: int | None) -> OnnxBackend:
    """`source` is a PyTorch model's backend."""
    try:
        _check_exportable(source.model)
        tokenizer = _plain_tokenizer(source)
        description = Description(source.classes or (), source.problem_type, is_int8=False, can_batch=False)
        backend = OnnxBackend(_traced(source.model, tokenizer), tokenizer, description, source.name, batch_size)
        _compare(source, backend)
    except Exception as error:  # The exporter, tokenizers and ONNX Runtime each have errors of their own.
        raise ValueError(
            f"{type(source.model).__name__} cannot be exported to ONNX: {first_line(error):.300}. Serve it on PyTorch"
        ) from error
    return with_batches_if_they_work(backend)


def _check_exportable(model: Any) -> None:
    if is_quantized(model):
        raise ValueError("it is quantized, so export the original, with int8=True")
    if (count := sum(parameter.numel() for parameter in model.parameters())) > _MOST_PARAMETERS:
        raise ValueError(f"it has {count:,} parameters, and one ONNX file holds {_MOST_PARAMETERS:,}")


def _plain_tokenizer(source: Backend) -> PlainTokenizer:
    tokenizing = Tokenizing(source.tokenizer, source.max_length)
    if (tokenizer := tokenizing.uncut) is source.tokenizer or not hasattr(tokenizer, "backend_tokenizer"):
        raise ValueError(f"its {type(tokenizer).__name__} does part of its work in Python")
    definition = json.loads(tokenizer.backend_tokenizer.to_str()) | {"padding": None, "truncation": None}
    settings = TokenizerSettings(
        max_length=source.max_length,
        truncation_side=tokenizer.truncation_side,
        fields=tuple(tokenizing.fields(["a"], cut=False)[0]),
        split_special_tokens=bool(tokenizer.split_special_tokens),
        unknown_token=source.unknown_token,
        token_for_nothing=token_for_nothing(tokenizer),
    )
    return PlainTokenizer(json.dumps(definition, ensure_ascii=False), settings)


class _Logits(torch.nn.Module):
    def __init__(self, model: Any, names: list[str]) -> None:
        super().__init__()
        self.model, self.names, self.training = model, names, False

    def forward(self, *fields: torch.Tensor) -> Any:
        return self.model(**dict(zip(self.names, fields, strict=True)), return_dict=True).logits


def _traced(model: Any, tokenizer: PlainTokenizer) -> Graph:
    """Tracing takes a fifth of the time of `torch.export`, and its graph runs faster."""
    if any(weights.dtype != torch.float32 or not weights.is_cpu for weights in model.parameters()):
        model = copy.deepcopy(model).to("cpu", torch.float32)
    (fields,) = tokenizer.fields([varied_text(tokenizer, _TRACED_TOKENS)], cut=True)
    stream = io.BytesIO()
    # The tracer warns of each branch that it fixes. The comparison finds those that matter.
    with evaluating_twin(model) as twin, warnings.catch_warnings(action="ignore"), quiet_transformers():
        if twin is not model and skip_other_tokens(twin):
            fields.pop("attention_mask", None)  # Nothing is padded, and these models then attend to every token.
        names = list(fields)
        torch.onnx.export(
            _Logits(twin, names),
            tuple(torch.tensor([values]) for values in fields.values()),
            stream,  # type: ignore[arg-type]
            input_names=names,
            output_names=["logits"],
            dynamic_axes={name: {0: "texts", 1: "tokens"} for name in names} | {"logits": {0: "texts"}},
            opset_version=_OPSET,
            dynamo=False,
        )
    return Graph(stream.getvalue())


def _compare(source: Backend, export: OnnxBackend) -> None:
    texts = probes(export.plain_tokenizer)
    requests: list[Any] = source.requests(texts)
    if export.requests(texts) != requests:
        raise ValueError(f"its {type(source.tokenizer).__name__} gives other tokens without transformers")
    for request in dict.fromkeys(requests):
        expected, length = source.run([request]), token_count(request)
        try:
            distance = float(np.abs(export.run([request]) - expected).max())
        except Exception as error:
            raise ValueError(f"the export fails on a text of {length} tokens ({first_line(error):.200})") from error
        if not distance <= max(source.tolerance, _LARGEST_ROUNDING * max(1, float(np.abs(expected).max()) / 10)):
            raise ValueError(f"on a text of {length} tokens, the export's scores differ from its own by {distance:.2g}")
