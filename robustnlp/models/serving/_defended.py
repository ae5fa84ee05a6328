"""The defended tokenizer."""

import copy
import itertools
import os
from typing import Any, NoReturn, Self

import transformers

from robustnlp._files import PathLike
from robustnlp._texts import as_list
from robustnlp.encoding._encoder import Encoder, as_encoder, stages_of
from robustnlp.models._tokenizing import token_for_nothing, unknown_token
from robustnlp.models.serving import _saving, _tokenizer_files
from robustnlp.models.serving._folder_update import updating
from robustnlp.models.serving._tokenizer_files import SETTINGS, SPECIAL_TOKENS, Parts

# transformers' annotations describe neither its lazy imports nor the keywords that these methods pass along.
_Plain: Any = transformers.TokenizersBackend

_HUB_OPTIONS = ("cache_dir", "force_download", "local_files_only", "proxies", "revision", "subfolder", "token")
_TEXT_METHODS = ("__call__", "_encode_plus", "_switch_to_input_mode")


def defend(tokenizer: Any, encoder: Encoder) -> "DefendedTokenizer":
    """A copy of a Hugging Face tokenizer that passes every text through `encoder` first.

    It gives the ids that ``Classifier(model, tokenizer, encoder=encoder)`` gives its model. So, unlike the original,
    it truncates at `model_max_length` by default, and always pads on the right. To load a saved one with
    `AutoTokenizer` or `pipeline`, import `robustnlp.hf` first: without that, loading fails.
    """
    encoder = as_encoder(encoder)
    _check_defendable(tokenizer)
    defended = DefendedTokenizer(Parts(tokenizer.backend_tokenizer, encoder, _settings_of(tokenizer)))
    defended.name_or_path = tokenizer.name_or_path
    ids = defended.encode("1", truncation=False)
    if ids and ids[0] != ids[-1] == defended.cls_token_id:
        raise _undefendable(tokenizer, "puts its class token last, and a defended tokenizer pads on the right")
    return defended


