"""The classifier."""

import copy
import dataclasses
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from robustnlp._files import PathLike
from robustnlp._quiet import needing_packages
from robustnlp._texts import as_batch
from robustnlp.data._labels import match_truths
from robustnlp.encoding._encoder import Encoder, as_encoder
from robustnlp.models import _old_pickles
from robustnlp.models._backend import Backend, FunctionBackend, Scores, as_limits
from robustnlp.models._decision import as_flag, as_probability, cutoff_for_rate
from robustnlp.models._scikit_learn import ScikitLearnBackend, is_estimator
from robustnlp.models._scorer import Corrector, Scorer
from robustnlp.models._settings import UNKNOWN_RATE, Settings
from robustnlp.models.serving import _opening, _saving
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
        thresholds: Required for a multi-label or one-logit model: one number, or one for each output. They apply to
            the sigmoid of a Hugging Face model's logits or of a scikit-learn model's margins, and to any other scores
            as they are.
        cutoff: Answer `flag` from this probability up, and otherwise the best of the other classes. A function
            must then return probabilities.
        flag: The class that `cutoff` and ``combine="max"`` are for, by name or index. It may be left out
            only for two classes with no names, such as 0 and 1, and is then the second.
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
        # Scorer.of checks them, and gives them the types that are declared.
        given: Any = (classes, thresholds, cutoff, flag, window, combine, tolerance)
        backend = backend_for(model, tokenizer, max_length, batch_size)
        self._scorer = Scorer.of(backend, Settings(*given), encoder, corrector)
        self._defended_tokenizer: Any = None
        self._certificate: CertificationResult | None = None

    @classmethod
    def from_pretrained(cls, name: PathLike, *, device: str | None = None, **options: Any) -> Self:
        """Open what any classifier's `save` wrote, or a Hugging Face model by name or from a folder.

        A PyTorch model is loaded in float32, on `device` or a CUDA GPU if there is one. The other arguments are the
        constructor's, `encoder` above all. A folder brings its own encoder, and its other settings as defaults.
        """
        limits = as_limits(options.get("max_length"), options.get("batch_size"))
        found = _opening.open_any(name, _opening.Options(device, *limits))
        if not isinstance(found, _opening.Opened):
            whole: Self = found.from_pretrained(name, device=device, **options)
            return whole
        (backend, own_encoder, stored), options = found, options | {"max_length": None, "batch_size": None}
        if "false_positive_rate" in options:
            raise ValueError("a false-positive rate needs texts: call with_false_positive_rate on the classifier")
        encoder = _one_encoder(own_encoder, options.pop("encoder", None))
        given = {key: options.pop(key) for key in Settings.__struct_fields__ if key in options}
        arguments = msgspec.structs.asdict(stored.overruled(given, backend.classes))
        rate = arguments.pop("false_positive_rate")
        classifier = cls(backend, encoder=encoder, **arguments, **options)
        return classifier._with(settings=classifier._scorer.settings.replace(false_positive_rate=rate))

    def save(self, folder: PathLike) -> None:
        """Write a folder that `from_pretrained` restores. If it fails, nothing changes.

        It replaces a model that is there, and leaves other files alone. After ``import robustnlp.hf``, a `pipeline`
        loads a PyTorch model's folder too, unless it would give other answers, as it would under a cutoff.
        """
        scorer = self._scorer
        if scorer.corrector is not None:
            raise ValueError("a folder cannot hold a corrector: save the classifier without it")
        with _saving.replacing_model(folder) as staging:
            written = _saving.write_model(staging, scorer.backend, scorer.settings, scorer.encoder)
        _saving.warn_of(written)

    def to_onnx(
        self, int8: bool = False, *, texts: Iterable[Any] | None = None, labels: Iterable[Any] | None = None
    ) -> Self:
        """The same classifier on ONNX Runtime, which is faster on a processor, and is served without PyTorch.

        The export is checked against the model at several lengths, and is refused if its scores differ.

        Args:
            int8: Round the weights to 8 bits, for about twice the speed again. That is another model: certify it anew.
            texts, labels: With `int8`, a cutoff from `with_false_positive_rate` is chosen again, on these.
        """
        scorer, rate = self._scorer, self._scorer.settings.false_positive_rate
        is_another = int8 and not scorer.backend.is_int8
        if is_another and rate is not None and (texts is None or rate == UNKNOWN_RATE):
            cure = "give to_onnx the texts= to choose it again on"
            if rate == UNKNOWN_RATE:
                cure = f"call with_false_positive_rate, as the rate was not stored, and then {cure}"
            raise ValueError(
                "the cutoff was chosen for a false-positive rate, which would not hold in int8, as that is another "
                f"model: {cure}"
            )
        classifier = self._with(backend=scorer.backend.to_onnx(bool(int8)))
        if not is_another:
            classifier._certificate = self._certificate
        elif rate is not None and texts is not None:
            return classifier.with_false_positive_rate(rate, texts, labels)
        return classifier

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
            flag: The class to flag. It is needed unless the classifier has one, or has two classes with no names.
        """
        rate, inputs, scorer = as_probability(rate, "the false-positive rate"), as_batch(texts), self._scorer
        if not inputs:
            raise ValueError("there are no texts to choose a cutoff on")
        flag = self.flag if flag is None else flag
        if self.combine == "max" and as_flag(flag, scorer.classes, "a cutoff").column != scorer.flag:
            raise ValueError(f"the windows flag {self.flag!r}, and a cutoff must be for that class: leave flag= out")
        # With a cutoff, windows are combined by their chances, in a way that is the same at every cutoff.
        settings = scorer.settings.replace(thresholds=None, cutoff=0.5, flag=flag, false_positive_rate=rate)
        trial = Scorer.of(scorer.backend, settings, scorer.encoder, scorer.corrector)
        scores, cutoff = trial.scores(inputs), trial.rule.cutoff
        assert cutoff is not None
        # A one-logit model's threshold is a cutoff by another name, and is replaced. Any others are refused.
        if scores.shape[1] > 1:
            settings.replace(thresholds=self.thresholds).checked(trial.backend)
        chances = cutoff.chances(scores)
        if labels is not None:
            classes = scorer.classes or tuple(map(str, range(max(2, scores.shape[1]))))
            chances = chances[[truth != (cutoff.flag,) for truth in match_truths(labels, len(inputs), classes, False)]]
        chosen = settings.replace(cutoff=cutoff_for_rate(chances, rate))
        return self._with(**vars(Scorer.of(scorer.backend, chosen, scorer.encoder, scorer.corrector)))

    @property
    def model(self) -> Any:
        """The model or, while a Hugging Face model is in training mode, a twin with its weights and no dropout."""
        return self._scorer.backend.served_model()

    @property
    def tokenizer(self) -> Any:
        """With an encoder, a defended copy that cuts at `max_length`, so `model` gets the ids that were certified."""
        backend = self._scorer.backend
        if backend.tokenizer is not None and (self.window or self.cutoff):
            warnings.warn(
                f"a tokenizer knows nothing of the classifier's {'windows' if self.window else 'cutoff'}, so with it "
                "the model gives other answers than the certified ones: serve classifier.predict",
                stacklevel=2,
            )
        if self._scorer.encoder is None:
            return backend.tokenizer
        if self._defended_tokenizer is None:
            self._defended_tokenizer = backend.served_tokenizer(self._scorer.encoder)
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
        return self._scorer.settings.thresholds

    @property
    def cutoff(self) -> float | None:
        return self._scorer.settings.cutoff

    @property
    def flag(self) -> str | int | None:
        """The class that `cutoff` or ``combine="max"`` is for: its name or, if the classes have none, its index."""
        return self._scorer.settings.flag

    @property
    def window(self) -> int | None:
        return self._scorer.settings.window

    @property
    def combine(self) -> str | None:
        return self._scorer.settings.combine

    def scores(self, texts: Iterable[Any]) -> Scores:
        """The model's scores (a Hugging Face model's logits), with a row for each text or pair."""
        return self._scorer.scores(as_batch(texts))

    def predict(self, texts: Iterable[Any]) -> NDArray[np.int64]:
        """Each text's class index or, from a multi-label model, a row of 0 and 1. A score of NaN is an error."""
        scores = self.scores(texts)
        if not len(scores):
            return np.empty(scores.shape if self.thresholds and scores.shape[1] > 1 else 0, dtype=np.int64)
        decisions = self._scorer.served(scores)
        return decisions[:, 0] if decisions.shape[1] == 1 else decisions

    def __repr__(self) -> str:
        defence = self._scorer.defence if self._scorer.encoder is None else repr(self._scorer.encoder)
        return f"<Classifier: {self._scorer.name}, {'undefended' if defence is None else f'behind {defence}'}>"

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(_old_pickles.updated(state) if _old_pickles.is_old(state) else state)

    def _with(self, **changes: Any) -> Self:
        classifier = copy.copy(self)
        classifier._scorer = dataclasses.replace(self._scorer, **changes)
        classifier._defended_tokenizer = classifier._certificate = None
        return classifier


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
    return plain, _one_encoder(own, encoder)


