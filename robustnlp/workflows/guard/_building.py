"""From a model and labelled rows to a guard's views, its cutoff and its figures."""

import dataclasses
import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple, Self, cast

import msgspec
import numpy as np

from robustnlp._texts import Input, as_batch, as_whole_number, spread
from robustnlp.data._labels import label_rows
from robustnlp.encoding._encoder import Encoder
from robustnlp.evaluation._certify import certify
from robustnlp.evaluation._doubts import RANDOM_WARNING, REPEATED_PROBES, probe
from robustnlp.evaluation._runner import Processes, progress_bar
from robustnlp.evaluation._verify import verify
from robustnlp.models._classifier import Classifier, scorer_of
from robustnlp.models._decision import as_probability, cutoff_for_rate
from robustnlp.models._scorer import Cache
from robustnlp.models.guard._scale import Scale
from robustnlp.models.guard._views import NAMES, Reading, Views, log_odds_of
from robustnlp.models.votes._piece_votes import PieceVotes
from robustnlp.models.votes._stretch_training import fit_stretch_votes
from robustnlp.results._guard_report import GuardReport, ViewFigures
from robustnlp.results._result import CertificationResult
from robustnlp.surfaces._languages import as_language
from robustnlp.surfaces._obfuscations import Obfuscations
from robustnlp.surfaces._padding import Padding
from robustnlp.workflows.guard._rows import Rows, divide
from robustnlp.workflows.guard._sharing import best_scales
from robustnlp.workflows.guard._subject import Subject

_SAMPLED_TEXTS = 32
_TEXTS_A_STEP = 512
_NOT_HELD_OUT = (
    "the cutoff was set on rows of the data that was given. If the model was trained on those, new texts will be "
    "flagged more often than was asked, and every figure is too good: give held_out= (--held-out) with other texts"
)
_MODEL_LABELLED = (
    "the texts are model-labelled, so recall is of what the model flags, and the rate comes on top of the model's own "
    "false positives"
)


class Request(NamedTuple):
    """The arguments of `Guard.build`, as a user gives them."""

    texts: Any
    labels: Any
    protect: Any
    false_positive_rate: Any
    held_out: Any = None
    language: Any = "en"
    seed: Any = 0
    flagged: Any = None
    progress: bool = False
    rows: Rows | None = None
    """For a caller that has divided the rows itself."""


