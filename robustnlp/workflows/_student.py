"""The model that `harden` trains: a classifier of our own, which can be changed without changing the caller's."""

import copy
import os
from typing import Any

from robustnlp._devices import choose_device
from robustnlp.models._classifier import Classifier, Thresholds, scorer_of
from robustnlp.models.serving._model_folder import read_settings
from robustnlp.workflows import _base_model

_USUAL_THRESHOLD = 0.5


def copy_of(
    model: Classifier,
    classes: list[str] | None,
    thresholds: Thresholds | None,
    max_length: int | None,
    device: str | None,
) -> Classifier:
    scorer = scorer_of(model)
    if (
        scorer.backend.tokenizer is None
        or len(scorer.backend.classes or ()) < 2
        or scorer.model.config.problem_type == "regression"
    ):
        raise ValueError(
            "harden trains a Hugging Face classifier with two outputs or more: for any other model, use WorstCase in "
            "your own loop"
        )
    network, tokenizer = copy.deepcopy(scorer.model).float(), copy.deepcopy(scorer.backend.tokenizer)
    _base_model.allow_padding(network, tokenizer)
    network = network if device is None else network.to(choose_device(device))
    own_length = scorer.backend.max_length
    max_length = own_length if max_length is None else _base_model.length_limit(network, tokenizer, max_length)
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
        max_length=max_length,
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
    max_length: int | None,
    device: str | None,
) -> Classifier:
    """A pretrained model with a head for these classes. A saved decision rule is kept if it is for the same ones."""
    network, tokenizer = _base_model.load_for_training(name, classes, multi_label)
    length = _base_model.length_limit(network, tokenizer, max_length)
    saved = read_settings(name)
    rule: dict[str, Any] = {}
    if multi_label:
        own = saved.get("thresholds") if _base_model.head_classes(name) == classes else None
        rule = {"thresholds": (own or _USUAL_THRESHOLD) if thresholds is None else thresholds}
    elif saved.get("flag") in classes:
        rule = {key: saved[key] for key in ("cutoff", "flag")}
    return Classifier(network.to(choose_device(device)), tokenizer, max_length=length, **rule)


def name_of(model: Any, role: str) -> str:
    if not isinstance(model, str | os.PathLike):
        raise ValueError(
            f"{role} must be a name, a folder or a Classifier(model, tokenizer), not a {type(model).__name__}"
        )
    return os.fspath(model)
