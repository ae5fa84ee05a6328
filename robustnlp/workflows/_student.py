"""The model that is trained: a classifier of our own, which can be changed without changing the caller's."""

import copy
import os
from collections.abc import Iterable
from typing import Any, Literal

from robustnlp._devices import choose_device
from robustnlp._texts import as_list
from robustnlp.data._labels import are_label_sets
from robustnlp.models._classifier import Classifier, Thresholds, scorer_of
from robustnlp.models._settings import UNKNOWN_RATE
from robustnlp.models.serving._model_folder import read_settings
from robustnlp.workflows import _base_model

# In tokens. None is a classifier's own or, for a named model, up to 512; "whole" sets no new limit at all.
Length = int | Literal["whole"] | None

_USUAL_THRESHOLD = 0.5


def for_labels(
    model: Any,
    labels: list[Any] | None,
    classes: Iterable[str] | None,
    thresholds: Thresholds | None,
    max_length: Length,
    device: str | None,
) -> Classifier:
    """A copy of a classifier, or the named model with a head for the classes of the training `labels`."""
    names = None if classes is None else as_list(classes, "classes")
    if isinstance(model, Classifier):
        return _copy_of(model, names, thresholds, max_length, device)
    assert labels is not None
    name, multi_label = name_of(model, "model"), thresholds is not None or are_label_sets(labels)
    names = names or (_base_model.label_set_names if multi_label else _base_model.class_names)(name, labels)
    return with_head(name, names, multi_label, thresholds, max_length, device)


def _copy_of(
    model: Classifier,
    classes: list[str] | None,
    thresholds: Thresholds | None,
    max_length: Length,
    device: str | None,
) -> Classifier:
    scorer = scorer_of(model)
    if model.window is not None:
        raise ValueError("training reads whole texts: train the model without window=, and then add that")
    if (
        scorer.backend.tokenizer is None
        or len(scorer.backend.classes or ()) < 2
        or scorer.model.config.problem_type == "regression"
    ):
        raise ValueError(
            "this trains a Hugging Face classifier with two outputs or more: for any other model, use an adversary in "
            "your own loop"
        )
    network, tokenizer = copy.deepcopy(scorer.model).float(), copy.deepcopy(scorer.backend.tokenizer)
    _base_model.allow_padding(network, tokenizer)
    network = network if device is None else network.to(choose_device(device))
    length = scorer.backend.max_length
    if max_length is not None and max_length != "whole":
        length = _base_model.length_limit(network, tokenizer, max_length)
    thresholds = model.thresholds if thresholds is None else thresholds
    if thresholds is not None:
        # Left unset, transformers would guess it from the first batch.
        network.config.problem_type = network.config.problem_type or _base_model.MULTI_LABEL
    names, cutoff = classes or model.classes, scorer.rule.cutoff
    return Classifier(
        network,
        tokenizer,
        encoder=model.encoder,
        classes=names,
        max_length=length,
        tolerance=scorer.tolerance,
        thresholds=thresholds,
        cutoff=model.cutoff,
        flag=None if cutoff is None else list(names or ())[cutoff.flag],
    )


def with_head(
    name: str,
    classes: list[str],
    multi_label: bool,
    thresholds: Thresholds | None,
    max_length: Length,
    device: str | None,
) -> Classifier:
    """A pretrained model with a head for these classes. A saved decision rule is kept if it is for the same ones."""
    network, tokenizer = _base_model.load_for_training(name, classes, multi_label)
    length = None if max_length == "whole" else _base_model.length_limit(network, tokenizer, max_length)
    saved = read_settings(name)
    rule: dict[str, Any] = {}
    if multi_label:
        own = saved.get("thresholds") if _base_model.head_classes(name) == classes else None
        rule = {"thresholds": (own or _USUAL_THRESHOLD) if thresholds is None else thresholds}
    elif saved.get("cutoff") is not None and saved.get("flag") in classes:
        rule = {key: saved[key] for key in ("cutoff", "flag")}
    return Classifier(network.to(choose_device(device)), tokenizer, max_length=length, **rule)


def cutoff_rate(model: Any) -> float | None:
    """The false-positive rate that the model's cutoff was chosen for, if that is known."""
    if isinstance(model, Classifier):
        rate = scorer_of(model).settings.false_positive_rate
    else:
        rate = read_settings(name_of(model, "model")).get("false_positive_rate")
    return None if rate == UNKNOWN_RATE else rate


def name_of(model: Any, role: str) -> str:
    if not isinstance(model, str | os.PathLike):
        raise ValueError(
            f"{role} must be a name, a folder or a Classifier(model, tokenizer), not a {type(model).__name__}"
        )
    return os.fspath(model)