def _one_encoder(own: Encoder | None, given: Encoder | None) -> Encoder | None:
    if own is not None and given is not None:
        raise ValueError(
            "the model is defended, and brings its own encoder: leave out encoder= (--encoder), or replace it "
            "afterwards with classifier.with_encoder"
        )
    return own or given


def backend_for(model: Any, tokenizer: Any = None, max_length: Any = None, batch_size: Any = None) -> Backend:
    """For any model that the constructor takes, with a plain tokenizer."""
    max_length, batch_size = as_limits(max_length, batch_size)
    if isinstance(model, Backend):
        if (tokenizer, max_length, batch_size) != (None, None, None):
            raise ValueError("a backend has its own tokenizer, max_length and batch_size: leave them out")
        return model
    if tokenizer is not None:
        from robustnlp.models._transformer import TransformerBackend

        return TransformerBackend(model, tokenizer, max_length, batch_size)
    if hasattr(model, "save_pretrained"):
        raise ValueError(
            "a Hugging Face model needs its tokenizer: Classifier(model, tokenizer), also for a pipeline's"
        )
    if not (callable(model) or is_estimator(model)):
        raise ValueError(f"model must be callable, not {model!r:.60}: load one by name with Classifier.from_pretrained")
    if max_length is not None:
        raise ValueError("max_length is for a Hugging Face model: a function does its own truncation")
    return (ScikitLearnBackend if is_estimator(model) else FunctionBackend)(model, batch_size)
