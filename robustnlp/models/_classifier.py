"""The classifier."""

import copy
import dataclasses
import math
import numbers
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from robustnlp._files import PathLike
from robustnlp._quiet import needing_packages
from robustnlp._texts import as_batch, as_list, as_whole_number
from robustnlp.data._labels import match_truths
from robustnlp.encoding._encoder import Encoder, as_encoder, stages_of
from robustnlp.encoding._losses import warn_of_lost_words
from robustnlp.models._backend import Backend, Estimator, FunctionBackend, Scores
from robustnlp.models._decision import (
    Cutoff,
    Rule,
    as_cutoff,
    as_probability,
    as_thresholds,
    cutoff_for_rate,
    transformer_rule,
)
from robustnlp.models._scorer import Corrector, Scorer
from robustnlp.models._windows import Windows
from robustnlp.models.votes._vote_file import holds_votes
from robustnlp.results._result import CertificationResult

Thresholds = float | Sequence[float] | Mapping[str, float]


class Classifier:
    """An encoder, a model and a decision rule as one object: what `certify` checks is what `predict` serves.

    It never changes the model or the tokenizer, and any number of threads may use it at once.

    Args:
        model: A Hugging Face sequence classifier, a fitted scikit-learn pipeline, or any function from a list of texts
            (or of pairs) to an array of scores with a row for each and a column for each class.
        tokenizer: For a Hugging Face model. A defended one brings its own encoder.
        encoder: The defence. Without one, the model reads texts as they are.
        corrector: In place of an encoder, any function from a text to a text, such as a spell checker. The classifier
            can then be attacked, but neither certified nor saved.
        thresholds: Required for a multi-label or one-logit model: one number, or one for each output. They apply to a
            function's scores as it returns them, and to the sigmoid of a Hugging Face model's logits (or to a
            regression model's values).
        cutoff: Answer `flag` from this probability up, and otherwise the best of the other classes. A function
            must then return probabilities.
        flag: The class that `cutoff` and ``combine="max"`` are for, by name or index. Of two, by default the second.
        window: Read every text in windows of at most this many words, such as 32, so that none of a long one is cut
            off, and each window can be certified apart. Pairs are then refused.
        combine: With `window`. By default ``"mean"``: the text's scores are the mean of its windows'. With ``"max"``,
            one window that decides for `flag` flags the text, and if none does the other classes go by their means.
        classes: The classes' names, in the model's order. By default, those of a Hugging Face model's configuration.
        max_length: Where a Hugging Face model's input is cut, in tokens. By default, at the most that it can read.
        batch_size: The most texts in one call of the model.
        tolerance: The least margin that `certify` trusts. By default 1e-4, or 0.25 in reduced precision.
    """

    def __init__(
        self,
        model: Any,
        tokenizer: Any = None,
        *,
        encoder: Encoder | None = None,
        corrector: Corrector | None = None,
        thresholds: Thresholds | None = None,
        cutoff: float | None = None,
        flag: str | int | None = None,
        window: int | None = None,
        combine: Literal["mean", "max"] | None = None,
        classes: Iterable[str] | None = None,
        max_length: int | None = None,
        batch_size: int | None = None,
        tolerance: float | None = None,
    ) -> None:
        tokenizer, encoder = _separated(tokenizer, _checked_encoder(encoder))
        corrector = _checked_corrector(corrector, encoder is not None)
        if tolerance is not None and not (isinstance(tolerance, numbers.Real) and 0 <= float(tolerance) < math.inf):
            raise ValueError(f"tolerance must be a finite number, 0 or more, not {tolerance!r}")
        backend = _backend_for(model, tokenizer, max_length, batch_size, thresholds is None and cutoff is None)
        names = _class_names(classes, backend.classes)
        outputs = names if backend.classes is None or len(backend.classes) > 1 else backend.classes
        self._thresholds = None if thresholds is None else as_thresholds(thresholds, outputs)
        if cutoff is not None:
            rule = _cutoff_rule(backend, model, self._thresholds, as_cutoff(cutoff, flag, names, backend.gives_logits))
        elif flag is not None and combine != "max":
            raise ValueError(
                'flag (--flag) names the class that a cutoff or combine="max" is for: give cutoff= (--cutoff) too, or '
                "that (--combine max)"
            )
        else:
            rule = Rule(self._thresholds) if tokenizer is None else transformer_rule(model.config, self._thresholds)
        windows = Windows.of(window, combine, flag, names, rule)
        self._scorer = Scorer(model, backend, rule, names, tolerance, encoder, corrector, windows)
        self._defended_tokenizer: Any = None
        self._certificate: CertificationResult | None = None

    @classmethod
    def from_pretrained(cls, name: PathLike, *, device: str | None = None, **options: Any) -> Self:
        """Load a Hugging Face model, by name or from a folder, in float32, on `device` or a CUDA GPU if there is one.

        The other arguments are the constructor's, `encoder` above all. A defended folder brings its own encoder, and
        one that `save` wrote brings its other settings too, as defaults.
        """
        if holds_votes(name):
            raise ValueError(f"{name} holds votes, not a Hugging Face model: open it with VoteClassifier.load")
        with needing_packages("Classifier.from_pretrained"):
            from robustnlp.models.serving._model_folder import load

        model, tokenizer, saved = load(name, device)
        given = {key: value for key, value in options.items() if value is not None or key not in saved}
        if given.get("cutoff") is not None:
            saved.pop("thresholds", None)
        elif given.get("thresholds") is not None:
            saved |= {"cutoff": None, "flag": None}
        if given.get("combine") == "mean" and (saved | given).get("cutoff") is None:
            saved.pop("flag", None)
        if saved.get("flag") is not None and given.get("classes") is not None:  # The classes get other names.
            given["classes"] = names = as_list(given["classes"], "classes")
            old = saved["classes"] or [model.config.id2label[index] for index in range(model.config.num_labels)]
            saved["flag"] = dict(zip(old, map(str, names), strict=False)).get(saved["flag"], saved["flag"])
        if saved and given.get("max_length") is not None:
            # The tokenizer holds the cut that was chosen before, which is no limit of the model's.
            tokenizer.model_max_length = as_whole_number(given["max_length"], "max_length", 1)
        return cls(model, tokenizer, **saved | given)

    def save(self, folder: PathLike) -> None:
        """Write a folder that `from_pretrained` restores, and that `pipeline` loads after ``import robustnlp.hf``.

        It replaces a model and a tokenizer that are there, and leaves other files alone. If it fails, nothing changes.
        It warns if a pipeline could answer differently from `predict`. A pipeline knows nothing of windows, so a folder
        with those opens only with `from_pretrained`.
        """
        if self._scorer.backend.tokenizer is None:
            raise ValueError(
                "a classifier made from a function cannot be saved, as a folder holds no code of yours: save the "
                "encoder with encoder.save(path), and rebuild it with Classifier(function, encoder=Encoder.load(path))"
            )
        if self._scorer.corrector is not None:
            raise ValueError("a folder cannot hold a corrector: save the classifier without it")
        from robustnlp.models.serving._model_folder import save
        from robustnlp.models.serving._pipeline_check import loading_doubts, pipeline_doubts

        tokenizer = self._tokenizer_to_serve()
        doubts = pipeline_doubts(self._scorer)
        save(folder, self._scorer, tokenizer, self._thresholds)
        for doubt in doubts + loading_doubts(self._scorer, folder):
            warnings.warn(doubt, stacklevel=2)

    def with_encoder(self, encoder: Encoder | None) -> Self:
        """The same model and settings behind another encoder or, with None, undefended."""
        _checked_corrector(self._scorer.corrector, encoder is not None)
        return self._with(encoder=_checked_encoder(encoder))

    def with_false_positive_rate(
        self, rate: float, texts: Iterable[Any], labels: Iterable[Any] | None = None, *, flag: str | int | None = None
    ) -> Self:
        """The same classifier with the lowest `cutoff` that flags at most this share of new harmless texts, on average.

        Args:
            rate: Such as 0.01.
            texts: Texts that the model was not trained on, and that you will not report on.
            labels: Those of the flagged class are passed over. Without labels, every text must be harmless.
            flag: The class to flag. By default the classifier's own or, of two, the second.
        """
        rate, inputs, scorer = as_probability(rate, "the false-positive rate"), as_batch(texts), self._scorer
        if not inputs:
            raise ValueError("there are no texts to choose a cutoff on")
        flag = self.flag if flag is None else flag
        cutoff = as_cutoff(0.5, flag, scorer.classes, scorer.backend.gives_logits)
        if self.combine == "max" and cutoff.flag != scorer.flag:
            raise ValueError(f"the windows flag {self.flag!r}, and a cutoff must be for that class: leave flag= out")
        # With a cutoff, windows are combined by their chances, in a way that is the same at every cutoff.
        scores = dataclasses.replace(scorer, rule=Rule(None, cutoff)).scores(inputs)
        # A one-logit model's threshold is a cutoff by another name, and is replaced.
        _cutoff_rule(scorer.backend, scorer.model, self._thresholds if scores.shape[1] > 1 else None, cutoff)
        chances = cutoff.chances(scores)
        if labels is not None:
            classes = scorer.classes or tuple(map(str, range(max(2, scores.shape[1]))))
            chances = chances[[truth != (cutoff.flag,) for truth in match_truths(labels, len(inputs), classes, False)]]
        classifier = self._with(rule=Rule(None, cutoff._replace(probability=cutoff_for_rate(chances, rate))))
        classifier._thresholds = None
        return classifier

    @property
    def model(self) -> Any:
        """The model or, while a Hugging Face model is in training mode, a twin with its weights and no dropout."""
        if self._scorer.backend.tokenizer is None:
            return self._scorer.model
        from robustnlp.models._twin import ready_to_serve

        return ready_to_serve(self._scorer.model)

    @property
    def tokenizer(self) -> Any:
        """With an encoder, a defended copy that cuts at `max_length`, so `model` gets the ids that were certified."""
        if self._scorer.backend.tokenizer is not None and self.window is not None:
            warnings.warn(
                "a tokenizer knows nothing of the classifier's windows, so with it the model gives other answers than "
                "the certified ones: serve classifier.predict",
                stacklevel=2,
            )
        if self._scorer.backend.tokenizer is None or self._scorer.encoder is None:
            return self._scorer.backend.tokenizer
        if self._defended_tokenizer is None:
            self._defended_tokenizer = self._tokenizer_to_serve()
        return self._defended_tokenizer

    @property
    def encoder(self) -> Encoder | None:
        return self._scorer.encoder

    @property
    def certificate(self) -> CertificationResult | None:
        """What `harden` found on its held-out texts. None for a classifier that was made in any other way."""
        return self._certificate

    @property
    def classes(self) -> tuple[str, ...] | None:
        """The classes' names, by index. None for a function whose classes were not named."""
        return self._scorer.classes

    @property
    def thresholds(self) -> tuple[float, ...] | None:
        return self._thresholds

    @property
    def cutoff(self) -> float | None:
        return None if (cutoff := self._scorer.rule.cutoff) is None else cutoff.probability

    @property
    def flag(self) -> str | int | None:
        """The class that `cutoff` or ``combine="max"`` is for: its name or, if the classes have none, its index."""
        flag = self._scorer.flag
        return flag if flag is None or self.classes is None else self.classes[flag]

    @property
    def window(self) -> int | None:
        return None if (windows := self._scorer.windows) is None else windows.words

    @property
    def combine(self) -> str | None:
        return None if (windows := self._scorer.windows) is None else windows.combine

    def scores(self, texts: Iterable[Any]) -> Scores:
        """The model's scores (a Hugging Face model's logits), with a row for each text or pair."""
        scorer, inputs = self._scorer, as_batch(texts)
        if scorer.encoder is not None:
            warn_of_lost_words(scorer, stages_of(scorer.encoder), inputs, scorer.backend.unknown_token)
        return scorer.scores(inputs)

    def predict(self, texts: Iterable[Any]) -> NDArray[np.int64]:
        """Each text's class index or, from a multi-label model, a row of 0 and 1. Scores with a NaN give -1."""
        scores = self.scores(texts)
        if not len(scores):
            return np.empty(scores.shape if self._thresholds and scores.shape[1] > 1 else 0, dtype=np.int64)
        decisions, _ = self._scorer.decide(scores)
        return decisions[:, 0] if decisions.shape[1] == 1 else decisions

    def __repr__(self) -> str:
        defence = self._scorer.defence if self._scorer.encoder is None else repr(self._scorer.encoder)
        return f"<Classifier: {self._scorer.name}, {'undefended' if defence is None else f'behind {defence}'}>"

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_scorer" not in state:  # A pickle from release 5a13cd1.
            fields = ("_model", "_backend", "_rule", "_classes", "_tolerance", "_encoder", "_corrector")
            state["_scorer"] = Scorer(*map(state.pop, fields))
        vars(self).update(state)

    def _with(self, **changes: Any) -> Self:
        classifier = copy.copy(self)
        classifier._scorer = dataclasses.replace(self._scorer, **changes)
        classifier._defended_tokenizer = classifier._certificate = None
        return classifier

    def _tokenizer_to_serve(self) -> Any:
        from robustnlp.models.serving._defended import defend
        from robustnlp.models.serving._model_folder import plain_to_save

        backend = self._scorer.backend
        tokenizer = (
            plain_to_save(backend.tokenizer) if self.encoder is None else defend(backend.tokenizer, self.encoder)
        )
        tokenizer.model_max_length = backend.max_length or tokenizer.model_max_length
        return tokenizer


