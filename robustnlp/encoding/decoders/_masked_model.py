"""A masked language model: loading it, pinning it, and asking it about masked positions."""

import copy
import hashlib
import json
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
import transformers
from numpy.typing import NDArray

from robustnlp._devices import multiplies_coarsely
from robustnlp._quiet import loading

_BATCH_TOKENS = {"cpu": 2048}
_ACCELERATOR_BATCH_TOKENS = 16_384
_MOST_TOKENS = 256
_FEWEST_TOKENS = 16
_PIN_TOLERANCE = 1e-4
_SAMPLES = ("word", " Word AT About", "Café naïve ﬁ İ 中文 😀", "isn't it’s  a-b, (12.5)!\n\t", " [MASK] <mask> a")


class Question(NamedTuple):
    """Tokens without the special ones at their ends and, for some masked positions, the tokens to score there."""

    tokens: list[int]
    wanted: list[tuple[int, list[int]]]


class Pin(NamedTuple):
    """A hash of the weights and the tokenizer, and a few logits, which show how the weights are put together."""

    sha256: str
    logits: tuple[float, ...]

    def matches(self, other: "Pin") -> bool:
        alike = self.sha256 == other.sha256 and len(self.logits) == len(other.logits)
        return alike and all(abs(a - b) <= _PIN_TOLERANCE for a, b in zip(self.logits, other.logits, strict=True))


class MaskedModel:
    def __init__(self, name: str) -> None:
        failure = f"cannot load {name} as a masked language model, such as BERT or RoBERTa"
        with loading(failure), torch.random.fork_rng(devices=[]), torch.inference_mode(False):
            tokenizer: Any = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
            model, report = transformers.AutoModelForMaskedLM.from_pretrained(
                name, dtype=torch.float32, trust_remote_code=False, output_loading_info=True
            )
        if report["missing_keys"]:
            raise ValueError(
                f"{name} has no weights for {min(report['missing_keys'])}, so it is no masked language model: name "
                "one that was not fine-tuned for another task"
            )
        if tokenizer.mask_token is None or not hasattr(tokenizer, "backend_tokenizer"):
            raise ValueError(f"{name} needs a fast tokenizer with a mask token")
        self._splitter = copy.deepcopy(tokenizer.backend_tokenizer)
        self._splitter.no_padding()
        self._splitter.no_truncation()
        self.mask_id: int = tokenizer.mask_token_id
        framed = self._splitter.encode(tokenizer.mask_token).ids
        self._before, self._after = framed[: framed.index(self.mask_id)], framed[framed.index(self.mask_id) + 1 :]
        # RoBERTa keeps two positions for itself.
        positions = getattr(model.config, "max_position_embeddings", None) or _MOST_TOKENS
        self.room: int = min(_MOST_TOKENS, positions - 2) - len(framed) + 1
        if self.room < _FEWEST_TOKENS:
            raise ValueError(f"{name} reads only {positions} tokens, too few to decode with")
        self._models = {(torch.device("cpu"), torch.float32): model.eval().requires_grad_(False)}

    def pin(self) -> Pin:
        """It rests on values and behaviour, not on names and settings, which are transformers' to change."""
        cpu = torch.device("cpu")
        arrays = (parameter.contiguous().numpy() for parameter in self._models[cpu, torch.float32].parameters())
        weights = sorted({hashlib.sha256(array.astype("<f4", copy=False).data).hexdigest() for array in arrays})
        vocabulary = sorted(self._splitter.get_vocab().items())
        # Pairs of tokens, written together, bring out how longer words are split.
        joined = [first + second for (first, _), (second, _) in zip(vocabulary[::7], vocabulary[::-5], strict=False)]
        splits = [self.tokens(text) for text in (*_SAMPLES, *joined)]
        described = [weights, vocabulary, splits, self.mask_id, self._before, self._after, self.room]
        ids = [number for _, number in vocabulary if number < self._models[cpu, torch.float32].config.vocab_size]
        some = ids[:: max(1, len(ids) // 8)][:8]
        question = Question([*some[:4], self.mask_id, *some[4:]], [(len(some[:4]), some)])
        ((logits,),) = self.logits([question], cpu, precise=True)
        return Pin(hashlib.sha256(json.dumps(described).encode()).hexdigest(), tuple(logits.round(5).tolist()))

    def tokens(self, text: str) -> list[int]:
        ids: list[int] = self._splitter.encode(text, add_special_tokens=False).ids
        return ids

    def logits(
        self, questions: Sequence[Question], device: torch.device, precise: bool
    ) -> list[list[NDArray[np.float64]]]:
        """For each question and masked position, the wanted tokens' logits. Nothing is padded."""
        precise = precise or multiplies_coarsely(device)
        # Apple's GPUs have no float64.
        device = torch.device("cpu") if precise and device.type != "cuda" else device
        model = self._model_on(device, torch.float64 if precise else torch.float32)
        by_length = defaultdict(list)
        for index, question in enumerate(questions):
            by_length[len(question.tokens)].append(index)
        answers = {}
        with torch.no_grad(), torch.autocast(device.type, enabled=False):
            for length, indices in by_length.items():
                size = max(1, _BATCH_TOKENS.get(device.type, _ACCELERATOR_BATCH_TOKENS) // length)
                for start in range(0, len(indices), size):
                    batch = indices[start : start + size]
                    rows = iter(self._at_masks(model, [questions[index] for index in batch], device))
                    for index in batch:
                        answers[index] = [next(rows)[ids].astype(np.float64) for _, ids in questions[index].wanted]
        return [answers[index] for index in range(len(questions))]

    def _model_on(self, device: torch.device, dtype: torch.dtype) -> Any:
        if (device, dtype) not in self._models:
            with torch.inference_mode(False):
                self._models[device, dtype] = copy.deepcopy(self._models[torch.device("cpu"), torch.float32]).to(
                    device, dtype
                )
        return self._models[device, dtype]

    def _at_masks(self, model: Any, batch: list[Question], device: torch.device) -> NDArray[Any]:
        ids = torch.tensor([[*self._before, *question.tokens, *self._after] for question in batch], device=device)
        rows = [row for row, question in enumerate(batch) for _ in question.wanted]
        columns = [len(self._before) + position for question in batch for position, _ in question.wanted]

        def keep_masked(_module: Any, _inputs: Any, output: Any) -> None:
            # Scoring the vocabulary costs as much as half of DistilBERT, and most positions do not need it.
            output.last_hidden_state = output.last_hidden_state[rows, columns][None]

        with model.base_model.register_forward_hook(keep_masked):
            logits = model(input_ids=ids, attention_mask=torch.ones_like(ids), return_dict=True).logits
        if logits.shape[:2] != (1, len(rows)):
            raise ValueError(f"{type(model).__name__} cannot serve as a decoder: use a model like BERT or RoBERTa")
        result: NDArray[Any] = logits[0].cpu().numpy()
        return result
