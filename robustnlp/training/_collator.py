"""Batches of raw texts: what every collator does, and the one that adds the encodings that typos could make."""

import abc
import dataclasses
import random
from collections.abc import Mapping, Sequence
from typing import Any, Self

import torch
from torch import Tensor

from robustnlp._once import cached_property
from robustnlp._texts import Input, as_input, as_whole_number, parts_of
from robustnlp.data._columns import PAIR_NAMES, TEXT_NAMES, name_key
from robustnlp.encoding._encoder import Encoder, stages_of
from robustnlp.encoding._reach import Encodings
from robustnlp.models._requests import NO_LIMIT
from robustnlp.models._tokenizing import unknown_token
from robustnlp.models.serving._defended import defend, separated
from robustnlp.surfaces._typos import Verbatim
from robustnlp.training._torch_models import MEMBERS

_LABEL_COLUMNS = ("label", "labels")
_USUAL_COLUMNS = (*PAIR_NAMES, *((name,) for names in TEXT_NAMES for name in names))


class Extras:
    """What a batch carries that is not for the model. It stays on the CPU, whatever is done to the batch."""

    def to(self, *_: Any, **__: Any) -> Self:
        return self

    def cuda(self, *_: Any, **__: Any) -> Self:
        return self


class TextCollator(abc.ABC):
    """Makes a batch of examples that are ``(text, label)`` or dicts."""

    def __init__(
        self, tokenizer: Any, max_length: int | None, text_column: str | Sequence[str] | None, label_column: str | None
    ) -> None:
        if getattr(tokenizer, "pad_token", None) is None:
            raise ValueError("the collator needs a Hugging Face tokenizer that has a pad_token")
        if max_length is None and tokenizer.model_max_length < NO_LIMIT:
            max_length = tokenizer.model_max_length
        self._tokenizer = tokenizer
        self.max_length = None if max_length is None else as_whole_number(max_length, "max_length", 1)
        given = (text_column,) if isinstance(text_column, str) else tuple(text_column or ())
        if len(given) > 2:
            raise ValueError(f"text_column names one column, or two for pairs, not {list(given)}")
        self._text_columns = given
        self._label_columns = _LABEL_COLUMNS if label_column is None else (label_column,)

    @property
    @abc.abstractmethod
    def tokenizer(self) -> Any:
        """The one to save beside the model."""

    @abc.abstractmethod
    def __call__(self, examples: Sequence[Any]) -> dict[str, Any]: ...

    def length(self, example: Any) -> int:
        """In words, for a sampler that groups examples by length."""
        return max(1, sum(len(part.split()) for part in parts_of(self._text_and_label(example)[0])))

    def tokenize(self, texts: Sequence[Input], **options: Any) -> Any:
        columns = map(list, zip(*map(parts_of, texts), strict=True))
        cuts = self.max_length is not None
        return self._tokenizer(
            *columns, truncation=cuts, max_length=self.max_length, return_attention_mask=True, **options
        )

    def _texts_and_labels(self, examples: Sequence[Any]) -> tuple[Sequence[Input], Sequence[Any]]:
        texts, labels = zip(*map(self._text_and_label, examples), strict=True)
        if len({len(parts_of(text)) for text in texts}) > 1:
            raise ValueError("a batch holds both single texts and pairs")
        return texts, labels

    def _text_and_label(self, example: Any) -> tuple[Input, Any]:
        if isinstance(example, tuple | list) and len(example) == 2:
            return as_input(example[0], "an example's text"), example[1]
        if not isinstance(example, Mapping):
            raise ValueError(f"an example must be a dict or (text, label), not {example!r:.60}")
        real = {name_key(str(name)): name for name in example}
        usual = (tuple(real[key] for key in keys) for keys in _USUAL_COLUMNS if all(key in real for key in keys))
        columns = self._text_columns or next(usual, ())
        has_text = columns and all(name in example for name in columns)
        label = next((name for name in self._label_columns if name in example), None)
        if not has_text or label is None:
            cure = "give label_column=" if has_text else "keep the raw text, and name it with text_column="
            raise ValueError(f"an example has only the columns {list(example)}: {cure}")
        text = example[columns[0]] if len(columns) == 1 else [example[name] for name in columns]
        return as_input(text, f"the column {columns[0]!r}"), example[label]


@dataclasses.dataclass(frozen=True)
class Members(Extras):
    """The encodings of a batch's texts, other than the clean ones."""

    texts: list[Input]
    encoder_fingerprint: str
    inputs: dict[str, Tensor]
    """The model's inputs for the other encodings, padded as the batch's own are."""
    examples: Tensor
    """For each row of `inputs`, the example that it is an encoding of."""


