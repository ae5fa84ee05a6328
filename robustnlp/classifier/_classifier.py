"""The classifier."""

import copy
import math
import numbers
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from robustnlp._files import PathLike
from robustnlp._texts import Input, as_batch, as_list, as_whole_number
from robustnlp.classifier._backend import Backend, FunctionBackend, Scores
from robustnlp.classifier._corrector import Corrector, checked_corrector, corrected, describe
from robustnlp.classifier._decision import Rule, as_thresholds, transformer_rule
from robustnlp.encoding._encoder import Encoder, as_encoder
from robustnlp.results._certification import CertificationResult

Thresholds = float | Sequence[float] | Mapping[str, float]

# Texts are tokenized this many at a time, to bound memory.
_BLOCK = 8192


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
        tokenizer, self._encoder = _separated(tokenizer, _checked_encoder(encoder))
        self._corrector = checked_corrector(corrector, self._encoder is not None)
        self._defended_tokenizer: Any = None
        self._certificate: CertificationResult | None = None
        if tolerance is not None and not (isinstance(tolerance, numbers.Real) and 0 <= float(tolerance) < math.inf):
            raise ValueError(f"tolerance must be a finite number, 0 or more, not {tolerance!r}")
        self._model, self._tokenizer, self._tolerance = model, tokenizer, tolerance
        self._backend = _backend_for(model, tokenizer, max_length, batch_size)
        outputs = self._backend.classes
        self._classes = _class_names(classes, outputs)
        if outputs is None or len(outputs) > 1:
            outputs = self._classes
        self._thresholds = None if thresholds is None else as_thresholds(thresholds, outputs)
        self._rule = Rule(self._thresholds) if tokenizer is None else transformer_rule(model.config, self._thresholds)

    @classmethod
    def from_pretrained(cls, name: PathLike, *, device: str | None = None, **options: Any) -> Self:
        """Load a Hugging Face model, by name or from a folder, in float32, on `device` or a GPU if there is one.

        The other arguments are the constructor's, `encoder` above all. A defended folder brings its own encoder, and
        one that `save` wrote brings its other settings too, as defaults.
        """
        from robustnlp.classifier._pretrained import load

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
        if self._tokenizer is None or self._classes is None:
            raise ValueError(
                "a classifier made from a function cannot be saved, as a folder holds no code of yours: save the "
                "encoder with encoder.save(path), and rebuild it with Classifier(function, encoder=Encoder.load(path))"
            )
        if self._corrector is not None:
            raise ValueError("a folder cannot hold a corrector: save the classifier without it")
        from robustnlp.classifier._saving import save

        save(folder, self._model, self._tokenizer_to_serve(), self._classes, self._thresholds, self._tolerance)

    def with_encoder(self, encoder: Encoder | None) -> Self:
        """The same model and settings behind another encoder or, with None, undefended."""
        checked_corrector(self._corrector, encoder is not None)
        classifier = copy.copy(self)
        classifier._encoder, classifier._defended_tokenizer = _checked_encoder(encoder), None
        classifier._certificate = None
        return classifier

    @property
    def model(self) -> Any:
        return self._model

    @property
    def tokenizer(self) -> Any:
        """With an encoder, a defended copy that cuts at `max_length`, so `model` gets the ids that were certified."""
        if self._tokenizer is None or self._encoder is None:
            return self._tokenizer
        if self._defended_tokenizer is None:
            self._defended_tokenizer = self._tokenizer_to_serve()
        return self._defended_tokenizer

    @property
    def encoder(self) -> Encoder | None:
        return self._encoder

    @property
    def certificate(self) -> CertificationResult | None:
        """What `harden` found on its held-out texts. None for a classifier that was made in any other way."""
        return self._certificate

    @property
    def classes(self) -> tuple[str, ...] | None:
        """The classes' names, by index. None for a function whose classes were not named."""
        return self._classes

    @property
    def thresholds(self) -> tuple[float, ...] | None:
        return self._thresholds

    def scores(self, texts: Iterable[Any]) -> Scores:
        """The model's scores (a Hugging Face model's logits), with a row for each text or pair."""
        inputs = as_batch(texts)
        blocks = [
            self._run(self._backend.requests(self._encode(inputs[start : start + _BLOCK])))
            for start in range(0, len(inputs), _BLOCK)
        ]
        return np.concatenate(blocks) if blocks else np.empty((0, len(self._backend.classes or self._classes or ())))

    def predict(self, texts: Iterable[Any]) -> NDArray[np.int64]:
        """Each text's class index or, from a multi-label model, a row of 0 and 1. Scores with a NaN give -1."""
        scores = self.scores(texts)
        if not len(scores):
            return np.empty(scores.shape if self._thresholds and scores.shape[1] > 1 else 0, dtype=np.int64)
        decisions, _ = self._decide(scores)
        return decisions[:, 0] if decisions.shape[1] == 1 else decisions

    def __repr__(self) -> str:
        defence = self._defence if self._encoder is None else repr(self._encoder)
        return f"<Classifier: {self._name}, {'undefended' if defence is None else f'behind {defence}'}>"

    @property
    def _defence(self) -> str | None:
        if self._encoder is not None:
            return f"an encoder: {self._encoder._description} ({self._encoder.fingerprint[:8]})"
        return None if self._corrector is None else describe(self._corrector)

    @property
    def _name(self) -> str:
        name = getattr(self._model, "name_or_path", None) or getattr(self._model, "__name__", None)
        return str(name or type(self._model).__name__)

    @property
    def _least_margin(self) -> float:
        return self._backend.tolerance if self._tolerance is None else self._tolerance

    def _tokenizer_to_serve(self) -> Any:
        from robustnlp.classifier._defended import defend
        from robustnlp.classifier._saving import plain_to_save

        tokenizer = plain_to_save(self._tokenizer) if self._encoder is None else defend(self._tokenizer, self._encoder)
        tokenizer.model_max_length = getattr(self._backend, "max_length", None) or tokenizer.model_max_length
        return tokenizer

    def _encode(self, inputs: list[Input]) -> list[Input]:
        if self._encoder is None:
            return inputs if self._corrector is None else corrected(self._corrector, inputs)
        encoded: list[Input] = self._encoder._encode(inputs, self._backend.unknown_token)
        return encoded

    def _undecoded(self, item: Input) -> Input:
        # Certification starts here, and would pass the corrector by.
        if self._corrector is not None:
            raise ValueError("a classifier with a corrector cannot be certified: attack it, or use an encoder instead")
        if self._encoder is None:
            return item
        encoding: Input = self._encoder._undecoded([item], self._backend.unknown_token)[0]
        return encoding

    def _requests(self, encodings: Sequence[Input]) -> list[Hashable]:
        """What the model is given for encodings that are not yet decoded."""
        assert self._corrector is None
        if self._encoder is None:
            return self._backend.requests(encodings)
        return self._backend.requests(self._encoder._decode(encodings, self._backend.unknown_token))

    def _run(self, requests: Sequence[Any]) -> Scores:
        scores = self._backend.run(requests)
        if self._classes is not None and len(self._classes) != max(2, scores.shape[1]):
            raise ValueError(f"classes has {len(self._classes)} names, and the model has {max(2, scores.shape[1])}")
        return scores

    def _decide(self, scores: Scores) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
        return self._rule.decide(scores, self._least_margin)


def _checked_encoder(encoder: Any) -> Encoder | None:
    return None if encoder is None else as_encoder(encoder)


def _separated(tokenizer: Any, encoder: Encoder | None) -> tuple[Any, Encoder | None]:
    """A plain tokenizer and the one encoder: certification tokenizes texts that are encoded already."""
    if tokenizer is None:
        return None, encoder
    from robustnlp.classifier._defended import DefendedTokenizer

    if not isinstance(tokenizer, DefendedTokenizer):
        return tokenizer, encoder
    if encoder is not None:
        raise ValueError(
            "the model's tokenizer is defended, and brings its own encoder: leave out encoder= (--encoder), or "
            "replace it afterwards with classifier.with_encoder"
        )
    return tokenizer._without_encoder(), tokenizer.encoder


def _backend_for(model: Any, tokenizer: Any, max_length: int | None, batch_size: int | None) -> Backend:
    batch_size = None if batch_size is None else as_whole_number(batch_size, "batch_size", 1)
    if tokenizer is not None:
        from robustnlp.classifier._transformer import TransformerBackend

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