class DefendedTokenizer(_Plain):  # type: ignore[misc]
    """A tokenizer behind an encoder. Make one with `defend`, or load one with `AutoTokenizer`."""

    def __init__(self, parts: Parts) -> None:
        if not isinstance(parts, Parts):
            raise TypeError("make a defended tokenizer with hf.defend(tokenizer, encoder)")
        self._text_encoder = parts.encoder
        _initialise(self, parts.backend, parts.settings)

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: PathLike, **options: Any) -> Self:
        """Load a saved one. Options may change its special tokens and its truncation, but not how it splits text."""
        name = os.fspath(pretrained_model_name_or_path)
        _check_padding_side(options.get("padding_side"))
        parts = _tokenizer_files.read(name, **{key: options[key] for key in _HUB_OPTIONS if key in options})
        parts.settings.update({key: options[key] for key in parts.settings if options.get(key) is not None})
        tokenizer = cls(parts)
        tokenizer.name_or_path = name
        return tokenizer

    def save_pretrained(self, save_directory: PathLike, **options: Any) -> tuple[str, ...]:
        """Write the tokenizer and its encoder, in place of any tokenizer in the folder. Returns the files' paths."""
        if options.get("push_to_hub"):
            raise ValueError("a defended tokenizer does not save and upload in one call: use its push_to_hub method")
        if options.get("filename_prefix") or options.get("save_format") not in (None, "hf"):
            raise ValueError("a defended tokenizer has one layout: leave out filename_prefix and save_format")
        obsolete = _saving.tokenizer_files_in(save_directory)
        with updating(save_directory, obsolete, _tokenizer_files.KEYSTONES) as staging:
            _tokenizer_files.write(staging, Parts(self._tokenizer, self.encoder, _settings_of(self)))
            return tuple(os.path.join(save_directory, name) for name in sorted(os.listdir(staging)))

    @property
    def encoder(self) -> Encoder:
        return self._text_encoder

    @property
    def padding_side(self) -> str:
        return "right"

    @padding_side.setter
    def padding_side(self, side: str) -> None:
        _check_padding_side(side)

    @property
    def backend_tokenizer(self) -> NoReturn:
        raise ValueError("backend_tokenizer would skip the encoder: call the defended tokenizer itself")

    def convert_tokens_to_string(self, tokens: list[str]) -> str:
        return str(self._plain_view().convert_tokens_to_string(tokens))

    def apply_chat_template(self, *_: Any, **__: Any) -> NoReturn:
        raise ValueError("the encoder would rewrite a chat template's own words: pass the message as a plain text")

    def train_new_from_iterator(self, *_: Any, **__: Any) -> NoReturn:
        raise ValueError("a defended tokenizer cannot be retrained: train the plain one, then defend the result")

    def save_vocabulary(self, *_: Any, **__: Any) -> NoReturn:
        raise ValueError("a vocabulary alone would load undefended: use save_pretrained")

    def pad(self, *arguments: Any, **options: Any) -> Any:
        _check_padding_side(options.get("padding_side"))
        return super().pad(*arguments, **options)

    def _get_padding_truncation_strategies(
        self, padding: Any = False, truncation: Any = None, max_length: int | None = None, **options: Any
    ) -> Any:
        # A pipeline asks for no truncation, and would show the model words that certification cut off.
        if max_length is not None and max_length > self.model_max_length:
            raise ValueError(
                f"max_length is {max_length}, and this defended tokenizer cuts at {self.model_max_length} tokens, "
                "as certification does: leave max_length out"
            )
        truncation = True if truncation is None else truncation
        return super()._get_padding_truncation_strategies(padding, truncation, max_length, **options)

    def _encode_plus(self, text: Any, text_pair: Any = None, **options: Any) -> Any:
        """Every public way from text to tokens comes through here, once."""
        if options.get("is_split_into_words"):
            raise ValueError("the encoder needs whole texts: join the words, and leave out is_split_into_words")
        if options.get("return_offsets_mapping"):
            raise ValueError("offsets would refer to the encoded text, not to yours: leave out return_offsets_mapping")
        _check_padding_side(options.get("padding_side"))
        text, text_pair = self._encoded(text, text_pair)
        if options.get("add_special_tokens", True) and not self.num_special_tokens_to_add(text_pair is not None):
            text = self._never_empty(text, text_pair)
        return super()._encode_plus(text, _EmptyText() if text_pair == "" else text_pair, **options)

    def _encoded(self, text: Any, text_pair: Any) -> tuple[Any, Any]:
        """A pair's texts go through the encoder together, as they do in `predict`."""
        unknown, stages = unknown_token(self), stages_of(self.encoder)
        if text_pair is None:
            return stages.encode(text, unknown), None
        if isinstance(text, str) and isinstance(text_pair, str):
            first, second = stages.encode([(text, text_pair)], unknown)[0]
            return first, second
        firsts, seconds = as_list(text, "text"), as_list(text_pair, "text_pair")
        if len(firsts) != len(seconds):
            raise ValueError(f"text has {len(firsts)} texts and text_pair has {len(seconds)}: give as many of each")
        pairs = stages.encode(list(zip(firsts, seconds, strict=True)), unknown)
        return [first for first, _ in pairs], [second for _, second in pairs]

    def _never_empty(self, text: Any, text_pair: Any) -> Any:
        """An input with no tokens becomes the one token that a classifier gives its model in that case."""
        if isinstance(text, list):
            seconds = text_pair if isinstance(text_pair, list) else [None] * len(text)
            return [self._never_empty(first, second) for first, second in zip(text, seconds, strict=False)]
        if isinstance(text, tuple):
            return self._never_empty(*text), text[1]
        if any(self._tokenizer.encode(text, text_pair or None).attention_mask):
            return text
        token = self.convert_ids_to_tokens(number := token_for_nothing(self))
        written = self._tokenizer.encode(token)
        if list(itertools.compress(written.ids, written.attention_mask)) != [number]:
            raise ValueError("a text's encoding is empty, and no text gives the token that stands in: use predict")
        return token

    def _decode(self, *arguments: Any, **options: Any) -> Any:
        return self._plain_view()._decode(*arguments, **options)

    def _plain_view(self) -> Any:
        """For the inherited methods that turn tokens into text, as they read `backend_tokenizer`."""
        view = _Plain.__new__(_Plain)
        view.__dict__ = self.__dict__
        return view


