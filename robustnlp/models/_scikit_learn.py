"""The backend for fitted scikit-learn classifiers and pipelines."""

import contextlib
import copy
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from robustnlp._texts import Input
from robustnlp.models._backend import MULTI_LABEL, FunctionBackend, RuleKind, Scores


def is_estimator(model: Any) -> bool:
    return not callable(model) and hasattr(model, "fit") and hasattr(model, "predict")


class ScikitLearnBackend(FunctionBackend):
    """Its highest score is the estimator's `predict`. Margins count as logits: a threshold of 0.5 is a margin of 0."""

    kind = "scikit-learn"

    def __init__(self, estimator: Any, batch_size: int | None) -> None:
        super().__init__(estimator, batch_size)
        _, last = _steps_of(estimator)
        if not hasattr(last, "classes_"):
            raise ValueError(f"the {type(estimator).__name__} has no classes: fit it first, as a classifier")
        scored = _parts_of(last)[0]
        self._has_margins = hasattr(scored, "decision_function")
        self._has_probabilities = hasattr(scored, "predict_proba")
        if not (self._has_margins or self._has_probabilities):
            raise ValueError(f"the {type(estimator).__name__} has neither predict_proba nor decision_function")
        self._is_multi_label = _is_multi_label(last)
        self.classes = tuple(map(str, range(len(last.classes_)) if isinstance(last.classes_, list) else last.classes_))
        self._suit("highest")

    @property
    def problem_type(self) -> str | None:
        return MULTI_LABEL if self._is_multi_label else None

    @property
    def has_vocabulary(self) -> bool:  # type: ignore[override]
        return bool(_vectorizers_of(self.model))

    def read_back(self, texts: Sequence[str]) -> list[str]:
        if not (vectorizers := _vectorizers_of(self.model)):
            return list(texts)
        return list(map(" ".join, zip(*(_known_terms(one, texts) for one in vectorizers), strict=True)))

    def for_rule(self, rule: RuleKind) -> Self:
        if rule == self._rule:
            return self
        backend = copy.copy(self)
        backend._suit(rule)
        return backend

    def with_margins_only(self) -> Self:
        """For a cutoff that was chosen on margins, though the model has probabilities."""
        backend = copy.copy(self)
        backend._has_probabilities, backend.gives_logits = False, True
        return backend

    def fingerprint(self) -> str:
        """Its settings, without the addresses that change from run to run."""
        return re.sub(r"\s+|at 0x\w+", "", repr(self.model))

    def _suit(self, rule: RuleKind) -> None:
        # A support vector machine's probabilities come from another fit than its decisions.
        settings: dict[str, Any] = getattr(_steps_of(self.model)[1], "get_params", dict)()
        is_svm = any(name.rpartition("__")[2] == "probability" and value is True for name, value in settings.items())
        self._rule = rule
        self.gives_logits = not self._has_probabilities or (rule == "highest" and is_svm and self._has_margins)

    @contextlib.contextmanager
    def _ready(self) -> Iterator[tuple[Callable[[list[Any]], Any], int]]:
        yield self._scores, self._batch_size

    def _scores(self, texts: list[Input]) -> Scores:
        (transformers, last), features = _steps_of(self.model), texts
        for step in transformers:
            features = step.transform(features)
        found = [
            part.decision_function(features) if self.gives_logits else part.predict_proba(features)
            for part in _parts_of(last)
        ]
        if isinstance(found[0], list) or _parts_of(last)[0] is not last:
            outputs = found[0] if isinstance(found[0], list) else found
            scores = np.stack(list(map(_score_of_yes, outputs, last.classes_)), axis=1)
        else:
            scores = np.array(found[0])
        if scores.ndim == 1:
            scores = np.stack([np.zeros_like(scores), scores], axis=1)
        if self._rule == "highest":
            _follow_choice(scores, np.asarray(last.predict(features)), np.asarray(last.classes_))
        elif (ties := scores == (0 if self.gives_logits else 0.5)).any() and self._is_multi_label:
            # A threshold says yes from its value up, and scikit-learn only above it.
            scores[ties] = np.nextafter(scores[ties], -np.inf)
        return scores


