"""The backend for Hugging Face models."""

import hashlib
import json
import warnings
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch

from robustnlp._devices import has_reduced_precision, is_quantized
from robustnlp._once import cached_property
from robustnlp._quiet import first_line, needing_packages
from robustnlp._texts import Input
from robustnlp.encoding._encoder import Encoder
from robustnlp.encoding._reach import Encodings
from robustnlp.models._backend import (
    FULL_PRECISION_TOLERANCE,
    REDUCED_PRECISION_TOLERANCE,
    Backend,
    Scores,
    are_close,
)
from robustnlp.models._requests import CPU_BATCH_TOKENS, NO_LIMIT, Request, as_request, batches_of, token_count
from robustnlp.models._tokenizing import Tokenizing, unknown_token
from robustnlp.models._truncation import visible_part
from robustnlp.models._twin import ready_to_serve
from robustnlp.models._twin_pool import TwinPool

MODEL_ERRORS = (RuntimeError, ValueError, IndexError)
_SHORT_TOKENS = 16
_ACCELERATOR_BATCH_TOKENS = 32_768


def unpadded_batches(
    requests: Sequence[Request], model: Any, device: torch.device, batch_size: int | None = None
) -> Iterator[tuple[list[int], dict[str, torch.Tensor]]]:
    config, tokens = (
        getattr(model, "config", None),
        CPU_BATCH_TOKENS if device.type == "cpu" else _ACCELERATOR_BATCH_TOKENS,
    )
    end = getattr(config, "eos_token_id", None) if getattr(config, "is_encoder_decoder", False) else None
    for indices, fields in batches_of(requests, lambda length: batch_size or tokens // length, end):
        yield indices, {name: torch.from_numpy(values).to(device) for name, values in fields.items()}


def rounding_tolerance(model: torch.nn.Module) -> float:
    return REDUCED_PRECISION_TOLERANCE if has_reduced_precision(model) else FULL_PRECISION_TOLERANCE


def logits_from(model: Any, fields: Mapping[str, torch.Tensor]) -> torch.Tensor:
    with torch.autocast(fields["input_ids"].device.type, enabled=False):
        logits: torch.Tensor | None = getattr(model(**fields, return_dict=True), "logits", None)
    if logits is None or logits.shape != (len(fields["input_ids"]), model.config.num_labels):
        raise ValueError(
            f"{type(model).__name__} does not give one row of logits for each text: "
            "load it with AutoModelForSequenceClassification"
        )
    return logits


def as_scores(logits: torch.Tensor) -> Scores:
    scores: Scores = logits.float().cpu().numpy()
    return scores


def _random_state(device: torch.device) -> torch.Tensor:
    state = torch.get_rng_state()
    return torch.cat([state, torch.cuda.get_rng_state(device)]) if device.type == "cuda" else state


def longest_input(model: Any, tokenizer: Any = None) -> int | None:
    """The most tokens that the model can read, and that its tokenizer allows."""
    limits = [getattr(tokenizer, "model_max_length", None)]
    names = ("max_position_embeddings", "max_seq_len")
    limits += [getattr(config, name, None) for config in configurations(model) for name in names]
    positions = getattr(getattr(model.base_model, "embeddings", None), "position_embeddings", None)
    if positions is not None and getattr(positions, "padding_idx", None) is not None:
        rows = getattr(positions, "num_embeddings", None) or len(positions.weight)
        limits.append(rows - positions.padding_idx - 1)  # RoBERTa counts on from its padding.
    return min((int(limit) for limit in limits if limit is not None and 0 < limit < NO_LIMIT), default=None)


def configurations(model: Any) -> tuple[Any, Any]:
    """The model's own and that of its part for text. They differ in a model that also reads images, as Gemma 3 does."""
    return model.config, model.config.get_text_config() if hasattr(model.config, "get_text_config") else model.config


class TransformerBackend(Backend):
    kind = "pytorch"
    gives_logits = True

    def __init__(self, model: Any, tokenizer: Any, max_length: int | None, batch_size: int | None) -> None:
        if not (hasattr(model, "config") and hasattr(model, "parameters")):
            raise ValueError(f"a tokenizer goes with a Hugging Face model, not with a {type(model).__name__}")
        if type(model).__module__.startswith("transformers.") and model.can_generate():
            raise ValueError(
                f"{type(model).__name__} writes text, and has no classes. To use it as a guard, give Classifier a "
                "function that prompts it and returns the logits of its answers, such as yes and no. If it was "
                "trained with a head for classes, load it with AutoModelForSequenceClassification"
            )
        longest = longest_input(model, tokenizer)
        if max_length is not None and longest is not None and max_length > longest:
            raise ValueError(f"max_length is {max_length}, and this model reads at most {longest} tokens")
        if max_length is not None and max_length <= tokenizer.num_special_tokens_to_add():
            raise ValueError(f"max_length is {max_length}, which leaves no room for the text")
        self.model, self.tokenizer = model, tokenizer
        self.max_length = max_length or longest
        self.unknown_token = unknown_token(tokenizer)
        # A configuration that was written by hand may number its classes with strings.
        self.classes: tuple[str, ...] = tuple(
            str(name) for _, name in sorted(model.config.id2label.items(), key=lambda item: int(item[0]))
        )
        self._batch_size = batch_size
        if has_reduced_precision(self.model):
            warnings.warn(
                "the model runs in reduced precision, where an answer depends on its batch mates, so margins under "
                f"{REDUCED_PRECISION_TOLERANCE} are not certified: use float32 for exact results, with TF32 off in "
                "cuBLAS and cuDNN",
                stacklevel=3,
            )

    @property
    def problem_type(self) -> str | None:
        problem: str | None = self.model.config.problem_type
        return problem

    def requests(self, inputs: Sequence[Input]) -> list[Hashable]:
        return [as_request(fields) for fields in self._tokenizing.fields(inputs, cut=True)]

    def run(self, requests: Sequence[Request]) -> Scores:
        device, size = next(self.model.parameters()).device, self._batch_size
        if len(requests) > 1 and not self._can_batch():
            size = 1
        scores = np.empty((len(requests), len(self.classes)), dtype=np.float32)
        for indices, fields in unpadded_batches(requests, self.model, device, size):
            scores[indices] = self._watched_scores(fields)
        return scores

    def fills_window(self, request: Request) -> bool:
        return token_count(request) >= (self.max_length or NO_LIMIT)

    def truncated(self, inputs: Sequence[Input]) -> list[bool]:
        limit = self.max_length or NO_LIMIT
        return [len(fields["input_ids"]) > limit for fields in self._tokenizing.fields(inputs, cut=False)]

    def read_back(self, texts: Sequence[str]) -> list[str]:
        tokenizing = self._tokenizing
        rows = [fields["input_ids"] for fields in tokenizing.fields(texts, cut=False)]
        return [tokenizing.uncut.decode(ids, skip_special_tokens=True) for ids in rows]

    def visible(self, reach: Encodings) -> Encodings:
        if self.max_length is None or (own := self._tokenizing.uncut) is self.tokenizer:
            return reach
        return visible_part(reach, own, self.max_length)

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

    def tokenizer_fingerprint(self) -> str:
        return self._tokenizing.fingerprint()

    def served_model(self) -> Any:
        return ready_to_serve(self.model)

    def served_tokenizer(self, encoder: Encoder | None) -> Any:
        from robustnlp.models.serving._defended import defend, plain_to_save

        tokenizer = plain_to_save(self.tokenizer) if encoder is None else defend(self.tokenizer, encoder)
        tokenizer.model_max_length = self.max_length or tokenizer.model_max_length
        return tokenizer

    def to_onnx(self, int8: bool) -> Backend:
        with needing_packages("to_onnx"):
            from robustnlp.models.onnx._export import exported

        return exported(self, self._batch_size).to_onnx(int8)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_twins"}

    @cached_property
    def _twins(self) -> TwinPool:
        return TwinPool(self.model)

    def _can_batch(self) -> bool:
        """Decoders refuse a batch unless they have a padding token. A quantized layer scales one as a whole."""
        has_padding = all(getattr(config, "pad_token_id", 0) is not None for config in configurations(self.model))
        return has_padding and not is_quantized(self.model)

    def _scores(self, fields: Mapping[str, torch.Tensor]) -> Scores:
        with self._twins.lent() as twin:
            if twin.is_standard:
                with torch.inference_mode():
                    logits = logits_from(
                        twin.model, {name: fields[name] for name in fields.keys() - {"attention_mask"}}
                    )
            else:
                logits = logits_from(twin.model, fields)
            # The logits show any autocast of the model's own.
            is_reduced = has_reduced_precision(twin.model, [*twin.parameters, logits])
        self.tolerance = REDUCED_PRECISION_TOLERANCE if is_reduced else FULL_PRECISION_TOLERANCE
        return as_scores(logits)

    def _watched_scores(self, fields: Mapping[str, torch.Tensor]) -> Scores:
        """Reformer is random only on long texts, and Funnel fails only on short ones. A few samples may miss that."""
        device, length = fields["input_ids"].device, fields["input_ids"].shape[1]
        before = _random_state(device)
        try:
            scores = self._scores(fields)
        except MODEL_ERRORS as error:
            if self._is_too_short(fields):
                raise ValueError(
                    f"{type(self.model).__name__} cannot read a text as short as {length} tokens "
                    f"({first_line(error)}): answer such texts without it"
                ) from error
            raise
        # Another thread may have drawn the numbers, so only other scores prove it.
        has_drawn = not self.was_random and not torch.equal(before, _random_state(device))
        if has_drawn and not are_close(scores, self._scores(fields), self.tolerance):
            self.was_random = True
        return scores

    def _is_too_short(self, fields: Mapping[str, torch.Tensor]) -> bool:
        def reads(copies: int) -> bool:
            try:
                self._scores({name: values[:1].repeat(1, copies) for name, values in fields.items()})
            except MODEL_ERRORS:
                return False
            return True

        length = fields["input_ids"].shape[1]
        return length < _SHORT_TOKENS and not reads(1) and reads(_SHORT_TOKENS // length + 1)

    @property
    def _tokenizing(self) -> Tokenizing:
        return Tokenizing(self.tokenizer, self.max_length)