def separated(tokenizer: Any) -> tuple[Any, Encoder | None]:
    """Any tokenizer as a plain one, and its encoder if it was defended."""
    if not isinstance(tokenizer, DefendedTokenizer):
        return tokenizer, None
    plain = _Plain.__new__(_Plain)
    _initialise(plain, tokenizer._tokenizer, _settings_of(tokenizer))
    return plain, tokenizer.encoder


def plain_to_save(tokenizer: Any) -> Any:
    """A copy that saves every setting that changes its ids. transformers saves only those given to the constructor."""
    tokenizer = copy.copy(tokenizer)
    tokenizer.init_kwargs = tokenizer.init_kwargs | {name: getattr(tokenizer, name) for name in SETTINGS}
    return tokenizer


class _EmptyText(str):
    """transformers drops an empty second text from a single pair, but not from a batch, which is what is certified."""

    def __bool__(self) -> bool:
        return True


def _settings_of(tokenizer: Any) -> dict[str, Any]:
    settings = {name: getattr(tokenizer, name) for name in (*SETTINGS, *SPECIAL_TOKENS)}
    return settings | {
        "model_max_length": int(tokenizer.model_max_length),
        "model_input_names": list(tokenizer.model_input_names),
        "split_special_tokens": bool(tokenizer.split_special_tokens),
        "clean_up_tokenization_spaces": bool(tokenizer.clean_up_tokenization_spaces),
    }


def _initialise(tokenizer: Any, backend: Any, settings: dict[str, Any]) -> None:
    # The last call's padding and truncation would be kept as settings, and change a dataset's fingerprint.
    if backend.padding or backend.truncation:
        backend = copy.deepcopy(backend)
        backend.no_padding()
        backend.no_truncation()
    _Plain.__init__(tokenizer, tokenizer_object=backend, **{name: settings[name] for name in SETTINGS})
    # Given to the constructor, these would be added to the vocabulary, which could change how text splits.
    for name in SPECIAL_TOKENS:
        setattr(tokenizer, name, settings[name])


def _check_defendable(tokenizer: Any) -> None:
    kind = type(tokenizer)
    if isinstance(tokenizer, DefendedTokenizer):
        raise ValueError("the tokenizer is defended already, and encoding twice changes a text: pass the plain one")
    if not isinstance(tokenizer, transformers.PreTrainedTokenizerBase):
        raise ValueError(
            f"tokenizer must be a Hugging Face tokenizer, not {tokenizer!r:.60}: load it with AutoTokenizer"
        )
    if not isinstance(tokenizer, _Plain) or any(
        getattr(kind, method, None) is not getattr(_Plain, method, None) for method in _TEXT_METHODS
    ):
        raise _undefendable(tokenizer, "does part of its work in Python, which a defended tokenizer cannot save")


def _undefendable(tokenizer: Any, reason: str) -> ValueError:
    return ValueError(
        f"{type(tokenizer).__name__} {reason}: save the model and the encoder apart, and serve them with "
        "Classifier(model, tokenizer, encoder=encoder).predict"
    )


def _check_padding_side(side: str | None) -> None:
    if side not in (None, "right"):
        raise ValueError("left padding changes a model's answers from the certified ones: leave padding_side alone")


class _NoModel(transformers.PreTrainedConfig):
    """AutoTokenizer learns of a class only as some model's tokenizer."""


transformers.AutoTokenizer.register(_NoModel, DefendedTokenizer)
# Pickles name a class by its module, and must outlive any rearrangement of the private ones.
DefendedTokenizer.__module__ = "robustnlp.hf"