def _steps_of(model: Any) -> tuple[list[Any], Any]:
    """The steps that transform, and the classifier at the end, inside any pipelines and searches for settings."""
    model = getattr(model, "best_estimator_", model)
    if not hasattr(model, "steps"):
        return [], model
    *first, last = (step for _, step in model.steps)
    rest, classifier = _steps_of(last)
    # The others are "passthrough", or samplers that act only in training.
    return [step for step in first if hasattr(step, "transform")] + rest, classifier


def _vectorizers_of(model: Any) -> list[Any]:
    """Those that read the text, if only vectorizers with a vocabulary do. What another step drops cannot be seen."""
    first = _steps_of(model)[0][:1]
    readers = [step for one in first for _, step in getattr(one, "transformer_list", [("", one)])]
    return readers if all(hasattr(one, "vocabulary_") and hasattr(one, "build_analyzer") for one in readers) else []


def _known_terms(vectorizer: Any, texts: Sequence[str]) -> Iterator[str]:
    """Stop words count as known: the model reads them, and gives them no weight."""
    analyse, known, stop_words = vectorizer.build_analyzer(), vectorizer.vocabulary_, vectorizer.get_stop_words() or ()
    for text in texts:
        terms = [str(term) for term in analyse(text) if term in known]
        yield " ".join(terms + [word for word in re.findall(r"\w+", text.lower()) if word in stop_words])


def _parts_of(classifier: Any) -> list[Any]:
    """A `MultiOutputClassifier` has no `decision_function`, though its estimators may."""
    if type(classifier).__name__ == "MultiOutputClassifier":
        return list(classifier.estimators_)
    return [classifier]


def _is_multi_label(classifier: Any) -> bool:
    if isinstance(classifier.classes_, list):
        if any(len(classes) > 2 for classes in classifier.classes_):
            raise ValueError(
                f"an output of the {type(classifier).__name__} has more than two classes: give Classifier a function "
                "that returns the probabilities of one output"
            )
        return True
    has_sigmoids = getattr(classifier, "out_activation_", None) == "logistic" and classifier.n_outputs_ > 1
    binarizer = getattr(classifier, "label_binarizer_", None) or vars(classifier).get("_label_binarizer")
    return has_sigmoids or getattr(binarizer, "y_type_", "").startswith("multilabel")


def _score_of_yes(scores: Scores, classes: NDArray[Any]) -> Scores:
    """From the margins or the probabilities of one output. It has one class if it never changed in training."""
    if scores.ndim == 1:
        return scores
    return scores[:, 1] if len(classes) == 2 else scores[:, 0] * bool(classes[0])


def _follow_choice(scores: Scores, predicted: NDArray[Any], classes: NDArray[Any]) -> None:
    """An estimator breaks ties in its own way. Its choice is made to win, by too little to be certified."""
    if predicted.ndim > 1:
        raise ValueError("the estimator gives several labels for a text: give thresholds=, as 0.5")
    is_chosen, best = predicted[:, None] == classes, scores.max(axis=1)
    if is_chosen.sum() == len(scores):
        is_tie = scores[is_chosen] == best
        # An SVC of several classes counts votes, and its scores add a fraction to each count.
        can_move = is_tie | (_are_votes(scores) & (np.round(scores[is_chosen]) == np.round(best)))
        if can_move.all():
            scores[is_chosen] = np.where(scores.argmax(1) == is_chosen.argmax(1), best, np.nextafter(best, np.inf))
            return
    raise ValueError(
        "the estimator's predict does not always choose its highest score, so a certificate would not hold "
        "for it: if it has a threshold of its own, give that as cutoff=, and serve the Classifier"
    )


def _are_votes(scores: Scores) -> NDArray[np.bool_]:
    count = scores.shape[1]
    are_votes: NDArray[np.bool_] = (np.round(scores).sum(axis=1) == count * (count - 1) // 2) & (count > 2)
    return are_votes
