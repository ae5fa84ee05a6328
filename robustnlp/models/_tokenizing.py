"""Using a Hugging Face tokenizer from many threads, without changing it."""

import contextlib
import copy
import json
import os
import pickle
import threading
import weakref
from collections.abc import Iterator, Sequence
from typing import Any

import transformers

from robustnlp._texts import Input, digest, parts_of
from robustnlp.encoding._stages import UNKNOWN

_STEPS = ("normalizer", "pre_tokenizer", "post_processor")
_MOST_COPIES = 12
# By process, as a fork would copy a lock that another thread holds, and nothing would release it.
_sharing: dict[int, threading.RLock] = {}
# A copy takes a tenth of a second, so classifiers share them: by tokenizer and cut, with the state that was copied.
_copies: weakref.WeakKeyDictionary[Any, dict[int | None, tuple[list[Any], Any]]] = weakref.WeakKeyDictionary()


class Tokenizing:
    """A call stores its truncation in the tokenizer. So the user's is never called, and each copy has one setting."""

    def __init__(self, tokenizer: Any, max_length: int | None) -> None:
        self._original, self._max_length = tokenizer, max_length

    @property
    def uncut(self) -> Any:
        """A copy that must be called without truncation or padding, or the original if it cannot be copied."""
        return self._original if (own := self._copy(None)) is None else own

    def fields(self, inputs: Sequence[Input], cut: bool) -> list[dict[str, list[int]]]:
        max_length = self._max_length if cut else None
        if (own := self._copy(max_length)) is not None:
            return self._fields(own, inputs, max_length)
        with _sharing.setdefault(os.getpid(), threading.RLock()), _settings_kept(self._original):
            return self._fields(self._original, inputs, max_length)

    def _fields(self, tokenizer: Any, inputs: Sequence[Input], max_length: int | None) -> list[dict[str, list[int]]]:
        rows = {}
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
        """Of every setting that can change a text's tokens. Where its files lay makes no difference."""
        tokenizer = self.uncut
        if tokenizer is not self._original and hasattr(tokenizer, "backend_tokenizer"):
            settings = json.loads(tokenizer.backend_tokenizer.to_str())
        else:
            given = getattr(tokenizer, "init_kwargs", {})
            settings = {name: str(value) for name, value in given.items() if not _names_a_file(name)}
        settings |= {name: getattr(tokenizer, name, None) for name in ("split_special_tokens", "model_input_names")}
        return digest([json.dumps(settings, sort_keys=True), unknown_token(tokenizer)])

    def _state(self) -> list[Any]:
        """What a user may change in a tokenizer that a classifier already has."""
        tokenizer = self._original
        plain = {name: value for name, value in vars(tokenizer).items() if isinstance(value, str | int | None)}
        backend = getattr(tokenizer, "backend_tokenizer", None)
        steps = [pickle.dumps(getattr(backend, name, None)) for name in _STEPS]
        return [len(tokenizer), plain, steps, list(tokenizer.model_input_names), tokenizer.special_tokens_map]

    def _copy(self, max_length: int | None) -> Any:
        """None for a wrapper, or for a tokenizer with a step written in Python, as RoFormer's has."""
        if not isinstance(self._original, transformers.PreTrainedTokenizerBase):
            return None
        try:
            state, copies = self._state(), _copies.setdefault(self._original, {})
            if (kept := copies.get(max_length)) is not None and kept[0] == state:
                return kept[1]
            own = copy.deepcopy(self._original)
        except Exception:  # tokenizers raises nothing narrower.
            return None
        # This call stores the setting, before another thread can see the copy.
        own([""], truncation=max_length is not None, max_length=max_length, verbose=False)
        if len(copies) >= _MOST_COPIES:
            copies.clear()
        copies[max_length] = state, own
        return own


@contextlib.contextmanager
def _settings_kept(tokenizer: Any) -> Iterator[None]:
    backend = getattr(tokenizer, "backend_tokenizer", None)
    truncation, padding = getattr(backend, "truncation", None), getattr(backend, "padding", None)
    try:
        yield
    finally:
        if backend is not None:
            backend.enable_truncation(**truncation) if truncation else backend.no_truncation()
            backend.enable_padding(**padding) if padding else backend.no_padding()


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