class Collator(TextCollator):
    """Made by ``WorstCase.collator``, which describes it."""

    protect: frozenset[int] | None = None
    """Set by `harden`: texts of the other classes are not attacked."""
    multi_label = False
    """Set by `harden`: a row of numbers has a chance for each class, and they need not add up to 1."""
    remembered: dict[tuple[Input, int], list[Input]] | None = None
    """Set by `harden`, to keep from epoch to epoch what a slow decoder made of each text's encodings."""

    def __init__(
        self,
        encoder: Encoder,
        tokenizer: Any,
        samples: int,
        budget: int | None,
        max_length: int | None,
        text_column: str | Sequence[str] | None,
        label_column: str | None,
    ) -> None:
        tokenizer, own = separated(tokenizer)
        if own not in (None, encoder):
            raise ValueError("the tokenizer is defended by another encoder than the adversary's: use one for both")
        super().__init__(tokenizer, max_length, text_column, label_column)
        self.encoder, self.budget = encoder, budget
        self._samples, self._unknown = samples, unknown_token(tokenizer)

    @cached_property
    def tokenizer(self) -> Any:
        """A defended one, as Trainer saves this beside the model."""
        defended = defend(self._tokenizer, self.encoder)
        defended.model_max_length = self.max_length or defended.model_max_length
        return defended

    def __call__(self, examples: Sequence[Any]) -> dict[str, Any]:
        texts, labels = self._texts_and_labels(examples)
        encodings = [self._encodings(text, label) for text, label in zip(texts, labels, strict=True)]
        ordered = [members[0] for members in encodings] + [other for members in encodings for other in members[1:]]
        tokens = self.tokenize(ordered, padding=True, padding_side="right", return_tensors="pt")
        count = len(texts)
        owners = torch.tensor([row for row, members in enumerate(encodings) for _ in members[1:]], dtype=torch.long)
        others = {name: values[count:] for name, values in tokens.items()}
        return {
            **{name: values[:count] for name, values in tokens.items()},
            "labels": as_labels(labels),
            MEMBERS: Members(list(texts), self.encoder.fingerprint, others, owners),
        }

    def attacks(self, label: Any) -> bool:
        """`label` is a class's index, or a row of chances."""
        if self.protect is None:
            return True
        label = torch.as_tensor(label)
        if self.multi_label:
            return bool((label[list(self.protect)] >= 0.5).any())
        if not label.dim():
            return int(label) in self.protect
        # A teacher that is sure and wrong ties with the label.
        return bool(label[list(self.protect)].max() == label.max())

    def reach(self, text: Input, label: Any) -> Encodings:
        surface = self.encoder.surface if self.attacks(label) else Verbatim()
        return stages_of(self.encoder).reach(text, self.budget, surface, self._unknown)

    def decode(self, encodings: Sequence[Input], text: Input, as_served: bool = False) -> list[Input]:
        """The distinct results, in order. For training, a text that the decoder has counted is decoded as if new."""
        if as_served:
            return list(dict.fromkeys(stages_of(self.encoder).decode(encodings, self._unknown)))
        return list(
            dict.fromkeys(stages_of(self.encoder).decode_unseen(encodings, self._unknown, [text] * len(encodings)))
        )

    def _encodings(self, text: Input, label: Any) -> list[Input]:
        """The clean one first."""
        if self._samples == 1:
            return self._decoded_once(stages_of(self.encoder).undecoded([text], self._unknown), text)
        reach = self.reach(text, label)
        if reach.count <= self._samples:
            return self._decoded_once([encoding for encoding, _, _ in reach.choices()], text)
        # PyTorch seeds its generator in each DataLoader worker, and Trainer restores it on resuming.
        generator = random.Random(int(torch.randint(2**62, ())))
        chosen = dict.fromkeys([reach.clean, *(reach.draw(generator) for _ in range(self._samples - 1))])
        return self.decode(list(chosen), text)

    def _decoded_once(self, encodings: list[Input], text: Input) -> list[Input]:
        if self.remembered is None:
            return self.decode(encodings, text)
        # A text may come twice with two labels, of which one is attacked.
        if (key := (text, len(encodings))) not in self.remembered:
            self.remembered[key] = self.decode(encodings, text)
        return self.remembered[key]


def as_labels(labels: Sequence[Any]) -> Tensor:
    try:
        stacked = torch.stack([torch.as_tensor(label) for label in labels])
    except (TypeError, ValueError, RuntimeError):
        raise ValueError(f"labels must be class indices, or rows of numbers, not {labels[0]!r:.60}") from None
    return stacked.float() if stacked.is_floating_point() or stacked.dim() > 1 else stacked.long()
