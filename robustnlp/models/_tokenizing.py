"""Using a Hugging Face tokenizer from many threads, without changing it."""

import copy
import json
from collections.abc import Sequence
from typing import Any

from robustnlp._texts import Input, digest, parts_of
from robustnlp.encoding._stages import UNKNOWN

_SETTINGS = ("truncation_side", "split_special_tokens", "model_input_names")


class Tokenizing:
    """A call stores its truncation in the tokenizer. So the user's is never called, and each copy has one setting."""

    def __init__(self, tokenizer: Any, max_length: int | None) -> None:
        self._original, self._max_length = tokenizer, max_length
        self._copies: dict[int | None, tuple[list[Any], Any]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._original, self._max_length)

    @property
    def uncut(self) -> Any:
        """A copy that must be called without truncation or padding."""
        return self._copy(None)

    def fields(self, inputs: Sequence[Input], cut: bool) -> list[dict[str, list[int]]]:
        max_length = self._max_length if cut else None
        tokenizer, rows = self._copy(max_length), {}
        for part_count in (1, 2):
            indices = [index for index, item in enumerate(inputs) if len(parts_of(item)) == part_count]
            if not indices:
                continue
            if max_length is not None and max_length < tokenizer.num_special_tokens_to_add(part_count == 2):
                raise ValueError(f"max_length is {max_length}, which leaves no room for a pair")
            columns = map(list, zip(*(parts_of(inputs[index]) for index in indices), strict=True))
            batch = tokenizer(*columns, truncation=max_length is not None, max_length=max_length, verbose=False)
            for row, index in enumerate(indices):
                rows[index] = {name: values[row] for name, values in batch.items()}
                if not rows[index]["input_ids"]:
                    rows[index] = {"input_ids": [token_for_nothing(tokenizer)], "attention_mask": [1]}
        return [rows[index] for index in range(len(inputs))]

    def fingerprint(self) -> str:
        """Of every setting that can change a text's tokens."""
        tokenizer = self.uncut
        if hasattr(tokenizer, "backend_tokenizer"):
            settings = json.loads(tokenizer.backend_tokenizer.to_str())
        else:
            # Where its files lay makes no difference.
            settings = {name: str(value) for name, value in tokenizer.init_kwargs.items() if not _names_a_file(name)}
        return digest([json.dumps(settings, sort_keys=True), self._state(), unknown_token(tokenizer)])

    def _state(self) -> list[Any]:
        """What a user may change in a tokenizer that a classifier already has."""
        return [len(self._original), *(copy.copy(getattr(self._original, name, None)) for name in _SETTINGS)]

    def _copy(self, max_length: int | None) -> Any:
        state = self._state()
        if (kept := self._copies.get(max_length)) is None or kept[0] != state:
            kept = state, copy.deepcopy(self._original)
            # This call stores the setting, before another thread can see the copy.
            kept[1]([""], truncation=max_length is not None, max_length=max_length, verbose=False)
            self._copies[max_length] = kept
        return kept[1]


def unknown_token(tokenizer: Any) -> str:
    """What a word with no owner is written as, for this tokenizer's model."""
    tokens = tokenizer.special_tokens_map
    return str(tokens.get("mask_token") or tokens.get("unk_token") or UNKNOWN)


def token_for_nothing(tokenizer: Any) -> int:
    """GPT-2 and its like make no token of an empty text, and no model can read that. It is given this one."""
    tokens = (tokenizer.bos_token_id, tokenizer.eos_token_id, tokenizer.unk_token_id, 0)
    return int(next(token for token in tokens if token is not None))


def _names_a_file(setting: str) -> bool:
    return setting.endswith(("_file", "_path", "is_local", "files_only"))