def scorer_of(classifier: Classifier) -> Scorer:
    return classifier._scorer


def attach_certificate(classifier: Classifier, certificate: CertificationResult) -> None:
    classifier._certificate = certificate


def _checked_corrector(corrector: Any, has_encoder: bool) -> Corrector | None:
    if corrector is None:
        return None
    if not callable(corrector):
        raise ValueError(f"corrector must be a function from a text to a text, not {corrector!r:.60}")
    if has_encoder:
        raise ValueError(
            "a classifier takes an encoder or a corrector, not both, as a certificate would not cover the corrector"
        )
    function: Corrector = corrector
    return function


def _checked_encoder(encoder: Any) -> Encoder | None:
    return None if encoder is None else as_encoder(encoder)


def _separated(tokenizer: Any, encoder: Encoder | None) -> tuple[Any, Encoder | None]:
    """A plain tokenizer and the one encoder: certification tokenizes texts that are encoded already."""
    if tokenizer is None:
        return None, encoder
    with needing_packages("a classifier with a tokenizer"):
        from robustnlp.models.serving._defended import separated

    plain, own = separated(tokenizer)
    if own is not None and encoder is not None:
        raise ValueError(
            "the model's tokenizer is defended, and brings its own encoder: leave out encoder= (--encoder), or "
            "replace it afterwards with classifier.with_encoder"
        )
    return plain, own or encoder


