"""Loading a pretrained model to be trained on a new set of classes."""

import contextlib
import warnings
from collections.abc import Sequence
from typing import Any

import torch
import transformers

from robustnlp._quiet import loading
from robustnlp.data._labels import infer_classes, infer_label_set_classes, match_label_sets, match_labels
from robustnlp.models._classifier import Classifier, Thresholds
from robustnlp.models._transformer import configurations, longest_input
from robustnlp.models.serving._model_folder import load_tokenizer, read_settings

MULTI_LABEL = "multi_label_classification"


def class_names(name: str, labels: Sequence[Any]) -> list[str]:
    """The labels' classes, under the names and in the order of the model's own head if it was trained on the same."""
    inferred, own = infer_classes(labels), head_classes(name)
    if len(own) == len(inferred) and own[0] != "LABEL_0":
        with contextlib.suppress(ValueError):
            if len(set(match_labels(inferred, own))) == len(own):
                return own
    return inferred


def label_set_names(name: str, labels: Sequence[Any]) -> list[str]:
    """As `class_names`, for several labels a text. The labels need not use each class of a multi-label head."""
    if _configuration(name).problem_type == MULTI_LABEL and (own := head_classes(name)):
        with contextlib.suppress(ValueError):
            match_label_sets(labels, own)
            return own
    return infer_label_set_classes(labels)


def head_classes(name: str) -> list[str]:
    """Empty if the model is not a classifier yet."""
    config = _configuration(name)
    has_head = any(kind.endswith("ForSequenceClassification") for kind in config.architectures or ())
    return [config.id2label[index] for index in range(config.num_labels)] if has_head else []


def load_for_training(name: str, classes: Sequence[str], multi_label: bool = False) -> tuple[Any, Any]:
    """The model, in float32 and with a head for these classes, and its tokenizer."""
    with _loading(name):
        tokenizer = load_tokenizer(name)
        model, report = transformers.AutoModelForSequenceClassification.from_pretrained(
            name,
            id2label=dict(enumerate(classes)),
            label2id={label: index for index, label in enumerate(classes)},
            problem_type=MULTI_LABEL if multi_label else "single_label_classification",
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


def load_teacher(name: str, thresholds: Thresholds | None, device: str | None) -> Classifier:
    """`thresholds` are for a multi-label model whose folder holds none."""
    if not head_classes(name):
        raise ValueError(f"{name} is not a classifier yet, so it has no answers of its own to learn from: give labels")
    if thresholds is not None and read_settings(name).get("thresholds") is None:
        return Classifier.from_pretrained(name, device=device, thresholds=thresholds)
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


def _configuration(name: str) -> Any:
    with _loading(name):
        return transformers.AutoConfig.from_pretrained(name)


def _loading(name: str) -> contextlib.AbstractContextManager[None]:
    return loading(f"cannot load {name}; give a Hugging Face model's name or folder")
