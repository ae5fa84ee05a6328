"""The classifier."""

import copy
import dataclasses
import math
import numbers
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from robustnlp._files import PathLike
from robustnlp._texts import as_batch, as_list, as_whole_number
from robustnlp.encoding._encoder import Encoder, as_encoder
from robustnlp.models._backend import Backend, FunctionBackend, Scores
from robustnlp.models._decision import Rule, as_thresholds, transformer_rule
from robustnlp.models._scorer import Corrector, Scorer
from robustnlp.results._result import CertificationResult

Thresholds = float | Sequence[float] | Mapping[str, float]


class Classifier:
    """An encoder, a model and a decision rule as one object: what `certify` checks is what `predict` serves.

    Args:
        model: A Hugging Face sequence classifier, or any function from a list of texts (or of pairs) to an array of
            scores with a row for each and a column for each class.
        tokenizer: For a Hugging Face model. A defended one brings its own encoder.
        encoder: The defence. Without one, the model reads texts as they are.
        corrector: In place of an encoder, any function from a text to a text, such as a spell checker. The classifier
            can then be attacked, but neither certified nor saved.
        thresholds: Required for a multi-label or one-logit model: one number, or one for each output. They apply to a
            function's scores as it returns them, and to the sigmoid of a Hugging Face model's logits (or to a
            regression model's values).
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
        classes: Iterable[str] | None = None,
        max_length: int | None = None,
        batch_size: int | None = None,
        tolerance: float | None = None,
    ) -> None:
        tokenizer, encoder = _separated(tokenizer, _checked_encoder(encoder))
        corrector = _checked_corrector(corrector, encoder is not None)
        if tolerance is not None and not (isinstance(tolerance, numbers.Real) and 0 <= float(tolerance) < math.inf):
            raise ValueError(f"tolerance must be a finite number, 0 or more, not {tolerance!r}")
        backend = _backend_for(model, tokenizer, max_length, batch_size)
        names = _class_names(classes, backend.classes)
        outputs = names if backend.classes is None or len(backend.classes) > 1 else backend.classes
        self._thresholds = None if thresholds is None else as_thresholds(thresholds, outputs)
        rule = Rule(self._thresholds) if tokenizer is None else transformer_rule(model.config, self._thresholds)
        self._scorer = Scorer(model, backend, rule, names, tolerance, encoder, corrector)
        self._defended_tokenizer: Any = None
        self._certificate: CertificationResult | None = None

    @classmethod
    def from_pretrained(cls, name: PathLike, *, device: str | None = None, **options: Any) -> Self:
        """Load a Hugging Face model, by name or from a folder, in float32, on `device` or a GPU if there is one.

        The other arguments are the constructor's, `encoder` above all. A defended folder brings its own encoder, and
        one that `save` wrote brings its other settings too, as defaults.
        """
        from robustnlp.models.serving._model_folder import load

        model, tokenizer, saved = load(name, device)
        given = {key: value for key, value in options.items() if value is not None or key not in saved}
        if saved and given.get("max_length") is not None:
            # The tokenizer holds the cut that was chosen before, which is no limit of the model's.
            tokenizer.model_max_length = as_whole_number(given["max_length"], "max_length", 1)
        return cls(model, tokenizer, **saved | given)

    def save(self, folder: PathLike) -> None:
        """Write a folder that `from_pretrained` restores, and that `pipeline` loads after ``import robustnlp.hf``.

        It replaces a model and a tokenizer that are there, and leaves other files alone. If it fails, nothing changes.
        """
        if self._scorer.backend.tokenizer is None or self._scorer.classes is None:
            raise ValueError(
                "a classifier made from a function cannot be saved, as a folder holds no code of yours: save the "
                "encoder with encoder.save(path), and rebuild it with Classifier(function, encoder=Encoder.load(path))"
            )
        if self._scorer.corrector is not None:
            raise ValueError("a folder cannot hold a corrector: save the classifier without it")
        from robustnlp.models.serving._model_folder import save

        save(
            folder,
            self._scorer.model,
            self._tokenizer_to_serve(),
            self._scorer.classes,
            self._thresholds,
            self._scorer.tolerance,
        )

    def with_encoder(self, encoder: Encoder | None) -> Self:
        """The same model and settings behind another encoder or, with None, undefended."""
        _checked_corrector(self._scorer.corrector, encoder is not None)
        classifier = copy.copy(self)
        classifier._scorer = dataclasses.replace(self._scorer, encoder=_checked_encoder(encoder))
        classifier._defended_tokenizer = classifier._certificate = None
        return classifier

    @property
    def model(self) -> Any:
        return self._scorer.model

    @property
    def tokenizer(self) -> Any:
        """With an encoder, a defended copy that cuts at `max_length`, so `model` gets the ids that were certified."""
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

    def scores(self, texts: Iterable[Any]) -> Scores:
        """The model's scores (a Hugging Face model's logits), with a row for each text or pair."""
        return self._scorer.scores(as_batch(texts))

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
    from robustnlp.models.serving._defended import separated

    plain, own = separated(tokenizer)
    if own is not None and encoder is not None:
        raise ValueError(
            "the model's tokenizer is defended, and brings its own encoder: leave out encoder= (--encoder), or "
            "replace it afterwards with classifier.with_encoder"
        )
    return plain, own or encoder


def _backend_for(model: Any, tokenizer: Any, max_length: int | None, batch_size: int | None) -> Backend:
    batch_size = None if batch_size is None else as_whole_number(batch_size, "batch_size", 1)
    if tokenizer is not None:
        from robustnlp.models._transformer import TransformerBackend

        max_length = None if max_length is None else as_whole_number(max_length, "max_length", 1)
        return TransformerBackend(model, tokenizer, max_length, batch_size)
    if hasattr(model, "save_pretrained"):
        raise ValueError(
            "a Hugging Face model needs its tokenizer: Classifier(model, tokenizer), also for a pipeline's"
        )
    if not callable(model):
        raise ValueError(f"model must be callable, not {model!r:.60}: load one by name with Classifier.from_pretrained")
    if max_length is not None:
        raise ValueError("max_length is for a Hugging Face model: a function does its own truncation")
    return FunctionBackend(model, batch_size)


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
