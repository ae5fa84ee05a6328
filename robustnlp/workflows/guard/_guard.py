"""The guard."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self, cast

import msgspec

from robustnlp._files import PathLike
from robustnlp.encoding._encoder import Encoder
from robustnlp.models._classifier import Classifier, attach_certificate
from robustnlp.models.guard._views import Layout, Views
from robustnlp.models.serving import _manifest, _opening, _saving
from robustnlp.models.votes import _vote_file
from robustnlp.models.votes._piece_votes import PieceVotes
from robustnlp.results._guard_report import GuardReport

KIND = "guard"
_MODEL_FOLDER, _ENCODER_FILE, _VOTES_FILE = "model", "skeleton.encoder", "stretches.votes"


class _Stored(msgspec.Struct, forbid_unknown_fields=True):
    layout: Layout
    cutoff: float
    false_positive_rate: float | None
    report: GuardReport | None


class Guard(Classifier):
    """A filter that keeps your model, and adds two views of each text whose flags can be proved.

    It flags a text if the model does as it was typed, or behind the skeleton that forgets obfuscations, or if votes do
    that no padding can lower. The three share one false-positive rate. Make one with `build` or `from_pretrained`.
    """

    def __init__(self, views: Views, cutoff: float, rate: float | None = None) -> None:
        if not isinstance(views, Views):
            raise ValueError("a Guard comes from Guard.build(model, texts, labels, protect=...) or from_pretrained")
        super().__init__(views, cutoff=cutoff, flag=views.layout.classes[views.layout.flag])
        self._scorer = self._with(settings=self._scorer.settings.replace(false_positive_rate=rate))._scorer
        self._report: GuardReport | None = None

    @classmethod
    def build(
        cls,
        model: Any,
        texts: Iterable[Any],
        labels: Iterable[Any] | None = None,
        protect: str | int | None = None,
        false_positive_rate: float = 0.01,
        held_out: tuple[Iterable[Any], Iterable[Any] | None] | None = None,
        language: str = "en",
        seed: int = 0,
        *,
        flagged: Iterable[Any] | None = None,
        progress: bool = True,
    ) -> Self:
        """Build a guard around a model, which is not changed. The figures are in its `report` and `certificate`.

        **If the model was trained on `texts`, give `held_out`**, or new texts will be flagged more often than you ask.

        Args:
            model: A name, a folder, a `Classifier` or a scikit-learn pipeline.
            texts: Single texts, from which the other views learn.
            labels: Class names or indices; for a multi-label model, 0 and 1 too. Without them the model labels the
                texts, and the rate comes on top of its own false positives.
            protect: The class to flag or, of a multi-label model, the output.
            false_positive_rate: The most of new harmless texts to flag, on average.
            held_out: Texts that the model was not trained on, and their labels, for the cutoff and the figures. With
                None for the labels, they are all harmless. By default, two fifths of `texts` are set aside.
            language: The texts' language, as for `Encoder.build`.
            seed: It draws the rows.
            flagged: Of two classes, the labels that stand for `protect`, if the data has other names than the model.
            progress: Whether to show a progress bar.
        """
        from robustnlp.workflows.guard._building import Building, Request

        request = Request(texts, labels, protect, false_positive_rate, held_out, language, seed, flagged, progress)
        building = Building.fitted(model, request)
        guard = cls(building.served_views, building.cutoff, building.rate)
        certificate, guard._report = building.measured(cls(building.views, building.cutoff))
        attach_certificate(guard, certificate)
        return guard

    @classmethod
    def from_pretrained(cls, name: PathLike, *, device: str | None = None, **options: Any) -> Self:
        """Open what `save` wrote. A folder with a part missing or changed is refused."""
        if given := [key for key, value in options.items() if value is not None and key != "batch_size"]:
            raise ValueError(f"a guard has no {given[0]} to set: leave it out, or call with_false_positive_rate")
        if _opening.kind_of(name) != KIND:
            raise ValueError(f"{name} holds no guard: open it with Classifier.from_pretrained, or build one around it")
        with _opening.loading_errors(str(name)):
            folder = _manifest.local_folder(str(name))
            manifest = cast(_manifest.Manifest, _manifest.read(str(folder)))
            _manifest.check_files(folder, manifest)
            stored = manifest.settings_as(_Stored)
            encoder, votes = (
                Encoder.load(folder / _ENCODER_FILE),
                cast(PieceVotes, _vote_file.load(folder / _VOTES_FILE)),
            )
        model = _opening.open_model(folder / _MODEL_FOLDER, device, None, options.get("batch_size"))
        whole = model.backend.for_rule("cutoff" if stored.layout.output is None else "thresholds")
        guard = cls(
            Views(whole, model.encoder, encoder, votes, stored.layout), stored.cutoff, stored.false_positive_rate
        )
        guard._report = stored.report
        return guard

    def save(self, folder: PathLike) -> None:
        """Write a folder that `from_pretrained` restores, with the `report`. If it fails, nothing changes."""
        views, settings = self._views, self._scorer.settings
        stored = _Stored(views.layout, cast(float, self.cutoff), settings.false_positive_rate, self._report)
        if Path(folder, _MODEL_FOLDER).exists() and not _holds_a_guards_part(folder):
            raise ValueError(f"{Path(folder, _MODEL_FOLDER)} is no guard's, and would be replaced: use another folder")
        with _saving.replacing_model(folder) as staging:
            written = _saving.write_model(staging / _MODEL_FOLDER, views.whole, None, views.own_encoder)
            views.encoder.save(staging / _ENCODER_FILE)
            _vote_file.save(views.votes, staging / _VOTES_FILE)
            _manifest.write(staging, KIND, stored)
        _saving.warn_of(written)

    def to_onnx(
        self, int8: bool = False, *, texts: Iterable[Any] | None = None, labels: Iterable[Any] | None = None
    ) -> Self:
        """As for any classifier. In int8 the cutoff is chosen again, on `texts`, and the figures are dropped."""
        guard = super().to_onnx(int8, texts=texts, labels=labels)
        if guard._views.is_int8 == self._views.is_int8:
            guard._report = self._report
        return guard

    def with_false_positive_rate(
        self, rate: float, texts: Iterable[Any], labels: Iterable[Any] | None = None, *, flag: str | int | None = None
    ) -> Self:
        """The same guard with the cutoff for this rate, which all of its views share. See `Classifier`."""
        guard = super().with_false_positive_rate(rate, texts, labels, flag=flag)
        if guard.flag != self.flag:
            raise ValueError(f"this guard flags {self.flag!r}: leave flag= out, or build another")
        return guard

    def with_encoder(self, encoder: Encoder | None) -> Self:
        """A guard holds its own encoder, and takes no other."""
        if encoder is not None:
            raise ValueError("a guard takes no encoder, as it must read each text as it was typed too")
        return self

    @property
    def views(self) -> dict[str, Classifier]:
        """``"typed"``, ``"skeleton"`` and ``"stretches"``, each as a classifier with its own share of the cutoff."""
        return dict(self._views.at(cast(float, self.cutoff)))

    @property
    def report(self) -> GuardReport | None:
        """Its figures on held-out rows. None once the cutoff or the model has changed."""
        return self._report

    def __repr__(self) -> str:
        return f"<Guard: {self._scorer.name.removeprefix('a guard around ')}>"

    def __getstate__(self) -> dict[str, Any]:
        """The certificate quotes held-out texts, and a pickle goes wherever the guard is served."""
        return vars(self) | {"_certificate": None}

    @property
    def _views(self) -> Views:
        return cast(Views, self._scorer.backend)

    def _with(self, **changes: Any) -> Self:
        guard = super()._with(**changes)
        guard._report = None
        return guard


def _holds_a_guards_part(folder: PathLike) -> bool:
    """The manifest is not asked, since saving again is the cure for a damaged one."""
    return any(Path(folder, name).exists() for name in (_ENCODER_FILE, _VOTES_FILE))