def _backend_for(
    model: Any, tokenizer: Any, max_length: int | None, batch_size: int | None, takes_highest: bool
) -> Backend:
    batch_size = None if batch_size is None else as_whole_number(batch_size, "batch_size", 1)
    if tokenizer is not None:
        from robustnlp.models._transformer import TransformerBackend

        max_length = None if max_length is None else as_whole_number(max_length, "max_length", 1)
        return TransformerBackend(model, tokenizer, max_length, batch_size)
    if hasattr(model, "save_pretrained"):
        raise ValueError(
            "a Hugging Face model needs its tokenizer: Classifier(model, tokenizer), also for a pipeline's"
        )
    is_estimator = not callable(model) and hasattr(model, "fit") and hasattr(model, "predict")
    if not (callable(model) or is_estimator):
        raise ValueError(f"model must be callable, not {model!r:.60}: load one by name with Classifier.from_pretrained")
    if max_length is not None:
        raise ValueError("max_length is for a Hugging Face model: a function does its own truncation")
    if not is_estimator:
        return FunctionBackend(model, batch_size)
    backend = FunctionBackend(estimator := Estimator(model, checks_decisions=takes_highest), batch_size)
    backend.classes, backend.gives_logits = tuple(map(str, model.classes_)), estimator.gives_margins
    return backend


def _cutoff_rule(backend: Backend, model: Any, thresholds: tuple[float, ...] | None, cutoff: Cutoff) -> Rule:
    problem = None if backend.tokenizer is None else model.config.problem_type
    has_several = problem == "multi_label_classification" and model.config.num_labels > 1
    if thresholds is not None or has_several or problem == "regression":
        raise ValueError(
            "a cutoff is for a model that chooses one class, and thresholds are for a multi-label or regression "
            "model: give only the one that fits"
        )
    return Rule(None, cutoff)


def _class_names(given: Iterable[str] | None, outputs: tuple[str, ...] | None) -> tuple[str, ...] | None:
    if outputs is not None and len(outputs) == 1:
        outputs = ("LABEL_0", "LABEL_1") if outputs == ("LABEL_0",) else (f"not {outputs[0]}", outputs[0])
    if given is None:
        return outputs
    names = tuple(map(str, as_list(given, "classes")))
    if len(set(names)) != len(names) or len(names) < 2 or (outputs is not None and len(names) != len(outputs)):
        count = "two or more" if outputs is None else len(outputs)
        raise ValueError(f"classes must be {count} different names, in the model's order, not {list(names)}")
    return names
