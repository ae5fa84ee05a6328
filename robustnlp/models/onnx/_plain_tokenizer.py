"""A tokenizer that needs only the `tokenizers` library, and that never changes, so threads can share it."""

from collections.abc import Sequence
from typing import Any, Literal

import msgspec
import tokenizers

from robustnlp._once import cached_property
from robustnlp._texts import Input, digest

_ATTRIBUTES = {"input_ids": "ids", "token_type_ids": "type_ids", "attention_mask": "attention_mask"}


class TokenizerSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """What transformers keeps beside tokenizer.json."""

    max_length: int | None
    truncation_side: Literal["left", "right"]
    fields: tuple[str, ...]
    split_special_tokens: bool
    unknown_token: str
    token_for_nothing: int


class PlainTokenizer:
    def __init__(self, definition: str, settings: TokenizerSettings) -> None:
        if not hasattr(tokenizers.Tokenizer, "encode_batch_fast"):
            raise ValueError(
                'this version of tokenizers has another interface: run `pip install "tokenizers>=0.23,<1"`'
            )
        self.definition, self.settings = definition, settings
        self._cutting = self._built()
        if (max_length := settings.max_length) is not None:
            if max_length <= self.num_special_tokens_to_add(False):
                raise ValueError(f"max_length is {max_length}, which leaves no room for the text")
            self._cutting.enable_truncation(max_length, direction=settings.truncation_side)

    def fields(self, inputs: Sequence[Input], cut: bool) -> list[dict[str, list[int]]]:
        max_length = self.settings.max_length if cut else None
        if max_length is not None and max_length < self.num_special_tokens_to_add(tuple in map(type, inputs)):
            raise ValueError(f"max_length is {max_length}, which leaves no room for a pair")
        return [
            {name: getattr(encoding, _ATTRIBUTES[name]) for name in self.settings.fields}
            if len(encoding)
            else {"input_ids": [self.settings.token_for_nothing], "attention_mask": [1]}
            for encoding in (self._cutting if cut else self.backend_tokenizer).encode_batch_fast(list(inputs))
        ]

    def read_back(self, texts: Sequence[str]) -> list[str]:
        rows = [fields["input_ids"] for fields in self.fields(texts, cut=False)]
        return [self.backend_tokenizer.decode(ids, skip_special_tokens=True) for ids in rows]

    def fingerprint(self) -> str:
        return digest([self.definition, msgspec.to_builtins(self.settings)])

    # The rest is the part of transformers' interface that _truncation.py uses.

    @cached_property
    def backend_tokenizer(self) -> Any:
        """One that does not cut."""
        return self._built()

    @property
    def truncation_side(self) -> str:
        return self.settings.truncation_side

    def num_special_tokens_to_add(self, is_pair: bool) -> int:
        return int(self._cutting.num_special_tokens_to_add(is_pair))

    def __call__(self, texts: list[str], add_special_tokens: bool, verbose: bool) -> dict[str, list[list[int]]]:
        encodings = self.backend_tokenizer.encode_batch_fast(texts, add_special_tokens=add_special_tokens)
        return {"input_ids": [encoding.ids for encoding in encodings]}

    def __len__(self) -> int:
        return int(self._cutting.get_vocab_size(with_added_tokens=False))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.definition, self.settings)

    def _built(self) -> Any:
        tokenizer = tokenizers.Tokenizer.from_str(self.definition)
        tokenizer.no_padding()
        tokenizer.no_truncation()
        tokenizer.encode_special_tokens = self.settings.split_special_tokens
        return tokenizer