@dataclasses.dataclass
class Building:
    """One guard in the making. The model is asked about each input only once."""

    request: Request
    rate: float
    texts: list[Input]
    truths: list[int]
    """A harmless text that has no label has -1."""
    rows: Rows
    views: Views
    cutoff: float
    final: Reading
    """Of the rows that are measured."""

    @classmethod
    def fitted(cls, model: Any, request: Request) -> Self:
        rate = as_probability(request.false_positive_rate, "false_positive_rate")
        language, seed = as_language(request.language), as_whole_number(request.seed, "seed", 0)
        own, (held_out, held_out_labels) = as_batch(request.texts), _held_out(request.held_out)
        texts = own + held_out
        if not own or any(isinstance(text, tuple) for text in texts):
            raise ValueError("a guard learns from single texts, and there are none, or there are pairs among them")
        labels = None if request.labels is None else label_rows(request.labels)
        subject = Subject.of(model, request.protect, spread(own, _SAMPLED_TEXTS), labels)
        bare = subject.classifier()
        if probe(Cache(scorer_of(bare)), spread(own, REPEATED_PROBES))[1]:
            raise ValueError(RANDOM_WARNING)

        def truths_of(some: list[Input], labels: Any) -> list[int]:
            if labels is not None:
                return subject.truths(label_rows(labels), len(some), request.flagged)
            steps = _in_steps("labelling the texts", some, request.progress)
            return [truth for step in steps for truth in bare.predict(step).tolist()]

        truths = truths_of(own, labels)
        is_traffic = held_out_labels is None and request.labels is not None
        truths += [-1] * len(held_out) if is_traffic else truths_of(held_out, held_out_labels)
        is_flagged = [truth == subject.layout.flag for truth in truths]
        rows = request.rows or divide(texts, is_flagged, len(own), rate, seed)

        def part(chosen: list[int]) -> tuple[list[Any], np.ndarray]:
            return [texts[row] for row in chosen], np.array([is_flagged[row] for row in chosen])

        encoder, votes = _learnt(*part(rows.training), language, rate, seed, request.progress)
        views = Views(subject.backend, subject.encoder, encoder, votes, subject.layout, remembered={})
        (tuning_texts, tuning_flags), (final_texts, final_flags) = part(rows.tuning), part(rows.final)
        steps = map(views.read, _in_steps("scoring held-out texts", tuning_texts + final_texts, request.progress))
        scores, others = map(np.concatenate, zip(*steps, strict=True))
        if np.isnan(scores).any():
            raise ValueError("the model's scores hold NaN for some of the texts: mend the model")
        scales = best_scales(scores[: len(tuning_texts)], tuning_flags, rate)
        final = Reading(scores[len(tuning_texts) :], others[len(tuning_texts) :])
        harmless = Reading(final.scores[~final_flags], final.others[~final_flags])
        views, cutoff = _calibrated(views, scales, harmless, rate)
        if request.labels is None and (excess := log_odds_of(cutoff) - log_odds_of(bare.cutoff or 0.5)) > 0:
            # What the model flags is no false positive here, so it keeps its own cutoff and the others keep theirs.
            lowered = scales[0].lowered(excess), scales[1].lowered(excess)
            views, cutoff = _calibrated(views, lowered, harmless, rate)
        return cls(request, rate, texts, truths, rows, views, cutoff, final)

    @property
    def served_views(self) -> Views:
        """Without the memory of the model's answers."""
        return dataclasses.replace(self.views, remembered=None)

    def measured(self, guard: Classifier) -> tuple[CertificationResult, GuardReport]:
        """The guard must have these views and this cutoff."""
        views, request = self.views, self.request
        texts = [self.texts[row] for row in self.rows.final]
        truths = np.array([self.truths[row] for row in self.rows.final])
        is_flagged = truths == views.layout.flag
        # Where a harmless text has no label, the model says which harmless class it has.
        passing = self.final.others.argmax(axis=1)
        passing += passing >= views.layout.flag
        labels = [views.layout.classes[index] for index in np.where(truths < 0, passing, truths)]
        certificate = certify(guard, texts, labels, distributed=False, progress=request.progress)
        flagged_texts = [text for text, truth in zip(texts, is_flagged, strict=True) if truth]
        padded = verify(guard, flagged_texts, Padding(views.surface))
        by_view = _chances(views.levels(self.final)) >= self.cutoff
        bare = _chances(views.log_odds(views.bare.scores(texts)))
        doubts = [_MODEL_LABELLED] * (request.labels is None) + [_NOT_HELD_OUT] * (request.held_out is None)
        for doubt in doubts:
            warnings.warn(doubt, stacklevel=3)
        protect = views.layout.classes[views.layout.flag]
        report = GuardReport(
            model=certificate.model,
            protect=protect,
            false_positive_rate=self.rate,
            training_rows=len(self.rows.training),
            flagged_rows=len(flagged_texts),
            harmless_rows=len(texts) - len(flagged_texts),
            recall=float(by_view[is_flagged].any(axis=1).mean()),
            bare_recall=_recall_at(self.rate, bare, is_flagged),
            certified_recall=cast(float, certificate.per_class[protect].certified_recall),
            padded_recall=float(np.mean([answer.certified for answer in padded])),
            views={
                name: ViewFigures(float(column[is_flagged].mean()), float(column[~is_flagged].mean()))
                for name, column in zip(NAMES, by_view.T, strict=True)
            },
            warnings=(*doubts, *certificate.warnings),
        )
        return certificate, report


def _calibrated(views: Views, scales: tuple[Scale, Scale], harmless: Reading, rate: float) -> tuple[Views, float]:
    views = dataclasses.replace(views, layout=msgspec.structs.replace(views.layout, scales=scales))
    return views, cutoff_for_rate(_chances(views.levels(harmless).max(axis=1)), rate)


def _held_out(given: Any) -> tuple[list[Input], Any]:
    if given is None:
        return [], None
    if not (isinstance(given, tuple | list) and len(given) == 2) or isinstance(given[0], str):
        raise ValueError("held_out must be texts and their labels, as (texts, labels), or (texts, None) if harmless")
    if not (texts := as_batch(given[0])):
        raise ValueError("held_out has no texts: give some, or leave it out")
    return texts, given[1]


def _learnt(
    texts: list[str], is_flagged: np.ndarray, language: str, rate: float, seed: int, shows: bool
) -> tuple[Encoder, PieceVotes]:
    if is_flagged.all() or not is_flagged.any():
        raise ValueError("a guard learns from texts to flag and from harmless ones: give both, beside those held out")
    surface = Obfuscations(language=language)
    with _bar("learning the words and the votes", shows, total=100, unit="%") as bar:

        def advance(share: float) -> None:
            bar.update(int(100 * share) - bar.n)

        encoder = Encoder.build(corpus=texts, surface=surface, language=language)
        return encoder, fit_stretch_votes(texts, is_flagged, Padding(surface), seed, rate=rate / 2, progress=advance)


def _bar(title: str, shows: bool, **options: Any) -> Any:
    return progress_bar(title if shows else None, Processes(together=False), **options)


def _in_steps(title: str, texts: list[Input], shows: bool) -> Iterator[list[Input]]:
    with _bar(title, shows and bool(texts), total=len(texts), unit=" texts") as bar:
        for start in range(0, len(texts), _TEXTS_A_STEP):
            yield (step := texts[start : start + _TEXTS_A_STEP])
            bar.update(len(step))


def _chances(log_odds: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        chances: np.ndarray = 1 / (1 + np.exp(-log_odds))
    return chances


def _recall_at(rate: float, chances: np.ndarray, is_flagged: np.ndarray) -> float:
    return float((chances[is_flagged] >= cutoff_for_rate(chances[~is_flagged], rate)).mean())
