"""Loading a pretrained model to be trained on a new set of classes."""

import contextlib
import warnings
from collections.abc import Sequence
from typing import Any

import torch
import transformers

from robustnlp._quiet import loading
from robustnlp.data._labels import infer_classes, match_labels
from robustnlp.models._classifier import Classifier
from robustnlp.models._transformer import configurations, longest_input
from robustnlp.models.serving._model_folder import load_tokenizer


def class_names(name: str, labels: Sequence[Any]) -> list[str]:
    """The labels' classes, under the names and in the order of the model's own head if it was trained on the same."""
    inferred = infer_classes(labels)
    with _loading(name):
        config = transformers.AutoConfig.from_pretrained(name)
    own = [config.id2label[index] for index in range(config.num_labels)]
    if _has_head(config) and len(own) == len(inferred) and own[0] != "LABEL_0":
        with contextlib.suppress(ValueError):
            if len(set(match_labels(inferred, own))) == len(own):
                return own
    return inferred


def load_for_training(name: str, classes: Sequence[str]) -> tuple[Any, Any]:
    """The model, in float32 and with a head for these classes, and its tokenizer."""
    with _loading(name):
        tokenizer = load_tokenizer(name)
        model, report = transformers.AutoModelForSequenceClassification.from_pretrained(
            name,
            id2label=dict(enumerate(classes)),
            label2id={label: index for index, label in enumerate(classes)},
            problem_type="single_label_classification",
            ignore_mismatched_sizes=True,
            dtype=torch.float32,
            output_loading_info=True,
        )
    body = f"{model.base_model_prefix}."
    new = [*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])]
    if untrained := sorted(key for key in new if key.startswith(body) and "pooler" not in key):
        warnings.warn(f"{name} lacks {len(untrained)} weights, such as {untrained[0]}: they start random", stacklevel=2)
    allow_padding(model, tokenizer)
    return model, tokenizer


def load_teacher(name: str, device: str | None) -> Classifier:
    with _loading(name):
        config = transformers.AutoConfig.from_pretrained(name)
    if not _has_head(config):
        raise ValueError(f"{name} is not a classifier yet, so it has no answers of its own to learn from: give labels")
    return Classifier.from_pretrained(name, device=device)


def allow_padding(model: Any, tokenizer: Any) -> None:
    if tokenizer.pad_token is None:
        if tokenizer.eos_token is None:
            raise ValueError(f"{tokenizer.name_or_path}'s tokenizer cannot pad: save it with a pad_token")
        tokenizer.pad_token = tokenizer.eos_token
    for config in configurations(model):
        config.pad_token_id = tokenizer.pad_token_id


def length_limit(model: Any, tokenizer: Any, wanted: int | None) -> int:
    """``wanted``, checked against what the model can read; by default that, up to 512 tokens."""
    longest = longest_input(model, tokenizer) or 10**9
    least = tokenizer.num_special_tokens_to_add(pair=True) + 2
    if wanted is not None and not least <= wanted <= longest:
        raise ValueError(f"the maximum length must be from {least} to {longest} tokens for this model, not {wanted}")
    return wanted or min(longest, 512)


def _has_head(config: Any) -> bool:
    return any(kind.endswith("ForSequenceClassification") for kind in config.architectures or ())


def _loading(name: str) -> contextlib.AbstractContextManager[None]:
    return loading(f"cannot load {name}; give a Hugging Face model's name or folder")
