"""The model that a guard is built around, and which of the user's rows it should flag."""

import contextlib
import dataclasses
import math
import os
from typing import Any, Self

import msgspec

from robustnlp._texts import Input
from robustnlp.data._labels import are_label_sets, class_indices, infer_classes, match_truths
from robustnlp.encoding._encoder import Encoder
from robustnlp.models._backend import MULTI_LABEL, REGRESSION, Backend, Scores
from robustnlp.models._classifier import Classifier, backend_for, scorer_of
from robustnlp.models._settings import Settings, class_names
from robustnlp.models.guard._one_choice import OneChoice
from robustnlp.models.guard._views import Layout, Views
from robustnlp.models.serving._opening import Opened, open_model

_SUM_TOLERANCE = 0.05


def opened(model: Any) -> Opened:
    """Any model that `Guard.build` takes. Its settings need not give a decision rule."""
    if isinstance(model, Opened):
        return model
    if isinstance(model, str | os.PathLike):
        return open_model(model)
    if not isinstance(model, Classifier):
        return Opened(backend_for(model), None, Settings())
    scorer = scorer_of(model)
    if isinstance(scorer.backend, Views):
        raise ValueError("the model is a guard already: for another rate, call its with_false_positive_rate")
    if scorer.corrector is not None:
        raise ValueError("a guard cannot hold a corrector: give it the classifier without one")
    return Opened(scorer.backend, scorer.encoder, scorer.settings)


@dataclasses.dataclass(frozen=True)
class Subject:
    """A model, with the one class or output that is protected."""

    backend: Backend
    encoder: Encoder | None
    settings: Settings
    names: tuple[str, ...]
    """The model's own classes."""
    layout: Layout

    @classmethod
    def of(cls, model: Any, protect: Any, sample: list[Input], labels: Any = None) -> Self:
        """The model is run on the `sample`. Two `labels` such as "clean" and "toxic" name a multi-label model's two."""
        backend, encoder, settings = opened(model)
        has_thresholds = settings.thresholds is not None or backend.problem_type in (MULTI_LABEL, REGRESSION)
        backend = backend.for_rule("thresholds" if has_thresholds else "cutoff")
        scores = backend.run(backend.requests(sample))
        is_multi_label = has_thresholds and scores.shape[1] > 1
        names = class_names(settings.classes, backend.classes) or tuple(map(str, range(max(2, scores.shape[1]))))
        if protect is None and (protect := settings.flag) is None:
            raise ValueError(f"a guard flags one class: name one of {list(names)} with protect= (--protect)")
        flag, *more = class_indices(protect, names, "protect")
        if more:
            raise ValueError("a guard flags one class: name only one with protect= (--protect), and build one for each")
        gives_logits = backend.gives_logits or not _are_probabilities(scores, is_multi_label)
        own: Any = (gives_logits, settings.window, settings.combine, settings.tolerance)
        if not is_multi_label:
            return cls(backend, encoder, settings, names, Layout(names, flag, None, *own))
        classes = _other_label(names[flag], labels) or f"not {names[flag]}", names[flag]
        return cls(backend, encoder, settings, names, Layout(classes, 1, flag, *own))

    def classifier(self) -> Classifier:
        """The model with its own decision rule, and two classes if it is multi-label. With no threshold, 0.5."""
        layout, settings = self.layout, self.settings
        if layout.output is None and (settings.rule_kind != "highest" or len(self.backend.classes or ()) != 1):
            options = msgspec.structs.asdict(settings)
            del options["false_positive_rate"]
            return Classifier(self.backend, encoder=self.encoder, **options)
        thresholds = settings.thresholds or (0.5,)
        threshold = thresholds[min(layout.output or 0, len(thresholds) - 1)]
        is_raw = layout.gives_logits and (not self.backend.gives_logits or self.backend.problem_type == REGRESSION)
        return Classifier(
            OneChoice(self.backend, layout.output, layout.gives_logits),
            encoder=self.encoder,
            cutoff=1 / (1 + math.exp(-threshold)) if is_raw else threshold,
            flag=layout.classes[1],
            classes=layout.classes,
            window=settings.window,
            tolerance=settings.tolerance,
        )

    def truths(self, labels: list[Any], count: int, flagged: Any = None) -> list[int]:
        """Each label's class among the guard's. `flagged` names the labels that stand for the protected one."""
        layout = self.layout
        if flagged is not None:
            if len(layout.classes) > 2:
                raise ValueError("flagged= (--flagged) is for two classes: give the labels the model's own names")
            flagged = [flagged] if isinstance(flagged, str | int) else list(flagged)
            found = tuple(infer_classes([*labels, *flagged]))
            wanted = class_indices(flagged, found, "flagged")
            return [layout.flag if own in wanted else 1 - layout.flag for own in _column(labels, count, found)]
        try:
            return _column(labels, count, layout.classes)
        except ValueError as error:
            if len(layout.classes) > 2 or len(labels) != count:
                raise
            cure = f"Or name the labels that stand for {layout.classes[layout.flag]!r} with flagged= (--flagged)"
            failure = ValueError(f"{error}. {cure}")
        if layout.output is None:
            raise failure
        try:
            return _column(labels, count, self.names, layout.output)
        except ValueError as error:
            raise (error if are_label_sets(labels) else failure) from None


def _column(labels: list[Any], count: int, classes: tuple[str, ...], output: int | None = None) -> list[int]:
    """Each label's class or, from sets of labels, a 0 or 1 for that output."""
    return [truth[output or 0] for truth in match_truths(labels, count, classes, output is not None) if truth]


def _other_label(protected: str, labels: Any) -> str | None:
    if labels is None or are_label_sets(labels):
        return None
    with contextlib.suppress(ValueError):
        others = [name for name in infer_classes(labels) if name.casefold() != protected.casefold()]
        if len(others) == 1:
            return others[0]
    return None


def _are_probabilities(scores: Scores, is_multi_label: bool) -> bool:
    """A function does not say. Views are compared by rank, so either answer gives a sound guard."""
    adds_up = is_multi_label or scores.shape[1] == 1 or (abs(scores.sum(axis=1) - 1) <= _SUM_TOLERANCE).all()
    return bool(adds_up and ((scores >= 0) & (scores <= 1)).all())
