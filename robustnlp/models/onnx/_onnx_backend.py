"""The backend for ONNX Runtime."""

import hashlib
from collections.abc import Hashable, Sequence
from typing import Any, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from robustnlp._quiet import needing_packages
from robustnlp._texts import Input
from robustnlp.encoding._reach import Encodings
from robustnlp.models._backend import REDUCED_PRECISION_TOLERANCE, Backend, Scores
from robustnlp.models._requests import CPU_BATCH_TOKENS, NO_LIMIT, Request, as_request, batches_of, token_count
from robustnlp.models._truncation import visible_part
from robustnlp.models.onnx._plain_tokenizer import PlainTokenizer
from robustnlp.models.onnx._session import Graph

_INPUTS = ("input_ids", "attention_mask", "token_type_ids", "position_ids")
_INPUT_TYPES = {"tensor(int64)": np.int64, "tensor(int32)": np.int32}


class Description(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """What a graph does not say of itself."""

    classes: tuple[str, ...]
    problem_type: str | None
    is_int8: bool
    can_batch: bool
    """Whether texts of one length have been seen to get the same scores together as alone."""


class OnnxBackend(Backend):
    kind = "onnx"
    gives_logits = True

    def __init__(
        self, graph: Graph, tokenizer: PlainTokenizer, description: Description, source: str, batch_size: int | None
    ) -> None:
        self.graph, self.plain_tokenizer, self.description = graph, tokenizer, description
        self.classes: tuple[str, ...] = description.classes
        self.is_int8, self.max_length = description.is_int8, tokenizer.settings.max_length
        self.unknown_token = tokenizer.settings.unknown_token
        self._source, self._batch_size = source, batch_size
        inputs, outputs = graph.session.get_inputs(), graph.session.get_outputs()
        if strange := [given.name for given in inputs if given.name not in _INPUTS or given.type not in _INPUT_TYPES]:
            raise ValueError(f"the graph takes {strange[0]}, which no tokenizer gives: export a text classifier")
        if not (logits := [output for output in outputs if output.name == "logits" and len(output.shape) in (0, 2)]):
            raise ValueError("the graph gives no row of logits for a text: export it for the task text-classification")
        self._inputs = {given.name: _INPUT_TYPES[given.type] for given in inputs}
        if "float16" in logits[0].type:
            self.tolerance = REDUCED_PRECISION_TOLERANCE

    @property
    def name(self) -> str:
        return f"{self._source} ({'ONNX, int8' if self.is_int8 else 'ONNX'})"

    @property
    def problem_type(self) -> str | None:
        return self.description.problem_type

    def requests(self, inputs: Sequence[Input]) -> list[Hashable]:
        return [as_request(fields) for fields in self.plain_tokenizer.fields(inputs, cut=True)]

    def run(self, requests: Sequence[Request]) -> Scores:
        session, scores = self.graph.session, np.empty((len(requests), len(self.classes)), dtype=np.float32)
        for indices, fields in batches_of(requests, self._size_at):
            (logits,) = session.run(["logits"], self._fed(fields))
            if logits.shape != (len(indices), len(self.classes)):
                raise ValueError(f"the graph gave logits of shape {logits.shape} for {len(self.classes)} classes")
            scores[indices] = logits
        return scores

    def fills_window(self, request: Request) -> bool:
        return token_count(request) >= (self.max_length or NO_LIMIT)

    def truncated(self, inputs: Sequence[Input]) -> list[bool]:
        limit = self.max_length or NO_LIMIT
        return [len(fields["input_ids"]) > limit for fields in self.plain_tokenizer.fields(inputs, cut=False)]

    def read_back(self, texts: Sequence[str]) -> list[str]:
        return self.plain_tokenizer.read_back(texts)

    def visible(self, reach: Encodings) -> Encodings:
        return reach if self.max_length is None else visible_part(reach, self.plain_tokenizer, self.max_length)

    def fingerprint(self) -> str:
        return hashlib.sha256(self.graph.data).hexdigest()

    def tokenizer_fingerprint(self) -> str:
        return self.plain_tokenizer.fingerprint()

    def served_model(self) -> Any:
        return self.graph.session

    def to_onnx(self, int8: bool) -> Self:
        if self.is_int8 or not int8:
            return self
        with needing_packages("int8"):
            from robustnlp.models.onnx._int8 import quantized

        return self.changed(quantized(self.graph.data), is_int8=True)

    def changed(self, graph: Graph, **description: Any) -> Self:
        changed = msgspec.structs.replace(self.description, **description)
        return type(self)(graph, self.plain_tokenizer, changed, self._source, self._batch_size)

    def _size_at(self, length: int) -> int:
        # In int8 a layer scales its whole input by the largest value, so batch mates would move each other's scores.
        if self.is_int8 or not self.description.can_batch:
            return 1
        return self._batch_size or CPU_BATCH_TOKENS // length

    def _fed(self, fields: dict[str, NDArray[np.int64]]) -> dict[str, Any]:
        ids = fields["input_ids"]
        for name in self._inputs.keys() - fields.keys():
            values = np.arange(ids.shape[1]) if name == "position_ids" else int(name == "attention_mask")
            fields[name] = np.zeros_like(ids) + values
        return {name: fields[name].astype(kind, copy=False) for name, kind in self._inputs.items()}
