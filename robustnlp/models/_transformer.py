"""The backend for Hugging Face models."""

import hashlib
import json
import warnings
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch

from robustnlp._devices import has_reduced_precision
from robustnlp._texts import Input, parts_of
from robustnlp.encoding._reach import Encodings
from robustnlp.encoding._stages import UNKNOWN
from robustnlp.models._backend import FULL_PRECISION_TOLERANCE, REDUCED_PRECISION_TOLERANCE, Backend, Scores, evaluating
from robustnlp.models._truncation import visible_part

NO_LIMIT = 10**9  # Tokenizers write 1e30 for "not set".
_BATCH_TOKENS = {"cpu": 2048}
_ACCELERATOR_BATCH_TOKENS = 32_768

# The tokenizer's fields, and their values as rows of int32.
Request = tuple[tuple[str, ...], bytes]


def _token_count(request: Request) -> int:
    names, data = request
    return len(data) // 4 // len(names)


def as_request(fields: Mapping[str, Sequence[int]]) -> Request:
    return tuple(fields), np.array(list(fields.values()), dtype=np.int32).tobytes()


def unpadded_batches(
    requests: Sequence[Request], device: torch.device, batch_size: int | None = None
) -> Iterator[tuple[list[int], dict[str, torch.Tensor]]]:
    """Only inputs of one length share a batch. Nothing is ever padded, so padding cannot change an answer."""
    by_shape = defaultdict(list)
    for index, request in enumerate(requests):
        by_shape[request[0], _token_count(request)].append(index)
    for (names, length), indices in by_shape.items():
        size = batch_size or max(1, _BATCH_TOKENS.get(device.type, _ACCELERATOR_BATCH_TOKENS) // max(1, length))
        for start in range(0, len(indices), size):
            batch = indices[start : start + size]
            values = np.frombuffer(b"".join(requests[index][1] for index in batch), dtype=np.int32)
            fields = torch.tensor(values.reshape(len(batch), len(names), length), dtype=torch.long, device=device)
            yield batch, {name: fields[:, place].contiguous() for place, name in enumerate(names)}


def rounding_tolerance(model: torch.nn.Module) -> float:
    return REDUCED_PRECISION_TOLERANCE if has_reduced_precision(model) else FULL_PRECISION_TOLERANCE


def unknown_token(tokenizer: Any) -> str:
    """What a word with no owner is written as, for this tokenizer's model."""
    tokens = tokenizer.special_tokens_map
    return str(tokens.get("mask_token") or tokens.get("unk_token") or UNKNOWN)


def longest_input(model: Any, tokenizer: Any) -> int | None:
    limits = [tokenizer.model_max_length, getattr(model.config, "max_position_embeddings", None)]
    positions = getattr(getattr(model.base_model, "embeddings", None), "position_embeddings", None)
    if isinstance(positions, torch.nn.Embedding) and positions.padding_idx is not None:
        limits.append(positions.num_embeddings - positions.padding_idx - 1)  # RoBERTa counts on from its padding.
    return min((int(limit) for limit in limits if limit is not None and 0 < limit < NO_LIMIT), default=None)


class TransformerBackend(Backend):
    def __init__(self, model: Any, tokenizer: Any, max_length: int | None, batch_size: int | None) -> None:
        if not (hasattr(model, "config") and hasattr(model, "parameters")):
            raise ValueError(f"a tokenizer goes with a Hugging Face model, not with a {type(model).__name__}")
        longest = longest_input(model, tokenizer)
        if max_length is not None and longest is not None and max_length > longest:
            raise ValueError(f"max_length is {max_length}, and this model reads at most {longest} tokens")
        if max_length is not None and max_length <= tokenizer.num_special_tokens_to_add():
            raise ValueError(f"max_length is {max_length}, which leaves no room for the text")
        self.model, self.tokenizer = model, tokenizer
        self.max_length = max_length or longest
        self.unknown_token = unknown_token(tokenizer)
        self.classes = tuple(str(name) for _, name in sorted(model.config.id2label.items()))
        # Decoder models refuse a batch of several unless they have a padding token, used or not.
        self._batch_size = 1 if getattr(model.config, "pad_token_id", 0) is None else batch_size
        if has_reduced_precision(self.model):
            warnings.warn(
                "the model runs in reduced precision, where an answer depends on its batch mates, so margins under "
                f"{REDUCED_PRECISION_TOLERANCE} are not certified: use float32 for exact results",
                stacklevel=3,
            )

    def requests(self, inputs: Sequence[Input]) -> list[Hashable]:
        return [as_request(fields) for fields in self._tokenize(inputs, self.max_length)]

    def run(self, requests: Sequence[Request]) -> Scores:
        self.tolerance = rounding_tolerance(self.model)
        device = next(self.model.parameters()).device
        scores = np.empty((len(requests), self.model.config.num_labels), dtype=np.float32)
        with evaluating(self.model), torch.autocast(device.type, enabled=False):
            for indices, fields in unpadded_batches(requests, device, self._batch_size):
                scores[indices] = self._logits(fields)
        return scores

    def fills_window(self, request: Request) -> bool:
        return _token_count(request) >= (self.max_length or NO_LIMIT)

    def truncated(self, inputs: Sequence[Input]) -> list[bool]:
        limit = self.max_length or NO_LIMIT
        return [len(fields["input_ids"]) > limit for fields in self._tokenize(inputs, None)]

    def visible(self, reach: Encodings) -> Encodings:
        return reach if self.max_length is None else visible_part(reach, self.tokenizer, self.max_length)

    def fingerprint(self) -> str:
        config = {
            k: v for k, v in self.model.config.to_dict().items() if k not in ("_name_or_path", "transformers_version")
        }
        described = [config, self.tokenizer.get_vocab(), self.tokenizer.truncation_side, self.max_length]
        digest = hashlib.sha256(json.dumps(described, default=str, sort_keys=True).encode())
        for name, tensor in self.model.state_dict().items():
            digest.update(name.encode())
            if isinstance(tensor, torch.Tensor):
                digest.update(tensor.detach().cpu().contiguous().view(-1).view(torch.uint8).numpy().data)
        return digest.hexdigest()

    def _tokenize(self, inputs: Sequence[Input], max_length: int | None) -> list[dict[str, list[int]]]:
        rows: dict[int, dict[str, list[int]]] = {}
        for part_count in (1, 2):
            indices = [index for index, item in enumerate(inputs) if len(parts_of(item)) == part_count]
            if not indices:
                continue
            if max_length is not None and max_length < self.tokenizer.num_special_tokens_to_add(part_count == 2):
                raise ValueError(f"max_length is {max_length}, which leaves no room for a pair")
            columns = map(list, zip(*(parts_of(inputs[index]) for index in indices), strict=True))
            batch = self.tokenizer(*columns, truncation=max_length is not None, max_length=max_length, verbose=False)
            for row, index in enumerate(indices):
                fields = {name: values[row] for name, values in batch.items()}
                rows[index] = fields if fields["input_ids"] else self._stand_in_for_nothing()
        return [rows[index] for index in range(len(inputs))]

    def _stand_in_for_nothing(self) -> dict[str, list[int]]:
        """GPT-2 and its like make no token of an empty text, and no model can read that."""
        tokens = (self.tokenizer.bos_token_id, self.tokenizer.eos_token_id, self.tokenizer.unk_token_id, 0)
        return {"input_ids": [next(token for token in tokens if token is not None)], "attention_mask": [1]}

    def _logits(self, fields: dict[str, torch.Tensor]) -> Scores:
        logits = getattr(self.model(**fields, return_dict=True), "logits", None)
        if logits is None or logits.shape != (len(fields["input_ids"]), self.model.config.num_labels):
            raise ValueError(
                f"{type(self.model).__name__} does not give one row of logits for each text: "
                "load it with AutoModelForSequenceClassification"
            )
        scores: Scores = logits.float().cpu().numpy()
        return scores
